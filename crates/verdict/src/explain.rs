//! A dry run: each rule's part in a verdict, with assumptions in place of observations.

use canon_hash::Value;
use serde::Serialize;

use crate::condition::Scope;
use crate::dry_run::DryRun;
use crate::policy::{Rule, Selection};
use crate::{ApprovalState, Assumptions, Behavior, Origin, Outcome, Policy, Surroundings, Verdict};

/// A verdict and how it came about.
#[derive(Clone, Debug)]
pub struct Explanation {
    /// The verdict, under the assumptions.
    pub verdict: Verdict,
    /// Every rule, in file order.
    pub rules: Vec<RulePart>,
    /// The assumptions that were used, in words.
    pub assumed: Vec<String>,
    /// Where each value that needs an origin came from. A record's id is `step-N` here.
    pub origins: Vec<Origin>,
}

/// One rule's part in a verdict.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct RulePart {
    /// The rule's id.
    pub rule_id: String,
    /// Its kind.
    pub rule_kind: &'static str,
    /// The file that holds it, if that is an included one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// Where it starts in its file.
    pub line: usize,
    /// What it did.
    pub part: Part,
    /// What it says, if it fired.
    pub outcome: Option<Outcome>,
    /// Its reason if it fired, else why it did not.
    pub why: String,
    /// What it found.
    #[serde(skip_serializing_if = "Value::is_null")]
    pub evidence: Value,
}

/// What a rule did.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Part {
    /// It gave the verdict its reason.
    Decided,
    /// It fired, but a stronger or earlier rule gave the reason.
    Fired,
    /// It fired in shadow mode, and changed nothing.
    Shadow,
    /// It applied, and had no objection.
    Passed,
    /// Its selectors or condition leave this Behavior out.
    Skipped,
}

/// Evaluates with the built-in handlers and no outside world, and accounts for every rule.
pub fn explain(
    policy: &Policy,
    behavior: &Behavior,
    surroundings: &Surroundings,
    assumptions: &Assumptions,
) -> Explanation {
    let mut run = DryRun::new(policy, surroundings, assumptions);
    let (prepared, verdict, seen) = run.judge(behavior);
    let describe = |rule: &Rule| {
        let hits = prepared
            .live(&seen)
            .filter(|hit| hit.rule.position == rule.position);
        let result = hits
            .filter_map(|hit| prepared.result(hit, &seen))
            .max_by_key(|result| result.outcome);
        let decided = verdict.rule_id() == Some(&rule.id);
        let (part, why) = match &result {
            _ if decided => (Part::Decided, verdict.reason().to_owned()),
            Some(result) => (
                if rule.shadow {
                    Part::Shadow
                } else {
                    Part::Fired
                },
                result.reason.to_string(),
            ),
            None => why_quiet(
                policy,
                rule,
                behavior,
                seen.approval == Some(ApprovalState::Granted),
            ),
        };
        let outcome = if decided {
            Some(verdict.outcome())
        } else {
            result.as_ref().map(|result| result.outcome)
        };
        let evidence = result.map(|result| result.evidence).unwrap_or_default();
        let (file, line) = policy.locate(rule);
        RulePart {
            rule_id: rule.id.clone(),
            rule_kind: rule.kind.name,
            file,
            line,
            part,
            outcome,
            why,
            evidence,
        }
    };
    let rules = policy.rules().iter().map(|rule| describe(rule)).collect();
    Explanation {
        rules,
        assumed: assumptions.used(&seen),
        origins: seen.origins.into_values().flatten().collect(),
        verdict,
    }
}

fn why_quiet(policy: &Policy, rule: &Rule, behavior: &Behavior, granted: bool) -> (Part, String) {
    match rule.selects(behavior) {
        Selection::Excluded("phase") => {
            return (
                Part::Skipped,
                format!("not in the {} phase", behavior.phase().as_str()),
            );
        }
        Selection::Excluded("kind") => {
            return (
                Part::Skipped,
                format!("not for a {}", behavior.kind().as_str()),
            );
        }
        Selection::Excluded(key) => return (Part::Skipped, format!("`{key}` does not match")),
        Selection::Selected | Selection::ModelMissing => {}
    }
    let when = rule.condition(behavior.phase());
    match when.map(|when| Scope::new(policy.runtime(), behavior).holds(when, granted)) {
        Some(Ok(false)) => (Part::Skipped, "`when` is false".to_owned()),
        _ if matches!(rule.effect, crate::policy::Effect::RecordFields(_)) => {
            (Part::Passed, "it only records".to_owned())
        }
        _ => (Part::Passed, "nothing to act on".to_owned()),
    }
}
