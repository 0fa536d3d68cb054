use canon_hash::{Value, json};

use crate::rig::{COOKBOOK, Client, Reply, Rig, each, text};

fn put(client: &Client, entity: &str, key: &str, value: &str) -> Reply {
    client.send(
        "PUT",
        "/v1/facts",
        json!({"entity": entity, "key": key, "value": value}),
    )
}

fn mint(client: &Client, more: Value) -> Reply {
    let mut draft =
        json!({"kind": "model_invocation", "invocation_id": "i1", "prompt_hash": "sha256:00"});
    draft
        .as_object_mut()
        .unwrap()
        .extend(more.as_object().unwrap().clone());
    client.post("/v1/mediation/receipts", draft)
}

fn receipt_ids(listing: &Value) -> Value {
    each(&each(&listing["observations"], "payload"), "receipt_id")
}

#[test]
fn each_route_needs_the_cookbooks_scope() {
    let rig = Rig::new();
    for (method, path, scope) in [
        ("PUT", "/v1/facts", "facts:write"),
        ("PUT", "/v1/facts/bulk", "facts:write"),
        ("POST", "/v1/mediation/receipts", "facts:write"),
        ("POST", "/v1/mediation/receipts", "sessions:write"),
        ("GET", "/v1/context", "query:read"),
        ("POST", "/v1/context", "query:read"),
        ("GET", "/v1/facts", "query:read"),
        ("GET", "/v1/facts/f_1", "query:read"),
        ("GET", "/v1/facts/entity/e", "query:read"),
        ("GET", "/v1/observations/aggregate", "query:read"),
        ("GET", "/v1/sessions/s/observations", "query:read"),
        ("GET", "/v1/receipts/r_1", "receipts:read"),
        ("GET", "/v1/receipts/r_1/verification", "receipts:read"),
    ] {
        let others: Vec<_> = COOKBOOK.split(',').filter(|it| *it != scope).collect();
        let reply = rig.agent("bot", &others.join(",")).send(method, path, "");
        reply.refused(403, "MISSING_SCOPE");
        assert_eq!(reply.json(403)["missingScopes"], json!([scope]));
    }
}

#[test]
fn facts_are_versioned_and_only_the_current_ones_that_fit_are_context() {
    let rig = Rig::new();
    let bot = rig.agent("bot", COOKBOOK);
    let old = put(&bot, "repo:a/b", "rule", "old").json(201);
    let new = put(&bot, "repo:a/b", "rule", "No pipes.").json(201);
    assert_eq!(
        json!([&new["version"], &new["supersedes"], &new["tokens"]]),
        json!([2, &old["fact_id"], 3])
    );
    put(&bot, "repo:a/b", "long", &"x".repeat(400)).json(201);

    let first = bot
        .get(&format!("/v1/facts/{}", text(&old["fact_id"])))
        .json(200);
    assert_eq!(first["superseded_by"], new["fact_id"]);
    for entity in ["repo:a/b", "repo%3Aa%2Fb"] {
        let listed = bot.get(&format!("/v1/facts/entity/{entity}")).json(200);
        assert_eq!(each(&listed["facts"], "version"), json!([1, 2, 1]));
    }
    let bundle = bot
        .get("/v1/context?entity=repo:a/b&token_budget=50")
        .json(200);
    assert_eq!(
        each(&bundle["sections"][0]["facts"], "value"),
        json!(["No pipes."])
    );
    assert_eq!(
        bundle["budget"]["dropped"],
        json!([{"kind": "facts", "count": 1, "reason": "budget"}])
    );
    assert_eq!(
        bot.get("/v1/context?entity=none").json(200)["sections"],
        json!([])
    );

    let found = |query: &str| {
        each(
            &bot.get(&format!("/v1/facts?{query}")).json(200)["facts"],
            "value",
        )
    };
    assert_eq!(found("query=PIPES+nothing"), json!(["No pipes."]));
    assert_eq!(
        found("entity=repo:a/b&query=rule&token_budget=3"),
        json!(["No pipes."])
    );
    bot.get("/v1/facts?entity_prefix=repo")
        .refused(400, "UNSUPPORTED");
}

#[test]
fn a_bulk_write_with_one_bad_fact_stores_none() {
    let rig = Rig::new();
    let bot = rig.agent("bot", COOKBOOK);
    let good = json!({"entity": "e", "key": "k", "value": "v"});
    let bad = [
        json!({"entity": "e", "key": " ", "value": "v"}),
        json!({"entity": "e", "key": "k", "value": "v", "private": true}),
        json!({"entity": "e", "key": "k"}),
    ];
    for bad in bad {
        assert_eq!(
            bot.send("PUT", "/v1/facts/bulk", json!([&good, bad]))
                .status,
            400
        );
    }
    assert_eq!(
        bot.get("/v1/facts/entity/e").json(200),
        json!({"facts": []})
    );
}

