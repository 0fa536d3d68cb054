//! Words: quoting, parameters and substitutions.

use std::mem;

use super::parser::{Parsed, Parser, parse};
use super::{Modifier, Part, Script, Word, name_length};
use crate::text::unescape;

/// How far ahead the end of an arithmetic expression is sought, which keeps parsing linear.
const LONGEST_EXPRESSION: usize = 2048;

/// What ends the text being read, which also decides what is special inside it.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Until {
    /// An ordinary word.
    Blank,
    /// The inside of `"…"`.
    Quote,
    /// The operand of `${name…}`.
    Brace { quoted: bool },
    /// A here-document or an arithmetic expression.
    End,
}

pub(super) fn ends_word(character: char) -> bool {
    matches!(
        character,
        ' ' | '\t' | '\n' | ';' | '&' | '|' | '(' | ')' | '<' | '>'
    )
}

impl Parser<'_> {
    pub(super) fn word(&mut self, until: Until) -> Parsed<Word> {
        let quoted = !matches!(until, Until::Blank | Until::Brace { quoted: false });
        let mut word = Vec::new();
        // Open parentheses of an extended glob such as `!(a|b)`.
        let mut groups = 0_usize;
        let mut in_apostrophes = false;
        loop {
            if !quoted
                && self.rest.starts_with(['<', '>'])
                && let Some(process) = self.process()?
            {
                word.push(process);
                continue;
            }
            let mut chars = self.rest.chars();
            let character = match (chars.next(), until) {
                (None, Until::Quote) => return Err(self.expected("a closing quote")),
                (None, Until::Brace { .. }) => return Err(self.expected("}")),
                (None, _) => return Ok(word),
                (Some('('), Until::Blank) if groups > 0 || opens_glob(&word) => {
                    groups += 1;
                    '('
                }
                (Some(')'), Until::Blank) if groups > 0 => {
                    groups -= 1;
                    ')'
                }
                (Some('|'), Until::Blank) if groups > 0 => '|',
                (Some(next), Until::Blank) if ends_word(next) => return Ok(word),
                (Some(next), _) => next,
            };
            self.rest = chars.as_str();
            in_apostrophes ^= character == '\'' && until == Until::Brace { quoted: true };
            match (character, until) {
                // Shells disagree on whether apostrophes quote these within `"${…}"`.
                ('"' | '}', _) if in_apostrophes => return Err(self.expected("a closing quote")),
                ('"', Until::Quote) | ('}', Until::Brace { .. }) => return Ok(word),
                ('"', Until::Blank | Until::Brace { .. }) => {
                    word.push(Part::Quoted(String::new()));
                    word.extend(self.word(Until::Quote)?);
                }
                ('\'', _) if !quoted => {
                    word.push(Part::Quoted(self.until('\'', false)?.to_owned()))
                }
                ('\\', _) => self.escape(&mut word, until),
                ('`', _) => word.push(self.backquotes(until, quoted)?),
                ('$', _) => word.push(self.nested(|parser| parser.dollar(quoted))?),
                _ => push(&mut word, character, quoted),
            }
        }
    }

    fn escape(&mut self, word: &mut Word, until: Until) {
        let escapes = |next: &char| match until {
            Until::Blank | Until::Brace { .. } => true,
            Until::Quote => "$`\\\n\"".contains(*next),
            Until::End => "$`\\\n".contains(*next),
        };
        match self.rest.chars().next().filter(escapes) {
            Some(next) => {
                self.take(next.len_utf8());
                if next != '\n' {
                    push(word, next, true);
                }
            }
            None => push(word, '\\', true),
        }
    }

    /// The raw text before `closer`, which a backslash hides if `escapable`.
    fn until(&mut self, closer: char, escapable: bool) -> Parsed<&str> {
        let length = raw_length(self.rest, closer, escapable)
            .ok_or_else(|| self.expected("a closing quote"))?;
        let text = self.take(length);
        self.take(1);
        Ok(text)
    }

    fn backquotes(&mut self, until: Until, quoted: bool) -> Parsed<Part> {
        let mut source = String::new();
        let mut chars = self.until('`', true)?.chars().peekable();
        while let Some(character) = chars.next() {
            let escaped = |next: &char| {
                character == '\\'
                    && ("$`\\".contains(*next) || (*next == '"' && until == Until::Quote))
            };
            source.push(chars.next_if(escaped).unwrap_or(character));
        }
        Ok(Part::Substitution {
            script: parse(&source, self.depth + 1)?,
            quoted,
        })
    }

    fn process(&mut self) -> Parsed<Option<Part>> {
        let writable = self.eat(">(");
        if !writable && !self.eat("<(") {
            return Ok(None);
        }
        Ok(Some(Part::Process {
            script: self.substitution()?,
            writable,
        }))
    }

    fn substitution(&mut self) -> Parsed<Script> {
        // A newline in here does not start the body of a here-document opened outside.
        let outer = mem::take(&mut self.pending);
        let was_inside = mem::replace(&mut self.in_substitution, true);
        let script = self.script_until(")")?;
        self.in_substitution = was_inside;
        let unfinished = mem::replace(&mut self.pending, outer);
        if unfinished.is_empty() {
            Ok(script)
        } else {
            Err(self.expected("the body of a here-document"))
        }
    }

    fn dollar(&mut self, quoted: bool) -> Parsed<Part> {
        while self.eat("\\\n") {}
        Ok(if let Some(expression) = self.arithmetic()? {
            Part::Arithmetic(expression)
        } else if self.rest.starts_with('[') {
            Part::Arithmetic(self.bracketed()?)
        } else if self.eat("(") {
            Part::Substitution {
                script: self.substitution()?,
                quoted,
            }
        } else if self.eat("{") {
            self.braced_parameter(quoted)?
        } else if !quoted && self.eat("'") {
            let decoded = unescape(self.until('\'', true)?);
            // The shell's strings end at the first NUL.
            Part::Quoted(decoded.split('\0').next().unwrap_or_default().to_owned())
        } else if !quoted && self.rest.starts_with('"') {
            Part::Quoted(String::new())
        } else {
            match self.parameter_name() {
                "" => Part::Quoted("$".to_owned()),
                name => Part::Parameter {
                    name: name.to_owned(),
                    modifier: Modifier::None,
                    quoted,
                },
            }
        })
    }

    fn parameter_name(&mut self) -> &str {
        let special = self
            .rest
            .starts_with(|c: char| c.is_ascii_digit() || "@*#?$!-".contains(c));
        self.take(if special { 1 } else { name_length(self.rest) })
    }

    fn braced_parameter(&mut self, quoted: bool) -> Parsed<Part> {
        if self.rest.starts_with([' ', '\t', '\n', '|']) {
            // Bash 5.3 and ksh run `${ command; }`.
            self.eat("|");
            return Ok(Part::Substitution {
                script: self.script_until("}")?,
                quoted,
            });
        }
        let name = self.parameter_name().to_owned();
        let until = Until::Brace { quoted };
        let modifier = if self.eat("}") {
            Modifier::None
        } else if self.eat("[@]}") || self.eat("[*]}") {
            Modifier::Element(None)
        } else if let Some(index) = (0..10).find(|index| self.eat(&format!("[{index}]}}"))) {
            Modifier::Element(Some(index))
        } else if [":-", ":=", "-", "="]
            .iter()
            .any(|operator| self.eat(operator))
        {
            Modifier::Default(self.word(until)?)
        } else if self.eat(":?") || self.eat("?") {
            Modifier::Required(self.word(until)?)
        } else {
            Modifier::Other(self.word(until)?)
        };
        Ok(Part::Parameter {
            name,
            modifier,
            quoted,
        })
    }

    /// Reads `((…))`, unless the parentheses turn out to be two subshells.
    pub(super) fn arithmetic(&mut self) -> Parsed<Option<Word>> {
        let Some(inside) = self.rest.strip_prefix("((") else {
            return Ok(None);
        };
        let length = balanced_length(inside, '(', ')').ok_or_else(|| self.expected("))"))?;
        let (expression, after) = inside.split_at(length);
        let Some(rest) = after.strip_prefix("))") else {
            return Ok(None);
        };
        self.rest = rest;
        Parser::new(expression, self.depth)
            .word(Until::End)
            .map(Some)
    }

    /// Reads the arithmetic in `[…]`, where `<<` is a shift and starts no here-document.
    pub(super) fn bracketed(&mut self) -> Parsed<Word> {
        self.eat("[");
        let length = balanced_length(self.rest, '[', ']').ok_or_else(|| self.expected("]"))?;
        let expression = self.take(length);
        self.eat("]");
        Parser::new(expression, self.depth).word(Until::End)
    }
}

