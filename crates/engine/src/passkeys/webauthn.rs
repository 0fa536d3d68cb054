//! The relying party's checks of WebAuthn (level 2, sections 7.1 and 7.2), without attestation.
//!
//! A WebAuthn framework draws its own random challenges, where ours must name what is approved.
//! Keys are parsed and signatures checked by `webpki`.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine as _};
use diagnostic::Error;
use rustls_pki_types::{SignatureVerificationAlgorithm, SubjectPublicKeyInfoDer};
use serde::Deserialize;
use sha2::{Digest, Sha256};
use webpki::RawPublicKeyEntity;

use super::Passkey;

/// An answer goes into the log, so it must be small. Real ones are well under 1 KiB.
const MAX_FIELD_CHARS: usize = 4096;

const USER_PRESENT: u8 = 0x01;
const USER_VERIFIED: u8 = 0x04;
const HAS_CREDENTIAL: u8 = 0x40;

/// The site that passkeys belong to.
#[derive(Debug, Clone)]
pub struct RelyingParty {
    /// Its host name, such as `localhost`.
    pub id: String,
    /// Its origin, such as `http://localhost:8080`.
    pub origin: String,
}

/// What `navigator.credentials.get` gave, with each member in base64url.
#[derive(Debug, Clone, Deserialize)]
pub struct Signed {
    /// The credential's id.
    pub id: String,
    /// `clientDataJSON`.
    pub client_data: String,
    /// `authenticatorData`.
    pub authenticator_data: String,
    /// `signature`.
    pub signature: String,
}

/// What `navigator.credentials.create` gave, with each member in base64url.
#[derive(Debug, Clone, Deserialize)]
pub struct Created {
    /// `clientDataJSON`.
    pub client_data: String,
    /// `getAuthenticatorData()`.
    pub authenticator_data: String,
    /// `getPublicKey()`.
    pub public_key: String,
}

pub(super) struct Credential {
    pub(super) id: String,
    pub(super) algorithm: &'static str,
    pub(super) sign_count: u32,
}

impl Signed {
    /// Gives the authenticator's new count of signatures.
    pub(super) fn verify(
        &self,
        party: &RelyingParty,
        challenge: &str,
        passkey: &Passkey,
    ) -> Result<u32, Error> {
        let (client, data) = (
            decode(&self.client_data)?,
            decode(&self.authenticator_data)?,
        );
        check_client(&client, "webauthn.get", party, challenge)?;
        let count = AuthenticatorData::check(&data, party)?.sign_count;

        let message = [&data[..], &Sha256::digest(&client)].concat();
        let signature = decode(&self.signature)?;
        let (_, holds) = check_signature(&passkey.public_key, &message, &signature)?;
        require(holds, "passkey_bad_signature", "its signature is wrong")?;
        require(
            count > passkey.sign_count || (count, passkey.sign_count) == (0, 0),
            "passkey_cloned",
            "its count of signatures did not rise, so it may have been copied",
        )?;
        Ok(count)
    }
}

impl Created {
    pub(super) fn verify(
        &self,
        party: &RelyingParty,
        challenge: &str,
    ) -> Result<Credential, Error> {
        let (client, data) = (
            decode(&self.client_data)?,
            decode(&self.authenticator_data)?,
        );
        check_client(&client, "webauthn.create", party, challenge)?;
        let data = AuthenticatorData::check(&data, party)?;
        Ok(Credential {
            id: BASE64_URL_SAFE_NO_PAD.encode(data.credential_id().ok_or_else(malformed)?),
            algorithm: check_signature(&self.public_key, &[], &[])?.0,
            sign_count: data.sign_count,
        })
    }
}

fn check_client(
    json: &[u8],
    kind: &str,
    party: &RelyingParty,
    challenge: &str,
) -> Result<(), Error> {
    let client = &canon_hash::parse_strict(json).map_err(|_| malformed())?;
    require(
        client["type"] == kind,
        "passkey_wrong_type",
        "it answers another kind of request",
    )?;
    require(
        client["challenge"] == challenge,
        "passkey_wrong_challenge",
        "it answers another challenge",
    )?;
    let is_framed = client.get("crossOrigin").is_some_and(|flag| *flag != false);
    require(
        client["origin"] == party.origin.as_str() && !is_framed,
        "passkey_wrong_origin",
        "it was made on another site",
    )
}

struct AuthenticatorData<'a> {
    flags: u8,
    sign_count: u32,
    rest: &'a [u8],
}

impl<'a> AuthenticatorData<'a> {
    fn check(bytes: &'a [u8], party: &RelyingParty) -> Result<Self, Error> {
        let (rp_id_hash, rest) = bytes.split_first_chunk::<32>().ok_or_else(malformed)?;
        let (&[flags, count @ ..], rest) = rest.split_first_chunk::<5>().ok_or_else(malformed)?;
        require(
            Sha256::digest(&party.id).as_slice() == rp_id_hash,
            "passkey_wrong_site",
            "it belongs to another site",
        )?;
        require(
            flags & USER_PRESENT != 0 && flags & USER_VERIFIED != 0,
            "passkey_user_not_verified",
            "it did not check who you are, by PIN or biometrics",
        )?;
        Ok(Self {
            flags,
            sign_count: u32::from_be_bytes(count),
            rest,
        })
    }

    /// It follows the authenticator's 16-byte model id and a length.
    fn credential_id(&self) -> Option<&'a [u8]> {
        let (length, rest) = self.rest.get(16..)?.split_first_chunk()?;
        let id = rest.get(..u16::from_be_bytes(*length).into())?;
        (self.flags & HAS_CREDENTIAL != 0 && !id.is_empty()).then_some(id)
    }
}

/// The algorithm that the key's type implies, and whether the signature holds under it.
fn check_signature(
    key: &str,
    message: &[u8],
    signature: &[u8],
) -> Result<(&'static str, bool), Error> {
    let algorithms: [(_, &dyn SignatureVerificationAlgorithm); 3] = [
        ("ES256", webpki::ring::ECDSA_P256_SHA256),
        ("EdDSA", webpki::ring::ED25519),
        ("RS256", webpki::ring::RSA_PKCS1_2048_8192_SHA256),
    ];
    let der = SubjectPublicKeyInfoDer::from(decode(key)?);
    let key = RawPublicKeyEntity::try_from(&der).map_err(|_| malformed())?;
    for (name, algorithm) in algorithms {
        match key.verify_signature(algorithm, message, signature) {
            Err(webpki::Error::UnsupportedSignatureAlgorithmForPublicKeyContext(_)) => {}
            result => return Ok((name, result.is_ok())),
        }
    }
    Err(refusal(
        "passkey_unsupported",
        "its key is not P-256, Ed25519 or RSA",
    ))
}

fn decode(text: &str) -> Result<Vec<u8>, Error> {
    if text.len() > MAX_FIELD_CHARS {
        return Err(refusal(
            "passkey_malformed",
            "a member is longer than 4,096 characters",
        ));
    }
    BASE64_URL_SAFE_NO_PAD.decode(text).map_err(|_| malformed())
}

fn require(holds: bool, code: &'static str, why: &str) -> Result<(), Error> {
    holds.then_some(()).ok_or_else(|| refusal(code, why))
}

fn malformed() -> Error {
    refusal("passkey_malformed", "it is not in WebAuthn's format")
}

fn refusal(code: &'static str, why: &str) -> Error {
    Error::invalid(code, format!("the passkey's answer was refused: {why}"))
        .with_fix("try again, or use another passkey")
}
