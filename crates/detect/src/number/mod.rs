//! Cuts text into runs of digit groups, which the detectors of numbers then judge.

mod card;
mod iban;
mod phone;
mod ssn;

use std::cell::{LazyCell, OnceCell};
use std::ops::Range;

use crate::cue::Cues;
use crate::scan::Scan;
use crate::text::{Text, is_alnum, is_digit, is_letter, is_one_of, words};
use crate::{Kind, Kinds, ip};

/// The kinds that are written in digits.
pub(crate) const KINDS: Kinds = Kinds::of(Kind::Ssn)
    .union(Kinds::of(Kind::Card))
    .union(Kinds::of(Kind::Iban))
    .union(Kinds::of(Kind::Phone))
    .union(Kinds::of(Kind::Ip));

/// Consecutive groups of one run, such as `(415) 555-2671`: a candidate for one value.
struct Number<'a> {
    text: Text<'a>,
    key: &'a str,
    groups: &'a [Group],
    /// The groups of the same run on either side.
    before: &'a [Group],
    after: &'a [Group],
    cues: OnceCell<Cues>,
}

/// Digits with nothing between them.
#[derive(Clone, Copy)]
struct Group {
    start: usize,
    end: usize,
    /// What joins it to the group before.
    joint: Joint,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Joint {
    Space,
    Dash,
    SpacedDash,
    Dot,
    Slash,
    Bracket,
}

pub(crate) fn find(scan: &mut Scan<'_>) {
    let text = scan.text;
    let mut groups = Vec::new();
    let mut from = 0;
    while let Some(start) = text.next(from, is_digit) {
        // An IBAN's groups are no card or phone number, whether or not IBANs are wanted. But
        // one that stays unmasked must not hide a value in what may only be prose.
        if is_letter(text.back(start, 1))
            && let Some(iban) = iban::around(text, start)
            && (scan.kinds.contains(Kind::Iban)
                || iban::is_plainly_written(text.slice(iban.clone())))
        {
            from = iban.end;
            scan.report(Kind::Iban, iban);
            continue;
        }
        groups.clear();
        let mut next = Some((Joint::Space, start));
        while let Some((joint, start)) = next {
            from = text.skip(start, is_digit);
            groups.push(Group {
                start,
                end: from,
                joint,
            });
            next = joint_at(text, from);
        }
        // Nothing that we look for is shorter than `1.1.1.1`.
        if from - start >= 7
            && (groups.len() >= 4 || groups.iter().map(Group::len).sum::<usize>() >= 7)
        {
            let run = Number {
                text,
                key: scan.key,
                groups: &groups,
                before: &[],
                after: &[],
                cues: OnceCell::new(),
            };
            judge(scan, &run);
        }
    }
}

fn judge(scan: &mut Scan<'_>, run: &Number<'_>) {
    type Detector = fn(&Number<'_>, usize) -> Option<Range<usize>>;
    const DETECTORS: [(Kind, Detector); 4] = [
        (Kind::Card, card::starting_at),
        (Kind::Ssn, ssn::starting_at),
        (Kind::Ip, ipv4_starting_at),
        (Kind::Phone, phone::starting_at),
    ];
    let is_other = LazyCell::new(|| run.is_phone_or_account());
    // What follows a value is judged as a run of its own, so that lists of values are found.
    let mut rest = run.rest(0);
    let mut first = 0;
    while first < rest.groups.len() {
        let mut wanted = DETECTORS
            .iter()
            .filter(|(kind, _)| scan.kinds.contains(*kind));
        if let Some((kind, range)) = wanted.find_map(|&(kind, detect)| {
            let range = detect(&rest, first)?;
            (!matches!(kind, Kind::Card | Kind::Ssn) || !*is_other).then_some((kind, range))
        }) {
            rest = rest.rest(rest.groups.partition_point(|group| group.start < range.end));
            first = 0;
            scan.report(kind, range);
        } else {
            first += 1;
        }
    }
}

fn ipv4_starting_at(run: &Number<'_>, first: usize) -> Option<Range<usize>> {
    let number = run
        .window(first, 4)
        .filter(|number| number.joint() == Some(Joint::Dot))?;
    ip::is_v4(run.text, run.key, number.range()).then(|| number.range())
}

/// The joint at `at` and the start of the digits after it, if the run goes on.
fn joint_at(text: Text<'_>, at: usize) -> Option<(Joint, usize)> {
    let end = text.skip_up_to(at, 4, |byte| {
        matches!(byte, b' ' | b'-' | b'.' | b'/' | b'(' | b')')
    });
    if !is_digit(text.at(end)) {
        return None;
    }
    let joint = match text.slice(at..end) {
        b" " | b"  " => Joint::Space,
        b"-" => Joint::Dash,
        b" - " | b"- " | b" / " | b"/ " => Joint::SpacedDash,
        b"." => Joint::Dot,
        b"/" => Joint::Slash,
        b"(" | b" (" | b"-(" | b")" | b") " | b")-" | b")." | b") (" | b") - " => Joint::Bracket,
        _ => return None,
    };
    Some((joint, end))
}

impl Group {
    fn len(&self) -> usize {
        self.end - self.start
    }

    /// Whether it is written as one word with the group before.
    fn is_attached(&self) -> bool {
        matches!(self.joint, Joint::Dash | Joint::Dot | Joint::Slash)
    }
}

impl<'a> Number<'a> {
    /// The `count` groups from `first` on, if there are that many.
    fn window(&self, first: usize, count: usize) -> Option<Self> {
        let (before, rest) = self.groups.split_at_checked(first)?;
        let (groups, after) = rest.split_at_checked(count)?;
        Some(Self {
            text: self.text,
            key: self.key,
            groups,
            before,
            after,
            cues: OnceCell::new(),
        })
    }

    /// The windows from `first` on that hold so many `digits`, longest first.
    fn windows(&self, first: usize, digits: Range<usize>) -> impl Iterator<Item = Self> {
        let (mut fewest, mut most, mut total) = (1, 0, 0);
        for group in self.groups.iter().skip(first).take(8) {
            total += group.len();
            fewest += usize::from(total < digits.start);
            most += usize::from(total < digits.end);
        }
        (fewest..most + 1)
            .rev()
            .filter_map(move |count| self.window(first, count))
    }

    /// The groups from `first` on, as if nothing came before them.
    fn rest(&self, first: usize) -> Self {
        let groups = self.groups.get(first..).unwrap_or_default();
        Self {
            text: self.text,
            key: self.key,
            groups,
            before: &[],
            after: &[],
            cues: OnceCell::new(),
        }
    }

    fn range(&self) -> Range<usize> {
        self.groups.first().map_or(0, |group| group.start)
            ..self.groups.last().map_or(0, |group| group.end)
    }

    fn digit_count(&self) -> usize {
        self.groups.iter().map(Group::len).sum()
    }

    fn digits(&self) -> impl DoubleEndedIterator<Item = u32> {
        let digits = self
            .text
            .slice(self.range())
            .iter()
            .filter(|byte| byte.is_ascii_digit());
        digits.map(|byte| u32::from(byte - b'0'))
    }

    /// The value of the first `count` digits.
    fn prefix(&self, count: usize) -> u32 {
        self.digits()
            .take(count)
            .fold(0, |value, digit| value * 10 + digit)
    }

    /// The lengths of the groups as decimal digits: 324 for an SSN. Nine stands for nine or more.
    fn shape(&self) -> usize {
        self.groups
            .iter()
            .fold(0, |shape, group| shape * 10 + group.len().min(9))
    }

    fn joints(&self) -> impl Iterator<Item = Joint> {
        self.groups.iter().skip(1).map(|group| group.joint)
    }

    /// The joint between all the groups, if there are several and it is always the same.
    fn joint(&self) -> Option<Joint> {
        self.joints()
            .next()
            .filter(|&first| self.joints().all(|joint| joint == first))
    }

    /// Whether no other digits belong to the run.
    fn is_alone(&self) -> bool {
        self.before.is_empty() && self.after.is_empty()
    }

    /// Whether the run goes on through `joint`, on either side.
    fn continues_by(&self, joint: Joint) -> bool {
        let first = self.groups.first().filter(|_| !self.before.is_empty());
        first
            .into_iter()
            .chain(self.after.first())
            .any(|group| group.joint == joint)
    }

    /// Whether it is a piece of a hash, a UUID or another identifier of letters and digits.
    /// A plain word that merely lacks its space, as in `9999Status`, does not make it one.
    fn is_in_identifier(&self) -> bool {
        let (text, Range { start, end }) = (self.text, self.range());
        let is_code = |word: &[u8]| {
            word.iter().any(u8::is_ascii_digit)
                || (!word.is_empty() && word.iter().all(u8::is_ascii_hexdigit))
        };
        let left = start - usize::from(matches!(text.back(start, 1), b'-' | b'_'));
        let right = end + usize::from(text.at(end) == b'-');
        let left = text.slice(text.skip_back(left, 12, is_alnum)..left);
        let right = text.slice(right..text.skip_up_to(right, 12, is_alnum));
        (is_code(left) && !left.eq_ignore_ascii_case(b"cc")) || is_code(right)
    }

    /// Whether capitals and a dash come first, as in `INV-2031-0042`.
    fn has_code_prefix(&self) -> bool {
        let start = self.range().start;
        self.text.back(start, 1) == b'-' && self.text.back(start, 2).is_ascii_uppercase()
    }

    /// Whether it starts with a date, written in either order.
    fn starts_with_date(&self) -> bool {
        let Some(date) = self.window(0, 3) else {
            return false;
        };
        let is_year = |index| {
            self.window(index, 1)
                .is_some_and(|year| matches!(year.prefix(2), 19..=21))
        };
        if date
            .joint()
            .is_none_or(|joint| joint == Joint::Space && !date.after.is_empty())
        {
            return false;
        }
        match date.shape() {
            422 | 412 | 421 | 411 => is_year(0),
            224 | 124 | 214 | 114 => is_year(2),
            222 => {
                date.joint() != Some(Joint::Space)
                    && date.after.first().is_none_or(|next| !next.is_attached())
            }
            _ => false,
        }
    }

    /// Whether the whole run is known to be a phone or account number, so that no part of it is a
    /// card or an SSN: it has a country code, or it is all of a field with such a name.
    fn is_phone_or_account(&self) -> bool {
        let (text, Range { start, end }) = (self.text, self.range());
        let starts_with_ssn = self.window(0, 3).is_some_and(|head| head.shape() == 324);
        // A line that a diff adds also starts with a plus.
        let is_international = text.back(start, 1) == b'+'
            && (10..=14).contains(&self.digit_count())
            && !starts_with_ssn;
        let is_field =
            || {
                let mut label =
                    words(self.key.as_bytes()).filter(|word| !is_one_of(word, "number no num nr"));
                label.clone().last().is_some_and(|word| {
                    is_one_of(word, "account acct iban phone mobile tel telephone")
                }) && !label.any(|word| is_one_of(word, "card credit primary ssn social"))
            };
        is_international
            || (start <= 1
                && end == text.0.len()
                && !starts_with_ssn
                && self.digit_count() <= 19
                && is_field())
    }

    fn cues(&self) -> &Cues {
        self.cues
            .get_or_init(|| Cues::around(self.text, self.key, self.range()))
    }
}
