//! What Jev replied, before and after it is checked against the questions.

use canon_hash::Value;

use crate::{Error, Request};

/// Models that do not round can overshoot a bound in the last bits.
const ROUNDING: f64 = 1e-9;

/// A reply as received. It may hold NaN and may not answer the questions: see [`Reply::check`].
#[derive(Debug, Clone, PartialEq)]
pub struct Reply {
    /// The whole response body.
    pub body: Value,
    /// The `x-typesafe-request-id` header, which ties the call to the provider's logs.
    pub request_id: Option<String>,
}

impl Reply {
    /// The version of the model that answered.
    pub fn model(&self) -> Option<&str> {
        self.body.get("model")?.as_str()
    }

    /// The answers, if each question has one of its own type and within its range.
    ///
    /// # Errors
    /// [`Error::BadAnswer`] for the first question that does not.
    pub fn check(&self, request: &Request) -> Result<Answers, Error> {
        let answers = self.body.get("answers");
        let checked = request.questions.iter().map(|(id, question)| {
            answers
                .and_then(|answers| answers.get(id))
                .ok_or("is missing")
                .and_then(|answer| Answer::check(question, answer))
                .map(|answer| (id.clone(), answer))
                .map_err(|problem| Error::BadAnswer {
                    question: id.clone(),
                    problem,
                })
        });
        checked.collect::<Result<_, _>>().map(Answers)
    }
}

/// A good answer to every question, in the order asked. Only [`Reply::check`] makes one.
#[derive(Debug, Clone, PartialEq)]
pub struct Answers(Vec<(String, Answer)>);

impl Answers {
    /// The answer to one question.
    pub fn get(&self, id: &str) -> Option<&Answer> {
        self.iter()
            .find_map(|(asked, answer)| (asked == id).then_some(answer))
    }

    /// The probability of yes, if `id` names a Noul.
    pub fn noul(&self, id: &str) -> Option<f64> {
        match self.get(id)?.verdict {
            Verdict::Noul(probability) => Some(probability),
            _ => None,
        }
    }

    /// Each question's id with its answer.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Answer)> {
        self.0.iter().map(|(id, answer)| (id.as_str(), answer))
    }
}

/// The answer to one question.
#[derive(Debug, Clone, PartialEq)]
pub struct Answer {
    verdict: Verdict,
    fields: Value,
}

/// The heart of an [`Answer`].
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Verdict {
    /// The probability of yes.
    Noul(f64),
    /// The likeliest option.
    Choice(String),
    /// The mean level, counted from 0.
    Score(f64),
    /// A type that this crate does not know: read [`Answer::fields`].
    Other,
}

impl Answer {
    /// The probability, option or level.
    pub fn verdict(&self) -> &Verdict {
        &self.verdict
    }

    /// The probability of one option, or of one level such as `"0"`.
    pub fn probability(&self, option: &str) -> Option<f64> {
        self.fields.get("probabilities")?.get(option)?.as_f64()
    }

    /// The answer as received, with `confidence`, `legend` and any field that is new.
    pub fn fields(&self) -> &Value {
        &self.fields
    }

    fn check(question: &Value, answer: &Value) -> Result<Self, &'static str> {
        answer.as_object().ok_or("is not an object")?;
        let asked = question.get("type");
        if answer.get("type").is_some_and(|given| Some(given) != asked) {
            return Err("has another type than the question");
        }
        let criteria = question.get("criteria");
        let verdict = match asked.and_then(Value::as_str) {
            Some("noul") => Verdict::Noul(
                within(answer.get("noul"), 1.0).ok_or("is not a probability from 0 to 1")?,
            ),
            Some("choice") => check_choice(criteria, answer)?,
            Some("score") => check_score(criteria, answer)?,
            _ => Verdict::Other,
        };
        Ok(Self {
            verdict,
            fields: answer.clone(),
        })
    }
}

fn check_choice(options: Option<&Value>, answer: &Value) -> Result<Verdict, &'static str> {
    let offered = |name: &str| options.is_some_and(|options| options.get(name).is_some());
    let choice = answer.get("choice").and_then(Value::as_str);
    let choice = choice
        .filter(|name| offered(name))
        .ok_or("is not one of the options")?;
    check_distribution(answer, offered)?;
    Ok(Verdict::Choice(choice.to_owned()))
}

fn check_score(levels: Option<&Value>, answer: &Value) -> Result<Verdict, &'static str> {
    let count = levels.and_then(Value::as_array).map_or(0, |all| all.len());
    let score = within(answer.get("score"), count as f64 - 1.0).ok_or("is outside the levels")?;
    check_distribution(answer, |level| {
        level.parse::<usize>().is_ok_and(|level| level < count)
    })?;
    Ok(Verdict::Score(score))
}

/// Sums are not checked: Jev rounds, and a gateway's fall-back answer has no probabilities at all.
fn check_distribution(answer: &Value, offered: impl Fn(&str) -> bool) -> Result<(), &'static str> {
    let given = |field| answer.get(field).filter(|value| !value.is_null());
    if let Some(confidence) = given("confidence") {
        within(Some(confidence), 1.0).ok_or("has a confidence outside 0 to 1")?;
    }
    let Some(probabilities) = given("probabilities") else {
        return Ok(());
    };
    let probabilities = probabilities
        .as_object()
        .ok_or("has probabilities that are not an object")?;
    probabilities.iter().try_for_each(|(name, probability)| {
        if !offered(name) {
            return Err("gives a probability to something that was not offered");
        }
        within(Some(probability), 1.0)
            .map(drop)
            .ok_or("has a probability outside 0 to 1")
    })
}

fn within(number: Option<&Value>, most: f64) -> Option<f64> {
    number?
        .as_f64()
        .filter(|number| (-ROUNDING..=most + ROUNDING).contains(number))
}
