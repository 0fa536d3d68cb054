//! Fact and context routes. Confidence, freshness and the cap of 50 are not modelled.

use canon_hash::{Value, json};

use super::{State, time_of};
use crate::{Request, Response};

const FORCED_PRIVATE: [&str; 2] = ["decisions::", "github::"];

pub(super) struct Fact {
    entity: String,
    key: String,
    value: String,
    superseded: bool,
    private: bool,
    json: Value,
}

impl State {
    pub(super) fn put_fact(&mut self, body: &Value) -> Response {
        let [Some(entity), Some(key), Some(value)] =
            ["entity", "key", "value"].map(|name| body[name].as_str())
        else {
            return Response::text(422, "Failed to deserialize the JSON body");
        };
        if matches!(self.settings.passport, Some((_, false))) && !entity.starts_with("__") {
            return Response::problem(403, "", "passport is not registered for category work");
        }
        let mut version = 1_u64;
        for earlier in self
            .facts
            .iter_mut()
            .filter(|fact| fact.entity == entity && fact.key == key)
        {
            earlier.superseded = true;
            version += 1;
        }
        let private = FORCED_PRIVATE
            .iter()
            .any(|prefix| entity.starts_with(prefix));
        let json = json!({
            "fact_id": format!("f_{:032x}", self.facts.len() + 1),
            "entity": entity, "key": key, "value": value,
            "source_receipt": body["source_receipt"].clone(),
            "confidence": 1.0, "stored_at": time_of(self.facts.len()),
            "deleted": false, "version": version, "private": private,
        });
        let response = Response::json(201, &json);
        let [entity, key, value] = [entity, key, value].map(str::to_owned);
        self.facts.push(Fact {
            entity,
            key,
            value,
            superseded: false,
            private,
            json,
        });
        response
    }

    /// The daemon promises no order, so this one is newest first.
    pub(super) fn list_facts(&self, entity: &str) -> Response {
        let facts = self
            .facts
            .iter()
            .rev()
            .filter(|fact| fact.entity == entity && !fact.private);
        Response::json(200, json!({"facts": to_array(facts)}))
    }

    pub(super) fn context(&self, request: &Request) -> Response {
        let entity = request.query("entity").unwrap_or_default();
        let query = request.query("query").unwrap_or_default().to_lowercase();
        let recalled = |fact: &Fact| {
            let text = format!("{} {} {}", fact.entity, fact.key, fact.value).to_lowercase();
            !fact.entity.starts_with("__")
                && query.split_whitespace().any(|term| text.contains(term))
        };
        let current = self
            .facts
            .iter()
            .filter(|fact| !fact.superseded && !fact.private);
        let mut facts: Vec<_> = current
            .filter(|fact| fact.entity == entity || recalled(fact))
            .collect();
        facts.sort_by_key(|fact| (fact.entity != entity, &fact.entity, &fact.key));

        let candidates = facts.len();
        let mut left = request
            .query("token_budget")
            .map_or(2000, |text| text.parse().unwrap())
            .min(8000_usize);
        facts.retain(|fact| {
            let cost = fact.value.len().div_ceil(4).max(1);
            left.checked_sub(cost)
                .inspect(|rest| left = *rest)
                .is_some()
        });
        facts.sort_by_key(|fact| (&fact.entity, &fact.key));

        let budget = match candidates - facts.len() {
            0 => json!({}),
            count => {
                json!({"dropped": [{"kind": "facts", "count": count as u64, "reason": "budget"}]})
            }
        };
        let sections = match facts.len() {
            0 => json!([]),
            _ => json!([{"kind": "facts", "facts": to_array(facts.into_iter())}]),
        };
        Response::json(
            200,
            json!({"bundle_version": "context_bundle/v1", "budget": budget, "sections": sections}),
        )
    }
}

fn to_array<'a>(facts: impl Iterator<Item = &'a Fact>) -> Value {
    Value::Array(facts.map(|fact| fact.json.clone()).collect())
}
