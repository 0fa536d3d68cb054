//! The definitions of MCP tools, so that a server cannot change what a model reads unnoticed.
//!
//! A tool's first definition is accepted as it stands. Any other counts as changed until an
//! operator accepts it. Each of these steps is a signed record, and the ledger keeps the accepted
//! and the latest definition, encrypted, for the operator to compare.

use canon_hash::Value;
use diagnostic::{Error, ErrorKind};
use gate::{ToolQuery, VisibleTools};
use home::keys::Keychain;
use home::{OpenHome, clock, record};
use jiff::Timestamp;
use ledger::{Reader, Writer};
use receipt::{Content, DefinitionEvent, ToolDefinition};
use serde::{Deserialize, Serialize};
use verdict::{Behavior, Policy};

const KIND: &str = "tool";
const MAX_TOOLS: usize = 10_000;
/// A record holds only the hash of a longer definition.
const MAX_RECORDED_BYTES: usize = 64 << 10;
/// The write lock is released after this many records, so that a long list holds up no Decision.
const RECORDS_PER_WRITE: usize = 64;

/// A tool that a gate has seen.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct KnownTool {
    /// The server, as `NAME` or `AGENT/NAME`.
    pub server: String,
    /// The tool's name.
    pub tool: String,
    /// The definition that was seen first, or that an operator accepted last.
    pub accepted: Definition,
    /// The definition that was seen last, if it is another.
    pub changed: Option<Definition>,
}

/// One version of what a server says of a tool.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Definition {
    /// The record of it.
    pub receipt_id: String,
    /// When it was recorded.
    pub recorded_at: Timestamp,
    /// Its description and schemas, with their keys sorted.
    pub definition: Value,
}

/// Who vouches that a query's definitions came from the server that it names.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reporter {
    /// The agent's own gate. What it reports holds for that agent alone.
    Agent,
    /// `serve`, which fetched them itself. They hold for every agent.
    Gateway,
}

/// Records the query's new and changed definitions, and says which tools `policy` shows `agent`.
///
/// # Errors
/// The query is malformed, or the ledger cannot be read or written.
pub fn visible(
    home: &OpenHome,
    policy: &Policy,
    agent: &str,
    reporter: Reporter,
    query: &ToolQuery,
) -> Result<VisibleTools, Error> {
    if query.tools.len() > MAX_TOOLS {
        let cause = "`tools` holds more than 10,000 names";
        return Err(Error::invalid("too_many_tools", cause));
    }
    let mut changed = Vec::new();
    if let Some(name) = &query.server {
        gate::check_server_name(name)?;
        let server = match reporter {
            Reporter::Agent => format!("{}/{name}", home.label(agent)?),
            Reporter::Gateway => name.clone(),
        };
        changed = compare(home, agent, &server, query)?;
        changed.sort();
    }
    let is_shown = |tool: &&String| {
        let has_changed = changed.binary_search(tool).is_ok();
        let (session, server) = (query.session_id.as_deref(), query.server.as_deref());
        policy.shows_tool(agent, session, server, tool, has_changed)
    };
    let tools = query.tools.iter().filter(is_shown).cloned().collect();
    Ok(VisibleTools { tools, changed })
}

/// Every tool that has been seen, by server and name.
///
/// # Errors
/// The ledger cannot be read.
pub fn list(home: &OpenHome) -> Result<Vec<KnownTool>, Error> {
    let rows = home.read(|reader, _| Ok(reader.credentials(KIND, home.now())?))?;
    let tools = rows.iter().map(|(_, json)| canon_hash::from_slice(json));
    let mut tools = tools.collect::<Result<Vec<KnownTool>, _>>()?;
    tools.sort_by(|a, b| (&a.server, &a.tool).cmp(&(&b.server, &b.tool)));
    Ok(tools)
}

/// Accepts the change that the record `receipt_id` noted. Naming the record, and not the tool, means
/// that a server cannot slip in another change while the operator reads the first.
///
/// # Errors
/// It is not the latest change of any tool (`change_not_found`), or nothing was recorded.
pub fn accept(home: &OpenHome, receipt_id: &str, operator: &str) -> Result<KnownTool, Error> {
    let is_named = |it: &KnownTool| (it.changed.iter()).any(|it| it.receipt_id == receipt_id);
    let not_found = || {
        let cause = "this id is not that of a tool's latest change";
        Error::new(ErrorKind::NotFound, "change_not_found", cause)
            .with_fix("see what waits with `crux-jev tools list --changed`")
    };
    let named = list(home)?.into_iter().find(is_named);
    let KnownTool { server, tool, .. } = named.ok_or_else(not_found)?;
    home.write(|writer, keychain| {
        let tool = Tool::new(keychain, &server, &tool, home.now());
        let current = tool.read(writer)?.filter(is_named);
        let changed = current.and_then(|it| it.changed).ok_or_else(not_found)?;
        let event = DefinitionEvent::Accepted;
        let accepted = tool.record(writer, operator, event, &changed.definition)?;
        tool.keep(writer, accepted, None)
    })
}

