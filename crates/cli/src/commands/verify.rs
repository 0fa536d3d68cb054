use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use canon_hash::{Value, json};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use decide::verify::{self, Demands, FileReport};
use diagnostic::Error;
use receipt::{Expected, Kind};

use super::decide::StoreChoice;
use crate::Context;
use crate::exit::Exit;
use crate::input::Input;
use crate::output::{self, View, plain};

/// A terminal is shown every entry of a file this small, and otherwise this many failures.
const SHOWN: usize = 20;

#[derive(clap::Args)]
#[command(
    after_help = "Exit codes: 0 all verify, 4 any does not, 2 usage or no keyring, 1 store unreachable.

Examples:
  crux-jev verify --entity agent:bot r_5c0e…
  crux-jev verify --file records.jsonl --keyring keyring.json"
)]
pub(crate) struct Args {
    /// The receipt ids of model calls or Decisions
    #[arg(value_name = "ID", required_unless_present = "file")]
    ids: Vec<String>,
    /// Verify saved records instead, with no store: JSON or JSON Lines, or - for stdin
    #[arg(long, conflicts_with_all = ["ids", "entity", "ledger"])]
    file: Option<PathBuf>,
    /// Also check the decision facts of this entity against each receipt
    #[arg(long)]
    entity: Option<String>,
    /// Demand this actor_passport
    #[arg(long)]
    actor: Option<String>,
    /// Demand this tenant
    #[arg(long, default_value = home::TENANT)]
    tenant: String,
    /// Demand this kind of record
    #[arg(long, value_parser = PossibleValuesParser::new(Kind::ALL.map(Kind::as_str)).try_map(|name| name.parse::<Kind>()))]
    kind: Option<Kind>,
    /// Trust only these keys [default: those pinned for the store]
    #[arg(long)]
    keyring: Option<PathBuf>,
    #[command(flatten)]
    store: StoreChoice,
}

impl Args {
    pub(crate) fn run(self, context: &Context) -> Result<Exit, Error> {
        let demands = Demands {
            expected: Expected {
                receipt_id: None,
                tenant: self.tenant,
                actor: self.actor,
                kind: self.kind,
            },
            keyring: self.keyring.map(|path| context.env.expand(&path)),
        };
        let verified = if let Some(path) = self.file {
            from_file(context, path, &demands)?
        } else {
            let ids: Vec<_> = self.ids.iter().map(|id| id.trim()).collect();
            let report = verify::by_id(
                &self.store.find(&context.env)?,
                &ids,
                self.entity.as_deref(),
                &demands,
            )?;
            let result = &canon_hash::to_value(&report)?;
            let entries = result["receipts"].as_array().into_iter().flatten();
            context.output.result(result, || {
                entries
                    .fold(View::default(), entry)
                    .field("keyring", &report.keyring)
            })?;
            report.verified
        };
        Ok(if verified {
            Exit::Success
        } else {
            Exit::Unverified
        })
    }
}

fn from_file(context: &Context, path: PathBuf, demands: &Demands) -> Result<bool, Error> {
    let bar = output::progress("verifying");
    bar.set_length(path.metadata().map_or(0, |file| file.len()));
    let input = Input::new(Some(path));
    let report = verify::from_file(
        &context.env,
        input.open()?,
        &input.name(),
        demands,
        |bytes| bar.inc(bytes),
    )?;
    drop(bar);

    let failed = report.failed();
    let summary = json!({"verified": failed == 0, "keyring": &report.keyring, "records": report.records, "failed": failed});
    if context.output.is_json() {
        stream(&summary, report)?;
    } else {
        let view = file_view(report, failed)?;
        context.output.result(&summary, || view)?;
    }
    Ok(failed == 0)
}

/// Prints `summary` with the entries as its last member, without holding them all.
fn stream(summary: &Value, report: FileReport) -> Result<(), Error> {
    let mut stdout = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    write!(
        stdout,
        "{},\"receipts\":[",
        summary.to_string().trim_end_matches('}')
    )
    .map_err(Error::cannot_output)?;
    for (index, entry) in report.into_entries()?.enumerate() {
        write!(stdout, "{}{}", if index == 0 { "" } else { "," }, entry?)
            .map_err(Error::cannot_output)?;
    }
    writeln!(stdout, "]}}")
        .and_then(|()| stdout.flush())
        .map_err(Error::cannot_output)
}

fn file_view(report: FileReport, failed: u64) -> Result<View, Error> {
    let (records, keyring) = (report.records, report.keyring.clone());
    let is_small = records <= SHOWN as u64;
    let mut view = View::default();
    if is_small || failed > 0 {
        let entries = report
            .into_entries()?
            .map(|json| Ok::<_, Error>(canon_hash::parse(json?.as_bytes())?));
        let shown = entries.filter(|entry| {
            is_small || !entry.as_ref().is_ok_and(|entry| entry["verified"] == true)
        });
        view = shown
            .take(SHOWN)
            .try_fold(view, |view, shown| shown.map(|shown| entry(view, &shown)))?;
    }
    Ok(view
        .field("verified", format!("{} of {records}", records - failed))
        .field("keyring", keyring))
}

fn entry(view: View, entry: &Value) -> View {
    let verdict = if entry["verified"] == true {
        "VERIFIED"
    } else {
        "FAILED"
    };
    let mut view = view.line(format!("{verdict} {}", plain(&entry["receipt_id"])));
    let checks = entry["checks"].as_object().into_iter().flatten();
    let failed: Vec<_> = checks
        .filter(|(_, held)| **held == false)
        .map(|(name, _)| name.as_str())
        .collect();
    if !failed.is_empty() {
        view = view
            .field("  error", plain(&entry["error"]))
            .field("  failed checks", failed.join(", "));
    }
    let names = [
        "line",
        "kind",
        "outcome",
        "model_version",
        "provider",
        "actor_passport",
        "recorded_at",
        "key_id",
        "store",
        "note",
    ];
    let known = names.into_iter().filter(|name| !entry[*name].is_null());
    known
        .fold(view, |view, name| {
            view.field(&format!("  {name}"), plain(&entry[name]))
        })
        .line("")
}
