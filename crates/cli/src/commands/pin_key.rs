use std::path::PathBuf;

use decide::pin::{self, OnChange};
use diagnostic::Error;
use receipt::PublicKey;

use crate::Context;
use crate::exit::Exit;
use crate::input::Input;

#[derive(clap::Args)]
#[command(
    after_help = "With no key given, it trusts the one that the daemon offers now.
Exit codes: 0 pinned, 4 another key is pinned, 2 bad arguments, 1 the key cannot be fetched.

Example:
  crux-jev pin-key --from-pem daemon.pub.pem"
)]
pub(crate) struct Args {
    /// The daemon's public key, as a PEM file
    #[arg(long, value_name = "FILE", conflicts_with = "from_hex")]
    from_pem: Option<PathBuf>,
    /// The daemon's public key, as 64 hex digits
    #[arg(long, value_name = "HEX")]
    from_hex: Option<String>,
    /// Keep the keys that are pinned, and trust this one too
    #[arg(long, conflicts_with = "replace")]
    add: bool,
    /// Drop every other key; their receipts stop verifying
    #[arg(long)]
    replace: bool,
}

impl Args {
    pub(crate) fn run(self, context: &Context) -> Result<Exit, Error> {
        let bad_key = |source: String| {
            |error: receipt::Error| {
                Error::invalid(error.code(), error)
                    .at(source)
                    .with_fix("give the daemon's Ed25519 public key")
            }
        };
        let key = match (self.from_pem, self.from_hex) {
            (Some(path), _) => {
                let input = Input::new(Some(context.env.expand(&path)));
                // A PEM that was pasted from a page or a YAML file has spaces around its lines.
                let pem = input
                    .read()?
                    .lines()
                    .map(str::trim)
                    .collect::<Vec<_>>()
                    .join("\n");
                Some(PublicKey::from_pem(&pem).map_err(bad_key(input.name()))?)
            }
            (None, hex) => hex
                .map(|hex| PublicKey::from_hex(hex.trim()))
                .transpose()
                .map_err(bad_key("--from-hex".into()))?,
        };
        let on_change = match (self.add, self.replace) {
            (true, _) => OnChange::Add,
            (_, true) => OnChange::Replace,
            _ => OnChange::Refuse,
        };
        context.output.fields(&canon_hash::to_value(&pin::pin(
            &context.env,
            key,
            on_change,
        )?)?)?;
        Ok(Exit::Success)
    }
}
