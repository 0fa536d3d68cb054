//! What another policy would have decided.

use std::collections::BTreeSet;

use diagnostic::Error;
use home::OpenHome;
use home::keys::Keychain;
use ledger::{Filter, Limit, Reader};
use serde::Serialize;
use verdict::{EVALUATOR_VERSION, Need, Observations, Outcome, Policy, Prepared, Step, Verdict};

use super::history::{Bound, History, outline};
use super::replay::{Obstacle, Past, Policies, decisions};
use super::{Progress, resolve, walk};

/// How many records before a filter's first are judged on the first try.
const FIRST_LOOKBACK: u64 = 32;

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
/// Rate limits, budgets and session rules see the calls that `policy` itself would have allowed.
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
            ..resolve(reader, home, filter)?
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
        let (Some(&first), Some(&last)) = (indexes.first(), indexes.last()) else {
            return Ok(report);
        };
        // Decisions outside the filter use up limits too. Only the latest are judged at first, and
        // each earlier one may or may not have been allowed. If that leaves a doubt, more are judged.
        let is_apart = trial.agents.len() == 1 && !policy.has_shared_limit();
        let related = |from_index, before| Filter {
            actor: trial.agents.first().filter(|_| is_apart).cloned(),
            from_index,
            before_index: Some(before),
            ..everything.clone()
        };
        let mut lookback = FIRST_LOOKBACK;
        loop {
            let start = if lookback < first / 4 {
                first - lookback
            } else {
                0
            };
            let mut trial = Trial::new(policy, keychain);
            reader.outlines(&related(None, start), |it| {
                trial.history.possibly_allowed(it)
            })?;
            let judged = related(Some(start), last + 1);
            let (found, _) = trial.run(reader, &judged, Some(&indexes), progress)?;
            if start == 0 || !trial.has_doubt {
                return Ok(WhatIf {
                    before_index: report.before_index,
                    ..found
                });
            }
            lookback *= 8;
        }
    });
    report.map_err(Error::in_audit)
}

struct Trial<'a> {
    policy: &'a Policy,
    keychain: &'a Keychain,
    originals: Policies,
    history: History,
    read_history: bool,
    /// The agents of the Decisions that were judged.
    agents: BTreeSet<String>,
    /// Whether a reported verdict depends on actions that may or may not have been allowed.
    has_doubt: bool,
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
            agents: BTreeSet::new(),
            has_doubt: false,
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
            let is_reported = reported.is_none_or(|it| it.binary_search(&record.index).is_ok());
            let verdict = self.judge(&past, is_reported);
            self.agents.insert(past.agent_id.clone());
            if verdict.is_err() {
                self.history.possibly_allowed(outline(&past));
            }
            judged.push(record.index);
            if is_reported {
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

    fn judge(&mut self, past: &Past, is_reported: bool) -> Result<Verdict, Missing> {
        let (input, recorded) = past.given.as_ref().map_err(|obstacle| match obstacle {
            Obstacle::Erased => Missing("the input, which was erased or not kept".into()),
            Obstacle::Unsupported(what) => Missing(format!("a release that reads {what}")),
        })?;
        let prepared = input.prepare(self.policy);
        if let Some(handler) = prepared.unobserved().first() {
            return Err(Missing(format!("the result of {handler}")));
        }
        let [least, most] =
            [Bound::Least, Bound::Most].map(|it| self.conclude(&prepared, past, recorded, it));
        let side = |verdict: &Result<Verdict, Missing>| verdict.as_ref().ok().map(Side::of);
        self.has_doubt |= is_reported && side(&least) != side(&most);
        let verdict = least?;
        if most?.outcome() != verdict.outcome() {
            return Err(Missing(
                "whether earlier, indeterminate actions would have been allowed".into(),
            ));
        }
        self.history.add(past, &prepared, &verdict);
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
                        counter,
                        window,
                        limit: max,
                    } => {
                        let limit = Limit {
                            counter,
                            max,
                            window,
                        };
                        let count = self.history.uses(&limit, past.decided_at, bound);
                        seen.counts.insert(limit.counter, count);
                    }
                    Need::Sum { counter, window } => {
                        let spent = self.history.spent(&counter, window, past.decided_at, bound);
                        seen.sums.insert(counter, spent);
                    }
                    Need::Origins(query) => {
                        let origins = self.history.origins(past, &query, bound);
                        seen.origins.insert(query.rule_id, origins);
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

/// Whether the verdict rests on a request of a higher tier, or for other approvers, than the one made.
fn demands_more(verdict: &Verdict, past: &Past) -> bool {
    let both = verdict.approval().zip(past.decision.approval.as_ref());
    both.is_some_and(|(terms, request)| !terms.are_met_by(request))
}

impl Side {
    fn of(verdict: &Verdict) -> Self {
        Self {
            outcome: verdict.outcome(),
            reason: verdict.reason().into(),
            rule_id: verdict.rule_id().map(Into::into),
            policy_hash: verdict.policy_hash().into(),
        }
    }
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
            after: compared.as_ref().ok().map(|(_, new)| Side::of(new)),
            missing: compared.err().map(|Missing(what)| what),
        });
    }
}
