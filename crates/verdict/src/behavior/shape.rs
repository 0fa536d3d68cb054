//! The fields of a Behavior and of each type's payload.

use canon_hash::{Map, Value};

use super::{Behavior, BehaviorError, BehaviorKind, Phase};
use crate::policy::ToolFilter;
use crate::text::{is_hidden, is_invisible, label, suggest};

struct Field {
    path: &'static str,
    form: Form,
    required: bool,
}

#[derive(Clone, Copy)]
enum Form {
    Type,
    Phase,
    Id,
    Path,
    Text,
    Object,
    Array,
    Flag,
}

const fn required(path: &'static str, form: Form) -> Field {
    Field {
        path,
        form,
        required: true,
    }
}

const fn optional(path: &'static str, form: Form) -> Field {
    Field {
        path,
        form,
        required: false,
    }
}

const TYPE: Field = required("type", Form::Type);
const PAYLOAD: Field = required("payload", Form::Object);
const ENVELOPE: [Field; 13] = [
    TYPE,
    required("agent_id", Form::Id),
    optional("phase", Form::Phase),
    optional("session_id", Form::Id),
    optional("behavior_id", Form::Id),
    optional("pipeline_id", Form::Id),
    optional("cwd", Form::Path),
    optional("audience", Form::Id),
    optional("traceparent", Form::Id),
    optional("definition_changed", Form::Flag),
    optional("org_id", Form::Id),
    optional("correlation_id", Form::Id),
    optional("enforcement", Form::Object),
];

#[cfg(feature = "schema")]
impl schemars::JsonSchema for Behavior {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Behavior".into()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        let fields = || ENVELOPE.iter().chain([&PAYLOAD]);
        let required: Vec<_> = fields()
            .filter(|it| it.required)
            .map(|it| it.path)
            .collect();
        let mut properties = schemars::json_schema!({});
        for field in fields() {
            let schema = match field.form {
                Form::Type => generator.subschema_for::<BehaviorKind>(),
                Form::Phase => generator.subschema_for::<Phase>(),
                Form::Id | Form::Path | Form::Text => generator.subschema_for::<String>(),
                Form::Object => generator.subschema_for::<Map>(),
                Form::Array => generator.subschema_for::<Vec<Value>>(),
                Form::Flag => generator.subschema_for::<bool>(),
            };
            properties.insert(field.path.into(), schema.into());
        }
        schemars::json_schema!({"type": "object", "required": required, "properties": properties})
    }
}

/// A payload may hold other members too; detectors and conditions see them.
const fn payload_fields(kind: BehaviorKind) -> &'static [Field] {
    use Form::{Array, Id, Object, Text};
    match kind {
        BehaviorKind::ToolCall => {
            const {
                &[
                    required("payload.tool", Id),
                    optional("payload.args", Object),
                    optional("payload.server", Id),
                ]
            }
        }
        BehaviorKind::LlmCall => {
            const {
                &[
                    optional("payload.model", Id),
                    optional("payload.prompt", Text),
                    optional("payload.messages", Array),
                    optional("payload.tools", Array),
                    optional("payload.sampling", Object),
                ]
            }
        }
        BehaviorKind::SystemOfRecordWrite => {
            const {
                &[
                    required("payload.target", Id),
                    required("payload.field", Id),
                ]
            }
        }
        BehaviorKind::StateTransition => {
            const {
                &[
                    optional("payload.from", Id),
                    required("payload.to", Id),
                    optional("payload.trigger", Text),
                ]
            }
        }
        BehaviorKind::CodeExec => {
            const {
                &[
                    required("payload.runtime", Id),
                    optional("payload.source", Text),
                    optional("payload.command_hash", Id),
                ]
            }
        }
        BehaviorKind::CredentialAccess => {
            const {
                &[
                    required("payload.provider", Id),
                    optional("payload.scope", Id),
                    optional("payload.secret_ref", Text),
                ]
            }
        }
        BehaviorKind::PromptSubmit => const { &[required("payload.prompt", Text)] },
    }
}

