//! Destroying inputs and facts, and returning their space, while agents carry on.

use canon_hash::{Map, Value, json};
use diagnostic::Error;
use home::{OpenHome, record};
use ledger::{Filter, Needle, Selection};
use receipt::{Content, Erasure, Kind};
use serde::Serialize;

use super::{Progress, resolve};

/// What is to be erased. It has no `Debug`, since it may name a person who is to be forgotten.
#[derive(Clone, Copy)]
pub enum Target<'a> {
    /// The kept inputs of the matching records.
    Inputs(&'a Filter),
    /// Every input and fact that holds this text, in any case.
    Containing(&'a str),
    /// Every version of an entity's facts, or of the one with this key.
    Facts(&'a str, Option<&'a str>),
}

/// What an erasure did, or would do.
#[derive(Debug, Clone, Serialize)]
pub struct Erased {
    /// How many inputs were destroyed.
    pub erased: u64,
    /// How many versions of facts were destroyed.
    pub facts: u64,
    /// For [`Target::Containing`], how many signed records and policies hold the text for good.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unerasable: Option<u64>,
    /// The record of the erasure; `None` for a preview.
    pub receipt_id: Option<String>,
    /// Who that record names; `None` for a preview.
    pub by: Option<String>,
    /// Whether a long read kept the database's own copies from being overwritten yet.
    pub copies_remain: bool,
}

/// What [`compact`] did.
#[derive(Debug, Clone, Serialize)]
pub struct Compacted {
    /// The size of the ledger's file before; `None` on PostgreSQL.
    pub bytes_before: Option<u64>,
    /// Its size afterwards.
    pub bytes_after: Option<u64>,
    /// As in [`Erased`]. The file then shrinks after that read.
    pub copies_remain: bool,
}

/// Counts what [`erase`] would destroy, and changes nothing.
///
/// # Errors
/// The ledger cannot be read, or the text is blank.
pub fn preview_erasure(
    home: &OpenHome,
    target: Target<'_>,
    progress: Progress<'_>,
) -> Result<Erased, Error> {
    select(home, target, progress).map(|(erased, ..)| erased)
}

/// Destroys `target`. The records and every proof stay valid.
///
/// The erasure is recorded first, so that none can happen unrecorded. The record holds neither the
/// text that was looked for nor a fact's name.
///
/// # Errors
/// The ledger cannot be written. Running it again finishes the job.
pub fn erase(
    home: &OpenHome,
    target: Target<'_>,
    operator: &str,
    progress: Progress<'_>,
) -> Result<Erased, Error> {
    let (mut erased, selection, scope) = select(home, target, progress)?;
    let erasure = Content::Erasure(Erasure {
        inputs: erased.erased,
        facts: Some(erased.facts).filter(|count| *count > 0),
        scope,
    });
    let record = home
        .write(|writer, keychain| record::append(writer, keychain, operator, erasure, home.now()));
    erased.receipt_id = Some(record?);
    erased.by = Some(home.keychain()?.operator_label(operator));

    let steps = selection.steps();
    for (done, step) in (1..).zip(&steps) {
        home.ledger()
            .paced(|| home.write(|writer, _| Ok(writer.erase(step)?)))?;
        progress(done, steps.len() as u64);
    }
    erased.copies_remain = !home.ledger().scrub().map_err(|error| {
        Error::from(error).at("the erasure is done, but the database may still hold copies")
    })?;
    Ok(erased)
}

/// Erases every expired input, and returns the ledger's free space to the file system.
///
/// With `rewrite` the whole store is written anew, and other writers must be stopped first.
///
/// # Errors
/// The ledger cannot be written, or is a large file that cannot shrink without `rewrite`.
pub fn compact(home: &OpenHome, rewrite: bool, progress: Progress<'_>) -> Result<Compacted, Error> {
    let (ledger, now) = (home.ledger(), home.now());
    let bytes = || Some(ledger.location().file()?.metadata().ok()?.len());
    let bytes_before = bytes();
    while ledger.paced(|| home.write(|writer, _| Ok(writer.erase_expired(now)?)))? {}
    if rewrite {
        ledger.rewrite()?;
    } else if !ledger.compact(progress)? {
        let why = "this ledger was made by version 0.1.0, and must be rewritten once before it can shrink";
        let fix = "stop every agent and run `crux-jev audit compact --rewrite`; until then, new inputs reuse the free space";
        return Err(Error::invalid("rewrite_needed", why).with_fix(fix));
    }
    let copies_remain = !ledger.scrub()?;
    Ok(Compacted {
        bytes_before,
        bytes_after: bytes(),
        copies_remain,
    })
}

/// The counts, what they count, and the `scope` of the erasure's record.
fn select(
    home: &OpenHome,
    target: Target<'_>,
    progress: Progress<'_>,
) -> Result<(Erased, Selection, Map), Error> {
    home.read(|reader, _| {
        let by = |how: &str| Map::from_iter([("by", Value::from(how))]);
        let mut unerasable = None;
        let (selection, scope) = match target {
            Target::Inputs(filter) => {
                let size = reader.checkpoint()?.size;
                let mut filter = resolve(reader, home, filter)?;
                filter.before_index =
                    Some(filter.before_index.map_or(size, |before| before.min(size)));
                (reader.select_inputs(&filter)?, scope(&filter))
            }
            Target::Containing(text) => {
                let needle = Needle::new(text)?;
                if needle.is_in(crate::input::OWN_WORDS.as_bytes()) {
                    let cause =
                        "the text is part of how every input is stored, so all would be erased";
                    let error = Error::invalid("text_too_common", cause);
                    return Err(
                        error.with_fix("give more of it, such as a full name or an address")
                    );
                }
                unerasable = Some(reader.unerasable(&needle)?);
                (reader.select_containing(&needle, progress)?, by("text"))
            }
            Target::Facts(entity, key) => (reader.select_facts(entity, key)?, by("entity")),
        };
        let erased = Erased {
            erased: selection.inputs(),
            facts: selection.facts(),
            unerasable,
            receipt_id: None,
            by: None,
            copies_remain: false,
        };
        Ok((erased, selection, scope))
    })
}

fn scope(filter: &Filter) -> Map {
    let scope = json!({
        "receipt_id": &filter.receipt_id,
        "kind": filter.kind.map(Kind::as_str),
        "agent_id": &filter.actor,
        "session_id": &filter.session_id,
        "tool": &filter.tool,
        "outcome": &filter.outcome,
        "phase": &filter.phase,
        "behavior_id": &filter.behavior_id,
        "pipeline_id": &filter.pipeline_id,
        "since": filter.since.map(|time| time.to_string()),
        "until": filter.until.map(|time| time.to_string()),
        "from_index": filter.from_index,
        "before_index": filter.before_index,
    });
    let mut members = scope.as_object().cloned().unwrap_or_default();
    members.retain(|_, value| !value.is_null());
    members
}
