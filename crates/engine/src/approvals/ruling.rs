//! Recording a grant, a denial or a withdrawal. Every route to a ruling ends here.

use audit::masked_text;
use diagnostic::{Error, ErrorKind};
use gate::{ApprovalRequest, DeniedAll, RequestState, Ruling};
use home::keys::Keychain;
use jiff::Timestamp;
use ledger::{Slot, Writer};
use receipt::{ApprovalRuling, Content};
use verdict::{Authority, Tier};

use super::{Operator, find, request_ids, state};
use crate::Engine;
use crate::passkeys::Assertion;

const MAX_REASON_CHARS: usize = 500;
/// Denying many requests takes a commit for this many, so that Decisions go on in between.
const DENIALS_PER_COMMIT: u64 = 50;

/// A ruling that is yet to be recorded.
pub struct NewRuling<'a> {
    /// What is decided.
    pub ruling: Ruling,
    /// Who decides.
    pub operator: &'a Operator,
    /// Why. It is signed with the ruling, and given to the agent.
    pub reason: Option<&'a str>,
    /// A passkey's signature, which a grant of the `signed` tier needs.
    pub assertion: Option<Assertion>,
}

/// [`record`], for an [`Operator::local`] who gives no reason.
///
/// # Errors
/// As [`record`].
pub fn rule_on(
    engine: &Engine,
    request_id: &str,
    ruling: Ruling,
    operator: &str,
) -> Result<(ApprovalRequest, String), Error> {
    let operator = &Operator::local(operator);
    record(engine, request_id, NewRuling::new(ruling, operator, None))
}

/// Records a ruling, and returns the request as it then stands with that record's id.
///
/// # Errors
/// The request is unknown, settled or void, the operator may not grant it, a passkey is needed,
/// the reason is too long, or the ruling could not be recorded.
pub fn record(
    engine: &Engine,
    request_id: &str,
    new: NewRuling<'_>,
) -> Result<(ApprovalRequest, String), Error> {
    // Judging the action again can take long, so it is done before the lock is taken.
    let seen = find(engine, request_id)?;
    engine.write(|writer, keychain| {
        let now = engine.now();
        let mut request = state::read(writer, keychain, request_id, now)?;
        if seen.state == RequestState::Void && request.is_usable() {
            request.state = RequestState::Void;
        }
        let authority = new.check(&request, writer, keychain)?;
        let receipt_id = new.append(&request, authority, writer, keychain, now)?;
        let ruled = ApprovalRequest {
            action: seen.action,
            action_bytes: seen.action_bytes,
            ..state::read(writer, keychain, request_id, now)?
        };
        Ok((ruled, receipt_id))
    })
}

/// Denies every request that is open now, void ones included, or those of one agent.
///
/// # Errors
/// The reason is too long, or the ledger cannot be read or written. Some may be denied by then.
pub fn deny_all(
    engine: &Engine,
    agent: Option<&str>,
    operator: &Operator,
    reason: Option<&str>,
) -> Result<DeniedAll, Error> {
    let (mut denied, mut before) = (0, u64::MAX);
    // It works back through the log, so it ends even if the agent goes on asking.
    while let Some(oldest) = engine.write(|writer, keychain| {
        let now = engine.now();
        let ids = request_ids(
            writer,
            keychain,
            agent,
            Some(now),
            before,
            DENIALS_PER_COMMIT,
        )?;
        for (_, id) in &ids {
            let request = state::read(writer, keychain, id, now)?;
            if request.state == RequestState::Pending {
                let denial = NewRuling::new(Ruling::Deny, operator, reason);
                denial.append(&request, operator.authority(), writer, keychain, now)?;
                denied += 1;
            }
        }
        Ok(ids.last().map(|(index, _)| *index))
    })? {
        before = oldest;
    }
    Ok(DeniedAll { denied })
}

