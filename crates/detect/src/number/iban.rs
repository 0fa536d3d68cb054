//! International bank account numbers (ISO 13616).

use std::ops::Range;

use crate::text::{Text, is_alnum, is_digit};

/// The IBAN whose check digits start at `digits`, if there is one.
pub(super) fn around(text: Text<'_>, digits: usize) -> Option<Range<usize>> {
    let start = digits.checked_sub(2)?;
    let starts_word =
        !is_alnum(text.back(start, 1)) || text.behind(start, 4).eq_ignore_ascii_case(b"iban");
    if !starts_word || !is_digit(text.at(digits + 1)) {
        return None;
    }
    let mut end = start;
    for _ in
        0..length_in([text.at(start), text.at(start + 1)].map(|byte| byte.to_ascii_uppercase()))?
    {
        end = text.skip_up_to(end, 2, |byte| matches!(byte, b' ' | b'-' | b'.')) + 1;
        if !is_alnum(text.at(end - 1)) {
            return None;
        }
    }
    // A word may be glued on, as in `…3000Bank`; more of an identifier may not.
    let ends_word = !is_alnum(text.at(end))
        || (text.at(end).is_ascii_uppercase() && text.at(end + 1).is_ascii_lowercase());
    let is_prose = text
        .slice(start..end)
        .iter()
        .filter(|byte| byte.is_ascii_digit())
        .count()
        < 6;
    let rearranged = text
        .slice(start + 4..end)
        .iter()
        .chain(text.slice(start..start + 4));
    let remainder = rearranged
        .filter_map(|&byte| char::from(byte).to_digit(36))
        .fold(0, |remainder, value| {
            (remainder * if value < 10 { 10 } else { 100 } + value) % 97
        });
    (ends_word && !is_prose && remainder == 1).then_some(start..end)
}

/// Whether an IBAN is written as people write one: with one kind of separator, and no word but a
/// bank's code after the check digits. Prose passes the checksum one time in 97.
pub(super) fn is_plainly_written(iban: &[u8]) -> bool {
    let mut separators = iban.iter().filter(|byte| !is_alnum(**byte));
    let Some(separator) = separators.next() else {
        return true;
    };
    let is_word = |group: &[u8]| !group.is_empty() && !group.iter().any(u8::is_ascii_digit);
    let has_bank_code = iban.get(4) == Some(separator);
    let groups = iban.split(|byte| byte == separator);
    separators.all(|other| other == separator)
        && !groups.skip(1 + usize::from(has_bank_code)).any(is_word)
}

/// The length of a country's IBANs: the registry's countries, their territories, and those that
/// use the format without being registered.
fn length_in(country: [u8; 2]) -> Option<usize> {
    Some(match &country {
        b"NO" => 15,
        b"BE" => 16,
        b"AX" | b"DK" | b"FI" | b"FK" | b"FO" | b"GL" | b"NL" | b"SD" => 18,
        b"MK" | b"SI" => 19,
        b"AT" | b"BA" | b"EE" | b"KZ" | b"LT" | b"LU" | b"MN" | b"XK" => 20,
        b"CH" | b"HR" | b"LI" | b"LV" => 21,
        b"BG" | b"BH" | b"CR" | b"DE" | b"GB" | b"GE" | b"GG" | b"IE" | b"IM" | b"JE" | b"ME"
        | b"RS" | b"VA" => 22,
        b"AE" | b"GI" | b"IL" | b"IQ" | b"OM" | b"SO" | b"TL" => 23,
        b"AD" | b"CZ" | b"ES" | b"MD" | b"PK" | b"RO" | b"SA" | b"SE" | b"SK" | b"TN" | b"VG" => 24,
        b"AO" | b"CV" | b"GW" | b"LY" | b"MZ" | b"PT" | b"ST" => 25,
        b"DZ" | b"IR" | b"IS" | b"TR" => 26,
        b"BI" | b"BL" | b"CF" | b"CG" | b"CM" | b"DJ" | b"FR" | b"GA" | b"GF" | b"GP" | b"GQ"
        | b"GR" | b"IT" | b"KM" | b"MC" | b"MF" | b"MG" | b"MQ" | b"MR" | b"NC" | b"PF" | b"PM"
        | b"RE" | b"SM" | b"TD" | b"TF" | b"WF" | b"YT" => 27,
        b"AL" | b"AZ" | b"BF" | b"BJ" | b"BY" | b"CI" | b"CY" | b"DO" | b"GT" | b"HN" | b"HU"
        | b"LB" | b"MA" | b"ML" | b"NE" | b"NI" | b"PL" | b"SN" | b"SV" | b"TG" => 28,
        b"BR" | b"EG" | b"PS" | b"QA" | b"UA" => 29,
        b"JO" | b"KW" | b"MU" | b"YE" => 30,
        b"MT" | b"SC" => 31,
        b"LC" => 32,
        b"RU" => 33,
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use crate::{Kind, Kinds, redact};

    /// Where the text has a country's length, one pair of check digits gives it an IBAN's checksum.
    #[test]
    fn prose_that_passes_the_checksum_hides_no_value() {
        let kinds = Kinds::from_iter([Kind::Ssn, Kind::Card]);
        for check in 0..100 {
            for (rest, mask) in [
                ("d8f1. My SSN is 219-09-9999. why so late", "<SSN>"),
                ("d8f1 my card 5555 5555 5555 4444", "<CARD>"),
                ("d8f card 5555 5555 5555 4444", "<CARD>"),
            ] {
                for country in ["cf", "be", "de", "jo", "mt", "qa", "pl"] {
                    let text = format!("Ticket {country}{check:02}{rest}");
                    assert!(redact(&text, kinds).contains(mask), "{text}");
                }
            }
        }
    }
}
