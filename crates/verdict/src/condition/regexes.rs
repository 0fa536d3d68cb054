//! An author's regular expressions. Ten characters can compile to megabytes, so they share a budget.

use std::ops::Deref;

use regex::{Regex, RegexBuilder};
use regex_syntax::ast::{self, AssertionKind, Ast, ClassPerl, ClassPerlKind, ClassSetItem, Span};

use crate::policy::Flaw;
use crate::text::label;

/// The library does not tell a size, only whether it is within a limit. Each of these is tried.
const SIZES: [usize; 5] = [32 << 10, 128 << 10, 512 << 10, 2 << 20, 10 << 20];
const BUDGET: usize = 128 << 20;

/// A regular expression, and a bound on its compiled size.
#[derive(Debug)]
pub(crate) struct SizedRegex {
    pub(super) regex: Regex,
    bytes: usize,
}

/// What one policy's regular expressions take so far.
#[derive(Default)]
pub(crate) struct Budget(usize);

impl SizedRegex {
    /// The error does not quote the pattern, as it may spell a secret.
    pub(crate) fn compile(pattern: &str) -> Result<Self, Flaw> {
        for bytes in SIZES {
            match RegexBuilder::new(pattern).size_limit(bytes).build() {
                Ok(regex) => return Ok(Self { regex, bytes }),
                Err(regex::Error::CompiledTooBig(_)) => {}
                Err(error) => return Err(invalid(&error.to_string())),
            }
        }
        Err(too_large("the regular expression compiles to over 10 MiB"))
    }
}

impl Deref for SizedRegex {
    type Target = Regex;

    fn deref(&self) -> &Regex {
        &self.regex
    }
}

impl Budget {
    pub(crate) fn charge(&mut self, regex: &SizedRegex) -> Result<(), Flaw> {
        self.0 += regex.bytes;
        if self.0 > BUDGET {
            return Err(too_large(
                "the policy's regular expressions compile to over 128 MiB",
            ));
        }
        Ok(())
    }
}

/// CEL's patterns are RE2's. This respells one so that the `regex` crate reads it as RE2 does: there
/// `\w`, `\d`, `\s` and `\b` are ASCII, so that `^\w+$` admits no look-alike from another script.
pub(super) fn as_re2(pattern: &str) -> Result<String, Flaw> {
    let tree = ast::parse::Parser::new().parse(pattern);
    let tree = tree.map_err(|error| invalid(&error.to_string()))?;
    let mut respelt = pattern.to_owned();
    for (span, text) in ast::visit(&tree, Re2::default())?.into_iter().rev() {
        respelt.replace_range(span.start.offset..span.end.offset, &text);
    }
    Ok(respelt)
}

/// The parts of a pattern to replace, from left to right.
#[derive(Default)]
struct Re2(Vec<(Span, String)>);

impl Re2 {
    fn class(&mut self, class: &ClassPerl) {
        let members = match class.kind {
            ClassPerlKind::Digit => "0-9",
            ClassPerlKind::Space => r"\t\n\f\r\x20",
            ClassPerlKind::Word => "0-9A-Za-z_",
        };
        let not = if class.negated { "^" } else { "" };
        self.0.push((class.span, format!("[{not}{members}]")));
    }
}

impl ast::Visitor for Re2 {
    type Output = Vec<(Span, String)>;
    type Err = Flaw;

    fn finish(self) -> Result<Self::Output, Flaw> {
        Ok(self.0)
    }

    fn visit_pre(&mut self, tree: &Ast) -> Result<(), Flaw> {
        match tree {
            Ast::ClassPerl(class) => self.class(class),
            Ast::Assertion(assertion) => {
                let text = match assertion.kind {
                    AssertionKind::WordBoundary => r"(?-u:\b)",
                    AssertionKind::NotWordBoundary => r"(?-u:\B)",
                    AssertionKind::WordBoundaryStartAngle => "<",
                    AssertionKind::WordBoundaryEndAngle => ">",
                    _ => return Ok(()),
                };
                self.0.push((assertion.span, text.to_owned()));
            }
            _ => {}
        }
        Ok(())
    }

    fn visit_class_set_item_pre(&mut self, item: &ClassSetItem) -> Result<(), Flaw> {
        match item {
            ClassSetItem::Perl(class) => self.class(class),
            ClassSetItem::Bracketed(_) => return Err(unlike_re2()),
            _ => {}
        }
        Ok(())
    }

    fn visit_class_set_binary_op_pre(&mut self, _: &ast::ClassSetBinaryOp) -> Result<(), Flaw> {
        Err(unlike_re2())
    }
}

fn unlike_re2() -> Flaw {
    Flaw::new(
        "a character class holds `[`, `&&`, `--` or `~~`, and RE2 has no operations on classes",
        "put a backslash before such a character",
    )
}

fn too_large(message: &str) -> Flaw {
    let fix = r"use fewer or shorter ones, and [0-9a-z] in place of Unicode classes such as \pL";
    Flaw::new(message, fix)
}

fn invalid(error: &str) -> Flaw {
    let cause = error.lines().last().unwrap_or_default();
    let cause = label(cause.trim_start_matches("error: "));
    Flaw::new(
        format!("not a valid regular expression: {cause}"),
        "use RE2 syntax, which has no look-around or back-references",
    )
}
