//! Judging what is new in a conversation, and masking the rest as it was masked before.
//!
//! A new prompt is a `PROMPT_SUBMIT` and a new tool result is its tool's post phase. Then all that is
//! new, as those Decisions left it, is the `LLM_CALL`. Only a request that is allowed is remembered.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use canon_hash::{Map, Value, json};
use diagnostic::Error;
use engine::Group;
use llm_wire::{Author, Call, Part, Request};
use verdict::{BehaviorKind, Decision, Outcome, Phase};

use super::admit::Judge;
use super::errors;
use super::memory::{self, Judged, Key, Stored};
use crate::problem::Problem;

/// How Claude Code starts text in the user's turn that a file, a task or a model wrote.
const RELAYED: [&str; 3] = [
    "<system-reminder>",
    "<task-notification>",
    "This session is being continued from a previous conversation",
];

pub(super) struct Conversation<'a> {
    pub(super) judge: &'a Judge,
    /// The stored replies that it refers to.
    pub(super) earlier: &'a [Arc<Stored>],
    /// Whether its prompts are not a user's own words.
    pub(super) is_relayed: bool,
}

pub(super) struct Admitted {
    /// On the `LLM_CALL`.
    pub(super) decision: Decision,
    /// The receipt ids of that and of the Decisions before it.
    pub(super) decisions: Vec<String>,
    /// The values that the client sent, by the placeholders that the provider gets.
    pub(super) values: BTreeMap<String, String>,
}

/// A part on its way through the policy.
struct Entry<'a> {
    part: Part<'a>,
    key: Key,
    /// The call that it is the result of.
    call: Option<Call>,
    /// Whether it comes after the model's last turn.
    is_latest: bool,
    /// What became of it, if that is settled.
    judged: Option<Arc<Judged>>,
    /// What the client sent, if the `LLM_CALL` holds it.
    sent: Option<Value>,
}

impl<'a> Conversation<'a> {
    /// Judges `request`, and changes it as the policy demands.
    pub(super) fn judge(&self, request: &mut Request) -> Result<Admitted, Problem> {
        let payload = json!({"model": request.model(), "tools": request.tools(), "sampling": request.settings()});
        let model = request.model().to_owned();
        let mut entries = self.entries(&model, request.parts().map_err(errors::unreadable)?)?;
        let mut decisions = Vec::new();
        let decision = self.judge.together(|group| {
            for entry in entries.iter_mut().filter(|it| it.judged.is_none()) {
                self.judge_alone(entry, group, &mut decisions)?;
            }
            let behavior = self.judge.behavior(
                BehaviorKind::LlmCall,
                Phase::Pre,
                with_parts(payload, &mut entries),
                None,
            )?;
            self.judge.govern(group, &behavior, &mut decisions)
        })?;
        let gateway = &self.judge.gateway;
        let allowed =
            (decision.payload()).ok_or_else(|| gateway.refusal("this request", &decision))?;
        write_parts(allowed, &mut entries)?;
        self.mask_shown(&mut entries)?;
        let values = self.remember(&mut entries)?;

        request.set_model(allowed["model"].as_str().unwrap_or_default());
        request.set_settings(allowed["sampling"].as_object().unwrap_or(&Map::new()));
        let shown = allowed["tools"].as_array().into_iter().flatten();
        let shown: BTreeSet<_> = shown.filter_map(Value::as_str).collect();
        request.keep_tools(|name| shown.contains(name));
        Ok(Admitted {
            decision,
            decisions,
            values,
        })
    }

