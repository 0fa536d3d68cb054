//! What agent hosts say and what they must be told, as functions over bytes.
//!
//! [`hook`] speaks the hook protocols of four coding agents, and [`mcp`] stands between an MCP
//! client and its server. The `crux-jev` command adds the pipes, files and clocks.
//!
//! ```
//! use hosts::hook::{Event, Host};
//!
//! let stdin = r#"{"hook_event_name": "BeforeTool", "session_id": "s1", "cwd": "/srv/app",
//!     "tool_name": "run_shell_command", "tool_input": {"command": "make docs"}}"#;
//! let event = Event::parse(Host::named("gemini").unwrap(), None, stdin.as_bytes()).unwrap();
//! assert_eq!(event.behavior().payload()["args"]["command"], "make docs");
//! ```
//!
//! Nothing here decides or records, and nothing can make a host obey.

pub mod hook;
pub mod mcp;
mod refusal;
mod result;

pub use refusal::{Approver, explain, failure};
pub use result::mend_surrogates;
