//! Writing a signed Decision, and what is kept beside it, to the ledger.

use diagnostic::Error;
use ledger::{Slot, Writer};
use receipt::SignedBody;
use verdict::{Decision, Outcome};

use super::Evaluation;

/// A Decision that is signed but not yet on record.
pub(super) struct Unrecorded {
    pub(super) decision: Decision,
    pub(super) body: SignedBody,
    pub(super) wants_proof: bool,
    /// What a person is shown, if this opens an approval request.
    pub(super) action: Option<Vec<u8>>,
}

impl Evaluation {
    /// The Decision must leave only as the write's result, which waits for the commit.
    pub(super) fn append(
        &self,
        signed: Unrecorded,
        writer: &mut Writer<'_>,
    ) -> Result<Decision, Error> {
        let (policy, mut decision) = (&self.policy, signed.decision);
        let now = decision.decided_at();
        writer.erase_expired_if_due(now)?;
        let record = writer.append_signed(&signed.body, None, now)?;
        writer.keep_policy(policy.hash(), policy.canonical())?;
        if let Some(input) = &self.packed {
            let expires = policy.input_ttl().and_then(|ttl| now.checked_add(ttl).ok());
            writer.keep_input(record.index, input, expires)?;
        }
        if decision.outcome() == Outcome::Allow {
            self.remember(writer, record.index, now)?;
        }
        if let Some(action) = &signed.action {
            writer.attach(record.index, Slot::Action, action)?;
            if !policy.keep_inputs() {
                writer.erase_lapsed(now)?;
            }
        }
        if signed.wants_proof {
            let proof = writer.prove_appended(&record)?;
            decision = decision.with_proof(home::record::self_contained(proof, &record)?);
        }
        if let Some(idempotency) = &self.idempotency {
            idempotency.remember(writer, record.index, &decision)?;
        }
        Ok(decision)
    }
}
