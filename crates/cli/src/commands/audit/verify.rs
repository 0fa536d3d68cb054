//! Checking the ledger, or evidence that was made from one.

use std::io::Read;
use std::path::PathBuf;

use audit::{Auditor, Verified};
use canon_hash::MAX_DOCUMENT_BYTES;
use diagnostic::Error;
use home::OpenHome;
use home::text;

use super::with_progress;
use crate::Context;
use crate::input::Input;
use crate::output::View;

#[derive(clap::Args)]
#[command(
    group = clap::ArgGroup::new("evidence"),
    after_help = "Examples:\n  crux-jev audit verify --checkpoint checkpoint.txt\n  crux-jev audit verify --bundle bundle.jsonl --keyring keyring.json"
)]
pub(crate) struct Verify {
    /// Also prove that the log has only grown since this checkpoint
    #[arg(long, value_name = "FILE", conflicts_with_all = ["proof", "cose"])]
    checkpoint: Option<PathBuf>,
    /// Also check each record's own signatures, on all cores; always done for a file
    #[arg(long)]
    signatures: bool,
    /// Check a file from `audit export` instead of the ledger
    #[arg(long, value_name = "FILE", group = "evidence")]
    bundle: Option<PathBuf>,
    /// Check a file from `audit prove` instead of the ledger
    #[arg(long, value_name = "FILE", group = "evidence")]
    proof: Option<PathBuf>,
    /// Check a file from `audit prove --cose` instead of the ledger
    #[arg(long, value_name = "FILE", group = "evidence")]
    cose: Option<PathBuf>,
    /// The keys to trust for a file, from `key show --keyring` [default: CRUX_RECEIPT_KEYRING, else this home's]
    #[arg(long, value_name = "FILE", requires = "evidence")]
    keyring: Option<PathBuf>,
}

impl Verify {
    pub(super) fn run(self, context: &Context) -> Result<(), Error> {
        let earlier = self
            .checkpoint
            .as_deref()
            .map(text::read_file)
            .transpose()?;
        let auditor = || Auditor::new(&context.env, self.keyring.as_deref());
        let entry = if self.proof.is_some() {
            auditor()?.verify_proof(&Input::new(self.proof).read()?)?
        } else if self.cose.is_some() {
            auditor()?.verify_cose(&read_bytes(&Input::new(self.cose))?)?
        } else {
            let verified = if self.bundle.is_some() {
                let (auditor, input) = (auditor()?, Input::new(self.bundle));
                with_progress("verifying", |progress| {
                    auditor.verify_bundle(
                        input.open()?,
                        &input.name(),
                        earlier.as_deref(),
                        progress,
                    )
                })?
            } else {
                let opened = OpenHome::open_existing(&context.env).map_err(Error::in_audit)?;
                if !opened.has_private_keys() {
                    crate::output::note(
                        "This home has no keys.json, so its facts are not checked.",
                    );
                }
                with_progress("verifying", |progress| {
                    audit::verify_log(&opened, earlier.as_deref(), self.signatures, progress)
                })?
            };
            return context.output.result(&verified, || view(&verified));
        };
        context.output.fields(&canon_hash::to_value(&entry)?)
    }
}

fn read_bytes(input: &Input) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    match input
        .open()?
        .take(MAX_DOCUMENT_BYTES as u64 + 1)
        .read_to_end(&mut bytes)
    {
        Ok(..=MAX_DOCUMENT_BYTES) => Ok(bytes),
        Ok(_) => Err(Error::invalid(
            "too_large",
            "the statement is larger than the limit of 32 MiB",
        )
        .at(input.name())),
        Err(error) => Err(Error::invalid("cannot_read", error).at(input.name())),
    }
}

pub(super) fn view(verified: &Verified) -> View {
    let extent = match &verified.period {
        _ if verified.complete => "the whole log".into(),
        Some(period) => format!(
            "all from {} until {}, in a log of {}",
            period.since.as_deref().unwrap_or("the start"),
            period.until.as_deref().unwrap_or("the checkpoint"),
            verified.size
        ),
        None => format!("a selection from {}", verified.size),
    };
    (verified
        .notice
        .into_iter()
        .fold(View::default(), View::line))
    .line(format!("VERIFIED: {} records, {extent}", verified.records))
    .field("log", &verified.origin)
    .field("root", &verified.root)
    .field(
        "signatures",
        if verified.signatures {
            "the checkpoint's and each record's"
        } else {
            "the checkpoint's"
        },
    )
    .field_if(
        "extends",
        verified
            .extends
            .map(|size| format!("the earlier checkpoint of {size} records")),
    )
}
