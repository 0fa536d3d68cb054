//! Choosing what to erase on a snapshot, and erasing it in steps that hold the write lock briefly.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering;

use jiff::Timestamp;

use crate::facts::{IS_REQUEST, STORED_REQUEST_PREFIX};
use crate::schema::FIRST;
use crate::sql::{Cell, Row};
use crate::{Error, Filter, Needle, Reader, Slot, Writer};

/// A step ends once it has deleted this much. Deleting overwrites, so it costs as much as writing.
const STEP_BYTES: u64 = 2 << 20;
/// What an item counts for besides its own bytes, which bounds the number of items in a step.
const ITEM_BYTES: u64 = 16 << 10;
/// What each of an input's chunks counts for.
const CHUNK_BYTES: u64 = 32 << 10;
/// A process looks for expired inputs at most once in this time, unless it has found a backlog.
const EXPIRY_CHECK_MILLISECONDS: u64 = 1000;
/// How many records' attachments a search lists at a time.
const PAGE: u64 = 4096;

const ATTACHMENT: &str = "slot IN ('input', 'action', 'reply', 'note')";

/// Inputs and facts that were chosen to be erased.
#[derive(Debug, Clone, Default)]
pub struct Selection(Vec<Item>);

#[derive(Debug, Clone, Copy)]
struct Item {
    kind: ItemKind,
    /// The position of the record or of the fact.
    owner: u64,
    bytes: u64,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum ItemKind {
    /// Every attachment of a record, since each is a form of its input.
    Attachments,
    Request,
    Fact,
}

impl Selection {
    /// How many inputs it has, stored Jev requests included.
    pub fn inputs(&self) -> u64 {
        self.0.len() as u64 - self.facts()
    }

    /// How many versions of facts it has.
    pub fn facts(&self) -> u64 {
        self.0
            .iter()
            .filter(|item| item.kind == ItemKind::Fact)
            .count() as u64
    }

    /// Splits it into parts that are each quick to erase.
    pub fn steps(&self) -> Vec<Self> {
        let mut bytes = 0;
        let ends_a_step = |item: &Item| {
            bytes += ITEM_BYTES + item.bytes;
            bytes >= STEP_BYTES && std::mem::take(&mut bytes) > 0
        };
        self.0
            .split_inclusive(ends_a_step)
            .map(|step| Self(step.into()))
            .collect()
    }
}

impl Item {
    fn read(kind: ItemKind, mut row: Row<'_>) -> Result<Self, Error> {
        Ok(Self {
            kind,
            owner: row.unsigned()?,
            bytes: row.unsigned()?,
        })
    }
}

impl Reader<'_> {
    /// The attachments and stored Jev requests of the matching records.
    ///
    /// # Errors
    /// The store cannot be read.
    pub fn select_inputs(&mut self, filter: &Filter) -> Result<Selection, Error> {
        self.db.lift_time_limits()?;
        let (matching, params) = filter.to_sql();
        let owners = format!("owner IN (SELECT seq FROM records WHERE {matching})");
        let mut items = self.attachment_items(&owners, &params)?;
        let sql = format!(
            "SELECT owner, CAST(length(ciphertext) AS BIGINT) FROM sealed WHERE slot = 'request' AND owner IN (
               SELECT seq FROM facts WHERE {IS_REQUEST}
                 AND source_receipt IN (SELECT id FROM records WHERE {matching}))"
        );
        items.extend(
            self.db
                .all(&sql, &params, |row| Item::read(ItemKind::Request, row))?,
        );
        if filter.phase.is_some() {
            let mut in_phase = std::collections::HashSet::new();
            self.each_match(filter, "seq", |mut row| {
                in_phase.insert(row.unsigned()?);
                Ok(())
            })?;
            items.retain(|it| it.kind == ItemKind::Attachments && in_phase.contains(&it.owner));
        }
        Ok(Selection(items))
    }

    /// Every version of the facts about `entity`, or of the one named `key`.
    ///
    /// # Errors
    /// The store cannot be read.
    pub fn select_facts(&mut self, entity: &str, key: Option<&str>) -> Result<Selection, Error> {
        let facts = match key {
            Some(key) => self.fact_versions(entity, key)?,
            None => self.facts(entity)?,
        };
        Ok(Selection(facts.iter().map(fact_item).collect()))
    }

    /// Every input and fact that holds `needle`. A fact's earlier versions go with it, since one of
    /// them would otherwise become the current one again.
    ///
    /// # Errors
    /// The store cannot be read, or something in it cannot be decrypted.
    pub fn select_containing(
        &mut self,
        needle: &Needle,
        progress: &dyn Fn(u64, u64),
    ) -> Result<Selection, Error> {
        self.db.lift_time_limits()?;
        let mut items = Vec::new();
        let size = self.checkpoint()?.size;
        for start in (0..size).step_by(PAGE as usize) {
            let range = [start.into(), (start + PAGE).into()];
            for item in self.attachment_items("owner >= ?1 AND owner < ?2", &range)? {
                for slot in [Slot::Input, Slot::Action, Slot::Reply, Slot::Note] {
                    if self
                        .attachment(item.owner, slot)?
                        .is_some_and(|it| needle.is_in(&it))
                    {
                        items.push(item);
                        break;
                    }
                }
                progress(item.owner, size);
            }
        }

        let mut newest_match = BTreeMap::new();
        let count = self.db.number("SELECT facts FROM head", &[])?;
        for start in (0..count).step_by(256) {
            let range = [start.into(), (start + 256).into()];
            for fact in self.whole_facts("seq >= ?1 AND seq < ?2", &range)? {
                let texts = [&fact.entity, &fact.key, &fact.value];
                let notes = fact.source_receipt.iter().chain(&fact.actor);
                if notes.chain(texts).any(|text| needle.is_in(text.as_bytes())) {
                    newest_match.insert((fact.entity, fact.key), fact.version);
                }
            }
        }
        for ((entity, key), newest) in newest_match {
            let versions = self.fact_versions(&entity, &key)?;
            items.extend(
                versions
                    .iter()
                    .filter(|fact| fact.version <= newest)
                    .map(fact_item),
            );
        }
        Ok(Selection(items))
    }

    /// How many signed records and kept policies hold `needle`. Those cannot be erased.
    ///
    /// # Errors
    /// The store cannot be read.
    pub fn unerasable(&mut self, needle: &Needle) -> Result<u64, Error> {
        self.db.lift_time_limits()?;
        let mut count = 0;
        self.db
            .each("SELECT body, stamp FROM records", &[], &mut |mut row| {
                count +=
                    u64::from(needle.is_in(row.bytes()?) || needle.is_in(row.text()?.as_bytes()));
                Ok(())
            })?;
        self.db
            .each("SELECT source FROM policies", &[], &mut |mut row| {
                count += u64::from(needle.is_in(row.text()?.as_bytes()));
                Ok(())
            })?;
        Ok(count)
    }

    /// One item for each record that has an attachment and meets `owners`, a condition on `owner`.
    fn attachment_items(&mut self, owners: &str, params: &[Cell<'_>]) -> Result<Vec<Item>, Error> {
        let chunks = match self.format {
            FIRST => "0",
            _ => "(SELECT count(*) FROM chunk_uses uses WHERE uses.owner = sealed.owner)",
        };
        let sql = format!(
            "SELECT owner, sum(length(ciphertext)) + {CHUNK_BYTES} * {chunks} FROM sealed
             WHERE {ATTACHMENT} AND {owners} GROUP BY owner ORDER BY owner"
        );
        self.db
            .all(&sql, params, |row| Item::read(ItemKind::Attachments, row))
    }
}

