//! Past decisions in a home's ledger, for a person to read. Whatever is given here was checked
//! against the decision's signed receipt. Nothing in it is masked.

use canon_hash::{Digest, Value, digest};
use crux_client::ContextItem;
use diagnostic::Error;
use home::OpenHome;
use home::keys::PublicKeys;
use ledger::{Fact, Reader};
use receipt::fact::DecisionFact;
use receipt::{ModelInvocation, PromptHash};

use super::{DECISION_KEY, DECISIONS, OFFLINE_STUB, REQUESTS};

/// One call to Jev, with the answers that its receipt signs.
#[derive(Debug, Clone)]
pub struct Answered {
    /// What the decision is about.
    pub entity: String,
    /// The receipt.
    pub call: ModelInvocation,
    /// The answers, and the context that they rest on.
    pub fact: DecisionFact,
}

/// All that the ledger still holds about one decision.
#[derive(Debug, Clone)]
pub struct Explanation {
    /// The answers.
    pub answered: Answered,
    /// Each fact that Jev was given. `None` stands for one that was erased since.
    pub context: Vec<Option<Fact>>,
    /// The `state` and `questions` that were sent, if the request was stored.
    pub request: Option<Value>,
}

impl Answered {
    /// Whether the answers are the offline stub's, which no model gave.
    pub fn is_stub(&self) -> bool {
        self.call.provider == OFFLINE_STUB
    }

    fn check(reader: &mut Reader<'_>, keys: &PublicKeys, fact: &Fact) -> Result<Self, Error> {
        let record = fact.source_receipt.as_deref().map(|id| reader.record(id));
        let record = record.transpose()?.flatten();
        let receipt = keys.verify(&record.ok_or_else(|| unsigned("answers"))?)?;
        let holds = receipt::fact::check(&receipt, &[(&fact.key, &fact.value)]).passed();
        let call = receipt.model_invocation().filter(|_| holds);
        Ok(Self {
            entity: fact
                .entity
                .strip_prefix(DECISIONS)
                .unwrap_or_default()
                .into(),
            call: call.ok_or_else(|| unsigned("answers"))?,
            fact: DecisionFact::parse(&fact.value).map_err(|_| unsigned("answers"))?,
        })
    }
}

/// Up to `limit` decisions about `entity`, newest first, after skipping `skip`. One that does not
/// match its receipt is an error in its place.
///
/// # Errors
/// The ledger cannot be read.
pub fn latest(
    home: &OpenHome,
    entity: &str,
    skip: u64,
    limit: u64,
) -> Result<Vec<Result<Answered, Error>>, Error> {
    home.read(|reader, keychain| {
        let facts = reader.latest_facts(&format!("{DECISIONS}{entity}"), skip, limit)?;
        let decisions = facts.iter().filter(|fact| is_decision(fact));
        Ok(decisions
            .map(|fact| Answered::check(reader, &keychain.public, fact))
            .collect())
    })
}

/// The decision with this receipt. `None` if it has no answers here: they were erased, or the
/// receipt is of a call to another model.
///
/// # Errors
/// The ledger cannot be read, or what it holds is not what the receipt signs.
pub fn explain(home: &OpenHome, receipt_id: &str) -> Result<Option<Explanation>, Error> {
    home.read(|reader, keychain| {
        let facts = reader.facts_of_receipt(receipt_id)?;
        let versions = facts.iter().filter(|fact| is_decision(fact));
        let versions = versions.map(|fact| Answered::check(reader, &keychain.public, fact));
        let versions = versions.collect::<Result<Vec<_>, _>>()?;
        let Some(answered) = versions.into_iter().next() else {
            return Ok(None);
        };
        let retrieved = answered.fact.retrieved.iter().flatten();
        let context = retrieved.map(|(id, signed)| context_item(reader, id, signed));
        let request = facts.iter().find(|fact| fact.entity.starts_with(REQUESTS));
        let request = request.map(|fact| stored_request(fact, &answered.fact.prompt_hash));
        Ok(Some(Explanation {
            context: context.collect::<Result<_, _>>()?,
            request: request.transpose()?,
            answered,
        }))
    })
}

fn is_decision(fact: &Fact) -> bool {
    fact.entity.starts_with(DECISIONS) && fact.key.starts_with(DECISION_KEY)
}

fn context_item(reader: &mut Reader<'_>, id: &str, signed: &Digest) -> Result<Option<Fact>, Error> {
    let Some(fact) = reader.fact(id)? else {
        return Ok(None);
    };
    let text = ContextItem::of_fact(id.into(), &fact.entity, &fact.key, &fact.value).text;
    match digest(text.as_str())? == *signed {
        true => Ok(Some(fact)),
        false => Err(unsigned("facts")),
    }
}

fn stored_request(fact: &Fact, signed: &PromptHash) -> Result<Value, Error> {
    let request = canon_hash::parse_strict(fact.value.as_bytes()).ok();
    let is_signed = |request: &Value| {
        PromptHash::of(&request["state"], &request["questions"]).is_ok_and(|hash| hash == *signed)
    };
    request
        .filter(is_signed)
        .ok_or_else(|| unsigned("questions"))
}

fn unsigned(what: &str) -> Error {
    let cause = format!("the stored {what} are not the ones that a receipt signs");
    Error::unverified("fact_mismatch", cause)
}
