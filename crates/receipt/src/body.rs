use canon_hash::{Map, Value};

use crate::cbor::{REPEATED_KEY, Writer};
use crate::error::require;
use crate::kind::{CRUX_SCHEMA, OWN_SCHEMA};
use crate::{Error, Kind};

/// The fields of Crux's `model_invocation` body. Hashes and times are the signer's claims, as text.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ModelInvocation {
    /// `r_` and a UUID.
    pub receipt_id: String,
    /// `local`, in Crux and in the ledger.
    pub tenant_id: String,
    /// The caller's id for the call.
    pub invocation_id: String,
    /// Who asked for the receipt.
    pub actor_passport: String,
    /// Who ran the model.
    pub provider: String,
    /// The model as it was asked for, perhaps an alias.
    pub model_id: String,
    /// A [`PromptHash`](crate::PromptHash).
    pub prompt_hash: String,
    /// When the call began.
    pub started_at: String,
    /// When the receipt was made.
    pub created_at: String,
    /// The model that answered.
    pub model_version: Option<String>,
    /// The provider's id for the call.
    pub provider_request_id: Option<String>,
    /// A [`RetrievalSetHash`](crate::RetrievalSetHash).
    pub retrieval_set_hash: Option<String>,
    /// An [`OutputHash`](crate::OutputHash).
    pub output_hash: Option<String>,
    /// The sampling temperature.
    pub temperature: Option<f64>,
    /// The nucleus sampling threshold.
    pub top_p: Option<f64>,
    /// The sampling seed.
    pub seed: Option<i64>,
    /// The cap on the answer's length.
    pub max_tokens: Option<u64>,
    /// When the call ended.
    pub completed_at: Option<String>,
}

/// A value in a `model_invocation` body.
enum Field<'a> {
    Text(&'a str),
    Float(f64),
    Signed(i64),
    Unsigned(u64),
}

impl ModelInvocation {
    /// The bytes that the daemon would sign for these fields: in its order, which is not sorted,
    /// with unset fields left out.
    pub fn encode(&self) -> Vec<u8> {
        use Field::{Float, Signed, Text, Unsigned};
        let fields = [
            ("schema", Some(Text(CRUX_SCHEMA))),
            ("kind", Some(Text(Kind::ModelInvocation.as_str()))),
            ("receipt_id", Some(Text(&self.receipt_id))),
            ("tenant_id", Some(Text(&self.tenant_id))),
            ("invocation_id", Some(Text(&self.invocation_id))),
            ("actor_passport", Some(Text(&self.actor_passport))),
            ("provider", Some(Text(&self.provider))),
            ("model_id", Some(Text(&self.model_id))),
            ("prompt_hash", Some(Text(&self.prompt_hash))),
            ("started_at", Some(Text(&self.started_at))),
            ("created_at", Some(Text(&self.created_at))),
            ("model_version", self.model_version.as_deref().map(Text)),
            (
                "provider_request_id",
                self.provider_request_id.as_deref().map(Text),
            ),
            (
                "retrieval_set_hash",
                self.retrieval_set_hash.as_deref().map(Text),
            ),
            ("output_hash", self.output_hash.as_deref().map(Text)),
            ("temperature", self.temperature.map(Float)),
            ("top_p", self.top_p.map(Float)),
            ("seed", self.seed.map(Signed)),
            ("max_tokens", self.max_tokens.map(Unsigned)),
            ("completed_at", self.completed_at.as_deref().map(Text)),
        ];
        let set = fields
            .iter()
            .filter_map(|(name, field)| Some((name, field.as_ref()?)));
        let mut cbor = Writer::new();
        cbor.map(set.clone().count());
        for (name, field) in set {
            cbor.text(name);
            match *field {
                Text(text) => cbor.text(text),
                Float(number) => cbor.float(number),
                Signed(number) => cbor.put(|cbor| cbor.i64(number)),
                Unsigned(number) => cbor.put(|cbor| cbor.u64(number)),
            };
        }
        cbor.finish()
    }

