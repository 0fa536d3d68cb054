//! Judging a reply and its tool calls, and writing the call's receipt.

use std::collections::BTreeSet;
use std::sync::Arc;

use axum::http::HeaderMap;
use canon_hash::{Map, Value, json};
use engine::Group;
use home::clock;
use llm_wire::{Api, Call, Reply, Ruling};
use receipt::ModelInvocation;
use verdict::{BehaviorKind, Outcome, Phase};

use super::admit::Judge;
use super::conversation::{placeholders, tool_payload};
use super::memory::{self, Stored};
use super::{Purpose, Route};
use crate::problem::Problem;

/// For an estimate, where the provider reports no count.
const BYTES_PER_TOKEN: usize = 4;

/// One call of a model, from the moment that its request is allowed.
pub(super) struct Exchange {
    pub(super) judge: Judge,
    pub(super) route: Arc<Route>,
    pub(super) api: Api,
    pub(super) purpose: Purpose,
    pub(super) reply: Reply,
    /// Filled in as the call goes on.
    pub(super) receipt: ModelInvocation,
    /// Those of the reply to the client.
    pub(super) headers: HeaderMap,
    /// Whether the provider will keep the reply.
    pub(super) is_stored: bool,
    pub(super) placeholders: BTreeSet<String>,
    pub(super) request_bytes: usize,
    /// The reply's texts, as the policy left them.
    pub(super) texts: Vec<String>,
    /// For each tool call its ruling so far, and the approval request that could still change it.
    pub(super) rulings: Vec<(Ruling, Option<String>)>,
}

/// Each of these blocks, so call it on a worker.
impl Exchange {
    /// Judges a whole reply. The receipt shares that commit, unless a call waits for approval.
    pub(super) fn settle(&mut self) -> Result<(), Problem> {
        let judge = self.judge.clone();
        judge.together(|group| {
            let judged = self.judge_text(&judge, group).and_then(|()| {
                for call in self.reply.calls() {
                    let decisions = &mut self.receipt.decisions;
                    self.rulings.push(judge.rule_on(call, group, decisions)?);
                }
                Ok(())
            });
            if judged.is_err() || !self.awaits_approval() {
                self.record(group, "completed")?;
            }
            judged
        })
    }

    pub(super) fn awaits_approval(&self) -> bool {
        self.rulings.iter().any(|(_, request)| request.is_some())
    }

    /// Judges again each call whose approval request has been ruled on.
    pub(super) fn review(&mut self) -> Result<(), Problem> {
        let (judge, decisions) = (&self.judge, &mut self.receipt.decisions);
        for (call, ruling) in self.reply.calls().zip(&mut self.rulings) {
            let Some(id) = &ruling.1 else { continue };
            match engine::approvals::find(&judge.gateway.state.engine, id)?.state {
                gate::RequestState::Pending => {}
                gate::RequestState::Cancelled
                | gate::RequestState::Expired
                | gate::RequestState::Void => {
                    let tool = &call.tool;
                    let notice =
                        format!("crux-jev blocked the call of `{tool}`: it was not approved.");
                    *ruling = (Ruling::Refused(notice), None);
                }
                _ => *ruling = judge.together(|group| judge.rule_on(call, group, decisions))?,
            }
        }
        Ok(())
    }

    /// Writes the receipt. With `is_billed`, what came of a reply is judged too, so that its tokens count.
    pub(super) fn close(&mut self, status: &str, is_billed: bool) -> Result<(), Problem> {
        let judge = self.judge.clone();
        judge.together(|group| {
            if is_billed {
                // The client gets no more of it, whatever the Decision.
                self.judge_text(&judge, group).ok();
            }
            self.record(group, status)
        })
    }

    /// What the client has not had yet.
    pub(super) fn finish(self) -> String {
        let rulings: Vec<Ruling> = self.rulings.into_iter().map(|it| it.0).collect();
        if self.is_stored {
            let calls: Vec<Call> = self.reply.calls().cloned().collect();
            let args = calls.iter().filter_map(Call::args);
            let mut bytes: usize = args.map(|it| Value::from(it).to_string().len()).sum();
            bytes += self
                .placeholders
                .iter()
                .map(|it| 2 * it.len())
                .sum::<usize>();
            let stored = Arc::new(Stored {
                session: self.judge.session,
                placeholders: Vec::from_iter(self.placeholders),
                owed: self.reply.owed(&rulings),
                calls,
            });
            let items = self.reply.item_ids().iter().map(String::as_str);
            for id in items.chain(self.reply.id()).filter(|id| !id.is_empty()) {
                let key = memory::key([&self.judge.agent, id].map(str::as_bytes));
                self.judge
                    .gateway
                    .memory
                    .stored
                    .insert(key, Arc::clone(&stored), bytes);
            }
        }
        self.reply.finish(self.texts, rulings)
    }

