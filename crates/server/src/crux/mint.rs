use canon_hash::Value;
use decide::labels;
use diagnostic::{Error, ErrorKind};
use home::record::{new_receipt_id, whole};
use home::{TENANT, clock};
use receipt::{Kind, ModelInvocation};
use serde::{Deserialize, Serialize};

use super::CallerView;

const MAX_TEXT_BYTES: usize = 256;

/// A caller's claims about one model call. No other member reaches the log, which never forgets.
#[derive(Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub(crate) struct ReceiptDraft {
    #[serde(rename = "kind")]
    _kind: ModelKind,
    receipt_id: Option<Text>,
    invocation_id: Text,
    session_id: Option<Line>,
    provider: Option<Text>,
    model_id: Option<Text>,
    model: Option<Text>,
    // The provider chose these two, so they are masked: a refusal would lose an answer that is paid for.
    model_version: Option<Line>,
    provider_request_id: Option<Line>,
    prompt_hash: Text,
    retrieval_set_hash: Option<Text>,
    output_hash: Option<Text>,
    output_digest: Option<Text>,
    temperature: Option<f64>,
    top_p: Option<f64>,
    seed: Option<i64>,
    max_tokens: Option<u64>,
    started_at: Option<Text>,
    created_at: Option<Text>,
    completed_at: Option<Text>,
    ended_at: Option<Text>,
}

/// The only kind that can be minted.
#[derive(Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
enum ModelKind {
    ModelInvocation,
}

#[derive(Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub(crate) struct Minted {
    receipt_id: String,
    kind: &'static str,
    body_hash: String,
    signature_hex: String,
    observation_id: String,
    signed_by: String,
}

/// One line of at most 256 bytes.
#[derive(Deserialize)]
#[serde(try_from = "String")]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
struct Line(String);

/// A line that holds nothing plainly private. Whatever else the detectors find in it is masked.
#[derive(Deserialize)]
#[serde(try_from = "Line")]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
struct Text(String);

impl ReceiptDraft {
    /// Reads a draft.
    ///
    /// # Errors
    /// Its kind is not `model_invocation` (`unknown_kind`), or a field is missing, malformed, or
    /// holds PII or a secret.
    pub(crate) fn from_value(draft: Value) -> Result<Self, Error> {
        if draft.get("kind").and_then(Value::as_str) != Some(Kind::ModelInvocation.as_str()) {
            let message = "only a model_invocation receipt can be minted";
            return Err(Error::new(
                ErrorKind::Unprocessable,
                "unknown_kind",
                message,
            ));
        }
        let draft: Self = canon_hash::from_value(draft)?;
        let is_id = |id: &Text| {
            let plain = |byte: u8| byte.is_ascii_alphanumeric() || b"._:-".contains(&byte);
            id.0.starts_with(|first: char| first.is_ascii_alphanumeric()) && id.0.bytes().all(plain)
        };
        let problem = if draft.invocation_id.0.trim().is_empty() {
            "invocation_id is blank"
        } else if draft.prompt_hash.0.trim().is_empty() {
            "prompt_hash is blank"
        } else if !draft.receipt_id.iter().all(is_id) {
            "receipt_id must be a letter or digit, then letters, digits and . _ : -"
        } else if !draft
            .receipt_id
            .iter()
            .all(|id| labels::is_public("receipt_id", &id.0))
        {
            "receipt_id holds an IP address or a number that may be PII"
        } else {
            return Ok(draft);
        };
        Err(Error::invalid("bad_field", problem))
    }

    fn into_body(self, actor: String, now: String) -> ModelInvocation {
        let text = |field, text: Option<Text>| text.map(|it| labels::masked(field, &it.0));
        let line = |field, line: Option<Line>| line.map(|it| labels::masked(field, &it.0));
        let or_unknown = |field, name| text(field, name).unwrap_or_else(|| "unknown".into());
        let created_at = text("created_at", self.created_at).unwrap_or(now);
        ModelInvocation {
            receipt_id: (self.receipt_id.map(|id| id.0)).unwrap_or_else(new_receipt_id),
            tenant_id: TENANT.into(),
            invocation_id: labels::masked("invocation_id", &self.invocation_id.0),
            actor_passport: actor,
            provider: or_unknown("provider", self.provider),
            model_id: or_unknown("model_id", self.model_id.or(self.model)),
            prompt_hash: labels::masked("prompt_hash", &self.prompt_hash.0),
            started_at: text("started_at", self.started_at).unwrap_or_else(|| created_at.clone()),
            created_at,
            model_version: line("model_version", self.model_version),
            provider_request_id: line("provider_request_id", self.provider_request_id),
            retrieval_set_hash: text("retrieval_set_hash", self.retrieval_set_hash),
            output_hash: text("output_hash", self.output_hash.or(self.output_digest)),
            temperature: self.temperature,
            top_p: self.top_p,
            seed: self.seed,
            max_tokens: self.max_tokens,
            completed_at: text("completed_at", self.completed_at.or(self.ended_at)),
            ..ModelInvocation::default()
        }
    }
}

impl TryFrom<String> for Line {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let fits = text.len() <= MAX_TEXT_BYTES && !text.contains(char::is_control);
        fits.then_some(Self(text))
            .ok_or("must be at most 256 bytes, with no control characters")
    }
}

impl TryFrom<Line> for Text {
    type Error = &'static str;

    fn try_from(Line(text): Line) -> Result<Self, Self::Error> {
        labels::check(&text).map(|()| Self(text))
    }
}

impl CallerView<'_> {
    /// Signs a draft in the caller's name, and returns Crux's reply.
    ///
    /// # Errors
    /// Its id is taken (`receipt_id_conflict`), or the ledger cannot be written.
    pub(crate) fn mint(&self, mut draft: ReceiptDraft) -> Result<Minted, Error> {
        let record = self.home.write(|writer, keychain| {
            let now = self.home.now();
            let session = draft.session_id.take().map(|id| keychain.label(&id.0));
            let body = draft.into_body(keychain.label(&self.caller.name), clock::seconds(now));
            let body = body.encode().map_err(home::record::unencodable)?;
            Ok(writer.append(body, session.as_deref(), now)?)
        })?;
        let record = &whole(&record)?;
        let payload = &record["payload"];
        let signature = &payload["sig"];
        let text = |member: &Value| canon_hash::from_value(member.clone());
        Ok(Minted {
            receipt_id: text(&payload["receipt_id"])?,
            kind: Kind::ModelInvocation.as_str(),
            body_hash: text(&payload["body_hash"])?,
            signature_hex: text(&signature["signature_hex"])?,
            observation_id: text(&record["observation_id"])?,
            signed_by: text(&signature["key_id"])?,
        })
    }
}
