//! The pages of the log. The browser step of `cargo xtask interop` covers how they look and link.

use canon_hash::json;
use decide::{LedgerStore, OfflineStub, Question, Request, Store};
use verdict::Behavior;

use super::site::{Browser, Reply, Site};

pub(super) fn what_if(browser: &Browser, policy: &str, records: &str) -> Reply {
    let sent = browser.post("/what-if", &[("policy", policy), ("records", records)]);
    match sent.header("location") {
        "" => sent,
        report => browser.get(report),
    }
}

fn rows(page: &Reply) -> usize {
    page.text.matches(r#"<tr class="record">"#).count()
}

/// The addresses of the links whose `href` follows `marker`.
fn links(page: &Reply, marker: &str) -> Vec<String> {
    let links = page.between(&format!("{marker} href=\""), "\"").into_iter();
    links.map(|link| link.replace("&#38;", "&")).collect()
}

fn sql(site: &Site, statement: &str) {
    let ledger = site.engine.home().path().join("ledger.db");
    let connection = rusqlite::Connection::open(ledger).unwrap();
    assert!(connection.execute(statement, []).unwrap() > 0);
}

#[test]
fn decisions_are_filtered_and_paged() {
    let site = Site::start();
    let operator = site.operator();
    site.outcome("drop");
    site.wait(7200);
    for _ in 0..51 {
        site.outcome("search");
    }
    for (query, expected) in [
        ("outcome=&agent=", 50),
        ("outcome=block", 1),
        ("tool=drop+&agent=%C2%A0bot%0A", 1),
        ("session=other", 0),
        ("agent=b%00t", 0),
        ("until=2027-01-15T09:00", 1),
        ("until=2027-01-15T10:00%2B02:00", 0),
        ("since=2027-01-15&tool=drop", 1),
        ("since=2027-01-16&until=2027-01-01", 0),
        ("since=0001-01-01&until=9999-01-01&tool=drop", 1),
        ("period=1h&tool=drop", 0),
        ("period=today&tool=drop", 1),
        ("phase=pre&tool=drop", 1),
        ("phase=post", 0),
        ("before=0", 0),
        ("after=18446744073709551615", 0),
    ] {
        let page = operator.get(&format!("/decisions?{query}"));
        assert_eq!((page.status, rows(&page)), (200, expected), "{query}");
    }
    let first = operator.get("/decisions?outcome=allow");
    first.shows("51 Decisions").lacks("Newer");
    let second = operator.get(&links(&first, r#"rel="next""#)[0]);
    second.shows("51–51 of 51").lacks("Older");
    let back = operator.get(&links(&second, r#"rel="prev""#)[0]);
    back.shows("1–50 of 51").lacks("Newer");
}

#[test]
fn a_session_whose_id_ends_in_a_space_is_not_taken_for_another() {
    let site = Site::start();
    for (session, tool) in [("s ", "padded"), ("s", "plain")] {
        let call = json!({"type": "TOOL_CALL", "agent_id": "bot", "session_id": session, "payload": {"tool": tool}});
        let call = Behavior::from_value(call).unwrap();
        site.engine.govern(&site.policy, &call).unwrap();
    }
    let operator = site.operator();
    for path in ["/sessions?id=s+", "/downloads/records.csv?session=s+"] {
        operator.get(path).shows("padded").lacks("plain");
    }
}

#[test]
fn each_bar_leads_to_as_many_decisions_as_it_counts() {
    let site = Site::start();
    for (agent, seconds) in [("bot", 200), ("bot", 9_000), ("other", 0), ("bot", 400_000)] {
        site.govern(agent, "search", json!({}));
        site.govern(agent, "drop", json!({}));
        site.wait(seconds);
    }
    let operator = site.operator();
    let ranges = "period=7d period=30d period=all since=2027-01-15T08:02&until=2027-01-15T10:31";
    for (range, total) in ranges.split(' ').zip([6, 6, 6, 2]) {
        let page = operator.get(&format!("/decisions?agent=bot&{range}"));
        let mut counted = 0;
        for bar in page.text.split("<a ").filter(|it| it.contains("<rect")) {
            let [_, link, _, title, ..] = Vec::from_iter(bar.split('"'))[..] else {
                panic!("{bar}");
            };
            let count: usize = title.split(' ').next().unwrap().parse().unwrap();
            assert_eq!(
                rows(&operator.get(&link.replace("&#38;", "&"))),
                count,
                "{link}"
            );
            counted += count;
        }
        // Once for a wide screen and once for a phone.
        assert_eq!(counted, 2 * total, "{range}");
    }
}

#[test]
fn deleted_records_and_edited_columns_are_named() {
    let site = Site::start();
    let operator = site.operator();
    let ids = [(); 6].map(|()| {
        site.govern("bot", "drop", json!({}))
            .receipt_id()
            .to_owned()
    });
    let index = |n: usize| audit::entry(&site.engine, &ids[n]).unwrap().index;
    let (edited, middle, last) = (index(0), index(2), index(5));
    operator.get("/decisions").shows("✓ verified");

    for change in ["outcome = 'allow'", "tool = 'other'", "at = 0"] {
        sql(
            &site,
            &format!("UPDATE records SET {change} WHERE seq = {edited}"),
        );
        let list = operator.get("/decisions?period=all&outcome=allow");
        list.shows(&format!("column of record {edited} was edited"));
        assert_eq!(rows(list.lacks("✓ verified")), 0);
    }
    let record = operator.get(&format!("/decisions/{}", ids[0]));
    record
        .shows("was edited")
        .shows("badge block")
        .lacks("Verified just now");

    let gone = format!("{middle}, {middle} + 1, {last}");
    sql(&site, &format!("DELETE FROM records WHERE seq IN ({gone})"));
    let run = format!("{middle} to {}", middle + 1);
    let warning = format!("3 records were deleted from the ledger ({run}, {last})");
    operator.get("/decisions?tool=none").shows(&warning);
    for path in ["/decisions", "/sessions?id=bot"] {
        let page = operator.get(path);
        page.shows(&warning)
            .shows(&format!("Records {run} were deleted"));
    }
}

#[test]
fn a_result_stands_beside_its_own_call_or_alone() {
    let site = Site::start();
    let send = |tool: &str, pipeline: &str, order: u32, response: Option<&str>| {
        let phase = response.map_or("pre", |_| "post");
        let mut payload = json!({"tool": tool, "args": {"order": order}});
        let members = payload.as_object_mut().unwrap();
        members.extend(response.map(|it| ("response".into(), it.into())));
        let behavior = json!({"type": "TOOL_CALL", "agent_id": "bot", "session_id": "s",
            "pipeline_id": pipeline, "phase": phase, "payload": payload});
        let behavior = Behavior::from_value(behavior).unwrap();
        site.engine.govern(&site.policy, &behavior).unwrap();
    };
    send("get", "run", 1, None);
    send("get", "run", 2, None);
    send("get", "other", 3, None);
    send("drop", "run", 4, None);
    send("get", "run", 1, Some("first"));
    send("get", "new", 9, Some("stray"));
    send("get", "new", 3, Some("third"));
    send("drop", "run", 4, Some("blocked"));
    send("get", "run", 2, Some("second"));

    let page = site.operator().get("/sessions?agent=bot&id=s");
    let words = "order=1 order=2 order=3 order=4 first second third stray blocked";
    let step = |html: &str| {
        let html = html.split("<section").next().unwrap();
        let mut sides = html.split(r#"class="result""#);
        let (call, result) = (sides.next().unwrap(), sides.next().unwrap_or_default());
        let said = |word: &&str| if word.contains('=') { call } else { result }.contains(word);
        Vec::from_iter(words.split(' ').filter(said)).join(" ")
    };
    assert_eq!(
        Vec::from_iter(page.text.split(r#"<li class="step">"#).skip(1).map(step)),
        [
            "order=1 first",
            "order=2 second",
            "order=3 third",
            "order=4",
            "stray",
            "blocked"
        ]
    );
}

#[test]
fn answers_that_no_receipt_signs_are_not_shown() {
    let site = Site::start();
    let (operator, store) = (site.operator(), LedgerStore::new(&site.engine, "bot"));
    let request = Request::new("repo").ask("risky", Question::noul("Is it risky?"));
    let decided = decide::decide(&store, &OfflineStub, &request).unwrap();
    let pages = [
        "/jev?entity=repo".into(),
        format!("/decisions/{}", decided.receipt_id()),
    ];
    for path in &pages {
        operator.get(path).shows("50%").shows("o model was asked");
    }

    let fact = store.facts("jev:repo").unwrap().remove(0);
    let value = fact.value.replace("0.5", "0.01");
    let forged = ledger::NewFact {
        source_receipt: Some(decided.receipt_id()),
        ..ledger::NewFact::new("jev:repo", &fact.key, &value)
    };
    let now = site.engine.now();
    (site
        .engine
        .write(|writer, _| Ok(writer.put_fact(&forged, now)?)))
    .unwrap();
    for path in &pages {
        let page = operator.get(path);
        page.shows("not the ones that a receipt signs").lacks("99%");
    }
}

#[test]
fn an_export_larger_than_a_chunk_arrives_whole_and_a_damaged_one_is_refused() {
    let site = Site::start();
    let operator = site.operator();
    let long = "t".repeat(250);
    for _ in 0..400 {
        site.govern(&long, &long, json!({}));
    }
    let path = "/downloads/bundle.jsonl?kind=all&period=all";
    let mut expected = Vec::new();
    audit::export_bundle(&site.engine, &Default::default(), &mut expected, &|_, _| {}).unwrap();
    assert!(expected.len() > 1 << 20);
    assert!(operator.get(path).text.as_bytes() == expected);

    sql(&site, "UPDATE records SET stamp = 'x' WHERE seq = 3");
    let refused = operator.get("/downloads/records.csv?period=all");
    assert_eq!(
        (refused.status, refused.header("content-disposition")),
        (500, "")
    );
}

#[test]
fn what_if_counts_changes_and_points_at_a_bad_line() {
    let site = Site::start();
    let operator = site.operator();
    for tool in ["search", "search", "drop"] {
        site.outcome(tool);
    }
    let run = |policy: &str, records| what_if(&operator, policy, records);
    let totals = |policy, records| {
        run(policy, records)
            .between("card\"><strong>", "<")
            .join(" ")
    };
    assert_eq!(totals("default = 'block'", "200"), "2 1 0");
    assert_eq!(totals("default = 'block'", "2"), "1 1 0");
    assert_eq!(totals("\u{feff}\r\ndefault = 'allow'\r\n", "200"), "1 2 0");
    run("default = 'block'", "1").shows("2 older Decisions were left out");
    run("default = 'block'", "200").lacks("left out");
    run("[[rule]]\r\nid = 'a'\r\nkind = 'Blok'\r\n", "200")
        .shows("Line 3:")
        .shows("aria-current=\"true\">   3  <bdi>kind = &#39;Blok&#39;</bdi>");
    run(&"#".repeat(300 << 10), "200").shows("larger than 256 KiB");
}

#[test]
fn a_lapsed_sign_in_gets_its_policy_back_and_no_report() {
    let site = Site::start();
    site.outcome("search");
    let (lapsed, policy) = (site.operator(), "default = 'block' # </textarea>");
    let sent = lapsed.post("/what-if", &[("policy", policy), ("records", "200")]);
    site.wait(24 * 3600);
    let mut renewed = site.operator();
    assert_eq!(renewed.get(sent.header("location")).status, 404);

    renewed.csrf.clone_from(&lapsed.csrf);
    for (browser, status) in [(&lapsed, 401), (&renewed, 403)] {
        let page = what_if(browser, policy, "200");
        assert_eq!(page.status, status);
        page.shows("# &#60;/textarea&#62;").lacks("would change");
    }
}

#[test]
fn an_unknown_path_gives_a_program_a_problem_document() {
    let reply = Site::start().stranger().get("/v1/decision");
    assert_eq!(reply.header("content-type"), "application/problem+json");
    assert_eq!(reply.shows("no_such_path").status, 404);
}
