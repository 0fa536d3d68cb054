//! Judging a session with no outside world: assumptions stand in for observations.

use std::collections::{BTreeMap, BTreeSet};

use canon_hash::Value;

use crate::eval::edit_texts;
use crate::{
    Amount, ApprovalState, Behavior, Handlers, JevAnswer, Need, Notebook, Observations, Outcome,
    Placeholders, Policy, Prepared, Step, Surroundings, Verdict, prepare,
};

/// What a dry run takes the world to be. The default is a fresh session in which Jev says no.
#[derive(Clone, Debug, Default)]
pub struct Assumptions {
    /// Earlier prompts, calls and results of the session, oldest first. Each is judged in turn, and
    /// counts only if it is allowed.
    pub earlier: Vec<Behavior>,
    /// What each rate limit had counted before those: calls, or with `sum` their total.
    pub count: u64,
    /// The tools that the session has used.
    pub session_tools: Vec<String>,
    /// The state of this action's approval.
    pub approval: ApprovalState,
    /// Jev's probability of "yes" to every question.
    pub jev: f64,
}

/// One session, and what its allowed steps have left.
pub(crate) struct DryRun<'a> {
    policy: &'a Policy,
    surroundings: &'a Surroundings,
    assumptions: &'a Assumptions,
    /// Earlier steps are taken to have been approved, if they needed it.
    approval: ApprovalState,
    steps: usize,
    /// By agent and session.
    notebooks: BTreeMap<(String, String), Notebook>,
    tools: BTreeSet<String>,
    counts: BTreeMap<String, u64>,
    sums: BTreeMap<String, Amount>,
}

impl<'a> DryRun<'a> {
    pub(crate) fn new(
        policy: &'a Policy,
        surroundings: &'a Surroundings,
        assumptions: &'a Assumptions,
    ) -> Self {
        let mut run = Self {
            policy,
            surroundings,
            assumptions,
            approval: ApprovalState::Granted,
            steps: 0,
            notebooks: BTreeMap::new(),
            tools: assumptions.session_tools.iter().cloned().collect(),
            counts: BTreeMap::new(),
            sums: BTreeMap::new(),
        };
        for step in &assumptions.earlier {
            run.judge(step);
        }
        run.approval = assumptions.approval;
        run
    }

    pub(crate) fn judge(&mut self, behavior: &Behavior) -> (Prepared, Verdict, Observations) {
        let payload = self.with_placeholders(behavior.payload());
        let behavior = behavior.with_payload(payload).unwrap_or(behavior.clone());
        let session = (
            behavior.agent_id().into(),
            behavior.session_id().unwrap_or_default().into(),
        );
        let mut notebook = self.notebooks.remove(&session).unwrap_or_default();
        let recall = |keys| Placeholders::recall([0; 32], &behavior, &notebook.find(&keys));
        let placeholders = Placeholders::keys(self.policy, &behavior).map(recall);
        let handlers = Handlers::builtin().with_placeholders(placeholders.unwrap_or_default());
        let prepared = prepare(self.policy, &behavior, self.surroundings, &handlers);
        let mut seen = Observations::default();
        let verdict = loop {
            match prepared.conclude(&seen) {
                Step::Decided(verdict) => break verdict,
                Step::Needs(needs) => needs
                    .into_iter()
                    .for_each(|need| self.supply(need, &notebook, &mut seen)),
            }
        };

        self.steps += 1;
        for (counter, amount) in verdict.amounts() {
            let sum = self.sums.entry(counter.clone()).or_default();
            *sum = sum.plus(*amount);
        }
        if verdict.outcome() == Outcome::Allow {
            self.tools.extend(behavior.tool().map(Into::into));
            for counter in verdict.counters() {
                *self.counts.entry(counter.clone()).or_default() += 1;
            }
            if let Some(note) = prepared.note() {
                notebook.keep(format!("step-{}", self.steps), note);
            }
        }
        self.notebooks.insert(session, notebook);
        (prepared, verdict, seen)
    }

    /// Nobody can know a placeholder in advance, so `{{jo@example.com}}` stands for that value's.
    pub(crate) fn with_placeholders(&self, value: &Value) -> Value {
        let mut value = value.clone();
        let mut spell = |text: &str| {
            let issued = self.notebooks.values().flat_map(Notebook::placeholders);
            let put = |text: String, (mask, value): (&String, _)| {
                text.replace(&format!("{{{{{value}}}}}"), mask)
            };
            Ok(text
                .contains("{{")
                .then(|| issued.fold(text.to_owned(), put)))
        };
        edit_texts(&mut value, "", &mut spell).ok();
        value
    }

    fn supply(&self, need: Need, notebook: &Notebook, seen: &mut Observations) {
        let assumed = self.assumptions;
        match need {
            Need::Count { counter, .. } => {
                let count = self
                    .counts
                    .get(&counter)
                    .unwrap_or(&0)
                    .saturating_add(assumed.count);
                seen.counts.insert(counter, count);
            }
            Need::Sum { counter, .. } => {
                let sum = self.sums.get(&counter).copied().unwrap_or_default();
                seen.sums.insert(counter, sum.plus(assumed.count.into()));
            }
            Need::Origins(query) => {
                let origins = query.answer(&notebook.find(&query.keys()));
                seen.origins.insert(query.rule_id, origins);
            }
            Need::SessionTools => seen.session_tools = Some(self.tools.iter().cloned().collect()),
            Need::Approval => seen.approval = Some(self.approval),
            Need::Jev(question) => {
                let (probability, receipt_id) = (Some(assumed.jev), None);
                seen.jev.insert(
                    question.key,
                    JevAnswer {
                        probability,
                        receipt_id,
                    },
                );
            }
        }
    }
}

impl Assumptions {
    pub(crate) fn used(&self, seen: &Observations) -> Vec<String> {
        let tools = if self.session_tools.is_empty() {
            "no tool".to_owned()
        } else {
            self.session_tools.join(", ")
        };
        let approval = match self.approval {
            ApprovalState::None => "no approval has been given",
            ApprovalState::Pending => "an approval is pending",
            ApprovalState::Granted => "the approval is granted",
            ApprovalState::Denied => "the approval is denied",
            ApprovalState::Capped => "the agent has too many requests open",
        };
        let before = if self.earlier.is_empty() {
            ""
        } else {
            " before the earlier steps"
        };
        let assumptions = [
            (
                !seen.origins.is_empty(),
                format!("the session has had {} earlier steps", self.earlier.len()),
            ),
            (
                !(seen.counts.is_empty() && seen.sums.is_empty()),
                format!("each rate limit has counted {} calls{before}", self.count),
            ),
            (
                seen.session_tools.is_some(),
                format!("the session has used {tools}{before}"),
            ),
            (seen.approval.is_some(), approval.to_owned()),
            (!seen.jev.is_empty(), format!("Jev answers {}", self.jev)),
        ];
        assumptions
            .into_iter()
            .filter_map(|(used, words)| used.then_some(words))
            .collect()
    }
}
