//! Receipt and observation routes. Every record goes to one log.

use canon_hash::{Map, Value, json};
use receipt::{Expected, Keyring, ModelInvocation, Placement, UnverifiedReceipt};

use super::{State, time_of};
use crate::{Request, Response};

const LOG: &str = "mediation::operator";
const STORED_LOG: &str = "mediation__operator";

impl State {
    pub(super) fn mint(&mut self, draft: &Value) -> Response {
        if !self.settings.stream_receipts || draft["kind"].as_str() != Some("model_invocation") {
            return Response::problem(422, "", "invalid body: missing field `passport_id`");
        }
        let blank = |name: &str| {
            draft[name]
                .as_str()
                .is_none_or(|text| text.trim().is_empty())
        };
        if blank("invocation_id") || blank("prompt_hash") {
            return Response::problem(400, "", "invocation_id and prompt_hash are required");
        }
        let chosen = draft["receipt_id"].as_str();
        if !self.settings.old && chosen.is_some_and(|id| self.claims(id).next().is_some()) {
            return Response::problem(409, "RECEIPT_ID_CONFLICT", "receipt id in use");
        }
        let record = self.append(draft);
        let payload = &record["payload"];
        Response::json(
            201,
            json!({
                "receipt_id": payload["receipt_id"].clone(),
                "kind": "model_invocation",
                "body_hash": payload["body_hash"].clone(),
                "signature_hex": payload["sig"]["signature_hex"].clone(),
                "observation_id": record["observation_id"].clone(),
                "signed_by": payload["sig"]["key_id"].clone(),
            }),
        )
    }

    pub(super) fn append(&mut self, draft: &Value) -> Value {
        let seq = self.records.len();
        let text = |name: &str| draft[name].as_str().map(str::to_owned);
        let unknown = |name: &str| text(name).unwrap_or("unknown".into());
        let created_at = "2026-09-22T20:00:00Z";
        let body = ModelInvocation {
            receipt_id: text("receipt_id").unwrap_or_else(|| format!("r_{}", uuid(seq))),
            tenant_id: "local".into(),
            invocation_id: unknown("invocation_id"),
            actor_passport: self
                .settings
                .passport
                .clone()
                .map_or("operator".into(), |(id, _)| id),
            provider: unknown("provider"),
            model_id: unknown("model_id"),
            prompt_hash: unknown("prompt_hash"),
            started_at: text("started_at").unwrap_or(created_at.into()),
            created_at: created_at.into(),
            model_version: text("model_version"),
            provider_request_id: text("provider_request_id"),
            retrieval_set_hash: text("retrieval_set_hash"),
            output_hash: text("output_hash"),
            completed_at: text("completed_at"),
            ..ModelInvocation::default()
        };
        let previous = self
            .records
            .iter()
            .rev()
            .find_map(|record| record["receipt"]["body_hash"].as_str());
        let placement = Placement {
            observation_id: uuid(seq),
            log: LOG.into(),
            session_id: Some("operator".into()),
            ts: time_of(seq),
            seq: seq as u64,
            prev_hash: previous.map(|hash| hash.trim_start_matches("blake3:").to_owned()),
        };
        let record = self
            .key()
            .seal(body.encode().unwrap(), &placement)
            .unwrap()
            .record()
            .unwrap();
        self.records.push(record.clone());
        record
    }

    pub(super) fn pad(&mut self, count: usize) {
        let start = self.records.len();
        self.records.extend((start..start + count).map(|seq| {
            json!({"observation_id": uuid(seq), "ts": time_of(seq), "provider": "typesafe", "kind": "model_invocation"})
        }));
    }

    pub(super) fn aggregate(&self, request: &Request) -> Response {
        let matched: Vec<_> = self.matching(request).rev().collect();
        let mut providers = Map::default();
        for provider in matched
            .iter()
            .filter_map(|record| record["provider"].as_str())
        {
            let count = providers.get(provider).and_then(Value::as_u64).unwrap_or(0);
            providers.insert(provider.to_owned(), (count + 1).into());
        }
        let listed = matched.iter().take(limit(request, 100, 1000));
        Response::json(
            200,
            json!({
                "observations": Value::Array(listed.map(|&record| record.clone()).collect()),
                "provider_counts": Value::Object(providers),
                "chains": {"mediation__operator": {"status": "ok"}},
                "matched": matched.len() as u64,
            }),
        )
    }

    /// A caller with a passport has the log's id rewritten to one that holds nothing.
    pub(super) fn log(&self, log: &str, request: &Request) -> Response {
        let readable = self.settings.passport.is_none() && [LOG, STORED_LOG].contains(&log);
        let listed = self
            .matching(request)
            .filter(|_| readable)
            .take(limit(request, 500, 5000));
        Response::json(
            200,
            json!({"observations": Value::Array(listed.cloned().collect())}),
        )
    }

    pub(super) fn verification(&self, id: &str) -> Response {
        let body = |record: &Value| {
            record["payload"]["body_cbor_hex"]
                .as_str()
                .unwrap_or_default()
                .to_owned()
        };
        let Some(first) = self.claims(id).next() else {
            return Response::problem(404, "", "receipt not found");
        };
        if !self.settings.old && self.claims(id).any(|other| body(other) != body(first)) {
            return Response::problem(409, "RECEIPT_ID_AMBIGUOUS", "two bodies share the id");
        }
        let keyring = Keyring::new(self.key().public_key());
        let valid = UnverifiedReceipt::from_value(first)
            .is_ok_and(|raw| raw.verify(&keyring, &Expected::default()).is_ok());
        let bytes = const_hex::decode(body(first)).unwrap_or_default();
        Response::json(
            200,
            json!({
                "receipt_id": id,
                "payload_hash": blake3::hash(&bytes).to_string(),
                "binding": {"tenant_bound": true, "receipt_id_bound": true},
                "signature_valid": valid,
                "error_code": (if valid { "OK" } else { "SIG_INVALID" }),
            }),
        )
    }

    fn claims(&self, id: &str) -> impl Iterator<Item = &Value> {
        self.records
            .iter()
            .filter(move |record| record["payload"]["receipt_id"].as_str() == Some(id))
    }

    fn matching(&self, request: &Request) -> impl DoubleEndedIterator<Item = &Value> {
        let wanted = ["kind", "provider"].map(|name| (name, request.query(name)));
        let since = request.query("since");
        self.records.iter().filter(move |record| {
            record["ts"].as_str() >= since.as_deref()
                && wanted.iter().all(|(name, value)| {
                    value.is_none() || record[*name].as_str() == value.as_deref()
                })
        })
    }
}

fn limit(request: &Request, default: usize, most: usize) -> usize {
    request
        .query("limit")
        .map_or(default, |text| text.parse().unwrap())
        .min(most)
}

fn uuid(seq: usize) -> String {
    format!("00000000-0000-4000-8000-{seq:012x}")
}
