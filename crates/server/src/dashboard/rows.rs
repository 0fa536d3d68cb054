//! Records as lists show them, with the faults that lie among them.

use std::ops::Range;

use audit::{Entry, Filter};
use diagnostic::Error;
use engine::Engine;
use receipt::{Body, Content, GovernDecision, Kind, ModelInvocation};
use verdict::Origin;

use super::links;
use super::markup::{self, Markup};

/// How many runs of deleted records a warning names.
const NAMED_GAPS: usize = 5;

/// A record that verified.
pub(super) struct Row {
    pub(super) body: Body,
    /// What happened, masked, on one line.
    pub(super) summary: String,
    pub(super) entry: Entry,
}

/// A place in the log whose record cannot be shown as sound.
pub(super) struct Damage {
    pub(super) index: u64,
    pub(super) cause: String,
    pub(super) is_deleted: bool,
}

pub(super) type Line = Result<Row, Damage>;

/// The records that were deleted from the ledger.
pub(super) struct Gaps(Vec<Range<u64>>);

pub(super) fn lines(engine: &Engine, entries: Vec<Entry>) -> Result<Vec<Line>, Error> {
    let summaries = audit::summaries(engine, &entries)?;
    let line = |(entry, summary): (Entry, String)| match entry.body.clone() {
        Ok(body) => Ok(Row {
            body,
            summary,
            entry,
        }),
        Err(cause) => Err(Damage {
            index: entry.index,
            cause,
            is_deleted: false,
        }),
    };
    Ok(entries.into_iter().zip(summaries).map(line).collect())
}

/// The record with this id, if it is sound.
pub(super) fn find(engine: &Engine, receipt_id: &str) -> Result<Option<Row>, Error> {
    let only = Filter {
        receipt_id: Some(receipt_id.into()),
        ..Filter::default()
    };
    let line = lines(engine, audit::entries(engine, &only, 1)?)?.pop();
    Ok(line.and_then(Result::ok))
}

pub(super) fn index(line: &Line) -> u64 {
    line.as_ref()
        .map_or_else(|it| it.index, |it| it.entry.index)
}

/// A kind of record, in words.
pub(super) fn kind_name(kind: Kind) -> String {
    match kind {
        Kind::ModelInvocation => "Model receipt".into(),
        _ => markup::capitalized(&kind.as_str().replace('_', " ")),
    }
}

impl Row {
    pub(super) fn decision(&self) -> Option<&GovernDecision> {
        self.body.decision()
    }

    pub(super) fn model_call(&self) -> Option<&ModelInvocation> {
        match &self.body.content {
            Content::ModelInvocation(call) => Some(call),
            _ => None,
        }
    }

    pub(super) fn link(&self) -> String {
        links::record(&self.body.receipt_id)
    }

    /// The tool, or else what sort of action or record it is.
    pub(super) fn title(&self) -> Markup {
        markup::line(match self.decision().map(GovernDecision::subject) {
            Some("PROMPT_SUBMIT") => "Prompt".into(),
            Some("LLM_CALL") => "Model call".into(),
            Some(subject) => subject.into(),
            None => kind_name(self.body.content.kind()),
        })
    }

    pub(super) fn is_result(&self) -> bool {
        self.decision().is_some_and(|it| it.phase == "post")
    }

    pub(super) fn session(&self) -> Option<&str> {
        match self.decision() {
            Some(decision) => decision.session_id.as_deref(),
            None => self.model_call()?.session_id.as_deref(),
        }
    }

    pub(super) fn session_link(&self) -> String {
        let id = self.session().unwrap_or_default();
        links::session(&self.body.actor_passport, id)
    }

    pub(super) fn time(&self) -> Markup {
        self.body.time().map(markup::time).unwrap_or_default()
    }

    /// Where each value came from that a `RequireOrigin` rule looked up, whichever rule decided.
    pub(super) fn origins(&self) -> Vec<Origin> {
        let observations = self.decision().map(|it| &it.observations);
        observations.map(Origin::recorded).unwrap_or_default()
    }

    /// The approval request that it opens, joins, rules on or spends.
    pub(super) fn request_id(&self) -> Option<&str> {
        match self.decision() {
            Some(decision) => Some(&decision.approval.as_ref()?.request_id),
            None => self.body.content.approval_id(),
        }
    }
}

impl Gaps {
    pub(super) fn read(engine: &Engine) -> Result<Self, Error> {
        audit::gaps(engine).map(Self)
    }

    /// A sentence that names them, if there are any.
    pub(super) fn warning(&self) -> Option<String> {
        let count: u64 = self.0.iter().map(|gap| gap.end - gap.start).sum();
        let named = Vec::from_iter(self.0.iter().take(NAMED_GAPS).map(positions)).join(", ");
        let more = if self.0.len() > NAMED_GAPS {
            ", …"
        } else {
            ""
        };
        match count {
            0 => None,
            1 => Some(format!("Record {named} was deleted from the ledger")),
            _ => Some(format!(
                "{count} records were deleted from the ledger ({named}{more})"
            )),
        }
    }

    /// A line for each gap that lies between two of `lines`. Nothing shows whether its records
    /// matched their filter.
    pub(super) fn among(&self, lines: &[Line]) -> Vec<Line> {
        let (first, last) = (lines.iter().map(index).min(), lines.iter().map(index).max());
        let is_among = |gap: &&Range<u64>| first < Some(gap.start) && Some(gap.start) < last;
        let gaps = self.0.iter().filter(is_among).take(lines.len());
        let line = |gap: &Range<u64>| {
            Err(Damage {
                index: gap.start,
                cause: match gap.end - gap.start {
                    1 => format!("record {} was deleted", gap.start),
                    _ => format!("records {} were deleted", positions(gap)),
                },
                is_deleted: true,
            })
        };
        gaps.map(line).collect()
    }
}

fn positions(gap: &Range<u64>) -> String {
    match gap.end - 1 {
        last if last == gap.start => last.to_string(),
        last => format!("{} to {last}", gap.start),
    }
}
