//! From the client to the server.

use canon_hash::Value;

use super::call::{self, RefusalForm};
use super::message::{self, Fault, Id, Message};
use super::{Action, Expects, Fate, Judge, Session, State, Ticket, Waiting, settle};
use crate::result::outline;

const JUDGED_METHODS: [&str; 7] = [
    "tools/call",
    "resources/read",
    "prompts/get",
    "tools/list",
    "tasks/get",
    "tasks/result",
    "tasks/update",
];
const MAX_WAITING: usize = 10_000;
/// None can be forgotten, since its late reply could then pass as that of a new request.
const MAX_CANCELLED: usize = 100_000;

impl<J: Judge> Session<J> {
    /// Judges a line from the client. Nothing that is unclear or refused is forwarded.
    pub fn client_line(&self, line: &[u8]) -> Action {
        let ticket = {
            let mut state = self.state();
            state.lines += 1;
            Ticket(state.lines)
        };
        match message::parse(line) {
            Ok(None) => Action::default(),
            Ok(Some(document)) => Action {
                ticket,
                ..settle(line, document, |message, notes| {
                    let fate = self.client_message(message, ticket);
                    fate.unwrap_or_else(|fault| {
                        notes.push(refused(&fault));
                        Fate::Stopped(Some(fault.reply(self.free_id(message))))
                    })
                })
            },
            Err(fault) => Action {
                forward: None,
                answer: Some(message::line(&fault.reply(self.free_id(&outline(line, 1))))),
                notes: vec![refused(&fault)],
                ticket,
            },
        }
    }

    fn client_message(&self, message: &Value, ticket: Ticket) -> Result<Fate, Fault> {
        let Message::Request { id, method } = Message::read(message)? else {
            return Ok(Fate::Kept);
        };
        if let Some(method) = message::imitated(method, &JUDGED_METHODS) {
            return Err(Fault::invalid(format!("the method resembles `{method}`")));
        }
        id.map(|id| self.state().check_id(id)).transpose()?;
        let params = &message["params"];
        let (expects, fate) = match method {
            "tools/call" | "resources/read" | "prompts/get" => {
                match self.judge_call(method, params, call::payload(method, params)?) {
                    Ok((call, params)) => {
                        let mut message = message.clone();
                        call::set(&mut message, "params", params);
                        (Expects::Result(call), Fate::Replaced(message))
                    }
                    Err(reason) => {
                        let answer =
                            id.map(|id| RefusalForm::of(method, params).reply(id.clone(), &reason));
                        return Ok(Fate::Stopped(answer));
                    }
                }
            }
            "tools/list" => (Expects::Tools, Fate::Kept),
            "tasks/get" | "tasks/result" => (self.task(params)?, Fate::Kept),
            // It hands a running tool more input, which no Decision or mandate would cover.
            "tasks/update" => return Err(Fault::invalid("the gate cannot judge `tasks/update`")),
            "notifications/cancelled" => {
                self.cancel(&params["requestId"]);
                (Expects::Other, Fate::Kept)
            }
            _ => (Expects::Other, Fate::Kept),
        };
        if let Some(id) = id.cloned() {
            // Checked again, since another thread may have taken it while the call was judged.
            let mut state = self.state();
            let key = state.check_id(&id)?;
            let waiting = Waiting {
                id,
                expects,
                ticket,
            };
            state.waiting.insert(key, waiting);
        }
        Ok(fate)
    }

    /// Stops waiting for a request, which a server need not answer once it is cancelled.
    fn cancel(&self, id: &Value) {
        let mut state = self.state();
        let request = Id::of(id).and_then(|id| state.waiting.remove_entry(&id));
        state.cancelled.extend(request.map(|(id, _)| id));
    }

    /// A task's result is judged as that of the call which started it.
    fn task(&self, params: &Value) -> Result<Expects, Fault> {
        if let Some(members) = params.as_object() {
            message::check_names(members, &["taskId"])?;
        }
        let tasks = self.tasks();
        let task = tasks
            .iter()
            .rfind(|(id, _)| params["taskId"] == id.as_str());
        task.map(|(_, call)| Expects::Result(call.clone()))
            .ok_or_else(|| Fault::bad_params("no call in this session started that task"))
    }

    /// The id under which to answer a refused message: its own, unless that could be another's.
    fn free_id(&self, message: &Value) -> Value {
        let id = &message["id"];
        let is_response = message.get("result").or(message.get("error")).is_some();
        let is_free = Id::of_request(id).is_some_and(|id| !self.state().waiting.contains_key(&id));
        match !is_response && is_free {
            true => id.clone(),
            false => Value::Null,
        }
    }
}

impl State {
    /// Were two requests to share an id, a tool's result could pass as the other's answer.
    fn check_id(&self, id: &Value) -> Result<Id, Fault> {
        let key = Id::of_request(id)
            .ok_or_else(|| Fault::invalid("an id must be a 64-bit integer or a short string"))?;
        if self.waiting.contains_key(&key) || self.cancelled.contains(&key) {
            return Err(Fault::invalid(
                "the id is, or resembles, that of an unanswered request",
            ));
        }
        if self.waiting.len() >= MAX_WAITING {
            let cause = format!("{MAX_WAITING} requests are unanswered");
            return Err(Fault::internal(cause));
        }
        if self.cancelled.len() >= MAX_CANCELLED {
            let cause = format!("{MAX_CANCELLED} requests were cancelled; start a new session");
            return Err(Fault::internal(cause));
        }
        Ok(key)
    }
}

fn refused(fault: &Fault) -> String {
    format!("refused a message from the client: {}", fault.error)
}
