//! Runs the binary with an empty environment, in a folder of its own.

use std::io::{BufRead, BufReader, Lines, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStderr, Command, Stdio};

use canon_hash::Value;
use tempfile::TempDir;

pub(crate) struct Sandbox {
    folder: TempDir,
    env: Vec<(String, String)>,
}

impl Sandbox {
    /// The folder is both the working directory and `~`. The home is `home` inside it.
    pub(crate) fn new() -> Self {
        Self {
            folder: tempfile::tempdir().unwrap(),
            env: Vec::new(),
        }
    }

    /// Sets a variable for every later run. An empty value unsets it.
    pub(crate) fn set(&mut self, name: &str, value: impl ToString) -> &mut Self {
        self.env.push((name.into(), value.to_string()));
        self
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub(crate) fn home(&self) -> PathBuf {
        self.path("home")
    }

    /// Saves a file, and the folders above it.
    pub(crate) fn save(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, contents).unwrap();
        path
    }

    /// The command, with all three streams piped, for a test that must hold the process itself.
    pub(crate) fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_crux-jev"));
        command.args(args).current_dir(&self.folder).env_clear();
        command
            .env("HOME", self.folder.path())
            .env("CRUX_JEV_HOME", self.home())
            .envs(self.env.clone());
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    /// Starts `crux-jev serve` on a free port, and returns once it listens.
    pub(crate) fn serve(&self, flags: &[&str]) -> Serving {
        let args = [&["serve", "--listen", "127.0.0.1:0"], flags].concat();
        let mut process = self.command(&args).spawn().unwrap();
        let mut log = BufReader::new(process.stderr.take().unwrap()).lines();
        let url =
            log.find_map(|line| Some(line.unwrap().split_once("listening on ")?.1.to_owned()));
        Serving {
            process,
            log,
            url: url.unwrap(),
        }
    }

    /// Makes a token. `role` is `--agent` or `--operator`.
    pub(crate) fn token(&self, role: &str, name: &str) -> String {
        let made = self.run(&["token", "create", role, name]).json(0);
        made["token"].as_str().unwrap().into()
    }

    pub(crate) fn run(&self, args: &[&str]) -> Ran {
        self.pipe("", args)
    }

    pub(crate) fn pipe(&self, stdin: impl AsRef<[u8]>, args: &[&str]) -> Ran {
        let mut child = self.command(args).spawn().unwrap();
        let (mut pipe, stdin) = (child.stdin.take().unwrap(), stdin.as_ref());
        let output = std::thread::scope(|scope| {
            // A command that refuses its arguments exits without reading.
            scope.spawn(move || pipe.write_all(stdin).ok());
            child.wait_with_output().unwrap()
        });
        Ran {
            code: output.status.code().unwrap(),
            stdout: String::from_utf8_lossy(&output.stdout).into(),
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }
}

/// A running server, which ends even if the test fails.
pub(crate) struct Serving {
    pub(crate) process: Child,
    pub(crate) log: Lines<BufReader<ChildStderr>>,
    pub(crate) url: String,
}

impl Drop for Serving {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).ok();
    }
}

/// A path in the repository, such as `policies/starter.toml`.
pub(crate) fn repository(path: &str) -> String {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../..")
        .join(path)
        .display()
        .to_string()
}

#[derive(Debug)]
pub(crate) struct Ran {
    pub(crate) code: i32,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Ran {
    /// Asserts the exit code.
    #[track_caller]
    pub(crate) fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{self:#?}");
        self
    }

    /// Asserts the exit code, and gives the one JSON value on stdout.
    #[track_caller]
    pub(crate) fn json(self, code: i32) -> Value {
        canon_hash::parse_strict(self.exits(code).stdout.as_bytes()).unwrap()
    }
}
