use diagnostic::{Error, ErrorKind};
use home::keys::Keychain;
use ledger::{Reader, Slot, Writer};
use verdict::{Behavior, Decision};

/// Lets a caller that lost a reply ask again without being judged twice.
pub(super) struct Idempotency {
    /// The caller's key, scoped to its agent.
    pub(super) key: String,
    /// Ties the key to one action.
    action: String,
}

impl Idempotency {
    pub(super) fn new(keychain: &Keychain, key: &str, behavior: &Behavior) -> Self {
        let scope = [behavior.session_id(), behavior.audience()]
            .map(|id| id.unwrap_or_default().as_bytes());
        let [session, audience] = scope;
        Self {
            key: keychain.keyed_hash(
                "idempotency key",
                &[behavior.agent_id().as_bytes(), key.as_bytes()],
            ),
            action: keychain.keyed_hash(
                "idempotent action",
                &[&behavior.fingerprint_material(""), session, audience],
            ),
        }
    }

    pub(super) fn first_decision(
        &self,
        reader: &mut Reader<'_>,
    ) -> Result<Option<Decision>, Error> {
        let Some(record) = reader.record_for_idempotency_key(&self.key)? else {
            return Ok(None);
        };
        let reused = |why| {
            Error::new(ErrorKind::Unprocessable, "idempotency_key_reused", why)
                .with_fix("use a new key for each action")
        };
        let kept = reader.attachment(record.index, Slot::Reply)?;
        let kept =
            kept.ok_or_else(|| reused("the Decision for this idempotency key was erased"))?;
        let decision = kept.strip_prefix([self.key.as_str(), &self.action].concat().as_bytes());
        let decision =
            decision.ok_or_else(|| reused("this idempotency key was used for another action"))?;
        Ok(Some(canon_hash::from_slice(decision)?))
    }

    pub(super) fn remember(
        &self,
        writer: &mut Writer<'_>,
        index: u64,
        decision: &Decision,
    ) -> Result<(), Error> {
        let kept = [
            self.key.as_bytes(),
            self.action.as_bytes(),
            &canon_hash::to_vec(decision)?,
        ]
        .concat();
        Ok(writer.attach(index, Slot::Reply, &kept)?)
    }
}
