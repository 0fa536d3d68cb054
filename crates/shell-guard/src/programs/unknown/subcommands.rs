//! What an unknown program's first words say that it does.

use crate::danger;
use crate::invocation::global_options;
use crate::paths::file_name;
use crate::programs::{Call, frameworks, rules};
use crate::shell::Shell;
use crate::text::{fitting, listed};

/// Subcommands that say that something is lost.
const DESTRUCTIVE_VERBS: &str = "delete delete-* delete_* *-delete *:delete destroy destroy-* *:destroy purge purge-* purge_* *:purge
    drop *:drop terminate teardown wipe nuke deprovision decommission db-reset db_reset reset-db reset_db reset:db db-drop drop-db";

/// Programs whose operands are files, tests, packages, text or local state, whatever they say.
const TAKES_DATA: &str = "mkdir touch cd pytest py.test unittest jest vitest mocha rspec phpunit pest ctest tox nox playwright cypress
    go cargo rustc gcc g++ cc clang javac tsc eslint prettier ruff black mypy pip pip3 vi vim nvim nano emacs code open xdg-open
    tldr whatis apropos whereis locate info pydoc perldoc ri say figlet cowsay logger notify-send ast-grep sg semgrep fzf
    simctl rush pm2";

/// Subcommands after which the words are names or text.
const DATA_FOLLOWS: &str =
    "test tests t spec search grep find query help explain install i add create new init generate g
    make:* get list ls show view describe info build commit checkout can-i set echo print say ask
    *:make *:generate *:create makemigrations start* deploy serve invoke diff tail read output history status restart";

/// Programs in which a word such as `purge-worker` is always a name.
const ONE_WORD_VERBS: &str =
    "gh glab helm docker podman docker-compose podman-compose systemctl journalctl tmux";

/// Development tools, and their subcommands under which nothing of worth is deleted.
const LOCAL_TOOLS: &str = "npm pnpm yarn uv poetry pdm composer docker podman docker-compose";
const LOCAL_STATE: &str = "cache config logs";

/// Programs that take several tasks in a row.
const TASK_RUNNERS: &str = "make rake rails mix gradle gradlew mvn mvnw just";

/// Options that take no value in nearly every program.
const SWITCHES: &str = "-y --yes -f --force -q --quiet -v --verbose --debug --json --no-* --";

/// How many words are searched for a subcommand.
const DEEPEST_SUBCOMMAND: usize = 6;

/// Looks among the first words for a tool that this program launches, a task that resets a
/// database, or a verb such as `delete`.
pub(super) fn judge(shell: &mut Shell, call: &Call<'_>) {
    if listed(TAKES_DATA, call.program) {
        return;
    }
    let (valued, _) = global_options(call.program);
    let runs_tasks = listed(TASK_RUNNERS, call.program);
    // A deleted pod or job is made again.
    let restarts = listed("kubectl oc k", call.program)
        && call
            .args
            .iter()
            .any(|arg| listed("po pod pods pod/* pods/* job jobs job/* logs", arg));
    // `test` is the script of `bun test`.
    let mut seeks_verb = !restarts && call.program != "test";
    let (mut verb, mut words, mut previous) = (None, 0, "");
    for (at, arg) in call.args.iter().enumerate() {
        let option = std::mem::replace(&mut previous, arg);
        if arg.starts_with('-')
            || arg.contains([' ', '\n'])
            || (option.starts_with('-')
                && (listed(valued, option) || listed(rules::FREE_TEXT, option)))
        {
            continue;
        }
        let rest = call.args.get(at + 1..).unwrap_or_default();
        if let Some(task) = frameworks::resetting_task(arg).filter(|_| !rules::only_previews(call))
        {
            return shell.report(danger::DATABASE, task);
        } else if rules::judge_launched(shell, tool_name(arg), rest) {
            return;
        }
        let may_be_value =
            option.starts_with('-') && !option.contains('=') && !listed(SWITCHES, option);
        // After an unknown option, only `delete NAME` is plain enough to count.
        let is_command = !may_be_value
            || (listed("delete destroy purge", arg)
                && rest.first().is_some_and(|it| !it.starts_with('-')));
        let is_name = arg.contains(['/', '.', '='])
            || arg.ends_with("-cache")
            || (arg.contains(['-', '_']) && listed(ONE_WORD_VERBS, call.program));
        if seeks_verb && is_command && !is_name {
            verb = verb.or(fitting(DESTRUCTIVE_VERBS, arg));
        }
        if may_be_value {
            continue;
        }
        words += 1;
        let is_local = listed(LOCAL_STATE, arg) && listed(LOCAL_TOOLS, call.program);
        let data_follows = listed(DATA_FOLLOWS, arg);
        seeks_verb = seeks_verb && !(is_local || data_follows || listed(TAKES_DATA, arg));
        if words == DEEPEST_SUBCOMMAND || (data_follows && !runs_tasks) {
            break;
        }
    }
    if let Some(verb) = verb.filter(|_| !rules::covers(call) && !rules::only_previews(call)) {
        shell.report(danger::DESTRUCTIVE_VERB, &format!("the subcommand {verb}"));
    }
}

/// The tool that `npm:prisma@6`, `bin/rails` or `node_modules/knex/bin/cli.js` stands for.
pub(in crate::programs) fn tool_name(arg: &str) -> &str {
    let name = match arg.rsplit_once("node_modules/") {
        Some((_, inside)) if !inside.starts_with(".bin/") => {
            inside.split('/').next().unwrap_or(inside)
        }
        _ => file_name(arg.trim_start_matches("npm:")),
    };
    name.split('@').next().unwrap_or(name)
}
