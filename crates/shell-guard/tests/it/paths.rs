use shell_guard::{Access, Context, PathSet, Touch};

use crate::CONTEXT;

fn reaches(pattern: &str, path: &str, context: &Context<'_>) -> bool {
    PathSet::new([pattern], context)
        .reached_by(&Touch::file(path, Access::Write, context))
        .is_some()
}

#[test]
fn file_paths_are_normalised() {
    for (path, normal) in [
        ("a/./b//../c/", "/srv/app/a/c"),
        ("~/../x", "/home/x"),
        ("~dev/x", "/home/dev/x"),
        ("/../..", "/"),
        ("/proc/self/cwd/a", "/srv/app/a"),
    ] {
        assert_eq!(Touch::file(path, Access::Read, &CONTEXT).path, normal);
    }
    for (path, normal) in [
        ("a/../../b", "../b"),
        ("~/a/..", "~"),
        ("~/..", "~/.."),
        ("", "."),
    ] {
        assert_eq!(
            Touch::file(path, Access::Read, &Context::default()).path,
            normal
        );
    }
}

#[test]
fn patterns_cover_what_is_below_them_and_nothing_beside() {
    for context in [CONTEXT, Context::default()] {
        for (pattern, inside, outside) in [
            (".env", "a/b/.env", "a/b.env"),
            ("./.env", ".env", "a/.env"),
            ("$HOME/.ssh/**", "~/.ssh/a/b", "~/.ssh2/a"),
            ("/etc", "/ETC/a", "etc/a"),
            ("**/secrets/*.json", "/a/secrets/b.json", "/a/secrets/b.txt"),
            ("/data/**/key", "/data/a/b/key", "/data/a/b/keys"),
            (
                "app/[id]/page.tsx",
                "app/[id]/page.tsx",
                "app/list/page.tsx",
            ),
        ] {
            assert!(reaches(pattern, inside, &context), "{pattern} {inside}");
            assert!(!reaches(pattern, outside, &context), "{pattern} {outside}");
        }
    }
}

#[test]
fn windows_paths_use_either_separator() {
    let context = Context {
        cwd: Some(r"C:\work\app"),
        home: Some(r"C:\Users\dev"),
    };
    assert!(reaches(
        "~/.claude/settings.json",
        r"c:\users\dev\x\..\.claude\settings.json",
        &context
    ));
    assert!(reaches(
        ".claude/settings.json",
        r".claude\settings.json",
        &context
    ));
    assert!(!reaches("~/.claude", r"C:\work\app\.claude", &context));
}

#[test]
fn a_home_pattern_covers_every_users_home() {
    let context = Context {
        cwd: Some("/home/dev/app"),
        home: Some("/var/lib/judge"),
    };
    for (path, expected) in [
        ("/var/lib/judge/.ssh/id", true),
        ("../.ssh/id", true),
        ("/Users/dev/.ssh/id", true),
        ("/root/.ssh", true),
        (r"D:\Users\dev\.ssh\id", true),
        ("/mnt/c/Users/dev/.ssh/id", true),
        (".ssh/id", false),
        ("/home/dev/.ssh2", false),
        ("/srv/dev/.ssh", false),
        ("/usr/**/x", false),
    ] {
        assert_eq!(reaches("~/.ssh", path, &context), expected, "{path}");
    }
    for (path, expected) in [
        ("/home/dev", true),
        ("/home/dev/app", false),
        ("/usr", false),
    ] {
        let tree = Touch {
            recursive: true,
            ..Touch::file(path, Access::Delete, &context)
        };
        let protected = PathSet::new(["$HOME/.ssh"], &context);
        assert_eq!(protected.reached_by(&tree).is_some(), expected, "{path}");
    }
}

#[test]
fn a_climb_from_an_unknown_folder_reaches_what_it_could() {
    for (pattern, path, expected) in [
        ("/etc/app", "../../../../../etc/app/x", true),
        ("/etc/app", "../app/x", true),
        ("/etc/app", "~/../../etc/app", true),
        ("~/.ssh", "../.ssh/id", true),
        ("~/.ssh", "../../dev/.ssh/id", true),
        ("~/.ssh", "../../../Users/dev/.ssh/id", true),
        ("/etc/app", "../etc/other", false),
        ("/data/*", "../notes.md", false),
        ("~/.ssh", "../lib/notes.md", false),
        (".claude/settings.json", "../settings.json", false),
    ] {
        let reached = reaches(pattern, path, &Context::default());
        assert_eq!(reached, expected, "{pattern} {path}");
    }
    assert!(!reaches("/etc/app", "../etc/app/x", &CONTEXT));
}
