//! Reading and writing what a session remembers: where values came from, and its placeholders.

use std::collections::{BTreeMap, BTreeSet};

use diagnostic::Error;
use home::keys::Keychain;
use jiff::{SignedDuration, Timestamp};
use ledger::{NewNote, SessionName, Writer};
use verdict::{Behavior, KeptNote, Need, Note, Observations, Placeholders, Policy, Prepared};

use super::Evaluation;
use crate::Engine;

/// How long a session remembers under a policy that keeps no inputs.
const SHORT_MEMORY: SignedDuration = SignedDuration::from_hours(24);

impl Engine {
    /// The values of these placeholders, for each that this agent's session has issued.
    ///
    /// # Errors
    /// The ledger cannot be read.
    pub fn placeholder_values(
        &self,
        agent_id: &str,
        session_id: &str,
        placeholders: &BTreeSet<String>,
    ) -> Result<BTreeMap<String, String>, Error> {
        let session = SessionName::new(&self.keychain()?.ledger.sealing, agent_id, session_id);
        Ok(Placeholders::values(
            placeholders,
            &self.notes(session, placeholders)?,
        ))
    }

    pub(super) fn placeholders(
        &self,
        policy: &Policy,
        behavior: &Behavior,
        keychain: &Keychain,
    ) -> Result<Placeholders, Error> {
        let Some(keys) = Placeholders::keys(policy, behavior) else {
            return Ok(Placeholders::default());
        };
        let session = session(behavior, keychain);
        let secret = session.secret(&keychain.ledger.sealing);
        Ok(Placeholders::recall(
            secret,
            behavior,
            &self.notes(session, &keys)?,
        ))
    }

    /// The origins that the policy asks about. No lock is needed: a Decision that vouches is durable
    /// before its caller can act on it.
    pub(super) fn origins(
        &self,
        prepared: &Prepared,
        behavior: &Behavior,
        keychain: &Keychain,
    ) -> Result<Observations, Error> {
        let mut seen = Observations::default();
        for need in prepared.needs(&seen) {
            if let Need::Origins(query) = need {
                let notes = self.notes(session(behavior, keychain), &query.keys())?;
                seen.origins
                    .insert(query.rule_id.clone(), query.answer(&notes));
            }
        }
        Ok(seen)
    }

    fn notes(&self, session: SessionName, keys: &BTreeSet<String>) -> Result<Vec<KeptNote>, Error> {
        if keys.is_empty() {
            return Ok(Vec::new());
        }
        let newest = |key: &str| Note::newest_found(key) as u64;
        let found = self.read(|reader, _| Ok(reader.notes(session, keys, newest)?))?;
        let parse = |(receipt_id, json): (String, Vec<u8>)| {
            let note = canon_hash::from_slice(&json)?;
            Ok(KeptNote { receipt_id, note })
        };
        found.into_iter().map(parse).collect()
    }
}

/// What the session must remember if the verdict is an allow.
pub(super) fn note(
    prepared: &Prepared,
    behavior: &Behavior,
    keychain: &Keychain,
) -> Result<Option<NewNote>, Error> {
    let Some(note) = prepared.note() else {
        return Ok(None);
    };
    let (json, keys) = (canon_hash::to_vec(&note)?, note.keys());
    let (key, weight) = (&keychain.ledger.sealing, Note::weight(&json, keys.len()));
    Ok(Some(NewNote::new(
        key,
        session(behavior, keychain),
        &json,
        &keys,
        weight,
    )))
}

fn session(behavior: &Behavior, keychain: &Keychain) -> SessionName {
    let id = behavior.session_id().unwrap_or_default();
    SessionName::new(&keychain.ledger.sealing, behavior.agent_id(), id)
}

impl Evaluation {
    /// Keeps the note of the allow at `index`. Where the input is kept, the note expires with it.
    pub(super) fn remember(
        &self,
        writer: &mut Writer<'_>,
        index: u64,
        now: Timestamp,
    ) -> Result<(), Error> {
        let expires = now
            .checked_add(SHORT_MEMORY)
            .ok()
            .filter(|_| self.packed.is_none());
        let keep = |note| writer.keep_note(index, note, Note::SESSION_WEIGHT, expires);
        Ok(self.note.as_ref().map_or(Ok(()), keep)?)
    }
}
