//! The golden vectors.

use canon_hash::{Value, json};
use receipt::fact::{self, DecisionFact};
use receipt::state::Layout;
use receipt::{
    Error, Expected, Keyring, PromptHash, PublicKey, Receipt, Rejection, RetrievalSetHash, Sealed,
    UnverifiedReceipt, body_hash, log_entry, unverified,
};

use crate::harness::{self, text};

const FACTS: &str = include_str!("../../../../fixtures/vectors/fact.v1.json");

fn run(file: &str, operation: fn(&Value) -> Result<Value, Rejection>) {
    harness::run(file, |case| {
        operation(case).map_err(|rejection| rejection.code())
    });
}

fn parse(json: &Value) -> Value {
    canon_hash::parse(text(json).as_bytes()).unwrap()
}

fn pairs(list: &Value) -> Vec<(&str, &str)> {
    list.as_array()
        .unwrap()
        .iter()
        .map(|pair| (text(&pair[0]), text(&pair[1])))
        .collect()
}

fn keyring(case: &Value) -> Result<Keyring, Error> {
    Keyring::parse(text(&case["keyring_json"]).as_bytes())
}

fn verified(case: &Value) -> Result<Receipt, Rejection> {
    let claims = case["claims_json"].as_array().unwrap().iter();
    let claims = claims.map(|json| UnverifiedReceipt::parse(text(json).as_bytes()));
    let demand = |name: &str| case["demand"][name].as_str().map(str::to_owned);
    let expected = Expected {
        receipt_id: demand("receipt_id"),
        tenant: demand("tenant").unwrap_or(Expected::default().tenant),
        actor: demand("actor"),
        kind: demand("kind").map(|kind| kind.parse().unwrap()),
    };
    UnverifiedReceipt::single(claims.collect::<Result<Vec<_>, _>>()?)?
        .verify(&keyring(case)?, &expected)
}

#[test]
fn states_pass() {
    run(
        include_str!("../../../../fixtures/vectors/state.v1.json"),
        |case| {
            let (layout, context) = (
                text(&case["layout"]).parse::<Layout>()?,
                pairs(&case["context"]),
            );
            let texts = context.iter().map(|(_, text)| text);
            let state = layout.build(
                texts,
                Some(&parse(&case["untrusted_json"])),
                text(&case["untrusted_source"]),
            );
            Ok(json!({
                "state_json": state.to_string(),
                "prompt_hash": PromptHash::of(&state, &parse(&case["questions_json"])).unwrap().to_string(),
                "retrieval_set_hash": RetrievalSetHash::of(&fact::retrieved(context).unwrap()).unwrap().to_string(),
            }))
        },
    );
}

#[test]
fn bodies_pass() {
    run(
        include_str!("../../../../fixtures/vectors/body.v1.json"),
        |case| {
            let body = const_hex::decode(text(&case["body_hex"])).unwrap();
            let fields = unverified::decode(&body)?;
            if case["flags"][0] != "decode-only" {
                assert_eq!(unverified::encode(&fields)?, body, "{}", case["id"]);
            }
            Ok(
                json!({"fields_json": Value::from(fields).to_string(), "body_hash": body_hash(&body)}),
            )
        },
    );
}

#[test]
fn keyrings_pass() {
    run(
        include_str!("../../../../fixtures/vectors/keyring.v1.json"),
        |case| {
            Ok(
                json!({"key_ids": keyring(case)?.keys().iter().map(PublicKey::key_id).collect::<Value>()}),
            )
        },
    );
}

#[test]
fn records_pass() {
    run(
        include_str!("../../../../fixtures/vectors/record.v1.json"),
        |case| {
            let receipt = verified(case)?;
            Ok(json!({
                "kind": receipt.kind().as_str(),
                "receipt_id": receipt.receipt_id(),
                "key_id": receipt.key_id(),
                "recorded_at": receipt.recorded_at(),
            }))
        },
    );
}

/// Each kind's type holds every member, and writes them back as the same bytes.
#[test]
fn members_pass() {
    run(
        include_str!("../../../../fixtures/vectors/members.v1.json"),
        |case| {
            let receipt = verified(case)?;
            let written = receipt.body().and_then(|body| body.encode()).unwrap();
            let members = receipt::unverified::decode(&written).unwrap();
            Ok(json!({"fields_json": canon_hash::to_string(&members).unwrap()}))
        },
    );
}

#[test]
fn facts_pass() {
    harness::run(FACTS, |case| {
        let checks = fact::check(&verified(case).unwrap(), &pairs(&case["facts"]));
        assert_eq!(checks.passed(), checks.iter().all(|(_, held)| *held));
        checks
            .failure()
            .map_or(Ok(json!({})), |error| Err(error.code()))
    });
}

#[test]
fn an_edited_fact_fails_the_check_that_names_the_edit() {
    let file = canon_hash::parse(FACTS.as_bytes()).unwrap();
    let receipt = verified(&file["defaults"]).unwrap();
    for (id, check) in [
        ("answer-edited", "fact_output_hash_recomputes"),
        ("answer-edited-and-rehashed", "fact_hashes_match_signed"),
        ("another-key", "fact_request_id_matches_signed"),
        ("retrieved-edited", "fact_retrieval_recomputes"),
        ("model-id", "fact_labels_match_signed"),
    ] {
        let case = file["cases"]
            .as_array()
            .unwrap()
            .iter()
            .find(|case| case["id"] == id)
            .unwrap();
        let checks = fact::check(&receipt, &pairs(&case["facts"]));
        assert_eq!(
            checks.iter().filter(|(_, held)| !held).collect::<Vec<_>>(),
            [&(check, false)]
        );
    }
}

#[test]
fn a_fact_is_written_as_python_writes_it() {
    let file = canon_hash::parse(FACTS.as_bytes()).unwrap();
    let (key, value) = pairs(&file["cases"][0]["facts"])[0];
    let fact = DecisionFact::parse(value).unwrap();
    assert_eq!(
        (fact.key(), fact.to_text().unwrap()),
        (key.to_owned(), value.to_owned())
    );
}

#[test]
fn proof_files_pass() {
    harness::run(
        include_str!("../../../../fixtures/vectors/tlog-proof.v1.json"),
        |case| {
            let proof = text(&case["proof"])
                .parse::<tlog::Proof>()
                .map_err(|error| error.code())?;
            let record =
                canon_hash::parse_strict(proof.extra.as_ref().ok_or("malformed_proof")?).unwrap();
            let sealed = Sealed::from_record(&record).map_err(|error| error.code())?;
            let receipt = sealed
                .unverified()
                .unwrap()
                .verify(&keyring(case).unwrap(), &Expected::default());
            let receipt = receipt.map_err(|rejection| rejection.code())?;
            let log = text(&parse(&case["keyring_json"])["logKeys"][0])
                .parse()
                .unwrap();
            let checkpoint = proof
                .verify(&log_entry(&sealed.body, &sealed.stamp), &[log])
                .map_err(|error| error.code())?;
            Ok(
                json!({"receipt_id": receipt.receipt_id(), "index": proof.index, "size": checkpoint.size()}),
            )
        },
    );
}
