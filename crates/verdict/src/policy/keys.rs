//! Every key of a policy file. The loader refuses any other, and the JSON Schema is made from these.
//! Rustfmt skips this file, so that each key stays on one line.

use detect::Kind as PiiKind;

use super::limit::Per;
use super::rule::Phases;
use crate::{ApprovalState, BehaviorKind, Outcome, Tier};
use Form::{Any, Choice, Choices, Count, Duration, Flag, Probability, Table, Text, Texts};

#[derive(Debug)]
pub(crate) struct Key {
    pub(super) name: &'static str,
    pub(super) form: Form,
    pub(super) about: &'static str,
    pub(super) required: bool,
}

#[derive(Debug)]
pub(super) enum Form {
    Text,
    /// A list of strings, or one string.
    Texts,
    Flag,
    Count,
    Amount,
    Probability,
    Duration,
    FlagOrDuration,
    Choice(fn() -> Vec<&'static str>),
    /// A list of such words, or one.
    Choices(fn() -> Vec<&'static str>),
    Table,
    Any,
    /// Text, or a table with the keys of [`QUESTION`].
    Question,
    /// A list of words and tables, or one of them: these words, and tables with these keys.
    Entries(&'static [&'static str], &'static [Key]),
    Rules,
    Cases,
}

const fn key(name: &'static str, form: Form, about: &'static str) -> Key {
    Key { name, form, about, required: false }
}

const fn required(name: &'static str, form: Form, about: &'static str) -> Key {
    Key { name, form, about, required: true }
}

fn names<T>(choices: &[(&'static str, T)]) -> Vec<&'static str> {
    choices.iter().map(|(name, _)| *name).collect()
}

const ALLOW: (&str, Outcome) = ("allow", Outcome::Allow);
const BLOCK: (&str, Outcome) = ("block", Outcome::Block);
const ESCALATE: (&str, Outcome) = ("escalate", Outcome::Escalate);
pub(crate) const OUTCOMES: [(&str, Outcome); 3] = [ALLOW, BLOCK, ESCALATE];
pub(super) const DEFAULTS: [(&str, Outcome); 2] = [ALLOW, BLOCK];
pub(super) const ACTIONS: [(&str, Outcome); 2] = [BLOCK, ESCALATE];
pub(super) const MODES: [(&str, bool); 2] = [("enforce", false), ("shadow", true)];
pub(super) const WHOLE_VALUES: [(&str, bool); 2] = [("mask", false), ("block", true)];
pub(super) const PHASES: [(&str, Phases); 3] = [("pre", Phases::Pre), ("post", Phases::Post), ("both", Phases::Both)];
pub(super) const SCOPES: [(&str, Per); 3] = [("agent", Per::Agent), ("session", Per::Session), ("all", Per::All)];
pub(super) const TIERS: [(&str, Tier); 3] = [("authenticated", Tier::Authenticated), ("elevated", Tier::Elevated), ("signed", Tier::Signed)];
pub(crate) const APPROVALS: [(&str, ApprovalState); 4] = [
    ("none", ApprovalState::None),
    ("pending", ApprovalState::Pending),
    ("granted", ApprovalState::Granted),
    ("denied", ApprovalState::Denied),
];

pub(super) fn pii_types() -> Vec<(&'static str, PiiKind)> {
    let kinds = PiiKind::ALL.into_iter().filter(|it| *it != PiiKind::Secret);
    kinds.map(|kind| (kind.name(), kind)).collect()
}

pub(super) fn behavior_types() -> [(&'static str, BehaviorKind); 7] {
    BehaviorKind::ALL.map(|kind| (kind.as_str(), kind))
}

pub(super) const POLICY: &[Key] = &[
    key("version", Count, "The format of this file, which is 1."),
    key("name", Text, "A name for readers."),
    key("description", Text, "A note for readers."),
    key("include", Texts, "Policy files, relative to this one, whose rules come first and cannot be loosened."),
    key("default", Choice(|| names(&DEFAULTS)), "The outcome when no rule says otherwise. Default: allow."),
    key("keep_inputs", Form::FlagOrDuration, "Keep inputs, encrypted, for replay: true, false, or for a time such as 30d. Default: true."),
    key("mandate_ttl", Duration, "How long a mandate lasts. Default: 60s."),
    key("max_pending", Count, "How many approval requests one agent may have open. Default: 100."),
    key("rule", Form::Rules, "The rules, in order."),
    key("test", Form::Cases, "Cases for `crux-jev policy test`."),
];

pub(super) const RULE: &[Key] = &[
    required("id", Text, "Names the rule in Decisions. Unique within the policy."),
    required("kind", Text, "What the rule does."),
    key("description", Text, "A note for readers."),
    key("tools", Texts, "Globs: the rule concerns only calls of these tools."),
    key("models", Texts, "Globs: the rule concerns only requests to these models."),
    key("agents", Texts, "Globs: the rule concerns only these agents."),
    key("behaviors", Choices(|| names(&behavior_types())), "The rule concerns only these types of Behavior."),
    key("when", Text, "A CEL condition, such as args.amount > 500. If it cannot be evaluated, the action is blocked."),
    key("phase", Choice(|| names(&PHASES)), "Before the action, on its result, or both."),
    key("mode", Choice(|| names(&MODES)), "A shadow rule is reported and changes nothing."),
    key("reason", Text, "Replaces the usual reason in the Decision."),
    key("category", Text, "Replaces the usual category in the Decision."),
];

const APPROVERS: Key = key("approvers", Texts, "Who may approve: names, and groups as group:NAME. Default: any operator.");
pub(super) const ACTION: &[Key] = &[
    key("action", Choice(|| names(&ACTIONS)), "Block, or ask a human. Default: block."),
    APPROVERS,
];
pub(super) const TYPES: &[Key] = &[
    key("types", Choices(|| names(&pii_types())), "The types to look for. Default: ssn, email, card, iban and phone."),
];
pub(super) const SCAN: &[Key] = &[
    key("except", Texts, "Paths in the payload to leave alone, such as args.to."),
];
pub(super) const REDACT: &[Key] = &[
    key("whole_values", Choice(|| names(&WHOLE_VALUES)), "What to do when the value is a whole argument or part of a URL. Default: mask."),
    key("reversible", Flag, "Give each value a placeholder, such as <EMAIL_k3f9x2ab>, that can be restored."),
    key("restore", Form::Entries(&[], PLACE), "The arguments in which a placeholder becomes its value again."),
];
pub(crate) const PLACE: &[Key] = &[
    required("tool", Text, "A glob for the tool."),
    required("arg", Texts, "The argument's name, or a dotted path."),
];
pub(super) const REQUIRE_ORIGIN: &[Key] = &[
    key("args", Texts, "Arguments in which each value needs an origin."),
    key("links", Texts, "Arguments in which each URL needs an origin."),
    key("from", Form::Entries(&["prompt"], SOURCE), "What may vouch for a value: the prompt, or a tool's result."),
    key("allow", Texts, "Globs for values that need no origin, such as *@example.com."),
];
pub(crate) const SOURCE: &[Key] = &[
    required("tool", Text, "A glob for the tool."),
    key("field", Text, "A dotted path in its result. Without it, the whole result vouches."),
];
pub(super) const REDACT_TOOL_ARG: &[Key] = &[
    required("arg", Text, "The argument's name, or a dotted path."),
    required("pattern", Text, "A regular expression."),
    key("replacement", Text, "May name groups, as in ${1}. Default: <REDACTED>."),
];
pub(super) const ROUTE_TO_MODEL: &[Key] = &[required("model", Text, "The model to use.")];
pub(super) const FILTER_TOOLS: &[Key] = &[
    key("allow", Texts, "Globs: the only tools that stay."),
    key("deny", Texts, "Globs: tools that go."),
];
pub(super) const REQUIRE_APPROVAL: &[Key] = &[
    key("expires_in", Duration, "How long a request stays open. Default: 1h."),
    key("tier", Choice(|| names(&TIERS)), "How the approver must prove who they are."),
    APPROVERS,
];
pub(super) const REWRITE_RESPONSE: &[Key] = &[required("criterion", Text, "What the response must satisfy.")];
pub(super) const RECORD_FIELDS: &[Key] = &[required("fields", Texts, "Paths in the payload, such as args.amount.")];
pub(super) const RATE_LIMIT: &[Key] = &[
    required("max", Form::Amount, "How many calls are allowed; with `sum`, the total."),
    key("sum", Text, "A CEL expression for what each call counts, such as args.amount."),
    required("window", Duration, "The time in which they are counted."),
    key("per", Choice(|| names(&SCOPES)), "Who shares one allowance. Default: agent."),
];
pub(super) const BLOCK_AFTER: &[Key] = &[required("after", Texts, "Globs for the earlier tools.")];
pub(super) const GUARD: &[Key] = &[
    key("command_args", Texts, "Further arguments that hold a shell command."),
    key("sql_args", Texts, "Further arguments that hold SQL."),
    key("path_args", Texts, "Further arguments that hold a file's path."),
];
pub(super) const DANGEROUS_COMMANDS: &[Key] = &[
    key("risky", Choice(|| names(&OUTCOMES)), "The outcome for what is risky but often wanted, such as pkill. Default: escalate."),
];
pub(super) const BLOCK_COMMANDS: &[Key] = &[
    required("commands", Texts, "Programs and their subcommands, such as \"git push\"."),
    key("except", Texts, "Commands that stay allowed."),
];
pub(super) const PROTECT_PATHS: &[Key] = &[
    required("paths", Texts, "Globs. They may start with ~, $CRUX_JEV_HOME or $CRUX_JEV_POLICY."),
    key("reads", Flag, "Stop reading too."),
];
pub(super) const ASK_JEV: &[Key] = &[
    required("question", Form::Question, "A yes-or-no question."),
    key("threshold", Probability, "The probability of yes at which the rule fires. Default: 0.5."),
    key("entity", Text, "Whose facts are the trusted context. Default: govern."),
    key("model", Text, "The Jev model."),
];
pub(super) const QUESTION: &[Key] = &[
    key("type", Choice(|| vec!["noul"]), "Jev's name for a yes-or-no question."),
    required("instructions", Text, "The question."),
    key("criteria", Table, "What counts as `true`, and as `false`."),
];
pub(super) const CRITERIA: &[Key] = &[key("true", Text, ""), key("false", Text, "")];

pub(crate) const STEP: &[Key] = &[
    key("prompt", Text, "What the user said."),
    key("tool", Text, "The tool that was called."),
    key("args", Table, "Its arguments."),
    key("command", Text, "A shell command: short for the tool Bash with this command."),
    key("response", Any, "Its result."),
    key("behavior", Table, "A whole Behavior, in place of the other keys."),
];

pub(crate) const CASE: &[Key] = &[
    required("name", Text, "Names the case in the report."),
    key("behavior", Table, "A whole Behavior, in place of tool, args, command and response."),
    key("prompt", Text, "A user's prompt, which is then what is judged."),
    key("tool", Text, "The tool that is called."),
    key("args", Table, "Its arguments."),
    key("command", Text, "A shell command: short for the tool Bash with this command."),
    key("response", Any, "The tool's result, which is then what is judged."),
    key("agent_id", Text, "Who is acting."),
    key("before", Form::Entries(&[], STEP), "Earlier steps of the session, oldest first."),
    key("count", Count, "What each rate limit has counted already."),
    key("session_tools", Texts, "Tools that the session has used."),
    key("approval", Choice(|| names(&APPROVALS)), "The state of this action's approval."),
    key("jev", Probability, "Jev's probability of yes."),
    required("expect", Choice(|| names(&OUTCOMES)), "The expected outcome."),
    key("reason", Text, "The expected reason."),
    key("rule", Text, "The rule that is expected to decide."),
    key("payload", Table, "The expected payload, after any masking."),
];
