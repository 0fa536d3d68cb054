//! From the server to the client.

use canon_hash::Value;

use super::call::Call;
use super::message::{self, Fault, Id, Message};
use super::{Action, Expects, Fate, Judge, Session, settle};
use crate::refusal;
use crate::result::{mend_surrogates, outline};

const MAX_TASKS: usize = 1024;

impl<J: Judge> Session<J> {
    /// Judges a line from the server. A reply that nobody waits for, or is unclear, is not forwarded.
    pub fn server_line(&self, line: &[u8]) -> Action {
        let line = mend_surrogates(line);
        let (document, unreadable) = match message::parse(&line) {
            Ok(None) => return Action::default(),
            Ok(Some(document)) => (document, None),
            Err(fault) => (outline(&line, 1), Some(fault)),
        };
        settle(&line, document, |message, notes| {
            let fate = unreadable
                .clone()
                .map_or_else(|| self.server_message(message), Err);
            fate.unwrap_or_else(|fault| {
                notes.push(format!(
                    "dropped a message from the server: {}",
                    fault.error
                ));
                let failure = self.fail(message, &fault);
                failure.map_or(Fate::Stopped(None), Fate::Replaced)
            })
        })
    }

    fn server_message(&self, message: &Value) -> Result<Fate, Fault> {
        if let Message::Request { method, .. } = Message::read(message)? {
            // The client can still fetch it with `tasks/get`, which is judged.
            let params = &message["params"];
            let is_result = method.starts_with("notifications/tasks")
                && ["result", "error", "inputRequests"]
                    .iter()
                    .any(|member| params.get(member).is_some_and(|it| !it.is_null()));
            return match is_result {
                true => Err(Fault::invalid("a notification carries a task's result")),
                false => Ok(Fate::Kept),
            };
        }
        let (id, expects) = self
            .claim(message)
            .ok_or_else(|| Fault::invalid("no request waits for this reply"))?;
        let outcome = match message.get("result") {
            Some(_) => "result",
            None => "error",
        };
        let body = &message[outcome];
        let judged = match expects {
            Expects::Result(call) => match self.judge_result(&call, outcome, body) {
                Ok(judged) => {
                    self.note_task(&judged, call);
                    Some(judged)
                }
                Err(reason) => return Ok(Fate::Replaced(call.refusal.reply(id, &reason))),
            },
            Expects::Tools if outcome == "result" => match self.filter_tools(body) {
                Ok(page) => Some(page),
                Err(fault) => return Ok(Fate::Replaced(fault.reply(id))),
            },
            Expects::Nothing => {
                let fault = Fault::internal("the request was cancelled");
                return Ok(Fate::Replaced(fault.reply(id)));
            }
            Expects::Tools | Expects::Other => None,
        };
        // Only the body was judged, so a judged reply may hold nothing else.
        let is_expected = |name: &String| ["jsonrpc", "id", outcome].contains(&name.as_str());
        let is_same = |judged: &Value| {
            judged == body
                && message
                    .as_object()
                    .is_some_and(|members| members.keys().all(is_expected))
        };
        if id == message["id"] && judged.as_ref().is_none_or(is_same) {
            return Ok(Fate::Kept);
        }
        let body = judged.unwrap_or_else(|| body.clone());
        Ok(Fate::Replaced(message::response(id, outcome, body)))
    }

    /// The request that `reply` answers. Each is answered once.
    fn claim(&self, reply: &Value) -> Option<(Value, Expects)> {
        let (key, mut state) = (Id::of(&reply["id"])?, self.state());
        if state.cancelled.remove(&key) {
            return Some((reply["id"].clone(), Expects::Nothing));
        }
        state.waiting.remove(&key).map(|it| (it.id, it.expects))
    }

    /// An error for the request that an unusable reply seems to answer, which would else wait on.
    fn fail(&self, reply: &Value, fault: &Fault) -> Option<Value> {
        reply.get("result").or(reply.get("error"))?;
        let (id, expects) = self.claim(reply)?;
        Some(match expects {
            Expects::Result(call) => {
                let reason = refusal::result_failure(&fault.error);
                call.refusal.reply(id, &reason)
            }
            _ => Fault::internal(format!("the server's reply is unusable: {}", fault.error))
                .reply(id),
        })
    }

    fn note_task(&self, result: &Value, call: Call) {
        let Some(task) = result.get("task").unwrap_or(result)["taskId"].as_str() else {
            return;
        };
        let mut tasks = self.tasks();
        tasks.retain(|(known, _)| known != task);
        if tasks.len() == MAX_TASKS {
            tasks.pop_front();
        }
        tasks.push_back((task.into(), call));
    }
}
