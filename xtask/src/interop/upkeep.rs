//! Erasing and compacting a large ledger while four hooks loop.

use std::env;
use std::fs::File;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use canon_hash::json;

use super::home::Home;
use crate::{dist, process};

const HOOKS: usize = 4;
const MAX_DELAY: Duration = Duration::from_millis(250);
const RESULT_BYTES: usize = 100_000;

/// What the hooks met during one job.
struct Load {
    /// How long each hook took, shortest first.
    times: Vec<Duration>,
    peak_bytes: u64,
}

pub(super) fn run() -> Result<()> {
    let binary = env::var_os("UPKEEP_BINARY").map_or_else(dist::binary, |path| Ok(path.into()))?;
    let megabytes: u64 = env::var("UPKEEP_MEGABYTES").map_or(Ok(1000), |text| text.parse())?;
    let home = Home::of(&binary)?;
    fill(&home, megabytes * 1_000_000)?;
    let before = disk_in_use(&home);

    let idle = beside_hooks(&home, || {
        thread::sleep(Duration::from_secs(3));
        Ok(())
    })?;
    let started = Instant::now();
    let busy = beside_hooks(&home, || {
        home.text(&["audit", "erase", "--all"])?;
        home.text(&["audit", "compact"]).map(drop)
    })?;
    let usual = *idle
        .times
        .get(idle.times.len() / 2)
        .context("no hook ran")?;
    let delay = busy
        .times
        .last()
        .context("no hook ran")?
        .saturating_sub(usual);
    let (peak, after) = (busy.peak_bytes, disk_in_use(&home));
    println!(
        "{before} bytes became {after}, with a peak of {peak}, in {:.1?}. None of {} hooks was refused. \
         One usually takes {usual:.0?}, and the longest delay was {delay:.0?}.",
        started.elapsed(),
        busy.times.len(),
    );
    home.text(&["audit", "verify"])?;
    ensure!(peak < before * 2, "the disk in use doubled");
    ensure!(
        after < before / 5,
        "the ledger is not under a fifth of its size"
    );
    ensure!(
        delay <= MAX_DELAY,
        "a hook was delayed by more than {MAX_DELAY:?}"
    );
    Ok(())
}

/// Records results of random letters until the ledger has this size.
fn fill(home: &Home, bytes: u64) -> Result<()> {
    let policy = home.write("allow.toml", "default = 'allow'")?;
    let mut random = fastrand::Rng::with_seed(1);
    while disk_in_use(home) < bytes {
        let results = (0..100).map(|_| {
            let text: String = (0..RESULT_BYTES).map(|_| random.alphanumeric()).collect();
            let payload = json!({"tool": "read", "response": text});
            format!(
                "{}\n",
                json!({"type": "TOOL_CALL", "phase": "post", "agent_id": "bot", "payload": payload})
            )
        });
        let lines = home.write("results.jsonl", results.collect::<String>())?;
        process::output(
            home.command(&["govern", "--policy"])
                .arg(&policy)
                .arg("--lines")
                .arg(lines),
        )?;
    }
    Ok(())
}

/// Runs `job` while the hooks loop. It fails if any of them is refused.
fn beside_hooks(home: &Home, job: impl FnOnce() -> Result<()>) -> Result<Load> {
    let event = json!({
        "hook_event_name": "PreToolUse", "session_id": "s1", "cwd": "/work/shop",
        "tool_name": "Bash", "tool_input": {"command": "ls"}
    });
    let event = home.write("event.json", event.to_string())?;
    let is_done = AtomicBool::new(false);
    let hook_loop = || -> Result<Vec<(Duration, u64)>> {
        let mut runs = Vec::new();
        while !is_done.load(Ordering::Relaxed) {
            let mut hook =
                home.command(&["hook", "claude", "--policy", "policies/coding-agent.toml"]);
            let started = Instant::now();
            let reply = process::output(hook.stdin(File::open(&event)?))?;
            ensure!(!reply.contains("deny"), "a hook was refused: {reply}");
            runs.push((started.elapsed(), disk_in_use(home)));
        }
        Ok(runs)
    };
    thread::scope(|scope| {
        let hooks = [(); HOOKS].map(|()| scope.spawn(hook_loop));
        let done = job();
        is_done.store(true, Ordering::Relaxed);
        let mut runs = Vec::new();
        for hook in hooks {
            runs.extend(
                hook.join()
                    .map_err(|_| anyhow!("a hook's thread panicked"))??,
            );
        }
        runs.sort();
        done.map(|()| Load {
            peak_bytes: runs.iter().map(|run| run.1).max().unwrap_or_default(),
            times: runs.iter().map(|run| run.0).collect(),
        })
    })
}

fn disk_in_use(home: &Home) -> u64 {
    let files = ["home/ledger.db", "home/ledger.db-wal"].map(|name| home.path(name).metadata());
    files.iter().flatten().map(std::fs::Metadata::len).sum()
}