/// The offset of the first `closer` that is neither quoted nor paired with an `opener`.
fn balanced_length(text: &str, opener: char, closer: char) -> Option<usize> {
    let (text, _) = text.split_at(text.floor_char_boundary(LONGEST_EXPRESSION));
    let mut open = 0_usize;
    let mut rest = text;
    loop {
        let (_, from) = rest.split_at(rest.find([opener, closer, '\'', '"', '\\'])?);
        let mut chars = from.chars();
        match chars.next()? {
            next if next == opener => open += 1,
            next if next == closer && open == 0 => return Some(text.len() - from.len()),
            next if next == closer => open -= 1,
            '\\' => _ = chars.next(),
            quote => {
                let inside = chars.as_str();
                chars = inside
                    .get(raw_length(inside, quote, quote == '"')? + 1..)?
                    .chars();
            }
        }
        rest = chars.as_str();
    }
}

fn raw_length(text: &str, closer: char, escapable: bool) -> Option<usize> {
    let mut escaped = false;
    text.find(|character| {
        let closes = character == closer && !escaped;
        escaped = escapable && character == '\\' && !escaped;
        closes
    })
}

fn opens_glob(word: &Word) -> bool {
    matches!(word.last(), Some(Part::Bare(text)) if text.ends_with(['?', '*', '+', '@', '!']))
}

fn push(word: &mut Word, character: char, quoted: bool) {
    match (word.last_mut(), quoted) {
        (Some(Part::Bare(text)), false) | (Some(Part::Quoted(text)), true) => text.push(character),
        (_, false) => word.push(Part::Bare(character.into())),
        (_, true) => word.push(Part::Quoted(character.into())),
    }
}
