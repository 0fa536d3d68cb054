//! Tells SQL from other text.

use sqlparser::dialect::Dialect;
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::Token;

use super::readings::{DIALECTS, tokenize};
use crate::MAX_COMMAND_BYTES;

const FIRST_WORDS: &str = "SELECT WITH VALUES TABLE INSERT REPLACE UPDATE DELETE MERGE CREATE ALTER DROP TRUNCATE RENAME COMMENT
    GRANT REVOKE EXPLAIN DESCRIBE DESC SHOW USE SET RESET PRAGMA ANALYZE VACUUM REINDEX REFRESH OPTIMIZE LOCK COPY ATTACH
    BEGIN START COMMIT ROLLBACK SAVEPOINT DO CALL EXEC EXECUTE PREPARE DECLARE IF";

/// The parser recurses and backtracks, so it is given only this much, nested this deep.
const MOST_BYTES: usize = 32 << 10;
const MOST_TOKENS: usize = 1024;
const MOST_LEVELS: usize = 10;

/// Whether the first word of `text`, after any comments, can start an SQL statement.
///
/// This is also true of a vendor's syntax that [`is_sql`] does not know, and of prose such as
/// "select a font".
pub fn starts_like_sql(text: &str) -> bool {
    let mut rest = text;
    loop {
        rest = rest.trim_start_matches(|c: char| c.is_whitespace() || "(;\u{FEFF}".contains(c));
        let end = match rest.as_bytes() {
            [b'/', b'*', b'!', ..] => return true,
            [b'/', b'*', ..] => "*/",
            [b'-', b'-', ..] | [b'/', b'/', ..] | [b'#', ..] => "\n",
            _ => break,
        };
        rest = rest.split_once(end).map_or("", |(_, after)| after);
    }
    let mut words = rest.split(|c: char| c.is_whitespace() || "(;*/$'\"`[".contains(c));
    let first = words.next().unwrap_or_default();
    FIRST_WORDS
        .split_ascii_whitespace()
        .any(|word| word.eq_ignore_ascii_case(first))
}

/// Whether all of `text` parses as SQL statements, in PostgreSQL, MySQL, SQLite, T-SQL, BigQuery or
/// Snowflake. Text that does not [start like SQL](starts_like_sql) costs almost nothing.
///
/// Past 32 KiB, 1,024 tokens or ten levels of nesting, the rest is taken to be SQL without being parsed.
/// A text can be both SQL and a shell command, as `truncate log` is, so a true answer does not
/// make it safe to give to a shell.
///
/// ```
/// assert!(shell_guard::is_sql("SELECT count(*) FROM orders"));
/// assert!(!shell_guard::is_sql("drop table in postgres"));
/// ```
pub fn is_sql(text: &str) -> bool {
    let text = text.trim_start_matches('\u{FEFF}');
    text.len() <= MAX_COMMAND_BYTES
        && starts_like_sql(text)
        && DIALECTS.into_iter().any(|dialect| parses(dialect, text))
}

fn parses(dialect: &dyn Dialect, text: &str) -> bool {
    let (start, rest) = text.split_at(text.floor_char_boundary(MOST_BYTES));
    let (mut tokens, is_whole) = tokenize(dialect, start);
    let is_long = tokens.len() > MOST_TOKENS;
    if !is_long && (!is_whole || !rest.is_empty()) {
        // So few tokens in so much text means a long string, which the cut may have split.
        return !rest.is_empty();
    }
    tokens.truncate(MOST_TOKENS);
    let statements = tokens.split_inclusive(|token| *token == Token::SemiColon);
    let known: Vec<_> = statements
        .filter(|tokens| !is_do_block(tokens))
        .flatten()
        .cloned()
        .collect();
    if known.is_empty() {
        return !tokens.is_empty();
    }
    let mut parser = Parser::new(dialect)
        .with_recursion_limit(MOST_LEVELS)
        .with_tokens(known);
    match parser.parse_statements() {
        Ok(_) => parser.peek_token_ref().token == Token::EOF,
        Err(ParserError::RecursionLimitExceeded) => true,
        // The statement that was cut short fails only near the cut.
        Err(_) => is_long && parser.index() > MOST_TOKENS / 8,
    }
}

/// The parser does not know PostgreSQL's `DO`, which takes a string and perhaps a language.
fn is_do_block(statement: &[Token]) -> bool {
    let is_body = |token: &Token| {
        matches!(
            token,
            Token::DollarQuotedString(_) | Token::SingleQuotedString(_)
        )
    };
    matches!(statement, [Token::Word(first), rest @ ..]
        if first.keyword == Keyword::DO && rest.len() <= 4 && rest.iter().any(is_body))
}
