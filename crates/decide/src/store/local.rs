//! The ledger as a store. A receipt and its facts commit together or not at all.

use crux_client::{Context, ContextItem, Draft, Found, NewFact};
use diagnostic::Error;
use home::record::{new_receipt_id, whole};
use home::{OpenHome, TENANT, clock};
use jiff::Timestamp;
use ledger::{ContextQuery, Writer};
use receipt::ModelInvocation;

use super::{Fact, Store, Unwritten, Written};

pub(super) const NAME: &str = "ledger";
/// Crux's name for a caller that has no passport.
pub(super) const OPERATOR: &str = "operator";

/// A home's ledger, written to in one actor's name.
pub struct LedgerStore<'a> {
    pub(crate) home: &'a OpenHome,
    actor: &'a str,
    /// The session and the receipt id of the Decision that allowed the call.
    allowed_by: Option<(&'a str, &'a str)>,
}

impl<'a> LedgerStore<'a> {
    /// The receipts that it writes name `actor` as their `actor_passport`.
    pub fn new(home: &'a OpenHome, actor: &'a str) -> Self {
        Self {
            home,
            actor,
            allowed_by: None,
        }
    }

    /// The same, for a call that the Decision with this receipt id allowed. Its receipt says so.
    #[must_use]
    pub fn after(self, session_id: &'a str, decision: &'a str) -> Self {
        let allowed_by = Some((session_id, decision));
        Self { allowed_by, ..self }
    }

    /// Whether the fact of this receipt's decision was erased.
    pub(crate) fn is_decision_erased(&self, receipt_id: &str) -> Result<bool, Error> {
        self.home
            .read(|reader, _| Ok(reader.is_decision_erased(receipt_id)?))
    }

    fn put(
        &self,
        writer: &mut Writer<'_>,
        fact: NewFact<'_>,
        actor: &str,
    ) -> Result<String, Error> {
        let fact = ledger::NewFact {
            source_receipt: fact.source_receipt,
            actor: Some(actor),
            ..ledger::NewFact::new(fact.entity, fact.key, fact.value)
        };
        Ok(writer.put_fact(&fact, self.now())?.fact_id)
    }
}

impl Store for LedgerStore<'_> {
    fn name(&self) -> &'static str {
        NAME
    }

    fn now(&self) -> Timestamp {
        self.home.now()
    }

    /// An empty transaction touches no disk, yet meets a lock, a read-only file or a damaged head.
    fn check_writable(&self) -> Result<(), Error> {
        self.home.write(|_, _| Ok(()))
    }

    fn context(
        &self,
        entity: &str,
        query: Option<&str>,
        token_budget: u64,
    ) -> Result<Context, Error> {
        let wanted = ContextQuery {
            entity: Some(entity),
            query,
            token_budget,
        };
        let context = self
            .home
            .read(|reader, _| Ok(reader.context(&wanted, self.now())?))?;
        let items = context
            .facts
            .into_iter()
            .map(|fact| ContextItem::of_fact(fact.fact_id, &fact.entity, &fact.key, &fact.value));
        Ok(Context {
            items: items.collect(),
            truncated: context.dropped > 0,
        })
    }

    fn record(
        &self,
        draft: &Draft<'_>,
        request: Option<NewFact<'_>>,
        decision: NewFact<'_>,
    ) -> Result<Written, Unwritten> {
        // Checked first, because a failure after the first write would undo other callers' too.
        for fact in request.iter().chain([&decision]) {
            ledger::NewFact::new(fact.entity, fact.key, fact.value)
                .check()
                .map_err(Error::from)?;
        }
        let written = self.home.write(|writer, keychain| {
            let (now, actor, receipt_id) =
                (self.now(), keychain.label(self.actor), new_receipt_id());
            let body = ModelInvocation {
                receipt_id: receipt_id.clone(),
                tenant_id: TENANT.into(),
                invocation_id: draft.invocation_id.into(),
                actor_passport: actor.clone(),
                provider: draft.provider.into(),
                model_id: draft.model_id.into(),
                prompt_hash: draft.prompt_hash.into(),
                started_at: draft.started_at.into(),
                created_at: clock::seconds(now),
                model_version: draft.model_version.map(Into::into),
                provider_request_id: draft.provider_request_id.map(Into::into),
                retrieval_set_hash: draft.retrieval_set_hash.map(Into::into),
                output_hash: draft.output_hash.map(Into::into),
                completed_at: draft.completed_at.map(Into::into),
                session_id: self.allowed_by.map(|(session, _)| keychain.label(session)),
                decisions: Vec::from_iter(self.allowed_by.map(|(_, id)| id.into())),
                ..ModelInvocation::default()
            };
            writer.append(body.encode().map_err(home::record::unencodable)?, None, now)?;
            let mut put = |fact| {
                self.put(
                    writer,
                    NewFact {
                        source_receipt: Some(&receipt_id),
                        ..fact
                    },
                    &actor,
                )
            };
            request.map(&mut put).transpose()?;
            Ok(Written {
                fact_id: put(decision)?,
                receipt_id,
            })
        });
        Ok(written?)
    }

    fn put_fact(&self, fact: &NewFact<'_>) -> Result<String, Error> {
        self.home
            .write(|writer, keychain| self.put(writer, *fact, &keychain.label(self.actor)))
    }

    fn facts(&self, entity: &str) -> Result<Vec<Fact>, Error> {
        let facts = self
            .home
            .read(|reader, _| Ok(reader.facts(entity)?))?
            .into_iter()
            .map(|fact| Fact {
                stored_at: clock::milliseconds(fact.stored_at),
                fact_id: fact.fact_id,
                key: fact.key,
                value: fact.value,
                version: fact.version,
                source_receipt: fact.source_receipt,
            });
        Ok(facts.collect())
    }

    fn find_receipts(&self, receipt_ids: &[&str]) -> Result<Found, Error> {
        self.home.read(|reader, _| {
            let mut found = Found::default();
            for &id in receipt_ids {
                if let Some(record) = reader.record(id)? {
                    // A row that no longer reads as a record is a claim too, and fails as one.
                    found
                        .claims
                        .insert(id.into(), vec![whole(&record).unwrap_or_default()]);
                }
            }
            Ok(found)
        })
    }
}
