//! One pass over JSON text, which gives each string and number its label and finds what to mask.
//!
//! A payload and the JSON inside its strings, such as a tool call's `arguments`, take this same
//! pass. The text is edited in place, so layout and numbers stay as they were, and the first of two
//! equal keys cannot hide a finding.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::collections::HashMap;

use super::TooDeep;
use super::edit::{Edit, Names, Replacement, apply};
use super::label::{self, Label};
use super::masker::Masker;
use super::siblings::{self, Siblings};
use super::strings::{Cursor, closing_quote, decode, is_key};

const MAX_DEPTH: usize = 8;

/// It builds no tree, so JSON with more values than a document may have is still read as JSON.
pub(crate) fn is_json(text: &str) -> bool {
    let ends = text.trim_ascii().as_bytes();
    matches!(ends, [b'{', .., b'}'] | [b'[', .., b']'] | [b'"', .., b'"'])
        && canon_hash::canonicalize(text.as_bytes()).is_ok()
}

/// One string, key or number that the walk has searched.
pub(super) struct Scalar<'a> {
    /// The containers around it, outermost first.
    pub(super) path: &'a [Container<'a>],
    pub(super) text: &'a str,
    pub(super) is_key: bool,
    /// The kinds that were looked for.
    pub(super) kinds: detect::Kinds,
    /// What masks it, in offsets of `text`.
    pub(super) edits: &'a [Edit],
}

/// An object or list that is open, and the place reached in it.
#[derive(Default)]
pub(super) struct Container<'a> {
    /// In an object, the key of the member being read.
    pub(super) key: Option<Cow<'a, str>>,
    pub(super) index: usize,
    start: usize,
    label: Label<'a>,
    /// In an object, the label of the member being read.
    member: Label<'a>,
    /// In a list, the item before this one and its index, if it is an option such as `--password`.
    option: Option<(usize, String)>,
    /// In a list's first row, the cells so far, while each could be a column's heading.
    headings: Option<Vec<String>>,
    names: Names,
    /// Each masked key, and where it ends.
    masked: Vec<(String, usize)>,
}

/// The edits that mask `json` and leave it valid. It lies `depth` strings deep in the payload.
pub(super) fn walk<'a>(
    label: Label<'a>,
    json: &'a str,
    depth: usize,
    masker: &mut Masker<'_>,
    visit: &mut dyn FnMut(Scalar<'_>),
) -> Result<Vec<Edit>, TooDeep> {
    if depth > MAX_DEPTH {
        return Err(TooDeep);
    }
    let mut walk = Walk {
        json,
        depth,
        label,
        masker,
        visit,
        open: Vec::new(),
        siblings: OnceCell::new(),
        edits: Vec::new(),
    };
    let mut at = 0;
    while let Some(byte) = json.as_bytes().get(at) {
        match byte {
            b'"' => at = walk.string(at + 1)?,
            b'-' | b'0'..=b'9' => at = walk.number(at) - 1,
            b'{' | b'[' => walk.open(at, *byte == b'['),
            b'}' | b']' => walk.close(),
            b',' => walk
                .open
                .last_mut()
                .into_iter()
                .for_each(|it| it.index += 1),
            _ => {}
        }
        at += 1;
    }
    walk.edits.sort_by_key(|edit| edit.range.start);
    Ok(walk.edits)
}

struct Walk<'a, 'v, 'm> {
    json: &'a str,
    depth: usize,
    /// The label of the whole text.
    label: Label<'a>,
    masker: &'v mut Masker<'m>,
    visit: &'v mut dyn FnMut(Scalar<'_>),
    open: Vec<Container<'a>>,
    /// Read ahead when first needed, as a name may follow its value.
    siblings: OnceCell<HashMap<usize, Siblings>>,
    edits: Vec<Edit>,
}

