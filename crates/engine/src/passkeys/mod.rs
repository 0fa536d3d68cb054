//! Operators' passkeys, and the proofs that they give.
//!
//! An operator's first passkey needs only their token. After that, only a passkey can add or
//! remove one, so a stolen token gains no passkey. After a loss, the home's owner runs [`reset`].

mod challenge;
mod webauthn;

use canon_hash::{Value, json};
use diagnostic::Error;
use gate::ApprovalRequest;
use home::OpenHome;
use home::keys::Keychain;
use jiff::Timestamp;
use ledger::{Reader, Writer};
use receipt::{Content, PasskeyChange};
use serde::{Deserialize, Serialize};

pub use challenge::{Challenge, Purpose};
pub use webauthn::{Created, RelyingParty, Signed};

const KIND: &str = "passkeys";
const VERSION: u64 = 1;
const MAX_PASSKEYS: usize = 10;
const MAX_NAME_CHARS: usize = 64;

/// The public half of an operator's passkey.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Passkey {
    /// Its credential id, in base64url.
    pub id: String,
    /// Whose it is.
    pub operator: String,
    /// What they call it.
    pub name: String,
    /// The host name at which it works.
    pub rp_id: String,
    /// `ES256`, `EdDSA` or `RS256`.
    pub algorithm: String,
    /// A DER `SubjectPublicKeyInfo`, in base64url.
    pub public_key: String,
    /// The authenticator's last count of signatures. Synced passkeys always say 0.
    pub sign_count: u32,
    /// When it was enrolled.
    pub created_at: Timestamp,
    /// When it last signed.
    pub used_at: Option<Timestamp>,
}

/// A passkey's verified signature over one approval request, by one operator.
///
/// [`verify_assertion`] is its only source:
///
/// ```compile_fail,E0451
/// fn redirect(assertion: engine::passkeys::Assertion) -> engine::passkeys::Assertion {
///     engine::passkeys::Assertion { request_id: "apr_other".into(), ..assertion }
/// }
/// ```
#[derive(Debug, Clone)]
pub struct Assertion {
    request_id: String,
    operator: String,
    evidence: Value,
}

impl Assertion {
    /// Whether `operator` made it for this request.
    pub(crate) fn covers(&self, request_id: &str, operator: &str) -> bool {
        self.request_id == request_id && self.operator == operator
    }

    /// An id for Decisions to name it by, and all that is needed to verify it again.
    pub(crate) fn into_record(self) -> (String, Value) {
        let id = format!("a_{}", uuid::Uuid::new_v4().simple());
        (id, self.evidence)
    }
}

/// One operator's passkeys, or everyone's.
///
/// # Errors
/// The ledger cannot be read.
pub fn list(home: &OpenHome, operator: Option<&str>) -> Result<Vec<Passkey>, Error> {
    home.read(|reader, keychain| {
        if let Some(operator) = operator {
            return load(reader, keychain, operator, home.now());
        }
        let mut all = Vec::new();
        for (_, json) in reader.credentials(KIND, home.now())? {
            all.extend(parse(&json)?);
        }
        Ok(all)
    })
}

/// A challenge for one of `operator`'s passkeys to sign. It lasts five minutes, can be answered
/// once, and replaces any earlier one for the same purpose.
///
/// # Errors
/// The operator has no passkey (`no_passkey`), or the ledger cannot be written.
pub fn challenge(
    home: &OpenHome,
    operator: &str,
    purpose: Purpose<'_>,
) -> Result<Challenge, Error> {
    with_passkeys(home, operator, |owner| {
        if owner.passkeys.is_empty() {
            return Err(Error::invalid("no_passkey", "you have no passkey")
                .with_fix("enrol one on the dashboard's Passkeys page"));
        }
        owner.issue(&purpose.statement(), None)
    })
}

/// Checks the answer to a challenge for [`Purpose::Approve`].
///
/// # Errors
/// The challenge is used or too old, or the answer is not a verified user's signature over it.
pub fn verify_assertion(
    home: &OpenHome,
    party: &RelyingParty,
    operator: &str,
    request: &ApprovalRequest,
    signed: &Signed,
) -> Result<Assertion, Error> {
    let evidence = with_passkeys(home, operator, |owner| {
        let (passkey, nonce) = owner.verify(party, Purpose::Approve(request), signed)?;
        Ok(json!({
            "version": 1,
            "nonce": nonce,
            "rp_id": &party.id,
            "origin": &party.origin,
            "credential_id": passkey.id,
            "algorithm": passkey.algorithm,
            "public_key": passkey.public_key,
            "client_data": &signed.client_data,
            "authenticator_data": &signed.authenticator_data,
            "signature": &signed.signature,
        }))
    })?;
    Ok(Assertion {
        request_id: request.approval.request_id.clone(),
        operator: operator.into(),
        evidence,
    })
}

