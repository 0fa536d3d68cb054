//! Splits a script into statements, as each dialect would.

use sqlparser::dialect::{
    BigQueryDialect, Dialect, MsSqlDialect, MySqlDialect, PostgreSqlDialect, SQLiteDialect,
    SnowflakeDialect,
};
use sqlparser::tokenizer::{Token, Tokenizer};

use super::Node;
use crate::text::MARKERS;
use crate::{Error, MAX_DEPTH};

pub(super) const DIALECTS: [&dyn Dialect; 6] = [
    &PostgreSqlDialect {},
    &MySqlDialect {},
    &SQLiteDialect {},
    &MsSqlDialect {},
    &BigQueryDialect {},
    &SnowflakeDialect {},
];

/// Without any of these, all dialects agree on where strings, names and comments end.
const DISPUTED: [&str; 10] = ["\\", "\"", "`", "[", "$", "#", "--", "/*", "//", "'''"];

/// Calls `judge` with each statement of each plausible reading.
pub(super) fn for_each_statement(
    script: &str,
    judge: &mut dyn FnMut(&[Node]),
) -> Result<(), Error> {
    // MariaDB runs what is inside its own kind of comment, as MySQL does.
    let script = script.replace('\u{FEFF}', " ").replace("/*M!", "/*!");
    read(&script, judge)?;
    // A quote in `\echo don't` opens no string, because the client keeps that line to itself.
    if script.lines().any(is_for_client) {
        let lines = script.lines();
        let lines = lines.map(|line| if is_for_client(line) { ";" } else { line });
        read(&lines.collect::<Vec<_>>().join("\n"), judge)?;
    }
    Ok(())
}

fn is_for_client(line: &str) -> bool {
    line.trim_start().starts_with(['\\', '.'])
}

fn read(script: &str, judge: &mut dyn FnMut(&[Node])) -> Result<(), Error> {
    let mut doubtful = Vec::new();
    let mut fits_a_dialect = false;
    let is_disputed = DISPUTED.iter().any(|text| script.contains(text));
    let mut previous = None;
    for dialect in DIALECTS
        .into_iter()
        .take(if is_disputed { DIALECTS.len() } else { 1 })
    {
        let reading = tokenize(dialect, script);
        if previous.as_ref() == Some(&reading) {
            continue;
        }
        let (mut tokens, is_whole) = previous.insert(reading).clone();
        match valid_length(&tokens, is_whole) {
            None => fits_a_dialect = true,
            // A client runs the statements that come before the one it cannot read.
            Some(length) => doubtful.push(tokens.split_off(length)),
        }
        judge_statements(&tokens, judge)?;
    }
    for tokens in doubtful.iter().filter(|_| !fits_a_dialect) {
        judge_statements(tokens, judge)?;
    }
    Ok(())
}

/// The tokens without blanks and comments, and whether they reach the end of the script.
pub(super) fn tokenize(dialect: &dyn Dialect, script: &str) -> (Vec<Token>, bool) {
    let mut tokens = Vec::new();
    let result = Tokenizer::new(dialect, script).tokenize_with_location_into_buf(&mut tokens);
    let tokens = tokens.into_iter().map(|token| token.token);
    let code = tokens.filter(|token| !matches!(token, Token::Whitespace(_)));
    (code.collect(), result.is_ok())
}

/// How many tokens come before the first statement that shows the dialect to be the wrong one.
fn valid_length(tokens: &[Token], is_whole: bool) -> Option<usize> {
    let mut start = 0;
    let mut depth = 0_usize;
    for (at, token) in tokens.iter().enumerate() {
        let is_foreign = match (token, tokens.get(at + 1)) {
            // After this, `$$` or `//` may end a statement.
            (Token::Word(word), _) if word.value.eq_ignore_ascii_case("delimiter") => break,
            (Token::Char('`'), _) | (Token::Div, Some(Token::Div)) => true,
            (Token::Word(word), _) => word.quote_style.is_none() && is_stray(&word.value),
            (Token::Placeholder(name), _) => is_stray(name),
            (Token::SemiColon, _) => depth > 0,
            _ => false,
        };
        match token {
            _ if is_foreign => return Some(start),
            Token::LParen | Token::LBracket => depth += 1,
            Token::RParen | Token::RBracket => depth = depth.saturating_sub(1),
            Token::SemiColon => start = at + 1,
            _ => {}
        }
    }
    (!is_whole).then_some(start)
}

/// Whether a dialect has taken the `$$` or `$tag$` that opens another's string for a name.
fn is_stray(name: &str) -> bool {
    name.strip_prefix('$')
        .is_some_and(|rest| rest.contains('$'))
}

fn judge_statements(tokens: &[Token], judge: &mut dyn FnMut(&[Node])) -> Result<(), Error> {
    for statement in tokens.split(|token| *token == Token::SemiColon) {
        let mut tokens = statement.iter();
        let mut nodes = Vec::new();
        while tokens.len() > 0 {
            nodes.extend(group(&mut tokens, 0)?);
        }
        if !holds_foreign_comment(&nodes) {
            judge(&nodes);
        }
    }
    Ok(())
}

/// Whether words follow a `#` or `--` that this dialect took for an operator. The dialects in
/// which it starts a comment judge the statement.
fn holds_foreign_comment(nodes: &[Node]) -> bool {
    let mut tails = (0..nodes.len()).filter_map(|at| nodes.get(at..));
    tails.any(|tail| {
        let after = match tail {
            [sign, Node::Word(_), after, ..] if sign.is("#") => after,
            [first, second, Node::Word(_), after, ..] if first.is("-") && second.is("-") => after,
            _ => return false,
        };
        !after.is("FROM AS WHERE = ,")
    })
}

/// Reads up to the closing parenthesis.
fn group(tokens: &mut std::slice::Iter<'_, Token>, depth: usize) -> Result<Vec<Node>, Error> {
    if depth > MAX_DEPTH {
        return Err(Error::TooDeep);
    }
    let mut nodes = Vec::new();
    while let Some(token) = tokens.next() {
        nodes.push(match token {
            Token::RParen => break,
            // An array, an index or another dialect's quoted name holds no statement.
            Token::LBracket => {
                let inside = tokens
                    .by_ref()
                    .take_while(|token| **token != Token::RBracket);
                Node::Name(inside.map(Token::to_string).collect())
            }
            Token::LParen => Node::Group(group(tokens, depth + 1)?),
            Token::Word(word) if word.quote_style.is_some() || word.value.contains(MARKERS) => {
                Node::Name(word.value.clone())
            }
            Token::Word(word) => Node::Word(word.value.to_ascii_uppercase()),
            // Where this is a string, another dialect takes it for a name.
            Token::DoubleQuotedString(name) | Token::Placeholder(name) => Node::Name(name.clone()),
            Token::Char(marker) if MARKERS.contains(marker) => Node::Name(marker.to_string()),
            Token::Number(digits, _) | Token::HexStringLiteral(digits) => {
                Node::Number(digits.clone())
            }
            Token::DollarQuotedString(text) => Node::Text(text.value.clone()),
            Token::SingleQuotedString(text)
            | Token::TripleSingleQuotedString(text)
            | Token::TripleDoubleQuotedString(text)
            | Token::SingleQuotedRawStringLiteral(text)
            | Token::NationalStringLiteral(text)
            | Token::EscapedStringLiteral(text)
            | Token::UnicodeStringLiteral(text) => Node::Text(text.clone()),
            sign => Node::Sign(sign.to_string()),
        });
    }
    Ok(nodes)
}
