//! A fresh store for each test, and plain SQL to tamper with it.

use canon_hash::{Value, json};
use jiff::{SignedDuration, Timestamp};
use ledger::{
    Audit, Error, Keys, Ledger, Location, NewFact, Reader, Record, SealingKey, SignedHead, Writer,
};
use receipt::{Keyring, Kind, OwnBody};
use tempfile::TempDir;

pub(crate) struct Store {
    pub(crate) ledger: Ledger,
    pub(crate) keys: Keys,
    pub(crate) location: Location,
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
    let body = OwnBody {
        kind: Kind::GovernDecision,
        receipt_id: id.into(),
        tenant_id: "local".into(),
        actor_passport: "bot".into(),
        created_at: "2027-01-02T03:04:05.123Z".into(),
        fields: fields.as_object().unwrap().clone(),
    };
    body.encode().unwrap()
}

impl Store {
    pub(crate) fn new() -> Self {
        let log = tlog::Signer::new("example.com/log", &[2; 32]).unwrap();
        let keys = Keys {
            receipt: receipt::SigningKey::from_seed(&[1; 32]),
            trusted_logs: vec![log.verifier()],
            log,
            sealing: SealingKey::new(&[3; 32]),
        };
        let folder = tempfile::tempdir().unwrap();
        let location = Location::Sqlite(folder.path().join("ledger.db"));
        Self {
            ledger: Ledger::create(location.clone(), &keys).unwrap(),
            keys,
            location,
            folder,
        }
    }

    /// A store with the allowed Decisions `r_0`, `r_1` and so on, a second apart.
    pub(crate) fn with_records(count: i64) -> Self {
        let store = Self::new();
        store.write(|writer| {
            (0..count).try_for_each(|n| {
                let fields = json!({"outcome": "allow", "tool": format!("tool{}", n % 3), "counters": ["c"]});
                writer.append(decision(&format!("r_{n}"), fields), None, at(n)).map(drop)
            })
        });
        store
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

    pub(crate) fn put(&self, entity: &str, key: &str, value: &str) -> ledger::Fact {
        self.write(|writer| writer.put_fact(&NewFact::new(entity, key, value), at(0)))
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
        let db = rusqlite::Connection::open(self.folder.path().join("ledger.db")).unwrap();
        db.execute_batch(statements).unwrap();
    }

    /// Whether any of the store's files holds `text`.
    pub(crate) fn holds(&self, text: &str) -> bool {
        std::fs::read_dir(&self.folder).unwrap().any(|file| {
            let bytes = std::fs::read(file.unwrap().path()).unwrap();
            bytes
                .windows(text.len())
                .any(|window| window == text.as_bytes())
        })
    }
}
