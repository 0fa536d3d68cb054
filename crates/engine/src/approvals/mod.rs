//! Requests for a person's approval. A request's state is read from its signed records: the
//! Decision that opened it, the ruling on it, and the Decision that spent it. Only `void` also
//! depends on the policy in force.

mod held;
mod operator;
mod ruling;
mod state;

use std::collections::BTreeSet;

use diagnostic::Error;
use gate::{ApprovalRequest, RequestState};
use home::OpenHome;
use home::keys::Keychain;
use jiff::Timestamp;
use ledger::{Reader, Slot};

use self::held::{Held, PoliciesInForce};
pub(crate) use self::held::{fingerprint, hold};
pub use self::operator::Operator;
pub use self::ruling::{NewRuling, deny_all, record, rule_on};
pub(crate) use self::state::live;
use crate::Engine;

/// Keeps an agent that sends huge actions from making every listing huge.
const LISTED_ACTION_BYTES: usize = 64 << 10;
const ANY_SIZE: usize = usize::MAX;

/// Up to `limit` requests, newest first, that were opened before `before_index` in the log.
///
/// # Errors
/// The ledger cannot be read, or a record does not verify.
pub fn list(
    engine: &Engine,
    only_pending: bool,
    before_index: Option<u64>,
    limit: u64,
) -> Result<Vec<ApprovalRequest>, Error> {
    list_of(engine, None, only_pending, before_index, limit)
}

/// [`list`], which reads only the requests of `agent` if one is named.
///
/// # Errors
/// As [`list`].
pub fn list_of(
    engine: &Engine,
    agent: Option<&str>,
    only_pending: bool,
    before_index: Option<u64>,
    limit: u64,
) -> Result<Vec<ApprovalRequest>, Error> {
    reading(engine, |reading| {
        let open_at = only_pending.then(|| engine.now());
        let (mut requests, mut before) = (Vec::new(), before_index.unwrap_or(u64::MAX));
        // The ledger cannot tell void requests from pending ones, so one query may bring too few.
        while let left @ 1.. = limit - requests.len() as u64 {
            let ids = request_ids(
                reading.reader,
                reading.keychain,
                agent,
                open_at,
                before,
                left,
            )?;
            for (index, id) in &ids {
                let request = reading.request(id, LISTED_ACTION_BYTES)?;
                if !only_pending || request.state == RequestState::Pending {
                    requests.push(request);
                }
                before = *index;
            }
            if (ids.len() as u64) < left {
                break;
            }
        }
        Ok(requests)
    })
}

/// [`Reader::approvals`], under both spellings of the agent's id.
fn request_ids(
    reader: &mut Reader<'_>,
    keychain: &Keychain,
    agent: Option<&str>,
    open_at: Option<Timestamp>,
    before: u64,
    limit: u64,
) -> Result<Vec<(u64, String)>, Error> {
    let Some(agent) = agent else {
        return Ok(reader.approvals(None, open_at, before, limit)?);
    };
    let mut ids = Vec::new();
    for label in BTreeSet::from(keychain.labels(agent)) {
        ids.extend(reader.approvals(Some(&label), open_at, before, limit)?);
    }
    ids.sort_unstable_by(|a, b| b.cmp(a));
    ids.truncate(usize::try_from(limit).unwrap_or(usize::MAX));
    Ok(ids)
}

/// Visits the `limit` newest requests that nobody has ruled on and that have not expired, oldest
/// first. Each is pending or void. `agent` is spelt as requests spell it.
///
/// # Errors
/// As [`list`].
pub fn each_open(
    engine: &Engine,
    agent: Option<&str>,
    limit: u64,
    mut visit: impl FnMut(ApprovalRequest),
) -> Result<(), Error> {
    reading(engine, |reading| {
        let ids = (reading.reader).approvals(agent, Some(engine.now()), u64::MAX, limit)?;
        for (_, id) in ids.iter().rev() {
            let request = reading.request(id, LISTED_ACTION_BYTES)?;
            if request.state != RequestState::Expired {
                visit(request);
            }
        }
        Ok(())
    })
}

