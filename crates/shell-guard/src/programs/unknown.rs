//! Programs without a family of their own, judged by the conventions that most programs follow.

use super::{Call, frameworks, rules};
use crate::danger;
use crate::invocation::global_options;
use crate::paths::{Access, file_name};
use crate::shell::Shell;
use crate::text::{UNKNOWN, fits, listed};

const OFTEN_WRAPPED: &str = "sudo sh bash rm git kubectl terraform aws psql crux-jev";

/// Tools, and subcommands of any tool, that print shell code to set up the environment.
const SET_UP_TOOLS: &str =
    "ssh-agent dircolors gpg-agent keychain lesspipe dbus-launch register-python-argcomplete";
const SET_UP_WORDS: &str = "init *-init shellenv env *-env hook shell shell.* shell-hook activate completion* --completion* --bash --zsh";

/// Subcommands that say that something is lost.
const DESTRUCTIVE_VERBS: &str = "delete delete-* delete_* *-delete *:delete destroy destroy-* *:destroy purge purge-* purge_* *:purge
    drop *:drop terminate teardown wipe nuke deprovision decommission db-reset db_reset reset-db reset_db reset:db db-drop drop-db";

/// Programs whose operands are files, tests, packages or text, whatever they say.
const TAKES_DATA: &str = "mkdir touch cd pytest py.test unittest jest vitest mocha rspec phpunit pest ctest tox nox playwright cypress
    go cargo rustc gcc g++ cc clang javac tsc eslint prettier ruff black mypy pip pip3 vi vim nvim nano emacs code open xdg-open
    tldr whatis apropos whereis locate info pydoc perldoc ri say figlet cowsay logger notify-send ast-grep sg semgrep fzf";

/// Subcommands after which the words are names or text.
const DATA_FOLLOWS: &str =
    "test tests t spec search grep find query help explain install i add create new init generate g
    make:* get list ls show view describe info build commit checkout can-i set echo print say ask
    *:make *:generate *:create makemigrations start* deploy serve invoke diff tail";

/// Development tools, and their subcommands under which nothing of worth is deleted.
const LOCAL_TOOLS: &str = "npm pnpm yarn uv poetry pdm composer docker podman docker-compose pm2";
const LOCAL_STATE: &str = "cache config logs";

/// Programs that take several tasks in a row.
const TASK_RUNNERS: &str = "make rake rails mix gradle gradlew mvn mvnw just";

/// Options that take no value in nearly every program.
const SWITCHES: &str = "-y --yes -f --force -q --quiet -v --verbose --debug --json --no-* --";

/// How many words are searched for a subcommand.
const DEEPEST_SUBCOMMAND: usize = 6;

/// Options whose value is a file that is only read.
const INPUT_OPTIONS: &str = "--env-file --envfile --dotenv --env-path --input --input-file --from-file --from-env-file --var-file -var-file
    --values --schema --schemafile --requirement --cert --cacert --key --key-file --keyfile --cert-file --identity --identity-file
    --private-key --credentials --credentials-file --secret-file --body-file --ignore-path --ignore-file --defaults-file";

/// Options whose value is a file of settings, and the subcommands that then change that file.
const SETTINGS_OPTIONS: &str = "--config --config-file --config-path --conf --configuration --kubeconfig --userconfig --mcp-config --tsconfig
    --settings --rcfile --policy";
const SETTERS: &str =
    "set set-* unset edit init save add remove login logout config configure encrypt decrypt";

/// Programs, and their further options of that kind.
const INPUTS: &[(&str, &str)] = &[
    (
        "docker podman nerdctl docker-compose podman-compose kubectl oc k helm helmfile make just psql",
        "-f --file --filename",
    ),
    ("pip pip3 uv", "-r"),
    ("tsc", "-p --project"),
    ("ssh sftp ssh-copy-id ansible ansible-playbook age", "-i"),
    (
        "eslint pytest jest vite vitest webpack nginx gunicorn alembic yamllint supervisord",
        "-c",
    ),
    ("dotenv dotenvx env-cmd foreman honcho", "-e -f --file"),
    ("openssl", "-in -inkey -key -CAfile"),
];

/// Programs that read the files that they are given, unless an argument asks for a change.
const CHECKERS: &str = "yq tomlq xq jsonlint jsonschema check-jsonschema ajv xmllint yamllint markdownlint shellcheck hadolint actionlint
    prettier eslint stylelint mypy pyright pylint flake8 py_compile iconv pygmentize glow cloc tokei gitleaks trufflehog ssh-add
    batcat bzcat xzcat zstdcat zless most pr expand look sdiff diff3 colordiff delta difft gron fx jless";
const CHANGES: &str = "-i -w --in-place* --inplace --write* --fix* --update* --save* --apply* --unsafe-fixes --add-noqa";
const OUTPUT_OPTIONS: &str = "-o --out* --*-output --report* --log* --*-file --cache* --junit*";

/// Programs that use or make a key without showing it.
const KEY_USERS: &str = "ssh* mkdir touch kubectl oc k helm docker podman gcloud az aws gpg gpg2 git-crypt age sops keychain";

/// Judges a call by its words, and notes the files that it names.
pub(super) fn run(shell: &mut Shell, call: &Call<'_>) -> String {
    judge_words(shell, call);
    note_files(shell, call);
    // Many tools run what follows `--`.
    if let Some(at) = call.args.iter().position(|arg| arg == "--")
        && let Some(command @ [program, _, ..]) = call.args.get(at + 1..)
        && listed(OFTEN_WRAPPED, file_name(program))
    {
        shell.in_child(|shell| super::run(shell, command, call.stdin));
    }
    let first = call.args.first().map_or("", String::as_str);
    match (call.program, call.args) {
        // Evaluating this is no worse than running the tool that printed it.
        _ if listed(SET_UP_TOOLS, call.program) || listed(SET_UP_WORDS, first) => {
            format!(": {}", call.opaque_output())
        }
        ("docker" | "podman", [_, flags @ ..])
            if listed("ps images", first)
                && !flags.iter().any(|flag| listed("-*f --filter*", flag)) =>
        {
            format!("{UNKNOWN}**")
        }
        _ => call.opaque_output(),
    }
}

