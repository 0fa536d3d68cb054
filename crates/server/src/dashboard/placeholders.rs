//! Text that a form must get back, such as a policy, with a placeholder for each value that the
//! detectors find.
//!
//! The values go to the browser only encrypted, in a hidden field, and come back with the form. So no
//! page shows one, and the form still works on the real text.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine as _};
use detect::{Kinds, Mask};
use diagnostic::Error;
use home::keys::Keychain;

const PURPOSE: &str = "form values";

/// The value of each placeholder.
type Values = BTreeMap<String, String>;

/// Puts placeholders in `text`, and adds their values to `sealed`.
pub(super) fn hide(
    text: &mut String,
    sealed: &mut String,
    keychain: &Keychain,
) -> Result<(), Error> {
    let (key, mut values) = (&keychain.ledger.sealing, open(sealed, keychain));
    let plain = text.replace("\r\n", "\n");
    let hidden = detect::find(&plain, Kinds::ALL).into_iter().map(|span| {
        // A key of many lines gets a placeholder on each, so that errors name the right line.
        let lines = plain.get(span.start..span.end).unwrap_or_default();
        let placeholders = lines.split('\n').map(|line| {
            let [a, b, c, d, e, ..] = key.mac(PURPOSE, &[line.as_bytes()]);
            // The tag starts with a digit, by which a policy's loader knows it.
            let (kind, tag) = (span.kind, Some([a >> 2, b, c, d, e]));
            let placeholder = Mask { kind, tag }.to_string();
            values.insert(placeholder.clone(), line.into());
            placeholder
        });
        (
            span.start..span.end,
            Vec::from_iter(placeholders).join("\n"),
        )
    });
    *text = detect::splice(&plain, hidden);
    if !values.is_empty() {
        *sealed = BASE64_URL_SAFE_NO_PAD.encode(key.seal(PURPOSE, &canon_hash::to_vec(&values)?)?);
    }
    Ok(())
}

/// `text` with its values back. An unknown placeholder stays.
pub(super) fn restore(text: &str, sealed: &str, keychain: &Keychain) -> String {
    let values = open(sealed, keychain);
    let known = detect::masks(text)
        .filter_map(|(place, _)| Some((place.clone(), values.get(text.get(place)?)?)));
    detect::splice(text, known)
}

fn open(sealed: &str, keychain: &Keychain) -> Values {
    let sealed = BASE64_URL_SAFE_NO_PAD.decode(sealed).unwrap_or_default();
    let json = keychain.ledger.sealing.open(PURPOSE, &sealed);
    json.and_then(|json| canon_hash::from_slice(&json).ok())
        .unwrap_or_default()
}
