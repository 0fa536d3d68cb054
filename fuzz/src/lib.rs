//! What the targets share: evidence that is known to be genuine, and Decisions made without a ledger.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use audit::Auditor;
use canon_hash::Value;
use home::Env;
use verdict::{
    Behavior, Decision, Handlers, Issued, JevAnswer, Need, Observations, Policy, Step,
    Surroundings, Verdict,
};

/// The policy that masks, blocks and escalates.
pub static STARTER: LazyLock<Policy> =
    LazyLock::new(|| Policy::parse(verdict::templates::STARTER).unwrap());

/// Trusts the keys of the ledger in `fixtures/`.
pub static AUDITOR: LazyLock<Auditor> = LazyLock::new(|| {
    Auditor::new(&Env::default(), Some(&path("ledger-v1/home/keyring.json"))).unwrap()
});

/// All that those keys ever signed. A fuzzer cannot sign, so nothing else may verify.
pub static BUNDLE: LazyLock<String> = LazyLock::new(|| fixture("ledger-v1/bundle.jsonl"));

/// The text of a file under `fixtures/`.
pub fn fixture(name: &str) -> String {
    std::fs::read_to_string(path(name)).unwrap()
}

fn path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../fixtures")
        .join(name)
}

/// One of the defaults in a file of golden vectors.
pub fn default_of(vectors: &str, member: &str) -> String {
    let vectors = canon_hash::parse(vectors.as_bytes()).unwrap();
    vectors["defaults"][member].as_str().unwrap().into()
}

/// Asserts that the genuine log has this record at this place.
pub fn assert_logged(entry: &audit::Entry) {
    let entry = canon_hash::to_value(entry).unwrap();
    let index = entry["index"].as_u64().unwrap() as usize;
    let line: Value = canon_hash::parse(BUNDLE.lines().nth(index + 1).unwrap().as_bytes()).unwrap();
    assert_eq!(line["record"]["payload"]["receipt_id"], entry["receipt_id"]);
}

/// The verdict on a first attempt, with an empty log and a silent Jev.
pub fn judge(policy: &Policy, behavior: &Behavior, handlers: &Handlers) -> Verdict {
    let prepared = verdict::prepare(policy, behavior, &Surroundings::default(), handlers);
    let mut seen = Observations::default();
    loop {
        let needs = match prepared.conclude(&seen) {
            Step::Decided(verdict) => return verdict,
            Step::Needs(needs) => needs,
        };
        for need in needs {
            match need {
                Need::Count { counter, .. } => drop(seen.counts.insert(counter, 0)),
                Need::Sum { counter, .. } => drop(seen.sums.insert(counter, Default::default())),
                Need::Origins(query) => {
                    let origins = query.answer(&[]);
                    seen.origins.insert(query.rule_id, origins);
                }
                Need::SessionTools => seen.session_tools = Some(Vec::new()),
                Need::Approval => seen.approval = Some(Default::default()),
                Need::Jev(question) => drop(seen.jev.insert(question.key, JevAnswer::default())),
            }
        }
    }
}

/// The starter policy's Decision, unrecorded.
pub fn decide(behavior: &Behavior, handlers: &Handlers) -> Decision {
    let issued = Issued {
        behavior_id: "b".into(),
        pipeline_id: "p".into(),
        decided_at: Default::default(),
        receipt_id: "r_1".into(),
        mandate: Some("token".into()),
        approval: None,
    };
    Decision::new(judge(&STARTER, behavior, handlers), issued)
}
