use std::path::PathBuf;

use canon_hash::json;
use diagnostic::Error;
use engine::mandates::{self, MandateQuery};
use home::text;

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
    capability: String,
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
        let jwks = mandates::issuer_keys(&context.env, args.jwks.as_deref())?;
        let read_action = |path: PathBuf| {
            canon_hash::parse_strict(text::read_file(&path)?.as_bytes())
                .map_err(|error| Error::from(error).at(path.display()))
        };
        let query = MandateQuery {
            capability: Some(args.capability),
            audience: args.audience,
            action: args.action.map(read_action).transpose()?,
            token: Input::default().read()?,
        };
        let mandate = query.verify(&jwks, args.once.as_deref(), home::clock::now())?;
        context.output.fields(
            &json!({"valid": true, "key_id": mandate.key_id(), "claims": mandate.claims_json()}),
        )?;
        Ok(Exit::Success)
    }
}
