//! Paths: how they are resolved, what lives at them, and which of them a policy protects.

mod credentials;
mod filter;
mod glob;
mod set;
pub(crate) mod zones;

pub use filter::Filter;
pub use set::PathSet;

use crate::shell::Shell;
use crate::text::{MARKERS, UNKNOWN, is_known};
use crate::{Context, Danger};

/// Stands for the project, as `~` does for the home.
const PROJECT: &str = "~.";

/// A path that a command or a file tool may use.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Touch {
    /// The path without `.` and `..`, absolute where the [`Context`] allows. It may hold glob
    /// characters, and starts with U+FFFD if its beginning is known only at run time.
    pub path: String,
    /// What may be done to it.
    pub access: Access,
    /// Whether everything below it is affected too.
    pub recursive: bool,
    /// Which of the files below it a recursive search opens.
    pub filter: Filter,
}

/// What is done to a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    /// Its contents are read. Listing a folder or looking at a file's size is no touch at all.
    Read,
    /// Created or changed.
    Write,
    /// Removed or moved away.
    Delete,
}

impl Touch {
    /// The touch of a tool that takes one file's path.
    pub fn file(path: &str, access: Access, context: &Context<'_>) -> Self {
        let places = Places::new(context);
        Self {
            path: places.resolve(path, &places.project),
            access,
            recursive: false,
            filter: Filter::default(),
        }
    }

    /// The dangers of a file tool's touch: those of `cat`, `>`, `rm` or `rm -r` on the same path.
    ///
    /// ```
    /// use shell_guard::{Access, Context, Touch};
    ///
    /// let context = Context::default();
    /// let dangers = Touch::file("/etc/passwd", Access::Write, &context).dangers(&context);
    /// assert_eq!(dangers[0].id, "system_file");
    /// ```
    pub fn dangers(&self, context: &Context<'_>) -> Vec<Danger> {
        Shell::new(context).judge_touch(self, false)
    }

    /// The same for a tool that changes a part of a file, as `sed -i` and `>>` do, and does not
    /// replace it.
    pub fn dangers_of_edit(&self, context: &Context<'_>) -> Vec<Danger> {
        Shell::new(context).judge_touch(self, true)
    }
}

/// The [`Context`], normalised, with `.` and `~` standing in for what it lacks.
#[derive(Clone, Debug)]
pub(crate) struct Places {
    pub(crate) project: String,
    pub(crate) home: String,
}

impl Places {
    pub(crate) fn new(context: &Context<'_>) -> Self {
        let unknown = Self {
            project: ".".to_owned(),
            home: "~".to_owned(),
        };
        let home = unknown.resolve(
            context.home.filter(|home| !home.is_empty()).unwrap_or("~"),
            ".",
        );
        let places = Self { home, ..unknown };
        Self {
            project: places.resolve(context.cwd.unwrap_or("."), "."),
            ..places
        }
    }

    /// The normal form of `path` as seen from `cwd`. Only the text is consulted.
    pub(crate) fn resolve(&self, path: &str, cwd: &str) -> String {
        let mut path = if is_known(path) {
            path.to_owned()
        } else {
            path.replace(MARKERS, UNKNOWN)
        };
        if has_drive(&path) || has_drive(cwd) {
            path = path.replace('\\', "/");
        }
        let (first, rest) = path.split_once('/').unwrap_or((&path, ""));
        normalize(&match first {
            "~" => format!("{}/{rest}", self.home),
            PROJECT => format!("{}/{rest}", self.project),
            "~+" => format!("{cwd}/{rest}"),
            "~-" => format!("{UNKNOWN}/{rest}"),
            _ if first.starts_with('~') => self.user_home(first.trim_start_matches('~'), rest),
            _ if is_rooted(&path) => match path.strip_prefix("/proc/self/cwd") {
                Some(below) => format!("{cwd}/{below}"),
                None => path.trim_start_matches("/proc/self/root").to_owned(),
            },
            _ => format!("{cwd}/{path}"),
        })
    }

    fn user_home(&self, user: &str, rest: &str) -> String {
        match user {
            _ if file_name(&self.home) == user => format!("{}/{rest}", self.home),
            "root" => format!("/root/{rest}"),
            _ => format!("/home/{user}/{rest}"),
        }
    }
}

/// A resolved path in a form that keeps its meaning after a `cd`, even with no known project.
pub(crate) fn anchored(path: &str) -> String {
    if is_rooted(path) {
        path.to_owned()
    } else {
        format!("{PROJECT}/{path}")
    }
}

fn has_drive(path: &str) -> bool {
    matches!(path.as_bytes(), [letter, b':'] | [letter, b':', b'/' | b'\\', ..] if letter.is_ascii_alphabetic())
}

/// Whether `path` does not depend on the working directory.
fn is_rooted(path: &str) -> bool {
    path.starts_with(['/', '~']) || path.starts_with(UNKNOWN) || has_drive(path)
}

fn normalize(path: &str) -> String {
    let absolute = path.starts_with('/');
    let mut names: Vec<&str> = Vec::new();
    for name in path.split('/').filter(|name| !matches!(*name, "" | ".")) {
        let can_climb = match *names {
            [] | [.., ".."] => false,
            [only] => absolute || !is_rooted(only),
            _ => true,
        };
        match name {
            ".." if can_climb => _ = names.pop(),
            ".." if absolute => {}
            _ => names.push(name),
        }
    }
    match names.join("/") {
        joined if absolute => format!("/{joined}"),
        joined if joined.is_empty() => ".".to_owned(),
        joined => joined,
    }
}

/// The last component of a path.
pub(crate) fn file_name(path: &str) -> &str {
    path.trim_end_matches('/')
        .rsplit('/')
        .next()
        .unwrap_or(path)
}

/// The part of `path` below `folder`, which is empty for the folder itself. Both are normal.
pub(crate) fn below<'a>(path: &'a str, folder: &str) -> Option<&'a str> {
    if folder == "." && path != "." {
        return (!is_rooted(path) && path.split('/').next() != Some("..")).then_some(path);
    }
    match path.strip_prefix(folder.trim_end_matches('/'))? {
        "" => Some(""),
        rest => rest.strip_prefix('/'),
    }
}

/// The hidden name that a pattern such as `*.env` matches in `find` and git, but not in a shell.
pub(crate) fn hidden_match(pattern: &str) -> Option<&str> {
    pattern
        .strip_prefix('*')
        .filter(|rest| rest.starts_with('.'))
}
