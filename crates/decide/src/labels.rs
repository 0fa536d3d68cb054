//! The text fields of a model receipt. They can never be erased from the log, so one that is plainly
//! private is refused, and whatever else the detectors find is masked.

use detect::{Kind, Kinds, Span};

/// `label` with all that the detectors find masked. They read it as the value of `field`, so a long
/// number or a random string that is an id stays.
pub fn masked(field: &str, label: &str) -> String {
    detect::mask(label, &detect::find_in_field(field, label, Kinds::ALL))
}

/// Whether [`masked`] leaves it alone. An id that is looked up must be, since a mask names nothing.
pub fn is_public(field: &str, label: &str) -> bool {
    masked(field, label) == label
}

/// Checks that `label` holds nothing that is plainly PII or a secret.
///
/// An account number can pass for a card, phone or IBAN by chance, and a caller could do nothing
/// about that. So those count only as people write them, with a space, `+` or bracket.
///
/// # Errors
/// It holds one.
pub fn check(label: &str) -> Result<(), &'static str> {
    let is_certain = |span: &Span| match span.kind {
        Kind::Card | Kind::Phone | Kind::Iban => label
            .get(span.start..span.end)
            .is_none_or(|number| number.contains([' ', '+', '('])),
        _ => true,
    };
    let found = detect::find(label, Kinds::PII.union(Kinds::SECRETS));
    if found.iter().any(is_certain) {
        return Err("holds PII or a secret, which could never be erased from the log");
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine as _};
    use sha2::{Digest, Sha256};

    use super::*;

    #[test]
    fn what_is_plainly_private_is_refused() {
        for label in [
            "run for ana@example.com",
            "219-09-9999",
            "4111 1111 1111 1111",
            "+14155550123",
            concat!("ghp_", "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"),
            concat!("https://ops:", "hunter2pass@llm.example/v1"),
        ] {
            assert!(check(label).is_err(), "{label}");
        }
    }

    #[test]
    fn the_names_of_models_and_times_pass() {
        for label in [
            "gpt-4o-2024-08-06",
            "ft:gpt-4o-mini-2024-07-18:acme::9vXk2LpQ",
            "claude-3-5-sonnet-v2@20241022",
            "@cf/meta/llama-3.1-8b-instruct",
            "hf.co/bartowski/Llama-3.2-1B-Instruct-GGUF:Q4_K_M",
            "arn:aws:bedrock:us-east-1:501800000009:inference-profile/us.amazon.nova-pro-v1:0",
            "projects/4111111111111111/locations/us-central1/endpoints/4155550123",
            "http://127.0.0.1:8080/v1",
            "2026-09-22T20:42:51.764123+00:00",
            "2026-09-22 20:42:51 +0200",
        ] {
            assert_eq!(check(label), Ok(()), "{label}");
        }
    }

    #[test]
    fn no_id_or_hash_is_refused_or_masked_by_chance() {
        for seed in 0..2000_u32 {
            let bytes = Sha256::digest(seed.to_be_bytes());
            let uuid = uuid::Uuid::from_slice(&bytes[..16]).unwrap();
            for label in [
                format!("sha256:{}", const_hex::encode(bytes)),
                format!("r_{uuid}"),
                format!("req_{}", uuid.simple()),
                format!("chatcmpl-{}", BASE64_URL_SAFE_NO_PAD.encode(uuid)),
                uuid.to_string(),
                uuid.as_u64_pair().0.to_string(),
                format!("{:.16}", uuid.as_u128().to_string()),
            ] {
                assert_eq!(check(&label), Ok(()), "{label}");
                assert_eq!(masked("invocation_id", &label), label);
            }
        }
    }
}
