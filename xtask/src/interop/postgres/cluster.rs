//! A PostgreSQL server of our own, in a temporary folder, on a free loopback port.

use std::fs;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use tempfile::TempDir;

use crate::interop::tools;
use crate::process::{self, command};

/// It stops when dropped. Its defaults are ones that the ledger must override: commits that do not
/// wait for the disk, and text sorted as in English.
pub(crate) struct Cluster {
    folder: TempDir,
    programs: PathBuf,
    as_root: bool,
    pub(super) port: u16,
    pub(super) password: String,
}

impl Cluster {
    /// Installs Debian's PostgreSQL if there is none, and starts it with TLS for `localhost`.
    pub(crate) fn start() -> Result<Self> {
        tools::apt(&["postgresql", "openssl"])?;
        let cluster = Self {
            folder: tempfile::tempdir()?,
            programs: newest_programs()?,
            as_root: tools::is_root()?,
            port: TcpListener::bind("127.0.0.1:0")?.local_addr()?.port(),
            password: format!("pw{:x}", fastrand::u128(..)),
        };
        cluster.make_certificates()?;
        if cluster.as_root {
            tools::run(
                command("chown")
                    .args(["-R", "postgres:"])
                    .arg(cluster.path("")),
            )?;
        }
        process::output(cluster.program("initdb").args([
            "--pgdata=data",
            "--username=admin",
            "--auth-local=trust",
            "--auth-host=scram-sha-256",
            "--encoding=UTF8",
            "--locale=C",
            "--locale-provider=icu",
            "--icu-locale=en",
            "--no-sync",
        ]))?;
        // Socket sign-in takes no password, so the socket stays in the private data folder.
        let settings = format!(
            "listen_addresses = '127.0.0.1'\nport = {}\nunix_socket_directories = '{}'\n\
             ssl = on\nssl_cert_file = '../server.pem'\nssl_key_file = '../server.key'\n\
             synchronous_commit = off\nwal_writer_delay = 10s\n",
            cluster.port,
            cluster.path("data").display(),
        );
        fs::write(cluster.path("data/postgresql.conf"), settings)?;
        cluster.control(&["start"])?;
        cluster.sql(&format!(
            "CREATE ROLE crux LOGIN PASSWORD '{}'",
            cluster.password
        ))?;
        Ok(cluster)
    }

    /// Makes an empty database, and gives a value for `CRUX_JEV_DATABASE_URL` that verifies TLS.
    pub(crate) fn create_database(&self, name: &str) -> Result<String> {
        self.sql(&format!("CREATE DATABASE {name} OWNER crux"))?;
        let authority = self.path("ca.pem");
        Ok(self.url(
            "localhost",
            &format!("{name}?sslrootcert={}", authority.display()),
        ))
    }

    /// `rest` is a database's name and any parameters.
    pub(super) fn url(&self, host: &str, rest: &str) -> String {
        format!(
            "postgres://crux:{}@{host}:{}/{rest}",
            self.password, self.port
        )
    }

    pub(super) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Stops it as a crash would, with nothing flushed, and starts it again.
    pub(super) fn crash(&self) -> Result<()> {
        self.control(&["restart", "--mode=immediate"])
    }

    /// Runs one statement as the superuser.
    pub(super) fn sql(&self, statement: &str) -> Result<()> {
        let mut psql = self.program("psql");
        psql.args(["--no-psqlrc", "--username=admin", "--dbname=postgres"])
            .args(["--port", &self.port.to_string(), "--command", statement])
            .arg("--host")
            .arg(self.path("data"));
        process::output(&mut psql).map(drop)
    }

    fn control(&self, args: &[&str]) -> Result<()> {
        let mut pg_ctl = self.program("pg_ctl");
        tools::run(
            pg_ctl
                .args(["--pgdata=data", "--log=log", "--silent"])
                .args(args),
        )
        .with_context(|| fs::read_to_string(self.path("log")).unwrap_or_default())
    }

    /// PostgreSQL refuses to run as root.
    fn program(&self, name: &str) -> Command {
        let mut program = Command::new("setpriv");
        if self.as_root {
            program.args(["--reuid=postgres", "--regid=postgres", "--clear-groups"]);
        }
        program
            .arg(self.programs.join(name))
            .current_dir(self.path(""))
            .env_clear()
            .env("PATH", "/usr/bin:/bin")
            .stdin(Stdio::null());
        program
    }

    /// Connects as libpq does, and says whether it could.
    pub(super) fn libpq_accepts(&self, url: &str) -> Result<bool> {
        let mut psql = self.program("psql");
        psql.args(["--no-psqlrc", "--command", "", url]);
        Ok(psql.output()?.status.success())
    }

    /// `ca.pem` signs the server's certificate. The others are self-signed, as PostgreSQL's manual
    /// makes them, and `expired.pem` is `bare.pem` with its dates in the past.
    fn make_certificates(&self) -> Result<()> {
        let leaf = "-CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE -addext subjectAltName=DNS:localhost";
        for (name, common_name, more) in [
            ("ca", "ca", ""),
            ("other", "localhost", ""),
            ("server", "server", leaf),
            ("bare", "localhost", ""),
            ("named", "db", "-addext subjectAltName=DNS:localhost"),
            ("misnamed", "localhost", "-addext subjectAltName=DNS:db"),
        ] {
            self.openssl(&format!(
                "req -x509 -days 2 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc \
                 -subj /CN={common_name} -keyout {name}.key -out {name}.pem {more}"
            ))?;
        }
        fs::copy(self.path("bare.key"), self.path("expired.key"))?;
        self.openssl("x509 -in bare.pem -key bare.key -days -1 -out expired.pem")
    }

    fn openssl(&self, args: &str) -> Result<()> {
        let mut openssl = Command::new("openssl");
        openssl.current_dir(self.path("")).stderr(Stdio::null());
        tools::run(openssl.args(args.split_whitespace()))
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        if self.path("data/postmaster.pid").exists()
            && let Err(error) = self.control(&["stop", "--mode=immediate"])
        {
            eprintln!("warning: {error:#}");
        }
    }
}

fn newest_programs() -> Result<PathBuf> {
    let versions = Path::new("/usr/lib/postgresql");
    fs::read_dir(versions)?
        .filter_map(|entry| Some(entry.ok()?.path().join("bin")))
        .filter(|programs| programs.join("initdb").exists())
        .max()
        .with_context(|| format!("no server under {}", versions.display()))
}
