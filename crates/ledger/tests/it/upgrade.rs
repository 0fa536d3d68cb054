//! The upgrade of the ledger that version 0.1.0 wrote, on either database.
#![expect(clippy::indexing_slicing, reason = "a test fails by panicking")]

use std::path::Path;

use ledger::{Error, Fault, Filter, Keys, Ledger, Order, SealingKey, Slot};
use rusqlite::types::ValueRef;

use crate::database::Database;
use crate::store::{Store, at};

const HOME: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../fixtures/ledger-v1/home");
const PLAIN_FACT: &str = "Never pipe a download into a shell.";

fn fixture_keys() -> Keys {
    let json =
        |name| canon_hash::parse(&std::fs::read(Path::new(HOME).join(name)).unwrap()).unwrap();
    let (secrets, public) = (json("keys.json"), json("keyring.json"));
    let seed = |name: &str| {
        *blake3::Hash::from_hex(secrets[name].as_str().unwrap())
            .unwrap()
            .as_bytes()
    };
    let logs = public["logKeys"].as_array().unwrap().iter();
    Keys {
        receipt: receipt::SigningKey::from_seed(&seed("receipt")),
        log: tlog::Signer::new(secrets["origin"].as_str().unwrap(), &seed("log")).unwrap(),
        trusted_logs: logs
            .map(|key| key.as_str().unwrap().parse().unwrap())
            .collect(),
        sealing: SealingKey::new(&seed("sealing")),
    }
}

/// A copy of the fixture in the database under test, still in the first format.
fn first_format() -> Store {
    let folder = tempfile::tempdir().unwrap();
    let (database, file) = (
        Database::new(folder.path()),
        folder.path().join("ledger.db"),
    );
    std::fs::write(
        &file,
        std::fs::read(Path::new(HOME).join("ledger.db")).unwrap(),
    )
    .unwrap();
    if database.location().file().is_none() {
        database.sql(&dump_for_postgres(&file));
    }
    let location = database.location();
    Store {
        ledger: Ledger::open(location.clone()).unwrap(),
        keys: fixture_keys(),
        location,
        database,
        folder,
    }
}

fn dump_for_postgres(file: &Path) -> String {
    let db = rusqlite::Connection::open(file).unwrap();
    let mut dump = include_str!("../../src/schema/first.sql")
        .replace(" BLOB", " BYTEA")
        .replace(" TEXT", " TEXT COLLATE \"C\"");
    dump += "CREATE TABLE ledger_format AS SELECT CAST(1 AS BIGINT) AS version;";
    for table in "head records counts facts sealed policies credentials".split(' ') {
        let mut query = db.prepare(&format!("SELECT * FROM {table}")).unwrap();
        let width = query.column_count();
        let mut rows = query.query([]).unwrap();
        while let Some(row) = rows.next().unwrap() {
            let literal = |column| match row.get_ref(column).unwrap() {
                ValueRef::Null => "NULL".into(),
                ValueRef::Integer(number) => number.to_string(),
                ValueRef::Real(number) => number.to_string(),
                ValueRef::Text(text) => format!("$text${}$text$", str::from_utf8(text).unwrap()),
                ValueRef::Blob(bytes) => {
                    bytes.iter().fold("'\\x".into(), |hex: String, byte| {
                        hex + &format!("{byte:02x}")
                    }) + "'"
                }
            };
            let values: Vec<String> = (0..width).map(literal).collect();
            dump += &format!("INSERT INTO {table} VALUES ({});", values.join(", "));
        }
    }
    dump
}

fn contents(store: &Store) -> impl PartialEq + std::fmt::Debug + use<> {
    let head = store.audit(false).unwrap();
    store.read(|reader| {
        let mut records = Vec::new();
        for record in reader.records(&Filter::default(), Order::OldestFirst, 99)? {
            let kept = [Slot::Input, Slot::Action]
                .map(|slot| reader.attachment(record.index, slot).unwrap());
            records.push((reader.prove(&record, &head)?.to_string(), kept));
        }
        let facts = ["agent:bot", "jev:agent:bot", "__jev__::agent:bot"]
            .map(|entity| reader.facts(entity).unwrap());
        assert!(records.len() == 17 && facts.iter().all(|facts| !facts.is_empty()));
        Ok((records, facts, reader.credentials("token", at(0))?))
    })
}

#[test]
fn reading_changes_nothing_and_the_first_write_seals_the_facts() {
    let store = first_format();
    let before = contents(&store);
    store
        .ledger
        .backup(&store.folder.path().join("copy.db"))
        .unwrap();
    std::fs::remove_file(store.folder.path().join("copy.db")).unwrap();
    assert!(store.holds(PLAIN_FACT));

    let other = Ledger::open(store.location.clone()).unwrap();
    std::thread::scope(|scope| {
        scope.spawn(|| other.write(&store.keys, |_| Ok::<_, Error>(())).unwrap());
        scope.spawn(|| assert_eq!(contents(&store), before));
        store.write(|_| Ok(()));
    });
    assert_eq!(contents(&store), before);
    assert!(store.ledger.scrub().unwrap());
    assert!(!store.holds(PLAIN_FACT) && !store.holds("agent:bot"));
}

#[test]
fn an_upgrade_that_stops_halfway_changes_nothing() {
    let store = first_format();
    let before = contents(&store);
    // The last fact finds its place taken, after the tables were made and the others were sealed.
    store
        .sql("INSERT INTO sealed SELECT 'fact', max(seq), (SELECT facts_mac FROM head) FROM facts");
    assert!(
        store
            .ledger
            .write(&store.keys, |_| Ok::<_, Error>(()))
            .is_err()
    );
    store.sql("DELETE FROM sealed WHERE slot = 'fact'");
    assert!(contents(&store) == before && store.holds(PLAIN_FACT));
    store.write(|_| Ok(()));
    assert_eq!(contents(&store), before);
}

#[test]
fn the_upgrade_does_not_vouch_for_an_edited_fact() {
    let store = first_format();
    store.sql("UPDATE facts SET value = 'Anything goes.' WHERE seq = 1");
    store.write(|_| Ok(()));
    assert!(matches!(
        store.audit(false),
        Err(Error::Damaged(Fault::FactAltered { position: 1 }))
    ));
}

#[test]
fn a_large_file_of_the_first_format_shrinks_only_once_it_is_small_or_was_rewritten() {
    let sql = "INSERT INTO sealed VALUES ('reply', 0, zeroblob(34000000))";
    for erase_first in [true, false] {
        let store = first_format();
        let Some(path) = store.location.file() else {
            return;
        };
        store.sql(sql);
        store.write(|_| Ok(()));
        assert!(!store.ledger.compact(&|_, _| {}).unwrap());
        if !erase_first {
            store.ledger.rewrite().unwrap();
        }
        store.write(|writer| writer.detach(0, Slot::Reply));
        assert!(store.ledger.compact(&|_, _| {}).unwrap() && store.ledger.scrub().unwrap());
        assert!(path.metadata().unwrap().len() < 1 << 20);
        store.audit(false).unwrap();
    }
}
