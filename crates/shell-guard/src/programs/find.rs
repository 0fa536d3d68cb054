//! Programs that run a command on many files. What they find is written as a `**` pattern.

use super::{Call, owned};
use crate::options::Options;
use crate::paths::hidden_match;
use crate::shell::Shell;
use crate::text::{UNKNOWN, derived_from, is_known, listed};

/// Stands for files and folders that hold nothing.
const NO_LOSS: &str = "/tmp/empty";

pub(super) fn run(shell: &mut Shell, call: &Call<'_>) -> Option<String> {
    match call.program {
        "find" => Some(find(shell, call)),
        "fd" | "fdfind" => Some(fd(shell, call)),
        _ => None,
    }
}

/// The tests on one side of `-o`.
#[derive(Default)]
struct Filter<'a> {
    name: Option<&'a str>,
    empty: bool,
    pruned: bool,
}

fn find(shell: &mut Shell, call: &Call<'_>) -> String {
    let mut args = call
        .args
        .iter()
        .map(String::as_str)
        .skip_while(|arg| matches!(*arg, "-H" | "-L" | "-P" | "-E" | "-x" | "--"))
        .peekable();
    let mut roots: Vec<&str> =
        std::iter::from_fn(|| args.next_if(|arg| !arg.starts_with(['-', '(', '!']))).collect();
    if roots.is_empty() {
        roots.push(".");
    }
    let (mut earlier, mut current) = (Vec::new(), Filter::default());
    let (mut output, mut negated, mut groups, mut negated_group) =
        (String::new(), false, 0_usize, false);
    while let Some(arg) = args.next().filter(|_| shell.spend(0)) {
        let narrows = !negated && !negated_group;
        match arg {
            "(" => (groups, negated_group) = (groups + 1, negated_group || negated),
            ")" => {
                (groups, negated_group) = (groups.saturating_sub(1), negated_group && groups > 1)
            }
            "-name" | "-iname" => current.name = args.next().filter(|_| narrows).or(current.name),
            "-path" | "-ipath" => {
                current.name = current.name.or(args
                    .next()
                    .filter(|_| narrows)
                    .map(|path| path.trim_start_matches(['*', '/'])))
            }
            "-empty" => current.empty |= narrows,
            "-prune" => current.pruned = true,
            "-o" | "-or" | "," if current.pruned && groups == 0 => {
                (earlier, current) = Default::default()
            }
            "-o" | "-or" | "," => earlier.push(std::mem::take(&mut current)),
            "-fprint" | "-fprint0" | "-fprintf" | "-fls" => {
                shell.write("find", args.next().unwrap_or_default(), UNKNOWN, false)
            }
            "-delete" => {
                for path in found(shell, &roots, &earlier, &current) {
                    shell.delete("find -delete", &path, false);
                }
            }
            "-exec" | "-execdir" | "-ok" | "-okdir" => {
                let command: Vec<&str> = args
                    .by_ref()
                    .take_while(|word| !matches!(*word, ";" | "+"))
                    .collect();
                for path in found(shell, &roots, &earlier, &current) {
                    output += &run_on(shell, &owned(&command), "{}", &path);
                }
            }
            _ => {}
        }
        negated = matches!(arg, "!" | "-not");
    }
    if output.is_empty() {
        found(shell, &roots, &earlier, &current).join("\n") + "\n"
    } else {
        output
    }
}

