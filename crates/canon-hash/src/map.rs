//! An object's members.

use std::fmt;
use std::ops::{Deref, DerefMut};
use std::sync::LazyLock;

use indexmap::IndexMap;

use crate::Value;

type Members = IndexMap<String, Value>;

/// An object's members, in insertion order. It has all the methods of [`IndexMap`].
///
/// Unlike an `IndexMap`, two maps are equal only if their order is too. The members sit behind one
/// pointer, which more than halves the size of every [`Value`].
#[derive(Clone, Default)]
pub struct Map(Option<Box<Members>>);

impl Map {
    /// An empty map. It does not allocate.
    pub const fn new() -> Self {
        Self(None)
    }

    /// An empty map with room for `members`.
    pub fn with_capacity(members: usize) -> Self {
        Self((members > 0).then(|| Box::new(Members::with_capacity(members))))
    }

    /// Takes a member out and keeps the others in order.
    pub fn remove(&mut self, key: &str) -> Option<Value> {
        self.shift_remove(key)
    }
}

impl Deref for Map {
    type Target = Members;

    fn deref(&self) -> &Members {
        static EMPTY: LazyLock<Members> = LazyLock::new(Members::new);
        self.0.as_deref().unwrap_or_else(|| &EMPTY)
    }
}

impl DerefMut for Map {
    fn deref_mut(&mut self) -> &mut Members {
        self.0.get_or_insert_default()
    }
}

impl PartialEq for Map {
    fn eq(&self, other: &Self) -> bool {
        self.as_slice() == other.as_slice()
    }
}

impl Eq for Map {}

impl fmt::Debug for Map {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Members::fmt(self, f)
    }
}

impl<K: Into<String>> FromIterator<(K, Value)> for Map {
    fn from_iter<I: IntoIterator<Item = (K, Value)>>(members: I) -> Self {
        let members = members.into_iter();
        let mut map = Self::with_capacity(members.size_hint().0);
        map.extend(members.map(|(key, value)| (key.into(), value)));
        map
    }
}

impl<K: Into<String>, const N: usize> From<[(K, Value); N]> for Map {
    fn from(members: [(K, Value); N]) -> Self {
        members.into_iter().collect()
    }
}

impl IntoIterator for Map {
    type Item = (String, Value);
    type IntoIter = indexmap::map::IntoIter<String, Value>;

    fn into_iter(self) -> Self::IntoIter {
        self.0
            .map(|members| members.into_iter())
            .unwrap_or_default()
    }
}

impl<'a> IntoIterator for &'a Map {
    type Item = (&'a String, &'a Value);
    type IntoIter = indexmap::map::Iter<'a, String, Value>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl<'a> IntoIterator for &'a mut Map {
    type Item = (&'a String, &'a mut Value);
    type IntoIter = indexmap::map::IterMut<'a, String, Value>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter_mut()
    }
}
