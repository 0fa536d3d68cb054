//! One call to Jev, from context to record.

use canon_hash::{Digest, Value};
use crux_client::{Draft, NewFact};
use diagnostic::{Error, ErrorKind};
use home::clock;
use jev_client::{Answers, Reply};
use jiff::Timestamp;
use receipt::fact::DecisionFact;
use receipt::{OutputHash, PromptHash, RetrievalSetHash};
use tracing::field::Empty;

use super::labels;
use super::request::{check_entity, check_invocation_id, check_public};
use super::{
    DECISIONS, Decided, DecisionNotRecorded, Failure, JevCaller, REQUEST_KEY, REQUESTS, Report,
    Request, Store,
};

/// Builds the state from the store's context, calls Jev once, and records the answers.
///
/// # Errors
/// [`Failure::NoAnswer`] for all that can be found out before the call, and for the call itself.
/// [`Failure::NotRecorded`] for a bad answer or a failed write.
pub fn decide(
    store: &dyn Store,
    caller: &dyn JevCaller,
    request: &Request,
) -> Result<Decided, Failure> {
    let span = span().entered();
    request.check()?;
    store.check_writable()?;
    let context = store.context(
        &request.entity,
        request.crux_query.as_deref(),
        request.token_budget,
    )?;
    let retrieval = Retrieval::of(&context)?;
    let asked = request.for_jev(context.items.iter().map(|item| item.text.as_str()));
    let prompt_hash = prompt_hash(&asked)?;

    let started_at = store.now();
    let reply = caller.call(&asked)?;
    let invocation = Invocation {
        entity: request.entity.clone(),
        invocation_id: uuid::Uuid::new_v4().to_string(),
        provider: caller.provider().unwrap_or(&request.provider).into(),
        request: asked,
        reply,
        started_at,
        completed_at: store.now(),
    };
    let recording = Recording {
        store,
        prompt_hash,
        retrieval: Some(retrieval),
        store_state: request.store_state,
    };
    recording.finish(invocation, &span)
}

/// Records a call that was made elsewhere, such as by LangChain. We did not choose its context, so
/// `retrieval_set_hash` is left out, and nothing is stored for replay.
///
/// # Errors
/// [`Failure::NoAnswer`] if the entity or id is blank, a label holds PII or a secret, the request
/// cannot be hashed or the reply has no answers. [`Failure::NotRecorded`] for a bad answer or a
/// failed write.
pub fn record(store: &dyn Store, invocation: Invocation) -> Result<Decided, Failure> {
    let span = span().entered();
    check_entity(&invocation.entity)?;
    check_invocation_id(&invocation.invocation_id)?;
    check_public("provider", &invocation.provider)?;
    check_public("model", &invocation.request.model)?;
    let prompt_hash = prompt_hash(&invocation.request)?;
    Recording {
        store,
        prompt_hash,
        retrieval: None,
        store_state: false,
    }
    .finish(invocation, &span)
}

/// A call that has been made.
#[derive(Debug, Clone)]
pub struct Invocation {
    /// Whose history gets the decision.
    pub entity: String,
    /// The caller's id for the call.
    pub invocation_id: String,
    /// Who ran the model.
    pub provider: String,
    /// What was sent.
    pub request: jev_client::Request,
    /// What came back.
    pub reply: Reply,
    /// When the call began.
    pub started_at: Timestamp,
    /// When it ended.
    pub completed_at: Timestamp,
}

struct Retrieval {
    items: Vec<(String, Digest)>,
    hash: RetrievalSetHash,
    truncated: bool,
}

impl Retrieval {
    fn of(context: &crux_client::Context) -> Result<Self, Error> {
        let items =
            receipt::fact::retrieved(context.items.iter().map(|item| (&item.id, &item.text)))?;
        Ok(Self {
            hash: RetrievalSetHash::of(&items)?,
            items,
            truncated: context.truncated,
        })
    }
}

struct Recording<'a> {
    store: &'a dyn Store,
    prompt_hash: PromptHash,
    retrieval: Option<Retrieval>,
    store_state: bool,
}

