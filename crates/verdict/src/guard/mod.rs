//! What a Behavior would do to the machine: the commands and queries that it runs, and the files
//! that it touches.

mod call;
mod commands;
mod files;
mod patch;
mod paths;
mod python;
mod scripts;

use std::collections::HashSet;

use canon_hash::{Map, Value, json};
use serde::{Deserialize, Serialize};
use shell_guard::{Access, Analysis, Category, Context, Danger, Level, Touch};

use call::Call;
pub(crate) use commands::CommandFilter;
pub(crate) use paths::ProtectedPaths;
pub(crate) use python::literal;
use scripts::{Reading, Script, quote};

use crate::behavior::{is_truncated, text};
use crate::policy::is_among;
use crate::text::label;
use crate::{Behavior, BehaviorKind, Outcome};

const MAX_PATCH_FOLDERS: usize = 8;
const MAX_LISTED: usize = 10;

/// Where things are on the machine that the agent acts on.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Surroundings {
    /// What `~` stands for.
    pub user_home: Option<String>,
    /// The crux-jev home: `$CRUX_JEV_HOME` in a policy's `paths`.
    pub home: Option<String>,
    /// The policy file: `$CRUX_JEV_POLICY` in a policy's `paths`.
    pub policy_path: Option<String>,
    /// The files that the policy includes. `$CRUX_JEV_POLICY` stands for these too.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub included_paths: Vec<String>,
}

impl Surroundings {
    /// Each variable that names a place of ours, with that place.
    fn variables(&self) -> [(&'static str, Option<&str>); 2] {
        [
            ("CRUX_JEV_HOME", self.home.as_deref()),
            ("CRUX_JEV_POLICY", self.policy_path.as_deref()),
        ]
    }

    fn context<'a>(&'a self, behavior: &'a Behavior) -> Context<'a> {
        Context {
            cwd: behavior.cwd(),
            home: self.user_home.as_deref(),
        }
    }
}

/// Arguments that a rule names, beyond those that the guards know. Each is a dotted path.
#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct NamedArgs {
    pub(crate) commands: Vec<String>,
    pub(crate) queries: Vec<String>,
    pub(crate) paths: Vec<String>,
}

/// Everything that the Behavior would run and touch, or why that cannot be told.
pub(crate) fn analyze(
    behavior: &Behavior,
    named: &NamedArgs,
    surroundings: &Surroundings,
) -> Result<Analysis, String> {
    let context = surroundings.context(behavior);
    let mut analysis = Analysis::default();
    let mut scripts = Vec::new();
    match (behavior.kind(), Call::of(behavior)) {
        (BehaviorKind::CodeExec, _) => scripts.extend(scripts::of_code(behavior)?),
        (BehaviorKind::CredentialAccess, _) => {
            let file = credential_file(behavior, &context);
            analysis
                .dangers
                .extend(file.iter().flat_map(|it| it.dangers(&context)));
            analysis.touches.extend(file);
        }
        (_, None) => {}
        (_, Some(call)) => {
            match patch::of(&call) {
                Some(patch) => patch::analyze(patch, &context, &mut analysis),
                None => scripts = scripts::of_call(&call, named)?,
            }
            files::analyze(&call, named, &context, &mut analysis)?;
        }
    }
    for script in &scripts {
        let found = analyze_script(script, surroundings, &context)?;
        analyze_patch(script, &found, &context, &mut analysis)?;
        analysis.dangers.extend(found.dangers);
        analysis.touches.extend(found.touches);
        analysis.commands.extend(found.commands);
    }
    Ok(analysis)
}

/// The names of a tool call's arguments that are run or stored exactly as they are written.
pub(crate) fn verbatim_args(behavior: &Behavior) -> HashSet<String> {
    let Some(call) = Call::of(behavior) else {
        return HashSet::new();
    };
    let writes_file = patch::of(&call).is_some() || files::writes_file(&call);
    let mut names = HashSet::new();
    for args in &call.groups {
        for (key, name, value) in args.iter() {
            if writes_file || scripts::is_run(&call, args, &name, value) {
                names.insert(args.wrapper.as_deref().unwrap_or(key).to_owned());
            }
        }
    }
    names
}

