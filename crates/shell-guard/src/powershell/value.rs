//! What an expression may evaluate to, as [partly known text](crate::text).

use std::collections::BTreeMap;
use std::rc::Rc;

use super::syntax::Script;
use crate::text::{UNKNOWN, derived_from};

/// Past this many ways to spell a value, it counts as unknown.
const MOST_SPELLINGS: usize = 32;

/// The objects that an expression puts on the pipeline.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Value(pub(super) Vec<Item>);

#[derive(Clone, PartialEq)]
pub(super) enum Item {
    Text(String),
    /// A file or folder as `Get-Item` gives it. The path may be a glob.
    File(String),
    /// One of these lists, depending on the branch taken.
    OneOf(Vec<Vec<String>>),
    /// A hash table, with keys in lower case.
    Table(BTreeMap<String, Vec<String>>),
    Block(Block),
}

#[derive(Clone)]
pub(super) struct Block(pub(super) Rc<Script>);

impl PartialEq for Block {
    fn eq(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }
}

impl From<Item> for Value {
    fn from(item: Item) -> Self {
        Self(vec![item])
    }
}

impl FromIterator<String> for Value {
    fn from_iter<T: IntoIterator<Item = String>>(texts: T) -> Self {
        Self(texts.into_iter().map(Item::Text).collect())
    }
}

impl Value {
    pub(super) fn text(text: impl Into<String>) -> Self {
        Item::Text(text.into()).into()
    }

    pub(super) fn unknown() -> Self {
        Self::text(UNKNOWN)
    }

    /// An unknown value that was computed from `sources`, and is as tainted as they are.
    pub(super) fn derived<'a>(sources: impl IntoIterator<Item = &'a Self>) -> Self {
        Self::text(derived_from(sources.into_iter().flat_map(Self::texts)))
    }

    pub(super) fn one_of(mut choices: Vec<Vec<String>>) -> Self {
        choices.sort();
        choices.dedup();
        match choices.len() {
            0 | 1 => choices.into_iter().flatten().collect(),
            2..=MOST_SPELLINGS => Item::OneOf(choices).into(),
            _ => Self::text(derived_from(choices.iter().flatten().map(String::as_str))),
        }
    }

    /// The value after a branch that may have left either of the two.
    pub(super) fn or(&self, other: &Self) -> Self {
        match (&*self.0, &*other.0) {
            _ if self == other => self.clone(),
            ([Item::Table(ours)], [Item::Table(theirs)]) => {
                let mut table = ours.clone();
                for (key, texts) in theirs {
                    let known = table.entry(key.clone()).or_default();
                    known.extend_from_slice(if known == texts { &[] } else { texts });
                }
                Item::Table(table).into()
            }
            _ => Self::one_of([self.spellings(), other.spellings()].concat()),
        }
    }

    pub(super) fn or_if_empty(self, text: &str) -> Self {
        if self.0.is_empty() {
            Self::text(text)
        } else {
            self
        }
    }

    /// Every text that it may hold, whichever branch was taken.
    pub(super) fn texts(&self) -> Vec<&str> {
        let mut texts = Vec::new();
        for item in &self.0 {
            match item {
                Item::Text(text) | Item::File(text) => texts.push(text.as_str()),
                Item::OneOf(lists) => texts.extend(lists.iter().flatten().map(String::as_str)),
                Item::Table(table) => texts.extend(table.values().flatten().map(String::as_str)),
                Item::Block(_) => texts.push(UNKNOWN),
            }
        }
        texts
    }

    pub(super) fn owned_texts(&self) -> Vec<String> {
        self.texts().into_iter().map(str::to_owned).collect()
    }

    /// Its texts as a program would read them from a pipe.
    pub(super) fn lines(&self) -> String {
        self.texts().join("\n")
    }

    pub(super) fn map(&self, change: impl Fn(&str) -> String) -> Self {
        let change_all = |list: Vec<String>| list.iter().map(|text| change(text)).collect();
        Self::one_of(self.spellings().into_iter().map(change_all).collect())
    }

    /// Each list of words that it may be.
    pub(super) fn spellings(&self) -> Vec<Vec<String>> {
        let mut spellings = vec![Vec::new()];
        for item in &self.0 {
            let word = match item {
                Item::Text(text) | Item::File(text) => text.clone(),
                Item::OneOf(lists) if spellings.len() * lists.len() <= MOST_SPELLINGS => {
                    let extend = |start: &Vec<String>| -> Vec<_> {
                        lists.iter().map(|list| [&**start, list].concat()).collect()
                    };
                    spellings = spellings.iter().flat_map(extend).collect();
                    continue;
                }
                other => derived_from(Self::from(other.clone()).texts()),
            };
            spellings
                .iter_mut()
                .for_each(|words| words.push(word.clone()));
        }
        spellings
    }

    /// The strings made by writing `other` after this.
    pub(super) fn concat(&self, other: &Self) -> Self {
        let ends: Vec<_> = other
            .spellings()
            .iter()
            .map(|words| words.join(" "))
            .collect();
        let join = |start: Vec<String>| -> Vec<_> {
            ends.iter().map(|end| vec![start.join(" ") + end]).collect()
        };
        Self::one_of(self.spellings().into_iter().flat_map(join).collect())
    }

    /// What copying it costs, in bytes.
    pub(super) fn size(&self) -> usize {
        self.texts().iter().map(|text| text.len() + 16).sum()
    }

    /// Whether a switch with this value is off.
    pub(super) fn is_false(&self) -> bool {
        self.texts()
            .iter()
            .all(|text| matches!(*text, "False" | "0" | ""))
    }
}
