//! Makes outside text fit to appear in a reason, evidence or an error.

use detect::Kinds;
pub(crate) use diagnostic::is_invisible;

const MAX_LABEL_CHARS: usize = 256;

/// `text` with all PII and secrets masked and hidden characters escaped, cut to a readable length.
pub(crate) fn label(text: &str) -> String {
    // Masked before it is cut: a cut could leave half a secret that no detector knows.
    let masked = detect::redact(text, Kinds::ALL);
    let mut label = String::with_capacity(masked.len().min(MAX_LABEL_CHARS));
    for (count, character) in masked.chars().enumerate() {
        if count == MAX_LABEL_CHARS {
            label.push('…');
            break;
        }
        if is_hidden(character) {
            label.extend(character.escape_default());
        } else {
            label.push(character);
        }
    }
    label
}

/// Whether a character controls a terminal, breaks a line or reorders the text around it.
/// Joiners are not among them: emoji and several scripts need those. Evidence and kept inputs depend
/// on this very set, so it cannot grow to that of [`is_invisible`].
pub(crate) fn is_hidden(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{feff}')
}

/// The fix for an unknown name: the likely intended one, else all of them.
pub(crate) fn suggest<'a>(given: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<&str> = known.into_iter().collect();
    let given = given.chars().take(64).collect::<String>().to_lowercase();
    let likeness = |name: &str| strsim::jaro_winkler(&given, &name.to_lowercase());
    let closest = known.iter().map(|name| (likeness(name), name));
    match closest.max_by(|a, b| a.0.total_cmp(&b.0)) {
        Some((likeness, name)) if likeness > 0.82 => format!("did you mean `{name}`?"),
        _ => format!("use one of: {}", known.join(", ")),
    }
}
