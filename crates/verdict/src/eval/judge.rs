//! Holds each rule against one version of a Behavior.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::sync::Arc;

use canon_hash::{Value, json};
use detect::Kinds;
use shell_guard::Analysis;

use super::{Hit, Stance, record, rewrite};
use crate::condition::{Condition, Scope};
use crate::guard::{self, NamedArgs};
use crate::policy::{Budget, Effect, Guard, Pattern, Per, Rule, Selection, ToolFilter, sha256};
use crate::scan::{Covered, Report, Scan, Verbatim};
use crate::session::Issuer;
use crate::text::label;
use crate::verdict::to_json;
use crate::{Behavior, Obligation, Outcome, Phase, Policy, Surroundings};

pub(super) const EVAL_FAILED: &str = "policy_eval_failed";
const NO_SESSION: &str = "the rule follows a session, and `session_id` is missing";

/// What a rule says, with its evidence; `None` if it has nothing to say; or why it cannot be evaluated.
type Judged = Result<Option<(Stance, Value)>, Cow<'static, str>>;

/// Costly views of the Behavior are made when a rule first needs them, and shared.
pub(super) struct Judge<'a> {
    policy: &'a Policy,
    behavior: &'a Behavior,
    surroundings: &'a Surroundings,
    issuer: &'a Issuer,
    scope: Scope<'a>,
    analysis: OnceCell<Result<Analysis, String>>,
    covered: OnceCell<Covered>,
}

/// Whether any of the `wanted` rules has something to say about this Behavior.
pub(crate) fn any_hit(policy: &Policy, behavior: &Behavior, wanted: fn(&Rule) -> bool) -> bool {
    let (surroundings, issuer) = Default::default();
    let mut judge = Judge::new(policy, behavior, &surroundings, &issuer);
    let mut hits = Vec::new();
    for rule in policy.candidates(behavior.tool()) {
        if wanted(rule) {
            judge.judge(rule, &mut hits);
        }
    }
    !hits.is_empty()
}

impl<'a> Judge<'a> {
    pub(super) fn new(
        policy: &'a Policy,
        behavior: &'a Behavior,
        surroundings: &'a Surroundings,
        issuer: &'a Issuer,
    ) -> Self {
        Self {
            policy,
            behavior,
            surroundings,
            issuer,
            scope: Scope::new(policy.runtime(), behavior),
            analysis: OnceCell::new(),
            covered: OnceCell::new(),
        }
    }

    /// Every rule's hits, in file order.
    pub(super) fn hits(mut self) -> Vec<Hit> {
        let mut hits = Vec::new();
        for rule in self.policy.candidates(self.behavior.tool()) {
            self.judge(rule, &mut hits);
        }
        hits
    }

    fn judge(&mut self, rule: &Arc<Rule>, hits: &mut Vec<Hit>) {
        let applies = match rule.selects(self.behavior) {
            Selection::Excluded(_) => return,
            Selection::ModelMissing => {
                [Err("the rule selects by model, and `payload.model` is missing"); 2]
            }
            Selection::Selected => rule
                .condition(self.behavior.phase())
                .map_or([Ok(true); 2], |when| self.holds(when)),
        };
        let cases: &[_] = match applies {
            [without, with] if without == with => &[(None, without)],
            [without, with] => &[(Some(false), without), (Some(true), with)],
        };
        for &(granted, applies) in cases {
            let mut action = rule.action;
            let judged = match applies {
                Ok(true) => self.effect(rule, &mut action),
                Ok(false) => Ok(None),
                Err(cause) => Err(cause.into()),
            };
            let judged = judged.unwrap_or_else(|cause| {
                Some((Stance::Failed(EVAL_FAILED), json!({"error": &*cause})))
            });
            hits.extend(judged.map(|(stance, evidence)| Hit {
                rule: Arc::clone(rule),
                granted,
                stance,
                action,
                evidence,
            }));
        }
    }

    /// Whether the condition holds without a grant, and with one.
    fn holds(&mut self, when: &Condition) -> [Result<bool, &'static str>; 2] {
        let without = self.scope.holds(when, false);
        if when.reads_subject() {
            return [without, self.scope.holds(when, true)];
        }
        [without; 2]
    }