/// Looks among the first words for a tool that this program launches, a task that resets a
/// database, or a verb such as `delete`.
fn judge_words(shell: &mut Shell, call: &Call<'_>) {
    if listed(TAKES_DATA, call.program) || rules::only_previews(call.program, call.args) {
        return;
    }
    let (valued, _) = global_options(call.program);
    let runs_tasks = listed(TASK_RUNNERS, call.program);
    // A deleted pod or job is made again. `test` is the script of `bun test`.
    let restarts = listed("kubectl oc k", call.program)
        && call
            .args
            .iter()
            .any(|arg| listed("po pod pods pod/* pods/* job jobs job/* logs", arg));
    let mut seeks_verb = !restarts && call.program != "test";
    let (mut verb, mut words, mut previous) = (None, 0, "");
    for (at, arg) in call.args.iter().enumerate() {
        let option = std::mem::replace(&mut previous, arg);
        if arg.starts_with('-')
            || arg.contains([' ', '\n'])
            || listed(valued, option)
            || listed(rules::FREE_TEXT, option)
        {
            continue;
        }
        let rest = call.args.get(at + 1..).unwrap_or_default();
        if let Some(task) = frameworks::resetting_task(arg) {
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
        if seeks_verb && is_command && !arg.contains(['/', '.', '=']) {
            let mut verbs = DESTRUCTIVE_VERBS.split_ascii_whitespace();
            verb = verb.or(verbs.find(|verb| fits(verb, arg)));
        }
        words += usize::from(!may_be_value);
        let is_local = listed(LOCAL_STATE, arg) && listed(LOCAL_TOOLS, call.program);
        seeks_verb &=
            may_be_value || !(is_local || listed(DATA_FOLLOWS, arg) || listed(TAKES_DATA, arg));
        if words == DEEPEST_SUBCOMMAND
            || (!runs_tasks && !may_be_value && listed(DATA_FOLLOWS, arg))
        {
            break;
        }
    }
    if let Some(verb) = verb.filter(|_| !rules::matches(shell, call)) {
        shell.report(danger::DESTRUCTIVE_VERB, &format!("the subcommand {verb}"));
    }
}

/// The tool that `npm:prisma@6`, `bin/rails` or `node_modules/knex/bin/cli.js` stands for.
pub(super) fn tool_name(arg: &str) -> &str {
    let name = match arg.rsplit_once("node_modules/") {
        Some((_, inside)) if !inside.starts_with(".bin/") => {
            inside.split('/').next().unwrap_or(inside)
        }
        _ => file_name(arg.trim_start_matches("npm:")),
    };
    name.split('@').next().unwrap_or(name)
}

/// Any argument may be a file that the program writes, unless convention says that it is read.
pub(super) fn note_files(shell: &mut Shell, call: &Call<'_>) {
    let has = |words| call.args.iter().any(|arg| listed(words, arg));
    let inputs = INPUTS
        .iter()
        .find(|(programs, _)| listed(programs, call.program));
    let inputs = inputs.map_or("", |(_, options)| options);
    let edits_in_place = listed("yq tomlq xq", call.program)
        && call
            .args
            .iter()
            .any(|arg| arg.starts_with('-') && !arg.starts_with("--") && arg.contains('i'));
    let asks_check = has("--check --validate --dry-run")
        || call
            .args
            .iter()
            .take(2)
            .any(|arg| listed("check validate lint verify", arg));
    let checks = (asks_check || listed(CHECKERS, call.program)) && !has(CHANGES) && !edits_in_place;
    let sets = has(SETTERS);
    let mut previous = "";
    for arg in call.args {
        let before = std::mem::replace(&mut previous, arg);
        let (option, path) = match arg.split_once('=') {
            Some(pair) if arg.starts_with('-') => pair,
            _ if before.starts_with('-') && !before.contains('=') => (before, &**arg),
            _ => ("", &**arg),
        };
        let is_settings = listed(SETTINGS_OPTIONS, option)
            || (listed(inputs, option) && listed("dotenv dotenvx", call.program));
        let is_input = if is_settings {
            !sets
        } else {
            listed(INPUT_OPTIONS, option) || listed(inputs, option)
        };
        if path.starts_with('-') || path.contains('\n') || path.contains("://") {
            may_write(shell, arg);
            continue;
        }
        if is_input || (checks && !listed(OUTPUT_OPTIONS, option)) {
            shell.touch(path, Access::Read, false);
        } else {
            may_write(shell, arg);
        }
        let is_operand = option.is_empty() || (checks && !is_input);
        if is_operand && !listed(KEY_USERS, call.program) {
            shell.read(path, false);
        }
    }
}

/// Notes a write of each path that `arg` may be or hold, as in `-oFILE` or `--out=FILE`.
pub(super) fn may_write(shell: &mut Shell, arg: &str) {
    if arg.contains('\n') || arg.contains("://") || arg == UNKNOWN {
        return;
    }
    let attached = arg
        .strip_prefix('-')
        .and_then(|option| option.get(1..))
        .filter(|rest| rest.contains(['/', '.']) && !arg.starts_with("--"));
    let whole = Some(arg).filter(|arg| !arg.starts_with('-'));
    for path in [whole, attached, arg.split_once('=').map(|(_, value)| value)]
        .into_iter()
        .flatten()
    {
        shell.touch(path, Access::Write, false);
    }
}
