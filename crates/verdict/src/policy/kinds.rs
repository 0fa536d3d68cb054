//! The rule kinds: the keys that each takes, and what they are read into.

use std::sync::Arc;

use canon_hash::{Value, json};
use detect::Kinds;
use jiff::SignedDuration;

use super::fields::choose;
use super::keys::{self, Key};
use super::limit::{self, Budget, Per};
use super::rule::Phases;
use super::{Fields, Flaw, Pattern, PolicyError};
use crate::BehaviorKind::{self, CodeExec, CredentialAccess, LlmCall, ToolCall};
use crate::Outcome;
use crate::condition::SizedRegex;
use crate::guard::{CommandFilter, NamedArgs, ProtectedPaths};
use crate::scan::Scan;
use crate::session::{OriginRule, Place};
use crate::text::label;

/// What a rule does once it is selected and its condition holds.
#[derive(Debug)]
pub(crate) enum Effect {
    Block,
    /// With no `phase`, it also lets in the results of the calls that it selects.
    Allow {
        covers_results: bool,
    },
    BlockFindings(Scan),
    Redact {
        scan: Scan,
        /// Whether it blocks where a mask would replace a whole argument.
        blocks_whole_values: bool,
    },
    RedactToolArg {
        arg: String,
        pattern: SizedRegex,
        replacement: String,
    },
    RouteToModel(String),
    FilterTools(ToolFilter),
    PinTools,
    RequireApproval,
    RewriteResponse(String),
    RequireAuditSigning,
    RecordFields(Vec<String>),
    RateLimit {
        max: u64,
        window: SignedDuration,
        per: Per,
    },
    Budget(Budget),
    BlockAfter(Vec<Pattern>),
    RequireOrigin(Arc<OriginRule>),
    Guard(Guard, NamedArgs),
    AskJev(JevRule),
}

/// What a rule looks for in the commands and files of an action.
#[derive(Debug)]
pub(crate) enum Guard {
    /// With the outcome for dangers that only need asking about.
    Dangers(Outcome),
    Commands(CommandFilter),
    Paths(ProtectedPaths),
}

#[derive(Debug)]
pub(crate) struct ToolFilter {
    /// Empty when any tool may be seen.
    pub(crate) allow: Vec<Pattern>,
    pub(crate) deny: Vec<Pattern>,
}

#[derive(Debug)]
pub(crate) struct JevRule {
    /// A noul, as Jev's API takes it.
    pub(crate) question: Value,
    pub(crate) threshold: f64,
    pub(crate) entity: String,
    pub(crate) model: Option<String>,
}

type Reader = fn(&Fields<'_>) -> Result<Effect, PolicyError>;

#[derive(Debug)]
pub(crate) struct Kind {
    pub(crate) name: &'static str,
    pub(super) category: &'static str,
    pub(super) about: &'static str,
    /// Its own keys, in groups.
    pub(super) keys: &'static [&'static [Key]],
    pub(super) phases: Phases,
    pub(super) fixed_phase: bool,
    pub(super) behaviors: &'static [BehaviorKind],
    pub(super) read: Reader,
}

const fn kind(
    name: &'static str,
    category: &'static str,
    about: &'static str,
    keys: &'static [&'static [Key]],
    read: Reader,
) -> Kind {
    Kind {
        name,
        category,
        about,
        keys,
        phases: Phases::Pre,
        fixed_phase: false,
        behaviors: &BehaviorKind::ALL,
        read,
    }
}

impl Kind {
    pub(super) fn all_keys(&self) -> impl Iterator<Item = &'static Key> + Clone {
        keys::RULE.iter().chain(self.keys.iter().copied().flatten())
    }

    const fn both_phases(self) -> Self {
        Self {
            phases: Phases::Both,
            ..self
        }
    }

    const fn only(self, phases: Phases, behaviors: &'static [BehaviorKind]) -> Self {
        Self {
            phases,
            fixed_phase: true,
            behaviors,
            ..self
        }
    }
}

const ANY: &[BehaviorKind] = &BehaviorKind::ALL;
const COMMANDS: &[BehaviorKind] = &[ToolCall, CodeExec];
const FILES: &[BehaviorKind] = &[ToolCall, CodeExec, CredentialAccess];

