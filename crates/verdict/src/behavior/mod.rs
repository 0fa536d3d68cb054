//! One action that an agent wants to take, or the result of one.

mod build;
mod error;
mod shape;
mod trace_context;

use std::fmt;
use std::sync::Arc;

use canon_hash::{Map, Value};
use serde::{Deserialize, Serialize};

pub use error::BehaviorError;

/// A validated action or result. Cloning is cheap, and `Debug` leaves out the payload.
///
/// ```
/// use canon_hash::json;
/// use verdict::{Behavior, Phase};
///
/// let call = Behavior::tool_call("support-bot", "refund", json!({"amount": 20}))?
///     .with_session("ticket-7")?;
/// assert_eq!(call.with_response(json!("done"))?.phase(), Phase::Post);
/// # Ok::<(), verdict::BehaviorError>(())
/// ```
///
/// Deserializing makes the checks of [`Behavior::from_value`].
#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "Value", into = "Value")]
pub struct Behavior(Arc<Parts>);

struct Parts {
    kind: BehaviorKind,
    phase: Phase,
    /// The tool or model, kept apart because every evaluation reads it.
    name: Option<String>,
    /// Every top-level member but the payload.
    envelope: Map,
    payload: Value,
}

impl Behavior {
    /// Reads a Behavior from JSON. A leading byte order mark is ignored.
    ///
    /// # Errors
    /// The text is not JSON, repeats a key, or fails [`Behavior::from_value`].
    pub fn parse(json: &[u8]) -> Result<Self, BehaviorError> {
        Self::parse_kept(json).and_then(Self::with_plain_names)
    }

    /// Reads a Behavior that was judged before, to replay it. Its names are taken as they were
    /// then, with any stray spaces or invisible characters, so never use this for a new action.
    ///
    /// # Errors
    /// Otherwise as [`Behavior::parse`].
    pub fn parse_kept(json: &[u8]) -> Result<Self, BehaviorError> {
        let json = json.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(json);
        Self::from_fields(canon_hash::parse_strict(json).map_err(BehaviorError::Json)?)
    }

    /// Validates a Behavior.
    ///
    /// # Errors
    /// A field is unknown, missing, ill-typed, too long or holds control characters, or a name has
    /// a space at either end or an invisible character.
    pub fn from_value(value: Value) -> Result<Self, BehaviorError> {
        Self::from_fields(value).and_then(Self::with_plain_names)
    }

    fn with_plain_names(self) -> Result<Self, BehaviorError> {
        shape::check_names(&self).map(|()| self)
    }

    fn from_fields(value: Value) -> Result<Self, BehaviorError> {
        let Value::Object(mut envelope) = value else {
            return Err(BehaviorError::NotAnObject);
        };
        let payload = envelope.remove("payload");
        let (kind, phase) = shape::check_envelope(&envelope)?;
        let payload = payload.unwrap_or_default();
        shape::check_payload(kind, phase, &payload)?;
        Ok(Self::assemble(kind, phase, envelope, payload))
    }

    fn assemble(kind: BehaviorKind, phase: Phase, envelope: Map, payload: Value) -> Self {
        let name = match kind {
            BehaviorKind::ToolCall => text(payload.get("tool")),
            BehaviorKind::LlmCall => text(payload.get("model")),
            _ => None,
        };
        let name = name.map(str::to_owned);
        Self(Arc::new(Parts {
            kind,
            phase,
            name,
            envelope,
            payload,
        }))
    }

    /// The same Behavior with another payload.
    ///
    /// # Errors
    /// The payload does not fit the Behavior's type and phase.
    pub fn with_payload(&self, payload: Value) -> Result<Self, BehaviorError> {
        shape::check_payload(self.kind(), self.phase(), &payload)?;
        Ok(Self::assemble(
            self.kind(),
            self.phase(),
            self.0.envelope.clone(),
            payload,
        ))
    }

    /// The payload with one member added or replaced.
    pub(crate) fn payload_with(&self, member: &str, value: Value) -> Value {
        let mut payload = self.payload().as_object().cloned().unwrap_or_default();
        payload.insert(member.to_owned(), value);
        Value::Object(payload)
    }

