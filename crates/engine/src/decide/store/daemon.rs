//! A Crux daemon as a store. Receipt and facts are separate writes, so a record can half-fail.

use crux_client::{Client, Context, Draft, Found, NewFact};
use jiff::Timestamp;

use super::{Fact, Store, Unwritten, Written};
use crate::Error;
use crate::clock::{Clock, SystemClock};

impl Store for Client {
    fn name(&self) -> &'static str {
        "daemon"
    }

    fn now(&self) -> Timestamp {
        SystemClock.now()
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
        Ok(Client::context(self, entity, query, token_budget)?)
    }

    fn record(
        &self,
        draft: &Draft<'_>,
        request: Option<NewFact<'_>>,
        decision: NewFact<'_>,
    ) -> Result<Written, Unwritten> {
        let receipt_id = self.mint(draft).map_err(Error::from)?;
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
        Ok(Client::put_fact(self, fact)?)
    }

    fn facts(&self, entity: &str) -> Result<Vec<Fact>, Error> {
        let facts = Client::facts(self, entity)?.into_iter().map(|fact| {
            let crux_client::Fact {
                fact_id,
                key,
                value,
                version,
                source_receipt,
                stored_at,
                ..
            } = fact;
            Fact {
                fact_id,
                key,
                value,
                version,
                source_receipt,
                stored_at,
            }
        });
        Ok(facts.collect())
    }

    fn find_receipts(&self, receipt_ids: &[&str]) -> Result<Found, Error> {
        Ok(Client::find_receipts(self, receipt_ids)?)
    }
}
