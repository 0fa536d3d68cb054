//! A passkey in software, with the browser's part of WebAuthn.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine as _};
use canon_hash::{Value, json};
use ring::digest::{SHA256, digest};
use ring::rand::SystemRandom;
use ring::signature::{ECDSA_P256_SHA256_ASN1_SIGNING as ES256, EcdsaKeyPair, KeyPair};

/// What precedes a P-256 point in a `SubjectPublicKeyInfo`.
const P256_PREFIX: &str = "3059301306072a8648ce3d020106082a8648ce3d030107034200";

/// One P-256 credential. Change a public field to make its answers wrong in that one way.
#[derive(Clone)]
pub struct Authenticator {
    /// The credential's id.
    pub id: Vec<u8>,
    /// The host name that it is scoped to.
    pub rp_id: String,
    /// The client data, less its challenge. A `type` here replaces the right one.
    pub client: Value,
    /// The authenticator data's flags: at first, user present and verified.
    pub flags: u8,
    /// The count of signatures that it reports.
    pub sign_count: u32,
    pkcs8: Vec<u8>,
}

impl Authenticator {
    /// A fresh key, used on a page of `origin`.
    pub fn new(rp_id: &str, origin: &str) -> Self {
        let pkcs8 = EcdsaKeyPair::generate_pkcs8(&ES256, &SystemRandom::new()).unwrap();
        Self {
            id: digest(&SHA256, pkcs8.as_ref()).as_ref().into(),
            rp_id: rp_id.into(),
            client: json!({"origin": origin, "crossOrigin": false}),
            flags: 0x05,
            sign_count: 0,
            pkcs8: pkcs8.as_ref().into(),
        }
    }

    /// Its answer to `navigator.credentials.create`. The COSE copy of the key is left out.
    pub fn create(&self, challenge: &str) -> Value {
        let length = u16::try_from(self.id.len()).unwrap().to_be_bytes();
        let data = [&self.data(0x40)[..], &[0; 16], &length, &self.id].concat();
        let prefix = const_hex::decode(P256_PREFIX).unwrap();
        json!({
            "client_data": encode(self.client_data("webauthn.create", challenge)),
            "authenticator_data": encode(data),
            "public_key": encode([&prefix, self.key().public_key().as_ref()].concat()),
        })
    }

    /// Its answer to `navigator.credentials.get`.
    pub fn sign(&self, challenge: &str) -> Value {
        let (client, data) = (self.client_data("webauthn.get", challenge), self.data(0));
        let message = [&data, digest(&SHA256, client.as_bytes()).as_ref()].concat();
        json!({
            "id": encode(&self.id),
            "client_data": encode(client),
            "authenticator_data": encode(data),
            "signature": encode(self.key().sign(&SystemRandom::new(), &message).unwrap()),
        })
    }

    fn client_data(&self, kind: &str, challenge: &str) -> String {
        let mut client = json!({"type": kind, "challenge": challenge});
        let members = self.client.as_object().unwrap().clone();
        client.as_object_mut().unwrap().extend(members);
        client.to_string()
    }

    fn data(&self, more_flags: u8) -> Vec<u8> {
        let site = digest(&SHA256, self.rp_id.as_bytes());
        let count = self.sign_count.to_be_bytes();
        [site.as_ref(), &[self.flags | more_flags], &count].concat()
    }

    fn key(&self) -> EcdsaKeyPair {
        EcdsaKeyPair::from_pkcs8(&ES256, &self.pkcs8, &SystemRandom::new()).unwrap()
    }
}

fn encode(bytes: impl AsRef<[u8]>) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(bytes)
}
