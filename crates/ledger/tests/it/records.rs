use std::collections::BTreeSet;
use std::thread;

use canon_hash::json;
use jiff::SignedDuration;
use ledger::{Error, Filter, Ledger, Location, NewFact, Order, Slot};

use crate::store::{Store, at, decision};

#[test]
fn thirty_two_threads_form_one_chain() {
    let store = Store::new();
    let parents: BTreeSet<String> = thread::scope(|scope| {
        let store = &store;
        let threads: Vec<_> = (0..32)
            .map(|n| scope.spawn(move || store.append(&format!("r_{n}"), json!({}))))
            .collect();
        let records = threads
            .into_iter()
            .map(|thread| thread.join().unwrap().unwrap());
        records
            .map(|record| record.sealed.record().unwrap()["prev_hash"].to_string())
            .collect()
    });
    assert_eq!(parents.len(), 32);
    assert_eq!(store.audit(true).unwrap().size, 32);
}

#[test]
fn separate_handles_take_turns() {
    let store = Store::new();
    thread::scope(|scope| {
        for writer in 0..4 {
            let (ledger, keys) = (Ledger::open(store.location.clone()).unwrap(), &store.keys);
            scope.spawn(move || {
                for n in 0..25 {
                    ledger
                        .write(keys, |log| {
                            log.append(decision(&format!("r_{writer}_{n}"), json!({})), None, at(n))
                        })
                        .unwrap();
                }
            });
        }
    });
    assert_eq!(store.audit(false).unwrap().size, 100);
}

#[test]
fn exactly_the_acknowledged_writes_remain_when_neighbours_fail() {
    let store = Store::new();
    let write = |n: u32| {
        store.ledger.write(&store.keys, |writer| {
            writer.append(decision(&format!("r_{n}"), json!({})), None, at(0))?;
            assert!(n % 16 != 7, "a panic in the middle of a batch");
            writer.put_fact(
                &NewFact::new("e", if n % 8 == 3 { "" } else { "k" }, "v"),
                at(0),
            )
        })
    };
    let acknowledged: Vec<bool> = thread::scope(|scope| {
        let threads: Vec<_> = (0..48)
            .map(|n| scope.spawn(move || write(n).is_ok()))
            .collect();
        threads
            .into_iter()
            .map(|thread| thread.join().unwrap_or(false))
            .collect()
    });
    for (n, acknowledged) in acknowledged.iter().enumerate() {
        assert_eq!(
            store
                .read(|reader| reader.record(&format!("r_{n}")))
                .is_some(),
            *acknowledged,
            "r_{n}"
        );
    }
    assert!(!acknowledged[3] && !acknowledged[7]);
    write(48).unwrap();
    store.audit(true).unwrap();
}

#[test]
fn an_id_is_never_signed_twice() {
    let store = Store::with_records(1);
    assert!(matches!(
        store.append("r_0", json!({})),
        Err(Error::IdConflict)
    ));
    assert_eq!(store.audit(false).unwrap().size, 1);
}

#[test]
fn filters_select_and_page() {
    let store = Store::with_records(10);
    let indexes = |filter: &Filter, order, limit| -> Vec<u64> {
        store
            .read(|reader| reader.records(filter, order, limit))
            .iter()
            .map(|record| record.index)
            .collect()
    };
    let tool = Filter {
        tool: Some("tool0".into()),
        ..Filter::default()
    };
    assert_eq!(indexes(&tool, Order::NewestFirst, 3), [9, 6, 3]);
    assert_eq!(
        indexes(
            &Filter {
                before_index: Some(3),
                ..tool
            },
            Order::NewestFirst,
            3
        ),
        [0]
    );
    assert_eq!(
        indexes(
            &Filter {
                since: Some(at(2)),
                until: Some(at(4)),
                ..Filter::default()
            },
            Order::OldestFirst,
            9
        ),
        [2, 3]
    );
    assert_eq!(
        indexes(
            &Filter {
                actor: Some("' OR 1=1".into()),
                ..Filter::default()
            },
            Order::OldestFirst,
            9
        ),
        [0; 0]
    );
}

#[test]
fn counts_come_from_the_records() {
    let store = Store::with_records(10);
    store
        .append("r_blocked", json!({"outcome": "block", "tool": "never"}))
        .unwrap();
    assert_eq!(store.uses("c", 100, 4, at(10)), 3);
    assert_eq!(store.uses("c", 4, 60, at(10)), 4);
    let tools = |id: &str| {
        let key = ledger::SessionKey {
            actor: "bot".into(),
            id: id.into(),
        };
        store.write(|writer| Ok(Vec::from_iter(writer.session(&key)?.tools.clone())))
    };
    assert_eq!(tools(""), ["tool0", "tool1", "tool2"]);
    assert_eq!(tools("other"), [""; 0]);
    let span = SignedDuration::from_secs(6);
    let tally = store.read(|reader| reader.tally(&Filter::default(), at(0), span));
    let tally: Vec<_> = tally
        .iter()
        .map(|tally| (tally.span, &*tally.outcome, tally.count))
        .collect();
    assert_eq!(tally, [(0, "allow", 6), (0, "block", 1), (1, "allow", 4)]);
}

