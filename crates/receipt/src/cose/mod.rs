//! A record as a signed statement (RFC 9943) that carries its receipt of inclusion (RFC 9942).
//!
//! The statement's payload is the body. Its protected header holds the stamp's hash, so the
//! [`log_entry`] derives from the statement alone. These are SCITT's formats only: the log is not a
//! SCITT transparency service, which would also log its registration policy.

mod sign1;

use minicbor::bytes::ByteArray;
use minicbor::data::Tag;
use sha2::{Digest, Sha256};
use tlog::{Hash, Proof, Signer, Verifier, cose_signing_input, leaf_hash, root_from_inclusion};

use self::sign1::{ALG, CLAIMS, EDDSA, ISSUER, KEY_ID, Label, SIGN1_TAG, SUBJECT, Sign1};
use crate::cbor::Writer;
use crate::error::require;
use crate::sealed::entry_with_stamp_hash;
use crate::verified::Claim;
use crate::{
    Error, Expected, Keyring, Receipt, Rejection, Sealed, SigningKey, body, log_entry, unverified,
};

const CONTENT_TYPE: i64 = 3;
const RECEIPTS: i64 = 394;
const TREE_ALGORITHM: i64 = 395;
const RFC9162_SHA256: i64 = 1;
const PROOFS: i64 = 396;
const INCLUSION_PROOFS: i64 = -1;
const STAMP_HASH: &str = "cruxjev.stamp-sha256";
/// RFC 9942 signs only the root, and one path can fit several pairs of index and size. Signing the
/// size as well fixes both.
const TREE_SIZE: &str = "cruxjev.tree-size";

/// A statement that a pinned key signed and a trusted log holds. Only [`verify`] makes one.
#[derive(Clone, Debug)]
pub struct Statement {
    receipt: Receipt,
    inclusion: Inclusion,
}

#[derive(Clone, Debug)]
struct Inclusion {
    origin: String,
    index: u64,
    size: u64,
    root: Hash,
}

impl Statement {
    /// The body, and the checks that the statement passed.
    pub fn receipt(&self) -> &Receipt {
        &self.receipt
    }

    /// The log's name.
    pub fn origin(&self) -> &str {
        &self.inclusion.origin
    }

    /// The record's zero-based position in the log.
    pub fn index(&self) -> u64 {
        self.inclusion.index
    }

    /// The size of the tree that the log signed.
    pub fn tree_size(&self) -> u64 {
        self.inclusion.size
    }

    /// That tree's root.
    pub fn root(&self) -> Hash {
        self.inclusion.root
    }
}

/// Signs a record's body anew as a statement, with the log's receipt for it.
///
/// # Errors
///
/// Unless `proof` shows the record to be in a tree of two or more that `log` has signed already. So
/// neither key can be made to vouch for a damaged record, or for a new tree.
pub fn export(
    record: &Sealed,
    proof: &Proof,
    key: &SigningKey,
    log: &Signer,
) -> Result<Vec<u8>, Error> {
    let checkpoint = proof.verify(&log_entry(&record.body, &record.stamp), &[log.verifier()])?;
    require(!proof.path.is_empty(), Error::LogTooSmall)?;
    let fields = unverified::decode(&record.body)?;
    let subject = body::required_text(&fields, "receipt_id")?;
    let header = |key_id: &[u8], more: usize| {
        let mut header = Writer::new();
        header
            .map(3 + more)
            .put(|cbor| cbor.i64(ALG)?.i64(EDDSA)?.i64(KEY_ID)?.bytes(key_id));
        header.put(|cbor| {
            cbor.i64(CLAIMS)?
                .map(2)?
                .i64(ISSUER)?
                .str(checkpoint.origin())?
                .i64(SUBJECT)?
                .str(subject)
        });
        header
    };

    let mut protected = header(&log.verifier().id(), 2);
    protected.put(|cbor| {
        cbor.i64(TREE_ALGORITHM)?
            .i64(RFC9162_SHA256)?
            .str(TREE_SIZE)?
            .u64(checkpoint.size())
    });
    let protected = protected.finish();
    let signature = log.sign_cose_root(&protected, &checkpoint.root());
    let path = inclusion_proof(proof, checkpoint.size());
    let mut receipt = Writer::new();
    receipt.put(|cbor| cbor.tag(Tag::new(SIGN1_TAG))?.array(4)?.bytes(&protected));
    receipt.put(|cbor| {
        cbor.map(1)?
            .i64(PROOFS)?
            .map(1)?
            .i64(INCLUSION_PROOFS)?
            .array(1)?
            .bytes(&path)
    });
    receipt.put(|cbor| cbor.null()?.bytes(&signature));
    let receipt = receipt.finish();

    let mut protected = header(key.id().as_bytes(), 2);
    protected.put(|cbor| cbor.i64(CONTENT_TYPE)?.str("application/cbor"));
    protected.put(|cbor| cbor.str(STAMP_HASH)?.bytes(&Sha256::digest(&record.stamp)));
    let protected = protected.finish();
    let signature = key.sign(&cose_signing_input(&protected, &record.body));
    let mut statement = Writer::new();
    statement.put(|cbor| cbor.tag(Tag::new(SIGN1_TAG))?.array(4)?.bytes(&protected));
    statement.put(|cbor| cbor.map(1)?.i64(RECEIPTS)?.array(1)?.bytes(&receipt));
    statement.put(|cbor| cbor.bytes(&record.body)?.bytes(&signature));
    Ok(statement.finish())
}

