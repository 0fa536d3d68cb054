//! Several Decisions, and the receipt of a model call, in one commit.

use std::mem::take;
use std::sync::Arc;

use diagnostic::Error;
use home::keys::Keychain;
use home::record::{new_receipt_id, unencodable};
use home::{TENANT, clock};
use receipt::{ModelInvocation, SignedBody};
use verdict::{Behavior, Decision};

use super::append::Unrecorded;
use super::{Evaluation, GovernOptions, LoadedPolicy};
use crate::Engine;

/// Records that are signed and wait for one commit. See [`Engine::govern_together`].
pub struct Group<'a> {
    engine: &'a Engine,
    keychain: Arc<Keychain>,
    decisions: Vec<(Evaluation, Unrecorded)>,
    receipts: Vec<SignedBody>,
}

impl Engine {
    /// Runs `work`, and returns its result once all that it recorded in the group is durable.
    ///
    /// `work` may build one action from the Decision on another. It must act on none, and tell
    /// nobody of one except through its result.
    ///
    /// # Errors
    /// Those of `work`, or the records could not be written. No action of the group may then run.
    pub fn govern_together<'a, T>(
        &'a self,
        work: impl FnOnce(&mut Group<'a>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let mut group = Group {
            engine: self,
            keychain: self.keychain()?,
            decisions: Vec::new(),
            receipts: Vec::new(),
        };
        let result = work(&mut group)?;
        group.commit().map(|()| result)
    }

    /// [`Group::record_invocation`], in a commit of its own.
    ///
    /// # Errors
    /// The receipt could not be written.
    pub fn record_invocation(&self, agent: &str, call: ModelInvocation) -> Result<String, Error> {
        self.govern_together(|group| group.record_invocation(agent, call))
    }
}

impl<'a> Group<'a> {
    /// Judges an action, as [`Engine::govern`] would after the group's earlier ones.
    ///
    /// # Errors
    /// As [`Engine::govern`].
    pub fn govern(
        &mut self,
        policy: &'a LoadedPolicy,
        behavior: &Behavior,
    ) -> Result<Decision, Error> {
        let (engine, options) = (self.engine, GovernOptions::default());
        let evaluation = engine.evaluation(policy, behavior, options, None, &self.keychain)?;
        // A count, an approval or a proof needs the ledger, with the earlier records in it.
        let Some(judgment) = (evaluation.conclude_alone()).filter(|it| !it.verdict.wants_proof())
        else {
            self.commit()?;
            return engine.commit(evaluation, &self.keychain);
        };
        let signed = evaluation.sign(&self.keychain, judgment, engine.now())?;
        let decision = signed.decision.clone();
        self.decisions.push((evaluation, signed));
        Ok(decision)
    }

    /// Signs the receipt of `agent`'s call of a model, and returns its id.
    ///
    /// The tenant, actor and `created_at` are filled in, and so is `receipt_id` if it is empty.
    /// Names that came from the agent or the provider are masked if they hold PII or a secret.
    ///
    /// # Errors
    /// It cannot be encoded.
    pub fn record_invocation(
        &mut self,
        agent: &str,
        mut call: ModelInvocation,
    ) -> Result<String, Error> {
        let label = |name: &str| self.keychain.label(name);
        if call.receipt_id.is_empty() {
            call.receipt_id = new_receipt_id();
        }
        let call = ModelInvocation {
            tenant_id: TENANT.into(),
            actor_passport: label(agent),
            created_at: clock::seconds(self.engine.now()),
            model_id: label(&call.model_id),
            model_version: call.model_version.as_deref().map(label),
            provider_request_id: call.provider_request_id.as_deref().map(label),
            session_id: call.session_id.as_deref().map(label),
            ..call
        };
        let key = &self.keychain.ledger.receipt;
        let body = call.encode().and_then(|body| key.sign_body(body));
        self.receipts.push(body.map_err(unencodable)?);
        Ok(call.receipt_id)
    }

    fn commit(&mut self) -> Result<(), Error> {
        let (decisions, receipts) = (take(&mut self.decisions), take(&mut self.receipts));
        if decisions.is_empty() && receipts.is_empty() {
            return Ok(());
        }
        let now = || self.engine.now();
        let lookups = (decisions.iter()).flat_map(|(it, _)| it.lookups(&self.keychain, now));
        self.engine
            .write_with(&Vec::from_iter(lookups), move |writer, _, now| {
                for (evaluation, signed) in decisions {
                    evaluation.append(signed, writer)?;
                }
                for receipt in receipts {
                    writer.append_signed(&receipt, None, now())?;
                }
                Ok(())
            })
    }
}
