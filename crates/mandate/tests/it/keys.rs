//! Signing keys and key sets.

use canon_hash::{Value, json};
use mandate::{Jwks, SigningKey};

use crate::{THUMBPRINT, X, Y, jwks, key};

fn entry() -> Value {
    json!({"kty": "EC", "crv": "P-256", "x": X, "y": Y, "kid": THUMBPRINT, "use": "sig", "alg": "ES256"})
}

fn entry_with(member: &str, value: Value) -> Value {
    let mut entry = entry();
    entry.as_object_mut().unwrap().insert(member.into(), value);
    entry
}

fn parse(keys: Value) -> Result<Jwks, mandate::Error> {
    Jwks::parse(json!({"keys": keys}).to_string().as_bytes())
}

#[test]
fn the_key_id_is_the_thumbprint() {
    assert_eq!(jwks().to_value(), json!({"keys": [entry()]}));
}

#[test]
fn a_rotated_set_survives_being_saved() {
    let mut set = jwks();
    assert!(!set.add(key().jwk()));
    assert!(
        set.add(
            SigningKey::from_pkcs8(&SigningKey::generate().unwrap())
                .unwrap()
                .jwk()
        )
    );
    let saved = format!("\u{feff}{:#}\n", set.to_value()).replace('\n', "\r\n");
    assert_eq!(Jwks::parse(saved.as_bytes()).unwrap(), set);
}

#[test]
fn keys_for_other_purposes_are_left_out() {
    for (member, value) in [
        ("kty", "RSA"),
        ("crv", "P-384"),
        ("use", "enc"),
        ("alg", "ES384"),
        ("key_ops", "x"),
    ] {
        let other = entry_with(member, value.into());
        assert!(parse(json!([&other])).is_err(), "{member}");
        assert_eq!(parse(json!([other, entry()])).unwrap(), jwks());
    }
}

#[test]
fn a_damaged_private_or_ambiguous_set_is_refused() {
    for (member, value) in [
        ("x", json!("AAAA")),
        ("kid", json!(null)),
        ("d", json!(X)),
        ("x", json!(Y)),
    ] {
        let keys = json!([entry(), entry_with(member, value)]);
        assert_eq!(parse(keys).unwrap_err().code(), "invalid_jwks", "{member}");
    }
}

#[test]
fn a_signing_key_is_checked_and_never_printed() {
    assert_eq!(
        SigningKey::from_pkcs8(b"not a key").unwrap_err().code(),
        "invalid_key"
    );
    assert_eq!(
        format!("{:?}", key()),
        format!("SigningKey({THUMBPRINT}, [redacted])")
    );
}
