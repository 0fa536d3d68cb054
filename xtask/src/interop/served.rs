//! `crux-jev serve` on a loopback port, for as long as the value lives.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};

use super::home::{Home, text_at};

pub(super) const ANY_PORT: &str = "127.0.0.1:0";

pub(super) struct Served {
    pub(super) url: String,
    process: Child,
}

impl Served {
    /// On a free port, under the starter policy.
    pub(super) fn start(home: &Home) -> Result<Self> {
        let serve = home.command(&["serve", "--policy", "policies/starter.toml"]);
        Self::listening(serve, ANY_PORT, home)
    }

    /// Runs a `serve` command of `home`'s, and waits until it listens on `address`.
    pub(super) fn listening(mut serve: Command, address: &str, home: &Home) -> Result<Self> {
        let log = home.path("serve.log");
        serve
            .args(["--listen", address])
            .stderr(File::create(&log)?);
        let mut served = Self {
            url: String::new(),
            process: serve.spawn()?,
        };
        served.url = wait("serve to listen", || {
            let has_ended = served.process.try_wait()?.is_some();
            let said = fs::read_to_string(&log)?;
            ensure!(!has_ended, "serve ended: {said}");
            let rest = said.split_once("listening on ").map(|(_, rest)| rest);
            Ok(rest.and_then(|rest| Some(rest.split_once('\n')?.0.to_owned())))
        })?;
        Ok(served)
    }

    /// The host and port, as `--listen` takes them.
    pub(super) fn address(&self) -> &str {
        self.url.trim_start_matches("http://")
    }

    /// The server's process id.
    pub(super) fn id(&self) -> u32 {
        self.process.id()
    }

    /// With SIGKILL.
    pub(super) fn kill(&mut self) {
        self.process.kill().ok();
        self.process.wait().ok();
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        self.kill();
    }
}

/// Asks until `ready` gives a value or fails.
pub(super) fn wait<T>(what: &str, mut ready: impl FnMut() -> Result<Option<T>>) -> Result<T> {
    let start = Instant::now();
    while start.elapsed() < Duration::from_secs(60) {
        if let Some(value) = ready()? {
            return Ok(value);
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    bail!("waited a minute for {what}")
}

/// Runs `token create` with these arguments, and saves the token in the file `name`.
pub(super) fn token_file(home: &Home, name: &str, args: &[&str]) -> Result<PathBuf> {
    let made = home.text(&[&["token", "create"], args].concat())?;
    home.write(
        name,
        text_at(&canon_hash::parse(made.as_bytes())?, &["token"])?,
    )
}

/// Hides the developer's settings and proxies, so that a client can reach only what it is told of.
pub(super) fn isolated(mut client: Command, folder: &Path) -> Command {
    let path = std::env::var_os("PATH").unwrap_or_default();
    client.env_clear().env("HOME", folder).env("PATH", path);
    client
}
