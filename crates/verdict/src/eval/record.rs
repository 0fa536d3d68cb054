//! What people may read of an action: its masked form, and the values that `RecordFields` keeps.

use canon_hash::{Map, Value};
use detect::Kinds;

use super::{Prepared, Stance, rewrite};
use crate::policy::{Effect, Selection};
use crate::text::label;
use crate::{Behavior, Handlers, Observations, Placeholders, Policy, Trace, scan};

/// A record is kept for good, so a longer list is recorded as text, which is cut.
const MAX_ITEMS: usize = 64;

impl Policy {
    /// The Behavior as JSON for a person to read. PII and secrets are masked whatever the policy
    /// says, and so is all that its own rules look for, such as names or a `RedactToolArg` pattern,
    /// and each value that `trace` knows a placeholder of.
    ///
    /// # Errors
    /// Part of the Behavior cannot be searched, for the reason given.
    pub fn masked(&self, behavior: &Behavior, trace: &Trace) -> Result<Value, &'static str> {
        self.masked_knowing(behavior, &Handlers::replaying(trace).placeholders)
    }

    fn masked_knowing(
        &self,
        behavior: &Behavior,
        known: &Placeholders,
    ) -> Result<Value, &'static str> {
        let (mut shown, mut kinds) = (behavior.clone(), Kinds::ALL);
        // A result repeats its call's arguments, which rules for the call would have masked.
        let call = behavior.as_call();
        for rule in self.rules() {
            match &rule.effect {
                Effect::Redact { scan, .. } | Effect::BlockFindings(scan) => {
                    kinds = kinds.union(scan.kinds);
                }
                Effect::RedactToolArg { .. } if rule.selects(&call) == Selection::Selected => {
                    shown = shown
                        .with_payload(rewrite::apply(&rule.effect, &shown)?)
                        .map_err(|_| "an argument cannot be masked")?;
                }
                _ => {}
            }
        }
        scan::masked_knowing(&shown.to_value(), kinds, known)
    }
}

impl Prepared {
    /// The values of every `RecordFields` rule that applies.
    pub(super) fn recorded(&self, seen: &Observations) -> Map {
        let hits = self.live(seen).filter(|hit| !hit.rule.shadow);
        hits.filter(|hit| matches!(hit.stance, Stance::Records))
            .flat_map(|hit| hit.evidence.as_object().cloned().unwrap_or_default())
            .collect()
    }
}

/// An object with the value at each path that has one.
///
/// The whole payload is masked first, because a neighbouring name can reveal that a value is secret.
pub(super) fn values(
    policy: &Policy,
    behavior: &Behavior,
    paths: &[String],
    known: &Placeholders,
) -> Result<Value, &'static str> {
    let masked = policy.masked_knowing(behavior, known)?;
    let value = |path: &String| {
        let steps: Vec<&str> = path.split('.').collect();
        let found = at(masked.get("payload")?, &steps)?;
        Some((label(path), recordable(&found)))
    };
    Ok(Value::Object(paths.iter().filter_map(value).collect()))
}

/// A path that passes through a list, or has a `*`, gives a list.
fn at(value: &Value, steps: &[&str]) -> Option<Value> {
    let Some((&step, rest)) = steps.split_first() else {
        return Some(value.clone());
    };
    let found: Vec<Value> = match (value, step) {
        (Value::Array(items), _) => items.iter().filter_map(|it| at(it, steps)).collect(),
        (Value::Object(members), "*") => members.values().filter_map(|it| at(it, rest)).collect(),
        _ => return at(value.get(step)?, rest),
    };
    (!found.is_empty()).then_some(Value::Array(found))
}

/// A scalar or a short list of them. Anything that a signed body could not hold becomes text.
fn recordable(value: &Value) -> Value {
    let scalar = |value: &Value| match value {
        Value::Null | Value::Bool(_) => value.clone(),
        Value::Number(it) if it.as_i64().is_some() || !it.is_integer() && it.is_finite() => {
            value.clone()
        }
        Value::String(text) => label(text).into(),
        _ => label(&value.to_string()).into(),
    };
    match value {
        Value::Array(items) if items.len() <= MAX_ITEMS => items.iter().map(scalar).collect(),
        _ => scalar(value),
    }
}
