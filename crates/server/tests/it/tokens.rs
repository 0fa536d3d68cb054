use engine::tokens::{self, Role};

use crate::rig::{Rig, call};

#[test]
fn only_the_routes_that_say_so_answer_without_a_good_token() {
    let rig = Rig::new();
    let callers = [
        rig.client(""),
        rig.client("query:read,admin:read"),
        Rig::new().operator(),
    ];
    let callers = callers.map(|caller| rig.client(&caller.token));
    let document = callers[0].get("/openapi.json").json(200);
    let mut open = Vec::new();
    for (path, methods) in document["paths"].as_object().unwrap() {
        for (method, operation) in methods.as_object().unwrap() {
            let is_open = operation.get("security").is_some();
            open.extend(is_open.then_some(path.as_str()));
            for caller in &callers {
                let reply = caller.send(&method.to_uppercase(), &path.replace(['{', '}'], ""), "");
                assert_eq!(
                    reply.status,
                    if is_open { 200 } else { 401 },
                    "{method} {path}"
                );
            }
        }
    }
    open.sort_unstable();
    assert_eq!(
        open.join(" "),
        "/.well-known/jwks.json /health /healthz /openapi.json /readyz /v1/receipts/signing-keys /v1/version"
    );
}

#[test]
fn a_revocation_holds_from_the_next_request() {
    let rig = Rig::new();
    let (first, second) = (rig.agent("bot", ""), rig.agent("bot", ""));
    let _ = (first.judge("search"), second.judge("search"));

    let id = tokens::authenticate(&rig.engine, &first.token)
        .unwrap()
        .unwrap()
        .id;
    assert_eq!(tokens::revoke(&rig.engine, &id, "owner").unwrap().len(), 1);
    first
        .post("/v1/decisions", call("search"))
        .refused(401, "unauthenticated");
    second.judge("search");

    tokens::revoke(&rig.engine, "bot", "owner").unwrap();
    second
        .post("/v1/decisions", call("search"))
        .refused(401, "unauthenticated");
    assert_eq!(
        tokens::revoke(&rig.engine, "bot", "owner")
            .unwrap_err()
            .code(),
        "token_not_found"
    );
}

#[test]
fn the_home_never_holds_a_token_and_its_id_opens_nothing() {
    let rig = Rig::new();
    let bot = rig.agent("bot", "");
    bot.judge("search");
    let id = &tokens::list(&rig.engine).unwrap()[0].id;
    rig.client(id)
        .get("/v1/audit")
        .refused(401, "unauthenticated");
    assert!(!rig.home_holds(bot.token.trim_start_matches("cjt_")));
}

#[test]
fn a_name_cannot_pass_for_another_holder() {
    let rig = Rig::new();
    rig.operator();
    let refusal = |name| {
        tokens::create(&rig.engine, name, Role::Agent, &[])
            .unwrap_err()
            .code()
    };
    assert_eq!(refusal("on-call"), "name_taken");
    for name in ["", "operator", "two words", "<EMAIL>#00", "a\nb"] {
        assert_eq!(refusal(name), "bad_name");
    }
}

#[test]
fn metrics_need_their_scope() {
    let rig = Rig::new();
    rig.agent("bot", "")
        .get("/metrics")
        .refused(403, "missing_scope");
    let scraper = rig.agent("scraper", "metrics:read");
    assert_eq!(scraper.get("/metrics").status, 200);
    scraper.get("/v1/context").refused(403, "MISSING_SCOPE");
}
