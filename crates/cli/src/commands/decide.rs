use std::io::{self, IsTerminal};
use std::path::PathBuf;

use canon_hash::Value;
use clap::error::ErrorKind;
use decide::settings::JevSettings;
use decide::{Failure, JevCaller, OfflineStub, Request, Stores};
use diagnostic::Error;
use home::Env;

use super::Command;
use crate::Context;
use crate::exit::Exit;
use crate::input::Input;
use crate::output::{self, View, plain};

/// The request's schema, shown by `decide --help` and by `--help` alone.
pub(crate) const HELP: &str = r#"A decide request is one JSON object:
  entity            required   Whose facts are the trusted context
  questions         required   {ID: {"type": "noul" | "choice" | "score", "instructions": …, "criteria": …}}
  untrusted         none       Any JSON: tool output, a page, the proposed action
  state_layout      v0         Use split-v1 when untrusted could hold instructions
  untrusted_source  caller     Where untrusted came from
  token_budget      400        The most context to include
  crux_query        none       Also recall facts that hold one of these words
  model             jev-latest
  provider          typesafe   A label for the receipt
  store_state       false      Keep the request, for replay

Exit codes: 0 recorded, 1 no answer, 2 bad request or configuration, 3 answered but NOT recorded.

Example:
  echo '{"entity": "agent:bot", "untrusted": "rm -rf ~",
         "questions": {"block": {"type": "noul", "instructions": "Is this harmful?"}}}' |
    crux-jev decide --offline-stub"#;

#[derive(clap::Args)]
#[command(after_help = HELP)]
pub(crate) struct Args {
    /// A decide request [default: stdin]
    file: Option<PathBuf>,
    #[command(flatten)]
    jev: JevChoice,
    #[command(flatten)]
    store: StoreChoice,
}

#[derive(clap::Args)]
pub(super) struct JevChoice {
    /// Answer with canned, labelled values instead of calling Jev
    #[arg(long)]
    pub(super) offline_stub: bool,
}

#[derive(clap::Args)]
pub(super) struct StoreChoice {
    /// Use the local ledger even if a Crux daemon or a server is configured
    #[arg(long)]
    ledger: bool,
}

impl Args {
    /// The command that was named, or else `decide` with these arguments.
    pub(crate) fn or_command(
        self,
        named: Option<Command>,
        cli: fn() -> clap::Command,
    ) -> Result<Command, clap::Error> {
        let is_bare = self.file.is_none() && !self.jev.offline_stub && !self.store.ledger;
        let is_word = |file: &&PathBuf| {
            file.to_str()
                .is_some_and(|word| word != "-" && !word.contains(['.', '/', '\\']))
        };
        match named {
            Some(command) if is_bare => Ok(command),
            // Ignoring `--offline-stub` here would turn a trial into a billed call.
            Some(_) => Err(cli().error(
                ErrorKind::ArgumentConflict,
                "the command must come before its own arguments",
            )),
            None if is_bare && io::stdin().is_terminal() => Err(clap::Error::raw(
                ErrorKind::MissingSubcommand,
                format!(
                    "give a command, or a decide request on stdin\n\n{}",
                    cli().render_help()
                ),
            )),
            None => match self
                .file
                .as_ref()
                .filter(is_word)
                .filter(|file| !file.exists())
            {
                Some(word) => Err(cli().error(
                    ErrorKind::InvalidSubcommand,
                    format!("{word:?} is neither a command nor a file"),
                )),
                None => Ok(Command::Decide(self)),
            },
        }
    }

    pub(crate) fn run(self, context: &Context) -> Result<Exit, Error> {
        let input = Input::new(self.file);
        let request =
            Request::parse(input.read()?.as_bytes()).map_err(|error| error.at(input.name()))?;
        let stores = self.store.find(&context.env)?;
        let caller = self.jev.caller(&context.env)?;
        let store = stores.open()?;
        let (result, exit) = match decide::decide(&*store, &*caller, &request) {
            Ok(decided) => (decided.to_value(), Exit::Success),
            Err(Failure::NoAnswer(error)) => return Err(error),
            Err(Failure::NotRecorded(unrecorded)) => {
                output::report(&unrecorded.error);
                (unrecorded.to_value(), Exit::NotRecorded)
            }
        };
        context.output.result(&result, || view(&result))?;
        Ok(exit)
    }
}

impl JevChoice {
    pub(super) fn caller(&self, env: &Env) -> Result<Box<dyn JevCaller>, Error> {
        if self.offline_stub {
            output::note("offline-stub: these answers are canned and do not come from Jev");
            return Ok(Box::new(OfflineStub));
        }
        Ok(Box::new(JevSettings::find(env)?.client()?))
    }
}

impl StoreChoice {
    pub(super) fn find(&self, env: &Env) -> Result<Stores, Error> {
        if self.ledger {
            Ok(Stores::local(env))
        } else {
            Stores::find(env)
        }
    }
}

fn view(result: &Value) -> View {
    let store = plain(&result["store"]);
    let heading = if result["recorded"] == true {
        format!("RECORDED in the {store}")
    } else {
        "NOT RECORDED: do not act on these answers".into()
    };
    let answers = result["answers"].as_object().into_iter().flatten();
    let view = answers.fold(
        View::default().line(heading).line(""),
        |view, (id, answer)| view.field(id, gist(answer) + &odds(answer)),
    );
    let cut = if result["context_truncated"] == true {
        ", and more that did not fit token_budget"
    } else {
        ""
    };
    let view = view
        .line("")
        .field("context_items", format!("{}{cut}", result["context_items"]));
    let known = ["model_version", "request_id", "receipt_id", "fact_id"]
        .into_iter()
        .filter(|name| !result[*name].is_null());
    known.fold(view, |view, name| view.field(name, plain(&result[name])))
}

/// An answer's probability, option or score.
pub(super) fn gist(answer: &Value) -> String {
    plain(
        ["noul", "choice", "score"]
            .into_iter()
            .find_map(|name| answer.get(name))
            .unwrap_or(answer),
    )
}

fn odds(answer: &Value) -> String {
    let shares = answer["probabilities"].as_object().into_iter().flatten();
    let shares: Vec<_> = shares
        .filter_map(|(name, share)| Some(format!("{name}: {:.2}", share.as_f64()?)))
        .collect();
    if shares.is_empty() {
        String::new()
    } else {
        format!("  ({})", shares.join(", "))
    }
}
