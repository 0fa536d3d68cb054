//! A policy: rules read from TOML, checked, and indexed by tool.

mod approvers;
mod canonical;
mod error;
mod fields;
mod include;
mod index;
#[rustfmt::skip]
pub(crate) mod keys;
mod kinds;
mod limit;
mod lines;
mod pattern;
mod rule;
pub(crate) mod schema;
mod streaming;

use std::collections::HashMap;
use std::fmt;
use std::path::Path;
use std::sync::Arc;

use canon_hash::json;
use jiff::SignedDuration;
use sha2::{Digest, Sha256};

pub(crate) use error::Flaw;
pub use error::PolicyError;
pub(crate) use fields::Fields;
pub use include::PolicyFile;
pub(crate) use kinds::{Effect, Guard, JevRule, ToolFilter, argument_path, dotted_path};
pub(crate) use limit::{Budget, Per};
pub(crate) use pattern::{Pattern, is_among};
pub(crate) use rule::{Rule, Selection};

use crate::cases::Case;
use crate::condition::{Compiler, Runtime};
use crate::scan::Scan;
use crate::session::{OriginRule, check_sources};
use crate::text::label;
use crate::{Behavior, CaseResult, Outcome, Placeholders};
use index::ToolIndex;
use lines::{IncludedFiles, Lines};

const FORMAT_VERSION: u64 = 1;
const DEFAULT_MANDATE_TTL: SignedDuration = SignedDuration::from_secs(60);
const DEFAULT_MAX_PENDING: u64 = 100;
/// The canonical text of [`Policy::none`]. No file has it, since canonical text has no comments.
const NO_POLICY: &str = "# crux-jev: no policy\n";

/// A loaded policy. Cloning is cheap.
#[derive(Clone)]
pub struct Policy(Arc<Compiled>);

struct Compiled {
    name: String,
    blocks_by_default: bool,
    keep_inputs: bool,
    input_ttl: Option<SignedDuration>,
    rewrites_responses: bool,
    mandate_ttl: SignedDuration,
    max_pending: u64,
    rules: Vec<Arc<Rule>>,
    /// The rules that use what a session remembers: origins, and masks that can be undone.
    remembering: Vec<Arc<Rule>>,
    index: ToolIndex,
    runtime: Runtime,
    cases: Vec<Case>,
    included: IncludedFiles,
    canonical: String,
    hash: String,
}

impl Policy {
    /// The size of the largest policy that loads.
    pub const MAX_BYTES: usize = 4 << 20;

    /// Loads a policy from TOML.
    ///
    /// # Errors
    /// The first fault, with its line: bad syntax, an unknown name, a value that cannot work, or a
    /// rule that could never fire.
    pub fn parse(source: &str) -> Result<Self, PolicyError> {
        let text = source.to_owned();
        Self::parse_file(
            PolicyFile {
                text,
                ..PolicyFile::default()
            },
            &mut |_| Err("only a policy that is loaded from a file can include another".into()),
        )
    }

    /// Loads a policy with all that it includes. `read` gives each such file, or says why it cannot.
    ///
    /// # Errors
    /// As [`Policy::parse`], or one file would loosen another.
    pub fn parse_file(
        file: PolicyFile,
        read: &mut dyn FnMut(&Path) -> Result<PolicyFile, String>,
    ) -> Result<Self, PolicyError> {
        if file.text == NO_POLICY {
            return Ok(Self::none());
        }
        include::merge(file, read, |table, lines| {
            Self::compile(&Fields::new(table, 0, lines), canonical::text(table))
        })
    }

