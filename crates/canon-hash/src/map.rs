//! An object's members.

use std::fmt;
use std::ops::{Deref, DerefMut};
use std::sync::{Arc, LazyLock};

use indexmap::IndexMap;

use crate::Value;

pub(crate) type Members = IndexMap<String, Value>;

/// An object's members, in insertion order. It has all the methods of [`IndexMap`].
///
/// Unlike an `IndexMap`, two maps are equal only if their order is too. The members sit behind one
/// pointer, which more than halves the size of every [`Value`]. Clones share them until one changes,
/// so cloning an object is cheap whatever it holds.
#[derive(Clone, Default)]
pub struct Map(Option<Arc<Shared>>);

#[derive(Default)]
struct Shared(Members);

impl Shared {
    /// Room for three members is a third of what an object of one costs, and a document can be
    /// made of nothing else.
    fn new(mut members: Members) -> Self {
        if members.len() == 1 {
            members.shrink_to_fit();
        }
        Self(members)
    }
}

impl Clone for Shared {
    fn clone(&self) -> Self {
        Self::new(self.0.clone())
    }
}

impl Map {
    /// An empty map. It does not allocate.
    pub const fn new() -> Self {
        Self(None)
    }

    /// An empty map with room for `members`.
    pub fn with_capacity(members: usize) -> Self {
        Self((members > 0).then(|| Arc::new(Shared(Members::with_capacity(members)))))
    }

    pub(crate) fn from_members(members: Members) -> Self {
        Self((!members.is_empty()).then(|| Arc::new(Shared::new(members))))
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
        self.0.as_ref().map_or_else(|| &*EMPTY, |shared| &shared.0)
    }
}

impl DerefMut for Map {
    fn deref_mut(&mut self) -> &mut Members {
        &mut Arc::make_mut(self.0.get_or_insert_default()).0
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
            .map(|shared| Arc::unwrap_or_clone(shared).0.into_iter())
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
