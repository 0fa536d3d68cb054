//! Requests for a person's approval. A request's state is read from its signed records alone: the
//! Decision that opened it, the ruling on it, and the Decision that spent it.

use canon_hash::{Value, json};
use diagnostic::{Error, ErrorKind};
use gate::{ApprovalRequest, RequestState, Ruling};
use home::OpenHome;
use home::keys::Keychain;
use home::record;
use jiff::Timestamp;
use ledger::{Reader, Record, Slot, Writer};
use receipt::{ApprovalRuling, Body, Content, Kind};
use verdict::{ApprovalState, Behavior, Tier};

use crate::passkeys::Assertion;

/// Keeps an agent that sends huge actions from making every listing huge.
const LISTED_ACTION_BYTES: usize = 64 << 10;
const ANY_SIZE: usize = usize::MAX;

/// Up to `limit` requests, newest first, that were opened before `before_index` in the log.
///
/// # Errors
/// The ledger cannot be read, or a record does not verify.
pub fn list(
    home: &OpenHome,
    only_pending: bool,
    before_index: Option<u64>,
    limit: u64,
) -> Result<Vec<ApprovalRequest>, Error> {
    list_of(home, None, only_pending, before_index, limit)
}

/// [`list`], which reads only the requests of `agent` if one is named.
///
/// # Errors
/// As [`list`].
pub fn list_of(
    home: &OpenHome,
    agent: Option<&str>,
    only_pending: bool,
    before_index: Option<u64>,
    limit: u64,
) -> Result<Vec<ApprovalRequest>, Error> {
    erase_lapsed_actions(home)?;
    home.read(|reader, keychain| {
        let now = home.now();
        let ids = reader.approvals(
            agent.map(|agent| keychain.label(agent)).as_deref(),
            only_pending.then_some(now),
            before_index.unwrap_or(u64::MAX),
            limit,
        )?;
        let mut requests = ids
            .iter()
            .map(|(_, id)| read(reader, keychain, id, now, LISTED_ACTION_BYTES))
            .collect::<Result<Vec<_>, _>>()?;
        requests.retain(|request| !only_pending || request.state == RequestState::Pending);
        Ok(requests)
    })
}

/// One request.
///
/// # Errors
/// There is none with this id (`approval_not_found`), or as [`list`].
pub fn find(home: &OpenHome, request_id: &str) -> Result<ApprovalRequest, Error> {
    let look =
        || home.read(|reader, keychain| read(reader, keychain, request_id, home.now(), ANY_SIZE));
    let request = look()?;
    if request.state == RequestState::Expired && erase_lapsed_actions(home)? {
        return look();
    }
    Ok(request)
}

/// Records `operator`'s ruling, and returns the request as it then stands with that record's id.
///
/// # Errors
/// The request is unknown or settled, `operator` is the agent that asked, a passkey is needed,
/// or the ruling could not be recorded.
pub fn rule_on(
    home: &OpenHome,
    request_id: &str,
    ruling: Ruling,
    operator: &str,
) -> Result<(ApprovalRequest, String), Error> {
    record_ruling(home, request_id, ruling, None, operator)
}

/// Approves with a passkey's signature, which the `signed` tier needs.
///
/// # Errors
/// The passkey signed for another request or operator, or as [`rule_on`].
pub fn approve_signed(
    home: &OpenHome,
    request_id: &str,
    assertion: Assertion,
    operator: &str,
) -> Result<(ApprovalRequest, String), Error> {
    if !assertion.covers(request_id, operator) {
        let why = "the passkey signed for another request or operator";
        return Err(Error::forbidden("passkey_required", why));
    }
    record_ruling(home, request_id, Ruling::Approve, Some(assertion), operator)
}

fn record_ruling(
    home: &OpenHome,
    request_id: &str,
    ruling: Ruling,
    assertion: Option<Assertion>,
    operator: &str,
) -> Result<(ApprovalRequest, String), Error> {
    home.write(|writer, keychain| {
        let now = home.now();
        let request = read(writer, keychain, request_id, now, ANY_SIZE)?;
        check_ruling(
            &request,
            ruling,
            assertion.is_some(),
            &keychain.label(operator),
        )?;

        let kind = match ruling {
            Ruling::Approve => Content::ApprovalGrant,
            Ruling::Deny => Content::ApprovalDenial,
            Ruling::Cancel => Content::ApprovalCancellation,
        };
        let (assertion_id, assertion) = assertion.map(Assertion::into_record).unzip();
        let content = kind(ApprovalRuling {
            approval_id: request_id.into(),
            fingerprint: request.approval.fingerprint.clone(),
            request_receipt_id: request.receipt_id.clone(),
            assertion_id,
            assertion,
        });
        let receipt_id = record::append(writer, keychain, operator, content, now)?;
        // Where the policy keeps no inputs, the action was held only for this moment.
        if writer.attachment(request.index, Slot::Input)?.is_none() {
            writer.detach(request.index, Slot::Action)?;
            writer.erase_lapsed(now)?;
        }
        let ruled = read(writer, keychain, request_id, now, 0)?;
        Ok((
            ApprovalRequest {
                action: request.action,
                action_bytes: request.action_bytes,
                ..ruled
            },
            receipt_id,
        ))
    })
}

/// Where the policy keeps no inputs, an action is held only while someone can rule on it.
/// Says whether any was destroyed. A ledger that cannot be written can still be looked at.
fn erase_lapsed_actions(home: &OpenHome) -> Result<bool, Error> {
    let now = home.now();
    if home.read(|reader, _| Ok(reader.lapsed(now)?))? == 0 {
        return Ok(false);
    }
    let erased = home.write(|writer, _| Ok(writer.erase_lapsed(now)?));
    Ok(erased.inspect_err(|error| home.notify(error)).is_ok())
}

