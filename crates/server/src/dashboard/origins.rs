//! Where a call's values came from, as its Decision's evidence tells it.

use canon_hash::Value;
use receipt::GovernDecision;

use super::member;

/// One value that a `RequireOrigin` rule looked up.
pub(super) struct Origin<'a> {
    pub(super) path: &'a str,
    /// The receipt of the prompt or result that vouched for it.
    pub(super) vouched_by: Option<&'a str>,
    /// If none did, the receipt of the result in which it first appeared.
    pub(super) first_seen: Option<&'a str>,
    pub(super) tool: Option<&'a str>,
}

pub(super) fn of(decision: &GovernDecision) -> Vec<Origin<'_>> {
    let origins = member(&decision.details.evidence, ["origins"]).as_array();
    origins.into_iter().flatten().filter_map(read).collect()
}

fn read(origin: &Value) -> Option<Origin<'_>> {
    Some(Origin {
        path: origin["path"].as_str()?,
        vouched_by: origin["vouched_by"].as_str(),
        first_seen: origin["first_seen"].as_str(),
        tool: origin["tool"].as_str(),
    })
}
