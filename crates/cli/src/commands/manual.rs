//! `completions` and `man`: the help, in the forms that shells and `man` read.

use std::fs;
use std::path::PathBuf;

use clap::CommandFactory;
use clap_complete::Shell;
use diagnostic::Error;

use crate::exit::Exit;
use crate::{Cli, output};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  source <(crux-jev completions bash)")]
pub(crate) struct Completions {
    /// The shell that will read it
    shell: Shell,
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  crux-jev man ~/.local/share/man/man1")]
pub(crate) struct Man {
    /// Where to write them
    folder: PathBuf,
}

impl Completions {
    pub(crate) fn run(self) -> Result<Exit, Error> {
        // The generator panics if its writer fails, as a closed pipe does.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "crux-jev", &mut script);
        output::write(&script).map(|()| Exit::Success)
    }
}

impl Man {
    pub(crate) fn run(self) -> Result<Exit, Error> {
        fs::create_dir_all(&self.folder)
            .and_then(|()| clap_mangen::generate_to(Cli::command(), &self.folder))
            .map_err(|error| Error::cannot_write(&self.folder, error))?;
        Ok(Exit::Success)
    }
}