#[test]
fn only_undecided_unexpired_approvals_are_open() {
    let store = Store::new();
    for (id, until) in [("a", 10), ("b", 10), ("c", 1)] {
        store.append(id, json!({"approval_id": id, "opens_fingerprint": "f", "opens_until": at(until).to_string()})).unwrap();
    }
    store.append("spends", json!({"approval_id": "a"})).unwrap();
    assert_eq!(
        store.read(|reader| reader.approvals(None, Some(at(5)), u64::MAX, 9)),
        [(1, "b".into())]
    );
    assert_eq!(
        store.read(|reader| reader.approvals(Some("bot"), None, 2, 9)),
        [(1, "b".into()), (0, "a".into())]
    );
    assert_eq!(
        store.read(|reader| reader.approvals(Some("other"), None, 9, 9)),
        []
    );
    let newest = store.write(|writer| Ok(writer.newest_request("f")?.cloned()));
    assert_eq!(newest.unwrap().id, "c");
    assert_eq!(store.read(|reader| reader.approval_records("a")).len(), 2);
}

#[test]
fn erasing_inputs_leaves_the_log_whole() {
    let store = Store::with_records(3);
    store.write(|writer| {
        (0..3).try_for_each(|index| writer.attach(index, Slot::Input, b"private words"))
    });
    assert!(store.holds("tool2") && !store.holds("private words"));
    let filter = Filter {
        before_index: Some(2),
        ..Filter::default()
    };
    let selection = store.read(|reader| reader.select_inputs(&filter));
    assert_eq!(selection.inputs(), 2);

    store.write(|writer| writer.erase(&selection));
    assert!(store.ledger.scrub().unwrap());
    assert_eq!(store.read(|reader| reader.attachment(1, Slot::Input)), None);
    assert_eq!(
        store
            .read(|reader| reader.attachment(2, Slot::Input))
            .unwrap(),
        b"private words"
    );
    assert_eq!(store.audit(true).unwrap().size, 3);
}

#[test]
fn a_backup_is_a_whole_ledger() {
    let store = Store::with_records(5);
    let copy = store.folder.path().join("copy.db");
    store.ledger.backup(&copy).unwrap();
    assert!(store.ledger.backup(&copy).is_err());
    store.append("r_later", json!({})).unwrap();
    let restored = store.reopened(Location::Sqlite(copy));
    assert_eq!(restored.audit(true).unwrap().size, 5);
}

#[test]
fn a_newer_format_is_refused() {
    let store = Store::with_records(1);
    store.sql(store.database.pick(
        "PRAGMA user_version = 3",
        "UPDATE ledger_format SET version = 3",
    ));
    assert!(matches!(
        Ledger::open(store.location.clone()),
        Err(Error::Newer(3))
    ));
    assert!(matches!(
        Ledger::create(store.location.clone(), &store.keys),
        Err(Error::Newer(3))
    ));
    assert!(matches!(
        store.append("r_1", json!({})),
        Err(Error::Newer(3))
    ));
}

#[test]
fn a_credential_lasts_until_it_expires_and_sql_cannot_extend_it() {
    let store = Store::new();
    store.write(|writer| writer.put_credential("token", "a", b"one", at(10), at(0)));
    store.write(|writer| writer.put_credential("token", "a", b"two", at(10), at(0)));
    assert_eq!(
        store.read(|reader| reader.credentials("token", at(9))),
        [("a".into(), b"two".into())]
    );
    assert_eq!(
        store.read(|reader| reader.credential("token", "a", at(10))),
        None
    );

    store.sql("UPDATE credentials SET expires = expires + 9000");
    assert!(
        store
            .ledger
            .read(&store.keys, |reader| reader.credential(
                "token",
                "a",
                at(10)
            ))
            .is_err()
    );
    assert_eq!(
        [(); 2].map(|()| store.write(|writer| writer.remove_credential("token", "a"))),
        [true, false]
    );
}

#[test]
fn quotes_and_commas_in_a_session_do_not_shift_its_record() {
    let store = Store::with_records(1);
    let session = Some(r#"a",7,"b"#);
    store.write(|writer| writer.append(decision("r_odd", json!({})), session, at(5)));
    let filter = Filter {
        since: Some(at(5)),
        ..Filter::default()
    };
    assert_eq!(store.read(|reader| reader.count(&filter)), 1);
    assert_eq!(store.audit(true).unwrap().size, 2);
}
