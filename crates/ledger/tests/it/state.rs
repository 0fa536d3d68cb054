//! Rate limits, sessions and requests, as the writers that share a commit see them.

use std::thread;

use canon_hash::json;
use ledger::{Error, Ledger, Lookup, SessionKey, Slot};

use crate::store::{Store, at, decision, limit};

const YEAR: i64 = 365 * 86_400;

/// Makes one call at `second` under a limit of `max` a minute, and says whether it was allowed.
fn call(store: &Store, ledger: &Ledger, max: u64, second: i64) -> bool {
    let (limit, now) = (limit("c", max, 60), at(second));
    let id = uuid::Uuid::new_v4().to_string();
    let lookups = [Lookup::Uses(limit.clone(), now)];
    let written = ledger.write_with(&store.keys, &lookups, move |writer| {
        if writer.uses(&limit, now)? >= max {
            return Ok(false);
        }
        let body = decision(&id, json!({"outcome": "allow", "counters": ["c"]}));
        writer.append(body, None, now).map(|_| true)
    });
    written.unwrap()
}

fn calls<const N: usize>(store: &Store, seconds: [i64; N]) -> [bool; N] {
    seconds.map(|second| call(store, &store.ledger, 3, second))
}

#[test]
fn a_limit_agrees_with_counting_its_whole_window() {
    let (store, mut allowed, mut now) = (Store::new(), Vec::new(), 0);
    for step in 0..120 {
        now += step * step % 17;
        let expected = allowed.iter().filter(|used| **used > now - 60).count() as u64;
        assert_eq!(store.uses("c", 5, 60, at(now)), expected, "step {step}");
        assert_eq!(call(&store, &store.ledger, 5, now), expected < 5);
        allowed.extend((expected < 5).then_some(now));
    }
    assert!((40..100).contains(&allowed.len()));
    store.audit(false).unwrap();
}

#[test]
fn calls_made_with_the_clock_a_year_ahead_block_nothing_afterwards() {
    let store = Store::new();
    assert_eq!(calls(&store, [YEAR; 4]), [true, true, true, false]);
    assert_eq!(
        calls(&store, [0, 1, 2, 3, 60]),
        [true, true, true, false, true]
    );
    assert_eq!(calls(&store, [YEAR; 4]), [true, true, true, false]);
}

#[test]
fn a_clock_that_steps_back_a_little_or_jumps_ahead_once_frees_nothing() {
    let store = Store::new();
    assert_eq!(
        calls(&store, [0, -1800, -1799, -1700, -3500]),
        [true, true, true, false, false]
    );
    let store = Store::new();
    assert_eq!(calls(&store, [0, 1, YEAR, 2]), [true, true, true, false]);
}

#[test]
fn racing_calls_through_two_handles_never_pass_a_limit() {
    // The first limit fills within one commit, and the second needs rows of earlier ones.
    for (max, second) in [(7, 1000), (100, 140)] {
        let store = Store::with_records(130);
        let other = Ledger::open(store.location.clone()).unwrap();
        let free = max - store.uses("c", max, 60, at(second));
        let allowed = thread::scope(|scope| {
            let ledgers = [&store.ledger, &other].into_iter().cycle().take(96);
            let racers = ledgers.map(|it| scope.spawn(|| call(&store, it, max, second)));
            let racers = Vec::from_iter(racers).into_iter();
            racers.map(|it| u64::from(it.join().unwrap())).sum::<u64>()
        });
        assert_eq!(allowed, free);
        store.audit(false).unwrap();
    }
}

#[test]
fn deleting_the_use_that_decides_frees_nothing() {
    let store = Store::with_records(3);
    store.sql("DELETE FROM uses WHERE seq = 0");
    let uses = (store.ledger).write(&store.keys, |writer| writer.uses(&limit("c", 3, 60), at(3)));
    assert!(matches!(uses, Err(Error::Damaged(_))));
}

#[test]
fn a_commit_sees_what_it_has_appended() {
    let store = Store::with_records(1);
    let session = SessionKey {
        actor: "bot".into(),
        id: String::new(),
    };
    store.write(|writer| {
        assert!(writer.newest_request("f")?.is_none() && !writer.has_idempotency_key("k")?);
        assert_eq!(writer.session(&session)?.tools.len(), 1);
        let opens = json!({
            "outcome": "escalate", "tool": "held", "idempotency_key": "k",
            "approval_id": "a", "opens_fingerprint": "f", "opens_until": at(9).to_string(),
        });
        let opening = writer.append(decision("opens", opens), None, at(1))?;
        writer.attach(opening.index, Slot::Action, b"{}")?;
        assert!(writer.has_idempotency_key("k")?);
        let request = writer.newest_request("f")?.unwrap();
        assert!(request.has_action && !request.is_outlived);

        let allowed = json!({"outcome": "allow", "tool": "new"});
        writer.append(decision("late", allowed), None, at(9))?;
        assert!(writer.newest_request("f")?.unwrap().is_outlived);
        assert_eq!(
            Vec::from_iter(&writer.session(&session)?.tools),
            ["new", "tool0"]
        );

        writer.append(decision("spends", json!({"approval_id": "a"})), None, at(2))?;
        let request = writer.newest_request("f")?.unwrap();
        assert!(request.records.len() == 2 && request.is_outlived);
        Ok(())
    });
}

#[test]
fn each_record_is_proved_as_it_is_appended() {
    let store = Store::new();
    for n in 0..20 {
        let (record, proof) = store.write(|writer| {
            let record = writer.append(decision(&format!("r_{n}"), json!({})), None, at(0))?;
            Ok((record.clone(), writer.prove_appended(&record)?))
        });
        let head = store.read(|reader| reader.checkpoint());
        assert_eq!(
            proof.path,
            store.read(|reader| reader.prove(&record, &head)).path
        );
    }
}
