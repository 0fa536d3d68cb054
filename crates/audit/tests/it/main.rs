//! The golden vectors for bundles.
#![expect(
    clippy::unwrap_used,
    clippy::indexing_slicing,
    reason = "a test fails by panicking"
)]

#[path = "../../../../fixtures/harness.rs"]
mod harness;

use canon_hash::{Value, json};
use harness::text;

fn verify(case: &Value) -> Result<Value, &'static str> {
    let keyring = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&keyring, text(&case["keyring_json"])).unwrap();
    let auditor = audit::Auditor::new(&home::Env::default(), Some(keyring.path())).unwrap();
    let lines: Vec<_> = case["lines"].as_array().unwrap().iter().map(text).collect();
    let (bundle, earlier) = (lines.join("\n"), case["earlier"].as_str());
    let verified = auditor
        .verify_bundle(bundle.as_bytes(), "bundle", earlier, &|_, _| {})
        .map_err(|error| error.code())?;
    Ok(json!({
        "notice": verified.notice,
        "records": verified.records,
        "complete": verified.complete,
        "period": canon_hash::to_value(&verified.period).unwrap(),
        "size": verified.size,
    }))
}

#[test]
fn bundles_of_the_first_version_pass() {
    harness::run(
        include_str!("../../../../fixtures/vectors/bundle.v1.json"),
        verify,
    );
}

#[test]
fn bundles_of_the_second_version_pass() {
    harness::run(
        include_str!("../../../../fixtures/vectors/bundle.v2.json"),
        verify,
    );
}