impl<'a> Walk<'a, '_, '_> {
    /// The label of the value that starts here. A string or number comes with its `text`.
    fn next_label(&mut self, text: Option<&str>) -> Label<'a> {
        let Some(container) = self.open.last_mut() else {
            return self.label.clone();
        };
        if container.key.is_some() {
            return std::mem::take(&mut container.member);
        }
        let index = container.index;
        let option = container.option.take().filter(|(at, _)| at + 1 == index);
        container.option = text.and_then(label::option).map(|name| (index, name));
        match (&mut container.headings, text) {
            (Some(cells), Some(text)) if cells.len() == index && label::is_heading(index, text) => {
                cells.push(text.to_owned());
            }
            (headings, _) => *headings = None,
        }
        (container.label).item(index, option.map(|(_, name)| name), text)
    }

    fn open(&mut self, start: usize, is_list: bool) {
        let label = self.next_label(None);
        let is_first_item = |list: &Container<'_>| list.key.is_none() && list.index == 0;
        let is_first_row = is_list && self.open.last().is_some_and(is_first_item);
        self.open.push(Container {
            start,
            label,
            headings: is_first_row.then(Vec::new),
            ..Container::default()
        });
    }

    fn close(&mut self) {
        let mut closed = self.open.pop().unwrap_or_default();
        for (masked, end) in closed.masked {
            self.edits.push(Edit {
                range: end..end,
                replacement: closed.names.suffix(&masked),
            });
        }
        if let (Some(headings), Some(table)) = (closed.headings, self.open.last_mut()) {
            table.label.assume_columns(headings);
        }
    }

    /// Masks the number at `start`, whole, and returns its end.
    fn number(&mut self, start: usize) -> usize {
        let rest = self.json.get(start..).unwrap_or_default();
        let written = rest
            .split(|it| !matches!(it, '0'..='9' | '-' | '+' | '.' | 'e' | 'E'))
            .next()
            .unwrap_or(rest);
        let label = self.next_label(Some(written));
        if let Some(kind) = label.kind_of_number(written) {
            // In text such as a JSON file, the number would come back as a string.
            let mask = self.masker.mask(kind, (self.depth == 0).then_some(written));
            let edit = |start| Edit {
                range: start..start + written.len(),
                replacement: Replacement::Quoted(mask, 0),
            };
            self.report(&label, written, false, &[edit(0)]);
            self.edits.push(edit(start));
        }
        start + written.len()
    }

    /// Masks the string whose text starts at `start`, and returns the offset of its closing quote.
    fn string(&mut self, start: usize) -> Result<usize, TooDeep> {
        let end = closing_quote(self.json, start);
        let text = decode(self.json, start..end);
        let is_key = is_key(self.json, end);
        let label = match self.open.last().filter(|_| is_key) {
            Some(object) => object.label.of_key(),
            None => self.next_label(Some(&text)),
        };
        let edits = if label.kinds().is_empty() {
            Vec::new()
        } else if is_json(&text) && !label.is_secret() {
            walk(
                label.clone(),
                &text,
                self.depth + 1,
                self.masker,
                &mut |_| (),
            )?
        } else {
            self.masker.edits(&label, &text, self.depth)
        };
        if is_key && let Some(object) = self.open.last_mut() {
            object.names.reserve(&text);
            let masked = apply(&text, &edits);
            object.masked.extend(masked.map(|masked| (masked, end)));
            let siblings = Siblings::bear_on(&text)
                .then(|| self.siblings.get_or_init(|| siblings::read(self.json)))
                .and_then(|all| all.get(&object.start));
            object.member = object.label.member(text.clone(), siblings);
            object.key = Some(text.clone());
        }
        self.report(&label, &text, is_key, &edits);
        let mut cursor = Cursor::new(self.json, start);
        self.edits.extend(edits.into_iter().map(|edit| Edit {
            range: cursor.seek(edit.range.start)..cursor.seek(edit.range.end),
            replacement: edit.replacement.escaped(),
        }));
        Ok(end)
    }

    fn report(&mut self, label: &Label<'_>, text: &str, is_key: bool, edits: &[Edit]) {
        (self.visit)(Scalar {
            path: &self.open,
            text,
            is_key,
            kinds: label.kinds(),
            edits,
        });
    }
}
