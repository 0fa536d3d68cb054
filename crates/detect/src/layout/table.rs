//! Columns under a heading: CSV, TSV, Markdown, and what database clients print.

use std::ops::Range;

use super::{Line, is_telling, trimmed};
use crate::text::{Text, is_alnum, is_one_of, words};
use crate::{Kind, Kinds, cue};

/// The longest heading of a column that is not in quotes.
const MAX_HEADING: usize = 64;
/// The longest heading of a table of one column: shorter than a line of wrapped base64.
const MAX_LONE_HEADING: usize = 30;
/// A line this long is a row whatever its cells, because a stream reads it before it has ended.
const LONG_ROW: usize = 32 * 1024;
/// The most lines in a quoted cell, so that a stray quote does not hide the rows after it.
const MAX_CELL_LINES: usize = 16;
const BARS: [char; 3] = ['|', '│', '┃'];
const PADDING: [char; 4] = [' ', '\t', '`', '"'];

/// Follows a text from one table to the next.
#[derive(Clone, Default)]
pub(super) struct Tables {
    current: Option<Table>,
    /// The line before, because a heading never stands under a row.
    previous: String,
}

/// A table in which some heading announces a sensitive value.
#[derive(Clone)]
struct Table {
    delimiter: Delimiter,
    /// The heading of each column, if it announces one.
    columns: Vec<Option<String>>,
    /// Markdown and database clients draw a line under the heading. Code with bars in it does not.
    needs_rule: bool,
    /// Whether the line before was a row. Only then may a row have more or fewer cells.
    follows_row: bool,
    /// The column of a quoted cell that runs on into the next line, and its lines so far.
    unclosed: Option<(usize, usize)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Delimiter {
    /// A comma, semicolon or tab, with cells quoted as in CSV.
    Byte(u8),
    Bar,
    /// Two or more spaces. A heading with no delimiter at all counts as this.
    Spaces,
}

struct Cell {
    range: Range<usize>,
    is_quoted: bool,
    is_unclosed: bool,
}

impl Tables {
    pub(super) fn read(&mut self, line: &mut Line<'_>, is_last: bool) {
        let after_blank = self.previous.is_empty();
        let is_new_heading = self
            .current
            .as_ref()
            .is_some_and(|table| table.yields_to(line, after_blank));
        if is_new_heading || !self.current.as_mut().is_some_and(|table| table.read(line)) {
            self.current = None;
            if is_last {
                return;
            }
            self.current = Table::under(line.text, line.kinds).and_then(|table| {
                if table.continues(&self.previous, line.text) {
                    table.only_numbers()
                } else {
                    Some(table)
                }
            });
        }
        self.previous.clear();
        self.previous.push_str(line.text);
    }

    pub(super) fn is_open(&self) -> bool {
        self.current.is_some()
    }

    pub(super) fn is_tab_separated(&self) -> bool {
        self.current
            .as_ref()
            .is_some_and(|table| table.delimiter == Delimiter::Byte(b'\t'))
    }
}

impl Table {
    /// The table that starts if `line` is its heading.
    fn under(line: &str, kinds: Kinds) -> Option<Self> {
        // A heading may end with an abbreviation, as in "Tel.", but not with a sentence or a block.
        let last_word = Text(line).skip_back(line.len().saturating_sub(1), 5, is_alnum)..line.len();
        if line.ends_with(['{', '}']) || (line.ends_with('.') && last_word.len() > 5) {
            return None;
        }
        let delimiter = Delimiter::of(line)?;
        let is_list = delimiter == Delimiter::Byte(b',') && is_spaced(line);
        let mut named = 0;
        for cell in delimiter.cells(line, false) {
            let heading = &line[cell.range];
            if cell.is_unclosed || !(cell.is_quoted || is_heading(heading, is_list)) {
                return None;
            }
            named += usize::from(!heading.is_empty());
        }
        let is_alone = delimiter == Delimiter::Spaces && named == 1;
        let is_word = |byte| is_alnum(byte) || matches!(byte, b'_' | b' ');
        if is_alone && (line.trim().len() > MAX_LONE_HEADING || !line.bytes().all(is_word)) {
            return None;
        }
        // Arguments and imports, wrapped over several lines.
        let is_code = matches!(delimiter, Delimiter::Byte(_))
            && (named < 2
                || (line.starts_with([' ', '\t']) && (is_list || line.ends_with([',', ';'])))
                || (is_list && line.ends_with(',')));
        let column = |cell: Cell| {
            let heading = &line[cell.range];
            is_telling(heading, kinds).then(|| heading.to_owned())
        };
        let announces = |cell: Cell| is_telling(&line[cell.range], kinds);
        (!is_code && delimiter.cells(line, false).any(announces)).then(|| Self {
            delimiter,
            columns: delimiter.cells(line, false).map(column).collect(),
            needs_rule: (delimiter == Delimiter::Bar && line.contains(" |"))
                || (is_alone && line.starts_with(' ')),
            follows_row: false,
            unclosed: None,
        })
    }

