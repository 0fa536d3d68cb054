//! Bounds how fast one agent can make the ledger grow.
//!
//! Each agent has an allowance of bytes, which refills evenly over a period. It is kept as the time
//! at which the allowance will be full again.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use axum::http::StatusCode;

use crate::Limits;
use crate::problem::Problem;

/// What a request counts for besides its body, since even an empty one leaves a record.
const REQUEST_BYTES: u64 = 1024;

pub(crate) struct Quota {
    bytes: u64,
    period: Duration,
    /// By the agent's name, so that all of its tokens share one allowance.
    full_at: Mutex<HashMap<String, Instant>>,
}

impl Quota {
    pub(crate) fn new(limits: &Limits) -> Self {
        Self {
            bytes: limits.quota_bytes,
            period: limits.quota_period,
            full_at: Mutex::default(),
        }
    }

    /// Takes a request from the agent's allowance. One that is refused takes nothing.
    pub(crate) fn charge(
        &self,
        agent: &str,
        body_bytes: usize,
        now: Instant,
    ) -> Result<(), Problem> {
        // A body larger than the whole allowance takes all of it, rather than waiting for ever.
        let share = (body_bytes as u64 + REQUEST_BYTES) as f64 / self.bytes as f64;
        let cost = self.period.mul_f64(share.min(1.0));
        let mut agents = self.full_at.lock().unwrap_or_else(PoisonError::into_inner);
        let full_at = agents.entry(agent.into()).or_insert(now);
        let owed = full_at.saturating_duration_since(now) + cost;
        if owed > self.period {
            return Err(self.exceeded(owed - self.period));
        }
        *full_at = now + owed;
        Ok(())
    }

    fn exceeded(&self, wait: Duration) -> Problem {
        let seconds = wait.as_secs() + 1;
        let detail = format!(
            "this agent has used its quota of {} bytes in {} seconds",
            self.bytes,
            self.period.as_secs()
        );
        let fix = format!("try again in {seconds} s, or have an operator raise `serve --quota`");
        Problem::new(StatusCode::TOO_MANY_REQUESTS, "quota_exceeded", detail)
            .with("fix", fix)
            .with_retry_after(seconds)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn by_default_a_flood_is_stopped_until_the_time_that_it_is_told() {
        let (quota, start) = (Quota::new(&Limits::default()), Instant::now());
        let send = |seconds| quota.charge("bot", 15 << 20, start + Duration::from_secs(seconds));
        assert_eq!((0..99).filter(|_| send(0).is_ok()).count(), 17);
        let wait = send(0).unwrap_err().retry_after;
        assert!(send(wait - 1).is_err() && send(wait).is_ok() && send(wait).is_err());
        assert_eq!((0..99).filter(|_| send(86_400).is_ok()).count(), 17);
    }

    #[test]
    fn by_default_a_busy_agent_never_meets_it() {
        let (quota, start) = (Quota::new(&Limits::default()), Instant::now());
        // A burst of small calls, and an hour of a 2 MB conversation resent every three seconds.
        assert!((0..160_000).all(|_| quota.charge("burst", 500, start).is_ok()));
        let mut turns = (0..1200).map(|turn| start + Duration::from_secs(3 * turn));
        assert!(turns.all(|now| quota.charge("chat", 2_000_000, now).is_ok()));
    }
}
