//! The pieces of a conversation, each of which is judged once.

use canon_hash::Value;

use crate::Call;
use crate::json::Members;

/// Blocks that hold no text, or that the provider signed or encrypted.
const OPAQUE: [&str; 14] = [
    "compaction",
    "computer_screenshot",
    "container_upload",
    "file",
    "image",
    "image_url",
    "input_audio",
    "input_file",
    "input_image",
    "reasoning",
    "redacted_thinking",
    "server_tool_use",
    "thinking",
    "tool_reference",
];

/// The members in which such a block describes its file.
const LABELS: [&str; 3] = ["context", "filename", "title"];
const TEXTS: [&str; 3] = ["text", "input_text", "output_text"];

/// One piece of a conversation, in place in its request.
pub struct Part<'a> {
    /// Who wrote it.
    pub author: Author,
    content: &'a mut Value,
    /// Whether it is a speaker's name, in which providers refuse a mask's brackets.
    is_name: bool,
}

/// Who wrote a [`Part`].
#[derive(Clone, Debug, PartialEq)]
pub enum Author {
    /// The client's developer: instructions, or whatever else is not one of the others.
    System,
    /// The same, for the definition of a tool.
    ToolDefinition,
    /// The user.
    User,
    /// The model, in an earlier turn.
    Model,
    /// The model, as the arguments of this call.
    Call(Call),
    /// A tool, as the result of the call with this id.
    Tool(String),
}

impl<'a> Part<'a> {
    pub(crate) fn new(author: Author, content: &'a mut Value) -> Self {
        Self {
            author,
            content,
            is_name: false,
        }
    }

    pub(crate) fn name(content: &'a mut Value) -> Self {
        Self {
            author: Author::System,
            content,
            is_name: true,
        }
    }

    /// Adds a part for each text of a message's `content`, which is a string or a list of blocks.
    pub(crate) fn add_texts(author: &Author, content: &'a mut Value, parts: &mut Vec<Self>) {
        let is_prompt = content.as_str().is_some() || TEXTS.contains(&content.text("type"));
        let own = match author {
            Author::User if !is_prompt => &Author::System,
            author => author,
        };
        match content {
            Value::Array(blocks) => {
                for block in blocks {
                    Self::add_texts(author, block, parts);
                }
            }
            block => parts.extend(
                texts(block)
                    .into_iter()
                    .map(|it| Self::new(own.clone(), it)),
            ),
        }
    }

    /// Its values. Only a tool's result may have several or none: its images are left out.
    pub fn values(&mut self) -> Vec<&mut Value> {
        match self.author {
            Author::Tool(_) => texts(self.content),
            _ => vec![self.content],
        }
    }

    /// Its one value, or else the list of them.
    pub fn read(&mut self) -> Value {
        match &self.values()[..] {
            [only] => (*only).clone(),
            all => all.iter().map(|value| (*value).clone()).collect(),
        }
    }

    /// Puts in a changed form of what [`Part::read`] gave. Anything of another shape takes the
    /// place of the whole part.
    pub fn write(&mut self, changed: Value) {
        let changed = match changed {
            Value::String(name) if self.is_name => name.replace(['<', '>'], "").into(),
            other => other,
        };
        match (&mut self.values()[..], changed) {
            ([only], changed) => **only = changed,
            (all, Value::Array(changed)) if all.len() == changed.len() => {
                (all.iter_mut().zip(changed)).for_each(|(value, changed)| **value = changed);
            }
            (_, changed) => self.withhold(&changed.to_string()),
        }
    }

    /// Replaces all of it, with any images, by `notice`.
    pub fn withhold(&mut self, notice: &str) {
        *self.content = notice.into();
    }
}

fn labels(block: &mut Value) -> Vec<&mut Value> {
    let of_member = block.members_mut().flat_map(|(name, value)| match name {
        "file" => labels(value),
        _ if LABELS.contains(&name) && value.as_str().is_some() => vec![value],
        _ => Vec::new(),
    });
    of_member.collect()
}

/// What can be read in `content`. A block of an unknown type is taken whole.
fn texts(content: &mut Value) -> Vec<&mut Value> {
    let kind = content.text("type");
    let is_encoded = |source: &Value| matches!(source.text("type"), "base64" | "url" | "file");
    let is_hosted = kind.ends_with("_tool_result") || kind == "mcp_tool_use";
    if OPAQUE.contains(&kind) || is_hosted || is_encoded(&content["source"]) {
        return labels(content);
    }
    if TEXTS.contains(&kind) {
        return content.get_mut("text").into_iter().collect();
    }
    match content {
        Value::Null => Vec::new(),
        Value::Array(blocks) => blocks.iter_mut().flat_map(texts).collect(),
        whole => vec![whole],
    }
}
