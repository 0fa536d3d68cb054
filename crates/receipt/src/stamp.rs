//! The members of a record that do not derive from its body, and the record that they make with it.

use canon_hash::{Map, Value};
use serde::Serialize;

use crate::record::{ALGORITHM, HASH_PREFIX, SIGNATURE_SCHEMA, text};
use crate::{Error, Kind, body, body_hash};

const STAMP_VERSION: u64 = 1;

/// A stamp's items, in order, after its version.
pub(crate) struct Stamp<'a> {
    pub(crate) observation_id: &'a str,
    pub(crate) log: &'a str,
    pub(crate) ts: &'a str,
    pub(crate) provider: &'a str,
    pub(crate) session_id: &'a str,
    pub(crate) seq: u64,
    pub(crate) prev_hash: Option<&'a str>,
    pub(crate) key_id: &'a str,
    pub(crate) signed_at: &'a str,
    pub(crate) body_signature: &'a str,
    pub(crate) record_hash: &'a str,
    pub(crate) record_signature: &'a str,
}

impl<'a> Stamp<'a> {
    pub(crate) fn to_text(&self) -> Result<String, Error> {
        let items = (
            STAMP_VERSION,
            self.observation_id,
            self.log,
            self.ts,
            self.provider,
            self.session_id,
            self.seq,
            self.prev_hash,
            self.key_id,
            self.signed_at,
            self.body_signature,
            self.record_hash,
            self.record_signature,
        );
        Ok(canon_hash::to_string(&items)?)
    }

    pub(crate) fn of_items(items: &'a Value) -> Option<Self> {
        let mut items = items.as_array()?.iter();
        items
            .next()?
            .as_u64()
            .filter(|version| *version == STAMP_VERSION)?;
        let stamp = Self {
            observation_id: items.next()?.as_str()?,
            log: items.next()?.as_str()?,
            ts: items.next()?.as_str()?,
            provider: items.next()?.as_str()?,
            session_id: items.next()?.as_str()?,
            seq: items.next()?.as_u64()?,
            prev_hash: items.next()?.as_str(),
            key_id: items.next()?.as_str()?,
            signed_at: items.next()?.as_str()?,
            body_signature: items.next()?.as_str()?,
            record_hash: items.next()?.as_str()?,
            record_signature: items.next()?.as_str()?,
        };
        items.next().is_none().then_some(stamp)
    }

    pub(crate) fn of_record(record: &'a Value) -> Option<Self> {
        let (payload, receipt) = (record.get("payload")?, record.get("receipt")?);
        let sig = payload.get("sig")?;
        Some(Self {
            observation_id: text(record, "observation_id")?,
            log: text(record, "session_id")?,
            ts: text(record, "ts")?,
            provider: text(record, "provider")?,
            session_id: text(payload, "session_id")?,
            seq: record.get("seq")?.as_u64()?,
            prev_hash: text(record, "prev_hash"),
            key_id: text(sig, "key_id")?,
            signed_at: text(sig, "signed_at")?,
            body_signature: text(sig, "signature_hex")?,
            record_hash: text(receipt, "body_hash")?.strip_prefix(HASH_PREFIX)?,
            record_signature: text(receipt, "signature")?,
        })
    }

    /// All of the record that its own signature covers. `fields` is the decoded body.
    pub(crate) fn unsigned_record(&self, body: &[u8], fields: &'a Map) -> Unsigned<'a> {
        let is_model = body::text(fields, "kind") == Some(Kind::ModelInvocation.as_str());
        let payload = Payload {
            receipt_id: fields.get("receipt_id"),
            kind: fields.get("kind"),
            body_schema: fields.get("schema"),
            body_cbor_hex: const_hex::encode(body),
            body_hash: body_hash(body),
            sig: BodySignature {
                schema: SIGNATURE_SCHEMA,
                alg: ALGORITHM,
                key_id: self.key_id,
                signed_at: self.signed_at,
                signature_hex: self.body_signature,
            },
            session_id: self.session_id,
            model: is_model.then(|| ModelEchoes {
                stable_hash: (),
                injected_stable_hash: (),
                invocation_id: fields.get("invocation_id"),
                prompt_hash: fields.get("prompt_hash"),
                retrieval_set_hash: fields.get("retrieval_set_hash"),
                output_hash: fields.get("output_hash"),
            }),
        };
        Unsigned {
            observation_id: self.observation_id,
            session_id: self.log,
            ts: self.ts,
            provider: self.provider,
            principal: fields.get("actor_passport"),
            kind: fields.get("kind"),
            payload,
            seq: self.seq,
            prev_hash: self.prev_hash,
        }
    }
}

/// The order of these members is the order in which they are hashed.
#[derive(Serialize)]
pub(crate) struct Unsigned<'a> {
    observation_id: &'a str,
    session_id: &'a str,
    ts: &'a str,
    provider: &'a str,
    principal: Option<&'a Value>,
    kind: Option<&'a Value>,
    payload: Payload<'a>,
    seq: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    prev_hash: Option<&'a str>,
}

#[derive(Serialize)]
struct Payload<'a> {
    receipt_id: Option<&'a Value>,
    kind: Option<&'a Value>,
    body_schema: Option<&'a Value>,
    body_cbor_hex: String,
    body_hash: String,
    sig: BodySignature<'a>,
    session_id: &'a str,
    #[serde(flatten)]
    model: Option<ModelEchoes<'a>>,
}

#[derive(Serialize)]
struct BodySignature<'a> {
    schema: &'a str,
    alg: &'a str,
    key_id: &'a str,
    signed_at: &'a str,
    signature_hex: &'a str,
}

#[derive(Serialize)]
struct ModelEchoes<'a> {
    stable_hash: (),
    injected_stable_hash: (),
    invocation_id: Option<&'a Value>,
    prompt_hash: Option<&'a Value>,
    retrieval_set_hash: Option<&'a Value>,
    output_hash: Option<&'a Value>,
}
