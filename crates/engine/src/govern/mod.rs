//! Judging one action: gather what the policy must know, and record its verdict before telling.

mod ask_jev;
mod idempotency;
mod input;
mod issue;
mod observe;
mod policy_file;
mod rewrite;
mod unrecorded;

use std::collections::BTreeMap;

use ledger::Writer;
use verdict::{Behavior, Decision, Handlers, JevAnswer, JevQuestion, Policy, Prepared};

use self::idempotency::Idempotency;
pub(crate) use self::input::{KeptInput, sha256};
use self::observe::{Conclusion, Finding};
pub use self::policy_file::LoadedPolicy;
pub(crate) use self::rewrite::handlers_from;
use self::unrecorded::Unrecorded;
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

/// One action on its way to a Decision, with all done that needs no ledger.
pub struct Case(Stage);

enum Stage {
    /// As most are: the verdict needed nothing more, so it is signed already.
    Signed(Box<Unrecorded>),
    Open(Box<Open>),
}

/// An action whose verdict is yet to be reached.
struct Open {
    policy: Policy,
    behavior: Behavior,
    prepared: Prepared,
    input: input::Committed,
    idempotency: Option<Idempotency>,
    labels: Labels,
    answers: BTreeMap<String, JevAnswer>,
}

/// The Behavior's ids, as the log holds them.
struct Labels {
    agent: String,
    session: Option<String>,
    tool: Option<String>,
}

/// How far one write took a [`Case`].
pub enum Progress {
    /// It is on record.
    Done(Box<Decision>),
    /// Jev must be asked, which is never done while the ledger is locked. Nothing is recorded yet.
    Ask(Inquiry),
}

/// A case and its question for Jev, for [`Engine::inquire`].
pub struct Inquiry(Box<Open>, Box<JevQuestion>);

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
        if let Some(first) = self.first_decision(behavior, options)? {
            return Ok(first);
        }
        let case = self.open_case(policy, behavior.clone(), options)?;
        match self.advance(case)? {
            Progress::Done(decision) => Ok(*decision),
            Progress::Ask(inquiry) => self.inquire(inquiry),
        }
    }

    /// The Decision on record under the options' idempotency key, if any. Closing a case looks again,
    /// but this waits for no lock and spares a handler's work, which may be billed.
    ///
    /// # Errors
    /// The key was first used for another action, or the ledger cannot be read.
    pub fn first_decision(
        &self,
        behavior: &Behavior,
        options: GovernOptions<'_>,
    ) -> Result<Option<Decision>, Error> {
        options.idempotency_key.map_or(Ok(None), |key| {
            self.read(|reader, keychain| {
                Idempotency::new(keychain, key, behavior).first_decision(reader)
            })
        })
    }

    /// The first half of [`Engine::govern_with`], for a caller with many actions at once: rules,
    /// detectors and handlers run, and the ledger is not touched. Close the case soon, because its
    /// Decision may be dated now.
    ///
    /// # Errors
    /// The keys cannot be read or used.
    pub fn open_case(
        &self,
        policy: &LoadedPolicy,
        behavior: Behavior,
        options: GovernOptions<'_>,
    ) -> Result<Case, Error> {
        let keychain = self.leased_keychain()?;
        let surroundings = policy.surroundings(self.env());
        let handlers = options.handlers.unwrap_or(&self.handlers);
        let prepared = verdict::prepare(policy, &behavior, &surroundings, handlers);
        let open = Open {
            input: input::commit(&behavior, surroundings, &prepared.trace())?,
            labels: Labels {
                agent: keychain.label(behavior.agent_id()),
                session: behavior.session_id().map(|id| keychain.label(id)),
                tool: behavior.tool().map(|tool| keychain.label(tool)),
            },
            idempotency: (options.idempotency_key)
                .map(|key| Idempotency::new(&keychain, key, &behavior)),
            policy: Policy::clone(policy),
            behavior,
            prepared,
            answers: BTreeMap::new(),
        };
        Ok(Case(match open.conclude_alone() {
            Some(finding) => Stage::Signed(open.sign(&keychain, finding, self.now())?.into()),
            None => Stage::Open(open.into()),
        }))
    }

    /// The second half: decides the cases in order, in one commit, and gives a result for each.
    pub fn close_cases(&self, cases: Vec<Case>) -> Vec<Result<Progress, Error>> {
        let count = cases.len();
        let committed = self.write(|writer, keychain| {
            let advance = |case: Case| writer.part(|it| case.advance(it, keychain, self));
            cases.into_iter().map(advance).collect()
        });
        committed.unwrap_or_else(|error| (0..count).map(|_| Err(error.clone())).collect())
    }

    /// Asks Jev all that a case needs, and closes it.
    ///
    /// # Errors
    /// As [`Engine::govern_with`]. If Jev fails, that is a recorded block and no error.
    pub fn inquire(&self, mut inquiry: Inquiry) -> Result<Decision, Error> {
        loop {
            let Inquiry(mut open, question) = inquiry;
            let (key, answer) = (question.key.clone(), self.ask_jev(*question, &open));
            open.answers.insert(key, answer);
            match self.advance(Case(Stage::Open(open)))? {
                Progress::Done(decision) => return Ok(*decision),
                Progress::Ask(next) => inquiry = next,
            }
        }
    }

    fn advance(&self, case: Case) -> Result<Progress, Error> {
        self.write(|writer, keychain| case.advance(writer, keychain, self))
    }
}

impl Case {
    fn advance(
        self,
        writer: &mut Writer<'_>,
        keychain: &Keychain,
        engine: &Engine,
    ) -> Result<Progress, Error> {
        let idempotency = match &self.0 {
            Stage::Signed(signed) => &signed.idempotency,
            Stage::Open(open) => &open.idempotency,
        };
        // What was signed for a repeat is dropped here, unseen.
        if let Some(idempotency) = idempotency
            && let Some(first) = idempotency.first_decision(writer)?
        {
            return Ok(Progress::Done(first.into()));
        }
        let signed = match self.0 {
            Stage::Signed(signed) => *signed,
            Stage::Open(open) => {
                let now = engine.now();
                match open.conclude(writer, keychain, now)? {
                    Conclusion::Found(finding) => open.sign(keychain, *finding, now)?,
                    Conclusion::Ask(question) => return Ok(Progress::Ask(Inquiry(open, question))),
                }
            }
        };
        Ok(Progress::Done(signed.append(writer)?.into()))
    }
}

impl From<verdict::BehaviorError> for Error {
    fn from(error: verdict::BehaviorError) -> Self {
        Self::invalid(error.code(), &error)
            .with_fix(error.fix())
            .with_source(error)
    }
}
