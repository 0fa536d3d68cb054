//! Counters, in Prometheus's text format. No label comes from a caller, so their number is fixed.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use axum::http::StatusCode;
use verdict::Outcome;

use crate::state::State;

const OUTCOMES: [Outcome; 3] = [Outcome::Allow, Outcome::Block, Outcome::Escalate];
const BUCKET_SECONDS: [f64; 11] = [
    0.001,
    0.0025,
    0.005,
    0.01,
    0.02,
    0.05,
    0.1,
    0.25,
    1.0,
    5.0,
    f64::INFINITY,
];

#[derive(Default)]
pub(crate) struct Metrics {
    responses: [Counter; 5],
    overloaded: Counter,
    decisions: [Counter; OUTCOMES.len()],
    buckets: [Counter; BUCKET_SECONDS.len()],
    decision_micros: Counter,
    pub(crate) failed_closed: Counter,
    pub(crate) events: Counter,
}

#[derive(Default)]
pub(crate) struct Counter(AtomicU64);

impl Counter {
    pub(crate) fn add(&self, amount: u64) {
        self.0.fetch_add(amount, Relaxed);
    }

    fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

impl Metrics {
    pub(crate) fn count_response(&self, status: StatusCode) {
        if let Some(class) = self.responses.get(usize::from(status.as_u16() / 100) - 1) {
            class.add(1);
        }
        if status == StatusCode::TOO_MANY_REQUESTS {
            self.overloaded.add(1);
        }
    }

    pub(crate) fn count_decision(&self, outcome: Outcome, took: Duration) {
        let same = self
            .decisions
            .iter()
            .zip(OUTCOMES)
            .find(|(_, it)| *it == outcome);
        let mut buckets = self.buckets.iter().zip(BUCKET_SECONDS);
        let bucket = buckets.find(|(_, bound)| took.as_secs_f64() <= *bound);
        if let (Some((same, _)), Some((bucket, _))) = (same, bucket) {
            same.add(1);
            bucket.add(1);
            self.decision_micros
                .add(took.as_micros().try_into().unwrap_or_default());
        }
    }

    fn histogram(&self) -> Vec<String> {
        let mut total = 0;
        let mut samples = Vec::new();
        for (bucket, bound) in self.buckets.iter().zip(BUCKET_SECONDS) {
            total += bucket.get();
            let bound = bound.to_string().replace("inf", "+Inf");
            samples.push(format!("_bucket{{le=\"{bound}\"}} {total}"));
        }
        let seconds = Duration::from_micros(self.decision_micros.get()).as_secs_f64();
        samples.extend([format!("_sum {seconds}"), format!("_count {total}")]);
        samples
    }
}

/// The page that Prometheus scrapes.
pub(crate) fn render(state: &State) -> String {
    let (metrics, standing) = (&state.metrics, state.standing.borrow().clone());
    let one = |value: u64| vec![format!(" {value}")];
    let responses = (1..).zip(&metrics.responses).skip(1);
    let responses =
        responses.map(|(class, count)| format!("{{status=\"{class}xx\"}} {}", count.get()));
    let decisions = OUTCOMES.iter().zip(&metrics.decisions);
    let decisions =
        decisions.map(|(it, count)| format!("{{outcome=\"{}\"}} {}", it.as_str(), count.get()));
    let open = state.limits.connections - state.connections.available_permits();

    let mut page = String::new();
    let mut family = |name: &str, kind: &str, help: &str, samples: Vec<String>| {
        page += &format!("# HELP crux_jev_{name} {help}\n# TYPE crux_jev_{name} {kind}\n");
        page.extend(
            samples
                .iter()
                .map(|sample| format!("crux_jev_{name}{sample}\n")),
        );
    };
    family(
        "decisions_total",
        "counter",
        "Decisions returned.",
        decisions.collect(),
    );
    family(
        "decision_seconds",
        "histogram",
        "From a Behavior's arrival to its durable Decision.",
        metrics.histogram(),
    );
    family(
        "responses_total",
        "counter",
        "HTTP responses.",
        responses.collect(),
    );
    family(
        "overloaded_total",
        "counter",
        "Requests refused with 429.",
        one(metrics.overloaded.get()),
    );
    family(
        "failed_closed_total",
        "counter",
        "Failures that /v1/govern answered with a block.",
        one(metrics.failed_closed.get()),
    );
    family(
        "events_total",
        "counter",
        "Batches of reports that were acknowledged and dropped.",
        one(metrics.events.get()),
    );
    family(
        "connections",
        "gauge",
        "Open connections.",
        one(open as u64),
    );
    family(
        "policy_info",
        "gauge",
        "The policy in force.",
        vec![format!("{{hash=\"{}\"}} 1", standing.policy.hash())],
    );
    family(
        "policy_stale",
        "gauge",
        "1 while the policy file is refused and an older policy stays in force.",
        one(standing.trouble.is_some().into()),
    );
    family(
        "policy_reloads_total",
        "counter",
        "Policy changes that were loaded.",
        one(standing.reloads),
    );
    family(
        "policy_refusals_total",
        "counter",
        "Policy changes that were refused.",
        one(standing.refusals),
    );
    page
}