fn found(
    shell: &mut Shell,
    roots: &[&str],
    earlier: &[Filter<'_>],
    current: &Filter<'_>,
) -> Vec<String> {
    let mut paths = Vec::new();
    for filter in earlier.iter().chain([current]) {
        for root in roots {
            let path = match filter.name {
                _ if filter.empty => NO_LOSS.to_owned(),
                Some(name) => format!("{root}/**/{name}"),
                None => format!("{root}/**"),
            };
            if !shell.spend(path.len() + 64) {
                return Vec::new();
            }
            paths.push(path);
            let hidden = filter.name.and_then(hidden_match).filter(|_| !filter.empty);
            paths.extend(hidden.map(|name| format!("{root}/**/{name}")));
        }
    }
    paths
}

fn fd(shell: &mut Shell, call: &Call<'_>) -> String {
    let mut sections = call.args.splitn(2, |arg| {
        matches!(&**arg, "-x" | "-X" | "--exec" | "--exec-batch")
    });
    let options = Options::parse(
        sections.next().unwrap_or_default(),
        "-e --extension -t --type -E --exclude -d --max-depth",
    );
    let root = options.operands.get(1).unwrap_or(&".");
    let name = match (options.value("-e --extension"), options.operands.first()) {
        (Some(extension), _) => format!("*.{extension}"),
        (None, Some(name)) if *name != "." => name.replace(['^', '$', '\\'], ""),
        _ => "*".to_owned(),
    };
    let mut paths = vec![format!("{root}/**/{name}")];
    if options.has("-H --hidden -u --unrestricted") {
        // The name is a regular expression, so `env` finds `.env`.
        let hidden = format!("{root}/**/.{}", name.trim_start_matches("*."));
        if paths.iter().any(|path| {
            let path = shell.resolve(path);
            !shell.places.is_disposable(&path)
        }) {
            paths.push(hidden);
        }
    }
    match sections.next() {
        Some(command) => run_with(shell, command, &paths),
        None => paths.join("\n") + "\n",
    }
}

/// Runs `command` with `placeholder` replaced by `item`.
fn run_on(shell: &mut Shell, command: &[String], placeholder: &str, item: &str) -> String {
    if !shell.spend_on(command, "") {
        return String::new();
    }
    let uses: usize = command
        .iter()
        .map(|word| word.matches(placeholder).count())
        .sum();
    if !shell.spend(uses.saturating_mul(item.len())) {
        return String::new();
    }
    let argv: Vec<String> = command
        .iter()
        .map(|word| word.replace(placeholder, item))
        .collect();
    shell.in_child(|shell| super::run(shell, &argv, ""))
}

/// Runs `command` once for each item, which goes where `{}` stands or else at the end.
fn run_with(shell: &mut Shell, command: &[String], items: &[String]) -> String {
    let mut command = command.to_vec();
    if !command.iter().any(|word| word.contains("{}")) {
        command.push("{}".to_owned());
    }
    items
        .iter()
        .map(|item| run_on(shell, &command, "{}", item))
        .collect()
}

/// The items of a list on standard input. An unknown list may name any number of files.
fn items(stdin: &str, by_line: bool) -> Vec<String> {
    let item = |item: &str| {
        if is_known(item) || item.contains("**") {
            item.trim_matches(['"', '\'']).to_owned()
        } else {
            derived_from([item]) + "**"
        }
    };
    let separates = |c: char| c == '\n' || c == '\0' || (!by_line && c.is_whitespace());
    stdin
        .split(separates)
        .filter(|item| !item.is_empty())
        .map(item)
        .collect()
}

/// Whether `command` ends as `bash -c` does, so that the next argument is code.
fn awaits_script(command: &[String]) -> bool {
    let is_shell = |word: &String| {
        listed(
            "sh bash zsh dash ksh ash fish",
            word.rsplit('/').next().unwrap_or(word),
        )
    };
    matches!(command, [before @ .., last]
        if last.starts_with('-') && last.ends_with('c') && before.iter().any(is_shell))
}

pub(super) fn xargs(shell: &mut Shell, call: &Call<'_>) -> String {
    let (options, command) = Options::leading(
        call.args,
        "-a --arg-file -d --delimiter -E -I -J -L -n --max-args -P --max-procs -s --max-chars",
    );
    let stdin = options
        .value("-a --arg-file")
        .map_or_else(|| call.stdin.to_owned(), |path| shell.read(path, false));
    let stdin = if stdin.is_empty() { UNKNOWN } else { &stdin };
    let placeholder = options
        .value("-I -J --replace")
        .or(options.has("-i --replace").then_some("{}"));
    match placeholder.filter(|placeholder| !placeholder.is_empty()) {
        _ if command.is_empty() => stdin.to_owned(),
        Some(placeholder) => items(stdin, true)
            .iter()
            .map(|item| run_on(shell, command, placeholder, item))
            .collect(),
        None if awaits_script(command) => run_with(shell, command, &items(stdin, true)),
        None => {
            let argv = [
                command,
                &items(stdin, options.has("-0 --null -d --delimiter")),
            ]
            .concat();
            shell.in_child(|shell| super::run(shell, &argv, ""))
        }
    }
}

pub(super) fn parallel(shell: &mut Shell, call: &Call<'_>) -> String {
    let (_, rest) = Options::leading(
        call.args,
        "-j --jobs -n -N -P -S --sshlogin -a --colsep --joblog --timeout --halt --delay
         --results --workdir --wd --tmpdir --retries --load --memfree --tagstring --env",
    );
    let mut sections = rest.split(|arg| arg.starts_with(":::"));
    let words = sections.next().unwrap_or_default();
    let command = words.join(" ");
    let mut inputs: Vec<String> = sections.flatten().cloned().collect();
    if inputs.is_empty() {
        inputs = items(call.stdin, true);
    }
    // `parallel` quotes each input, and with `-q` every word, so the words are also judged unsplit.
    if words.len() > 1 {
        run_with(shell, words, &inputs);
    }
    let code = if command.contains("{}") {
        command
    } else {
        command + " {}"
    };
    let command = owned(&["sh", "-c", &code]);
    inputs
        .iter()
        .map(|input| run_on(shell, &command, "{}", input))
        .collect()
}
