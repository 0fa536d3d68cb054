//! Telephone numbers. They have no checksum, so the plainer the shape, the more the words
//! around it must say.

use std::ops::Range;

use super::{Group, Joint, Number};
use crate::cue::Cue;
use crate::text::{Text, is_alnum, is_blank, is_digit, is_letter};

pub(super) fn starting_at(run: &Number<'_>, first: usize) -> Option<Range<usize>> {
    if first > 0 && run.groups.get(first).is_some_and(Group::is_attached) {
        return None;
    }
    run.windows(first, 7..18).find_map(|number| extent(&number))
}

/// Where the phone number lies, with its plus sign, bracket and extension, if it is one.
fn extent(number: &Number<'_>) -> Option<Range<usize>> {
    if number.after.first().is_some_and(Group::is_attached) {
        return None;
    }
    let (text, Range { start, end }) = (number.text, number.range());
    let plus = [" ", "(", ""].iter().find_map(|gap| {
        let at = start.checked_sub(gap.len() + 1)?;
        (text.at(at) == b'+' && text.has(at + 1, gap)).then_some(at)
    });
    // With a space after it, a plus is usually a sum.
    let plus = plus.filter(|&at| text.at(at + 1) != b' ' || number.groups.len() > 2);
    let mut start = plus.unwrap_or(start);
    let written = text.slice(start..end);
    let brackets = |bracket| written.iter().filter(|&&byte| byte == bracket).count();
    let is_plausible =
        number.before.is_empty() && plus.is_some() || number.is_alone() || number.groups.len() <= 5;
    if !is_plausible {
        return None;
    }
    let has_area_bracket = number.joints().any(|joint| joint == Joint::Bracket);
    if has_area_bracket && brackets(b')') != brackets(b'(') {
        if brackets(b')') != brackets(b'(') + 1 || text.back(start, 1) != b'(' {
            return None;
        }
        start -= 1;
    }
    let end = extension_end(text, end).unwrap_or(end);
    let is_phone = if plus.is_some() {
        is_international(number)
    } else {
        is_national(number)
    };
    (is_phone && stands_apart(number, start..end)).then_some(start..end)
}

/// Whether the characters on both sides leave it a number of its own, not a piece of an
/// identifier, a time, a sum or a price.
fn stands_apart(number: &Number<'_>, Range { start, end }: Range<usize>) -> bool {
    let text = number.text;
    let (before, after) = (text.back(start, 1), text.at(end));
    let is_plain = number.groups.len() == 1 && is_digit(text.at(start));
    let joins_left = match before {
        b'$' | b'.' | b'_' | b'-' | b'/' | b'#' | b'\\' if is_plain || before == b'$' => true,
        b'-' | b'_' | b'.' | b'/' => is_alnum(text.back(start, 2)) && is_digit(text.at(start)),
        b':' => is_digit(text.back(start, 2)),
        _ => is_alnum(before),
    };
    let joins_right = match after {
        b':' => is_digit(text.at(end + 1)),
        b'-' | b'_' => {
            is_alnum(text.at(end + 1))
                && !number.cues().point_to(Cue::Phone, 0)
                && !number.cues().point_to(Cue::Contact, 0)
        }
        b'%' => true,
        // A capital starts a word that lost its space.
        _ => {
            is_letter(after)
                && (is_plain
                    || !after.is_ascii_uppercase()
                    || !text.at(end + 1).is_ascii_lowercase())
        }
    };
    !joins_right && (!joins_left || number.cues().label(Cue::Phone))
}

fn extension_end(text: Text<'_>, at: usize) -> Option<usize> {
    let word = text.skip_up_to(at, 2, |byte| byte == b' ' || byte == b',' || byte == b';');
    let marker = ["extension", "ext.", "ext=", "ext", "x"]
        .iter()
        .find(|marker| text.has(word, marker))?;
    let digits = text.skip_up_to(word + marker.len(), 1, is_blank);
    let end = text.skip_up_to(digits, 7, is_digit);
    (1..=6).contains(&(end - digits)).then_some(end)
}

fn is_international(number: &Number<'_>) -> bool {
    let digits = number.digit_count();
    if (number.starts_with_date() && matches!(number.prefix(2), 19 | 20)) || digits > 16 {
        return false;
    }
    let is_decimal = number
        .groups
        .iter()
        .filter(|group| group.joint == Joint::Dot)
        .count()
        == 1;
    let fits = match number.prefix(1) {
        0 => false,
        1 | 7 if digits == 11 => true,
        // Too long, unless nothing else in the run could be the rest.
        1 | 7 => {
            digits > 11
                && number.groups.len() > 2
                && number.after.is_empty()
                && number.groups.last().is_some_and(Group::is_attached)
        }
        _ if is_decimal => false,
        _ if number.groups.len() == 1 => (9..=15).contains(&digits),
        _ => digits >= 8,
    };
    fits || (number.is_alone() && is_cued(number))
}