    fn compile(fields: &Fields<'_>, canonical: String) -> Result<Self, PolicyError> {
        fields.text("description")?;
        let default = fields.choice("default", &keys::DEFAULTS)?;
        if !Placeholders::named_in(&canonical).is_empty() {
            (fields.tables("rule")?.iter()).try_for_each(Fields::check_no_placeholder)?;
        }
        let mut compiler = Compiler::default();
        let rules = read_rules(fields, &mut compiler)?;
        if default.is_none() {
            check_has_rules(rules.len(), 1)?;
        }
        check_sources(&rules, default == Some(Outcome::Block))?;
        let cases = fields.tables("test")?;
        let (keep_inputs, input_ttl) = match fields.flag("keep_inputs") {
            Ok(flag) => (flag.unwrap_or(true), None),
            Err(_) => (true, fields.duration_for_flag("keep_inputs")?),
        };
        Ok(Self(Arc::new(Compiled {
            name: fields.name("name")?.unwrap_or("unnamed").to_owned(),
            blocks_by_default: default == Some(Outcome::Block),
            keep_inputs,
            input_ttl,
            mandate_ttl: fields
                .duration("mandate_ttl")?
                .unwrap_or(DEFAULT_MANDATE_TTL),
            max_pending: fields.count("max_pending")?.unwrap_or(DEFAULT_MAX_PENDING),
            rewrites_responses: rules
                .iter()
                .any(|rule| matches!(rule.effect, Effect::RewriteResponse(_))),
            remembering: rules
                .iter()
                .filter(|rule| rule.effect.remembers())
                .cloned()
                .collect(),
            index: ToolIndex::new(&rules),
            runtime: compiler.finish(),
            cases: cases
                .iter()
                .map(|case| Case::read(case, &rules))
                .collect::<Result<_, _>>()?,
            rules,
            included: fields.lines.files.clone(),
            hash: sha256(&canonical),
            canonical,
        })))
    }

    /// Stands in where there is no policy: it blocks everything with `no_policy_compiled`.
    pub fn none() -> Self {
        Self(Arc::new(Compiled {
            name: "none".to_owned(),
            blocks_by_default: true,
            keep_inputs: true,
            input_ttl: None,
            rewrites_responses: false,
            mandate_ttl: DEFAULT_MANDATE_TTL,
            max_pending: DEFAULT_MAX_PENDING,
            rules: Vec::new(),
            remembering: Vec::new(),
            index: ToolIndex::default(),
            runtime: Runtime::default(),
            cases: Vec::new(),
            included: IncludedFiles::default(),
            canonical: NO_POLICY.to_owned(),
            hash: sha256(NO_POLICY),
        }))
    }

    /// `sha256:` and the hex SHA-256 of [`Policy::canonical`].
    pub fn hash(&self) -> &str {
        &self.0.hash
    }

    /// The policy without comments, layout or test cases. It parses to the same hash.
    pub fn canonical(&self) -> &str {
        &self.0.canonical
    }

    /// The policy's `name`.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// Whether inputs should be kept, encrypted, for replay.
    pub fn keep_inputs(&self) -> bool {
        self.0.keep_inputs
    }

    /// How long a kept input lasts; `None` if it is kept for good.
    pub fn input_ttl(&self) -> Option<SignedDuration> {
        self.0.input_ttl
    }

    /// How long a mandate lasts.
    pub fn mandate_ttl(&self) -> SignedDuration {
        self.0.mandate_ttl
    }

    /// How many approval requests one agent may have open.
    pub fn max_pending(&self) -> u64 {
        self.0.max_pending
    }

    /// The outcome when no rule says otherwise.
    pub fn default_outcome(&self) -> Outcome {
        if self.0.blocks_by_default {
            Outcome::Block
        } else {
            Outcome::Allow
        }
    }

    /// How many rules it has.
    pub fn rule_count(&self) -> usize {
        self.0.rules.len()
    }

    /// Whether any rule may need an answer from Jev.
    pub fn asks_jev(&self) -> bool {
        self.rules()
            .iter()
            .any(|rule| matches!(rule.effect, Effect::AskJev(_)))
    }

    /// What the `AskJev` rule with this id asks, as Jev's API takes it.
    pub fn question(&self, rule_id: &str) -> Option<&canon_hash::Value> {
        match &self.rules().iter().find(|rule| rule.id == rule_id)?.effect {
            Effect::AskJev(ask) => Some(&ask.question),
            _ => None,
        }
    }

