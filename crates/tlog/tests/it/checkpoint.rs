use tlog::{Checkpoint, Frontier, Proof, Signer, Verifier, leaf_hash};

fn signer() -> Signer {
    Signer::new("example.com/log", &[7; 32]).unwrap()
}

/// The proof of `b` in the log `a`, `b`.
fn proof() -> Proof {
    let mut frontier = Frontier::new();
    frontier.push(leaf_hash(b"a"));
    frontier.push(leaf_hash(b"b"));
    let checkpoint = signer().sign_checkpoint(2, &frontier.root());
    Proof {
        index: 1,
        path: vec![leaf_hash(b"a")],
        checkpoint,
        extra: Some(b"b".to_vec()),
    }
}

#[test]
fn files_as_people_save_them_read_the_same() {
    let saved = |text: String| {
        let windows = format!("\u{feff}{}\r\n\r\n", text.replace('\n', "\r\n"));
        [
            windows,
            text.trim_end().to_owned(),
            format!("\n{}\n", text.replace('\n', "  \n")),
        ]
    };
    let key = signer().verifier();
    for text in saved(proof().to_string()) {
        assert_eq!(text.parse(), Ok(proof()));
    }
    for text in saved(proof().checkpoint) {
        assert_eq!(
            Checkpoint::verify(&text, &[signer().verifier()])
                .unwrap()
                .size(),
            2
        );
    }
    for text in saved(format!("{key}\n")) {
        assert_eq!(text.parse::<Verifier>().unwrap(), key);
    }
}

#[test]
fn any_flipped_bit_in_a_proof_fails() {
    let trusted = [signer().verifier()];
    let verifies = |bytes: &[u8]| {
        let proof: Proof = str::from_utf8(bytes).ok()?.parse().ok()?;
        proof.verify(proof.extra.as_ref()?, &trusted).ok()
    };
    let file = proof().to_string().into_bytes();
    assert!(verifies(&file).is_some());
    for bit in 0..file.len() * 8 {
        let mut altered = file.clone();
        altered[bit / 8] ^= 1 << (bit % 8);
        assert_eq!(verifies(&altered), None, "bit {bit}");
    }
}

#[test]
fn a_name_cannot_add_lines_to_a_checkpoint() {
    for name in ["", "a b", "a+b", "log\n9", "a\u{a0}b"] {
        assert_eq!(
            Signer::new(name, &[7; 32]).unwrap_err().code(),
            "invalid_log_key"
        );
    }
}

#[test]
fn a_signer_does_not_print_its_seed() {
    assert_eq!(
        format!("{:?}", signer()),
        format!("Signer({}, [redacted])", signer().verifier())
    );
}