    /// The Behavior as a model may see it. Redaction of a result covers only `response`, so the
    /// arguments or prompt beside it are left out.
    pub(crate) fn redacted_part(&self) -> Self {
        if self.phase() == Phase::Pre {
            return self.clone();
        }
        let mut payload = Map::new();
        for (member, name) in [("tool", self.tool()), ("model", self.model())] {
            payload.extend(name.map(|name| (member.to_owned(), crate::text::label(name).into())));
        }
        payload.extend(
            self.payload()
                .get("response")
                .map(|it| ("response".to_owned(), it.clone())),
        );
        Self::assemble(
            self.kind(),
            self.phase(),
            self.0.envelope.clone(),
            Value::Object(payload),
        )
    }

    /// The same Behavior in the phase before the action, to ask which rules selected it then.
    pub(crate) fn as_call(&self) -> Self {
        let Parts {
            kind,
            envelope,
            payload,
            ..
        } = &*self.0;
        Self::assemble(*kind, Phase::Pre, envelope.clone(), payload.clone())
    }

    /// The Behavior as JSON that [`Behavior::from_value`] accepts.
    pub fn to_value(&self) -> Value {
        let mut members = self.0.envelope.clone();
        members.insert("payload".to_owned(), self.0.payload.clone());
        Value::Object(members)
    }

    /// The `type` field.
    pub fn kind(&self) -> BehaviorKind {
        self.0.kind
    }

    /// Whether this precedes the action or carries its result.
    pub fn phase(&self) -> Phase {
        self.0.phase
    }

    /// Who is acting.
    pub fn agent_id(&self) -> &str {
        self.member("agent_id").unwrap_or_default()
    }

    /// The conversation that the action belongs to.
    pub fn session_id(&self) -> Option<&str> {
        self.member("session_id")
    }

    /// The caller's id for this submission.
    pub fn behavior_id(&self) -> Option<&str> {
        self.member("behavior_id")
    }

    /// The caller's id for the run that this submission is part of.
    pub fn pipeline_id(&self) -> Option<&str> {
        self.member("pipeline_id")
    }

    /// The folder that relative paths start from.
    pub fn cwd(&self) -> Option<&str> {
        self.member("cwd")
    }

    /// The executor that a mandate should be addressed to.
    pub fn audience(&self) -> Option<&str> {
        self.member("audience")
    }

    /// The action itself: always a JSON object.
    pub fn payload(&self) -> &Value {
        &self.0.payload
    }

    /// The tool of a `TOOL_CALL`.
    pub fn tool(&self) -> Option<&str> {
        self.0
            .name
            .as_deref()
            .filter(|_| self.kind() == BehaviorKind::ToolCall)
    }

    /// The model of an `LLM_CALL`.
    pub fn model(&self) -> Option<&str> {
        self.0
            .name
            .as_deref()
            .filter(|_| self.kind() == BehaviorKind::LlmCall)
    }

    /// The arguments of a `TOOL_CALL`, if it has any.
    pub(crate) fn args(&self) -> Option<&Map> {
        self.tool().and(self.payload().get("args")?.as_object())
    }

    /// Whether TapPass's SDK named an argument by its position, which hides it from rules.
    pub(crate) fn has_positional_args(&self) -> bool {
        let mut names = self.args().into_iter().flat_map(|args| args.keys());
        names.any(|name| name.strip_prefix("_arg").is_some_and(is_number))
    }

    /// Whether TapPass's SDK cut an argument short: the tool gets text that no rule has seen.
    pub(crate) fn has_truncated_args(&self) -> bool {
        let values = self.args().into_iter().flat_map(|args| args.values());
        values.filter_map(Value::as_str).any(is_truncated)
    }

    /// What an approval is for: the bytes to put through a keyed hash. They cover the agent, type,
    /// phase, whole payload, `cwd`, audience and policy, whatever the order of keys.
    pub fn fingerprint_material(&self, policy_hash: &str) -> Vec<u8> {
        let before = [
            "cruxjev.fingerprint.v1",
            self.agent_id(),
            self.kind().as_str(),
            self.phase().as_str(),
        ];
        let [version, agent, kind, phase] = before.map(Value::from);
        let [cwd, audience, policy] =
            [self.cwd(), self.audience(), Some(policy_hash)].map(Value::from);
        let payload = Sorted(self.payload());
        format!("[{version},{agent},{kind},{phase},{payload},{cwd},{audience},{policy}]").into()
    }

