//! A request in sentences, for the person who rules on it. Backticks mark names and code.

use canon_hash::Value;

use crate::{ApprovalRequest, RequestEvent, RequestState};

impl ApprovalRequest {
    /// Why the action was held.
    pub fn why_held(&self) -> Vec<String> {
        let evidence = &self.details.evidence;
        let items = |name: &str| evidence[name].as_array().into_iter().flatten();
        let quoted = |value: &Value| format!("`{}`", value.as_str().unwrap_or_default());
        let listed = |name: &str, member: fn(&Value) -> &Value| {
            let all: Vec<_> = items(name).map(member).map(quoted).collect();
            (!all.is_empty()).then(|| all.join(", "))
        };
        let cause = if let Some(commands) = listed("commands", |it| it) {
            format!("because it runs {commands}")
        } else if let Some(paths) = listed("paths", |it| &it["pattern"]) {
            format!("because it reaches the protected {paths}")
        } else if items("dangers").next().is_some() {
            "because it could do harm".into()
        } else if let Some(tool) = evidence.get("after") {
            format!("because the session has already used {}", quoted(tool))
        } else if let Some(probability) = evidence["probability"].as_f64() {
            format!("because Jev flagged it, with a probability of {probability:.2}")
        } else if items("origins").next().is_some() {
            "because a value has no trusted origin".into()
        } else if let Some(max) = evidence["max"].as_str() {
            format!("because it would pass the budget of {max}")
        } else if let Some(max) = evidence.get("max") {
            format!("because it would pass the limit of {max}")
        } else if let Some(condition) = evidence.get("when") {
            format!("because {} is true", quoted(condition))
        } else if self.details.rule_kind.as_deref() == Some("RequireApproval") {
            "because every such action needs approval".into()
        } else {
            "for review".into()
        };
        let rule = &self.approval.matched_rule;
        let first = match self.reason.as_str() {
            "approval_required" => format!("The rule `{rule}` holds it {cause}."),
            reason => format!("The rule `{rule}` holds it {cause} ({reason})."),
        };
        let dangers = items("dangers").map(|danger| {
            let why = danger["why"].as_str().unwrap_or_default();
            format!(
                "{}: {}.",
                quoted(&danger["command"]),
                why.trim_end_matches('.')
            )
        });
        let origins = self.details.unvouched.iter().cloned();
        let origins = origins.filter_map(|it| canon_hash::from_value::<verdict::Origin>(it).ok());
        let origins = origins.map(|origin| format!("{origin}."));
        [first].into_iter().chain(dangers).chain(origins).collect()
    }

    /// What the masks in the action mean for whatever receives it, if there are any.
    pub fn about_masks(&self) -> Option<String> {
        let shown = self.action.as_ref()?["payload"].to_string();
        let found = detect::masks(&shown).find_map(|(place, _)| shown.get(place));
        match (found, self.masked_by.first()) {
            (Some(mask), _) => Some(format!(
                "`{mask}` is a mask. The tool gets the mask itself, not the value that it hides."
            )),
            (None, Some(rule)) => Some(format!(
                "The rule `{rule}` replaced part of this action. The tool gets it as shown here."
            )),
            (None, None) => None,
        }
    }

    /// Who may grant it, as in `group:managers or on-call`. `None` if any operator may.
    pub fn who_may_approve(&self) -> Option<String> {
        let lists = self.approval.approvers.values();
        let mut lists: Vec<_> = lists.map(|list| list.join(" or ")).collect();
        lists.sort_unstable();
        lists.dedup();
        (!lists.is_empty()).then(|| lists.join(", who is also "))
    }
}

impl RequestEvent {
    /// What happened, as in `Approved by jo, as group:managers, with the token t_1f…`.
    pub fn summary(&self) -> String {
        let verb = match self.state {
            RequestState::Approved => "Approved by",
            RequestState::Denied => "Denied by",
            RequestState::Cancelled => "Withdrawn by",
            RequestState::Spent => "Allowed once for",
            RequestState::Pending | RequestState::Expired | RequestState::Void => "Asked by",
        };
        let mut parts = vec![format!("{verb} {}", self.by)];
        if let Some(authority) = &self.authority {
            let entries = authority.matched.iter();
            parts.extend(entries.map(|(rule, entry)| format!("as {entry} for the rule {rule}")));
            parts.push(match (&authority.token_id, &authority.issuer) {
                (Some(id), _) => format!("with the token {id}"),
                (_, Some(issuer)) => format!("signed in at {issuer}"),
                _ => "locally, where names are not checked".into(),
            });
        }
        parts.extend(self.passkey.then(|| "with a passkey".into()));
        parts.join(", ")
    }
}
