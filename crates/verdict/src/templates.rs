//! The policies that ship with crux-jev, and the JSON Schema for editors.

use std::sync::LazyLock;

/// Masks SSNs, cards and secrets, blocks dangerous commands, and asks a human about big refunds.
pub const STARTER: &str = include_str!(concat!(env!("POLICIES"), "/starter.toml"));

/// Stops dangerous commands, and stops a coding agent from switching off its own guard.
pub const CODING_AGENT: &str = include_str!(concat!(env!("POLICIES"), "/coding-agent.toml"));

/// Hides addresses from the model, mails only those with a trusted origin, and keeps a budget.
pub const SUPPORT_AGENT: &str = include_str!(concat!(env!("POLICIES"), "/support-agent.toml"));

/// The JSON Schema of a policy file, made from the loader's own tables.
pub static SCHEMA: LazyLock<String> =
    LazyLock::new(|| format!("{:#}\n", crate::policy::schema::schema()));
