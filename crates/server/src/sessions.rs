//! Operators' sign-ins. They are kept in the ledger, so any server that shares it honours them.

use diagnostic::Error;
use engine::approvals::Operator;
use engine::tokens::{self, Role};
use home::OpenHome;
use home::keys::{Keychain, random};
use jiff::SignedDuration;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

const KIND: &str = "session/2";

/// A sign-in that is in force.
pub struct OperatorSession {
    /// Who signed in.
    pub operator: Operator,
    /// What its forms must carry. Only a holder of the session's secret is ever shown it.
    pub csrf: String,
}

/// What a session began with.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Credential {
    /// The token with this id, which is looked up at every request.
    Token(String),
    /// A provider's word, which is not asked for again.
    Provider(Box<Operator>),
}

impl Credential {
    /// `token` as a credential, if it is an operator's.
    ///
    /// # Errors
    /// The ledger cannot be read.
    pub fn of_token(home: &OpenHome, token: &str) -> Result<Option<Self>, Error> {
        let identity = tokens::authenticate(home, token)?;
        Ok((identity.filter(|it| it.role == Role::Operator)).map(|it| Self::Token(it.id)))
    }

    /// How long its session lasts. Someone who leaves a provider's group keeps it that long.
    pub fn lifetime(&self) -> SignedDuration {
        SignedDuration::from_hours(match self {
            Self::Token(_) => 12,
            Self::Provider(_) => 1,
        })
    }
}

/// Begins a session, and gives its secret.
///
/// # Errors
/// The ledger cannot be written.
pub fn sign_in(home: &OpenHome, credential: &Credential) -> Result<String, Error> {
    let secret = const_hex::encode(random::<32>()?);
    home.write(|writer, keychain| {
        let (id, now) = (id_of(keychain, &secret), home.now());
        let expires = now.checked_add(credential.lifetime()).unwrap_or(now);
        writer.put_credential(KIND, &id, &canon_hash::to_vec(credential)?, expires, now)?;
        Ok(secret)
    })
}

/// The session with this secret, unless it is over or its token is no longer in force.
///
/// # Errors
/// The ledger cannot be read.
pub fn find(home: &OpenHome, secret: &str) -> Result<Option<OperatorSession>, Error> {
    let keychain = home.keychain()?;
    let id = id_of(&keychain, secret);
    let stored = home.read(|reader, _| Ok(reader.credential(KIND, &id, home.now())?))?;
    let operator = match stored
        .map(|json| canon_hash::from_slice(&json))
        .transpose()?
    {
        Some(Credential::Token(id)) => tokens::find(home, &id)?.as_ref().map(Operator::holding),
        Some(Credential::Provider(operator)) => Some(*operator),
        None => None,
    };
    Ok(operator.map(|operator| OperatorSession {
        operator,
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
