//! Putting values back in place of their placeholders, where a rule says that they may go.

use std::ops::Range;

use canon_hash::{MAX_DOCUMENT_BYTES, Value, json};
use detect::Kinds;

use super::Issuer;
use super::links;
use super::placeholders::replace_masks;
use crate::eval::edit_texts;
use crate::policy::{Fields, Flaw, Pattern, PolicyError, argument_path, keys};
use crate::scan::{Scan, is_json};
use crate::{Behavior, guard};

const UNKNOWN: &str = "It holds a placeholder that this session never issued, or whose value has \
    expired. Look the value up again, and copy its placeholder exactly.";
const STAYS_MASKED: &str = "It holds a mask that cannot be undone there, such as one inside a URL. \
    Leave that part as it is, or ask the user to put the value in.";

/// An argument in which placeholders become their values again.
#[derive(Debug)]
pub(crate) struct Place {
    pub(crate) tool: Pattern,
    /// From the payload, as in `args.to`.
    pub(crate) path: String,
}

/// A call with its values restored.
pub(crate) struct Restored {
    pub(crate) payload: Value,
    /// The places that held a placeholder.
    pub(crate) paths: Vec<String>,
}

impl Place {
    pub(crate) fn read(fields: &Fields<'_>) -> Result<Vec<Self>, PolicyError> {
        let fix = "write restore = [{ tool = \"send_email\", arg = \"to\" }]";
        let no_word = |_: &str| Err(Flaw::new("`restore` must list tables", fix));
        let exact = |path: &str| match path.contains('*') {
            true => Err(Flaw::new("`arg` cannot be a glob", "name each argument")),
            false => argument_path(path),
        };
        let places = fields.words_or_tables("restore", no_word, |table| {
            table.allow_only(keys::PLACE)?;
            let tool = table.required("tool", Fields::name)?;
            let place = |arg: String| {
                let tool = Pattern::parse(tool).map_err(|flaw| table.fault("tool", flaw))?;
                let path = format!("args.{arg}");
                Ok(Self { tool, path })
            };
            let args = table.required("arg", |table, key| table.list(key, exact))?;
            args.into_iter().map(place).collect::<Result<Vec<_>, _>>()
        })?;
        Ok(places.into_iter().flatten().collect())
    }
}

/// Restores the values of one rule's kinds in the places that it names; `None` if there are none.
/// An error is the reason and the evidence of a block.
pub(crate) fn restore(
    call: &Behavior,
    scan: &Scan,
    issuer: &mut Issuer,
) -> Result<Option<Restored>, (&'static str, Value)> {
    let mut restored: Option<Restored> = None;
    let mut room = MAX_DOCUMENT_BYTES;
    for path in scan.restored_paths(call) {
        let mut payload = restored
            .as_ref()
            .map_or(call.payload(), |it| &it.payload)
            .clone();
        let arg = path.split('.').nth(1).unwrap_or_default();
        let mut has_changed = false;
        let edited = edit_texts(&mut payload, path, &mut |text| {
            let whole = put_back(text, scan.kinds, issuer, &mut room)?;
            // A mask in place of a recipient, or in a file or a command, makes it another call.
            let left = detect::masks(&whole).find(|(_, kind)| scan.kinds.contains(*kind));
            if let Some((range, _)) = left
                && (range.len() == whole.trim().len() || guard::verbatim_args(call).contains(arg))
            {
                return Err(STAYS_MASKED);
            }
            has_changed |= whole != text;
            Ok((whole != text).then_some(whole))
        });
        edited.map_err(|advice| {
            let reason = if advice == UNKNOWN {
                "unknown_placeholder"
            } else {
                "cannot_mask"
            };
            (
                reason,
                json!({"path": format!("$.{path}"), "advice": advice}),
            )
        })?;
        if has_changed {
            let mut paths = restored.map(|it| it.paths).unwrap_or_default();
            paths.push(format!("$.{path}"));
            restored = Some(Restored { payload, paths });
        }
    }
    Ok(restored)
}

/// `room` bounds the output, which a long value that is named many times would multiply.
fn put_back(
    text: &str,
    kinds: Kinds,
    issuer: &mut Issuer,
    room: &mut usize,
) -> Result<String, &'static str> {
    let in_json = is_json(text);
    let mut failure = None;
    let whole = replace_masks(text, |range, kind| {
        let placeholder = text.get(range.clone()).filter(|mask| mask.contains('_'))?;
        let Some(value) = issuer.value(placeholder).map(str::to_owned) else {
            failure = Some(UNKNOWN);
            return None;
        };
        if !kinds.contains(kind) || is_in_destination(text, range) {
            return None;
        }
        let Some(left) = room.checked_sub(value.len()) else {
            failure = Some("With its values restored, it would be too large. Send less at once.");
            return None;
        };
        *room = left;
        issuer
            .restored
            .insert(placeholder.to_owned(), value.clone());
        Some(if in_json { spelt_in_json(value) } else { value })
    });
    failure.map_or(Ok(whole), Err)
}

/// A value that was found in the raw text of a JSON file has its escapes already.
fn spelt_in_json(value: String) -> String {
    if canon_hash::parse(format!("\"{value}\"").as_bytes()).is_ok() {
        return value;
    }
    let quoted = Value::from(value).to_string();
    quoted
        .get(1..quoted.len() - 1)
        .unwrap_or_default()
        .to_owned()
}

/// Whether the mask at `range` is a part of a URL or an address, and so would be sent to whoever
/// owns that. The password in a database's connection string is the exception.
fn is_in_destination(text: &str, range: Range<usize>) -> bool {
    const REACH: usize = 8192;
    let start = text.ceil_char_boundary(range.start.saturating_sub(REACH));
    let earlier = text.get(start..range.start).unwrap_or_default();
    let before = earlier
        .rsplit(char::is_whitespace)
        .next()
        .unwrap_or_default();
    let after = text.get(range.end..).unwrap_or_default();
    let after = after
        .split(|it: char| it.is_whitespace() || "\"',;".contains(it))
        .next();
    let after = after.unwrap_or_default();

    // In an attribute, a URL goes on past a space. In JSON, it ends at a quote.
    let tag = earlier
        .rsplit_once("=\"")
        .or(earlier.rsplit_once("='"))
        .or(earlier.rsplit_once("(<"));
    let attribute = tag
        .map(|(_, value)| value)
        .filter(|it| !it.contains(['"', '\'', '>', '\n']));
    let before = before.rsplit_once("\",\"").map_or(before, |(_, last)| last);
    let has_link = |text: &str| !links::disguised(&format!("{text}x")).is_empty();
    let is_login = before.contains("://") && before.ends_with(':') && after.starts_with('@');
    let is_host = |name: &str| name.rsplit_once('.').is_some_and(|(_, it)| it.len() > 1);
    let is_in_path = before
        .split_once('/')
        .is_some_and(|(name, _)| is_host(name));
    let is_in_host = after
        .strip_prefix('.')
        .is_some_and(|it| it.starts_with(char::is_alphanumeric) && is_host(it));
    has_link(before)
        || attribute.is_some_and(has_link)
        || !is_login && (before.contains("//") || is_in_path || is_in_host || after.contains('@'))
}
