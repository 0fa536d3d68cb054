//! The commonest shapes of SSNs, cards, emails and keys.

use crate::{Kind, Kinds, Span, span::merge};

pub(crate) fn scan(key: &str, text: &str, kinds: Kinds) -> Vec<Span> {
    let mut spans = Vec::new();
    let mut add = |kind, start, len| {
        spans.push(Span {
            kind,
            start,
            end: start + len,
        })
    };
    if key == "password" && !text.is_empty() && !text.starts_with('<') {
        add(Kind::Secret, 0, text.len());
    }
    for (start, run) in runs(text, |c| c.is_ascii_digit() || " -\u{2011}".contains(c)) {
        let digits: Vec<u32> = run.chars().filter_map(|c| c.to_digit(10)).collect();
        let groups: Vec<usize> = run
            .split(|c: char| !c.is_ascii_digit())
            .map(str::len)
            .collect();
        let luhn: u32 = digits
            .iter()
            .rev()
            .zip([1, 2].iter().cycle())
            .map(|(d, w)| d * w / 10 + d * w % 10)
            .sum();
        if groups == [3, 2, 4] || (key == "ssn" && groups == [9]) {
            add(Kind::Ssn, start, run.len());
        } else if (14..=19).contains(&digits.len()) && luhn.is_multiple_of(10) {
            add(Kind::Card, start, run.len());
        }
    }
    for (start, word) in runs(text, |c| c.is_alphanumeric() || "@._+-".contains(c)) {
        if word
            .split_once('@')
            .is_some_and(|(_, host)| host.contains('.'))
        {
            add(Kind::Email, start, word.len());
        } else if word.len() >= 20
            && ["sk-", "ghp_", "AKIA", "eyJ"]
                .iter()
                .any(|p| word.starts_with(p))
        {
            add(Kind::Secret, start, word.len());
        }
    }
    spans.retain(|span| kinds.contains(span.kind));
    merge(spans)
}

fn runs(text: &str, inside: fn(char) -> bool) -> impl Iterator<Item = (usize, &str)> {
    text.split(move |c| !inside(c))
        .map(|run| run.trim_matches(|c: char| !c.is_alphanumeric()))
        .map(|run| (run.as_ptr().addr() - text.as_ptr().addr(), run))
}