impl<'a> NewRuling<'a> {
    /// One that no passkey signed.
    pub fn new(ruling: Ruling, operator: &'a Operator, reason: Option<&'a str>) -> Self {
        Self {
            ruling,
            operator,
            reason,
            assertion: None,
        }
    }

    /// The authority for this ruling, unless it must be refused.
    fn check(
        &self,
        request: &ApprovalRequest,
        writer: &mut Writer<'_>,
        keychain: &Keychain,
    ) -> Result<Authority, Error> {
        let (id, name) = (&request.approval.request_id, self.operator.name());
        let refuse = |kind, code, why: &str, fix| Err(Error::new(kind, code, why).with_fix(fix));
        if (self.assertion.as_ref()).is_some_and(|it| !it.covers(id, name)) {
            let why = "the passkey signed for another request or operator";
            return Err(Error::forbidden("passkey_required", why));
        }
        match (request.state, self.ruling) {
            (
                RequestState::Pending | RequestState::Approved | RequestState::Void,
                Ruling::Cancel,
            )
            | (RequestState::Pending, Ruling::Deny) => return Ok(self.operator.authority()),
            (RequestState::Pending, Ruling::Approve) => {}
            _ => return Err(request.too_late()),
        }
        if keychain.labels(name).contains(&request.agent_id) {
            let why = "an agent cannot approve its own request";
            return refuse(
                ErrorKind::Forbidden,
                "self_approval",
                why,
                "have someone else approve it",
            );
        }
        let authority = self.operator.authority_to_grant(request)?;
        if self.assertion.is_none() && request.approval.tier == Tier::Signed {
            let fix = "approve it in the dashboard of `crux-jev serve`";
            return refuse(
                ErrorKind::Forbidden,
                "passkey_required",
                "this request needs a passkey",
                fix,
            );
        }
        if writer.attachment(request.index, Slot::Action)?.is_none() {
            let why = "the action was erased, so nobody can review it";
            return refuse(
                ErrorKind::Conflict,
                "action_erased",
                why,
                "have the agent send it again",
            );
        }
        Ok(authority)
    }

    fn append(
        self,
        request: &ApprovalRequest,
        mut authority: Authority,
        writer: &mut Writer<'_>,
        keychain: &Keychain,
        now: Timestamp,
    ) -> Result<String, Error> {
        let kind = match self.ruling {
            Ruling::Approve => Content::ApprovalGrant,
            Ruling::Deny => Content::ApprovalDenial,
            Ruling::Cancel => Content::ApprovalCancellation,
        };
        authority.subject = authority.subject.map(|id| keychain.operator_label(&id));
        let (assertion_id, assertion) = self.assertion.map(Assertion::into_record).unzip();
        let content = kind(ApprovalRuling {
            approval_id: request.approval.request_id.clone(),
            fingerprint: request.approval.fingerprint.clone(),
            request_receipt_id: request.receipt_id.clone(),
            assertion_id,
            assertion,
            reason: recorded_reason(self.reason.unwrap_or_default())?,
            authority: Some(authority),
        });
        let receipt_id =
            home::record::append(writer, keychain, self.operator.name(), content, now)?;
        // Where the policy keeps no inputs, the action was held only for this moment.
        if writer.attachment(request.index, Slot::Input)?.is_none() {
            writer.detach(request.index, Slot::Action)?;
            writer.erase_lapsed(now)?;
        }
        Ok(receipt_id)
    }
}

/// The reason on one line, and masked, since nothing can erase it from the log.
fn recorded_reason(reason: &str) -> Result<Option<String>, Error> {
    if reason.chars().count() > MAX_REASON_CHARS {
        let message = format!("a reason has at most {MAX_REASON_CHARS} characters");
        return Err(Error::invalid("reason_too_long", message).with_fix("shorten it"));
    }
    // Joining lines can hide a finding or make one, so it is masked before and after.
    let masked = masked_text(reason);
    let words: Vec<_> = masked.split_whitespace().collect();
    Ok((!words.is_empty()).then(|| masked_text(&words.join(" "))))
}
