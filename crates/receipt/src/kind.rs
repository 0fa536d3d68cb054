use std::fmt;
use std::str::FromStr;

use crate::Error;

pub(crate) const CRUX_SCHEMA: &str = "cuecrux.receipt.body.v1";
pub(crate) const OWN_SCHEMA: &str = "cruxjev.record.body.v1";

/// What a receipt records.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// A model was asked, and answered.
    ModelInvocation,
    /// A policy judged an action.
    GovernDecision,
    /// A person approved an escalated action.
    ApprovalGrant,
    /// A person refused one.
    ApprovalDenial,
    /// A request for approval was withdrawn.
    ApprovalCancellation,
    /// A signing key was replaced.
    KeyRotation,
    /// Stored inputs were destroyed.
    Erasure,
    /// A token for `serve` was made.
    TokenCreation,
    /// A token was revoked.
    TokenRevocation,
    /// An operator enrolled a passkey.
    PasskeyEnrollment,
    /// A passkey was removed.
    PasskeyRemoval,
    /// An MCP tool's definition was seen for the first time, changed or was accepted.
    ToolDefinition,
}

impl Kind {
    /// Every kind.
    pub const ALL: [Self; 12] = [
        Self::ModelInvocation,
        Self::GovernDecision,
        Self::ApprovalGrant,
        Self::ApprovalDenial,
        Self::ApprovalCancellation,
        Self::KeyRotation,
        Self::Erasure,
        Self::TokenCreation,
        Self::TokenRevocation,
        Self::PasskeyEnrollment,
        Self::PasskeyRemoval,
        Self::ToolDefinition,
    ];

    /// The body's `kind`.
    pub fn as_str(self) -> &'static str {
        self.check_name().trim_start_matches("body_kind_")
    }

    pub(crate) fn check_name(self) -> &'static str {
        match self {
            Self::ModelInvocation => "body_kind_model_invocation",
            Self::GovernDecision => "body_kind_govern_decision",
            Self::ApprovalGrant => "body_kind_approval_grant",
            Self::ApprovalDenial => "body_kind_approval_denial",
            Self::ApprovalCancellation => "body_kind_approval_cancellation",
            Self::KeyRotation => "body_kind_key_rotation",
            Self::Erasure => "body_kind_erasure",
            Self::TokenCreation => "body_kind_token_creation",
            Self::TokenRevocation => "body_kind_token_revocation",
            Self::PasskeyEnrollment => "body_kind_passkey_enrollment",
            Self::PasskeyRemoval => "body_kind_passkey_removal",
            Self::ToolDefinition => "body_kind_tool_definition",
        }
    }

    pub(crate) fn schema(self) -> &'static str {
        if self == Self::ModelInvocation {
            CRUX_SCHEMA
        } else {
            OWN_SCHEMA
        }
    }
}

impl FromStr for Kind {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        Self::ALL
            .into_iter()
            .find(|kind| kind.as_str() == name)
            .ok_or(Error::UnknownKind)
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}
