//! Values whose label is many lines away: in a table's heading, in the columns of an `INSERT`, or
//! above a block of YAML.
//!
//! The other detectors look a few words back. These read the text line by line and remember the
//! label, so a stream can use them without keeping the lines in between.

mod insert;
mod table;
mod yaml;

use std::ops::Range;

use crate::text::{Text, is_digit, words};
use crate::{Kind, Kinds, Span, cue, person, scan, secret};
use insert::Inserts;
use table::Tables;
use yaml::Yaml;

pub(crate) use insert::opens_insert;

/// What the lines read so far say about the next.
#[derive(Clone, Default)]
pub(crate) struct Layout {
    tables: Tables,
    inserts: Inserts,
    yaml: Yaml,
    is_numbered: bool,
}

/// One line without its line break, and the place to report what it holds.
struct Line<'a> {
    text: &'a str,
    offset: usize,
    kinds: Kinds,
    spans: &'a mut Vec<Span>,
}

pub(crate) fn find(text: &str, kinds: Kinds, spans: &mut Vec<Span>) {
    let mut layout = Layout::default();
    let mut start = 0;
    for end in memchr::memchr_iter(b'\n', text.as_bytes()) {
        layout.read(&text[start..=end], start, kinds, spans);
        start = end + 1;
    }
    layout.read(&text[start..], start, kinds, spans);
}

impl Layout {
    /// Reads the next line, which starts at `offset`, and adds its findings to `spans`.
    pub(crate) fn read(&mut self, line: &str, offset: usize, kinds: Kinds, spans: &mut Vec<Span>) {
        let mut text = line.trim_start_matches('\u{feff}');
        // Under a heading that had no line number, a number and a tab are the row's first cell.
        if self.is_numbered || !self.tables.is_tab_separated() {
            let rest = after_line_number(text);
            self.is_numbered = rest.is_some();
            text = rest.unwrap_or(text);
        }
        let is_last = !line.ends_with('\n');
        let mut line = Line {
            offset: offset + line.len() - text.len(),
            text: &text[..Text(text)
                .skip_back(text.len(), text.len(), |byte| matches!(byte, b'\r' | b'\n'))],
            kinds,
            spans,
        };
        self.tables.read(&mut line, is_last);
        self.inserts.read(&mut line);
        self.yaml.read(&mut line);
        if kinds.contains(Kind::Secret)
            && let Some(password) = secret::in_pgpass(line.text)
        {
            line.report(Kind::Secret, password);
        }
    }

    /// Whether the next line may hold a value that only the layout reveals.
    pub(crate) fn is_open(&self) -> bool {
        self.tables.is_open() || self.inserts.is_open() || self.yaml.is_open()
    }
}

/// What follows the number that `cat -n` and the file tools of agents put before each line.
fn after_line_number(line: &str) -> Option<&str> {
    let digits = Text(line).skip_up_to(0, 8, |byte| byte == b' ');
    let end = Text(line).skip_up_to(digits, 8, is_digit);
    (end > digits).then(|| line[end..].strip_prefix(['\t', '→']))?
}

impl Line<'_> {
    fn report(&mut self, kind: Kind, range: Range<usize>) {
        if self.kinds.contains(kind) && !range.is_empty() {
            self.spans.push(Span {
                kind,
                start: self.offset + range.start,
                end: self.offset + range.end,
            });
        }
    }

    /// Searches a part of the line as the value of a field named `key`. Returns the kind of a
    /// finding that covers all of it.
    fn search(&mut self, key: &str, range: Range<usize>, kinds: Kinds) -> Option<Kind> {
        let mut whole = None;
        for span in scan::nearby(key, &self.text[range.clone()], kinds) {
            self.report(span.kind, range.start + span.start..range.start + span.end);
            whole = (span.end - span.start == range.len()).then_some(span.kind);
        }
        whole
    }
}

/// Whether a heading says that its column holds one of `kinds`.
fn is_telling(heading: &str, kinds: Kinds) -> bool {
    !heading.is_empty()
        && !heading.contains(": ")
        && words(heading.as_bytes()).nth(6).is_none()
        && (cue::names_a_number(heading)
            || (kinds.contains(Kind::Secret) && secret::is_named(heading))
            || (kinds.intersects(Kinds::BY_FIELD) && person::is_named(heading)))
 // In "phone 2025550143" the label has its value already.
 && scan::nearby("", heading, kinds).is_empty()
}

/// `range` without the `padding` characters at its ends.
fn trimmed(text: &str, range: Range<usize>, padding: &[char]) -> Range<usize> {
    let rest = text[range.clone()].trim_start_matches(padding);
    let start = range.end - rest.len();
    start..start + rest.trim_end_matches(padding).len()
}