    /// Whether the MCP gate found that the tool's definition is not the accepted one.
    pub(crate) fn definition_changed(&self) -> bool {
        (self.0.envelope.get("definition_changed")).is_some_and(|flag| *flag == true)
    }

    fn member(&self, name: &str) -> Option<&str> {
        text(self.0.envelope.get(name))
    }
}

impl TryFrom<Value> for Behavior {
    type Error = BehaviorError;

    fn try_from(value: Value) -> Result<Self, BehaviorError> {
        Self::from_value(value)
    }
}

impl From<Behavior> for Value {
    fn from(behavior: Behavior) -> Self {
        behavior.to_value()
    }
}

impl fmt::Debug for Behavior {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut shown = f.debug_struct("Behavior");
        shown
            .field("kind", &self.kind())
            .field("phase", &self.phase())
            .finish_non_exhaustive()
    }
}

/// What sort of action a Behavior is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[non_exhaustive]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub enum BehaviorKind {
    /// A call of a tool.
    ToolCall,
    /// A request to a language model.
    LlmCall,
    /// A change to one field of a business record.
    SystemOfRecordWrite,
    /// A step in a workflow.
    StateTransition,
    /// Running code.
    CodeExec,
    /// Reading or writing a credential.
    CredentialAccess,
    /// A user's prompt on its way to the agent.
    PromptSubmit,
}

impl BehaviorKind {
    pub(crate) const ALL: [Self; 7] = [
        Self::ToolCall,
        Self::LlmCall,
        Self::SystemOfRecordWrite,
        Self::StateTransition,
        Self::CodeExec,
        Self::CredentialAccess,
        Self::PromptSubmit,
    ];

    /// The spelling in JSON, such as `TOOL_CALL`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::ToolCall => "TOOL_CALL",
            Self::LlmCall => "LLM_CALL",
            Self::SystemOfRecordWrite => "SYSTEM_OF_RECORD_WRITE",
            Self::StateTransition => "STATE_TRANSITION",
            Self::CodeExec => "CODE_EXEC",
            Self::CredentialAccess => "CREDENTIAL_ACCESS",
            Self::PromptSubmit => "PROMPT_SUBMIT",
        }
    }

    pub(crate) fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.as_str() == name)
    }
}

/// When a Behavior is judged.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub enum Phase {
    /// Before the action runs.
    Pre,
    /// After it ran, before the agent sees `payload.response`.
    Post,
}

impl Phase {
    /// `pre` or `post`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Pre => "pre",
            Self::Post => "post",
        }
    }
}

/// Clients spell "none" as an absent member, `null` or `""`.
pub(crate) fn text(value: Option<&Value>) -> Option<&str> {
    value?.as_str().filter(|text| !text.is_empty())
}

/// Whether `text` ends as TapPass's SDK ends a string that it cut: `… [12345 chars]`.
pub(crate) fn is_truncated(text: &str) -> bool {
    let marker = text
        .strip_suffix(" chars]")
        .and_then(|rest| rest.rsplit_once("… ["));
    marker.is_some_and(|(_, length)| is_number(length))
}

fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Shows a value with the keys of every object in order, without copying it.
pub(crate) struct Sorted<'a>(pub(crate) &'a Value);

impl fmt::Display for Sorted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let comma = |index| if index == 0 { "" } else { "," };
        match self.0 {
            Value::Array(items) => {
                f.write_str("[")?;
                for (index, item) in items.iter().enumerate() {
                    f.write_str(comma(index))?;
                    Sorted(item).fmt(f)?;
                }
                f.write_str("]")
            }
            Value::Object(members) => {
                let mut members: Vec<_> = members.iter().collect();
                members.sort_unstable_by_key(|(key, _)| *key);
                f.write_str("{")?;
                for (index, (key, member)) in members.into_iter().enumerate() {
                    write!(f, "{}{}:", comma(index), Value::from(key.as_str()))?;
                    Sorted(member).fmt(f)?;
                }
                f.write_str("}")
            }
            scalar => scalar.fmt(f),
        }
    }
}
