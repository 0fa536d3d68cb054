use canon_hash::json;
use clap::builder::NonEmptyStringValueParser;
use decide::Stores;
use decide::replay::{self, Plan, Replayed};
use diagnostic::Error;

use super::decide::{JevChoice, StoreChoice};
use crate::Context;
use crate::exit::Exit;
use crate::input::probability;
use crate::output::{self, View, merge, plain};

#[derive(clap::Args)]
#[command(
    after_help = "Each request is checked against its signed receipt first; a mismatch is exit 4.

Examples:
  crux-jev replay --entity agent:bot decision:req_9f2c…
  crux-jev replay --entity agent:bot --all --model jev-preview"
)]
pub(crate) struct Args {
    /// The decision's key, as `history` lists it
    #[arg(required_unless_present = "all", conflicts_with_all = ["all", "dry_run"])]
    key: Option<String>,
    /// The entity that was decided about
    #[arg(long)]
    entity: String,
    /// Replay every stored request of the entity: one billed call each
    #[arg(long)]
    all: bool,
    /// With --all: check and count the requests, and call nothing
    #[arg(long)]
    dry_run: bool,
    /// Ask this model [default: the one first asked for]
    #[arg(long, value_parser = NonEmptyStringValueParser::new())]
    model: Option<String>,
    /// The probability from which a Noul counts as yes
    #[arg(long, default_value_t = 0.5, value_parser = probability)]
    threshold: f64,
    #[command(flatten)]
    jev: JevChoice,
    #[command(flatten)]
    store: StoreChoice,
}

impl Args {
    pub(crate) fn run(self, context: &Context) -> Result<Exit, Error> {
        let stores = self.store.find(&context.env)?;
        let Some(key) = &self.key else {
            return self.all(context, &stores);
        };
        let request = replay::one(&stores, &self.entity, key)?;
        let replayed = request.ask(
            &*self.jev.caller(&context.env)?,
            self.model.as_deref(),
            self.threshold,
        )?;
        let result = merge(
            json!({"replayed": true, "store": stores.name()}),
            canon_hash::to_value(&replayed)?,
        );
        context.output.result(&result, || {
            let models = [&replayed.old_model_version, &replayed.new_model_version]
                .map(|model| model.as_deref().unwrap_or("unknown"));
            table([&replayed], false)
                .line("")
                .field("model", models.join(" -> "))
        })?;
        Ok(Exit::Success)
    }

    fn all(&self, context: &Context, stores: &Stores) -> Result<Exit, Error> {
        let plan = replay::all(stores, &self.entity)?;
        let (replays, failure) = if self.dry_run {
            (Vec::new(), None)
        } else {
            self.ask_each(context, &plan)?
        };
        let count =
            |test: fn(&Replayed) -> bool| replays.iter().filter(|replay| test(replay)).count();
        let summary = json!({
            "store": stores.name(),
            "stored_requests": plan.requests.len(),
            "skipped": plan.skipped,
            "answered": replays.len(),
            "changed": count(|replay| replay.changed),
            "moved": count(|replay| replay.moved),
        });
        let outcome = failure
            .as_ref()
            .map_or(json!({"replayed": !self.dry_run}), |error| {
                output::failure_json("replayed", error)
            });
        let result = merge(
            merge(outcome, summary.clone()),
            json!({"replays": canon_hash::to_value(&replays)?}),
        );
        failure.iter().for_each(output::report);
        context.output.result(&result, || {
            let any_moved = replays.iter().any(|replay| replay.moved);
            if any_moved {
                table(&replays, true).line("")
            } else {
                View::default()
            }
            .members(&summary)
        })?;
        Ok(failure.map_or(Exit::Success, |error| error.kind().into()))
    }

    /// Stops at the first failure, and keeps the answers that were paid for.
    fn ask_each(
        &self,
        context: &Context,
        plan: &Plan,
    ) -> Result<(Vec<Replayed>, Option<Error>), Error> {
        let caller = self.jev.caller(&context.env)?;
        if !self.jev.offline_stub {
            output::note(format!("billed calls to make: {}", plan.requests.len()));
        }
        let bar = output::progress("replaying");
        bar.set_length(plan.requests.len() as u64);
        let mut replays = Vec::new();
        for request in bar.wrap_iter(plan.requests.iter()) {
            match request.ask(&*caller, self.model.as_deref(), self.threshold) {
                Ok(replayed) => replays.push(replayed),
                Err(error) => return Ok((replays, Some(error.at(request.key())))),
            }
        }
        Ok((replays, None))
    }
}

fn table<'a>(replays: impl IntoIterator<Item = &'a Replayed>, only_moved: bool) -> View {
    let rows = replays.into_iter().flat_map(|replay| {
        replay
            .questions
            .iter()
            .filter(move |question| question.moved || !only_moved)
            .map(|question| {
                [
                    replay.key.clone(),
                    question.question.clone(),
                    plain(&question.old),
                    plain(&question.new),
                    question
                        .delta
                        .map(|delta| format!("{delta:+.2}"))
                        .unwrap_or_default(),
                    if question.moved { "MOVED" } else { "same" }.into(),
                ]
            })
    });
    View::default().table(
        ["DECISION", "QUESTION", "OLD", "NEW", "DELTA", "VERDICT"],
        rows,
    )
}
