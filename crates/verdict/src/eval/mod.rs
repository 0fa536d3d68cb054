//! Evaluation, in two stages: all that depends only on the Behavior, then the conclusion.

mod approval;
mod conclude;
mod jev;
mod judge;
mod record;
mod restore;
mod rewrite;

use std::borrow::Cow;
use std::mem::take;
use std::sync::Arc;

use canon_hash::{Value, json};

pub(crate) use judge::any_hit;
pub(crate) use rewrite::edit_texts;

use crate::handlers::{Discharged, Journal};
use crate::policy::Rule;
use crate::scan::{self, Scan};
use crate::session::{Claim, Issuer};
use crate::{
    Amount, Behavior, Handlers, Note, Obligation, ObligationType, Outcome, Policy, Surroundings,
    Trace,
};
use judge::Judge;

/// How often in a row masking or filtering may leave something more to mask or filter.
const MAX_REPEATS: usize = 4;

/// A Behavior that has been matched, scanned and rewritten, and awaits its observations.
#[derive(Clone, Debug)]
pub struct Prepared {
    policy: Policy,
    submitted: Behavior,
    /// The Behavior after rewriting.
    behavior: Behavior,
    /// What the rules found in the original and in each rewriting of it, in file order.
    pub(crate) hits: Vec<Hit>,
    /// Whether `Allow` rules let in every one of those versions: without and with a grant.
    admitted: [bool; 2],
    applied: Vec<Obligation>,
    failed_open: Vec<Value>,
    journal: Journal,
    issuer: Issuer,
}

/// One rule's stance on a Behavior.
#[derive(Clone, Debug)]
pub(crate) struct Hit {
    pub(crate) rule: Arc<Rule>,
    /// For a condition that depends on it, the value of `subject.approval.granted` that this is for.
    granted: Option<bool>,
    stance: Stance,
    /// What an objection amounts to. It is the rule's `action`, unless a guard only asks.
    action: Outcome,
    evidence: Value,
}

