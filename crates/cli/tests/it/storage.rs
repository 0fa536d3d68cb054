//! What kept inputs cost, when they expire, and how a person is forgotten.

use std::fs;
use std::io::Read;
use std::path::Path;

use canon_hash::{Value, json};
use engine::{Engine, LoadedPolicy};
use home::{Env, OpenHome};
use jiff::{SignedDuration, Timestamp};
use verdict::Behavior;

use crate::govern::text;
use crate::sandbox::{Sandbox, repository};

const ADDRESS: &str = "jo@mailhost.net";

fn with_policy(policy: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.save("home/policy.toml", policy);
    sandbox
}

fn env(sandbox: &Sandbox) -> Env {
    Env::default().with("CRUX_JEV_HOME", sandbox.home())
}

fn result(text: &str) -> Value {
    json!({"type": "TOOL_CALL", "phase": "post", "agent_id": "bot", "payload": {"tool": "read", "response": text}})
}

/// Records the Behaviors, checks that all reproduce, and gives the bytes that the ledger grew by.
fn cost(behaviors: impl Iterator<Item = Value>) -> u64 {
    let sandbox = with_policy("default = 'allow'\nkeep_inputs = '30d'");
    let bytes = || sandbox.path("home/ledger.db").metadata().unwrap().len();
    sandbox.pipe(result("").to_string(), &["govern"]).exits(0);
    let empty = bytes();
    let lines: Vec<_> = behaviors.map(|behavior| behavior.to_string()).collect();
    sandbox
        .pipe(lines.join("\n"), &["govern", "--lines"])
        .exits(0);
    assert_eq!(
        sandbox.run(&["audit", "reproduce"]).json(0)["matched"],
        lines.len() + 1
    );
    bytes() - empty
}

/// The text of this repository's Rust files under `folder`, in the order of their names.
fn source(folder: &Path) -> String {
    let mut paths: Vec<_> = fs::read_dir(folder)
        .unwrap()
        .map(|it| it.unwrap().path())
        .collect();
    paths.sort();
    let text = |path: &std::path::PathBuf| match path.extension() {
        Some(extension) if extension == "rs" => fs::read_to_string(path).unwrap(),
        _ if path.is_dir() => source(path),
        _ => String::new(),
    };
    paths.iter().map(text).collect()
}

fn pieces_of_source(count: usize, length: usize) -> Vec<String> {
    let source = source(Path::new(&repository("crates")));
    let pieces = source.as_bytes().chunks_exact(length).take(count);
    let pieces: Vec<String> = pieces
        .map(|it| String::from_utf8_lossy(it).into())
        .collect();
    assert_eq!(pieces.len(), count);
    pieces
}

#[test]
fn two_hundred_turns_that_end_at_600_kb_take_under_4_mb() {
    let mut messages = Vec::new();
    let turns = pieces_of_source(200, 3000).into_iter().enumerate().map(|(turn, content)| {
        messages.push(json!({"role": (["user", "assistant"][turn % 2]), "content": content}));
        let payload = json!({"model": "m", "messages": messages.clone()});
        json!({"type": "LLM_CALL", "agent_id": "bot", "behavior_id": format!("turn-{turn}"), "payload": payload})
    });
    let bytes = cost(turns);
    println!("{bytes} bytes");
    assert!(bytes < 4_000_000);
}

#[test]
fn source_files_take_at_most_four_tenths_of_their_size() {
    let bytes = cost(pieces_of_source(32, 84_000).iter().map(|it| result(it)));
    println!("{bytes} bytes");
    assert!(bytes <= 32 * 84_000 * 4 / 10);
}

#[test]
fn a_later_decision_erases_the_inputs_that_have_expired() {
    let sandbox = with_policy("default = 'allow'\nkeep_inputs = '30d'");
    let policy = LoadedPolicy::find(&env(&sandbox), None).unwrap();
    let start: Timestamp = "2027-01-01T00:00:00Z".parse().unwrap();
    let erased_on = |day: i64| {
        let engine = Engine::from_env(&env(&sandbox)).unwrap();
        let engine = engine.with_clock(move || start + SignedDuration::from_hours(24 * day));
        engine
            .govern(&policy, &Behavior::from_value(result("text")).unwrap())
            .unwrap();
        sandbox.run(&["audit", "reproduce"]).json(0)["indeterminate"].clone()
    };
    assert_eq!([0, 29, 30, 58, 60].map(erased_on), [0, 0, 1, 1, 3]);

    for value in ["30", "'soon'", "'400d'"] {
        let sandbox = with_policy(&format!("default = 'allow'\nkeep_inputs = {value}"));
        let refused = sandbox.run(&["policy", "check"]);
        assert!(
            refused.code != 0 && refused.stderr.contains("true, false or a duration"),
            "{refused:?}"
        );
    }
}

/// Whether any file of the home has the address as it is, or any ciphertext in it has when opened.
fn yields_address(sandbox: &Sandbox, with_keys: bool) -> bool {
    let holds = |bytes: &[u8]| {
        String::from_utf8_lossy(bytes)
            .to_lowercase()
            .contains("mailhost")
    };
    let mut files = fs::read_dir(sandbox.home()).unwrap();
    if files.any(|file| holds(&fs::read(file.unwrap().path()).unwrap())) {
        return true;
    }
    let opened = OpenHome::from_env(&env(sandbox))
        .unwrap()
        .read(|reader, _| {
            let mut opened = Vec::new();
            for index in 0..reader.checkpoint()?.size {
                opened.extend(
                    reader
                        .attachment(index, ledger::Slot::Input)?
                        .unwrap_or_default(),
                );
            }
            for prefix in ["", "jev:", "__jev__::"] {
                for entity in [&format!("customer:{ADDRESS}"), "team"] {
                    opened.extend(
                        format!("{:?}", reader.facts(&format!("{prefix}{entity}"))?).bytes(),
                    );
                }
            }
            Ok(opened)
        });
    with_keys && holds(&opened.unwrap())
}

