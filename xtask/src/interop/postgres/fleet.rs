//! Two servers on one database, under load, while one is killed and the database crashes.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use canon_hash::Value;

use super::{Cluster, Node, call, home_with_limit, share_keys};
use crate::interop::home::text_at;
use crate::interop::served::{ANY_PORT, Served, wait};

const CLIENTS: usize = 8;
/// The Decisions to acknowledge before each fault, and after the last.
const PHASE: usize = 200;
/// A third of all calls are sends, so the limit is reached only after both faults.
const SENDS: usize = 210;
const GRANTS: usize = 20;

pub(super) fn run(cluster: &Cluster) -> Result<()> {
    let homes = [home_with_limit(SENDS)?, home_with_limit(SENDS)?];
    let url = cluster.create_database("fleet")?;
    let [a, b] = homes.each_ref().map(|home| Node { home, url: &url });

    // The token and the grants come through a move.
    let before = Node { url: "", ..a };
    let token = before.json("token create --agent bot")?;
    (0..GRANTS).try_for_each(|order| before.grant_refund(order))?;
    a.text("audit migrate")?;
    share_keys(a.home, b.home)?;

    let (mut first, second) = (serve(a, ANY_PORT)?, serve(b, ANY_PORT)?);
    let load = Load {
        urls: [first.url.clone(), second.url.clone()],
        token: text_at(&token, &["token"])?,
        by_server: Default::default(),
        failures: AtomicUsize::new(0),
        stop: AtomicBool::new(false),
    };
    let acknowledged = thread::scope(|scope| {
        let load = &load;
        let clients: Vec<_> = (0..CLIENTS)
            .map(|n| scope.spawn(move || load.client(n)))
            .collect();
        let faults = (|| {
            load.wait_for([PHASE / 2, PHASE / 2])?;
            first.kill();
            load.wait_for([0, PHASE / 2])?;
            first = serve(a, first.address())?;
            load.wait_for([PHASE / 4, 0])?;
            a.save("checkpoint", "audit checkpoint")?;
            cluster.crash()?;
            // Neither server is restarted: each must find the database again by itself.
            load.wait_for([PHASE, PHASE])
        })();
        load.stop.store(true, SeqCst);
        let mut all = Vec::new();
        for client in clients {
            all.extend(client.join().map_err(|_| anyhow!("a client panicked"))?);
        }
        faults.map(|()| all)
    })?;
    let failures = load.failures.into_inner();
    ensure!(failures > 0, "no request met a fault");

    let verified = &a.json("audit verify --signatures --checkpoint checkpoint")?;
    check_log(&b.text("audit export --format csv")?, &acknowledged)?;
    println!(
        "{} Decisions acknowledged and {failures} requests failed; none lost in a verified log of {}",
        acknowledged.len(),
        verified["records"]
    );
    Ok(())
}

fn serve(node: Node<'_>, address: &str) -> Result<Served> {
    Served::listening(
        node.command("serve --policy policy.toml"),
        address,
        node.home,
    )
}

fn check_log(table: &str, acknowledged: &[Value]) -> Result<()> {
    let mut lines = (table.lines()).map(|line| line.split(',').map(|cell| cell.trim_matches('"')));
    let names: Vec<_> = lines.next().into_iter().flatten().collect();
    let rows: Vec<BTreeMap<_, _>> = lines
        .map(|cells| names.iter().copied().zip(cells).collect())
        .collect();

    let logged: BTreeSet<_> = rows
        .iter()
        .map(|row| (row["receipt_id"], row["outcome"]))
        .collect();
    for decision in acknowledged {
        let told = (
            text_at(decision, &["receipt_id"])?,
            text_at(decision, &["outcome"])?,
        );
        ensure!(
            logged.contains(&told),
            "{told:?} was acknowledged, but is not in the log"
        );
    }

    let with = |tool, outcome| {
        (rows.iter()).filter(move |row| (row["tool"], row["outcome"]) == (tool, outcome))
    };
    let sends = with("send", "allow").count();
    ensure!(
        sends == SENDS,
        "{sends} sends were allowed under a limit of {SENDS}"
    );
    ensure!(with("send", "block").count() > 0, "the limit was never met");
    let spent: Vec<_> = with("refund", "allow")
        .map(|row| row["approval_id"])
        .collect();
    ensure!(
        spent.len() == GRANTS && spent.iter().collect::<BTreeSet<_>>().len() == GRANTS,
        "{GRANTS} grants were not spent once each: {spent:?}"
    );
    Ok(())
}

struct Load<'a> {
    urls: [String; 2],
    token: &'a str,
    /// How many Decisions each server has acknowledged.
    by_server: [AtomicUsize; 2],
    failures: AtomicUsize,
    stop: AtomicBool,
}

impl Load<'_> {
    /// Calls both servers in turn until told to stop, and gives the Decisions that it received.
    fn client(&self, number: usize) -> Vec<Value> {
        let agent = ureq::Agent::config_builder()
            .proxy(None)
            .timeout_global(Some(Duration::from_secs(20)))
            .build()
            .new_agent();
        let tools = ["ping", "send", "refund"].into_iter().cycle().skip(number);
        let servers = self.urls.iter().zip(&self.by_server).cycle().skip(number);
        let mut decisions = Vec::new();
        for (tool, (url, count)) in tools.zip(servers).take_while(|_| !self.stop.load(SeqCst)) {
            // All clients race for one grant, and move on to the next together.
            let order = self.counts().iter().sum::<usize>() / 35 % GRANTS;
            let reply = agent
                .post(format!("{url}/v1/decisions"))
                .header("authorization", format!("Bearer {}", self.token))
                .content_type("application/json")
                .send(call(tool, order))
                .and_then(|mut reply| reply.body_mut().read_to_vec());
            if let Some(decision) = reply.ok().and_then(|body| canon_hash::parse(&body).ok()) {
                decisions.push(decision);
                count.fetch_add(1, SeqCst);
            } else {
                self.failures.fetch_add(1, SeqCst);
                thread::sleep(Duration::from_millis(20));
            }
        }
        decisions
    }

    fn counts(&self) -> [usize; 2] {
        self.by_server.each_ref().map(|count| count.load(SeqCst))
    }

    /// Waits until each server has acknowledged this many more Decisions.
    fn wait_for(&self, [more_a, more_b]: [usize; 2]) -> Result<()> {
        let [start_a, start_b] = self.counts();
        wait("the servers to acknowledge more Decisions", || {
            let [a, b] = self.counts();
            Ok((a >= start_a + more_a && b >= start_b + more_b).then_some(()))
        })
    }
}
