//! Finding what an id names, however it was pasted.

use diagnostic::Error;
use home::OpenHome;
use home::keys::PublicKeys;
use ledger::{Filter, Order, Reader};
use receipt::{Content, Kind};

use super::walk;

/// How many words of a pasted text are tried, and how many matches of one sort are given.
const MAX_IDS: usize = 64;
const MAX_MATCHES: u64 = 20;
/// No stored id is longer.
const MAX_ID_BYTES: usize = 1024;
/// In a longer text, a shorter word is taken for prose.
const MIN_WORD_BYTES: usize = 3;

/// Something that an id names.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Match {
    /// A record, by its receipt id.
    Record(String),
    /// An approval request.
    Request(String),
    /// The Decisions of one pipeline.
    Pipeline(String),
    /// One agent's session.
    Session {
        /// The agent.
        agent: String,
        /// The session's id.
        id: String,
    },
}

/// What the ids in `text` name. An id may be quoted, in another case, broken over lines, or part of
/// a URL or a log line. `#12` names the record at that position.
///
/// # Errors
/// The ledger or the home's keys cannot be read.
pub fn search(home: &OpenHome, text: &str) -> Result<Vec<Match>, Error> {
    let keychain = home.keychain()?;
    let ids = distinct(spellings(text).iter().flat_map(|id| keychain.labels(id)));
    home.read_public(|reader, keys| {
        let mut found = Vec::new();
        if let Some(index) = text.trim().strip_prefix('#').and_then(|it| it.parse().ok()) {
            let only = Filter {
                from_index: Some(index),
                before_index: Some(u64::saturating_add(index, 1)),
                ..Filter::default()
            };
            found.extend(records(reader, keys, &only)?);
        }
        for id in &ids {
            found.extend(by_indexed_id(reader, keys, id)?);
        }
        // These two have no index, so each is tried only if nothing was found before it.
        if found.is_empty() {
            let sessions = reader.sessions_named(&ids, MAX_MATCHES)?.into_iter();
            found.extend(sessions.map(|it| Match::Session {
                agent: it.actor,
                id: it.id,
            }));
        }
        if found.is_empty() {
            found = model_calls(reader, keys, &ids)?;
        }
        Ok(distinct(found))
    })
}

fn by_indexed_id(
    reader: &mut Reader<'_>,
    keys: &PublicKeys,
    id: &str,
) -> Result<Vec<Match>, Error> {
    let mut found = Vec::new();
    for id in [id.to_owned(), format!("r_{id}")] {
        found.extend(reader.record(&id)?.map(|_| Match::Record(id)));
    }
    if !reader.approval_records(id)?.is_empty() {
        found.push(Match::Request(id.into()));
    }
    let (mut pipeline, mut behavior) = (Filter::default(), Filter::default());
    (pipeline.pipeline_id, behavior.behavior_id) = (Some(id.into()), Some(id.into()));
    if reader.count(&pipeline)? > 0 {
        found.push(Match::Pipeline(id.into()));
    }
    found.extend(records(reader, keys, &behavior)?);
    Ok(found)
}

fn records(
    reader: &mut Reader<'_>,
    keys: &PublicKeys,
    filter: &Filter,
) -> Result<Vec<Match>, Error> {
    let records = reader.records(filter, Order::NewestFirst, MAX_MATCHES)?;
    let named = |record| Ok(Match::Record(keys.verify(record)?.receipt_id().into()));
    records.iter().map(named).collect()
}

/// The model receipts with one of `ids` as the provider's request id.
fn model_calls(
    reader: &mut Reader<'_>,
    keys: &PublicKeys,
    ids: &[String],
) -> Result<Vec<Match>, Error> {
    let calls = Filter {
        kind: Some(Kind::ModelInvocation),
        ..Filter::default()
    };
    let mut found = Vec::new();
    walk(reader, &calls, &|_, _| {}, |_, record| {
        // Only a likely match has its signatures checked.
        let claimed = receipt::unverified::decode(&record.sealed.body).unwrap_or_default();
        let request_id = claimed
            .get("provider_request_id")
            .and_then(|it| it.as_str());
        if ids.iter().any(|id| Some(id.as_str()) == request_id)
            && let Content::ModelInvocation(call) = keys.body(&record)?.content
        {
            found.push(Match::Record(call.receipt_id));
        }
        Ok(())
    })?;
    Ok(found)
}

/// The ids that `text` may stand for, likeliest first.
fn spellings(text: &str) -> Vec<String> {
    let is_shown = |it: &char| it.is_whitespace() || !diagnostic::is_invisible(*it);
    let text: String = text.chars().filter(is_shown).collect();
    let decoded = percent_encoding::percent_decode_str(&text).decode_utf8_lossy();
    let unwrapped: String = decoded.split_whitespace().collect();

    let is_edge = |it: char| !it.is_alphanumeric();
    let mut ids = vec![text.trim(), text.trim_matches(is_edge)];
    ids.push(unwrapped.trim_matches(is_edge));
    // A session id may hold the marks that elsewhere end a word, so words are cut in two ways.
    for kept in ["_-.:@", "_-"] {
        let words = decoded.split(|it| is_edge(it) && !kept.contains(it));
        let words = words.map(|word| word.trim_matches(is_edge));
        ids.extend(words.filter(|word| word.len() >= MIN_WORD_BYTES));
    }
    ids.retain(|id| (1..=MAX_ID_BYTES).contains(&id.len()) && !id.contains('\0'));
    // Nearly every id has a digit, and the names of JSON members have none.
    ids.sort_by_key(|id| !id.contains(|it: char| it.is_ascii_digit()));
    let cases = ids.iter().take(2 * MAX_IDS);
    let mut ids = distinct(cases.flat_map(|id| [id.to_string(), id.to_lowercase()]));
    ids.truncate(MAX_IDS);
    ids
}

fn distinct<T: PartialEq>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut seen = Vec::new();
    for item in items {
        if !seen.contains(&item) {
            seen.push(item);
        }
    }
    seen
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_is_found_in_whatever_was_pasted_with_it() {
        for (id, pasted) in [
            ("r_5f-0a", " r_5f-0a\r\n"),
            ("r_5f-0a", "\u{feff}“R_5F-0A”."),
            ("r_5f-0a", "r_5f-\n  0a"),
            ("r_5f-0a", "r_5f\u{200b}-0a"),
            ("r_5f-0a", r#"{"receipt_id":"r_5f-0a","outcome":"block"}"#),
            ("r_5f-0a", "<https://gate.example/decisions/r_5f-0a?x=1>"),
            ("r_5f-0a", "blocked (receipt:r_5f-0a)."),
            ("run:7.1", "/sessions?agent=bot&id=run%3A7.1"),
            ("Ticket 12", "'Ticket 12',"),
            ("100%25", "100%25"),
            ("s", "s"),
        ] {
            assert!(spellings(pasted).iter().any(|it| it == id), "{pasted}");
        }
        assert!(spellings(" \0\n").is_empty());
    }
}
