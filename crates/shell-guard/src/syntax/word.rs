//! Words: quoting, parameters and substitutions.

use std::mem;

use super::parser::{Parsed, Parser, parse};
use super::{Modifier, Part, Script, Word, name_length};
use crate::text::unescape;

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
            match (character, until) {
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
        let Some(length) = self.rest.strip_prefix("((").and_then(arithmetic_length) else {
            return Ok(None);
        };
        self.take(2);
        let expression = self.take(length);
        self.take(2);
        Parser::new(expression, self.depth)
            .word(Until::End)
            .map(Some)
    }
}

fn arithmetic_length(text: &str) -> Option<usize> {
    let mut open = 0_usize;
    let mut rest = text;
    loop {
        let (_, from) = rest.split_at(rest.find(['(', ')', '\'', '"', '\\'])?);
        let mut chars = from.chars();
        match chars.next()? {
            '(' => open += 1,
            ')' if open == 0 => return from.starts_with("))").then_some(text.len() - from.len()),
            ')' => open -= 1,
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
