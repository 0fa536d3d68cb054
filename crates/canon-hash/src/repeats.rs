//! Finds repeated keys, so that text can be read as CPython reads it without building a tree.

use std::num::NonZeroU32;
use std::ops::Range;

use crate::reader::{Read, Reader, Token};

/// The members whose key occurs more than once in their object, in the order of the text.
pub(crate) struct Detours(Vec<Detour>);

/// What to do at such a member. Offsets are 32 bits because a document can hold millions of them.
#[derive(Clone, Copy)]
pub(crate) struct Detour {
    /// Just past the `{` or `,` before the member.
    start: u32,
    end: u32,
    last_value: Option<NonZeroU32>,
}

impl Detours {
    /// Checks the grammar, but not whether values have a canonical form: some will be dropped.
    pub(crate) fn plan(reader: Reader<'_>) -> Read<Self> {
        let mut planner = Planner {
            reader,
            members: Vec::new(),
            keys: Vec::new(),
            detours: Vec::new(),
        };
        planner.value()?;
        planner.detours.sort_unstable_by_key(|detour| detour.start);
        Ok(Self(planner.detours))
    }

    pub(crate) fn at(&self, start: usize) -> Option<Detour> {
        let index = self
            .0
            .binary_search_by_key(&start, |detour| detour.start as usize);
        self.0.get(index.ok()?).copied()
    }
}

impl Detour {
    /// For a key's first member, where the value that replaces its own is. The others are dropped.
    pub(crate) fn last_value(self) -> Option<usize> {
        self.last_value.map(|offset| offset.get() as usize)
    }

    /// The `,` or `}` after the member.
    pub(crate) fn end(self) -> usize {
        self.end as usize
    }
}

struct Planner<'a> {
    reader: Reader<'a>,
    /// Those of all open objects.
    members: Vec<Member>,
    /// Their keys, unescaped, end to end.
    keys: Vec<u8>,
    detours: Vec<Detour>,
}

struct Member {
    key: Range<u32>,
    start: u32,
    value: u32,
    end: u32,
}

impl Planner<'_> {
    fn value(&mut self) -> Read<()> {
        match self.reader.token()? {
            Token::String => {
                while self.reader.skip_plain()? {
                    self.reader.escape()?;
                }
            }
            Token::Array => {
                let mut first = true;
                while self.reader.next_item(first)? {
                    self.value()?;
                    first = false;
                }
            }
            Token::Object => self.object()?,
            Token::Null | Token::Bool(_) | Token::Integer(_) | Token::Float(_) => {}
        }
        self.reader.skip_whitespace();
        Ok(())
    }

    fn object(&mut self) -> Read<()> {
        let (outer_members, outer_keys) = (self.members.len(), self.keys.len());
        while self
            .reader
            .next_member(self.members.len() == outer_members)?
        {
            let start = self.offset();
            let key = self.key()?;
            self.reader.colon()?;
            let value = self.offset();
            self.value()?;
            self.members.push(Member {
                key,
                start,
                value,
                end: self.offset(),
            });
        }
        self.note_repeats(outer_members);
        self.members.truncate(outer_members);
        self.keys.truncate(outer_keys);
        Ok(())
    }

    fn key(&mut self) -> Read<Range<u32>> {
        self.reader.open_key()?;
        let key_start = self.keys.len() as u32;
        loop {
            let start = self.reader.offset;
            let escaped = self.reader.skip_plain()?;
            self.keys
                .extend(self.reader.slice(start, self.reader.offset - 1).as_bytes());
            if !escaped {
                return Ok(key_start..self.keys.len() as u32);
            }
            match char::from_u32(self.reader.escape()?) {
                Some(character) => self
                    .keys
                    .extend(character.encode_utf8(&mut [0; 4]).as_bytes()),
                // Not UTF-8, so equal to no good key. Bad keys may merge: one stays, to be refused.
                None => self.keys.push(0xFF),
            }
        }
    }

    fn note_repeats(&mut self, outer_members: usize) {
        let key = |member: &Member| {
            self.keys
                .get(member.key.start as usize..member.key.end as usize)
        };
        let members = self.members.split_at_mut(outer_members).1;
        members.sort_unstable_by_key(|member| (key(member), member.start));
        for same_key in members.chunk_by(|left, right| key(left) == key(right)) {
            if let [first, .., last] = same_key {
                self.detours.extend(same_key.iter().map(|member| Detour {
                    start: member.start,
                    end: member.end,
                    last_value: NonZeroU32::new(last.value).filter(|_| member.start == first.start),
                }));
            }
        }
    }

    fn offset(&self) -> u32 {
        const { assert!(crate::MAX_DOCUMENT_BYTES < u32::MAX as usize) };
        self.reader.offset as u32
    }
}
