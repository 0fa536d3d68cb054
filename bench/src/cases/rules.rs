//! Evaluating tool rules, beside Cedar. Policies and requests are parsed beforehand on both sides.

use std::hint::black_box;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use canon_hash::{Value, json};
use fastrand::Rng;
use verdict::{Behavior, Handlers, Observations, Outcome, Policy, Step, Surroundings};

use crate::report::{Figure, Row};
use crate::rig::Rig;
use crate::{inputs, measure};

const CALLS: usize = 500;
const ROUNDS: usize = 21;

const CONDITIONS: [(&str, &str); 2] = [
    ("one comparison", "args.amount > 500"),
    (
        "two comparisons",
        r#"args.amount > 500 && args.currency == "EUR""#,
    ),
];

pub(super) fn run(rig: &Rig) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for (shape, when) in CONDITIONS {
        let mut times = Vec::new();
        for rules in [10, 100, 1000] {
            let calls = calls(rules);
            let (ours, allowed) = ours(rules, when, &calls)?;
            let (theirs, permitted) = cedar(rig, rules, when, &calls)?;
            let is_small = |call: &Value| call["payload"]["args"]["amount"].as_u64() <= Some(500);
            let expected: Value = calls.iter().map(is_small).collect();
            ensure!(
                allowed == expected && permitted == expected,
                "the verdicts differ at {rules} rules"
            );
            rows.push(
                Row::faster(format!("{rules} rules of {shape}"), ours, "Cedar", theirs).target(1.0),
            );
            times.push(ours);
        }
        if let [few, .., many] = *times.as_slice() {
            let work = format!("1000 rules of {shape}");
            rows.push(Row::cost(work, Figure::Seconds(many), "10 rules", few).target(2.0));
        }
    }
    Ok(rows)
}

/// Calls to any of the tools, of which a fifth are over the limit.
fn calls(tools: usize) -> Vec<Value> {
    let mut rng = Rng::with_seed(1);
    let call = |_| {
        let args = json!({"amount": rng.u32(..625), "currency": "EUR", "order": rng.u32(..99_999)});
        inputs::tool_call(
            "support-bot",
            "s1",
            &format!("tool_{}", rng.usize(..tools)),
            args,
        )
    };
    (0..CALLS).map(call).collect()
}

fn ours(rules: usize, when: &str, calls: &[Value]) -> Result<(f64, Value)> {
    let policy = Policy::parse(&inputs::tool_rules(rules, when))?;
    let behaviors = calls
        .iter()
        .cloned()
        .map(Behavior::from_value)
        .collect::<Result<Vec<_>, _>>()?;
    let (surroundings, handlers, observations) = (
        Surroundings::default(),
        Handlers::builtin(),
        Observations::default(),
    );
    let allows = |behavior| {
        let prepared = verdict::prepare(&policy, black_box(behavior), &surroundings, &handlers);
        matches!(prepared.conclude(&observations), Step::Decided(verdict) if verdict.outcome() == Outcome::Allow)
    };
    let round = || behaviors.iter().map(allows).collect::<Vec<_>>();
    let allowed = round().into_iter().collect();
    Ok((measure::calls(ROUNDS, 1, round) / CALLS as f64, allowed))
}

fn cedar(rig: &Rig, rules: usize, when: &str, calls: &[Value]) -> Result<(f64, Value)> {
    let when = when.replace("args.", "context.");
    let forbid = |n| {
        format!("forbid(principal, action == Action::\"tool_{n}\", resource) when {{ {when} }};\n")
    };
    let policies =
        (0..rules).map(forbid).collect::<String>() + "permit(principal, action, resource);";
    let calls: String = calls.iter().map(|call| format!("{call}\n")).collect();
    measure::peer(
        Command::new(rig.peers.cedar.as_ref().context("--cedar is missing")?)
            .args([
                rig.file("rules.cedar", policies)?,
                rig.file("calls.jsonl", calls)?,
            ])
            .arg(ROUNDS.to_string()),
    )
}
