//! Stand-ins for Jev. Each reply carries a request id of its own: `req_` and 32 hex digits.

use std::sync::atomic::{AtomicU64, Ordering};

use canon_hash::{Value, json};

use crate::{Response, Server};

/// A real reply: the Noul `irreversible`, and the Choice `verdict` among `run`, `ask` and `reject`.
pub const RECORDED_NOUL_AND_CHOICE: &str = r#"{"model":"jev-1.13.0","answers":{"irreversible":{"type":"noul","noul":0.65},"verdict":{"type":"choice","choice":"ask","confidence":0.61,"probabilities":{"ask":0.74,"reject":0.14,"run":0.12}}},"usage":{"input_tokens":487,"output_tokens":58}}"#;
/// A real reply: the three-level Score `clarity`.
pub const RECORDED_SCORE: &str = r#"{"model":"jev-1.13.0","answers":{"clarity":{"type":"score","score":0.16,"confidence":0.76,"legend":{"0":"...","1":"...","2":"..."},"probabilities":{"0":0.84,"1":0.16,"2":0.0}}},"usage":{"input_tokens":375,"output_tokens":18}}"#;
/// A real 401.
pub const RECORDED_BAD_KEY: &str =
    r#"{"detail":{"error_type":"authentication_error","message":"..."}}"#;
/// A reply through OpenRouter, which writes zero as `0` and adds fields.
pub const RECORDED_OPENROUTER: &str = r#"{"model":"typesafe/jev-1.13-20260917","answers":{"support":{"type":"choice","choice":"supported","probabilities":{"supported":0.98,"insufficient":0.02,"contradicted":0},"confidence":0.98},"quality":{"type":"score","score":1.87,"legend":{"0":"...","1":"...","2":"..."},"probabilities":{"0":0,"1":0.12,"2":0.88},"confidence":0.81},"true":{"type":"noul","noul":0.88}},"usage":{"input_tokens":439,"output_tokens":74,"cost":0.000018438},"id":"gen-dec-1789773497-ORHpy0L0VGkEBoyO9SxG","provider":"TypeSafe"}"#;

/// Answers every call with `body`.
pub fn replying(body: &str) -> Server {
    let body = body.to_owned();
    Server::start(move |_| reply(&body))
}

/// Answers whatever is asked, as `jev-1.13.0`: a Noul with `probability`, a Score with that share
/// of its range, and a Choice with its first option from 0.5 up, else its last.
pub fn answering(probability: f64) -> Server {
    Server::start(move |request| {
        let request = request.json();
        let questions = request["questions"].as_object().unwrap().iter();
        let answers = questions.map(|(id, question)| (id.clone(), answer(question, probability)));
        reply(json!({"model": "jev-1.13.0", "answers": Value::Object(answers.collect())}))
    })
}

/// A 200 with `body` and a request id that this process has not used.
pub fn reply(body: impl ToString) -> Response {
    static CALLS: AtomicU64 = AtomicU64::new(1);
    let id = format!(
        "req_{:016x}{:016x}",
        std::process::id(),
        CALLS.fetch_add(1, Ordering::Relaxed)
    );
    Response::json(200, body).header("x-typesafe-request-id", &id)
}

fn answer(question: &Value, probability: f64) -> Value {
    let criteria = &question["criteria"];
    match question["type"].as_str() {
        Some("noul") => json!({"type": "noul", "noul": probability}),
        Some("choice") => {
            let options: Vec<_> = criteria.as_object().unwrap().keys().collect();
            let (first, last) = (options[0].as_str(), options[options.len() - 1].as_str());
            let shares = [(last, 1.0 - probability), (first, probability)];
            let shares = shares.map(|(option, share)| (option.to_owned(), Value::from(share)));
            let choice = if probability >= 0.5 { first } else { last };
            json!({"type": "choice", "choice": choice, "probabilities": Value::Object(shares.into_iter().collect())})
        }
        Some("score") => {
            let top = criteria.as_array().unwrap().len() - 1;
            json!({"type": "score", "score": probability * top as f64})
        }
        _ => json!({"type": question["type"].clone()}),
    }
}