fn fact_item(fact: &crate::Fact) -> Item {
    let is_request = fact.entity.starts_with(STORED_REQUEST_PREFIX);
    Item {
        kind: if is_request {
            ItemKind::Request
        } else {
            ItemKind::Fact
        },
        owner: fact.position,
        bytes: fact.value.len() as u64,
    }
}

impl Writer<'_> {
    /// Destroys all of `selection`, which should be one of [`Selection::steps`].
    /// [`Ledger::scrub`](crate::Ledger::scrub) then removes the database's own copies.
    ///
    /// # Errors
    /// The store cannot be written.
    pub fn erase(&mut self, selection: &Selection) -> Result<(), Error> {
        for item in &selection.0 {
            if item.kind == ItemKind::Attachments {
                let sql = format!("DELETE FROM sealed WHERE {ATTACHMENT} AND owner = ?1");
                self.change(&sql, &[item.owner.into()])?;
                self.release_chunks(item.owner)?;
                self.release_note(item.owner)?;
            } else {
                self.erase_fact(item.owner)?;
            }
        }
        Ok(())
    }

    /// Has the attachments of the record at `index` erased at `due`, if that is given.
    pub(crate) fn expire(&mut self, index: u64, due: Option<Timestamp>) -> Result<(), Error> {
        let sql = "INSERT INTO expiries (due, owner) VALUES (?1, ?2)";
        due.map_or(Ok(()), |due| {
            self.insert(sql, &[due.as_millisecond().into(), index.into()])
        })
    }

    /// [`Self::erase_expired`], once in a commit, unless this process looked a moment ago. Call it
    /// with each Decision.
    ///
    /// # Errors
    /// The store cannot be written.
    pub fn erase_expired_if_due(&mut self, now: Timestamp) -> Result<(), Error> {
        let checked = self.expiry_checked_at.load(Ordering::Relaxed);
        if now.as_millisecond().abs_diff(checked) >= EXPIRY_CHECK_MILLISECONDS
            && !std::mem::replace(&mut self.state.has_swept, true)
            && !self.erase_expired(now)?
        {
            self.expiry_checked_at
                .store(now.as_millisecond(), Ordering::Relaxed);
        }
        Ok(())
    }

    /// Destroys one step's worth of the inputs that have expired by `now`, and says whether there
    /// may be more. An input stays for as long as its approval request has not expired.
    ///
    /// # Errors
    /// The store cannot be written.
    pub fn erase_expired(&mut self, now: Timestamp) -> Result<bool, Error> {
        let sql = "SELECT due, owner FROM expiries WHERE due <= ?1
                   AND NOT EXISTS (SELECT 1 FROM records WHERE seq = owner AND expires > ?1)
                   ORDER BY due LIMIT ?2";
        let params = [
            now.as_millisecond().into(),
            (STEP_BYTES / ITEM_BYTES).into(),
        ];
        let expired = self
            .db
            .all(sql, &params, |mut row| Ok((row.int()?, row.unsigned()?)))?;
        let mut bytes = 0;
        for (due, owner) in expired {
            let items = self.attachment_items("owner = ?1", &[owner.into()])?;
            bytes += ITEM_BYTES + items.iter().map(|item| item.bytes).sum::<u64>();
            self.erase(&Selection(items))?;
            let sql = "DELETE FROM expiries WHERE due = ?1 AND owner = ?2";
            self.change(sql, &[due.into(), owner.into()])?;
            // A Decision waits for this, so the step is smaller than an operator's.
            if bytes >= STEP_BYTES / 4 {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
