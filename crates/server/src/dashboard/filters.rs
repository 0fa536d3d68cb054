//! The filter form, which the list, its chart and its downloads all obey.

use audit::Filter;
use diagnostic::Error;
use engine::Engine;
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::Offset;
use receipt::Kind;
use serde::Deserialize;

use super::links;

/// The value of `kind` that lists every record, and of `period` that sets no start.
pub(super) const ALL: &str = "all";
const HOUR: i64 = 3_600;
const DAY: i64 = 24 * HOUR;

/// A button that narrows the list to the recent past.
pub(super) struct Period {
    pub(super) name: &'static str,
    pub(super) label: &'static str,
    /// How many seconds it goes back at least, and the multiple of seconds at which it starts.
    reach: Option<(i64, i64)>,
}

const fn period(name: &'static str, label: &'static str, reach: Option<(i64, i64)>) -> Period {
    Period { name, label, reach }
}

pub(super) static PERIODS: [Period; 6] = [
    period("1h", "1h", Some((HOUR, 300))),
    period("today", "Today", Some((0, DAY))),
    period("24h", "24h", Some((DAY, HOUR))),
    period("7d", "7d", Some((7 * DAY, 6 * HOUR))),
    period("30d", "30d", Some((30 * DAY, DAY))),
    period(ALL, "All", None),
];

/// A blank field matches everything.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub(super) struct Filters {
    /// Blank stands for Decisions.
    pub(super) kind: String,
    pub(super) outcome: String,
    pub(super) phase: String,
    pub(super) agent: String,
    pub(super) tool: String,
    pub(super) session: String,
    pub(super) pipeline: String,
    pub(super) since: String,
    pub(super) until: String,
    /// Blank if `since` or `until` is set.
    pub(super) period: String,
}

impl Filters {
    /// The fields as the page shows them again, and the filter that they stand for.
    pub(super) fn read(mut self, engine: &Engine) -> Result<(Self, Filter), Error> {
        let given = |text: &String| Some(text.clone()).filter(|text| !text.is_empty());
        tidy(engine, &mut self.agent, |it| &mut it.actor)?;
        tidy(engine, &mut self.tool, |it| &mut it.tool)?;
        tidy(engine, &mut self.session, |it| &mut it.session_id)?;
        tidy(engine, &mut self.pipeline, |it| &mut it.pipeline_id)?;
        choose(
            &mut self.outcome,
            "outcome",
            &["allow", "escalate", "block"],
        )?;
        choose(&mut self.phase, "phase", &["pre", "post"])?;
        let kinds = [&[ALL][..], &Kind::ALL.map(Kind::as_str)].concat();
        choose(&mut self.kind, "kind", &kinds)?;
        choose(
            &mut self.period,
            "period",
            &PERIODS.each_ref().map(|it| it.name),
        )?;

        let (since, until) = (time(&mut self.since)?, time(&mut self.until)?);
        if since.or(until).is_some() {
            self.period.clear();
        } else if self.period.is_empty() {
            // A link to an agent or a pipeline must find it however old it is.
            let is_bare = self.pairs().iter().all(|(_, value)| value.is_empty());
            self.period = if is_bare { "24h" } else { ALL }.into();
        }
        let period = PERIODS.iter().find(|period| period.name == self.period);
        let filter = Filter {
            kind: match self.kind.as_str() {
                "" => Some(Kind::GovernDecision),
                kind => kind.parse().ok(),
            },
            outcome: given(&self.outcome),
            phase: given(&self.phase),
            actor: given(&self.agent),
            tool: given(&self.tool),
            session_id: given(&self.session),
            pipeline_id: given(&self.pipeline),
            since: since.or_else(|| period?.start(engine.now())),
            until,
            ..Filter::default()
        };
        Ok((self, filter))
    }

    /// The address `path` under these filters, with `changes` in place of the fields that they name.
    pub(super) fn link(&self, path: &str, changes: &[(&str, &str)]) -> String {
        let is_kept = |(name, _): &(&str, &str)| changes.iter().all(|it| it.0 != *name);
        let kept = self.pairs().into_iter().filter(is_kept);
        links::with_query(path, kept.chain(changes.iter().copied()))
    }

    pub(super) fn in_period(&self, name: &str) -> String {
        let changes = [("period", name), ("since", ""), ("until", "")];
        self.link("/decisions", &changes)
    }

    fn pairs(&self) -> [(&str, &str); 10] {
        [
            ("kind", &self.kind),
            ("outcome", &self.outcome),
            ("phase", &self.phase),
            ("agent", &self.agent),
            ("tool", &self.tool),
            ("session", &self.session),
            ("pipeline", &self.pipeline),
            ("since", &self.since),
            ("until", &self.until),
            ("period", &self.period),
        ]
    }
}

impl Period {
    fn start(&self, now: Timestamp) -> Option<Timestamp> {
        let (length, unit) = self.reach?;
        Timestamp::from_second((now.as_second() - length).div_euclid(unit) * unit).ok()
    }
}

/// A time as a `datetime-local` field holds it, in UTC.
pub(super) fn field_value(time: Timestamp) -> String {
    let text = format!("{time:.0}");
    let text = text.trim_end_matches('Z');
    text.strip_suffix(":00").unwrap_or(text).into()
}

/// Spells a name as the log does: masked and without blanks around it, unless a record has it as typed.
fn tidy(
    engine: &Engine,
    name: &mut String,
    field: fn(&mut Filter) -> &mut Option<String>,
) -> Result<(), Error> {
    let trimmed = name.trim_matches(|it: char| it.is_whitespace() || diagnostic::is_invisible(it));
    let count = |name: &str| {
        let mut only = Filter::default();
        *field(&mut only) = Some(name.into());
        audit::overview(engine, &only).map(|it| it.count)
    };
    if trimmed != name && count(name)? == 0 {
        *name = trimmed.into();
    }
    let label = engine.label(name)?;
    if label != *name && count(&label)? == count(name)? {
        *name = label;
    }
    Ok(())
}

fn choose(field: &mut String, name: &str, choices: &[&str]) -> Result<(), Error> {
    *field = field.trim().to_lowercase();
    if field.is_empty() || choices.contains(&field.as_str()) {
        return Ok(());
    }
    let cause = format!("the filter’s `{name}` is not one that this page knows");
    Err(Error::invalid("invalid_filter", cause)
        .with_fix(format!("use one of {}", choices.join(", "))))
}

/// Reads a time or a date, in UTC unless it has an offset, and spells it as the form does.
fn time(field: &mut String) -> Result<Option<Timestamp>, Error> {
    *field = field.trim().into();
    if field.is_empty() {
        return Ok(None);
    }
    let in_utc = |_| Offset::UTC.to_timestamp(field.parse::<DateTime>()?);
    let time = field.parse().or_else(in_utc).map_err(|_| {
        Error::invalid("invalid_time", "a time in the filter cannot be read")
            .with_fix("write it in UTC, like 2026-12-01T09:00")
    })?;
    *field = field_value(time);
    Ok(Some(time))
}
