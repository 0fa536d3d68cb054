//! Finding personal data beside Presidio, and secrets beside gitleaks.

use std::hint::black_box;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use canon_hash::Value;
use detect::{Kind, Kinds, find};

use crate::inputs::{self, MEGABYTE};
use crate::measure;
use crate::report::{Figure, Row};
use crate::rig::Rig;

const ROUNDS: usize = 31;
const PEER_ROUNDS: usize = 5;
/// The bytes between two values to find.
const GAP: usize = 2000;

pub(super) fn run(rig: &Rig) -> Result<Vec<Row>> {
    let mut rows = vec![personal(rig)?, secrets(rig)?];
    let either = |rng: &mut fastrand::Rng| {
        if rng.bool() {
            inputs::personal(rng)
        } else {
            inputs::secret(rng)
        }
    };
    for (work, gap) in [
        ("Every detector, a value in each 2 KB", GAP),
        ("Every detector, a value in each 200 bytes", 100),
    ] {
        let (text, values) = inputs::planted(MEGABYTE, gap, either);
        let rate = text.len() as f64 / ours(&text, Kinds::ALL, &values)?;
        rows.push(Row::alone(work, Figure::BytesPerSecond(rate)).target(100e6));
    }
    Ok(rows)
}

fn ours(text: &str, kinds: Kinds, planted: &[String]) -> Result<f64> {
    let spans = find(text, kinds);
    let found = spans
        .iter()
        .filter_map(|span| text.get(span.start..span.end));
    ensure!(
        found.eq(planted),
        "we did not find exactly what was planted"
    );
    Ok(measure::calls(ROUNDS, 1, || find(black_box(text), kinds)))
}

/// The kinds for which Presidio has a pattern recogniser. Its phone recogniser is a parser.
fn personal(rig: &Rig) -> Result<Row> {
    let kinds = Kinds::from_iter([Kind::Ssn, Kind::Email, Kind::Card, Kind::Iban]);
    let (text, values) = inputs::planted(MEGABYTE, GAP, inputs::personal);
    let mut presidio = rig.python("pii.py")?;
    let (theirs, found) = measure::peer(
        presidio
            .arg(rig.file("personal.txt", &text)?)
            .arg(PEER_ROUNDS.to_string()),
    )?;
    ensure!(
        found == values.iter().collect::<Value>(),
        "Presidio did not find exactly what was planted"
    );
    Ok(Row::faster(
        "Find PII in 1 MB",
        ours(&text, kinds, &values)?,
        "Presidio",
        theirs,
    )
    .target(50.0))
}

fn secrets(rig: &Rig) -> Result<Row> {
    let (text, mut values) = inputs::planted(MEGABYTE, GAP, inputs::secret);
    let ours = ours(&text, Kinds::SECRETS, &values)?;
    let Some(program) = &rig.peers.gitleaks else {
        return Ok(Row::alone(
            "Find secrets in 1 MB (gitleaks: not measured)",
            Figure::Seconds(ours),
        ));
    };
    let scan = |file: &Path| {
        let mut gitleaks = Command::new(program);
        gitleaks.args(
            "detect --no-git --no-banner --log-level=error --exit-code=0 --source".split(' '),
        );
        gitleaks
            .arg(file)
            .arg("--report-path")
            .arg(file.with_extension("json"));
        measure::output(&mut gitleaks).map(drop)
    };
    let (full, empty) = (
        rig.file("secrets.txt", &text)?,
        rig.file("nothing.txt", "\n")?,
    );
    let (whole, start_up) = measure::by_turns(PEER_ROUNDS, |_| scan(&full), |_| scan(&empty))?;

    let report = canon_hash::parse(&std::fs::read(full.with_extension("json"))?)?;
    let leaks = report.as_array().into_iter().flatten();
    let mut found: Vec<&str> = leaks.filter_map(|leak| leak["Secret"].as_str()).collect();
    found.sort_unstable();
    values.sort_unstable();
    ensure!(
        found == values,
        "gitleaks found {} of {} planted secrets",
        found.len(),
        values.len()
    );
    Ok(Row::faster("Find secrets in 1 MB", ours, "gitleaks", whole - start_up).target(50.0))
}
