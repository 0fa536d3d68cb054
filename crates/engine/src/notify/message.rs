//! What a webhook is told: who waits and by which rule, and nothing of the arguments.

use canon_hash::{Value, json};
use diagnostic::Error;
use gate::ApprovalRequest;
use home::OpenHome;

pub(super) fn of(
    home: &OpenHome,
    request: &ApprovalRequest,
    dashboard_url: &str,
) -> Result<Value, Error> {
    let (approval, action) = (&request.approval, request.action.as_ref());
    let action = action.unwrap_or(&Value::Null);
    let tool = action["payload"].get("tool").and_then(Value::as_str);
    let tool = tool.filter(|_| action["type"] == "TOOL_CALL");
    let tool = tool.map(|tool| home.label(tool)).transpose()?;
    let url = format!("{dashboard_url}/approvals/{}", approval.request_id);
    let text = format!(
        "The agent {} needs approval for {}, by the rule {}. Review it before {} UTC: {url}",
        quoted(&request.agent_id),
        tool.as_deref().map_or("an action".into(), quoted),
        quoted(&approval.matched_rule),
        approval.expires_at.strftime("%Y-%m-%d %H:%M"),
    );
    Ok(json!({
        "type": "approval.requested",
        "timestamp": request.created_at.to_string(),
        "text": text,
        "data": {
            "request_id": &approval.request_id,
            "url": url,
            "agent_id": &request.agent_id,
            "tool": tool,
            "rule_id": &approval.matched_rule,
            "reason": &request.reason,
            "tier": canon_hash::to_value(&approval.tier)?,
            "expires_at": approval.expires_at.to_string(),
            "receipt_id": &request.receipt_id
        }
    }))
}

/// A name as code in Slack's markup, where it can be neither a link with a false label nor a mention.
fn quoted(name: &str) -> String {
    let escaped = name.replace('&', "&amp;").replace('<', "&lt;");
    format!("`{}`", escaped.replace('>', "&gt;").replace('`', "'"))
}
