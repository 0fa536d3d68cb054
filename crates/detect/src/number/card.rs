//! Payment card numbers.

use std::ops::Range;

use super::{Joint, Number};
use crate::cue::Cue;
use crate::text::is_letter;

pub(super) fn starting_at(run: &Number<'_>, first: usize) -> Option<Range<usize>> {
    let candidates = || run.windows(first, 12..20).filter(is_written_as_card);
    let card = candidates()
        .find(is_valid)
        .or_else(|| candidates().find(is_mistyped))?;
    Some(card.range())
}

fn is_written_as_card(number: &Number<'_>) -> bool {
    let is_grouped = matches!(number.shape(), 444 | 445 | 446 | 447 | 456 | 464 | 465 | 474 | 88 | 4333 | 4441..=4447 | 44441..=44443)
        || (number.shape() == 69 && number.digit_count() == 19);
    if number.groups.len() == 1 {
        let end = number.range().end;
        let is_whole_float =
            number.text.has(end, ".0") && !number.text.at(end + 2).is_ascii_digit();
        return (is_whole_float || !number.continues_by(Joint::Dot)) && !number.is_in_identifier();
    }
    if !is_grouped
        || number
            .joints()
            .any(|joint| matches!(joint, Joint::Slash | Joint::Bracket))
    {
        return false;
    }
    match number.joint() {
        Some(Joint::Dash) => !number.is_in_identifier(),
        Some(Joint::Dot) => !number.continues_by(Joint::Dot),
        // Any table of four-digit numbers holds a stretch that passes the checksum.
        Some(_) => {
            let is_quad = |group: &&super::Group| group.len() == 4;
            let is_glued_hex =
                number.text.at(number.range().end).is_ascii_hexdigit() && number.is_in_identifier();
            number
                .before
                .iter()
                .rev()
                .take(2)
                .take_while(is_quad)
                .count()
                < 2
                && !is_glued_hex
        }
        None => number.is_alone() && number.joints().all(|joint| joint != Joint::Dot),
    }
}

fn is_valid(number: &Number<'_>) -> bool {
    if !passes_luhn(number) || number.digits().all(|digit| digit == 0) {
        return false;
    }
    let cues = number.cues();
    if cues.point_to(Cue::Card, 3) || cues.point_to(Cue::PaymentCard, 6) {
        return true;
    }
    // One number in ten passes by chance, so a label or a short match needs more evidence.
    let Range { start, end } = number.range();
    let is_glued = is_letter(number.text.back(start, 1)) || is_letter(number.text.at(end));
    let is_weak = number.digit_count() < 14 && (is_glued || !number.is_alone());
    let is_reference =
        number.groups.len() == 1 && (cues.label(Cue::Reference) || number.has_code_prefix());
    is_issued(number)
        && ((!is_weak && !is_reference)
            || cues.mention(Cue::Card)
            || cues.mention(Cue::PaymentCard))
}

/// A number called a credit card is one even if its checksum fails: a slip hides very little.
fn is_mistyped(number: &Number<'_>) -> bool {
    number.before.is_empty()
        && matches!(number.digit_count(), 15 | 16)
        && number.digits().any(|digit| digit != 0)
        && number.cues().point_to(Cue::PaymentCard, 2)
}

fn passes_luhn(number: &Number<'_>) -> bool {
    let weighted = number
        .digits()
        .rev()
        .zip([1, 2].into_iter().cycle())
        .map(|(digit, weight)| digit * weight);
    weighted
        .map(|value| value / 10 + value % 10)
        .sum::<u32>()
        .is_multiple_of(10)
}

/// Whether a network issues numbers of this length with these first four digits.
fn is_issued(number: &Number<'_>) -> bool {
    let length = number.digit_count();
    match number.prefix(4) {
        4000..=4999 => matches!(length, 13 | 16 | 18 | 19), // Visa
        2221..=2720 | 5100..=5599 => length == 16,          // Mastercard
        3400..=3499 | 3700..=3799 => length == 15,          // American Express
        3000..=3059 | 3095 | 3600..=3699 | 3800..=3999 => matches!(length, 14 | 16 | 19), // Diners Club
        3500..=3599 => length >= 16,                                                      // JCB
        1800 | 2131 => length == 15, // JCB, older
        2200..=2205 => length >= 16, // Mir
        604 | 5000..=5099 | 5600..=5899 | 6304 | 6390 | 6700..=6799 => true, // Maestro, Dankort, Verve
        6000..=6699 | 8100..=8299 => length >= 16, // Discover, UnionPay, RuPay, Elo
        8600 | 9792 | 9860 => length == 16,        // Uzcard, Troy, Humo
        _ => false,
    }
}
