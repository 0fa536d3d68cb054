//! Putting values back in place of their placeholders, where a rule says that they may go.

use std::collections::BTreeSet;

use canon_hash::{MAX_DOCUMENT_BYTES, Value, json};
use detect::Kinds;

use super::Issuer;
use super::links;
use super::placeholders::{MAX_PLACEHOLDERS, replace_masks};
use crate::eval::edit_texts;
use crate::policy::{Fields, Flaw, Pattern, PolicyError, argument_path, keys};
use crate::scan::{Scan, is_json};
use crate::{Behavior, guard};

const UNKNOWN: &str = "It holds a placeholder that this session never issued, or whose value has \
    expired. Look the value up again, and copy its placeholder exactly.";
const STAYS_MASKED: &str = "It holds a mask that cannot be undone there, such as one inside a URL. \
    Leave that part as it is, or ask the user to put the value in.";
const TOO_LARGE: &str = "With its values restored, it would be too large. Send less at once.";
/// What one placeholder takes of a call's room at least, which bounds their number.
const LEAST_ROOM: usize = MAX_DOCUMENT_BYTES / MAX_PLACEHOLDERS / 2;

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
    if detect::masks(text).next().is_none() {
        return Ok(text.to_owned());
    }
    let in_json = is_json(text);
    let linked = masks_in_links(text, in_json);
    let mut failure = None;
    let whole = replace_masks(text, |range, kind| {
        let placeholder = text.get(range.clone()).filter(|mask| mask.contains('_'))?;
        let Some(value) = issuer.value(placeholder) else {
            failure = Some(UNKNOWN);
            return None;
        };
        let Some(left) = room.checked_sub(value.len().max(LEAST_ROOM)) else {
            failure = Some(TOO_LARGE);
            return None;
        };
        *room = left;
        let (before, after) = (text.get(..range.start)?, text.get(range.end..)?);
        if !kinds.contains(kind)
            || linked.contains(&range.start)
            || is_in_destination(before, after, in_json)
        {
            return None;
        }
        let value = value.to_owned();
        // An edit holds only a part of a JSON file, such as `"key": "<SECRET_k3f9x2ab>",`.
        let is_member = before
            .strip_suffix('"')
            .is_some_and(|it| it.trim_ascii_end().ends_with("\":"));
        let in_json = in_json || is_member && !value.contains('\\');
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

/// Where those masks start that lie inside a URL, however far from its host.
fn masks_in_links(text: &str, in_json: bool) -> BTreeSet<usize> {
    // A mask's `<` would end the URL, so each is replaced by its position, between two of these.
    const MARK: char = '§';
    let mut marked = replace_masks(text, |range, _| {
        Some(format!("{MARK}{}{MARK}", range.start))
    });
    if in_json {
        marked = marked.replace("\",\"", "\", \"");
    }
    let mut rest = String::new();
    let mut found = links::plain(&marked, 0, &mut rest).join(" ");
    found.extend(links::disguised(&rest));
    found.split(MARK).filter_map(|it| it.parse().ok()).collect()
}

/// Whether a mask between these texts is a part of a URL or an address, and so would be sent to
/// whoever owns that. The password in a database's connection string is the exception.
fn is_in_destination(before: &str, after: &str, in_json: bool) -> bool {
    const REACH: usize = 4096;
    let before = before
        .split_at(before.ceil_char_boundary(before.len().saturating_sub(REACH)))
        .1;
    // Browsers drop tabs from a URL.
    let word = before.rsplit([' ', '\n']).next().unwrap_or_default();
    let before = word
        .rsplit_once("\",\"")
        .filter(|_| in_json)
        .map_or(word, |(_, last)| last);
    let after = after.split_at(after.floor_char_boundary(REACH)).0;
    let mut after = after.split(|it: char| it.is_whitespace() || "\"',;".contains(it));
    let after = after.next().unwrap_or_default();
    // The rest of so long a word is not read, and may hold a host.
    if before.len().max(after.len()) > REACH - 4 {
        return true;
    }

    let has_link = !links::disguised(&format!("{before}x")).is_empty();
    let is_login = before.contains("://") && before.ends_with(':') && after.starts_with('@');
    let is_host = |name: &str| name.rsplit_once('.').is_some_and(|(_, it)| it.len() > 1);
    let is_in_path = before
        .split_once('/')
        .is_some_and(|(name, _)| is_host(name));
    let rest_of_label = |it: char| it.is_alphanumeric() || "-_".contains(it);
    let is_in_host = after
        .trim_start_matches(rest_of_label)
        .strip_prefix('.')
        .is_some_and(|it| it.starts_with(char::is_alphanumeric));
    has_link
        || !is_login && (before.contains("//") || is_in_path || is_in_host || after.contains('@'))
}
