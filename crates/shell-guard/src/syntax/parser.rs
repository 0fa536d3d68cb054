//! Lists, pipelines and simple commands.

use super::redirect::HereDocument;
use super::word::{Until, ends_word};
use super::{
    Assigned, Assignment, Chain, Command, Form, Join, Part, Pipeline, Redirect, Script, Simple,
    Word, name_length,
};
use crate::text::listed;
use crate::{Error, MAX_DEPTH};

pub(super) type Parsed<T> = Result<T, Error>;

/// Parses a script that already stands `depth` levels deep.
pub(crate) fn parse(source: &str, depth: usize) -> Parsed<Script> {
    let mut parser = Parser::new(source, depth);
    let script = parser.script()?;
    if parser.rest.is_empty() {
        Ok(script)
    } else {
        Err(parser.expected("a command"))
    }
}

pub(super) struct Parser<'a> {
    source: &'a str,
    pub(super) rest: &'a str,
    pub(super) depth: usize,
    /// Here-documents whose bodies start after the next newline.
    pub(super) pending: Vec<HereDocument>,
    pub(super) in_substitution: bool,
}

impl<'a> Parser<'a> {
    pub(super) fn new(source: &'a str, depth: usize) -> Self {
        Self {
            source,
            rest: source,
            depth,
            pending: Vec::new(),
            in_substitution: false,
        }
    }

    /// Reads commands up to the end, or a token that closes the enclosing construct.
    pub(super) fn script(&mut self) -> Parsed<Script> {
        let mut script = Vec::new();
        loop {
            self.skip_lines()?;
            let closers = ["then", "elif", "else", "fi", "do", "done", "esac", "}"];
            if self.rest.is_empty()
                || self.rest.starts_with([')', ';'])
                || closers.iter().any(|word| self.at_keyword(word))
            {
                return Ok(script);
            }
            let mut chain = self.chain()?;
            chain.background = self.eat("&");
            let ends_case_arm = self.rest.starts_with(";;") || self.rest.starts_with(";&");
            let separated = chain.background
                || (!ends_case_arm && self.eat(";"))
                || self.rest.starts_with('\n');
            script.push(chain);
            if !separated {
                return Ok(script);
            }
        }
    }

    fn chain(&mut self) -> Parsed<Chain> {
        let mut chain = Chain {
            first: self.pipeline()?,
            rest: Vec::new(),
            background: false,
        };
        loop {
            let join = if self.eat("&&") {
                Join::And
            } else if self.eat("||") {
                Join::Or
            } else {
                return Ok(chain);
            };
            self.skip_lines()?;
            chain.rest.push((join, self.pipeline()?));
        }
    }

    fn pipeline(&mut self) -> Parsed<Pipeline> {
        let mut pipeline = vec![self.nested(Self::command)?];
        while !self.rest.starts_with("||") && (self.eat("|&") || self.eat("|")) {
            self.skip_lines()?;
            pipeline.push(self.nested(Self::command)?);
        }
        Ok(pipeline)
    }

    pub(super) fn command(&mut self) -> Parsed<Command> {
        self.skip_prefixes();
        let mut redirects = Vec::new();
        let form = match self.compound()? {
            Some(form) => form,
            None => self.simple(&mut redirects)?,
        };
        while let Some(redirect) = self.redirect()? {
            redirects.push(redirect);
        }
        Ok(Command { form, redirects })
    }

    /// `!`, `time` and `coproc` change nothing about what runs.
    fn skip_prefixes(&mut self) {
        loop {
            let before = self.rest;
            if self.keyword("time") {
                self.keyword("-p");
                self.skip_blanks();
                if self.rest.starts_with('-') {
                    // The `time` program, with options of its own.
                    self.rest = before;
                    return;
                }
            } else if !self.keyword("!") && !self.keyword("coproc") {
                return;
            }
        }
    }

    fn simple(&mut self, redirects: &mut Vec<Redirect>) -> Parsed<Form> {
        let mut simple = Simple::default();
        loop {
            if let Some(redirect) = self.redirect()? {
                redirects.push(redirect);
                continue;
            }
            let declares = |word: &Word| matches!(&**word, [Part::Bare(name)] if listed("export local declare typeset readonly", name));
            if simple.words.first().is_none_or(declares)
                && let Some(assignment) = self.assignment()?
            {
                simple.assignments.push(assignment);
            } else if self.at_word() {
                simple.words.push(self.word(Until::Blank)?);
            } else {
                break;
            }
        }
        if let [word] = &*simple.words
            && let [Part::Bare(name)] = &**word
            && self.eat("(")
        {
            self.require(")")?;
            return self.function(name.clone());
        }
        if simple.words.is_empty() && simple.assignments.is_empty() && redirects.is_empty() {
            return Err(self.expected("a command"));
        }
        Ok(Form::Simple(simple))
    }