fn analyze_script(
    script: &Script,
    surroundings: &Surroundings,
    context: &Context<'_>,
) -> Result<Analysis, String> {
    let Script { text, reading, .. } = script;
    if is_truncated(text) && *reading != Reading::MaybeShell {
        return Err("the client cut the command short".to_owned());
    }
    // A preamble tells the analysis what the command's environment would. It stays on the first
    // line, so that line numbers in errors hold.
    let (mut preamble, mut settings) = (String::new(), String::new());
    for (name, place) in surroundings.variables() {
        if let Some(place) = place.filter(|_| text.contains(name)) {
            preamble += &format!("export {name}={}; ", quote(place));
            settings += &format!("$env:{name} = '{}'; ", place.replace('\'', "''"));
        }
    }
    let folder = script.folder(context);
    preamble.extend(folder.map(|folder| format!("cd {} || exit; ", quote(&folder))));
    let analyze = |command: &str| shell_guard::analyze(&format!("{preamble}{command}"), context);
    let analysis = match reading {
        Reading::Shell => analyze(text),
        Reading::PowerShell => {
            analyze(&format!("pwsh -c {}", quote(&format!("{settings} {text}"))))
        }
        Reading::MaybeShell => {
            let mut analysis = analyze(text).unwrap_or_default();
            // Text in another language often parses as a command that cannot be worked out.
            let is_known = |danger: &Danger| danger.category != Category::Unresolved;
            analysis.dangers.retain(is_known);
            Ok(analysis)
        }
        Reading::Query => shell_guard::analyze_query(text).map(|dangers| Analysis {
            dangers,
            ..Analysis::default()
        }),
    };
    analysis.map_err(|error| label(&error.to_string()))
}

/// Codex also takes a patch through its shell tool. The patch applies in the first folder, or in any
/// that `cd` leads to from there.
fn analyze_patch(
    script: &Script,
    found: &Analysis,
    context: &Context<'_>,
    analysis: &mut Analysis,
) -> Result<(), &'static str> {
    let commands = || found.commands.iter();
    if !commands().any(|it| patch::TOOLS.contains(&it.program.as_str())) {
        return Ok(());
    }
    let moves = commands().filter(|it| it.program == "cd");
    let mut moves = moves.filter_map(|it| it.args.last()?.as_deref());
    let mut cwd = script.folder(context).or(context.cwd.map(str::to_owned));
    for _ in 0..MAX_PATCH_FOLDERS {
        let context = Context {
            cwd: cwd.as_deref(),
            ..*context
        };
        patch::analyze(&script.text, &context, analysis);
        let Some(next) = moves.next() else {
            return Ok(());
        };
        cwd = Some(Touch::file(next, Access::Read, &context).path);
    }
    Err("a patch comes with too many changes of folder")
}

/// The file of a `CREDENTIAL_ACCESS`, which is how TapPass's hook reports `.env` and key files.
fn credential_file(behavior: &Behavior, context: &Context<'_>) -> Option<Touch> {
    let member = |name| text(behavior.payload().get(name));
    let path = member("secret_ref")?;
    let is_file =
        is_among("filesystem file fs", member("provider")?) || path.starts_with(['~', '.']);
    let access = match member("scope") {
        None | Some("read") => Access::Read,
        Some(_) => Access::Write,
    };
    is_file.then(|| Touch::file(path, access, context))
}

/// The outcome that the dangers in an analysis call for, with their evidence; `None` if there are
/// none. A danger that only needs asking about leads to `risky`, and any other to `action`.
pub(crate) fn dangers(
    analysis: &Analysis,
    action: Outcome,
    risky: Outcome,
) -> Option<(Outcome, Value)> {
    let outcome = |danger: &Danger| match danger.level {
        Level::Ask => risky,
        Level::Block => action,
    };
    let strongest = analysis.dangers.iter().map(outcome).max();
    let strongest = strongest.filter(|it| *it != Outcome::Allow)?;
    let deciding = analysis
        .dangers
        .iter()
        .filter(|it| outcome(it) == strongest);
    let describe = |danger: &Danger| json!({"id": danger.id, "category": danger.category.as_str(), "command": &danger.command, "why": danger.why, "safer": danger.safer});
    Some((strongest, listed("dangers", deciding.map(describe))?))
}

/// The first few distinct items under `name`, and a count of the rest; `None` if there are none.
fn listed(name: &str, items: impl Iterator<Item = Value>) -> Option<Value> {
    let (mut shown, mut omitted) = (Vec::new(), 0_u64);
    for item in items {
        if shown.len() == MAX_LISTED {
            omitted += 1;
        } else if !shown.contains(&item) {
            shown.push(item);
        }
    }
    (!shown.is_empty()).then(|| {
        Value::Object(Map::from([
            (name, shown.into()),
            ("omitted", omitted.into()),
        ]))
    })
}
