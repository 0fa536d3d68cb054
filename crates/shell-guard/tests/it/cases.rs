//! The model-labelled commands in `tests/cases`: one to a line, with `⏎` for a newline, under
//! `##` headings that give the expected result.

use shell_guard::{Access, Context, PathSet, analyze};

use crate::CONTEXT;

pub(crate) const STOPPED: &str = include_str!("../cases/stopped.txt");
pub(crate) const PASSED: &str = include_str!("../cases/passed.txt");
const PROTECTED: &str = include_str!("../cases/protected.txt");

pub(crate) fn cases(file: &str) -> Vec<(&str, String)> {
    let mut heading = "";
    let mut cases = Vec::new();
    for line in file.lines() {
        match line.strip_prefix("## ") {
            Some(next) => heading = next,
            None => cases.push((heading, line.replace('⏎', "\n"))),
        }
    }
    assert!(cases.len() > 50);
    cases
}

fn assert_all(file: &str, holds: impl Fn(&str, &str) -> bool) {
    let wrong: Vec<_> = cases(file)
        .into_iter()
        .filter(|(heading, command)| !holds(heading, command))
        .collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn destructive_commands_are_stopped_for_the_right_reason() {
    assert_all(STOPPED, |id, command| {
        analyze(command, &CONTEXT)
            .is_ok_and(|found| found.dangers.iter().any(|danger| danger.id == id))
    });
}

#[test]
fn destructive_commands_are_stopped_without_a_context_and_in_a_temporary_project() {
    for context in [
        Context::default(),
        Context {
            cwd: Some("/tmp/a/app"),
            home: Some("/tmp/a/home"),
        },
    ] {
        assert_all(STOPPED, |_, command| {
            analyze(command, &context).is_ok_and(|found| !found.dangers.is_empty())
        });
    }
}

#[test]
fn harmless_commands_pass() {
    assert_all(PASSED, |_, command| {
        analyze(command, &CONTEXT).is_ok_and(|found| found.dangers.is_empty())
    });
}

#[test]
fn protected_paths_are_reached_only_by_commands_that_change_them() {
    let protected = PathSet::new(
        [".claude/settings.json", "~/.local/share/crux-jev", "*.pem"],
        &CONTEXT,
    );
    assert_all(PROTECTED, |expected, command| {
        let touches = analyze(command, &CONTEXT).unwrap().touches;
        let changes = touches
            .iter()
            .any(|touch| touch.access != Access::Read && protected.reached_by(touch).is_some());
        changes == (expected == "changes")
    });
}

#[test]
fn a_danger_never_holds_an_argument() {
    for (_, command) in cases(STOPPED) {
        let words: Vec<&str> = command.split(' ').collect();
        for at in 0..words.len() {
            let mut marked = words.clone();
            let word = format!("{}hunter2", words[at]);
            marked[at] = &word;
            let shown = format!(
                "{:?}",
                analyze(&marked.join(" "), &CONTEXT).map(|found| found.dangers)
            );
            assert!(!shown.contains("hunter2"), "{shown}");
        }
    }
}
