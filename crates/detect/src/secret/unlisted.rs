//! Keys of providers that are not in the table, known by a prefix that says what they are, as in
//! `key_…` and `acme_live_…`.
//!
//! Any other prefix is not enough. The ids of API objects, such as `call_…`, must arrive intact.

use std::ops::Range;

use super::value;
use crate::Kind;
use crate::scan::Scan;
use crate::text::{Text, is_alnum, is_base64_url, is_one_of};

/// Words that say that a key follows.
const KEY_WORDS: &str = "sk pat key api apikey secret token private live";
/// Words that say so after a provider's name.
const MODES: &str = "test prod dev sandbox sbox staging auth";
/// Words that start a publishable key or an id.
const PUBLIC: &str = "pk pub public cs idempotency cache cursor page next";
const MIN_RANDOM: usize = 20;
/// How much of the random part is read before it is judged.
const SAMPLE: usize = 96;

/// Searches `word`, a run of text without spaces, apart from the key at `known`.
pub(super) fn find(scan: &mut Scan<'_>, word: Range<usize>, known: &Range<usize>) {
    let text = scan.text;
    let is_whole = !is_base64_url(text.back(known.start, 1)) && !is_base64_url(text.at(known.end));
    let mut end = 0;
    for offset in memchr::memchr_iter(b'_', text.slice(word.clone())) {
        let joint = word.start + offset;
        if joint >= end
            && !(is_whole && known.contains(&joint))
            && let Some(key) = key_at(text, joint)
        {
            end = key.end;
            scan.report(Kind::Secret, key);
        }
    }
}

/// The key whose random part follows the underscore at `joint`.
fn key_at(text: Text<'_>, joint: usize) -> Option<Range<usize>> {
    let body = text.slice(joint + 1..text.skip_up_to(joint + 1, SAMPLE, is_base64_url));
    if body.len() < MIN_RANDOM {
        return None;
    }
    // A short first part is usually one more word of a name, as in `key_for_…`.
    let head = text.skip_up_to(joint + 1, MIN_RANDOM, is_alnum) - (joint + 1);
    let word = text.skip_back(joint, 16, is_alnum)..joint;
    let has_owner = text.back(word.start, 1) == b'_';
    let first = if has_owner {
        text.skip_back(word.start - 1, 16, is_alnum)..word.start - 1
    } else {
        word.clone()
    };
    let word = text.slice(word);
    let is_key = word.iter().all(u8::is_ascii_lowercase)
        && (is_one_of(word, KEY_WORDS) || (has_owner && is_one_of(word, MODES)))
        && !is_one_of(text.slice(first.clone()), PUBLIC)
        && body.iter().any(u8::is_ascii_digit)
        && (head == MIN_RANDOM || (value::is_scrambled(body) && value::is_dense(body)))
        && value::is_random(body)
        && !value::is_made_up(body, MIN_RANDOM);
    is_key.then(|| first.start..text.skip(joint, is_base64_url))
}
