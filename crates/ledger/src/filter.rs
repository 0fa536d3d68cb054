use jiff::Timestamp;
use receipt::Kind;
use receipt::unverified::Searchable;

use crate::sql::{Cell, Row};
use crate::{Error, Reader};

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
    /// A Decision's phase: `pre` for a call, and `post` for its result.
    pub phase: Option<String>,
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
    /// Pairs of an id in this filter and another spelling of it, which matches too.
    pub aliases: Vec<(String, String)>,
}

/// Which end of the log a listing starts from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Order {
    /// In the order written.
    OldestFirst,
    /// Latest first.
    NewestFirst,
}

impl Order {
    pub(crate) fn to_sql(self) -> &'static str {
        match self {
            Self::OldestFirst => "ASC",
            Self::NewestFirst => "DESC",
        }
    }
}

impl Filter {
    /// Whether a record that meets [`Self::to_sql`] is in the phase too, which has no column. A body
    /// that cannot be read is kept, so that the damage is seen.
    pub(crate) fn has_phase(&self, body: &[u8]) -> bool {
        self.phase.is_none()
            || !Searchable::read(body).is_ok_and(|it| it.phase != self.phase.as_deref())
    }

    /// A condition on `records`, with its parameters. It leaves out `phase`.
    pub(crate) fn to_sql(&self) -> (String, Vec<Cell<'_>>) {
        let ids = [
            ("actor", &self.actor),
            ("session", &self.session_id),
            ("tool", &self.tool),
            ("behavior", &self.behavior_id),
            ("pipeline", &self.pipeline_id),
        ];
        let tests: [(&str, Cell<'_>); 7] = [
            ("id =", self.receipt_id.as_deref().into()),
            ("kind =", self.kind.map(|kind| kind.as_str()).into()),
            ("outcome =", self.outcome.as_deref().into()),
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
        for (column, id) in ids {
            let Some(id) = id else { continue };
            let aliases = self.aliases.iter().filter(|(of, _)| of == id);
            let mut places = Vec::new();
            for spelling in aliases.map(|(_, alias)| alias).chain([id]) {
                params.push(Cell::Text(spelling));
                places.push(format!("?{}", params.len()));
            }
            sql += &format!(" AND {column} IN ({})", places.join(", "));
        }
        (sql, params)
    }
}

impl Reader<'_> {
    /// Visits these columns of each matching record, oldest first.
    pub(crate) fn each_match(
        &mut self,
        filter: &Filter,
        columns: &str,
        mut visit: impl FnMut(Row<'_>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let (condition, params) = filter.to_sql();
        let body = filter.phase.as_ref().map_or("", |_| "body,");
        let sql = format!("SELECT {body} {columns} FROM records WHERE {condition} ORDER BY seq");
        self.db.each(&sql, &params, &mut |mut row| {
            if filter.phase.is_none() || filter.has_phase(row.bytes()?) {
                visit(row)?;
            }
            Ok(())
        })
    }
}
