//! Protected paths.

use super::glob::Name;
use super::{Places, Touch, is_rooted, normalize};
use crate::Context;
use crate::text::UNKNOWN;

/// A set of protected paths, each with everything below it.
///
/// A pattern may hold `~`, `$HOME`, `*`, `?`, `[…]` and `**`. A relative one matches at any
/// depth. Case is ignored, because some file systems ignore it.
#[derive(Clone, Debug)]
pub struct PathSet {
    patterns: Vec<Pattern>,
}

#[derive(Clone, Debug)]
struct Pattern {
    text: String,
    /// Where it is known to apply. Only there does a touch of a parent folder reach it:
    /// otherwise deleting any folder at all would count.
    anchored: Vec<Vec<Name>>,
    /// The names of a relative pattern.
    floating: Vec<Name>,
}

impl PathSet {
    /// Resolves `patterns` against the context.
    pub fn new(patterns: impl IntoIterator<Item = impl AsRef<str>>, context: &Context<'_>) -> Self {
        let places = Places::new(context);
        Self {
            patterns: patterns
                .into_iter()
                .map(|text| Pattern::new(text.as_ref(), &places))
                .collect(),
        }
    }

    /// The first pattern that `touch` may reach, whatever its kind of access.
    pub fn reached_by(&self, touch: &Touch) -> Option<&str> {
        let path = names(&touch.path);
        let pattern = self
            .patterns
            .iter()
            .find(|pattern| pattern.is_reached(&path, touch.recursive))?;
        Some(&pattern.text)
    }
}

impl Pattern {
    fn new(text: &str, places: &Places) -> Self {
        let spelled = text.replace("${HOME}", "~").replace("$HOME", "~");
        let path = spelled
            .strip_suffix("/**")
            .unwrap_or(&spelled)
            .trim_start_matches("**/");
        let mut anchored = vec![names(&places.resolve(path, &places.project))];
        let mut floating = Vec::new();
        if !is_rooted(path) && !path.starts_with("./") && !path.starts_with("..") {
            anchored.push(names(&places.resolve(path, &places.home)));
            floating = names(&normalize(path));
        }
        Self {
            text: text.to_owned(),
            anchored,
            floating,
        }
    }

    fn is_reached(&self, path: &[Name], recursive: bool) -> bool {
        let search = Search {
            path,
            recursive,
            floating: false,
            enters_folder: self.floating.is_empty(),
        };
        self.anchored.iter().any(|pattern| search.reaches(pattern))
            || (!self.floating.is_empty()
                && Search {
                    floating: true,
                    ..search
                }
                .reaches(&self.floating))
    }
}

/// The root is a name of its own, which no wildcard matches.
fn names(path: &str) -> Vec<Name> {
    let name = |(index, name): (usize, &str)| match name {
        "" if index == 0 => Some(Name::literal("/")),
        "" | "." => None,
        _ if index == 0 && name.starts_with(UNKNOWN) => Some(Name::literal(UNKNOWN)),
        _ => Some(Name::new(name)),
    };
    path.split('/').enumerate().filter_map(name).collect()
}

struct Search<'a> {
    path: &'a [Name],
    recursive: bool,
    /// Whether the pattern may start at any of the path's names.
    floating: bool,
    /// Whether `**/name` counts as inside the protected path. For a relative pattern it does
    /// not, or every `find . -name '*.pyc' -delete` would reach it.
    enters_folder: bool,
}

impl Search<'_> {
    fn reaches(&self, pattern: &[Name]) -> bool {
        // How many of the pattern's names the path so far can have matched, in rising order.
        let mut matched = if self.floating { Vec::new() } else { vec![0] };
        for (index, name) in self.path.iter().enumerate() {
            if self.floating && !name.is_any() {
                matched.insert(0, 0);
            }
            let is_last = index + 1 == self.path.len();
            matched = matched
                .iter()
                .flat_map(|&at| self.advance(pattern, at, name, is_last))
                .collect();
            matched.sort_unstable();
            matched.dedup();
            if matched.last() == Some(&pattern.len()) {
                return true;
            }
        }
        let is_root = |at: &usize| *at == 0 && pattern.first().is_some_and(is_root);
        self.recursive && !matched.iter().all(is_root)
    }

    fn advance(&self, pattern: &[Name], at: usize, name: &Name, is_last: bool) -> Vec<usize> {
        let Some(protected) = pattern.get(at) else {
            return Vec::new();
        };
        if is_root(name) || is_root(protected) {
            (name.text == protected.text)
                .then_some(at + 1)
                .into_iter()
                .collect()
        } else if name.text == "**" {
            (at..pattern.len() + usize::from(is_last || self.enters_folder)).collect()
        } else if protected.text == "**" {
            let skipped = pattern.get(at + 1).is_some_and(|next| name.overlaps(next));
            [at].into_iter().chain(skipped.then_some(at + 2)).collect()
        } else {
            name.overlaps(protected)
                .then_some(at + 1)
                .into_iter()
                .collect()
        }
    }
}

fn is_root(name: &Name) -> bool {
    matches!(&*name.text, "/" | "~" | ".." | UNKNOWN)
}
