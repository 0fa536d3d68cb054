//! Prometheus metrics. No label comes from a caller, so the number of series is fixed.

use std::time::Duration;

use axum::http::StatusCode;
use prometheus::core::Collector;
use prometheus::{
    Histogram, IntCounter, IntCounterVec, IntGauge, Registry, Result, TextEncoder, histogram_opts,
    opts,
};
use verdict::Outcome;

use crate::state::State;

const BUCKET_SECONDS: [f64; 10] = [0.001, 0.0025, 0.005, 0.01, 0.02, 0.05, 0.1, 0.25, 1.0, 5.0];

pub(crate) struct Metrics {
    decisions: IntCounterVec,
    decision_seconds: Histogram,
    responses: IntCounterVec,
    overloaded: IntCounter,
    pub(crate) failed_closed: IntCounter,
    pub(crate) events: IntCounter,
}

impl Metrics {
    pub(crate) fn new() -> Result<Self> {
        let labelled = |name: &str, help: &str, label, values: &[&str]| {
            let counters = IntCounterVec::new(opts!(name, help), &[label])?;
            // A series is listed from the start, at zero, so that its first increase shows.
            for value in values {
                counters.with_label_values(&[value]);
            }
            Result::Ok(counters)
        };
        let outcomes = [Outcome::Allow, Outcome::Block, Outcome::Escalate].map(Outcome::as_str);
        let classes = ["2xx", "3xx", "4xx", "5xx"];
        Ok(Self {
            decisions: labelled(
                "decisions_total",
                "Decisions returned.",
                "outcome",
                &outcomes,
            )?,
            decision_seconds: Histogram::with_opts(histogram_opts!(
                "decision_seconds",
                "From a Behavior's arrival to its durable Decision.",
                BUCKET_SECONDS.into()
            ))?,
            responses: labelled("responses_total", "HTTP responses.", "status", &classes)?,
            overloaded: IntCounter::new("overloaded_total", "Requests refused with 429.")?,
            failed_closed: IntCounter::new(
                "failed_closed_total",
                "Failures that /v1/govern answered with a block.",
            )?,
            events: IntCounter::new(
                "events_total",
                "Batches of reports that were acknowledged and dropped.",
            )?,
        })
    }

    pub(crate) fn count_response(&self, status: StatusCode) {
        let class = format!("{}xx", status.as_u16() / 100);
        self.responses.with_label_values(&[class]).inc();
        if status == StatusCode::TOO_MANY_REQUESTS {
            self.overloaded.inc();
        }
    }

    pub(crate) fn count_decision(&self, outcome: Outcome, took: Duration) {
        self.decisions.with_label_values(&[outcome.as_str()]).inc();
        self.decision_seconds.observe(took.as_secs_f64());
    }

    /// The page that Prometheus scrapes: these counts, and the server's state at this moment.
    pub(crate) fn render(&self, state: &State) -> Result<String> {
        let status = state.policy_status.borrow().clone();
        let gauge = |options, value: usize| {
            IntGauge::with_opts(options).inspect(|gauge| gauge.set(value as i64))
        };
        let counter =
            |name, help, value| IntCounter::new(name, help).inspect(|it| it.inc_by(value));
        let open = state.limits.connections - state.connections.available_permits();
        let policy = opts!("policy_info", "The policy in force.");
        let stale = opts!(
            "policy_stale",
            "1 while the policy file is refused and an older policy stays in force."
        );
        let (loaded, refused) = (
            "Policy changes that were loaded.",
            "Policy changes that were refused.",
        );
        let all: [Box<dyn Collector>; _] = [
            Box::new(self.decisions.clone()),
            Box::new(self.decision_seconds.clone()),
            Box::new(self.responses.clone()),
            Box::new(self.overloaded.clone()),
            Box::new(self.failed_closed.clone()),
            Box::new(self.events.clone()),
            Box::new(gauge(opts!("connections", "Open connections."), open)?),
            Box::new(gauge(policy.const_label("hash", status.policy.hash()), 1)?),
            Box::new(gauge(stale, status.trouble.is_some().into())?),
            Box::new(counter("policy_reloads_total", loaded, status.reloads)?),
            Box::new(counter("policy_refusals_total", refused, status.refusals)?),
        ];
        let registry = Registry::new_custom(Some("crux_jev".into()), None)?;
        all.into_iter().try_for_each(|it| registry.register(it))?;
        TextEncoder::new().encode_to_string(&registry.gather())
    }
}
