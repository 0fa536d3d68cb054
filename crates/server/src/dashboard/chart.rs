//! Outcomes over time. Each has its own labelled row, so colour carries no meaning, and a few blocks
//! stay visible beside thousands of allows.

use audit::Tally;
use diagnostic::Error;
use engine::Engine;
use jiff::{SignedDuration, Timestamp};

pub(super) struct Chart {
    pub(super) period: &'static Period,
    pub(super) start: Timestamp,
    pub(super) series: [Series; 3],
}

pub(super) struct Period {
    pub(super) name: &'static str,
    pub(super) spans: u32,
    pub(super) span_name: &'static str,
    span_minutes: i64,
}

pub(super) struct Series {
    pub(super) outcome: &'static str,
    pub(super) total: u64,
    pub(super) peak: u64,
    pub(super) bars: Vec<Bar>,
}

pub(super) struct Bar {
    pub(super) position: u32,
    /// Of 100.
    pub(super) height: u64,
    pub(super) count: u64,
    pub(super) since: String,
    pub(super) until: String,
}

const fn period(
    name: &'static str,
    spans: u32,
    span_minutes: i64,
    span_name: &'static str,
) -> Period {
    Period {
        name,
        spans,
        span_name,
        span_minutes,
    }
}

const DAY: Period = period("24h", 48, 30, "30 minutes");
pub(super) static PERIODS: [Period; 4] = [
    period("1h", 60, 1, "1 minute"),
    DAY,
    period("7d", 42, 240, "4 hours"),
    period("30d", 30, 1440, "1 day"),
];

impl Chart {
    /// The period of that name, or a day, up to now.
    pub(super) fn read(engine: &Engine, name: &str) -> Result<Self, Error> {
        let period = PERIODS
            .iter()
            .find(|period| period.name == name)
            .unwrap_or(&DAY);
        let span = SignedDuration::from_mins(period.span_minutes);
        let first = engine.now().as_second() / span.as_secs() + 1 - i64::from(period.spans);
        let start = Timestamp::from_second(first * span.as_secs()).unwrap_or_default();
        let tallies = audit::tally(engine, start, span)?;
        let series = ["allow", "escalate", "block"]
            .map(|outcome| Series::of(outcome, &tallies, period, start));
        Ok(Self {
            period,
            start,
            series,
        })
    }
}

impl Series {
    fn of(outcome: &'static str, tallies: &[Tally], period: &Period, start: Timestamp) -> Self {
        let counts: Vec<(u32, u64)> = tallies
            .iter()
            .filter(|tally| tally.outcome == outcome)
            .filter_map(|tally| Some((tally.span.try_into().ok()?, tally.count)))
            .filter(|(position, _)| *position < period.spans)
            .collect();
        let peak = counts.iter().map(|(_, count)| *count).max().unwrap_or(0);
        let edge = |position: u32| {
            let offset = SignedDuration::from_mins(period.span_minutes * i64::from(position));
            let time = start.checked_add(offset).unwrap_or(start);
            time.strftime("%Y-%m-%dT%H:%M").to_string()
        };
        let bars = counts.iter().map(|&(position, count)| Bar {
            position,
            height: (count * 100 / peak.max(1)).max(5),
            count,
            since: edge(position),
            until: edge(position + 1),
        });
        Self {
            outcome,
            total: counts.iter().map(|(_, count)| count).sum(),
            peak,
            bars: bars.collect(),
        }
    }
}