impl Recording<'_> {
    fn finish(&self, mut call: Invocation, span: &tracing::Span) -> Result<Decided, Failure> {
        let body = &call.reply.body;
        let answers = &body["answers"];
        if answers.as_object().is_none() {
            let error = Error::unavailable("jev_bad_reply", "Jev's reply has no answers");
            return Err(error
                .with_fix("check that TYPESAFE_BASE_URL names a Jev server")
                .into());
        }
        let mut report = Report {
            answers: answers.clone(),
            state: Value::Null,
            // The provider chose these two, and to refuse one would lose an answer that is paid for.
            model_version: (call.reply.model()).map(|it| labels::masked("model_version", it)),
            // A masked id could be another decision's key too, so it is left out.
            request_id: (call.reply.request_id.clone())
                .filter(|id| !id.is_empty() && labels::is_public("request_id", id)),
            invocation_id: call.invocation_id.clone(),
            receipt_id: None,
            fact_id: None,
            prompt_hash: self.prompt_hash,
            retrieval_set_hash: self.retrieval.as_ref().map(|retrieval| retrieval.hash),
            output_hash: None,
            context_items: self
                .retrieval
                .as_ref()
                .map_or(0, |retrieval| retrieval.items.len()),
            context_truncated: self
                .retrieval
                .as_ref()
                .is_some_and(|retrieval| retrieval.truncated),
            store: self.store.name(),
        };
        let written = self.write(&call, &mut report);
        report.state = std::mem::take(&mut call.request.state);
        span.record("crux.receipt_id", report.receipt_id.as_deref());
        span.record("crux.fact_id", report.fact_id.as_deref());
        span.record(
            "jev.request_id",
            report.request_id.as_deref().unwrap_or_default(),
        );
        span.record("jev.model_version", report.model_version.as_deref());
        match written {
            Ok(answers) => Ok(Decided { answers, report }),
            Err(error) => {
                let error = error
                    .with_kind(ErrorKind::NotRecorded)
                    .at("Jev answered, but the decision is not recorded");
                Err(Box::new(DecisionNotRecorded { report, error }).into())
            }
        }
    }

    /// Checks the answers and writes them, noting in `report` how far it got.
    fn write(&self, call: &Invocation, report: &mut Report) -> Result<Answers, Error> {
        let model = &*(report.model_version.clone())
            .ok_or_else(|| Error::unavailable("jev_bad_reply", "the reply names no model"))?;
        let output_hash = OutputHash::of(model, &report.answers)?;
        report.output_hash = Some(output_hash);
        let answers = call
            .reply
            .check(&call.request)
            .map_err(crate::failure::jev)?;

        let fact = DecisionFact {
            answers: report.answers.clone(),
            model_id: labels::masked("model_id", &call.request.model),
            model_version: report.model_version.clone(),
            request_id: report.request_id.clone(),
            invocation_id: call.invocation_id.clone(),
            prompt_hash: self.prompt_hash,
            retrieval_set_hash: report.retrieval_set_hash,
            output_hash,
            retrieved: self
                .retrieval
                .as_ref()
                .map(|retrieval| retrieval.items.clone()),
            retrieval_truncated: self.retrieval.is_some().then_some(report.context_truncated),
        };
        let decision = [
            format!("{DECISIONS}{}", call.entity),
            fact.key(),
            fact.to_text()?,
        ];
        let request = self
            .store_state
            .then(|| canon_hash::to_string(&call.request.to_value()))
            .transpose()?;
        let request = request.map(|text| {
            [
                format!("{REQUESTS}{}", call.entity),
                format!("{REQUEST_KEY}{}", fact.reference()),
                text,
            ]
        });

        let retrieval_set_hash = report.retrieval_set_hash.map(|hash| hash.to_string());
        let (output_hash, completed_at) = (
            output_hash.to_string(),
            clock::milliseconds(call.completed_at),
        );
        let draft = Draft {
            invocation_id: &call.invocation_id,
            provider: &labels::masked("provider", &call.provider),
            model_id: &fact.model_id,
            model_version: Some(model),
            provider_request_id: fact.request_id.as_deref(),
            prompt_hash: &self.prompt_hash.to_string(),
            retrieval_set_hash: retrieval_set_hash.as_deref(),
            output_hash: Some(&output_hash),
            started_at: &clock::milliseconds(call.started_at),
            completed_at: Some(&completed_at),
        };
        let written = self
            .store
            .record(&draft, request.as_ref().map(new_fact), new_fact(&decision))
            .map_err(|unwritten| {
                report.receipt_id = unwritten.receipt_id;
                *unwritten.error
            })?;
        report.receipt_id = Some(written.receipt_id);
        report.fact_id = Some(written.fact_id);
        Ok(answers)
    }
}

fn new_fact([entity, key, value]: &[String; 3]) -> NewFact<'_> {
    NewFact {
        entity,
        key,
        value,
        source_receipt: None,
    }
}

pub(super) fn prompt_hash(request: &jev_client::Request) -> Result<PromptHash, Error> {
    Ok(PromptHash::of(&request.state, &request.questions)?)
}

fn span() -> tracing::Span {
    tracing::info_span!(
        "decide",
        crux.receipt_id = Empty,
        crux.fact_id = Empty,
        jev.request_id = Empty,
        jev.model_version = Empty
    )
}
