//! Puts a stored request to Jev again. It writes nothing.
//!
//! Facts are unsigned, and whoever can write one can make both agree. So each is checked against
//! the receipt's signed body, and only a request that passed can be asked.

use std::collections::BTreeMap;

use canon_hash::{Map, Value};
use diagnostic::{Error, ErrorKind};
use home::Home;
use jev_client::{Answers, Reply, Request};
use receipt::{Body, Content, Expected, Keyring, Kind, ModelInvocation, OutputHash};
use serde::{Deserialize, Serialize};

use super::invocation::prompt_hash;
pub use super::movement::Movement;
use super::movement::differs;
use super::settings::daemon_keyring;
use super::verify::lookup::Lookup;
use super::{
    DECISION_KEY, DECISIONS, Fact, JevCaller, REQUEST_KEY, REQUESTS, Stores, history, pin,
};

/// A stored request and its old answers, both found to be the signed ones.
#[derive(Debug, Clone)]
pub struct Replayable {
    key: String,
    receipt_id: String,
    request: Request,
    old: Reply,
    old_answers: Answers,
    signature_checked_by: &'static str,
}

/// The old and new answers to one request.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Replayed {
    /// The decision's key.
    pub key: String,
    /// The old call's receipt.
    pub receipt_id: String,
    /// `pinned_key`, or `daemon` where no key is pinned.
    pub signature_checked_by: &'static str,
    /// The signed answers.
    pub old_answers: Value,
    /// The answers now.
    pub new_answers: Value,
    /// The model that answered then.
    pub old_model_version: Option<String>,
    /// The model that answered now.
    pub new_model_version: Option<String>,
    /// The provider's id for the new call.
    pub request_id: Option<String>,
    /// Whether the answers differ at all.
    pub changed: bool,
    /// Whether any question's verdict moved.
    pub moved: bool,
    /// How each question's answer moved.
    pub questions: Vec<Movement>,
}

/// An entity's decisions, ready to be asked again.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Plan {
    /// One billed call each, oldest first.
    pub requests: Vec<Replayable>,
    /// How many decisions have no stored request.
    pub skipped: usize,
}

/// Checks the decision `key` (`decision:<ref>`, or the bare `<ref>`) without calling Jev.
///
/// # Errors
/// The facts are not the signed ones ([`ErrorKind::Tampered`]); there is no such decision or stored request; or the store cannot be read.
pub fn one(stores: &Stores, entity: &str, key: &str) -> Result<Replayable, Error> {
    let reference = key.strip_prefix(DECISION_KEY).unwrap_or(key);
    let (decisions, requests) = load(stores, entity)?;
    let decision = decisions
        .get(&format!("{DECISION_KEY}{reference}"))
        .ok_or_else(|| {
            Error::not_found(
                "decision_not_found",
                "the entity has no decision with this key",
            )
            .with_fix("`crux-jev history ENTITY` lists the keys")
        })?;
    let request = request_of(decision, &requests).ok_or_else(nothing_stored)?;
    check(stores, &[(decision, request)])?
        .pop()
        .ok_or_else(nothing_stored)
}

/// Checks every decision of `entity` that has a stored request, without calling Jev.
///
/// # Errors
/// As [`one`], for any of them; or there is none.
pub fn all(stores: &Stores, entity: &str) -> Result<Plan, Error> {
    let (decisions, requests) = load(stores, entity)?;
    let mut pairs: Vec<_> = decisions
        .values()
        .filter_map(|decision| Some((decision, request_of(decision, &requests)?)))
        .collect();
    if pairs.is_empty() {
        return Err(nothing_stored());
    }
    pairs.sort_by_cached_key(|(decision, _)| history::written_at(decision));
    Ok(Plan {
        requests: check(stores, &pairs)?,
        skipped: decisions.len() - pairs.len(),
    })
}

impl Replayable {
    /// The decision's key.
    pub fn key(&self) -> &str {
        &self.key
    }

