//! Arguments that arrive as text: JSON, or a dictionary as Python prints it, which is what
//! LangChain gives its callback handlers.

use std::iter::Peekable;
use std::str::Chars;

use canon_hash::Value;

/// The object or list that `text` spells, if it spells one.
pub(crate) fn literal(text: &str) -> Option<Value> {
    if !text.trim_start().starts_with(['{', '[']) {
        return None;
    }
    let parse = |json: &str| canon_hash::parse(json.as_bytes()).ok();
    parse(text).or_else(|| parse(&to_json(text)?))
}

/// A tuple becomes a list. What JSON has no form for, such as `Path('a')`, becomes `null`.
fn to_json(text: &str) -> Option<String> {
    let mut json = String::new();
    let mut rest = text.chars().peekable();
    while let Some(character) = rest.next() {
        match character {
            '\'' | '"' => json += &Value::from(string(character, &mut rest)?).to_string(),
            '(' => json.push('['),
            ')' => {
                json.truncate(json.trim_end_matches(',').len());
                json.push(']');
            }
            '{' | '}' | '[' | ']' | ':' | ',' => json.push(character),
            _ if character.is_whitespace() => {}
            _ => {
                let word = other(character, &mut rest)?;
                let is_key = rest.peek() == Some(&':');
                json += match word.as_str() {
                    _ if is_key => "\"\"",
                    "True" => "true",
                    "False" => "false",
                    _ => "null",
                };
            }
        }
    }
    Some(json)
}

/// Reads on to the end of a value that is no string, list or dictionary.
fn other(first: char, rest: &mut Peekable<Chars<'_>>) -> Option<String> {
    let mut word = String::from(first);
    let mut depth = usize::from(first == '<');
    while let Some(character) = rest.next_if(|it| depth > 0 || !",:)]}".contains(*it)) {
        match character {
            '\'' | '"' => _ = string(character, rest)?,
            '(' | '[' | '{' | '<' => depth += 1,
            ')' | ']' | '}' | '>' => depth = depth.checked_sub(1)?,
            _ => word.push(character),
        }
    }
    Some(word)
}

fn string(quote: char, rest: &mut Peekable<Chars<'_>>) -> Option<String> {
    let mut text = String::new();
    loop {
        text.push(match rest.next()? {
            '\\' => match rest.next()? {
                'n' => '\n',
                'r' => '\r',
                't' => '\t',
                'x' => code_point(rest, 2)?,
                'u' => code_point(rest, 4)?,
                'U' => code_point(rest, 8)?,
                escaped => escaped,
            },
            closing if closing == quote => return Some(text),
            character => character,
        });
    }
}

fn code_point(rest: &mut Peekable<Chars<'_>>, digits: usize) -> Option<char> {
    let hex: String = rest.take(digits).collect();
    let code = u32::from_str_radix(&hex, 16).ok()?;
    Some(char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER))
}
