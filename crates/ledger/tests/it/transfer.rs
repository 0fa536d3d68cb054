//! Moving a ledger out of its file.

use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;

use canon_hash::json;
use ledger::{Audit, Error, Ledger, Location, SignedHead, Slot};
use receipt::Keyring;

use crate::database::Database;
use crate::store::{Store, at, noise};

/// A file with something in every table.
fn source() -> Store {
    let store = Store::within(|folder| Database::Sqlite(folder.join("ledger.db"))).filled(70);
    store.put("bot", "rule", "never");
    store.put("__jev__::bot", "request", "private words");
    store.write(|writer| {
        let input = ledger::PackedInput::new(&store.keys.sealing, "bot", &noise(0, 100_000))?;
        writer.keep_input(3, &input, Some(at(99)))?;
        writer.keep_policy("sha256:0", "name = 'é'")?;
        writer.put_credential("token", "a", b"one", at(9), at(0))
    });
    store
}

fn transfer(from: &Store, to: &Location) -> Result<SignedHead, Error> {
    let audit = Audit {
        keyring: &Keyring::new(from.keys.receipt.public_key()),
        signatures: true,
        progress: &|_, _| {},
    };
    Ledger::transfer(from.location.file().unwrap(), to, &from.keys, &audit)
}

fn empty() -> (tempfile::TempDir, Location) {
    let folder = tempfile::tempdir().unwrap();
    let location = Database::new(folder.path()).location();
    (folder, location)
}

fn contents(store: &Store) -> impl PartialEq + std::fmt::Debug + use<> {
    let uses = store.uses("c", 99, 3600, at(70));
    store.read(|reader| {
        let (record, head) = (reader.record("r_3")?.unwrap(), reader.checkpoint()?);
        Ok((
            reader.prove(&record, &head)?.to_string(),
            uses,
            [reader.facts("bot")?, reader.facts("__jev__::bot")?],
            reader.attachment(3, Slot::Input)?.unwrap(),
            reader.policy("sha256:0")?.unwrap(),
            reader.credential("token", "a", at(0))?.unwrap(),
        ))
    })
}

#[test]
fn everything_survives_a_move_and_then_a_backup() {
    let (store, (_folder, to)) = (source(), empty());
    let (before, head) = (contents(&store), store.audit(true).unwrap());
    assert_eq!(transfer(&store, &to).unwrap(), head);
    let store = store.reopened(to);
    assert_eq!(contents(&store), before);

    let copy = store.folder.path().join("copy.db");
    store.ledger.backup(&copy).unwrap();
    assert_eq!(store.append("r_next", json!({})).unwrap().index, 70);
    let store = store.reopened(Location::Sqlite(copy));
    assert_eq!(contents(&store), before);
    assert_eq!(store.audit(true).unwrap(), head);
}

#[test]
fn a_writer_to_the_old_file_is_carried_over_or_refused() {
    let (store, (_folder, to)) = (source(), empty());
    let acknowledged = AtomicU64::new(70);
    let head = thread::scope(|scope| {
        scope.spawn(|| {
            for n in 0..200 {
                match store.append(&format!("w_{n}"), json!({})) {
                    Ok(_) => drop(acknowledged.fetch_add(1, Ordering::SeqCst)),
                    Err(error) => assert!(matches!(error, Error::Moved | Error::Locked)),
                }
            }
        });
        transfer(&store, &to).unwrap()
    });
    assert_eq!(head.size, acknowledged.into_inner());
    assert!(matches!(
        store.append("r_late", json!({})),
        Err(Error::Moved)
    ));
    assert!(matches!(store.audit(false), Err(Error::Moved)));
    assert!(matches!(transfer(&store, &empty().1), Err(Error::Moved)));
    let again = Ledger::create(store.location.clone(), &store.keys);
    assert!(matches!(again, Err(Error::Moved)));
}

#[test]
fn a_damaged_ledger_is_not_moved() {
    let (store, (_folder, to)) = (source(), empty());
    store.sql("DELETE FROM uses WHERE seq = 6");
    assert_eq!(transfer(&store, &to).unwrap_err().code(), "index_edited");
    assert!(matches!(Ledger::open(to), Err(Error::Missing)));
    store.append("r_next", json!({})).unwrap();
}

#[test]
fn another_log_is_not_overwritten() {
    let store = source();
    let without_facts = Store::within(|folder| Database::Sqlite(folder.join("l.db"))).filled(2);
    let other = Store::with_records(80);
    for store in [&store, &without_facts] {
        assert!(matches!(
            transfer(store, &other.location),
            Err(Error::Occupied)
        ));
        store.append("r_next", json!({})).unwrap();
    }
    assert_eq!(other.audit(false).unwrap().size, 80);
}

#[test]
fn a_move_cut_short_on_either_side_of_its_commit_can_be_finished() {
    let (store, (_folder, to)) = (source(), empty());
    for _side in ["before", "after"] {
        store.sql("PRAGMA user_version = -3");
        assert!(matches!(
            store.append("r_late", json!({})),
            Err(Error::Moved)
        ));
        assert_eq!(transfer(&store, &to).unwrap().size, 70);
    }
}
