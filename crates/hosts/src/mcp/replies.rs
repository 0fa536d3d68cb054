//! From the server to the client.

use std::collections::HashSet;

use canon_hash::Value;

use super::call::{self, Call};
use super::message::{self, Fault, Id, Message};
use super::{Action, Expects, Fate, Judge, Session, Waiting, settle};

const MAX_TASKS: usize = 1024;

impl<J: Judge> Session<J> {
    /// Judges a line from the server. A reply that nobody waits for, or is unclear, is not forwarded.
    pub fn server_line(&self, line: &[u8]) -> Action {
        match message::parse(line) {
            Ok(None) => Action::default(),
            Ok(Some(document)) => settle(line, document, |message, notes| {
                self.server_message(message).unwrap_or_else(|fault| {
                    notes.push(dropped(&fault));
                    self.fail(message, &fault)
                        .map_or(Fate::Stopped(None), Fate::Replaced)
                })
            }),
            Err(fault) => Action {
                forward: (self.fail(&message::guess(line), &fault).as_ref()).map(message::line),
                answer: None,
                notes: vec![dropped(&fault)],
            },
        }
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
                Err(reason) => return Ok(Fate::Replaced(call.dialect.refusal(id, &reason))),
            },
            Expects::Tools if outcome == "result" => match self.filter_tools(body) {
                Ok(page) => Some(page),
                Err(fault) => return Ok(Fate::Replaced(fault.reply(id))),
            },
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
        self.state().waiting.remove(&Id::of(&reply["id"])?)
    }

    /// An error for the request that an unusable reply seems to answer, which would else wait on.
    fn fail(&self, reply: &Value, fault: &Fault) -> Option<Value> {
        reply.get("result").or(reply.get("error"))?;
        let fault = Fault::internal(format!("the server's reply is unusable: {}", fault.cause));
        Some(fault.reply(self.claim(reply)?.id))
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

fn dropped(fault: &Fault) -> String {
    format!("dropped a message from the server: {}", fault.cause)
}
