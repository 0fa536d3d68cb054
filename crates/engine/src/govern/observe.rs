//! Reading from the ledger what the policy must know.

use diagnostic::Error;
use gate::ApprovalRequest;
use home::keys::Keychain;
use jiff::Timestamp;
use ledger::Reader;
use verdict::{JevQuestion, Need, Observations, Step, Verdict};

use super::Evaluation;
use crate::approvals;

/// A verdict, and what it rests on.
pub(super) struct Judgment {
    pub(super) verdict: Verdict,
    pub(super) observations: Observations,
    /// The action's fingerprint and its live request, if the policy asked about approval.
    pub(super) approval: Option<(String, Option<ApprovalRequest>)>,
}

pub(super) enum Conclusion {
    Judged(Box<Judgment>),
    Ask(Box<JevQuestion>),
}

impl Evaluation<'_> {
    /// The verdict, if it needs nothing from the ledger.
    pub(super) fn conclude_alone(&self) -> Option<Judgment> {
        let observations = Observations::default();
        match self.prepared.conclude(&observations) {
            Step::Decided(verdict) => Some(Judgment {
                verdict,
                observations,
                approval: None,
            }),
            Step::Needs(_) => None,
        }
    }

    /// Counts and approvals are read under the lock that the record is written under, so no two
    /// callers can both take the last use or the one grant.
    pub(super) fn conclude(
        &self,
        reader: &mut Reader<'_>,
        keychain: &Keychain,
        now: Timestamp,
    ) -> Result<Conclusion, Error> {
        let mut observations = Observations {
            jev: self.answers.clone(),
            ..Observations::default()
        };
        let mut approval = None;
        loop {
            let needs = match self.prepared.conclude(&observations) {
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
                        limit,
                    } => {
                        let count = reader.uses(
                            &counter,
                            now.checked_sub(window).unwrap_or(Timestamp::MIN),
                            limit,
                        )?;
                        observations.counts.insert(counter, count);
                    }
                    Need::SessionTools => {
                        let tools = reader
                            .session_tools(&self.labels.agent, self.labels.session.as_deref())?;
                        observations.session_tools = Some(tools);
                    }
                    Need::Approval => {
                        let material = self.behavior.fingerprint_material(self.policy.hash());
                        let fingerprint = keychain.keyed_hash("fingerprint", &[&material]);
                        let request = approvals::live(reader, keychain, &fingerprint, now)?;
                        observations.approval = Some(
                            request
                                .as_ref()
                                .map(approvals::observed)
                                .unwrap_or_default(),
                        );
                        approval = Some((fingerprint, request));
                    }
                    Need::Jev(question) => return Ok(Conclusion::Ask(question.into())),
                }
            }
        }
    }
}
