//! No token verifies unless it was signed, and signed claims pass only if another reader agrees.
#![no_main]

use std::sync::LazyLock;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64URL, Engine as _};
use cruxjev_fuzz::{default_of, fixture};
use mandate::{Capability, Expected, Jwks, SigningKey};
use ring::rand::SystemRandom;
use ring::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair};

const NOW: i64 = 1_800_000_000;

static VECTORS: LazyLock<String> = LazyLock::new(|| fixture("vectors/mandate.v1.json"));
static JWKS: LazyLock<Jwks> =
    LazyLock::new(|| Jwks::parse(default_of(&VECTORS, "jwks_json").as_bytes()).unwrap());
static PKCS8: LazyLock<Vec<u8>> = LazyLock::new(|| SigningKey::generate().unwrap());

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let expected = Expected {
        capability: Capability::tool_call("refund"),
        audience: None,
        action_hash: None,
    };
    if let Ok(token) = str::from_utf8(bytes)
        && mandate::verify(token, &JWKS, &expected, NOW).is_ok()
    {
        assert!(VECTORS.contains(token.rsplit_once('.').unwrap().0));
    }
    if bytes.starts_with(b"{") {
        claims(bytes, &expected);
    }
});

/// Signs the bytes as a token's claims, to reach the checks that come after the signature's.
fn claims(json: &[u8], expected: &Expected) {
    let random = SystemRandom::new();
    let key = EcdsaKeyPair::from_pkcs8(&ECDSA_P256_SHA256_FIXED_SIGNING, &PKCS8, &random).unwrap();
    let jwk = SigningKey::from_pkcs8(&PKCS8).unwrap().jwk();
    let header = format!(r#"{{"alg":"ES256","kid":"{}"}}"#, jwk.kid());
    let signed = format!("{}.{}", BASE64URL.encode(header), BASE64URL.encode(json));
    let signature = BASE64URL.encode(key.sign(&random, signed.as_bytes()).unwrap());
    let token = format!("{signed}.{signature}");

    if mandate::verify(&token, &Jwks::new(jwk), expected, NOW).is_ok()
        && let Ok(claims) = serde_json::from_slice::<serde_json::Value>(json)
    {
        assert!(claims["exp"].as_f64().unwrap() > NOW as f64);
        assert!(claims.get("aud").is_none());
        let grants = claims["capabilities"].as_array().unwrap();
        let mut ids = grants.iter().filter_map(|grant| grant["id"].as_str());
        assert!(ids.any(|id| id == "tool:call:refund" || id.contains('*')));
    }
}
