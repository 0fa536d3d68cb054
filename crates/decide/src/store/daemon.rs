//! A Crux daemon as a store. Receipt and facts are separate writes, so a record can half-fail.

use crux_client::{Client, Context, Draft, Found, NewFact};
use diagnostic::Error;
use jiff::Timestamp;

use super::{Fact, Store, Unwritten, Written};
use crate::failure;

impl Store for Client {
    fn name(&self) -> &'static str {
        "daemon"
    }

    fn now(&self) -> Timestamp {
        home::clock::now()
    }

    /// A daemon has no trial write. Fetching the context shows that it is up and takes the token.
    fn check_writable(&self) -> Result<(), Error> {
        Ok(())
    }

    fn context(
        &self,
        entity: &str,
        query: Option<&str>,
        token_budget: u64,
    ) -> Result<Context, Error> {
        Client::context(self, entity, query, token_budget).map_err(failure::daemon)
    }

    fn record(
        &self,
        draft: &Draft<'_>,
        request: Option<NewFact<'_>>,
        decision: NewFact<'_>,
    ) -> Result<Written, Unwritten> {
        let receipt_id = self.mint(draft).map_err(failure::daemon)?;
        let put = |fact| {
            Store::put_fact(
                self,
                &NewFact {
                    source_receipt: Some(&receipt_id),
                    ..fact
                },
            )
        };
        // The decision goes last, so that one which exists has all that belongs to it.
        match request.map(put).transpose().and_then(|_| put(decision)) {
            Ok(fact_id) => Ok(Written {
                receipt_id,
                fact_id,
            }),
            Err(error) => Err(Unwritten {
                receipt_id: Some(receipt_id),
                error: Box::new(error),
            }),
        }
    }

    fn put_fact(&self, fact: &NewFact<'_>) -> Result<String, Error> {
        Client::put_fact(self, fact).map_err(failure::daemon)
    }

    fn facts(&self, entity: &str) -> Result<Vec<Fact>, Error> {
        let facts = Client::facts(self, entity)
            .map_err(failure::daemon)?
            .into_iter()
            .map(|fact| Fact {
                fact_id: fact.fact_id,
                key: fact.key,
                value: fact.value,
                version: fact.version,
                source_receipt: fact.source_receipt,
                stored_at: fact.stored_at,
            });
        Ok(facts.collect())
    }

    fn find_receipts(&self, receipt_ids: &[&str]) -> Result<Found, Error> {
        Client::find_receipts(self, receipt_ids).map_err(failure::daemon)
    }
}
