//! Names, postal addresses and dates of birth. They have no shape of their own, so they are found
//! only under a label: a field, a column, or the key of `key: value`.

use std::ops::Range;

use crate::Kind;
use crate::scan::Scan;
use crate::secret::{self, MAX_PHRASE, Value};
use crate::text::{Text, is_alnum, is_blank, is_digit, is_gap, is_one_of, is_quote, words};

/// What a label announces.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Label {
    /// `first_name`, `surname`.
    Name,
    /// A plain `name`, which things have too, so the value must be written as a person's is.
    AnyName,
    /// `street`, `postcode`.
    AddressPart,
    /// A plain `address`, which may also be a host's or a wallet's.
    AnyAddress,
    Birth,
}

/// The words before "name" that make it a person's.
const PEOPLE: &str = "first last given family middle full maiden legal preferred birth real sur nick person \
    customer client patient employee contact holder cardholder owner recipient sender payee beneficiary \
    billing shipping guest member student author applicant passenger spouse mother father s my his her their your";
/// The words before "address" that make it no postal one.
const MACHINES: &str =
    "ip ipv mac email mail e web url host server remote local bind listen memory wallet contract";
const MONTHS: &str = "jan feb mar apr may jun jul aug sep oct nov dec";

pub(crate) fn is_named(key: &str) -> bool {
    Label::of(key.as_bytes()).is_some()
}

pub(crate) fn find(scan: &mut Scan<'_>) {
    let text = scan.text;
    if let Some(label) = Label::of(Text(scan.key).behind(scan.key.len(), MAX_PHRASE))
        && label.fits(text.0)
    {
        scan.report(label.kind(), 0..text.0.len());
    }
    for link in memchr::memchr3_iter(b':', b'=', b'>', text.bytes()) {
        if let Some((label, value)) = labelled(text, link) {
            scan.report(label.kind(), value);
        }
    }
}

/// The value after the `:`, `=` or `>` at `link`, if the key before that is a label.
fn labelled(text: Text<'_>, link: usize) -> Option<(Label, Range<usize>)> {
    let key_end = text.skip_back(link, 16, |byte| is_quote(byte) || b" \\*".contains(&byte));
    let has_words = text.at(link) == b':';
    let key = text.skip_back(key_end, 40, |byte| {
        is_alnum(byte) || matches!(byte, b'_' | b'-') || (has_words && byte == b' ')
    });

    let label = Label::of(text.slice(key..key_end))
        .filter(|_| text.at(link) != b'>' || text.back(key, 1) == b'<')?;
    let value = Value::at(
        text,
        text.skip_up_to(link + 1, 32, |byte| is_blank(byte) || byte == b'*'),
    );
    let range = if value.is_quoted {
        value.range
    } else {
        label.extent(text, value.range.start)
    };
    if text.at(link) == b'>' && !text.has(range.end, "</") {
        return None;
    }
    let is_json_number = is_quote(text.at(key_end)) && !value.is_quoted;
    (!is_json_number && label.fits(text.0.get(range.clone())?)).then_some((label, range))
}

impl Label {
    fn of(key: &[u8]) -> Option<Self> {
        let (previous, last) = words(key)
            .filter(|word| !word.iter().all(u8::is_ascii_digit) && !is_one_of(word, "line lines"))
            .fold((&b""[..], &b""[..]), |(_, last), word| (last, word));
        let is = |list| is_one_of(last, list);
        if is("surname forename firstname lastname fullname middlename givenname fname lname")
            || (is("name names") && is_one_of(previous, PEOPLE))
        {
            Some(Self::Name)
        } else if is("name") {
            (previous.is_empty() || is_one_of(previous, "display user and"))
                .then_some(Self::AnyName)
        } else if is("street streetaddress addressline postcode postalcode zipcode")
            || (is("zip") && (previous.is_empty() || is_one_of(previous, PEOPLE)))
            || (is("code") && is_one_of(previous, "zip postal post"))
        {
            Some(Self::AddressPart)
        } else if is("address addresses addr") {
            (!is_one_of(previous, MACHINES)).then_some(Self::AnyAddress)
        } else {
            (is("dob birthdate birthday dateofbirth born")
                || (is("birth") && is_one_of(previous, "of date"))
                || (is("date day") && is_one_of(previous, "birth")))
            .then_some(Self::Birth)
        }
    }

    fn kind(self) -> Kind {
        match self {
            Self::Name | Self::AnyName => Kind::Name,
            Self::AddressPart | Self::AnyAddress => Kind::Address,
            Self::Birth => Kind::Dob,
        }
    }

    fn fits(self, value: &str) -> bool {
        let is_name = || {
            value.starts_with(char::is_alphabetic)
                && value
                    .chars()
                    .all(|c| !c.is_ascii() || c.is_ascii_alphabetic() || " .,'-".contains(c))
        };
        let has_shape = || match self {
            Self::Name => is_name(),
            Self::AnyName => {
                is_name()
                    && (value.contains(' ')
                        || !(value.starts_with(char::is_lowercase) || value.contains('.')))
            }
            Self::AddressPart => value.contains(char::is_alphanumeric),
            Self::AnyAddress => {
                (value.contains(' ') || !value.is_ascii()) && value.contains(char::is_alphabetic)
            }
            Self::Birth => value.bytes().filter(u8::is_ascii_digit).count() >= 3,
        };
        (1..=2 * MAX_PHRASE).contains(&value.len())
            && has_shape()
            && !secret::is_stand_in(value)
            && !is_one_of(
                value.as_bytes(),
                "null none nil undefined unknown string str",
            )
    }

    /// How far an unquoted value runs from `start`.
    fn extent(self, text: Text<'_>, start: usize) -> Range<usize> {
        let limit = text.skip_up_to(start, MAX_PHRASE, |byte| {
            byte == b' ' || !(is_gap(byte) || b"\";|&<(){}[]\\".contains(&byte))
        });
        let mut end = start;
        let mut at = start;
        for word in text.slice(start..limit).split(|&byte| byte == b' ') {
            let is_next_key = word.contains(&b'=') || word.ends_with(b":");
            let is_capital = !word.first().is_some_and(u8::is_ascii_lowercase);
            let belongs = match self.kind() {
                Kind::Name => {
                    !word.iter().any(u8::is_ascii_digit)
                        && text.back(at, 2) != b','
                        && (is_capital
                            || !text.at(start).is_ascii_uppercase()
                            || is_one_of(word, "van von de del der den da di la le bin al"))
                }
                Kind::Dob => {
                    word.first().copied().is_some_and(is_digit)
                        || is_one_of(word.get(..3).unwrap_or_default(), MONTHS)
                }
                _ => true,
            };
            if is_next_key || !belongs {
                break;
            }
            end = at + word.len();
            at = end + 1;
        }
        start..text.skip_back(end, end - start, |byte| b" ,.'".contains(&byte))
    }
}
