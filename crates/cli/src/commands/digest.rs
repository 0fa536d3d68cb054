use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use diagnostic::Error;
use rayon::prelude::*;

use crate::exit::Exit;
use crate::input::{Input, Line};

/// Lines are digested on every core, about this many bytes at a time.
const BATCH_BYTES: usize = 1 << 20;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  echo '{\"b\": 1.0, \"a\": 2}' | crux-jev digest")]
pub(crate) struct Args {
    /// A JSON document [default: stdin]
    file: Option<PathBuf>,
    /// Read one document a line, and print one line for each; stop at the first bad one
    #[arg(long)]
    lines: bool,
    /// Print the canonical text instead of its hash
    #[arg(long)]
    canonical: bool,
}

impl Args {
    pub(crate) fn run(self) -> Result<Exit, Error> {
        let input = Input::new(self.file.clone());
        let mut stdout = BufWriter::with_capacity(1 << 16, io::stdout().lock());
        let mut print = |line: Vec<u8>| stdout.write_all(&line).map_err(Error::cannot_output);
        if self.lines {
            let mut finish = |batch: Vec<Line>| {
                let digest = |line| input.parse_line(line, |json| self.line_for(json));
                let results: Vec<_> = batch.par_iter().map(digest).collect();
                results.into_iter().try_for_each(|line| print(line?))
            };
            let (mut batch, mut bytes) = (Vec::new(), 0);
            let read = input.each_line(|line| {
                bytes += line.1.len();
                batch.push(line);
                if bytes < BATCH_BYTES {
                    return Ok(());
                }
                bytes = 0;
                finish(std::mem::take(&mut batch))
            });
            // The lines before one that cannot be read are still printed.
            finish(batch).and(read)?;
        } else {
            print(input.parse(|json| self.line_for(json))?)?;
        }
        stdout.flush().map_err(Error::cannot_output)?;
        Ok(Exit::Success)
    }

    fn line_for(&self, json: &str) -> Result<Vec<u8>, Error> {
        let mut line = if self.canonical {
            canon_hash::canonicalize(json.as_bytes())?
        } else {
            canon_hash::digest_json(json.as_bytes())?
                .to_string()
                .into_bytes()
        };
        line.push(b'\n');
        Ok(line)
    }
}
