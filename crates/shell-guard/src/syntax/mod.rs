//! The syntax tree of a shell script, and a recursive-descent parser for it.
//!
//! A guard is only as good as its agreement with the shell about where code ends and data
//! begins. The available parser crates disagree with Bash, sometimes silently, on here-documents
//! in substitutions, backquotes and line continuations. This one never backtracks.

mod compound;
mod parser;
mod redirect;
mod word;

use std::cell::OnceCell;
use std::rc::Rc;

pub(crate) use parser::parse;

pub(crate) type Script = Vec<Chain>;
pub(crate) type Pipeline = Vec<Command>;
pub(crate) type Word = Vec<Part>;

/// Pipelines joined by `&&` and `||`.
pub(crate) struct Chain {
    pub(crate) first: Pipeline,
    pub(crate) rest: Vec<(Join, Pipeline)>,
    pub(crate) background: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Join {
    And,
    Or,
}

pub(crate) struct Command {
    pub(crate) form: Form,
    pub(crate) redirects: Vec<Redirect>,
}

pub(crate) enum Form {
    Simple(Simple),
    Group(Script),
    Subshell(Script),
    /// `if` and `case`: at most one body runs, and exactly one if `exhaustive`.
    Branches {
        arms: Vec<Guarded>,
        exhaustive: bool,
    },
    /// `while` and `until`.
    Loop(Guarded),
    /// `for` and `select`.
    For {
        name: String,
        words: Vec<Word>,
        body: Script,
    },
    Function {
        name: String,
        body: Rc<Command>,
    },
    /// `[[ … ]]`, `(( … ))` and `case` patterns: words that are expanded but not run.
    Test(Vec<Word>),
}

pub(crate) struct Guarded {
    pub(crate) condition: Script,
    pub(crate) body: Script,
}

#[derive(Default)]
pub(crate) struct Simple {
    pub(crate) assignments: Vec<Assignment>,
    pub(crate) words: Vec<Word>,
}

pub(crate) struct Assignment {
    pub(crate) name: String,
    pub(crate) append: bool,
    pub(crate) value: Assigned,
}

pub(crate) enum Assigned {
    Scalar(Word),
    Array(Vec<Word>),
}

pub(crate) enum Redirect {
    Read(Word),
    Write {
        target: Word,
        append: bool,
        stdout: bool,
    },
    /// A here-string, or a here-document, whose body the parser meets only on a later line.
    Here(Rc<OnceCell<Word>>),
}

pub(crate) enum Part {
    /// Unquoted text, in which braces are special.
    Bare(String),
    Quoted(String),
    Parameter {
        name: String,
        modifier: Modifier,
        quoted: bool,
    },
    Substitution {
        script: Script,
        quoted: bool,
    },
    /// `<(…)`, or `>(…)` if `writable`.
    Process {
        script: Script,
        writable: bool,
    },
    Arithmetic(Word),
}

pub(crate) enum Modifier {
    None,
    /// `${name[index]}`; `None` is every element.
    Element(Option<usize>),
    /// `${name:-word}` and `${name:=word}`.
    Default(Word),
    /// `${name:?word}`.
    Required(Word),
    /// Any other form, whose result is not worked out.
    Other(Word),
}

impl From<Form> for Chain {
    fn from(form: Form) -> Self {
        let first = vec![Command {
            form,
            redirects: Vec::new(),
        }];
        Self {
            first,
            rest: Vec::new(),
            background: false,
        }
    }
}

/// The length of the variable name that `text` starts with.
pub(crate) fn name_length(text: &str) -> usize {
    if text.starts_with(|c: char| c.is_ascii_digit()) {
        return 0;
    }
    text.bytes()
        .take_while(|byte| byte.is_ascii_alphanumeric() || *byte == b'_')
        .count()
}
