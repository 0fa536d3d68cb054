//! Who may grant, what a ruling records, and how many requests may wait.

use audit::Filter;
use canon_hash::json;
use engine::approvals::{self, NewRuling, Operator};
use engine::tokens::{self, NewToken, Role};
use gate::Ruling;
use jiff::SignedDuration;
use verdict::{Behavior, Policy};

use crate::rig::{Rig, call, call_by};

const ASK: &str = "[[rule]]\nid = 'ask'\nkind = 'RequireApproval'\ntools = ['refund']\n";
const MANAGERS: &str = "approvers = ['group:managers', 'on-call']\n";
const TAINT: &str = "[[rule]]\nid = 'taint'\nkind = 'BlockAfter'\nafter = ['inbox']\n\
    tools = ['refund']\naction = 'escalate'\napprovers = 'group:security'\n";

fn new_token<'a>(name: &'a str, groups: &'a [String]) -> NewToken<'a> {
    NewToken {
        name,
        role: Role::Operator,
        scopes: &[],
        groups,
        lifetime: None,
        by: "owner",
    }
}

fn operator(rig: &Rig, name: &str, groups: &str) -> Operator {
    let groups: Vec<_> = groups.split_whitespace().map(String::from).collect();
    Operator::holding(
        &tokens::issue(&rig.engine, new_token(name, &groups))
            .unwrap()
            .1,
    )
}

fn refund(order: u64) -> Behavior {
    call("refund", json!({"order": order}))
}

fn ask(rig: &Rig, behavior: &Behavior) -> String {
    let decision = rig.govern(behavior);
    assert_eq!(decision.outcome().as_str(), "escalate");
    decision.approval().unwrap().request_id.clone()
}

/// The ruling's receipt id, or the refusal's code.
fn rule(rig: &Rig, id: &str, ruling: NewRuling<'_>) -> Result<String, &'static str> {
    let ruled = approvals::record(&rig.engine, id, ruling);
    ruled.map(|(_, id)| id).map_err(|error| error.code())
}

fn approve(rig: &Rig, id: &str, operator: &Operator) -> Result<String, &'static str> {
    rule(rig, id, NewRuling::new(Ruling::Approve, operator, None))
}

#[test]
fn only_a_named_approver_grants_and_the_record_says_on_what_authority() {
    let rig = Rig::new(&format!("{ASK}{MANAGERS}"));
    let id = ask(&rig, &refund(1));
    for outsider in [
        operator(&rig, "managers", "on-call Managers"),
        Operator::local("on-call"),
        Operator::signed_in("https://id.example", "7", "group:managers", vec![]),
    ] {
        assert_eq!(approve(&rig, &id, &outsider), Err("not_an_approver"));
    }
    for (name, groups, entry) in [
        ("jo", "x managers", "group:managers"),
        ("on-call", "", "on-call"),
    ] {
        let grant = approve(&rig, &ask(&rig, &refund(1)), &operator(&rig, name, groups));
        let token = tokens::list(&rig.engine)
            .unwrap()
            .into_iter()
            .find(|it| it.name == name);
        assert_eq!(
            audit::entry(&rig.engine, &grant.unwrap()).unwrap().fields["authority"],
            json!({"method": "token", "token_id": token.unwrap().id, "matched": {"ask": entry}})
        );
        assert_eq!(rig.outcome(&refund(1)), "allow");
    }
}

#[test]
fn a_grant_does_not_cover_a_rule_that_objects_only_later() {
    let rig = Rig::new(&format!("{ASK}{MANAGERS}{TAINT}"));
    let manager = operator(&rig, "jo", "managers");
    let first = ask(&rig, &refund(1));
    approve(&rig, &first, &manager).unwrap();

    rig.govern(&call("inbox", json!({})));
    let second = ask(&rig, &refund(1));
    assert_ne!(first, second);
    for half in [manager, operator(&rig, "al", "security")] {
        assert_eq!(approve(&rig, &second, &half), Err("not_an_approver"));
    }
    approve(&rig, &second, &operator(&rig, "bo", "security managers")).unwrap();
    assert_eq!(rig.outcome(&refund(1)), "allow");
}

#[test]
fn approvers_that_could_not_work_are_refused() {
    for rule in [
        "kind = 'BlockAfter'\nafter = 'a'\napprovers = 'jo'",
        "kind = 'Block'\napprovers = 'jo'",
        "kind = 'RequireApproval'\napprovers = []",
        "kind = 'RequireApproval'\napprovers = 'group:'",
        "kind = 'RequireApproval'\napprovers = 'group: managers'",
        "kind = 'RequireApproval'\napprovers = '*@corp.example'",
    ] {
        let error = Policy::parse(&format!("[[rule]]\nid = 'a'\n{rule}")).unwrap_err();
        assert!(error.to_string().contains("approver"), "{rule}: {error}");
    }
    Policy::parse("[[rule]]\nid = 'a'\nkind = 'BlockDangerousCommands'\napprovers = 'jo'").unwrap();
}