    /// Whether the supposed heading is only one more row after `previous`, as in a list of settings.
    fn continues(&self, previous: &str, heading: &str) -> bool {
        let cells = || self.delimiter.cells(previous, false);
        !self.needs_rule
            && is_spaced(previous) == is_spaced(heading)
            && !previous.ends_with(':')
            && cells().count() == self.columns.len()
            && cells().filter(|cell| !cell.range.is_empty()).count() > 1
    }

    /// The table with its columns of numbers alone. They are safe to search under a doubtful
    /// heading, because nothing but a number is masked in them.
    fn only_numbers(mut self) -> Option<Self> {
        for column in &mut self.columns {
            column.take_if(|heading| !cue::names_a_number(heading));
        }
        self.columns.iter().any(Option::is_some).then_some(self)
    }

    /// Whether `line` ends this table, and may be the heading of another.
    fn yields_to(&self, line: &Line<'_>, after_blank: bool) -> bool {
        let is_apart = || {
            after_blank
                || (!self.follows_row && Delimiter::of(line.text) != Some(self.delimiter))
                || self.delimiter.cells(line.text, false).count() != self.columns.len()
        };
        let is_heading = || {
            !line
                .text
                .as_bytes()
                .array_windows()
                .any(|pair: &[u8; 2]| pair.iter().all(u8::is_ascii_digit))
                && Self::under(line.text, line.kinds).is_some_and(|table| table.columns.len() > 1)
        };
        let is_csv = matches!(self.delimiter, Delimiter::Byte(_));
        self.unclosed.is_none() && ((after_blank && !is_csv) || (is_apart() && is_heading()))
    }

