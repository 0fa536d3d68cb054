//! What happened, for a person to read: a Decision's kept input, and one line about any record.
//!
//! Everything is masked before it is cut, since a cut could leave half a secret that no detector knows.

use canon_hash::{Map, Value};
use detect::Kinds;
use diagnostic::{Error, ErrorKind, printable};
use home::OpenHome;
use ledger::{Reader, Slot};
use receipt::{Content, GovernDecision};

use super::Entry;
use super::input::{KeptInput, sha256};
use super::replay::Policies;

const SUMMARY_CHARS: usize = 120;

/// The Behavior that a Decision judged, with PII and secrets masked, after checking it against the
/// record's commitment. It is `None` if the input was erased or never kept, or this is no Decision.
///
/// # Errors
/// The kept input is not the one that was signed for, or the home has no private keys.
pub fn kept_input(home: &OpenHome, entry: &Entry) -> Result<Option<Value>, Error> {
    let input = home.read(|reader, _| read_input(reader, &mut Policies::default(), entry));
    input.map_err(Error::in_audit)
}

/// One masked line for each entry, such as `rm -rf ~` or `order=A-17 amount=120`. Without its input,
/// a Decision is told by its recorded fields.
///
/// # Errors
/// The ledger cannot be read.
pub fn summaries(home: &OpenHome, entries: &[Entry]) -> Result<Vec<String>, Error> {
    home.read_public(|reader, _| {
        let mut policies = Policies::default();
        let mut summary = |entry: &Entry| {
            let Ok(body) = &entry.body else {
                return Ok(String::new());
            };
            let input = match home.has_private_keys() {
                true => read_input(reader, &mut policies, entry).map_err(Error::in_audit),
                false => Ok(None),
            };
            let line = match (input, body.decision()) {
                (Ok(Some(input)), Some(decision)) => {
                    of_action(input.get("payload").unwrap_or(&input), decision)
                }
                (Ok(_), _) => of_record(&body.content),
                (Err(error), _) if error.kind() == ErrorKind::Unverified => format!("({error})"),
                (Err(error), _) => return Err(error),
            };
            Ok(one_line(&line))
        };
        entries.iter().map(&mut summary).collect()
    })
}

/// `value` with all PII and secrets masked. What cannot be searched is replaced by the reason.
pub fn masked(value: &Value) -> Value {
    verdict::masked(value, Kinds::ALL).unwrap_or_else(withheld)
}

/// [`masked`], for text.
pub fn masked_text(text: &str) -> String {
    plain(&masked(&text.into()))
}

fn withheld(cause: &str) -> Value {
    format!("(not shown: {cause})").into()
}

fn read_input(
    reader: &mut Reader<'_>,
    policies: &mut Policies,
    entry: &Entry,
) -> Result<Option<Value>, Error> {
    let Some(decision) = entry.body.as_ref().ok().and_then(|body| body.decision()) else {
        return Ok(None);
    };
    let Some(bytes) = reader.attachment(entry.index, Slot::Input)? else {
        return Ok(None);
    };
    if sha256(&bytes) != decision.input_commitment {
        let why = "the kept input does not match the record's commitment";
        return Err(
            Error::unverified("input_edited", why).with_fix("restore the ledger from a backup")
        );
    }
    let policy = policies.get(reader, &decision.policy_hash)?;
    let shown = match (KeptInput::parse(&bytes), policy) {
        (Some(input), Ok(policy)) => policy.masked(&input.behavior, &input.trace),
        (None, _) => Err("this release cannot read the input"),
        (_, Err(_)) => Err("this release cannot read the policy, which says what to mask"),
    };
    let instead = |cause| Map::from([("payload", withheld(cause))]).into();
    Ok(Some(shown.unwrap_or_else(instead)))
}

fn of_action(payload: &Value, decision: &GovernDecision) -> String {
    if let Some(response) = payload.get("response").filter(|_| decision.phase == "post") {
        return format!("→ {}", gist(response));
    }
    let args = payload.get("args").filter(|args| !args.is_null());
    let newest_message = || payload.get("messages")?.as_array()?.last();
    let main = match decision.tool {
        Some(_) => args.map(|args| args.get("command").unwrap_or(args)),
        None => (["prompt", "source", "input"]
            .iter()
            .find_map(|name| payload.get(name)))
        .or_else(newest_message)
        .or(Some(payload)),
    };
    match main {
        Some(args @ Value::Object(_)) if decision.tool.is_some() => plain_members(args),
        Some(main) => gist(main),
        None => payload.as_str().unwrap_or_default().into(),
    }
}

/// The text inside the wrappers of model APIs and MCP, such as `{"content":[{"text":…}]}`.
fn gist(value: &Value) -> String {
    let inner = ["content", "text", "stdout"]
        .iter()
        .filter_map(|name| value.get(name));
    match (value, inner.map(gist).find(|text| !text.is_empty())) {
        (_, Some(text)) => text,
        (Value::Array(items), _) => {
            let items = items.iter().take(SUMMARY_CHARS).map(gist);
            items.collect::<Vec<_>>().join(" ")
        }
        _ => plain_members(value),
    }
}

fn of_record(content: &Content) -> String {
    match content {
        Content::GovernDecision(it) => pairs(&it.details.recorded),
        Content::Erasure(it) => {
            let facts = it.facts.unwrap_or_default();
            format!("inputs={} facts={facts} {}", it.inputs, pairs(&it.scope))
        }
        Content::KeyRotation(it) => format!("{} → {}", it.old.key_id, it.new.key_id),
        Content::TokenCreation(it) | Content::TokenRevocation(it) => {
            format!("{} {} ({})", it.role, it.name, it.token_id)
        }
        Content::PasskeyEnrollment(it) | Content::PasskeyRemoval(it) => {
            format!("{} at {}", it.operator, it.rp_id)
        }
        Content::ToolDefinition(it) => {
            let event = canon_hash::to_value(&it.event).unwrap_or_default();
            format!("{} {} at {}", plain(&event), it.tool, it.server)
        }
        other => (other.model_version().or(other.approval_id()))
            .unwrap_or_default()
            .into(),
    }
}

fn plain_members(value: &Value) -> String {
    value.as_object().map_or_else(|| plain(value), pairs)
}

fn pairs(members: &Map) -> String {
    let pair = |(name, value): (&String, &Value)| {
        format!("{}={}", name.trim_start_matches("args."), plain(value))
    };
    members.iter().map(pair).collect::<Vec<_>>().join(" ")
}

/// A string without its quotes, nothing for null, and any other value as JSON.
pub(super) fn plain(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Null => String::new(),
        other => other.to_string(),
    }
}

/// Masks again, since joining names to values can make a finding that neither was alone.
fn one_line(text: &str) -> String {
    let text = masked_text(text.trim());
    let start: String = text.chars().take(SUMMARY_CHARS + 1).collect();
    let line = printable(
        &start
            .replace("\r\n", "\n")
            .replace('\n', " ⏎ ")
            .replace('\t', " "),
    );
    match line.chars().count() {
        ..=SUMMARY_CHARS => line,
        _ => line.chars().take(SUMMARY_CHARS - 1).chain(['…']).collect(),
    }
}
