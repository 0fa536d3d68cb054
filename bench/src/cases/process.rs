//! A whole `hook` or `decide` process, beside one that only appends a row to the same ledger.

use std::fs::File;
use std::process::Command;

use anyhow::{Context, Result};
use canon_hash::json;
use decide::{Stores, history};
use fastrand::Rng;

use super::serve::Server;
use crate::home::{self, Home};
use crate::report::{Figure, Row};
use crate::rig::{Rig, repository};
use crate::{inputs, measure};

const ROUNDS: usize = 101;
const RECORDS: usize = 10_000;

pub(super) fn run(rig: &Rig) -> Result<Vec<Row>> {
    let home = Home::filled(rig, RECORDS)?.copy(rig)?;
    let ledger = home.path.join("ledger.db");
    let sql = |statement| rusqlite::Connection::open(&ledger)?.execute_batch(statement);
    sql("CREATE TABLE bare (text TEXT)")?;
    let mut bare = Command::new(rig.program.with_file_name("bare-append"));
    bare.arg(&ledger).env_clear();
    let mut beside_bare = |work: &str, ours: &mut dyn FnMut() -> Result<Vec<u8>>| {
        let (ours, bare) = measure::by_turns(
            ROUNDS,
            |_| ours().map(drop),
            |_| measure::output(&mut bare).map(drop),
        )?;
        anyhow::Ok(Row::cost(
            work,
            Figure::Seconds(ours),
            "a bare append",
            bare,
        ))
    };

    let event = json!({
        "session_id": "5d2c7f0e-8a41-4b7e-9c35-0f6e2a1d4b88", "cwd": "/home/dev/project",
        "permission_mode": "default", "hook_event_name": "PreToolUse", "tool_name": "Bash",
        "tool_input": {"command": "cargo test --quiet 2>&1 | tail -n 20 && git status --short", "description": "Run the tests"},
        "tool_use_id": "toolu_01"
    });
    let event = rig.file("event.json", event.to_string())?;
    let mut hook = home.command("hook claude --policy");
    let policy = repository("policies/coding-agent.toml");
    hook.arg(&policy);
    let hook = beside_bare("`hook claude`", &mut || {
        measure::output(hook.stdin(File::open(&event)?))
    })?;

    let jev = testkit::jev::answering(0.9);
    put_facts(&home, 5)?;
    let mut decide = decide(&home, &jev);
    let decide = beside_bare("`decide`", &mut || measure::output(&mut decide))?;

    let token = measure::json(&mut home.command("token create --agent claude"))?;
    let mut serve = home.command("serve --listen 127.0.0.1:0 --policy");
    let (server, address) = Server::start(serve.arg(policy))?;
    let mut remote = home.command("hook claude");
    remote.env("CRUX_JEV_URL", format!("http://{address}")).env(
        "CRUX_JEV_TOKEN",
        token["token"].as_str().context("no token")?,
    );
    let remote = measure::calls(ROUNDS, 1, || {
        measure::output(remote.stdin(File::open(&event)?))
    });
    let remote = Row::alone(
        "`hook claude`, asking a local `serve`",
        Figure::Seconds(remote),
    );
    drop(server);

    sql("DROP TABLE bare")?;
    // The token has a record too.
    home::expect_records(&home, RECORDS + 3 * ROUNDS + 1)?;
    Ok(vec![hook.target(2.0), remote, decide])
}

/// `decide`, on the example about the entity that [`put_facts`] describes.
pub(super) fn decide(home: &Home, jev: &testkit::Server) -> Command {
    let mut decide = home.command("decide");
    decide
        .arg(repository("examples/decide-shell-command.json"))
        .env("TYPESAFE_BASE_URL", jev.url());
    decide
}

pub(super) fn put_facts(home: &Home, count: usize) -> Result<()> {
    let (stores, mut rng) = (Stores::local(&home.env()), Rng::with_seed(1));
    for number in 0..count {
        let (key, text) = (format!("policy:{number}"), inputs::prose(100, &mut rng));
        history::put_fact(&stores, "agent:build-bot", &key, &text, None)?;
    }
    Ok(())
}