    /// The post phase of the `LLM_CALL`.
    fn judge_text<'a>(&mut self, judge: &'a Judge, group: &mut Group<'a>) -> Result<(), Problem> {
        let texts: Vec<&str> = self.reply.texts().collect();
        let named = texts.iter().flat_map(|text| placeholders(text));
        let shown = named.filter(|it| self.placeholders.contains(*it));
        (judge.gateway.memory.shown).extend(judge.session_key(), shown.map(Into::into).collect());
        let usage = self.reply.usage().unwrap_or_else(|| {
            let bytes = self.request_bytes + texts.iter().map(|it| it.len()).sum::<usize>();
            let total = bytes.div_ceil(BYTES_PER_TOKEN);
            Map::from([("total_tokens", total.into()), ("estimated", true.into())])
        });
        let response = match texts[..] {
            [] => "".into(),
            [only] => only.into(),
            _ => Value::from(texts),
        };
        let payload =
            json!({"model": &self.receipt.model_id, "response": response, "usage": usage});
        let behavior = judge.behavior(BehaviorKind::LlmCall, Phase::Post, payload, None)?;
        let decision = judge.govern(group, &behavior, &mut self.receipt.decisions)?;
        let refusal = || judge.gateway.refusal("the model's reply", &decision);
        let allowed = &decision.payload().ok_or_else(refusal)?["response"];
        let texts = allowed
            .as_array()
            .map_or(std::slice::from_ref(allowed), Vec::as_slice);
        self.texts = texts
            .iter()
            .map(|it| it.as_str().unwrap_or_default().into())
            .collect();
        Ok(())
    }

    fn record(&mut self, group: &mut Group<'_>, status: &str) -> Result<(), Problem> {
        let name = |it: &str| format!("{:.200}", self.route.upstream.hide_key(it));
        let request_id = ["x-request-id", "request-id"].iter();
        let mut request_id = request_id.filter_map(|it| self.headers.get(*it)?.to_str().ok());
        let receipt = ModelInvocation {
            provider_request_id: request_id.next().or(self.reply.id()).map(name),
            model_version: self.reply.model().map(name),
            completed_at: Some(clock::milliseconds(self.judge.gateway.state.engine.now())),
            status: Some(status.into()),
            ..self.receipt.clone()
        };
        group.record_invocation(&self.judge.agent, receipt)?;
        Ok(())
    }
}

impl Judge {
    /// What becomes of a tool call, and the approval request that it waits on.
    fn rule_on<'a>(
        &'a self,
        call: &Call,
        group: &mut Group<'a>,
        decisions: &mut Vec<String>,
    ) -> Result<(Ruling, Option<String>), Problem> {
        let args = call.args().ok_or_else(|| {
            diagnostic::Error::invalid(
                "bad_arguments",
                "a tool call's arguments are not one JSON object",
            )
        });
        let payload = args.map(|args| tool_payload(call, args).into());
        let behavior = match payload
            .and_then(|it| self.behavior(BehaviorKind::ToolCall, Phase::Pre, it, Some(call)))
        {
            Ok(behavior) => behavior,
            Err(error) => return Ok((Ruling::Refused(hosts::failure(&error)), None)),
        };
        let decision = self.govern(group, &behavior, decisions)?;
        if let Some(allowed) = decision.payload() {
            return Ok((Ruling::Allowed(allowed["args"].clone()), None));
        }
        let notice = self
            .gateway
            .notice(&format!("the call of `{}`", call.tool), &decision);
        let request = decision
            .approval()
            .filter(|_| decision.outcome() == Outcome::Escalate);
        Ok((
            Ruling::Refused(notice),
            request.map(|it| it.request_id.clone()),
        ))
    }
}
