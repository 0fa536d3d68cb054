//! What another policy would have decided.

use std::collections::BTreeSet;

use canon_hash::{Value, json};
use diagnostic::Error;
use home::OpenHome;
use home::keys::Keychain;
use jiff::Timestamp;
use ledger::{Filter, Reader};
use serde::Serialize;
use verdict::{
    EVALUATOR_VERSION, Need, Observations, Outcome, Policy, Prepared, Step, Tier, Verdict,
};

use super::history::{Bound, History};
use super::replay::{Past, Policies, decisions};
use super::{Progress, resolve, walk};

/// The report. It holds no time of its own, so the same log and policy give the same bytes.
#[derive(Debug, Clone, Default, Serialize)]
pub struct WhatIf {
    /// The policy that was tried.
    pub policy_hash: String,
    /// The policies that made the Decisions.
    pub original_policy_hashes: BTreeSet<String>,
    /// The evaluator that tried it.
    pub evaluator: &'static str,
    /// The report covers the log before this position.
    pub before_index: u64,
    /// How many would keep their outcome and payload.
    pub same: u64,
    /// How many would not.
    pub changed: u64,
    /// How many depend on something that was not recorded.
    pub indeterminate: u64,
    /// Those that are not the same, oldest first.
    pub decisions: Vec<Comparison>,
}

/// One Decision under the other policy.
#[derive(Debug, Clone, Serialize)]
pub struct Comparison {
    /// The Decision's record.
    pub receipt_id: String,
    /// Its behavior id.
    pub behavior_id: String,
    /// Its agent.
    pub agent_id: String,
    /// Its tool.
    pub tool: Option<String>,
    /// How the two compare.
    pub result: Change,
    /// The recorded `outcome`, `reason`, `rule_id` and `policy_hash`.
    pub before: Value,
    /// The same under the other policy, unless that is indeterminate.
    pub after: Option<Value>,
    /// What would be needed to tell.
    pub missing: Option<String>,
}

/// How a Decision fares.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    /// The same outcome and, on an allow, the same payload.
    Same,
    /// Another outcome or payload.
    Changed,
    /// Something that the policy needs was not recorded.
    Indeterminate,
}

/// Judges the matching Decisions under `policy`. It writes nothing and calls no model.
///
/// Rate limits and session rules see the calls that `policy` itself would have allowed.
///
/// # Errors
/// The ledger cannot be read, or a record, input or policy was altered.
pub fn what_if(
    home: &OpenHome,
    policy: &Policy,
    filter: &Filter,
    progress: Progress<'_>,
) -> Result<WhatIf, Error> {
    let report = home.read(|reader, keychain| {
        let size = reader.checkpoint()?.size;
        let before_index = Some(filter.before_index.map_or(size, |before| before.min(size)));
        let wanted = decisions(Filter {
            before_index,
            ..resolve(reader, keychain, filter)?
        });
        let everything = decisions(Filter {
            before_index,
            ..Filter::default()
        });

        let mut trial = Trial::new(policy, keychain);
        let (report, indexes) = trial.run(reader, &wanted, None, progress)?;
        if wanted == everything || !trial.read_history {
            return Ok(report);
        }
        // Decisions outside the filter use up limits too, so all must be judged again.
        Ok(Trial::new(policy, keychain)
            .run(reader, &everything, Some(&indexes), progress)?
            .0)
    });
    report.map_err(Error::in_audit)
}

struct Trial<'a> {
    policy: &'a Policy,
    keychain: &'a Keychain,
    originals: Policies,
    history: History,
    read_history: bool,
}

/// What was not recorded.
struct Missing(String);

impl<'a> Trial<'a> {
    fn new(policy: &'a Policy, keychain: &'a Keychain) -> Self {
        Self {
            policy,
            keychain,
            originals: Policies::default(),
            history: History::default(),
            read_history: false,
        }
    }

    /// Judges the records of `filter`, and reports on those at `reported`, or on all of them.
    /// Also returns the positions that it judged.
    fn run(
        &mut self,
        reader: &mut Reader<'_>,
        filter: &Filter,
        reported: Option<&[u64]>,
        progress: Progress<'_>,
    ) -> Result<(WhatIf, Vec<u64>), Error> {
        let mut report = WhatIf {
            policy_hash: self.policy.hash().into(),
            evaluator: EVALUATOR_VERSION,
            before_index: filter.before_index.unwrap_or_default(),
            ..WhatIf::default()
        };
        let mut judged = Vec::new();
        walk(reader, filter, progress, |reader, record| {
            let past = Past::read(reader, self.keychain, &record)?;
            let verdict = self.judge(&past);
            match &verdict {
                Ok(verdict) if verdict.outcome() == Outcome::Allow => {
                    self.history.allowed(&past, verdict.counters())
                }
                Ok(_) => {}
                Err(_) => self.history.possibly_allowed(&past),
            }
            judged.push(record.index);
            if reported.is_none_or(|indexes| indexes.binary_search(&record.index).is_ok()) {
                let change = match &verdict {
                    Ok(verdict) => self.compare(reader, &past, verdict)?,
                    Err(_) => Change::Indeterminate,
                };
                report.add(&past, change, verdict);
            }
            Ok(())
        })?;
        Ok((report, judged))
    }

