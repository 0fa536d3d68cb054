//! What all rules share: an id, selectors, a condition and a mode.

use std::borrow::Cow;

use jiff::SignedDuration;

use super::approvers::Asking;
use super::fields::choose;
use super::keys::{self, ACTIONS, MODES, PHASES, TIERS};
use super::kinds::{KINDS, Kind};
use super::{Effect, Fields, Flaw, Pattern, PolicyError, limit};
use crate::condition::{Compiler, Condition};
use crate::text::label;
use crate::{Behavior, BehaviorKind, Outcome, Phase, Tier};

const DEFAULT_APPROVAL_LIFETIME: SignedDuration = SignedDuration::from_hours(1);

#[derive(Debug)]
pub(crate) struct Rule {
    /// Its place among the policy's rules, from 0.
    pub(crate) position: usize,
    pub(crate) line: usize,
    /// Its id as the policy writes it.
    pub(crate) written_id: String,
    /// Its id as verdicts give it. If that had to be masked, the rule's number is added.
    pub(crate) id: String,
    /// Whether its `id`, `reason` or `category` had to be masked.
    pub(super) is_masked: bool,
    pub(crate) kind: &'static Kind,
    pub(crate) effect: Effect,
    pub(crate) when: Option<Condition>,
    pub(crate) shadow: bool,
    pub(crate) reason: Option<String>,
    /// What the rule's objection amounts to: block or escalate.
    pub(crate) action: Outcome,
    pub(crate) tier: Tier,
    pub(crate) expires_in: SignedDuration,
    pub(crate) asking: Asking,
    category: Option<String>,
    phases: Phases,
    behaviors: Option<Vec<BehaviorKind>>,
    pub(super) tools: Option<Vec<Pattern>>,
    models: Option<Vec<Pattern>>,
    agents: Option<Vec<Pattern>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Phases {
    Pre,
    Post,
    Both,
}

/// Whether a rule concerns a Behavior, before its condition is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Selection {
    Selected,
    /// Left out by this key of the rule.
    Excluded(&'static str),
    /// The rule selects by model, and the call names none.
    ModelMissing,
}

impl Rule {
    pub(super) fn read(
        fields: &Fields<'_>,
        position: usize,
        compiler: &mut Compiler,
    ) -> Result<Self, PolicyError> {
        check_no_setting(fields)?;
        let kind = read_kind(fields)?;
        fields.allow_only(kind.all_keys())?;
        fields.text("description")?;
        let behaviors = keys::behavior_types();
        let when = fields.text("when")?.map(|source| compiler.compile(source));
        let effect = match fields.text("sum")? {
            Some(sum) => limit::read_budget(fields, sum, compiler)?,
            None => (kind.read)(fields)?,
        };
        let (usual_phases, usual_behaviors) = match &effect {
            Effect::Budget(budget) if budget.is_measured_afterwards() => (
                Phases::Both,
                budget
                    .sum
                    .reads_usage()
                    .then(|| vec![BehaviorKind::LlmCall]),
            ),
            _ => (kind.phases, None),
        };
        if let Effect::RedactToolArg { pattern, .. } = &effect {
            let charged = compiler.budget.charge(pattern);
            charged.map_err(|flaw| fields.fault("pattern", flaw))?;
        }
        let usual_action = if matches!(effect, Effect::RequireApproval) {
            Outcome::Escalate
        } else {
            Outcome::Block
        };
        let written_id = fields.required("id", Fields::name)?.to_owned();
        let names = [
            Some(&*written_id),
            fields.name("reason")?,
            fields.name("category")?,
        ];
        let [id, reason, category] = names.map(|name| name.map(label));
        let mut rule = Self {
            is_masked: names != [&id, &reason, &category].map(Option::as_deref),
            position,
            line: fields.line(),
            id: match id.unwrap_or_default() {
                masked if masked != written_id => format!("{masked}#{}", position + 1),
                plain => plain,
            },
            written_id,
            kind,
            effect,
            when: when
                .transpose()
                .map_err(|flaw| fields.fault("when", flaw))?,
            shadow: fields.choice("mode", &MODES)?.unwrap_or(false),
            reason,
            action: fields.choice("action", &ACTIONS)?.unwrap_or(usual_action),
            tier: fields.choice("tier", &TIERS)?.unwrap_or_default(),
            expires_in: fields
                .duration("expires_in")?
                .unwrap_or(DEFAULT_APPROVAL_LIFETIME),
            asking: Asking::default(),
            category,
            phases: fields.choice("phase", &PHASES)?.unwrap_or(usual_phases),
            behaviors: fields
                .list("behaviors", |name| {
                    choose("Behavior type", name, &behaviors)
                })?
                .or(usual_behaviors),
            tools: fields.patterns("tools")?,
            models: fields.patterns("models")?,
            agents: fields.patterns("agents")?,
        };
        rule.asking = Asking::read(fields, &rule.effect, rule.action, rule.when.as_ref())?;
        rule.check_selectors()
            .and_then(|()| rule.check_condition())
            .map_err(|(key, flaw)| fields.fault(key, flaw))?;
        Ok(rule)
    }

