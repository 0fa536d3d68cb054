//! Parses PowerShell. The tree keeps what would run and which text flows where, and drops the
//! rest, such as the precedence of operators.

mod command;
mod expression;
mod quoting;
mod statement;

use std::rc::Rc;

use crate::{Error, MAX_DEPTH};

/// A statement or an expression. In PowerShell both have a value.
pub(super) enum Node {
    Text(String),
    /// The name is in lower case, as are those of types, operators and parameters.
    Variable(String),
    Type(String),
    /// A string or a word with variables in it.
    Joined(Vec<Node>),
    /// Statements, or the elements of an array.
    List(Vec<Node>),
    Table(Vec<(Node, Node)>),
    Script(Rc<Script>),
    /// A value and what is done to it, from left to right.
    Steps(Box<Node>, Vec<Step>),
    Assignment {
        target: Box<Node>,
        operator: String,
        value: Box<Node>,
    },
    /// The name, then the arguments.
    Command(Box<Node>, Vec<Argument>),
    Pipeline(Vec<Node>),
    Redirected {
        source: Box<Node>,
        target: Box<Node>,
        append: bool,
    },
    /// Pipelines joined by `&&` or `||`.
    Chain(Vec<Node>),
    /// Exactly one of these runs.
    Branches(Vec<Node>),
    Loop(Box<Node>),
    ForEach {
        name: String,
        items: Box<Node>,
        body: Box<Node>,
    },
    Function(String, Rc<Script>),
}

/// A script block, or the body of a function.
pub(super) struct Script {
    pub(super) parameters: Vec<Parameter>,
    pub(super) body: Node,
}

pub(super) struct Parameter {
    pub(super) name: String,
    pub(super) is_switch: bool,
    pub(super) default: Option<Node>,
}

pub(super) enum Step {
    Property(Node),
    Method(Node, Vec<Node>),
    Index(Node),
    /// A prefix operator or a cast has no operand.
    Operator(String, Option<Node>),
}

pub(super) enum Argument {
    Value(Node),
    /// `-Name` or `-Name:value`, spelt as given, since a native program may mind the case.
    Parameter(String, Option<Node>),
    /// `@name`
    Splat(String),
}

type Parsed<T> = Result<T, Error>;

pub(super) fn parse(code: &str) -> Parsed<Script> {
    // PowerShell takes typographic quotes and dashes for plain ones, and a lone CR for a newline.
    let plain = |character| match character {
        '\u{2018}'..='\u{201B}' => '\'',
        '\u{201C}'..='\u{201E}' => '"',
        '\u{2013}'..='\u{2015}' => '-',
        '\r' => '\n',
        other => other,
    };
    let code = code.trim_start_matches('\u{FEFF}').replace("\r\n", "\n");
    Parser::whole(&code.chars().map(plain).collect::<String>(), 0)
}

struct Parser<'a> {
    code: &'a str,
    rest: &'a str,
    depth: usize,
}

impl<'a> Parser<'a> {
    fn whole(code: &'a str, depth: usize) -> Parsed<Script> {
        let mut parser = Self {
            code,
            rest: code,
            depth,
        };
        if code.contains('\0') {
            return parser.fail("text without NUL bytes");
        }
        let script = parser.script()?;
        match parser.peek() {
            None => Ok(script),
            Some(_) => parser.fail("a statement"),
        }
    }

    fn fail<T>(&self, expected: &'static str) -> Parsed<T> {
        let (read, _) = self.code.split_at(self.code.len() - self.rest.len());
        let line = read.matches('\n').count() + 1;
        Err(Error::PowerShellSyntax { expected, line })
    }

    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.depth >= MAX_DEPTH {
            return Err(Error::TooDeep);
        }
        self.depth += 1;
        let parsed = parse(self);
        self.depth -= 1;
        parsed
    }

    fn peek(&self) -> Option<char> {
        self.rest.chars().next()
    }

    fn next(&mut self) -> Option<char> {
        let next = self.peek()?;
        self.take(next.len_utf8());
        Some(next)
    }

    fn take(&mut self, length: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(length);
        self.rest = rest;
        taken
    }

    fn take_while(&mut self, belongs: impl Fn(char) -> bool) -> &'a str {
        self.take(self.rest.find(|c| !belongs(c)).unwrap_or(self.rest.len()))
    }

    fn eat(&mut self, text: &str) -> bool {
        let rest = self.rest.strip_prefix(text);
        self.rest = rest.unwrap_or(self.rest);
        rest.is_some()
    }

    /// Takes `text`, which may stand on a later line.
    fn expect(&mut self, text: &'static str) -> Parsed<()> {
        self.skip_lines();
        if self.eat(text) {
            Ok(())
        } else {
            self.fail(text)
        }
    }

    /// Takes `text` if it comes next on this line or a later one, and otherwise takes nothing.
    fn eat_later(&mut self, eat: impl FnOnce(&mut Self) -> bool) -> bool {
        let start = self.rest;
        self.skip_lines();
        let found = eat(self);
        if !found {
            self.rest = start;
        }
        found
    }

    /// Skips blanks and comments up to the end of the line.
    fn skip_blanks(&mut self) {
        loop {
            self.take_while(|c| c.is_whitespace() && c != '\n');
            if self.eat("#") {
                self.take_while(|c| c != '\n');
            } else if let Some(comment) = self.rest.strip_prefix("<#") {
                // An unclosed comment is left for the caller to stumble on.
                let Some((_, after)) = comment.split_once("#>") else {
                    return;
                };
                self.rest = after;
            } else if self
                .rest
                .strip_prefix('`')
                .is_some_and(|rest| rest.starts_with(char::is_whitespace))
            {
                self.next();
                self.next();
            } else {
                return;
            }
        }
    }

    fn skip_lines(&mut self) {
        self.skip_blanks();
        while self.eat("\n") {
            self.skip_blanks();
        }
    }
}

/// Whether `character` ends a bare word.
fn ends_word(character: char) -> bool {
    character.is_whitespace() || "(){};,|&".contains(character)
}

fn is_name_part(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

/// One node for many, without a level of nesting for just one.
fn gather(mut nodes: Vec<Node>, many: fn(Vec<Node>) -> Node) -> Node {
    match nodes.pop() {
        Some(only) if nodes.is_empty() => only,
        last => many(nodes.into_iter().chain(last).collect()),
    }
}
