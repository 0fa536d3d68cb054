//! Pipelines, and commands with their arguments, in which a bare word is a string.

use super::{Argument, Node, Parsed, Parser, ends_word, gather, is_name_part};

const ASSIGNMENTS: [&str; 7] = ["=", "+=", "-=", "*=", "/=", "%=", "??="];

/// A file that output goes to, and whether it is appended.
type Redirect = (Node, bool);

impl Parser<'_> {
    pub(super) fn chain(&mut self) -> Parsed<Node> {
        let mut pipelines = vec![self.pipeline()?];
        while self.eat("&&") || self.eat("||") {
            self.skip_lines();
            pipelines.push(self.pipeline()?);
        }
        let has_ended = match pipelines.last() {
            Some(Node::Assignment { .. }) => true,
            // An attribute such as `[CmdletBinding()]` is read as a statement before `param`.
            _ => self
                .rest
                .get(..5)
                .is_some_and(|word| word.eq_ignore_ascii_case("param")),
        };
        if !has_ended && !self.ends_statement() && !self.eat("&") {
            return self.fail("the end of the statement");
        }
        Ok(gather(pipelines, Node::Chain))
    }

    fn pipeline(&mut self) -> Parsed<Node> {
        let mut elements = Vec::new();
        if self.starts_expression() {
            let value = self.expression(true)?;
            if let Some(operator) = ASSIGNMENTS.into_iter().find(|operator| self.eat(operator)) {
                let (target, value) = (Box::new(value), Box::new(self.statement()?));
                return Ok(Node::Assignment {
                    target,
                    operator: operator.to_owned(),
                    value,
                });
            }
            let mut redirects = Vec::new();
            while self.redirect(&mut redirects)? {}
            elements.push(redirected(value, redirects));
        } else {
            elements.push(self.command()?);
        }
        while self.eat_later(|parser| !parser.rest.starts_with("||") && parser.eat("|")) {
            self.skip_lines();
            elements.push(self.command()?);
        }
        Ok(gather(elements, Node::Pipeline))
    }

    fn command(&mut self) -> Parsed<Node> {
        let is_dot = |rest: &str| rest.starts_with(|c: char| ends_word(c) || "$'\"".contains(c));
        if self.eat("&") || (self.rest.strip_prefix('.').is_some_and(is_dot) && self.eat(".")) {
            self.skip_blanks();
        }
        let name = Box::new(self.argument_value()?);
        let (mut arguments, mut redirects) = (Vec::new(), Vec::new());
        loop {
            self.skip_blanks();
            if self.ends_statement() || self.rest.starts_with(['|', '&']) {
                return Ok(redirected(Node::Command(name, arguments), redirects));
            } else if self.keyword("--%") {
                arguments.extend(self.verbatim());
            } else if !self.redirect(&mut redirects)? && !self.eat(",") {
                arguments.push(self.argument()?);
            }
        }
    }

    /// After `--%`, the rest of the line goes to the program as it stands.
    fn verbatim(&mut self) -> Vec<Argument> {
        let mut quoted = false;
        let end = self.rest.char_indices().find(|&(at, character)| {
            quoted ^= character == '"';
            let joins = character == '|' || self.rest.split_at(at).1.starts_with("&&");
            character == '\n' || (joins && !quoted)
        });
        let line = self.take(end.map_or(self.rest.len(), |(at, _)| at));
        let words = crate::programs::windows::split_arguments(line).into_iter();
        words
            .map(|word| Argument::Value(Node::Text(word)))
            .collect()
    }

    fn redirect(&mut self, redirects: &mut Vec<Redirect>) -> Parsed<bool> {
        self.skip_blanks();
        let after_stream = self.rest.strip_prefix(['*', '1', '2', '3', '4', '5', '6']);
        let Some(rest) = after_stream.unwrap_or(self.rest).strip_prefix('>') else {
            return Ok(false);
        };
        self.rest = rest;
        if !self.eat("&1") && !self.eat("&2") {
            let append = self.eat(">");
            self.skip_blanks();
            redirects.push((self.argument_value()?, append));
        }
        // Each one is a level of the tree, and there are only six streams.
        if redirects.len() > 6 {
            self.fail("fewer redirections")
        } else {
            Ok(true)
        }
    }

    fn argument(&mut self) -> Parsed<Argument> {
        let start = self.rest;
        let sign = self.next();
        let name = self.take_while(|c| is_name_part(c) || (sign == Some('-') && c == '-'));
        let stands_alone = self.peek().is_none_or(ends_word);
        match sign {
            Some('@') if stands_alone && !name.is_empty() => {
                return Ok(Argument::Splat(name.to_lowercase()));
            }
            Some('-') if name.starts_with(char::is_alphabetic) && stands_alone => {
                return Ok(Argument::Parameter(name.to_owned(), None));
            }
            Some('-') if name.starts_with(char::is_alphabetic) && self.eat(":") => {
                self.skip_blanks();
                return Ok(Argument::Parameter(
                    name.to_owned(),
                    Some(self.argument_list()?),
                ));
            }
            // In a parameter's name a backtick escapes nothing, and is never meant.
            Some('-')
                if name.starts_with(char::is_alphabetic)
                    && self
                        .rest
                        .trim_start_matches(|c| !ends_word(c) && !"`'\".[".contains(c))
                        .starts_with('`') =>
            {
                return self.fail("a blank before the backtick");
            }
            _ => self.rest = start,
        }
        self.argument_list().map(Argument::Value)
    }

    fn argument_list(&mut self) -> Parsed<Node> {
        let mut values = vec![self.argument_value()?];
        loop {
            self.skip_blanks();
            if !self.eat(",") {
                return Ok(gather(values, Node::List));
            }
            self.skip_lines();
            values.push(self.argument_value()?);
        }
    }

    /// A word that starts with a quote or a bracket ends where that closes: `'a'b` is two words.
    pub(super) fn argument_value(&mut self) -> Parsed<Node> {
        let start = self.rest;
        if ["(", "{", "'", "\"", "$(", "@(", "@{", "@'", "@\""]
            .iter()
            .any(|open| start.starts_with(open))
        {
            let value = self.primary()?;
            return self.members(value, false);
        }
        if self.starts_variable() {
            let variable = self.primary()?;
            if self
                .peek()
                .is_none_or(|next| ends_word(next) || ".[".contains(next))
                || self.rest.starts_with("::")
            {
                return self.members(variable, false);
            }
            self.rest = start;
        }
        if self
            .peek()
            .is_none_or(|next| ends_word(next) || "<>".contains(next))
        {
            return self.fail("a command or an argument");
        }
        self.bare_word()
    }
}

fn redirected(source: Node, redirects: Vec<Redirect>) -> Node {
    redirects
        .into_iter()
        .fold(source, |source, (target, append)| Node::Redirected {
            source: Box::new(source),
            target: Box::new(target),
            append,
        })
}
