use canon_hash::{Value, json};
use diagnostic::Error;
use engine::approvals;
use engine::passkeys::{self, Assertion, Challenge, Purpose, RelyingParty};
use gate::{ApprovalRequest, RequestState, Ruling};
use testkit::Authenticator;

use crate::rig::{Rig, call};

const SIGNED: &str = "[[rule]]\nid = 'ask'\nkind = 'RequireApproval'\ntier = 'signed'";
const ORIGIN: &str = "https://gate.example";
const OPERATOR: &str = "reviewer";

type Outcome<T = ()> = Result<T, &'static str>;

fn code<T>(result: Result<T, Error>) -> Outcome<T> {
    result.map_err(|error| error.code())
}

fn party() -> RelyingParty {
    RelyingParty {
        id: "gate.example".into(),
        origin: ORIGIN.into(),
    }
}

fn new_key() -> Authenticator {
    Authenticator::new("gate.example", ORIGIN)
}

fn enrolled() -> (Rig, Authenticator) {
    let (rig, key) = (Rig::new(SIGNED), new_key());
    rig.add(&key, None).unwrap();
    (rig, key)
}

fn with(mut answer: Value, member: &str, value: &str) -> Value {
    answer
        .as_object_mut()
        .unwrap()
        .insert(member.into(), value.into());
    answer
}

impl Rig {
    fn request(&self, amount: i64) -> ApprovalRequest {
        let decision = self.govern(&call("wire", json!({"amount": amount})));
        approvals::find(&self.engine, &decision.approval().unwrap().request_id).unwrap()
    }

    fn answer(&self, key: &Authenticator, purpose: Purpose<'_>) -> Value {
        key.sign(
            &passkeys::challenge(&self.engine, OPERATOR, purpose)
                .unwrap()
                .challenge,
        )
    }

    fn verify(&self, request: &ApprovalRequest, answer: Value) -> Outcome<Assertion> {
        let signed = canon_hash::from_value(answer).unwrap();
        code(passkeys::verify_assertion(
            &self.engine,
            &party(),
            OPERATOR,
            request,
            &signed,
        ))
    }

    fn begin(&self, consent: Option<Value>) -> Outcome<Challenge> {
        let consent = consent.map(|answer| canon_hash::from_value(answer).unwrap());
        code(passkeys::begin_enrolment(
            &self.engine,
            &party(),
            OPERATOR,
            consent.as_ref(),
        ))
    }

    fn finish(&self, answer: Value) -> Outcome {
        let created = canon_hash::from_value(answer).unwrap();
        code(passkeys::enrol(
            &self.engine,
            &party(),
            OPERATOR,
            "laptop",
            &created,
        ))
    }

    fn add(&self, key: &Authenticator, sponsor: Option<&Authenticator>) -> Outcome {
        let consent = sponsor.map(|sponsor| self.answer(sponsor, Purpose::Add));
        self.finish(key.create(&self.begin(consent)?.challenge))
    }

    fn remove(&self, id: &str, answer: Value) -> Outcome {
        let signed = canon_hash::from_value(answer).unwrap();
        code(passkeys::remove(
            &self.engine,
            &party(),
            OPERATOR,
            id,
            &signed,
        ))
    }

    fn ids(&self) -> Vec<String> {
        let passkeys = passkeys::list(&self.engine, Some(OPERATOR)).unwrap();
        passkeys.into_iter().map(|passkey| passkey.id).collect()
    }
}

