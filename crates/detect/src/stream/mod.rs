//! Redaction of text that arrives in pieces.

mod second_round;

use std::fmt;
use std::ops::Range;

use crate::cue::REACH_AFTER;
use crate::fold::Folded;
use crate::layout::{Layout, opens_insert};
use crate::secret::{self, MAX_COOKIES, MAX_PHRASE, NAME_REACH, private_key};
use crate::span::merge;
use crate::text::{Text, is_base64, is_digit, is_quote};
use crate::{Kinds, Span, mask, scan};
use second_round::SecondRound;

/// Released text that is kept because it can announce a value: more than any detector looks back.
const CONTEXT: usize = 256;
/// The most text that waits for a safe place to cut.
const MAX_PENDING: usize = 64 * 1024;
/// How much of one line is read as a row of a table.
const MAX_LINE: usize = 4 * MAX_PENDING;
/// What still waits after a forced cut: more than any detector looks ahead.
const HELD_BACK: usize = 8 * 1024;

/// Redacts text that arrives in pieces, such as a model's reply.
///
/// The output does not depend on where the pieces are cut: every decision is taken at a position
/// that the text alone determines. A word is released by the space after it, unless what follows
/// could still make it part of a value. At most 72 KiB wait at any time.
///
/// ```
/// use detect::{Kinds, StreamRedactor};
///
/// let mut stream = StreamRedactor::new(Kinds::ALL);
/// assert_eq!(stream.push("mail op"), "mail ");
/// assert_eq!(stream.push("s@example.com ok"), "<EMAIL> ");
/// assert_eq!(stream.finish(), "ok");
/// ```
pub struct StreamRedactor {
    kinds: Kinds,
    /// The end of what was released, as it came in, then what waits.
    buffer: String,
    released: usize,
    /// Where the word that is still arriving starts.
    word: usize,
    holds: Holds,
    layout: Layout,
    /// The line that is still arriving, up to [`MAX_LINE`] bytes of it, and its whole length.
    line: String,
    line_length: usize,
    /// What the layout revealed in the text that waits.
    laid_out: Vec<Span>,
    second_round: SecondRound,
}

/// For how many more bytes each thing seen so far can affect what follows.
#[derive(Default)]
struct Holds {
    number: usize,
    /// A word such as "password". It holds nothing back until a quote or an operator follows.
    name: usize,
    value: usize,
    /// A `value` whose `name` may follow it.
    unnamed: usize,
    cookies: usize,
    private_key: usize,
    /// Whether an `INSERT` has begun on this line.
    statement: bool,
}

impl StreamRedactor {
    /// A redactor of the given kinds.
    pub fn new(kinds: Kinds) -> Self {
        Self {
            kinds,
            buffer: String::new(),
            released: 0,
            word: 0,
            holds: Holds::default(),
            layout: Layout::default(),
            line: String::new(),
            line_length: 0,
            laid_out: Vec::new(),
            second_round: SecondRound::default(),
        }
    }

    /// Takes the next piece and returns what is now safe to show, which may be nothing.
    #[must_use = "the text is returned only once"]
    pub fn push(&mut self, piece: &str) -> String {
        let mut output = String::new();
        for character in piece.chars() {
            self.buffer.push(character);
            if self.line.len() == self.line_length && self.line_length < MAX_LINE {
                self.line.push(character);
            }
            self.line_length += character.len_utf8();
            if character == '\n' {
                self.end_line();
            }
            if matches!(character, ' ' | '\n' | '。') {
                self.end_word(&mut output);
            }
            if self.buffer.len() - self.released >= MAX_PENDING {
                self.make_room(&mut output);
            }
        }
        self.second_round.push(&output, self.kinds)
    }

    /// Ends the text and returns the rest.
    #[must_use = "the end of the text is still held"]
    pub fn finish(mut self) -> String {
        let mut output = String::new();
        self.end_line();
        self.release(self.buffer.len(), &self.findings(), &mut output);
        self.second_round.push(&output, self.kinds) + &self.second_round.end_line(self.kinds)
    }

    fn findings(&self) -> Vec<Span> {
        let mut spans = scan::settle(&self.buffer, |text| scan::nearby("", text, self.kinds));
        // The start of the context lacks context of its own, so a finding there can be a false one.
        spans.retain(|span| span.start + CONTEXT / 2 >= self.released);
        spans.extend(&self.laid_out);
        merge(spans)
    }

    fn end_line(&mut self) {
        let mut spans = Vec::new();
        self.layout.read(&self.line, 0, self.kinds, &mut spans);
        self.place(spans);
        self.line.clear();
        self.line_length = 0;
    }

    /// Keeps findings of the current line, at their places in the buffer.
    fn place(&mut self, spans: Vec<Span>) {
        let in_buffer = |at: usize| (self.buffer.len() + at).saturating_sub(self.line_length);
        self.laid_out.extend(spans.iter().map(|span| Span {
            kind: span.kind,
            start: in_buffer(span.start),
            end: in_buffer(span.end),
        }));
    }

    fn end_word(&mut self, output: &mut String) {
        self.holds.read(&self.buffer[self.word..], self.kinds);
        self.word = self.buffer.len();
        self.holds.statement |= opens_insert(Text(&self.buffer), self.word);
        let is_in_row = self.layout.is_open() && self.line_length > 0;
        if is_in_row || self.holds.is_waiting() {
            return;
        }
        let pending = &self.buffer[self.released..];
        let is_plain_word = pending.len() <= 16
            && pending
                .bytes()
                .all(|byte| byte.is_ascii_alphabetic() || b" \n,.".contains(&byte));
        let spans = if is_plain_word && self.holds.name == 0 && self.laid_out.is_empty() {
            Vec::new()
        } else {
            self.findings()
        };
        self.release(self.buffer.len(), &spans, output);
    }

