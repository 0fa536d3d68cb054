use std::collections::BTreeMap;

use canon_hash::json;
use diagnostic::Error;
use engine::passkeys::Passkey;
use home::OpenHome;
use home::clock;

use crate::Context;
use crate::exit::Exit;
use crate::output::{self, View};

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub(crate) enum Command {
    /// List the passkeys that operators have enrolled in the dashboard
    #[command(after_help = "Example:\n  crux-jev passkey list --json > passkeys.json")]
    List,
    /// Remove all of an operator's passkeys, so that their token can enrol a new one
    #[command(after_help = "Example:\n  crux-jev passkey reset on-call")]
    Reset {
        /// The name in the operator's token
        operator: String,
    },
}

impl Command {
    pub(crate) fn run(self, context: &Context) -> Result<Exit, Error> {
        let opened = OpenHome::from_env(&context.env)?;
        match self {
            Self::List => {
                let passkeys = engine::passkeys::list(&opened, None)?;
                let result = BTreeMap::from([("passkeys", &passkeys)]);
                context.output.result(&result, || list(&passkeys))
            }
            Self::Reset { operator } => {
                let by = super::operator(context);
                let removed = engine::passkeys::reset(&opened, &operator, &by)? as u64;
                output::note(
                    "Any token of this operator can now enrol a passkey. Revoke those that may be stolen.",
                );
                let result = json!({"operator": operator, "removed": removed});
                context.output.fields(&result)
            }
        }?;
        Ok(Exit::Success)
    }
}

fn list(passkeys: &[Passkey]) -> View {
    if passkeys.is_empty() {
        return View::default().line("No passkeys.");
    }
    let rows = passkeys.iter().map(|passkey| {
        [
            passkey.operator.clone(),
            passkey.name.clone(),
            passkey.rp_id.clone(),
            clock::seconds(passkey.created_at),
            passkey.used_at.map_or("never".into(), clock::seconds),
        ]
    });
    View::default().table(["OPERATOR", "NAME", "SITE", "ENROLLED", "LAST USED"], rows)
}
