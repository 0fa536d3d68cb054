//! A Decision that is signed but not yet on record.

use ledger::{Slot, Writer};
use receipt::SignedBody;
use verdict::{Decision, Policy};

use super::idempotency::Idempotency;
use crate::{Error, audit};

pub(super) struct Unrecorded {
    pub(super) decision: Decision,
    pub(super) body: SignedBody,
    pub(super) wants_proof: bool,
    pub(super) policy: Policy,
    pub(super) input: Vec<u8>,
    /// What a person is shown, if this opens an approval request.
    pub(super) action: Option<Vec<u8>>,
    pub(super) idempotency: Option<Idempotency>,
}

impl Unrecorded {
    /// The Decision must leave only as the write's result, which waits for the commit.
    pub(super) fn append(mut self, writer: &mut Writer<'_>) -> Result<Decision, Error> {
        let (policy, now) = (&self.policy, self.decision.decided_at());
        let record = writer.append_signed(&self.body, None, now)?;
        writer.keep_policy(policy.hash(), policy.canonical())?;
        if policy.keep_inputs() {
            writer.attach(record.index, Slot::Input, &self.input)?;
        }
        if let Some(action) = &self.action {
            writer.attach(record.index, Slot::Action, action)?;
            if !policy.keep_inputs() {
                writer.erase_lapsed(now)?;
            }
        }
        if self.wants_proof {
            let proof = writer.prove_appended(&record)?;
            self.decision = self
                .decision
                .with_proof(audit::self_contained(proof, &record)?);
        }
        if let Some(idempotency) = &self.idempotency {
            idempotency.remember(writer, record.index, &self.decision)?;
        }
        Ok(self.decision)
    }
}