    fn assignment(&mut self) -> Parsed<Option<Assignment>> {
        let (name, after) = self.rest.split_at(name_length(self.rest));
        if name.is_empty() {
            return Ok(None);
        } else if after.starts_with('[') {
            return self.element_assignment(name, after);
        }
        let append = after.starts_with("+=");
        let Some(value) = after.strip_prefix(if append { "+=" } else { "=" }) else {
            return Ok(None);
        };
        self.rest = value;
        let value = if self.eat("(") {
            let mut words = Vec::new();
            self.skip_lines()?;
            while self.at_word() {
                words.push(self.word(Until::Blank)?);
                self.skip_lines()?;
            }
            self.require(")")?;
            Assigned::Array(words)
        } else {
            Assigned::Scalar(self.word(Until::Blank)?)
        };
        Ok(Some(Assignment {
            name: name.to_owned(),
            append,
            value,
        }))
    }

    /// Reads `name[index]=value`, after which the array as a whole counts as unknown.
    fn element_assignment(&mut self, name: &str, subscript: &'a str) -> Parsed<Option<Assignment>> {
        let before = std::mem::replace(&mut self.rest, subscript);
        let mut parts = self.bracketed()?;
        if !self.eat("=") && !self.eat("+=") {
            // Bash reads on to the bracket even so, and other shells do not.
            if subscript
                .split_at(subscript.len() - self.rest.len())
                .0
                .contains(ends_word)
            {
                return Err(self.expected("="));
            }
            self.rest = before;
            return Ok(None);
        }
        parts.extend(self.word(Until::Blank)?);
        let value = Assigned::Scalar(vec![Part::Arithmetic(parts)]);
        Ok(Some(Assignment {
            name: name.to_owned(),
            append: false,
            value,
        }))
    }

    pub(super) fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.depth >= MAX_DEPTH {
            return Err(Error::TooDeep);
        }
        self.depth += 1;
        let result = read(self);
        self.depth -= 1;
        result
    }

    /// Skips spaces, line continuations and a comment.
    pub(super) fn skip_blanks(&mut self) {
        while self.eat(" ") || self.eat("\t") || self.eat("\\\n") {}
        if self.rest.starts_with('#') {
            self.take(self.rest.find('\n').unwrap_or(self.rest.len()));
        }
    }

    /// Skips blank lines too, and reads the here-documents that they start.
    pub(super) fn skip_lines(&mut self) -> Parsed<()> {
        self.skip_blanks();
        while self.eat("\n") {
            self.read_here_documents()?;
            self.skip_blanks();
        }
        Ok(())
    }

    pub(super) fn at_word(&mut self) -> bool {
        self.skip_blanks();
        self.rest.starts_with(|c| !ends_word(c))
            || self.rest.starts_with("<(")
            || self.rest.starts_with(">(")
    }

    fn at_keyword(&self, keyword: &str) -> bool {
        self.rest.strip_prefix(keyword).is_some_and(|after| {
            after
                .trim_start_matches("\\\n")
                .chars()
                .next()
                .is_none_or(ends_word)
        })
    }

    pub(super) fn keyword(&mut self, keyword: &str) -> bool {
        self.skip_blanks();
        self.at_keyword(keyword) && self.eat(keyword)
    }

    pub(super) fn require(&mut self, token: &'static str) -> Parsed<()> {
        self.skip_blanks();
        if self.eat(token) {
            Ok(())
        } else {
            Err(self.expected(token))
        }
    }

    pub(super) fn eat(&mut self, token: &str) -> bool {
        self.rest
            .strip_prefix(token)
            .map(|rest| self.rest = rest)
            .is_some()
    }

    pub(super) fn take(&mut self, bytes: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(bytes);
        self.rest = rest;
        taken
    }

    pub(super) fn expected(&self, expected: &'static str) -> Error {
        let (read, _) = self.source.split_at(self.source.len() - self.rest.len());
        Error::Syntax {
            expected,
            line: read.matches('\n').count() + 1,
        }
    }
}
