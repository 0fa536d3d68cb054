//! From a condition's text to a tree that is shallow enough for any thread's stack.

use cel::IdedExpr;
use cel::parser::{ParseError, Parser};

use crate::policy::Flaw;
use crate::text::label;

const MAX_SOURCE_BYTES: usize = 4096;
/// Brackets within brackets, and operators on one another's results, are each held to this.
const MAX_NESTING: u16 = 16;
/// Unoptimised, CEL's generated parser needs more stack than a thread usually has.
const STACK_BYTES: usize = 32 << 20;

pub(super) fn parse(source: &str) -> Result<IdedExpr, Flaw> {
    if source.len() > MAX_SOURCE_BYTES {
        return Err(too_much("longer than 4096 bytes"));
    }
    let parse = || {
        let parsed = Parser::new().max_recursion_depth(MAX_NESTING).parse(source);
        parsed.map_err(|failure| describe(&failure.errors))
    };
    let roomy = std::thread::Builder::new().stack_size(STACK_BYTES);
    let parsed = std::thread::scope(|scope| roomy.spawn_scoped(scope, parse).ok()?.join().ok());
    parsed.unwrap_or_else(|| Err(Flaw::new("`when` could not be parsed", "try again")))
}

fn too_much(what: &str) -> Flaw {
    Flaw::new(format!("`when` is {what}"), "split it over several rules")
}

fn describe(errors: &[ParseError]) -> Flaw {
    // The parser reports its limit only in words.
    if errors.iter().any(|it| it.msg.contains("Recursion limit")) {
        return too_much(&format!("nested more than {MAX_NESTING} levels deep"));
    }
    let cause = errors.first().map_or_else(String::new, |error| {
        let message = error.msg.trim_start_matches("Syntax error: ");
        // The list of tokens that could come next is long and seldom helps.
        let message = message.split(" expecting {").next().unwrap_or(message);
        format!(" at column {}: {}", error.pos.1, label(message))
    });
    let fix = "operators are == != < <= > >= && || ! and in; for text, call a method, as in tool.startsWith('drop_')";
    Flaw::new(format!("`when` is not valid CEL{cause}"), fix)
}
