//! How far each answer moved between two calls.

use canon_hash::Value;
use jev_client::{Answer, Answers, Verdict};
use serde::Serialize;

/// One question's old and new answer.
///
/// Jev's probabilities wander by about 0.1 between identical calls, so `moved` says more than any
/// difference does.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Movement {
    /// The question's id.
    pub question: String,
    /// The recorded probability, option or score; the whole answer for any other type.
    pub old: Value,
    /// The same, from the new call.
    pub new: Value,
    /// A Noul crossed the threshold, a Choice picked another option, a Score is nearest to another
    /// level, or an answer of any other type differs at all.
    pub moved: bool,
    /// New minus old: of a Noul's probability, a Score, or the probability of the old Choice.
    pub delta: Option<f64>,
}

impl Movement {
    /// Compares the answers to each question. A Noul means yes from `threshold` up.
    pub(super) fn between(old: &Answers, new: &Answers, threshold: f64) -> Vec<Self> {
        let pairs = old.iter().zip(new.iter());
        pairs
            .map(|((id, old), (_, new))| Self::of(id, old, new, threshold))
            .collect()
    }

    fn of(question: &str, old: &Answer, new: &Answer, threshold: f64) -> Self {
        let (moved, numbers) = match (old.verdict(), new.verdict()) {
            (&Verdict::Noul(a), &Verdict::Noul(b)) => {
                ((a >= threshold) != (b >= threshold), Some((a, b)))
            }
            (&Verdict::Score(a), &Verdict::Score(b)) => (a.round() != b.round(), Some((a, b))),
            (Verdict::Choice(a), Verdict::Choice(b)) => {
                (a != b, old.probability(a).zip(new.probability(a)))
            }
            _ => (differs(old.fields(), new.fields()), None),
        };
        Self {
            question: question.into(),
            old: gist(old),
            new: gist(new),
            moved,
            // Rounded, so that 0.69 - 0.59 reads as 0.1.
            delta: numbers.map(|(old, new)| ((new - old) * 1e9).round() / 1e9),
        }
    }
}

fn gist(answer: &Answer) -> Value {
    match answer.verdict() {
        Verdict::Noul(number) | Verdict::Score(number) => number.into(),
        Verdict::Choice(option) => option.into(),
        _ => answer.fields().clone(),
    }
}

/// Whether two answers say different things. Hosts vary in member order and in `1` against `1.0`.
pub(super) fn differs(old: &Value, new: &Value) -> bool {
    match (old, new) {
        (Value::Object(old), Value::Object(new)) => {
            old.len() != new.len()
                || old
                    .iter()
                    .any(|(key, old)| new.get(key).is_none_or(|new| differs(old, new)))
        }
        (Value::Array(old), Value::Array(new)) => {
            old.len() != new.len() || old.iter().zip(new).any(|(old, new)| differs(old, new))
        }
        (Value::Number(_), Value::Number(_)) => old.as_f64() != new.as_f64(),
        _ => old != new,
    }
}

#[cfg(test)]
mod tests {
    use canon_hash::json;
    use jev_client::{Question, Reply, Request};

    use super::*;

    fn movement(question: Question, old: Value, new: Value) -> (bool, Option<f64>) {
        let request = Request::new("m", "s").ask("q", question);
        let answers = |answer| {
            let reply = Reply {
                body: json!({"answers": {"q": answer}}),
                request_id: None,
            };
            reply.check(&request).unwrap()
        };
        let movement = Movement::between(&answers(old), &answers(new), 0.5).remove(0);
        (movement.moved, movement.delta)
    }

    #[test]
    fn a_noul_moves_only_across_the_threshold() {
        let noul = |old: f64, new: f64| {
            movement(
                Question::noul("?"),
                json!({"noul": old}),
                json!({"noul": new}),
            )
        };
        assert_eq!(noul(0.59, 0.69), (false, Some(0.1)));
        assert_eq!(noul(0.5, 0.49), (true, Some(-0.01)));
    }

    #[test]
    fn a_score_moves_when_another_level_is_nearest() {
        let score = |old: f64, new: f64| {
            movement(
                Question::score("?", ["a", "b", "c"]),
                json!({"score": old}),
                json!({"score": new}),
            )
        };
        assert_eq!(score(0.9, 1.4), (false, Some(0.5)));
        assert_eq!(score(1.4, 1.6), (true, Some(0.2)));
    }

    #[test]
    fn a_choice_reports_what_the_old_option_lost() {
        let question = Question::choice("?", [("a", ""), ("b", "")]);
        let old = json!({"choice": "a", "probabilities": {"a": 0.7, "b": 0.3}});
        let new = json!({"choice": "b", "probabilities": {"b": 0.6, "a": 0.4}});
        assert_eq!(movement(question, old, new), (true, Some(-0.3)));
    }

    #[test]
    fn order_and_spelling_of_numbers_are_no_difference() {
        assert!(!differs(
            &json!({"a": 1, "b": [0]}),
            &json!({"b": [0.0], "a": 1.0})
        ));
        assert!(differs(&json!({"a": 1}), &json!({"a": 1, "b": 1})));
        assert!(differs(&json!({"a": [0.1]}), &json!({"a": [0.2]})));
    }
}
