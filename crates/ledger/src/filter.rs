use jiff::Timestamp;
use receipt::Kind;

use crate::sql::Cell;

/// Which records a query is about. Every member that is set must match.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Filter {
    /// The record's id.
    pub receipt_id: Option<String>,
    /// The kind of record.
    pub kind: Option<Kind>,
    /// The agent or operator that the record names.
    pub actor: Option<String>,
    /// A Decision's session.
    pub session_id: Option<String>,
    /// A Decision's tool.
    pub tool: Option<String>,
    /// A Decision's outcome.
    pub outcome: Option<String>,
    /// A Decision's behavior id.
    pub behavior_id: Option<String>,
    /// A Decision's pipeline id.
    pub pipeline_id: Option<String>,
    /// Recorded at or after this time.
    pub since: Option<Timestamp>,
    /// Recorded before this time.
    pub until: Option<Timestamp>,
    /// At this position in the log, or later.
    pub from_index: Option<u64>,
    /// Before this position in the log.
    pub before_index: Option<u64>,
}

/// Which end of the log a listing starts from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Order {
    /// In the order written.
    OldestFirst,
    /// Latest first.
    NewestFirst,
}

impl Filter {
    /// A condition on `records`, with its parameters.
    pub(crate) fn to_sql(&self) -> (String, Vec<Cell<'_>>) {
        let tests: [(&str, Cell<'_>); 12] = [
            ("id =", self.receipt_id.as_deref().into()),
            ("kind =", self.kind.map(|kind| kind.as_str()).into()),
            ("actor =", self.actor.as_deref().into()),
            ("session =", self.session_id.as_deref().into()),
            ("tool =", self.tool.as_deref().into()),
            ("outcome =", self.outcome.as_deref().into()),
            ("behavior =", self.behavior_id.as_deref().into()),
            ("pipeline =", self.pipeline_id.as_deref().into()),
            ("at >=", self.since.map(Timestamp::as_millisecond).into()),
            ("at <", self.until.map(Timestamp::as_millisecond).into()),
            ("seq >=", self.from_index.into()),
            ("seq <", self.before_index.into()),
        ];
        let mut sql = String::from("1 = 1");
        let mut params = Vec::new();
        for (test, value) in tests.into_iter().filter(|(_, value)| *value != Cell::Null) {
            params.push(value);
            sql += &format!(" AND {test} ?{}", params.len());
        }
        (sql, params)
    }
}