/// The challenge for making a new passkey. An operator who has one must give its answer to a
/// challenge for [`Purpose::Add`].
///
/// # Errors
/// That answer is missing (`passkey_required`) or wrong, or the operator has ten passkeys.
pub fn begin_enrolment(
    home: &OpenHome,
    party: &RelyingParty,
    operator: &str,
    consent: Option<&Signed>,
) -> Result<Challenge, Error> {
    with_passkeys(home, operator, |owner| {
        let sponsor = match consent {
            Some(signed) => Some(owner.verify(party, Purpose::Add, signed)?.0.id),
            None => None,
        };
        owner.may_add(sponsor.as_deref())?;
        owner.issue(challenge::ENROL, sponsor)
    })
}

/// Keeps the passkey that was made for [`begin_enrolment`]'s challenge.
///
/// # Errors
/// The name is blank or long, the answer is wrong, or the operator's passkeys changed meanwhile.
pub fn enrol(
    home: &OpenHome,
    party: &RelyingParty,
    operator: &str,
    name: &str,
    created: &Created,
) -> Result<(), Error> {
    let name = name.trim();
    if !(1..=MAX_NAME_CHARS).contains(&name.chars().count()) {
        let why = "a passkey's name must have 1 to 64 characters";
        return Err(Error::invalid("invalid_passkey_name", why));
    }
    with_passkeys(home, operator, |owner| {
        let issued = owner.take(challenge::ENROL)?;
        owner.may_add(issued.sponsor.as_deref())?;
        let credential = created.verify(party, &issued.challenge(challenge::ENROL))?;
        if owner.has(&credential.id) {
            let why = "this passkey is already enrolled";
            return Err(Error::invalid("passkey_exists", why));
        }
        let passkey = Passkey {
            id: credential.id,
            operator: operator.into(),
            name: name.into(),
            rp_id: party.id.clone(),
            algorithm: credential.algorithm.into(),
            public_key: created.public_key.clone(),
            sign_count: credential.sign_count,
            created_at: owner.now,
            used_at: None,
        };
        owner.record(operator, Content::PasskeyEnrollment, &passkey)?;
        owner.passkeys.push(passkey);
        Ok(())
    })
}

/// Removes a passkey, given the answer to a challenge for [`Purpose::Remove`].
///
/// # Errors
/// The answer is wrong, or it is the last passkey, without which a token alone could enrol one.
pub fn remove(
    home: &OpenHome,
    party: &RelyingParty,
    operator: &str,
    id: &str,
    consent: &Signed,
) -> Result<(), Error> {
    with_passkeys(home, operator, |owner| {
        owner.verify(party, Purpose::Remove(id), consent)?;
        if !owner.has(id) {
            return Err(unknown_passkey());
        }
        if owner.passkeys.len() == 1 {
            return Err(Error::invalid("last_passkey", "this is your only passkey")
                .with_fix("add its replacement first"));
        }
        owner.remove(operator, |passkey| passkey.id == id).map(drop)
    })
}

/// Removes all of an operator's passkeys, and says how many there were. It asks for no proof,
/// so only the home's owner, who is recorded as `by`, may reach it.
///
/// # Errors
/// The operator has none (`no_passkey`), or the ledger cannot be written.
pub fn reset(home: &OpenHome, operator: &str, by: &str) -> Result<usize, Error> {
    with_passkeys(home, operator, |owner| {
        match owner.remove(by, |_| true)? {
            0 => Err(Error::invalid("no_passkey", "this operator has no passkey")
                .with_fix("see `crux-jev passkey list`")),
            removed => Ok(removed),
        }
    })
}

/// Runs `work` in one transaction, which commits even on a refusal: a wrong answer must use up
/// its challenge too.
fn with_passkeys<T>(
    home: &OpenHome,
    operator: &str,
    work: impl FnOnce(&mut OperatorPasskeys<'_, '_>) -> Result<T, Error>,
) -> Result<T, Error> {
    home.write(|writer, keychain| {
        let now = home.now();
        let mut owner = OperatorPasskeys {
            passkeys: load(writer, keychain, operator, now)?,
            handle: handle(keychain, operator),
            writer,
            keychain,
            now,
        };
        let result = work(&mut owner);
        let stored = json!({"v": VERSION, "passkeys": canon_hash::to_value(&owner.passkeys)?});
        let (id, json) = (owner.handle, canon_hash::to_vec(&stored)?);
        writer.put_credential(KIND, &id, &json, Timestamp::MAX, now)?;
        Ok(result)
    })?
}

