//! Who discharges each obligation, and the trace that lets a replay do without them.

use std::collections::BTreeMap;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use canon_hash::{Value, json};
use serde::{Deserialize, Serialize};

use crate::{Behavior, Obligation, ObligationType, Placeholders};

/// Applies one type of obligation.
pub trait Handler: Send + Sync {
    /// Returns `payload` with the obligation applied; the result is judged again. `behavior` carries
    /// that same payload, never the text from before earlier obligations.
    ///
    /// Of a `rewrite_response` handler's result only `response` is used. The result of a handler
    /// for an obligation that changes no payload is ignored.
    ///
    /// # Errors
    /// The obligation could not be applied. The action is then blocked, except that a failed
    /// `rewrite_response` leaves the response as it was.
    fn discharge(
        &self,
        obligation: &Obligation,
        behavior: &Behavior,
        payload: Value,
    ) -> Result<Value, HandlerError>;
}

/// A handler's failure. The cause goes into the Decision, so it is fixed text that cannot hold input.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("{0}")]
pub struct HandlerError(&'static str);

impl HandlerError {
    /// A failure with a short cause, such as "the endpoint did not answer".
    pub fn new(cause: &'static str) -> Self {
        Self(cause)
    }
}

/// The handler of each obligation type.
#[derive(Clone, Debug)]
pub struct Handlers {
    slots: [Slot; 7],
    recorded: Arc<[Call]>,
    pub(crate) placeholders: Placeholders,
}

#[derive(Clone)]
enum Slot {
    Missing,
    Builtin,
    Custom(Arc<dyn Handler>),
    Recorded,
}

/// What came of one obligation.
pub(crate) enum Discharged {
    /// The evaluator should apply it itself.
    Builtin,
    Returned(Value),
    Failed(String),
}

impl Handlers {
    /// Everything but `rewrite_response`, which needs a model.
    pub fn builtin() -> Self {
        Self::replaying(&Trace::default())
    }

    /// No handler that changes a payload, for callers that would run the original anyway: such an
    /// obligation then blocks. Approvals and audit signing still work.
    pub fn empty() -> Self {
        let mut handlers = Self::builtin();
        for kind in ObligationType::ALL
            .into_iter()
            .filter(|kind| kind.changes_payload())
        {
            handlers.remove(kind);
        }
        handlers
    }

    /// Handlers that behave as those of an earlier evaluation did, without calling anything.
    pub fn replaying(trace: &Trace) -> Self {
        let slots = ObligationType::ALL.map(|kind| {
            match trace
                .handlers
                .get(&kind)
                .copied()
                .unwrap_or(Source::usual(kind))
            {
                Source::Missing => Slot::Missing,
                Source::Builtin => Slot::Builtin,
                Source::Custom => Slot::Recorded,
            }
        });
        Self {
            slots,
            recorded: trace.calls.as_slice().into(),
            placeholders: Placeholders {
                secret: None,
                values: trace.placeholders.clone(),
            },
        }
    }

    /// The same, for a Behavior whose session has these placeholders.
    #[must_use]
    pub fn with_placeholders(self, placeholders: Placeholders) -> Self {
        Self {
            placeholders,
            ..self
        }
    }

    /// The same, making placeholders with the `secret` that [`Placeholders::recall`] was given. A
    /// replay needs this, since no trace holds the secret.
    #[must_use]
    pub fn with_secret(mut self, secret: Option<[u8; 32]>) -> Self {
        self.placeholders.secret = secret;
        self
    }

    /// Whether obligations of this type can be applied at all.
    pub(crate) fn can_apply(&self, kind: ObligationType) -> bool {
        !matches!(self.slots.get(kind as usize), None | Some(Slot::Missing))
    }

    /// Sets the handler of one type.
    pub fn register(&mut self, kind: ObligationType, handler: impl Handler + 'static) -> &mut Self {
        self.set(kind, Slot::Custom(Arc::new(handler)))
    }

    /// Leaves one type without a handler.
    pub fn remove(&mut self, kind: ObligationType) -> &mut Self {
        self.set(kind, Slot::Missing)
    }

    fn set(&mut self, kind: ObligationType, slot: Slot) -> &mut Self {
        if let Some(place) = self.slots.get_mut(kind as usize) {
            *place = slot;
        }
        self
    }

    pub(crate) fn journal(&self) -> Journal {
        Journal {
            sources: self.slots.each_ref().map(Slot::source),
            calls: Vec::new(),
            unobserved: Vec::new(),
        }
    }

    pub(crate) fn discharge(
        &self,
        obligation: &Obligation,
        behavior: &Behavior,
        journal: &mut Journal,
    ) -> Discharged {
        let kind = obligation.kind();
        let handler = match self.slots.get(kind as usize) {
            None | Some(Slot::Missing) => {
                return Discharged::Failed("no handler is registered".to_owned());
            }
            Some(Slot::Builtin) => return Discharged::Builtin,
            Some(Slot::Custom(handler)) => Some(handler),
            Some(Slot::Recorded) => None,
        };
        let request =
            crate::policy::sha256(&json!([signature(obligation), behavior.payload()]).to_string());
        let result = match handler {
            Some(handler) => call(handler.as_ref(), obligation, behavior),
            None => match self.recorded.iter().find(|call| call.request == request) {
                Some(call) => call.result.clone(),
                None => {
                    journal.unobserved.push(kind);
                    Err("the handler's result was not recorded".to_owned())
                }
            },
        };
        journal.calls.push(Call {
            request,
            result: result.clone(),
        });
        result.map_or_else(Discharged::Failed, Discharged::Returned)
    }
}

fn call(
    handler: &dyn Handler,
    obligation: &Obligation,
    behavior: &Behavior,
) -> Result<Value, String> {
    let discharge = || handler.discharge(obligation, behavior, behavior.payload().clone());
    let result = catch_unwind(AssertUnwindSafe(discharge));
    result
        .unwrap_or(Err(HandlerError("the handler panicked")))
        .map_err(|error| error.to_string())
}

/// What an obligation asks for, whichever rule of whichever policy asks.
pub(crate) fn signature(obligation: &Obligation) -> Value {
    let request = match obligation {
        Obligation::Redact { types, except, .. } => json!([&types[..], except].concat().join(",")),
        Obligation::RedactToolArg {
            arg,
            pattern,
            replacement,
            ..
        } => json!([arg, pattern, replacement]),
        Obligation::RouteToModel { model, .. } => json!(model),
        Obligation::RequireApproval { tier, .. } => json!(tier.as_str()),
        Obligation::RewriteResponse { criterion, .. } => json!(criterion),
        Obligation::FilterTools { allow, deny, .. } => json!([allow.join("\n"), deny.join("\n")]),
        Obligation::RequiresAuditSigning { .. } => Value::Null,
    };
    json!([obligation.kind().as_str(), request])
}

impl Slot {
    fn source(&self) -> Source {
        match self {
            Self::Missing => Source::Missing,
            Self::Builtin => Source::Builtin,
            Self::Custom(_) | Self::Recorded => Source::Custom,
        }
    }
}

impl fmt::Debug for Slot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.source().fmt(f)
    }
}

