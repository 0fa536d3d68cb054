//! Reading JSON that the strict parser refuses, so that a tool's result can be masked or withheld.

use std::borrow::Cow;

use canon_hash::Value;

/// The longest string that [`outline`] keeps. Names and ids are shorter.
const MAX_OUTLINED_STRING_BYTES: usize = 1024;

/// Replaces each `\u` escape that is half of a surrogate pair with U+FFFD. JavaScript leaves such a
/// half when it cuts a string short, and turns it into the same character when it writes UTF-8.
pub(crate) fn mend_surrogates(json: &[u8]) -> Cow<'_, [u8]> {
    let unit = |at: usize| {
        let digits = json.get(at..at + 6)?.strip_prefix(br"\u")?;
        u16::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
    };
    let mut mended = Cow::Borrowed(json);
    let mut next_escape = 0;
    for at in memchr::memchr_iter(b'\\', json) {
        if at < next_escape {
            continue;
        }
        next_escape = at + 2;
        match unit(at) {
            Some(0xd800..=0xdbff) if matches!(unit(at + 6), Some(0xdc00..=0xdfff)) => {
                next_escape = at + 12;
            }
            Some(0xd800..=0xdfff) => {
                mended.to_mut().splice(at + 2..at + 6, *b"fffd");
            }
            _ => {}
        }
    }
    mended
}

/// The object in `json` with its lists emptied and its long strings replaced. That is within the
/// parser's limits however many rows it held, and tells what the message was about. Null if even
/// that cannot be read.
pub(crate) fn outline(json: &[u8]) -> Value {
    let (mut kept, mut open_lists) = (Vec::new(), 0_usize);
    let mut rest = json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json);
    while let Some(&first) = rest.first() {
        let length = if first == b'"' {
            string_length(rest)
        } else {
            1
        };
        let token;
        (token, rest) = rest.split_at(length);
        open_lists = open_lists.saturating_sub((first == b']').into());
        if open_lists == 0 {
            let is_long = length > MAX_OUTLINED_STRING_BYTES;
            kept.extend(if is_long { br#""...""# } else { token });
        }
        open_lists += usize::from(first == b'[');
    }
    let kept = mend_surrogates(&kept);
    canon_hash::parse(String::from_utf8_lossy(&kept).as_bytes()).unwrap_or_default()
}

/// The length of the string at the start of `json`, with its quotes.
fn string_length(json: &[u8]) -> usize {
    let mut is_escaped = true;
    let end = json.iter().position(|&byte| {
        let is_end = byte == b'"' && !is_escaped;
        is_escaped = byte == b'\\' && !is_escaped;
        is_end
    });
    end.map_or(json.len(), |end| end + 1)
}

#[cfg(test)]
mod tests {
    use canon_hash::json;

    use super::*;

    /// The expected texts are those of JavaScript's `toWellFormed`.
    #[test]
    fn only_half_a_pair_is_replaced() {
        for (json, text) in [
            (r#""a\ud83d""#, "a\u{fffd}"),
            (r#""\uDE00\uD83D\n""#, "\u{fffd}\u{fffd}\n"),
            (r#""\ud83d\ud83d\ude00\ude00""#, "\u{fffd}😀\u{fffd}"),
            (r#""\\ud83d\\\ud83d\u00e9""#, "\\ud83d\\\u{fffd}é"),
        ] {
            let mended = canon_hash::parse_strict(&mend_surrogates(json.as_bytes()));
            assert_eq!(mended.unwrap(), text);
        }
    }

    #[test]
    fn an_outline_keeps_what_is_outside_lists() {
        let (rows, long) = (r#"["]\"\\",{}],"#.repeat(9), "x".repeat(2000));
        let json = format!(r#"{{"a":{{"rows":[{rows}1],"text":"{long}"}},"id":"[\ud83d"}}"#);
        let expected = json!({"a": {"rows": [], "text": "..."}, "id": "[\u{fffd}"});
        assert_eq!(outline(json.as_bytes()), expected);
        assert!(outline(br#"{"cut": ["short"#).is_null());
    }
}
