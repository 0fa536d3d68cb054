//! What an unknown program may do to the files that its arguments name.

use std::cell::LazyCell;

use crate::paths::{Access, Filter};
use crate::programs::Call;
use crate::shell::Shell;
use crate::text::{UNKNOWN, listed};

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
        "docker podman nerdctl docker-compose podman-compose kubectl oc k helm helmfile make just psql gh",
        "-f --file --filename",
    ),
    ("pip pip3 uv", "-r"),
    ("tsc", "-p --project"),
    ("ssh sftp ssh-copy-id ansible ansible-playbook age", "-i"),
    (
        "eslint pytest jest vite vitest webpack nginx gunicorn alembic yamllint supervisord",
        "-c",
    ),
    (
        "dotenv dotenv-cli dotenvx env-cmd foreman honcho",
        "-e -f --file",
    ),
    ("openssl", "-in -inkey -key -CAfile"),
];

/// Programs that read the files that they are given, unless an argument asks for a change.
const CHECKERS: &str = "yq tomlq xq jsonlint jsonschema check-jsonschema ajv xmllint yamllint markdownlint shellcheck hadolint actionlint
    prettier eslint stylelint mypy pyright pylint flake8 md5 py_compile iconv pygmentize glow cloc tokei gitleaks trufflehog ssh-add
    batcat bzcat xzcat zstdcat zless most pr expand look sdiff diff3 colordiff delta difft gron fx jless";
const CHANGES: &str = "-i -w --in-place* --inplace --write* --fix* --update* --save* --apply* --unsafe-fixes --add-noqa";
const OUTPUT_OPTIONS: &str = "-o --out* --*-output --report* --log* --*-file --cache* --junit*";

/// Programs that use or make a key without showing it.
const KEY_USERS: &str = "ssh* mkdir touch kubectl oc k helm docker podman gcloud az aws gpg gpg2 git-crypt age sops keychain";

/// Any argument may be a file that the program writes, unless convention says that it is read.
pub(in crate::programs) fn note_files(shell: &mut Shell, call: &Call<'_>) {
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
    let sets = LazyCell::new(|| has(SETTERS));
    let names_input = |option: &str| {
        let is_own = listed(inputs, option);
        if listed(SETTINGS_OPTIONS, option) || (is_own && listed("dotenv dotenvx", call.program)) {
            !*sets
        } else {
            is_own || listed(INPUT_OPTIONS, option)
        }
    };
    let shows_operands = !listed(KEY_USERS, call.program);
    let mut previous = "";
    for arg in call.args {
        let before = std::mem::replace(&mut previous, arg);
        let (option, path) = match arg.split_once('=') {
            Some(pair) if arg.starts_with('-') => pair,
            _ if before.starts_with('-') && !before.contains('=') => (before, &**arg),
            _ => ("", &**arg),
        };
        if path.starts_with('-') || path.contains('\n') || path.contains("://") {
            may_write(shell, arg);
            continue;
        }
        let is_input = !option.is_empty() && names_input(option);
        if is_input || (checks && !listed(OUTPUT_OPTIONS, option)) {
            shell.touch(path, Access::Read, false);
        } else {
            may_write(shell, arg);
        }
        let is_operand = option.is_empty() || (checks && !is_input);
        if is_operand && shows_operands {
            shell.note_read(path, false, &Filter::default());
        }
    }
}

/// Notes a write of each path that `arg` may be or hold, as in `-oFILE` or `--out=FILE`.
pub(in crate::programs) fn may_write(shell: &mut Shell, arg: &str) {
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