/// The query's tools that have changed. A listing that brings nothing new writes nothing.
fn compare(
    home: &OpenHome,
    agent: &str,
    server: &str,
    query: &ToolQuery,
) -> Result<Vec<String>, Error> {
    let (mut changed, mut news) = (Vec::new(), Vec::new());
    let can_be_called = |name: &&String| Behavior::tool_call(agent, name, Value::Null).is_ok();
    home.read(|reader, keychain| {
        for name in query.tools.iter().filter(can_be_called) {
            let known = Tool::new(keychain, server, name, home.now()).read(reader)?;
            match query.definitions.get(name).map(sorted) {
                Some(seen) if known.as_ref().is_none_or(|it| *it.latest() != seen) => {
                    news.push((name, seen));
                }
                _ => changed.extend(known.and_then(KnownTool::name_if_changed)),
            }
        }
        Ok(())
    })?;
    for news in news.chunks(RECORDS_PER_WRITE) {
        home.write(|writer, keychain| {
            for (name, seen) in news {
                let tool = Tool::new(keychain, server, name, home.now());
                changed.extend(tool.note(writer, agent, seen)?.name_if_changed());
            }
            Ok(())
        })?;
    }
    Ok(changed)
}

impl KnownTool {
    fn latest(&self) -> &Value {
        &self.changed.as_ref().unwrap_or(&self.accepted).definition
    }

    fn name_if_changed(self) -> Option<String> {
        self.changed.and(Some(self.tool))
    }
}

/// One tool's place in the ledger.
struct Tool<'a> {
    keychain: &'a Keychain,
    server: &'a str,
    name: &'a str,
    id: String,
    now: Timestamp,
}

impl<'a> Tool<'a> {
    fn new(keychain: &'a Keychain, server: &'a str, name: &'a str, now: Timestamp) -> Self {
        Self {
            keychain,
            server,
            name,
            id: keychain.keyed_hash("tool", &[server.as_bytes(), name.as_bytes()]),
            now: clock::to_millisecond(now),
        }
    }

    fn read(&self, reader: &mut Reader<'_>) -> Result<Option<KnownTool>, Error> {
        let json = reader.credential(KIND, &self.id, self.now)?;
        Ok(json.map(|it| canon_hash::from_slice(&it)).transpose()?)
    }

    /// Reads the tool again under the lock, since another gate may have seen the same first.
    fn note(&self, writer: &mut Writer<'_>, agent: &str, seen: &Value) -> Result<KnownTool, Error> {
        // Unlike an operator's, an agent's email address is masked.
        let agent = &self.keychain.label(agent);
        match self.read(writer)? {
            None => {
                let first = self.record(writer, agent, DefinitionEvent::FirstSeen, seen)?;
                self.keep(writer, first, None)
            }
            Some(known) if known.latest() == seen => Ok(known),
            Some(known) if known.accepted.definition == *seen => {
                self.record(writer, agent, DefinitionEvent::Reverted, seen)?;
                self.keep(writer, known.accepted, None)
            }
            Some(known) => {
                let changed = self.record(writer, agent, DefinitionEvent::Changed, seen)?;
                self.keep(writer, known.accepted, Some(changed))
            }
        }
    }

    fn record(
        &self,
        writer: &mut Writer<'_>,
        actor: &str,
        event: DefinitionEvent,
        definition: &Value,
    ) -> Result<Definition, Error> {
        let (keychain, text) = (self.keychain, canon_hash::to_string(definition)?);
        let content = Content::ToolDefinition(ToolDefinition {
            server: keychain.label(self.server),
            tool: keychain.label(self.name),
            event,
            definition_hash: keychain.keyed_hash("definition", &[text.as_bytes()]),
            definition: (text.len() <= MAX_RECORDED_BYTES)
                .then(|| canon_hash::to_string(&audit::masked(definition)))
                .transpose()?,
        });
        Ok(Definition {
            receipt_id: record::append(writer, keychain, actor, content, self.now)?,
            recorded_at: self.now,
            definition: definition.clone(),
        })
    }

    fn keep(
        &self,
        writer: &mut Writer<'_>,
        accepted: Definition,
        changed: Option<Definition>,
    ) -> Result<KnownTool, Error> {
        let known = KnownTool {
            server: self.server.into(),
            tool: self.name.into(),
            accepted,
            changed,
        };
        let json = canon_hash::to_vec(&known)?;
        writer.put_credential(KIND, &self.id, &json, Timestamp::MAX, self.now)?;
        Ok(known)
    }
}

/// Many servers write a schema's keys in an order that differs from run to run.
fn sorted(value: &Value) -> Value {
    match value {
        Value::Array(items) => items.iter().map(sorted).collect(),
        Value::Object(members) => {
            let members = members.iter().map(|(key, it)| (key, sorted(it)));
            let mut members = canon_hash::Map::from_iter(members);
            members.sort_keys();
            Value::Object(members)
        }
        other => other.clone(),
    }
}
