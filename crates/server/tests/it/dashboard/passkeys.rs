//! The routes' part. The engine's tests go through each way in which an answer can be wrong.

use canon_hash::json;
use engine::tokens::Role;
use testkit::Authenticator;

use super::site::{Browser, Reply, Site};

fn challenge(reply: &Reply) -> String {
    let asked = canon_hash::parse(reply.text.as_bytes()).unwrap();
    asked["challenge"].as_str().unwrap().into()
}

impl Browser {
    fn sign(&self, key: &Authenticator, path: &str, fields: &[(&str, &str)]) -> String {
        key.sign(&challenge(&self.post(path, fields))).to_string()
    }

    fn enrol(&self, name: &str, consent: &str) -> Authenticator {
        let key = Authenticator::new("localhost", &self.origin);
        let asked = self.post("/passkeys/enrolment", &[("signed", consent)]);
        let created = key.create(&challenge(&asked)).to_string();
        assert_eq!(
            self.post("/passkeys", &[("name", name), ("created", &created)])
                .status,
            303
        );
        key
    }

    fn approve(&self, request: &str, signed: &str) -> Reply {
        self.post(request, &[("ruling", "approve"), ("signed", signed)])
    }
}

#[test]
fn the_signed_tier_is_granted_only_by_this_operators_passkey_for_this_request() {
    let site = Site::start();
    let (operator, request) = (site.operator(), site.ask("wire", json!({})));
    let path = format!("{request}/challenge");
    assert_eq!(operator.post(&path, &[]).refusal(), (400, "no_passkey"));
    let key = operator.enrol("laptop", "");
    assert_eq!(
        operator.post(&request, &[("ruling", "approve")]).refusal(),
        (403, "passkey_required")
    );
    assert_eq!(
        operator.approve(&request, "").refusal(),
        (400, "passkey_malformed")
    );

    let other = format!("{}/challenge", site.ask("wire", json!({"amount": 2})));
    operator.post(&path, &[]);
    let signed = operator.sign(&key, &other, &[]);
    assert_eq!(
        operator.approve(&request, &signed).refusal(),
        (400, "passkey_wrong_challenge")
    );

    let (token, _) = engine::tokens::create(&site.engine, "relief", Role::Operator, &[]).unwrap();
    let colleague = site.stranger().signed_in(&token);
    colleague.enrol("phone", "");
    let signed = colleague.sign(&key, &path, &[]);
    assert_eq!(
        colleague.approve(&request, &signed).refusal(),
        (400, "passkey_unknown")
    );

    // A page on another local port, whose owner also holds the session and chooses the headers.
    let (mut relay, mut lured) = (operator.clone(), key.clone());
    (relay.host, relay.origin) = ("localhost:1".into(), "http://localhost:1".into());
    lured.client = json!({"origin": &relay.origin});
    let signed = relay.sign(&lured, &path, &[]);
    assert_eq!(
        relay.approve(&request, &signed).refusal(),
        (400, "passkey_wrong_origin")
    );
    assert_eq!(site.outcome("wire"), "escalate");

    let signed = operator.sign(&key, &path, &[]);
    assert_eq!(operator.approve(&request, &signed).status, 303);
    assert_eq!(
        [site.outcome("wire"), site.outcome("wire")],
        ["allow", "escalate"]
    );
    let again = site.ask("wire", json!({}));
    assert_eq!(
        operator.approve(&again, &signed).refusal(),
        (400, "challenge_expired")
    );
}

#[test]
fn a_token_alone_neither_adds_nor_removes_a_passkey() {
    let site = Site::start();
    let (owner, thief) = (site.operator(), site.operator());
    let first = owner.enrol("<laptop>", "");
    let second = owner.enrol("phone", &owner.sign(&first, "/passkeys/challenge", &[]));
    let page = owner.get("/passkeys");
    let id = (
        "id",
        page.shows("&#60;laptop&#62;")
            .between("name=\"id\" value=\"", "\"")[0],
    );

    assert_eq!(
        thief.post("/passkeys/enrolment", &[]).refusal(),
        (403, "passkey_required")
    );
    assert_eq!(
        thief.post("/passkeys/remove", &[id]).refusal(),
        (400, "passkey_malformed")
    );
    let signed = owner.sign(&second, "/passkeys/challenge", &[id]);
    assert_eq!(
        owner
            .post("/passkeys/remove", &[id, ("signed", &signed)])
            .status,
        303
    );
    owner
        .get("/passkeys")
        .shows("<bdi>phone")
        .lacks("&#60;laptop");
}
