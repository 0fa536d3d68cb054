//! What `AskJev` rules ask, and how their answers are read.

use canon_hash::{Value, json};

use super::{Prepared, Stance};
use crate::handlers::signature;
use crate::policy::{Effect, JevRule, Rule, sha256};
use crate::{JevAnswer, JevQuestion, Observations};

impl Prepared {
    pub(super) fn questions<'a>(
        &'a self,
        seen: &Observations,
    ) -> impl Iterator<Item = (&'a Rule, &'a JevRule)> + use<'a> {
        self.live(seen)
            .filter_map(|hit| match (&hit.stance, &hit.rule.effect) {
                (Stance::AsksJev, Effect::AskJev(ask)) => Some((&*hit.rule, ask)),
                _ => None,
            })
    }

    /// One at a time, since each is billed and any answer may block.
    pub(super) fn open_question(&self, seen: &Observations) -> Option<JevQuestion> {
        let open = self
            .questions(seen)
            .filter(|(_, ask)| !seen.jev.contains_key(&self.question_key(ask)));
        let (rule, ask) = open.min_by_key(|(rule, _)| rule.shadow)?;
        let shown = self.behavior.redacted_part();
        Some(JevQuestion {
            key: self.question_key(ask),
            rule_id: rule.id.clone(),
            entity: ask.entity.clone(),
            model: ask.model.clone(),
            questions: Value::Object([(rule.id.as_str(), ask.question.clone())].into()),
            untrusted: json!({"type": shown.kind().as_str(), "payload": shown.payload()}),
        })
    }

    /// An answer carries over to another policy only if that would show Jev the same text.
    pub(super) fn question_key(&self, ask: &JevRule) -> String {
        let rewriting = self
            .applied
            .iter()
            .filter(|obligation| obligation.kind().changes_payload());
        let rewriting: Value = rewriting.map(signature).collect();
        sha256(
            &json!([
                "cruxjev.question.v1",
                &ask.question,
                &ask.entity,
                ask.model.as_deref(),
                rewriting
            ])
            .to_string(),
        )
    }
}

pub(super) fn probability(answer: &JevAnswer) -> Option<f64> {
    answer
        .probability
        .filter(|probability| (0.0..=1.0).contains(probability))
}

pub(super) fn answer_evidence(rule: &Rule, ask: &JevRule, answer: &JevAnswer) -> Value {
    json!({"rule_id": &rule.id, "probability": probability(answer), "threshold": ask.threshold, "receipt_id": answer.receipt_id.as_deref()})
}