    /// Looks each part up, and gives those that are known what became of them.
    fn entries<'p>(&self, model: &str, parts: Vec<Part<'p>>) -> Result<Vec<Entry<'p>>, Problem> {
        let Judge {
            gateway,
            policy,
            agent,
            session,
            ..
        } = self.judge;
        let scope = memory::key([agent, session, policy.hash(), model].map(str::as_bytes));
        let is_input = |part: &Part<'_>| matches!(part.author, Author::User | Author::Tool(_));
        let is_models = |part: &Part<'_>| matches!(part.author, Author::Model | Author::Call(_));
        let last_input = parts.iter().rposition(is_input).unwrap_or_default();
        let last_turn = parts.iter().take(last_input).rposition(is_models);
        let stored = self.earlier.iter().flat_map(|reply| &reply.calls);
        let mut calls: HashMap<String, Call> =
            stored.map(|it| (it.id.clone(), it.clone())).collect();

        let shows_all = policy.reads_conversation();
        let mut entries = Vec::with_capacity(parts.len());
        for (place, mut part) in parts.into_iter().enumerate() {
            let call = match &part.author {
                Author::Call(call) => calls.insert(call.id.clone(), call.clone()).and(None),
                Author::Tool(id) => Some(calls.get(id).cloned().ok_or_else(|| {
                    Error::invalid(
                        "unknown_tool_call",
                        "a tool's result answers no earlier call",
                    )
                    .with_fix("keep each tool call in the conversation for as long as its result")
                })?),
                _ => None,
            };
            let key = key(&scope, call.as_ref(), &mut part);
            let is_latest = is_input(&part) && Some(place) > last_turn;
            let judged = gateway
                .memory
                .parts
                .get(&key)
                .filter(|judged| match **judged {
                    // A host keeps a refused prompt, and sends it again before the user's next.
                    Judged::Withheld(_) if part.author == Author::User => place < last_input,
                    // The same words after another turn of the model's are another prompt.
                    _ => !is_latest,
                });
            let is_withheld = matches!(judged.as_deref(), Some(Judged::Withheld(_)));
            let is_shown = judged.is_none() || (shows_all && !is_withheld);
            let sent = is_shown.then(|| part.read());
            match judged.as_deref() {
                Some(Judged::Changed { to, .. }) => part.write(to.clone()),
                Some(Judged::Withheld(notice)) => part.withhold(notice),
                Some(Judged::Unchanged) | None => {}
            }
            entries.push(Entry {
                part,
                key,
                call,
                is_latest,
                judged,
                sent,
            });
        }
        Ok(entries)
    }

    /// Judges a prompt or a tool's result as it would be judged anywhere else.
    fn judge_alone(
        &self,
        entry: &mut Entry<'_>,
        group: &mut Group<'a>,
        decisions: &mut Vec<String>,
    ) -> Result<(), Problem> {
        let (gateway, content) = (&self.judge.gateway, entry.part.read());
        let (kind, what, member, mut payload) = match (&entry.part.author, &entry.call) {
            (Author::User, _) => {
                let text = content.as_str().unwrap_or_default().trim_start();
                let is_relayed = self.is_relayed || RELAYED.iter().any(|it| text.starts_with(it));
                let payload = is_relayed.then(|| Map::from([("relayed", true.into())]));
                (
                    BehaviorKind::PromptSubmit,
                    "this prompt",
                    "prompt",
                    payload.unwrap_or_default(),
                )
            }
            (_, Some(call)) => {
                let payload = tool_payload(call, call.args().unwrap_or_default());
                (
                    BehaviorKind::ToolCall,
                    "the result of this call",
                    "response",
                    payload,
                )
            }
            _ => return Ok(()),
        };
        payload.insert(member.into(), content);
        let phase = if entry.call.is_some() {
            Phase::Post
        } else {
            Phase::Pre
        };
        let behavior = self
            .judge
            .behavior(kind, phase, payload.into(), entry.call.as_ref())?;
        let decision = self.judge.govern(group, &behavior, decisions)?;
        if let Some(allowed) = decision.payload() {
            entry.part.write(allowed[member].clone());
            return Ok(());
        }
        if decision.outcome() == Outcome::Escalate {
            return Err(gateway.refusal(what, &decision));
        }
        let notice = gateway.notice(what, &decision);
        entry.part.withhold(&notice);
        let (bytes, withheld) = (notice.len(), Arc::new(Judged::Withheld(notice)));
        gateway
            .memory
            .parts
            .insert(entry.key, Arc::clone(&withheld), bytes);
        (entry.judged, entry.sent) = (Some(withheld), None);
        match entry.is_latest && entry.part.author == Author::User {
            true => Err(gateway.refusal(what, &decision)),
            false => Ok(()),
        }
    }

    /// Masks the values that this session's replies have shown. A client sends a reply's text back
    /// as a summary or a subagent's result, without the message that first gave the value away.
    fn mask_shown(&self, entries: &mut [Entry<'_>]) -> Result<(), Problem> {
        let (judge, gateway) = (self.judge, &self.judge.gateway);
        let Some(shown) = gateway.memory.shown.get(&judge.session_key()) else {
            return Ok(());
        };
        let values =
            (gateway.state.engine).placeholder_values(&judge.agent, &judge.session, &shown)?;
        // Arguments must stay JSON, and the policy masks what it restored in them.
        let is_prose = |it: &Entry<'_>| !matches!(it.part.author, Author::Call(_));
        for entry in entries
            .iter_mut()
            .filter(|it| it.sent.is_some() && is_prose(it))
        {
            for value in entry.part.values() {
                if let Value::String(text) = value {
                    *text = mask_again(std::mem::take(text), &values);
                }
            }
        }
        Ok(())
    }

    /// Remembers what became of the new parts. Returns the values of the client's placeholders.
    fn remember(&self, entries: &mut [Entry<'_>]) -> Result<BTreeMap<String, String>, Problem> {
        let Judge {
            gateway,
            agent,
            session,
            ..
        } = self.judge;
        let stored = self.earlier.iter().flat_map(|reply| &reply.placeholders);
        let mut placeholders: BTreeSet<String> = stored.cloned().collect();
        for entry in entries.iter_mut() {
            match (&entry.sent, entry.judged.as_deref()) {
                (Some(sent), _) => placeholders.extend(added(sent, &entry.part.read())),
                (
                    _,
                    Some(Judged::Changed {
                        placeholders: own, ..
                    }),
                ) => {
                    placeholders.extend(own.iter().cloned());
                }
                _ => {}
            }
        }
        let values = (gateway.state.engine).placeholder_values(agent, session, &placeholders)?;
        for entry in entries {
            let Some(sent) = &entry.sent else { continue };
            // The client was given these values in this text, where no detector may find them.
            if let (Author::Model, Value::String(text)) =
                (entry.part.author.clone(), entry.part.read())
            {
                entry.part.write(mask_again(text, &values).into());
            }
            let (judged, bytes) = match entry.part.read() {
                same if same == *sent => (Judged::Unchanged, 0),
                to => {
                    let (placeholders, bytes) = (added(sent, &to), text(&to).len());
                    (Judged::Changed { to, placeholders }, bytes)
                }
            };
            gateway
                .memory
                .parts
                .insert(entry.key, Arc::new(judged), bytes);
        }
        Ok(values)
    }
}

/// The payload of a `TOOL_CALL`.
pub(super) fn tool_payload(call: &Call, args: Map) -> Map {
    let mut payload = Map::from([("tool", call.tool.as_str().into()), ("args", args.into())]);
    payload.extend(call.server.as_ref().map(|it| ("server".into(), it.into())));
    payload
}

fn text(value: &Value) -> Cow<'_, str> {
    value
        .as_str()
        .map_or_else(|| value.to_string().into(), Into::into)
}

