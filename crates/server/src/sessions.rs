//! Operators' sign-ins. They are kept in the ledger, so any server that shares it honours them.

use diagnostic::Error;
use engine::tokens::{self, Role};
use home::OpenHome;
use home::keys::{Keychain, random};
use jiff::SignedDuration;
use sha2::{Digest, Sha256};

const KIND: &str = "session/1";

/// How long a sign-in lasts.
pub const LIFETIME: SignedDuration = SignedDuration::from_hours(12);

/// A sign-in that is in force.
pub struct OperatorSession {
    /// The name in the operator's token.
    pub operator: String,
    /// What its forms must carry. Only a holder of the session's secret is ever shown it.
    pub csrf: String,
}

/// Begins a session and gives its secret, if `token` is an operator's.
///
/// # Errors
/// The ledger cannot be read or written.
pub fn sign_in(home: &OpenHome, token: &str) -> Result<Option<String>, Error> {
    let identity = tokens::authenticate(home, token)?;
    let Some(operator) = identity.filter(|identity| identity.role == Role::Operator) else {
        return Ok(None);
    };
    let secret = const_hex::encode(random::<32>()?);
    home.write(|writer, keychain| {
        let (id, now) = (id_of(keychain, &secret), home.now());
        let expires = now.checked_add(LIFETIME).unwrap_or(now);
        writer.put_credential(KIND, &id, operator.id.as_bytes(), expires, now)?;
        Ok(Some(secret))
    })
}

/// The session with this secret, unless it is over or its token was revoked.
///
/// # Errors
/// The ledger cannot be read.
pub fn find(home: &OpenHome, secret: &str) -> Result<Option<OperatorSession>, Error> {
    let keychain = home.keychain()?;
    let id = id_of(&keychain, secret);
    let token_id = home.read(|reader, _| Ok(reader.credential(KIND, &id, home.now())?))?;
    let Some(token_id) = token_id else {
        return Ok(None);
    };
    let identity = tokens::find(home, &String::from_utf8_lossy(&token_id))?;
    Ok(identity.map(|identity| OperatorSession {
        operator: identity.name,
        csrf: keychain.keyed_hash("csrf", &[secret.as_bytes()]),
    }))
}

/// Ends the session with this secret, if there is one.
///
/// # Errors
/// The ledger cannot be written.
pub fn sign_out(home: &OpenHome, secret: &str) -> Result<(), Error> {
    home.write(|writer, keychain| {
        writer.remove_credential(KIND, &id_of(keychain, secret))?;
        Ok(())
    })
}

impl OperatorSession {
    /// Whether a form carried this session's CSRF token.
    pub fn accepts(&self, csrf: &str) -> bool {
        // Digests are compared, so that the time taken says nothing about the token.
        Sha256::digest(csrf) == Sha256::digest(&self.csrf)
    }
}

fn id_of(keychain: &Keychain, secret: &str) -> String {
    keychain.keyed_hash("session", &[secret.as_bytes()])
}
