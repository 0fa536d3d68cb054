//! Word expansion. Globs and `~` are left in the text, for the path code to read.

use std::rc::Rc;

use super::variables::NEXT_ELEMENT;
use super::{STEP, Shell};
use crate::syntax::{Modifier, Part, Word};
use crate::text::{UNKNOWN, derived_from, is_known};

/// A longer numeric range is represented by its two ends.
const LONGEST_RANGE: u64 = 16;

/// One character of a word after substitution, with what may still happen to it.
#[derive(Clone, Copy, PartialEq)]
enum Cell {
    /// Subject to brace expansion.
    Bare(char),
    Fixed(char),
    /// Quotes, which make a field even when empty.
    Quotes,
    /// The end of a field.
    Break,
}

impl Shell {
    /// Expands words into arguments.
    pub(super) fn fields(&mut self, words: &[Word]) -> Vec<String> {
        let mut fields = Vec::new();
        for word in words {
            let mut pending = vec![self.cells(word)];
            while let Some(cells) = pending.pop() {
                if !self.spend(cells.len() * 2 + STEP) {
                    return Vec::new();
                }
                let Some((before, alternatives, after)) = first_braces(&cells) else {
                    split(&cells, &mut fields);
                    continue;
                };
                if self.spend(alternatives.len() * (before.len() + after.len() + STEP)) {
                    pending.extend(
                        alternatives
                            .iter()
                            .rev()
                            .map(|middle| [before, middle, after].concat()),
                    );
                }
            }
        }
        fields
    }

    /// Expands a word without splitting it, as in an assignment or a here-document.
    pub(super) fn text(&mut self, word: &Word) -> String {
        word.iter()
            .map(|part| self.part(part).replace(NEXT_ELEMENT, " "))
            .collect()
    }

    fn cells(&mut self, word: &Word) -> Vec<Cell> {
        let mut cells = Vec::new();
        for part in word {
            let text = self.part(part);
            let separators = match part {
                Part::Bare(_) => {
                    cells.extend(text.chars().map(Cell::Bare));
                    continue;
                }
                Part::Parameter { quoted: false, .. }
                | Part::Substitution { quoted: false, .. } => self.variables.separators(),
                _ => {
                    cells.push(Cell::Quotes);
                    ""
                }
            };
            cells.extend(text.chars().map(|c| {
                if c == '\0' || separators.contains(c) {
                    Cell::Break
                } else {
                    Cell::Fixed(c)
                }
            }));
        }
        cells
    }

    fn part(&mut self, part: &Part) -> String {
        if self.failure.is_some() {
            return String::new();
        }
        let text = match part {
            Part::Bare(text) | Part::Quoted(text) => text.clone(),
            Part::Parameter { name, modifier, .. } => {
                self.nested(|shell| shell.parameter(name, modifier))
            }
            Part::Arithmetic(expression) => {
                self.nested(|shell| derived_from([&*shell.text(expression)]))
            }
            Part::Substitution { script, .. } => {
                let stdin = Rc::clone(&self.stdin);
                let output =
                    self.captured(|shell| shell.in_child(|shell| shell.script(script, &stdin)));
                output.trim_end_matches('\n').replace('\0', "")
            }
            Part::Process { script, writable } => {
                let stdin = if *writable {
                    derived_from([&*self.stdin])
                } else {
                    String::new()
                };
                let output =
                    self.captured(|shell| shell.in_child(|shell| shell.script(script, &stdin)));
                let path = format!("/dev/fd/{}", self.files.len() + 63);
                self.files.insert(path.clone(), output);
                path
            }
        };
        self.spend(text.len());
        text
    }

    fn parameter(&mut self, name: &str, modifier: &Modifier) -> String {
        let (name, index) = match (name.parse::<usize>(), modifier) {
            (Ok(0), _) => ("0", Some(0)),
            (Ok(position), _) => ("@", Some(position - 1)),
            _ if matches!(name, "@" | "*") => ("@", None),
            (_, Modifier::Element(index)) => (name, *index),
            _ => (name, Some(0)),
        };
        let whole = self.variables.get(name);
        self.spend(whole.len());
        let value = match index.map(|index| whole.split(NEXT_ELEMENT).nth(index)) {
            None => whole,
            Some(Some(element)) => element.to_owned(),
            Some(None) if is_known(&whole) => String::new(),
            Some(None) => UNKNOWN.to_owned(),
        };
        match modifier {
            Modifier::None | Modifier::Element(_) => value,
            Modifier::Default(word) => {
                let default = self.text(word);
                if value.is_empty() { default } else { value }
            }
            Modifier::Required(word) => {
                self.text(word);
                value
            }
            Modifier::Other(word) => match &*self.text(word) {
                "%/" => value.strip_suffix('/').unwrap_or(&value).to_owned(),
                operand => derived_from([&*value, operand]),
            },
        }
    }
}

fn split(cells: &[Cell], fields: &mut Vec<String>) {
    fields.extend(
        cells
            .split(|cell| *cell == Cell::Break)
            .filter(|field| !field.is_empty())
            .map(spell),
    );
}

fn spell(cells: &[Cell]) -> String {
    let character = |cell: &Cell| match cell {
        Cell::Bare(character) | Cell::Fixed(character) => Some(*character),
        Cell::Quotes | Cell::Break => None,
    };
    cells.iter().filter_map(character).collect()
}

type Braces<'a> = (&'a [Cell], Vec<Vec<Cell>>, &'a [Cell]);

/// The first `{a,b}` or `{1..3}` to close: what precedes it, its alternatives, what follows.
fn first_braces(cells: &[Cell]) -> Option<Braces<'_>> {
    let mut open: Vec<(usize, bool)> = Vec::new();
    for (at, cell) in cells.iter().enumerate() {
        match cell {
            Cell::Bare('{') => open.push((at, false)),
            Cell::Bare(',') if let Some((_, has_comma)) = open.last_mut() => *has_comma = true,
            Cell::Bare('}') if let Some((start, has_comma)) = open.pop() => {
                let inside = cells.get(start + 1..at)?;
                let listed = || {
                    inside
                        .split(|cell| *cell == Cell::Bare(','))
                        .map(<[Cell]>::to_vec)
                        .collect()
                };
                if let Some(alternatives) = has_comma.then(listed).or_else(|| range(inside)) {
                    return Some((cells.get(..start)?, alternatives, cells.get(at + 1..)?));
                }
            }
            _ => {}
        }
    }
    None
}

fn range(inside: &[Cell]) -> Option<Vec<Vec<Cell>>> {
    let text = spell(inside.get(..STEP).unwrap_or(inside));
    let mut ends = text.split("..");
    let (from, to) = (ends.next()?, ends.next()?);
    let items: Vec<String> = match (from.parse::<i64>(), to.parse::<i64>()) {
        (Ok(a), Ok(b)) if a <= b && a.abs_diff(b) < LONGEST_RANGE => {
            (a..=b).map(|n| n.to_string()).collect()
        }
        (Ok(_), Ok(_)) => vec![from.to_owned(), to.to_owned()],
        _ => {
            let letter = |end: &str| end.parse().ok().filter(char::is_ascii_alphabetic);
            let (a, b) = (letter(from)?, letter(to)?);
            (a.min(b)..=a.max(b)).map(String::from).collect()
        }
    };
    Some(
        items
            .iter()
            .map(|item| item.chars().map(Cell::Fixed).collect())
            .collect(),
    )
}
