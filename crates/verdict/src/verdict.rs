//! What a policy concluded.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use canon_hash::{Map, Value, json};
use jiff::SignedDuration;
use serde::Serialize;

use crate::policy::Rule;
use crate::text::label;
use crate::{
    Amount, Behavior, BehaviorKind, Details, Obligation, ObligationType, Outcome, Phase, Policy,
    Tier,
};

/// The conclusion on one Behavior. Only evaluation makes one, and an allow exists only once its
/// obligations are discharged.
#[derive(Clone, Debug)]
pub struct Verdict {
    pub(crate) outcome: Outcome,
    pub(crate) reason: Cow<'static, str>,
    pub(crate) rule: Option<Arc<Rule>>,
    pub(crate) evidence: Value,
    /// The members of `details` that do not come from the deciding rule.
    pub(crate) notes: Option<Box<Details>>,
    /// Built on first use, since masking its labels runs the detectors.
    pub(crate) details: OnceLock<Box<Details>>,
    pub(crate) obligations: Vec<Obligation>,
    pub(crate) counters: Vec<String>,
    pub(crate) amounts: BTreeMap<String, Amount>,
    pub(crate) approval: Option<Box<ApprovalTerms>>,
    /// The Behavior after rewriting.
    pub(crate) behavior: Behavior,
    pub(crate) policy: Policy,
}

/// The approval that a verdict asks for or spends.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ApprovalTerms {
    /// The strongest tier that any rule demands.
    pub tier: Tier,
    /// The shortest lifetime that any rule gives the request.
    pub expires_in: SignedDuration,
    /// The first rule that demands it.
    pub rule_id: String,
    /// Who may grant it, by the id of each rule that objects and names approvers.
    pub approvers: BTreeMap<String, Vec<String>>,
}

impl Verdict {
    /// Allow, escalate or block.
    pub fn outcome(&self) -> Outcome {
        self.outcome
    }

    /// The cause, such as `pii_in_input`, or the deciding rule's own `reason`.
    pub fn reason(&self) -> &str {
        &self.reason
    }

    /// The deciding rule, unless the policy's default decided.
    pub fn rule_id(&self) -> Option<&str> {
        self.rule.as_deref().map(|rule| rule.id.as_str())
    }

    /// The hash of the policy that decided.
    pub fn policy_hash(&self) -> &str {
        self.policy.hash()
    }

    /// Which rule decided, and what it found.
    pub fn details(&self) -> &Details {
        let rule = self.rule.as_deref();
        self.details.get_or_init(|| {
            Box::new(Details {
                rule_id: self.rule_id().map(Into::into),
                rule_kind: rule.map(|rule| rule.kind.name.into()),
                category: rule.map(|rule| rule.category().into()),
                evidence: self.evidence(),
                ..self.notes.as_deref().cloned().unwrap_or_default()
            })
        })
    }

    /// For a rule that finds nothing itself, such as `Block`, the evidence is what made it apply.
    fn evidence(&self) -> Value {
        if !self.evidence.is_null() {
            return self.evidence.clone();
        }
        let when = self.rule.as_deref().and_then(|rule| rule.when.as_ref());
        let seen = [
            ("type", Some(self.behavior.kind().as_str())),
            ("tool", self.behavior.tool()),
            ("model", self.behavior.model()),
            ("when", when.map(|when| when.source())),
        ];
        let seen = seen
            .into_iter()
            .filter_map(|(name, text)| Some((name.to_owned(), label(text?).into())));
        Value::Object(seen.collect::<Map>())
    }

    /// What was applied, in order; on escalate, `require_approval` too. None on a block.
    pub fn obligations(&self) -> &[Obligation] {
        &self.obligations
    }

    /// [`Self::obligations`] as a record holds them, with the policy's own words masked.
    pub fn recorded_obligations(&self) -> Vec<Value> {
        self.obligations.iter().map(Obligation::to_record).collect()
    }

    /// What may run, on an allow: the payload after its obligations.
    pub fn payload(&self) -> Option<&Value> {
        (self.outcome == Outcome::Allow).then(|| self.behavior.payload())
    }

    /// The rate counters that this allow adds one to.
    pub fn counters(&self) -> &[String] {
        &self.counters
    }

    /// What this verdict adds to each budget, by counter. A result adds its amount even if it is
    /// blocked, since that was spent.
    pub fn amounts(&self) -> &BTreeMap<String, Amount> {
        &self.amounts
    }

    /// On escalate, the approval to ask for. On allow, the approval whose grant must now be spent.
    pub fn approval(&self) -> Option<&ApprovalTerms> {
        self.approval.as_deref()
    }

    /// What a mandate may authorise, as family, verb and unescaped name. Only an allow before the
    /// action grants anything.
    pub fn capabilities(&self) -> Vec<(&'static str, &'static str, String)> {
        let Some(payload) = self
            .payload()
            .filter(|_| self.behavior.phase() == Phase::Pre)
        else {
            return Vec::new();
        };
        let member = |name| crate::behavior::text(payload.get(name));
        let grant = |family, verb, name| member(name).map(|name| (family, verb, name.to_owned()));
        let capability = match self.behavior.kind() {
            BehaviorKind::ToolCall => grant("tool", "call", "tool"),
            BehaviorKind::LlmCall => grant("llm", "call", "model"),
            BehaviorKind::SystemOfRecordWrite => {
                let place = member("target").zip(member("field"));
                place.map(|(target, field)| ("sor", "write", format!("{target}.{field}")))
            }
            BehaviorKind::StateTransition => grant("state", "transition", "to"),
            BehaviorKind::CodeExec => grant("code", "exec", "runtime"),
            BehaviorKind::CredentialAccess => match member("scope") {
                Some("read") => grant("credential", "read", "provider"),
                Some("write") => grant("credential", "write", "provider"),
                _ => None,
            },
            BehaviorKind::PromptSubmit => None,
        };
        capability.into_iter().collect()
    }

    /// Whether the Decision must carry its inclusion proof.
    pub fn wants_proof(&self) -> bool {
        self.obligations
            .iter()
            .any(|it| it.kind() == ObligationType::RequiresAuditSigning)
    }

    /// Outcome, reason, details and obligations: what a record binds, and a replay must match.
    pub fn summary(&self) -> Value {
        json!({
            "outcome": self.outcome.as_str(),
            "reason": self.reason(),
            "details": to_json(self.details()),
            "obligations": self.recorded_obligations()
        })
    }
}

/// For this crate's own types, which hold only text and counts and so always convert.
pub(crate) fn to_json(value: &impl Serialize) -> Value {
    canon_hash::to_value(value).unwrap_or_default()
}
