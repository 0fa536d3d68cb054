use std::collections::BTreeMap;

use canon_hash::json;
use detect::Kinds;
use llm_wire::{Api, Reply, Request, Ruling};
use testkit::model::{APIS, Turn};

const SSN: &str = "219-09-9999";
const PLACEHOLDER: &str = "<EMAIL_k3f9x2ab>";

fn apis() -> impl Iterator<Item = (Api, &'static str)> {
    [Api::Chat, Api::Responses, Api::Messages]
        .into_iter()
        .zip(APIS)
}

fn reply(api: Api, masks: Option<Kinds>) -> Reply {
    let request = Request::parse(api, br#"{"model": "m"}"#).unwrap();
    let values = BTreeMap::from([(PLACEHOLDER.into(), "zoë@example.com".into())]);
    Reply::to(&request, masks, values)
}

/// Refuses `wipe`, changes the arguments of `mail`, and masks the text if it has not streamed.
fn finish(reply: Reply) -> String {
    let texts = reply.texts().map(|it| it.replace(SSN, "<SSN>")).collect();
    let rulings = reply.calls().map(|call| match call.tool.as_str() {
        "wipe" => Ruling::Refused("No.".into()),
        "mail" => Ruling::Allowed(json!({"body": "<SSN>"})),
        _ => Ruling::Allowed(call.args().unwrap().into()),
    });
    let rulings = rulings.collect();
    reply.finish(texts, rulings)
}

/// What the client has before the reply is judged, and in the end.
fn relay<'a>(mut reply: Reply, pieces: impl IntoIterator<Item = &'a [u8]>) -> (String, String) {
    let mut early = String::new();
    for piece in pieces {
        reply.read_stream(piece, &mut early).unwrap();
    }
    assert!(reply.is_whole());
    (early.clone(), early + &finish(reply))
}

