use canon_hash::Map;

use crate::error::require;
use crate::{
    Body, Checks, Error, GovernDecision, Kind, ModelInvocation, PublicKey, Rejection, body,
};

/// A body that a pinned key signed. Verification is the only way to get one:
///
/// ```compile_fail,E0277
/// let forged: receipt::Receipt = canon_hash::from_slice(b"{}").unwrap();
/// ```
///
/// ```compile_fail,E0599
/// let forged = receipt::Receipt::default();
/// ```
///
/// ```compile_fail,E0599
/// let unchecked = receipt::UnverifiedReceipt::parse(b"{}").unwrap();
/// unchecked.body();
/// ```
#[derive(Clone, Debug)]
pub struct Receipt {
    kind: Kind,
    receipt_id: String,
    tenant_id: String,
    actor_passport: String,
    created_at: String,
    key_id: String,
    bytes: Vec<u8>,
    body: Map,
    recorded_at: Option<String>,
    checks: Checks,
}

impl Receipt {
    /// What it records.
    pub fn kind(&self) -> Kind {
        self.kind
    }

    /// The signed id.
    pub fn receipt_id(&self) -> &str {
        &self.receipt_id
    }

    /// Whose log it belongs to.
    pub fn tenant_id(&self) -> &str {
        &self.tenant_id
    }

    /// The agent or person who acted.
    pub fn actor_passport(&self) -> &str {
        &self.actor_passport
    }

    /// When its body says that it was made.
    pub fn created_at(&self) -> &str {
        &self.created_at
    }

    /// The id of the key that signed it.
    pub fn key_id(&self) -> &str {
        &self.key_id
    }

    /// The signed body, as the type of its kind.
    ///
    /// # Errors
    ///
    /// If a member of that kind is missing or of the wrong type. Verification does not check those.
    pub fn body(&self) -> Result<Body, Error> {
        Body::from_members(&self.body)
    }

    /// The Decision that it records.
    ///
    /// # Errors
    ///
    /// If it is of another kind, or as [`body`](Self::body).
    pub fn decision(&self) -> Result<GovernDecision, Error> {
        require(
            self.kind == Kind::GovernDecision,
            Error::WrongKind(Kind::GovernDecision),
        )?;
        body::read(&self.body)
    }

    /// Every signed member in order, including any that this release does not know.
    pub fn members(&self) -> &Map {
        &self.body
    }

    /// The bytes that were signed.
    pub fn body_bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The time that the signer put on the record. A bare payload has none.
    pub fn recorded_at(&self) -> Option<&str> {
        self.recorded_at.as_deref()
    }

    /// The typed fields, if this is a model receipt.
    pub fn model_invocation(&self) -> Option<ModelInvocation> {
        body::read(&self.body)
            .ok()
            .filter(|_| self.kind == Kind::ModelInvocation)
    }

    /// The checks that it passed.
    pub fn checks(&self) -> &Checks {
        &self.checks
    }
}

/// What a signed body must say. The default takes any receipt of the tenant `local`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Expected {
    /// The id that was asked for.
    pub receipt_id: Option<String>,
    /// The tenant.
    pub tenant: String,
    /// The `actor_passport`.
    pub actor: Option<String>,
    /// The kind.
    pub kind: Option<Kind>,
}

impl Default for Expected {
    fn default() -> Self {
        Self {
            receipt_id: None,
            tenant: "local".to_owned(),
            actor: None,
            kind: None,
        }
    }
}

/// A body and what its envelope, a record or a COSE statement, says about it.
pub(crate) struct Claim<'a> {
    pub(crate) body: Vec<u8>,
    pub(crate) receipt_id: Option<&'a str>,
    pub(crate) key: Option<&'a PublicKey>,
    pub(crate) is_ed25519: bool,
    pub(crate) signature_holds: bool,
    pub(crate) recorded_at: Option<&'a str>,
}

impl Claim<'_> {
    /// Makes the checks that every envelope shares, then lets the envelope add its own.
    pub(crate) fn verify(
        self,
        expected: &Expected,
        check_envelope: impl FnOnce(&mut Checks, &[u8], &Map),
    ) -> Result<Receipt, Rejection> {
        let mut checks = Checks::default();
        checks.add("single_signed_body", Ok(()));
        checks.add(
            "key_pinned",
            require(self.key.is_some(), Error::KeyNotPinned),
        );
        checks.add(
            "alg_ed25519",
            require(self.is_ed25519, Error::UnsupportedAlgorithm),
        );
        checks.add(
            "signature_valid",
            require(self.signature_holds, Error::InvalidSignature),
        );

        let decoded = crate::unverified::decode(&self.body);
        let schema = decoded
            .as_ref()
            .map_err(Error::clone)
            .and_then(body::check_schema)
            .map(drop);
        // A body that cannot be read fails the checks below too, but only as a consequence.
        checks.blame(schema.clone());
        let body = decoded.unwrap_or_default();
        let says = |name, text: &str| body::text(&body, name) == Some(text);

        let binds_id = self.receipt_id.is_some_and(|id| says("receipt_id", id))
            && expected
                .receipt_id
                .as_ref()
                .is_none_or(|id| says("receipt_id", id));
        checks.add(
            "body_binds_receipt_id",
            require(binds_id, Error::WrongReceiptId),
        );
        let kind = expected
            .kind
            .or_else(|| body::text(&body, "kind")?.parse().ok());
        let kind = kind.unwrap_or(Kind::ModelInvocation);
        checks.add(
            kind.check_name(),
            require(says("kind", kind.as_str()), Error::WrongKind(kind)),
        );
        checks.add("body_schema", schema);
        checks.add(
            "body_binds_tenant",
            require(says("tenant_id", &expected.tenant), Error::WrongTenant),
        );
        if let Some(actor) = &expected.actor {
            checks.add(
                "body_actor_matches",
                require(says("actor_passport", actor), Error::WrongActor),
            );
        }
        check_envelope(&mut checks, &self.body, &body);

        let text = |name| body::required_text(&body, name).map(str::to_owned);
        Ok(Receipt {
            checks: checks.conclude()?,
            kind,
            receipt_id: text("receipt_id")?,
            tenant_id: text("tenant_id")?,
            actor_passport: text("actor_passport")?,
            created_at: text("created_at")?,
            key_id: self.key.map(PublicKey::key_id).unwrap_or_default(),
            bytes: self.body,
            body,
            recorded_at: self.recorded_at.map(str::to_owned),
        })
    }
}
