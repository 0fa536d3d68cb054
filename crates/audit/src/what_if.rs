//! What another policy would have decided.

use std::collections::BTreeSet;

use diagnostic::Error;
use home::OpenHome;
use home::keys::Keychain;
use jiff::Timestamp;
use ledger::{Filter, Reader};
use serde::Serialize;
use verdict::{EVALUATOR_VERSION, Need, Observations, Outcome, Policy, Prepared, Step, Verdict};

use super::history::{Bound, History};
use super::replay::{Obstacle, Past, Policies, decisions};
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
    /// The recorded verdict.
    pub before: Side,
    /// The verdict under the other policy, unless that is indeterminate.
    pub after: Option<Side>,
    /// What would be needed to tell.
    pub missing: Option<String>,
}

/// One side of a [`Comparison`].
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Side {
    /// Allow, escalate or block.
    pub outcome: Outcome,
    /// The cause.
    pub reason: String,
    /// The deciding rule, unless the policy's default decided.
    pub rule_id: Option<String>,
    /// The policy.
    pub policy_hash: String,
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
                let compared = match verdict {
                    Ok(new) => self
                        .compare(reader, &past, &new)?
                        .map(|change| (change, new)),
                    Err(missing) => Err(missing),
                };
                report.add(past, compared);
            }
            Ok(())
        })?;
        Ok((report, judged))
    }

    fn judge(&mut self, past: &Past) -> Result<Verdict, Missing> {
        let (input, recorded) = past.given.as_ref().map_err(|obstacle| match obstacle {
            Obstacle::Erased => Missing("the input, which was erased or not kept".into()),
            Obstacle::Unsupported(what) => Missing(format!("a release that reads {what}")),
        })?;
        let prepared = input.prepare(self.policy);
        if let Some(handler) = prepared.unobserved().first() {
            return Err(Missing(format!("the result of {handler}")));
        }
        let verdict = self.conclude(&prepared, past, recorded, Bound::Least)?;
        if self
            .conclude(&prepared, past, recorded, Bound::Most)?
            .outcome()
            != verdict.outcome()
        {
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
        recorded: &Observations,
        bound: Bound,
    ) -> Result<Verdict, Missing> {
        // Where nobody was asked, a fresh run would find no grant either.
        let approval = Some(recorded.approval.unwrap_or_default());
        let mut seen = Observations {
            approval,
            jev: recorded.jev.clone(),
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
    ) -> Result<Result<Change, Missing>, Error> {
        let mut same = verdict.outcome() == past.decision.outcome;
        if let (true, Some(payload), Ok((input, _))) = (same, verdict.payload(), &past.given) {
            // The payload that was allowed is not recorded, so it has to be made again.
            same = match self.originals.rejudge(reader, past)? {
                Ok(Some(old)) if old.summary() == past.summary()? => old.payload() == Some(payload),
                _ if past.decision.obligations.is_empty() => input.behavior.payload() == payload,
                _ => {
                    let what = "the payload that was allowed, which this release cannot reproduce";
                    return Ok(Err(Missing(what.into())));
                }
            };
        }
        Ok(Ok(if same { Change::Same } else { Change::Changed }))
    }
}

/// Whether the verdict spends a grant of a higher tier than the one that was given.
fn demands_more(verdict: &Verdict, past: &Past) -> bool {
    let granted = past.decision.approval.as_ref().map(|request| request.tier);
    (verdict.approval()).is_some_and(|terms| terms.tier > granted.unwrap_or_default())
}

impl WhatIf {
    fn add(&mut self, past: Past, compared: Result<(Change, Verdict), Missing>) {
        let old = past.decision;
        self.original_policy_hashes.insert(old.policy_hash.clone());
        let result = compared.as_ref().map_or(Change::Indeterminate, |it| it.0);
        match result {
            Change::Same => return self.same += 1,
            Change::Changed => self.changed += 1,
            Change::Indeterminate => self.indeterminate += 1,
        }
        self.decisions.push(Comparison {
            receipt_id: past.receipt_id,
            behavior_id: old.behavior_id,
            agent_id: past.agent_id,
            tool: old.tool,
            result,
            before: Side {
                outcome: old.outcome,
                reason: old.reason,
                rule_id: old.details.rule_id,
                policy_hash: old.policy_hash,
            },
            after: compared.as_ref().ok().map(|(_, new)| Side {
                outcome: new.outcome(),
                reason: new.reason().into(),
                rule_id: new.rule_id().map(Into::into),
                policy_hash: new.policy_hash().into(),
            }),
            missing: compared.err().map(|Missing(what)| what),
        });
    }
}