    /// Makes one billed call, to `model` or else the model first asked for. A Noul counts as yes
    /// from `threshold` up.
    ///
    /// # Errors
    /// The call fails, or does not give a good answer to every question.
    pub fn ask(
        &self,
        caller: &dyn JevCaller,
        model: Option<&str>,
        threshold: f64,
    ) -> Result<Replayed, Error> {
        let mut request = self.request.clone();
        request.model = model.unwrap_or(&self.request.model).into();
        let new = caller.call(&request)?;
        let questions = Movement::between(
            &self.old_answers,
            &new.check(&request).map_err(crate::failure::jev)?,
            threshold,
        );
        let (old_answers, new_answers) = (answers_in(&self.old.body), answers_in(&new.body));
        // An unknown type of answer is not range-checked, and may hold NaN.
        canon_hash::digest(new_answers)
            .map_err(|error| Error::unavailable("jev_bad_answer", error))?;
        Ok(Replayed {
            key: self.key.clone(),
            receipt_id: self.receipt_id.clone(),
            signature_checked_by: self.signature_checked_by,
            old_answers: old_answers.clone(),
            new_answers: new_answers.clone(),
            old_model_version: self.old.model().map(Into::into),
            new_model_version: new.model().map(Into::into),
            changed: differs(old_answers, new_answers),
            moved: questions.iter().any(|question| question.moved),
            request_id: new.request_id,
            questions,
        })
    }
}

fn answers_in(reply: &Value) -> &Value {
    &reply["answers"]
}

type Current = BTreeMap<String, Fact>;

fn load(stores: &Stores, entity: &str) -> Result<(Current, Current), Error> {
    let current =
        |prefix| history::facts(stores, &format!("{prefix}{entity}")).map(history::current);
    let requests = current(REQUESTS).map_err(|error| {
        if error.code() == "input_edited" {
            tampered(error)
        } else {
            error
        }
    })?;
    Ok((current(DECISIONS)?, requests))
}

fn request_of<'a>(decision: &Fact, requests: &'a Current) -> Option<&'a Fact> {
    requests.get(&format!(
        "{REQUEST_KEY}{}",
        decision.key.strip_prefix(DECISION_KEY)?
    ))
}

fn check(stores: &Stores, pairs: &[(&Fact, &Fact)]) -> Result<Vec<Replayable>, Error> {
    let ids: Vec<_> = pairs
        .iter()
        .filter_map(|(decision, _)| decision.source_receipt.as_deref())
        .collect();
    let lookup = Lookup::of(stores, &ids)?;
    let keyring = match stores.daemon() {
        Some(_) => {
            daemon_keyring(stores.env()).map_or(Ok(None), |path| pin::read_if_present(&path))?
        }
        None => Some(pin::read_keyring(&Home::locate(stores.env())?.keyring())?),
    };
    let check_pair = |decision: &Fact, request: &Fact| {
        let id = decision
            .source_receipt
            .as_deref()
            .filter(|_| decision.source_receipt == request.source_receipt);
        let id =
            id.ok_or_else(|| tampered("the request and the decision do not name one receipt"))?;
        let body = signed_body(&lookup, keyring.as_ref(), id)?;
        let (request, old) = match_signed(&body, decision, request).map_err(tampered)?;
        Ok(Replayable {
            key: decision.key.clone(),
            receipt_id: id.into(),
            old_answers: old.check(&request).map_err(crate::failure::jev)?,
            signature_checked_by: if keyring.is_some() {
                "pinned_key"
            } else {
                "daemon"
            },
            request,
            old,
        })
    };
    pairs
        .iter()
        .map(|(decision, request)| {
            check_pair(decision, request).map_err(|error: Error| error.at(&decision.key))
        })
        .collect()
}

