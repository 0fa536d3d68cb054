//! The model-labelled PowerShell in `tests/cases`, and what is known of it besides its dangers.

use base64::Engine as _;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use shell_guard::{
    Access, Analysis, Context, Error, MAX_COMMAND_BYTES, PathSet, analyze, analyze_powershell,
};

use crate::cases::cases;
use crate::limits::assert_depth_is_limited;

const PASSED: &str = include_str!("../cases/powershell-passed.txt");
const STOPPED: &str = include_str!("../cases/powershell-stopped.txt");

const WINDOWS: Context<'static> = Context {
    cwd: Some(r"C:\Users\dev\project"),
    home: Some(r"C:\Users\dev"),
};

fn ids(analysis: Result<Analysis, Error>) -> Result<Vec<&'static str>, Error> {
    Ok(analysis?.dangers.iter().map(|danger| danger.id).collect())
}

fn assert_all(file: &str, context: &Context<'_>, holds: impl Fn(&str, &[&str]) -> bool) {
    let wrong: Vec<_> = cases(file)
        .into_iter()
        .map(|(heading, command)| (heading, ids(analyze_powershell(&command, context)), command))
        .filter(|(heading, found, _)| !found.as_ref().is_ok_and(|ids| holds(heading, ids)))
        .map(|case| format!("{case:?}"))
        .collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn everyday_lines_pass() {
    for context in [WINDOWS, crate::CONTEXT, Context::default()] {
        assert_all(PASSED, &context, |_, ids| ids.is_empty());
    }
}

#[test]
fn destructive_lines_are_stopped_for_the_right_reason() {
    assert_all(STOPPED, &WINDOWS, |id, ids| ids.contains(&id));
    assert_all(STOPPED, &Context::default(), |_, ids| !ids.is_empty());
}

#[test]
fn a_line_gets_the_same_verdict_when_bash_starts_powershell() {
    for (_, command) in cases(PASSED).into_iter().chain(cases(STOPPED)) {
        let bytes: Vec<u8> = command.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let encoded = base64::engine::general_purpose::STANDARD.encode(bytes);
        let expected = ids(analyze_powershell(&command, &WINDOWS));
        for outer in [
            format!("pwsh -NoProfile -c '{}'", command.replace('\'', r"'\''")),
            format!("powershell.exe -w hidden -EncodedCommand {encoded}"),
        ] {
            assert_eq!(ids(analyze(&outer, &WINDOWS)), expected, "{command}");
        }
        let saved = format!("\u{FEFF}{}\r\n", command.replace('\n', "\r\n"));
        assert_eq!(
            ids(analyze_powershell(&saved, &WINDOWS)),
            expected,
            "{command}"
        );
    }
}

#[test]
fn git_bash_doubles_the_slash_of_a_switch() {
    let found = |command| ids(analyze(command, &WINDOWS)).unwrap();
    assert_eq!(found("taskkill //F //IM node.exe"), ["broad_kill"]);
    assert_eq!(found("cmd //c rd //s //q src"), ["recursive_delete"]);
    assert_eq!(found("taskkill //F //PID 1234"), [""; 0]);
}

#[test]
fn protected_paths_are_reached_as_in_a_shell() {
    let protected = PathSet::new([".claude/settings.json", "~/.config/app"], &WINDOWS);
    let access = |command: &str| {
        let touches = analyze_powershell(command, &WINDOWS).unwrap().touches;
        let reached = touches
            .iter()
            .filter(|touch| protected.reached_by(touch).is_some());
        reached.map(|touch| touch.access).max()
    };
    for command in [
        r"Set-Content .claude\settings.json '{}'",
        r"'{}' | Out-File -Encoding utf8 -FilePath $HOME\.config\app\a",
        r"'{}' > .CLAUDE\Settings.json.",
        r"cd .claude; ac -Value x settings.json",
        r"Copy-Item C:\x\settings.json -Dest .claude",
        r"Get-Item C:\x\settings.json | Copy-Item -Destination .claude",
        r"Rename-Item .claude\other.json settings.json",
        r"Move-Item .claude old",
        r"ni -Path .claude -Name settings.json -Force",
        r"iwr https://example.com -OutFile c:\users\DEV\.config\app\a",
        r"[IO.File]::WriteAllText((Join-Path $env:USERPROFILE '.config\app\a'), 'x')",
        r"Some-Cmdlet -Path:.claude\settings.json",
        r"notepad .claude\settings.json",
        r"cmd /c 'echo x>.claude\settings.json'",
    ] {
        assert!(access(command) > Some(Access::Read), "{command}");
    }
    for command in [
        r"Get-Content .claude\settings.json | ConvertFrom-Json",
        r"gci ~\.config\app | gc",
        r"Select-String hooks .claude\*.json",
        r"[IO.File]::ReadAllText('.claude\settings.json')",
        r"Copy-Item .claude\settings.json saved.json",
    ] {
        assert_eq!(access(command), Some(Access::Read), "{command}");
    }
    for command in [
        r"Test-Path .claude\settings.json",
        r"Get-ChildItem ~\.config\app",
        r"Write-Host .claude\settings.json",
        r"Set-Content notes.txt .claude\settings.json",
        r"gci -r -Filter *.cs | sls TODO",
    ] {
        assert_eq!(access(command), None, "{command}");
    }
}

#[test]
fn native_programs_are_invocations() {
    for command in [
        "crux-jev approvals approve a1",
        r"& 'C:\Program Files\crux-jev.exe' approvals approve a1",
        "$verb = 'list'; if ($x) { $verb = 'approve' }; crux-jev.cmd approvals $verb a1",
        "try { \"$(crux-jev approvals approve a1)\" } catch {}",
        "Start-Process crux-jev 'approvals approve a1'",
        "cmd /c crux-jev approvals approve a1",
    ] {
        let commands = analyze_powershell(command, &WINDOWS).unwrap().commands;
        let args = ["approvals", "approve", "a1"].map(|arg| Some(arg.to_owned()));
        assert!(
            commands
                .iter()
                .any(|run| run.program == "crux-jev" && run.args == args),
            "{command}"
        );
    }
    let analysis = analyze_powershell("$env:crux_jev_home = 'x'; claude", &WINDOWS).unwrap();
    assert_eq!(analysis.commands[0].variables, ["CRUX_JEV_HOME"]);
}

/// The error's code, from a thread with the stack that Rust gives by default.
fn refusal(command: String) -> Option<&'static str> {
    let analyze = move || {
        analyze_powershell(&command, &WINDOWS)
            .err()
            .map(|error| error.code())
    };
    let thread = std::thread::Builder::new().stack_size(2 << 20);
    thread.spawn(analyze).unwrap().join().unwrap()
}

