//! What a Behavior would do to the machine: the shell commands it runs and the files it touches.

mod commands;
mod files;
mod paths;

use std::borrow::Cow;

use canon_hash::{Map, Value, json};
use serde::{Deserialize, Serialize};
use shell_guard::{Access, Analysis, Context, Touch};

pub(crate) use commands::CommandFilter;
pub(crate) use paths::ProtectedPaths;

use crate::behavior::{is_truncated, text};
use crate::text::label;
use crate::{Behavior, BehaviorKind};

const SHELLS: [&str; 9] = [
    "sh", "bash", "zsh", "dash", "ash", "ksh", "fish", "shell", "posix",
];
/// The arguments with which hosts move one command to another folder.
const FOLDER_ARGS: [&str; 5] = [
    "workdir",
    "cwd",
    "working_directory",
    "directory",
    "dir_path",
];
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

/// Everything that the Behavior would run and touch, or why that cannot be told.
pub(crate) fn analyze(
    behavior: &Behavior,
    surroundings: &Surroundings,
) -> Result<Analysis, String> {
    let context = surroundings.context(behavior);
    let patch = files::patch(behavior);
    let mut analysis = match (patch, shell_command(behavior)?) {
        (None, Some(command)) => {
            analyze_command(&command, behavior.args(), surroundings, &context)?
        }
        _ => Analysis::default(),
    };
    analysis.touches.extend(
        patch
            .into_iter()
            .flat_map(|patch| files::patched(patch, &context)),
    );
    analysis.touches.extend(files::touched(behavior, &context)?);
    Ok(analysis)
}

fn analyze_command(
    command: &str,
    args: Option<&Map>,
    surroundings: &Surroundings,
    context: &Context<'_>,
) -> Result<Analysis, String> {
    if is_truncated(command) {
        return Err("the client cut the command short".to_owned());
    }
    // A preamble tells the analysis what the command's environment would. It stays on the first
    // line, so that line numbers in errors hold.
    let mut script = String::new();
    for (name, place) in surroundings.variables() {
        script.extend(
            place
                .filter(|_| command.contains(name))
                .map(|place| format!("export {name}={}; ", quote(place))),
        );
    }
    let folder = FOLDER_ARGS.iter().find_map(|name| text(args?.get(*name)));
    let folder = folder.map(|folder| Touch::file(folder, Access::Read, context).path);
    script.extend(
        folder
            .as_deref()
            .map(|folder| format!("cd {} || exit; ", quote(folder))),
    );
    script.push_str(command);
    let mut analysis =
        shell_guard::analyze(&script, context).map_err(|error| label(&error.to_string()))?;
    // Codex also takes a patch through its shell tool.
    if analysis
        .commands
        .iter()
        .any(|it| files::PATCH_TOOLS.contains(&it.program.as_str()))
    {
        // The patch applies in the first folder, or in any that `cd` leads to from there.
        let moves = analysis.commands.iter().filter(|it| it.program == "cd");
        let moves: Vec<String> = moves.filter_map(|it| it.args.last()?.clone()).collect();
        let mut moves = moves.iter();
        let mut cwd = folder.or(context.cwd.map(str::to_owned));
        for _ in 0..MAX_PATCH_FOLDERS {
            let context = Context {
                cwd: cwd.as_deref(),
                ..*context
            };
            analysis.touches.extend(files::patched(command, &context));
            let Some(next) = moves.next() else {
                return Ok(analysis);
            };
            cwd = Some(Touch::file(next, Access::Read, &context).path);
        }
        return Err("a patch comes with too many changes of folder".to_owned());
    }
    Ok(analysis)
}

fn shell_command(behavior: &Behavior) -> Result<Option<Cow<'_, str>>, &'static str> {
    if behavior.kind() == BehaviorKind::CodeExec {
        let runtime = text(behavior.payload().get("runtime")).unwrap_or_default();
        let program = runtime
            .rsplit(['/', '\\'])
            .next()
            .and_then(|it| it.split([' ', ':', '.']).next());
        if !SHELLS
            .iter()
            .any(|shell| program.is_some_and(|program| shell.eq_ignore_ascii_case(program)))
        {
            return Ok(None);
        }
        let source = behavior.payload().get("source").and_then(Value::as_str);
        return source
            .map(|source| Some(source.into()))
            .ok_or("a shell `CODE_EXEC` has no `source`");
    }
    const ILL_TYPED: &str = "`args.command` is neither a string nor a list of strings";
    match behavior.args().and_then(|args| args.get("command")) {
        None | Some(Value::Null) => Ok(None),
        // Read as POSIX shell, its paths would lose their backslashes.
        Some(Value::String(command))
            if behavior.tool() == Some("PowerShell") && !is_truncated(command) =>
        {
            Ok(Some(format!("pwsh -c {}", quote(command)).into()))
        }
        Some(Value::String(command)) => Ok(Some(command.into())),
        Some(Value::Array(argv)) => {
            let words = argv
                .iter()
                .map(|word| word.as_str().ok_or(ILL_TYPED))
                .collect::<Result<Vec<_>, _>>()?;
            Ok(Some(match words.as_slice() {
                // Some tools hand a lone word to a shell.
                [script] => (*script).into(),
                words => words
                    .iter()
                    .map(|word| quote(word))
                    .collect::<Vec<_>>()
                    .join(" ")
                    .into(),
            }))
        }
        Some(_) => Err(ILL_TYPED),
    }
}

fn quote(word: &str) -> String {
    format!("'{}'", word.replace('\'', r"'\''"))
}

/// Evidence of the dangers in an analysis, if it has any.
pub(crate) fn dangers(analysis: &Analysis) -> Option<Value> {
    let describe = |danger: &shell_guard::Danger| json!({"id": danger.id, "category": danger.category.as_str(), "command": &danger.command, "why": danger.why, "safer": danger.safer});
    listed("dangers", analysis.dangers.iter().map(describe))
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
