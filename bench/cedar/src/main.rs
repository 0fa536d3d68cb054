//! `cedar-peer POLICIES CALLS ROUNDS` prints which calls Cedar allows, and the median time of one.
//!
//! Policies and requests are parsed beforehand, so only `is_authorized` is timed.

use std::fs;
use std::hint::black_box;
use std::time::Instant;

use anyhow::{Context as _, Result, bail};
use cedar_policy::{Authorizer, Context, Decision, Entities, PolicySet, Request};
use serde_json::{Value, json};

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [policies, calls, rounds] = arguments.as_slice() else {
        bail!("usage: cedar-peer POLICIES CALLS ROUNDS");
    };
    let policies: PolicySet = fs::read_to_string(policies)?.parse()?;
    let calls = fs::read_to_string(calls)?;
    let requests = calls.lines().map(request).collect::<Result<Vec<_>>>()?;
    let (authorizer, entities) = (Authorizer::new(), Entities::empty());

    let allows = |request| {
        let response = authorizer.is_authorized(black_box(request), &policies, &entities);
        response.decision() == Decision::Allow
    };
    let round = || requests.iter().map(allows).collect::<Vec<_>>();
    let result = round();
    let mut times = Vec::new();
    for _ in 0..rounds.parse()? {
        let start = Instant::now();
        black_box(round());
        times.push(start.elapsed());
    }
    times.sort();
    let median = times.get(times.len() / 2).context("no rounds")?;
    let seconds = median.as_secs_f64() / requests.len() as f64;
    println!("{}", json!({"seconds": seconds, "result": result}));
    Ok(())
}

/// The agent is the principal, the tool is the action, and its arguments are the context.
fn request(behavior: &str) -> Result<Request> {
    let behavior: Value = serde_json::from_str(behavior)?;
    Ok(Request::new(
        format!("Agent::{}", behavior["agent_id"]).parse()?,
        format!("Action::{}", behavior["payload"]["tool"]).parse()?,
        r#"Service::"tools""#.parse()?,
        Context::from_json_value(behavior["payload"]["args"].clone(), None)?,
        None,
    )?)
}
