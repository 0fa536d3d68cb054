//! Which kinds to look for at each place, given the paths that rules leave alone.

use detect::Kinds;

use super::Scan;
use crate::Behavior;

/// The kinds to look for at one place and below it.
#[derive(Clone, Default)]
pub(super) struct Coverage<'a> {
    everywhere: Kinds,
    /// For each rule with an exception below this place: its kinds, and the rest of those paths.
    partly: Vec<(Kinds, Vec<&'a str>)>,
}

impl<'a> Coverage<'a> {
    pub(super) fn of(everywhere: Kinds) -> Self {
        Self {
            everywhere,
            partly: Vec::new(),
        }
    }

    /// What these rules cover at the top of a payload.
    pub(super) fn of_scans(scans: &[&'a Scan], behavior: &Behavior) -> Self {
        let mut coverage = Self::default();
        for scan in scans {
            let except = scan.except.iter().map(String::as_str);
            coverage.add(
                scan.kinds,
                except.chain(scan.restored_paths(behavior)).collect(),
            );
        }
        coverage
    }

    pub(super) fn kinds(&self) -> Kinds {
        let partly = self.partly.iter().map(|(kinds, _)| *kinds);
        partly.fold(self.everywhere, Kinds::union)
    }

    pub(super) fn member(&self, key: &str) -> Self {
        let mut coverage = Self::of(self.everywhere);
        for (kinds, paths) in &self.partly {
            let rests: Vec<_> = paths.iter().filter_map(|path| below(path, key)).collect();
            if !rests.contains(&"") {
                coverage.add(*kinds, rests);
            }
        }
        coverage
    }

    fn add(&mut self, kinds: Kinds, except: Vec<&'a str>) {
        if except.is_empty() {
            self.everywhere = self.everywhere.union(kinds);
        } else {
            self.partly.push((kinds, except));
        }
    }
}

/// What is left of a dotted path after its first step, if that step leads to `key`.
fn below<'a>(path: &'a str, key: &str) -> Option<&'a str> {
    match path.strip_prefix('*').or_else(|| path.strip_prefix(key))? {
        "" => Some(""),
        rest => rest.strip_prefix('.'),
    }
}