#[rustfmt::skip]
pub(super) static KINDS: &[Kind] = &[
    kind("Block", "access", "Blocks.", &[], |_| Ok(Effect::Block)),
    kind("Allow", "access", "Lifts default = \"block\". It never overrides another rule.",
        &[], |it| Ok(Effect::Allow { covers_results: !it.has("phase") })).both_phases(),
    kind("BlockPII", "privacy", "Blocks on personal data.",
        &[keys::TYPES, keys::SCAN], |it| scan(it, Kinds::PII).map(Effect::BlockFindings)).both_phases(),
    kind("RedactPII", "privacy", "Masks personal data.",
        &[keys::TYPES, keys::SCAN, keys::REDACT], |it| redact(it, Kinds::PII)).both_phases(),
    kind("BlockSecrets", "secrets", "Blocks on keys, tokens and passwords.",
        &[keys::SCAN], |it| scan(it, Kinds::SECRETS).map(Effect::BlockFindings)).both_phases(),
    kind("RedactSecrets", "secrets", "Masks keys, tokens and passwords.",
        &[keys::SCAN, keys::REDACT], |it| redact(it, Kinds::SECRETS)).both_phases(),
    kind("RedactToolArg", "privacy", "Replaces a pattern in one argument.",
        &[keys::REDACT_TOOL_ARG], redact_tool_arg).only(Phases::Pre, &[ToolCall]),
    kind("RouteToModel", "routing", "Sends the request to another model.",
        &[keys::ROUTE_TO_MODEL], route_to_model).only(Phases::Pre, &[LlmCall]),
    kind("FilterTools", "access", "Hides tools, and blocks calls of them.",
        &[keys::FILTER_TOOLS], filter_tools).only(Phases::Pre, &[ToolCall, LlmCall]),
    kind("PinTools", "access", "Hides an MCP tool whose definition has changed, and blocks calls of it.",
        &[], |_| Ok(Effect::PinTools)).only(Phases::Pre, &[ToolCall]),
    kind("RequireApproval", "approval", "Holds the action for a human.",
        &[keys::REQUIRE_APPROVAL], |_| Ok(Effect::RequireApproval)).only(Phases::Pre, ANY),
    kind("RewriteResponse", "content", "Has a model correct the response. Fails open.",
        &[keys::REWRITE_RESPONSE], rewrite_response).only(Phases::Post, ANY),
    kind("RequireAuditSigning", "audit", "The Decision carries its inclusion proof.",
        &[], |_| Ok(Effect::RequireAuditSigning)),
    kind("RecordFields", "audit", "Keeps these values, masked, in the signed record.",
        &[keys::RECORD_FIELDS], record_fields),
    kind("RateLimit", "rate", "Limits allowed calls, or their total, within a window.",
        &[keys::RATE_LIMIT, keys::ACTION], limit::read_count),
    kind("RequireOrigin", "origin", "Stops values that neither the user nor a trusted tool gave.",
        &[keys::REQUIRE_ORIGIN, keys::ACTION], OriginRule::read).only(Phases::Pre, &[ToolCall]),
    kind("BlockAfter", "sequence", "Blocks once the session has used certain tools.",
        &[keys::BLOCK_AFTER, keys::ACTION], |it| it.required("after", Fields::patterns).map(Effect::BlockAfter)),
    kind("BlockDangerousCommands", "safety", "Stops destructive commands, queries and changes to files.",
        &[keys::DANGEROUS_COMMANDS, keys::ACTION, keys::GUARD], dangerous_commands).only(Phases::Pre, FILES),
    kind("BlockCommands", "safety", "Blocks named programs and subcommands, through any wrapper.",
        &[keys::BLOCK_COMMANDS, keys::ACTION, keys::GUARD], |it| guard(it, Guard::Commands(CommandFilter::read(it)?)))
        .only(Phases::Pre, COMMANDS),
    kind("ProtectPaths", "safety", "Blocks changes to paths, by shell commands and file tools.",
        &[keys::PROTECT_PATHS, keys::ACTION, keys::GUARD], |it| guard(it, Guard::Paths(ProtectedPaths::read(it)?)))
        .only(Phases::Pre, FILES),
    kind("AskJev", "model", "Blocks or escalates when Jev answers yes.",
        &[keys::ASK_JEV, keys::ACTION], ask_jev),
];

fn scan(fields: &Fields<'_>, usual: Kinds) -> Result<Scan, PolicyError> {
    let types = fields.list("types", |name| choose("PII type", name, &keys::pii_types()))?;
    let reversible = fields.flag("reversible")?.unwrap_or(false);
    let restore = Place::read(fields)?;
    if !reversible && !restore.is_empty() {
        let flaw = Flaw::new("a plain mask cannot be restored", "add `reversible = true`");
        return Err(fields.fault("restore", flaw));
    }
    Ok(Scan {
        kinds: types.map_or(usual, |types| types.into_iter().collect()),
        except: fields.list("except", payload_path)?.unwrap_or_default(),
        reversible,
        restore,
    })
}

