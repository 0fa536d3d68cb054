//! From a client's request to the one that its provider gets.

use std::sync::Arc;
use std::time::Instant;

use axum::body::Bytes;
use axum::http::{self, HeaderMap, Method};
use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use canon_hash::Value;
use engine::{Group, LoadedPolicy};
use home::clock;
use home::record::new_receipt_id;
use http_body_util::Full;
use llm_wire::{Api, Author, Call, Reply, Request};
use receipt::ModelInvocation;
use sha2::{Digest, Sha256};
use verdict::{Behavior, BehaviorKind, Decision, Phase};

use super::conversation::Conversation;
use super::memory::{self, Stored};
use super::settle::Exchange;
use super::{Gateway, Purpose, RECEIPT_HEADER, errors};
use crate::body::Body;
use crate::log;
use crate::problem::Problem;

/// The first of these names the session: ours, then Claude Code's and Codex's.
const SESSION_HEADERS: [&str; 3] = ["x-session-id", "x-claude-code-session-id", "session-id"];
/// A request with one of these is a subagent's, whose prompt another model wrote.
const SUBAGENT_HEADERS: [&str; 2] = ["x-claude-code-agent-id", "x-openai-subagent"];
/// Clients refuse a reply whose headers come to 16 KiB.
const MAX_PROOF_BYTES: usize = 8 << 10;

/// A client's request, not yet read.
pub(super) struct Incoming {
    pub(super) api: Api,
    pub(super) purpose: Purpose,
    pub(super) agent: String,
    pub(super) target: String,
    pub(super) headers: HeaderMap,
    pub(super) body: Body<()>,
}

/// Judges the actions of one call, all by one policy.
#[derive(Clone)]
pub(super) struct Judge {
    pub(super) gateway: Arc<Gateway>,
    pub(super) policy: Arc<LoadedPolicy>,
    pub(super) agent: String,
    pub(super) session: String,
    traceparent: Option<String>,
}

impl Judge {
    pub(super) fn session_key(&self) -> memory::Key {
        memory::key([&self.agent, &self.session].map(|it| it.as_bytes()))
    }

    /// An action of this agent's, in this session. The id of a `call` ties it to its result in the log.
    pub(super) fn behavior(
        &self,
        kind: BehaviorKind,
        phase: Phase,
        payload: Value,
        call: Option<&Call>,
    ) -> Result<Behavior, diagnostic::Error> {
        let is_plain = |id: &&str| id.len() <= 256 && id.bytes().all(|it| it.is_ascii_graphic());
        let pipeline = call.map(|call| call.id.as_str()).filter(is_plain);
        let behavior = canon_hash::json!({"type": kind.as_str(), "phase": phase.as_str(),
            "agent_id": &self.agent, "session_id": &self.session, "pipeline_id": pipeline,
            "payload": payload});
        Ok(Behavior::from_value(behavior)?.with_traceparent(self.traceparent.as_deref()))
    }

    /// Adds the Decision on `behavior` to `group`, and its receipt id to `decisions`.
    pub(super) fn govern<'a>(
        &'a self,
        group: &mut Group<'a>,
        behavior: &Behavior,
        decisions: &mut Vec<String>,
    ) -> Result<Decision, Problem> {
        let (state, began) = (&self.gateway.state, Instant::now());
        let permit = self
            .policy
            .may_ask_model(behavior)
            .then(|| state.model_permit());
        let _held = permit.transpose()?;
        let decision = group
            .govern(&self.policy, behavior)
            .inspect_err(log::fault)?;
        state
            .metrics
            .count_decision(decision.outcome(), began.elapsed());
        decisions.push(decision.receipt_id().into());
        Ok(decision)
    }

    /// Runs `work` with a group, which is committed even if `work` ends in a refusal.
    pub(super) fn together<'a, T>(
        &'a self,
        work: impl FnOnce(&mut Group<'a>) -> Result<T, Problem>,
    ) -> Result<T, Problem> {
        let result = self
            .gateway
            .state
            .engine
            .govern_together(|group| Ok(work(group)));
        result.inspect_err(log::fault)?
    }
}