fn is_national(number: &Number<'_>) -> bool {
    let is_north_american = matches!(number.shape(), 334)
        || (matches!(number.shape(), 1334 | 3334)
            && number.window(0, 1).is_some_and(|code| code.prefix(3) == 1));
    let is_punctuated = number
        .joints()
        .last()
        .is_some_and(|joint| matches!(joint, Joint::Dash | Joint::Dot));
    if is_north_american
        && (is_punctuated
            || (number.is_alone()
                && number.prefix(3) >= 100
                && number.joint() != Some(Joint::Slash)))
    {
        return !is_labelled_otherwise(number);
    }
    // Of a longer run, only the head can be told from the rest, and only if little follows.
    if !number.before.is_empty() || number.after.len() > 1 || is_other_number(number) {
        return false;
    }
    (has_national_shape(number) && !is_labelled_otherwise(number)) || is_cued(number)
}

fn has_national_shape(number: &Number<'_>) -> bool {
    let digits = number.digit_count();
    let lead = number.groups.first().map_or(0, Group::len);
    let has_short_group = number.groups.iter().skip(2).any(|group| group.len() < 2);
    if has_short_group {
        return false;
    }
    if number.joints().any(|joint| joint == Joint::Bracket) {
        let is_citation = lead == 4 && matches!(number.prefix(2), 19 | 20);
        let is_call = is_alnum(number.text.back(number.range().start, 2))
            && number.text.back(number.range().start, 1) == b'(';
        return (8..=13).contains(&digits)
            && !is_citation
            && !is_call
            && number.groups.last().is_some_and(|group| group.len() >= 2);
    }
    match (number.prefix(2), number.groups.len()) {
        // The international prefix 00.
        (0, groups) => {
            groups > 1
                && (3..=5).contains(&lead)
                && number.prefix(3) != 0
                && (11..=16).contains(&digits)
        }
        // A trunk prefix.
        (1..=9, 1) => matches!(digits, 10 | 11) && number.prefix(6) != 12345,
        (1..=9, _) => {
            let is_zip_code = number.shape() == 54;
            let is_dump = lead == 2
                && number.groups.len() > 4
                && (number.shape() != 22222
                    || !number.is_alone()
                    || matches!(number.prefix(6) % 10_000, 0 | 203));
            (9..=12).contains(&digits)
                && (2..=5).contains(&lead)
                && !is_zip_code
                && !is_dump
                && number.shape() != 324
        }
        _ if !number.is_alone() => false,
        _ => match (number.shape(), number.joint()) {
            (_, Some(Joint::Dot | Joint::Slash | Joint::SpacedDash)) => false,
            (3222 | 2322 | 3322 | 13322 | 244 | 254 | 234 | 433, _) => true,
            (344, _) => matches!(number.prefix(2), 13..=19),
            (55, Some(Joint::Space)) => number.prefix(1) >= 6,
            (333 | 2222, Some(Joint::Dash)) => true,
            (34, Some(Joint::Dash)) => number.prefix(3) == 555,
            _ => false,
        },
    }
}

/// Dates, decimals, IP addresses and ranges of years, which no cue turns into a phone number.
fn is_other_number(number: &Number<'_>) -> bool {
    let is_year = |index| {
        number
            .window(index, 1)
            .is_some_and(|year| matches!(year.prefix(2), 19 | 20))
    };
    let dots = number.joints().filter(|&joint| joint == Joint::Dot).count();
    let is_address = dots == 3
        && number.groups.len() == 4
        && number.groups.iter().all(|group| group.len() <= 3)
        && number.prefix(1) != 0;
    let is_mixed = dots > 0
        && number
            .joints()
            .any(|joint| !matches!(joint, Joint::Dot | Joint::Bracket));
    number.starts_with_date()
        || dots == 1
        || is_address
        || is_mixed
        || (number.shape() == 44 && is_year(0) && is_year(1))
}

fn is_labelled_otherwise(number: &Number<'_>) -> bool {
    [Cue::Reference, Cue::Account, Cue::Version]
        .into_iter()
        .any(|cue| number.cues().label(cue))
}

fn is_cued(number: &Number<'_>) -> bool {
    let digits = number.digit_count();
    let is_plain = number.groups.len() == 1;
    if digits > 15 || number.digits().all(|digit| digit == 0) {
        return false;
    }
    let cues = number.cues();
    if is_plain && matches!(digits, 10 | 13) && number.prefix(1) == 1 {
        // A Unix time, unless something says otherwise outright.
        return cues.label(Cue::Phone);
    }
    if is_plain {
        cues.point_to(Cue::Phone, 3)
            || ((9..=12).contains(&digits) && cues.point_to(Cue::Contact, 1))
    } else {
        cues.point_to(Cue::Phone, 6)
            || (number.groups.iter().skip(1).all(|group| group.len() > 1)
                && cues.point_to(Cue::Contact, 3))
    }
}