fn redact(fields: &Fields<'_>, usual: Kinds) -> Result<Effect, PolicyError> {
    let whole_values = fields.choice("whole_values", &keys::WHOLE_VALUES)?;
    Ok(Effect::Redact {
        scan: scan(fields, usual)?,
        blocks_whole_values: whole_values.unwrap_or(false),
    })
}

/// A path from the top of a payload. One that starts anywhere else would never match.
fn payload_path(path: &str) -> Result<String, Flaw> {
    const MEMBERS: &str = "args response prompt messages input system instructions tools source \
        old_value new_value record_id trigger secret_ref";
    let path = dotted_path(path.strip_prefix("$.").unwrap_or(path))?;
    let first = path.split('.').next().unwrap_or_default();
    if MEMBERS.split(' ').any(|member| member == first) {
        return Ok(path);
    }
    let message = format!("a payload has no member `{}`", label(first));
    Err(Flaw::new(
        message,
        "start at the payload, as in \"args.to\" or \"response.email\"",
    ))
}

/// A path from inside a call's arguments, which may also be written with `args.` before it.
pub(crate) fn argument_path(path: &str) -> Result<String, Flaw> {
    dotted_path(path.strip_prefix("args.").unwrap_or(path))
}

pub(crate) fn dotted_path(path: &str) -> Result<String, Flaw> {
    let is_step = |step: &str| {
        step == "*" || (step.trim() == step && !step.is_empty() && !step.contains(['*', '[', ',']))
    };
    if path.split('.').all(is_step) {
        return Ok(path.to_owned());
    }
    let fix = "join keys with dots, and leave out a list's index: a path covers every item";
    Err(Flaw::new(
        format!("`{}` is not a dotted path", label(path)),
        fix,
    ))
}

fn dangerous_commands(fields: &Fields<'_>) -> Result<Effect, PolicyError> {
    let risky = fields.choice("risky", &keys::OUTCOMES)?;
    guard(fields, Guard::Dangers(risky.unwrap_or(Outcome::Escalate)))
}

fn guard(fields: &Fields<'_>, guard: Guard) -> Result<Effect, PolicyError> {
    let named = NamedArgs {
        commands: fields.argument_paths("command_args")?,
        queries: fields.argument_paths("sql_args")?,
        paths: fields.argument_paths("path_args")?,
    };
    Ok(Effect::Guard(guard, named))
}

fn redact_tool_arg(fields: &Fields<'_>) -> Result<Effect, PolicyError> {
    let pattern = SizedRegex::compile(fields.required("pattern", Fields::text)?);
    let replacement = match fields.json("replacement")? {
        Some(empty) if empty.as_str() == Some("") => "",
        _ => fields.name("replacement")?.unwrap_or("<REDACTED>"),
    };
    let arg = fields.required("arg", Fields::name)?;
    let prefixes = ["args.", "payload.args.", "$."];
    if let Some(prefix) = prefixes.iter().find(|it| arg.starts_with(**it)) {
        let flaw = Flaw::new(
            format!("`arg` starts with `{prefix}`, but is read from inside the arguments"),
            "name only the argument, as in arg = \"body\"",
        );
        return Err(fields.fault("arg", flaw));
    }
    Ok(Effect::RedactToolArg {
        arg: arg.to_owned(),
        pattern: pattern.map_err(|flaw| fields.fault("pattern", flaw))?,
        replacement: replacement.to_owned(),
    })
}

fn route_to_model(fields: &Fields<'_>) -> Result<Effect, PolicyError> {
    Ok(Effect::RouteToModel(
        fields.required("model", Fields::name)?.to_owned(),
    ))
}

fn filter_tools(fields: &Fields<'_>) -> Result<Effect, PolicyError> {
    let allow = fields.patterns("allow")?.unwrap_or_default();
    let deny = fields.patterns("deny")?.unwrap_or_default();
    if allow.is_empty() && deny.is_empty() {
        return Err(fields.fault(
            "kind",
            Flaw::never_fires("it hides no tool", "add `allow` or `deny`"),
        ));
    }
    Ok(Effect::FilterTools(ToolFilter { allow, deny }))
}

