use shell_guard::{Invocation, analyze};

use crate::CONTEXT;

fn invocation(program: &str, args: &[Option<&str>]) -> Invocation {
    Invocation {
        program: program.to_owned(),
        args: args.iter().map(|arg| arg.map(str::to_owned)).collect(),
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
            commands.contains(&invocation(
                "crux-jev",
                &[Some("approvals"), Some("approve"), None]
            )),
            "{command}: {commands:?}"
        );
    }
}

#[test]
fn wrappers_and_data_are_not_invocations() {
    let commands = analyze("nice echo 'crux-jev approvals' \"\" a{1,2}", &CONTEXT)
        .unwrap()
        .commands;
    assert_eq!(
        commands,
        [invocation(
            "echo",
            &[Some("crux-jev approvals"), Some(""), Some("a1"), Some("a2")]
        )]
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