    /// Cuts text that offers no safe place: far from its end, and never inside a value.
    fn make_room(&mut self, output: &mut String) {
        let mut spans = Vec::new();
        self.layout
            .clone()
            .read(&self.line, 0, self.kinds, &mut spans);
        self.place(spans);
        let spans = self.findings();
        let cut = self
            .buffer
            .floor_char_boundary(self.buffer.len() - HELD_BACK);
        match spans.iter().find(|span| span.start < cut && cut < span.end) {
            None => self.release(cut, &spans, output),
            Some(span) if span.start >= self.released + HELD_BACK => {
                self.release(span.start, &spans, output)
            }
            // One huge value. All of it becomes one mask, so its middle need not be kept.
            Some(span) => {
                let plain_from = |at: usize| {
                    let is_plain = |&at: &usize| {
                        self.buffer
                            .as_bytes()
                            .get(at - 6..at)
                            .is_some_and(|bytes| bytes.iter().all(u8::is_ascii_alphanumeric))
                    };
                    (at..at + 1024)
                        .find(is_plain)
                        .unwrap_or_else(|| self.buffer.floor_char_boundary(at))
                };
                self.remove(plain_from(span.start + 2 * HELD_BACK)..plain_from(cut - HELD_BACK));
            }
        }
    }

    /// Takes `middle` out of the buffer, and out of all that refers to it.
    fn remove(&mut self, middle: Range<usize>) {
        let moved = |at: usize| at.saturating_sub(middle.len()).max(at.min(middle.start));
        self.word = moved(self.word);
        for span in &mut self.laid_out {
            (span.start, span.end) = (moved(span.start), moved(span.end));
        }
        let in_line = |at: usize| (at + self.line_length).saturating_sub(self.buffer.len());
        let (start, end) = (in_line(middle.start), in_line(middle.end));
        self.line
            .replace_range(start.min(self.line.len())..end.min(self.line.len()), "");
        self.line_length -= end - start;
        self.buffer.replace_range(middle, "");
    }

    /// Writes out what waits before `end`, and forgets what is no longer needed as context.
    fn release(&mut self, end: usize, spans: &[Span], output: &mut String) {
        let shift = |at: usize| at.saturating_sub(self.released);
        let spans: Vec<_> = spans
            .iter()
            .map(|span| Span {
                kind: span.kind,
                start: shift(span.start),
                end: shift(span.end),
            })
            .collect();
        output.push_str(&mask(&self.buffer[self.released..end], &spans));
        let forgotten = self.buffer.floor_char_boundary(end.saturating_sub(CONTEXT));
        self.buffer.drain(..forgotten);
        self.laid_out.retain(|span| span.end > end);
        for span in &mut self.laid_out {
            (span.start, span.end) = (span.start.max(end) - forgotten, span.end - forgotten);
        }
        self.released = end - forgotten;
        self.word = self.word.max(end) - forgotten;
    }
}

impl Holds {
    fn is_waiting(&self) -> bool {
        self.statement
            || self.number + self.value + self.unnamed + self.cookies + self.private_key > 0
    }

    fn read(&mut self, word: &str, kinds: Kinds) {
        let folded = Folded::new(word);
        let text = folded.text();
        let has = |wanted: fn(u8) -> bool| text.bytes().iter().any(|&byte| wanted(byte));
        let renew = |hold: &mut usize, is_renewed: bool, reach: usize| {
            *hold = if is_renewed {
                reach
            } else {
                hold.saturating_sub(text.0.len())
            };
        };
        let is_named = secret::next_stem(text, 0).is_some();
        let has_link = has(|byte| matches!(byte, b':' | b'=' | b'>'));
        let may_be_value = ((is_named || self.name > 0) && (has_link || has(is_quote)))
            || (has_link && kinds.intersects(Kinds::BY_FIELD));
        let mentions = |word| (0..text.0.len()).any(|at| text.has(at, word));
        let may_list_cookies = (is_named && mentions("cookie")) || (self.name > 0 && word == "-b ");
        let is_key_material = self.private_key > 0
            && text.bytes().split(|&byte| !is_base64(byte)).any(|line| {
                line.len() >= 8 && !line.iter().skip(1).all(u8::is_ascii_lowercase)
                    || line.len() >= private_key::MIN_LINE
            });
        renew(
            &mut self.number,
            has(|byte| is_digit(byte) || byte == b'+'),
            REACH_AFTER,
        );
        renew(&mut self.name, is_named, CONTEXT);
        renew(&mut self.value, may_be_value, MAX_PHRASE);
        renew(&mut self.unnamed, has_link && mentions("value"), NAME_REACH);
        renew(&mut self.cookies, may_list_cookies, MAX_COOKIES);
        renew(
            &mut self.private_key,
            is_key_material
                || [private_key::BEGIN, private_key::PUTTY, private_key::SSH2]
                    .iter()
                    .any(|header| text.0.contains(header)),
            private_key::MAX_GAP + 64,
        );
        if word.ends_with('\n') {
            // Only private keys and a `value` before its `name` run over a line's end.
            self.statement = false;
            (self.number, self.value, self.cookies) = (0, 0, 0);
        }
    }
}

/// Shows none of the text that waits.
impl fmt::Debug for StreamRedactor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StreamRedactor")
            .field("kinds", &self.kinds)
            .finish_non_exhaustive()
    }
}