    /// Whether one agent's calls can change another's verdicts, through a limit that they share.
    pub fn has_shared_limit(&self) -> bool {
        let is_shared = |rule: &Arc<Rule>| {
            matches!(
                rule.effect,
                Effect::RateLimit { per: Per::All, .. }
                    | Effect::Budget(Budget { per: Per::All, .. })
            )
        };
        self.rules().iter().any(is_shared)
    }

    /// Whether [`prepare`](crate::prepare) may wait on a model that rewrites a response.
    pub fn rewrites_responses(&self) -> bool {
        self.0.rewrites_responses
    }

    /// Whether an `AskJev` or `RewriteResponse` rule applies, so that judging may wait on a model.
    pub fn may_ask_model(&self, behavior: &Behavior) -> bool {
        crate::eval::any_hit(self, behavior, |rule| {
            matches!(rule.effect, Effect::AskJev(_) | Effect::RewriteResponse(_))
        })
    }

    /// How many `[[test]]` cases it has.
    pub fn test_count(&self) -> usize {
        self.0.cases.len()
    }

    /// Runs the `[[test]]` cases, touching nothing.
    pub fn run_tests(&self) -> Vec<CaseResult> {
        self.0.cases.iter().map(|case| case.run(self)).collect()
    }

    /// Whether `FilterTools` and `PinTools` rules let this agent see this tool. A tool is hidden when
    /// such a rule cannot be evaluated without arguments, or when its name could not be called.
    pub fn shows_tool(
        &self,
        agent_id: &str,
        session_id: Option<&str>,
        server: Option<&str>,
        tool: &str,
        definition_changed: bool,
    ) -> bool {
        let call = json!({"type": "TOOL_CALL", "agent_id": agent_id, "session_id": session_id,
            "definition_changed": definition_changed, "payload": {"tool": tool, "server": server}});
        let hides = |rule: &Rule| {
            matches!(rule.effect, Effect::FilterTools(_) | Effect::PinTools) && !rule.shadow
        };
        Behavior::from_value(call)
            .is_ok_and(|call| !self.is_none() && !crate::eval::any_hit(self, &call, hides))
    }

    /// Things that load but probably do not do what the author thinks, each with its line.
    pub fn warnings(&self) -> Vec<PolicyError> {
        let is_allow =
            |rule: &&Arc<Rule>| matches!(rule.effect, Effect::Allow { .. }) && !rule.shadow;
        let flaw = match (self.0.blocks_by_default, self.0.rules.iter().find(is_allow)) {
            (false, Some(rule)) => {
                let message =
                    "an `Allow` rule neither overrides a block nor blocks what it leaves out";
                Flaw::new(message, "for an allow-list, set `default = \"block\"`")
                    .at(rule.line)
                    .into()
            }
            (true, None) => Flaw::new("this policy blocks everything", "add an `Allow` rule")
                .at(1)
                .into(),
            _ => None,
        };
        let masked = self.0.rules.iter().filter(|it| it.is_masked).map(|rule| {
            let message = "part of this rule's `id`, `reason` or `category` looks like PII or an \
                           IP address, so Decisions mask it";
            Flaw::new(message, "reword it, as in `3-4-1-1` for `3.4.1.1`").at(rule.line)
        });
        let flaws = flaw.into_iter().chain(masked);
        flaws.map(|flaw| self.0.included.place(flaw)).collect()
    }

    /// The included file that holds a rule, if any does, and the rule's line in its own file.
    pub(crate) fn locate(&self, rule: &Rule) -> (Option<String>, usize) {
        self.0.included.locate(rule.line)
    }

    pub(crate) fn is_none(&self) -> bool {
        self.0.canonical == NO_POLICY
    }

    pub(crate) fn rules(&self) -> &[Arc<Rule>] {
        &self.0.rules
    }

