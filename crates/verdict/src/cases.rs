//! The `[[test]]` cases that a policy keeps beside its rules.

use std::sync::Arc;

use canon_hash::{Value, json};
use serde::Serialize;

use crate::behavior::Sorted;
use crate::dry_run::DryRun;
use crate::policy::keys::{APPROVALS, CASE, OUTCOMES, STEP};
use crate::policy::{Fields, Flaw, Rule};
use crate::text::label;
use crate::{Assumptions, Behavior, Outcome, Policy, PolicyError, Surroundings};

/// What came of one `[[test]]` case.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct CaseResult {
    /// The case's name.
    pub name: String,
    /// Where it starts in the policy file.
    pub line: usize,
    /// How the verdict differed from the expected one; `None` if the case passed.
    pub failure: Option<String>,
}

#[derive(Debug)]
pub(crate) struct Case {
    name: String,
    line: usize,
    behavior: Behavior,
    assumptions: Assumptions,
    outcome: Outcome,
    reason: Option<String>,
    rule: Option<String>,
    payload: Option<Value>,
}

impl Case {
    pub(crate) fn read(fields: &Fields<'_>, rules: &[Arc<Rule>]) -> Result<Self, PolicyError> {
        fields.allow_only(CASE)?;
        let rule = fields.name("rule")?.map(|id| {
            let ids = rules.iter().map(|rule| rule.id.as_str());
            let named = rules.iter().find(|rule| rule.written_id == id);
            named.ok_or_else(|| fields.fault("rule", Flaw::unknown("rule", id, ids)))
        });
        let rule = rule.transpose()?.map(|rule| rule.id.clone());
        let agent_id = fields.name("agent_id")?.unwrap_or("test-agent");
        let no_word = |_: &str| {
            Err(Flaw::new(
                "`before` must list tables",
                "write before = [{ prompt = \"…\" }]",
            ))
        };
        let earlier =
            fields.words_or_tables("before", no_word, |step| read_step(step, agent_id))?;
        Ok(Self {
            name: fields.required("name", Fields::name)?.to_owned(),
            line: fields.line(),
            behavior: read_behavior(fields, agent_id)?,
            assumptions: Assumptions {
                earlier: earlier.concat(),
                count: fields.count("count")?.unwrap_or(0),
                session_tools: fields
                    .list("session_tools", |tool| Ok(tool.to_owned()))?
                    .unwrap_or_default(),
                approval: fields.choice("approval", &APPROVALS)?.unwrap_or_default(),
                jev: fields.probability("jev")?.unwrap_or(0.0),
            },
            outcome: fields.required("expect", |fields, key| fields.choice(key, &OUTCOMES))?,
            reason: fields.name("reason")?.map(label),
            rule,
            payload: fields.json("payload")?,
        })
    }

    /// Cases run on an imaginary machine, so that they give the same result on every real one.
    pub(crate) fn run(&self, policy: &Policy) -> CaseResult {
        let surroundings = Surroundings {
            user_home: Some("/home/dev".to_owned()),
            home: Some("/home/dev/.local/share/crux-jev".to_owned()),
            policy_path: Some("/home/dev/policy.toml".to_owned()),
            included_paths: Vec::new(),
        };
        let mut run = DryRun::new(policy, &surroundings, &self.assumptions);
        let (_, verdict, _) = run.judge(&self.behavior);
        let decider = verdict
            .rule_id()
            .map_or("the default".to_owned(), |id| format!("rule `{id}`"));
        let got = format!(
            "got {} ({}) from {decider}",
            verdict.outcome(),
            verdict.reason()
        );
        let payload = Sorted(verdict.payload().unwrap_or(&Value::Null)).to_string();
        let failure =
            if verdict.outcome() != self.outcome {
                Some(format!("expected {}, {got}", self.outcome))
            } else if let Some(reason) = self
                .reason
                .as_deref()
                .filter(|reason| *reason != verdict.reason())
            {
                Some(format!("expected the reason {reason}, {got}"))
            } else if let Some(rule) = self
                .rule
                .as_deref()
                .filter(|rule| Some(*rule) != verdict.rule_id())
            {
                Some(format!("expected rule `{rule}` to decide, {got}"))
            } else if self.payload.as_ref().is_some_and(|expected| {
                Sorted(&run.with_placeholders(expected)).to_string() != payload
            }) {
                Some(format!("expected another payload, got {}", label(&payload)))
            } else {
                None
            };
        CaseResult {
            name: self.name.clone(),
            line: self.line,
            failure,
        }
    }
}

/// A step with a `response` is a call and then its result.
fn read_step(step: &Fields<'_>, agent_id: &str) -> Result<Vec<Behavior>, PolicyError> {
    step.allow_only(STEP)?;
    let behavior = read_behavior(step, agent_id)?;
    let mut call = behavior.to_value();
    call.as_object_mut().and_then(|call| call.remove("phase"));
    (call.get_mut("payload").and_then(Value::as_object_mut)).and_then(|it| it.remove("response"));
    let call = Behavior::from_value(call)
        .ok()
        .filter(|_| step.has("response"));
    Ok(call.into_iter().chain([behavior]).collect())
}

/// A whole `behavior`, or the shorthand for a prompt or a call; each with defaults for who and where.
fn read_behavior(fields: &Fields<'_>, agent_id: &str) -> Result<Behavior, PolicyError> {
    let has = |key| fields.has(key);
    let is_shorthand = ["tool", "args", "command", "response"].into_iter().any(has);
    let forms = [is_shorthand, has("behavior"), has("prompt")];
    if forms.into_iter().filter(|form| *form).count() != 1 || (has("command") && has("args")) {
        let flaw = Flaw::new(
            "a test needs exactly one action",
            "give `tool` and `args`, or `command`, or `prompt`, or a whole `behavior`",
        );
        return Err(fields.fault("behavior", flaw));
    }
    let mut behavior = match (fields.json("behavior")?, fields.text("prompt")?) {
        (Some(behavior), _) => behavior,
        (_, Some(prompt)) => json!({"type": "PROMPT_SUBMIT", "payload": {"prompt": prompt}}),
        _ => read_tool_call(fields)?,
    };
    for (name, value) in [
        ("agent_id", agent_id),
        ("session_id", "test-session"),
        ("cwd", "/home/dev/project"),
    ] {
        if let Some(members) = behavior.as_object_mut() {
            members
                .entry(name.to_owned())
                .or_insert_with(|| value.into());
        }
    }
    Behavior::from_value(behavior)
        .map_err(|error| fields.fault("behavior", Flaw::new(error.to_string(), error.fix())))
}

fn read_tool_call(fields: &Fields<'_>) -> Result<Value, PolicyError> {
    let (tool, args) = match fields.text("command")? {
        Some(command) => (
            fields.name("tool")?.unwrap_or("Bash"),
            Some(json!({"command": command})),
        ),
        None => (fields.required("tool", Fields::name)?, fields.json("args")?),
    };
    Ok(match fields.json("response")? {
        Some(response) => {
            json!({"type": "TOOL_CALL", "phase": "post", "payload": {"tool": tool, "args": args, "response": response}})
        }
        None => json!({"type": "TOOL_CALL", "payload": {"tool": tool, "args": args}}),
    })
}
