//! The public API, as its users call it.

mod clean;
mod contacts;
mod encoded;
mod laws;
mod people;
mod personal;
mod secrets;
mod spans;
mod stream;
mod tables;

use detect::{Kind, Kinds, StreamRedactor, redact};

/// Asserts that in each text exactly the part between `«` and `»` is masked as `kind`.
/// A `¦` is dropped: it splits test secrets, so that scanners do not flag this repository.
#[track_caller]
fn assert_masks(kind: Kind, texts: &[&str]) {
    assert_masks_among(Kinds::ALL, kind, texts);
}

/// The same when `kinds` are looked for, both in the whole text and in a stream.
#[track_caller]
fn assert_masks_among(kinds: Kinds, kind: Kind, texts: &[&str]) {
    let wrong: Vec<_> = texts
        .iter()
        .filter_map(|marked| {
            let marked = marked.replace('¦', "");
            let parts = marked.split(['«', '»']).enumerate();
            let expected: String = parts
                .map(|(index, part)| if index % 2 == 0 { part } else { kind.mask() })
                .collect();
            let text = unmarked(&marked);
            let redacted = redact(&text, kinds);
            let mut stream = StreamRedactor::new(kinds);
            let streamed = stream.push(&text) + &stream.finish();
            (redacted != expected || streamed != expected)
                .then(|| format!("{marked:?}\n  gave {redacted:?}\n  streamed {streamed:?}"))
        })
        .collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

fn unmarked(text: &str) -> String {
    text.replace(['«', '»', '¦'], "")
}
