//! Groups, conditionals, loops and function definitions.

use std::rc::Rc;

use super::parser::{Parsed, Parser};
use super::word::Until;
use super::{Form, Guarded, Modifier, Part, Script, name_length};

impl Parser<'_> {
    /// Reads a compound command, if one starts here.
    pub(super) fn compound(&mut self) -> Parsed<Option<Form>> {
        let form = if let Some(expression) = self.arithmetic()? {
            Form::Test(vec![expression])
        } else if self.eat("(") {
            Form::Subshell(self.script_until(")")?)
        } else if self.keyword("{") {
            Form::Group(self.script_until("}")?)
        } else if self.keyword("if") {
            self.conditional()?
        } else if self.keyword("while") || self.keyword("until") {
            Form::Loop(Guarded {
                condition: self.script()?,
                body: self.loop_body()?,
            })
        } else if self.keyword("for") || self.keyword("select") {
            self.for_loop()?
        } else if self.keyword("case") {
            self.case()?
        } else if self.keyword("[[") {
            self.test()?
        } else if self.keyword("function") {
            self.skip_blanks();
            let name = self.take(self.rest.find([' ', '\t', '\n', '(']).unwrap_or(0));
            self.skip_blanks();
            self.eat("()");
            self.function(name.to_owned())?
        } else {
            return Ok(None);
        };
        Ok(Some(form))
    }

    pub(super) fn function(&mut self, name: String) -> Parsed<Form> {
        self.skip_lines()?;
        Ok(Form::Function {
            name,
            body: Rc::new(self.nested(Self::command)?),
        })
    }

    pub(super) fn script_until(&mut self, closer: &'static str) -> Parsed<Script> {
        let script = self.script()?;
        self.require(closer)?;
        Ok(script)
    }

    fn conditional(&mut self) -> Parsed<Form> {
        let mut arms = Vec::new();
        while arms.is_empty() || self.keyword("elif") {
            arms.push(Guarded {
                condition: self.script_until("then")?,
                body: self.script()?,
            });
        }
        let exhaustive = self.keyword("else");
        if exhaustive {
            arms.push(Guarded {
                condition: Vec::new(),
                body: self.script()?,
            });
        }
        self.require("fi")?;
        Ok(Form::Branches { arms, exhaustive })
    }

    fn for_loop(&mut self) -> Parsed<Form> {
        self.skip_blanks();
        if let Some(expression) = self.arithmetic()? {
            let condition = vec![Form::Test(vec![expression]).into()];
            return Ok(Form::Loop(Guarded {
                condition,
                body: self.loop_body()?,
            }));
        }
        let name = self.take(name_length(self.rest)).to_owned();
        let mut words = Vec::new();
        self.skip_lines()?;
        if self.keyword("in") {
            while self.at_word() {
                words.push(self.word(Until::Blank)?);
            }
        } else {
            words.push(vec![Part::Parameter {
                name: "@".to_owned(),
                modifier: Modifier::None,
                quoted: true,
            }]);
        }
        Ok(Form::For {
            name,
            words,
            body: self.loop_body()?,
        })
    }

    fn loop_body(&mut self) -> Parsed<Script> {
        self.skip_blanks();
        self.eat(";");
        self.skip_lines()?;
        if self.keyword("{") {
            return self.script_until("}");
        }
        self.require("do")?;
        self.script_until("done")
    }

    fn case(&mut self) -> Parsed<Form> {
        self.skip_blanks();
        let mut words = vec![self.word(Until::Blank)?];
        self.skip_lines()?;
        self.require("in")?;
        self.skip_lines()?;
        let mut arms = Vec::new();
        while !self.keyword("esac") {
            self.eat("(");
            while self.at_word() {
                words.push(self.word(Until::Blank)?);
                self.skip_blanks();
                self.eat("|");
            }
            self.require(")")?;
            arms.push(Guarded {
                condition: Vec::new(),
                body: self.script()?,
            });
            let _ = self.eat(";;&") || self.eat(";;") || self.eat(";&");
            self.skip_lines()?;
        }
        let branches = Form::Branches {
            arms,
            exhaustive: false,
        };
        Ok(Form::Group(vec![Form::Test(words).into(), branches.into()]))
    }

    fn test(&mut self) -> Parsed<Form> {
        let mut words = Vec::new();
        loop {
            self.skip_lines()?;
            if self.keyword("]]") {
                return Ok(Form::Test(words));
            } else if self.at_word() {
                words.push(self.word(Until::Blank)?);
            } else if !["&&", "|", "(", ")", "<", ">"]
                .iter()
                .any(|operator| self.eat(operator))
            {
                return Err(self.expected("]]"));
            }
        }
    }
}