#[test]
fn the_signed_tier_needs_an_assertion_for_that_request_and_keeps_it() {
    let (rig, key) = enrolled();
    let (request, other) = (rig.request(1), rig.request(2));
    let answer = rig.answer(&key, Purpose::Approve(&request));
    let assertion = rig.verify(&request, answer.clone()).unwrap();
    let approve = |request: &ApprovalRequest, assertion: Option<&Assertion>, by| {
        let (home, id) = (&rig.engine, &request.approval.request_id);
        let operator = approvals::Operator::local(by);
        let grant = approvals::NewRuling {
            assertion: assertion.cloned(),
            ..approvals::NewRuling::new(Ruling::Approve, &operator, None)
        };
        code(approvals::record(home, id, grant))
    };
    for refused in [
        approve(&request, None, OPERATOR),
        approve(&other, Some(&assertion), OPERATOR),
        approve(&request, Some(&assertion), "colleague"),
    ] {
        assert_eq!(refused.unwrap_err(), "passkey_required");
    }

    let (granted, receipt_id) = approve(&request, Some(&assertion), OPERATOR).unwrap();
    assert_eq!(granted.state, RequestState::Approved);
    let grant = audit::entry(&rig.engine, &receipt_id).unwrap();
    for member in ["client_data", "authenticator_data", "signature"] {
        assert_eq!(grant.fields["assertion"][member], answer[member]);
    }
    let allowed = rig.govern(&call("wire", json!({"amount": 1})));
    assert_eq!(
        allowed.approval().unwrap().assertion_id.as_deref(),
        Some(grant.fields["assertion_id"].as_str().unwrap())
    );
}

#[test]
fn each_fault_is_refused_by_name_in_an_assertion_and_in_an_enrolment() {
    type Fault = fn(&mut Authenticator);
    let faults: [(Fault, _); 8] = [
        (|key| key.flags = 0x01, "passkey_user_not_verified"),
        (|key| key.flags = 0x04, "passkey_user_not_verified"),
        (|key| key.rp_id = "example".into(), "passkey_wrong_site"),
        (
            |key| key.client = json!({"origin": "https://gate.example:444"}),
            "passkey_wrong_origin",
        ),
        (|key| key.client = json!({}), "passkey_wrong_origin"),
        (
            |key| key.client = json!({"origin": ORIGIN, "crossOrigin": true}),
            "passkey_wrong_origin",
        ),
        (
            |key| key.client = json!({"origin": ORIGIN, "type": "payment.get"}),
            "passkey_wrong_type",
        ),
        (
            |key| key.client = json!({"origin": ORIGIN, "challenge": "AAAA"}),
            "passkey_wrong_challenge",
        ),
    ];
    let (rig, key) = enrolled();
    let request = rig.request(1);
    for (fault, expected) in faults {
        let (mut old, mut new) = (key.clone(), new_key());
        fault(&mut old);
        fault(&mut new);
        let answer = rig.answer(&old, Purpose::Approve(&request));
        assert_eq!(rig.verify(&request, answer).unwrap_err(), expected);
        assert_eq!(rig.add(&new, Some(&key)), Err(expected));
    }
}

#[test]
fn a_foreign_key_or_a_damaged_member_is_refused() {
    let (rig, key) = enrolled();
    let request = rig.request(1);
    let answer = |key: &Authenticator| rig.answer(key, Purpose::Approve(&request));
    let refusal = |answer| rig.verify(&request, answer).unwrap_err();
    assert_eq!(refusal(answer(&new_key())), "passkey_unknown");
    let impostor = with(answer(&new_key()), "id", &rig.ids()[0]);
    assert_eq!(refusal(impostor), "passkey_bad_signature");
    assert_eq!(
        refusal(with(answer(&key), "signature", "")),
        "passkey_bad_signature"
    );
    for member in ["client_data", "authenticator_data"] {
        for text in ["", "AAAA", "not base64", &"A".repeat(5000)] {
            assert_eq!(
                refusal(with(answer(&key), member, text)),
                "passkey_malformed"
            );
        }
    }
}

#[test]
fn a_challenge_serves_one_request_once_for_five_minutes() {
    let (rig, key) = enrolled();
    let (request, other) = (rig.request(1), rig.request(2));
    let fresh = || rig.answer(&key, Purpose::Approve(&request));
    let verify = |answer| rig.verify(&request, answer).map(drop);

    let answer = fresh();
    assert_eq!(verify(answer.clone()), Ok(()));
    assert_eq!(verify(answer.clone()), Err("challenge_expired"));
    let unused = fresh();
    assert_eq!(verify(answer), Err("passkey_wrong_challenge"));
    assert_eq!(verify(unused), Err("challenge_expired"));

    for purpose in [Purpose::Approve(&other), Purpose::Add] {
        fresh();
        assert_eq!(
            verify(rig.answer(&key, purpose)),
            Err("passkey_wrong_challenge")
        );
    }
    for (seconds, expected) in [(299, Ok(())), (300, Err("challenge_expired"))] {
        let answer = fresh();
        rig.wait(seconds);
        assert_eq!(verify(answer), expected);
    }
}

