//! Bundles for a period, from a log whose clock does not always go forwards.

use audit::{Auditor, Filter};
use canon_hash::json;
use home::Env;

use crate::rig::{Rig, call};

#[test]
fn a_period_holds_its_records_wherever_they_are_in_the_log() {
    let rig = Rig::new("default = 'allow'");
    let start = rig.engine.now();
    let mut earlier = String::new();
    // Seconds from the start: -50, 0, 100, 200, 99, -1, 300.
    for step in [-50, 50, 100, 100, -101, -100, 301] {
        earlier = audit::checkpoint(&rig.engine).unwrap();
        rig.wait(step);
        rig.govern(&call("refund", json!({})));
    }
    let auditor = Auditor::new(&Env::default(), Some(&rig.engine.home().keyring())).unwrap();
    for (seconds, expected, is_over) in [(100, &[1, 4][..], true), (301, &[1, 2, 3, 4, 6], false)] {
        let filter = Filter {
            since: Some(start),
            until: Some(start + jiff::SignedDuration::from_secs(seconds)),
            ..Filter::default()
        };
        let mut bundle = Vec::new();
        audit::export_bundle(&rig.engine, &filter, &mut bundle, &|_, _| {}).unwrap();
        let lines = bundle.trim_ascii().split(|byte| *byte == b'\n');
        let lines = lines.map(|line| canon_hash::parse(line).unwrap());
        let whole = lines.filter(|line| line.get("record").is_some());
        let indexes: Vec<_> = whole.map(|line| line["index"].as_u64().unwrap()).collect();
        assert_eq!(indexes, expected);

        let verified = auditor.verify_bundle(&bundle[..], "bundle", Some(&earlier), &|_, _| {});
        let verified = verified.unwrap();
        assert_eq!(
            (verified.records, verified.extends),
            (expected.len() as u64, Some(6))
        );
        assert_eq!(verified.notice.is_none(), is_over);
    }
}