#[derive(Clone, Debug)]
enum Stance {
    /// The rule could not be evaluated or applied, for this reason. It blocks.
    Failed(&'static str),
    /// It objects, for this reason.
    Objects(Cow<'static, str>),
    Admits,
    Obliges(Box<Obligation>),
    /// It depends on this counter.
    Counts(String),
    /// It depends on the budget with this counter. The amount is `None` until the result shows it.
    Spends(String, Option<Amount>),
    /// It adds this amount, which a result shows, to the budget with this counter.
    Spent(String, Amount),
    /// It depends on where these values came from.
    Traces(Vec<Claim>),
    ReadsSession,
    AsksJev,
    /// Its evidence goes into the record.
    Records,
}

/// Does the costly part of evaluation: matching, conditions, detectors, guards and obligations.
///
/// Whenever an obligation changes the payload, the result is judged again, and every objection to
/// any version stands.
pub fn prepare(
    policy: &Policy,
    behavior: &Behavior,
    surroundings: &Surroundings,
    handlers: &Handlers,
) -> Prepared {
    let mut prepared = Prepared {
        policy: policy.clone(),
        submitted: behavior.clone(),
        behavior: behavior.clone(),
        hits: Vec::new(),
        admitted: [true; 2],
        applied: Vec::new(),
        failed_open: Vec::new(),
        journal: handlers.journal(),
        issuer: Issuer::new(handlers.placeholders.clone()),
    };
    let restorations = prepared.restore(handlers);
    let mut repeats = 0;
    loop {
        let hits = Judge::new(policy, &prepared.behavior, surroundings, &prepared.issuer).hits();
        let due = prepared.absorb(hits);
        if due.is_empty() || prepared.is_blocked() {
            break;
        }
        repeats = if due.iter().all(Hit::recurs) {
            repeats + 1
        } else {
            0
        };
        if repeats > MAX_REPEATS {
            due.iter()
                .for_each(|hit| prepared.fail(hit, "the handler's result still needs it"));
            break;
        }
        prepared.discharge(&due, handlers);
    }
    prepared.discharge_unchanging(handlers);
    restorations
        .into_iter()
        .for_each(|hit| prepared.insert(hit));
    prepared
}

impl Prepared {
    /// What would run if the verdict is an allow.
    pub fn payload(&self) -> &Value {
        self.behavior.payload()
    }

    /// What [`Handlers::replaying`] needs to repeat this evaluation.
    pub fn trace(&self) -> Trace {
        self.journal.trace(&self.issuer.given)
    }

    /// What the session must remember if the verdict is an allow.
    pub fn note(&self) -> Option<Note> {
        Note::of(&self.policy, &self.submitted, &self.issuer)
    }

    /// In a replay, the obligations whose handler's result the trace lacks. If there are any, the
    /// verdict is not what a fresh run would give.
    pub fn unobserved(&self) -> Vec<String> {
        self.journal
            .unobserved
            .iter()
            .map(|kind| kind.as_str().to_owned())
            .collect()
    }

    /// Takes in the hits on one version of the payload, and returns the rewriting that is now due.
    fn absorb(&mut self, hits: Vec<Hit>) -> Vec<Hit> {
        if self.policy.default_outcome() == Outcome::Block {
            for (admitted, granted) in self.admitted.iter_mut().zip([false, true]) {
                *admitted &= hits
                    .iter()
                    .any(|hit| matches!(hit.stance, Stance::Admits) && hit.counts_when(granted));
            }
        }
        if self.hits.is_empty() && !hits.iter().any(Hit::rewrites) {
            self.hits = hits;
            return Vec::new();
        }
        let mut due: Vec<Hit> = Vec::new();
        for hit in hits {
            let is_new = !self.hits.iter().any(|known| known.repeats(&hit));
            if hit.rewrites() && !hit.recurs() && !(is_new && self.has_turn(&hit, &due)) {
                continue;
            }
            due.extend(hit.rewrites().then(|| hit.clone()));
            match self.hits.iter_mut().find(|known| known.repeats(&hit)) {
                Some(known) => known.stance.widen(hit.stance),
                None => self.insert(hit),
            }
        }
        // A model corrects a response only once nothing is left to mask, and one rule at a time.
        if due.iter().any(|hit| hit.is(ObligationType::Redact)) {
            let waiting = due.extract_if(.., |hit| hit.is(ObligationType::RewriteResponse));
            waiting.for_each(|hit| self.hits.retain(|known| !known.repeats(&hit)));
        }
        due
    }

    /// Only the first route is taken, and a second correction waits for the first to be judged.
    fn has_turn(&self, hit: &Hit, due: &[Hit]) -> bool {
        let is_route = |hit: &Hit| hit.rewrites() && hit.is(ObligationType::RouteToModel);
        let is_correction = |hit: &Hit| hit.is(ObligationType::RewriteResponse);
        !(is_route(hit) && self.hits.iter().any(is_route)
            || is_correction(hit) && due.iter().any(is_correction))
    }

    fn insert(&mut self, hit: Hit) {
        let place = self
            .hits
            .partition_point(|known| known.rule.position <= hit.rule.position);
        self.hits.insert(place, hit);
    }

    fn discharge(&mut self, due: &[Hit], handlers: &Handlers) {
        // Built-in masking covers all rules' types at once, so that overlapping findings merge.
        let mut unmasked: Vec<_> = due
            .iter()
            .filter_map(|hit| hit.rule.effect.masks())
            .collect();
        for hit in due {
            let Some(obligation) = hit.obligation() else {
                continue;
            };
            match self.apply(&hit.rule, obligation, handlers, &mut unmasked) {
                Ok(()) => self.applied.push(obligation.clone()),
                Err(cause) if hit.is(ObligationType::RewriteResponse) => {
                    let kind = obligation.kind().as_str();
                    self.failed_open
                        .push(json!({"rule_id": &hit.rule.id, "obligation": kind, "cause": cause}));
                }
                Err(cause) => return self.fail(hit, &cause),
            }
        }
    }

    fn apply(
        &mut self,
        rule: &Rule,
        obligation: &Obligation,
        handlers: &Handlers,
        unmasked: &mut Vec<&Scan>,
    ) -> Result<(), String> {
        let corrects = obligation.kind() == ObligationType::RewriteResponse;
        let shown = if corrects {
            self.behavior.redacted_part()
        } else {
            self.behavior.clone()
        };
        let payload = match handlers.discharge(obligation, &shown, &mut self.journal) {
            Discharged::Failed(cause) => return Err(cause),
            Discharged::Returned(result) if corrects => {
                rewrite::with_response(&self.behavior, result)?
            }
            Discharged::Returned(payload) => payload,
            Discharged::Builtin if rule.effect.masks().is_some() => match &take(unmasked)[..] {
                [] => return Ok(()),
                scans => scan::redact(&self.behavior, scans, &mut self.issuer)?,
            },
            Discharged::Builtin => rewrite::apply(&rule.effect, &self.behavior)?,
        };
        self.behavior = self
            .behavior
            .with_payload(payload)
            .map_err(|error| format!("in the result, {error}"))?;
        Ok(())
    }

    /// Gives the handlers of approvals and audit signing their say. They can refuse, and no more.
    fn discharge_unchanging(&mut self, handlers: &Handlers) {
        let due = self
            .hits
            .iter()
            .filter(|hit| !hit.rule.shadow && !hit.rewrites());
        let due: Vec<Hit> = due
            .filter(|hit| hit.may_escalate() || hit.obligation().is_some())
            .cloned()
            .collect();
        if due.is_empty() || self.is_blocked() {
            return;
        }
        for hit in &due {
            let obligation = hit
                .obligation()
                .cloned()
                .unwrap_or_else(|| conclude::approval_obligation(&hit.rule));
            match handlers.discharge(&obligation, &self.behavior, &mut self.journal) {
                Discharged::Failed(cause) => return self.fail(hit, &cause),
                _ if hit.may_escalate() => {}
                _ => self.applied.push(obligation),
            }
        }
    }

    fn fail(&mut self, hit: &Hit, cause: &str) {
        let kind = hit
            .obligation()
            .map_or(ObligationType::RequireApproval, Obligation::kind);
        let evidence = json!({"obligation": kind.as_str(), "error": cause});
        self.insert(Hit {
            rule: Arc::clone(&hit.rule),
            granted: None,
            stance: Stance::Failed("obligation_failed"),
            action: Outcome::Block,
            evidence,
        });
    }

    /// The position of the first rule that blocks whatever is observed.
    fn first_block(&self) -> Option<usize> {
        let blocks = |hit: &&Hit| match hit.stance {
            _ if hit.rule.shadow || hit.granted.is_some() => false,
            Stance::Failed(_) => true,
            Stance::Objects(_) => hit.action == Outcome::Block,
            _ => false,
        };
        self.hits.iter().find(blocks).map(|hit| hit.rule.position)
    }

    fn is_blocked(&self) -> bool {
        self.admitted == [false; 2] || self.first_block().is_some()
    }
}

impl Stance {
    /// Takes in what the same rule says of a later version, so that both are checked.
    fn widen(&mut self, later: Self) {
        match (self, later) {
            (Self::Spends(_, amount), Self::Spends(_, later)) => *amount = later.max(*amount),
            (Self::Traces(claims), Self::Traces(mut later)) => {
                later.retain(|claim| !claims.contains(claim));
                claims.append(&mut later);
            }
            _ => {}
        }
    }
}

impl Hit {
    pub(crate) fn holds_when(&self, granted: bool) -> bool {
        self.granted.is_none_or(|wanted| wanted == granted)
    }

    fn counts_when(&self, granted: bool) -> bool {
        !self.rule.shadow && self.holds_when(granted)
    }

    fn obligation(&self) -> Option<&Obligation> {
        if let Stance::Obliges(obligation) = &self.stance {
            Some(obligation)
        } else {
            None
        }
    }

    fn is(&self, kind: ObligationType) -> bool {
        self.obligation()
            .is_some_and(|obligation| obligation.kind() == kind)
    }

    fn rewrites(&self) -> bool {
        !self.rule.shadow
            && self
                .obligation()
                .is_some_and(|obligation| obligation.kind().changes_payload())
    }

    /// Whether it is due each time it is found. Other rewriting happens once for each rule.
    fn recurs(&self) -> bool {
        self.is(ObligationType::Redact) || self.is(ObligationType::FilterTools)
    }

    fn may_escalate(&self) -> bool {
        self.action == Outcome::Escalate
            && !matches!(self.stance, Stance::Failed(_) | Stance::Spent(..))
    }

    fn repeats(&self, other: &Self) -> bool {
        let identity = |hit: &Self| {
            (
                hit.rule.position,
                hit.granted,
                hit.action,
                std::mem::discriminant(&hit.stance),
            )
        };
        identity(self) == identity(other)
    }
}
