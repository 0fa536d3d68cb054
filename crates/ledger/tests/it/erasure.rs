//! Shared chunks, expiry, erasure and the return of space.

use std::collections::BTreeSet;

use canon_hash::json;
use ledger::{Error, Fault, Filter, Needle, PackedInput, Slot};

use crate::database::Database;
use crate::store::{Store, at, noise};

fn keep(store: &Store, index: u64, agent: &str, plain: &[u8], expires: Option<i64>) {
    let input = PackedInput::new(&store.keys.sealing, agent, plain).unwrap();
    store.write(|writer| writer.keep_input(index, &input, expires.map(at)));
}

fn input(store: &Store, index: u64) -> Option<Vec<u8>> {
    store.read(|reader| reader.attachment(index, Slot::Input))
}

fn chunks(store: &Store) -> BTreeSet<Vec<u8>> {
    BTreeSet::from_iter(store.database.blobs("SELECT name FROM chunks"))
}

fn in_a_file(records: i64) -> Store {
    Store::within(|folder| Database::Sqlite(folder.join("ledger.db"))).filled(records)
}

#[test]
fn an_input_of_any_length_comes_back_as_it_was() {
    let store = Store::new();
    let lengths = [0, 1, 2047, 2048, 2049, 14_000, 131_072, 131_073, 400_000];
    let inputs = lengths
        .into_iter()
        .flat_map(|n| [noise(1, n), vec![b'a'; n]]);
    for (index, plain) in (0..).zip(inputs) {
        keep(&store, index, "bot", &plain, None);
        assert!(input(&store, index) == Some(plain), "{index}");
    }
}

#[test]
fn a_chunk_is_shared_within_one_agent_and_goes_with_its_last_use() {
    let store = Store::with_records(3);
    let (short, long) = (noise(1, 200_000), noise(1, 400_000));
    keep(&store, 0, "bot", &short, None);
    let of_short = chunks(&store);
    keep(&store, 1, "bot", &long, None);
    let of_long = chunks(&store);
    assert!(of_short.len() > 2 && of_long.len() > of_short.len());

    store.erase("r_1");
    assert_eq!((input(&store, 1), chunks(&store)), (None, of_short.clone()));
    keep(&store, 1, "bot", &long, None);
    store.erase("r_0");
    assert!(chunks(&store) == of_long && input(&store, 1) == Some(long));

    keep(&store, 2, "other", &short, None);
    store.erase("r_1");
    assert!(chunks(&store).is_disjoint(&of_long) && input(&store, 2) == Some(short));
    store.erase("r_2");
    assert!(chunks(&store).is_empty());
    assert!(
        store
            .database
            .blobs("SELECT name FROM chunk_uses")
            .is_empty()
    );
}

#[test]
fn a_lost_or_swapped_chunk_is_damage() {
    for edit in [
        "DELETE FROM chunks WHERE name IN (SELECT name FROM chunks LIMIT 1)",
        "UPDATE chunks SET ciphertext = (SELECT ciphertext FROM chunks LIMIT 1)",
    ] {
        let store = Store::new();
        keep(&store, 0, "bot", &noise(1, 200_000), None);
        store.sql(edit);
        let read = store
            .ledger
            .read(&store.keys, |reader| reader.attachment(0, Slot::Input));
        assert!(matches!(read, Err(Error::Damaged(Fault::InputAltered))));
    }
}

#[test]
fn inputs_expire_in_bounded_steps_but_not_while_their_request_is_open() {
    let store = Store::with_records(100);
    let opens = json!({"opens_until": at(50).to_string()});
    store.append("r_asks", opens).unwrap();
    keep(&store, 0, "bot", b"for good", None);
    keep(&store, 1, "bot", &noise(1, 99_000), Some(20));
    (2..=100).for_each(|index| keep(&store, index, "bot", b"brief", Some(10)));
    let left_after = |seconds| {
        store.write(|writer| writer.erase_expired_if_due(at(seconds)));
        store.database.blobs("SELECT ciphertext FROM sealed").len()
    };
    assert_eq!(
        [9, 10, 10, 10, 10, 20, 50].map(left_after),
        [101, 69, 37, 5, 3, 2, 1]
    );
    assert!(chunks(&store).is_empty() && input(&store, 0).is_some());
}

