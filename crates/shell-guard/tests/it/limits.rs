use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use shell_guard::{MAX_COMMAND_BYTES, PathSet, analyze};

use crate::CONTEXT;
use crate::cases::{PASSED, STOPPED, cases};

/// The error's code, from a thread with the stack that Rust gives by default.
fn refusal(command: String) -> Option<&'static str> {
    let thread = std::thread::Builder::new().stack_size(2 << 20);
    thread
        .spawn(move || analyze(&command, &CONTEXT).err().map(|error| error.code()))
        .unwrap()
        .join()
        .unwrap()
}

pub(crate) fn assert_depth_is_limited(
    refusal: fn(String) -> Option<&'static str>,
    open: &str,
    close: &str,
) {
    let nest = |levels: usize| format!("{}1{}", open.repeat(levels), close.repeat(levels));
    assert_eq!(refusal(nest(10)), None, "{open}");
    assert_eq!(refusal(nest(400)), Some("shell_too_deep"), "{open}");
}

#[test]
fn invalid_shell_is_refused() {
    for command in [
        "echo 'a",
        "echo \"a",
        "echo $(a",
        "echo `a",
        "echo ${a",
        "if a; then b",
        "a |",
        "a && ;",
        ")",
        "a >",
        "a\0b",
        "sh -c 'a ('",
        "echo \"${a:-'\"'}\"; b \"'}\"",
    ] {
        assert_eq!(
            refusal(command.to_owned()),
            Some("shell_syntax"),
            "{command}"
        );
    }
}

#[test]
fn the_size_limit_is_exact() {
    let command = |bytes: usize| format!("cat > a <<'E'\n{}\nE", "x".repeat(bytes - 16));
    assert_eq!(refusal(command(MAX_COMMAND_BYTES)), None);
    assert_eq!(
        refusal(command(MAX_COMMAND_BYTES + 1)),
        Some("shell_too_long")
    );
}

#[test]
fn deep_nesting_is_refused_without_overflowing_the_stack() {
    for (open, close) in [
        ("( ", " )"),
        ("{ ", "; }"),
        ("echo \"$(", ")\""),
        ("cat <(", ")"),
        ("${a:-", "}"),
        ("$((", "))"),
        ("f() ", ""),
        ("if ", "; then a; fi"),
        ("case a in a) ", "\nesac"),
        ("sudo ", ""),
        ("eval ", ""),
        ("xargs ", ""),
        ("find -exec ", ""),
        ("ssh h ", ""),
    ] {
        assert_depth_is_limited(refusal, open, close);
    }
}

#[test]
fn multiplying_work_is_refused() {
    let doubling_calls: String = (0..30)
        .map(|n| format!("f{n}() {{ f{0}; f{0}; }}\n", n + 1))
        .collect();
    for command in [
        format!("echo {}", "{a,b}".repeat(64)),
        format!("a=x; {}", "a=$a$a; ".repeat(64)),
        format!(
            "{}a{}",
            "for i in a b c d; do ".repeat(24),
            "; done".repeat(24)
        ),
        format!("echo x > f; {}", "cat f f f > f; ".repeat(64)),
        format!("echo x {}", "| xargs -I{} echo {}{}{} ".repeat(64)),
        doubling_calls + "f0",
    ] {
        assert_eq!(refusal(command), Some("shell_too_complex"));
    }
}

proptest! {
    #![proptest_config(Config { cases: 2_000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn spliced_commands_never_panic(start in sample(), end in sample(), cuts: (u8, u8), glue in "[ -~é\n]{0,3}") {
        let cut = |text: &str, at: u8| text.floor_char_boundary(usize::from(at) % text.len());
        let command = format!("{}{glue}{}", &start[..cut(&start, cuts.0)], &end[cut(&end, cuts.1)..]);
        let protected = PathSet::new([&command], &CONTEXT);
        for touch in analyze(&command, &CONTEXT).iter().flat_map(|found| &found.touches) {
            protected.reached_by(touch);
        }
    }

    #[test]
    fn quoting_makes_any_command_data_and_a_shell_makes_it_code_again(command in sample()) {
        let quoted = format!("'{}'", command.replace('\'', r"'\''"));
        let dangers = |command: &str| analyze(command, &CONTEXT).unwrap().dangers;
        prop_assert_eq!(dangers(&format!("git commit -m {quoted}")), []);
        prop_assert_eq!(dangers(&format!("sudo bash -c {quoted}")).is_empty(), dangers(&command).is_empty());
    }
}

fn sample() -> impl Strategy<Value = String> {
    let commands = cases(STOPPED)
        .into_iter()
        .chain(cases(PASSED))
        .map(|(_, command)| command);
    prop::sample::select(commands.collect::<Vec<_>>())
}
