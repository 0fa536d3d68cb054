//! Social security numbers.
//!
//! Numbers that were never issued (area 666, the 900s of taxpayer numbers, group 00) count too:
//! forms and test data hold them, and a mistyped number still gives away the real one.

use std::ops::Range;

use super::{Joint, Number};
use crate::cue::Cue;

pub(super) fn starting_at(run: &Number<'_>, first: usize) -> Option<Range<usize>> {
    run.windows(first, 9..14)
        .find(is_ssn)
        .map(|number| number.range())
}

fn is_ssn(number: &Number<'_>) -> bool {
    // Among other numbers, only the usual grouping shows where an SSN starts and ends.
    let is_delimited = number.is_alone() || matches!(number.shape(), 324 | 9);
    if !is_delimited
        || number.continues_by(Joint::Dash)
        || number.continues_by(Joint::Dot)
        || number.digits().all(|digit| digit == 0)
    {
        return false;
    }
    let is_cued = || number.cues().mention(Cue::Ssn) && !number.cues().label(Cue::Reference);
    match (number.shape(), number.joint()) {
        (324, Some(Joint::Dash)) => !number.has_code_prefix() || is_cued(),
        (324, Some(Joint::Space | Joint::Dot | Joint::SpacedDash)) => {
            let is_apart = (number.is_alone() || number.joint() == Some(Joint::Dot))
                && number.text.back(number.range().start, 1) != b'+';
            (is_apart && !number.is_in_identifier() && !number.cues().label(Cue::Version))
                || is_cued()
        }
        (324, _) => is_cued(),
        // The Swiss form, which is unmistakable.
        (3442, Some(Joint::Dot)) if number.prefix(3) == 756 => true,
        _ if number.is_in_identifier() || number.starts_with_date() => false,
        (9, None) if number.digit_count() == 9 => {
            is_cued() && !number.cues().label(Cue::Account) && !number.cues().label(Cue::Phone)
        }
        // Other countries' numbers and other groupings, when labelled as such.
        (9, None) => number.cues().label(Cue::Ssn),
        _ => {
            number.cues().point_to(Cue::Ssn, 3)
                && number.joints().filter(|&joint| joint == Joint::Dot).count() != 1
        }
    }
}