impl Gateway {
    /// Judges a request. Its Decisions are durable when this returns. Call it on a worker.
    pub(super) fn admit(
        self: Arc<Self>,
        incoming: Incoming,
    ) -> Result<(http::Request<Full<Bytes>>, Box<Exchange>), Problem> {
        let Incoming {
            api,
            purpose,
            agent,
            target,
            headers,
            body,
        } = incoming;
        let mut request = Request::parse(api, &hosts::mend_surrogates(body.as_ref()))
            .map_err(errors::unreadable)?;
        drop(body);
        let earlier = self.stored_replies(&agent, &request)?;
        let judge = Judge {
            session: self.session(&agent, &headers, &mut request, &earlier)?,
            policy: self.state.policy(),
            traceparent: crate::govern::traceparent(&headers),
            gateway: Arc::clone(&self),
            agent,
        };
        let is_subagent = SUBAGENT_HEADERS
            .iter()
            .any(|name| headers.contains_key(*name));
        let conversation = Conversation {
            judge: &judge,
            earlier: &earlier,
            is_relayed: is_subagent || purpose == Purpose::Count,
        };
        let admitted = conversation.judge(&mut request)?;
        let route = self.route(api, Some(request.model()))?;

        if let Some(previous) = earlier
            .first()
            .filter(|_| request.previous_reply().is_some())
        {
            request.prepend(&previous.owed);
        }
        request.ask_for_usage();
        let body = canon_hash::to_vec(request.body()).map_err(diagnostic::Error::from)?;
        let settings = request.body();
        let max_tokens = ["max_tokens", "max_completion_tokens", "max_output_tokens"];
        let receipt = ModelInvocation {
            receipt_id: new_receipt_id(),
            invocation_id: admitted.decision.receipt_id().into(),
            provider: route.upstream.provider.name().into(),
            model_id: request.model().into(),
            prompt_hash: format!("sha256:{}", const_hex::encode(Sha256::digest(&body))),
            started_at: clock::milliseconds(self.state.engine.now()),
            temperature: settings["temperature"].as_f64(),
            top_p: settings["top_p"].as_f64(),
            seed: settings["seed"].as_i64(),
            max_tokens: max_tokens
                .iter()
                .find_map(|name| settings.get(name)?.as_u64()),
            session_id: Some(judge.session.clone()),
            decisions: admitted.decisions,
            ..ModelInvocation::default()
        };
        let mut own_headers = HeaderMap::new();
        own_headers.extend(
            receipt
                .receipt_id
                .parse()
                .ok()
                .map(|id| (RECEIPT_HEADER, id)),
        );
        let proof = admitted
            .decision
            .proof()
            .map(|it| BASE64_STANDARD.encode(it));
        if let Some(Ok(proof)) = proof
            .filter(|it| it.len() <= MAX_PROOF_BYTES)
            .map(|it| it.parse())
        {
            own_headers.insert("x-crux-proof", proof);
        }
        let masks = judge.policy.streamed_masks(&judge.agent, request.model());
        let exchange = Exchange {
            api,
            purpose,
            placeholders: admitted.values.keys().cloned().collect(),
            reply: Reply::to(&request, masks, admitted.values),
            is_stored: request.is_stored(),
            request_bytes: body.len(),
            headers: own_headers,
            route: Arc::clone(&route),
            texts: Vec::new(),
            rulings: Vec::new(),
            judge,
            receipt,
        };
        let request = route
            .upstream
            .request(Method::POST, &target, &headers, body.into())?;
        Ok((request, Box::new(exchange)))
    }

    /// The stored replies that the request refers to, the one that it continues first.
    fn stored_replies(&self, agent: &str, request: &Request) -> Result<Vec<Arc<Stored>>, Problem> {
        let previous = request
            .previous_reply()
            .map(|id| ("previous_response_id", id));
        let items = request.references().map(|id| ("item_reference", id));
        let find = |(member, id): (_, &str)| {
            let stored = self
                .memory
                .stored
                .get(&memory::key([agent, id].map(str::as_bytes)));
            stored.ok_or_else(|| errors::unreadable(llm_wire::Error::UnseenHistory(member)))
        };
        previous.into_iter().chain(items).map(find).collect()
    }

    /// The session that the client names, or else one that stands for the conversation's start.
    fn session(
        &self,
        agent: &str,
        headers: &HeaderMap,
        request: &mut Request,
        earlier: &[Arc<Stored>],
    ) -> Result<String, Problem> {
        let mut named = SESSION_HEADERS.iter().filter_map(|name| headers.get(*name));
        if let Some(named) = named.find(|it| !it.is_empty()) {
            return Ok(String::from_utf8_lossy(named.as_bytes()).into());
        }
        if let Some(stored) = earlier
            .first()
            .filter(|_| request.previous_reply().is_some())
        {
            return Ok(stored.session.clone());
        }
        // Not the instructions, which change with the time of day, or when agents hand over.
        let mut parts = request.parts().map_err(errors::unreadable)?.into_iter();
        let first = parts.find(|part| part.author == Author::User);
        let first = first
            .map(|mut part| part.read().to_string())
            .unwrap_or_default();
        let start = [agent, request.user(), &first].map(str::as_bytes);
        let hash = self
            .state
            .engine
            .keychain()?
            .keyed_hash("gateway session", &start);
        Ok(format!("chat-{hash:.24}"))
    }
}
