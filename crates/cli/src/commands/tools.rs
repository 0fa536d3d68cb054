//! `tools`: the definitions that MCP gates have recorded.

use std::collections::{BTreeMap, BTreeSet};

use canon_hash::json;
use diagnostic::Error;
use engine::tools::{self, Definition, KnownTool};
use home::{OpenHome, clock};

use crate::Context;
use crate::exit::Exit;
use crate::output::View;

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub(crate) enum Command {
    /// List the tools that MCP gates have seen, and show how any have changed
    #[command(after_help = "Example:\n  crux-jev tools list --changed")]
    List {
        /// Only those whose change has not been accepted
        #[arg(long)]
        changed: bool,
    },
    /// Accept a tool's changed definition, so that `PinTools` rules show it again
    #[command(after_help = "Example:\n  crux-jev tools accept r_1234")]
    Accept {
        /// The change's receipt id, from `tools list`
        id: String,
    },
}

impl Command {
    pub(crate) fn run(self, context: &Context) -> Result<Exit, Error> {
        let home = OpenHome::from_env(&context.env)?;
        match self {
            Self::List { changed } => {
                let mut tools = tools::list(&home)?;
                tools.retain(|tool| !changed || tool.changed.is_some());
                let result = BTreeMap::from([("tools", &tools)]);
                context.output.result(&result, || list(&tools))
            }
            Self::Accept { id } => {
                let it = tools::accept(&home, id.trim(), &super::operator(context))?;
                let id = it.accepted.receipt_id;
                let result = json!({"server": it.server, "tool": it.tool, "receipt_id": id});
                context.output.fields(&result)
            }
        }?;
        Ok(Exit::Success)
    }
}

fn list(tools: &[KnownTool]) -> View {
    if tools.is_empty() {
        return View::default().line("No tools.");
    }
    let rows = tools.iter().map(|it| {
        let (state, latest) = match &it.changed {
            Some(changed) => ("changed", changed),
            None => ("accepted", &it.accepted),
        };
        let since = clock::seconds(latest.recorded_at);
        [it.server.clone(), it.tool.clone(), state.into(), since]
    });
    let table = View::default().table(["SERVER", "TOOL", "STATE", "SINCE"], rows);
    tools.iter().fold(table, change)
}

/// The members that differ, as they were and as they are.
fn change(view: View, tool: &KnownTool) -> View {
    let Some(changed) = &tool.changed else {
        return view;
    };
    let mut view = (view.line("")).line(format!("{} of {} has changed:", tool.tool, tool.server));
    let members = |it: &Definition| it.definition.as_object().cloned().unwrap_or_default();
    let (old, new) = (members(&tool.accepted), members(changed));
    let names: BTreeSet<_> = old.keys().chain(new.keys()).collect();
    for name in names.into_iter().filter(|it| old.get(*it) != new.get(*it)) {
        for (sign, value) in [('-', old.get(name)), ('+', new.get(name))] {
            let line = value.map(|value| format!("{sign} {name}: {value}"));
            view = line.into_iter().fold(view, View::line);
        }
    }
    let id = &changed.receipt_id;
    view.line(format!("To accept it: crux-jev tools accept {id}"))
}
