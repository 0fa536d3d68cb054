//! The time and peak memory of whole processes, at one size and at ten times that.

use std::path::Path;

use anyhow::Result;
use canon_hash::{Value, json};

use super::{log, process, receipts};
use crate::home::{self, Home};
use crate::inputs::{self, MEGABYTE};
use crate::measure::{self, Usage};
use crate::report::Figure::{Bytes, Seconds};
use crate::report::Row;
use crate::rig::{Rig, repository};

const ROUNDS: usize = 5;

/// The larger work's name, the smaller size, and what a size takes.
type Work = (&'static str, usize, fn(&Rig, usize) -> Result<Usage>);

const WORKS: [Work; 9] = [
    (
        "`govern`, 10 MB of text with PII",
        MEGABYTE,
        |rig, bytes| mail(rig, inputs::planted(bytes, 2000, inputs::personal).0),
    ),
    (
        "`govern`, 1 MB of digit groups",
        MEGABYTE / 10,
        |rig, bytes| mail(rig, filled("12 ", bytes)),
    ),
    (
        "`govern`, 1 MB of assignments",
        MEGABYTE / 10,
        |rig, bytes| mail(rig, filled("key=a1", bytes)),
    ),
    ("`govern`, 1 MB of at signs", MEGABYTE / 10, |rig, bytes| {
        mail(rig, filled("a@b.", bytes))
    }),
    ("`govern`, a 100 KB shell script", MEGABYTE / 100, script),
    ("`govern`, 10,000 rules", 1000, rules),
    ("`decide`, 10,000 facts", 1000, facts),
    ("`verify`, 100,000 receipts", 10_000, receipts::ours),
    (
        "`audit verify`, a million records",
        100_000,
        |rig, records| log::audit(rig, records, "audit verify"),
    ),
];

pub(super) fn run(rig: &Rig) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for (work, size, usage) in WORKS {
        let (small, large) = (usage(rig, size)?, usage(rig, 10 * size)?);
        rows.extend([
            Row::cost(work, Seconds(large.seconds), "a tenth", small.seconds).target(10.0),
            Row::cost("… its memory", Bytes(large.bytes), "a tenth", small.bytes).target(10.0),
        ]);
    }
    Ok(rows)
}

fn filled(unit: &str, bytes: usize) -> String {
    unit.repeat(bytes / unit.len())
}

fn mail(rig: &Rig, body: String) -> Result<Usage> {
    govern(rig, &home::starter(), "send_email", json!({"body": body}))
}

fn script(rig: &Rig, bytes: usize) -> Result<Usage> {
    let command = filled(
        "grep -n \"$pattern\" src/main.rs | sort > out/found.txt && cp out/found.txt /tmp/\n",
        bytes,
    );
    govern(
        rig,
        &repository("policies/coding-agent.toml"),
        "shell",
        json!({"command": command}),
    )
}

fn rules(rig: &Rig, count: usize) -> Result<Usage> {
    let policy = rig.file("rules.toml", inputs::tool_rules(count, "args.amount > 500"))?;
    govern(rig, &policy, "tool_7", json!({"amount": 20}))
}

/// The call must be allowed: a refusal for its size would be quick, and show nothing.
fn govern(rig: &Rig, policy: &Path, tool: &str, args: Value) -> Result<Usage> {
    let home = Home::empty(rig)?;
    home.engine()?;
    let behavior = rig.file(
        "behavior.json",
        inputs::tool_call("bot", "s1", tool, args).to_string(),
    )?;
    measure::process(
        rig,
        ROUNDS,
        home.command("govern --policy").arg(policy).arg(behavior),
    )
}

fn facts(rig: &Rig, count: usize) -> Result<Usage> {
    let (home, jev) = (Home::empty(rig)?, testkit::jev::answering(0.9));
    process::put_facts(&home, count)?;
    measure::process(rig, ROUNDS, &process::decide(&home, &jev))
}
