//! What an approval is for, and on what terms it is asked.

use canon_hash::json;

use super::conclude::{KNOWN_ORIGIN, RuleResult};
use super::{Hit, Prepared};
use crate::policy::{Effect, Rule, sha256};
use crate::{Approval, ApprovalState, ApprovalTerms, Observations, Outcome};

impl Prepared {
    /// A digest of all that the policy adds to what a person approves: the rules that may ask, and
    /// the payload after rewriting. An edit of the policy that leaves it alone voids no request.
    pub fn approval_basis(&self) -> String {
        let mut rules: Vec<_> = self.asking().map(|hit| &*hit.rule.asking.text).collect();
        rules.sort_unstable();
        rules.dedup();
        let material = self.behavior.fingerprint_material(&rules.join("\n"));
        sha256(&String::from_utf8_lossy(&material))
    }

    fn asking(&self) -> impl Iterator<Item = &Hit> {
        let asks = |hit: &&Hit| !hit.rule.shadow && (hit.may_escalate() || hit.granted.is_some());
        self.hits.iter().filter(asks)
    }

    /// One grant satisfies every rule, so it must meet the strictest terms of them all.
    pub(super) fn approval_terms(
        &self,
        seen: &Observations,
        deciding: Option<&Rule>,
    ) -> Option<Box<ApprovalTerms>> {
        let rules: Vec<&Rule> = self.asking().map(|hit| &*hit.rule).collect();
        let explicit = rules
            .iter()
            .filter(|rule| matches!(rule.effect, Effect::RequireApproval));
        let first = deciding.or(explicit.clone().chain(&rules).next().copied())?;
        // A rule that could have objected and did not has no say in who approves, or for how long.
        let objects = |hit| {
            self.result(hit, seen)
                .is_some_and(|it| it.reason != KNOWN_ORIGIN)
        };
        let approvers = self
            .asking()
            .filter(|hit| !hit.rule.asking.approvers.is_empty() && objects(hit))
            .map(|hit| (hit.rule.id.clone(), hit.rule.asking.approvers.clone()));
        let objecting = self
            .asking()
            .filter(|hit| objects(hit))
            .map(|hit| &*hit.rule);
        Some(Box::new(ApprovalTerms {
            tier: rules.iter().map(|rule| rule.tier).max().unwrap_or_default(),
            expires_in: explicit
                .copied()
                .chain(objecting)
                .map(|rule| rule.expires_in)
                .min()
                .unwrap_or(first.expires_in),
            rule_id: first.id.clone(),
            approvers: approvers.collect(),
        }))
    }

    /// Turns an escalation into a block if its agent may open no more requests.
    pub(super) fn within_cap(&self, mut result: RuleResult, seen: &Observations) -> RuleResult {
        if result.outcome == Outcome::Escalate && seen.approval == Some(ApprovalState::Capped) {
            result.outcome = Outcome::Block;
            result.reason = "too_many_pending".into();
            result.evidence = json!({
                "max_pending": self.policy.max_pending(),
                "advice": "It needs approval, and too many of your requests are waiting already. \
                           Stop, and ask the user to have them approved or denied.",
            });
        }
        result
    }
}

impl ApprovalTerms {
    /// Whether a grant of `request` is enough. It is not once another rule with approvers objects.
    pub fn are_met_by(&self, request: &Approval) -> bool {
        let is_asked = |(rule, list)| request.approvers.get::<String>(rule) == Some(list);
        self.tier <= request.tier && self.approvers.iter().all(is_asked)
    }
}
