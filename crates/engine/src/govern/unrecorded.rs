//! A Decision that is signed but not yet on record. Recording it is the only way to get at it.

use ledger::{Slot, Writer};
use receipt::SignedBody;
use verdict::{Decision, Issued, Policy, Verdict};

use super::idempotency::Idempotency;
use crate::{Error, audit};

pub(super) struct Unrecorded {
    pub(super) body: SignedBody,
    pub(super) beside: Beside,
    pub(super) verdict: Verdict,
    pub(super) issued: Issued,
}

/// What the ledger keeps beside the record.
pub(super) struct Beside {
    pub(super) policy: Policy,
    pub(super) input: Vec<u8>,
    /// What a person is shown, if this opens an approval request.
    pub(super) action: Option<Vec<u8>>,
    pub(super) idempotency: Option<Idempotency>,
}

impl Unrecorded {
    /// The Decision must leave only as the write's result, which waits for the commit.
    pub(super) fn append(mut self, writer: &mut Writer<'_>) -> Result<Decision, Error> {
        let (policy, now) = (&self.beside.policy, self.issued.decided_at);
        let record = writer.append_signed(&self.body, None, now)?;
        writer.keep_policy(policy.hash(), policy.canonical())?;
        if policy.keep_inputs() {
            writer.attach(record.index, Slot::Input, &self.beside.input)?;
        }
        if let Some(action) = &self.beside.action {
            writer.attach(record.index, Slot::Action, action)?;
            if !policy.keep_inputs() {
                writer.erase_lapsed(now)?;
            }
        }
        if self.verdict.wants_proof() {
            let proof = writer.prove_appended(&record)?;
            self.issued.proof = Some(audit::self_contained(proof, &record)?);
        }
        let decision = Decision::new(self.verdict, self.issued);
        if let Some(idempotency) = &self.beside.idempotency {
            idempotency.remember(writer, record.index, &decision)?;
        }
        Ok(decision)
    }
}