/// One operator's passkeys, within a transaction.
struct OperatorPasskeys<'a, 'w> {
    passkeys: Vec<Passkey>,
    handle: String,
    writer: &'a mut Writer<'w>,
    keychain: &'a Keychain,
    now: Timestamp,
}

impl OperatorPasskeys<'_, '_> {
    /// Uses up the challenge, and gives the passkey that signed it with the challenge's nonce.
    fn verify(
        &mut self,
        party: &RelyingParty,
        purpose: Purpose<'_>,
        signed: &Signed,
    ) -> Result<(Passkey, String), Error> {
        let statement = purpose.statement();
        let issued = self.take(&statement)?;
        let passkey = self
            .passkeys
            .iter_mut()
            .find(|passkey| passkey.id == signed.id)
            .ok_or_else(unknown_passkey)?;
        passkey.sign_count = signed.verify(party, &issued.challenge(&statement), passkey)?;
        passkey.used_at = Some(self.now);
        Ok((passkey.clone(), issued.nonce))
    }

    /// Asked when an enrolment ends as well, so that one begun before the first passkey, or with
    /// the consent of a passkey that has since been removed, cannot be finished.
    fn may_add(&self, sponsor: Option<&str>) -> Result<(), Error> {
        if !sponsor.map_or(self.passkeys.is_empty(), |id| self.has(id)) {
            let why = "adding a passkey needs one that you already have";
            return Err(Error::forbidden("passkey_required", why).with_fix(LOST));
        }
        if self.passkeys.len() >= MAX_PASSKEYS {
            let why = "an operator can have at most 10 passkeys";
            return Err(Error::invalid("too_many_passkeys", why).with_fix("remove one"));
        }
        Ok(())
    }

    /// Removes the passkeys that `chosen` accepts, each with a record, and says how many.
    fn remove(&mut self, by: &str, chosen: impl Fn(&Passkey) -> bool) -> Result<usize, Error> {
        let removed: Vec<_> = self.passkeys.extract_if(.., |it| chosen(it)).collect();
        for passkey in &removed {
            self.record(by, Content::PasskeyRemoval, passkey)?;
        }
        Ok(removed.len())
    }

    fn record(
        &mut self,
        by: &str,
        kind: fn(PasskeyChange) -> Content,
        passkey: &Passkey,
    ) -> Result<(), Error> {
        let content = kind(PasskeyChange {
            operator: self.keychain.operator_label(&passkey.operator),
            credential_id: passkey.id.clone(),
            rp_id: passkey.rp_id.clone(),
            algorithm: passkey.algorithm.clone(),
            public_key: passkey.public_key.clone(),
        });
        home::record::append(self.writer, self.keychain, by, content, self.now).map(drop)
    }

    fn has(&self, id: &str) -> bool {
        self.passkeys.iter().any(|passkey| passkey.id == id)
    }
}

const LOST: &str = "if yours are lost, have the server's owner run `crux-jev passkey reset`";

/// Stands for the operator in the ledger and in their authenticator, since a name may be an address.
fn handle(keychain: &Keychain, operator: &str) -> String {
    keychain.keyed_hash("passkey-owner", &[operator.as_bytes()])
}

fn load(
    reader: &mut Reader<'_>,
    keychain: &Keychain,
    operator: &str,
    now: Timestamp,
) -> Result<Vec<Passkey>, Error> {
    match reader.credential(KIND, &handle(keychain, operator), now)? {
        Some(json) => parse(&json),
        None => Ok(Vec::new()),
    }
}

fn parse(json: &[u8]) -> Result<Vec<Passkey>, Error> {
    let stored = &canon_hash::parse_strict(json)?;
    if stored["v"] != VERSION {
        let why = "these passkeys were enrolled by a newer release";
        return Err(Error::unavailable("passkeys_too_new", why).with_fix("upgrade crux-jev"));
    }
    Ok(canon_hash::from_value(stored["passkeys"].clone())?)
}

fn unknown_passkey() -> Error {
    Error::invalid("passkey_unknown", "this is not one of your passkeys").with_fix(LOST)
}
