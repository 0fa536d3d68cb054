//! Several handles on one store, as in several processes.

use std::sync::Barrier;
use std::thread;

use canon_hash::json;
use ledger::{Error, Filter, Ledger, NewFact, Slot};

use crate::database::Database;
use crate::store::{Store, at, decision, keys};

#[test]
fn many_may_be_the_first_to_use_a_store() {
    let folder = tempfile::tempdir().unwrap();
    let database = Database::new(folder.path());
    // For a file, the engine's lock on the home puts this step first.
    if database.location().file().is_some() {
        Ledger::create(database.location(), &keys(1)).unwrap();
    }
    let start = Barrier::new(6);
    let mut indexes: Vec<u64> = thread::scope(|scope| {
        let first_use = |n| {
            let (location, keys) = (database.location(), keys(1));
            start.wait();
            let body = decision(&format!("r_{n}"), json!({}));
            let ledger = Ledger::create(location, &keys).unwrap();
            ledger.write(&keys, |log| log.append(body, None, at(0)))
        };
        let threads: Vec<_> = (0..6).map(|n| scope.spawn(move || first_use(n))).collect();
        let records = threads.into_iter().map(|thread| thread.join().unwrap());
        records.map(|record| record.unwrap().index).collect()
    });
    indexes.sort_unstable();
    assert_eq!(indexes, [0, 1, 2, 3, 4, 5]);
}

#[test]
fn other_keys_cannot_take_over_a_store() {
    let store = Store::with_records(1);
    let error = Ledger::create(store.location.clone(), &keys(9)).err();
    assert_eq!(error.unwrap().code(), "log_key_not_pinned");
}

#[test]
fn a_writer_gives_up_on_a_held_lock_and_readers_carry_on() {
    let store = Store::with_records(1);
    let other = Ledger::open(store.location.clone()).unwrap();
    store.write(|_| {
        let size = other.read(&store.keys, |reader| reader.checkpoint())?.size;
        let refused = other.write(&store.keys, |_| Ok::<_, Error>(()));
        assert!(matches!((size, refused), (1, Err(Error::Locked))));
        Ok(())
    });
    other.write(&store.keys, |_| Ok::<_, Error>(())).unwrap();
}

#[test]
fn a_read_sees_one_snapshot() {
    let store = Store::with_records(2);
    let counts = store.read(|reader| {
        let before = reader.checkpoint()?.size;
        store.append("r_meanwhile", json!({}))?;
        Ok((before, reader.count(&Filter::default())?))
    });
    assert_eq!(counts, (2, 2));
}

#[test]
fn a_write_is_acknowledged_only_if_it_outlived_a_failed_statement() {
    let store = Store::with_records(1);
    store.sql("DROP TABLE policies");
    let acknowledged = store.ledger.write(&store.keys, |writer| {
        writer.put_credential("token", "a", b"one", at(9), at(0))?;
        assert!(writer.policy("sha256:0").is_err());
        Ok::<_, Error>(())
    });
    let stored = store.read(|reader| reader.credential("token", "a", at(0)));
    assert_eq!(acknowledged.is_ok(), stored.is_some());
    store.append("r_next", json!({})).unwrap();
}

#[test]
fn an_error_quotes_no_row() {
    let store = Store::with_records(1);
    store.sql("CREATE UNIQUE INDEX once ON records (behavior)");
    let append = |id| store.append(id, json!({"behavior_id": "private"}));
    append("r_1").unwrap();
    let error = append("r_2").unwrap_err();
    assert!(!format!("{error} {error:?}").contains("private"));
    assert_eq!(store.audit(false).unwrap().size, 2);
}

#[test]
fn nul_matches_nothing_and_spoils_nothing() {
    let store = Store::with_records(1);
    store.write(|writer| {
        writer.attach(0, Slot::Input, b"kept\0")?;
        assert!(writer.record("r_0\0")?.is_none());
        assert!(writer.facts("\0")?.is_empty());
        assert!(!writer.remove_credential("token", "\0")?);
        let fact = NewFact {
            actor: Some("\0"),
            ..NewFact::new("e", "k", "v")
        };
        assert!(writer.put_fact(&fact, at(0)).is_err());
        assert!(
            writer
                .put_credential("token", "\0", b"", at(9), at(0))
                .is_err()
        );
        Ok(())
    });
    let kept = store.read(|reader| reader.attachment(0, Slot::Input));
    assert_eq!(kept.unwrap(), b"kept\0");
    store.audit(false).unwrap();
}

