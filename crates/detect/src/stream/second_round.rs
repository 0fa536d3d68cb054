//! Reads the layout of a stream's output again, as `redact` does with its masked text. A mask can
//! remove a delimiter, and so turn a line into a row or a heading.

use super::{HELD_BACK, MAX_LINE};
use crate::layout::Layout;
use crate::span::merge;
use crate::{Kinds, mask};

#[derive(Default)]
pub(super) struct SecondRound {
    layout: Layout,
    /// The line that is still arriving, or its beginning if it is longer than [`MAX_LINE`].
    line: String,
    released: usize,
}

impl SecondRound {
    pub(super) fn push(&mut self, text: &str, kinds: Kinds) -> String {
        let mut output = String::new();
        for piece in text.split_inclusive('\n') {
            let is_held = self.layout.is_open() && self.line.len() + piece.len() <= HELD_BACK;
            if !is_held {
                output.push_str(&self.line[self.released..]);
                output.push_str(piece);
            }
            let room = MAX_LINE.saturating_sub(self.line.len());
            self.line.push_str(&piece[..piece.ceil_char_boundary(room)]);
            if !is_held {
                self.released = self.line.len();
            }
            if piece.ends_with('\n') {
                output.push_str(&self.end_line(kinds));
            }
        }
        output
    }

    /// Returns what waited of the line.
    pub(super) fn end_line(&mut self, kinds: Kinds) -> String {
        let mut spans = Vec::new();
        self.layout.read(&self.line, 0, kinds, &mut spans);
        // A line waits whole or not at all.
        let output = if self.released == 0 {
            mask(&self.line, &merge(spans))
        } else {
            String::new()
        };
        self.line.clear();
        self.released = 0;
        output
    }
}