fn inclusion_proof(proof: &Proof, size: u64) -> Vec<u8> {
    let mut encoded = Writer::new();
    encoded.put(|cbor| {
        cbor.array(3)?
            .u64(size)?
            .u64(proof.index)?
            .array(proof.path.len() as u64)
    });
    for hash in &proof.path {
        encoded.put(|cbor| cbor.bytes(hash));
    }
    encoded.finish()
}

/// Verifies what [`export`] made: the statement against `keyring`, its inclusion against `logs`.
///
/// # Errors
///
/// If any check fails. They are those of a record's body, then `included_in_log`.
pub fn verify(
    bytes: &[u8],
    keyring: &Keyring,
    logs: &[Verifier],
    expected: &Expected,
) -> Result<Statement, Rejection> {
    let statement = Sign1::parse(bytes)?;
    let body = statement
        .payload
        .ok_or(Error::MalformedStatement("its payload is detached"))?;
    let key = str::from_utf8(statement.key_id)
        .ok()
        .and_then(|id| keyring.get(id));
    let signed = cose_signing_input(statement.protected_bytes, body);
    let claim = Claim {
        body: body.to_vec(),
        receipt_id: Some(statement.subject),
        key,
        is_ed25519: statement.is_ed25519,
        signature_holds: key.is_some_and(|key| key.signed(&signed, statement.signature)),
        recorded_at: None,
    };
    let inclusion = verify_inclusion(&statement, body, logs);
    let receipt = claim.verify(expected, |checks, _, _| {
        checks.add("included_in_log", inclusion.clone().map(drop))
    })?;
    Ok(Statement {
        receipt,
        inclusion: inclusion?,
    })
}

/// Checks the first receipt that names a trusted log. Other logs may have added theirs.
fn verify_inclusion(
    statement: &Sign1<'_>,
    body: &[u8],
    logs: &[Verifier],
) -> Result<Inclusion, Error> {
    let stamp_hash: ByteArray<32> = statement
        .protected
        .get(Label::Text(STAMP_HASH), "it has no stamp hash")?;
    let receipts = statement
        .unprotected
        .byte_strings(RECEIPTS, "it has no receipt of inclusion")?;
    let (receipt, log) = receipts
        .into_iter()
        .filter_map(|bytes| Sign1::parse(bytes).ok())
        .find_map(|receipt| {
            let log = logs
                .iter()
                .find(|log| log.name() == receipt.issuer && log.id() == receipt.key_id)?;
            Some((receipt, log))
        })
        .ok_or(tlog::Error::KeyNotPinned)?;
    let tree: i64 = receipt
        .protected
        .get(TREE_ALGORITHM, "its receipt names no kind of tree")?;
    require(
        receipt.is_ed25519 && tree == RFC9162_SHA256,
        Error::UnsupportedAlgorithm,
    )?;

    const NO_PROOF: &str = "its receipt does not hold one inclusion proof";
    let proofs = receipt
        .unprotected
        .nested(PROOFS, NO_PROOF)?
        .byte_strings(INCLUSION_PROOFS, NO_PROOF)?;
    let [proof] = proofs.as_slice() else {
        return Err(Error::MalformedStatement(NO_PROOF));
    };
    let (size, index, path): (u64, u64, Vec<ByteArray<32>>) = sign1::decode(proof, NO_PROOF)?;
    let path: Vec<Hash> = path.into_iter().map(Hash::from).collect();
    let root = root_from_inclusion(
        &leaf_hash(&entry_with_stamp_hash(body, &stamp_hash)),
        index,
        size,
        &path,
    )?;

    log.verify_cose_root(receipt.protected_bytes, &root, receipt.signature)?;
    let signed_size: u64 = receipt.protected.get(
        Label::Text(TREE_SIZE),
        "its receipt has no signed tree size",
    )?;
    require(
        size == signed_size && receipt.payload.is_none_or(|payload| payload == root),
        tlog::Error::NotIncluded.into(),
    )?;
    Ok(Inclusion {
        origin: log.name().to_owned(),
        index,
        size,
        root,
    })
}
