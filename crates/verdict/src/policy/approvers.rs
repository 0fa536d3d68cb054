//! What a rule that holds actions says about their approval.

use super::{Effect, Fields, Flaw, Guard, PolicyError};
use crate::Outcome;
use crate::condition::Condition;
use crate::text::is_hidden;

#[derive(Debug, Default)]
pub(crate) struct Asking {
    /// Names, and groups as `group:NAME`. If there are none, any operator may grant.
    pub(crate) approvers: Vec<String>,
    /// The rule's canonical text without its description. A change to it voids open requests.
    pub(crate) text: String,
}

impl Asking {
    /// It is empty for a rule that neither escalates nor looks at approvals.
    pub(super) fn read(
        fields: &Fields<'_>,
        effect: &Effect,
        action: Outcome,
        when: Option<&Condition>,
    ) -> Result<Self, PolicyError> {
        let escalates = action == Outcome::Escalate
            || matches!(effect, Effect::Guard(Guard::Dangers(Outcome::Escalate), _));
        if !escalates && fields.has("approvers") {
            let message = "this rule never asks for approval, so `approvers` has no effect";
            let fix = "add `action = \"escalate\"`, or remove `approvers`";
            return Err(fields.fault("approvers", Flaw::new(message, fix)));
        }
        if !escalates && !when.is_some_and(Condition::reads_subject) {
            return Ok(Self::default());
        }
        Ok(Self {
            approvers: fields.list("approvers", approver)?.unwrap_or_default(),
            text: fields.canonical_without("description"),
        })
    }
}

fn approver(entry: &str) -> Result<String, Flaw> {
    let name = entry.strip_prefix("group:").unwrap_or(entry);
    let is_odd = |character| is_hidden(character) || character == '*';
    if name.is_empty() || name.len() > 256 || name.trim() != name || name.contains(is_odd) {
        return Err(Flaw::new(
            "an approver is one exact name, or `group:` and a group's exact name",
            "write approvers = [\"group:managers\", \"on-call\"]",
        ));
    }
    Ok(entry.into())
}
