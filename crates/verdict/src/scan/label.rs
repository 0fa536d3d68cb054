//! The names that say what a value is: its key, and those that stand near it.

use std::borrow::Cow;

use canon_hash::Map;

use super::context;

/// Keys that leave it to a sibling, or to the parent, to say what they hold.
const VALUE_KEYS: [&str; 5] = ["value", "old_value", "new_value", "oldValue", "newValue"];
/// The siblings that say it.
const NAMING_KEYS: [&str; 3] = ["field", "name", "key"];
/// Each hint costs one more search of the value.
pub(super) const MAX_HINTS: usize = 6;

#[derive(Default)]
pub(super) struct Label<'a> {
    key: Cow<'a, str>,
    hints: Vec<String>,
}

impl<'a> Label<'a> {
    pub(super) fn new(key: &'a str) -> Self {
        Self {
            key: key.into(),
            hints: Vec::new(),
        }
    }

    /// The label of a member of the object that has this label.
    pub(super) fn member<'k>(&self, key: Cow<'k, str>, siblings: &[String]) -> Label<'k> {
        let mut hints = Vec::new();
        if is_value_key(&key) {
            let inherited = self
                .names()
                .filter(|name| !name.is_empty() && !is_value_key(name));
            let names = siblings.iter().map(String::as_str).chain(inherited);
            hints.extend(names.take(MAX_HINTS).map(hint));
        }
        Label { key, hints }
    }

    /// The label of an item of the list that has this label, given the [`option`] before it.
    pub(super) fn item(&self, option: Option<String>, text: Option<&str>) -> Label<'_> {
        let option = option.filter(|_| !text.is_some_and(|text| text.starts_with('-')));
        let hints = option.into_iter().chain(self.hints.iter().cloned());
        Label {
            key: Cow::Borrowed(&self.key),
            hints: hints.take(MAX_HINTS).collect(),
        }
    }

    pub(super) fn key(&self) -> &str {
        &self.key
    }

    pub(super) fn hints(&self) -> impl Iterator<Item = &str> {
        self.hints.iter().map(String::as_str)
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        std::iter::once(self.key()).chain(self.hints())
    }
}

pub(super) fn is_value_key(key: &str) -> bool {
    VALUE_KEYS.iter().any(|it| it.eq_ignore_ascii_case(key))
}

pub(super) fn is_naming_key(key: &str) -> bool {
    NAMING_KEYS.iter().any(|it| it.eq_ignore_ascii_case(key))
}

pub(super) fn hint(name: &str) -> String {
    context(name).into_owned()
}

/// What an object's members call its `value`, if it has one.
pub(super) fn siblings(members: &Map) -> Vec<String> {
    if !members.keys().any(|key| is_value_key(key)) {
        return Vec::new();
    }
    let naming = members.iter().filter(|(key, _)| is_naming_key(key));
    naming
        .filter_map(|(_, name)| name.as_str())
        .take(MAX_HINTS)
        .map(hint)
        .collect()
}

/// The hint that a list's item gives about the next, if it is an option that may take a value.
pub(super) fn option(item: &str) -> Option<String> {
    let is_option =
        item.starts_with('-') && !item.starts_with("--no-") && !item.contains(['=', ' ']);
    is_option.then(|| hint(item))
}
