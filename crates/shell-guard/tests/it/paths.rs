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
