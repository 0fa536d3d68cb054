//! Expressions: values, their members, and operators.

use std::rc::Rc;

use super::{Node, Parsed, Parser, Step, ends_word, gather, is_name_part};

impl Parser<'_> {
    /// Whether a statement that starts here is an expression, and not a command such as `7z`.
    pub(super) fn starts_expression(&self) -> bool {
        self.starts_variable()
            || self.rest.starts_with("$(")
            || self
                .rest
                .starts_with(['(', '{', '[', '@', '\'', '"', ',', '+', '-'])
            || self
                .rest
                .strip_prefix('!')
                .is_some_and(|rest| !rest.starts_with(char::is_alphabetic))
            || number_length(self.rest) > 0
    }

    /// Where commas separate a call's arguments, `with_commas` is false.
    pub(super) fn expression(&mut self, with_commas: bool) -> Parsed<Node> {
        let first = self.array(with_commas)?;
        let mut steps = Vec::new();
        while let Some(operator) = self.binary_operator() {
            steps.push(Step::Operator(operator, Some(self.array(with_commas)?)));
        }
        Ok(with_steps(first, steps))
    }

    fn binary_operator(&mut self) -> Option<String> {
        self.skip_blanks();
        let length = match self.rest.as_bytes() {
            [b'?', b'?', b'=', ..] | [_, b'=', ..] | [b'*', b'>', ..] => return None,
            [b'-', next, ..] if next.is_ascii_alphabetic() => return Some(self.named_operator()),
            [b'?', b'?', ..] | [b'.', b'.', ..] => 2,
            [b'+' | b'-' | b'*' | b'/' | b'%' | b'?' | b':', ..] => 1,
            _ => return None,
        };
        Some(self.take(length).to_owned())
    }

    fn named_operator(&mut self) -> String {
        self.next();
        format!("-{}", self.take_while(char::is_alphabetic).to_lowercase())
    }

    fn array(&mut self, with_commas: bool) -> Parsed<Node> {
        let mut elements = vec![self.operand()?];
        self.skip_blanks();
        while with_commas && self.eat(",") {
            elements.push(self.operand()?);
            self.skip_blanks();
        }
        Ok(gather(elements, Node::List))
    }

    fn operand(&mut self) -> Parsed<Node> {
        self.skip_lines();
        let mut attributes = Vec::new();
        let operator = match self.rest.as_bytes() {
            [b'-', next, ..] if next.is_ascii_alphabetic() => self.named_operator(),
            [b'-' | b'+' | b'!' | b',', ..] => self.take(1).to_owned(),
            [b'[', ..] => {
                let name = self.type_name(&mut attributes)?;
                if !self.starts_cast_operand() {
                    attributes.push(self.members(Node::Type(name), true)?);
                    return Ok(gather(attributes, Node::List));
                }
                format!("[{name}]")
            }
            _ => {
                let value = self.primary()?;
                return self.members(value, true);
            }
        };
        let operand = self.nested(Self::operand)?;
        attributes.push(with_steps(operand, vec![Step::Operator(operator, None)]));
        Ok(gather(attributes, Node::List))
    }

    fn starts_cast_operand(&mut self) -> bool {
        let start = self.rest;
        self.skip_blanks();
        let is_operator = self.rest.starts_with([',', '+'])
            || self
                .rest
                .strip_prefix('-')
                .is_some_and(|rest| !rest.starts_with(|c: char| c.is_ascii_digit() || c == '$'));
        let starts = self.starts_expression() && !is_operator;
        self.rest = start;
        starts
    }

    /// Reads `[…]`. An attribute's name is given with its `(`, and its arguments go to `code`.
    pub(super) fn type_name(&mut self, code: &mut Vec<Node>) -> Parsed<String> {
        let mut name = String::new();
        let mut open = 0_usize;
        loop {
            match self.next() {
                Some('[') => open += 1,
                Some(']') if open == 1 => return Ok(name.trim_start_matches("system.").to_owned()),
                Some(']') => open -= 1,
                Some('(') => {
                    name.push('(');
                    self.attribute_arguments(code)?;
                }
                Some(part) if is_name_part(part) || ".,+`=".contains(part) => {
                    name.extend(part.to_lowercase())
                }
                Some(blank) if blank.is_whitespace() => {}
                _ => return self.fail("]"),
            }
        }
    }

    fn attribute_arguments(&mut self, code: &mut Vec<Node>) -> Parsed<()> {
        while !self.eat_later(|parser| parser.eat(")")) {
            self.skip_lines();
            let is_named = self.rest.starts_with(char::is_alphabetic)
                && !self.take_while(is_name_part).is_empty();
            if !is_named || self.eat_later(|parser| parser.eat("=")) {
                let value = self.nested(|parser| parser.expression(false))?;
                code.push(super::statement::discarded(value));
            }
            self.eat_later(|parser| parser.eat(","));
        }
        Ok(())
    }

    pub(super) fn primary(&mut self) -> Parsed<Node> {
        if self.eat("(") || self.eat("$(") || self.eat("@(") {
            let inside = self.statements()?;
            self.expect(")")?;
            Ok(inside)
        } else if self.eat("@{") {
            self.table()
        } else if self.peek() == Some('{') {
            Ok(Node::Script(Rc::new(self.script_block()?)))
        } else if self.starts_variable() && self.eat("$") {
            self.variable_name().map(Node::Variable)
        } else if let length @ 1.. = number_length(self.rest) {
            Ok(Node::Text(self.take(length).to_owned()))
        } else {
            self.string()
        }
    }

    fn table(&mut self) -> Parsed<Node> {
        let mut entries = Vec::new();
        while !self.eat_later(|parser| parser.eat("}")) {
            self.skip_lines();
            if !self.eat(";") {
                let key = match self.take_while(is_name_part) {
                    "" => self.nested(Self::operand)?,
                    name => Node::Text(name.to_owned()),
                };
                self.expect("=")?;
                entries.push((key, self.statement()?));
            }
        }
        Ok(Node::Table(entries))
    }

    /// Reads the members, calls and indexes that follow `value` without a blank.
    pub(super) fn members(&mut self, value: Node, in_expression: bool) -> Parsed<Node> {
        let mut steps = Vec::new();
        loop {
            let start = self.rest;
            if self.eat("[") || self.eat("?[") {
                steps.push(Step::Index(self.nested(|parser| parser.expression(true))?));
                self.expect("]")?;
            } else if in_expression && (self.eat("++") || self.eat("--")) {
                steps.push(Step::Operator("++".to_owned(), None));
            } else if (self.eat("::") || self.eat("?.") || self.eat("."))
                && let Some(name) = self.member_name(in_expression)?
            {
                steps.push(match self.peek() {
                    Some('(') => Step::Method(name, self.call_arguments()?),
                    Some('{') => Step::Method(name, vec![self.primary()?]),
                    _ => Step::Property(name),
                });
            } else {
                self.rest = start;
                return Ok(with_steps(value, steps));
            }
        }
    }

    fn member_name(&mut self, in_expression: bool) -> Parsed<Option<Node>> {
        // A chain of calls may break its line after the dot.
        if in_expression {
            self.skip_lines();
        }
        Ok(match self.take_while(is_name_part) {
            "" if self.rest.starts_with(['$', '(', '\'', '"']) => Some(self.primary()?),
            "" => None,
            name => Some(Node::Text(name.to_owned())),
        })
    }

    pub(super) fn call_arguments(&mut self) -> Parsed<Vec<Node>> {
        self.expect("(")?;
        let mut arguments = Vec::new();
        while !self.eat_later(|parser| parser.eat(")")) {
            if !arguments.is_empty() {
                self.expect(",")?;
            }
            arguments.push(self.nested(|parser| parser.expression(false))?);
        }
        Ok(arguments)
    }
}