fn key(scope: &Key, call: Option<&Call>, part: &mut Part<'_>) -> Key {
    let (list, role) = position(&part.author);
    let (id, tool) = call.map_or(("", ""), |it| (&it.id, &it.tool));
    let values = part.values();
    let texts: Vec<_> = values.iter().map(|value| text(value)).collect();
    let texts = [list, role, id, tool]
        .into_iter()
        .chain(texts.iter().map(|it| &**it));
    memory::key(texts.map(str::as_bytes).chain([&scope[..]]))
}

/// The list of the `LLM_CALL` that a part is in, and for a message its role.
///
/// Arguments and results have the paths that they have in a `TOOL_CALL`, so that a rule's
/// `except = ["args.to", "response.email"]` leaves the same values alone in both.
fn position(author: &Author) -> (&'static str, &'static str) {
    match author {
        Author::System => ("messages", "system"),
        Author::ToolDefinition => ("messages", "tool_definition"),
        Author::User => ("messages", "user"),
        Author::Model => ("messages", "assistant"),
        Author::Call(_) => ("args", ""),
        Author::Tool(_) => ("response", ""),
    }
}

/// `payload`, with the parts that it is to hold.
fn with_parts(mut payload: Value, entries: &mut [Entry<'_>]) -> Value {
    let mut lists = BTreeMap::from([("messages", Vec::new())]);
    for entry in entries.iter_mut().filter(|it| it.sent.is_some()) {
        let (list, item) = match position(&entry.part.author) {
            (list, "") => (list, entry.part.read()),
            (list, role) => (list, json!({"role": role, "content": entry.part.read()})),
        };
        lists.entry(list).or_default().push(item);
    }
    if let Some(members) = payload.as_object_mut() {
        members.extend(
            lists
                .into_iter()
                .map(|(name, list)| (name.into(), list.into())),
        );
    }
    payload
}

/// The reverse of [`with_parts`].
fn write_parts(payload: &Value, entries: &mut [Entry<'_>]) -> Result<(), Error> {
    let mut lists = BTreeMap::new();
    for entry in entries.iter_mut().filter(|it| it.sent.is_some()) {
        let (list, role) = position(&entry.part.author);
        let items = || payload[list].as_array().into_iter().flatten();
        let item = lists.entry(list).or_insert_with(items).next();
        let content = item.and_then(|it| {
            if role.is_empty() {
                Some(it)
            } else {
                it.get("content")
            }
        });
        let lost = || Error::unavailable("obligation_failed", "a handler removed a message");
        entry.part.write(content.ok_or_else(lost)?.clone());
    }
    Ok(())
}

/// The placeholders that masking put in. One that the client typed stands for nothing that it sent.
fn added(sent: &Value, masked: &Value) -> Vec<String> {
    if sent == masked {
        return Vec::new();
    }
    let (sent, masked) = (text(sent), text(masked));
    let typed: BTreeSet<&str> = placeholders(&sent).collect();
    let added: BTreeSet<&str> = placeholders(&masked)
        .filter(|it| !typed.contains(it))
        .collect();
    added.into_iter().map(Into::into).collect()
}

pub(super) fn placeholders(text: &str) -> impl Iterator<Item = &str> {
    let tagged = detect::masks(text).filter(|(range, kind)| range.len() > kind.mask().len());
    tagged.filter_map(|(range, _)| text.get(range))
}

/// `text` with each of `values` replaced by its placeholder, longest first. One that could be a
/// part of another word by chance must stand whole.
fn mask_again(mut text: String, values: &BTreeMap<String, String>) -> String {
    let mut values = Vec::from_iter(values);
    values.sort_by_key(|(_, value)| std::cmp::Reverse(value.len()));
    let is_word = |it: char| it.is_ascii_alphanumeric();
    for (placeholder, value) in values {
        let is_distinct = value.len() >= 8 && !value.chars().all(char::is_alphabetic);
        let quoted = Value::from(value).to_string();
        let in_json = quoted.get(1..quoted.len() - 1).unwrap_or(value);
        for spelling in BTreeSet::from([value.as_str(), in_json]) {
            let found = text
                .rmatch_indices(spelling)
                .map(|(at, _)| at..at + spelling.len());
            let whole = found.filter(|at| {
                let (before, after) = (text.get(..at.start), text.get(at.end..));
                let before = before.filter(|it| !it.ends_with("\\n"));
                let is_joined = before.is_some_and(|it| it.ends_with(is_word))
                    || after.is_some_and(|it| it.starts_with(is_word));
                is_distinct || !is_joined
            });
            for range in Vec::from_iter(whole) {
                text.replace_range(range, placeholder);
            }
        }
    }
    text
}
