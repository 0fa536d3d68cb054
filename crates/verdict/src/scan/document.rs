//! Masking a whole JSON value that is to be shown, with no rule's exceptions.

use std::fmt::Write;

use canon_hash::Value;
use detect::Kinds;

use super::coverage::Coverage;
use super::label::Label;
use super::masker::Masker;
use super::{edit, walk};
use crate::Placeholders;

/// `value` with every finding of these kinds masked, as `RedactPII` and `RedactSecrets` would.
///
/// # Errors
/// Part of it cannot be searched, for the reason given.
pub fn masked(value: &Value, kinds: Kinds) -> Result<Value, &'static str> {
    masked_knowing(value, kinds, &Placeholders::default())
}

/// [`masked`], and the values of these placeholders too.
pub(crate) fn masked_knowing(
    value: &Value,
    kinds: Kinds,
    known: &Placeholders,
) -> Result<Value, &'static str> {
    const TOO_DEEP: &str = "it is nested too deeply to search";
    let mut json = String::new();
    write!(json, "{value}").map_err(|_| TOO_DEEP)?;
    let label = Label::root(Coverage::of(kinds));
    let edits = walk::walk(
        label,
        &json,
        0,
        &mut Masker::plain(kinds, known),
        &mut |_| (),
    )
    .map_err(|_| TOO_DEEP)?;
    match edit::apply(&json, &edits) {
        None => Ok(value.clone()),
        Some(masked) => canon_hash::parse_non_finite(masked.as_bytes())
            .map_err(|_| "the result would be larger than the limit for a document"),
    }
}
