//! Which tools the client is shown, and whether their definitions have changed.

use std::collections::HashSet;

use canon_hash::{Map, Value};
use diagnostic::Error;
use gate::{ToolQuery, VisibleTools};

use super::message::{self, Fault};
use super::{Judge, Session, call};

/// The members of a tool that a model reads, or that a host decides by.
const DEFINITION: [&str; 6] = [
    "name",
    "title",
    "description",
    "inputSchema",
    "outputSchema",
    "annotations",
];

impl<J: Judge> Session<J> {
    /// The page without its hidden tools. Its cursor stays, even if no tool does.
    pub(super) fn filter_tools(&self, page: &Value) -> Result<Value, Fault> {
        let (Some(members), Some(tools)) = (page.as_object(), page["tools"].as_array()) else {
            return Err(Fault::internal("the server's reply has no list of tools"));
        };
        message::check_names(members, &["tools", "cacheScope"])?;
        // Of two tools with one name, only the first is compared and shown.
        let mut definitions = Map::new();
        for (name, definition) in tools.iter().filter_map(definition) {
            definitions.entry(name.into()).or_insert(definition);
        }
        let visible = self.review(definitions.keys().cloned().collect(), definitions);
        let visible = visible.map_err(|error| Fault::internal(error.at("cannot list tools")))?;
        let mut visible: HashSet<&str> = visible.tools.iter().map(String::as_str).collect();
        let shown = tools
            .iter()
            .filter(|tool| definition(tool).is_some_and(|(name, _)| visible.remove(name)));

        let mut page = page.clone();
        call::set(&mut page, "tools", Value::Array(shown.cloned().collect()));
        if members.contains_key("cacheScope") || members.contains_key("resultType") {
            call::set(&mut page, "cacheScope", "private".into());
        }
        Ok(page)
    }

    /// Whether the definition of `tool` that was last seen, in any session, is yet to be accepted.
    pub(super) fn has_changed(&self, tool: &str) -> Result<bool, Error> {
        let review = self.review(vec![tool.into()], Map::new())?;
        Ok(!review.changed.is_empty())
    }

    fn review(&self, tools: Vec<String>, definitions: Map) -> Result<VisibleTools, Error> {
        let query = ToolQuery {
            tools,
            session_id: Some(self.caller.session.clone()),
            server: Some(self.caller.server.as_str().into()),
            definitions,
        };
        self.judge.visible(&self.caller, &query)
    }
}

/// A tool's name and definition. `None` if a lenient client could read another from it.
fn definition(tool: &Value) -> Option<(&str, Value)> {
    let mut members = tool.as_object()?.clone();
    message::check_names(&members, &DEFINITION).ok()?;
    members.retain(|name, value| DEFINITION.contains(&name.as_str()) && !value.is_null());
    Some((tool["name"].as_str()?, Value::Object(members)))
}
