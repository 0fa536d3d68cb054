//! A gate between an MCP client and its server, one line at a time.
//!
//! A [`Session`] says what to pass on for each line. It reads no pipe, and gets its Decisions from
//! a [`Judge`].

mod call;
mod http;
mod lines;
mod message;
mod opaque;
mod replies;
mod requests;
mod tools;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use canon_hash::Value;
use diagnostic::Error;
use gate::{Gate, Rewrite, ToolQuery, VisibleTools};
use verdict::{Behavior, Decision};

use self::call::Call;
pub use self::http::as_line;
pub use self::lines::lines;
use self::message::{Fault, Id};
use crate::Approver;

/// The member of a call's `_meta` that carries its mandate.
pub const MANDATE_KEY: &str = "dev.crux-jev/mandate";
/// The longest line in either direction.
pub const MAX_LINE_BYTES: usize = canon_hash::MAX_DOCUMENT_BYTES;

/// One connection. Each direction may be fed from a thread of its own.
pub struct Session<J> {
    judge: J,
    caller: Caller,
    state: Mutex<State>,
    tasks: Arc<Mutex<Tasks>>,
}

/// Whom the calls are recorded as coming from.
#[derive(Debug, Clone)]
pub struct Caller {
    /// The agent id.
    pub agent: String,
    /// The session id.
    pub session: String,
    /// The server that the calls go to.
    pub server: ServerName,
    /// The folder that the server's relative paths start from.
    pub cwd: Option<String>,
    /// Where held calls are approved.
    pub approver: Approver,
}

/// The name under which the definitions of a server's tools are recorded.
#[derive(Debug, Clone)]
pub enum ServerName {
    /// An operator chose it. Each call's payload has it as `server`, for rules and mandates.
    Given(String),
    /// It was made from the server's command or URL.
    Derived(String),
}

impl ServerName {
    /// The name.
    pub fn as_str(&self) -> &str {
        let (Self::Given(name) | Self::Derived(name)) = self;
        name
    }
}

/// A source of Decisions.
pub trait Judge {
    /// As [`Gate::govern`].
    ///
    /// # Errors
    /// There is no Decision, so nothing is passed on.
    fn judge(&self, behavior: &Behavior) -> Result<Decision, Error>;

    /// As [`Gate::visible_tools`].
    ///
    /// # Errors
    /// There is no answer, so no tool is listed.
    fn visible(&self, caller: &Caller, query: &ToolQuery) -> Result<VisibleTools, Error>;
}

/// What comes of one line. Lines end with their line break.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Action {
    /// The line for the other side.
    pub forward: Option<Vec<u8>>,
    /// The gate's own answer to a client's line.
    pub answer: Option<Vec<u8>>,
    /// What was not passed on, for the log. It holds nothing from the line.
    pub notes: Vec<String>,
    /// Stands for the requests in a client's line.
    pub ticket: Ticket,
}

/// Tells the requests of one line from later ones, which may use the same ids again.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Ticket(u64);

/// The latest calls that the server turned into tasks, whose results are fetched later.
type Tasks = VecDeque<(String, Call)>;

#[derive(Default)]
struct State {
    /// The client's requests that the server has yet to answer.
    waiting: BTreeMap<Id, Waiting>,
    /// The ids of cancelled requests that the server may still answer. They cannot be used again
    /// until it does, or the late reply would pass as the new request's.
    cancelled: BTreeSet<Id>,
    /// How many lines the client has sent.
    lines: u64,
}

struct Waiting {
    /// The id as the client spelled it.
    id: Value,
    expects: Expects,
    ticket: Ticket,
}

enum Expects {
    /// A tool's result, a resource or a prompt.
    Result(Call),
    /// A page of tools.
    Tools,
    /// Nothing, since the client cancelled the request.
    Nothing,
    /// Something that is not ours to judge.
    Other,
}

/// What becomes of one message, alone or in a batch.
enum Fate {
    Kept,
    Replaced(Value),
    /// It goes no further, and its sender may get an answer.
    Stopped(Option<Value>),
}

impl<J: Judge> Session<J> {
    /// A session in which nothing has been said.
    pub fn new(judge: J, caller: Caller) -> Self {
        Self {
            judge,
            caller,
            state: Mutex::default(),
            tasks: Arc::default(),
        }
    }

    /// Whether the server owes the client an answer.
    pub fn is_waiting(&self) -> bool {
        !self.state().waiting.is_empty()
    }

    /// Once the server is gone: an error line for each request that it left unanswered.
    pub fn abandon(&self) -> Vec<u8> {
        let fault = Fault::internal("the server ended without answering");
        let waiting = std::mem::take(&mut self.state().waiting);
        let errors = waiting.into_values().map(|it| fault.reply(it.id));
        errors.flat_map(|error| message::line(&error)).collect()
    }

    fn tasks(&self) -> MutexGuard<'_, Tasks> {
        self.tasks.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Judge for Box<dyn Gate> {
    fn judge(&self, behavior: &Behavior) -> Result<Decision, Error> {
        self.govern(behavior, Rewrite::Possible)
    }

    fn visible(&self, caller: &Caller, query: &ToolQuery) -> Result<VisibleTools, Error> {
        self.visible_tools(&caller.agent, query)
    }
}

/// Settles each message of a line. If all are kept, so are the line's own bytes.
fn settle(
    line: &[u8],
    document: Value,
    mut fate: impl FnMut(&Value, &mut Vec<String>) -> Fate,
) -> Action {
    let (messages, is_batch) = match document {
        Value::Array(members) if !members.is_empty() => (members, true),
        single => (vec![single], false),
    };
    let (mut passed, mut answers, mut notes) = (Vec::new(), Vec::new(), Vec::new());
    let mut is_untouched = true;
    for message in messages {
        let fate = fate(&message, &mut notes);
        is_untouched &= matches!(fate, Fate::Kept);
        match fate {
            Fate::Kept => passed.push(message),
            Fate::Replaced(message) => passed.push(message),
            Fate::Stopped(answer) => answers.extend(answer),
        }
    }
    let write = |messages: Vec<Value>| match is_batch && !messages.is_empty() {
        true => Some(message::line(&Value::Array(messages))),
        false => messages.first().map(message::line),
    };
    let original = || [line.strip_suffix(b"\n").unwrap_or(line), b"\n"].concat();
    Action {
        forward: is_untouched.then(original).or_else(|| write(passed)),
        answer: write(answers),
        notes,
        ticket: Ticket::default(),
    }
}