    /// A guard may lower or raise `action`, by how grave the danger is.
    fn effect(&mut self, rule: &Rule, action: &mut Outcome) -> Judged {
        let behavior = self.behavior;
        let rule_id = || rule.id.clone();
        match &rule.effect {
            Effect::Block => Ok(Some((
                Stance::Objects(rule.blocked_reason(behavior)),
                Value::Null,
            ))),
            Effect::Allow { .. } => Ok(Some((Stance::Admits, Value::Null))),
            Effect::RequireApproval => Ok(Some((
                Stance::Objects("approval_required".into()),
                Value::Null,
            ))),
            Effect::BlockFindings(scan) => {
                let reason = match (scan.kinds == Kinds::SECRETS, behavior.phase()) {
                    (false, Phase::Pre) => "pii_in_input",
                    (false, Phase::Post) => "pii_in_output",
                    (true, Phase::Pre) => "secret_in_input",
                    (true, Phase::Post) => "secret_in_output",
                };
                let found = self.covered().find(scan, None, self.issuer)?.found;
                objects(
                    reason,
                    (!found.findings.is_empty()).then(|| to_json(&found)),
                )
            }
            Effect::Redact {
                scan,
                blocks_whole_values,
            } => self.redact(rule, scan, &Verbatim::of(behavior, *blocks_whole_values)),
            Effect::RedactToolArg {
                arg,
                pattern,
                replacement,
            } => match rewrite::count_matches(behavior, arg, pattern)? {
                0 => Ok(None),
                matches => {
                    let evidence = json!({"arg": label(arg), "matches": matches});
                    let (arg, pattern, replacement) =
                        (arg.clone(), pattern.to_string(), replacement.clone());
                    obliges(
                        Obligation::RedactToolArg {
                            rule_id: rule_id(),
                            arg,
                            pattern,
                            replacement,
                        },
                        evidence,
                    )
                }
            },
            Effect::RouteToModel(model) => {
                let evidence = json!({"from": behavior.model().map(label), "to": label(model)});
                obliges(
                    Obligation::RouteToModel {
                        rule_id: rule_id(),
                        model: model.clone(),
                    },
                    evidence,
                )
            }
            Effect::FilterTools(filter) => self.filter_tools(rule, filter),
            Effect::PinTools => {
                let advice = "Its server has changed what it says of this tool. Go on without it, or \
                              ask an operator to review the change with `crux-jev tools list`.";
                let evidence = || json!({"advice": advice});
                let evidence = behavior.definition_changed().then(evidence);
                objects("tool_definition_changed", evidence)
            }
            Effect::RewriteResponse(criterion) => obliges(
                Obligation::RewriteResponse {
                    rule_id: rule_id(),
                    criterion: criterion.clone(),
                },
                Value::Null,
            ),
            Effect::RequireAuditSigning => obliges(
                Obligation::RequiresAuditSigning { rule_id: rule_id() },
                Value::Null,
            ),
            Effect::RecordFields(paths) => {
                let values = record::values(self.policy, behavior, paths, &self.issuer.given)?;
                Ok(Some((Stance::Records, values)))
            }
            Effect::RateLimit { per, .. } => Ok(Some((
                Stance::Counts(self.counter(rule, *per)?),
                Value::Null,
            ))),
            Effect::Budget(budget) => self.budget(rule, budget),
            Effect::RequireOrigin(_) if behavior.session_id().is_none() => Ok(Some((
                Stance::Failed("unknown_origin"),
                json!({"error": NO_SESSION}),
            ))),
            Effect::RequireOrigin(origins) => {
                let claims = origins.claims(behavior, self.issuer)?;
                Ok((!claims.is_empty()).then_some((Stance::Traces(claims), Value::Null)))
            }
            Effect::BlockAfter(_) => Ok(self
                .session()
                .map(|_| Some((Stance::ReadsSession, Value::Null)))?),
            Effect::Guard(guard, named) => self.guard(guard, named, action),
            Effect::AskJev(_) => Ok(Some((Stance::AsksJev, Value::Null))),
        }
    }

