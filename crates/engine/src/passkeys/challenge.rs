//! Challenges. Each is the hash of a statement of its purpose and a nonce, so a signature says what
//! it was given for, to the server and later to an auditor.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine as _};
use diagnostic::Error;
use gate::ApprovalRequest;
use home::keys::random;
use jiff::SignedDuration;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::OperatorPasskeys;

const KIND: &str = "challenge/1";
const LIFETIME: SignedDuration = SignedDuration::from_mins(5);
pub(super) const ENROL: &str = "crux-jev/enrol-passkey/v1";

/// What a browser needs in order to ask an authenticator.
#[derive(Debug, Clone)]
pub struct Challenge {
    /// The bytes to sign, in base64url.
    pub challenge: String,
    /// The ids of the operator's passkeys.
    pub passkeys: Vec<String>,
    /// Stands for the operator in the authenticator.
    pub user_handle: String,
}

/// What a passkey's signature is wanted for. It is good for nothing else.
#[derive(Debug, Clone, Copy)]
pub enum Purpose<'a> {
    /// To grant this request.
    Approve(&'a ApprovalRequest),
    /// To enrol another passkey.
    Add,
    /// To remove the passkey with this id.
    Remove(&'a str),
}

impl Purpose<'_> {
    pub(super) fn statement(self) -> String {
        match self {
            Self::Approve(ApprovalRequest { approval, .. }) => format!(
                "crux-jev/approve/v1\n{}\n{}",
                approval.request_id, approval.fingerprint
            ),
            Self::Add => "crux-jev/add-passkey/v1".into(),
            Self::Remove(id) => format!("crux-jev/remove-passkey/v1\n{id}"),
        }
    }
}

/// A challenge that waits for its answer.
#[derive(Serialize, Deserialize)]
pub(super) struct OpenChallenge {
    pub(super) nonce: String,
    /// The passkey that consented to an enrolment.
    pub(super) sponsor: Option<String>,
}

impl OpenChallenge {
    pub(super) fn challenge(&self, statement: &str) -> String {
        BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(format!("{statement}\n{}", self.nonce)))
    }
}

impl OperatorPasskeys<'_, '_> {
    pub(super) fn issue(
        &mut self,
        statement: &str,
        sponsor: Option<String>,
    ) -> Result<Challenge, Error> {
        let nonce = const_hex::encode(random::<32>()?);
        let issued = OpenChallenge { nonce, sponsor };
        let (id, json) = (self.slot(statement), canon_hash::to_vec(&issued)?);
        let expires = self.now.checked_add(LIFETIME).unwrap_or(self.now);
        self.writer
            .put_credential(KIND, &id, &json, expires, self.now)?;
        Ok(Challenge {
            challenge: issued.challenge(statement),
            passkeys: self.passkeys.iter().map(|key| key.id.clone()).collect(),
            user_handle: self.handle.clone(),
        })
    }

    pub(super) fn take(&mut self, statement: &str) -> Result<OpenChallenge, Error> {
        let id = self.slot(statement);
        let json = self.writer.credential(KIND, &id, self.now)?;
        self.writer.remove_credential(KIND, &id)?;
        let json = json.ok_or_else(|| {
            let why = "no challenge is waiting: it was used, or is over five minutes old";
            Error::invalid("challenge_expired", why).with_fix("try again")
        })?;
        Ok(canon_hash::from_slice(&json)?)
    }

    fn slot(&self, statement: &str) -> String {
        const_hex::encode(Sha256::digest(format!("{}\n{statement}", self.handle)))
    }
}
