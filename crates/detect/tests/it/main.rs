//! The public API, as its users call it.

mod clean;
mod encoded;
mod laws;
mod personal;
mod secrets;
mod spans;
mod stream;

use detect::{Kind, Kinds, redact};

/// Asserts that in each text exactly the part between `«` and `»` is masked as `kind`.
/// A `¦` is dropped: it splits test secrets, so that scanners do not flag this repository.
#[track_caller]
fn assert_masks(kind: Kind, texts: &[&str]) {
    let wrong: Vec<_> = texts
        .iter()
        .filter_map(|marked| {
            let marked = marked.replace('¦', "");
            let parts = marked.split(['«', '»']).enumerate();
            let expected: String = parts
                .map(|(index, part)| if index % 2 == 0 { part } else { kind.mask() })
                .collect();
            let text = unmarked(&marked);
            let redacted = redact(&text, Kinds::ALL);
            (redacted != expected).then(|| format!("{marked}  gave  {redacted}"))
        })
        .collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

fn unmarked(text: &str) -> String {
    text.replace(['«', '»', '¦'], "")
}
