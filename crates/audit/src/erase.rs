use canon_hash::{Map, json};
use diagnostic::Error;
use home::{OpenHome, record};
use ledger::Filter;
use receipt::{Content, Erasure, Kind};
use serde::Serialize;

use super::{Progress, resolve};

/// Each transaction covers this many records, so that no other writer waits long.
const CHUNK: u64 = 4096;

/// What an erasure did.
#[derive(Debug, Clone, Serialize)]
pub struct Erased {
    /// How many inputs were destroyed.
    pub erased: u64,
    /// The record of the erasure.
    pub receipt_id: String,
}

/// Destroys the kept inputs of the matching records. The records and every proof stay valid.
///
/// The erasure is recorded first, so that none can happen unrecorded.
///
/// # Errors
/// The ledger cannot be written. Running it again finishes the job.
pub fn erase(
    home: &OpenHome,
    filter: &Filter,
    operator: &str,
    progress: Progress<'_>,
) -> Result<Erased, Error> {
    let (filter, erased) = home.read(|reader, keychain| {
        let size = reader.checkpoint()?.size;
        let mut filter = resolve(reader, keychain, filter)?;
        filter.before_index = Some(filter.before_index.map_or(size, |before| before.min(size)));
        Ok((reader.erasable(&filter).map(|count| (filter, count)))?)
    })?;
    let receipt_id = home.write(|writer, keychain| {
        let erasure = Content::Erasure(Erasure {
            inputs: erased,
            scope: scope(&filter),
        });
        record::append(writer, keychain, operator, erasure, home.now())
    })?;

    let end = filter.before_index.unwrap_or_default();
    for start in (filter.from_index.unwrap_or_default()..end).step_by(CHUNK as usize) {
        let chunk = Filter {
            from_index: Some(start),
            before_index: Some(end.min(start + CHUNK)),
            ..filter.clone()
        };
        home.write(|writer, _| Ok(writer.erase(&chunk)?))?;
        progress(start, end);
    }
    home.ledger().scrub().map_err(|error| {
        Error::from(error).at("the inputs are deleted, but the database may still hold copies")
    })?;
    Ok(Erased { erased, receipt_id })
}

fn scope(filter: &Filter) -> Map {
    let scope = json!({
        "receipt_id": &filter.receipt_id,
        "kind": filter.kind.map(Kind::as_str),
        "agent_id": &filter.actor,
        "session_id": &filter.session_id,
        "tool": &filter.tool,
        "outcome": &filter.outcome,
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
