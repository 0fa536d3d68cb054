//! Untrusted text as HTML. It stays text, and nothing in it is invisible.

use std::fmt;

use askama::filters::{Escaper, Html, HtmlSafe};
use canon_hash::Value;
use jiff::Timestamp;

/// Deeper values are shown as JSON, where indentation would leave no room to read them.
const MAX_DEPTH: usize = 5;

/// HTML that this module made. Templates escape everything else.
#[derive(Default)]
pub(super) struct Markup {
    html: String,
    has_hidden: bool,
}

impl HtmlSafe for Markup {}

impl fmt::Display for Markup {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.html)
    }
}

/// Text that belongs on one line, such as a name.
pub(super) fn line(text: impl AsRef<str>) -> Markup {
    Markup::default().text(text.as_ref(), &[])
}

/// Text whose line breaks and tabs are kept.
pub(super) fn lines(text: impl AsRef<str>) -> Markup {
    Markup::default().text(text.as_ref(), &['\n', '\t'])
}

/// One of our own messages, in which backticks mark code.
pub(super) fn prose(text: impl AsRef<str>) -> Markup {
    let parts = text
        .as_ref()
        .split('`')
        .zip([false, true].into_iter().cycle());
    parts.fold(Markup::default(), |markup, (part, is_code)| match is_code {
        true => markup.tag("<code>").text(part, &[]).tag("</code>"),
        false => markup.text(part, &[]),
    })
}

/// With its first letter in upper case.
pub(super) fn capitalized(text: &str) -> String {
    let (first, rest) = text.split_at_checked(1).unwrap_or(("", text));
    first.to_uppercase() + rest
}

/// A count with its digits in groups of three.
pub(super) fn number(count: impl std::borrow::Borrow<u64>) -> String {
    match *count.borrow() {
        small @ ..1_000 => small.to_string(),
        large => format!("{},{:03}", number(large / 1_000), large % 1_000),
    }
}

/// JSON as nested lists. Only strings are quoted, so `5566` and `"5566"` look different.
pub(super) fn tree(value: &Value) -> Markup {
    Markup::default().value(value, 0)
}

/// A date and time of day in UTC.
pub(super) fn time(at: impl std::borrow::Borrow<Timestamp>) -> Markup {
    let at = *at.borrow();
    stamp(at, at.strftime("%Y-%m-%d %H:%M:%S"))
}

/// Such as `5 min ago` or `in 2 h`.
pub(super) fn age(at: impl std::borrow::Borrow<Timestamp>, now: &Timestamp) -> Markup {
    let at = *at.borrow();
    let amount = match at.duration_since(*now).as_secs().unsigned_abs() {
        ..60 if at <= *now => return stamp(at, "just now"),
        seconds @ ..60 => format!("{seconds} s"),
        seconds @ ..7_200 => format!("{} min", seconds / 60),
        seconds @ ..172_800 => format!("{} h", seconds / 3_600),
        seconds => format!("{} days", seconds / 86_400),
    };
    if at > *now {
        stamp(at, format!("in {amount}"))
    } else {
        stamp(at, format!("{amount} ago"))
    }
}

fn stamp(at: Timestamp, shown: impl fmt::Display) -> Markup {
    Markup::default().tag(&format!(
        r#"<time datetime="{at:.0}" title="{at:.0}">{shown}</time>"#
    ))
}

impl Markup {
    /// Whether a character had to be spelt out.
    pub(super) fn has_hidden(&self) -> bool {
        self.has_hidden
    }

    fn tag(mut self, html: &str) -> Self {
        self.html += html;
        self
    }

    fn text(mut self, text: &str, kept: &[char]) -> Self {
        self.html += "<bdi>";
        for character in text.chars() {
            if diagnostic::is_invisible(character) && !kept.contains(&character) {
                self.has_hidden = true;
                self.html += &format!("<mark>U+{:04X}</mark>", u32::from(character));
            } else {
                // Writing to a String cannot fail.
                let _ = Html.write_escaped_char(&mut self.html, character);
            }
        }
        self.tag("</bdi>")
    }

    fn value(self, value: &Value, depth: usize) -> Self {
        match value {
            Value::String(text) => self
                .tag(r#"<span class="string">"#)
                .text(text, &['\n', '\t'])
                .tag("</span>"),
            Value::Object(members) if branches(value, depth) => self.list(
                members
                    .iter()
                    .map(|(name, value)| (name.to_string(), value)),
                depth,
            ),
            Value::Array(items) if branches(value, depth) => {
                let numbered = items.iter().enumerate();
                self.list(
                    numbered.map(|(index, item)| (format!("[{index}]"), item)),
                    depth,
                )
            }
            _ => self
                .tag(r#"<span class="literal">"#)
                .text(&value.to_string(), &[])
                .tag("</span>"),
        }
    }

    fn list<'a>(
        mut self,
        members: impl Iterator<Item = (String, &'a Value)>,
        depth: usize,
    ) -> Self {
        self = self.tag(r#"<dl class="tree">"#);
        for (name, value) in members {
            let open = match branches(value, depth + 1) {
                true => r#"</dt><dd class="branch">"#,
                false => "</dt><dd>",
            };
            self = self.tag("<dt>").text(&name, &[]).tag(open);
            self = self.value(value, depth + 1).tag("</dd>");
        }
        self.tag("</dl>")
    }
}

fn branches(value: &Value, depth: usize) -> bool {
    match value {
        Value::Object(members) => depth < MAX_DEPTH && !members.is_empty(),
        Value::Array(items) => depth < MAX_DEPTH && !fits_on_a_line(items),
        _ => false,
    }
}

fn fits_on_a_line(items: &[Value]) -> bool {
    let is_short = |item: &Value| match item {
        Value::String(text) => text.len() <= 16,
        Value::Array(_) | Value::Object(_) => false,
        _ => true,
    };
    items.len() <= 8 && items.iter().all(is_short)
}

#[cfg(test)]
mod tests {
    use canon_hash::json;

    use super::*;

    #[test]
    fn what_cannot_be_seen_is_spelt_out() {
        for hidden in
            "\0\r\n\x1b\u{a0}\u{200b}\u{202e}\u{2066}\u{3164}\u{fe0f}\u{e0041}\u{e0100}".chars()
        {
            let expected = format!("<bdi>a<mark>U+{:04X}</mark>b</bdi>", u32::from(hidden));
            assert_eq!(line(format!("a{hidden}b")).to_string(), expected);
        }
        assert!(!lines("zoë 日本語\n\tनमस्ते 🙂").has_hidden());
    }

    #[test]
    fn a_number_and_its_string_differ_and_nothing_deep_is_lost() {
        assert_ne!(
            tree(&json!(5566)).to_string(),
            tree(&json!("5566")).to_string()
        );
        let deep = (0..400).fold(json!("<core>\u{202e}"), |inner, _| json!([inner]));
        let html = tree(&deep).to_string();
        assert!(html.contains("&#60;core&#62;<mark>U+202E</mark>"), "{html}");
        assert_eq!(html.matches("<dl").count(), MAX_DEPTH);
    }
}
