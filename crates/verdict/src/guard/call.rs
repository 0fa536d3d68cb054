//! A tool call as the guards read it: the words of its name, and each object that holds arguments.

use std::borrow::Cow;
use std::collections::HashMap;

use canon_hash::{Map, Value};

use super::python;
use crate::Behavior;
use crate::behavior::text;
use crate::policy::is_among;

/// Arguments that hold further arguments, as `action` does in the OpenAI Agents SDK's shell tool.
const WRAPPERS: &str = "action actions args arguments calls cmds commands input operation
    operations params parameters queries request statements steps toolinput";
const MAX_WRAPPING: usize = 3;
const MAX_WRAPPER_BYTES: usize = 32;

pub(super) struct Call<'a> {
    pub(super) tool: &'a str,
    /// The words of the tool's own name, in lower case.
    words: Vec<String>,
    /// The words of its MCP server's name.
    server: Vec<String>,
    /// The arguments, then those that are wrapped in them.
    pub(super) groups: Vec<Args<'a>>,
}

pub(super) struct Args<'a> {
    /// The argument of the call that these are wrapped in, if any.
    pub(super) wrapper: Option<String>,
    members: Cow<'a, Map>,
    /// The key of the first argument with each [`plain`] name that is not null.
    keys: HashMap<String, String>,
}

impl<'a> Call<'a> {
    pub(super) fn of(behavior: &'a Behavior) -> Option<Self> {
        let (tool, args) = (behavior.tool()?, behavior.args()?);
        let (prefix, name) = tool.rsplit_once("__").unwrap_or(("", tool));
        let server = text(behavior.payload().get("server")).unwrap_or_default();
        let mut groups = vec![Args::new(None, Cow::Borrowed(args))];
        let mut unopened = 0;
        for _ in 0..MAX_WRAPPING {
            let wrapped = groups.iter().skip(unopened).flat_map(Args::wrapped);
            let wrapped: Vec<_> = wrapped.collect();
            unopened = groups.len();
            groups.extend(wrapped);
        }
        Some(Self {
            tool,
            words: words(name),
            server: [words(prefix), words(server)].concat(),
            groups,
        })
    }

    /// Whether the tool's own name has one of these words. A server's name does not say what one
    /// of its tools does.
    pub(super) fn says(&self, list: &str) -> bool {
        self.words.iter().any(|word| is_among(list, word))
    }

    /// Whether the name of the tool or of its server has one of these words.
    pub(super) fn is_about(&self, list: &str) -> bool {
        self.says(list) || self.server.iter().any(|word| is_among(list, word))
    }

    pub(super) fn is_one_word(&self) -> bool {
        self.words.len() == 1
    }

    /// The first argument with one of these names, in any group.
    pub(super) fn get(&self, names: &str) -> Option<&Value> {
        self.groups.iter().find_map(|args| args.get(names))
    }

    /// The values at a dotted path, which steps through lists.
    pub(super) fn at(&self, path: &str) -> Vec<&Value> {
        let roots = self.groups.iter().map(|args| &*args.members);
        let mut objects: Vec<&Map> = roots.collect();
        let mut values = Vec::new();
        for key in path.split('.') {
            let members = objects.iter().flat_map(|it| it.iter());
            let named =
                members.filter(|(name, value)| (key == "*" || *name == key) && !value.is_null());
            values = named.map(|(_, value)| value).collect();
            let below = values.iter().flat_map(|value| items(value));
            objects = below.filter_map(Value::as_object).collect();
        }
        values
    }
}

impl<'a> Args<'a> {
    fn new(wrapper: Option<String>, members: Cow<'a, Map>) -> Self {
        let mut keys = HashMap::new();
        for (key, _) in members.iter().filter(|(_, value)| !value.is_null()) {
            keys.entry(plain(key)).or_insert_with(|| key.clone());
        }
        Self {
            wrapper,
            members,
            keys,
        }
    }

    /// Each argument's key, its [`plain`] name, and its value.
    pub(super) fn iter(&self) -> impl Iterator<Item = (&str, String, &Value)> {
        let members = self.members.iter();
        members.map(|(key, value)| (key.as_str(), plain(key), value))
    }

    /// The first argument with one of these names that is not null.
    pub(super) fn get(&self, names: &str) -> Option<&Value> {
        let mut names = names.split_ascii_whitespace();
        self.members
            .get(names.find_map(|name| self.keys.get(name))?)
    }

    fn wrapped(&self) -> Vec<Self> {
        let mut wrapped = Vec::new();
        for (key, name, value) in self.iter() {
            if !is_among(WRAPPERS, &name) || key.len() > MAX_WRAPPER_BYTES {
                continue;
            }
            let parsed = value.as_str().and_then(python::literal);
            let objects = items(parsed.as_ref().unwrap_or(value)).iter();
            let wrapper = self.wrapper.as_deref().unwrap_or(key);
            let group = |it: &Map| Self::new(Some(wrapper.to_owned()), Cow::Owned(it.clone()));
            wrapped.extend(objects.filter_map(Value::as_object).map(group));
        }
        wrapped
    }
}

/// An argument's name without case, underscores or hyphens.
pub(super) fn plain(name: &str) -> String {
    name.replace(['_', '-'], "").to_lowercase()
}

/// Whether a [`plain`] name says only that the value was passed without one, as TapPass's clients
/// do with `_arg0` and `input`.
pub(super) fn is_unnamed(name: &str) -> bool {
    let index = name.strip_prefix("arg");
    name == "input" || index.is_some_and(|index| index.parse::<u32>().is_ok())
}

/// The items of a list, or any other value alone.
pub(super) fn items(value: &Value) -> &[Value] {
    value
        .as_array()
        .map_or(std::slice::from_ref(value), Vec::as_slice)
}

fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    for (previous, character) in std::iter::once(' ').chain(name.chars()).zip(name.chars()) {
        spaced.extend((character.is_uppercase() && previous.is_lowercase()).then_some(' '));
        spaced.push(character.to_ascii_lowercase());
    }
    let words = spaced.split(|it: char| !it.is_alphanumeric());
    words.filter(|it| !it.is_empty()).map(Into::into).collect()
}
