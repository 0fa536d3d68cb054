use std::collections::BTreeMap;

use canon_hash::{Map, Value, json};
use diagnostic::Error;
use home::record::whole;
use home::{TENANT, clock};
use jiff::Timestamp;
pub(crate) use ledger::Order;
use ledger::{Filter, Reader, Record};
use receipt::Kind;
use serde::{Deserialize, Serialize};

use super::{CallerView, actor_of};

const PAGE: u64 = 500;

/// The parameters of Crux's listings of observations.
#[derive(Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub(crate) struct ObservationQuery {
    /// The kind of record: `model_invocation` unless another is named.
    pub(crate) kind: Option<String>,
    /// Who ran the model.
    pub(crate) provider: Option<String>,
    /// The ledger's one log, or `mediation::` and a draft's `session_id`.
    pub(crate) session_id: Option<String>,
    /// Recorded at or after this time.
    #[cfg_attr(feature = "schema", schemars(with = "Option<verdict::DateTime>"))]
    pub(crate) since: Option<Timestamp>,
    /// The most to return.
    pub(crate) limit: Option<usize>,
}

#[derive(Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub(crate) struct ObservationPage {
    matched: u64,
    returned: usize,
    provider_counts: BTreeMap<String, u64>,
    principal_counts: BTreeMap<String, u64>,
    kind_counts: BTreeMap<String, u64>,
    chains: Map,
    observations: Vec<Value>,
}

#[derive(Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub(crate) struct Verification {
    schema: &'static str,
    receipt_id: String,
    tenant_id: &'static str,
    payload_hash: String,
    signature: Value,
    integrity: Value,
    binding: Value,
    signature_valid: bool,
    pubkey_fingerprint: Option<String>,
    /// `OK` if the record verifies.
    error_code: &'static str,
    error_message: Option<String>,
    verified_at: String,
    verifier_build: &'static str,
}

