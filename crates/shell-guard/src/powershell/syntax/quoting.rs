//! Strings, bare words and the variables inside them.

use super::{Node, Parsed, Parser, ends_word, is_name_part};

/// The pieces of a string that is being read.
#[derive(Default)]
struct Pieces(Vec<Node>);

impl Pieces {
    fn push(&mut self, character: char) {
        match self.0.last_mut() {
            Some(Node::Text(text)) => text.push(character),
            _ => self.0.push(Node::Text(character.into())),
        }
    }

    fn finish(mut self) -> Node {
        match &mut *self.0 {
            [] => Node::Text(String::new()),
            [Node::Text(text)] => Node::Text(std::mem::take(text)),
            _ => Node::Joined(self.0),
        }
    }
}

impl Parser<'_> {
    pub(super) fn starts_variable(&self) -> bool {
        let name = self.rest.strip_prefix('$');
        name.is_some_and(|name| name.starts_with(|c| is_name_part(c) || "{$^?:".contains(c)))
    }

    /// Reads the name after a `$`, and drops a scope such as `script:`.
    pub(super) fn variable_name(&mut self) -> Parsed<String> {
        let mut name = String::new();
        if self.eat("{") {
            while !self.eat("}") {
                self.eat("`");
                let Some(character) = self.next() else {
                    return self.fail("}");
                };
                name.push(character);
            }
        } else if self.rest.starts_with(['$', '^', '?']) {
            name.extend(self.next());
        } else {
            while !self.rest.starts_with("::")
                && self
                    .rest
                    .starts_with(|c| is_name_part(c) || ":?".contains(c))
            {
                name.extend(self.next());
            }
        }
        let name = name.to_lowercase();
        Ok(match name.split_once(':') {
            Some(("global" | "script" | "local" | "private" | "using" | "variable", name)) => {
                name.to_owned()
            }
            _ => name,
        })
    }

    pub(super) fn string(&mut self) -> Parsed<Node> {
        let mut pieces = Pieces::default();
        if self.eat("@'") {
            self.here_string("\n'@", &mut pieces)?;
        } else if self.eat("@\"") {
            self.here_string("\n\"@", &mut pieces)?;
        } else if self.rest.starts_with(['\'', '"']) {
            self.quoted(&mut pieces)?;
        } else {
            return self.fail("a value");
        }
        Ok(pieces.finish())
    }

    pub(super) fn bare_word(&mut self) -> Parsed<Node> {
        let mut pieces = Pieces::default();
        while let Some(next) = self.peek().filter(|next| !ends_word(*next)) {
            match next {
                '\'' | '"' => self.quoted(&mut pieces)?,
                _ => self.expandable(&mut pieces, false)?,
            }
        }
        Ok(pieces.finish())
    }

    fn quoted(&mut self, pieces: &mut Pieces) -> Parsed<()> {
        let quote = self.take(1);
        loop {
            // A quote that is doubled stands for itself.
            if self.eat(quote) && !self.rest.starts_with(quote) {
                return Ok(());
            } else if self.rest.is_empty() {
                return self.fail("a closing quote");
            } else if quote == "\"" {
                self.expandable(pieces, false)?;
            } else if let Some(character) = self.next() {
                pieces.push(character);
            }
        }
    }

    fn here_string(&mut self, end: &str, pieces: &mut Pieces) -> Parsed<()> {
        self.take_while(|c| c.is_whitespace() && c != '\n');
        if self.eat(end) {
            return Ok(());
        } else if !self.eat("\n") {
            return self.fail("a new line after the here-string's opening");
        }
        while !self.eat(end) {
            if self.rest.is_empty() {
                return self.fail("the end of the here-string");
            } else if end.contains('"') {
                self.expandable(pieces, true)?;
            } else if let Some(character) = self.next() {
                pieces.push(character);
            }
        }
        Ok(())
    }

    /// Reads one character, escape, variable or subexpression.
    fn expandable(&mut self, pieces: &mut Pieces, in_here_string: bool) -> Parsed<()> {
        if self.eat("$(") {
            let code = self.subexpression(in_here_string)?;
            pieces.0.push(
                self.nested(|parser| Parser::whole(&code, parser.depth))?
                    .body,
            );
        } else if self.starts_variable() && self.eat("$") {
            pieces.0.push(Node::Variable(self.variable_name()?));
        } else if self.eat("`u{") {
            let code = u32::from_str_radix(self.take_while(|c| c.is_ascii_hexdigit()), 16);
            pieces.push(
                code.ok()
                    .and_then(char::from_u32)
                    .unwrap_or(char::REPLACEMENT_CHARACTER),
            );
            self.expect("}")?;
        } else if self.eat("`") {
            pieces.push(match self.next() {
                Some('n') => '\n',
                Some('r') => '\r',
                Some('t' | '0' | 'a' | 'b' | 'e' | 'f' | 'v') => '\t',
                other => other.unwrap_or('`'),
            });
        } else if let Some(character) = self.next() {
            pieces.push(character);
        }
        Ok(())
    }

    /// Inside a string, PowerShell finds the end of `$(…)` by counting parentheses, even quoted ones.
    fn subexpression(&mut self, in_here_string: bool) -> Parsed<String> {
        let mut code = String::new();
        let mut open = 1_usize;
        loop {
            let Some(character) = self.next() else {
                return self.fail(")");
            };
            open = open + usize::from(character == '(') - usize::from(character == ')');
            if open == 0 {
                return Ok(code);
            }
            let is_escape = !in_here_string && matches!(character, '`' | '"') && self.eat("\"");
            code.push(if is_escape { '"' } else { character });
        }
    }
}
