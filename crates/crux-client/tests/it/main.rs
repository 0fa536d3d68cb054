//! The client against loopback daemons, old and new.
#![cfg(test)]

use std::time::Duration;

use crux_client::{Client, Draft, Error, NewFact};
use testkit::daemon::{Settings, TOKEN};
use testkit::{Daemon, Response, Server};

fn client(daemon: &Daemon) -> Client {
    Client::new(daemon.url(), Some(TOKEN)).unwrap()
}

fn put(client: &Client, entity: &str, key: &str, value: &str) -> Result<String, Error> {
    client.put_fact(&NewFact {
        entity,
        key,
        value,
        source_receipt: None,
    })
}

fn draft(provider: &str) -> Draft<'_> {
    Draft {
        invocation_id: "i",
        prompt_hash: "sha256:00",
        provider,
        ..Draft::default()
    }
}

fn mint_against(response: Response) -> Error {
    let server = Server::scripted([response]);
    let client = Client::new(server.url(), Some(TOKEN)).unwrap();
    client
        .with_timeout(Duration::from_secs(1))
        .mint(&draft("p"))
        .unwrap_err()
}

#[test]
fn any_entity_name_survives_the_trip() {
    let daemon = Daemon::start();
    let client = client(&daemon);
    for entity in ["repo:a/b?c=d#e", "100%25 + é&x=1", "..", "a\r\nb"] {
        put(&client, entity, "k", "old").unwrap();
        let id = put(&client, entity, "k", "new").unwrap();
        let facts = client.facts(entity).unwrap();
        let versions: Vec<_> = facts
            .iter()
            .map(|fact| (fact.version, &*fact.value))
            .collect();
        assert_eq!(versions, [(1, "old"), (2, "new")]);

        let context = client.context(entity, None, 400).unwrap();
        assert_eq!(context.items.len(), 1);
        assert_eq!(context.items[0].id, id);
        assert_eq!(context.items[0].text, format!("{entity} · k: new"));
    }
}

#[test]
fn context_walks_facts_then_items_and_reports_truncation() {
    let bundle = r#"{"budget":{"dropped":[{"kind":"facts","count":2}]},"sections":[
        {"items":[{"id":"s","text":"saved"}],"facts":[{"fact_id":"f","entity":"e","key":"k","value":"v"}]}]}"#;
    let server = Server::scripted([Response::json(200, bundle)]);
    let context = Client::new(server.url(), None)
        .unwrap()
        .context("e", Some("a b"), 7)
        .unwrap();
    let texts: Vec<_> = context.items.iter().map(|item| &item.text).collect();
    assert_eq!(texts, ["e · k: v", "saved"]);
    assert!(context.truncated);
    assert_eq!(
        server.requests()[0].target,
        "/v1/context?entity=e&token_budget=7&query=a%20b"
    );
}

#[test]
fn errors_name_the_flag_the_scope_or_the_passport() {
    let daemon = Daemon::with(Settings {
        context_surface: false,
        stream_receipts: false,
        ..Settings::default()
    });
    let message = client(&daemon)
        .context("e", None, 1)
        .unwrap_err()
        .to_string();
    assert!(message.contains("CORECRUXD_CONTEXT_SURFACE"), "{message}");
    let message = client(&daemon).mint(&draft("p")).unwrap_err().to_string();
    assert!(message.contains("CORECRUXD_STREAM_RECEIPTS"), "{message}");

    let reader = Client::new(daemon.url(), Some("query:read")).unwrap();
    let message = put(&reader, "e", "k", "v").unwrap_err().to_string();
    assert!(
        message.contains("lacks the scope facts:write or admin:write"),
        "{message}"
    );
    let stranger = Client::new(daemon.url(), None).unwrap();
    assert_eq!(
        stranger.facts("e").unwrap_err().code(),
        "daemon_unauthenticated"
    );

    daemon.change(|settings| settings.passport = Some(("ci-bot".into(), false)));
    assert_eq!(
        put(&client(&daemon), "e", "k", "v").unwrap_err().code(),
        "passport_refused"
    );
}

