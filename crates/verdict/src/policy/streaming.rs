//! What a gateway must know of a policy before it has a model's whole conversation or reply.

use canon_hash::json;
use detect::Kinds;

use super::{Effect, Policy, Rule, Selection};
use crate::{Behavior, Outcome, Phase};

impl Policy {
    /// The kinds to mask in a reply of `model` to this agent, if that is all that the policy would
    /// do to its text. With `None`, a rule may stop or change the reply once it has seen it whole.
    pub fn streamed_masks(&self, agent_id: &str, model: &str) -> Option<Kinds> {
        let reply = json!({"type": "LLM_CALL", "phase": "post", "agent_id": agent_id,
            "payload": {"model": model, "response": ""}});
        let reply = Behavior::from_value(reply).ok()?;
        let (mut kinds, mut is_allowed) = (Kinds::NONE, self.default_outcome() == Outcome::Allow);
        let applies = |rule: &Rule| !rule.shadow && rule.selects(&reply) == Selection::Selected;
        for rule in self.candidates(None).filter(|rule| applies(rule)) {
            let is_certain = rule.condition(Phase::Post).is_none();
            match &rule.effect {
                Effect::Redact { scan, .. } if is_certain => {
                    if !scan.except.iter().any(|it| it == "response" || it == "*") {
                        kinds = kinds.union(scan.kinds);
                    }
                }
                Effect::Allow { .. } if is_certain => is_allowed = true,
                Effect::RequireAuditSigning | Effect::RecordFields(_) if is_certain => {}
                // It counts this reply, and can stop only the next request.
                Effect::Budget(budget) if budget.is_measured_afterwards() => {}
                _ => return None,
            }
        }
        is_allowed.then_some(kinds)
    }

    /// Whether a condition may read an `LLM_CALL`'s `payload`, and so needs every message in it.
    pub fn reads_conversation(&self) -> bool {
        self.candidates(None).any(|rule| {
            let reads = rule.when.as_ref().is_some_and(|when| when.reads_payload());
            reads && rule.may_select_request()
        })
    }
}

#[cfg(test)]
mod tests {
    use detect::Kind;

    use super::*;

    fn policy(rule: &str) -> Policy {
        let mask = "[[rule]]\nid = 'a'\nkind = 'RedactPII'\ntypes = 'ssn'\nexcept = 'response.ssn'";
        Policy::parse(&format!(
            "{mask}\n[[rule]]\nid = 'b'\n{}",
            rule.replace(';', "\n")
        ))
        .unwrap()
    }

    #[test]
    fn a_reply_streams_unless_a_rule_needs_all_of_it() {
        let ssn = Kinds::of(Kind::Ssn);
        for (rule, expected) in [
            ("kind = 'RedactSecrets'", Some(ssn.union(Kinds::SECRETS))),
            ("kind = 'RedactSecrets'; except = 'response'", Some(ssn)),
            (
                "kind = 'RedactSecrets'; when = 'size(session_id) > 3'",
                None,
            ),
            ("kind = 'BlockSecrets'", None),
            ("kind = 'BlockSecrets'; mode = 'shadow'", Some(ssn)),
            ("kind = 'BlockSecrets'; phase = 'pre'", Some(ssn)),
            ("kind = 'BlockSecrets'; models = 'other'", Some(ssn)),
            ("kind = 'RewriteResponse'; criterion = 'polite'", None),
        ] {
            assert_eq!(
                policy(rule).streamed_masks("bot", "gpt"),
                expected,
                "{rule}"
            );
        }
        assert_eq!(Policy::none().streamed_masks("bot", "gpt"), None);
    }

    #[test]
    fn only_a_condition_on_a_request_needs_its_old_messages() {
        let reads = "kind = 'Block'; when = 'size(payload.messages) > 9'";
        assert!(policy(reads).reads_conversation());
        for other in ["tools = 'x'", "behaviors = 'CODE_EXEC'", "phase = 'post'"] {
            assert!(
                !policy(&format!("{reads}; {other}")).reads_conversation(),
                "{other}"
            );
        }
        assert!(!policy("kind = 'Block'; when = 'model == \"x\"'").reads_conversation());
    }
}
