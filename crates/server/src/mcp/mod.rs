//! The MCP gate in front of a Streamable HTTP server.
//!
//! Every message is judged by [`hosts::mcp::Session`], as in the stdio gate; this module only
//! carries them. A client reaches it at `/mcp/NAME` (`route`) or on standard streams (`stdio`).
//! Each of its messages starts an `exchange` with the `upstream`, whose `headers` are made from
//! the message as it was allowed. So no header of a client's can say what its body did not.

mod exchange;
mod headers;
mod reply;
mod route;
mod stdio;
mod upstream;

pub(crate) use route::router;
pub use upstream::{MCP_VARIABLE_PREFIX, McpUpstream};
