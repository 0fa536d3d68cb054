//! Variables, each with the values that it may have after the branches taken so far.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use crate::paths::{Places, anchored};
use crate::syntax::name_length;
use crate::text::{SECRET, UNKNOWN, derived_from, is_known, listed};

/// Separates the elements of an array. No shell string can hold it.
pub(super) const NEXT_ELEMENT: &str = "\0";

/// The working directory. `$PWD` can be assigned, so this has a name that no script can write.
pub(super) const CWD: &str = " cwd";

/// The folders that `pushd` has left.
pub(super) const FOLDER_STACK: &str = " folders";

/// The value of `$TMPDIR`, spelled so that a path made from it can be told from a literal one.
pub(super) const TMPDIR: &str = "/tmp/./.";

const BLANKS: &str = " \t\n";

/// Past this many possible values, a variable counts as unknown.
const MOST_VALUES: usize = 8;

const SECRET_NAMES: &str = "AWS_SECRET_ACCESS_KEY AWS_SESSION_TOKEN GITHUB_TOKEN GH_TOKEN NPM_TOKEN *PRIVATE_KEY OPENAI_API_KEY ANTHROPIC_API_KEY";

#[derive(Clone, PartialEq)]
pub(super) struct Variables {
    values: BTreeMap<Rc<str>, Rc<[String]>>,
    exported: BTreeSet<Rc<str>>,
    /// The names that the script itself has set, exported or unset.
    assigned: Rc<BTreeSet<Rc<str>>>,
    /// A `cd` may have failed without stopping the script.
    pub(super) unchecked_cd: bool,
    /// `set -e` is on.
    pub(super) exits_on_error: bool,
}

impl Variables {
    pub(super) fn new(places: &Places) -> Self {
        let mut variables = Self {
            values: BTreeMap::new(),
            exported: [CWD, "HOME", "TMPDIR", "XDG_CONFIG_HOME", "XDG_DATA_HOME"]
                .map(Rc::from)
                .into(),
            assigned: Rc::default(),
            unchecked_cd: false,
            exits_on_error: false,
        };
        variables.set(CWD, &places.project);
        variables.set("HOME", &places.home);
        variables.set("TMPDIR", TMPDIR);
        for (name, usual) in [
            ("XDG_CONFIG_HOME", "~/.config"),
            ("XDG_DATA_HOME", "~/.local/share"),
        ] {
            variables.set_choices(name, vec![usual.to_owned(), UNKNOWN.to_owned()]);
        }
        variables
    }

    pub(super) fn len(&self) -> usize {
        self.values.len() + self.exported.len() + self.assigned.len()
    }

    /// The possible values, if the script has set the variable.
    pub(super) fn choices(&self, name: &str) -> Option<Rc<[String]>> {
        self.values.get(name).cloned()
    }

    /// The value, which is unknown unless there is exactly one.
    pub(super) fn get(&self, name: &str) -> String {
        match self.values.get(name).map(|values| &**values) {
            Some([value]) => value.clone(),
            Some(values) => derived_from(values.iter().map(String::as_str)),
            None if name == "IFS" => BLANKS.to_owned(),
            None if name == "PWD" => self.cwd(),
            None if listed(SECRET_NAMES, name) => SECRET.to_owned(),
            None => UNKNOWN.to_owned(),
        }
    }

    pub(super) fn set(&mut self, name: &str, value: &str) {
        self.set_choices(name, vec![value.to_owned()]);
    }

    pub(super) fn set_list(&mut self, name: &str, elements: &[String]) {
        self.set(name, &elements.join(NEXT_ELEMENT));
    }

    pub(super) fn set_choices(&mut self, name: &str, mut values: Vec<String>) {
        values.sort();
        values.dedup();
        if values.is_empty() || values.len() > MOST_VALUES {
            values = vec![derived_from(values.iter().map(String::as_str))];
        }
        self.values.insert(name.into(), values.into());
    }

    /// The working directory, as `pwd` would print it.
    pub(super) fn cwd(&self) -> String {
        anchored(&self.get(CWD))
    }

    /// The characters that split fields. An unknown or outlandish `IFS` is read as the usual one.
    pub(super) fn separators(&self) -> &str {
        match self.values.get("IFS").map(|values| &**values) {
            Some([only]) if only.len() < 16 && is_known(only) => only,
            _ => BLANKS,
        }
    }

    pub(super) fn export(&mut self, name: &str) {
        self.exported.insert(name.into());
        self.note_assigned(name);
    }

    pub(super) fn note_assigned(&mut self, name: &str) {
        if name_length(name) == name.len() {
            Rc::make_mut(&mut self.assigned).insert(name.into());
        }
    }

    pub(super) fn assigned(&self) -> impl Iterator<Item = &str> {
        self.assigned.iter().map(|name| &**name)
    }

    pub(super) fn keep_exported(&mut self) {
        self.values.retain(|name, _| self.exported.contains(name));
    }

    /// Like [`Self::merge`], except that a variable set on one side only keeps that value.
    pub(super) fn include(&mut self, other: &Self) -> usize {
        let mut other = other.clone();
        for (name, values) in &self.values {
            other
                .values
                .entry(Rc::clone(name))
                .or_insert_with(|| Rc::clone(values));
        }
        for (name, values) in &other.values {
            self.values
                .entry(Rc::clone(name))
                .or_insert_with(|| Rc::clone(values));
        }
        self.merge(&other)
    }

    /// Gives `name` the value that it has in `earlier`.
    pub(super) fn restore(&mut self, name: &str, earlier: &Self) {
        match earlier.choices(name) {
            Some(values) => self.values.insert(name.into(), values),
            None => self.values.remove(name),
        };
        if !earlier.assigned.contains(name) {
            Rc::make_mut(&mut self.assigned).remove(name);
        }
    }

    /// Allows for the script having come by `other`'s branch instead. Returns the bytes copied.
    pub(super) fn merge(&mut self, other: &Self) -> usize {
        let same = |name: &str| matches!((self.values.get(name), other.values.get(name)), (Some(a), Some(b)) if Rc::ptr_eq(a, b));
        let names = self.values.keys().chain(other.values.keys());
        let mut copied = other.len() * 16;
        for name in names
            .filter(|name| !same(name))
            .cloned()
            .collect::<Vec<_>>()
        {
            let of = |side: &Self| {
                side.choices(&name)
                    .map_or_else(|| vec![side.get(&name)], |values| values.to_vec())
            };
            let values = [of(self), of(other)].concat();
            copied += values.iter().map(|value| value.len() + 16).sum::<usize>();
            self.set_choices(&name, values);
        }
        if !Rc::ptr_eq(&self.assigned, &other.assigned) {
            Rc::make_mut(&mut self.assigned).extend(other.assigned.iter().cloned());
        }
        self.unchecked_cd |= other.unchecked_cd;
        self.exits_on_error &= other.exits_on_error;
        copied
    }
}