fn turn() -> Turn {
    Turn::says(&format!("Né 😀 {SSN}, to {PLACEHOLDER} ok"))
        .calls("wipe", r#"{"path":"/é"}"#)
        .calls("mail", &format!(r#"{{"body":"{SSN}"}}"#))
        .calls("look", r#"{"n":1}"#)
}

fn expected() -> Turn {
    Turn::says("Né 😀 <SSN>, to zoë@example.com okNo.")
        .calls("mail", r#"{"body":"<SSN>"}"#)
        .calls("look", r#"{"n":1}"#)
}

#[test]
fn a_stream_that_is_cut_at_any_byte_gives_the_client_the_same_bytes() {
    let mut random = fastrand::Rng::with_seed(18);
    for ((api, path), ending) in apis().zip(["\r\n", "\n", "\r"]) {
        let stream = turn().events(path, || random.usize(12..32)).concat();
        let stream = format!("\u{feff}: hello\n\n{stream}")
            .replace('\n', ending)
            .into_bytes();
        let new = || reply(api, Some(Kinds::PII));
        let whole = relay(new(), [&stream[..]]);
        assert_eq!(Turn::read(&whole.1), expected(), "{api:?}");
        assert_eq!(relay(new(), stream.chunks(1)), whole);
        for cut in 0..stream.len() {
            let (first, second) = stream.split_at(cut);
            assert_eq!(
                relay(new(), [first, second]),
                whole,
                "{api:?}, cut at {cut}"
            );
        }
    }
}

#[test]
fn however_a_model_divides_its_turn_no_value_and_no_unjudged_call_gets_out() {
    let mut random = fastrand::Rng::with_seed(18);
    for (api, path) in apis() {
        for (largest, masks) in (1..40).flat_map(|it| [(it, Some(Kinds::PII)), (it, None)]) {
            let events = turn().events(path, || random.usize(1..=largest));
            let (early, all) = relay(reply(api, masks), events.iter().map(String::as_bytes));
            assert_eq!(Turn::read(&all), expected(), "{all}");
            assert!(!all.contains("219") && !all.contains("wipe"), "{all}");
            assert!(
                !early.contains("mail") && !early.contains("look"),
                "{early}"
            );
            assert_eq!(
                Turn::read(&early).text.starts_with("Né 😀 "),
                masks.is_some()
            );
        }
    }
}

#[test]
fn a_reply_that_is_not_streamed_gives_the_same() {
    for (api, path) in apis() {
        let mut reply = reply(api, Some(Kinds::PII));
        reply
            .read_body(turn().body(path).to_string().as_bytes())
            .unwrap();
        assert_eq!(
            (reply.id(), reply.model()),
            (Some("reply_1"), Some("m-2031"))
        );
        assert_eq!(reply.usage().unwrap()["total_tokens"], 15);
        assert_eq!(Turn::read(&finish(reply)), expected());
    }
}

#[test]
fn a_stream_that_ends_before_the_model_stops_is_not_whole() {
    for (api, path) in apis() {
        let (mut reply, events) = (reply(api, Some(Kinds::PII)), turn().events(path, || 5));
        let after_the_stop = if api == Api::Chat { 2 } else { 0 };
        for (left, event) in (0..events.len()).rev().zip(&events) {
            reply
                .read_stream(event.as_bytes(), &mut String::new())
                .unwrap();
            assert_eq!(reply.is_whole(), left <= after_the_stop, "{event}");
        }
    }
}

#[test]
fn with_every_call_refused_the_turn_ends() {
    for (api, path) in apis() {
        let stream = Turn::default()
            .calls("wipe", "{}")
            .events(path, || 9)
            .concat();
        let (_, all) = relay(reply(api, None), [stream.as_bytes()]);
        assert_eq!(Turn::read(&all), Turn::says("No."));
        assert!(
            ["tool_use", "tool_calls", "function_call"]
                .iter()
                .all(|it| !all.contains(it)),
            "{all}"
        );
    }
}

#[test]
fn a_call_is_found_wherever_a_provider_puts_it() {
    let function = |name| json!({"name": name, "arguments": "{}"});
    let chunk = |delta| json!({"choices": [{"delta": delta, "finish_reason": "stop"}]});
    let entry = |id, name| json!({"id": id, "type": "function", "function": function(name)});
    let item = json!({"type": "custom_tool_call", "call_id": "c", "name": "wipe", "input": "x"});
    let block = json!({"type": "tool_use", "id": "c", "name": "wipe", "input": {}});
    for (api, events) in [
        (
            Api::Chat,
            vec![chunk(json!({"function_call": function("wipe")}))],
        ),
        (
            Api::Chat,
            vec![chunk(
                json!({"tool_calls": [entry("a", "look"), entry("b", "wipe")]}),
            )],
        ),
        (
            Api::Responses,
            vec![json!({"type": "response.completed", "response": {"output": [&item]}})],
        ),
        (
            Api::Responses,
            vec![
                json!({"type": "response.output_item.done", "item": item}),
                json!({"type": "response.completed", "response": {}}),
            ],
        ),
        (
            Api::Messages,
            vec![
                json!({"type": "message_start", "message": {"content": [block]}}),
                json!({"type": "message_stop"}),
            ],
        ),
    ] {
        let stream = String::from_iter(events.iter().map(|it| format!("data: {it}\n\n")));
        let (_, all) = relay(reply(api, Some(Kinds::NONE)), [stream.as_bytes()]);
        assert!(all.contains("No.") && !all.contains("wipe"), "{all}");
    }
}

#[test]
fn tokens_do_not_repeat_a_text_that_was_masked() {
    let request = Request::parse(Api::Chat, br#"{"model": "m", "logprobs": true}"#).unwrap();
    for (text, has_tokens) in [(SSN, false), ("fine", true)] {
        let tokens = json!({"content": [{"token": text}]});
        let choice =
            json!({"delta": {"content": text}, "logprobs": tokens, "finish_reason": "stop"});
        let stream = format!("data: {}\n\n", json!({"choices": [choice]}));
        let reply = Reply::to(&request, Some(Kinds::PII), BTreeMap::new());
        let (_, all) = relay(reply, [stream.as_bytes()]);
        assert!(
            !all.contains(SSN) && all.contains("token") == has_tokens,
            "{all}"
        );
    }
}

#[test]
fn a_reply_of_endless_pieces_is_refused() {
    let mut reply = reply(Api::Chat, None);
    let refused = (1..20_000).find(|index: &u64| {
        let chunk = json!({"choices": [{"index": *index, "delta": {"content": "a"}}]});
        let event = format!("data: {chunk}\n\n");
        reply
            .read_stream(event.as_bytes(), &mut String::new())
            .is_err()
    });
    assert_eq!(refused, Some(10_001));
}