fn with_steps(value: Node, steps: Vec<Step>) -> Node {
    if steps.is_empty() {
        value
    } else {
        Node::Steps(Box::new(value), steps)
    }
}

/// The length of the number, such as `1.5e3`, `0x1F` or `10MB`, that `text` starts with, or 0.
fn number_length(text: &str) -> usize {
    let digits = |text: &'_ str, radix| {
        text.len() - text.trim_start_matches(|c: char| c.is_digit(radix)).len()
    };
    let after = |at: usize| text.split_at(at).1;
    let mut end = match text.as_bytes() {
        [b'0', b'x' | b'X' | b'b', ..] => 2 + digits(after(2), 16),
        _ => digits(text, 10),
    };
    for (marks, length) in [
        (&["."][..], 1),
        (&["e-", "e+", "E-", "E+"], 2),
        (&["e", "E"], 1),
    ] {
        if marks.iter().any(|mark| after(end).starts_with(mark)) && (end > 0 || marks == ["."]) {
            let more = digits(after(end + length), 10);
            end += if more > 0 { length + more } else { 0 };
        }
    }
    let rest = after(end).trim_start_matches(char::is_alphabetic);
    let suffix = after(end).split_at(after(end).len() - rest.len()).0;
    let suffix = suffix.to_lowercase();
    let is_number = end > 0
        && (suffix.is_empty()
            || crate::text::listed("kb mb gb tb pb l d u ul n y uy s us", &suffix))
        && (rest.starts_with("..")
            || rest
                .chars()
                .next()
                .is_none_or(|next| ends_word(next) || "]+-*/%=>#!<".contains(next)));
    if is_number {
        text.len() - rest.len()
    } else {
        0
    }
}