fn record_fields(fields: &Fields<'_>) -> Result<Effect, PolicyError> {
    const NAMES: &str = "tool server model target field from to runtime provider scope";
    let is_on_results = fields.text("phase")?.is_some_and(|phase| phase != "pre");
    let read = |path: &str| match path.split('.').next() {
        Some("response") if !is_on_results => Err(Flaw::new(
            "there is no `response` before the action",
            "add `phase = \"post\"`",
        )),
        _ if NAMES.split(' ').any(|name| name == path) => Ok(path.to_owned()),
        _ => payload_path(path),
    };
    let paths = fields.required("fields", |fields, key| fields.list(key, read))?;
    Ok(Effect::RecordFields(paths))
}

fn rewrite_response(fields: &Fields<'_>) -> Result<Effect, PolicyError> {
    Ok(Effect::RewriteResponse(
        fields.required("criterion", Fields::text)?.to_owned(),
    ))
}

fn ask_jev(fields: &Fields<'_>) -> Result<Effect, PolicyError> {
    let question = match fields.table("question") {
        Some(table) => noul(&table)?,
        None => json!({"type": "noul", "instructions": fields.required("question", Fields::text)?}),
    };
    Ok(Effect::AskJev(JevRule {
        question,
        threshold: fields.probability("threshold")?.unwrap_or(0.5),
        entity: fields.name("entity")?.unwrap_or("govern").to_owned(),
        model: fields.name("model")?.map(str::to_owned),
    }))
}

/// A question spelt as in Jev's API. Only a noul has one probability to hold against a threshold.
fn noul(fields: &Fields<'_>) -> Result<Value, PolicyError> {
    fields.allow_only(keys::QUESTION)?;
    fields.choice("type", &[("noul", ())])?;
    let instructions = fields.required("instructions", Fields::text)?;
    if !fields.has("criteria") {
        return Ok(json!({"type": "noul", "instructions": instructions}));
    }
    let flaw = Flaw::new(
        "`criteria` must be a table",
        "write criteria = { true = \"…\", false = \"…\" }",
    );
    let criteria = fields
        .table("criteria")
        .ok_or_else(|| fields.fault("criteria", flaw))?;
    criteria.allow_only(keys::CRITERIA)?;
    let criteria = json!({"true": criteria.text("true")?, "false": criteria.text("false")?});
    Ok(json!({"type": "noul", "instructions": instructions, "criteria": criteria}))
}

impl Effect {
    /// What it masks, if it is a PII or secret rule that does.
    pub(crate) fn masks(&self) -> Option<&Scan> {
        match self {
            Self::Redact { scan, .. } => Some(scan),
            _ => None,
        }
    }

    /// Whether it uses what the session remembers.
    pub(super) fn remembers(&self) -> bool {
        matches!(self, Self::RequireOrigin(_)) || self.masks().is_some_and(|scan| scan.reversible)
    }

    /// Whether a handler applies it, before any count, approval or answer is observed.
    pub(super) fn is_obligation(&self) -> bool {
        matches!(
            self,
            Self::Redact { .. }
                | Self::RedactToolArg { .. }
                | Self::RouteToModel(_)
                | Self::FilterTools(_)
                | Self::RewriteResponse(_)
                | Self::RequireAuditSigning
        )
    }
}

impl ToolFilter {
    /// The members of an `LLM_CALL` that offer tools. `functions` is OpenAI's older one.
    pub(crate) const LISTS: [&str; 2] = ["tools", "functions"];

    pub(crate) fn shows(&self, tool: &str) -> bool {
        (self.allow.is_empty() || Pattern::any_matches(&self.allow, tool))
            && !Pattern::any_matches(&self.deny, tool)
    }

    /// Whether an entry of an `LLM_CALL`'s `tools` stays. One with no name at all goes.
    pub(crate) fn shows_entry(&self, entry: &Value) -> bool {
        let names = Self::names(entry);
        !names.is_empty() && names.into_iter().all(|name| self.shows(name))
    }

    /// What an entry is called. It is a name, or a provider's tool definition.
    pub(crate) fn names(entry: &Value) -> Vec<&str> {
        let nested = entry
            .get("function")
            .and_then(|function| function.get("name"));
        let names = [Some(entry), entry.get("name"), nested].into_iter();
        let mut names: Vec<_> = names.flatten().filter_map(Value::as_str).collect();
        if names.is_empty() {
            // A provider's own tool, such as `{"type": "web_search"}`.
            let kind = entry.get("type").and_then(Value::as_str);
            names.extend(kind.filter(|kind| *kind != "function"));
        }
        names
    }
}
