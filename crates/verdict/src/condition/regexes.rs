//! An author's regular expressions. Ten characters can compile to megabytes, so they share a budget.

use std::ops::Deref;

use regex::{Regex, RegexBuilder};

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

fn too_large(message: &str) -> Flaw {
    let fix = r"use fewer or shorter ones, and [0-9a-z] in place of \w, which takes in all Unicode";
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
