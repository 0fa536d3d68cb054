use canon_hash::json;
use decide::history::{self, Entity, PastDecision};
use diagnostic::Error;

use super::decide::{StoreChoice, gist};
use crate::Context;
use crate::exit::Exit;
use crate::output::{View, plain};

#[derive(clap::Args)]
#[command(
    after_help = "These are unsigned facts; `verify --entity` checks one against its receipt.

Examples:
  crux-jev history
  crux-jev history agent:bot"
)]
pub(crate) struct Args {
    /// The entity that was decided about [default: list the entities]
    entity: Option<String>,
    #[command(flatten)]
    store: StoreChoice,
}

impl Args {
    pub(crate) fn run(self, context: &Context) -> Result<Exit, Error> {
        let stores = self.store.find(&context.env)?;
        let Some(entity) = &self.entity else {
            let entities = history::entities_in(&stores)?;
            let result =
                json!({"store": stores.name(), "entities": canon_hash::to_value(&entities)?});
            context.output.result(&result, || table(&entities))?;
            return Ok(Exit::Success);
        };
        let decisions = history::decisions(&stores, entity)?;
        let result = json!({"entity": entity, "store": stores.name(), "decisions": canon_hash::to_value(&decisions)?});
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

fn table(entities: &[Entity]) -> View {
    if entities.is_empty() {
        return View::default().line("The ledger has no decisions.");
    }
    let rows = entities.iter().map(|it| {
        let last = home::clock::seconds(it.last_decided_at);
        [it.name.clone(), it.decisions.to_string(), last]
    });
    View::default().table(["ENTITY", "DECISIONS", "LAST DECIDED"], rows)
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
