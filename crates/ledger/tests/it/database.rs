//! The database under test: an SQLite file or, if `CRUX_JEV_TEST_DATABASE_URL` names a local
//! PostgreSQL database, a new schema there. `cargo xtask interop postgres` sets that.

use std::path::Path;

use ledger::Location;

pub(crate) enum Database {
    Sqlite(std::path::PathBuf),
    #[cfg(feature = "postgres")]
    Postgres {
        url: String,
        schema: String,
    },
}

impl Database {
    /// An empty one. Its URL has the schema's name as the application's.
    pub(crate) fn new(folder: &Path) -> Self {
        match std::env::var("CRUX_JEV_TEST_DATABASE_URL") {
            Err(_) => Self::Sqlite(folder.join("ledger.db")),
            #[cfg(not(feature = "postgres"))]
            Ok(_) => unreachable!("add --features postgres"),
            #[cfg(feature = "postgres")]
            Ok(url) => {
                let schema = format!("test_{}", uuid::Uuid::new_v4().simple());
                let joint = if url.contains('?') { '&' } else { '?' };
                let url = format!(
                    "{url}{joint}options=-csearch_path%3D{schema}&application_name={schema}"
                );
                let create = format!("CREATE SCHEMA {schema}");
                let database = Self::Postgres { url, schema };
                database.sql(&create);
                database
            }
        }
    }

    pub(crate) fn location(&self) -> Location {
        match self {
            Self::Sqlite(path) => Location::Sqlite(path.clone()),
            #[cfg(feature = "postgres")]
            Self::Postgres { url, .. } => Location::Postgres(url.parse().unwrap()),
        }
    }

    /// Of two spellings of some SQL, the one for this database.
    pub(crate) fn pick<'a>(&self, sqlite: &'a str, postgres: &'a str) -> &'a str {
        if matches!(self, Self::Sqlite(_)) {
            sqlite
        } else {
            postgres
        }
    }

    pub(crate) fn sql(&self, statements: &str) {
        match self {
            Self::Sqlite(path) => {
                let db = rusqlite::Connection::open(path).unwrap();
                db.execute_batch(statements).unwrap();
            }
            #[cfg(feature = "postgres")]
            Self::Postgres { url, .. } => {
                let mut db = postgres::Client::connect(url, postgres::NoTls).unwrap();
                db.batch_execute(statements).unwrap();
            }
        }
    }

    /// The values of a query for one column of bytes.
    pub(crate) fn blobs(&self, query: &str) -> Vec<Vec<u8>> {
        match self {
            Self::Sqlite(path) => {
                let db = rusqlite::Connection::open(path).unwrap();
                let mut query = db.prepare(query).unwrap();
                let rows = query.query_map([], |row| row.get(0)).unwrap();
                rows.map(Result::unwrap).collect()
            }
            #[cfg(feature = "postgres")]
            Self::Postgres { url, .. } => {
                let mut db = postgres::Client::connect(url, postgres::NoTls).unwrap();
                let rows = db.query(query, &[]).unwrap();
                rows.iter().map(|row| row.get(0)).collect()
            }
        }
    }

    /// Whether `text` is in any of the database's files, or in any row that a server shows.
    pub(crate) fn holds(&self, text: &str) -> bool {
        match self {
            Self::Sqlite(path) => std::fs::read_dir(path.parent().unwrap())
                .unwrap()
                .any(|file| {
                    let bytes = std::fs::read(file.unwrap().path()).unwrap();
                    bytes
                        .windows(text.len())
                        .any(|window| window == text.as_bytes())
                }),
            #[cfg(feature = "postgres")]
            Self::Postgres { url, schema } => {
                let sql = "SELECT strpos(dump, $2) + strpos(lower(dump), encode(convert_to($2, 'UTF8'), 'hex')) > 0
                           FROM CAST(schema_to_xml($1, true, false, '') AS text) dump";
                let mut db = postgres::Client::connect(url, postgres::NoTls).unwrap();
                db.batch_execute("SET xmlbinary = hex").unwrap();
                db.query_one(sql, &[schema, &text]).unwrap().get(0)
            }
        }
    }
}
