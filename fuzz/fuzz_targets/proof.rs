//! A proof reads back as written, and verifies only for a record at its real place. A checkpoint
//! says what its signed lines say.
#![no_main]

use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD as BASE64, Engine as _};
use cruxjev_fuzz::{AUDITOR, assert_logged};
use ed25519_dalek::{Signer as _, SigningKey};
use tlog::{Checkpoint, Proof, Signer, Verifier};

const ORIGIN: &str = "example.com/log";
const SEED: [u8; 32] = [1; 32];

static KEY: LazyLock<SigningKey> = LazyLock::new(|| SigningKey::from_bytes(&SEED));
static TRUSTED: LazyLock<[Verifier; 1]> =
    LazyLock::new(|| [Signer::new(ORIGIN, &SEED).unwrap().verifier()]);

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(proof) = text.parse::<Proof>() {
        assert_eq!(proof.to_string().parse(), Ok(proof));
        if let Ok(entry) = AUDITOR.verify_proof(text) {
            assert_logged(&entry);
        }
    } else {
        assert!(Checkpoint::verify(text, &*TRUSTED).is_err());
        signed(text.split_inclusive("\n\n").next().unwrap_or_default());
    }
});

/// Signs the text as a note, to reach the checks that come after the signature's.
fn signed(text: &str) {
    let text = format!("{}\n", text.trim_end());
    let signature = KEY.sign(text.as_bytes()).to_bytes();
    let signature = BASE64.encode([&TRUSTED[0].id()[..], &signature].concat());
    let note = format!("{text}\n\u{2014} {ORIGIN} {signature}\n");
    if let Ok(head) = Checkpoint::verify(&note, &*TRUSTED) {
        let said = format!(
            "{ORIGIN}\n{}\n{}\n",
            head.size(),
            BASE64.encode(head.root())
        );
        assert!(text.starts_with(&said));
    }
}
