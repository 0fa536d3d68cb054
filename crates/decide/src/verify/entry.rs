use receipt::{Checks, Expected, Keyring, Kind, Receipt, Rejection, UnverifiedReceipt};
use serde::Serialize;

/// The verdict on one receipt. What it reports of the body comes from signed bytes, or is null.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
#[expect(
    missing_docs,
    reason = "the undocumented members are the signed body's own"
)]
pub struct ReceiptCheck {
    /// The id that was asked for, or that the record claims.
    pub receipt_id: Option<String>,
    /// Whether every check held.
    pub verified: bool,
    /// Each check by name.
    pub checks: Checks,
    /// The first thing found wrong.
    pub error: Option<String>,
    /// A stable name for that.
    pub code: Option<&'static str>,
    pub kind: Option<Kind>,
    /// A Decision's outcome. A verified block is still a block.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outcome: Option<receipt::Outcome>,
    pub model_version: Option<String>,
    pub provider: Option<String>,
    pub provider_request_id: Option<String>,
    pub tenant_id: Option<String>,
    pub actor_passport: Option<String>,
    pub created_at: Option<String>,
    /// The store's own time, under the record's signature. A bare payload has none.
    pub recorded_at: Option<String>,
    /// The key that signed it.
    pub key_id: Option<String>,
    /// `ledger` or `daemon`, when it came from one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub store: Option<&'static str>,
    /// The line on which its JSON value starts, when it came from a file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<u64>,
    /// What could not be ruled out, or that the decision's fact was erased.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
}

impl ReceiptCheck {
    /// Verifies `claim`, and gives the receipt too if it passed.
    pub(super) fn check(
        claim: &UnverifiedReceipt,
        keyring: &Keyring,
        expected: &Expected,
    ) -> (Self, Option<Receipt>) {
        let id = expected
            .receipt_id
            .as_deref()
            .or(claim.claimed_receipt_id());
        match claim.verify(keyring, expected) {
            Ok(receipt) => (
                Self::describe(id, &receipt).with_checks(receipt.checks().clone()),
                Some(receipt),
            ),
            Err(rejection) => {
                use receipt::Error::{WrongActor, WrongKind, WrongTenant};
                // A sound receipt that is not the one demanded still shows whose it is.
                let sound = matches!(rejection.error(), WrongActor | WrongKind(_) | WrongTenant)
                    .then(|| claim.verify(keyring, &Expected::default()).ok())
                    .flatten();
                let entry =
                    sound.map_or_else(|| Self::named(id), |receipt| Self::describe(id, &receipt));
                (entry.with_checks(rejection.checks().clone()), None)
            }
        }
    }

    pub(super) fn rejected(id: Option<&str>, rejection: impl Into<Rejection>) -> Self {
        Self::named(id).with_checks(rejection.into().checks().clone())
    }

    /// Adds checks, which can only make it fail.
    pub(super) fn with_checks(mut self, checks: Checks) -> Self {
        self.checks.append(checks);
        Self {
            verified: self.checks.passed(),
            error: self.checks.failure().map(ToString::to_string),
            code: self.checks.failure().map(receipt::Error::code),
            ..self
        }
    }

    fn named(id: Option<&str>) -> Self {
        Self {
            receipt_id: id.map(Into::into),
            ..Self::default()
        }
    }

    fn describe(id: Option<&str>, receipt: &Receipt) -> Self {
        let call = receipt.model_invocation();
        Self {
            kind: Some(receipt.kind()),
            outcome: receipt.decision().ok().map(|decision| decision.outcome),
            model_version: call.as_ref().and_then(|call| call.model_version.clone()),
            provider: call.as_ref().map(|call| call.provider.clone()),
            provider_request_id: call.and_then(|call| call.provider_request_id),
            tenant_id: Some(receipt.tenant_id().into()),
            actor_passport: Some(receipt.actor_passport().into()),
            created_at: Some(receipt.created_at().into()),
            recorded_at: receipt.recorded_at().map(Into::into),
            key_id: Some(receipt.key_id().into()),
            ..Self::named(id)
        }
    }
}
