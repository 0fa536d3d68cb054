//! Jev's decisions: by entity, and one with its questions, facts and answers.

use askama::Template;
use audit::{Filter, Order};
use axum::extract::{Query, State};
use canon_hash::{Map, Value, json};
use decide::explain::{self, Answered};
use decide::history;
use diagnostic::Error;
use engine::Engine;
use jiff::Timestamp;
use receipt::{Body, GovernDecision, Kind};
use serde::Deserialize;
use verdict::Policy;

use super::paging::Pager;
use super::session::Operator;
use super::{Dashboard, Page, links, markup, member, render};

/// How many of an agent's Decisions after a call to Jev are searched for the one that made it.
const ASKER_REACH: u64 = 64;

/// One call to Jev as a page shows it. All of its text is masked.
pub(super) struct Consultation {
    pub(super) receipt_id: String,
    pub(super) entity: String,
    pub(super) model: String,
    pub(super) is_stub: bool,
    pub(super) time: Option<Timestamp>,
    pub(super) answers: Vec<Answer>,
    /// The facts that Jev was given. `None` stands for one that was erased since.
    pub(super) facts: Vec<Option<String>>,
    /// Whether the caller chose the context, so that the ledger does not know it.
    pub(super) has_own_context: bool,
    pub(super) is_truncated: bool,
    /// The untrusted input, if the request was stored.
    pub(super) input: Option<Value>,
}

pub(super) struct Answer {
    pub(super) id: String,
    /// The question in words, if they were kept.
    pub(super) wording: Option<String>,
    /// The probability of yes at which the rule that asked fires.
    pub(super) threshold: Option<Probability>,
    /// Each possible answer, with its probability.
    pub(super) options: Vec<(String, Probability)>,
}

#[derive(Clone, Copy)]
pub(super) struct Probability(pub(super) f64);

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Wanted {
    entity: String,
    page: u64,
}

#[derive(Template)]
#[template(path = "entities.html")]
struct EntitiesPage {
    operator: Operator,
    entities: Vec<history::Entity>,
    pager: Pager,
}

#[derive(Template)]
#[template(path = "entity.html")]
struct EntityPage {
    operator: Operator,
    label: String,
    decisions: Vec<Result<Consultation, Error>>,
    pager: Pager,
}

pub(super) async fn list(
    State(Dashboard { state, .. }): State<Dashboard>,
    operator: Operator,
    Query(wanted): Query<Wanted>,
) -> Page {
    let work = move |engine: &Engine| {
        let entities = history::entities(engine)?;
        if wanted.entity.is_empty() {
            let pager = Pager::new("/jev", wanted.page, entities.len() as u64);
            let labelled = pager.select(entities).map(|mut entity| {
                entity.name = engine.label(&entity.name)?;
                Ok(entity)
            });
            let entities = labelled.collect::<Result<_, Error>>()?;
            return render(&EntitiesPage {
                operator,
                entities,
                pager,
            });
        }
        // Links hold the label, since the name may be an e-mail address.
        let (keychain, label) = (engine.keychain()?, engine.label(&wanted.entity)?);
        let entity = entities.iter().find(|it| keychain.label(&it.name) == label);
        let entity = entity.ok_or_else(|| {
            Error::not_found(
                "entity_not_found",
                "Jev has decided nothing about this entity",
            )
        })?;
        let pager = Pager::new(&links::entity(&label), wanted.page, entity.decisions);
        let decisions = explain::latest(engine, &entity.name, pager.skipped(), Pager::SIZE)?;
        let shown = |it: Result<Answered, Error>| Ok(Consultation::of(&it?, label.clone()));
        render(&EntityPage {
            operator,
            decisions: decisions.into_iter().map(shown).collect(),
            label,
            pager,
        })
    };
    state.run_slow(work).await
}

/// The receipts of the answers that a Decision rests on.
pub(super) fn receipts(decision: &GovernDecision) -> impl Iterator<Item = &str> {
    let answers = decision.details.jev.iter();
    answers.filter_map(|answer| answer["receipt_id"].as_str())
}

/// The Decision whose `AskJev` rule made the model receipt at `index`. It is signed after it.
pub(super) fn asker(engine: &Engine, index: u64, call: &Body) -> Result<Option<Body>, Error> {
    let later = Filter {
        kind: Some(Kind::GovernDecision),
        actor: Some(call.actor_passport.clone()),
        from_index: Some(index),
        ..Filter::default()
    };
    let entries = audit::entries_in(engine, &later, Order::OldestFirst, ASKER_REACH)?;
    let asked = |it: &GovernDecision| receipts(it).any(|id| id == call.receipt_id);
    let mut bodies = entries.into_iter().filter_map(|entry| entry.body.ok());
    Ok(bodies.find(|body| body.decision().is_some_and(asked)))
}

