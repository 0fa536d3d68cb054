//! Starting on PostgreSQL and moving to it, with every way to fork the log refused.

use std::{fs, thread};

use anyhow::{Result, anyhow, ensure};

use super::{Cluster, Node, home_with_limit, share_keys};
use crate::interop::home::text_at;

pub(super) fn first_use(cluster: &Cluster) -> Result<()> {
    let (home, url) = (home_with_limit(9)?, cluster.create_database("first")?);
    let node = Node {
        home: &home,
        url: &url,
    };
    node.refuses("audit verify", "no_ledger")?;
    home.write("call.json", super::call("ping", 0))?;
    all_at_once(node)?;
    ensure!(!home.path("home/ledger.db").exists(), "a file was made too");
    Node { url: "", ..node }.refuses("audit list", "CRUX_JEV_DATABASE_URL")?;

    let second = home_with_limit(9)?;
    let joiner = Node {
        home: &second,
        url: &url,
    };
    for words in ["key show", "audit verify", "doctor"] {
        joiner.refuses(words, "copy keys.json")?;
    }
    share_keys(&home, &second)?;
    joiner.govern("ping", 0)?;
    node.text("key rotate")?;
    node.govern("ping", 0)?;
    joiner.refuses("audit list", "database_keys_mismatch")?;
    share_keys(&home, &second)?;
    joiner.govern("ping", 0)?;
    expect_records(joiner, "", 10)?;
    joiner.text("doctor")?;

    // A home whose file has no records yet is moved unasked.
    let (home, url) = (home_with_limit(9)?, cluster.create_database("unused")?);
    let node = Node {
        home: &home,
        url: &url,
    };
    Node { url: "", ..node }.text("key show")?;
    home.write("call.json", super::call("ping", 0))?;
    all_at_once(node)?;
    Node { url: "", ..node }.refuses("audit list", "ledger_moved")?;
    println!("first use from six processes makes one log, and other keys are refused");
    Ok(())
}

fn all_at_once(node: Node<'_>) -> Result<()> {
    thread::scope(|scope| {
        [(); 6]
            .map(|()| scope.spawn(|| node.text("govern --policy policy.toml call.json")))
            .into_iter()
            .try_for_each(|run| {
                run.join()
                    .map_err(|_| anyhow!("a thread panicked"))?
                    .map(drop)
            })
    })?;
    expect_records(node, "", 6)
}

pub(super) fn run(cluster: &Cluster) -> Result<()> {
    let (home, url) = (home_with_limit(2)?, cluster.create_database("moved")?);
    let (old, new) = (
        Node {
            home: &home,
            url: "",
        },
        Node {
            home: &home,
            url: &url,
        },
    );
    let first = old.govern("send", 0)?;
    let prove = format!("audit prove {}", text_at(&first, &["receipt_id"])?);
    home.decide()?;
    old.grant_refund(1)?;
    old.save("checkpoint", "audit checkpoint")?;
    let proof = old.text(&prove)?;

    new.refuses("audit list", "ledger_not_moved")?;
    let taken = url.replace("/moved?", "/first?");
    Node { url: &taken, ..new }.refuses("audit migrate", "ledger_occupied")?;
    let moved = &new.json("audit migrate")?;
    ensure!(moved["records"] == 4, "{moved}");
    old.refuses("govern --policy policy.toml call.json", "ledger_moved")?;
    let empty = cluster.create_database("empty")?;
    let astray = Node { url: &empty, ..new };
    astray.refuses("audit migrate", "ledger_moved")?;
    astray.refuses("audit list", "ledger_missing")?;

    ensure!(new.text(&prove)? == proof, "the proof changed");
    for (tool, outcomes) in [
        ("send", ["allow", "block"]),
        ("refund", ["allow", "escalate"]),
    ] {
        for outcome in outcomes {
            let decision = &new.govern(tool, 1)?;
            ensure!(decision["outcome"] == outcome, "not {outcome}: {decision}");
        }
    }
    new.text("audit reproduce")?;
    expect_records(new, " --checkpoint checkpoint", 8)?;

    new.text("audit backup copy.db")?;
    fs::rename(home.path("copy.db"), home.path("home/ledger.db"))?;
    expect_records(old, " --checkpoint checkpoint", 8)?;
    astray.text("audit migrate")?;
    let erased = &astray.json("audit erase --tool send")?;
    ensure!(erased["erased"] == 3, "{erased}");
    expect_records(astray, " --checkpoint checkpoint", 9)?;
    println!(
        "a moved ledger keeps its proofs, approvals, counts and inputs, and a backup restores"
    );
    Ok(())
}

fn expect_records(node: Node<'_>, more: &str, records: u64) -> Result<()> {
    let verified = &node.json(&format!("audit verify --signatures{more}"))?;
    ensure!(verified["records"] == records, "not {records}: {verified}");
    Ok(())
}