#[test]
fn a_count_of_signatures_must_rise_once_it_is_in_use() {
    let (rig, mut key) = enrolled();
    let request = rig.request(1);
    for (count, accepted) in [(0, true), (5, true), (5, false), (0, false), (6, true)] {
        key.sign_count = count;
        let result = rig.verify(&request, rig.answer(&key, Purpose::Approve(&request)));
        assert_eq!(
            result.err(),
            (!accepted).then_some("passkey_cloned"),
            "{count}"
        );
    }
}

#[test]
fn only_a_passkey_adds_or_removes_one_until_a_reset() {
    let (rig, first) = enrolled();
    let (second, thief) = (new_key(), new_key());
    assert_eq!(rig.add(&thief, None), Err("passkey_required"));
    assert_eq!(rig.add(&thief, Some(&thief)), Err("passkey_unknown"));
    assert_eq!(rig.finish(thief.create("AAAA")), Err("challenge_expired"));
    assert_eq!(rig.add(&first, Some(&first)), Err("passkey_exists"));
    assert_eq!(rig.add(&second, Some(&first)), Ok(()));

    let ids = rig.ids();
    let remove = |id: &str, key| rig.remove(id, rig.answer(key, Purpose::Remove(id)));
    assert_eq!(remove(&ids[0], &thief), Err("passkey_unknown"));
    let for_another = rig.answer(&second, Purpose::Remove(&ids[1]));
    assert_eq!(rig.remove(&ids[0], for_another), Err("challenge_expired"));
    assert_eq!(remove(&ids[0], &second), Ok(()));
    assert_eq!(remove(&ids[1], &second), Err("last_passkey"));
    assert_eq!(rig.ids(), ids[1..]);

    assert_eq!(
        code(passkeys::reset(&rig.engine, "colleague", "owner")),
        Err("no_passkey")
    );
    assert_eq!(code(passkeys::reset(&rig.engine, OPERATOR, "owner")), Ok(1));
    assert_eq!(rig.add(&first, None), Ok(()));

    let entries = audit::entries(&rig.engine, &audit::Filter::default(), 10).unwrap();
    let records = entries.iter().rev().map(|entry| {
        ["kind", "actor_passport", "credential_id"]
            .map(|name| entry.fields.get(name).unwrap().as_str().unwrap())
    });
    let (enrolled, removed) = ("passkey_enrollment", "passkey_removal");
    assert_eq!(
        records.collect::<Vec<_>>(),
        [
            [enrolled, OPERATOR, &ids[0]],
            [enrolled, OPERATOR, &ids[1]],
            [removed, OPERATOR, &ids[0]],
            [removed, "owner", &ids[1]],
            [enrolled, OPERATOR, &ids[0]],
        ]
    );
}

#[test]
fn a_removed_passkeys_consent_enrols_nothing() {
    let (rig, first) = enrolled();
    let begun = rig.begin(Some(rig.answer(&first, Purpose::Add))).unwrap();
    passkeys::reset(&rig.engine, OPERATOR, "owner").unwrap();
    assert_eq!(
        rig.finish(new_key().create(&begun.challenge)),
        Err("passkey_required")
    );
}

#[test]
fn a_key_of_an_unknown_type_is_not_enrolled() {
    let rig = Rig::new(SIGNED);
    let x25519 = format!("MCowBQYDK2VuAyEA{}", "A".repeat(43));
    for (key, expected) in [
        (&*x25519, "passkey_unsupported"),
        ("AAAA", "passkey_malformed"),
    ] {
        let answer = new_key().create(&rig.begin(None).unwrap().challenge);
        assert_eq!(rig.finish(with(answer, "public_key", key)), Err(expected));
    }
}
