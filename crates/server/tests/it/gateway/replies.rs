use engine::approvals;
use gate::Ruling;
use testkit::model::APIS;
use verdict::{Behavior, Handler, HandlerError, Obligation, ObligationType};

use super::*;
use crate::rig::{SSN, eventually};

fn each_way() -> impl Iterator<Item = (&'static str, bool)> {
    APIS.into_iter().flat_map(|api| [(api, false), (api, true)])
}

#[test]
fn text_is_masked_and_each_tool_call_is_judged() {
    let turn = Turn::says(&format!("It is {SSN}. "))
        .calls("wipe", r#"{"all":true}"#)
        .calls("mail", &format!(r#"{{"body":"{SSN} of order 77"}}"#));
    let rules = [
        "kind = 'RedactPII'",
        "kind = 'Block'; tools = 'wipe'",
        "kind = 'RedactToolArg'; arg = 'body'; pattern = '77'",
    ];
    let provider = provider(turn);
    let gateway = Gateway::new(&policy(&rules), provider.url());
    for (api, is_streamed) in each_way() {
        let reply = gateway.client.post(api, ask(api, is_streamed, "Go.")).text;
        let seen = Turn::read(&reply);
        assert!(
            seen.text
                .starts_with("It is <SSN>. crux-jev blocked the call of `wipe`: rule `r1`"),
            "{reply}"
        );
        assert_eq!(
            seen.calls,
            Turn::default()
                .calls("mail", r#"{"body":"<SSN> of order <REDACTED>"}"#)
                .calls
        );
        assert!(!reply.contains(SSN), "{reply}");
        assert!(
            gateway
                .outline()
                .ends_with(&["wipe pre block".into(), "mail pre allow".into()])
        );
        assert_eq!(gateway.receipts().pop().unwrap().decisions.len(), 5);
    }
}

#[test]
fn arguments_that_cannot_be_read_are_not_delivered() {
    let provider = provider(
        Turn::says("")
            .calls("run", r#"{"a":1,"a":2}"#)
            .calls("run", r#"{"cut"#),
    );
    let gateway = Gateway::new(&policy(&[]), provider.url());
    for api in APIS {
        let seen = Turn::read(&gateway.client.post(api, ask(api, true, "Go.")).text);
        assert!(
            seen.calls.is_empty() && seen.text.matches("bad_arguments").count() == 2,
            "{seen:?}"
        );
    }
}

#[test]
fn text_arrives_while_the_model_writes_and_a_call_only_once_it_is_on_record() {
    for api in APIS {
        let puppet = Puppet::new();
        let gateway = Gateway::new(&policy(&["kind = 'RedactPII'"]), &puppet.url);
        let mut stream = gateway.open(api, &ask(api, true, "Go."));
        let events = Turn::says("Early words")
            .calls("look", "{}")
            .events(api, || 6)
            .concat();
        let (first, rest) = events.split_at(events.find("words").unwrap());
        puppet.say.send(first.into()).unwrap();
        stream.until("Early");
        rest.chars()
            .for_each(|drip| puppet.say.send(drip.into()).unwrap());
        stream.until("look");
        assert_eq!(gateway.outline().pop().unwrap(), "look pre allow");
        assert_eq!(gateway.receipts().len(), 1);
    }
}

#[test]
fn a_call_that_needs_approval_keeps_the_stream_alive_and_goes_through_if_it_is_granted() {
    let provider = provider(Turn::says("").calls("pay", r#"{"n":1}"#));
    for (api, ruling) in APIS
        .into_iter()
        .zip([Ruling::Deny, Ruling::Cancel, Ruling::Approve])
    {
        let config = GatewayConfig {
            keep_alive: MOMENT,
            ..config(provider.url())
        };
        let gateway = Gateway::with(
            &policy(&["kind = 'RequireApproval'; tools = 'pay'"]),
            config,
            |it| it,
        );
        let mut stream = gateway.open(api, &ask(api, true, "Go."));
        let pending = || {
            approvals::list(&gateway.rig.engine, true, None, 9)
                .unwrap()
                .pop()
        };
        eventually(|| pending().is_some());
        let early = stream.until(if api == CHAT || api == RESPONSES {
            ": waiting"
        } else {
            "ping"
        });
        assert!(!early.contains("pay"), "{early}");
        let id = pending().unwrap().approval.request_id;
        approvals::rule_on(&gateway.rig.engine, &id, ruling, "on-call").unwrap();
        let (seen, is_granted) = (Turn::read(&stream.rest()), ruling == Ruling::Approve);
        assert_eq!(
            (seen.calls.len(), seen.text.contains("blocked")),
            (usize::from(is_granted), !is_granted)
        );
        assert_eq!(
            gateway.receipts().pop().unwrap().decisions.len(),
            gateway.decisions().len()
        );
    }
}

#[test]
fn when_the_wait_ends_the_client_is_told_of_the_request_and_a_later_grant_holds() {
    let provider = provider(Turn::says("").calls("pay", r#"{"n":1}"#));
    let config = GatewayConfig {
        approval_wait: MOMENT,
        ..config(provider.url())
    };
    let gateway = Gateway::with(
        &policy(&["kind = 'RequireApproval'; tools = 'pay'"]),
        config,
        |it| it,
    );
    let turn = || Turn::read(&gateway.client.post(CHAT, ask(CHAT, false, "Go.")).text);
    let held = turn();
    let id = gateway.decisions().pop().unwrap().approval_id.unwrap();
    assert!(held.calls.is_empty() && held.text.contains(&id), "{held:?}");
    approvals::rule_on(&gateway.rig.engine, &id, Ruling::Approve, "on-call").unwrap();
    assert_eq!((turn().calls.len(), turn().calls.len()), (1, 0));
}

#[test]
fn a_rule_that_needs_the_whole_reply_gets_it_first() {
    struct Polite;
    impl Handler for Polite {
        fn discharge(
            &self,
            _: &Obligation,
            _: &Behavior,
            payload: Value,
        ) -> Result<Value, HandlerError> {
            Ok(json!({"response": payload["response"].as_str().unwrap().replace("Fool", "Friend")}))
        }
    }
    let provider = provider(Turn::says(&format!("Fool , it is {SSN}")).calls("look", r#"{"n":1}"#));
    let rewrite = policy(&["kind = 'RewriteResponse'; criterion = 'polite'"]);
    let with_handler = |it: Engine| it.with_handler(ObligationType::RewriteResponse, Polite);
    let rewriting = Gateway::with(&rewrite, config(provider.url()), with_handler);
    let blocking = Gateway::new(&policy(&["kind = 'BlockPII'"]), provider.url());
    for (api, is_streamed) in each_way() {
        let reply = rewriting
            .client
            .post(api, ask(api, is_streamed, "Go."))
            .text;
        assert!(
            Turn::read(&reply).text.starts_with("Friend") && !reply.contains("Foo"),
            "{reply}"
        );
        let reply = blocking.client.post(api, ask(api, is_streamed, "Go."));
        assert_eq!(reply.status, if is_streamed { 200 } else { 403 });
        assert!(
            reply.text.contains("pii_in_output") && Turn::read(&reply.text) == Turn::default(),
            "{reply:?}"
        );
    }
    assert_eq!(blocking.receipts().len(), 6);
}

#[test]
fn a_stream_is_counted_though_its_client_did_not_ask() {
    let provider = provider(Turn::says("Hi"));
    let count = "kind = 'Block'; phase = 'post'; when = 'payload.usage.total_tokens != 15'";
    let gateway = Gateway::new(&policy(&[count]), provider.url());
    for (api, is_streamed) in each_way() {
        let reply = gateway.client.post(api, ask(api, is_streamed, "Go.")).text;
        assert_eq!(Turn::read(&reply).text, "Hi");
        let is_added = api == CHAT && is_streamed;
        assert_eq!(
            (
                heard(&provider).contains("include_usage"),
                reply.contains("usage")
            ),
            (is_added, !is_added)
        );
    }
}
