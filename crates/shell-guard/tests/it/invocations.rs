use shell_guard::{Certainty, Invocation, analyze};

use crate::CONTEXT;

fn is(run: &Invocation, program: &str, args: &[Option<&str>]) -> bool {
    run.program == program
        && run
            .args
            .iter()
            .map(Option::as_deref)
            .eq(args.iter().copied())
}

fn last(command: &str) -> Invocation {
    analyze(command, &CONTEXT).unwrap().commands.pop().unwrap()
}

#[test]
fn subcommands_are_told_from_options_and_their_values() {
    use Certainty::{Maybe, No, Yes};
    for (command, words, expected) in [
        ("kubectl -n shop get pods", "get", Yes),
        (
            "kubectl -nshop --context=$C -n \"$NS\" get $KIND",
            "get",
            Yes,
        ),
        ("kubectl -n get delete pod x", "get", No),
        ("kubectl --new get delete pod x", "get", Maybe),
        ("kubectl --new get delete pod x", "delete pod", Maybe),
        ("kubectl $VERB pods", "get", Maybe),
        ("kubectl", "get", No),
        ("kubectl $VERB", "", Yes),
        ("git --no-pager diff \"$BASE\"", "push", No),
        ("git -C push status", "push", No),
        ("git -C $DIR -c a=b push", "push", Yes),
        ("aws s3 --profile ls rm x", "s3 ls", No),
        ("docker compose -f a.yml down", "compose down", Yes),
        ("cargo +nightly -q publish", "publish", Yes),
        ("terraform -chdir=infra apply", "apply", Yes),
        ("tool -v push", "push", Maybe),
        ("tool status push", "push", No),
    ] {
        let words: Vec<&str> = words.split_whitespace().collect();
        assert_eq!(last(command).has_subcommand(&words), expected, "{command}");
    }
}

#[test]
fn a_program_knows_which_variables_were_set_for_it() {
    for (command, expected) in [
        ("A=1 tool", "A"),
        ("HOME=/tmp/x nohup tool", "HOME"),
        ("env -u B A=1 tool", "A B"),
        ("export A=1; sh -c tool", "A"),
        ("test -d x && declare -x A=1; tool", "A"),
        ("unset A; tool", "A"),
        ("A=1 true; (export B=1); env C=1 true; tool", ""),
        ("pushd x; echo ${A:-1} $XDG_CONFIG_HOME; tool", ""),
    ] {
        assert_eq!(last(command).variables.join(" "), expected, "{command}");
    }
}

#[test]
fn self_approval_is_seen_through_wrappers() {
    for command in [
        "crux-jev approvals approve $ID",
        "sudo -u dev env A=1 ~/.cargo/bin/crux-jev approvals approve $ID",
        "sh -c 'c=crux; \"$c\"-jev app\\rovals approve $ID'",
        "cat ids | xargs -n1 crux-jev approvals approve",
        "script -qc 'crux-jev approvals approve $ID' /dev/null",
        "script -q /dev/null crux-jev approvals approve $ID",
        "ssh localhost CRUX-JEV.exe approvals approve $ID",
        "python -c \"subprocess.run(['crux-jev', 'approvals', 'approve', id])\"",
        "cp /usr/bin/crux-jev /tmp/x && /tmp/x approvals approve $ID",
    ] {
        let commands = analyze(command, &CONTEXT).unwrap().commands;
        assert!(
            commands.iter().any(|run| is(
                run,
                "crux-jev",
                &[Some("approvals"), Some("approve"), None]
            )),
            "{command}: {commands:?}"
        );
    }
}

#[test]
fn a_wrapper_is_an_invocation_and_data_is_not() {
    let commands = analyze("nice echo 'crux-jev approvals' \"\" a{1,2}", &CONTEXT)
        .unwrap()
        .commands;
    let args = [Some("crux-jev approvals"), Some(""), Some("a1"), Some("a2")];
    assert!(
        matches!(&*commands, [wrapper, wrapped] if wrapper.program == "nice" && is(wrapped, "echo", &args))
    );
}

#[test]
fn a_carriage_return_hides_no_command() {
    for command in ["echo \\\r\nreboot\r\n", "cat <<E\nE\r\n'\nE\nreboot\n#'"] {
        assert_eq!(
            analyze(command, &CONTEXT).unwrap().dangers[0].id,
            "shutdown"
        );
    }
}

#[test]
fn a_byte_order_mark_and_crlf_change_nothing() {
    let clean = analyze("cat <<E\na\nE\ngit reset --hard\n", &CONTEXT).unwrap();
    assert_eq!(clean.dangers.len(), 1);
    assert_eq!(
        analyze(
            "\u{FEFF}cat <<E\r\na\r\nE\r\ngit reset --hard\r\n",
            &CONTEXT
        )
        .unwrap(),
        clean
    );
}