fn check_ruling(
    request: &ApprovalRequest,
    ruling: Ruling,
    is_signed: bool,
    operator: &str,
) -> Result<(), Error> {
    let refuse = |kind, code, why: &str, fix| Err(Error::new(kind, code, why).with_fix(fix));
    match (request.state, ruling) {
        (RequestState::Pending | RequestState::Approved, Ruling::Cancel)
        | (RequestState::Pending, Ruling::Deny) => Ok(()),
        (RequestState::Pending, Ruling::Approve) if operator == request.agent_id => refuse(
            ErrorKind::Forbidden,
            "self_approval",
            "an agent cannot approve its own request",
            "have someone else approve it",
        ),
        (RequestState::Pending, Ruling::Approve)
            if !is_signed && request.approval.tier == Tier::Signed =>
        {
            refuse(
                ErrorKind::Forbidden,
                "passkey_required",
                "this request needs a passkey",
                "approve it in the dashboard of `crux-jev serve`",
            )
        }
        (RequestState::Pending, Ruling::Approve) if request.action.is_none() => refuse(
            ErrorKind::Conflict,
            "action_erased",
            "the action was erased, so nobody can review it",
            "have the agent send it again",
        ),
        (RequestState::Pending, Ruling::Approve) => Ok(()),
        (state, _) => refuse(
            ErrorKind::Conflict,
            "approval_settled",
            &format!("the request is already {}", state.as_str()),
            "see what is pending with `crux-jev approvals list`",
        ),
    }
}

/// What the policy is told.
pub(crate) fn observed(request: &ApprovalRequest) -> ApprovalState {
    match request.state {
        RequestState::Pending => ApprovalState::Pending,
        RequestState::Approved => ApprovalState::Granted,
        RequestState::Denied => ApprovalState::Denied,
        RequestState::Spent | RequestState::Cancelled | RequestState::Expired => {
            ApprovalState::None
        }
    }
}

fn opened_by(opening: Body, index: u64) -> Option<ApprovalRequest> {
    let created_at = opening.time().ok()?;
    let Content::GovernDecision(decision) = opening.content else {
        return None;
    };
    Some(ApprovalRequest {
        approval: decision.opens_fingerprint.and(decision.approval)?,
        state: RequestState::Pending,
        agent_id: opening.actor_passport,
        reason: decision.reason,
        details: decision.details,
        created_at,
        receipt_id: opening.receipt_id,
        index,
        action: None,
        action_bytes: None,
    })
}

/// Applies a later record. `None` if it cannot follow from this state.
fn after(mut request: ApprovalRequest, event: Body) -> Option<ApprovalRequest> {
    request.state = match (request.state, event.content.kind()) {
        (RequestState::Approved, Kind::GovernDecision) => {
            return Some(ApprovalRequest {
                state: RequestState::Spent,
                ..request
            });
        }
        (RequestState::Pending, Kind::ApprovalGrant) => RequestState::Approved,
        (RequestState::Pending, Kind::ApprovalDenial) => RequestState::Denied,
        (RequestState::Pending | RequestState::Approved, Kind::ApprovalCancellation) => {
            RequestState::Cancelled
        }
        _ => return None,
    };
    request.approval.assertion_id = event.content.ruling()?.assertion_id.clone();
    request.approval.decided_at = Some(event.time().ok()?);
    request.approval.decided_by = Some(event.actor_passport);
    Some(request)
}

/// What a person is shown: the payload after its obligations, since that is what would run.
pub(crate) fn action(behavior: &Behavior, payload: &Value) -> Value {
    json!({"type": behavior.kind().as_str(), "cwd": behavior.cwd(), "payload": payload})
}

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
        RequestState::Spent | RequestState::Cancelled | RequestState::Expired => false,
    };
    Ok(is_live.then_some(request))
}

fn read(
    reader: &mut Reader<'_>,
    keychain: &Keychain,
    request_id: &str,
    now: Timestamp,
    max_action_bytes: usize,
) -> Result<ApprovalRequest, Error> {
    let records = reader.approval_records(request_id)?;
    let mut request = from_records(keychain, request_id, &records, now, |request| {
        reader.has_reached(request.approval.expires_at, request.index)
    })?;
    let action = reader.attachment(request.index, Slot::Action)?;
    request.action_bytes = action.as_ref().map(Vec::len);
    let action = action.filter(|json| json.len() <= max_action_bytes);
    request.action = action.map(|json| canon_hash::parse(&json)).transpose()?;
    Ok(request)
}

/// A request without its action. `is_outlived` says whether a later record is dated past its expiry.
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
            Some(request) => after(request, signed),
        };
        request = Some(next.ok_or_else(inconsistent)?);
    }
    let mut request = request.ok_or_else(ApprovalRequest::not_found)?;
    // Later records' times are checked too, so a clock that steps back cannot revive a grant.
    let until = request.approval.expires_at;
    if matches!(
        request.state,
        RequestState::Pending | RequestState::Approved
    ) && (now >= until || is_outlived(&request)?)
    {
        request.state = RequestState::Expired;
    }
    Ok(request)
}

fn inconsistent() -> Error {
    Error::unverified(
        "approval_inconsistent",
        "the records of an approval request do not fit together",
    )
    .with_fix("run `crux-jev audit verify`")
}
