//! Timing calls and processes. Every time is a median, in seconds.

use std::fs::{self, File};
use std::hint::black_box;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use canon_hash::Value;

use crate::rig::Rig;

/// The time of one call, and its result.
pub(crate) fn timed<T>(work: impl FnOnce() -> T) -> (f64, T) {
    let start = Instant::now();
    let result = black_box(work());
    (start.elapsed().as_secs_f64(), result)
}

/// The value below which `share` of the samples lie.
pub(crate) fn quantile(mut samples: Vec<f64>, share: f64) -> f64 {
    samples.sort_by(f64::total_cmp);
    let rank = (samples.len() as f64 * share) as usize;
    samples.get(rank).copied().unwrap_or(f64::NAN)
}

pub(crate) fn median(samples: Vec<f64>) -> f64 {
    quantile(samples, 0.5)
}

/// The time of one call, from `rounds` of `repeats` calls each.
pub(crate) fn calls<T>(rounds: usize, repeats: usize, mut work: impl FnMut() -> T) -> f64 {
    let round = |_| timed(|| (0..repeats).for_each(|_| drop(black_box(work())))).0;
    median((0..rounds).map(round).collect()) / repeats as f64
}

/// Times two pieces of work by turns, so that a busy spell slows both alike.
pub(crate) fn by_turns(
    rounds: usize,
    mut first: impl FnMut(usize) -> Result<()>,
    mut second: impl FnMut(usize) -> Result<()>,
) -> Result<(f64, f64)> {
    let (mut firsts, mut seconds) = (Vec::new(), Vec::new());
    for round in 0..rounds {
        let (time, result) = timed(|| first(round));
        firsts.push(result.map(|()| time)?);
        let (time, result) = timed(|| second(round));
        seconds.push(result.map(|()| time)?);
    }
    Ok((median(firsts), median(seconds)))
}

/// The stdout of a command that must succeed.
pub(crate) fn output(command: &mut Command) -> Result<Vec<u8>> {
    let program = command.get_program().to_owned();
    let output = command.stderr(Stdio::inherit()).output();
    let output = output.with_context(|| format!("cannot start {program:?}"))?;
    ensure!(
        output.status.success(),
        "{program:?} failed: {}",
        output.status
    );
    Ok(output.stdout)
}

pub(crate) fn json(command: &mut Command) -> Result<Value> {
    Ok(canon_hash::parse(&output(command)?)?)
}

/// The time and result that a peer reports of itself, which leave out its start-up.
pub(crate) fn peer(command: &mut Command) -> Result<(f64, Value)> {
    let report = json(command)?;
    let seconds = report["seconds"].as_f64().context("a peer gave no time")?;
    Ok((seconds, report["result"].clone()))
}

/// Our time and a peer's, measured by turns, and the peer's result. Of nine turns, this is the one
/// with the median ratio.
pub(crate) fn beside_peer(
    mut ours: impl FnMut() -> f64,
    command: &mut Command,
) -> Result<(f64, f64, Value)> {
    let turn = |_| peer(command).map(|(theirs, result)| (ours(), theirs, result));
    let mut turns = (0..9).map(turn).collect::<Result<Vec<_>>>()?;
    turns.sort_by(|a, b| (a.0 / a.1).total_cmp(&(b.0 / b.1)));
    Ok(turns.swap_remove(turns.len() / 2))
}

/// What a whole process took.
pub(crate) struct Usage {
    pub(crate) seconds: f64,
    /// Its peak resident memory.
    pub(crate) bytes: f64,
    pub(crate) stdout: Vec<u8>,
}

/// Runs a command that must succeed under GNU time, with only the variables set on it.
pub(crate) fn process(rig: &Rig, rounds: usize, command: &Command) -> Result<Usage> {
    let (memory, stdout) = (rig.path("memory"), rig.path("stdout"));
    let mut wrapped = Command::new("/usr/bin/time");
    wrapped
        .args(["--format=%M", "--output"])
        .arg(&memory)
        .arg(command.get_program())
        .args(command.get_args())
        .env_clear()
        .envs(
            command
                .get_envs()
                .filter_map(|(name, value)| Some((name, value?))),
        );
    let (mut times, mut bytes) = (Vec::new(), 0.0_f64);
    for _ in 0..rounds {
        wrapped.stdout(File::create(&stdout)?);
        let (time, status) = timed(|| wrapped.status());
        ensure!(status?.success(), "{command:?} failed");
        times.push(time);
        bytes = bytes.max(fs::read_to_string(&memory)?.trim().parse::<f64>()? * 1024.0);
    }
    Ok(Usage {
        seconds: median(times),
        bytes,
        stdout: fs::read(stdout)?,
    })
}
