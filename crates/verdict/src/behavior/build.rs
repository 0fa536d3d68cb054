//! Constructors, for callers that hold an action's parts and not its JSON.

use canon_hash::{Value, json};

use super::{Behavior, BehaviorError, BehaviorKind};

#[expect(
    clippy::missing_errors_doc,
    reason = "each fails as `from_value` does, which the block's comment says"
)]
/// Each of these checks its result, and fails, as [`Behavior::from_value`] does.
impl Behavior {
    /// An action of any type, before it runs.
    pub fn new(kind: BehaviorKind, agent_id: &str, payload: Value) -> Result<Self, BehaviorError> {
        Self::from_value(json!({"type": kind.as_str(), "agent_id": agent_id, "payload": payload}))
    }

    /// A call of `tool`, whose `args` are an object.
    pub fn tool_call(agent_id: &str, tool: &str, args: Value) -> Result<Self, BehaviorError> {
        let payload = json!({"tool": tool, "args": args});
        Self::new(BehaviorKind::ToolCall, agent_id, payload)
    }

    /// A request to `model`, whose `messages` are a list.
    pub fn llm_call(agent_id: &str, model: &str, messages: Value) -> Result<Self, BehaviorError> {
        let payload = json!({"model": model, "messages": messages});
        Self::new(BehaviorKind::LlmCall, agent_id, payload)
    }

    /// A user's prompt on its way to the agent.
    pub fn prompt(agent_id: &str, prompt: &str) -> Result<Self, BehaviorError> {
        let payload = json!({"prompt": prompt});
        Self::new(BehaviorKind::PromptSubmit, agent_id, payload)
    }

    /// The same action, as part of a conversation.
    pub fn with_session(&self, session_id: &str) -> Result<Self, BehaviorError> {
        self.with("session_id", session_id.into())
    }

    /// The same action, with the folder that its relative paths start from.
    pub fn with_cwd(&self, cwd: &str) -> Result<Self, BehaviorError> {
        self.with("cwd", cwd.into())
    }

    /// The same action, with the executor that its mandate should be addressed to.
    pub fn with_audience(&self, audience: &str) -> Result<Self, BehaviorError> {
        self.with("audience", audience.into())
    }

    /// The result of this action, to be judged before the agent sees it.
    pub fn with_response(&self, response: Value) -> Result<Self, BehaviorError> {
        self.with_payload(self.payload_with("response", response))?
            .with("phase", "post".into())
    }

    pub(super) fn with(&self, member: &str, value: Value) -> Result<Self, BehaviorError> {
        let mut members = self.0.envelope.clone();
        members.insert(member.to_owned(), value);
        members.insert("payload".to_owned(), self.payload().clone());
        Self::from_value(Value::Object(members))
    }
}
