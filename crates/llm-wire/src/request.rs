//! A request, and what the three APIs' requests have in common.

use canon_hash::{Map, Value, json};

use crate::json::Members;
use crate::{Api, Author, Error, Part, responses};

/// The members that offer tools. `functions` is the older one of Chat Completions.
const TOOL_LISTS: [&str; 2] = ["tools", "functions"];

/// A request to a model. It displays as the JSON to send.
#[derive(Debug)]
pub struct Request {
    api: Api,
    body: Value,
    /// Whether the provider was asked for a count of tokens that the client does not expect.
    pub(crate) hides_usage: bool,
}

impl Request {
    /// Reads a request's body.
    ///
    /// # Errors
    /// It is not a JSON object with a `model`, or it depends on messages that it does not hold.
    pub fn parse(api: Api, body: &[u8]) -> Result<Self, Error> {
        let body = canon_hash::parse_strict(body)?;
        if body.text("model").is_empty() {
            return Err(Error::Malformed("the request names no `model`"));
        }
        if api == Api::Responses {
            responses::check_is_whole(&body)?;
        }
        Ok(Self {
            api,
            body,
            hides_usage: false,
        })
    }

    /// The API that it is in.
    pub fn api(&self) -> Api {
        self.api
    }

    /// The whole body.
    pub fn body(&self) -> &Value {
        &self.body
    }

    /// The model that it asks for.
    pub fn model(&self) -> &str {
        self.body.text("model")
    }

    /// Asks for another model.
    pub fn set_model(&mut self, model: &str) {
        self.body.set("model", model);
    }

