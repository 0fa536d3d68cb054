//! Whether two file-name patterns can name the same file.
//!
//! Both the command and the policy may hold wildcards, which glob libraries do not compare.

use crate::text::MARKERS;

/// No file system has longer names, which bounds the work of a comparison.
const LONGEST_NAME: usize = 255;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Token {
    Letter(char),
    One,
    Many,
}

/// One component of a path, in lower case.
#[derive(Clone, Debug)]
pub(super) struct Name {
    pub(super) text: String,
    /// Empty for a name without wildcards.
    tokens: Vec<Token>,
}

impl Name {
    pub(super) fn new(name: &str) -> Self {
        let text = name.to_lowercase();
        let is_pattern = text.contains(['*', '?', '[', '(']) || text.contains(MARKERS);
        Self {
            tokens: if is_pattern {
                tokenize(&text)
            } else {
                Vec::new()
            },
            text,
        }
    }

    pub(super) fn literal(name: &str) -> Self {
        Self {
            text: name.to_lowercase(),
            tokens: Vec::new(),
        }
    }

    pub(super) fn is_literal(&self) -> bool {
        self.tokens.is_empty()
    }

    /// Whether it names every file, and so says nothing about any one of them.
    pub(super) fn is_any(&self) -> bool {
        self.tokens == [Token::Many]
    }

    /// Whether this name, as a shell expands it, can be one that `protected` matches.
    pub(super) fn overlaps(&self, protected: &Self) -> bool {
        // A shell's leading wildcard skips hidden files.
        let skips_hidden = protected.text.starts_with('.')
            && self
                .text
                .starts_with(['*', '?', char::REPLACEMENT_CHARACTER]);
        !skips_hidden && self.intersects(protected)
    }

    /// Whether some name matches both. Here a leading wildcard matches hidden files too.
    pub(super) fn intersects(&self, other: &Self) -> bool {
        let both_literal = self.tokens.is_empty() && other.tokens.is_empty();
        self.text == other.text || (!both_literal && intersect(&self.spelled(), &other.spelled()))
    }

    fn spelled(&self) -> Vec<Token> {
        if self.tokens.is_empty() {
            return self
                .text
                .chars()
                .take(LONGEST_NAME)
                .map(Token::Letter)
                .collect();
        }
        self.tokens.clone()
    }
}

/// A class is widened to any one character, and an extended glob to any text.
fn tokenize(pattern: &str) -> Vec<Token> {
    let mut tokens = Vec::new();
    let mut chars = pattern.chars();
    while let Some(character) = chars.next() {
        let token = match character {
            _ if tokens.len() >= LONGEST_NAME => Token::Many,
            '?' | '*' | '+' | '@' | '!' if chars.as_str().starts_with('(') => {
                chars = chars
                    .as_str()
                    .rsplit_once(')')
                    .map_or("", |(_, rest)| rest)
                    .chars();
                Token::Many
            }
            '[' if let Some((_, rest)) = chars.as_str().split_once(']') => {
                chars = rest.trim_start_matches(']').chars();
                Token::One
            }
            '?' => Token::One,
            _ if character == '*' || MARKERS.contains(&character) => Token::Many,
            _ => Token::Letter(character),
        };
        if token != Token::Many || tokens.last() != Some(&Token::Many) {
            tokens.push(token);
        }
    }
    tokens
}

/// Searches the pairs of positions that some common text can reach.
fn intersect(left: &[Token], right: &[Token]) -> bool {
    let mut seen = vec![false; (left.len() + 1) * (right.len() + 1)];
    let mut pending = vec![(0, 0)];
    while let Some((i, j)) = pending.pop() {
        if seen
            .get_mut(i * (right.len() + 1) + j)
            .is_none_or(|seen| std::mem::replace(seen, true))
        {
            continue;
        }
        match (left.get(i), right.get(j)) {
            (None, None) => return true,
            (Some(Token::Many), None) => pending.push((i + 1, j)),
            (None, Some(Token::Many)) => pending.push((i, j + 1)),
            (None, _) | (_, None) => {}
            (Some(Token::Many), _) | (_, Some(Token::Many)) => {
                pending.extend([(i + 1, j), (i, j + 1)])
            }
            (Some(Token::Letter(a)), Some(Token::Letter(b))) if a != b => {}
            _ => pending.push((i + 1, j + 1)),
        }
    }
    false
}
