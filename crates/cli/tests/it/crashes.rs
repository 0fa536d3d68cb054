//! Writers that race, die, or meet a store that cannot be written.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Write};
use std::process::Command;
use std::thread;
use std::time::Duration;

use crate::govern::{SEARCH, starter, text};
use crate::sandbox::Sandbox;

/// The receipt ids in the whole lines of `printed`.
fn ids(printed: &str) -> BTreeSet<String> {
    let decisions = printed
        .split_inclusive('\n')
        .filter(|line| line.ends_with('\n'))
        .map(|line| canon_hash::parse(line.as_bytes()).unwrap());
    decisions
        .filter_map(|decision| decision["receipt_id"].as_str().map(Into::into))
        .collect()
}

/// The receipt ids in the log, once it has verified.
fn logged(sandbox: &Sandbox) -> BTreeSet<String> {
    sandbox.run(&["audit", "verify"]).exits(0);
    let listing = sandbox.run(&["audit", "list"]).json(0);
    listing["records"]
        .as_array()
        .unwrap()
        .iter()
        .map(|record| text(&record["receipt_id"]).into())
        .collect()
}

fn in_four_threads(work: impl Fn(u64) -> BTreeSet<String> + Sync) -> BTreeSet<String> {
    thread::scope(|scope| {
        let work = &work;
        [0, 1, 2, 3]
            .map(|n| scope.spawn(move || work(n)))
            .into_iter()
            .flat_map(|thread| thread.join().unwrap())
            .collect()
    })
}

#[test]
fn four_processes_append_two_hundred_each() {
    let (sandbox, lines) = (starter(), format!("{SEARCH}\n").repeat(200));
    let printed =
        in_four_threads(|_| ids(&sandbox.pipe(&lines, &["govern", "--lines"]).exits(0).stdout));
    assert_eq!(printed.len(), 800);
    assert_eq!(logged(&sandbox), printed);
}

#[test]
fn two_hundred_kills_lose_no_printed_decision() {
    let sandbox = starter();
    sandbox.save("many.jsonl", format!("{SEARCH}\n").repeat(1000));
    let printed = in_four_threads(|writer| {
        let mut printed = BTreeSet::new();
        for round in 0..50 {
            let mut child = sandbox
                .command(&["govern", "--lines", "many.jsonl"])
                .spawn()
                .unwrap();
            let (mut stdout, mut output) =
                (BufReader::new(child.stdout.take().unwrap()), String::new());
            // The first kills fall during start-up and the making of the home, the rest among writes.
            if round >= 10 {
                stdout.read_line(&mut output).unwrap();
            }
            thread::sleep(Duration::from_micros((writer * 50 + round) * 7919 % 12_000));
            child.kill().unwrap();
            stdout.read_to_string(&mut output).unwrap();
            child.wait().unwrap();
            printed.append(&mut ids(&output));
        }
        printed
    });
    assert!(printed.len() >= 160, "{}", printed.len());
    assert!(printed.is_subset(&logged(&sandbox)));
}

#[test]
fn half_a_write_is_reported_and_discarded() {
    let sandbox = starter();
    let mut child = sandbox.command(&["govern", "--lines"]).spawn().unwrap();
    child
        .stdin
        .as_ref()
        .unwrap()
        .write_all(format!("{SEARCH}\n").repeat(5).as_bytes())
        .unwrap();
    assert_eq!(
        BufReader::new(child.stdout.take().unwrap())
            .lines()
            .take(5)
            .count(),
        5
    );
    child.kill().unwrap();
    child.wait().unwrap();
    File::options()
        .append(true)
        .open(sandbox.home().join("ledger.db-wal"))
        .unwrap()
        .write_all(&[7; 2000])
        .unwrap();

    assert!(
        sandbox
            .pipe(SEARCH, &["govern"])
            .exits(0)
            .stderr
            .contains("torn_write")
    );
    assert_eq!(logged(&sandbox).len(), 6);
}