#[test]
fn one_agents_history_is_closed_to_another_with_the_same_scopes() {
    let rig = Rig::new();
    let (bot, other, operator) = (
        rig.agent("bot", COOKBOOK),
        rig.agent("other", COOKBOOK),
        rig.operator(),
    );
    let receipt = &mint(&bot, json!({})).json(201)["receipt_id"];
    for entity in ["jev:shared", "__jev__::shared"] {
        let fact = put(&bot, entity, "k", "private words").json(201);
        let reads = [
            format!("/v1/facts/{}", text(&fact["fact_id"])),
            format!("/v1/facts/entity/{entity}"),
            format!("/v1/facts?entity={entity}"),
        ];
        for path in &reads {
            let sees = [&bot, &operator, &other]
                .map(|client| client.get(path).text.contains("private words"));
            assert_eq!(sees, [true, true, false], "{path}");
        }
        for path in [
            format!("/v1/context?entity=+{entity}"),
            "/v1/context?query=private".into(),
            "/v1/facts".into(),
        ] {
            assert!(
                !other
                    .get(&path)
                    .json(200)
                    .to_string()
                    .contains("private words"),
                "{path}"
            );
        }

        put(&other, entity, "k", "edited").refused(403, "NOT_YOURS");
        let framed =
            json!({"entity": entity, "key": "new", "value": "v", "source_receipt": receipt});
        other
            .send("PUT", "/v1/facts", framed)
            .refused(403, "NOT_YOURS");
        put(&other, entity, "its own", "v").json(201);
    }
}

#[test]
fn a_draft_is_signed_in_the_tokens_name_with_nothing_else_that_it_holds() {
    let rig = Rig::new();
    let bot = rig.agent("bot", COOKBOOK);
    let claims = json!({"actor_passport": "admin", "outcome": "allow", "model": "m", "temperature": 1, "seed": -3, "output_hash": null});
    let minted = mint(&bot, claims).json(201);
    let id = text(&minted["receipt_id"]);
    let body = Value::from(audit::entry(&rig.engine, id).unwrap().fields);
    let seen = [
        "actor_passport",
        "outcome",
        "model_id",
        "temperature",
        "seed",
        "provider",
    ]
    .map(|name| &body[name]);
    assert_eq!(json!(seen), json!(["bot", null, "m", 1.0, -3, "unknown"]));

    let report = bot
        .get(&format!("/v1/receipts/{id}/verification?tenant_id=local"))
        .json(200);
    assert_eq!(
        json!([
            &report["error_code"],
            &report["binding"]["chain_position_checked"]
        ]),
        json!(["OK", true])
    );
    assert_eq!(
        minted["body_hash"],
        format!("blake3:{}", text(&report["payload_hash"]))
    );
    assert_eq!(
        bot.get(&format!("/v1/receipts/{id}/verification?tenant_id=acme"))
            .status,
        404
    );
}

#[test]
fn an_altered_receipt_is_not_vouched_for() {
    let rig = Rig::new();
    let bot = rig.agent("bot", COOKBOOK);
    mint(&bot, json!({"receipt_id": "r_1"})).json(201);
    let ledger = rusqlite::Connection::open(rig.engine.home().ledger()).unwrap();
    let mut body: Vec<u8> = ledger
        .query_row("SELECT body FROM records WHERE id = 'r_1'", [], |row| {
            row.get(0)
        })
        .unwrap();
    *body.last_mut().unwrap() ^= 1;
    ledger
        .execute("UPDATE records SET body = ?1 WHERE id = 'r_1'", [body])
        .unwrap();
    let report = bot.get("/v1/receipts/r_1/verification").json(200);
    assert_eq!(
        json!([&report["signature_valid"], &report["error_code"]]),
        json!([false, "SIG_INVALID"])
    );
}