    /// Searches the cells of a row. Returns whether the table goes on.
    fn read(&mut self, line: &mut Line<'_>) -> bool {
        let text = line.text;
        let unclosed = self.unclosed.take();
        if unclosed.is_none() && !text.contains(char::is_alphanumeric) {
            self.needs_rule &= !text.contains(['-', '=', '─', '━', '═']);
            self.follows_row &= !text.is_empty();
            return true;
        }
        let cells = || self.delimiter.cells(text, unclosed.is_some());
        let (count, runs_on) = cells().fold((0, false), |(n, _), cell| (n + 1, cell.is_unclosed));
        let is_loose = self.delimiter == Delimiter::Spaces;
        let mut column = unclosed.map_or(0, |(column, _)| column);
        let mut skipped = 0;
        let fits = if is_loose {
            // A data frame prints an index, which has no heading.
            skipped = usize::from(count == self.columns.len() + 1 && count > 2);
            count - skipped == self.columns.len()
                && (count > 1 || text.contains(|c: char| c.is_ascii_digit()))
        } else {
            count == self.columns.len()
                || unclosed.is_some()
                || text.len() >= LONG_ROW
                || (runs_on && count < self.columns.len())
                || (count > 1 && (self.follows_row || (count > 2 && !is_spaced(text))))
        };
        if self.needs_rule || !fits {
            return false;
        }
        for cell in cells().skip(skipped) {
            if let Some(Some(heading)) = self.columns.get(column) {
                // Aligned text is often no table, so there a password must not be a plain word.
                let written = &text[cell.range.clone()];
                let may_be_secret = !is_loose
                    || (!written.contains(' ') && written.contains(|c: char| c.is_ascii_digit()));
                let kinds = line.kinds.iter();
                let kinds = kinds.filter(|&kind| may_be_secret || kind != Kind::Secret);
                line.search(heading, cell.range, kinds.collect());
            }
            column += 1;
        }
        let lines = unclosed.filter(|_| count == 1).map_or(1, |(_, n)| n + 1);
        self.unclosed = (runs_on && lines < MAX_CELL_LINES).then(|| (column - 1, lines));
        self.follows_row = true;
        true
    }
}

/// Whether a space follows the first comma, as in prose and code.
fn is_spaced(line: &str) -> bool {
    memchr::memchr(b',', line.as_bytes()).is_some_and(|at| Text(line).at(at + 1) == b' ')
}

/// Whether `cell` could name a column. In a list with spaces after its commas it must not be prose.
fn is_heading(cell: &str, is_list: bool) -> bool {
    let has = |wanted: fn(u8) -> bool| Text(cell).next(0, wanted).is_some();
    let is_prose = || {
        memchr::memchr_iter(b' ', cell.as_bytes()).count() > 3
            || words(cell.as_bytes())
                .any(|word| is_one_of(word, "a an and or the your my then is to for with import"))
    };
    let is_code = || {
        has(|byte| matches!(byte, b'=' | b'{' | b'}' | b'<' | b'"'))
            || cell.starts_with('\'')
            || has(|byte| byte == b'(') != has(|byte| byte == b')')
    };
    !(cell.len() > MAX_HEADING || (is_list && is_prose()) || is_code())
}

impl Delimiter {
    /// The delimiter after the first heading of `line`, if that is short enough to be one.
    fn of(line: &str) -> Option<Self> {
        let head = &line[..line.floor_char_boundary(MAX_HEADING + 8)];
        // Skips the first heading if it is in quotes.
        let start = head.strip_prefix('"').and_then(|rest| rest.find('"'));
        let first = Text(head).next(start.unwrap_or(0), |byte| {
            (byte == b',') | (byte == b';') | (byte == b'\t') | (byte == b'|') | (byte == 0xe2)
        });
        match first.map(|at| (at, Text(head).at(at))) {
            Some((at, _)) if head[at..].starts_with(BARS) => Some(Self::Bar),
            Some((_, byte)) if byte.is_ascii() => Some(Self::Byte(byte)),
            _ if head.len() < line.len()
                && !head.as_bytes().array_windows().any(|pair| pair == b"  ") =>
            {
                None
            }
            _ => head.bytes().any(is_alnum).then_some(Self::Spaces),
        }
    }

    /// The cells of `line`, which starts inside quotes if `is_inside`.
    fn cells(self, line: &str, mut is_inside: bool) -> impl Iterator<Item = Cell> {
        let line = match self {
            Self::Spaces => line.trim_end(),
            _ => line,
        };
        let text = Text(line);
        let mut next = Some(0);
        std::iter::from_fn(move || {
            let start = text.skip(next?, |byte| byte == b' ');
            let opens = !is_inside && matches!(self, Self::Byte(_)) && text.at(start) == b'"';
            let is_quoted = std::mem::take(&mut is_inside) || opens;
            let mut from = start;
            let mut is_unclosed = false;
            if is_quoted {
                let closing = closing_quote(text, start + usize::from(opens));
                is_unclosed = closing.is_none();
                from = closing.unwrap_or(line.len());
            }
            let rest = &line[from..];
            let found = match self {
                Self::Byte(byte) => memchr::memchr(byte, rest.as_bytes()).map(|at| (at, 1)),
                Self::Spaces => rest.find("  ").map(|at| (at, 2)),
                Self::Bar => rest
                    .match_indices(BARS)
                    .find(|&(at, _)| text.back(from + at, 1) != b'\\')
                    .map(|(at, bar)| (at, bar.len())),
            };
            next = found.map(|(at, length)| from + at + length);
            let end = found.map_or(line.len(), |(at, _)| from + at);
            Some(Cell {
                range: trimmed(line, start..end, &PADDING),
                is_quoted,
                is_unclosed,
            })
        })
    }
}

/// The quote that closes a cell. Two in a row stand for one inside it.
fn closing_quote(text: Text<'_>, mut from: usize) -> Option<usize> {
    loop {
        let at = from + memchr::memchr(b'"', text.tail(from))?;
        if text.at(at + 1) != b'"' {
            return Some(at);
        }
        from = at + 2;
    }
}
