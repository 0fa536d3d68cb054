//! The rule kinds: the keys that each takes, and what they are read into.

use canon_hash::{Value, json};
use detect::Kinds;
use jiff::SignedDuration;

use super::fields::choose;
use super::rule::Phases;
use super::{Fields, Flaw, Pattern, PolicyError};
use crate::BehaviorKind::{self, CodeExec, LlmCall, ToolCall};
use crate::condition::SizedRegex;
use crate::guard::{CommandFilter, ProtectedPaths};

/// What a rule does once it is selected and its condition holds.
#[derive(Debug)]
pub(crate) enum Effect {
    Block,
    /// With no `phase`, it also lets in the results of the calls that it selects.
    Allow {
        covers_results: bool,
    },
    BlockFindings(Kinds),
    Redact(Kinds),
    RedactToolArg {
        arg: String,
        pattern: SizedRegex,
        replacement: String,
    },
    RouteToModel(String),
    FilterTools(ToolFilter),
    RequireApproval,
    RewriteResponse(String),
    RequireAuditSigning,
    RateLimit {
        max: u64,
        window: SignedDuration,
        per: Per,
    },
    BlockAfter(Vec<Pattern>),
    BlockDangerousCommands,
    BlockCommands(CommandFilter),
    ProtectPaths(ProtectedPaths),
    AskJev(JevRule),
}

/// Who shares one rate limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Per {
    Agent,
    Session,
    All,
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
    pub(super) keys: &'static [&'static str],
    pub(super) phases: Phases,
    pub(super) fixed_phase: bool,
    pub(super) behaviors: &'static [BehaviorKind],
    pub(super) read: Reader,
}

const fn kind(
    name: &'static str,
    category: &'static str,
    keys: &'static [&'static str],
    read: Reader,
) -> Kind {
    Kind {
        name,
        category,
        keys,
        phases: Phases::Pre,
        fixed_phase: false,
        behaviors: &BehaviorKind::ALL,
        read,
    }
}

impl Kind {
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

pub(super) static KINDS: [Kind; 18] = [
    kind("Block", "access", &[], |_| Ok(Effect::Block)),
    kind("Allow", "access", &[], |it| {
        Ok(Effect::Allow {
            covers_results: !it.has("phase"),
        })
    })
    .both_phases(),
    kind("BlockPII", "privacy", &["types"], |it| {
        pii_types(it).map(Effect::BlockFindings)
    })
    .both_phases(),
    kind("RedactPII", "privacy", &["types"], |it| {
        pii_types(it).map(Effect::Redact)
    })
    .both_phases(),
    kind("BlockSecrets", "secrets", &[], |_| {
        Ok(Effect::BlockFindings(Kinds::SECRETS))
    })
    .both_phases(),
    kind("RedactSecrets", "secrets", &[], |_| {
        Ok(Effect::Redact(Kinds::SECRETS))
    })
    .both_phases(),
    kind(
        "RedactToolArg",
        "privacy",
        &["arg", "pattern", "replacement"],
        redact_tool_arg,
    )
    .only(Phases::Pre, &[ToolCall]),
    kind("RouteToModel", "routing", &["model"], route_to_model).only(Phases::Pre, &[LlmCall]),
    kind("FilterTools", "access", &["allow", "deny"], filter_tools)
        .only(Phases::Pre, &[ToolCall, LlmCall]),
    kind(
        "RequireApproval",
        "approval",
        &["expires_in", "tier"],
        |_| Ok(Effect::RequireApproval),
    )
    .only(Phases::Pre, ANY),
    kind(
        "RewriteResponse",
        "content",
        &["criterion"],
        rewrite_response,
    )
    .only(Phases::Post, ANY),
    kind("RequireAuditSigning", "audit", &[], |_| {
        Ok(Effect::RequireAuditSigning)
    }),
    kind("RateLimit", "rate", &["max", "window", "per"], rate_limit),
    kind("BlockAfter", "sequence", &["after", "action"], |it| {
        it.required("after", Fields::patterns)
            .map(Effect::BlockAfter)
    }),
    kind("BlockDangerousCommands", "safety", &["action"], |_| {
        Ok(Effect::BlockDangerousCommands)
    })
    .only(Phases::Pre, COMMANDS),
    kind(
        "BlockCommands",
        "safety",
        &["commands", "except", "action"],
        |it| CommandFilter::read(it).map(Effect::BlockCommands),
    )
    .only(Phases::Pre, COMMANDS),
    kind(
        "ProtectPaths",
        "safety",
        &["paths", "reads", "action"],
        |it| ProtectedPaths::read(it).map(Effect::ProtectPaths),
    )
    .only(Phases::Pre, COMMANDS),
    kind(
        "AskJev",
        "model",
        &["question", "threshold", "action", "entity", "model"],
        ask_jev,
    ),
];

pub(super) const PII_TYPES: [(&str, detect::Kind); 6] = [
    ("ssn", detect::Kind::Ssn),
    ("email", detect::Kind::Email),
    ("card", detect::Kind::Card),
    ("iban", detect::Kind::Iban),
    ("phone", detect::Kind::Phone),
    ("ip", detect::Kind::Ip),
];
pub(super) const SCOPES: [(&str, Per); 3] = [
    ("agent", Per::Agent),
    ("session", Per::Session),
    ("all", Per::All),
];

fn pii_types(fields: &Fields<'_>) -> Result<Kinds, PolicyError> {
    let types = fields.list("types", |name| choose("PII type", name, &PII_TYPES))?;
    Ok(types.map_or(Kinds::PII, |types| types.into_iter().collect()))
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

fn rewrite_response(fields: &Fields<'_>) -> Result<Effect, PolicyError> {
    Ok(Effect::RewriteResponse(
        fields.required("criterion", Fields::text)?.to_owned(),
    ))
}

fn rate_limit(fields: &Fields<'_>) -> Result<Effect, PolicyError> {
    Ok(Effect::RateLimit {
        max: fields.required("max", Fields::count)?,
        window: fields.required("window", Fields::duration)?,
        per: fields.choice("per", &SCOPES)?.unwrap_or(Per::Agent),
    })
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
    fields.allow_only(&[&["type", "instructions", "criteria"]])?;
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
    criteria.allow_only(&[&["true", "false"]])?;
    let criteria = json!({"true": criteria.text("true")?, "false": criteria.text("false")?});
    Ok(json!({"type": "noul", "instructions": instructions, "criteria": criteria}))
}

impl Effect {
    /// Whether a handler applies it, before any count, approval or answer is observed.
    pub(super) fn is_obligation(&self) -> bool {
        matches!(
            self,
            Self::Redact(_)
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
