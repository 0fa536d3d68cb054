use std::path::PathBuf;

use canon_hash::json;
use diagnostic::Error;
use home::{Home, OpenHome};

use crate::exit::Exit;
use crate::{Context, output};

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub(crate) enum Command {
    /// Make a home's three key files and no ledger, to be mounted as a secret
    #[command(after_help = "Example:\n  crux-jev key generate keys")]
    Generate {
        /// The folder to put them in [default: the home]
        folder: Option<PathBuf>,
    },
    /// Print the public keys
    #[command(after_help = "Example:\n  crux-jev key show --keyring > keyring.json")]
    Show(Form),
    /// Replace the signing keys; old records and checkpoints still verify
    #[command(after_help = "Example:\n  crux-jev key rotate")]
    Rotate,
}

#[derive(clap::Args)]
#[group(multiple = false)]
pub(crate) struct Form {
    /// The key that signs records, for openssl
    #[arg(long)]
    pem: bool,
    /// Every record and log key, past and present, for auditors
    #[arg(long)]
    keyring: bool,
    /// Every mandate key, past and present, for executors
    #[arg(long)]
    jwks: bool,
}

impl Command {
    pub(crate) fn run(self, context: &Context) -> Result<Exit, Error> {
        let open = || OpenHome::from_env(&context.env);
        match self {
            Self::Generate { folder } => {
                let home = match folder {
                    Some(folder) => Home::at(context.env.expand(&folder)),
                    None => Home::in_use(&context.env),
                }?;
                let keys = output::merge(
                    canon_hash::to_value(&home::keys::generate(&home)?)?,
                    json!({"folder": home.path().display().to_string()}),
                );
                output::note(
                    "Where these keys are the home, run `crux-jev audit init` once to start their log.",
                );
                context.output.fields(&keys)
            }
            Self::Show(Form { pem: true, .. }) => {
                output::write(open()?.public_key()?.to_pem().as_bytes())
            }
            Self::Show(Form { keyring: true, .. }) => {
                context.output.document(&open()?.public_keys()?.to_value())
            }
            Self::Show(Form { jwks: true, .. }) => {
                context.output.document(&open()?.jwks()?.to_value())
            }
            Self::Show(_) => {
                let opened = open()?;
                let keyring = opened.home().keyring().display().to_string();
                let keys = output::merge(
                    canon_hash::to_value(&opened.describe_keys()?)?,
                    json!({"keyring": keyring}),
                );
                context.output.fields(&keys)
            }
            Self::Rotate => {
                let opened = open()?;
                let receipt_id = opened.rotate_keys(&super::operator(context))?;
                output::note(
                    "Give auditors the new `key show --keyring`, and executors the new `key show --jwks`.",
                );
                let keys = output::merge(
                    canon_hash::to_value(&opened.describe_keys()?)?,
                    json!({"receipt_id": receipt_id}),
                );
                context.output.fields(&keys)
            }
        }?;
        Ok(Exit::Success)
    }
}
