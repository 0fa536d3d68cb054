//! Protected paths.

use std::sync::LazyLock;

use super::glob::Name;
use super::{Filter, Places, Touch, file_name, has_drive, is_rooted, normalize, zones};
use crate::Context;
use crate::text::UNKNOWN;

/// Where systems keep homes. The agent's need not be that of the machine that judges it.
static HOMES: LazyLock<Vec<Vec<Name>>> = LazyLock::new(|| {
    "/home/* /Users/* /root /var/root /private/var/root /var/home/* /usr/home/* /export/home/*
    ?:/Users/* /?/Users/* /mnt/?/Users/* /cygdrive/?/Users/*"
        .split_ascii_whitespace()
        .map(names)
        .collect()
});

/// A set of protected paths, each with everything below it.
///
/// A pattern may hold `~`, `$HOME`, `*`, `?`, `[…]` and `**`. A relative one matches at any
/// depth, and one that starts with `~` in any user's home. Case is ignored, because some file systems ignore it.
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
    /// Whether it does not depend on the working directory.
    is_rooted: bool,
    /// The names after a leading `~`.
    below_home: Option<Vec<Name>>,
    /// Whether its name shows it to be a file, so that a search's filter can rule it out.
    is_file: bool,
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

    /// A set of absolute paths that are all known to be files.
    pub(super) fn of_files(files: impl Iterator<Item = String>) -> Self {
        let mut set = Self::new(files, &Context::default());
        set.patterns.iter_mut().for_each(|file| file.is_file = true);
        set
    }

    /// The first pattern that `touch` may reach, whatever its kind of access.
    pub fn reached_by(&self, touch: &Touch) -> Option<&str> {
        let path = names(&touch.path);
        let pattern = self
            .patterns
            .iter()
            .find(|pattern| pattern.is_reached(&path, touch))?;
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
        let below_home = path
            .strip_prefix('~')
            .filter(|rest| rest.is_empty() || rest.starts_with('/'))
            .map(|rest| names(&normalize(&format!(".{rest}"))));
        Self {
            text: text.to_owned(),
            is_rooted: is_rooted(path),
            is_file: path.ends_with(file_name(&spelled))
                && !spelled.ends_with('/')
                && zones::is_file_name(file_name(path)),
            below_home,
            anchored,
            floating,
        }
    }

    fn is_reached(&self, path: &[Name], touch: &Touch) -> bool {
        let search = Search {
            path,
            recursive: touch.recursive,
            filter: &touch.filter,
            is_file: self.is_file,
            floating: false,
            enters_folder: self.floating.is_empty() && !self.is_file,
        };
        self.anchored.iter().any(|pattern| search.reaches(pattern))
            || (!self.floating.is_empty()
                && Search {
                    floating: true,
                    ..search
                }
                .reaches(&self.floating))
            || self.is_in_any_home(search)
            || self.is_climbed_to(search)
            || self.is_asked_for(&touch.filter)
    }

    /// Whether a search of any folder names this relative pattern, as `--include=.env` does.
    fn is_asked_for(&self, filter: &Filter) -> bool {
        let [name] = &*self.floating else {
            return false;
        };
        // Nearly any two patterns match some name, so one side must be spelled out.
        filter.named_files().any(|file| {
            file.text == name.text
                || ((name.is_literal() || file.is_literal()) && file.intersects(name))
        })
    }

    fn is_in_any_home(&self, search: Search<'_>) -> bool {
        let Some(below_home) = &self.below_home else {
            return false;
        };
        HOMES
            .iter()
            .filter(|home| leads_to(search.path, home))
            .any(|home| search.reaches(&[home.as_slice(), below_home].concat()))
    }

    /// From an unknown folder, `..` can lead to any folder above the protected path.
    fn is_climbed_to(&self, search: Search<'_>) -> bool {
        let Some(path) = after_climb(search.path).filter(|_| self.is_rooted) else {
            return false;
        };
        let search = Search { path, ..search };
        // A tail that starts with `*` would match every path.
        let reaches_tail = |pattern: &Vec<Name>| {
            (1..pattern.len())
                .filter_map(|start| pattern.get(start..))
                .filter(|tail| !tail.first().is_some_and(Name::is_any))
                .any(|tail| search.reaches(tail))
        };
        let reaches_home_from = |folder: &str| {
            let path = [names(folder).as_slice(), path].concat();
            self.is_in_any_home(Search {
                path: &path,
                // Or every neighbouring folder would count as somebody's home.
                recursive: search.recursive && folder == "/",
                ..search
            })
        };
        self.anchored.iter().any(reaches_tail) || ["/", "/home"].into_iter().any(reaches_home_from)
    }
}

/// Whether `path` spells out the way to `home`, up to the user's name. `/var` does not, or a search
/// of it would reach every pattern through `/var/root`.
fn leads_to(path: &[Name], home: &[Name]) -> bool {
    let mut way = home.iter().take_while(|name| !name.is_any()).enumerate();
    path.first()
        .is_some_and(|first| first.text == "/" || has_drive(&first.text))
        && way.all(|(index, folder)| {
            path.get(index)
                .is_some_and(|name| name.text != "**" && name.overlaps(folder))
        })
}

/// What follows the `..` that a path keeps when the folder that it starts from is unknown.
fn after_climb(path: &[Name]) -> Option<&[Name]> {
    let start = usize::from(path.first()?.text == "~");
    let steps = path.iter().skip(start).take_while(|name| name.text == "..");
    match steps.count() {
        0 => None,
        steps => path.get(start + steps..),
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

#[derive(Clone, Copy)]
struct Search<'a> {
    path: &'a [Name],
    recursive: bool,
    filter: &'a Filter,
    is_file: bool,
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
        let is_opened = |at: &usize| {
            let way = pattern.get(*at..).unwrap_or_default();
            self.filter.opens(way, self.is_file)
        };
        self.recursive && matched.iter().any(|at| !is_root(at) && is_opened(at))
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