#[test]
fn the_agent_and_the_log_get_the_reason_and_a_readable_name() {
    let rig = Rig::new(ASK);
    let (id, jo) = (ask(&rig, &refund(1)), operator(&rig, "jo@mailhost.net", ""));
    let deny = |reason| rule(&rig, &id, NewRuling::new(Ruling::Deny, &jo, Some(reason)));
    let long = "é".repeat(501);
    assert_eq!(deny(&long), Err("reason_too_long"));
    let denial =
        deny(" Refunded already.\r\nSSN 219-09-9999, card 4111 1111\n1111 1111\n").unwrap();

    let said = "Refunded already. SSN <SSN>, card <CARD>";
    let approval = rig.govern(&refund(1)).approval().unwrap().clone();
    assert_eq!(approval.reason.as_deref(), Some(said));
    assert_eq!(approval.decided_by.as_deref(), Some("jo@mailhost.net"));
    let filter = Filter {
        actor: approval.decided_by,
        ..Filter::default()
    };
    let found = audit::entries(&rig.engine, &filter, 9).unwrap();
    assert_eq!(found.len(), 1);
    assert_eq!(found[0].fields["receipt_id"], *denial);
    assert_eq!(found[0].fields["reason"], said);

    let shown = canon_hash::to_value(&approvals::find(&rig.engine, &id).unwrap()).unwrap();
    assert_eq!(
        [&shown["reason"], &shown["ruling_reason"]],
        [&json!("approval_required"), &json!(said)]
    );
    let late = approvals::rule_on(&rig.engine, &id, Ruling::Approve, "al").unwrap_err();
    assert!(
        late.to_string()
            .contains(&format!("{id} was already denied by jo@mailhost.net"))
    );
}

#[test]
fn a_token_stops_working_when_it_expires() {
    let rig = Rig::new(ASK);
    let issue = |seconds| {
        let lifetime = Some(SignedDuration::from_secs(seconds));
        tokens::issue(
            &rig.engine,
            NewToken {
                lifetime,
                ..new_token("jo", &[])
            },
        )
    };
    assert_eq!(issue(0).unwrap_err().code(), "bad_lifetime");
    let (token, identity) = issue(60).unwrap();
    rig.wait(59);
    assert!(tokens::authenticate(&rig.engine, &token).unwrap().is_some());
    rig.wait(1);
    assert!(tokens::authenticate(&rig.engine, &token).unwrap().is_none());
    assert!(tokens::find(&rig.engine, &identity.id).unwrap().is_none());
}

#[test]
fn racing_calls_open_no_more_than_100_requests_and_one_denial_clears_them() {
    let rig = Rig::new(ASK);
    let first = ask(&rig, &refund(1000));
    std::thread::scope(|scope| {
        for thread in 0..8 {
            let rig = &rig;
            scope.spawn(move || (0..15).for_each(|n| drop(rig.govern(&refund(thread * 15 + n)))));
        }
    });
    let refused = rig.govern(&refund(2000));
    assert_eq!(
        (refused.outcome().as_str(), refused.reason()),
        ("block", "too_many_pending")
    );
    assert_eq!(ask(&rig, &refund(1000)), first);
    assert_eq!(rig.outcome(&call("search", json!({}))), "allow");
    ask(&rig, &call_by("other", "s", "refund", json!({})));
    let open = || approvals::open_by_agent(&rig.engine).unwrap();
    assert_eq!(open(), [("bot".into(), 100), ("other".into(), 1)]);

    let denied = approvals::deny_all(
        &rig.engine,
        Some("bot"),
        &Operator::local("jo"),
        Some("A loop."),
    );
    assert_eq!(denied.unwrap().denied, 100);
    assert_eq!(open(), [("other".into(), 1)]);
    assert_eq!(
        rig.govern(&refund(1000))
            .approval()
            .unwrap()
            .reason
            .as_deref(),
        Some("A loop.")
    );
    ask(&rig, &refund(2000));
}

#[test]
fn the_cap_is_the_policys_and_expired_requests_leave_it() {
    let rig = Rig::new(&format!("max_pending = 1\n{ASK}"));
    ask(&rig, &refund(1));
    assert_eq!(rig.outcome(&refund(2)), "block");
    rig.wait(3600);
    ask(&rig, &refund(2));
}

#[test]
fn an_agent_that_shares_an_operators_address_stays_masked_and_can_be_found() {
    let (rig, address) = (Rig::new(ASK), "jo@mailhost.net");
    let id = ask(&rig, &call_by(address, "s", "refund", json!({})));
    let jo = Operator::signed_in("https://id.example", "7", address, vec![]);
    assert_eq!(approve(&rig, &id, &jo), Err("self_approval"));

    // The dashboard names the agent as its requests do.
    let masked = approvals::find(&rig.engine, &id).unwrap().agent_id;
    assert!(masked.starts_with("<EMAIL>#"));
    let denied = approvals::deny_all(&rig.engine, Some(&masked), &jo, None);
    assert_eq!(denied.unwrap().denied, 1);
    let filter = Filter {
        actor: Some(address.into()),
        ..Filter::default()
    };
    let found = audit::entries(&rig.engine, &filter, 9).unwrap();
    let actors = Vec::from_iter(found.iter().map(|it| &it.fields["actor_passport"]));
    assert_eq!(json!(actors), json!([address, masked]));
}

#[test]
fn making_and_revoking_a_token_are_on_record_with_its_groups() {
    let rig = Rig::new(ASK);
    operator(&rig, "jo@mailhost.net", "managers");
    let id = &tokens::revoke(&rig.engine, "jo@mailhost.net", "admin").unwrap()[0].id;
    let records = audit::entries(&rig.engine, &Filter::default(), 9).unwrap();
    let members = ["kind", "actor_passport", "token_id", "name", "groups"];
    let shown = records
        .iter()
        .map(|it| json!(members.map(|name| it.fields[name].clone())));
    assert_eq!(
        Vec::from_iter(shown),
        [("token_revocation", "admin"), ("token_creation", "owner")].map(|(kind, by)| json!([
            kind,
            by,
            id,
            "jo@mailhost.net",
            ["managers"]
        ]))
    );
}
