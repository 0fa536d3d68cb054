//! The values at a dotted path, which steps through lists and into JSON that is inside text.

use canon_hash::Value;

use crate::scan::render_key;

/// How often JSON may be nested inside strings. What lies deeper is taken as text.
const MAX_NESTING: usize = 8;

/// Which way to err where a value does not have the shape that the path expects.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reading {
    /// For values that need an origin: anything that a tool could take for the one at the path.
    /// Keys match in any case, and text in place of an object counts, as does all below the path.
    Wide,
    /// For values that give one: only what is exactly at the path.
    Exact,
}

/// One string, number or key, and its place, as in `$.args.to[1]`.
pub(super) struct Leaf {
    pub(super) place: String,
    pub(super) text: String,
    pub(super) is_key: bool,
}

/// The leaves at `path` in `value`, which is itself at `place`.
pub(super) fn leaves(value: &Value, place: &str, path: &str, reading: Reading) -> Vec<Leaf> {
    let steps: Vec<_> = path.split_terminator('.').collect();
    let mut walk = Walk {
        reading,
        leaves: Vec::new(),
    };
    walk.visit(value, place, &steps, 0);
    walk.leaves
}

/// Every string, number and key of `value`, each on a line of its own.
pub(super) fn text_of(value: &Value) -> String {
    let leaves = leaves(value, "", "", Reading::Wide);
    leaves.into_iter().map(|leaf| leaf.text + "\n").collect()
}

struct Walk {
    reading: Reading,
    leaves: Vec<Leaf>,
}

impl Walk {
    fn visit(&mut self, value: &Value, place: &str, steps: &[&str], nesting: usize) {
        let is_wide = self.reading == Reading::Wide;
        // Places are rendered only for callers that start with one.
        let below = |step: &dyn Fn() -> String| match place {
            "" => String::new(),
            _ => format!("{place}{}", step()),
        };
        match (value, steps.split_first()) {
            (Value::Null, _) => {}
            (Value::Array(items), _) => {
                for (index, item) in items.iter().enumerate() {
                    self.visit(item, &below(&|| format!("[{index}]")), steps, nesting);
                }
            }
            (Value::Object(members), Some((&step, rest))) => {
                for (key, member) in members {
                    if step == "*" || step == key || is_wide && is_same_key(step, key) {
                        self.visit(member, &below(&|| render_key(key)), rest, nesting);
                    }
                }
            }
            (Value::Object(members), None) => {
                for (key, member) in members.iter().filter(|_| is_wide) {
                    let place = below(&|| render_key(key));
                    self.push(&place, key.clone(), true);
                    self.visit(member, &place, steps, nesting);
                }
            }
            (Value::String(text), _) => match self.parse(text).filter(|_| nesting < MAX_NESTING) {
                Some(inner) => self.visit(&inner, place, steps, nesting + 1),
                None if is_wide || steps.is_empty() => self.push(place, text.clone(), false),
                None => {}
            },
            _ if is_wide || steps.is_empty() => self.push(place, value.to_string(), false),
            _ => {}
        }
    }

    /// A wide reading takes only JSON that every parser reads alike.
    fn parse(&self, text: &str) -> Option<Value> {
        match self.reading {
            Reading::Exact => crate::guard::literal(text),
            Reading::Wide if text.trim_start().starts_with(['{', '[']) => {
                canon_hash::parse_strict(text.as_bytes()).ok()
            }
            Reading::Wide => None,
        }
    }

    fn push(&mut self, place: &str, text: String, is_key: bool) {
        let place = place.to_owned();
        self.leaves.push(Leaf {
            place,
            text,
            is_key,
        });
    }
}

/// As Go's JSON decoder compares keys, for which `ſ` is an `s`.
fn is_same_key(one: &str, other: &str) -> bool {
    let fold = |key: &str| key.to_uppercase().to_lowercase();
    fold(one) == fold(other)
}
