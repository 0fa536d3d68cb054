//! Writing a typed body as CBOR, and reading one from decoded members.

use canon_hash::{Map, Value};
use jiff::Timestamp;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::require;
use crate::kind::{CRUX_SCHEMA, OWN_SCHEMA};
use crate::{Content, Error, GovernDecision, Kind, ModelInvocation, Outcome, unverified};

/// What a record says. It is evidence only if it came from [`Receipt::body`](crate::Receipt::body).
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Body {
    /// `r_` and a UUID.
    pub receipt_id: String,
    /// Whose log it belongs to.
    pub tenant_id: String,
    /// The agent or person who acted.
    pub actor_passport: String,
    /// When it was made. In a model receipt this is the caller's claim, and may be any text.
    pub created_at: String,
    /// The members of its kind.
    #[serde(flatten)]
    pub content: Content,
}

impl Body {
    /// Reads decoded members, and ignores those that it does not know. This checks no signature.
    ///
    /// # Errors
    ///
    /// If the schema or kind is unknown, or a member is missing or of the wrong type.
    pub fn from_members(members: &Map) -> Result<Self, Error> {
        let text = |name| required_text(members, name).map(str::to_owned);
        Ok(Self {
            content: match check_schema(members)? {
                Kind::ModelInvocation => Content::ModelInvocation(read(members)?),
                Kind::GovernDecision => Content::GovernDecision(read(members)?),
                Kind::ApprovalGrant => Content::ApprovalGrant(read(members)?),
                Kind::ApprovalDenial => Content::ApprovalDenial(read(members)?),
                Kind::ApprovalCancellation => Content::ApprovalCancellation(read(members)?),
                Kind::KeyRotation => Content::KeyRotation(read(members)?),
                Kind::Erasure => Content::Erasure(read(members)?),
                Kind::TokenCreation => Content::TokenCreation(read(members)?),
                Kind::TokenRevocation => Content::TokenRevocation(read(members)?),
                Kind::PasskeyEnrollment => Content::PasskeyEnrollment(read(members)?),
                Kind::PasskeyRemoval => Content::PasskeyRemoval(read(members)?),
                Kind::ToolDefinition => Content::ToolDefinition(read(members)?),
            },
            receipt_id: text("receipt_id")?,
            tenant_id: text("tenant_id")?,
            actor_passport: text("actor_passport")?,
            created_at: text("created_at")?,
        })
    }

    /// The Decision, if this is the record of one.
    pub fn decision(&self) -> Option<&GovernDecision> {
        match &self.content {
            Content::GovernDecision(decision) => Some(decision),
            _ => None,
        }
    }

    /// Who approved, if this is a grant or the allow that spent one.
    pub fn approver(&self) -> Option<&str> {
        match &self.content {
            Content::ApprovalGrant(_) => Some(&self.actor_passport),
            Content::GovernDecision(it) if it.outcome == Outcome::Allow => {
                it.approval.as_ref()?.decided_by.as_deref()
            }
            _ => None,
        }
    }

    /// `created_at` as a time.
    ///
    /// # Errors
    ///
    /// If it is not one.
    pub fn time(&self) -> Result<Timestamp, Error> {
        self.created_at.parse().map_err(|_| invalid("created_at"))
    }

    /// The bytes to sign.
    ///
    /// # Errors
    ///
    /// If a verifier would refuse them, or this is a model receipt, which
    /// [`ModelInvocation::encode`] writes in Crux's own layout.
    pub fn encode(&self) -> Result<Vec<u8>, Error> {
        unverified::encode(&self.members()?)
    }

    pub(crate) fn members(&self) -> Result<Map, Error> {
        let kind = self.content.kind();
        require(kind != Kind::ModelInvocation, Error::WrongKind(kind))?;
        write(kind, self)
    }
}

impl ModelInvocation {
    /// The bytes that a Crux daemon would sign for these fields.
    ///
    /// # Errors
    ///
    /// If a number is not finite.
    pub fn encode(&self) -> Result<Vec<u8>, Error> {
        unverified::encode(&write(Kind::ModelInvocation, self)?)
    }
}

/// The schema and kind, then each field that is set.
fn write(kind: Kind, fields: &impl Serialize) -> Result<Map, Error> {
    let mut members = Map::with_capacity(32);
    members.insert("schema".into(), kind.schema().into());
    members.insert("kind".into(), kind.as_str().into());
    if let Value::Object(fields) = canon_hash::to_value(fields)? {
        members.extend(fields.into_iter().filter(|(_, value)| !value.is_null()));
    }
    Ok(members)
}

pub(crate) fn read<T: Serialize + DeserializeOwned>(members: &Map) -> Result<T, Error> {
    let fields = canon_hash::from_value(members.clone().into()).map_err(|error| match error {
        canon_hash::Error::Shape { path, .. } if !path.is_empty() => invalid(&path),
        // Serde says "missing field `name`".
        error => invalid(error.to_string().split('`').nth(1).unwrap_or("kind")),
    })?;
    // Serde reads null as `None`, but the format leaves an unset member out.
    if members.values().any(Value::is_null)
        && let Value::Object(known) = canon_hash::to_value(&fields)?
        && let Some(name) = known
            .keys()
            .find(|name| members.get(*name) == Some(&Value::Null))
    {
        return Err(invalid(name));
    }
    Ok(fields)
}

/// Checks what a verifier must: a known schema, a kind of that schema, and the required members.
pub(crate) fn check_schema(body: &Map) -> Result<Kind, Error> {
    let schema = text(body, "schema");
    if !matches!(schema, Some(CRUX_SCHEMA | OWN_SCHEMA)) {
        return Err(Error::unsupported_schema(schema));
    }
    let kind: Kind = required_text(body, "kind")?.parse()?;
    require(schema == Some(kind.schema()), Error::WrongKind(kind))?;
    if kind == Kind::ModelInvocation {
        read::<ModelInvocation>(body)?;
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

pub(crate) fn required_text<'a>(body: &'a Map, name: &str) -> Result<&'a str, Error> {
    text(body, name).ok_or_else(|| invalid(name))
}

fn invalid(name: &str) -> Error {
    Error::InvalidField(name.into())
}
