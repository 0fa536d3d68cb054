//! The parts of an action that take effect exactly as written, so that a mask there would make it
//! another action: `DB_PASSWORD=<SECRET>` in the user's file, or `<SSN>` as two redirections.

use std::cell::OnceCell;
use std::collections::HashSet;

use super::walk::Scalar;
use crate::policy::is_among;
use crate::{Behavior, BehaviorKind, Phase, guard};

/// Arguments that hold prose, even when that is one word.
const PROSE: &str = "body comment content description html message msg note notes prompt query
    question reason reply subject summary text title";

const WOULD_CHANGE: &str = "A mask there would change what the call does. Leave that value out, \
    or refer to it by a variable, or ask the user to put it in.";
const HOLDS_MASK: &str = "It holds a mask such as <SECRET>, which would be used in place of the real \
    value. Leave that part as it is, or ask the user to put the value in.";

pub(crate) struct Verbatim<'a> {
    behavior: &'a Behavior,
    /// The arguments that are a command, a query, code or a file's content.
    args: OnceCell<HashSet<String>>,
    /// Whether any argument that is wholly a finding, or a URL, counts too.
    whole_values: bool,
}

impl<'a> Verbatim<'a> {
    pub(crate) fn of(behavior: &'a Behavior, whole_values: bool) -> Self {
        Self {
            behavior,
            args: OnceCell::new(),
            whole_values,
        }
    }

    /// Why the action cannot go on with `scalar` masked, or with a mask that it already holds.
    pub(super) fn objection(&self, scalar: &Scalar<'_>) -> Option<&'static str> {
        let text = scalar.text;
        let masks = || detect::masks(text).filter(|(_, kind)| scalar.kinds.contains(*kind));
        let objection = match scalar.edits {
            [] if masks().next().is_some() => HOLDS_MASK,
            [] => return None,
            _ => WOULD_CHANGE,
        };
        let mut keys = scalar.path.iter().filter_map(|it| it.key.as_deref());
        match (self.behavior.phase(), self.behavior.kind(), keys.next()?) {
            (Phase::Pre, BehaviorKind::CodeExec, "source") => return Some(objection),
            (Phase::Pre, BehaviorKind::ToolCall, "args")
            | (Phase::Pre, BehaviorKind::SystemOfRecordWrite, "new_value") => {}
            _ => return None,
        }
        let arg = keys.clone().next().unwrap_or_default();
        let is_whole = match scalar.edits {
            _ if scalar.is_key || is_among(PROSE, keys.next_back().unwrap_or_default()) => false,
            _ if text.starts_with("http") && text.contains("://") && !text.contains(' ') => true,
            [only] => text.get(only.range.clone()) == Some(text.trim()),
            _ => masks().any(|(mask, _)| mask.len() == text.trim().len()),
        };
        let args = self
            .args
            .get_or_init(|| guard::verbatim_args(self.behavior));
        let is_listed = args.contains(arg);
        (is_listed || self.whole_values && is_whole).then_some(objection)
    }
}