    /// Takes the fields from a decoded body, which may hold others. This checks no signature.
    ///
    /// # Errors
    ///
    /// If a field is missing or of the wrong type.
    pub fn from_body(body: &Map) -> Result<Self, Error> {
        let text = |name| required_text(body, name).map(str::to_owned);
        let text_if_set = |name| optional(body, name, |value| value.as_str().map(str::to_owned));
        Ok(Self {
            receipt_id: text("receipt_id")?,
            tenant_id: text("tenant_id")?,
            invocation_id: text("invocation_id")?,
            actor_passport: text("actor_passport")?,
            provider: text("provider")?,
            model_id: text("model_id")?,
            prompt_hash: text("prompt_hash")?,
            started_at: text("started_at")?,
            created_at: text("created_at")?,
            model_version: text_if_set("model_version")?,
            provider_request_id: text_if_set("provider_request_id")?,
            retrieval_set_hash: text_if_set("retrieval_set_hash")?,
            output_hash: text_if_set("output_hash")?,
            temperature: optional(body, "temperature", Value::as_f64)?,
            top_p: optional(body, "top_p", Value::as_f64)?,
            seed: optional(body, "seed", Value::as_i64)?,
            max_tokens: optional(body, "max_tokens", Value::as_u64)?,
            completed_at: text_if_set("completed_at")?,
        })
    }
}

/// A body of any kind but [`Kind::ModelInvocation`], under the schema `cruxjev.record.body.v1`.
#[derive(Clone, Debug, PartialEq)]
pub struct OwnBody {
    /// What it records.
    pub kind: Kind,
    /// `r_` and a UUID.
    pub receipt_id: String,
    /// Whose log it belongs to.
    pub tenant_id: String,
    /// The agent or person who acted.
    pub actor_passport: String,
    /// When it was made.
    pub created_at: String,
    /// The members that follow these, in order.
    pub fields: Map,
}

impl OwnBody {
    /// The bytes to sign.
    ///
    /// # Errors
    ///
    /// If a verifier would refuse them: see [`unverified::decode`](crate::unverified::decode).
    pub fn encode(&self) -> Result<Vec<u8>, Error> {
        require(
            self.kind.schema() == OWN_SCHEMA,
            Error::InvalidField("kind"),
        )?;
        let head = [
            ("schema", OWN_SCHEMA),
            ("kind", self.kind.as_str()),
            ("receipt_id", &self.receipt_id),
            ("tenant_id", &self.tenant_id),
            ("actor_passport", &self.actor_passport),
            ("created_at", &self.created_at),
        ];
        let mut cbor = Writer::new();
        cbor.map(head.len() + self.fields.len());
        for (name, text) in head {
            require(!self.fields.contains_key(name), REPEATED_KEY)?;
            cbor.text(name).text(text);
        }
        for (name, value) in &self.fields {
            cbor.text(name).value(value, 1)?;
        }
        Ok(cbor.finish())
    }
}

/// Checks that a body is of a known schema, of a kind that the schema holds, and has that kind's fields.
pub(crate) fn check_schema(body: &Map) -> Result<Kind, Error> {
    let schema = text(body, "schema");
    if !matches!(schema, Some(CRUX_SCHEMA | OWN_SCHEMA)) {
        return Err(Error::unsupported_schema(schema));
    }
    let kind: Kind = required_text(body, "kind")?.parse()?;
    require(schema == Some(kind.schema()), Error::WrongKind(kind))?;
    if kind == Kind::ModelInvocation {
        ModelInvocation::from_body(body)?;
    } else {
        for name in ["receipt_id", "tenant_id", "actor_passport", "created_at"] {
            required_text(body, name)?;
        }
    }
    Ok(kind)
}

pub(crate) fn text<'a>(body: &'a Map, name: &str) -> Option<&'a str> {
    body.get(name)?.as_str()
}

pub(crate) fn required_text<'a>(body: &'a Map, name: &'static str) -> Result<&'a str, Error> {
    text(body, name).ok_or(Error::InvalidField(name))
}

fn optional<T>(
    body: &Map,
    name: &'static str,
    read: fn(&Value) -> Option<T>,
) -> Result<Option<T>, Error> {
    body.get(name)
        .map(|value| read(value).ok_or(Error::InvalidField(name)))
        .transpose()
}
