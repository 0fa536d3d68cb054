//! Folding a request's signed records into its state.

use diagnostic::Error;
use gate::{ApprovalRequest, RequestEvent, RequestState};
use home::keys::Keychain;
use jiff::Timestamp;
use ledger::{Reader, Record, Writer};
use receipt::{Body, Content, Kind};

/// The request that an action with this fingerprint would join, spend or be blocked by.
pub(crate) fn live(
    writer: &mut Writer<'_>,
    keychain: &Keychain,
    fingerprint: &str,
    now: Timestamp,
) -> Result<Option<ApprovalRequest>, Error> {
    let Some(stored) = writer.newest_request(fingerprint)? else {
        return Ok(None);
    };
    let request = from_records(keychain, &stored.id, &stored.records, now, |_| {
        Ok(stored.is_outlived)
    })?;
    if request.approval.fingerprint != fingerprint {
        return Err(inconsistent());
    }
    let is_live = match request.state {
        RequestState::Pending => stored.has_action,
        RequestState::Approved => true,
        RequestState::Denied => now < request.approval.expires_at,
        _ => false,
    };
    Ok(is_live.then_some(request))
}

/// A request as its records alone show it: without its action, and never void.
pub(super) fn read(
    reader: &mut Reader<'_>,
    keychain: &Keychain,
    request_id: &str,
    now: Timestamp,
) -> Result<ApprovalRequest, Error> {
    let records = reader.approval_records(request_id)?;
    from_records(keychain, request_id, &records, now, |request| {
        reader.has_reached(request.approval.expires_at, request.index)
    })
}

/// `is_outlived` says whether a later record is dated past the request's expiry.
fn from_records(
    keychain: &Keychain,
    request_id: &str,
    records: &[Record],
    now: Timestamp,
    is_outlived: impl FnOnce(&ApprovalRequest) -> Result<bool, ledger::Error>,
) -> Result<ApprovalRequest, Error> {
    let mut request: Option<ApprovalRequest> = None;
    for record in records {
        let signed = keychain.public.body(record)?;
        let next = match request {
            _ if signed.content.approval_id() != Some(request_id) => None,
            None => opened_by(signed, record.index),
            Some(request) => after(request, &signed),
        };
        request = Some(next.ok_or_else(inconsistent)?);
    }
    let mut request = request.ok_or_else(ApprovalRequest::not_found)?;
    // Later records' times are checked too, so a clock that steps back cannot revive a grant.
    if request.is_usable() && (now >= request.approval.expires_at || is_outlived(&request)?) {
        request.state = RequestState::Expired;
    }
    Ok(request)
}

fn opened_by(opening: Body, index: u64) -> Option<ApprovalRequest> {
    let event = event(&opening, RequestState::Pending)?;
    let Content::GovernDecision(decision) = opening.content else {
        return None;
    };
    // A `redact` obligation with no findings only restored placeholders.
    let masks = (decision.obligations.iter())
        .filter(|it| {
            it["type"] == "redact_tool_arg"
                || it["findings"].as_array().is_some_and(|all| !all.is_empty())
        })
        .filter_map(|it| Some(it["rule_id"].as_str()?.into()));
    Some(ApprovalRequest {
        masked_by: masks.collect(),
        approval: decision.opens_fingerprint.and(decision.approval)?,
        state: event.state,
        agent_id: opening.actor_passport,
        reason: decision.reason,
        details: decision.details,
        created_at: event.at,
        receipt_id: opening.receipt_id,
        index,
        action: None,
        action_bytes: None,
        history: vec![event],
    })
}

/// Applies a later record. `None` if it cannot follow from this state.
fn after(mut request: ApprovalRequest, record: &Body) -> Option<ApprovalRequest> {
    request.state = match (request.state, record.content.kind()) {
        (RequestState::Approved, Kind::GovernDecision) => RequestState::Spent,
        (RequestState::Pending, Kind::ApprovalGrant) => RequestState::Approved,
        (RequestState::Pending, Kind::ApprovalDenial) => RequestState::Denied,
        (_, Kind::ApprovalCancellation) if request.is_usable() => RequestState::Cancelled,
        _ => return None,
    };
    let event = event(record, request.state)?;
    if let Some(ruling) = record.content.ruling() {
        request.approval.assertion_id = ruling.assertion_id.clone();
        request.approval.reason = ruling.reason.clone();
        request.approval.decided_at = Some(event.at);
        request.approval.decided_by = Some(event.by.clone());
    }
    request.history.push(event);
    Some(request)
}

fn event(record: &Body, state: RequestState) -> Option<RequestEvent> {
    let ruling = record.content.ruling();
    Some(RequestEvent {
        state,
        at: record.time().ok()?,
        by: record.actor_passport.clone(),
        receipt_id: record.receipt_id.clone(),
        reason: ruling.and_then(|it| it.reason.clone()),
        authority: ruling.and_then(|it| it.authority.clone()),
        passkey: ruling.is_some_and(|it| it.assertion.is_some()),
    })
}

fn inconsistent() -> Error {
    Error::unverified(
        "approval_inconsistent",
        "the records of an approval request do not fit together",
    )
    .with_fix("run `crux-jev audit verify`")
}
