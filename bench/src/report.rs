//! Results against their targets, as Markdown.

use std::{fmt, fs};

use anyhow::{Context, Result};

use crate::chart;
use crate::rig::repository;

const BEGIN: &str =
    "<!-- From here to the next comment, written by `cargo xtask bench --write`. -->\n";
const END: &str = "<!-- End of the written part. -->";

/// One case's results.
pub(crate) struct Table {
    pub(crate) title: &'static str,
    pub(crate) rows: Vec<Row>,
}

/// One figure, what it is set beside, and what is wanted of it.
pub(crate) struct Row {
    pub(crate) work: String,
    ours: String,
    /// A name, and its figure.
    pub(crate) beside: Option<(String, String)>,
    /// What the target is about.
    pub(crate) result: Figure,
    pub(crate) target: Option<f64>,
}

/// A number and its unit, which also says whether more is better.
#[derive(Clone, Copy)]
pub(crate) enum Figure {
    Seconds(f64),
    Bytes(f64),
    PerSecond(f64),
    BytesPerSecond(f64),
    TimesFaster(f64),
    TimesAsMuch(f64),
    /// Our rate as a share of another.
    Share(f64),
}

use Figure::{Bytes, BytesPerSecond, PerSecond, Seconds, Share, TimesAsMuch, TimesFaster};

impl Row {
    pub(crate) fn alone(work: impl Into<String>, figure: Figure) -> Self {
        Self {
            work: work.into(),
            ours: figure.to_string(),
            beside: None,
            result: figure,
            target: None,
        }
    }

    /// How many times faster we are than a peer, from both times.
    pub(crate) fn faster(work: impl Into<String>, ours: f64, peer: &str, theirs: f64) -> Self {
        Self {
            beside: Some((peer.into(), Seconds(theirs).to_string())),
            result: TimesFaster(theirs / ours),
            ..Self::alone(work, Seconds(ours))
        }
    }

    /// How many times a baseline's time or memory we take.
    pub(crate) fn cost(work: impl Into<String>, ours: Figure, baseline: &str, base: f64) -> Self {
        Self {
            beside: Some((baseline.into(), ours.with(base).to_string())),
            result: TimesAsMuch(ours.value() / base),
            ..Self::alone(work, ours)
        }
    }

    /// What share of a baseline's rate we reach.
    pub(crate) fn share(work: impl Into<String>, ours: f64, baseline: &str, base: f64) -> Self {
        Self {
            result: Share(ours / base),
            ..Self::cost(work, PerSecond(ours), baseline, base)
        }
    }

    /// Sets the target, in the result's unit.
    pub(crate) fn target(self, target: f64) -> Self {
        Self {
            target: Some(target),
            ..self
        }
    }

    pub(crate) fn is_met(&self) -> Option<bool> {
        let (value, target) = (self.result.value(), self.target?);
        Some(if self.result.is_speed() {
            value >= target
        } else {
            value <= target
        })
    }
}

impl Figure {
    fn number(&mut self) -> &mut f64 {
        let (Seconds(number)
        | Bytes(number)
        | PerSecond(number)
        | BytesPerSecond(number)
        | Share(number)
        | TimesFaster(number)
        | TimesAsMuch(number)) = self;
        number
    }

    pub(crate) fn value(mut self) -> f64 {
        *self.number()
    }

    fn with(mut self, value: f64) -> Self {
        *self.number() = value;
        self
    }

    fn is_speed(self) -> bool {
        matches!(
            self,
            PerSecond(_) | BytesPerSecond(_) | Share(_) | TimesFaster(_)
        )
    }
}

impl fmt::Display for Figure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (number, unit) = match *self {
            Seconds(time @ ..1e-6) => (time * 1e9, " ns"),
            Seconds(time @ ..1e-3) => (time * 1e6, " µs"),
            Seconds(time @ ..1.0) => (time * 1e3, " ms"),
            Seconds(time) => (time, " s"),
            Bytes(bytes) => (bytes / 1e6, " MB"),
            PerSecond(rate) => (rate, "/s"),
            BytesPerSecond(rate) => (rate / 1e6, " MB/s"),
            TimesFaster(ratio) => (ratio, "× faster"),
            TimesAsMuch(ratio) => (ratio, "×"),
            Share(share) => (share * 100.0, "%"),
        };
        // Three digits, without trailing zeros.
        let scale = 10_f64.powi(2 - number.log10().floor() as i32);
        let rounded = (number * scale).round() / scale;
        write!(f, "{}{unit}", rounded as f32)
    }
}

impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "| {} | {} |", self.work, self.ours)?;
        match &self.beside {
            Some((name, figure)) => write!(f, " {name}: {figure} | {} |", self.result)?,
            None => f.write_str(" | |")?,
        }
        let Some(target) = self.target else {
            return f.write_str(" |");
        };
        let sign = if self.result.is_speed() { '≥' } else { '≤' };
        let target = self.result.with(target).to_string();
        let verdict = if self.is_met() == Some(true) {
            "met"
        } else {
            "**missed**"
        };
        write!(
            f,
            " {sign} {}: {verdict} |",
            target.trim_end_matches(" faster")
        )
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "### {}\n", self.title)?;
        writeln!(
            f,
            "| Work | crux-jev | Beside | Ratio | Target |\n|---|--:|---|--:|---|"
        )?;
        self.rows.iter().try_for_each(|row| writeln!(f, "{row}"))
    }
}

pub(crate) fn tally(tables: &[Table]) -> String {
    let rows = tables.iter().flat_map(|table| &table.rows);
    let results: Vec<bool> = rows.filter_map(Row::is_met).collect();
    let met = results.iter().filter(|met| **met).count();
    format!("{met} of {} targets are met.", results.len())
}

/// The processor, and how busy it is before the run.
pub(crate) fn machine() -> Result<String> {
    let processors = fs::read_to_string("/proc/cpuinfo")?;
    let model = processors
        .lines()
        .find_map(|line| line.strip_prefix("model name")?.split_once(": "))
        .map_or(std::env::consts::ARCH, |(_, model)| model);
    let cores = std::thread::available_parallelism()?;
    let load = fs::read_to_string("/proc/loadavg")?;
    let load = load.split(' ').next().unwrap_or_default();
    Ok(format!(
        "Measured on {cores} cores of an {model}, with a load average of {load} at the start."
    ))
}

/// Replaces the written part of the manual's page, and its chart.
pub(crate) fn publish(machine: &str, tables: &[Table]) -> Result<()> {
    let path = repository("docs/performance.md");
    let page = fs::read_to_string(&path)?;
    let (before, rest) = page
        .split_once(BEGIN)
        .context("the page lacks its first comment")?;
    let (_, after) = rest
        .split_once(END)
        .context("the page lacks its last comment")?;
    let summary = tally(tables);
    let figures: String = tables.iter().map(|table| format!("{table}\n")).collect();
    fs::write(
        path,
        format!("{before}{BEGIN}\n{machine} {summary}\n\n{figures}{END}{after}"),
    )?;
    Ok(fs::write(
        repository("docs/performance.svg"),
        chart::draw(tables),
    )?)
}
