//! The one judge of SQL, for database clients, one-liners and the arguments of database tools.
//!
//! The dialect is unknown, so a script is split into tokens once for each dialect, and a loss in
//! any plausible reading counts. Statements are judged by their tokens and not by a syntax tree,
//! because no parser knows every vendor's syntax.

mod condition;
mod readings;
mod recognize;
mod statement;

use std::collections::BTreeSet;

pub use recognize::{is_sql, starts_like_sql};

use crate::{Error, MAX_COMMAND_BYTES};

/// A script that loses data holds one of these words.
const VERBS: [&str; 6] = ["DROP", "TRUNCATE", "DELETE", "UPDATE", "RESET", "REPLACE"];

/// The statements in `script` that drop something or change every row, each named as in `DROP`.
pub(crate) fn losses(script: &str) -> Result<BTreeSet<&'static str>, Error> {
    let mut losses = BTreeSet::new();
    let mut allowance = 3 * MAX_COMMAND_BYTES;
    // Strings that are themselves run, such as the body of a `DO` block, join the queue.
    let mut pending = BTreeSet::from([script.to_owned()]);
    while let Some(script) = pending.pop_first() {
        let upper = script.to_ascii_uppercase();
        if !VERBS.iter().any(|verb| upper.contains(verb)) {
            continue;
        }
        // Even a tiny script costs six tokenizers.
        allowance = allowance
            .checked_sub(script.len() + 64)
            .ok_or(Error::TooComplex)?;
        let runs_strings = ["EXEC", "PREPARE"].iter().any(|word| upper.contains(word));
        readings::for_each_statement(&script, &mut |nodes| {
            statement::find_losses(nodes, &mut losses);
            statement::find_code(nodes, runs_strings, &mut pending);
        })?;
    }
    Ok(losses)
}

/// A token of a statement, or a group of them in parentheses.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Node {
    /// A keyword or a bare name, in upper case.
    Word(String),
    /// A quoted name, a variable or a parameter.
    Name(String),
    Number(String),
    Text(String),
    Sign(String),
    Group(Vec<Node>),
}

impl Node {
    /// The spelling of a word or a sign, and nothing for data.
    fn code(&self) -> &str {
        match self {
            Self::Word(code) | Self::Sign(code) => code,
            _ => "",
        }
    }

    /// Whether this is one of the words or signs in a space-separated table.
    fn is(&self, table: &str) -> bool {
        let code = self.code();
        !code.is_empty()
            && table.contains(code)
            && table.split_ascii_whitespace().any(|entry| entry == code)
    }
}
