//! Reading and changing members that may be absent.

use canon_hash::Value;

pub(crate) trait Members {
    /// The string with this name, or `""`.
    fn text(&self, name: &str) -> &str;
    /// The items of the list with this name, if there is one.
    fn items(&self, name: &str) -> &[Value];
    fn items_mut(&mut self, name: &str) -> &mut [Value];
    /// Adds or replaces a member of an object.
    fn set(&mut self, name: &str, value: impl Into<Value>);
    /// Replaces a member only if it is there.
    fn update(&mut self, name: &str, value: impl Into<Value>);
    fn remove(&mut self, name: &str) -> Option<Value>;
    fn members_mut(&mut self) -> impl Iterator<Item = (&str, &mut Value)>;
}

impl Members for Value {
    fn text(&self, name: &str) -> &str {
        self[name].as_str().unwrap_or_default()
    }

    fn items(&self, name: &str) -> &[Value] {
        self[name].as_array().map_or(&[], Vec::as_slice)
    }

    fn items_mut(&mut self, name: &str) -> &mut [Value] {
        let items = self.get_mut(name).and_then(Value::as_array_mut);
        items.map(Vec::as_mut_slice).unwrap_or_default()
    }

    fn set(&mut self, name: &str, value: impl Into<Value>) {
        if let Some(members) = self.as_object_mut() {
            members.insert(name.into(), value.into());
        }
    }

    fn update(&mut self, name: &str, value: impl Into<Value>) {
        if let Some(member) = self.get_mut(name) {
            *member = value.into();
        }
    }

    fn remove(&mut self, name: &str) -> Option<Value> {
        self.as_object_mut()?.remove(name)
    }

    fn members_mut(&mut self) -> impl Iterator<Item = (&str, &mut Value)> {
        let members = self.as_object_mut().into_iter().flatten();
        members.map(|(name, value)| (name.as_str(), value))
    }
}