#[test]
fn a_fact_that_the_daemon_hides_is_an_error() {
    let daemon = Daemon::start();
    assert_eq!(
        put(&client(&daemon), "github::x", "k", "v")
            .unwrap_err()
            .code(),
        "fact_hidden"
    );
}

#[test]
fn every_kind_of_bad_reply_has_a_code() {
    for (response, code) in [
        (
            Response::problem(409, "RECEIPT_ID_CONFLICT", ""),
            "receipt_id_conflict",
        ),
        (
            Response::problem(409, "RECEIPT_ID_AMBIGUOUS", ""),
            "receipt_id_ambiguous",
        ),
        (
            Response::problem(422, "RESERVED_OBSERVATION_KIND", ""),
            "reserved_observation_kind",
        ),
        (
            Response::text(302, "").header("location", "/elsewhere"),
            "daemon_refused",
        ),
        (Response::html(200), "daemon_bad_reply"),
        (Response::json(201, "{}"), "daemon_bad_reply"),
        (
            Response::json(201, r#"{"receipt_id":" "}"#),
            "daemon_bad_reply",
        ),
        (Response::close(), "daemon_unreachable"),
        (
            Response::json(201, "{      }").drip(Duration::from_millis(300)),
            "daemon_unreachable",
        ),
    ] {
        assert_eq!(mint_against(response).code(), code);
    }
}

#[test]
fn a_plain_text_refusal_is_shown_without_the_token_or_control_characters() {
    let error = mint_against(Response::text(415, format!("no \x1b[2J{TOKEN}\n")));
    assert_eq!(error.problem().unwrap().detail, "no [2J[redacted]");
    let client = Client::new("http://localhost:1", Some(TOKEN)).unwrap();
    assert!(!format!("{client:?}").contains(TOKEN));
}

#[test]
fn an_old_daemon_reports_no_flags_and_gives_its_key_only_to_an_admin() {
    let new = Daemon::start();
    assert_eq!(client(&new).version().unwrap().stream_receipts, Some(true));
    let key = Client::new(new.url(), None).unwrap().signing_key().unwrap();
    assert_eq!(const_hex::encode(key), new.public_key().to_hex());

    let old = Daemon::with(Settings {
        old: true,
        ..Settings::default()
    });
    assert_eq!(client(&old).version().unwrap().stream_receipts, None);
    assert!(
        client(&old)
            .signing_key()
            .unwrap_err()
            .to_string()
            .contains("admin:read")
    );
    assert_eq!(
        Client::new(old.url(), Some("admin:read"))
            .unwrap()
            .signing_key()
            .unwrap(),
        key
    );
}

#[test]
fn verification_knows_only_minted_receipts() {
    let daemon = Daemon::start();
    let client = client(&daemon);
    let id = client.mint(&draft("p")).unwrap();
    assert!(client.verification(&id, "local").unwrap().unwrap().valid);
    assert_eq!(client.verification("r_none", "local").unwrap(), None);
}

#[test]
fn old_receipts_are_reached_by_log_or_provider_or_the_gap_is_reported() {
    let daemon = Daemon::start();
    let client = client(&daemon);
    let common = client.mint(&draft("typesafe")).unwrap();
    let rare = client.mint(&draft("rare")).unwrap();
    daemon.pad(2500);
    let late = client.mint(&draft("typesafe")).unwrap();
    daemon.pad(1000);

    let found = client.find_receipts(&[&common, &rare, &late]).unwrap();
    assert_eq!(
        found.claims.values().map(Vec::len).collect::<Vec<_>>(),
        [1, 1, 1]
    );
    assert_eq!(found.gap, None);

    daemon.change(|settings| settings.passport = Some(("ci-bot".into(), true)));
    let found = client.find_receipts(&[&common, &rare]).unwrap();
    assert_eq!(found.claims.keys().collect::<Vec<_>>(), [&rare]);
    let gap = found.gap.unwrap();
    assert_eq!((gap.searched, gap.total), (1001, 3503));
}
