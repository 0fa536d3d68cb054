//! What a model is told when it may not go on: the rule, and what to do instead.
//!
//! It is built from a Decision's evidence, which never holds matched text.

use canon_hash::Value;
use diagnostic::{Error, printable};
use verdict::{Decision, Obligation, Outcome, Tier};

/// Where a person approves a held action.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Approver {
    /// At a terminal on this machine, with the home named if it is not the usual one.
    Terminal {
        /// The home, if the command must be told of it.
        home: Option<String>,
    },
    /// On the server at this URL.
    Server(String),
}

/// Why there is no Decision. It is never JSON, which Gemini CLI would read as a reply.
pub fn failure(error: &Error) -> String {
    let advice = "Send less at once.";
    unjudged("this, so it is refused", error, advice)
}

/// Why there is no Decision on a call's result.
pub(crate) fn result_failure(error: &Error) -> String {
    let what = "the result of this call, so it is withheld. The call did run";
    let advice =
        "Ask for less at once, such as fewer rows. Do not repeat a call that changes something.";
    unjudged(what, error, advice)
}

/// Why a call that was allowed has no result.
pub(crate) fn no_result(error: &Error) -> String {
    if error.code() == "too_large" {
        return result_failure(error);
    }
    let cause = advised(error);
    printable(&format!(
        "crux-jev got no result for this call, which may have run. {cause}"
    ))
}

/// An error's code, cause and fix, in sentences.
pub(crate) fn advised(error: &Error) -> String {
    let fix = (error.fix()).map(|fix| format!(" The user can fix it: {fix}."));
    let (code, fix) = (error.code(), fix.unwrap_or_default());
    format!("error[{code}]: {error}.{fix}")
}

fn unjudged(what: &str, error: &Error, if_too_large: &str) -> String {
    let code = error.code();
    let advice = match (code, error.fix()) {
        ("too_large" | "too_many_values" | "too_deep", _) => format!(" {if_too_large}"),
        (_, Some(fix)) => format!(" The user can fix it: {fix}."),
        (_, None) => String::new(),
    };
    printable(&format!(
        "crux-jev could not judge {what}. error[{code}]: {error}.{advice}"
    ))
}

/// Why `what`, such as "this call", is refused. An allow is refused if its change cannot be applied.
pub fn explain(what: &str, decision: &Decision, approver: &Approver) -> String {
    let cause = cause(decision);
    printable(&match decision.outcome() {
        Outcome::Escalate => format!(
            "crux-jev holds {what} for approval: {cause} {} Do not approve it yourself. \
             Once it is approved, repeat the call exactly.",
            approver.instructions(decision)
        ),
        Outcome::Block => format!("crux-jev blocked {what}: {cause}"),
        Outcome::Allow => format!(
            "crux-jev blocked {what}: {}. {CANNOT_MASK}",
            masking_rules(decision)
        ),
    })
}

const CANNOT_MASK: &str = "The policy would mask part of it, which cannot be done here. \
                           Do without the personal data or secret.";

/// The rule, its reason and its advice, in whole sentences.
pub(crate) fn cause(decision: &Decision) -> String {
    let reason = decision.reason();
    let rule = match &decision.details().rule_id {
        Some(rule) => format!("rule `{rule}` ({reason})."),
        None => format!("the policy's default ({reason})."),
    };
    match advice(decision) {
        Some(advice) => format!("{rule} {advice}"),
        None => rule,
    }
}

/// The rules that changed an allowed payload.
pub(crate) fn masking_rules(decision: &Decision) -> String {
    let rules = decision
        .obligations()
        .iter()
        .filter_map(|obligation| match obligation {
            Obligation::Redact { rule_id, .. }
            | Obligation::RedactToolArg { rule_id, .. }
            | Obligation::RewriteResponse { rule_id, .. } => Some(format!("rule `{rule_id}`")),
            _ => None,
        });
    listed(rules).unwrap_or("the policy".into())
}