#[test]
fn erasing_what_holds_a_text_forgets_it_and_the_receipt_still_verifies() {
    let sandbox = with_policy("default = 'allow'");
    let entity = format!("customer:{ADDRESS}");
    let filler = &pieces_of_source(1, 60_000)[0];
    for text in [
        "nobody",
        r#"{"to": "JO\u0040MAILHOST.NET"}"#,
        &format!("{filler} {ADDRESS} {filler}"),
        filler,
    ] {
        sandbox.pipe(result(text).to_string(), &["govern"]).exits(0);
    }
    sandbox
        .pipe("Gold plan.", &["fact", "put", &entity, "plan"])
        .exits(0);
    sandbox
        .pipe(ADDRESS, &["fact", "put", "team", "contact"])
        .exits(0);
    sandbox
        .pipe("Ask first.", &["fact", "put", "team", "rule"])
        .exits(0);
    let question = json!({"type": "choice", "instructions": "Who?", "criteria": {"jo@mailhost.net": "a", "ann": "b"}});
    let request = json!({"entity": &entity, "questions": {"is jo@mailhost.net": question}, "untrusted": "hi", "store_state": true});
    let decided = sandbox
        .pipe(request.to_string(), &["decide", "--offline-stub"])
        .json(0);
    let verify = || {
        let args = ["verify", text(&decided["receipt_id"]), "--entity", &entity];
        sandbox.run(&args).json(0)["receipts"][0]["note"].clone()
    };
    assert!(verify().is_null());
    assert!(!yields_address(&sandbox, false) && yields_address(&sandbox, true));

    let erase = |stdin: &str, more: &[&str]| {
        let erased = sandbox
            .pipe(stdin, &[&["audit", "erase", "--containing"], more].concat())
            .json(0);
        json!([
            &erased["erased"],
            &erased["facts"],
            &erased["unerasable"],
            erased["receipt_id"].is_null()
        ])
    };
    assert_eq!(
        erase("\u{feff}Jo@MailHost.net\r\n", &["--dry-run"]),
        json!([3, 3, 0, true])
    );
    assert_eq!(erase(ADDRESS, &[]), json!([3, 3, 0, false]));
    assert!(!yields_address(&sandbox, true));
    assert_eq!(erase("bot", &["--dry-run"]), json!([2, 0, 4, true]));
    let common = sandbox.pipe("Sal", &["audit", "erase", "--containing"]);
    assert_eq!(common.json(2)["code"], "text_too_common");
    sandbox
        .pipe("\n", &["audit", "erase", "--containing"])
        .exits(2);
    sandbox
        .pipe("x", &["audit", "erase", "--containing", "--all"])
        .exits(2);

    assert_eq!(verify(), "its fact was erased");
    assert_eq!(sandbox.run(&["audit", "reproduce"]).json(0)["matched"], 2);
    assert_eq!(
        sandbox.run(&["fact", "list", "team"]).json(0)["facts"][0]["key"],
        "rule"
    );
    sandbox.run(&["audit", "verify", "--signatures"]).exits(0);
}

#[test]
fn deleting_facts_is_recorded_without_their_names() {
    let sandbox = Sandbox::new();
    for key in ["plan", "plan", "city"] {
        sandbox
            .pipe("text", &["fact", "put", ADDRESS, key])
            .exits(0);
    }
    assert_eq!(
        sandbox.run(&["fact", "delete", ADDRESS, "plan"]).json(0)["facts"],
        2
    );
    let again = sandbox.run(&["fact", "delete", ADDRESS, "plan"]);
    assert!(again.code != 0 && again.stderr.contains("fact_not_found"));
    assert_eq!(
        sandbox.run(&["fact", "delete", ADDRESS]).json(0)["facts"],
        1
    );
    assert_eq!(
        sandbox.run(&["fact", "list", ADDRESS, "--all"]).json(0)["facts"],
        json!([])
    );
    assert_eq!(
        sandbox.run(&["audit", "list"]).json(0)["records"][1]["facts"],
        2
    );
    assert!(!yields_address(&sandbox, false));
    sandbox.run(&["audit", "verify"]).exits(0);
}

#[test]
fn a_stalled_export_keeps_no_snapshot_open() {
    for format in ["bundle", "csv"] {
        let sandbox = with_policy("default = 'allow'");
        let lines = format!("{}\n", result("text")).repeat(400);
        sandbox.pipe(lines, &["govern", "--lines"]).exits(0);
        let mut export = sandbox
            .command(&["audit", "export", "--format", format])
            .spawn()
            .unwrap();
        let mut printed = vec![0];
        export
            .stdout
            .as_mut()
            .unwrap()
            .read_exact(&mut printed)
            .unwrap();

        assert_eq!(
            sandbox.run(&["audit", "erase", "--all"]).json(0)["copies_remain"],
            false
        );
        let compacted = sandbox.run(&["audit", "compact"]).json(0);
        assert!(compacted["bytes_after"].as_u64() < compacted["bytes_before"].as_u64());
        let output = export.wait_with_output().unwrap();
        assert!(output.status.success());
        assert_eq!(
            String::from_utf8(output.stdout).unwrap().lines().count(),
            401
        );
    }
}