    /// Refuses selectors that no Behavior could satisfy together.
    fn check_selectors(&self) -> Result<(), (&'static str, Flaw)> {
        let name = self.kind.name;
        if self.kind.fixed_phase && self.phases != self.kind.phases {
            let only = if self.kind.phases == Phases::Pre {
                "before an action"
            } else {
                "on a result"
            };
            return Err((
                "phase",
                Flaw::never_fires(&format!("`{name}` acts only {only}"), "remove `phase`"),
            ));
        }
        if matches!(self.effect, Effect::FilterTools(_)) && self.tools.is_some() {
            return Err((
                "tools",
                Flaw::new(
                    "`FilterTools` does not select by `tools`",
                    "name them in `allow` or `deny`",
                ),
            ));
        }
        let mut possible = self.kind.behaviors.to_vec();
        let selectors: [(_, Option<&[BehaviorKind]>); 3] = [
            (
                "tools",
                self.tools.as_ref().map(|_| &[BehaviorKind::ToolCall][..]),
            ),
            (
                "models",
                self.models.as_ref().map(|_| &[BehaviorKind::LlmCall][..]),
            ),
            ("behaviors", self.behaviors.as_deref()),
        ];
        for (key, selected) in selectors {
            let Some(selected) = selected else { continue };
            if !possible.iter().any(|kind| selected.contains(kind)) {
                let possible: Vec<_> = possible.iter().map(|kind| kind.as_str()).collect();
                let why = format!(
                    "it can only concern {}, which `{key}` leaves out",
                    possible.join(" or ")
                );
                return Err((
                    key,
                    Flaw::never_fires(
                        &why,
                        format!("remove `{key}`, or move it to a rule of its own"),
                    ),
                ));
            }
            possible.retain(|kind| selected.contains(kind));
        }
        Ok(())
    }

    fn check_condition(&self) -> Result<(), (&'static str, Flaw)> {
        let Some(when) = &self.when else {
            return Ok(());
        };
        if (when.reads_response() || when.reads_usage()) && self.phases != Phases::Post {
            return Err((
                "when",
                Flaw::new(
                    "there is no `response` or `usage` before the action",
                    "add `phase = \"post\"`",
                ),
            ));
        }
        // What a human approves must be what then runs, so a grant cannot change the rewriting.
        if when.reads_subject() && self.effect.is_obligation() {
            let message = format!("a `{}` rule cannot depend on `subject`", self.kind.name);
            return Err((
                "when",
                Flaw::new(
                    message,
                    "obligations apply before approval; remove `subject` from `when`",
                ),
            ));
        }
        Ok(())
    }