fn advice(decision: &Decision) -> Option<String> {
    let evidence = &decision.details().evidence;
    let items = |name: &str| evidence[name].as_array().into_iter().flatten();
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let quoted = |value: &Value| format!("`{}`", text(value));
    let sentence = |value: &Value| text(value).trim_end_matches('.').to_owned();

    if decision.reason() == "approval_denied"
        && let Some(reason) = decision.approval().and_then(|it| it.reason.as_ref())
    {
        return Some(format!("A person denied it, and said: {reason}"));
    }
    let dangers: Vec<_> = items("dangers")
        .map(|danger| {
            let (why, safer) = (sentence(&danger["why"]), sentence(&danger["safer"]));
            format!("{}: {why}. Safer: {safer}.", quoted(&danger["command"]))
        })
        .collect();
    if !dangers.is_empty() {
        return Some(dangers.join(" "));
    }
    if decision.outcome() != Outcome::Block {
        return evidence["advice"].as_str().map(Into::into);
    }
    let paths = listed(items("paths").map(|path| quoted(&path["pattern"])));
    let commands = listed(items("commands").map(quoted));
    let findings = listed(items("findings").map(|finding| text(&finding["type"])));
    Some(if let Some(advice) = evidence["advice"].as_str() {
        advice.into()
    } else if let Some(paths) = paths {
        format!("It reaches the protected {paths}. Use other paths, or ask the user to do it.")
    } else if let Some(commands) = commands {
        format!("Agents may not run {commands}. Ask the user to run it.")
    } else if let Some(findings) = findings {
        format!("It holds data of type {findings}. Do without that data.")
    } else if decision.reason() == "obligation_failed" {
        CANNOT_MASK.into()
    } else if !evidence["error"].is_null() {
        let error = sentence(&evidence["error"]);
        format!("The rule could not be evaluated: {error}. Try a simpler form, or tell the user.")
    } else if let Some(left) = evidence["left"].as_str() {
        let (max, seconds) = (text(&evidence["max"]), &evidence["window_seconds"]);
        format!("The budget is {max} in {seconds} s, of which {left} is left. Tell the user.")
    } else if let Some(seconds) = evidence["window_seconds"].as_u64() {
        format!(
            "The limit is {} in {seconds} s. Try later.",
            evidence["max"]
        )
    } else {
        "Do not work around it: go on without it, or ask the user.".into()
    })
}

/// The distinct items with commas between them; `None` if there are none.
fn listed(items: impl Iterator<Item = String>) -> Option<String> {
    let mut items: Vec<_> = items.collect();
    items.sort();
    items.dedup();
    (!items.is_empty()).then(|| items.join(", "))
}

impl Approver {
    fn instructions(&self, decision: &Decision) -> String {
        let Some(approval) = decision.approval() else {
            return "Ask the user.".into();
        };
        let id = &approval.request_id;
        let command = format!("crux-jev approvals approve {id}");
        match (self, approval.tier) {
            (Self::Server(url), Tier::Signed) => {
                format!("Ask an operator to approve {id} with a passkey at {url}.")
            }
            (Self::Server(url), _) => {
                format!("Ask an operator to approve it at {url}, or to run `{command}` there.")
            }
            (Self::Terminal { .. }, Tier::Signed) => format!(
                "Ask the user to approve {id} with a passkey, on the dashboard of `crux-jev serve`."
            ),
            (Self::Terminal { .. }, _) if !approval.approvers.is_empty() => format!(
                "Ask the user to have one of the rule's approvers approve {id}, \
                 on the dashboard of `crux-jev serve`."
            ),
            (Self::Terminal { home }, _) => {
                let home = home.as_deref().and_then(|home| shlex::try_quote(home).ok());
                let prefix = home.map(|home| format!("CRUX_JEV_HOME={home} "));
                let prefix = prefix.unwrap_or_default();
                format!("Ask the user to run `{prefix}{command}` in their own terminal.")
            }
        }
    }
}