#[test]
#[cfg(unix)]
fn a_store_that_cannot_grow_refuses_and_still_verifies() {
    let sandbox = starter();
    let mut printed = ids(&sandbox.pipe(SEARCH, &["govern"]).exits(0).stdout);
    sandbox.save("many.jsonl", format!("{SEARCH}\n").repeat(200));
    // A limit on file size fails writes part of the way through, as a full disk does.
    let govern = sandbox.command(&[]);
    let output = Command::new("/bin/sh")
        .args([
            "-c",
            "trap '' XFSZ; ulimit -f 500; exec \"$0\" govern --lines many.jsonl",
        ])
        .arg(govern.get_program())
        .envs(
            govern
                .get_envs()
                .filter_map(|(name, value)| Some((name, value?))),
        )
        .current_dir(sandbox.path(""))
        .output()
        .unwrap();
    assert_eq!(output.status.code(), Some(1));
    printed.append(&mut ids(&String::from_utf8(output.stdout).unwrap()));
    assert!((2..200).contains(&printed.len()));
    assert_eq!(logged(&sandbox), printed);
}

#[test]
fn a_locked_ledger_gives_no_decision() {
    let sandbox = starter();
    sandbox.pipe(SEARCH, &["govern"]).exits(0);
    let holder = rusqlite::Connection::open(sandbox.home().join("ledger.db")).unwrap();
    holder.execute_batch("BEGIN IMMEDIATE").unwrap();
    let failure = sandbox.pipe(SEARCH, &["govern"]).json(1);
    assert_eq!(
        (text(&failure["code"]), failure.get("outcome")),
        ("ledger_locked", None)
    );
}

#[test]
fn a_damaged_database_gives_no_decision_and_fails_its_audit() {
    let sandbox = starter();
    sandbox.pipe(SEARCH, &["govern"]).exits(0);
    fs::write(sandbox.home().join("ledger.db"), [7; 8192]).unwrap();
    sandbox.pipe(SEARCH, &["govern"]).exits(1);
    sandbox.run(&["audit", "verify"]).exits(4);
}

#[test]
fn no_damaged_page_panics_or_changes_the_trail_unnoticed() {
    const PAGE: usize = 4096;
    let mut sandbox = Sandbox::new();
    let policy = "rule = [{id = 'l', kind = 'RateLimit', max = 3, window = '1h'}]";
    let policy = sandbox.save("p.toml", policy);
    sandbox.set("CRUX_JEV_POLICY", policy.display());
    let lines = format!("{SEARCH}\n").repeat(3);
    sandbox.pipe(lines, &["govern", "--lines"]).exits(0);
    // A summary comes from the kept input, which is outside the log: `audit reproduce` checks those.
    let signed_members = || {
        let mut list = sandbox.run(&["audit", "list"]).json(0);
        for record in list.get_mut("records").unwrap().as_array_mut().unwrap() {
            record.as_object_mut().unwrap().remove("summary");
        }
        list
    };
    let trail = signed_members();
    let sound = fs::read(sandbox.home().join("ledger.db")).unwrap();

    let mut noticed = 0;
    for start in (0..sound.len()).step_by(PAGE) {
        // A page's header is at its start, and its rows are at its end.
        let flipped = [start + 4, start + PAGE - 1].map(|at| {
            let mut bytes = sound.clone();
            bytes[at] ^= 1;
            bytes
        });
        for damaged in flipped.into_iter().chain([sound[..start + 100].to_vec()]) {
            sandbox.save("home/ledger.db", damaged);
            let audit = sandbox.run(&["audit", "verify", "--signatures"]);
            if audit.code == 0 {
                assert_eq!(signed_members(), trail, "{start}");
            }
            let govern = sandbox.pipe(SEARCH, &["govern"]);
            // Whoever writes the database can hide a use, but not from an audit.
            assert!(
                matches!((audit.code, govern.code), (0, 1 | 5) | (4, 0 | 1 | 5)),
                "{start}: {audit:?} {govern:?}"
            );
            if govern.code == 0 {
                sandbox.run(&["audit", "verify"]).exits(4);
            }
            noticed += usize::from(audit.code == 4);
        }
    }
    assert!(noticed >= sound.len() / PAGE);
}
