use std::fs;

use canon_hash::json;
use decide::OfflineStub;

use crate::rig::{POLICY, Rig, eventually, limits};

/// How many changes to the file have been loaded, and how many refused.
fn tally(scraper: &crate::rig::Client) -> [u64; 2] {
    let metrics = scraper.get("/metrics").text;
    [
        "\ncrux_jev_policy_reloads_total ",
        "\ncrux_jev_policy_refusals_total ",
    ]
    .map(|name| {
        let rest = metrics.split_once(name).unwrap().1;
        rest.lines().next().unwrap().parse().unwrap()
    })
}

/// Replaces the policy in one step, or deletes it, and says whether the server took the change.
fn takes(rig: &Rig, text: Option<&str>) -> bool {
    let scraper = rig.agent("scraper", "metrics:read");
    let before = tally(&scraper);
    match text {
        Some(text) => home::text::write_file(&rig.policy_path(), text.as_bytes()).unwrap(),
        None => fs::remove_file(rig.policy_path()).unwrap(),
    }
    eventually(|| tally(&scraper) != before);
    tally(&scraper)[0] > before[0]
}

#[test]
fn a_policy_that_appears_later_is_loaded_and_so_is_each_edit() {
    let rig = Rig::with(None, limits(), OfflineStub);
    let bot = rig.agent("bot", "");
    assert_eq!(bot.judge("search")["reason"], "no_policy_compiled");
    assert_eq!(bot.get("/healthz").json(200)["status"], "degraded");

    assert!(takes(&rig, Some(POLICY)));
    assert_eq!(bot.judge("search")["outcome"], "allow");
    assert_eq!(bot.get("/healthz").json(200)["status"], "healthy");
    let edited = POLICY
        .replace("\"delete\"", "\"search\"")
        .replace('\n', "\r\n");
    assert!(takes(&rig, Some(&format!("\u{feff}{}", edited.trim_end()))));
    assert_eq!(bot.judge("search")["outcome"], "block");
}

#[test]
fn a_broken_emptied_or_deleted_file_loosens_nothing() {
    let rig = Rig::new();
    let bot = rig.agent("bot", "");
    let hash = &bot.judge("delete")["policy_hash"];
    for text in [Some("kind = ["), Some(""), None] {
        assert!(!takes(&rig, text), "{text:?}");
        let decision = bot.judge("delete");
        assert_eq!(
            json!([&decision["outcome"], &decision["policy_hash"]]),
            json!(["block", hash])
        );
        assert_eq!(bot.get("/healthz").json(200)["policy"]["stale"], true);
    }
    assert!(
        rig.operator()
            .get("/metrics")
            .text
            .contains("\ncrux_jev_policy_stale 1\n")
    );
    assert!(takes(&rig, Some(POLICY)));
    assert_eq!(bot.get("/healthz").json(200)["policy"]["stale"], false);
}

#[test]
fn removing_the_last_rule_takes_effect() {
    let rig = Rig::new();
    assert!(takes(&rig, Some(POLICY.rsplit_once("[[rule]]").unwrap().0)));
    assert_eq!(rig.agent("bot", "").judge("delete")["outcome"], "allow");
}

#[test]
fn an_included_file_is_watched_even_before_it_exists() {
    let rig = Rig::new();
    let (bot, scraper) = (rig.agent("bot", ""), rig.agent("watcher", "metrics:read"));
    assert!(!takes(&rig, Some("include = 'base.toml'")));
    let base = rig.policy_path().with_file_name("base.toml");
    let blocks_search = POLICY.replace("\"delete\"", "\"search\"");
    for (text, outcome) in [(&*blocks_search, "block"), ("", "block"), (POLICY, "allow")] {
        let before = tally(&scraper);
        home::text::write_file(&base, text.as_bytes()).unwrap();
        eventually(|| tally(&scraper) != before);
        assert_eq!(bot.judge("search")["outcome"], outcome);
        let stale = &bot.get("/healthz").json(200)["policy"]["stale"];
        assert_eq!(*stale, text.is_empty());
    }
}