#[test]
fn invalid_powershell_is_refused() {
    for command in [
        "echo 'a",
        "echo \"$(a\"",
        "if ($a) { b",
        "a |",
        "a }",
        "$a = ",
        "a < b",
        "a -b`\nc",
        "<# a",
        "@'\na",
        "a\0b",
        "pwsh -c 'a ('",
    ] {
        assert_eq!(
            refusal(command.to_owned()),
            Some("shell_syntax"),
            "{command}"
        );
    }
    assert_eq!(
        refusal("a".repeat(MAX_COMMAND_BYTES + 1)),
        Some("shell_too_long")
    );
}

#[test]
fn deep_nesting_is_refused_without_overflowing_the_stack() {
    for (open, close) in [
        ("(", ")"),
        ("& { ", " }"),
        ("1 | % { ", " }"),
        ("\"a$(", ")\""),
        ("@{ a = ", " }"),
        ("if (1) { ", " }"),
        ("$a = ", ""),
        ("$a[", "]"),
        ("$a.b(", ")"),
        ("-not ", ""),
        ("[int]", ""),
        ("function f { ", " }"),
        ("class a { b() { ", " } }"),
        ("pwsh -c ", ""),
        ("cmd /c ", ""),
    ] {
        assert_depth_is_limited(refusal, open, close);
    }
    assert_eq!(
        refusal("$a = 'iex $a'; iex $a".to_owned()),
        Some("shell_too_deep")
    );
}

#[test]
fn multiplying_work_is_refused() {
    let doubling_calls: String = (0..18)
        .map(|n| format!("function f{n} {{ f{0}; f{0} }}\n", n + 1))
        .collect();
    for command in [
        format!("$a = 'x'; {}", "$a = $a + $a; ".repeat(64)),
        format!("$a = 1; {}", "$a = $a, $a; ".repeat(64)),
        format!("$a = '{{0}}{{0}}{{0}}'; {}", "$a = $a -f $a; ".repeat(64)),
        format!(
            "{}1{}",
            "foreach ($i in 1, 2, 3, 4) { ".repeat(24),
            " }".repeat(24)
        ),
        doubling_calls + "f0",
    ] {
        assert_eq!(refusal(command), Some("shell_too_complex"));
    }
}

proptest! {
    #![proptest_config(Config { cases: 1_000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn nothing_that_follows_hides_a_danger_or_leaks_into_it(start in sample(), end in sample(), cuts: (u8, u8), glue in "[ -~é\n]{0,3}") {
        let cut = |text: &str, at: u8| text.floor_char_boundary(usize::from(at) % text.len());
        let command = format!("git reset --hard;{}hunter2{glue}{}", &start[..cut(&start, cuts.0)], &end[cut(&end, cuts.1)..]);
        if let Ok(analysis) = analyze_powershell(&command, &WINDOWS) {
            prop_assert_eq!(analysis.dangers[0].id, "git_discard");
            prop_assert!(analysis.dangers.iter().all(|danger| !danger.command.contains("hunter2")));
        }
    }
}

fn sample() -> impl Strategy<Value = String> {
    let commands = cases(STOPPED).into_iter().chain(cases(PASSED));
    prop::sample::select(commands.map(|(_, command)| command).collect::<Vec<_>>())
}
