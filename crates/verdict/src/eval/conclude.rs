//! From hits and observations to a verdict.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use canon_hash::{Value, json};
use detect::Kinds;
use jiff::SignedDuration;

use super::jev::{answer_evidence, probability};
use super::judge::EVAL_FAILED;
use super::{Hit, Prepared, Stance};
use crate::policy::{Effect, Rule};
use crate::text::label;
use crate::verdict::to_json;
use crate::{
    Amount, ApprovalState, Details, Need, Obligation, ObligationType, Observations, Origin,
    OriginQuery, Outcome, Step, Verdict,
};

pub(super) const KNOWN_ORIGIN: &str = "known_origin";

/// What one rule, or the policy's default, says.
pub(crate) struct RuleResult {
    pub(crate) outcome: Outcome,
    pub(crate) reason: Cow<'static, str>,
    pub(crate) evidence: Value,
    rule: Option<Arc<Rule>>,
}

impl Prepared {
    /// Decides, or names the observations that are still missing. It is cheap, and may be repeated
    /// with fresher observations.
    ///
    /// Block beats escalate beats allow, and the first rule at the winning strength gives the reason.
    pub fn conclude(&self, seen: &Observations) -> Step {
        let needs = self.needs(seen);
        if !needs.is_empty() {
            return Step::Needs(needs);
        }
        let result = self.within_cap(self.strongest(seen), seen);
        if result.outcome != Outcome::Block
            && let Some(question) = self.open_question(seen)
        {
            return Step::Needs(vec![Need::Jev(question)]);
        }
        Step::Decided(self.verdict(result, seen))
    }

    /// The observations that are still missing, besides Jev's answers. Rules after a certain block
    /// cannot change the outcome or the reason, so they need nothing.
    pub fn needs(&self, seen: &Observations) -> Vec<Need> {
        let horizon = self.first_block().unwrap_or(usize::MAX);
        let is_blocked = self.is_blocked();
        let mut needs = Vec::new();
        for hit in self
            .hits
            .iter()
            .filter(|hit| hit.rule.shadow || hit.rule.position < horizon)
        {
            let observation = match (&hit.stance, &hit.rule.effect) {
                (Stance::Counts(counter), &Effect::RateLimit { max, window, .. })
                    if !seen.counts.contains_key(counter) =>
                {
                    Some(Need::Count {
                        counter: counter.clone(),
                        window,
                        limit: max,
                    })
                }
                (Stance::Spends(counter, _), Effect::Budget(budget))
                    if !seen.sums.contains_key(counter) =>
                {
                    Some(Need::Sum {
                        counter: counter.clone(),
                        window: budget.window,
                    })
                }
                (Stance::Traces(claims), Effect::RequireOrigin(rule))
                    if !seen.origins.contains_key(&hit.rule.id) =>
                {
                    Some(Need::Origins(OriginQuery {
                        rule_id: hit.rule.id.clone(),
                        rule: Arc::clone(rule),
                        claims: claims.clone(),
                    }))
                }
                (Stance::ReadsSession, _) if seen.session_tools.is_none() => {
                    Some(Need::SessionTools)
                }
                _ => None,
            };
            let reads_approval =
                !hit.rule.shadow && (hit.granted.is_some() || (hit.may_escalate() && !is_blocked));
            let approval = (reads_approval && seen.approval.is_none()).then_some(Need::Approval);
            for need in observation.into_iter().chain(approval) {
                if !needs.contains(&need) {
                    needs.push(need);
                }
            }
        }
        needs
    }

