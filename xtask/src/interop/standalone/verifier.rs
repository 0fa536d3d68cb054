//! A program whose only dependency is the verifier. Its argument is the file of record vectors.

use receipt::canon_hash::{self, Value};
use receipt::{Expected, Keyring, Outcome, Receipt, Rejection, UnverifiedReceipt};

fn verify(case: &Value, defaults: &Value) -> Result<Receipt, Rejection> {
    let keyring = case
        .get("keyring_json")
        .unwrap_or(&defaults["keyring_json"]);
    let keyring = Keyring::parse(keyring.as_str().unwrap().as_bytes())?;
    let mut claims = Vec::new();
    for json in case["claims_json"].as_array().unwrap() {
        claims.push(UnverifiedReceipt::parse(json.as_str().unwrap().as_bytes())?);
    }
    let demand = &case["demand"];
    let expected = Expected {
        receipt_id: demand["receipt_id"].as_str().map(Into::into),
        tenant: demand["tenant"].as_str().unwrap_or("local").into(),
        actor: demand["actor"].as_str().map(Into::into),
        kind: demand["kind"].as_str().map(str::parse).transpose()?,
    };
    UnverifiedReceipt::single(claims)?.verify(&keyring, &expected)
}

fn main() {
    let file =
        canon_hash::parse(&std::fs::read(std::env::args().nth(1).unwrap()).unwrap()).unwrap();
    let cases = file["cases"].as_array().unwrap();
    for case in cases {
        let outcome = verify(case, &file["defaults"]).map_or_else(|no| no.code(), |_| "ok");
        assert_eq!(case["expect"], outcome, "{}", case["id"]);
    }
    assert_eq!(file["count"].as_u64(), Some(cases.len() as u64));
    let case = cases.iter().find(|case| case["id"] == "decision").unwrap();
    let decision = verify(case, &file["defaults"]).unwrap().decision().unwrap();
    assert_eq!(decision.outcome, Outcome::Allow);
    println!("the verifier alone passes {} vectors", cases.len());
}
