use canon_hash::json;
use ledger::{Error, Fault};
use tlog::Checkpoint;

use crate::store::Store;

fn fault(store: &Store) -> Fault {
    match store.audit(false) {
        Err(Error::Damaged(fault)) => fault,
        other => unreachable!("{other:?}"),
    }
}

#[test]
fn plain_sql_is_caught_and_named() {
    let swap =
        "UPDATE records SET seq = 100 WHERE seq = 3; UPDATE records SET seq = 3 WHERE seq = 5;
                UPDATE records SET seq = 5 WHERE seq = 100";
    let insert = |seq| {
        format!("INSERT INTO records (seq, hashes, id, kind, at, actor, stamp, body)
                 SELECT {seq}, hashes, 'r_new', kind, at, actor, stamp, body FROM records WHERE seq = 2")
    };
    let other_body =
        "UPDATE records SET body = (SELECT body FROM records WHERE seq = 1) WHERE seq = 4";
    let cases = [
        (other_body, Fault::Altered { index: 4 }),
        (
            "UPDATE records SET stamp = replace(stamp, 'crux-jev', 'crux-jew') WHERE seq > 1",
            Fault::Altered { index: 2 },
        ),
        (
            "UPDATE records SET hashes = body WHERE seq = 7",
            Fault::Altered { index: 7 },
        ),
        (
            "DELETE FROM records WHERE seq = 4",
            Fault::Deleted { index: 4 },
        ),
        (
            "DELETE FROM records WHERE seq > 6",
            Fault::Deleted { index: 7 },
        ),
        (
            swap,
            Fault::Moved {
                index: 3,
                signed_for: 5,
            },
        ),
        (&insert(9), Fault::Inserted { index: 9 }),
        (&insert(-1), Fault::Inserted { index: 9 }),
        (
            "DELETE FROM uses WHERE seq = 6",
            Fault::CountsAltered { index: 6 },
        ),
        (
            "UPDATE uses SET at = 0 WHERE seq = 8",
            Fault::CountsAltered { index: 8 },
        ),
        (
            "INSERT INTO uses VALUES (50, 'c', 0, 10)",
            Fault::CountsAltered { index: 9 },
        ),
        (
            "UPDATE uses SET ordinal = ordinal + 5 WHERE seq > 6",
            Fault::CountsAltered { index: 7 },
        ),
        (
            "UPDATE uses SET ordinal = 10 - ordinal WHERE seq IN (0, 8)",
            Fault::CountsAltered { index: 0 },
        ),
        (
            "UPDATE uses SET ordinal = 8 WHERE seq = 8",
            Fault::CountsAltered { index: 8 },
        ),
        ("UPDATE head SET size = 8", Fault::HeadAltered),
        ("DELETE FROM head", Fault::HeadAltered),
        (
            "UPDATE facts SET value = 'always' WHERE seq = 0",
            Fault::FactAltered { position: 0 },
        ),
        (
            "DELETE FROM sealed WHERE slot = 'fact' AND owner = 1",
            Fault::FactAltered { position: 1 },
        ),
        (
            "UPDATE facts SET version = 0 WHERE seq = 1",
            Fault::FactAltered { position: 1 },
        ),
        (
            "DELETE FROM facts WHERE seq = 1",
            Fault::FactAltered { position: 1 },
        ),
        (
            "DELETE FROM facts WHERE seq = 1; UPDATE head SET facts = 1",
            Fault::HeadAltered,
        ),
    ];
    for (statements, expected) in cases {
        let store = Store::with_records(9);
        store.put("bot", "a", "never");
        store.put("bot", "b", "never");
        store.audit(false).unwrap();
        store.sql(statements);
        assert_eq!(fault(&store), expected, "{statements}");
    }
}

#[test]
fn every_searchable_column_is_checked() {
    for column in
        "id kind at actor session tool outcome behavior pipeline approval opens expires idempotency"
            .split(' ')
    {
        let store = Store::with_records(3);
        store.sql(&format!("UPDATE records SET {column} = '7' WHERE seq = 1"));
        assert_eq!(fault(&store), Fault::ColumnAltered { index: 1, column });
    }
}

#[test]
fn an_edit_with_recomputed_hashes_is_still_found() {
    let store = Store::with_records(3);
    let mut record = store.read(|reader| reader.record("r_2")).unwrap();
    record.sealed.stamp = record.sealed.stamp.replace("mediation", "meditation");
    let hex: String = tlog::leaf_hash(&record.entry())
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect();
    let bytes = store.database.pick("x'", r"'\x");
    store.sql(&format!(
        "UPDATE records SET stamp = '{}', hashes = {bytes}{hex}' WHERE seq = 2",
        record.sealed.stamp
    ));
    assert!(matches!(
        fault(&store),
        Fault::BadSignature { index: 2, .. }
    ));
}

#[test]
fn a_dropped_table_is_damage() {
    let store = Store::with_records(1);
    store.sql("DROP TABLE uses");
    assert_eq!(fault(&store).code(), "ledger_damaged");
}

#[test]
fn a_shortened_log_is_not_extended() {
    let store = Store::with_records(3);
    store.sql("DELETE FROM records WHERE seq = 2");
    let location = store.location.clone();
    let store = store.reopened(location);
    assert!(matches!(
        store.append("r_3", json!({})),
        Err(Error::Damaged(Fault::Deleted { index: 2 }))
    ));
}

#[test]
fn a_log_longer_than_a_page_audits_and_proves() {
    let store = Store::with_records(1030);
    let head = store.audit(false).unwrap();
    for id in ["r_0", "r_511", "r_1024", "r_1029"] {
        let record = store.read(|reader| reader.record(id)).unwrap();
        let proof = store.read(|reader| reader.prove(&record, &head));
        assert_eq!(
            proof
                .verify(&record.entry(), &store.keys.trusted_logs)
                .unwrap()
                .size(),
            1030
        );
    }
}

#[test]
fn an_outside_checkpoint_exposes_truncation_and_forks() {
    let grew = |store: &Store, from: &Store| {
        let earlier =
            Checkpoint::verify(&from.audit(false).unwrap().note, &from.keys.trusted_logs).unwrap();
        let head = store.audit(false).unwrap();
        store
            .ledger
            .read(&store.keys, |reader| reader.prove_growth(&earlier, &head))
            .map(drop)
            .map_err(|error| error.code())
    };
    let nine = Store::with_records(9);
    assert_eq!(grew(&nine, &nine), Ok(()));
    assert_eq!(grew(&nine, &Store::new()), Ok(()));
    assert_eq!(grew(&Store::with_records(7), &nine), Err("truncated"));
    assert_eq!(grew(&Store::with_records(12), &nine), Err("inconsistent"));
}
