use audit::Target;
use canon_hash::json;
use decide::history;
use diagnostic::Error;

use super::audit::erase::erase;
use super::decide::StoreChoice;
use crate::Context;
use crate::exit::Exit;
use crate::input::Input;
use crate::output::View;

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub(crate) enum Command {
    /// Write the next version of a fact; its text is read from stdin
    #[command(
        after_help = "Example:\n  echo 'Runners are recycled after 30 minutes.' | crux-jev fact put repo:ci runners"
    )]
    Put(Put),
    /// List an entity's current facts
    #[command(after_help = "Example:\n  crux-jev fact list repo:ci")]
    List(List),
    /// Destroy every version of an entity's facts, or of one, and record that it was done
    #[command(after_help = "Example:\n  crux-jev fact delete repo:ci runners")]
    Delete(Delete),
}

#[derive(clap::Args)]
pub(crate) struct Put {
    /// What the fact is about
    entity: String,
    /// Its name within the entity
    key: String,
    /// The receipt that it came from
    #[arg(long, value_name = "ID")]
    source_receipt: Option<String>,
    #[command(flatten)]
    store: StoreChoice,
}

#[derive(clap::Args)]
pub(crate) struct List {
    /// What the facts are about
    entity: String,
    /// Include earlier versions
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    store: StoreChoice,
}

#[derive(clap::Args)]
pub(crate) struct Delete {
    /// What the facts are about
    entity: String,
    /// Only the fact of this name
    key: Option<String>,
    /// Who is deleting, for the record [default: your user name]
    #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    by: Option<String>,
    #[command(flatten)]
    store: StoreChoice,
}

impl Command {
    pub(crate) fn run(self, context: &Context) -> Result<Exit, Error> {
        match self {
            Self::Put(put) => put.run(context),
            Self::List(list) => list.run(context),
            Self::Delete(delete) => delete.run(context),
        }?;
        Ok(Exit::Success)
    }
}

impl Put {
    fn run(self, context: &Context) -> Result<(), Error> {
        let stores = self.store.find(&context.env)?;
        // The text is hashed into receipts, so how an editor ended its lines must not matter.
        let value = Input::default().read()?.replace("\r\n", "\n");
        let value = value.trim_matches('\n');
        let fact_id = history::put_fact(
            &stores,
            &self.entity,
            &self.key,
            value,
            self.source_receipt.as_deref(),
        )?;
        context.output.fields(&json!({"ok": true, "fact_id": fact_id, "entity": self.entity, "key": self.key, "store": stores.name()}))
    }
}

impl List {
    fn run(self, context: &Context) -> Result<(), Error> {
        let stores = self.store.find(&context.env)?;
        let mut facts = history::facts(&stores, &self.entity)?;
        if !self.all {
            facts = history::current(facts).into_values().collect();
        }
        let result = json!({"entity": self.entity, "store": stores.name(), "facts": canon_hash::to_value(&facts)?});
        context.output.result(&result, || {
            if facts.is_empty() {
                return View::default().line(format!(
                    "The {} has no facts about this entity.",
                    stores.name()
                ));
            }
            let rows = facts.into_iter().map(|fact| {
                [
                    fact.key,
                    fact.version.to_string(),
                    fact.stored_at,
                    fact.value,
                ]
            });
            View::default().table(["KEY", "VERSION", "STORED", "VALUE"], rows)
        })
    }
}

impl Delete {
    fn run(self, context: &Context) -> Result<(), Error> {
        let stores = self.store.find(&context.env)?;
        if stores.name() != "ledger" {
            let why = "a Crux daemon is configured, and this command cannot delete its facts";
            return Err(Error::invalid("not_supported", why)
                .with_fix("pass --ledger to delete the ledger's facts"));
        }
        // A misspelt name must not look like a success.
        let facts = history::facts(&stores, &self.entity)?;
        if !facts
            .iter()
            .any(|fact| self.key.as_ref().is_none_or(|key| *key == fact.key))
        {
            return Err(
                Error::not_found("fact_not_found", "the ledger has no such fact")
                    .with_fix("see `crux-jev fact list ENTITY`"),
            );
        }
        erase(
            context,
            Target::Facts(&self.entity, self.key.as_deref()),
            self.by,
            false,
        )
    }
}
