//! A danger is never hidden by what follows it, or by handing the command to `eval`.
#![no_main]

use shell_guard::{Context, PathSet, analyze, analyze_powershell, analyze_query, is_sql};

const CONTEXT: Context<'_> = Context {
    cwd: Some("/srv/app"),
    home: Some("/home/dev"),
};

libfuzzer_sys::fuzz_target!(|command: &str| {
    posix(command);
    powershell(command);
    query(command);
});

fn posix(command: &str) {
    let Ok(analysis) = analyze(command, &CONTEXT) else {
        return;
    };
    assert_eq!(analyze(command, &CONTEXT).as_ref(), Ok(&analysis));
    let protected = PathSet::new(["~/.ssh", "**/.env*"], &CONTEXT);
    for touch in &analysis.touches {
        protected.reached_by(touch);
    }

    assert!(is_stopped(&format!("git reset --hard\n{command}")));
    if !analysis.dangers.is_empty() && !command.contains('\0') {
        let quoted = command.replace('\'', r"'\''");
        // The space keeps a leading dash from being read as an option.
        assert!(is_stopped(&format!("eval ' {quoted}'")));
    }
}

fn powershell(command: &str) {
    let analysis = analyze_powershell(&format!("git reset --hard;{command}"), &CONTEXT);
    assert!(!analysis.is_ok_and(|analysis| analysis.dangers.is_empty()));
}

fn query(text: &str) {
    is_sql(text);
    let dangers = analyze_query(&format!("DROP TABLE a;{text}"));
    assert!(!dangers.is_ok_and(|dangers| dangers.is_empty()));
}

fn is_stopped(command: &str) -> bool {
    !analyze(command, &CONTEXT).is_ok_and(|analysis| analysis.dangers.is_empty())
}
