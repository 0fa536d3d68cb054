//! Small encrypted values that every server of a fleet must see, such as tokens and passkeys.
//! Unlike records, they can be replaced and removed.

use jiff::Timestamp;

use crate::sql::{Cell, check_names};
use crate::{Error, Fault, Reader, Writer};

impl Reader<'_> {
    /// One value, unless it has expired by `now`.
    ///
    /// # Errors
    /// The store cannot be read, or the row was altered.
    pub fn credential(
        &mut self,
        kind: &str,
        id: &str,
        now: Timestamp,
    ) -> Result<Option<Vec<u8>>, Error> {
        Ok(self
            .select_credentials(
                "AND id = ?3",
                &[kind.into(), now.as_millisecond().into(), id.into()],
            )?
            .pop()
            .map(|(_, value)| value))
    }

    /// Every value of one kind that has not expired by `now`, with its id.
    ///
    /// # Errors
    /// As [`Reader::credential`].
    pub fn credentials(
        &mut self,
        kind: &str,
        now: Timestamp,
    ) -> Result<Vec<(String, Vec<u8>)>, Error> {
        self.select_credentials("ORDER BY id", &[kind.into(), now.as_millisecond().into()])
    }

    fn select_credentials(
        &mut self,
        rest: &str,
        params: &[Cell<'_>],
    ) -> Result<Vec<(String, Vec<u8>)>, Error> {
        let key = self.keys.sealing()?;
        let sql = format!(
            "SELECT kind, id, expires, ciphertext FROM credentials WHERE kind = ?1 AND expires > ?2 {rest}"
        );
        self.db.all(&sql, params, |mut row| {
            let (kind, id) = (row.text()?, row.text()?);
            let value = key.open(&place(kind, id, row.int()?), row.bytes()?);
            Ok((id.into(), value.ok_or(Fault::InputAltered)?))
        })
    }
}

impl Writer<'_> {
    /// Sets a value, to last until `expires`. One that can expire also drops those of its kind that
    /// expired by `now`, which reads them all.
    ///
    /// # Errors
    /// The store cannot be written.
    pub fn put_credential(
        &mut self,
        kind: &str,
        id: &str,
        value: &[u8],
        expires: Timestamp,
        now: Timestamp,
    ) -> Result<(), Error> {
        check_names(&[kind.into(), id.into()])?;
        let expires = expires.as_millisecond();
        let ciphertext = self.keys.sealing.seal(&place(kind, id, expires), value)?;
        if expires == Timestamp::MAX.as_millisecond() {
            self.remove_credential(kind, id)?;
        } else {
            let sql = "DELETE FROM credentials WHERE kind = ?1 AND (id = ?2 OR expires <= ?3)";
            self.change(sql, &[kind.into(), id.into(), now.as_millisecond().into()])?;
        }
        let sql = "INSERT INTO credentials (kind, id, expires, ciphertext) VALUES (?1, ?2, ?3, ?4)";
        self.insert(
            sql,
            &[
                kind.into(),
                id.into(),
                expires.into(),
                Cell::Bytes(&ciphertext),
            ],
        )
    }

    /// Removes a value, and says whether it was there.
    ///
    /// # Errors
    /// The store cannot be written.
    pub fn remove_credential(&mut self, kind: &str, id: &str) -> Result<bool, Error> {
        Ok(self.change(
            "DELETE FROM credentials WHERE kind = ?1 AND id = ?2",
            &[kind.into(), id.into()],
        )? > 0)
    }
}

fn place(kind: &str, id: &str, expires: i64) -> String {
    format!("credential/{expires}/{kind}/{id}")
}
