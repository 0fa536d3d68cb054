use decide::history;
use diagnostic::Error;

use super::decide::StoreChoice;
use crate::Context;
use crate::exit::Exit;

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub(crate) enum Command {
    /// Print a whole signed record, which verifies with no store
    #[command(
        after_help = "Example:\n  crux-jev receipt show r_5c0e… > record.json\n  crux-jev verify --file record.json"
    )]
    Show(Show),
}

#[derive(clap::Args)]
pub(crate) struct Show {
    /// The receipt id of a model call or a Decision
    id: String,
    #[command(flatten)]
    store: StoreChoice,
}

impl Command {
    pub(crate) fn run(self, context: &Context) -> Result<Exit, Error> {
        let Self::Show(Show { id, store }) = self;
        context
            .output
            .document(&history::record(&store.find(&context.env)?, id.trim())?)?;
        Ok(Exit::Success)
    }
}
