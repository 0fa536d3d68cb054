use std::path::PathBuf;

use canon_hash::json;
use diagnostic::Error;
use home::clock::{Clock, SystemClock};
use home::{Home, keys, text};
use mandate::{Capability, Expected, SpentInFolder};

use crate::Context;
use crate::exit::Exit;
use crate::input::Input;

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub(crate) enum Command {
    /// Check the token on stdin, offline; exit 0 if it holds and 4 if not
    #[command(
        after_help = "Example:\n  jq -r .mandate decision.json | crux-jev mandate verify --capability tool:call:send_email"
    )]
    Verify(Verify),
}

#[derive(clap::Args)]
pub(crate) struct Verify {
    /// What the mandate must grant, such as tool:call:send_email
    #[arg(long)]
    capability: Capability,
    /// The issuer's public keys, from `key show --jwks` [default: this home's]
    #[arg(long, value_name = "FILE")]
    jwks: Option<PathBuf>,
    /// The payload that is about to run; the mandate must name exactly it
    #[arg(long, value_name = "FILE")]
    action: Option<PathBuf>,
    /// This executor's name; a mandate that names an audience needs it
    #[arg(long)]
    audience: Option<String>,
    /// Refuse a second use, by keeping one empty file for each mandate in this folder
    #[arg(long, value_name = "FOLDER")]
    once: Option<PathBuf>,
}

impl Command {
    pub(crate) fn run(self, context: &Context) -> Result<Exit, Error> {
        let Self::Verify(args) = self;
        let jwks = match args.jwks {
            Some(path) => keys::read_jwks(&path)?,
            None => keys::read_jwks(&Home::locate(&context.env)?.jwks())
                .map_err(|error| error.with_fix("name the issuer's keys with --jwks"))?,
        };
        let action_hash = match args.action {
            Some(path) => {
                let action = canon_hash::parse_strict(text::read_file(&path)?.as_bytes());
                Some(canon_hash::digest(
                    &action.map_err(|error| Error::from(error).at(path.display()))?,
                )?)
            }
            None => None,
        };
        let token = Input::default().read()?;

        let expected = Expected {
            capability: args.capability,
            audience: args.audience,
            action_hash,
        };
        let now = SystemClock.now().as_second();
        let refused = |error: mandate::Error| Error::unverified(error.code(), error);
        let mandate = mandate::verify(token.trim(), &jwks, &expected, now).map_err(refused)?;
        if let Some(folder) = args.once {
            mandate
                .spend(&SpentInFolder::new(folder), now)
                .map_err(refused)?;
        }
        context.output.fields(
            &json!({"valid": true, "key_id": mandate.key_id(), "claims": mandate.claims_json()}),
        )?;
        Ok(Exit::Success)
    }
}