    fn judge(&mut self, past: &Past) -> Result<Verdict, Missing> {
        let input = past
            .input
            .as_ref()
            .ok_or_else(|| Missing("the input, which was erased or not kept".into()))?;
        let prepared = input.prepare(self.policy);
        if let Some(handler) = prepared.unobserved().first() {
            return Err(Missing(format!("the result of {handler}")));
        }
        let verdict = self.conclude(&prepared, past, Bound::Least)?;
        if self.conclude(&prepared, past, Bound::Most)?.outcome() != verdict.outcome() {
            return Err(Missing(
                "whether earlier, indeterminate actions would have been allowed".into(),
            ));
        }
        Ok(verdict)
    }

    fn conclude(
        &mut self,
        prepared: &Prepared,
        past: &Past,
        bound: Bound,
    ) -> Result<Verdict, Missing> {
        // Where nobody was asked, a fresh run would find no grant either.
        let approval = Some(past.observations.approval.unwrap_or_default());
        let mut seen = Observations {
            approval,
            jev: past.observations.jev.clone(),
            ..Observations::default()
        };
        loop {
            let needs = match prepared.conclude(&seen) {
                Step::Decided(verdict)
                    if seen.approval != Some(Default::default())
                        && demands_more(&verdict, past) =>
                {
                    seen.approval = Some(Default::default());
                    continue;
                }
                Step::Decided(verdict) => return Ok(verdict),
                Step::Needs(needs) => needs,
            };
            for need in needs {
                match need {
                    Need::Count {
                        counter, window, ..
                    } => {
                        let after = past
                            .decided_at
                            .checked_sub(window)
                            .unwrap_or(Timestamp::MIN);
                        let count = self.history.uses(&counter, after, bound);
                        seen.counts.insert(counter, count);
                    }
                    Need::SessionTools => {
                        seen.session_tools = Some(self.history.session_tools(past, bound))
                    }
                    Need::Approval => return Err(Missing("the approval".into())),
                    Need::Jev(question) => {
                        return Err(Missing(format!(
                            "Jev's answer for rule {}",
                            question.rule_id
                        )));
                    }
                }
                self.read_history = true;
            }
        }
    }

    fn compare(
        &mut self,
        reader: &mut Reader<'_>,
        past: &Past,
        verdict: &Verdict,
    ) -> Result<Change, Error> {
        let mut same = verdict.outcome().as_str() == past.text("outcome");
        if let (true, Some(payload), Some(input)) = (same, verdict.payload(), &past.input) {
            same = input.prepare(self.originals.of(reader, past)?).payload() == payload;
        }
        Ok(if same { Change::Same } else { Change::Changed })
    }
}

/// Whether the verdict spends a grant of a higher tier than the one that was given.
fn demands_more(verdict: &Verdict, past: &Past) -> bool {
    let approval = &past.field("approval");
    let granted: Tier = canon_hash::from_value(approval["tier"].clone()).unwrap_or_default();
    verdict.approval().is_some_and(|terms| terms.tier > granted)
}

impl WhatIf {
    fn add(&mut self, past: &Past, result: Change, verdict: Result<Verdict, Missing>) {
        self.original_policy_hashes
            .insert(past.text("policy_hash").into());
        match result {
            Change::Same => return self.same += 1,
            Change::Changed => self.changed += 1,
            Change::Indeterminate => self.indeterminate += 1,
        }
        let details = &past.field("details");
        self.decisions.push(Comparison {
            receipt_id: past.receipt.receipt_id().into(),
            behavior_id: past.text("behavior_id").into(),
            agent_id: past.text("actor_passport").into(),
            tool: past.receipt.text("tool").map(Into::into),
            result,
            before: side(
                past.text("outcome"),
                past.text("reason"),
                details["rule_id"].as_str(),
                past.text("policy_hash"),
            ),
            after: verdict.as_ref().ok().map(|new| {
                side(
                    new.outcome().as_str(),
                    new.reason(),
                    new.rule_id(),
                    new.policy_hash(),
                )
            }),
            missing: verdict.err().map(|Missing(what)| what),
        });
    }
}

fn side(outcome: &str, reason: &str, rule_id: Option<&str>, policy_hash: &str) -> Value {
    json!({"outcome": outcome, "reason": reason, "rule_id": rule_id, "policy_hash": policy_hash})
}
