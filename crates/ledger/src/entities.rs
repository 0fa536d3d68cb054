//! Which entities Jev has decided about.

use crate::{Error, Fact, Reader};

impl Reader<'_> {
    /// For each entity with past decisions, its newest one and how many it has, newest first.
    ///
    /// # Errors
    /// The store cannot be read.
    pub fn newest_decisions(&mut self) -> Result<Vec<(Fact, u64)>, Error> {
        const ENTITIES: &str =
            "FROM facts WHERE substr(entity, 1, 4) = 'jev:' AND version = 1 GROUP BY entity";
        let sql = format!("SELECT count(*) {ENTITIES} ORDER BY max(seq)");
        let counts = self.db.all(&sql, &[], |mut row| row.unsigned())?;
        let newest = format!("seq IN (SELECT max(seq) {ENTITIES})");
        let facts = self.facts_where(&newest, &[], |_| true)?;
        Ok(facts.into_iter().zip(counts).rev().collect())
    }
}
