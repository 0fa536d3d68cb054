use testkit::model::APIS;

use super::*;
use crate::rig::{SSN, eventually};

/// The stream of a turn up to the end of its tool call, which a hasty gateway would deliver.
fn unfinished(api: &str) -> String {
    let events = Turn::says("Early words ")
        .calls("wipe", "{}")
        .events(api, || 99);
    let last = |it: &String| {
        ["\"tool_calls\"}", "response.completed", "message_delta"]
            .iter()
            .any(|end| it.contains(end))
    };
    events.into_iter().take_while(|it| !last(it)).collect()
}

fn status(gateway: &Gateway) -> String {
    eventually(|| !gateway.receipts().is_empty());
    gateway.receipts().pop().unwrap().status.unwrap()
}

#[test]
fn a_stream_that_fails_gives_an_error_a_record_and_no_call() {
    let error = format!(
        "data: {}\n\n",
        json!({"type": "error", "error": {"message": format!("upstream_error {SSN} {KEY}")}})
    );
    for api in APIS {
        for (fault, code) in [
            ("stalls", "upstream_timeout"),
            ("drips", "upstream_timeout"),
            ("never ends", "reply_too_large"),
            ("breaks off", "upstream_broke_off"),
            ("data: {\"cut\n\n", "upstream_unreadable"),
            (&error, "upstream_error"),
        ] {
            let Puppet { url, say, closed } = Puppet::new();
            let mut config = GatewayConfig {
                reply_bytes: 1 << 16,
                ..config(&url)
            };
            match fault {
                "stalls" => config.silence = 4 * MOMENT,
                "drips" => config.reply_time = 4 * MOMENT,
                _ => {}
            }
            let gateway = Gateway::with(&policy(&[]), config, |it| it);
            say.send(unfinished(api)).unwrap();
            let stream = gateway.open(api, &ask(api, true, "Go."));
            match fault {
                "stalls" => {}
                "drips" => {
                    while closed.recv_timeout(MOMENT / 5).is_err() && gateway.receipts().is_empty()
                    {
                        say.send(": still here\n\n".into()).unwrap();
                    }
                }
                "never ends" => say.send(format!("data: {}", "x".repeat(1 << 17))).unwrap(),
                "breaks off" => drop(say),
                event => say.send(event.into()).unwrap(),
            }
            let reply = stream.rest();
            assert!(
                reply.contains(code) && reply.contains("\"error\""),
                "{fault}: {reply}"
            );
            assert!(
                ["wipe", SSN, KEY].iter().all(|it| !reply.contains(it)),
                "{fault}: {reply}"
            );
            assert_eq!(status(&gateway), code);
            assert_eq!(gateway.outline().pop().unwrap(), "LLM_CALL post allow");
        }
    }
}

#[test]
fn a_call_that_may_have_been_billed_is_sent_once_and_the_client_is_told_not_to_repeat_it() {
    for (response, code) in [
        (Response::close(), "upstream_broke_off"),
        (Response::stall(), "upstream_timeout"),
        (Response::flood(), "reply_too_large"),
        (Response::html(200), "upstream_unreadable"),
        (Response::json(200, "{}"), "upstream_unreadable"),
        (
            Response::text(307, "").header("location", "/v1/elsewhere"),
            "upstream_redirect",
        ),
    ] {
        let provider = Server::scripted([response]);
        let silence = if code == "upstream_timeout" {
            4 * MOMENT
        } else {
            PATIENCE
        };
        let config = GatewayConfig {
            reply_bytes: 1 << 16,
            silence,
            ..config(provider.url())
        };
        let gateway = Gateway::with(&policy(&[]), config, |it| it);
        let reply = gateway.open(CHAT, &ask(CHAT, false, "Go.")).rest();
        assert!(
            reply.contains(code) && reply.contains("x-should-retry: false"),
            "{reply}"
        );
        eventually(|| provider.requests().len() == 1);
        assert_eq!(status(&gateway), code);
    }
}

#[test]
fn a_providers_error_passes_through_masked() {
    let error = |text: &str| json!({"error": {"message": text, "code": "slow_down"}});
    let provider = Server::scripted([
        Response::json(429, error(&format!("Not {SSN} with {KEY}")))
            .header("retry-after", "7")
            .header("x-request-id", KEY),
        Response::json(401, error("Incorrect API key: a-key***hape")),
        Response::text(503, format!("<p>{KEY}</p>")),
    ]);
    let gateway = Gateway::new(&policy(&[]), provider.url());
    let masked = error("Not <SSN> with <SECRET>").to_string();
    for (code, words) in [
        (429, ["retry-after: 7", &masked]),
        (401, ["upstream_key_refused"; 2]),
        (503, ["api_error"; 2]),
    ] {
        let reply = gateway.open(CHAT, &ask(CHAT, true, "Go.")).rest();
        assert!(
            reply.starts_with(&format!("HTTP/1.0 {code}"))
                && words.iter().all(|it| reply.contains(it)),
            "{reply}"
        );
        assert!(
            !reply.contains("a-key") && !reply.contains("x-should-retry"),
            "{reply}"
        );
        assert_eq!(status(&gateway), format!("http_{code}"));
    }
    assert!(!gateway.rig.home_holds(KEY));
}

#[test]
fn a_client_that_leaves_cancels_its_call_and_that_is_recorded() {
    let puppet = Puppet::new();
    let gateway = Gateway::new(&policy(&[]), &puppet.url);
    let mut stream = gateway.open(CHAT, &ask(CHAT, true, "Go."));
    puppet.say.send(unfinished(CHAT)).unwrap();
    stream.until("Early");
    drop(stream);
    puppet.closed.recv_timeout(PATIENCE).unwrap();
    assert_eq!(status(&gateway), "cancelled");

    let provider = Server::scripted([Response::stall()]);
    let gateway = Gateway::new(&policy(&[]), provider.url());
    let waiting = gateway.open(CHAT, &ask(CHAT, false, "Go."));
    eventually(|| provider.requests().len() == 1);
    drop(waiting);
    assert_eq!(status(&gateway), "cancelled");
}

#[test]
fn a_server_that_stops_ends_its_streams_with_an_error_and_a_receipt() {
    let puppet = Puppet::new();
    let limits = server::Limits {
        drain: Duration::from_secs(8),
        ..limits()
    };
    let config = Config {
        gateway: config(&puppet.url),
        limits,
        ..Config::default()
    };
    let rig = Rig::configured(Some(&policy(&[])), config, |it| it);
    let gateway = Gateway {
        client: rig.agent("bot", ""),
        rig,
    };
    let mut stream = gateway.open(CHAT, &ask(CHAT, true, "Go."));
    puppet.say.send(unfinished(CHAT)).unwrap();
    stream.until("Early");
    gateway.rig.stopper.stop();
    assert!(stream.rest().contains("server_stopped"));
    assert_eq!(status(&gateway), "server_stopped");
}
