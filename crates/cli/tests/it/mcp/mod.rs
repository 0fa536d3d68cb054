//! The MCP gate: its judgement of each line, with the test as both client and server, and its process.

mod calls;
mod definitions;
mod framing;
mod http;
mod process;
mod resources;

use canon_hash::{Value, json};
use engine::GateOptions;
use gate::Gate;
use home::Env;
use hosts::Approver;
use hosts::mcp::{Action, Caller, ServerName, Session};

use crate::hook::governed;
use crate::sandbox::Sandbox;

const SSN: &str = "219-09-9999";
const POLICY: &str = "rule = [
  {id = 'hide', kind = 'FilterTools', deny = ['drop_index']},
  {id = 'no-truncating', kind = 'Block', tools = ['truncate']},
  {id = 'mask', kind = 'RedactPII', types = ['ssn', 'iban']},
  {id = 'no-cards', kind = 'BlockPII', types = ['card']},
  {id = 'keep-out', kind = 'ProtectPaths', paths = ['.env'], reads = true},
  {id = 'pins', kind = 'PinTools', tools = ['pinned_*']},
  {id = 'refunds', kind = 'RequireApproval', tools = ['refund']},
]";

struct Rig {
    sandbox: Sandbox,
    session: Session<Box<dyn Gate>>,
}

impl Rig {
    fn new() -> Self {
        Self::under(POLICY)
    }

    fn under(policy: &str) -> Self {
        let sandbox = governed(policy);
        let env = Env::default().with("CRUX_JEV_HOME", sandbox.home());
        let caller = Caller {
            agent: "bot".into(),
            session: "s1".into(),
            server: ServerName::Derived("crm".into()),
            cwd: None,
            approver: Approver::Terminal { home: None },
        };
        let session = Session::new(GateOptions::default().open(&env, |_| {}).unwrap(), caller);
        Self { sandbox, session }
    }

    /// What the server gets of a message that must reach it.
    #[track_caller]
    fn passes(&self, message: impl ToString) -> Value {
        let action = self.client(message);
        assert_eq!(parsed(action.answer), Value::Null);
        parsed(Some(action.forward.unwrap()))
    }

    /// The gate's answer to a message that must not reach the server.
    #[track_caller]
    fn stops(&self, message: impl ToString) -> Value {
        let action = self.client(message);
        assert_eq!(parsed(action.forward), Value::Null);
        parsed(action.answer)
    }

    fn client(&self, message: impl ToString) -> Action {
        self.session.client_line(message.to_string().as_bytes())
    }

    /// What the client gets of a message from the server.
    fn server(&self, message: impl ToString) -> Value {
        parsed(
            self.session
                .server_line(message.to_string().as_bytes())
                .forward,
        )
    }

    /// The log, oldest first.
    fn records(&self) -> Vec<Value> {
        let log = self.sandbox.run(&["audit", "list"]).json(0);
        log["records"]
            .as_array()
            .unwrap()
            .iter()
            .rev()
            .cloned()
            .collect()
    }
}

fn parsed(line: Option<Vec<u8>>) -> Value {
    line.map_or(Value::Null, |line| canon_hash::parse_strict(&line).unwrap())
}

fn request(id: impl Into<Value>, method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id.into(), "method": method, "params": params})
}

fn call(id: impl Into<Value>, tool: &str, arguments: Value) -> Value {
    request(
        id,
        "tools/call",
        json!({"name": tool, "arguments": arguments}),
    )
}

fn result(id: impl Into<Value>, result: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id.into(), "result": result})
}

fn text(text: &str) -> Value {
    json!({"content": [{"type": "text", "text": text}]})
}

/// The text of a refusal that the model can read.
#[track_caller]
fn refusal(reply: &Value) -> &str {
    assert_eq!(reply["result"]["isError"], true, "{reply}");
    reply["result"]["content"][0]["text"].as_str().unwrap()
}
