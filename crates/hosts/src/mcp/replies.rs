//! From the server to the client.

use std::collections::HashSet;

use canon_hash::Value;

use super::call::{self, Call};
use super::message::{self, Fault, Id, Message};
use super::{Action, Expects, Fate, Judge, Session, Waiting, settle};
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
        let Waiting { id, expects } = self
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
    fn claim(&self, reply: &Value) -> Option<Waiting> {
        let (key, mut state) = (Id::of(&reply["id"])?, self.state());
        if state.cancelled.remove(&key) {
            let (id, expects) = (reply["id"].clone(), Expects::Nothing);
            return Some(Waiting { id, expects });
        }
        state.waiting.remove(&key)
    }

    /// An error for the request that an unusable reply seems to answer, which would else wait on.
    fn fail(&self, reply: &Value, fault: &Fault) -> Option<Value> {
        reply.get("result").or(reply.get("error"))?;
        let Waiting { id, expects } = self.claim(reply)?;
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
        let tasks = &mut self.state().tasks;
        tasks.retain(|(known, _)| known != task);
        if tasks.len() == MAX_TASKS {
            tasks.pop_front();
        }
        tasks.push_back((task.into(), call));
    }

    /// The page without its hidden tools. Its cursor stays, even if no tool does.
    fn filter_tools(&self, page: &Value) -> Result<Value, Fault> {
        let (Some(members), Some(tools)) = (page.as_object(), page["tools"].as_array()) else {
            return Err(Fault::internal("the server's reply has no list of tools"));
        };
        message::check_names(members, &["tools", "cacheScope"])?;
        let names: Vec<&str> = tools.iter().filter_map(name).collect();
        let visible = self.judge.visible(&self.caller, &names);
        let visible = visible.map_err(|error| Fault::internal(error.at("cannot list tools")))?;
        let visible: HashSet<&str> = visible.iter().map(String::as_str).collect();
        let shown = tools
            .iter()
            .filter(|tool| name(tool).is_some_and(|name| visible.contains(name)));

        let mut page = page.clone();
        call::set(&mut page, "tools", Value::Array(shown.cloned().collect()));
        if members.contains_key("cacheScope") || members.contains_key("resultType") {
            call::set(&mut page, "cacheScope", "private".into());
        }
        Ok(page)
    }
}

fn name(tool: &Value) -> Option<&str> {
    message::check_names(tool.as_object()?, &["name"]).ok()?;
    tool["name"].as_str()
}
