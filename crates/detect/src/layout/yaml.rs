//! Blocks of YAML: a scalar under its name, and the data of a Kubernetes Secret.

use std::ops::Range;

use super::{Line, trimmed};
use crate::text::{Text, is_alnum, is_gap};
use crate::{Kind, encoded, secret};

const MAX_KEY: usize = 253;
const PADDING: [char; 5] = [' ', '\t', '"', '\'', ','];

#[derive(Clone, Default)]
pub(super) struct Yaml {
    /// The Kubernetes object that is being read, and the indentation of its keys.
    object: Option<(Object, usize)>,
    /// The block that is being read, and the indentation of its key.
    block: Option<(Block, usize)>,
    /// The value of `name` on the line before, which labels a `value` on this one.
    name: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Object {
    Secret,
    /// `kubectl` sorts keys, so it prints `data` before `kind`.
    KindToCome,
    Other,
}

#[derive(Clone)]
enum Block {
    /// A scalar with this name. Its first line decides what it is.
    Named(String),
    /// The rest of a scalar of this kind.
    Sensitive(Kind),
    /// An object's `data`, with the indentation of its entries once that is known.
    Data(Object, Option<usize>),
}

impl Yaml {
    pub(super) fn is_open(&self) -> bool {
        self.block.is_some()
    }

    pub(super) fn read(&mut self, line: &mut Line<'_>) {
        let text = line.text;
        let indent = Text(text).skip(0, |byte| byte == b' ');
        if indent == text.len() {
            return;
        }
        if let Some((block, outer)) = self.block.take().filter(|&(_, outer)| indent > outer) {
            self.block = block.read(line, indent).map(|block| (block, outer));
            return;
        }
        let is_item = text[indent..].starts_with("- ");
        self.object
            .take_if(|&mut (_, keys)| indent < keys || text.starts_with("---"));
        let indent = indent + 2 * usize::from(is_item);
        let Some((key, value)) = entry(text, indent) else {
            return;
        };
        let written = &text[value.clone()];
        let here = self.object.filter(|&(_, keys)| keys == indent);
        let is_in_secret = matches!(self.object, Some((Object::Secret, _)));
        match (key, here) {
            // A reference to another object, as in a Secret's metadata.
            ("kind" | "apiVersion", None) if is_in_secret => {}
            ("kind", _) if written == "Secret" => self.object = Some((Object::Secret, indent)),
            ("kind", _) => self.object = Some((Object::Other, indent)),
            ("apiVersion", None) if written == "v1" => {
                self.object = Some((Object::KindToCome, indent));
            }
            ("data" | "stringData", Some((object, _))) if object != Object::Other => {
                let object = if key == "data" {
                    object
                } else {
                    Object::Secret
                };
                self.block = Some((Block::Data(object, None), indent));
                if written.starts_with('{') {
                    read_inline_data(line, object, value.start + 1);
                }
            }
            // `kubectl apply` copies the whole Secret into this annotation.
            ("kubectl.kubernetes.io/last-applied-configuration", _) if is_in_secret => {
                self.block = Some((Block::Sensitive(Kind::Secret), indent));
            }
            _ if opens_scalar(written) => {
                let key = if key == "value" { &self.name } else { key };
                self.block = Some((Block::Named(key.to_owned()), indent));
            }
            _ => {}
        }
        self.name.clear();
        if matches!(key, "name" | "key") && written.len() <= MAX_KEY {
            self.name.push_str(written);
        }
    }
}

impl Block {
    /// Searches a line of the block, and returns what is known about the lines after it.
    fn read(self, line: &mut Line<'_>, indent: usize) -> Option<Self> {
        let whole = indent..line.text.trim_end().len().max(indent);
        match self {
            Self::Named(key) => line.search(&key, whole, line.kinds).map(Self::Sensitive),
            Self::Sensitive(kind) => {
                if !secret::is_stand_in(&line.text[whole.clone()]) {
                    line.report(kind, whole);
                }
                Some(self)
            }
            Self::Data(object, Some(entries)) if indent > entries => {
                report_data(line, object, whole);
                Some(self)
            }
            Self::Data(object, _) => {
                let Some((_, value)) = entry(line.text, indent) else {
                    return Some(self);
                };
                report_data(line, object, value);
                Some(Self::Data(object, Some(indent)))
            }
        }
    }
}

/// Reads `data: {user: …, password: …}` from just after its brace.
fn read_inline_data(line: &mut Line<'_>, object: Object, mut at: usize) {
    let text = line.text;
    for member in text[at..].split([',', '}']) {
        if let Some(colon) = member.find(':') {
            let value = trimmed(text, at + colon + 1..at + member.len(), &PADDING);
            report_data(line, object, value);
        }
        at += member.len() + 1;
    }
}

fn report_data(line: &mut Line<'_>, object: Object, value: Range<usize>) {
    let written = &line.text[value.clone()];
    // A Secret's data is always base64, and a ConfigMap's seldom is.
    let is_secret = object == Object::Secret || encoded::is_encoded(written.as_bytes());
    if is_secret && !opens_scalar(written) && !secret::is_stand_in(written) {
        line.report(Kind::Secret, value);
    }
}

/// The key at `at` and the place of its value, without quotes or a comment.
fn entry(line: &str, at: usize) -> Option<(&str, Range<usize>)> {
    let text = Text(line);
    let colon = text.skip_up_to(at, MAX_KEY, |byte| {
        is_alnum(byte) || matches!(byte, b'_' | b'-' | b'.' | b'/' | b'"' | b'\'')
    });
    if text.at(colon) != b':' || !is_gap(text.at(colon + 1)) {
        return None;
    }
    let is_quoted = line[colon + 1..].trim_start().starts_with(['"', '\'']);
    let comment = line[colon..].find(" #").filter(|_| !is_quoted);
    let end = comment.map_or(line.len(), |offset| colon + offset);
    Some((
        line[at..colon].trim_matches(PADDING),
        trimmed(line, colon + 1..end, &PADDING),
    ))
}

/// Whether `value` is `|`, `>-` or another header of a block scalar.
fn opens_scalar(value: &str) -> bool {
    value.len() <= 3 && value.starts_with(['|', '>'])
}
