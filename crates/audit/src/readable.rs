//! What happened, for a person to read: a Decision's kept input, and one line about any record.
//!
//! Everything is masked before it is cut, since a cut could leave half a secret that no detector knows.

use canon_hash::{Map, Value};
use detect::Kinds;
use diagnostic::{Error, ErrorKind, printable};
use home::OpenHome;
use ledger::{Reader, Slot};
use receipt::{Content, GovernDecision};
use verdict::{Behavior, BehaviorKind};

use super::Entry;
use super::input::{KeptInput, sha256};
use super::replay::Policies;

const SUMMARY_CHARS: usize = 120;
/// Keeps one long argument from hiding the others.
const VALUE_CHARS: usize = 48;

/// The Behavior that a Decision judged, with PII and secrets masked, after checking it against the
/// record's commitment. It is `None` if the input was erased or never kept, or this is no Decision.
///
/// # Errors
/// The kept input is not the one that was signed for, or the home has no private keys.
pub fn kept_input(home: &OpenHome, entry: &Entry) -> Result<Option<Value>, Error> {
    let input =
        home.read(|reader, _| read_input(reader, &mut Policies::default(), entry, Behavior::clone));
    input.map_err(Error::in_audit)
}

/// [`kept_input`], with the payload that was held for approval in place of the one that was sent.
///
/// # Errors
/// As [`kept_input`].
pub fn held_input(home: &OpenHome, entry: &Entry, payload: &Value) -> Result<Option<Value>, Error> {
    let held =
        |sent: &Behavior| (sent.with_payload(payload.clone())).unwrap_or_else(|_| sent.clone());
    let input = home.read(|reader, _| read_input(reader, &mut Policies::default(), entry, held));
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
                true => {
                    read_input(reader, &mut policies, entry, newest_part).map_err(Error::in_audit)
                }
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
    part: impl Fn(&Behavior) -> Behavior,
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
        (Some(input), Ok(policy)) => policy.masked(&part(&input.behavior), &input.trace),
        (None, _) => Err("this release cannot read the input"),
        (_, Err(_)) => Err("this release cannot read the policy, which says what to mask"),
    };
    let instead = |cause| Map::from([("payload", withheld(cause))]).into();
    Ok(Some(shown.unwrap_or_else(instead)))
}

/// Drops a conversation's earlier turns, which a summary has no use for and would be slow to mask.
fn newest_part(behavior: &Behavior) -> Behavior {
    let mut payload = behavior.payload().clone();
    for name in ["messages", "input"] {
        if let Some(turns) = payload.get_mut(name).and_then(Value::as_array_mut)
            && behavior.kind() == BehaviorKind::LlmCall
        {
            turns.drain(..turns.len().saturating_sub(1));
        }
    }
    behavior
        .with_payload(payload)
        .unwrap_or_else(|_| behavior.clone())
}

fn of_action(payload: &Value, decision: &GovernDecision) -> String {
    if let Some(response) = payload.get("response").filter(|_| decision.phase == "post") {
        return format!("→ {}", gist(response));
    }
    if decision.tool.is_none() || payload.as_object().is_none() {
        let mut main = ["prompt", "source", "input", "messages"].into_iter();
        return gist(main.find_map(|name| payload.get(name)).unwrap_or(payload));
    }
    let args = payload.get("args").and_then(Value::as_object);
    let mut args = args.cloned().unwrap_or_default();
    let Some(command) = args.remove("command") else {
        return pairs(&args);
    };
    // An agent's own account of a command is no evidence of what it does.
    args.remove("description");
    format!("{} {}", gist(&command), pairs(&args))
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
    let room = if members.len() > 1 {
        VALUE_CHARS
    } else {
        SUMMARY_CHARS
    };
    let pair = |(name, value): (&String, &Value)| {
        format!(
            "{}={}",
            name.trim_start_matches("args."),
            cut(&plain(value), room)
        )
    };
    members.iter().map(pair).collect::<Vec<_>>().join(" ")
}

fn cut(text: &str, chars: usize) -> String {
    match text.chars().nth(chars) {
        None => text.into(),
        Some(_) => text.chars().take(chars - 1).chain(['…']).collect(),
    }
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
    let text = cut(&masked_text(text.trim()), 2 * SUMMARY_CHARS);
    let line = text
        .replace("\r\n", "\n")
        .replace('\n', " ⏎ ")
        .replace('\t', " ");
    cut(&printable(&line), SUMMARY_CHARS)
}
