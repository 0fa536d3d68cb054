//! Judging one action: gather what the policy must know, and record its verdict before telling.

mod append;
mod approval;
mod ask_jev;
mod group;
mod idempotency;
mod issue;
mod memory;
mod observe;
mod policy_file;
mod policy_sources;
mod rewrite;

use audit::input;
use diagnostic::Error;
use home::keys::Keychain;
use jiff::Timestamp;
use ledger::{NewNote, PackedInput, Writer};
use verdict::{ApprovalState, Behavior, Decision, Handlers, JevQuestion, Observations, Prepared};

use self::append::Unrecorded;
pub use self::group::Group;
use self::idempotency::Idempotency;
use self::observe::Conclusion;
pub use self::policy_file::LoadedPolicy;
pub use self::policy_sources::PolicySources;
pub use self::rewrite::Rewriter;
use crate::{Engine, approvals};

/// What a front end may change about one call of [`Engine::govern_with`].
#[derive(Debug, Clone, Copy, Default)]
pub struct GovernOptions<'a> {
    /// Used in place of the engine's, as by a front end that cannot apply a changed payload.
    pub handlers: Option<&'a Handlers>,
    /// An agent's repeat of a key gets its first Decision again, and spends nothing more.
    pub idempotency_key: Option<&'a str>,
}

/// One action on its way to a Decision.
struct Evaluation {
    policy: LoadedPolicy,
    /// Whether that policy is a server's.
    is_served: bool,
    behavior: Behavior,
    prepared: Prepared,
    input: input::Committed,
    /// The input as it is stored, if the policy keeps it.
    packed: Option<PackedInput>,
    idempotency: Option<Idempotency>,
    labels: Labels,
    /// What is learnt without the lock: origins, and Jev's answers.
    seen: Observations,
    note: Option<NewNote>,
    /// How many of the agent's open requests are void. It is counted only for an agent at its cap.
    void_requests: Option<u64>,
}

/// The Behavior's ids, as the log holds them.
struct Labels {
    agent: String,
    session: Option<String>,
    tool: Option<String>,
}

/// How one turn under the write lock ended.
enum Turn {
    Recorded(Box<Decision>),
    /// Another call with the same idempotency key came first.
    Repeated,
    MustAsk(Box<JevQuestion>),
    /// The agent is at its cap, unless some of its requests are void.
    MustCountVoid,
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
        let idempotency =
            (options.idempotency_key).map(|key| Idempotency::new(&keychain, key, behavior));
        // This first look for a repeat waits for no lock, and spares a model call that may be billed.
        if let Some(first) = self.first_decision(idempotency.as_ref())? {
            return Ok(first);
        }
        let evaluation = self.evaluation(policy, behavior, options, idempotency, &keychain)?;
        self.commit(evaluation, &keychain)
    }

    /// Does the part of judging that needs no lock.
    fn evaluation(
        &self,
        policy: &LoadedPolicy,
        behavior: &Behavior,
        options: GovernOptions<'_>,
        idempotency: Option<Idempotency>,
        keychain: &Keychain,
    ) -> Result<Evaluation, Error> {
        let surroundings =
            policy.surroundings_in(Some(self.home()), self.config.user_home.as_deref());
        let handlers = options.handlers.unwrap_or(&self.handlers).clone();
        let handlers = handlers.with_placeholders(self.placeholders(policy, behavior, keychain)?);
        let prepared = verdict::prepare(policy, behavior, &surroundings, &handlers);
        let input = input::commit(behavior, surroundings, &prepared.trace())?;
        let pack = || PackedInput::new(&keychain.ledger.sealing, behavior.agent_id(), &input.bytes);
        Ok(Evaluation {
            is_served: self.served_policy.is_some(),
            policy: policy.clone(),
            behavior: behavior.clone(),
            packed: policy.keep_inputs().then(pack).transpose()?,
            seen: self.origins(&prepared, behavior, keychain)?,
            note: memory::note(&prepared, behavior, keychain)?,
            void_requests: None,
            input,
            prepared,
            idempotency,
            labels: Labels {
                agent: keychain.label(behavior.agent_id()),
                session: behavior.session_id().map(|id| keychain.label(id)),
                tool: behavior.tool().map(|tool| keychain.label(tool)),
            },
        })
    }

    fn first_decision(&self, idempotency: Option<&Idempotency>) -> Result<Option<Decision>, Error> {
        idempotency.map_or(Ok(None), |it| {
            self.read(|reader, _| it.first_decision(reader))
        })
    }

    /// Reaches the verdict and commits it. The write lock is released for whatever can take long.
    fn commit(&self, mut evaluation: Evaluation, keys: &Keychain) -> Result<Decision, Error> {
        // Most verdicts need nothing from the ledger, so they are signed before the lock is taken.
        let mut signed_early = evaluation
            .conclude_alone()
            .map(|judgment| evaluation.sign(keys, judgment, self.now()))
            .transpose()?;
        loop {
            let lookups = evaluation.lookups(keys, || self.now());
            let signed = signed_early.take();
            let turn;
            (turn, evaluation) = self.write_with(&lookups, move |writer, keys, clock| {
                Ok((
                    evaluation.take_turn(signed, writer, keys, clock)?,
                    evaluation,
                ))
            })?;
            match turn {
                Turn::Recorded(decision) => return Ok(*decision),
                Turn::Repeated => {
                    let first = self.first_decision(evaluation.idempotency.as_ref())?;
                    return Ok(first.ok_or(ledger::Error::Undone)?);
                }
                Turn::MustAsk(question) => {
                    let (key, answer) =
                        (question.key.clone(), self.ask_jev(*question, &evaluation));
                    evaluation.seen.jev.insert(key, answer);
                }
                Turn::MustCountVoid => {
                    let (agent, policy) = (&evaluation.labels.agent, evaluation.policy.hash());
                    evaluation.void_requests = Some(approvals::count_void(self, agent, policy)?);
                }
            }
        }
    }
}

impl Evaluation {
    /// The part that needs the write lock. `signed` is the Decision, if it needed nothing from the ledger.
    fn take_turn(
        &self,
        signed: Option<Unrecorded>,
        writer: &mut Writer<'_>,
        keys: &Keychain,
        clock: &dyn Fn() -> Timestamp,
    ) -> Result<Turn, Error> {
        if let Some(idempotency) = &self.idempotency
            && writer.has_idempotency_key(&idempotency.key)?
        {
            return Ok(Turn::Repeated);
        }
        let signed = match signed {
            Some(signed) => signed,
            None => {
                let now = clock();
                match self.conclude(writer, keys, now)? {
                    Conclusion::Ask(question) => return Ok(Turn::MustAsk(question)),
                    Conclusion::Judged(judgment)
                        if judgment.observations.approval == Some(ApprovalState::Capped)
                            && self.void_requests.is_none() =>
                    {
                        return Ok(Turn::MustCountVoid);
                    }
                    Conclusion::Judged(judgment) => self.sign(keys, *judgment, now)?,
                }
            }
        };
        Ok(Turn::Recorded(self.append(signed, writer)?.into()))
    }
}
