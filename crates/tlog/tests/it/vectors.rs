//! The golden vectors. Those of proof files hold records, so the `receipt` crate runs them.

use canon_hash::{Value, json};
use tlog::{Checkpoint, Error, Hash, Verifier, leaf_hash, verify_consistency, verify_inclusion};

use self::harness::text;

#[path = "../../../../fixtures/harness.rs"]
mod harness;

fn run(file: &str, operation: fn(&Value) -> Result<Value, Error>) {
    harness::run(file, |case| operation(case).map_err(|error| error.code()));
}

fn hash(hex: &Value) -> Hash {
    const_hex::decode_to_array(text(hex)).unwrap()
}

fn path(case: &Value) -> Vec<Hash> {
    case["path_hex"]
        .as_array()
        .unwrap()
        .iter()
        .map(hash)
        .collect()
}

#[test]
fn checkpoints_pass() {
    run(
        include_str!("../../../../fixtures/vectors/checkpoint.v1.json"),
        |case| {
            let keys = case["log_keys"]
                .as_array()
                .unwrap()
                .iter()
                .map(|key| text(key).parse());
            let checkpoint = Checkpoint::verify(
                text(&case["note"]),
                &keys.collect::<Result<Vec<Verifier>, _>>()?,
            )?;
            let root_hex = const_hex::encode(checkpoint.root());
            Ok(
                json!({"origin": checkpoint.origin(), "size": checkpoint.size(), "root_hex": root_hex}),
            )
        },
    );
}

#[test]
fn inclusion_proofs_pass() {
    run(
        include_str!("../../../../fixtures/vectors/inclusion.v1.json"),
        |case| {
            let leaf = leaf_hash(&const_hex::decode(text(&case["entry_hex"])).unwrap());
            let [index, size] = ["index", "size"].map(|name| case[name].as_u64().unwrap());
            verify_inclusion(&leaf, index, size, &path(case), &hash(&case["root_hex"]))
                .map(|()| json!({}))
        },
    );
}

#[test]
fn consistency_proofs_pass() {
    run(
        include_str!("../../../../fixtures/vectors/consistency.v1.json"),
        |case| {
            let [old, new] = ["old_size", "new_size"].map(|name| case[name].as_u64().unwrap());
            let [old_root, new_root] =
                ["old_root_hex", "new_root_hex"].map(|name| hash(&case[name]));
            verify_consistency(old, &old_root, new, &new_root, &path(case)).map(|()| json!({}))
        },
    );
}
