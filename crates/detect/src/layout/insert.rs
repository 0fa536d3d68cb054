//! The values of an SQL `INSERT`, which its list of columns labels.

use std::ops::Range;

use super::{Line, is_telling};
use crate::text::{Text, is_alnum, is_blank, is_digit, is_gap, is_one_of, is_quote};

/// More columns than any common database allows in a table.
const MAX_COLUMNS: usize = 4096;
/// The most lines in a string, so that a stray quote does not mask the rest of the text.
const MAX_STRING_LINES: usize = 16;

/// Follows a text from one statement to the next.
#[derive(Clone, Default)]
pub(super) struct Inserts {
    place: Option<Place>,
    /// The name of each column, if it announces a sensitive value.
    columns: Vec<Option<String>>,
}

#[derive(Clone, Copy)]
enum Place {
    AfterTable,
    InColumns,
    BetweenRows,
    InRow(Cursor),
}

#[derive(Clone, Copy, Default)]
struct Cursor {
    column: usize,
    /// How many brackets are open inside the value.
    depth: usize,
    /// Over how many line breaks an open string has run.
    string_lines: usize,
}

/// Whether `INSERT INTO` or its like, and a space, end at `at`.
pub(crate) fn opens_insert(text: Text<'_>, at: usize) -> bool {
    let has_before = |distance, word| at >= distance && text.has(at - distance, word);
    text.back(at, 2).eq_ignore_ascii_case(&b'o')
        && has_before(6, " into ")
        && (has_before(12, "insert") || has_before(12, "ignore") || has_before(13, "replace"))
}

impl Inserts {
    pub(super) fn is_open(&self) -> bool {
        self.place.is_some()
    }

    pub(super) fn read(&mut self, line: &mut Line<'_>) {
        let text = Text(line.text);
        let mut at = 0;
        while at < line.text.len() {
            let Some(place) = self.place else {
                let Some(end) = next_table_end(text, at) else {
                    return;
                };
                self.columns.clear();
                (self.place, at) = (Some(Place::AfterTable), end);
                continue;
            };
            (self.place, at) = self.step(place, line, at);
        }
    }

    /// Reads the token at `at`. Returns the place after it, if the statement goes on, and its end.
    fn step(&mut self, place: Place, line: &mut Line<'_>, at: usize) -> (Option<Place>, usize) {
        let text = Text(line.text);
        let word_end = text.skip(at, |byte| {
            is_alnum(byte) || byte == b'_' || !byte.is_ascii()
        });
        let word = text.slice(at..word_end);
        let next = match (place, text.at(at)) {
            (Place::InRow(cursor), _) if cursor.string_lines > 0 => {
                return self.string(cursor, line, at);
            }
            (Place::InRow(cursor), b'\'') => return self.string(cursor, line, at + 1),
            // An escaped line break or quote, in a statement that is itself in a string.
            (_, b'\\') => return (Some(place), line.text.ceil_char_boundary(at + 2)),
            (_, byte) if is_gap(byte) => Some(place),
            (Place::AfterTable, b'(') => Some(Place::InColumns),
            (Place::InColumns, b')') => self
                .columns
                .iter()
                .any(Option::is_some)
                .then_some(Place::BetweenRows),
            (Place::InColumns, byte) if is_quote(byte) || b"[],".contains(&byte) => Some(place),
            (Place::InColumns, _) if !word.is_empty() && self.columns.len() < MAX_COLUMNS => {
                // A name in quotes may have spaces in it.
                let end = text.skip(word_end, |byte| is_alnum(byte) || b"_- ".contains(&byte));
                let name = line.text[at..end].trim_end();
                self.columns
                    .push(is_telling(name, line.kinds).then(|| name.to_owned()));
                return (Some(place), end);
            }
            (Place::BetweenRows, b'(') => Some(Place::InRow(Cursor::default())),
            (Place::BetweenRows, byte) if byte == b',' || is_one_of(word, "values value") => {
                Some(place)
            }
            (Place::InRow(_), b'"' | b';') => None,
            (Place::InRow(Cursor { depth: 0, .. }), b')') => Some(Place::BetweenRows),
            (Place::InRow(mut cursor), byte) => {
                match byte {
                    b'(' => cursor.depth += 1,
                    b')' => cursor.depth -= 1,
                    b',' if cursor.depth == 0 => cursor.column += 1,
                    // Shorter numbers are parameters, as in `$12`.
                    _ if word.len() > 3 && word.iter().copied().all(is_digit) => {
                        self.search(cursor, line, at..word_end)
                    }
                    _ => {}
                }
                Some(Place::InRow(cursor))
            }
            _ => return (None, at),
        };
        (next, word_end.max(at + 1))
    }

    /// Searches the string, or the line of it, whose text starts at `start`.
    fn string(
        &self,
        mut cursor: Cursor,
        line: &mut Line<'_>,
        start: usize,
    ) -> (Option<Place>, usize) {
        let text = Text(line.text);
        let mut end = start;
        while end < line.text.len() && (text.at(end) != b'\'' || text.at(end + 1) == b'\'') {
            end += 1 + usize::from(matches!(text.at(end), b'\\' | b'\''));
        }
        let end = end.min(line.text.len());
        // A double quote may end the program's or JSON's string that holds the statement.
        let leaves_host = text.at(start) == b'"'
            || (start..end).any(|at| text.at(at) == b'"' && b",:}]\\\0".contains(&text.at(at + 1)));
        if leaves_host && end == line.text.len() {
            return (None, end);
        }
        if !leaves_host {
            self.search(cursor, line, start..end);
        }
        cursor.string_lines = if end < line.text.len() {
            0
        } else {
            cursor.string_lines + 1
        };
        (
            (cursor.string_lines < MAX_STRING_LINES).then_some(Place::InRow(cursor)),
            end + 1,
        )
    }

    /// Searches a value under its column's name, also one call deep as in `md5('…')`.
    fn search(&self, cursor: Cursor, line: &mut Line<'_>, value: Range<usize>) {
        if cursor.depth < 2
            && let Some(Some(name)) = self.columns.get(cursor.column)
        {
            line.search(name, value, line.kinds);
        }
    }
}

/// Where the table's name ends in the next statement, at a bracket or at the end of the line.
fn next_table_end(text: Text<'_>, from: usize) -> Option<usize> {
    let follows_table = |&at: &usize| {
        let end = text.skip_back(at, 8, is_blank);
        let name = text.skip_back(end, 128, |byte| !is_gap(byte) && byte != b'(');
        name >= from && opens_insert(text, name)
    };
    // Most lines end with punctuation, which no name does.
    let last = text.back(text.0.len(), 1);
    let may_be_wrapped = is_alnum(last) || is_quote(last) || matches!(last, b']' | b' ');
    let mut brackets = memchr::memchr_iter(b'(', text.tail(from)).map(|at| from + at);
    brackets
        .find(follows_table)
        .or_else(|| may_be_wrapped.then_some(text.0.len()).filter(follows_table))
}