/// A fact as Jev read it. The value is masked apart first, with its key as the label.
fn fact_line(fact: &ledger::Fact) -> String {
    let masked = audit::masked(&Map::from([(&*fact.key, json!(&fact.value))]).into());
    let value = masked.as_object().and_then(|it| it.values().next());
    let value = value.unwrap_or(&masked);
    let value = value.as_str().map_or_else(|| value.to_string(), Into::into);
    audit::masked_text(&format!("{} · {}: {value}", fact.entity, fact.key))
}

impl Consultation {
    /// `asker` is the Decision whose rule asked, if one did. Its policy has the question's words.
    pub(super) fn read(
        engine: &Engine,
        receipt_id: &str,
        asker: Option<&GovernDecision>,
    ) -> Result<Option<Self>, Error> {
        let Some(found) = explain::explain(engine, receipt_id)? else {
            return Ok(None);
        };
        let mut shown = Self::of(&found.answered, engine.label(&found.answered.entity)?);
        let facts = found.context.iter();
        shown.facts = facts.map(|fact| fact.as_ref().map(fact_line)).collect();

        let request = &found.request.unwrap_or_default();
        let state = &request["state"];
        let inputs = [
            &state["untrusted_input"],
            member(state, ["untrusted_inputs", "content"]),
        ];
        shown.input = inputs
            .into_iter()
            .find(|it| !it.is_null())
            .map(audit::masked);

        let policy = asker.map(|it| audit::policy_text(engine, &it.policy_hash));
        let policy = policy.transpose()?.and_then(|it| Policy::parse(&it).ok());
        let ids = found
            .answered
            .fact
            .answers
            .as_object()
            .into_iter()
            .flatten();
        for (answer, (id, _)) in shown.answers.iter_mut().zip(ids) {
            let of_rule = policy.as_ref().and_then(|policy| policy.question(id));
            let question = of_rule.unwrap_or(member(request, ["questions", id]));
            answer.wording = match audit::masked(&question["instructions"]) {
                Value::Null => None,
                Value::String(words) => Some(words),
                structured => Some(structured.to_string()),
            };
            let mut evidence = asker.into_iter().flat_map(|it| &it.details.jev);
            let evidence = evidence.find(|it| it["rule_id"] == id.as_str());
            answer.threshold = evidence.and_then(|it| it["threshold"].as_f64().map(Probability));
        }
        Ok(Some(shown))
    }

    /// The answers alone.
    fn of(answered: &Answered, entity: String) -> Self {
        let Answered { call, fact, .. } = answered;
        let answers = fact.answers.as_object().into_iter().flatten();
        Self {
            receipt_id: call.receipt_id.clone(),
            entity,
            model: audit::masked_text(call.model_version.as_ref().unwrap_or(&call.model_id)),
            is_stub: answered.is_stub(),
            time: call.created_at.parse().ok(),
            answers: answers.map(|(id, it)| Answer::of(id, it)).collect(),
            facts: Vec::new(),
            has_own_context: fact.retrieved.is_none(),
            is_truncated: fact.retrieval_truncated == Some(true),
            input: None,
        }
    }
}

impl Answer {
    fn of(id: &str, answer: &Value) -> Self {
        let option = |(name, probability): (&String, &Value)| {
            // A score's levels are numbers, which its legend names.
            let name = member(answer, ["legend", name]).as_str().unwrap_or(name);
            Some((audit::masked_text(name), Probability(probability.as_f64()?)))
        };
        let options = match answer["noul"].as_f64() {
            Some(yes) => vec![
                ("yes".into(), Probability(yes)),
                ("no".into(), Probability(1.0 - yes)),
            ],
            None => {
                let probabilities = answer["probabilities"].as_object().into_iter().flatten();
                probabilities.filter_map(option).collect()
            }
        };
        Self {
            id: audit::masked_text(id),
            wording: None,
            threshold: None,
            options,
        }
    }

    /// The likeliest option, and of equals the first.
    fn likeliest(&self) -> Option<&(String, Probability)> {
        let options = self.options.iter().rev();
        options.max_by(|(_, a), (_, b)| a.0.total_cmp(&b.0))
    }
}

impl std::fmt::Display for Probability {
    /// Rounding never makes an answer look certain.
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.0 * 100.0 {
            percent if percent > 0.0 && percent < 0.1 => formatter.write_str("under 0.1%"),
            percent if percent > 99.9 && percent < 100.0 => formatter.write_str("over 99.9%"),
            percent => write!(formatter, "{}%", (percent * 10.0).round() / 10.0),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_probability_is_rounded_but_never_to_certainty() {
        let shown = [0.0, 0.0002, 1.0 - 0.93, 1.0 / 3.0, 0.9996, 1.0];
        assert_eq!(
            shown.map(|it| Probability(it).to_string()),
            ["0%", "under 0.1%", "7%", "33.3%", "over 99.9%", "100%"]
        );
    }
}
