//! Shells and other interpreters: where each one gets its code from.

use super::{Call, may_write, one_liners, rules, unknown};
use crate::danger;
use crate::options::Options;
use crate::paths::{Access, file_name};
use crate::shell::Shell;
use crate::text::{DOWNLOADED, UNKNOWN, derived_from, entry, listed};

const SHELLS: &str = "sh bash zsh dash ksh mksh ash fish csh tcsh";

/// Interpreters, the options that carry code, and their other options with values.
const INTERPRETERS: &[(&str, &str, &str)] = &[
    ("python pypy py", "-c", "-W -X"),
    (
        "node nodejs bun tsx ts-node",
        "-e --eval -p --print -pe",
        "-r --require --import --input-type --env-file",
    ),
    ("perl", "-e -E", "-I -M -m"),
    ("ruby", "-e", "-r -I"),
    ("php", "-r", "-d"),
    ("lua luajit rscript osascript", "-e", "-l"),
];

/// Scripts and modules that are tools with rules of their own.
const TOOLS: &str = "manage.py artisan console alembic flask celery awscli django";

pub(super) fn run(shell: &mut Shell, call: &Call<'_>) -> Option<String> {
    if let Some(name) = entry(SHELLS, call.program) {
        return Some(shell.in_child(|shell| {
            shell.start_process();
            run_shell(shell, name, call)
        }));
    }
    match (call.program, call.args) {
        ("awk" | "gawk" | "mawk", _) => return Some(awk(shell, call)),
        ("manage.py" | "django-admin" | "rails", [subcommand, .., code])
            if listed("shell runner", subcommand) =>
        {
            one_liners::judge(
                shell,
                if call.program == "rails" {
                    "ruby"
                } else {
                    "python"
                },
                code,
                "",
            );
        }
        ("vi" | "vim" | "nvim" | "ex", args) => {
            let commands = args
                .iter()
                .filter_map(|arg| arg.trim_start_matches(['+', ':']).strip_prefix('!'));
            commands.for_each(|code| _ = shell.eval_in_child(call.program, code, &[], ""));
        }
        ("at" | "batch", _) => return Some(shell.eval_in_child(call.program, call.stdin, &[], "")),
        ("deno", [subcommand, ..]) if subcommand == "run" && call.stdin.contains(DOWNLOADED) => {
            shell.report(danger::DOWNLOAD_RUN, "deno")
        }
        ("deno", [subcommand, .., code]) if subcommand == "eval" => {
            one_liners::judge(shell, "deno", code, call.stdin)
        }
        _ => {}
    }
    let unversioned = call
        .program
        .trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    INTERPRETERS.iter().find_map(|(names, code, valued)| {
        Some(interpret(
            shell,
            entry(names, unversioned)?,
            call,
            code,
            valued,
        ))
    })
}

fn run_shell(shell: &mut Shell, name: &str, call: &Call<'_>) -> String {
    // `+u` turns an option off. It is read as `-iu`, where `i` also cancels an earlier `-n`.
    let is_off = |arg: &str| {
        arg.strip_prefix('+')
            .is_some_and(|letters| letters.chars().all(char::is_alphabetic))
    };
    let args: Vec<String> = call
        .args
        .iter()
        .map(|arg| {
            if is_off(arg) {
                arg.replace('+', "-i")
            } else {
                arg.clone()
            }
        })
        .collect();
    let (options, operands) = Options::leading(&args, "-o -O --rcfile --init-file");
    if options.has("-n --version --help") && !options.has("-i") {
        return UNKNOWN.to_owned();
    }
    match operands {
        [code, rest @ ..] if options.has("-c --command") => shell.eval_in_child(
            &format!("{name} -c"),
            code,
            rest.get(1..).unwrap_or_default(),
            call.stdin,
        ),
        [script, rest @ ..] if !options.has("-s") => match shell.script_file(script, call.stdin) {
            Some(code) => shell.eval_in_child(name, &code, rest, ""),
            None => unknown::run(
                shell,
                &Call {
                    args: rest,
                    ..*call
                },
            ),
        },
        _ => shell.eval_in_child(name, call.stdin, operands, ""),
    }
}

