//! Tokens from our own signer.

use canon_hash::{digest, json};
use mandate::{Capability, Claims, Expected, Spent, SpentInFolder, SpentInMemory, verify};

use crate::{NOW, demand, jwks, key, outcome};

fn claims(tool: &str) -> Claims {
    Claims {
        mandate_id: "m_1".into(),
        iss: "crux-jev".into(),
        sub: "bot".into(),
        aud: None,
        iat: NOW,
        exp: NOW + 60,
        capabilities: vec![Capability::tool_call(tool)],
        policy_hash: "sha256:p".into(),
        action_hash: digest(&json!({"amount": 20})).unwrap(),
        receipt_id: "r_1".into(),
    }
}

fn token(tool: &str) -> String {
    key().sign(&claims(tool)).unwrap()
}

#[test]
fn claims_have_the_shape_that_tappass_reads() {
    let mandate = verify(&token("refund"), &jwks(), &demand("refund"), NOW).unwrap();
    let expected = json!({
        "mandate_id": "m_1", "jti": "m_1", "iss": "crux-jev", "sub": "bot", "iat": 2000, "exp": 2060,
        "capabilities": [{"id": "tool:call:refund"}], "policy_hash": "sha256:p",
        "action_hash": claims("refund").action_hash, "receipt_id": "r_1",
    });
    assert_eq!(*mandate.claims_json(), expected);
    assert_eq!(mandate.claims().unwrap(), claims("refund"));
}

#[test]
fn a_named_audience_is_signed() {
    let audience = Some("billing".to_owned());
    let token = key()
        .sign(&Claims {
            aud: audience.clone(),
            ..claims("refund")
        })
        .unwrap();
    assert_eq!(
        outcome(
            &token,
            &jwks(),
            &Expected {
                audience,
                ..demand("refund")
            },
            NOW
        ),
        "valid"
    );
}

#[test]
fn an_odd_tool_name_opens_that_tool_and_no_other() {
    let names = ["search", "*", "%2A", "a:b", "a%3Ab", "a", "a:*", "*:*", "%"];
    for granted in names {
        let token = token(granted);
        for demanded in names {
            let capability = format!("tool:call:{demanded}").parse().unwrap();
            let actual = outcome(
                &token,
                &jwks(),
                &Expected {
                    capability,
                    ..demand("")
                },
                NOW,
            );
            let expected = if granted == demanded {
                "valid"
            } else {
                "capability_not_granted"
            };
            assert_eq!(actual, expected, "{granted} for {demanded}");
        }
    }
}

#[test]
fn a_capability_has_three_parts() {
    assert_eq!(
        Capability::sor_write("customer", "email").id(),
        "sor:write:customer.email"
    );
    for text in ["", "search", "tool:*", "tool:call:", "::x"] {
        assert!(text.parse::<Capability>().is_err(), "{text}");
    }
}

#[test]
fn other_arguments_are_another_action() {
    for (amount, expected) in [(20, "valid"), (2000, "wrong_action")] {
        let action_hash = Some(digest(&json!({"amount": amount})).unwrap());
        let exact = Expected {
            action_hash,
            ..demand("refund")
        };
        assert_eq!(outcome(&token("refund"), &jwks(), &exact, NOW), expected);
    }
}

#[test]
fn any_changed_character_is_refused() {
    let (token, jwks) = (token("refund"), jwks());
    for index in 0..token.len() {
        let mut changed = token.clone().into_bytes();
        changed[index] ^= 1 << (index % 7);
        let changed = String::from_utf8(changed).unwrap();
        assert_ne!(
            outcome(&changed, &jwks, &demand("refund"), NOW),
            "valid",
            "at {index}"
        );
    }
}

#[test]
fn a_token_too_long_to_verify_is_not_signed() {
    let name = "x".repeat(mandate::MAX_TOKEN_BYTES);
    assert_eq!(key().sign(&claims(&name)).unwrap_err().code(), "too_large");
}

#[test]
fn of_racing_tokens_with_one_id_only_one_is_spent() {
    let folder = tempfile::tempdir().unwrap();
    race(&SpentInFolder::new(folder.path().join("not/yet/made")));
    race(&SpentInMemory::default());
}

fn race(spent: &(impl Spent + Sync)) {
    let tokens = [(); 8].map(|()| token("refund"));
    assert_ne!(tokens[0], tokens[1]);
    let spend = |token: &str| verify(token, &jwks(), &demand("refund"), NOW)?.spend(spent, NOW);
    let results = std::thread::scope(|scope| {
        let threads = tokens.each_ref().map(|token| scope.spawn(|| spend(token)));
        threads.map(|thread| thread.join().unwrap())
    });
    let refusals: Vec<_> = results
        .iter()
        .filter_map(|result| Some(result.as_ref().err()?.code()))
        .collect();
    assert_eq!(refusals, ["already_used"; 7]);
}

#[test]
fn a_folder_names_each_id_by_its_digest() {
    let folder = tempfile::tempdir().unwrap();
    assert!(
        SpentInFolder::new(folder.path())
            .insert("../m_1", NOW + 60, NOW)
            .unwrap()
    );
    // From Python's hashlib. Under another name, an upgrade would revive every spent mandate.
    let name = "sha256-eeb73de08607d49cdc65495a3782d9281b869ad07d39857b0c17d28c9a7c1d01";
    assert!(folder.path().join(name).is_file());
}

#[test]
fn spending_late_or_into_a_broken_store_is_refused() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let mandate = verify(&token("refund"), &jwks(), &demand("refund"), NOW).unwrap();
    let error = mandate
        .spend(&SpentInFolder::new(file.path()), NOW)
        .unwrap_err();
    assert_eq!(error.code(), "store_failed");
    let cause = std::fs::create_dir_all(file.path()).unwrap_err();
    assert!(error.to_string().ends_with(&cause.to_string()), "{error}");
    assert_eq!(
        mandate
            .spend(&SpentInMemory::default(), NOW + 60)
            .unwrap_err()
            .code(),
        "expired"
    );
}
