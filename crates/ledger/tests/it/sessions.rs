//! Sessions' notes, and budgets.

use std::collections::BTreeSet;

use canon_hash::json;
use jiff::SignedDuration;
use ledger::{Budget, Error, Fault, NewNote, SessionName};

use crate::store::{Store, at, decision};

fn session(store: &Store, id: &str) -> SessionName {
    SessionName::new(&store.keys.sealing, "bot", id)
}

/// Leaves a note that weighs 10, in a session that has room for 50.
fn leave(store: &Store, session_id: &str, id: &str) {
    let keys = BTreeSet::from(["shared".to_owned(), id.to_owned()]);
    let note = NewNote::new(
        &store.keys.sealing,
        session(store, session_id),
        id.as_bytes(),
        &keys,
        10,
    );
    store.write(|writer| {
        let record = writer.append(decision(id, json!({"outcome": "allow"})), None, at(0))?;
        writer.keep_note(record.index, &note, 50, None)
    });
}

fn found(store: &Store, session_id: &str, key: &str) -> Vec<String> {
    let notes = store
        .read(|reader| reader.notes(session(store, session_id), &[key.to_owned()].into(), |_| 2));
    assert!(notes.iter().all(|(id, note)| id.as_bytes() == note));
    notes.into_iter().map(|(id, _)| id).collect()
}

#[test]
fn a_full_session_keeps_no_more_until_its_oldest_notes_go() {
    let store = Store::new();
    for id in ["a", "b", "c", "d", "e", "f"] {
        leave(&store, "s1", id);
    }
    leave(&store, "s2", "other");
    assert_eq!(found(&store, "s1", "shared"), ["a", "d", "e"]);
    assert!(found(&store, "s1", "f").is_empty());
    assert_eq!(found(&store, "s2", "shared"), ["other"]);
    store.erase("a");
    leave(&store, "s1", "g");
    assert_eq!(found(&store, "s1", "shared"), ["b", "e", "g"]);
}

#[test]
fn an_edit_cannot_move_a_note_to_another_session() {
    let store = Store::new();
    leave(&store, "s1", "mine");
    leave(&store, "s2", "theirs");
    store.sql("DELETE FROM note_keys WHERE owner = 1; UPDATE note_keys SET owner = 1");
    assert!(found(&store, "s1", "shared").is_empty());
}

#[test]
fn a_budget_agrees_with_adding_up_its_whole_window_and_is_audited() {
    let (store, mut added, mut now) = (Store::new(), Vec::new(), 0);
    let budget = Budget {
        counter: "c".into(),
        window: SignedDuration::from_secs(60),
    };
    for step in 0..80 {
        now += step * step % 71;
        let in_window = added.iter().filter(|(time, _)| *time > now - 60);
        let expected: u64 = in_window.map(|(_, amount)| amount).sum();
        let body = decision(
            &format!("r{step}"),
            json!({"amounts": {"c": step.to_string()}}),
        );
        let spent = store.write(|writer| {
            let spent = writer.spent(&budget, at(now))?;
            writer.append(body, None, at(now)).map(|_| spent)
        });
        assert_eq!(spent, expected.into(), "step {step}");
        added.push((now, step.unsigned_abs()));
    }
    store.audit(false).unwrap();
    for (edit, index) in [
        ("DELETE FROM spending WHERE seq = 79", 79),
        ("UPDATE spending SET total = '1' WHERE seq = 40", 40),
        ("UPDATE spending SET at = 0 WHERE seq = 20", 20),
    ] {
        store.sql(edit);
        let fault = store.audit(false);
        assert!(
            matches!(fault, Err(Error::Damaged(Fault::CountsAltered { index: found })) if found == index)
        );
    }
}