    /// The tools' definitions, the instructions and the conversation, in that order.
    ///
    /// # Errors
    /// A message is not in the API's form.
    pub fn parts(&mut self) -> Result<Vec<Part<'_>>, Error> {
        let dialect = self.api.dialect();
        let order = [&TOOL_LISTS, dialect.conversation()].concat();
        let place = |name| order.iter().position(|known| *known == name);
        let mut members: Vec<_> = (self.body.members_mut())
            .filter_map(|(name, value)| Some((place(name)?, value)))
            .collect();
        members.sort_by_key(|(place, _)| *place);
        let mut parts = Vec::new();
        for (place, member) in members {
            if place < TOOL_LISTS.len() {
                let tools = member.as_array_mut().into_iter().flatten();
                parts.extend(tools.map(|tool| Part::new(Author::ToolDefinition, tool)));
            } else if place + 1 < order.len() {
                Part::add_texts(&Author::System, member, &mut parts);
            } else if let Value::Array(messages) = member {
                for message in messages {
                    if message.as_object().is_none() {
                        return Err(Error::Malformed("a message is not an object"));
                    }
                    dialect.parts(message, &mut parts)?;
                }
            } else {
                Part::add_texts(&Author::User, member, &mut parts);
            }
        }
        Ok(parts)
    }

    /// Every member but the model, the tools and the conversation.
    pub fn settings(&self) -> Map {
        let others = [
            &["model"][..],
            &TOOL_LISTS,
            self.api.dialect().conversation(),
        ]
        .concat();
        let members = self.body.as_object().into_iter().flatten();
        let settings = members.filter(|(name, _)| !others.contains(&name.as_str()));
        settings.map(|(name, it)| (name, it.clone())).collect()
    }

    /// Replaces the [`Request::settings`].
    pub fn set_settings(&mut self, settings: &Map) {
        for name in self.settings().keys() {
            if !settings.contains_key(name) {
                self.body.remove(name);
            }
        }
        for (name, value) in settings {
            self.body.set(name, value.clone());
        }
    }

    /// The names of the tools on offer.
    pub fn tools(&mut self) -> Vec<String> {
        let mut names = Vec::new();
        self.keep_tools(|name| {
            names.push(name.to_owned());
            true
        });
        names
    }

    /// Removes each tool that is not `shown`.
    pub fn keep_tools(&mut self, mut shown: impl FnMut(&str) -> bool) {
        for item in self.body.items_mut("input") {
            if let Some(Value::Array(tools)) = item.get_mut("tools") {
                keep(tools, "", &mut shown);
            }
        }
        for (list, choice) in TOOL_LISTS.into_iter().zip(["tool_choice", "function_call"]) {
            if let Some(Value::Array(tools)) = self.body.get_mut(list)
                && !tools.is_empty()
            {
                keep(tools, "", &mut shown);
                if tools.is_empty() {
                    // Providers refuse an empty list, and these settings without a list.
                    for member in [list, choice, "parallel_tool_calls"] {
                        self.body.remove(member);
                    }
                }
            }
        }
    }

    /// The client's own name for its user, if it gives one.
    pub fn user(&self) -> &str {
        let body = &self.body;
        let names = [
            &body["safety_identifier"],
            &body["user"],
            &body["metadata"]["user_id"],
        ];
        names
            .into_iter()
            .find_map(Value::as_str)
            .unwrap_or_default()
    }

    /// Has a Chat Completions stream end with its count of tokens, as the other APIs' always do.
    pub fn ask_for_usage(&mut self) {
        let mut options = self.body["stream_options"].clone();
        if self.api != Api::Chat || self.body["stream"] != true || options["include_usage"] == true
        {
            return;
        }
        if options.is_null() {
            options = json!({});
        }
        options.set("include_usage", true);
        self.body.set("stream_options", options);
        self.hides_usage = true;
    }

    /// Whether the provider will keep the reply, so that a later request can refer to it.
    pub fn is_stored(&self) -> bool {
        self.api == Api::Responses && self.body["store"] != false
    }

    /// The id of the stored reply that this request continues.
    pub fn previous_reply(&self) -> Option<&str> {
        self.body["previous_response_id"].as_str()
    }

    /// The ids of the stored items that stand in its conversation.
    pub fn references(&self) -> impl Iterator<Item = &str> {
        let items = self.body.items("input").iter();
        items.filter_map(responses::reference)
    }

    /// Starts the input with results, as [`Reply::owed`](crate::Reply::owed) gave them.
    pub fn prepend(&mut self, results: &[Value]) {
        if !results.is_empty() {
            let input = match &self.body["input"] {
                Value::String(text) => vec![json!({"role": "user", "content": text})],
                _ => self.body.items("input").to_vec(),
            };
            self.body.set("input", [results, &input].concat());
        }
    }

    /// Whether the reply's text will be JSON.
    pub(crate) fn wants_json(&self) -> bool {
        let body = &self.body;
        let formats = [
            &body["response_format"],
            &body["text"]["format"],
            &body["output_config"]["format"],
            &body["output_format"],
        ];
        formats.iter().any(|it| it.text("type").starts_with("json"))
    }

    /// Whether the reply will list its text a second time, token by token.
    pub(crate) fn wants_tokens(&self) -> bool {
        let is_tokens = |it: &Value| it.as_str().is_some_and(|it| it.ends_with("logprobs"));
        self.body["logprobs"] == true
            || self.body["top_logprobs"].as_u64() > Some(0)
            || self.body.items("include").iter().any(is_tokens)
    }
}

/// A namespace is a list of tools, and goes when its last one does.
fn keep(tools: &mut Vec<Value>, namespace: &str, shown: &mut dyn FnMut(&str) -> bool) {
    tools.retain_mut(|tool| {
        let kind = tool.text("type");
        let name = [
            &tool["name"],
            &tool[kind]["name"],
            &tool["function"]["name"],
        ];
        let name = name.into_iter().find_map(Value::as_str).unwrap_or(kind);
        let name = responses::tool_name(namespace, name);
        match tool.get_mut("tools") {
            Some(Value::Array(inner)) if !inner.is_empty() => {
                keep(inner, &name, shown);
                !inner.is_empty()
            }
            _ => shown(&name),
        }
    });
}
