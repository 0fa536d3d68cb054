//! Reading from the ledger what the policy must know.

use diagnostic::Error;
use home::keys::Keychain;
use jiff::Timestamp;
use ledger::{Budget, Limit, Lookup, NewNote, SessionKey, Writer};
use verdict::{JevQuestion, Need, Observations, Step, Verdict};

use super::Evaluation;
use super::approval::{Found, needs_new_request};

/// A verdict, and what it rests on.
pub(super) struct Judgment {
    pub(super) verdict: Verdict,
    pub(super) observations: Observations,
    /// The action's fingerprint and its live request, if the policy asked about approval.
    pub(super) approval: Option<Found>,
}

pub(super) enum Conclusion {
    Judged(Box<Judgment>),
    Ask(Box<JevQuestion>),
}

impl Evaluation {
    /// The verdict, if it needs nothing from the ledger.
    pub(super) fn conclude_alone(&self) -> Option<Judgment> {
        let observations = self.seen.clone();
        match self.prepared.conclude(&observations) {
            Step::Decided(verdict) => Some(Judgment {
                verdict,
                observations,
                approval: None,
            }),
            Step::Needs(_) => None,
        }
    }

    /// What judging and recording this action will ask of the ledger, so that a commit can read it
    /// for all of its members at once.
    pub(super) fn lookups(&self, keychain: &Keychain, now: impl Fn() -> Timestamp) -> Vec<Lookup> {
        let mut lookups = vec![Lookup::Policy(self.policy.hash().into())];
        lookups
            .extend((self.idempotency.as_ref()).map(|it| Lookup::IdempotencyKey(it.key.clone())));
        lookups.extend(self.note.as_ref().map(NewNote::lookup));
        lookups.extend(self.prepared.budgets().map(|(counter, window)| {
            let counter = counter.to_owned();
            Lookup::Spent(Budget { counter, window }, now())
        }));
        let needs = self.prepared.needs(&self.seen);
        if needs.contains(&Need::Approval) {
            lookups.extend(self.approval_lookups(keychain, now()));
        }
        lookups.extend(needs.into_iter().filter_map(|need| match need {
            Need::Count {
                counter,
                window,
                limit: max,
            } => Some(Lookup::Uses(
                Limit {
                    counter,
                    max,
                    window,
                },
                now(),
            )),
            Need::SessionTools => Some(Lookup::Session(self.session())),
            Need::Sum { .. } | Need::Origins(_) | Need::Approval | Need::Jev(_) => None,
        }));
        lookups
    }

    fn session(&self) -> SessionKey {
        SessionKey {
            actor: self.labels.agent.clone(),
            id: self.labels.session.clone().unwrap_or_default(),
        }
    }

    /// A session that began under the ledger's first format may be spelt in two ways.
    fn session_tools(
        &self,
        writer: &mut Writer<'_>,
        keychain: &Keychain,
    ) -> Result<Vec<String>, Error> {
        let (agent, id) = (
            self.behavior.agent_id(),
            self.behavior.session_id().unwrap_or_default(),
        );
        let session = self.session();
        let mut tools = writer.session(&session)?.tools.clone();
        // This runs under the write lock, so the detectors run again only for an id that is masked.
        if session.actor != agent || session.id != id {
            let [[_, actor], [_, id]] = [agent, id].map(|it| keychain.labels(it));
            tools.extend(writer.session(&SessionKey { actor, id })?.tools.clone());
        }
        Ok(tools.into_iter().collect())
    }

    /// Counts, sums and approvals are read under the lock that the record is written under, so no two
    /// callers can both take the last use or the one grant.
    pub(super) fn conclude(
        &self,
        writer: &mut Writer<'_>,
        keychain: &Keychain,
        now: Timestamp,
    ) -> Result<Conclusion, Error> {
        let mut observations = self.seen.clone();
        let mut approval = None;
        loop {
            let needs = match self.prepared.conclude(&observations) {
                Step::Decided(verdict) if needs_new_request(&verdict, approval.as_ref()) => {
                    vec![Need::Approval]
                }
                Step::Decided(verdict) => {
                    return Ok(Conclusion::Judged(Box::new(Judgment {
                        verdict,
                        observations,
                        approval,
                    })));
                }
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
                        let count = writer.uses(&limit, now)?;
                        observations.counts.insert(limit.counter, count);
                    }
                    Need::Sum { counter, window } => {
                        let budget = Budget { counter, window };
                        let spent = writer.spent(&budget, now)?;
                        observations.sums.insert(budget.counter, spent);
                    }
                    Need::Origins(query) => {
                        // They were read beforehand. An empty answer blocks.
                        observations.origins.insert(query.rule_id, Vec::new());
                    }
                    Need::SessionTools => {
                        observations.session_tools = Some(self.session_tools(writer, keychain)?);
                    }
                    Need::Approval => {
                        let anew = approval.is_some();
                        let (state, found) = self.observe_approval(writer, keychain, now, anew)?;
                        (observations.approval, approval) = (Some(state), Some(found));
                    }
                    Need::Jev(question) => return Ok(Conclusion::Ask(question.into())),
                }
            }
        }
    }
}
