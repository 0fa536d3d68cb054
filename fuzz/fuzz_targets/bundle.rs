//! A bundle that verifies holds only genuine records, in order, and all of them if it says so.
#![no_main]

use std::sync::LazyLock;

use canon_hash::Value;
use cruxjev_fuzz::{AUDITOR, BUNDLE};

static GENUINE: LazyLock<Vec<Value>> = LazyLock::new(|| records(BUNDLE.as_bytes()));

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(verified) = AUDITOR.verify_bundle(bytes, "bundle", None, &|_, _| ()) else {
        return;
    };
    let records = records(bytes);
    assert_eq!(verified.records, records.len() as u64);
    assert!(!verified.complete || verified.records == verified.size);
    let mut genuine = GENUINE.iter();
    for record in &records {
        assert!(genuine.any(|known| known == record));
    }
});

fn records(bundle: &[u8]) -> Vec<Value> {
    let lines = home::text::lines(bundle, "bundle").skip(1);
    lines
        .map(|line| canon_hash::parse(line.unwrap().1.as_bytes()).unwrap()["record"].clone())
        .collect()
}
