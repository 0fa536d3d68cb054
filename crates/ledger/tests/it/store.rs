//! A fresh store for each test, and plain SQL to tamper with it.

use canon_hash::{Value, json};
use jiff::{SignedDuration, Timestamp};
use ledger::{
    Audit, Error, Keys, Ledger, Limit, Location, NewFact, Reader, Record, SealingKey, SignedHead,
    Writer,
};
use receipt::Keyring;
use tempfile::TempDir;

use crate::database::Database;

pub(crate) struct Store {
    pub(crate) ledger: Ledger,
    pub(crate) keys: Keys,
    pub(crate) location: Location,
    pub(crate) database: Database,
    pub(crate) folder: TempDir,
}

/// A fixed time, plus some seconds.
pub(crate) fn at(seconds: i64) -> Timestamp {
    "2027-01-02T03:04:05.123456789Z"
        .parse::<Timestamp>()
        .unwrap()
        + SignedDuration::from_secs(seconds)
}

/// The body of a Decision with these fields.
pub(crate) fn decision(id: &str, fields: Value) -> Vec<u8> {
    let mut body = json!({
        "schema": "cruxjev.record.body.v1", "kind": "govern_decision", "receipt_id": id,
        "tenant_id": "local", "actor_passport": "bot", "created_at": "2027-01-02T03:04:05.123Z",
    });
    let members = body.as_object_mut().unwrap();
    members.extend(fields.as_object().unwrap().clone());
    receipt::unverified::encode(members).unwrap()
}

pub(crate) fn limit(counter: &str, max: u64, seconds: i64) -> Limit {
    Limit {
        counter: counter.into(),
        max,
        window: SignedDuration::from_secs(seconds),
    }
}

/// Bytes that do not compress, the same for each seed.
pub(crate) fn noise(seed: u64, length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    blake3::Hasher::new()
        .update(&seed.to_be_bytes())
        .finalize_xof()
        .fill(&mut bytes);
    bytes
}

pub(crate) fn keys(seed: u8) -> Keys {
    let log = tlog::Signer::new("example.com/log", &[seed + 1; 32]).unwrap();
    Keys {
        receipt: receipt::SigningKey::from_seed(&[seed; 32]),
        trusted_logs: vec![log.verifier()],
        log,
        sealing: SealingKey::new(&[seed + 2; 32]),
    }
}

impl Store {
    pub(crate) fn new() -> Self {
        Self::within(Database::new)
    }

    pub(crate) fn within(database: impl FnOnce(&std::path::Path) -> Database) -> Self {
        let (keys, folder) = (keys(1), tempfile::tempdir().unwrap());
        let database = database(folder.path());
        Self {
            ledger: Ledger::create(database.location(), &keys).unwrap(),
            keys,
            location: database.location(),
            database,
            folder,
        }
    }

    /// The same keys, with a new handle on `location`.
    pub(crate) fn reopened(self, location: Location) -> Self {
        Self {
            ledger: Ledger::open(location).unwrap(),
            ..self
        }
    }

    /// A store with the allowed Decisions `r_0`, `r_1` and so on, a second apart.
    pub(crate) fn with_records(count: i64) -> Self {
        Self::new().filled(count)
    }

    pub(crate) fn filled(self, count: i64) -> Self {
        self.write(|writer| {
            (0..count).try_for_each(|n| {
                let fields = json!({"outcome": "allow", "tool": format!("tool{}", n % 3), "counters": ["c"]});
                writer.append(decision(&format!("r_{n}"), fields), None, at(n)).map(drop)
            })
        });
        self
    }

    pub(crate) fn read<T>(&self, work: impl FnOnce(&mut Reader<'_>) -> Result<T, Error>) -> T {
        self.ledger.read(&self.keys, work).unwrap()
    }

    pub(crate) fn write<T>(&self, work: impl FnOnce(&mut Writer<'_>) -> Result<T, Error>) -> T {
        self.ledger.write(&self.keys, work).unwrap()
    }

    pub(crate) fn append(&self, id: &str, fields: Value) -> Result<Record, Error> {
        self.ledger.write(&self.keys, |writer| {
            writer.append(decision(id, fields), None, at(0))
        })
    }

    /// The uses of `counter` under a limit of `max` in so many seconds.
    pub(crate) fn uses(&self, counter: &str, max: u64, seconds: i64, now: Timestamp) -> u64 {
        self.write(|writer| writer.uses(&limit(counter, max, seconds), now))
    }

    pub(crate) fn put(&self, entity: &str, key: &str, value: &str) -> ledger::Fact {
        self.write(|writer| writer.put_fact(&NewFact::new(entity, key, value), at(0)))
    }

    /// Erases what is kept for the record with this id.
    pub(crate) fn erase(&self, id: &str) {
        let filter = ledger::Filter {
            receipt_id: Some(id.into()),
            ..Default::default()
        };
        let selection = self.read(|reader| reader.select_inputs(&filter));
        self.write(|writer| writer.erase(&selection));
    }

    pub(crate) fn audit(&self, signatures: bool) -> Result<SignedHead, Error> {
        let keyring = Keyring::new(self.keys.receipt.public_key());
        self.ledger.read(&self.keys, |reader| {
            reader.audit(&Audit {
                keyring: &keyring,
                signatures,
                progress: &|_, _| {},
            })
        })
    }

    pub(crate) fn sql(&self, statements: &str) {
        self.database.sql(statements);
    }

    pub(crate) fn holds(&self, text: &str) -> bool {
        self.database.holds(text)
    }
}
