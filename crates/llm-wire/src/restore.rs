//! Puts values back in place of their placeholders, in text that arrives in pieces.
//!
//! A placeholder inside a URL stays. A client may fetch a URL without being asked, as it does for an
//! image in Markdown, and that would send the value to a host that the model chose.

use std::collections::BTreeMap;

/// Longer than any placeholder.
const MAX_PLACEHOLDER: usize = 48;
/// How much of a word is kept, to tell whether it is a URL.
const MAX_WORD: usize = 512;
const URL_STARTS: [&str; 10] = [
    "//", "](", "]:", "data:", "href=", "http:", "https:", "mailto:", "src=", "www.",
];

#[derive(Default)]
pub(crate) struct Restorer {
    /// What may be the start of a placeholder.
    pending: String,
    /// The text since the last white space, in lower case.
    word: String,
    is_in_url: bool,
    /// The quote or bracket up to which the URL goes on, even past white space.
    closer: Option<char>,
}

impl Restorer {
    /// Takes the next piece and returns what is settled, which is everything if the text `ends`.
    pub(crate) fn push(
        &mut self,
        piece: &str,
        values: &BTreeMap<String, String>,
        is_json: bool,
        ends: bool,
    ) -> String {
        let text = std::mem::take(&mut self.pending) + piece;
        let (mut rest, mut output) = (text.as_str(), String::new());
        while let Some(next) = rest.chars().next() {
            if next == '<' && !self.is_in_url {
                let is_inner = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
                let inner = rest
                    .bytes()
                    .skip(1)
                    .take(MAX_PLACEHOLDER)
                    .take_while(is_inner);
                let split = rest.split_at_checked(inner.count() + 2);
                let known = split.and_then(|(name, after)| Some((values.get(name)?, after)));
                let is_cut = split.is_none() && rest.is_ascii();
                if !ends && (is_cut || matches!(known, Some((_, "" | ".")))) {
                    break;
                }
                if let Some((value, after)) = known.filter(|(_, after)| !continues_host(after)) {
                    output.push_str(value);
                    rest = after;
                    continue;
                }
            }
            self.follow(next, is_json);
            output.push(next);
            rest = rest.get(next.len_utf8()..).unwrap_or_default();
        }
        self.pending = rest.into();
        output
    }

    /// Keeps track of whether the text is inside a URL.
    fn follow(&mut self, next: char, is_json: bool) {
        let ends_string = is_json && next == '"' && !self.word.ends_with('\\');
        if ends_string || (next.is_whitespace() && self.closer.is_none()) {
            self.word.clear();
            (self.is_in_url, self.closer) = (false, None);
            return;
        }
        let opens_attribute = matches!(next, '"' | '\'') && self.word.ends_with('=');
        if self.word.len() > 2 * MAX_WORD {
            self.word.drain(..self.word.floor_char_boundary(MAX_WORD));
        }
        self.word.push(next.to_ascii_lowercase());
        let word = self.word.as_str();
        if self.is_in_url {
            self.closer = match self.closer {
                _ if word.ends_with("](<") => Some('>'),
                None => opens_attribute.then_some(next),
                closer => closer.filter(|closer| *closer != next),
            };
        } else if URL_STARTS.iter().any(|start| word.ends_with(start))
            || (matches!(next, '/' | '?') && word.contains('.'))
        {
            self.is_in_url = true;
            // After `src=`, the quote that counts is still to come.
            self.closer = unclosed(word).filter(|_| next != '=');
        }
    }
}

/// What would close the innermost bracket or quote that is open at the end of `word`.
fn unclosed(word: &str) -> Option<char> {
    let mut closers = Vec::new();
    for next in word.chars() {
        match next {
            _ if closers.last() == Some(&next) => closers.truncate(closers.len() - 1),
            '(' => closers.push(')'),
            '<' => closers.push('>'),
            '"' | '\'' => closers.push(next),
            _ => {}
        }
    }
    closers.pop()
}

/// Whether a value before this text would be the first label of a host name.
fn continues_host(after: &str) -> bool {
    let label = after.strip_prefix('.');
    label.is_some_and(|label| label.starts_with(|first: char| first.is_ascii_alphanumeric()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_placeholder_is_restored_except_in_a_url_wherever_the_text_is_cut() {
        let values = BTreeMap::from([("<EMAIL_k3f9x2ab>".to_owned(), "a@b.example".to_owned())]);
        // `$` is restored, and `#` is not.
        for (is_json, pattern) in [
            (false, "Mail $. Or ($), <$>, 1<2 é$é <EMAIL_00000000> <é $"),
            (false, "https://x.example/?q=# and $"),
            (false, "![a](//x.example/a # b) $"),
            (false, "<img src=\"https&colon;/ #\"> $"),
            (
                false,
                "\"https://x.example/\"# WWW.x.example/# x.example/# $.",
            ),
            (false, "![a](<//x.example/) # b>) $"),
            (false, "<img alt=\"(\"src=\"//x.example/ #\"> $"),
            (false, "#.x.example/a [$](mailto:#)"),
            (true, r##"{"url":"https://x.example/\"#","to":"$"}"##),
        ] {
            let kept = pattern.replace('#', "<EMAIL_k3f9x2ab>");
            let text = kept.replace('$', "<EMAIL_k3f9x2ab>");
            for (cut, _) in text.char_indices() {
                let mut restorer = Restorer::default();
                let (first, second) = text.split_at(cut);
                let shown = restorer.push(first, &values, is_json, false)
                    + &restorer.push(second, &values, is_json, true);
                assert_eq!(shown, kept.replace('$', "a@b.example"), "cut at {cut}");
            }
        }
    }
}