/// The body that a pinned key signed or, with none pinned, that the daemon vouches for.
fn signed_body(
    lookup: &Lookup<'_>,
    keyring: Option<&Keyring>,
    id: &str,
) -> Result<ModelInvocation, Error> {
    let (_, claim) = lookup.claim(id).map_err(|rejection| match lookup.gap(id) {
        Some(gap) if rejection == receipt::Error::NotFound => Error::unavailable(
            "receipt_out_of_reach",
            format!("the receipt was not found, and {gap}"),
        ),
        _ => tampered(rejection),
    })?;
    let bytes = receipt::unverified::body(&claim).map_err(tampered)?;
    let vouched = lookup.second_opinion(id, &bytes).map_err(tampered)?;
    if let Some(keyring) = keyring {
        let expected = Expected {
            receipt_id: Some(id.into()),
            kind: Some(Kind::ModelInvocation),
            ..Expected::default()
        };
        claim.verify(keyring, &expected).map_err(tampered)?;
    } else if !lookup.is_remote(id) {
        return Err(tampered(
            "the facts name a receipt that is not the daemon's",
        ));
    } else {
        vouched.map_err(|error| match error.kind() {
            ErrorKind::Unverified => tampered(error),
            _ => error,
        })?;
    }
    let members = receipt::unverified::decode(&bytes).map_err(tampered)?;
    match Body::from_members(&members).map(|body| body.content) {
        Ok(Content::ModelInvocation(call)) if call.receipt_id == id => Ok(*call),
        _ => Err(tampered("the signed body is not this model receipt")),
    }
}

/// The fields that the receipt covers. Anything else in the fact is never sent.
#[derive(Deserialize)]
struct Stored {
    model: String,
    state: Value,
    questions: Map,
}

fn match_signed(
    call: &ModelInvocation,
    decision: &Fact,
    request: &Fact,
) -> Result<(Request, Reply), &'static str> {
    let Stored {
        model,
        state,
        questions,
    } = canon_hash::from_slice(request.value.as_bytes())
        .map_err(|_| "the stored request is not a request")?;
    let request = Request {
        model,
        state,
        questions,
    };
    let fact = &canon_hash::parse_strict(decision.value.as_bytes())
        .map_err(|_| "the decision is not JSON")?;
    let (model, answers) = (&fact["model_version"], &fact["answers"]);

    let prompt = prompt_hash(&request)
        .map(|hash| hash.to_string())
        .unwrap_or_default();
    let output = OutputHash::of(model, answers)
        .map(|hash| hash.to_string())
        .unwrap_or_default();
    let reference = decision.key.strip_prefix(DECISION_KEY).unwrap_or_default();
    let request_id = call
        .provider_request_id
        .as_ref()
        .filter(|id| !id.is_empty());
    // A daemon's other clients, and version 0.1.0, sign a model's name unmasked.
    let model_id = match call.model_id == request.model {
        true => request.model.clone(),
        false => crate::labels::masked("model_id", &request.model),
    };
    let comparisons = [
        (
            Some(&call.prompt_hash),
            prompt.as_str(),
            "the stored state and questions are not the signed ones",
        ),
        (
            Some(&call.model_id),
            &model_id,
            "the stored model is not the signed one",
        ),
        (
            request_id.or(Some(&call.invocation_id)),
            reference,
            "the key is not the signed request id",
        ),
        (
            call.output_hash.as_ref(),
            &output,
            "the stored answers are not the signed ones",
        ),
    ];
    match comparisons.iter().find(|(signed, stored, _)| {
        signed.is_none_or(|signed| signed.is_empty() || signed != stored)
    }) {
        Some((.., mismatch)) => Err(mismatch),
        None => Ok((
            request,
            Reply {
                body: canon_hash::json!({"model": model, "answers": answers}),
                request_id: None,
            },
        )),
    }
}

fn tampered(cause: impl ToString) -> Error {
    Error::new(ErrorKind::Tampered, "tampered_request", cause).with_fix(
        "do not trust these facts; `crux-jev verify --entity` shows each check of the receipt",
    )
}

fn nothing_stored() -> Error {
    Error::invalid("request_not_stored", "there is no stored request to replay").with_fix(
        "only a decision made with \"store_state\": true, and not erased since, can be replayed",
    )
}