    pub(crate) fn origin_rules(&self) -> impl Iterator<Item = &OriginRule> {
        self.0
            .remembering
            .iter()
            .filter_map(|rule| match &rule.effect {
                Effect::RequireOrigin(origins) => Some(&**origins),
                _ => None,
            })
    }

    pub(crate) fn reversible_rules(&self) -> impl Iterator<Item = (&Arc<Rule>, &Scan)> {
        let enforced = self.0.remembering.iter().filter(|rule| !rule.shadow);
        enforced.filter_map(|rule| Some((rule, rule.effect.masks()?)))
    }

    /// In file order, the rules that could concern this tool, at a cost that ignores the others.
    pub(crate) fn candidates(&self, tool: Option<&str>) -> impl Iterator<Item = &Arc<Rule>> {
        self.0
            .index
            .positions(tool)
            .filter_map(|position| self.0.rules.get(position))
    }

    pub(crate) fn runtime(&self) -> &Runtime {
        &self.0.runtime
    }
}

impl fmt::Debug for Policy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut shown = f.debug_struct("Policy");
        shown
            .field("name", &self.name())
            .field("hash", &self.hash())
            .finish_non_exhaustive()
    }
}

/// Checks the top level of one file.
fn check_keys(fields: &Fields<'_>) -> Result<(), PolicyError> {
    // The version comes first: a newer file's unknown keys are not the author's mistake.
    if let Some(version) = fields
        .count("version")?
        .filter(|version| *version != FORMAT_VERSION)
    {
        let message = format!(
            "policy format {version} is not supported; this release reads format {FORMAT_VERSION}"
        );
        return Err(fields.fault("version", Flaw::new(message, "upgrade crux-jev")));
    }
    fields.allow_only(keys::POLICY)
}

/// An emptied or half-written file, which has no `default`, must not become "allow everything".
fn check_has_rules(count: usize, line: usize) -> Result<(), PolicyError> {
    let fix = "add a `[[rule]]`, or say `default = \"allow\"` or `default = \"block\"`";
    match count {
        0 => Err(Flaw::new("the policy has no rules and no `default`", fix).at(line)),
        _ => Ok(()),
    }
}

/// `source` is one file, which starts at `offset`.
fn syntax_error(
    error: &toml::de::Error,
    source: &str,
    offset: usize,
    lines: &Lines,
) -> PolicyError {
    let line = lines.number(offset + error.span().map_or(0, |span| span.start));
    let before = line - lines.number(offset);
    let text = source.split('\n').nth(before).unwrap_or_default();
    // Text pasted from a page or a word processor looks right, so the character has to be named.
    let fix = match text
        .chars()
        .find(|it| matches!(it, '\u{a0}' | '‘' | '’' | '“' | '”' | '\r'))
    {
        Some('\r') => "save the file with LF or CRLF line ends",
        Some('\u{a0}') => "replace the no-break space (U+00A0) with a plain one",
        Some(_) => "replace the curly quotes with straight ones",
        None => "write `key = \"value\"` lines under `[[rule]]` headings",
    };
    Flaw::new(format!("not valid TOML: {}", label(error.message())), fix).at(line)
}

fn read_rules(policy: &Fields<'_>, compiler: &mut Compiler) -> Result<Vec<Arc<Rule>>, PolicyError> {
    let mut rules = Vec::new();
    let mut lines = HashMap::new();
    for fields in policy.tables("rule")? {
        let rule = Rule::read(&fields, rules.len(), compiler)?;
        if let Some(line) = lines.insert(rule.written_id.clone(), rule.line) {
            let message = format!(
                "the rule on {} already has the id `{}`",
                policy.lines.files.name(line),
                label(&rule.written_id)
            );
            return Err(fields.fault("id", Flaw::new(message, "give each rule its own id")));
        }
        rules.push(Arc::new(rule));
    }
    Ok(rules)
}

pub(crate) fn sha256(text: &str) -> String {
    format!("sha256:{}", const_hex::encode(Sha256::digest(text)))
}
