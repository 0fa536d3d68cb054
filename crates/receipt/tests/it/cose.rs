use receipt::cose::{self, Statement};
use receipt::{Expected, Keyring, Rejection, Sealed, SigningKey, log_entry};
use tlog::{Frontier, Proof, Signer, leaf_hash};

use crate::{key, sealed_decision};

fn log() -> Signer {
    Signer::new("example.com/log", &[9; 32]).unwrap()
}

/// The proof of a record that follows `index` other entries.
fn proof(record: &Sealed, index: u64) -> Proof {
    let mut tree = Frontier::new();
    let mut rows: Vec<_> = (0..index)
        .map(|n| tree.push(leaf_hash(&n.to_be_bytes())))
        .collect();
    rows.push(tree.push(leaf_hash(&log_entry(&record.body, &record.stamp))));
    let read = |row: u64, level: usize| Ok::<_, tlog::Error>(rows[row as usize][level]);
    let path = tlog::prove_inclusion(index, tree.size(), read).unwrap();
    Proof {
        index,
        path,
        checkpoint: log().sign_checkpoint(tree.size(), &tree.root()),
        extra: None,
    }
}

fn statement() -> Vec<u8> {
    let record = sealed_decision();
    cose::export(&record, &proof(&record, 2), &key(), &log()).unwrap()
}

fn verify(bytes: &[u8]) -> Result<Statement, Rejection> {
    cose::verify(
        bytes,
        &Keyring::new(key().public_key()),
        &[log().verifier()],
        &Expected::default(),
    )
}

#[test]
fn an_exported_record_verifies_at_its_place_in_the_log() {
    let verified = verify(&statement()).unwrap();
    assert_eq!(verified.receipt().body_bytes(), sealed_decision().body);
    assert_eq!(
        (verified.origin(), verified.index(), verified.tree_size()),
        ("example.com/log", 2, 3)
    );
}

#[test]
fn changing_any_byte_of_a_statement_fails() {
    let statement = statement();
    for at in 0..statement.len() {
        let mut altered = statement.clone();
        altered[at] ^= 1 << (at % 8);
        assert!(verify(&altered).is_err(), "byte {at}");
    }
}

#[test]
fn the_same_path_cannot_be_passed_off_as_another_position() {
    let mut statement = statement();
    // Leaf 2 of 3 and leaf 1 of 2 both have a single sibling, on the left.
    let at = statement
        .windows(5)
        .position(|bytes| bytes == [0x83, 3, 2, 0x81, 0x58])
        .unwrap();
    statement[at + 1..at + 3].copy_from_slice(&[2, 1]);
    assert_eq!(verify(&statement).unwrap_err().code(), "not_included");
}

#[test]
fn both_keys_must_be_pinned() {
    let (keyring, stranger) = (
        Keyring::new(key().public_key()),
        Keyring::new(SigningKey::from_seed(&[8; 32]).public_key()),
    );
    let code = |keyring, logs: &[_]| {
        cose::verify(&statement(), keyring, logs, &Expected::default())
            .unwrap_err()
            .code()
    };
    assert_eq!(code(&stranger, &[log().verifier()]), "key_not_pinned");
    assert_eq!(code(&keyring, &[]), "log_key_not_pinned");
}

#[test]
fn only_a_record_in_a_signed_tree_of_two_or_more_is_exported() {
    let record = sealed_decision();
    let code = |record, proof| {
        cose::export(record, &proof, &key(), &log())
            .unwrap_err()
            .code()
    };
    assert_eq!(code(&record, proof(&record, 0)), "log_too_small");
    let edited = Sealed {
        stamp: record.stamp.replace("2026", "2025"),
        body: record.body.clone(),
    };
    assert_eq!(code(&edited, proof(&record, 2)), "not_included");
}
