//! The text path and the tree path agree, and the canonical form is a fixed point.
#![no_main]

use canon_hash::{Value, canonicalize, digest, digest_json, parse, parse_non_finite, parse_strict};
use serde::de::IgnoredAny;

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    let (tree, canonical) = (parse(text).ok(), canonicalize(text).ok());
    let written = tree.as_ref().map(|tree| tree.to_string().into_bytes());
    assert_eq!(written, canonical);
    assert_eq!(
        tree.as_ref().map(|tree| digest(tree).unwrap()),
        digest_json(text).ok()
    );

    let (strict, lenient) = (parse_strict(text).ok(), parse_non_finite(text).ok());
    assert_eq!(canon_hash::from_slice::<Value>(text).ok(), strict);
    if strict.is_some() {
        assert_eq!((&strict, &strict), (&tree, &lenient));
        let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
        serde_json::from_slice::<IgnoredAny>(text).unwrap();
    }

    if let Some((tree, canonical)) = tree.zip(canonical) {
        assert_eq!(canonicalize(&canonical).unwrap(), canonical);
        assert_eq!(parse_strict(&canonical).unwrap(), tree);
        let pretty = canon_hash::to_string_pretty(&tree).unwrap();
        assert_eq!(canonicalize(pretty.as_bytes()).unwrap(), canonical);
    }
});
