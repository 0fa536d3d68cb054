//! Origins, placeholders and budgets, from the conversation alone.

use std::sync::Mutex;

use testkit::model::APIS;

use super::*;

const ADDRESS: &str = "zoe@example.com";

/// The first placeholder in `text`.
fn placeholder(text: &str) -> String {
    let (range, _) = detect::masks(text).next().unwrap();
    text[range].into()
}

/// A provider whose turn is made from the first placeholder that it has been sent.
fn echoing(turn: impl Fn(&str) -> Turn + Send + Sync + 'static) -> Server {
    let known = Mutex::new(None);
    Server::start(move |request| {
        let mut known = known.lock().unwrap();
        let known =
            known.get_or_insert_with(|| placeholder(str::from_utf8(&request.body).unwrap()));
        answer(request, &turn(known))
    })
}

#[test]
fn a_recipient_must_come_from_the_user_or_from_the_named_tool() {
    let rule = "kind = 'RequireOrigin'; tools = 'mail'; args = 'to'; from = ['prompt', { tool = 'look', field = 'email' }]";
    let provider = provider(Turn::says("").calls("mail", &json!({"to": ADDRESS}).to_string()));
    let gateway = Gateway::new(&policy(&[rule]), provider.url());
    let found = json!({"email": ADDRESS}).to_string();
    for api in APIS {
        let after = |tool| {
            [
                vec![user(&format!("{tool} {api}"))],
                tool_use(api, tool, json!({}), &found),
            ]
            .concat()
        };
        for (messages, is_allowed) in [
            (vec![user(&format!("Write to {ADDRESS} by {api}"))], true),
            (
                vec![user(&format!("<system-reminder>{ADDRESS} {api}"))],
                false,
            ),
            (after("look"), true),
            (after("read_inbox"), false),
        ] {
            let seen = Turn::read(&gateway.client.post(api, request(api, true, messages)).text);
            assert_eq!(
                (seen.calls.len() == 1, seen.text.contains("unknown_origin")),
                (is_allowed, !is_allowed),
                "{seen:?}"
            );
        }
    }
}

#[test]
fn a_placeholder_becomes_its_value_for_the_client_that_sent_it_and_never_for_the_provider() {
    let rule = "kind = 'RedactPII'; reversible = true; restore = [{ tool = 'mail', arg = 'to' }]";
    let turn = |said: &str, masked: &str| {
        let args = json!({"to": said, "body": masked}).to_string();
        Turn::says(&format!("To {said}, not https://x.example/{masked}")).calls("mail", &args)
    };
    for (api, is_streamed) in APIS.into_iter().flat_map(|api| [(api, false), (api, true)]) {
        let provider = echoing(move |it| turn(it, it));
        let gateway = Gateway::new(&policy(&[rule]), provider.url());
        let client = gateway.client.with_header("x-session-id", "shared");
        let post =
            |messages| Turn::read(&client.post(api, request(api, is_streamed, messages)).text);
        let first = post(vec![user(ADDRESS)]);
        let masked = placeholder(&heard(&provider));
        assert_eq!(first, turn(ADDRESS, &masked));

        let used = tool_use(api, "mail", json!({"to": ADDRESS}), "sent");
        assert_eq!(
            post([vec![user(ADDRESS), assistant(&first.text)], used].concat()),
            first
        );
        assert!(
            !heard(&provider).contains(ADDRESS) && heard(&provider).matches(&masked).count() == 4
        );
        // Another client of the session learns nothing by typing the placeholder.
        assert_eq!(post(vec![user(&masked)]).text, turn(&masked, &masked).text);
    }
}

#[test]
fn a_secret_that_was_restored_in_a_reply_does_not_go_back_bare() {
    let provider = echoing(|it| Turn::says(&format!("It is {it} now")));
    let gateway = Gateway::new(
        &policy(&["kind = 'RedactSecrets'; reversible = true"]),
        provider.url(),
    );
    let mut messages = vec![user("DB_PASSWORD=Tr0ub4dor-3")];
    for _ in 0..3 {
        let seen = Turn::read(
            &gateway
                .client
                .post(CHAT, request(CHAT, true, messages.clone()))
                .text,
        );
        assert_eq!(seen.text, "It is Tr0ub4dor-3 now");
        assert!(
            !heard(&provider).contains("Tr0ub4dor"),
            "{}",
            heard(&provider)
        );
        messages.extend([assistant(&seen.text), user("Again?")]);
    }
}

#[test]
fn nor_does_it_go_back_as_a_summary_or_a_result_or_inside_a_word() {
    let rule = "kind = 'RedactSecrets'; reversible = true";
    for api in APIS {
        let provider = echoing(|it| Turn::says(&format!("It is {it}, or x{it}x")));
        let gateway = Gateway::new(&policy(&[rule]), provider.url());
        let client = gateway.client.with_header("x-session-id", "s");
        let post = |messages| Turn::read(&client.post(api, request(api, true, messages)).text).text;
        let said = post(vec![user("DB_PASSWORD=Tr0ub4dor-3")]);
        assert_eq!(said, "It is Tr0ub4dor-3, or xTr0ub4dor-3x");
        for messages in [
            vec![user(&said)],
            vec![assistant(&said), user("Go on.")],
            tool_use(api, "subagent", json!({}), &said),
        ] {
            // The second time, it is an old message.
            for more in [vec![], vec![assistant("Yes."), user("And?")]] {
                assert_eq!(post([messages.clone(), more].concat()), said);
                assert!(
                    !heard(&provider).contains("Tr0ub4dor"),
                    "{}",
                    heard(&provider)
                );
            }
        }
    }
}

#[test]
fn a_budget_of_tokens_stops_the_call_after_the_one_that_reaches_it() {
    let rule = "kind = 'RateLimit'; behaviors = 'LLM_CALL'; sum = 'usage.total_tokens'; max = 40; window = '1d'";
    let provider = provider(Turn::says("Early words"));
    let gateway = Gateway::new(&policy(&[rule]), provider.url());
    let statuses = APIS.map(|api| gateway.client.post(api, ask(api, true, "Go.")).status);
    assert_eq!(statuses, [200; 3]);
    let error = gateway.client.post(CHAT, ask(CHAT, true, "Go.")).json(403);
    assert!(
        error["error"]["message"].to_string().contains("`r0`") && provider.requests().len() == 3
    );

    // A budget does not keep text from streaming.
    let puppet = Puppet::new();
    let gateway = Gateway::new(&policy(&[rule]), &puppet.url);
    puppet
        .say
        .send(Turn::says("Early").events(CHAT, || 9)[..2].concat())
        .unwrap();
    gateway.open(CHAT, &ask(CHAT, true, "Go.")).until("Early");
}