/// Runs a file by its path, if the same command wrote it.
pub(super) fn run_file(shell: &mut Shell, path: &str, call: &Call<'_>) {
    let Some(code) = shell.script_file(path, "") else {
        return;
    };
    let shebang = code.lines().next().filter(|line| line.starts_with("#!"));
    if shebang.is_none_or(|line| line.split(['/', ' ']).any(|word| listed(SHELLS, word))) {
        shell.in_child(|shell| {
            shell.start_process();
            shell.eval_in_child("a new script", &code, call.args, call.stdin)
        });
    } else {
        one_liners::judge(shell, "a new script", &code, call.stdin);
    }
}

fn interpret(
    shell: &mut Shell,
    name: &'static str,
    call: &Call<'_>,
    code_options: &str,
    valued: &str,
) -> String {
    // Python leaves everything after `-m MODULE` to the module.
    let module = call
        .args
        .iter()
        .take_while(|arg| arg.starts_with('-'))
        .position(|arg| arg.starts_with("-m") && name.starts_with("py"));
    let module = module.and_then(|at| call.args.get(at..)?.split_first());
    let module: Option<Vec<String>> = module.map(|(option, rest)| {
        let attached = option.strip_prefix("-m").filter(|name| !name.is_empty());
        attached
            .map(str::to_owned)
            .into_iter()
            .chain(rest.iter().cloned())
            .collect()
    });
    let (options, operands) = match &module {
        Some(operands) => (Options::default(), &**operands),
        None => Options::leading(call.args, &format!("{code_options} {valued}")),
    };
    let inline: Vec<&str> = options.values(code_options).collect();
    let (code, args) = match operands {
        _ if !inline.is_empty() => (Some(inline.join("\n")), operands),
        [script, args @ ..] if listed(TOOLS, file_name(script)) || script.ends_with("crux-jev") => {
            let tool = match &**script {
                "awscli" => "aws",
                "django" => "django-admin",
                other => other,
            };
            return super::run(shell, &[&[tool.to_owned()], args].concat(), call.stdin);
        }
        [script, args @ ..] => (shell.known_content(script, call.stdin), args),
        [] => (Some(call.stdin.to_owned()), operands),
    };
    for path in options.values("--env-file") {
        shell.touch(path, Access::Read, false);
    }
    let Some(code) = code else {
        run_script(shell, operands, call.stdin);
        return call.opaque_output();
    };
    one_liners::judge(shell, name, &code, call.stdin);
    let filters_lines = listed("perl ruby", name) && options.has("-n -p") && !options.has("-i");
    let only_reads =
        filters_lines || (!args.is_empty() && one_liners::only_reads_arguments(&code, name));
    for arg in args {
        shell.read(arg, false);
        if !only_reads {
            may_write(shell, arg);
        }
    }
    call.opaque_output()
}

/// Judges a script or module on disk as the program that it is.
fn run_script(shell: &mut Shell, argv: &[String], stdin: &str) {
    let [script, args @ ..] = argv else { return };
    if script == "json.tool" {
        let mut files = Options::parse(args, "--indent").operands.into_iter();
        let content = files
            .next()
            .map_or_else(|| stdin.to_owned(), |path| shell.read(path, false));
        for path in files {
            shell.write("json.tool", path, &derived_from([&*content]), false);
        }
        return;
    }
    let program = unknown::tool_name(script);
    let call = Call {
        program,
        args,
        stdin,
    };
    rules::judge_launched(shell, program, args);
    unknown::run(shell, &call);
}

fn awk(shell: &mut Shell, call: &Call<'_>) -> String {
    let options = Options::parse(call.args, "-F -v -f -i");
    let mut operands = options.operands.iter();
    if !options.has("-f")
        && let Some(code) = operands.next()
    {
        if code.contains("system") && call.stdin.contains(DOWNLOADED) {
            shell.report(danger::DOWNLOAD_RUN, "awk");
        }
        one_liners::judge(shell, "awk", code, "");
    }
    let mut contents = vec![call.stdin.to_owned()];
    for path in operands {
        contents.push(shell.read(path, false));
        if options.has("-i") {
            may_write(shell, path);
        }
    }
    derived_from(contents.iter().map(String::as_str))
}