impl CallerView<'_> {
    /// One whole record, of any kind and age.
    ///
    /// # Errors
    /// There is none to see (`record_not_found`), or it cannot be read.
    pub(crate) fn record(&self, receipt_id: &str) -> Result<Value, Error> {
        self.home
            .read(|reader, _| whole(&self.find(reader, receipt_id)?))
    }

    /// Crux's report on a record: both of its signatures, and its place under the checkpoint.
    ///
    /// # Errors
    /// As [`CallerView::record`], or a well-signed record is not where the log says.
    pub(crate) fn verification(&self, receipt_id: &str) -> Result<Verification, Error> {
        let report = self.home.read(|reader, keychain| {
            let stored = self.find(reader, receipt_id)?;
            let record = &whole(&stored)?;
            let receipt = keychain.public.verify(&stored);
            let valid = receipt.is_ok();
            let bound = receipt.as_ref().is_ok_and(|receipt| receipt.receipt_id() == receipt_id);
            if bound {
                let head = reader.checkpoint()?;
                reader.prove(&stored, &head)?;
            }
            let payload = &record["payload"];
            let signature = &payload["sig"];
            let key = signature["key_id"].as_str().and_then(|id| keychain.public.receipts.get(id));
            let key = key.and_then(|key| const_hex::decode(key.to_hex()).ok());
            let error_code = match (valid, bound, &key) {
                (true, true, _) => "OK",
                (true, false, _) => "SIG_RECEIPT_ID_MISMATCH",
                (false, _, None) => "KEY_NOT_FOUND",
                (false, _, Some(_)) => "SIG_INVALID",
            };
            Ok(Verification {
                schema: "cuecrux.receipt.verify.v1",
                receipt_id: receipt_id.into(),
                tenant_id: TENANT,
                payload_hash: blake3(&stored.sealed.body),
                signature: json!({"alg": &signature["alg"], "key_id": &signature["key_id"]}),
                integrity: json!({"payload_hash_matches": valid, "canonical_bytes_parse_ok": valid}),
                binding: json!({"tenant_bound": valid, "receipt_id_bound": bound, "chain_position_checked": bound}),
                signature_valid: valid,
                pubkey_fingerprint: key.map(|key| blake3(&key)),
                error_code,
                error_message: receipt.err().map(|error| error.to_string()),
                verified_at: clock::milliseconds(self.home.now()),
                verifier_build: concat!("crux-jev ", env!("CARGO_PKG_VERSION")),
            })
        });
        report.map_err(Error::in_audit)
    }

    /// Up to `limit` matching records, unverified, from one end of the log.
    ///
    /// # Errors
    /// The ledger cannot be read.
    pub(crate) fn observations(
        &self,
        wanted: &ObservationQuery,
        order: Order,
        limit: usize,
    ) -> Result<ObservationPage, Error> {
        let kind = wanted
            .kind
            .as_deref()
            .map_or(Ok(Kind::ModelInvocation), str::parse);
        let Ok(kind) = kind else {
            return Ok(listing(Vec::new(), 0));
        };
        self.home.read(|reader, _| {
            let mut filter = Filter {
                kind: Some(kind),
                since: wanted.since,
                ..self.caller.visible_records()
            };
            let mut matched = reader.count(&filter)?;
            let (mut records, mut all_match) = (Vec::new(), wanted.provider.is_none());
            loop {
                let page = reader.records(&filter, order, PAGE)?;
                for stored in &page {
                    let record = whole(stored)?;
                    all_match &= wanted
                        .session_id
                        .as_ref()
                        .is_none_or(|log| *log == log_of(&record));
                    // The ledger indexes neither provider nor session, so only then are all read.
                    if all_match && records.len() == limit {
                        return Ok(listing(records, matched));
                    } else if !wanted.matches(&record) {
                        matched -= 1;
                    } else if records.len() < limit {
                        records.push(record);
                    }
                }
                match (page.last(), order) {
                    (None, _) => return Ok(listing(records, matched)),
                    (Some(last), Order::NewestFirst) => filter.before_index = Some(last.index),
                    (Some(last), Order::OldestFirst) => filter.from_index = Some(last.index + 1),
                }
            }
        })
    }

    fn find(&self, reader: &mut Reader<'_>, receipt_id: &str) -> Result<Record, Error> {
        let record = reader.record(receipt_id)?;
        record
            .filter(|record| self.caller.sees(actor_of(record).unwrap_or_default()))
            .ok_or_else(|| Error::not_found("record_not_found", "there is no record with this id"))
    }
}

impl ObservationQuery {
    fn matches(&self, record: &Value) -> bool {
        let payload = &record["payload"];
        let in_log = |log: &String| {
            *log == log_of(record)
                || record["session_id"] == *log
                || log
                    .strip_prefix("mediation::")
                    .is_some_and(|id| payload["session_id"] == id)
        };
        self.provider.iter().all(|name| record["provider"] == *name)
            && self.session_id.iter().all(in_log)
    }
}

fn listing(records: Vec<Value>, matched: u64) -> ObservationPage {
    let counts = |member: &str| {
        let mut counts = BTreeMap::<String, u64>::new();
        for name in records.iter().filter_map(|record| record[member].as_str()) {
            *counts.entry(name.into()).or_default() += 1;
        }
        counts
    };
    // A listing checks nothing. `/verification` and `audit verify` do.
    let chains = records
        .first()
        .map(|record| (log_of(record), json!({"status": "not_checked"})));
    ObservationPage {
        matched,
        returned: records.len(),
        provider_counts: counts("provider"),
        principal_counts: counts("principal"),
        kind_counts: counts("kind"),
        chains: Map::from_iter(chains),
        observations: records,
    }
}

/// A record's log, spelt as Crux stores it.
fn log_of(record: &Value) -> String {
    record["session_id"]
        .as_str()
        .unwrap_or_default()
        .replace(':', "_")
}

fn blake3(bytes: &[u8]) -> String {
    receipt::body_hash(bytes).replace("blake3:", "")
}
