//! The outcomes that match the filters, over time. Each has its own labelled row, so colour carries
//! no meaning, and a few blocks stay visible beside thousands of allows.

use audit::{Filter, Tally};
use diagnostic::Error;
use engine::Engine;
use jiff::{SignedDuration, Timestamp};

use super::filters::{Filters, field_value};

const MAX_BARS: i64 = 31;
/// On a phone, neighbouring bars are joined until each is wide enough for a finger.
const MAX_PHONE_BARS: u64 = 11;
const DAY_MINUTES: i64 = 1_440;
const SPAN_MINUTES: [i64; 6] = [1, 5, 15, 60, 180, 360];

pub(super) struct Chart {
    pub(super) since: Timestamp,
    /// `None` stands for now.
    pub(super) until: Option<Timestamp>,
    pub(super) layouts: [Layout; 2],
}

/// The bars for one width of screen.
pub(super) struct Layout {
    pub(super) class: &'static str,
    /// How long a bar lasts.
    pub(super) span: String,
    pub(super) series: Vec<Series>,
}

pub(super) struct Series {
    pub(super) outcome: &'static str,
    pub(super) total: u64,
    pub(super) peak: u64,
    pub(super) bars: Vec<Bar>,
}

pub(super) struct Bar {
    pub(super) count: u64,
    /// Of 100.
    pub(super) height: u64,
    pub(super) since: String,
    pub(super) link: String,
}

/// The counts, and what it takes to turn some of them into a bar.
struct Plot<'a> {
    filters: &'a Filters,
    filter: &'a Filter,
    start: i64,
    span_minutes: i64,
    spans: u64,
    tallies: Vec<Tally>,
}

impl Chart {
    /// From the filter's start, or else from `earliest` but for at least an hour.
    pub(super) fn read(
        engine: &Engine,
        filters: &Filters,
        filter: &Filter,
        earliest: Timestamp,
    ) -> Result<Self, Error> {
        let end = filter.until.map(|until| until.as_second() - 1);
        let end = end.unwrap_or(engine.now().as_second());
        let end = end.max(earliest.as_second());
        let since = filter.since.unwrap_or(earliest.min(time(end - 3_600)));
        let start_for = |minutes: i64| {
            let unit = 60 * minutes.min(DAY_MINUTES);
            since.as_second().div_euclid(unit) * unit
        };
        let spans_for = |minutes: i64| (end - start_for(minutes)) / (60 * minutes) + 1;
        let days = (spans_for(DAY_MINUTES) + MAX_BARS - 1) / MAX_BARS;
        let span_minutes = (SPAN_MINUTES.into_iter())
            .find(|minutes| spans_for(*minutes) <= MAX_BARS)
            .unwrap_or(DAY_MINUTES * days);

        // Only Decisions have an outcome, and without `kind` an index holds all that is counted.
        let decisions = Filter {
            kind: None,
            ..filter.clone()
        };
        let (start, span) = (
            start_for(span_minutes),
            SignedDuration::from_mins(span_minutes),
        );
        let plot = Plot {
            filters,
            filter,
            start,
            span_minutes,
            spans: spans_for(span_minutes).unsigned_abs().max(1),
            tallies: audit::tally(engine, &decisions, time(start), span)?,
        };
        let joined = plot.spans.div_ceil(MAX_PHONE_BARS);
        Ok(Self {
            since,
            until: filter.until,
            layouts: [plot.layout("wide", 1), plot.layout("phone", joined)],
        })
    }
}

impl Plot<'_> {
    /// With `joined` spans in each bar.
    fn layout(&self, class: &'static str, joined: u64) -> Layout {
        let is_wanted = |it: &&str| self.filter.outcome.as_ref().is_none_or(|only| only == it);
        let outcomes = ["allow", "escalate", "block"].into_iter().filter(is_wanted);
        let span = match self.span_minutes * joined.cast_signed() {
            minutes if minutes % DAY_MINUTES == 0 => format!("{} d", minutes / DAY_MINUTES),
            minutes if minutes % 60 == 0 => format!("{} h", minutes / 60),
            minutes => format!("{minutes} min"),
        };
        Layout {
            class,
            span,
            series: outcomes.map(|it| self.series(it, joined)).collect(),
        }
    }

    fn series(&self, outcome: &'static str, joined: u64) -> Series {
        let tallies = || self.tallies.iter().filter(|it| it.outcome == outcome);
        let count = |bar| -> u64 {
            let within = tallies().filter(|tally| tally.span / joined == bar);
            within.map(|tally| tally.count).sum()
        };
        let positions = 0..self.spans.div_ceil(joined);
        let peak = positions.clone().map(count).max().unwrap_or(0);
        // The first and last bars end where the filter does.
        let edge = |bar: u64| {
            let edge = time(self.start + 60 * self.span_minutes * (bar * joined).cast_signed());
            let edge = edge.max(self.filter.since.unwrap_or(edge));
            field_value(edge.min(self.filter.until.unwrap_or(edge)))
        };
        let bars = positions.map(|bar| {
            let (since, until) = (edge(bar), edge(bar + 1));
            let changes = [
                ("outcome", outcome),
                ("since", &since),
                ("until", &until),
                ("period", ""),
            ];
            Bar {
                count: count(bar),
                height: (count(bar) * 100 / peak.max(1)).max(6),
                link: self.filters.link("/decisions", &changes),
                since: since.replace('T', " "),
            }
        });
        Series {
            outcome,
            total: tallies().map(|tally| tally.count).sum(),
            peak,
            bars: bars.collect(),
        }
    }
}

fn time(second: i64) -> Timestamp {
    let (min, max) = (Timestamp::MIN.as_second(), Timestamp::MAX.as_second());
    Timestamp::from_second(second.clamp(min, max)).unwrap_or_default()
}