    /// The hits that hold for the observed approval state, those of shadow rules included.
    pub(crate) fn live<'a>(
        &'a self,
        seen: &Observations,
    ) -> impl Iterator<Item = &'a Hit> + use<'a> {
        let granted = is_granted(seen);
        self.hits.iter().filter(move |hit| hit.holds_when(granted))
    }

    fn strongest(&self, seen: &Observations) -> RuleResult {
        let mut strongest: Option<RuleResult> = None;
        for result in self
            .live(seen)
            .filter(|hit| !hit.rule.shadow)
            .filter_map(|hit| self.result(hit, seen))
        {
            if result.outcome == Outcome::Block {
                return result;
            }
            if strongest
                .as_ref()
                .is_none_or(|known| result.outcome > known.outcome)
            {
                strongest = Some(result);
            }
        }
        let by_default = |outcome, reason: &'static str| RuleResult {
            outcome,
            reason: reason.into(),
            evidence: Value::Null,
            rule: None,
        };
        let [without, with] = self.admitted;
        if !(if is_granted(seen) { with } else { without }) {
            return by_default(
                Outcome::Block,
                if self.policy.is_none() {
                    "no_policy_compiled"
                } else {
                    "default_block"
                },
            );
        }
        // A human's refusal stands even if Jev, asked again, would now let the action pass.
        if seen.approval == Some(ApprovalState::Denied)
            && let Some(hit) = self
                .hits
                .iter()
                .find(|hit| !hit.rule.shadow && hit.may_escalate())
        {
            return RuleResult {
                rule: Some(Arc::clone(&hit.rule)),
                ..by_default(Outcome::Block, "approval_denied")
            };
        }
        strongest.unwrap_or_else(|| by_default(Outcome::Allow, "default_allow"))
    }

    /// What one hit comes to, or `None` if the observations silence it or are not there.
    pub(crate) fn result(&self, hit: &Hit, seen: &Observations) -> Option<RuleResult> {
        let rule = &hit.rule;
        let result = |outcome, reason, evidence| RuleResult {
            outcome,
            reason,
            evidence,
            rule: Some(Arc::clone(rule)),
        };
        let own = |reason: Cow<'static, str>| rule.reason.clone().map_or(reason, Cow::Owned);
        let objection = |reason, evidence| match hit.action {
            Outcome::Escalate if is_granted(seen) && !rule.shadow => {
                result(Outcome::Allow, "approval_granted".into(), evidence)
            }
            action => result(action, own(reason), evidence),
        };
        Some(match (&hit.stance, &rule.effect) {
            (Stance::Failed(reason), _) => {
                result(Outcome::Block, (*reason).into(), hit.evidence.clone())
            }
            (Stance::Objects(reason), _) => objection(reason.clone(), hit.evidence.clone()),
            (Stance::Records, _) => return None,
            (Stance::Admits, _) => result(Outcome::Allow, own("allowed".into()), Value::Null),
            (Stance::Obliges(obligation), _) => {
                let skipped = self
                    .failed_open
                    .iter()
                    .any(|it| it.get("rule_id").and_then(Value::as_str) == Some(&rule.id));
                let reason = if skipped {
                    "rewrite_failed_open".into()
                } else {
                    own(applied_reason(obligation, rule).into())
                };
                result(Outcome::Allow, reason, hit.evidence.clone())
            }
            (Stance::Counts(counter), Effect::RateLimit { max, window, .. }) => {
                seen.counts.get(counter).filter(|count| *count >= max)?;
                let per_tool = self
                    .behavior
                    .tool()
                    .map(|tool| format!("per_tool_rate_limit_exceeded:{}", label(tool)).into());
                objection(
                    per_tool.unwrap_or("rate_limit_exceeded".into()),
                    json!({"max": max, "window_seconds": window.as_secs()}),
                )
            }
            (Stance::Spends(counter, amount), Effect::Budget(budget)) => {
                let spent = seen
                    .sums
                    .get(counter)
                    .filter(|it| budget.is_passed(**it, *amount))?;
                let [max, left] = [budget.max, budget.max.minus(*spent)].map(String::from);
                let evidence =
                    json!({"max": max, "left": left, "window_seconds": budget.window.as_secs()});
                objection("budget_exceeded".into(), evidence)
            }
            (Stance::Spent(..), _) => return None,
            (Stance::Traces(claims), _) => match seen.origins.get(&rule.id)? {
                origins if origins.len() != claims.len() => {
                    result(Outcome::Block, EVAL_FAILED.into(), Value::Null)
                }
                origins => match Origin::evidence(origins) {
                    (evidence, true) => result(Outcome::Allow, KNOWN_ORIGIN.into(), evidence),
                    (evidence, false) => objection("unknown_origin".into(), evidence),
                },
            },
            (Stance::ReadsSession, Effect::BlockAfter(after)) => {
                let used = seen
                    .session_tools
                    .iter()
                    .flatten()
                    .filter(|tool| after.iter().any(|pattern| pattern.may_match_logged(tool)))
                    .min()?;
                objection(
                    format!("blocked_after:{}", label(used)).into(),
                    json!({"after": label(used)}),
                )
            }
            (Stance::AsksJev, Effect::AskJev(ask)) => {
                let answer = seen.jev.get(&self.question_key(ask))?;
                match probability(answer) {
                    None => result(
                        Outcome::Block,
                        EVAL_FAILED.into(),
                        json!({"error": "Jev gave no usable answer"}),
                    ),
                    Some(probability) if probability < ask.threshold => return None,
                    Some(_) => objection("jev_flagged".into(), answer_evidence(rule, ask, answer)),
                }
            }
            (
                Stance::Counts(_) | Stance::Spends(..) | Stance::ReadsSession | Stance::AsksJev,
                _,
            ) => result(Outcome::Block, EVAL_FAILED.into(), Value::Null),
        })
    }

    fn verdict(&self, result: RuleResult, seen: &Observations) -> Verdict {
        let mut verdict = Verdict {
            outcome: result.outcome,
            reason: result.reason,
            rule: result.rule,
            evidence: result.evidence,
            notes: self.notes(seen),
            details: OnceLock::new(),
            obligations: Vec::new(),
            counters: Vec::new(),
            amounts: self.amounts(result.outcome, seen),
            approval: None,
            behavior: self.behavior.clone(),
            policy: self.policy.clone(),
        };
        if verdict.outcome == Outcome::Block {
            return verdict;
        }
        verdict.obligations.clone_from(&self.applied);
        if verdict.outcome == Outcome::Escalate || is_granted(seen) {
            verdict.approval = self.approval_terms(
                seen,
                verdict
                    .rule
                    .as_deref()
                    .filter(|_| verdict.outcome == Outcome::Escalate),
            );
        }
        if verdict.outcome == Outcome::Allow {
            let counter = |hit: &Hit| {
                if let Stance::Counts(counter) = &hit.stance {
                    Some(counter.clone())
                } else {
                    None
                }
            };
            verdict.counters = self.live(seen).filter_map(counter).collect();
            verdict.counters.dedup();
        } else if let Some(terms) = &verdict.approval {
            let (rule_id, reason) = (terms.rule_id.clone(), verdict.reason.to_string());
            verdict.obligations.push(Obligation::RequireApproval {
                rule_id,
                tier: terms.tier,
                reason,
            });
        }
        verdict
    }

    /// What a verdict with this outcome adds to each budget.
    fn amounts(&self, outcome: Outcome, seen: &Observations) -> BTreeMap<String, Amount> {
        let amount = |hit: &Hit| match &hit.stance {
            Stance::Spends(counter, amount) if outcome == Outcome::Allow => {
                Some((counter.clone(), (*amount)?))
            }
            Stance::Spent(counter, amount) => Some((counter.clone(), *amount)),
            _ => None,
        };
        self.live(seen).filter_map(amount).collect()
    }

    /// The counters of the budgets that the verdict may add to.
    pub fn budgets(&self) -> impl Iterator<Item = (&str, SignedDuration)> {
        self.hits
            .iter()
            .filter_map(|hit| match (&hit.stance, &hit.rule.effect) {
                (
                    Stance::Spends(counter, _) | Stance::Spent(counter, _),
                    Effect::Budget(budget),
                ) => Some((counter.as_str(), budget.window)),
                _ => None,
            })
    }

    fn notes(&self, seen: &Observations) -> Option<Box<Details>> {
        let answers = self.questions(seen).filter_map(|(rule, ask)| {
            Some(answer_evidence(
                rule,
                ask,
                seen.jev.get(&self.question_key(ask))?,
            ))
        });
        let shadow = self.live(seen).filter(|hit| hit.rule.shadow).filter_map(|hit| {
            let RuleResult { outcome, reason, evidence, .. } = self.result(hit, seen)?;
            let (id, kind) = (&hit.rule.id, hit.rule.kind.name);
            Some(json!({"rule_id": id, "rule_kind": kind, "outcome": outcome.as_str(), "reason": &*reason, "evidence": evidence}))
        });
        let origins = self
            .live(seen)
            .filter_map(|hit| seen.origins.get(&hit.rule.id));
        let unvouched = origins.flatten().filter(|it| it.vouched_by.is_none());
        let notes = Details {
            unvouched: unvouched.map(to_json).collect(),
            jev: answers.collect(),
            failed_open: self.failed_open.clone(),
            shadow: shadow.collect(),
            recorded: self.recorded(seen),
            ..Details::default()
        };
        (notes != Details::default()).then(|| Box::new(notes))
    }
}

