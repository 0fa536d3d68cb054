//! Printing the log forwards.

use std::time::Duration;

use diagnostic::Error;

use super::open;
use crate::exit::Exit;
use crate::{Context, output};

const POLL: Duration = Duration::from_millis(250);

#[derive(clap::Args)]
#[command(after_help = "Example:\n  crux-jev audit tail --after-index 1041 --follow")]
pub(crate) struct Tail {
    /// Start after the record with this index [default: at the first record]
    #[arg(long, value_name = "N")]
    after_index: Option<u64>,
    /// At the end of the log, wait for new records
    #[arg(long, short)]
    follow: bool,
}

impl Tail {
    pub(super) fn run(self, context: &Context) -> Result<Exit, Error> {
        let (home, mut tail) = (open(context)?, audit::Tail::after(self.after_index));
        let mut exit = Exit::Success;
        loop {
            let lines = tail.read(&home)?;
            match (lines.is_empty(), self.follow) {
                (true, false) => return Ok(exit),
                (true, true) => std::thread::sleep(POLL),
                (false, _) => {}
            }
            for line in &lines {
                if line["verified"] != true {
                    exit = Exit::Unverified;
                }
                output::write((diagnostic::printable(&line.to_string()) + "\n").as_bytes())?;
            }
        }
    }
}
