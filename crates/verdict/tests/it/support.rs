use canon_hash::{Value, json};
use verdict::{
    Assumptions, Behavior, Explanation, Handler, HandlerError, Handlers, Need, Obligation,
    ObligationType, Observations, Policy, Prepared, Step, Surroundings, Verdict, prepare,
};

pub(crate) const SSN: &str = "219-09-9999";
pub(crate) const CARD: &str = "5555 5555 5555 4444";
pub(crate) const EMAIL: &str = "ops@example.com";
pub(crate) const TOKEN: &str = concat!("ghp", "_", "R8vQ2mXk7LpZ4tNc9WbY3hJd6FsA1eGu5KoT");

/// The text of a policy whose rules, given as lines of `key = value; …`, are called r1, r2, ….
pub(crate) fn source(settings: &str, rules: &[&str]) -> String {
    let rule = |(index, rule): (usize, &&str)| {
        format!(
            "[[rule]]\nid = 'r{}'\n{}\n",
            index + 1,
            rule.replace("; ", "\n")
        )
    };
    format!(
        "{settings}\n{}",
        rules.iter().enumerate().map(rule).collect::<String>()
    )
}

pub(crate) fn policy(rules: &[&str]) -> Policy {
    Policy::parse(&source("", rules)).unwrap()
}

pub(crate) fn allow_list(rules: &[&str]) -> Policy {
    Policy::parse(&source("default = 'block'", rules)).unwrap()
}

pub(crate) fn behavior(kind: &str, payload: Value) -> Behavior {
    let phase = if payload.get("response").is_some() {
        "post"
    } else {
        "pre"
    };
    let behavior = json!({"type": kind, "phase": phase, "agent_id": "bot", "session_id": "s1", "cwd": "/home/dev/app", "payload": payload});
    Behavior::from_value(behavior).unwrap()
}

pub(crate) fn call(tool: &str, args: Value) -> Behavior {
    behavior("TOOL_CALL", json!({"tool": tool, "args": args}))
}

pub(crate) fn result(response: Value) -> Behavior {
    behavior("TOOL_CALL", json!({"tool": "lookup", "response": response}))
}

/// The Behavior with one top-level member replaced.
pub(crate) fn with(behavior: &Behavior, member: &str, value: Value) -> Behavior {
    let mut changed = behavior.to_value();
    changed
        .as_object_mut()
        .unwrap()
        .insert(member.to_owned(), value);
    Behavior::from_value(changed).unwrap()
}

pub(crate) fn surroundings() -> Surroundings {
    Surroundings {
        user_home: Some("/home/dev".into()),
        home: Some("/home/dev/.local/share/crux-jev".into()),
        policy_path: Some("/home/dev/app/ops/guard.toml".into()),
        included_paths: Vec::new(),
    }
}

pub(crate) fn prepared(policy: &Policy, behavior: &Behavior) -> Prepared {
    prepare(policy, behavior, &surroundings(), &Handlers::builtin())
}

#[track_caller]
pub(crate) fn decided(prepared: &Prepared, seen: &Observations) -> Verdict {
    match prepared.conclude(seen) {
        Step::Decided(verdict) => verdict,
        Step::Needs(needs) => panic!("still needs {needs:?}"),
    }
}

#[track_caller]
pub(crate) fn needs(prepared: &Prepared, seen: &Observations) -> Vec<Need> {
    match prepared.conclude(seen) {
        Step::Decided(verdict) => panic!("already decided: {}", verdict.summary()),
        Step::Needs(needs) => needs,
    }
}

pub(crate) fn approval(state: verdict::ApprovalState) -> Observations {
    Observations {
        approval: Some(state),
        ..Observations::default()
    }
}

/// The verdict when no approval has been asked for.
#[track_caller]
pub(crate) fn judge(policy: &Policy, behavior: &Behavior) -> Verdict {
    judge_with(policy, behavior, &Handlers::builtin())
}

#[track_caller]
pub(crate) fn judge_with(policy: &Policy, behavior: &Behavior, handlers: &Handlers) -> Verdict {
    decided(
        &prepare(policy, behavior, &surroundings(), handlers),
        &approval(verdict::ApprovalState::None),
    )
}

/// Outcome, reason and deciding rule, in one line.
pub(crate) fn gist(verdict: &Verdict) -> String {
    format!(
        "{} {} {}",
        verdict.outcome(),
        verdict.reason(),
        verdict.rule_id().unwrap_or("-")
    )
}

struct Closure<F>(F);

impl<F: Fn(&Behavior, Value) -> Result<Value, HandlerError> + Send + Sync> Handler for Closure<F> {
    fn discharge(
        &self,
        _: &Obligation,
        behavior: &Behavior,
        payload: Value,
    ) -> Result<Value, HandlerError> {
        (self.0)(behavior, payload)
    }
}

/// The built-in handlers, with one replaced.
pub(crate) fn handling(
    kind: ObligationType,
    handler: impl Fn(&Behavior, Value) -> Result<Value, HandlerError> + Send + Sync + 'static,
) -> Handlers {
    let mut handlers = Handlers::builtin();
    handlers.register(kind, Closure(handler));
    handlers
}

pub(crate) fn prompt(text: &str) -> Behavior {
    behavior("PROMPT_SUBMIT", json!({"prompt": text}))
}

/// The result of a call.
pub(crate) fn step(tool: &str, args: Value, response: Value) -> Behavior {
    call(tool, args).with_response(response).unwrap()
}

/// A dry run of `behavior`, in a session that has had these steps.
pub(crate) fn after(policy: &Policy, earlier: &[Behavior], behavior: &Behavior) -> Explanation {
    let assumptions = Assumptions {
        earlier: earlier.into(),
        ..Assumptions::default()
    };
    verdict::explain(policy, behavior, &surroundings(), &assumptions)
}