#[test]
fn nothing_private_is_minted_into_the_log() {
    let rig = Rig::new();
    let bot = rig.agent("bot", COOKBOOK);
    let fields = "receipt_id invocation_id provider model model_id prompt_hash retrieval_set_hash \
        output_hash output_digest started_at created_at completed_at ended_at";
    for field in fields.split(' ') {
        let refusal = mint(&bot, json!({field: "219-09-9999"})).json(400);
        let detail = text(&refusal["detail"]);
        assert!(
            detail.starts_with(field) && detail.contains("PII"),
            "{detail}"
        );
        assert!(!detail.contains("9999"));
    }
    mint(&bot, json!({"receipt_id": "r:10.0.0.5"})).json(400);
    // A session's id is masked instead, as on a Decision.
    mint(&bot, json!({"session_id": "219-09-9999"})).json(201);
    let listing = bot.get("/v1/observations/aggregate").json(200);
    assert_eq!(listing["matched"], 1_u64);
    assert!(!listing.to_string().contains("219-09-9999"));
    // An answer is not lost because the provider's id for it looks like an address.
    let unsure = json!({"provider_request_id": "a1@gateway.example.com", "model_version": "v 219-09-9999",
        "provider": "4111111111111111", "model_id": "projects/4111111111111111/m"});
    let minted = mint(&bot, unsure).json(201);
    let signed = audit::entry(&rig.engine, text(&minted["receipt_id"])).unwrap();
    let signed = Value::from(signed.fields);
    assert_eq!(
        [
            "provider_request_id",
            "model_version",
            "provider",
            "model_id"
        ]
        .map(|it| text(&signed[it])),
        ["<EMAIL>", "v <SSN>", "<CARD>", "projects/<CARD>/m"]
    );
}

#[test]
fn only_a_small_new_model_receipt_can_be_minted() {
    let rig = Rig::new();
    let bot = rig.agent("bot", COOKBOOK);
    let decision = bot.judge("delete");
    for kind in ["govern_decision", "approval_grant", "key_rotation", "note"] {
        mint(&bot, json!({"kind": kind})).refused(422, "UNKNOWN_KIND");
        bot.post("/v1/sessions/s/observations", json!({"kind": kind}))
            .refused(422, "RESERVED_OBSERVATION_KIND");
    }
    mint(&bot, json!({"receipt_id": &decision["receipt_id"]})).refused(409, "RECEIPT_ID_CONFLICT");
    for bad in [
        json!({"provider": "p".repeat(257)}),
        json!({"session_id": "a\u{1b}[2J"}),
        json!({"receipt_id": "../r"}),
        json!({"prompt_hash": " "}),
        json!({"invocation_id": null}),
        json!({"seed": "1"}),
    ] {
        assert_eq!(mint(&bot, bad.clone()).status, 400, "{bad}");
    }
    assert_eq!(rig.records(), 1);
}

#[test]
fn listings_hold_the_callers_own_receipts_and_a_lookup_reaches_past_them() {
    let rig = Rig::new();
    let (bot, other) = (rig.agent("bot", COOKBOOK), rig.agent("other", COOKBOOK));
    mint(
        &bot,
        json!({"receipt_id": "r_1", "provider": "p", "session_id": "s"}),
    )
    .json(201);
    mint(&other, json!({"receipt_id": "r_2", "provider": "p"})).json(201);
    mint(&bot, json!({"receipt_id": "r_3"})).json(201);
    bot.judge("search");

    let listed = |client: &Client, query: &str| {
        let listing = client
            .get(&format!("/v1/observations/aggregate?{query}"))
            .json(200);
        json!([receipt_ids(&listing), &listing["matched"]])
    };
    assert_eq!(
        listed(&bot, "kind=model_invocation&limit=1"),
        json!([["r_3"], 2])
    );
    assert_eq!(listed(&bot, "provider=p"), json!([["r_1"], 1]));
    assert_eq!(listed(&bot, "session_id=mediation::s"), json!([["r_1"], 1]));
    assert_eq!(listed(&bot, "kind=note"), json!([[], 0]));
    assert_eq!(listed(&other, "kind=govern_decision"), json!([[], 0]));
    assert_eq!(
        listed(&rig.operator(), "provider=p&limit=1"),
        json!([["r_2"], 2])
    );

    let chains = &bot.get("/v1/observations/aggregate").json(200)["chains"];
    let log = chains.as_object().unwrap().keys().next().unwrap();
    let oldest = bot
        .get(&format!("/v1/sessions/{log}/observations"))
        .json(200);
    assert_eq!(receipt_ids(&oldest), json!(["r_1", "r_3"]));
    assert_eq!(
        bot.get("/v1/receipts/r_1?tenant_id=local").json(200),
        oldest["observations"][0]
    );
}

#[test]
fn after_a_rotation_the_new_key_comes_first_and_old_receipts_still_verify() {
    let rig = Rig::new();
    let bot = rig.agent("bot", COOKBOOK);
    let old = mint(&bot, json!({"receipt_id": "r_1"})).json(201);
    rig.engine.rotate_keys("on-call").unwrap();
    let new = mint(&bot, json!({})).json(201);
    let keys = bot.get("/v1/receipts/signing-keys").json(200);
    assert_eq!(
        each(&keys["keys"], "keyId"),
        json!([&new["signed_by"], &old["signed_by"]])
    );
    assert_eq!(
        bot.get("/v1/receipts/r_1/verification").json(200)["error_code"],
        "OK"
    );
}