/// How the handlers differed from the built-in ones, and what they returned. It can hold payloads:
/// keep it as secret as the input.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Trace {
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    handlers: BTreeMap<ObligationType, Source>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    calls: Vec<Call>,
    /// The values that the session gave for placeholders.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    placeholders: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Source {
    Missing,
    Builtin,
    Custom,
}

impl Source {
    fn usual(kind: ObligationType) -> Self {
        if kind == ObligationType::RewriteResponse {
            Self::Missing
        } else {
            Self::Builtin
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Call {
    /// A digest of the obligation and the payload that the handler was given.
    request: String,
    result: Result<Value, String>,
}

/// A [`Trace`] in the making, which costs nothing while only built-in handlers run.
#[derive(Clone, Debug)]
pub(crate) struct Journal {
    sources: [Source; 7],
    calls: Vec<Call>,
    pub(crate) unobserved: Vec<ObligationType>,
}

impl Journal {
    pub(crate) fn trace(&self, placeholders: &Placeholders) -> Trace {
        let sources = ObligationType::ALL.into_iter().zip(self.sources);
        let handlers = sources
            .filter(|(kind, source)| *source != Source::usual(*kind))
            .collect();
        Trace {
            handlers,
            calls: self.calls.clone(),
            placeholders: placeholders.values.clone(),
        }
    }
}
