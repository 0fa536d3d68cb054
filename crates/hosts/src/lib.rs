//! What agent hosts say and what they must be told, as functions over bytes.
//!
//! [`hook`] speaks the hook protocols of four coding agents, and [`mcp`] stands between an MCP
//! client and its server. The `crux-jev` command adds the pipes, files and clocks.
//!
//! ```
//! use hosts::hook::{Event, Host};
//!
//! let stdin = br#"{"hook_event_name": "BeforeTool", "session_id": "s1", "cwd": "/srv/app",
//!     "tool_name": "run_shell_command", "tool_input": {"command": "make docs"}}"#;
//! let event = Event::parse(Host::Gemini, None, stdin)?;
//! assert_eq!(event.behavior().payload()["args"]["command"], "make docs");
//! # Ok::<(), engine::Error>(())
//! ```
//!
//! Nothing here decides or records, and nothing can make a host obey.

pub mod hook;
pub mod mcp;
mod refusal;

pub use refusal::{Approver, failure};
