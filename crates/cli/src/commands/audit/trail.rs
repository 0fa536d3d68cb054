//! Reading the trail.

use audit::Entry;
use diagnostic::Error;
use home::OpenHome;

use super::filter::Filter;
use super::open;
use crate::Context;
use crate::exit::Exit;
use crate::output::{self, View};

const PAGE: u64 = 1000;
const SCREEN: u64 = 40;

#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  crux-jev audit list --agent support-bot --outcome block --since 24h"
)]
pub(crate) struct List {
    /// List at most this many [default: 40 on a terminal, all as JSON]
    #[arg(long)]
    limit: Option<u64>,
    #[command(flatten)]
    filter: Filter,
}

impl List {
    pub(super) fn run(self, context: &Context) -> Result<Exit, Error> {
        let (opened, filter) = (open(context)?, self.filter.into());
        let verified = if context.output.is_json() {
            stream(&opened, filter, self.limit.unwrap_or(u64::MAX))?
        } else {
            let limit = self.limit.unwrap_or(SCREEN);
            let entries = summarized(&opened, &filter, limit)?;
            context.output.result(&entries, || table(&entries))?;
            if let Some(last) = entries
                .last()
                .filter(|last| entries.len() as u64 == limit && last.index > 0)
            {
                output::note(format!(
                    "For older records, add --before-index {}.",
                    last.index
                ));
            }
            entries.iter().all(|entry| entry.verified)
        };
        Ok(if verified {
            Exit::Success
        } else {
            Exit::Unverified
        })
    }
}

/// The newest matching entries, each with a `summary`.
fn summarized(home: &OpenHome, filter: &audit::Filter, limit: u64) -> Result<Vec<Entry>, Error> {
    let mut entries = audit::entries(home, filter, limit)?;
    let summaries = audit::summaries(home, &entries)?;
    for (entry, summary) in entries.iter_mut().zip(summaries).filter(|it| it.0.verified) {
        entry.fields.insert("summary".into(), summary.into());
    }
    Ok(entries)
}

/// Prints `{"records":[…]}` a page at a time, and says whether all of them verified.
fn stream(opened: &OpenHome, mut filter: audit::Filter, mut left: u64) -> Result<bool, Error> {
    let mut page = summarized(opened, &filter, left.min(PAGE))?;
    let (mut json, mut separator, mut verified) = (String::from(r#"{"records":["#), "", true);
    while let Some(last) = page.last() {
        filter.before_index = Some(last.index);
        left -= page.len() as u64;
        for entry in &page {
            verified &= entry.verified;
            json.extend([
                std::mem::replace(&mut separator, ","),
                &canon_hash::to_string(entry)?,
            ]);
        }
        output::write(std::mem::take(&mut json).as_bytes())?;
        page = summarized(opened, &filter, left.min(PAGE))?;
    }
    output::write((json + "]}\n").as_bytes())?;
    Ok(verified)
}

fn table(entries: &[Entry]) -> View {
    if entries.is_empty() {
        return View::default().line("No records.");
    }
    let rows = entries.iter().map(|entry| {
        let index = entry.index.to_string();
        let cells: [&str; 8] = match &entry.body {
            Ok(body) => {
                let (content, by) = (&body.content, &body.actor_passport);
                let [what, on, reason] = match body.decision() {
                    Some(it) => [it.outcome.as_str(), it.subject(), &it.reason],
                    None => [content.kind().as_str(), "", ""],
                };
                let summary = entry.fields.get("summary").and_then(|it| it.as_str());
                [
                    &index,
                    &body.created_at,
                    &body.receipt_id,
                    by,
                    what,
                    on,
                    reason,
                    summary.unwrap_or_default(),
                ]
            }
            Err(error) => [&index, "", "", "", error, "", "", ""],
        };
        cells.map(str::to_owned)
    });
    View::default().table(
        [
            "#", "TIME", "RECEIPT", "BY", "WHAT", "ON", "REASON", "SUMMARY",
        ],
        rows,
    )
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  crux-jev audit show r_… --input")]
pub(crate) struct Show {
    /// The record's receipt id
    id: String,
    /// Add the kept input, with PII and secrets masked, after checking it against the record
    #[arg(long)]
    input: bool,
}

impl Show {
    pub(super) fn run(self, context: &Context) -> Result<(), Error> {
        let home = open(context)?;
        let mut entry = audit::entry(&home, self.id.trim())?;
        if self.input {
            let input = audit::kept_input(&home, &entry)?;
            if input.is_none() {
                output::note(
                    "This record has no input: it was erased or not kept, or this is not a Decision.",
                );
            }
            entry.fields.insert("input".into(), input.into());
        }
        context.output.fields(&canon_hash::to_value(&entry)?)
    }
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  crux-jev audit policy sha256:… > old.toml")]
pub(crate) struct Policy {
    /// A Decision's `policy_hash`
    hash: String,
}

impl Policy {
    pub(super) fn run(self, context: &Context) -> Result<(), Error> {
        output::write(audit::policy_text(&open(context)?, &self.hash)?.as_bytes())
    }
}
