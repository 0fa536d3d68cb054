//! Ids that the log masks still name the same agent, session and tool.

use audit::{Filter, Match, Target};
use canon_hash::json;
use decide::{JevCaller, JevRequest, OfflineStub};
use engine::approvals::{self, Operator};
use engine::tokens::{self, Role};
use receipt::Content;

use crate::rig::{Rig, call, call_by};

const AFTER: &str = "[[rule]]\nid = 'taint'\nkind = 'BlockAfter'\ntools = ['send']\nafter = ";

#[test]
fn block_after_knows_a_tool_whose_name_is_masked() {
    for (after, used, outcome) in [
        ("read_10.0.0.5", "read_10.0.0.5", "block"),
        ("*:inbox", "jo@mailhost.net:inbox", "block"),
        ("*mailhost*", "read:jo@mailhost.net", "block"),
        ("{read,get}:*", "read:jo@mailhost.net", "block"),
        ("**/read:*", "read:jo@mailhost.net", "block"),
        ("read:*", "list:jo@mailhost.net", "allow"),
        ("*:inbox", "jo@mailhost.net:calendar", "allow"),
        ("read:*", "list#1", "allow"),
    ] {
        let rig = Rig::new(&format!("{AFTER}['{after}']"));
        rig.govern(&call(used, json!({})));
        assert_eq!(rig.outcome(&call("send", json!({}))), outcome, "{after}");
    }
}

/// Records a call again under these ids, spelt as the first format spells them.
fn repeat_unmasked(rig: &Rig, tool: &str, agent: &str, session: &str) {
    let (engine, model) = (&rig.engine, rig.govern(&call(tool, json!({}))));
    let mut content = audit::entry(engine, model.receipt_id())
        .unwrap()
        .body
        .unwrap()
        .content;
    let Content::GovernDecision(old) = &mut content else {
        unreachable!("{content:?}");
    };
    old.session_id = Some(session.into());
    if let Some(request) = &mut old.approval {
        request.request_id = "apr_old".into();
        old.approval_id = Some("apr_old".into());
    }
    let written = engine.write(|writer, keychain| {
        let body = home::record::sign(
            keychain,
            "r_old".into(),
            agent.into(),
            content,
            engine.now(),
        )?;
        Ok(writer.append_signed(&body, None, engine.now())?)
    });
    written.unwrap();
}

#[test]
fn an_agents_requests_are_found_under_both_spellings() {
    let (rig, agent) = (
        Rig::new("[[rule]]\nid = 'ask'\nkind = 'RequireApproval'"),
        "10.0.0.5",
    );
    repeat_unmasked(&rig, "pay", agent, "s");
    rig.govern(&call_by(agent, "s", "wire", json!({})));
    let listed = approvals::list_of(&rig.engine, Some(agent), true, None, 9).unwrap();
    assert_eq!(
        (listed.len(), &*listed[1].approval.request_id),
        (2, "apr_old")
    );
    let denied = approvals::deny_all(&rig.engine, Some(agent), &Operator::local("jo"), None);
    assert_eq!(denied.unwrap().denied, 2);
}

#[test]
fn an_id_that_the_first_format_left_unmasked_is_still_the_same_id() {
    let (agent, session) = ("worker:10.0.0.5", "203.0.113.7");
    let rig = Rig::new(&format!("{AFTER}['inbox']"));
    let engine = &rig.engine;
    repeat_unmasked(&rig, "inbox", agent, session);

    assert_eq!(
        rig.outcome(&call_by(agent, session, "send", json!({}))),
        "block"
    );
    let actors = |filter: &Filter| {
        let entries = audit::entries(engine, filter, 9).unwrap().into_iter();
        let actors = entries.map(|it| it.body.unwrap().actor_passport);
        Vec::from_iter(actors.map(|it| it.split('#').next().unwrap().to_owned()))
    };
    let filter = Filter {
        actor: Some(agent.into()),
        session_id: Some(session.into()),
        ..Filter::default()
    };
    assert_eq!(actors(&filter), ["worker:<IP>", agent]);
    let found = audit::search(engine, session).unwrap();
    assert!(matches!(
        found[..],
        [Match::Session { .. }, Match::Session { .. }]
    ));

    let (_, identity) = tokens::create(engine, agent, Role::Agent, &[]).unwrap();
    assert_eq!(actors(&identity.visible_records()), ["worker:<IP>", agent]);
    assert!(identity.is(agent) && !identity.is("worker:10.0.0.6"));

    let erased = audit::erase(engine, Target::Inputs(&filter), "jo", &|_, _| {}).unwrap();
    let record = audit::entry(engine, &erased.receipt_id.unwrap()).unwrap();
    assert_eq!(erased.erased, 1);
    assert!(!format!("{:?}", record.fields).contains(session));
}

#[test]
fn an_agent_does_not_read_the_records_of_an_operator_with_its_address() {
    let (rig, name) = (Rig::new("default = 'allow'"), "maria@example.com");
    rig.engine.rotate_keys(name).unwrap();
    let (_, agent) = tokens::create(&rig.engine, name, Role::Agent, &[]).unwrap();
    let count = |filter: &Filter| audit::overview(&rig.engine, filter).unwrap().count;
    let by_name = Filter {
        actor: Some(name.into()),
        ..Filter::default()
    };
    assert_eq!([count(&by_name), count(&agent.visible_records())], [1, 0]);
}

#[test]
fn jev_gets_the_facts_of_an_entity_that_the_log_would_mask() {
    for entity in ["host:10.0.0.5", "customer:jo@mailhost.net"] {
        let rule = "[[rule]]\nid = 'ask'\nkind = 'AskJev'\nquestion = 'Risky?'\nentity = ";
        let (sender, asked) = std::sync::mpsc::channel();
        let jev = move |request: &JevRequest| {
            sender.send(request.state.to_string()).unwrap();
            OfflineStub.call(request)
        };
        let rig = Rig::new(&format!("{rule}'{entity}'")).change(|it| it.with_jev(jev));
        let (engine, fact) = (&rig.engine, ledger::NewFact::new(entity, "state", "frozen"));
        (engine.write(|writer, _| Ok(writer.put_fact(&fact, engine.now())?))).unwrap();

        rig.govern(&call("pay", json!({})));
        assert!(asked.recv().unwrap().contains("state: frozen"), "{entity}");
        let records = audit::entries(engine, &Filter::default(), 9).unwrap();
        assert!(!format!("{records:?}").contains(entity));
    }
}
