//! Making evidence for someone else.

use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::{Path, PathBuf};

use canon_hash::{Value, json};
use diagnostic::Error;
use home::{Home, text};

use super::filter::Filter;
use super::{open, with_progress};
use crate::{Context, output};

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  crux-jev audit prove r_… > decision.tlog-proof\n  crux-jev audit prove r_… --cose --output decision.cose"
)]
pub(crate) struct Prove {
    /// The record's receipt id
    #[arg(required_unless_present = "checkpoint")]
    id: Option<String>,
    /// Write a COSE_Sign1 statement with its receipt of inclusion
    #[arg(long)]
    cose: bool,
    /// Instead, write the consistency proof from this checkpoint to now, as JSON
    #[arg(long, value_name = "FILE", conflicts_with_all = ["id", "cose"])]
    checkpoint: Option<PathBuf>,
    /// Write to this file [default: stdout]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl Prove {
    pub(super) fn run(self, context: &Context) -> Result<(), Error> {
        if self.cose && self.output.is_none() && io::stdout().is_terminal() {
            return Err(
                Error::invalid("binary_output", "a COSE statement is not text")
                    .with_fix("add --output FILE"),
            );
        }
        let (opened, id) = (open(context)?, self.id.unwrap_or_default());
        let proof = match &self.checkpoint {
            Some(path) => format!(
                "{}\n",
                canon_hash::to_string(&audit::prove_growth(&opened, &text::read_file(path)?)?)?
            )
            .into_bytes(),
            None if self.cose => audit::prove_cose(&opened, &id)?,
            None => audit::prove(&opened, &id)?.into_bytes(),
        };
        deliver(self.output.as_deref(), opened.home(), |out| {
            out.write_all(&proof).map_err(Error::cannot_output)
        })
    }
}

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  crux-jev audit export > bundle.jsonl\n  crux-jev audit export --since 2026-11-01 --until 2026-12-01 --output november.jsonl\n  crux-jev audit export --format csv --outcome block --output blocks.csv"
)]
pub(crate) struct Export {
    /// A bundle can be verified; a table cannot
    #[arg(long, value_enum, default_value_t = Format::Bundle)]
    format: Format,
    /// Write to this file [default: stdout]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    filter: Filter,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Bundle,
    Csv,
}

impl Export {
    pub(super) fn run(self, context: &Context) -> Result<(), Error> {
        let (opened, filter) = (open(context)?, self.filter.into());
        let exported = deliver(self.output.as_deref(), opened.home(), |out| {
            with_progress("exporting", |progress| match self.format {
                Format::Bundle => audit::export_bundle(&opened, &filter, out, progress)
                    .map(|header| summary(&header)),
                Format::Csv => audit::export_csv(&opened, &filter, out, progress)
                    .map(|rows| json!({"records": rows})),
            })
        })?;
        if let Some(notice) = exported.get("notice").and_then(Value::as_str) {
            output::note(format!(
                "{notice} With only --since and --until, a bundle proves that it holds every record of that period."
            ));
        }
        if self.output.is_some() {
            context.output.fields(&exported)
        } else {
            Ok(())
        }
    }
}

fn summary(header: &Value) -> Value {
    let names = ["notice", "records", "complete", "period"].into_iter();
    Value::Object(
        names
            .filter_map(|name| Some((name, header.get(name)?.clone())))
            .collect(),
    )
}

/// Lets `write` fill stdout, or a file that appears only once it is whole.
fn deliver<T>(
    path: Option<&Path>,
    home: &Home,
    write: impl FnOnce(&mut dyn Write) -> Result<T, Error>,
) -> Result<T, Error> {
    match path {
        Some(path) if is_irreplaceable(path, home) => Err(Error::invalid(
            "bad_output",
            format!("{} is in the home, or is not a plain file", path.display()),
        )
        .with_fix("name another file, or leave out --output")),
        Some(path) => text::write_file_with(path, write),
        None => {
            let mut stdout = BufWriter::new(io::stdout().lock());
            let value = write(&mut stdout)?;
            stdout.flush().map_err(Error::cannot_output)?;
            Ok(value)
        }
    }
}

/// An export replaces its file, which must never be the ledger, a key or a device.
fn is_irreplaceable(path: &Path, home: &Home) -> bool {
    path.canonicalize().is_ok_and(|path| {
        !path.is_file()
            || home
                .path()
                .canonicalize()
                .is_ok_and(|home| path.starts_with(home))
    })
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  crux-jev audit backup ledger-copy.db")]
pub(crate) struct Backup {
    /// The new SQLite file
    file: PathBuf,
}

impl Backup {
    pub(super) fn run(self, context: &Context) -> Result<(), Error> {
        let opened = open(context)?;
        audit::backup(&opened, &self.file)?;
        output::note(format!(
            "The copy holds no keys. Back up the .json files in {} apart from it.",
            opened.home().path().display()
        ));
        context
            .output
            .fields(&json!({"backup": self.file.display().to_string()}))
    }
}
