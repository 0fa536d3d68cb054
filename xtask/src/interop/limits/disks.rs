//! A store that cannot be written gives no Decision, answer or grant, and loses nothing.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::interop::home::{Home, text_at};
use crate::interop::tools;
use crate::process::command;

const NOBODY: &str = "65534";

pub(super) fn run(binary: &Path) -> Result<()> {
    let is_root = tools::is_root()?;
    read_only_home(&Owner::new(binary, is_root)?).context("a read-only home")?;
    let owner = Owner::new(binary, is_root)?;
    let Ok(disk) = Disk::mount(owner.home.path("home")) else {
        println!("SKIPPED: full and read-only disks, because no tmpfs can be mounted");
        return Ok(());
    };
    full_disk(&owner, &disk).context("a full disk")?;
    owner
        .survives(true, || disk.remount("ro"), || disk.remount("rw"))
        .context("a read-only disk")?;
    println!("a read-only home, a full disk and a read-only disk: refused, and nothing lost");
    network_home(binary).context("a home on a network file system")
}

/// The home is seen through SSHFS, whose server is a child process.
fn network_home(binary: &Path) -> Result<()> {
    tools::apt(&["sshfs", "openssh-sftp-server"])?;
    let (local, remote) = (Home::of(binary)?, Home::of(binary)?);
    local.govern()?;
    let server = remote.write("ssh", "#!/bin/sh\nexec /usr/lib/openssh/sftp-server\n")?;
    tools::run(command("chmod").arg("+x").arg(&server))?;
    fs::create_dir(remote.path("home"))?;
    let mut sshfs = command("sshfs");
    sshfs.arg(format!("-ossh_command={}", server.display()));
    sshfs.arg(format!("localhost:{}", local.path("home").display()));
    if tools::run(sshfs.arg(remote.path("home"))).is_err() {
        println!("SKIPPED: a network file system, because SSHFS cannot be mounted");
        return Ok(());
    }
    let _mounted = Disk(remote.path("home"));
    for home in ["home", "home/new"] {
        let mut writer = remote.command(&[
            "decide",
            "--offline-stub",
            "examples/decide-shell-command.json",
        ]);
        tools::refuses(
            writer.env("CRUX_JEV_HOME", remote.path(home)),
            "CRUX_JEV_HOME",
        )?;
    }
    let verify = ["audit", "verify"];
    ensure!(remote.text(&verify)? == local.text(&verify)?);
    println!("a ledger on a network file system is audited, and never written");
    Ok(())
}

fn read_only_home(owner: &Owner) -> Result<()> {
    let home = owner.home.path("home");
    let chmod = |mode| tools::run(command("chmod").args(["-R", mode]).arg(&home));
    owner.survives(true, || chmod("u-w"), || chmod("u+w"))
}

fn full_disk(owner: &Owner, disk: &Disk) -> Result<()> {
    disk.fill()?;
    owner.exits(1, "govern --policy starter.toml send-email.json")?;
    disk.empty()?;
    owner.survives(false, || disk.fill(), || disk.empty())
}

/// A home and its owner, who is never root: permissions do not bind root.
struct Owner {
    home: Home,
    binary: PathBuf,
    is_root: bool,
}

impl Owner {
    fn new(binary: &Path, is_root: bool) -> Result<Self> {
        let home = Home::of(binary)?;
        let samples = tools::files(&["examples", "policies/starter.toml"])?;
        tools::run(command("cp").args(samples).arg(home.path("")))?;
        let copy = home.path("crux-jev");
        fs::copy(binary, &copy)?;
        if is_root {
            tools::run(command("chown").args(["-R", NOBODY]).arg(home.path("")))?;
        }
        Ok(Self {
            home,
            binary: copy,
            is_root,
        })
    }

    /// Holds an action for approval, then tries each writer between `harm` and `mend`.
    fn survives(
        &self,
        is_read_only: bool,
        harm: impl Fn() -> Result<()>,
        mend: impl Fn() -> Result<()>,
    ) -> Result<()> {
        let refund = "govern --policy starter.toml big-refund.json";
        let held = canon_hash::parse(self.exits(6, refund)?.as_bytes())?;
        let request = text_at(&held, &["approval", "request_id"])?;
        let approve = format!("approvals approve {request}");
        let before = self.exits(0, "audit verify --signatures")?;

        harm()?;
        for writer in [
            "govern --policy starter.toml send-email.json",
            "decide --offline-stub decide-shell-command.json",
            &approve,
            "audit erase --all",
            "key rotate",
        ] {
            let failure = self.exits(1, writer)?;
            ensure!(failure.contains("\"fix\""), "{writer} gave {failure}");
        }
        if is_read_only {
            let during = self.exits(0, "audit verify --signatures")?;
            ensure!(during == before, "the log was {before} and is now {during}");
            self.exits(0, "audit export")?;
        } else {
            // On a full disk a reader may have to give up too, but must not call the log damaged.
            let audit = self.command("audit verify").output()?;
            ensure!(matches!(audit.status.code(), Some(0 | 1)), "{audit:?}");
        }
        mend()?;

        let after = self.exits(0, "audit verify --signatures")?;
        ensure!(after == before, "the log was {before} and is now {after}");
        self.exits(6, refund)?;
        self.exits(0, &approve)?;
        self.exits(0, refund).map(drop)
    }

    fn command(&self, args: &str) -> Command {
        let mut cli = command("setpriv");
        if self.is_root {
            cli.args(["--reuid", NOBODY, "--regid", NOBODY, "--clear-groups"]);
        }
        cli.arg(&self.binary).args(args.split(' '));
        self.home.enter(&mut cli);
        cli
    }

    fn exits(&self, code: i32, args: &str) -> Result<String> {
        let output = self.command(args).output()?;
        let is_right = output.status.code() == Some(code);
        ensure!(is_right, "`{args}` should exit {code}: {output:?}");
        Ok(String::from_utf8(output.stdout)?)
    }
}

/// A small file system of our own, unmounted when dropped.
struct Disk(PathBuf);

impl Disk {
    fn mount(folder: PathBuf) -> Result<Self> {
        fs::create_dir(&folder)?;
        let options = format!("size=2m,mode=700,uid={NOBODY}");
        let mount = ["-t", "tmpfs", "-o", &options, "tmpfs"];
        tools::run(command("mount").args(mount).arg(&folder))?;
        Ok(Self(folder))
    }

    fn remount(&self, mode: &str) -> Result<()> {
        let options = format!("remount,{mode}");
        tools::run(command("mount").args(["-o", &options]).arg(&self.0))
    }

    fn fill(&self) -> Result<()> {
        let mut filler = File::create(self.0.join("filler"))?;
        let end = io::copy(&mut io::repeat(1), &mut filler).err();
        ensure!(end.is_some_and(|end| end.kind() == ErrorKind::StorageFull));
        Ok(())
    }

    fn empty(&self) -> Result<()> {
        Ok(fs::remove_file(self.0.join("filler"))?)
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        let _ = command("umount").arg(&self.0).status();
    }
}
