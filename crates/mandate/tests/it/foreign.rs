//! Tokens that our signer would not write. Each is well signed and has one fault at most.

use base64::prelude::*;
use mandate::{Expected, Jwks};
use ring::rand::SystemRandom;
use ring::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair};

use crate::{NOW, X, Y, demand, outcome, pkcs8};

const HEADER: &str = r#"{"alg":"ES256","kid":"k1"}"#;
const CLAIMS: &str =
    r#"{"jti":"m_1","aud":"mailer","exp":2030,"capabilities":[{"id":"tool:call:send_email"}]}"#;

fn jwks() -> Jwks {
    let text =
        format!(r#"{{"keys":[{{"kty":"EC","crv":"P-256","x":"{X}","y":"{Y}","kid":"k1"}}]}}"#);
    Jwks::parse(text.as_bytes()).unwrap()
}

fn sign(header: &str, claims: &str) -> String {
    let random = SystemRandom::new();
    let key =
        EcdsaKeyPair::from_pkcs8(&ECDSA_P256_SHA256_FIXED_SIGNING, &pkcs8(), &random).unwrap();
    let signed = [header, claims]
        .map(|part| BASE64_URL_SAFE_NO_PAD.encode(part))
        .join(".");
    let signature = key.sign(&random, signed.as_bytes()).unwrap();
    format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature))
}

fn as_mailer(token: &str) -> &'static str {
    let expected = Expected {
        audience: Some("mailer".into()),
        ..demand("send_email")
    };
    outcome(token, &jwks(), &expected, NOW)
}

/// Replaces `part` of the good claims by each text in turn.
#[track_caller]
fn assert_claims(part: &str, cases: &[(&str, &str)]) {
    assert!(CLAIMS.contains(part));
    for (replacement, expected) in cases {
        let claims = CLAIMS.replace(part, replacement);
        assert_eq!(as_mailer(&sign(HEADER, &claims)), *expected, "{claims}");
    }
}

#[test]
fn a_tappass_shaped_token_from_pyjwt_verifies() {
    let token = [
        "eyJhbGciOiJFUzI1NiIsImtpZCI6ImsxIiwidHlwIjoiSldUIn0",
        "eyJtYW5kYXRlX2lkIjoibV8xIiwiY2FwYWJpbGl0aWVzIjpbeyJpZCI6InRvb2w6Y2FsbDpzZW5kX2VtYWlsIn1dLCJpYXQiOjE5OTAsImV4cCI6MjA1MH0",
        "mPlFU9MlzNcIyD-8jb6gyV1HzwP4hhTmi15nKglY8SXMaMn6up553CcYRgrQnX8KpTDC7N9Ix7Qe8MEteuAhqA",
    ]
    .join(".");
    let mandate = mandate::verify(&token, &jwks(), &demand("send_email"), NOW).unwrap();
    assert_eq!(
        (mandate.id(), mandate.key_id(), mandate.expires_at()),
        ("m_1", "k1", 2050)
    );

    let action_hash = Some(canon_hash::digest("an action").unwrap());
    let exact = Expected {
        action_hash,
        ..demand("send_email")
    };
    assert_eq!(outcome(&token, &jwks(), &exact, NOW), "wrong_action");
}

#[test]
fn the_header_must_name_es256_and_a_known_key() {
    for (header, expected) in [
        (HEADER, "valid"),
        (r#"{"alg":"nOnE","kid":"k1"}"#, "wrong_algorithm"),
        (r#"{"alg":"es256","kid":"k1"}"#, "wrong_algorithm"),
        (r#"{"alg":"HS256","kid":"k1"}"#, "wrong_algorithm"),
        (r#"{"alg":"EdDSA","kid":"k1"}"#, "wrong_algorithm"),
        (r#"{"kid":"k1"}"#, "wrong_algorithm"),
        (r#"{"alg":"ES256"}"#, "missing_key_id"),
        (r#"{"alg":"ES256","kid":"k2"}"#, "unknown_key"),
        (r#"{"alg":"ES256","kid":"k1","crit":[]}"#, "critical_header"),
        (r#"{"alg":"none","alg":"ES256","kid":"k1"}"#, "malformed"),
        ("[]", "malformed"),
    ] {
        assert_eq!(as_mailer(&sign(header, CLAIMS)), expected, "{header}");
    }
}

#[test]
fn an_unsigned_or_misshapen_token_is_refused() {
    let unsigned = |header| format!("{}.", sign(header, CLAIMS).rsplit_once('.').unwrap().0);
    assert_eq!(
        as_mailer(&unsigned(r#"{"alg":"nOnE","kid":"k1"}"#)),
        "wrong_algorithm"
    );
    assert_eq!(as_mailer(&unsigned(HEADER)), "bad_signature");
    let good = sign(HEADER, CLAIMS);
    for token in [
        "",
        "a.b",
        &format!("{good}=="),
        &format!("{good}."),
        &format!(" {good}"),
    ] {
        assert_eq!(as_mailer(token), "malformed", "{token}");
    }
    assert_eq!(
        as_mailer(&"a".repeat(mandate::MAX_TOKEN_BYTES + 1)),
        "too_large"
    );
}

#[test]
fn time_has_no_leeway() {
    assert_claims(
        r#""exp":2030"#,
        &[
            (r#""exp":1998"#, "expired"),
            (r#""exp":2000"#, "expired"),
            (r#""exp":2000.5"#, "valid"),
            (r#""iat":2000"#, "invalid_claim"),
            (r#""exp":"2030""#, "invalid_claim"),
            (r#""exp":Infinity"#, "malformed"),
            (r#""exp":1998,"exp":2030"#, "malformed"),
            (r#""exp":2030,"nbf":2000,"iat":2000"#, "valid"),
            (r#""exp":2030,"nbf":2025"#, "not_yet_valid"),
            (r#""exp":2030,"iat":2001"#, "not_yet_valid"),
            (r#""exp":2030,"nbf":"2020""#, "invalid_claim"),
            (r#""exp":2030,"iat":null"#, "invalid_claim"),
        ],
    );
}

#[test]
fn the_audience_must_match_both_ways() {
    assert_claims(
        r#""aud":"mailer","#,
        &[
            (r#""aud":["billing","mailer"],"#, "valid"),
            (r#""aud":"billing","#, "wrong_audience"),
            (r#""aud":[],"#, "wrong_audience"),
            ("", "wrong_audience"),
            (r#""aud":["mailer",1],"#, "invalid_claim"),
        ],
    );
    assert_eq!(
        outcome(&sign(HEADER, CLAIMS), &jwks(), &demand("send_email"), NOW),
        "wrong_audience"
    );
}

#[test]
fn a_grant_matches_part_by_part() {
    assert_claims(
        r#"{"id":"tool:call:send_email"}"#,
        &[
            (r#"{"id":"tool:call:*"}"#, "valid"),
            (r#"{"id":"llm:call:x"},{"id":"*:*:send_email"}"#, "valid"),
            (r#"{"id":"tool:*"}"#, "capability_not_granted"),
            (r#"{"id":"tool:call:send*"}"#, "capability_not_granted"),
            (
                r#"{"id":"tool:call:send_email:x"}"#,
                "capability_not_granted",
            ),
            (r#""tool:call:send_email""#, "capability_not_granted"),
        ],
    );
}

#[test]
fn a_mandate_has_one_id() {
    assert_claims(
        r#""jti":"m_1","#,
        &[
            ("", "invalid_claim"),
            (r#""jti":"","#, "invalid_claim"),
            (r#""jti":"m_1","mandate_id":"m_2","#, "invalid_claim"),
        ],
    );
}
