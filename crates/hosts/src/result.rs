//! Reading JSON that the strict parser refuses, so that a tool's result can be masked or withheld.

use std::borrow::Cow;

use canon_hash::Value;

/// The longest string that [`outline`] keeps. Names and ids are shorter.
const MAX_OUTLINED_STRING_BYTES: usize = 1024;
/// The longest run of digits that it keeps, since the parser refuses a very long integer.
const MAX_OUTLINED_DIGITS: usize = 64;
/// An outline is cut off here, so that one which is still large fails quickly.
const MAX_OUTLINE_BYTES: usize = 1 << 20;

/// Replaces each `\u` escape that is half of a surrogate pair with U+FFFD. JavaScript leaves such a
/// half when it cuts a string short, and turns it into the same character when it writes UTF-8.
pub fn mend_surrogates(json: &[u8]) -> Cow<'_, [u8]> {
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

/// What [`shrink`] leaves of `json`. That is within the parser's limits however many rows it held,
/// and tells what the message was about. Null if even that cannot be read.
pub(crate) fn outline(json: &[u8], levels: usize) -> Value {
    let json = json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json);
    let kept = shrink(json.iter().copied(), levels);
    let kept = mend_surrogates(&kept);
    let text = String::from_utf8_lossy(&kept);
    // The first allows a repeated key, and the second NaN.
    (canon_hash::parse(text.as_bytes()))
        .or_else(|_| canon_hash::parse_non_finite(text.as_bytes()))
        .unwrap_or_default()
}

/// Replaces long strings, and empties inner lists and the objects that are more than `levels` deep.
/// With one level, `[{"result":{"rows":[1]},"id":7}]` gives `[{"result":{},"id":7}]`.
pub(crate) fn shrink(json: impl Iterator<Item = u8>, levels: usize) -> Vec<u8> {
    let mut json = json.skip_while(u8::is_ascii_whitespace).peekable();
    let levels = levels + usize::from(json.peek() == Some(&b'['));
    let (mut kept, mut token) = (Vec::new(), Vec::new());
    let (mut depth, mut emptied_at) = (0_usize, None);
    while let Some(byte) = json.next() {
        token.clear();
        token.push(byte);
        match byte {
            b'"' => read_string(&mut json, &mut token),
            b'}' | b']' => {
                depth = depth.saturating_sub(1);
                emptied_at = emptied_at.filter(|at| *at < depth);
            }
            _ => {}
        }
        let is_too_long = byte.is_ascii_digit()
            && (kept.last_chunk::<MAX_OUTLINED_DIGITS>())
                .is_some_and(|it| it.iter().all(u8::is_ascii_digit));
        if emptied_at.is_none() && kept.len() < MAX_OUTLINE_BYTES && !is_too_long {
            kept.extend(&token);
        }
        if matches!(byte, b'{' | b'[') {
            let is_emptied = depth >= levels || (byte == b'[' && depth > 0);
            emptied_at = emptied_at.or(is_emptied.then_some(depth));
            depth += 1;
        }
    }
    kept
}

/// Adds the rest of a string to its opening quote in `token`. A long one becomes `"..."`.
fn read_string(json: &mut impl Iterator<Item = u8>, token: &mut Vec<u8>) {
    let mut is_escaped = false;
    for byte in json {
        if byte == b'"' && !is_escaped {
            break;
        }
        is_escaped = byte == b'\\' && !is_escaped;
        if token.len() < MAX_OUTLINED_STRING_BYTES {
            token.push(byte);
        }
    }
    if token.len() == MAX_OUTLINED_STRING_BYTES {
        token.splice(1.., *b"...");
    }
    token.push(b'"');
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
        assert_eq!(outline(json.as_bytes(), 2), expected);
        let batch = outline(format!("[{json},{json}]").as_bytes(), 1);
        assert_eq!(batch[1], json!({"a": {}, "id": "[\u{fffd}"}));
        let digits = format!(r#"{{"id":7,"result":{}}}"#, "1".repeat(5000));
        assert_eq!(outline(digits.as_bytes(), 1)["id"], json!(7));
        assert!(outline(br#"{"cut": ["short"#, 1).is_null());
    }
}
