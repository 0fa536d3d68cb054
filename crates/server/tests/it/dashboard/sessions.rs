use canon_hash::json;
use engine::tokens::{self, Role, Scope};

use super::site::{Browser, Site};

const PAGES: [&str; 13] = [
    "/approvals",
    "/approvals/x",
    "/decisions",
    "/decisions/x",
    "/decisions/x/proof",
    "/downloads/records.csv",
    "/downloads/bundle.jsonl",
    "/sessions",
    "/jev",
    "/search",
    "/what-if/x",
    "/what-if",
    "/passkeys",
];
const FORMS: [&str; 8] = [
    "/sign-out",
    "/approvals/x",
    "/approvals/x/challenge",
    "/what-if",
    "/passkeys",
    "/passkeys/challenge",
    "/passkeys/enrolment",
    "/passkeys/remove",
];

fn is_signed_in(browser: &Browser) -> bool {
    browser.get("/approvals").status == 200
}

#[test]
fn a_stranger_reaches_no_page_and_no_form() {
    let site = Site::start();
    for cookie in [
        "".into(),
        "crux_jev_session=".into(),
        format!("crux_jev_session={}", site.token),
    ] {
        let mut stranger = site.stranger();
        stranger.cookie = cookie;
        for path in PAGES {
            let expected = format!("/sign-in?next={}", path.replace('/', "%2F"));
            assert_eq!(stranger.get(path).header("location"), expected);
        }
        for path in FORMS {
            assert_eq!(stranger.post(path, &[]).refusal(), (401, "signed_out"));
        }
    }
}

#[test]
fn only_an_operators_token_signs_in() {
    let site = Site::start();
    let (agent, _) = tokens::create(&site.engine, "bot", Role::Agent, &[Scope::AdminRead]).unwrap();
    for token in [&agent, "", "guess"] {
        let reply = site.stranger().post("/sign-in", &[("token", token)]);
        assert_eq!((reply.status, reply.header("set-cookie")), (403, ""));
        reply.lacks(&agent);
    }
    let reply = site
        .stranger()
        .post("/sign-in", &[("token", &format!(" {}\r\n", site.token))]);
    let cookie = reply.header("set-cookie");
    assert!(cookie.ends_with("; HttpOnly; SameSite=Strict"), "{cookie}");
}

#[test]
fn sign_in_leads_back_only_to_this_site() {
    let site = Site::start();
    let after = |next| {
        let reply = site
            .stranger()
            .post("/sign-in", &[("token", &site.token), ("next", next)]);
        reply.header("location").to_owned()
    };
    assert_eq!(after("/decisions?agent=a%20b"), "/decisions?agent=a%20b");
    for next in [
        "",
        "//other.example",
        "/\\other.example",
        "https://other.example",
        "/a\r\nx: y",
    ] {
        assert_eq!(after(next), "/approvals");
    }
}

#[test]
fn a_session_ends_with_sign_out_its_token_or_its_time() {
    let site = Site::start();
    let (token, identity) = tokens::create(&site.engine, "relief", Role::Operator, &[]).unwrap();
    let browsers = [
        site.operator(),
        site.stranger().signed_in(&token),
        site.operator(),
    ];
    let standing = || browsers.each_ref().map(is_signed_in);
    assert_eq!(standing(), [true, true, true]);
    browsers[0].post("/sign-out", &[]);
    assert_eq!(standing(), [false, true, true]);
    tokens::revoke(&site.engine, &identity.id, "owner").unwrap();
    site.wait(12 * 3600 - 1);
    assert_eq!(standing(), [false, false, true]);
    site.wait(1);
    assert_eq!(standing(), [false, false, false]);
}

#[test]
fn a_session_begun_elsewhere_on_the_ledger_holds_and_outlasts_a_key_rotation() {
    let site = Site::start();
    let token = server::sessions::Credential::of_token(&site.engine, &site.token).unwrap();
    let secret = server::sessions::sign_in(&site.engine, &token.unwrap()).unwrap();
    site.engine.rotate_keys("owner").unwrap();
    let mut browser = site.stranger();
    browser.cookie = format!("theme=dark; crux_jev_session={secret}");
    assert!(is_signed_in(&browser));
}

#[test]
fn a_form_needs_this_sessions_token_and_this_origin() {
    let site = Site::start();
    let (operator, request) = (site.operator(), site.ask("refund", json!({})));
    let changed = |change: &dyn Fn(&mut Browser)| {
        let mut browser = operator.clone();
        change(&mut browser);
        browser
    };
    let forgeries = [
        (changed(&|it| it.csrf.clear()), "wrong_csrf_token"),
        (
            changed(&|it| it.csrf = site.operator().csrf),
            "wrong_csrf_token",
        ),
        (changed(&|it| it.origin.clear()), "wrong_origin"),
        (changed(&|it| it.origin = "null".into()), "wrong_origin"),
        (
            changed(&|it| it.origin = "http://localhost:1".into()),
            "wrong_origin",
        ),
    ];
    for (forger, code) in &forgeries {
        for path in FORMS.into_iter().chain([request.as_str()]) {
            assert_eq!(
                forger.post(path, &[("ruling", "approve")]).refusal(),
                (403, *code)
            );
        }
    }
    let sign_in = forgeries[4].0.post("/sign-in", &[("token", &site.token)]);
    assert_eq!(sign_in.refusal(), (403, "wrong_origin"));
    operator.get(&format!("{request}?ruling=approve&csrf={}", operator.csrf));
    assert_eq!(site.outcome("refund"), "escalate");
}

#[test]
fn by_default_only_loopback_names_are_answered() {
    let site = Site::start();
    let mut browser = site.operator();
    for (host, status) in [
        ("LOCALHOST:1", 200),
        ("127.0.0.1:9620", 200),
        ("[::1]", 200),
        ("rebound.example", 421),
        ("localhost.rebound.example", 421),
        ("127.0.0.1.rebound.example", 421),
        ("rebound.example@localhost", 421),
    ] {
        browser.host = host.into();
        assert_eq!(browser.get("/approvals").status, status, "{host}");
    }
    browser.host = "127.0.0.1".into();
    browser
        .get("/passkeys")
        .shows(&format!("{}/passkeys", browser.origin))
        .lacks("data-create");
}

#[test]
fn a_public_url_is_the_only_name_and_makes_the_cookie_secure() {
    let site = Site::at(Some("https://gate.example"));
    let reply = site.stranger().post("/sign-in", &[("token", &site.token)]);
    let cookie = reply.header("set-cookie");
    assert!(
        cookie.starts_with("__Host-") && cookie.ends_with("; Secure"),
        "{cookie}"
    );
    let mut browser = site.operator();
    for (host, status) in [
        ("localhost", 421),
        ("gate.example:8443", 421),
        ("gate.example:443", 200),
    ] {
        browser.host = host.into();
        assert_eq!(browser.get("/approvals").status, status, "{host}");
    }
    browser.origin = "http://gate.example".into();
    assert_eq!(
        browser.post("/sign-out", &[]).refusal(),
        (403, "wrong_origin")
    );
}

#[test]
fn every_reply_forbids_inline_script_framing_and_caching() {
    let site = Site::start();
    let operator = site.operator();
    for path in PAGES
        .into_iter()
        .chain(["/", "/sign-in", "/assets/icon.svg"])
    {
        let reply = operator.get(path);
        let policy = reply.header("content-security-policy");
        assert!(
            policy.starts_with("default-src 'none'") && policy.ends_with("frame-ancestors 'none'")
        );
        assert!(!policy.contains("unsafe"));
        assert_eq!(reply.header("cache-control"), "no-store");
    }
}