#[test]
fn text_is_ordered_by_its_bytes() {
    let store = Store::new();
    let ids = ["B", "_b", "a", "a b", "ab", "é"];
    store.write(|writer| {
        (ids.iter().rev()).try_for_each(|id| writer.put_credential("k", id, b"", at(9), at(0)))
    });
    let stored = store.read(|reader| reader.credentials("k", at(0)));
    assert!(stored.iter().map(|(id, _)| id).eq(ids));
}

#[test]
fn the_longest_ids_fit_every_index() {
    // Hashes, which no database can compress.
    let noise = |seed: u8, bytes: usize| -> String {
        let blocks = (0..16).map(|n| blake3::hash(&[seed, n]).to_string());
        blocks.collect::<String>().chars().take(bytes).collect()
    };
    let store = Store::new();
    let append = |tool_bytes| {
        let body = crate::store::decision(
            &noise(0, 1024),
            json!({"actor_passport": noise(3, 1024), "outcome": "allow", "session_id": noise(1, 1024), "tool": noise(2, tool_bytes)}),
        );
        (store.ledger).write(&store.keys, |writer| writer.append(body, None, at(0)))
    };
    assert!(matches!(append(553), Err(Error::Invalid { .. })));
    append(552).unwrap();
    store.put(&noise(4, 1024), &noise(5, 1024), "v");
}

#[cfg(feature = "postgres")]
mod on_a_server {
    use super::*;

    const OURS: &str =
        "FROM pg_stat_activity WHERE application_name = current_schema AND pid <> pg_backend_pid()";

    fn cut_connections(store: &Store) {
        store.sql(&format!("SELECT pg_terminate_backend(pid, 5000) {OURS}"));
    }

    /// Fails unless the SQL `condition` holds.
    fn check(store: &Store, condition: &str) {
        store.sql(&format!("DO $$ BEGIN ASSERT {condition}; END $$"));
    }

    #[test]
    #[ignore = "needs PostgreSQL: cargo xtask interop postgres"]
    fn a_dead_connection_is_replaced_before_work_but_never_during_it() {
        let store = Store::with_records(1);
        cut_connections(&store);
        store.append("r_1", json!({})).unwrap();
        cut_connections(&store);
        assert_eq!(store.audit(false).unwrap().size, 2);

        let cut_short = store.ledger.write(&store.keys, |writer| {
            writer.append(decision("r_lost", json!({})), None, at(0))?;
            writer.record("r_lost")?.unwrap();
            cut_connections(&store);
            Ok::<_, Error>(())
        });
        assert_eq!(cut_short.unwrap_err().code(), "ledger_unavailable");
        assert_eq!(store.append("r_2", json!({})).unwrap().index, 2);
    }

    #[test]
    #[ignore = "needs PostgreSQL: cargo xtask interop postgres"]
    fn a_frozen_writer_loses_the_lock_and_its_write() {
        let store = Store::new();
        let other = Ledger::open(store.location.clone()).unwrap();
        let frozen = store.ledger.write(&store.keys, |writer| {
            writer.append(decision("r_frozen", json!({})), None, at(0))?;
            let append = || {
                let body = decision("r_other", json!({}));
                other.write(&store.keys, |log| log.append(body, None, at(0)))
            };
            assert_eq!((0..4).find_map(|_| append().ok()).unwrap().index, 0);
            Ok::<_, Error>(())
        });
        assert!(frozen.is_err());
        assert_eq!(store.audit(true).unwrap().size, 1);
    }

    #[test]
    #[ignore = "needs PostgreSQL: cargo xtask interop postgres"]
    fn sixty_four_threads_share_eight_connections() {
        let store = Store::new();
        let start = Barrier::new(64);
        thread::scope(|scope| {
            for n in 0..64 {
                let (store, start) = (&store, &start);
                scope.spawn(move || {
                    start.wait();
                    store.read(|reader| {
                        if n % 16 == 0 {
                            // Less the three other checks, which may be connected too.
                            check(store, &format!("(SELECT count(*) - 3 {OURS}) <= 8"));
                        }
                        reader.checkpoint()
                    });
                    store.append(&format!("r_{n}"), json!({})).unwrap();
                });
            }
        });
        check(
            &store,
            &format!("(SELECT count(*) {OURS} AND query = 'COMMIT') BETWEEN 1 AND 8"),
        );
        assert_eq!(store.audit(false).unwrap().size, 64);
    }

    #[test]
    #[ignore = "needs PostgreSQL: cargo xtask interop postgres"]
    fn commits_are_synchronous_whatever_the_servers_default() {
        let store = Store::new();
        check(&store, "current_setting('synchronous_commit') = 'off'");
        store.sql("ALTER TABLE records ADD CHECK (current_setting('synchronous_commit') = 'on')");
        store.append("r_0", json!({})).unwrap();
    }
}
