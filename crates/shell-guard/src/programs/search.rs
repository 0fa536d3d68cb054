//! `grep` and its kin: which files a search opens.

use super::Call;
use super::readers::{concatenate, selection};
use crate::options::Options;
use crate::paths::{Access, Filter};
use crate::shell::Shell;
use crate::text::{UNKNOWN, derived_from, listed};

const COMMON: &str =
    "-e --regexp -f --file -m --max-count -A -B -C --after-context --before-context";
const GREP: &str = "--include --exclude --exclude-dir --exclude-from -d --directories -D --context";
const RIPGREP: &str = "-g --glob --iglob -t --type -T --type-not --type-add -r --replace -d --max-depth -j --threads -M
    --max-columns --max-filesize -E --encoding --color --colors --sort --sortr --context --ignore-file";
const SILVER_SEARCHER: &str = "-G --file-search-regex --ignore --ignore-dir --depth";

pub(super) fn run(shell: &mut Shell, call: &Call<'_>) -> Option<String> {
    let is_grep = listed("grep egrep fgrep zgrep rgrep ggrep ugrep", call.program);
    let valued = match call.program {
        _ if is_grep => GREP,
        "rg" => RIPGREP,
        "ag" | "ack" => SILVER_SEARCHER,
        _ => return None,
    };
    let options = Options::parse(call.args, &format!("{COMMON} {valued}"));
    if !is_grep
        && call
            .args
            .iter()
            .any(|arg| listed("--files --type-list --version --help", arg))
    {
        return Some(UNKNOWN.to_owned());
    }
    for path in options.values("-f --file").filter(|path| *path != "-") {
        shell.read(path, false);
    }
    let patterns = usize::from(!options.is_given("-e --regexp -f --file"));
    let paths = options.operands.get(patterns..).unwrap_or_default();
    let recursive = if is_grep {
        call.program == "rgrep"
            || options.has("-r -R --recursive --dereference-recursive")
            || options.value("-d --directories") == Some("recurse")
    } else {
        !paths.is_empty() || call.stdin.is_empty()
    };
    let content = if recursive {
        let filter = if is_grep {
            grep_filter(&options)
        } else {
            filter(call, &options)
        };
        let paths = if paths.is_empty() { &["."] } else { paths };
        let search = |path: &&str| match *path {
            "-" => concatenate(shell, &["-"], call.stdin),
            path => shell.search(path, &filter),
        };
        paths.iter().map(search).collect()
    } else if !paths.is_empty() && options.is_given("-q --quiet -l -L -c --count") {
        // The files are opened, but nothing in them is shown.
        paths
            .iter()
            .for_each(|path| _ = shell.touch(path, Access::Read, false));
        call.opaque_output()
    } else {
        concatenate(shell, paths, call.stdin)
    };
    Some(if options.has("-o --only-matching") {
        derived_from([&*content])
    } else {
        selection(content)
    })
}

fn grep_filter(options: &Options<'_>) -> Filter {
    let mut filter = Filter::default();
    let mut globs = options.named_values("--include --exclude").peekable();
    // If the first of these options is `--exclude`, grep also opens the files that none matches.
    if matches!(globs.peek(), Some(("--exclude", _))) {
        filter.include("*");
    }
    for (name, glob) in globs {
        match name {
            "--include" => filter.include(glob),
            _ => filter.exclude_files(glob),
        }
    }
    for glob in options.values("--exclude-dir") {
        filter.exclude_folders(glob.trim_end_matches('/'));
    }
    filter
}

fn filter(call: &Call<'_>, options: &Options<'_>) -> Filter {
    let mut filter = Filter::default();
    let unrestricted = |arg: &String| match arg.strip_prefix('-') {
        Some("-unrestricted") => 1,
        Some(letters) if !letters.starts_with('-') => letters.matches('u').count(),
        _ => 0,
    };
    let unrestricted: usize = call.args.iter().map(unrestricted).sum();
    let opens_hidden = match call.program {
        "rg" => unrestricted > 1 || options.has("--hidden -."),
        "ag" => unrestricted > 0 || options.has("--hidden"),
        _ => true,
    };
    if !opens_hidden {
        filter.skip_hidden();
    }
    for name in options.values("-t --type") {
        filter.file_type(if options.is_given("--type-add") {
            "all"
        } else {
            name
        });
    }
    for glob in options.values("-g --glob --iglob") {
        filter.glob(glob);
    }
    for glob in options.values("--ignore --ignore-dir") {
        filter.exclude_folders(glob);
    }
    filter
}
