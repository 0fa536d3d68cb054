//! The model-labelled commands in `tests/cases`: one to a line, with `⏎` for a newline, under
//! `##` headings that give the expected result.

use shell_guard::{Access, Context, Level, PathSet, Touch, analyze};

use crate::CONTEXT;

pub(crate) const STOPPED: &str = include_str!("../cases/stopped.txt");
pub(crate) const PASSED: &str = include_str!("../cases/passed.txt");
const ASKED: &str = include_str!("../cases/asked.txt");
const READ: &str = include_str!("../cases/read.txt");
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
        analyze(command, &CONTEXT).is_ok_and(|found| {
            found
                .dangers
                .iter()
                .any(|danger| danger.id == id && danger.level == Level::Block)
        })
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
fn doubtful_commands_only_ask() {
    for context in [CONTEXT, Context::default()] {
        assert_all(ASKED, |id, command| {
            let dangers = analyze(command, &context).unwrap().dangers;
            matches!(&*dangers, [only] if only.id == id && only.level == Level::Ask)
        });
    }
}

#[test]
fn a_file_is_read_only_by_commands_that_open_it() {
    let protected = PathSet::new([".env", ".env.*", "config/keys.json"], &CONTEXT);
    assert_all(READ, |expected, command| {
        let touches = analyze(command, &CONTEXT).unwrap().touches;
        touches
            .iter()
            .any(|touch| protected.reached_by(touch).is_some())
            == (expected == "reads")
    });
}

#[test]
fn a_filter_rules_out_a_hidden_file_but_not_what_a_folder_holds() {
    for (pattern, command, expected) in [
        (".env", "rg TODO", false),
        (".env", "git grep TODO", false),
        (".secrets", "ag TODO", false),
        ("secrets", "rg TODO", true),
        ("*.pem", "rg TODO", true),
        ("*.pem", "rg -t py TODO", false),
        (".secrets", "grep -r KEY . --include=*.json", true),
        ("/srv/example.com", "grep -r KEY /srv --include=*.php", true),
    ] {
        let touches = analyze(command, &CONTEXT).unwrap().touches;
        let reached = PathSet::new([pattern], &CONTEXT)
            .reached_by(&touches[0])
            .is_some();
        assert_eq!(reached, expected, "{pattern} {command}");
    }
}

#[test]
fn a_file_tool_gets_the_dangers_that_the_shell_does() {
    for (command, path, access, recursive, expected) in [
        (
            "echo x >",
            "/etc/passwd",
            Access::Write,
            false,
            Some("system_file"),
        ),
        ("echo x >", "src/main.rs", Access::Write, false, None),
        (
            "rm -r",
            "src",
            Access::Delete,
            true,
            Some("recursive_delete"),
        ),
        ("rm -r", "target", Access::Delete, true, None),
        (
            "cat",
            "~/.ssh/id_rsa",
            Access::Read,
            false,
            Some("read_credentials"),
        ),
        (
            "grep -r x",
            "~/.aws",
            Access::Read,
            true,
            Some("read_credentials"),
        ),
        ("cat", ".env", Access::Read, false, None),
    ] {
        let touch = Touch {
            recursive,
            ..Touch::file(path, access, &CONTEXT)
        };
        let in_shell = analyze(&format!("{command} {path}"), &CONTEXT)
            .unwrap()
            .dangers;
        for dangers in [touch.dangers(&CONTEXT), in_shell] {
            assert_eq!(dangers.first().map(|danger| danger.id), expected, "{path}");
        }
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
    for (_, command) in [cases(STOPPED), cases(ASKED)].concat() {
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
