//! JSON's grammar, one token at a time.
//!
//! Hot steps are force-inlined only in release builds. Unoptimised, their locals would pile up in
//! the frames that recurse.

use crate::{Error, MAX_DEPTH, MAX_DOCUMENT_BYTES, MAX_INTEGER_DIGITS, Position, scan};

/// Boxed, to keep the results that every token returns, and the frames of deep recursion, small.
pub(crate) type Read<T> = Result<T, Box<Error>>;

impl From<Box<Error>> for Error {
    fn from(boxed: Box<Error>) -> Self {
        *boxed
    }
}

/// A cursor in a JSON text.
#[derive(Clone, Copy)]
pub(crate) struct Reader<'a> {
    text: &'a str,
    /// Always on a character boundary.
    pub(crate) offset: usize,
    depth: usize,
}

/// The start of a value. For a string, array or object, only the opening mark has been read.
pub(crate) enum Token<'a> {
    Null,
    Bool(bool),
    Integer(&'a str),
    /// A float's text, which may overflow, or `NaN`, `Infinity` or `-Infinity`.
    Float(&'a str),
    String,
    Array,
    Object,
}

impl<'a> Reader<'a> {
    /// Checks the size and encoding of a document, and skips its byte-order mark.
    pub(crate) fn open(bytes: &'a [u8]) -> Read<Self> {
        if bytes.len() > MAX_DOCUMENT_BYTES {
            return Err(Error::TooLarge.into());
        }
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        let text = simdutf8::compat::from_utf8(bytes).map_err(|error| Error::NotUtf8 {
            at: Position::after(bytes.split_at(error.valid_up_to()).0),
        })?;
        Ok(Self::new(text))
    }

    pub(crate) fn new(text: &'a str) -> Self {
        Self {
            text,
            offset: 0,
            depth: 0,
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn token(&mut self) -> Read<Token<'a>> {
        match self.peek_past_whitespace() {
            Some(b'"') => {
                self.offset += 1;
                Ok(Token::String)
            }
            Some(b'-' | b'0'..=b'9') => self.number(),
            Some(b'[') => self.enter(Token::Array),
            Some(b'{') => self.enter(Token::Object),
            Some(b't') => self.word("true", Token::Bool(true)),
            Some(b'f') => self.word("false", Token::Bool(false)),
            Some(b'N') => self.word("NaN", Token::Float("NaN")),
            Some(b'I') => self.word("Infinity", Token::Float("Infinity")),
            _ => self.word("null", Token::Null),
        }
    }

    /// Steps to an array's next item, or past its end.
    #[inline]
    pub(crate) fn next_item(&mut self, first: bool) -> Read<bool> {
        self.next_element(first, b']', "`,` or `]`")
    }

    /// Steps to an object's next member, or past its end.
    #[inline]
    pub(crate) fn next_member(&mut self, first: bool) -> Read<bool> {
        self.next_element(first, b'}', "`,` or `}`")
    }

    #[inline]
    pub(crate) fn open_key(&mut self) -> Read<()> {
        self.punctuation(b'"', "a key in double quotes")
    }

    #[inline]
    pub(crate) fn colon(&mut self) -> Read<()> {
        self.punctuation(b':', "`:`")
    }

    pub(crate) fn end(&mut self) -> Read<()> {
        match self.peek_past_whitespace() {
            None => Ok(()),
            Some(_) => Err(self.expected("the end of the document")),
        }
    }

    /// Reads the rest of a string.
    pub(crate) fn string(&mut self) -> Read<String> {
        let mut text = String::new();
        loop {
            let start = self.offset;
            let escaped = self.skip_plain()?;
            let plain = self.slice(start, self.offset - 1);
            if !escaped && text.is_empty() {
                return Ok(plain.to_owned());
            }
            text.push_str(plain);
            if !escaped {
                return Ok(text);
            }
            text.push(self.escaped_character()?);
        }
    }

    /// Inside a string, steps past the next backslash (true) or the closing quote (false).
    #[inline]
    pub(crate) fn skip_plain(&mut self) -> Read<bool> {
        self.offset += scan::plain(self.rest());
        self.string_mark()
    }

    /// As [`Self::skip_plain`], but it also passes the escapes that CPython spells the same way.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn skip_canonical(&mut self) -> Read<bool> {
        loop {
            self.offset += scan::plain_lines(self.rest());
            match self.rest() {
                // A short cut through `string_mark`, for the commonest case.
                [b'"', ..] => {
                    self.offset += 1;
                    return Ok(false);
                }
                [b'\\', b'"' | b'\\' | b'r' | b't' | b'b' | b'f', ..] => self.offset += 2,
                _ => return self.string_mark(),
            }
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn string_mark(&mut self) -> Read<bool> {
        match self.peek() {
            Some(mark @ (b'"' | b'\\')) => {
                self.offset += 1;
                Ok(mark == b'\\')
            }
            Some(_) => Err(self.expected("an escape such as \\n in place of a control character")),
            None => Err(self.expected("a closing quote")),
        }
    }

    /// Reads what follows a backslash.
    #[inline]
    pub(crate) fn escaped_character(&mut self) -> Read<char> {
        let backslash = self.offset - 1;
        char::from_u32(self.escape()?).ok_or_else(|| {
            let at = self.position(backslash);
            Error::LoneSurrogate { at }.into()
        })
    }

    /// Reads what follows a backslash, as a code point that may be a lone surrogate.
    #[inline]
    pub(crate) fn escape(&mut self) -> Read<u32> {
        let byte = match self.peek() {
            Some(byte @ (b'"' | b'\\' | b'/')) => byte,
            Some(b'n') => b'\n',
            Some(b'r') => b'\r',
            Some(b't') => b'\t',
            Some(b'b') => 0x08,
            Some(b'f') => 0x0c,
            Some(b'u') => return self.unicode_escape(),
            _ => return Err(self.expected("one of \" \\ / b f n r t u after a backslash")),
        };
        self.offset += 1;
        Ok(byte.into())
    }

    fn unicode_escape(&mut self) -> Read<u32> {
        self.offset += 1;
        let unit = code_unit(self.rest()).ok_or_else(|| self.expected("four hex digits"))?;
        self.offset += 4;
        if let 0xD800..0xDC00 = unit
            && let Some(low @ 0xDC00..0xE000) = self.rest().strip_prefix(b"\\u").and_then(code_unit)
        {
            self.offset += 6;
            return Ok(0x10000 + ((unit - 0xD800) << 10) + (low - 0xDC00));
        }
        Ok(unit)
    }

    /// The value of the [`Token::Float`] just read.
    #[inline]
    pub(crate) fn finite(&self, text: &str) -> Read<f64> {
        let float = text.parse().ok().filter(|float: &f64| float.is_finite());
        float.ok_or_else(|| {
            let at = Some(self.position(self.offset - text.len()));
            Error::NotFinite { at }.into()
        })
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn number(&mut self) -> Read<Token<'a>> {
        let start = self.offset;
        self.eat(b'-');
        if self.rest().starts_with(b"Infinity") {
            return self.word("Infinity", Token::Float("-Infinity"));
        }
        let digits = if self.eat(b'0') { 1 } else { self.digits()? };
        let integer_end = self.offset;
        if self.eat(b'.') {
            self.digits()?;
        }
        if self.eat(b'e') || self.eat(b'E') {
            self.offset += usize::from(matches!(self.peek(), Some(b'+' | b'-')));
            self.digits()?;
        }
        let text = self.slice(start, self.offset);
        if self.offset > integer_end {
            Ok(Token::Float(text))
        } else if digits <= MAX_INTEGER_DIGITS {
            Ok(Token::Integer(text))
        } else {
            let at = self.position(start);
            Err(Error::IntegerTooLong { at }.into())
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn digits(&mut self) -> Read<usize> {
        let count = scan::digits(self.rest());
        if count == 0 {
            return Err(self.expected("a digit"));
        }
        self.offset += count;
        Ok(count)
    }

    #[inline]
    fn word(&mut self, word: &str, token: Token<'a>) -> Read<Token<'a>> {
        if !self.rest().starts_with(word.as_bytes()) {
            return Err(self.expected("a value"));
        }
        self.offset += word.len();
        Ok(token)
    }

    #[inline]
    fn enter(&mut self, container: Token<'a>) -> Read<Token<'a>> {
        if self.depth == MAX_DEPTH {
            let at = Some(self.position(self.offset));
            return Err(Error::TooDeep { at }.into());
        }
        self.depth += 1;
        self.offset += 1;
        Ok(container)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn next_element(&mut self, first: bool, close: u8, expected: &'static str) -> Read<bool> {
        if self.peek_past_whitespace() == Some(close) {
            self.offset += 1;
            self.depth -= 1;
            Ok(false)
        } else if first {
            Ok(true)
        } else if self.peek() == Some(b',') {
            // Not `eat`, whose new offset would have to wait for the byte to load.
            self.offset += 1;
            Ok(true)
        } else {
            Err(self.expected(expected))
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn punctuation(&mut self, mark: u8, expected: &'static str) -> Read<()> {
        if self.peek_past_whitespace() != Some(mark) {
            return Err(self.expected(expected));
        }
        self.offset += 1;
        Ok(())
    }

    #[inline]
    pub(crate) fn at_whitespace(&self) -> bool {
        matches!(self.peek(), Some(b' ' | b'\n' | b'\r' | b'\t'))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn skip_whitespace(&mut self) {
        if self.at_whitespace() {
            self.offset += match self.rest() {
                // Such as the one space after a colon.
                [_, next, ..] if *next > b' ' => 1,
                rest => scan::whitespace(rest),
            };
        }
    }

    #[inline]
    fn peek_past_whitespace(&mut self) -> Option<u8> {
        self.skip_whitespace();
        self.peek()
    }

    #[inline]
    fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == Some(byte);
        self.offset += usize::from(found);
        found
    }

    #[inline]
    fn peek(&self) -> Option<u8> {
        self.text.as_bytes().get(self.offset).copied()
    }

    #[inline]
    fn rest(&self) -> &'a [u8] {
        self.text.as_bytes().split_at(self.offset).1
    }

    /// The text between two offsets that this reader has stood at.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn slice(&self, start: usize, end: usize) -> &'a str {
        &self.text[start..end]
    }

    /// As [`Self::slice`], with no check for character boundaries.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn bytes(&self, start: usize, end: usize) -> &'a [u8] {
        self.text.as_bytes().split_at(end).0.split_at(start).1
    }

    #[cold]
    pub(crate) fn position(&self, offset: usize) -> Position {
        Position::after(self.text.as_bytes().split_at(offset).0)
    }

    #[cold]
    fn expected(&self, expected: &'static str) -> Box<Error> {
        if self.text.trim_ascii_start().is_empty() {
            return Error::Empty.into();
        }
        let at = self.position(self.offset);
        Error::Syntax { expected, at }.into()
    }
}

/// The four hex digits that `bytes` starts with.
#[inline]
fn code_unit(bytes: &[u8]) -> Option<u32> {
    let mut digits = bytes.first_chunk::<4>()?.iter();
    digits.try_fold(0, |unit, digit| {
        Some(unit << 4 | char::from(*digit).to_digit(16)?)
    })
}
