//! `crux-jev serve` on a free loopback port, for as long as the value lives.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::time::Duration;

use anyhow::{Result, ensure};

use super::home::{Home, text_at};

pub(super) struct Served {
    pub(super) url: String,
    process: Child,
}

impl Served {
    pub(super) fn start(home: &Home, policy: &str) -> Result<Self> {
        let log = home.path("serve.log");
        let mut serve = home.command(&["serve", "--listen", "127.0.0.1:0", "--policy", policy]);
        let mut served = Self {
            url: String::new(),
            process: serve.stderr(File::create(&log)?).spawn()?,
        };
        loop {
            let said = fs::read_to_string(&log)?;
            let rest = said.split_once("listening on ").map(|(_, rest)| rest);
            if let Some((url, _)) = rest.and_then(|rest| rest.split_once('\n')) {
                served.url = url.into();
                return Ok(served);
            }
            ensure!(served.process.try_wait()?.is_none(), "serve ended: {said}");
            std::thread::sleep(Duration::from_millis(20));
        }
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        self.process.kill().ok();
        self.process.wait().ok();
    }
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