#[test]
fn a_text_is_found_across_chunks_and_in_every_part_of_a_fact() {
    let store = Store::with_records(3);
    let name = "Jo ".repeat(30_000);
    keep(&store, 0, "bot", name.as_bytes(), None);
    keep(&store, 1, "bot", b"nobody", None);
    store.write(|writer| writer.attach(2, Slot::Reply, name.as_bytes()));
    let found = |text| {
        let needle = Needle::new(text).unwrap();
        store.read(|reader| reader.select_containing(&needle, &|_, _| {}))
    };
    assert_eq!(found(&name).inputs(), 2);

    store.put("customer:JO", "plan", "gold");
    store.put("team", "jo", "lead");
    for value in ["ann", "jo", "bea"] {
        store.put("team", "on call", value);
    }
    assert!(
        !["customer", "plan", "gold"]
            .iter()
            .any(|it| store.holds(it))
    );
    let selection = found("jo");
    assert_eq!((selection.inputs(), selection.facts()), (2, 4));
    store.write(|writer| writer.erase(&selection));
    assert_eq!((found("jo").inputs(), found("jo").facts()), (0, 0));
    let left = store.read(|reader| reader.facts("team"));
    assert!(matches!(&left[..], [only] if only.value == "bea"));
    assert_eq!(store.put("team", "on call", "cy").version, 4);
    assert_eq!(store.put("team", "jo", "back").version, 1);
    store.audit(true).unwrap();
}

#[test]
fn a_rewrite_keeps_everything() {
    let store = Store::with_records(1);
    keep(&store, 0, "bot", &noise(1, 99_000), None);
    store.ledger.rewrite().unwrap();
    assert!(input(&store, 0) == Some(noise(1, 99_000)));
    store.audit(true).unwrap();
}

#[test]
fn erasing_an_edited_fact_does_not_hide_the_edit() {
    let store = Store::new();
    store.put("bot", "a", "never");
    store.sql("UPDATE facts SET confidence = 0.5");
    let selection = store.read(|reader| reader.select_facts("bot", None));
    store.write(|writer| writer.erase(&selection));
    assert!(matches!(
        store.audit(false),
        Err(Error::Damaged(Fault::FactAltered { position: 0 }))
    ));
}

/// Deleting rows makes SQLite move their neighbours, and no copy of those may outlive them either.
#[test]
fn no_file_keeps_the_nonce_of_an_erased_input() {
    const COUNT: u64 = 1500;
    let store = in_a_file(COUNT.cast_signed());
    let random = |index| usize::from(u16::from_be_bytes(noise(index, 2).try_into().unwrap()));
    store.write(|writer| {
        (0..COUNT).try_for_each(|index| {
            let plain = noise(
                index,
                100 + random(index) % [300, 1500, 6000][random(index) / 8 % 3],
            );
            writer.keep_input(
                index,
                &PackedInput::new(&store.keys.sealing, "bot", &plain)?,
                None,
            )
        })
    });
    let nonces = || -> BTreeSet<Vec<u8>> {
        BTreeSet::from_iter(
            store
                .database
                .blobs("SELECT substr(ciphertext, 3, 16) FROM sealed"),
        )
    };
    let all = nonces();
    for round in 0..7 {
        store.write(|writer| {
            let mut chosen = (0..COUNT).filter(|index| random(index + COUNT) % 8 == round);
            chosen.try_for_each(|index| writer.detach(index, Slot::Input))
        });
        assert!(store.ledger.scrub().unwrap());
        let erased = &all - &nonces();
        let file = std::fs::read(store.location.file().unwrap()).unwrap();
        let left = file
            .windows(16)
            .filter(|it| it[0] != 0 && erased.contains(*it));
        assert_eq!(left.count(), 0, "round {round}");
    }
}

#[test]
fn compacting_returns_the_space_and_a_reader_only_delays_that() {
    let store = in_a_file(40);
    let path = store.location.file().unwrap();
    (0..40).for_each(|index| keep(&store, index, "bot", &noise(index, 100_000), None));
    assert!(store.ledger.scrub().unwrap());
    let before = path.metadata().unwrap().len();
    let steps = store
        .read(|reader| reader.select_inputs(&Filter::default()))
        .steps();
    assert!(steps.len() > 1);

    store.read(|reader| {
        reader.checkpoint()?;
        for step in &steps {
            store
                .ledger
                .paced(|| store.ledger.write(&store.keys, |writer| writer.erase(step)))?;
        }
        assert!(store.ledger.compact(&|_, _| {})? && !store.ledger.scrub()?);
        assert!(reader.attachment(7, Slot::Input)?.is_some());
        Ok(())
    });
    assert!(store.ledger.scrub().unwrap());
    assert!(path.metadata().unwrap().len() < before / 10);
    store.audit(true).unwrap();
}

#[test]
fn a_write_ahead_log_that_grew_behind_a_reader_shrinks_again() {
    let store = in_a_file(1);
    let wal_bytes = || {
        store
            .folder
            .path()
            .join("ledger.db-wal")
            .metadata()
            .unwrap()
            .len()
    };
    store.read(|reader| {
        reader.checkpoint()?;
        store.write(|writer| writer.keep_policy("large", &"#".repeat(20 << 20)));
        Ok(())
    });
    assert!(wal_bytes() > 20 << 20);
    for key in ["a", "b", "c"] {
        store.put("bot", key, "");
    }
    assert!(wal_bytes() < 9 << 20);
    let store = {
        let location = store.location.clone();
        store.reopened(location)
    };
    store.put("bot", "d", "");
    assert!(!store.ledger.take_torn_write());
}
