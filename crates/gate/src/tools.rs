//! Asking which tools an agent may see.

use canon_hash::Map;
use diagnostic::Error;
use serde::{Deserialize, Serialize};

const MAX_SERVER_NAME_BYTES: usize = 64;

/// The tools that an agent is about to be shown, or to call.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "schema", schemars(rename = "Tools"))]
pub struct ToolQuery {
    /// At most 10,000 names.
    pub tools: Vec<String>,
    /// The agent's session.
    pub session_id: Option<String>,
    /// A name for the MCP server that offers them. Definitions are recorded and compared under it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub server: Option<String>,
    /// What that server now says of each tool, by name. A tool that is left out counts as it was last seen.
    #[serde(default, skip_serializing_if = "is_empty")]
    pub definitions: Map,
}

/// The answer to a query about tools.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct VisibleTools {
    /// Those that the policy shows.
    pub tools: Vec<String>,
    /// Those whose definition is not the accepted one, whether or not they are shown.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changed: Vec<String>,
}

/// Checks the name of an MCP server, which is also a part of a URL and of a variable's name.
///
/// # Errors
/// It is empty or long, or has any character but a letter, a digit, `-` or `_`.
pub fn check_server_name(name: &str) -> Result<(), Error> {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
    if (1..=MAX_SERVER_NAME_BYTES).contains(&name.len()) && name.bytes().all(is_plain) {
        return Ok(());
    }
    let cause = "an MCP server's name is 1 to 64 letters, digits, `-` and `_`";
    Err(Error::invalid("bad_server_name", cause).with_fix("choose a name such as `crm`"))
}

fn is_empty(map: &Map) -> bool {
    map.is_empty()
}