pub(super) fn check_envelope(envelope: &Map) -> Result<(BehaviorKind, Phase), BehaviorError> {
    let known = || ENVELOPE.iter().chain([&PAYLOAD]).map(|field| field.path);
    match envelope
        .keys()
        .find(|name| known().all(|known| known != *name))
    {
        Some(name) if name == "subject" => return Err(BehaviorError::SubjectSupplied),
        Some(name) => {
            let suggestion = suggest(name, known());
            return Err(BehaviorError::UnknownField {
                field: label(name),
                suggestion,
            });
        }
        None => {}
    }
    for field in &ENVELOPE {
        field.check(envelope.get(field.path))?;
    }
    let text = |name: &str| envelope.get(name).and_then(Value::as_str);
    let kind = text("type")
        .and_then(BehaviorKind::named)
        .ok_or(TYPE.missing())?;
    Ok((
        kind,
        if text("phase") == Some("post") {
            Phase::Post
        } else {
            Phase::Pre
        },
    ))
}

pub(super) fn check_payload(
    kind: BehaviorKind,
    phase: Phase,
    payload: &Value,
) -> Result<(), BehaviorError> {
    PAYLOAD.check(Some(payload))?;
    for field in payload_fields(kind) {
        field.check(payload.get(field.path.trim_start_matches("payload.")))?;
    }
    if phase == Phase::Post && payload.get("response").is_none() {
        let expected = "the result to judge, as any JSON value";
        return Err(BehaviorError::Missing {
            field: "payload.response",
            expected,
        });
    }
    Ok(())
}

/// Rules match names exactly, while an executor may trim one and a person cannot see the difference.
pub(super) fn check_names(behavior: &Behavior) -> Result<(), BehaviorError> {
    let check = |field, name: &str| {
        if name.trim() == name && !name.contains(is_invisible) {
            return Ok(());
        }
        let expected = "free of invisible characters, and of spaces at either end of a name";
        Err(BehaviorError::Invalid { field, expected })
    };
    check("agent_id", behavior.agent_id())?;
    let payload = behavior.payload();
    for field in payload_fields(behavior.kind()) {
        let value = payload.get(field.path.trim_start_matches("payload."));
        if let (Form::Id, Some(name)) = (field.form, value.and_then(Value::as_str)) {
            check(field.path, name)?;
        }
    }
    if behavior.kind() != BehaviorKind::LlmCall {
        return Ok(());
    }
    let lists = ToolFilter::LISTS.into_iter();
    let offered = lists.filter_map(|list| payload.get(list)?.as_array());
    let mut names = offered.flatten().flat_map(ToolFilter::names);
    names.try_for_each(|name| check("payload.tools", name))
}

impl Field {
    fn check(&self, value: Option<&Value>) -> Result<(), BehaviorError> {
        let blank = |value: &Value| matches!(self.form, Form::Id) && value.as_str() == Some("");
        match value.filter(|value| !value.is_null() && !blank(value)) {
            None if self.required => Err(self.missing()),
            Some(value) if !self.form.accepts(value) => Err(BehaviorError::Invalid {
                field: self.path,
                expected: self.form.describe(),
            }),
            _ => Ok(()),
        }
    }

    fn missing(&self) -> BehaviorError {
        BehaviorError::Missing {
            field: self.path,
            expected: self.form.describe(),
        }
    }
}

impl Form {
    fn accepts(self, value: &Value) -> bool {
        let text = value.as_str();
        match self {
            Self::Type => text.and_then(BehaviorKind::named).is_some(),
            Self::Phase => matches!(text, Some("pre" | "post")),
            Self::Id => text.is_some_and(|id| id.len() <= 256 && !id.contains(is_hidden)),
            Self::Path => {
                text.is_some_and(|path| path.len() <= 4096 && !path.contains(char::is_control))
            }
            Self::Text => text.is_some(),
            Self::Object => value.as_object().is_some(),
            Self::Array => value.as_array().is_some(),
            Self::Flag => value.as_bool().is_some(),
        }
    }

    fn describe(self) -> &'static str {
        match self {
            Self::Type => {
                "one of TOOL_CALL, LLM_CALL, SYSTEM_OF_RECORD_WRITE, STATE_TRANSITION, CODE_EXEC, \
                 CREDENTIAL_ACCESS and PROMPT_SUBMIT"
            }
            Self::Phase => "\"pre\" or \"post\"",
            Self::Id => "a string of at most 256 bytes with no control characters",
            Self::Path => "a string of at most 4096 bytes with no control characters",
            Self::Text => "a string",
            Self::Object => "an object",
            Self::Array => "an array",
            Self::Flag => "true or false",
        }
    }
}
