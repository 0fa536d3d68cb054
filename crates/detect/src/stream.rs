//! Redaction of text that arrives in pieces.

use std::fmt;

use crate::cue::REACH_AFTER;
use crate::fold::Folded;
use crate::secret::{self, MAX_PHRASE, private_key};
use crate::text::{is_base64, is_digit, is_quote};
use crate::{Kinds, Span, find, mask};

/// Released text that is kept because it can announce a value: more than any detector looks back.
const CONTEXT: usize = 256;
/// The most text that waits for a safe place to cut.
const MAX_PENDING: usize = 64 * 1024;
/// What still waits after a forced cut: more than any detector looks ahead.
const HELD_BACK: usize = 8 * 1024;

/// Redacts text that arrives in pieces, such as a model's reply.
///
/// The output does not depend on where the pieces are cut: every decision is taken at a position
/// that the text alone determines. A word is released by the space after it, unless what follows
/// could still make it part of a value. At most 64 KiB wait at any time.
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
}

/// For how many more bytes each thing seen so far can affect what follows.
#[derive(Default)]
struct Holds {
    number: usize,
    /// A word such as "password". It holds nothing back until a quote or an operator follows.
    name: usize,
    value: usize,
    private_key: usize,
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
        }
    }

    /// Takes the next piece and returns what is now safe to show, which may be nothing.
    #[must_use = "the text is returned only once"]
    pub fn push(&mut self, piece: &str) -> String {
        let mut output = String::new();
        for character in piece.chars() {
            self.buffer.push(character);
            if matches!(character, ' ' | '\n' | '。') {
                self.end_word(&mut output);
            }
            if self.buffer.len() - self.released >= MAX_PENDING {
                self.make_room(&mut output);
            }
        }
        output
    }

    /// Ends the text and returns the rest.
    #[must_use = "the end of the text is still held"]
    pub fn finish(mut self) -> String {
        let mut output = String::new();
        self.release(
            self.buffer.len(),
            &find(&self.buffer, self.kinds),
            &mut output,
        );
        output
    }

    fn end_word(&mut self, output: &mut String) {
        self.holds.read(&self.buffer[self.word..]);
        self.word = self.buffer.len();
        if self.holds.number + self.holds.value + self.holds.private_key > 0 {
            return;
        }
        let pending = &self.buffer[self.released..];
        let is_plain_word = pending.len() <= 16
            && pending
                .bytes()
                .all(|byte| byte.is_ascii_alphabetic() || b" \n,.".contains(&byte));
        let spans = if is_plain_word && self.holds.name == 0 {
            Vec::new()
        } else {
            find(&self.buffer, self.kinds)
        };
        self.release(self.buffer.len(), &spans, output);
    }

    /// Cuts text that offers no safe place: far from its end, and never inside a value.
    fn make_room(&mut self, output: &mut String) {
        let spans = find(&self.buffer, self.kinds);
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
                let middle = plain_from(span.start + 2 * HELD_BACK)..plain_from(cut - HELD_BACK);
                self.word = self
                    .word
                    .saturating_sub(middle.len())
                    .max(self.word.min(middle.start));
                self.buffer.replace_range(middle, "");
            }
        }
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
        self.released = end - forgotten;
        self.word = self.word.max(end) - forgotten;
    }
}

impl Holds {
    fn read(&mut self, word: &str) {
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
        let may_be_value = (is_named || self.name > 0)
            && has(|byte| is_quote(byte) || matches!(byte, b':' | b'=' | b'>'));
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
        renew(
            &mut self.private_key,
            is_key_material || text.0.contains(private_key::BEGIN),
            private_key::MAX_GAP + 64,
        );
        if word.ends_with('\n') {
            // Only private keys run over a line's end.
            (self.number, self.value) = (0, 0);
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