/// How many of `agent`'s open requests are void, leaving out those that `policy_hash` opened.
pub(crate) fn count_void(engine: &Engine, agent: &str, policy_hash: &str) -> Result<u64, Error> {
    engine.read(|reader, keychain| {
        let ids = reader.approvals(Some(agent), Some(engine.now()), u64::MAX, u64::MAX)?;
        let (mut reading, mut void) = (Reading::new(engine, reader, keychain), 0);
        for (_, id) in ids {
            // A looping agent comes here on every call, so most of its requests are not verified.
            let is_current = (reading.reader.approval_records(&id)?.first())
                .and_then(|opening| receipt::unverified::decode(&opening.sealed.body).ok())
                .is_some_and(|body| body.get("policy_hash").is_some_and(|it| *it == policy_hash));
            void += u64::from(!is_current && reading.request(&id, 0)?.state == RequestState::Void);
        }
        Ok(void)
    })
}

/// Each agent that has open requests, and how many. The one with the most comes first.
///
/// # Errors
/// The ledger cannot be read.
pub fn open_by_agent(engine: &Engine) -> Result<Vec<(String, u64)>, Error> {
    engine.read(|reader, _| Ok(reader.open_requests_by_agent(engine.now())?))
}

/// The `limit` requests that were most recently ruled on or left to expire, latest first.
///
/// # Errors
/// As [`list`].
pub fn recently_settled(engine: &Engine, limit: u64) -> Result<Vec<ApprovalRequest>, Error> {
    reading(engine, |reading| {
        let mut requests = (reading.reader.settled_approvals(engine.now(), limit)?)
            .iter()
            .map(|id| reading.request(id, LISTED_ACTION_BYTES))
            .collect::<Result<Vec<_>, _>>()?;
        requests.sort_by_key(|request| std::cmp::Reverse((request.settled_at(), request.index)));
        requests.truncate(usize::try_from(limit).unwrap_or(usize::MAX));
        Ok(requests)
    })
}

/// One request.
///
/// # Errors
/// There is none with this id (`approval_not_found`), or as [`list`].
pub fn find(engine: &Engine, request_id: &str) -> Result<ApprovalRequest, Error> {
    let look = || {
        engine.read(|reader, keys| Reading::new(engine, reader, keys).request(request_id, ANY_SIZE))
    };
    let request = look()?;
    if request.state == RequestState::Expired && erase_lapsed_actions(engine)? {
        return look();
    }
    Ok(request)
}

/// Reads requests in one transaction.
struct Reading<'a, 'db> {
    engine: &'a Engine,
    reader: &'a mut Reader<'db>,
    keychain: &'a Keychain,
    policies: PoliciesInForce,
}

fn reading<T>(
    engine: &Engine,
    work: impl FnOnce(&mut Reading<'_, '_>) -> Result<T, Error>,
) -> Result<T, Error> {
    erase_lapsed_actions(engine)?;
    engine.read(|reader, keychain| work(&mut Reading::new(engine, reader, keychain)))
}

impl<'a, 'db> Reading<'a, 'db> {
    fn new(engine: &'a Engine, reader: &'a mut Reader<'db>, keychain: &'a Keychain) -> Self {
        Self {
            engine,
            reader,
            keychain,
            policies: PoliciesInForce::default(),
        }
    }

    fn request(&mut self, id: &str, max_action_bytes: usize) -> Result<ApprovalRequest, Error> {
        let mut request = state::read(self.reader, self.keychain, id, self.engine.now())?;
        let Some(bytes) = self.reader.attachment(request.index, Slot::Action)? else {
            return Ok(request);
        };
        let held = Held::parse(&bytes)?;
        request.action_bytes = Some(held.action.len());
        if held.action.len() <= max_action_bytes {
            request.action = Some(canon_hash::parse(held.action)?);
        }
        if request.is_usable() && self.is_void(&request, &held)? {
            request.state = RequestState::Void;
        }
        Ok(request)
    }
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
