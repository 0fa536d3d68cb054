use canon_hash::json;
use decide::history::{self, PastDecision};
use diagnostic::Error;

use super::decide::{StoreChoice, gist};
use crate::Context;
use crate::exit::Exit;
use crate::output::{View, plain};

#[derive(clap::Args)]
#[command(
    after_help = "These are unsigned facts; `verify --entity` checks one against its receipt.

Example:
  crux-jev history agent:bot"
)]
pub(crate) struct Args {
    /// The entity that was decided about
    entity: String,
    #[command(flatten)]
    store: StoreChoice,
}

impl Args {
    pub(crate) fn run(self, context: &Context) -> Result<Exit, Error> {
        let stores = self.store.find(&context.env)?;
        let decisions = history::decisions(&stores, &self.entity)?;
        let result = json!({"entity": self.entity, "store": stores.name(), "decisions": canon_hash::to_value(&decisions)?});
        context
            .output
            .result(&result, || match decisions.as_slice() {
                [] => View::default().line(format!(
                    "The {} has no decisions about this entity.",
                    stores.name()
                )),
                decisions => decisions.iter().fold(View::default(), decision),
            })?;
        Ok(Exit::Success)
    }
}

fn decision(view: View, decision: &PastDecision) -> View {
    let rewritten = if decision.version > 1 {
        format!("  (version {})", decision.version)
    } else {
        String::new()
    };
    let view = view
        .line(format!(
            "{}  {}{rewritten}",
            decision.stored_at, decision.key
        ))
        .field(
            "  receipt_id",
            decision.receipt_id.as_deref().unwrap_or("none"),
        )
        .field("  model_version", plain(&decision.model_version));
    let answers = decision.answers.as_object().into_iter().flatten();
    answers
        .fold(view, |view, (id, answer)| {
            view.field(&format!("  {id}"), gist(answer))
        })
        .line("")
}