    pub(crate) fn selects(&self, behavior: &Behavior) -> Selection {
        let excludes = |patterns: &Option<Vec<Pattern>>, name: Option<&str>| {
            patterns.as_ref().is_some_and(|patterns| {
                !name.is_some_and(|name| Pattern::any_matches(patterns, name))
            })
        };
        let other_phase = if behavior.phase() == Phase::Pre {
            Phases::Post
        } else {
            Phases::Pre
        };
        let kind = behavior.kind();
        if self.phases == other_phase {
            Selection::Excluded("phase")
        } else if excludes(&self.tools, behavior.tool()) {
            Selection::Excluded("tools")
        } else if !self.kind.behaviors.contains(&kind) {
            Selection::Excluded("kind")
        } else if self
            .behaviors
            .as_ref()
            .is_some_and(|kinds| !kinds.contains(&kind))
        {
            Selection::Excluded("behaviors")
        } else if self.agents.is_some() && excludes(&self.agents, Some(behavior.agent_id())) {
            Selection::Excluded("agents")
        } else if !excludes(&self.models, behavior.model()) {
            Selection::Selected
        } else if kind == BehaviorKind::LlmCall && behavior.model().is_none() {
            Selection::ModelMissing
        } else {
            Selection::Excluded("models")
        }
    }

    /// Whether it could select a request to some model.
    pub(super) fn may_select_request(&self) -> bool {
        let admits = |kinds: &[BehaviorKind]| kinds.contains(&BehaviorKind::LlmCall);
        self.phases != Phases::Post
            && self.tools.is_none()
            && admits(self.kind.behaviors)
            && self.behaviors.as_deref().is_none_or(admits)
    }

    /// The condition that applies in this phase.
    pub(crate) fn condition(&self, phase: Phase) -> Option<&Condition> {
        let skipped = phase == Phase::Post
            && matches!(
                self.effect,
                Effect::Allow {
                    covers_results: true
                }
            );
        self.when.as_ref().filter(|_| !skipped)
    }

    /// The usual reason for blocking this Behavior outright.
    pub(crate) fn blocked_reason(&self, behavior: &Behavior) -> Cow<'static, str> {
        let (prefix, name) = match (behavior.tool(), behavior.model()) {
            (Some(tool), _) => ("blocked_tool:", tool),
            (_, Some(model)) => ("blocked_model:", model),
            _ => return "blocked".into(),
        };
        let known = self
            .tools
            .iter()
            .flatten()
            .find_map(|pattern| pattern.label_of(name));
        [
            prefix,
            &known.map_or_else(|| Cow::Owned(label(name)), Cow::Borrowed),
        ]
        .concat()
        .into()
    }

    pub(crate) fn names_agents(&self) -> bool {
        self.agents.is_some()
    }

    /// Places a flaw that only the whole policy shows.
    pub(crate) fn fault(&self, flaw: Flaw) -> PolicyError {
        flaw.at(self.line)
    }

    pub(crate) fn category(&self) -> &str {
        self.category.as_deref().unwrap_or(self.kind.category)
    }
}

/// TOML gives a line at the end of the file to the last table, not to the policy.
fn check_no_setting(fields: &Fields<'_>) -> Result<(), PolicyError> {
    let settings = [
        "default",
        "include",
        "keep_inputs",
        "mandate_ttl",
        "max_pending",
        "version",
    ];
    settings
        .into_iter()
        .find(|key| fields.has(key))
        .map_or(Ok(()), |key| {
            let message = format!("`{key}` belongs to the policy, not to a rule");
            Err(fields.fault(
                key,
                Flaw::new(message, "move it above the first `[[rule]]`"),
            ))
        })
}

fn read_kind(fields: &Fields<'_>) -> Result<&'static Kind, PolicyError> {
    if !fields.has("kind") {
        // A misspelt or foreign key says more than the absence of `kind` does.
        fields.allow_only(KINDS.iter().flat_map(Kind::all_keys))?;
    }
    let name = fields.required("kind", Fields::text)?;
    let unknown = || Flaw::unknown("rule kind", name, KINDS.iter().map(|kind| kind.name));
    KINDS
        .iter()
        .find(|kind| kind.name == name)
        .ok_or_else(|| fields.fault("kind", unknown()))
}
