use canon_hash::json;

use super::site::{Reply, Site};

fn cards(page: &Reply) -> Vec<String> {
    let ids = page.between(r#"<article id=""#, "\"").into_iter();
    ids.map(|id| format!("/approvals/{id}")).collect()
}

#[test]
fn the_list_is_oldest_first_with_a_total_and_can_be_searched() {
    let site = Site::start();
    let operator = site.operator();
    let asked: Vec<_> = (0..21)
        .map(|n| site.ask("refund", json!({"order": format!("Köln-{n}.")})))
        .collect();
    site.govern("other", "wire", json!({}));

    let first = operator.get("/approvals");
    first
        .shows(">22 waiting<")
        .shows("because every such action needs approval");
    assert_eq!(cards(&first), asked[..20]);
    let next = first.between(r#"rel="next" href=""#, "\"")[0].replace("&#38;", "&");
    assert_eq!(cards(&operator.get(&next)).len(), 2);

    let found = operator.get("/approvals?q=K%C3%96LN-20.");
    assert_eq!(cards(found.shows("1 waiting, of 22 open")), asked[20..]);
    assert_eq!(cards(&operator.get("/approvals?agent=other")).len(), 1);
    operator
        .get("/approvals?q=nothing")
        .shows("No waiting request matches");

    // A later page that has emptied leads back to those that still wait.
    operator.post(&asked[20], &[("ruling", "deny")]);
    let done = operator.post("/approvals/deny-all", &[("agent", "other")]);
    operator
        .get(done.header("location"))
        .shows("1 denied")
        .lacks("class=\"ruling\"");
    assert_eq!(
        cards(&operator.get(operator.get(&next).header("location"))),
        asked[..20]
    );
}

#[test]
fn a_ruling_on_an_old_request_is_recent_and_its_page_has_the_whole_history() {
    let site = Site::start();
    let operator = site.operator();
    let old = site.ask("refund", json!({}));
    for n in 0..45 {
        operator.post(&site.ask("refund", json!({"n": n})), &[("ruling", "deny")]);
    }
    site.wait(5);
    let version = operator.get("/approvals/changes").text;
    let ruled = operator.post(&old, &[("ruling", "approve"), ("reason", "Checked <it>")]);
    operator
        .get(ruled.header("location"))
        .shows("It may run once")
        .lacks("class=\"ruling\"");
    assert_ne!(operator.get("/approvals/changes").text, version);
    assert_eq!(
        operator
            .get("/approvals")
            .between(r#"<td class="lead"><a href=""#, "\"")[0],
        old
    );

    let late = operator.post(&old, &[("ruling", "deny")]);
    late.shows(&format!("{} was already approved by on-call", &old[11..]));
    operator.post(&old, &[("ruling", "cancel"), ("reason", "Wrong order")]);
    let page = operator.get(&old);
    let history = page.between(r#"<ol class="card history">"#, "</ol>")[0];
    let mut rest = history;
    for step in [
        "Asked by bot",
        "Approved by on-call, with the token t_",
        "Checked &#60;it&#62;",
        "Withdrawn by on-call",
        "Wrong order",
    ] {
        rest = rest
            .split_once(step)
            .unwrap_or_else(|| panic!("no {step} in {history}"))
            .1;
    }
}

#[test]
fn a_form_with_no_button_and_no_passkey_approves_nothing() {
    let site = Site::start();
    let request = site.ask("refund", json!({}));
    assert_eq!(
        site.operator().post(&request, &[]).refusal(),
        (400, "passkey_malformed")
    );
    assert_eq!(site.outcome("refund"), "escalate");
}

#[test]
fn a_mask_is_explained() {
    let site = Site::start();
    let operator = site.operator();
    let page = |to| operator.get(&site.ask("refund", json!({"to": to})));
    page("<EMAIL>").shows("The tool gets the mask itself");
    page("<EMAIL_k3f9x2ab>").shows("The tool gets the mask itself");
    page("<EMAILS> <BR>").lacks("mask itself");
}
