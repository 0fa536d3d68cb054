//! Tells a webhook of each approval request, at least once while it is pending.
//!
//! There is no queue to lose: what is due is whatever the ledger shows as pending and not yet
//! announced. So judging an action does no extra work, and a request that was opened while no server
//! ran is announced too. Servers that share a ledger claim a request before they post it.

mod message;
mod webhook;

use std::collections::HashMap;

use diagnostic::Error;
use gate::{ApprovalRequest, RequestState};

use jiff::{SignedDuration, Timestamp};

pub use self::webhook::Webhook;
use crate::{Engine, approvals};

/// The kind of the ledger's credentials that hold [`CLAIMED`] or [`DELIVERED`].
const KIND: &str = "notification";
const CLAIMED: &[u8] = b"claimed";
const DELIVERED: &[u8] = b"delivered";
/// Longer than a post may take. After it, another server takes over from one that died.
const CLAIM_LIFETIME: SignedDuration = SignedDuration::from_secs(30);
const LONGEST_PAUSE_SECONDS: i64 = 60;

/// Announces one ledger's requests to one webhook.
pub struct Notifier {
    webhook: Webhook,
    dashboard_url: String,
    /// By request id. Forgetting these only brings a retry forward.
    attempts: HashMap<String, Attempts>,
}

#[derive(Clone, Copy, Default)]
struct Attempts {
    count: u32,
    next: Timestamp,
}

impl Notifier {
    /// Its messages link to the dashboard at this address.
    pub fn new(webhook: Webhook, dashboard_url: &str) -> Self {
        Self {
            webhook,
            dashboard_url: dashboard_url.into(),
            attempts: HashMap::new(),
        }
    }

    /// Posts what is due. Call it about once a second.
    ///
    /// # Errors
    /// The first failure, which ends this round, so that a receiver in trouble gets no flood. Those
    /// that have failed least go first, so a message that it always refuses holds up no other.
    pub fn deliver_due(&mut self, engine: &Engine) -> Result<(), Error> {
        let now = engine.now();
        let open = engine
            .read(|reader, _| Ok(reader.approvals(None, Some(now), u64::MAX, u64::MAX)?))?;
        let mut known = std::mem::take(&mut self.attempts);
        let mut due = Vec::new();
        for (index, id) in open {
            let attempts = known.remove(&id).unwrap_or_default();
            if attempts.next <= now {
                due.push((attempts.count, index, id.clone()));
            }
            self.attempts.insert(id, attempts);
        }
        due.sort_unstable();
        for (count, _, id) in due {
            let delivered = self.deliver(engine, &id);
            let pause = 2_i64.saturating_pow(count).min(LONGEST_PAUSE_SECONDS);
            let next = match delivered {
                Ok(true) => Timestamp::MAX,
                _ => after(engine.now(), SignedDuration::from_secs(pause)),
            };
            let count = count.saturating_add(1);
            self.attempts.insert(id, Attempts { count, next });
            delivered?;
        }
        Ok(())
    }

    /// Whether the webhook now has it, from this server or another.
    fn deliver(&self, engine: &Engine, request_id: &str) -> Result<bool, Error> {
        // Each address gets its own copy, and the same message id however often it is sent.
        let parts = [self.webhook.url().as_bytes(), request_id.as_bytes()];
        let id = format!("msg_{:.32}", engine.keychain()?.keyed_hash(KIND, &parts));
        let state = engine.read(|reader, _| Ok(reader.credential(KIND, &id, engine.now())?))?;
        if let Some(state) = state {
            return Ok(state == DELIVERED);
        }
        let request = approvals::find(engine, request_id)?;
        if request.state != RequestState::Pending || !claim(engine, &id)? {
            return Ok(false);
        }
        let posted = self.post(engine, &id, &request);
        engine.write(|writer, _| {
            let until = request.approval.expires_at;
            Ok(match posted {
                Ok(()) => writer.put_credential(KIND, &id, DELIVERED, until, engine.now()),
                Err(_) => writer.remove_credential(KIND, &id).map(drop),
            }?)
        })?;
        posted.map(|()| true)
    }

    fn post(&self, engine: &Engine, id: &str, request: &ApprovalRequest) -> Result<(), Error> {
        let message = message::of(engine, request, &self.dashboard_url)?;
        self.webhook.post(id, engine.now(), &message.to_string())
    }
}

fn claim(engine: &Engine, id: &str) -> Result<bool, Error> {
    engine.write(|writer, _| {
        let now = engine.now();
        let is_free = writer.credential(KIND, id, now)?.is_none();
        if is_free {
            writer.put_credential(KIND, id, CLAIMED, after(now, CLAIM_LIFETIME), now)?;
        }
        Ok(is_free)
    })
}

fn after(now: Timestamp, pause: SignedDuration) -> Timestamp {
    now.checked_add(pause).unwrap_or(Timestamp::MAX)
}