/// What the handler of approvals is shown of a rule that may escalate.
pub(super) fn approval_obligation(rule: &Rule) -> Obligation {
    let reason = rule
        .reason
        .as_deref()
        .unwrap_or("approval_required")
        .to_owned();
    Obligation::RequireApproval {
        rule_id: rule.id.clone(),
        tier: rule.tier,
        reason,
    }
}

fn is_granted(seen: &Observations) -> bool {
    seen.approval == Some(ApprovalState::Granted)
}

fn applied_reason(obligation: &Obligation, rule: &Rule) -> &'static str {
    if matches!(obligation, Obligation::Redact { restored, .. } if !restored.is_empty()) {
        return "placeholders_restored";
    }
    match obligation.kind() {
        ObligationType::Redact
            if rule
                .effect
                .masks()
                .is_some_and(|it| it.kinds == Kinds::SECRETS) =>
        {
            "secrets_redacted"
        }
        ObligationType::Redact => "pii_redacted",
        ObligationType::RedactToolArg => "tool_arg_redacted",
        ObligationType::RouteToModel => "routed_to_model",
        ObligationType::RequireApproval => "approval_required",
        ObligationType::RewriteResponse => "response_rewritten",
        ObligationType::FilterTools => "tools_filtered",
        ObligationType::RequiresAuditSigning => "audit_signing_required",
    }
}