    fn redact(&self, rule: &Rule, scan: &Scan, verbatim: &Verbatim<'_>) -> Judged {
        let Report { found, unmaskable } =
            self.covered().find(scan, Some(verbatim), self.issuer)?;
        if let Some(advice) = unmaskable {
            let evidence = json!({"findings": to_json(&found.findings), "omitted": found.omitted, "advice": advice});
            return Ok(Some((Stance::Failed("cannot_mask"), evidence)));
        }
        if found.findings.is_empty() {
            return Ok(None);
        }
        let evidence = to_json(&found);
        obliges(scan.obligation(rule, found, Vec::new()), evidence)
    }

    fn budget(&mut self, rule: &Rule, budget: &Budget) -> Judged {
        let counter = self.counter(rule, budget.per)?;
        let stance = match (budget.is_measured_afterwards(), self.behavior.phase()) {
            (true, Phase::Pre) => Stance::Spends(counter, None),
            (true, Phase::Post) => Stance::Spent(counter, self.scope.amount(&budget.sum)?),
            (false, _) => Stance::Spends(counter, Some(self.scope.amount(&budget.sum)?)),
        };
        Ok(Some((stance, Value::Null)))
    }

    fn guard(&self, guard: &Guard, named: &NamedArgs, action: &mut Outcome) -> Judged {
        let analyze = || guard::analyze(self.behavior, named, self.surroundings);
        // Rules that name no arguments of their own share one analysis.
        let own = (*named != NamedArgs::default()).then(analyze);
        let analysis = own
            .as_ref()
            .unwrap_or_else(|| self.analysis.get_or_init(analyze));
        let analysis = analysis.as_ref().map_err(String::clone)?;
        match guard {
            Guard::Dangers(risky) => {
                let (outcome, evidence) = guard::dangers(analysis, *action, *risky).unzip();
                *action = outcome.unwrap_or(*action);
                objects("dangerous_command", evidence)
            }
            Guard::Commands(filter) => objects("blocked_command", filter.run_by(analysis)),
            Guard::Paths(paths) => objects(
                "protected_path",
                paths.reached(analysis, self.behavior, self.surroundings),
            ),
        }
    }

    fn filter_tools(&self, rule: &Rule, filter: &ToolFilter) -> Judged {
        if let Some(tool) = self.behavior.tool() {
            return Ok((!filter.shows(tool)).then(|| {
                (
                    Stance::Objects(rule.blocked_reason(self.behavior)),
                    Value::Null,
                )
            }));
        }
        let offered = ToolFilter::LISTS
            .into_iter()
            .filter_map(|list| self.behavior.payload().get(list)?.as_array())
            .flatten();
        let hidden = offered.filter(|entry| !filter.shows_entry(entry)).count();
        if hidden == 0 {
            return Ok(None);
        }
        let sources = |patterns: &[Pattern]| {
            patterns
                .iter()
                .map(|pattern| pattern.source().to_owned())
                .collect()
        };
        let obligation = Obligation::FilterTools {
            rule_id: rule.id.clone(),
            allow: sources(&filter.allow),
            deny: sources(&filter.deny),
        };
        obliges(obligation, json!({"hidden": hidden}))
    }

    fn counter(&self, rule: &Rule, per: Per) -> Result<String, &'static str> {
        let agent = (per != Per::All).then(|| self.behavior.agent_id());
        let session = (per == Per::Session).then(|| self.session()).transpose()?;
        Ok(sha256(
            &json!(["cruxjev.counter.v1", &rule.written_id, agent, session]).to_string(),
        ))
    }

    /// Leaving out the session must not be a way round a rule about sessions.
    fn session(&self) -> Result<&'a str, &'static str> {
        self.behavior.session_id().ok_or(NO_SESSION)
    }

    fn covered(&self) -> &Covered {
        self.covered.get_or_init(|| Covered::of(self.behavior))
    }
}

fn objects(reason: &'static str, evidence: Option<Value>) -> Judged {
    Ok(evidence.map(|evidence| (Stance::Objects(reason.into()), evidence)))
}

fn obliges(obligation: Obligation, evidence: Value) -> Judged {
    Ok(Some((Stance::Obliges(Box::new(obligation)), evidence)))
}
