use canon_hash::json;

use super::site::Site;

#[test]
fn rulings_reach_the_agent() {
    let site = Site::start();
    let operator = site.operator();
    let rule = |path: &str, ruling| operator.post(path, &[("ruling", ruling)]);

    let request = site.ask("refund", json!({}));
    operator
        .get("/approvals")
        .shows(&request)
        .shows("Approve once");
    operator
        .get(rule(&request, "approve").header("location"))
        .shows("It may run once");
    assert_eq!(rule(&request, "deny").refusal(), (409, "approval_settled"));
    assert_eq!(
        [site.outcome("refund"), site.outcome("refund")],
        ["allow", "escalate"]
    );
    operator
        .get(&request)
        .shows("on-call")
        .shows("signed record")
        .lacks("Approve once");

    let request = site.ask("refund", json!({}));
    rule(&request, "approve");
    rule(&request, "cancel");
    assert_eq!(site.outcome("refund"), "escalate");
    rule(&site.ask("refund", json!({})), "deny");
    assert_eq!(site.outcome("refund"), "block");
    assert_eq!(
        rule("/approvals/apr_0", "deny").refusal(),
        (404, "approval_not_found")
    );
}

#[test]
fn agent_text_is_text_on_every_page() {
    let site = Site::start();
    let operator = site.operator();
    let hostile = "\"'></textarea><svg onload=x>";
    let mut args = json!({"memo": format!("{hostile}\u{202e}")});
    args.as_object_mut()
        .unwrap()
        .insert(hostile.into(), json!([hostile]));
    let decision = site.govern(hostile, &format!("refund{hostile}"), args);
    let request = format!("/approvals/{}", decision.approval().unwrap().request_id);
    let query = serde_urlencoded::to_string([("agent", hostile)]).unwrap();
    let what_if = |policy| super::log::what_if(&operator, policy, "200");
    let pasted =
        serde_urlencoded::to_string([("id", hostile), ("q", &format!("{hostile}x"))]).unwrap();
    for reply in [
        operator.get("/approvals"),
        operator.get(&request),
        operator.get(&format!("/decisions?{query}")),
        operator.get(&format!("/decisions/{}", decision.receipt_id())),
        operator.get(&format!("/sessions?{pasted}")),
        operator.get(&format!("/search?{pasted}")),
        what_if("default = 'block'"),
        what_if(hostile),
    ] {
        reply
            .shows("&#60;svg onload=x&#62;")
            .lacks("<svg onload")
            .lacks("\"'>")
            .lacks("\u{202e}");
    }
    operator
        .get(&request)
        .shows("<mark>U+202E</mark>")
        .shows("invisible or reorder");
}

#[test]
fn an_action_is_approved_only_where_all_of_it_is_shown() {
    let site = Site::start();
    let operator = site.operator();
    let request = site.ask(
        "refund",
        json!({"memo": format!("{}the-tail", "x ".repeat(5000))}),
    );
    operator
        .get("/approvals")
        .shows("Review")
        .lacks("Approve once")
        .lacks("x x");
    operator
        .get(&request)
        .shows("the-tail")
        .shows("Approve once");
}

#[test]
fn an_action_too_large_for_any_page_says_so() {
    let site = Site::start();
    let request = site.ask("refund", json!({"memo": " ".repeat(1 << 20)}));
    let page = site.operator().get(&request);
    page.shows("larger than 1 MiB")
        .shows("Deny")
        .lacks("Approve once");
    assert!(page.text.len() < 10_000);
}
