//! Statements that start with a keyword, and the blocks that hold statements.

use std::rc::Rc;

use super::{Node, Parameter, Parsed, Parser, Script, ends_word, gather, is_name_part};

const NOTHING: Node = Node::List(Vec::new());

impl Parser<'_> {
    /// Reads a `param(…)` block, if there is one, and then statements.
    pub(super) fn script(&mut self) -> Parsed<Script> {
        let mut parameters = Vec::new();
        let body = self.statements_with(Some(&mut parameters))?;
        Ok(Script { parameters, body })
    }

    /// Reads up to a closing bracket or the end.
    pub(super) fn statements(&mut self) -> Parsed<Node> {
        self.statements_with(None)
    }

    fn statements_with(&mut self, mut parameters: Option<&mut Vec<Parameter>>) -> Parsed<Node> {
        let mut statements = Vec::new();
        loop {
            self.skip_lines();
            if matches!(self.peek(), None | Some(')' | '}')) {
                return Ok(gather(statements, Node::List));
            } else if let Some(parameters) = &mut parameters
                && self.keyword("param")
            {
                **parameters = self.parameters(&mut statements)?;
            } else if !self.eat(";") {
                statements.push(self.statement()?);
            }
        }
    }

    /// Takes `word`, in any case, if it stands whole.
    pub(super) fn keyword(&mut self, word: &str) -> bool {
        let found = self
            .rest
            .split_at_checked(word.len())
            .is_some_and(|(start, after)| {
                start.eq_ignore_ascii_case(word) && after.chars().next().is_none_or(ends_word)
            });
        self.take(if found { word.len() } else { 0 });
        found
    }

    fn later_keyword(&mut self, word: &str) -> bool {
        self.eat_later(|parser| parser.keyword(word))
    }

    pub(super) fn statement(&mut self) -> Parsed<Node> {
        self.nested(|parser| {
            parser.skip_lines();
            if parser
                .rest
                .strip_prefix(':')
                .is_some_and(|label| label.starts_with(is_name_part))
            {
                parser.take_while(|c| c == ':' || is_name_part(c));
                parser.skip_lines();
            }
            let start = parser.rest;
            let word = parser.take_while(|c| !ends_word(c)).to_ascii_lowercase();
            match &*word {
                "if" => parser.branches(),
                "foreach" => parser.for_each(),
                "for" | "while" => parser.repeat(),
                "do" => parser.repeat_first(),
                "switch" => parser.switch(),
                "try" => parser.attempt(),
                "trap" => parser.handler(),
                "function" | "filter" => parser.function(),
                "class" | "enum" => parser.class(),
                "begin" | "process" | "end" | "clean" | "dynamicparam"
                    if parser.comes_next('{') =>
                {
                    parser.block()
                }
                "return" | "throw" | "exit" => {
                    parser.skip_blanks();
                    if parser.ends_statement() {
                        Ok(NOTHING)
                    } else {
                        parser.statement()
                    }
                }
                _ => {
                    parser.rest = start;
                    parser.chain()
                }
            }
        })
    }

    fn comes_next(&mut self, bracket: char) -> bool {
        self.eat_later(|parser| parser.peek() == Some(bracket))
    }

    pub(super) fn ends_statement(&self) -> bool {
        matches!(self.peek(), None | Some('\n' | ';' | ')' | '}'))
    }

    fn enclosed(&mut self, open: &'static str, close: &'static str) -> Parsed<Node> {
        self.expect(open)?;
        let inside = self.statements()?;
        self.expect(close)?;
        Ok(inside)
    }

    fn block(&mut self) -> Parsed<Node> {
        self.enclosed("{", "}")
    }

    pub(super) fn script_block(&mut self) -> Parsed<Script> {
        self.expect("{")?;
        let script = self.script()?;
        self.expect("}")?;
        Ok(script)
    }

    fn branches(&mut self) -> Parsed<Node> {
        let (mut conditions, mut arms) = (Vec::new(), Vec::new());
        while arms.is_empty() || self.later_keyword("elseif") {
            let condition = self.enclosed("(", ")")?;
            conditions.push(discarded(condition));
            arms.push(self.block()?);
        }
        arms.push(if self.later_keyword("else") {
            self.block()?
        } else {
            NOTHING
        });
        conditions.push(Node::Branches(arms));
        Ok(Node::List(conditions))
    }

    fn for_each(&mut self) -> Parsed<Node> {
        self.expect("(")?;
        self.expect("$")?;
        let name = self.variable_name()?;
        if !self.eat_later(|parser| {
            parser
                .take_while(char::is_alphabetic)
                .eq_ignore_ascii_case("in")
        }) {
            return self.fail("in");
        }
        let items = Box::new(self.statement()?);
        self.expect(")")?;
        let body = Box::new(self.block()?);
        Ok(Node::ForEach { name, items, body })
    }

    fn repeat(&mut self) -> Parsed<Node> {
        let head = discarded(self.enclosed("(", ")")?);
        Ok(Node::Loop(Box::new(Node::List(vec![head, self.block()?]))))
    }

    fn repeat_first(&mut self) -> Parsed<Node> {
        let body = self.block()?;
        if !self.later_keyword("while") && !self.later_keyword("until") {
            return self.fail("while or until");
        }
        let condition = discarded(self.enclosed("(", ")")?);
        Ok(Node::Loop(Box::new(Node::List(vec![body, condition]))))
    }

    /// A `switch` is a loop over its value in which any of the arms may run.
    fn switch(&mut self) -> Parsed<Node> {
        let mut items = Vec::new();
        while !self.comes_next('{') {
            self.skip_lines();
            let is_option = self.peek() == Some('-');
            let value = self.argument_value()?;
            items.extend((!is_option).then_some(value));
        }
        self.expect("{")?;
        let mut arms = Vec::new();
        while !self.eat_later(|parser| parser.eat("}")) {
            self.skip_lines();
            if !self.eat(";") {
                arms.push(discarded(self.argument_value()?));
                arms.push(optional(self.block()?));
            }
        }
        let (items, body) = (Box::new(Node::List(items)), Box::new(Node::List(arms)));
        Ok(Node::ForEach {
            name: "_".to_owned(),
            items,
            body,
        })
    }

    fn attempt(&mut self) -> Parsed<Node> {
        let mut parts = vec![self.block()?];
        while self.later_keyword("catch") || self.eat_later(|parser| parser.eat_catch_before_type())
        {
            parts.push(self.handler()?);
        }
        if self.later_keyword("finally") {
            parts.push(self.block()?);
        }
        Ok(Node::List(parts))
    }

    fn eat_catch_before_type(&mut self) -> bool {
        self.take_while(char::is_alphabetic)
            .eq_ignore_ascii_case("catch")
            && self.peek() == Some('[')
    }

    /// The types and the block of a `catch` or a `trap`.
    fn handler(&mut self) -> Parsed<Node> {
        while self.comes_next('[') {
            self.type_name(&mut Vec::new())?;
            self.eat_later(|parser| parser.eat(","));
        }
        Ok(optional(self.block()?))
    }

    fn function(&mut self) -> Parsed<Node> {
        self.skip_lines();
        let name = self.take_while(|c| !ends_word(c)).to_lowercase();
        let name = name.rsplit(':').next().unwrap_or_default().to_owned();
        let mut statements = Vec::new();
        let parameters = if self.comes_next('(') {
            self.parameters(&mut statements)?
        } else {
            Vec::new()
        };
        let mut script = self.script_block()?;
        script.parameters.extend(parameters);
        statements.push(Node::Function(name, Rc::new(script)));
        Ok(gather(statements, Node::List))
    }

    /// Reads `(…)`. The arguments of attributes, which may be script blocks, go to `code`.
    fn parameters(&mut self, code: &mut Vec<Node>) -> Parsed<Vec<Parameter>> {
        self.expect("(")?;
        let mut parameters = Vec::new();
        while !self.eat_later(|parser| parser.eat(")")) {
            let mut is_switch = false;
            while self.comes_next('[') {
                is_switch |= self.type_name(code)? == "switch";
            }
            self.expect("$")?;
            let name = self.variable_name()?;
            let has_default = self.eat_later(|parser| parser.eat("="));
            let default = has_default.then(|| self.expression(false)).transpose()?;
            parameters.push(Parameter {
                name,
                is_switch,
                default,
            });
            self.eat_later(|parser| parser.eat(","));
        }
        Ok(parameters)
    }

    /// Keeps the methods of a class or an enum, as script blocks, and its initial values.
    fn class(&mut self) -> Parsed<Node> {
        self.take_while(|c| is_name_part(c) || c.is_whitespace() || ":,.[]".contains(c));
        self.expect("{")?;
        let mut code = Vec::new();
        while !self.eat_later(|parser| parser.eat("}")) {
            self.skip_lines();
            match self.peek() {
                Some('[') => _ = self.type_name(&mut code)?,
                Some('{') => code.push(Node::Script(Rc::new(self.script_block()?))),
                Some('(') => {
                    let parameters = self.parameters(&mut code)?;
                    code.extend(
                        parameters
                            .into_iter()
                            .filter_map(|parameter| parameter.default),
                    );
                }
                _ if self.eat("=") => code.push(self.expression(true)?),
                _ if self.eat(":") && self.later_keyword("base") => {
                    code.extend(self.call_arguments()?)
                }
                _ if self
                    .take_while(|c| is_name_part(c) || "$;".contains(c))
                    .is_empty() =>
                {
                    return self.fail("}");
                }
                _ => {}
            }
        }
        Ok(discarded(Node::List(code)))
    }
}

fn optional(node: Node) -> Node {
    Node::Branches(vec![node, NOTHING])
}

/// Runs `node` and drops its value.
pub(super) fn discarded(node: Node) -> Node {
    Node::Assignment {
        target: Box::new(NOTHING),
        operator: "=".to_owned(),
        value: Box::new(node),
    }
}
