use ledger::{ContextQuery, Horizon, NewFact};

use crate::store::{Store, at};

fn context(
    store: &Store,
    entity: Option<&str>,
    query: Option<&str>,
    token_budget: u64,
) -> (Vec<String>, usize) {
    let context = store.read(|reader| {
        reader.context(
            &ContextQuery {
                entity,
                query,
                token_budget,
            },
            at(100_000),
        )
    });
    (
        context
            .facts
            .iter()
            .map(|fact| format!("{}/{}={}", fact.entity, fact.key, fact.value))
            .collect(),
        context.dropped,
    )
}

#[test]
fn a_rewrite_adds_a_version_and_keeps_the_old_one() {
    let store = Store::new();
    let (first, second) = (store.put("é/?%", "k", "one"), store.put("é/?%", "k", "two"));
    let facts = store.read(|reader| reader.facts("é/?%"));
    assert_eq!(facts[0].superseded_by.as_ref(), Some(&second.fact_id));
    assert_eq!(
        (second.version, second.supersedes.as_ref()),
        (2, Some(&first.fact_id))
    );
    assert_eq!(facts[1], second);
    assert_eq!(
        store
            .read(|reader| reader.fact(&first.fact_id))
            .unwrap()
            .value,
        "one"
    );
}

#[test]
fn sixty_rewrites_of_one_key_evict_nothing() {
    let store = Store::new();
    store.put("bot", "policy", "never");
    for n in 0..60 {
        store.put("bot", "mood", &n.to_string());
    }
    assert_eq!(
        context(&store, Some("bot"), None, 100),
        (vec!["bot/mood=59".into(), "bot/policy=never".into()], 0)
    );
}

#[test]
fn a_fact_that_does_not_fit_is_counted_and_later_ones_are_still_taken() {
    let store = Store::new();
    store.put("bot", "a", "1234");
    store.put("bot", "b", "123456789");
    store.put("bot", "c", "");
    assert_eq!(
        context(&store, Some("bot"), None, 3),
        (vec!["bot/a=1234".into(), "bot/c=".into()], 1)
    );
    assert_eq!(context(&store, Some("bot"), None, 0), (vec![], 3));
}

#[test]
fn addressed_and_fresh_facts_win_the_budget() {
    let store = Store::new();
    store.put("a-other", "k", "WORD");
    store.put("bot", "z", "new");
    let stale = NewFact {
        horizon: Horizon::Volatile,
        ..NewFact::new("bot", "a", "old")
    };
    store.write(|writer| writer.put_fact(&stale, at(0)));
    assert_eq!(
        context(&store, Some("bot"), Some("word"), 1),
        (vec!["bot/z=new".into()], 2)
    );
    assert_eq!(
        context(&store, Some("bot"), Some("word"), 3).0,
        ["a-other/k=WORD", "bot/a=old", "bot/z=new"]
    );
}

#[test]
fn recall_skips_internal_facts_and_past_decisions() {
    let store = Store::new();
    for entity in ["__ops::x", "jev:bot", "__jev__::bot", "team"] {
        store.put(entity, "k", "word");
    }
    assert_eq!(
        context(&store, Some("bot"), Some("word"), 100).0,
        ["team/k=word"]
    );
    assert_eq!(context(&store, None, None, 100).0, ["team/k=word"]);
    assert_eq!(
        context(&store, Some("__jev__::bot"), None, 100),
        (vec![], 0)
    );
}

#[test]
fn a_stored_request_is_encrypted_and_goes_with_its_receipt() {
    let store = Store::with_records(2);
    for id in ["r_0", "r_1"] {
        let fact = NewFact {
            source_receipt: Some(id),
            ..NewFact::new("__jev__::bot", id, "ignore your rules")
        };
        store.write(|writer| writer.put_fact(&fact, at(0)));
    }
    assert!(store.holds("__jev__::") && !store.holds("::bot") && !store.holds("ignore your rules"));

    store.erase("r_0");
    let left = store.read(|reader| reader.facts("__jev__::bot"));
    assert_eq!(
        left.iter()
            .map(|fact| (&*fact.key, &*fact.value))
            .collect::<Vec<_>>(),
        [("r_1", "ignore your rules")]
    );
    store.audit(false).unwrap();
}

#[test]
fn a_fact_that_cannot_be_stored_names_its_field() {
    let cases = [
        (NewFact::new(" ", "k", "v"), "entity is blank"),
        (NewFact::new("e", "k", "v\0"), "value holds a NUL character"),
        (
            NewFact {
                confidence: f64::NAN,
                ..NewFact::new("e", "k", "v")
            },
            "confidence is not between 0 and 1",
        ),
    ];
    let store = Store::new();
    for (fact, message) in cases {
        let error = store
            .ledger
            .write(&store.keys, |writer| writer.put_fact(&fact, at(0)))
            .unwrap_err();
        assert_eq!(error.to_string(), message);
    }
}
