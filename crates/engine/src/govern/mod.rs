//! Judging one action: gather what the policy must know, and record its verdict before telling.

mod ask_jev;
mod idempotency;
mod input;
mod issue;
mod policy_file;
mod rewrite;

use std::collections::BTreeMap;

use jiff::Timestamp;
use ledger::Reader;
use verdict::{
    Behavior, Decision, Handlers, JevAnswer, JevQuestion, Need, Observations, Prepared, Step,
    Verdict,
};

use self::idempotency::Idempotency;
pub(crate) use self::input::{KeptInput, sha256};
pub use self::policy_file::LoadedPolicy;
pub(crate) use self::rewrite::handlers_from;
use crate::approvals::{self, ApprovalRequest};
use crate::keys::Keychain;
use crate::{Engine, Error};

/// What a front end may change about one call of [`Engine::govern_with`].
#[derive(Debug, Clone, Copy, Default)]
pub struct GovernOptions<'a> {
    /// Used in place of the engine's, as by a front end that cannot apply a changed payload.
    pub handlers: Option<&'a Handlers>,
    /// An agent's repeat of a key gets its first Decision again, and spends nothing more.
    pub idempotency_key: Option<&'a str>,
}

/// One action on its way to a Decision. All that is costly is done before the ledger is locked.
struct Case<'a> {
    policy: &'a LoadedPolicy,
    behavior: &'a Behavior,
    prepared: Prepared,
    input: input::Committed,
    idempotency: Option<Idempotency>,
    labels: Labels,
}

/// The Behavior's ids, as the log holds them.
struct Labels {
    agent: String,
    session: Option<String>,
    tool: Option<String>,
}

/// A verdict, and what it rests on.
struct Finding {
    verdict: Verdict,
    observations: Observations,
    /// The action's fingerprint and its live request, if the policy asked about approval.
    approval: Option<(String, Option<ApprovalRequest>)>,
}

/// Either a result, or a question for Jev, which is never asked while the ledger is locked.
enum Progress<T> {
    Done(T),
    Ask(JevQuestion),
}

impl Engine {
    /// Judges an action, and returns the Decision once its signed record is durable.
    ///
    /// # Errors
    /// The Decision could not be recorded. The action must then not run.
    pub fn govern(&self, policy: &LoadedPolicy, behavior: &Behavior) -> Result<Decision, Error> {
        self.govern_with(policy, behavior, GovernOptions::default())
    }

    /// [`Engine::govern`], with options.
    ///
    /// # Errors
    /// Also when an idempotency key was first used for another action.
    pub fn govern_with(
        &self,
        policy: &LoadedPolicy,
        behavior: &Behavior,
        options: GovernOptions<'_>,
    ) -> Result<Decision, Error> {
        let keychain = self.keychain()?;
        let idempotency = options
            .idempotency_key
            .map(|key| Idempotency::new(&keychain, key, behavior));
        if let Some(idempotency) = &idempotency
            && let Some(first) = self.read(|reader, _| idempotency.first_decision(reader))?
        {
            return Ok(first);
        }

        let surroundings = policy.surroundings(self.env());
        let prepared = verdict::prepare(
            policy,
            behavior,
            &surroundings,
            options.handlers.unwrap_or(&self.handlers),
        );
        let case = Case {
            input: input::commit(behavior, surroundings, &prepared.trace())?,
            labels: Labels {
                agent: keychain.label(behavior.agent_id()),
                session: behavior.session_id().map(|id| keychain.label(id)),
                tool: behavior.tool().map(|tool| keychain.label(tool)),
            },
            policy,
            behavior,
            prepared,
            idempotency,
        };

        let mut answers = BTreeMap::new();
        loop {
            let progress = self.write(|writer, keychain| {
                if let Some(idempotency) = &case.idempotency
                    && let Some(first) = idempotency.first_decision(writer)?
                {
                    return Ok(Progress::Done(first));
                }
                let now = self.now();
                Ok(match case.conclude(writer, keychain, &answers, now)? {
                    Progress::Done(finding) => {
                        Progress::Done(case.issue(writer, keychain, finding, now)?)
                    }
                    Progress::Ask(question) => Progress::Ask(question),
                })
            })?;
            match progress {
                Progress::Done(decision) => return Ok(decision),
                Progress::Ask(question) => {
                    answers.insert(question.key.clone(), self.ask_jev(question, &case))
                }
            };
        }
    }
}

impl Case<'_> {
    /// Counts and approvals are read under the lock that the record is written under, so no two
    /// callers can both take the last use or the one grant.
    fn conclude(
        &self,
        reader: &mut Reader<'_>,
        keychain: &Keychain,
        answers: &BTreeMap<String, JevAnswer>,
        now: Timestamp,
    ) -> Result<Progress<Finding>, Error> {
        let mut observations = Observations {
            jev: answers.clone(),
            ..Observations::default()
        };
        let mut approval = None;
        loop {
            let needs = match self.prepared.conclude(&observations) {
                Step::Decided(verdict) => {
                    return Ok(Progress::Done(Finding {
                        verdict,
                        observations,
                        approval,
                    }));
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
                                .map(ApprovalRequest::observed)
                                .unwrap_or_default(),
                        );
                        approval = Some((fingerprint, request));
                    }
                    Need::Jev(question) => return Ok(Progress::Ask(question)),
                }
            }
        }
    }
}

impl From<verdict::BehaviorError> for Error {
    fn from(error: verdict::BehaviorError) -> Self {
        Self::invalid(error.code(), &error)
            .with_fix(error.fix())
            .with_source(error)
    }
}
