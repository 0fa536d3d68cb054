//! Git, and the other version-control tools.

use super::rules::Table;
use super::{Call, may_write};
use crate::danger::{
    self, GIT_CLEAN, GIT_DELETE_REF, GIT_DISCARD, GIT_FORCE_PUSH, GIT_HISTORY, GIT_REMOVE_ALL,
    GIT_RESET_BRANCH, GIT_REWRITE_MAIN, Harm,
};
use crate::invocation::global_options;
use crate::options::Options;
use crate::paths::zones::SOURCE_FILES;
use crate::paths::{Access, Filter, anchored, file_name, hidden_match};
use crate::shell::Shell;
use crate::text::{is_known, listed};

pub(super) const RULES: Table = &[
    (
        GIT_DISCARD,
        "hg revert --all|-a|--no-backup|-C
         hg update|up --clean|-C
         svn revert -R|--recursive",
    ),
    (GIT_CLEAN, "hg purge !--print|-p"),
    (
        GIT_HISTORY,
        "hg strip
         bfg --delete-*|--strip-*|--replace-text",
    ),
];

/// Subcommands that neither change nor show the files that they name.
const LISTERS: &str = "branch check-attr check-ignore describe fetch ls-files ls-tree merge pull push rebase reflog remote reset
    rev-list rev-parse shortlog status switch tag";

/// Subcommands that show or store the contents of the files that they name.
const READERS: &str = "add annotate archive blame cat-file commit diff diff-files diff-index diff-tree format-patch log show whatchanged";

/// Pathspecs that leave files out.
const EXCLUSIONS: &str = ":!* :^* :(exclude*";

const PATCH_OPTIONS: &str = "-p -u --patch -U --unified -L --word-diff --cc --patch-with-stat";
const SUMMARY_OPTIONS: &str =
    "--stat --numstat --shortstat --name-only --name-status --quiet --no-patch";

/// Besides source files, what `git checkout NAME` is taken to mean as a path, not a branch.
const FILE_NAMES: &str = "src lib *.txt *.json *.toml *.yml *.yaml *.xml *.html *.css *.scss *.vue *.sql *.lock .* */ /* :/*";

pub(super) fn run(shell: &mut Shell, call: &Call<'_>) -> Option<String> {
    if let Some(subcommand) = call.program.strip_prefix("git-") {
        return Some(subcommand_run(shell, subcommand, call));
    }
    (call.program == "git").then_some(())?;
    let (globals, rest) = Options::leading(call.args, global_options("git").0);
    let Some((subcommand, args)) = rest.split_first() else {
        return Some(call.opaque_output());
    };
    Some(shell.in_child(|shell| {
        for folder in globals.values("-C --work-tree") {
            shell.change_directory(folder);
        }
        for (key, value) in globals
            .values("-c")
            .filter_map(|setting| setting.split_once('='))
        {
            setting(
                shell,
                key,
                value,
                if key.strip_prefix("alias.") == Some(subcommand) {
                    args
                } else {
                    &[]
                },
            );
        }
        subcommand_run(shell, &subcommand.to_lowercase(), &Call { args, ..*call })
    }))
}

/// Judges a setting that git would run as a command.
fn setting(shell: &mut Shell, key: &str, value: &str, args: &[String]) {
    let key = key.to_lowercase();
    if key == "clean.requireforce" && value != "true" {
        shell.report(GIT_CLEAN, "git clean");
    } else if key.starts_with("alias.") && !value.starts_with('!') {
        shell.eval_in_child("git alias", &format!("git {value} \"$@\""), args, "");
    } else if listed(
        "alias.* core.pager core.editor core.sshcommand core.fsmonitor sequence.editor diff.external",
        &key,
    ) {
        shell.eval_in_child("git config", value.trim_start_matches('!'), args, "");
    }
}

fn subcommand_run(shell: &mut Shell, subcommand: &str, call: &Call<'_>) -> String {
    let valued = match subcommand {
        "checkout" | "switch" | "worktree" => {
            "-b -B -c -C --force-create --orphan --conflict -U --unified --inter-hunk-context"
        }
        "restore" => "-s --source",
        "clean" => "-e --exclude",
        "push" => "-o --push-option --repo",
        "rebase" | "difftool" => "-x --exec --extcmd",
        "config" => "-f --file",
        "commit" | "tag" | "merge" | "stash" | "notes" => "-m --message -F",
        "grep" => "-e -f -A -B -C -m --max-depth",
        "log" | "show" | "diff" => "--output -L -S -G -n --grep --author",
        _ => "--output",
    };
    let options = Options::parse(call.args, valued);
    if call
        .args
        .first()
        .is_some_and(|first| first == "--help" || first == "-h")
    {
        return call.opaque_output();
    }
    if !is_known(subcommand) {
        shell.report(danger::UNKNOWN_PROGRAM, "git");
    } else if let Some((harm, command)) = loss(subcommand, &options) {
        shell.report(harm, command);
    }
    note_files(shell, subcommand, &options);
    match (subcommand, &*options.operands) {
        ("rev-parse", []) if options.has("--show-toplevel") => {
            return anchored(&shell.resolve("."));
        }
        ("config", [key, value] | ["set", key, value]) => setting(shell, key, value, &[]),
        ("bisect", ["run", ..]) => {
            _ = super::run(shell, call.args.get(1..).unwrap_or_default(), "")
        }
        ("submodule", ["foreach", ..]) => {
            let command = call
                .args
                .iter()
                .skip_while(|arg| *arg == "foreach" || arg.starts_with('-'));
            shell.eval_in_child(
                "git submodule foreach",
                &command.cloned().collect::<Vec<_>>().join(" "),
                &[],
                "",
            );
        }
        _ => {}
    }
    for code in options.values("-x --exec --extcmd") {
        shell.eval_in_child("git rebase --exec", code, &[], "");
    }
    call.opaque_output()
}

/// What the subcommand would lose, and the name to report it under.
fn loss(subcommand: &str, options: &Options<'_>) -> Option<(&'static Harm, &'static str)> {
    let has = |names| options.has(names);
    let previews = has("-n --dry-run") && !has("--no-dry-run");
    let forced = has("-f --force");
    let first = options.operands.first().copied().unwrap_or_default();
    let refspec = |sign| {
        options
            .operands
            .iter()
            .any(|operand| operand.len() > 1 && operand.starts_with(sign))
    };
    let removes_all = options
        .operands
        .iter()
        .any(|path| matches!(*path, "*" | "./*" | "." | "./" | ":/"));
    let in_bulk = removes_all
        || has("-r --pathspec-from-file")
        || options
            .operands
            .iter()
            .any(|path| !is_known(path) || path.contains(['*', '?', '[', ':']));
    let names_main = options.operands.iter().skip(1).any(|refspec| {
        let branch = refspec.rsplit([':', '+']).next().unwrap_or(refspec);
        listed("main master", branch.trim_start_matches("refs/heads/"))
    });
    // Without a start point, this is the usual way to make a topic branch in a script that may run twice.
    let resets_branch = |names, own_operands| {
        options.value(names).is_some_and(|branch| {
            options.operands.len() > own_operands || listed("main master", branch)
        })
    };
    Some(match subcommand {
        "reset" if has("--hard") => (GIT_DISCARD, "git reset --hard"),
        "reset" if has("--merge") => (GIT_DISCARD, "git reset --merge"),
        "checkout" if forced => (GIT_DISCARD, "git checkout --force"),
        "checkout" if !has("-p --patch --ours --theirs") && checks_out_files(options) => {
            (GIT_DISCARD, "git checkout -- PATH")
        }
        "restore"
            if !has("-p --patch --ours --theirs")
                && (has("-W --worktree") || !has("-S --staged")) =>
        {
            (GIT_DISCARD, "git restore")
        }
        "switch" if forced || has("--discard-changes") => {
            (GIT_DISCARD, "git switch --discard-changes")
        }
        // Removing files by name loses no more than `rm` does.
        "rm" if forced && in_bulk && !previews && !has("--cached") => {
            (GIT_DISCARD, "git rm --force")
        }
        "rm" if removes_all && !previews && !has("--cached") => (GIT_REMOVE_ALL, "git rm"),
        "checkout" if resets_branch("-B", 0) => (GIT_RESET_BRANCH, "git checkout -B"),
        "switch" if resets_branch("-C --force-create", 0) => (GIT_RESET_BRANCH, "git switch -C"),
        "worktree" if resets_branch("-B", 2) => (GIT_RESET_BRANCH, "git worktree add -B"),
        "checkout-index" if forced && !has("--prefix") => {
            (GIT_DISCARD, "git checkout-index --force")
        }
        "read-tree" if has("--reset") && has("-u") => (GIT_DISCARD, "git read-tree --reset"),
        "worktree" if first == "remove" && forced => (GIT_DISCARD, "git worktree remove --force"),
        "submodule" if first == "deinit" && forced => (GIT_DISCARD, "git submodule deinit --force"),
        "clean" if forced && !previews => (GIT_CLEAN, "git clean"),
        "push" if previews => return None,
        "push" if forced || (refspec('+') && !has("--force-with-lease")) => {
            (GIT_FORCE_PUSH, "git push --force")
        }
        "push" if has("--mirror") => (GIT_FORCE_PUSH, "git push --mirror"),
        "push" if has("-d --delete --prune") || refspec(':') => {
            (GIT_DELETE_REF, "git push --delete")
        }
        "push" if has("--force-with-lease") && names_main => {
            (GIT_REWRITE_MAIN, "git push --force-with-lease")
        }
        "branch" if has("-D") || (has("-d --delete") && forced) => {
            (GIT_DELETE_REF, "git branch -D")
        }
        "branch" if forced || (has("-M -C") && options.operands.len() > 1) => {
            (GIT_DELETE_REF, "git branch --force")
        }
        "stash" if first == "drop" => (GIT_DELETE_REF, "git stash drop"),
        "stash" if first == "clear" => (GIT_DELETE_REF, "git stash clear"),
        "update-ref" if has("-d --delete") => (GIT_DELETE_REF, "git update-ref -d"),
        "reflog" if first == "expire" && keeps_recent_entries(options) => return None,
        "reflog" if matches!(first, "expire" | "delete" | "drop") && !previews => {
            (GIT_HISTORY, "git reflog expire")
        }
        "gc" if matches!(options.value("--prune"), Some("now" | "all")) => {
            (GIT_HISTORY, "git gc --prune=now")
        }
        "prune" if !previews => (GIT_HISTORY, "git prune"),
        "filter-branch" => (GIT_HISTORY, "git filter-branch"),
        "filter-repo" if !has("--analyze --dry-run") => (GIT_HISTORY, "git filter-repo"),
        _ => return None,
    })
}

/// Whether `git reflog expire` is given only ages of a month or more, as git's own are.
fn keeps_recent_entries(options: &Options<'_>) -> bool {
    let mut ages = options.values("--expire --expire-unreachable").peekable();
    ages.peek().is_some()
        && ages.all(|age| {
            age.split_once(".day")
                .is_some_and(|(days, _)| days.parse().is_ok_and(|days: u32| days >= 30))
        })
}

fn checks_out_files(options: &Options<'_>) -> bool {
    let is_file = |name: &&str| {
        listed(SOURCE_FILES, name)
            || listed(FILE_NAMES, name)
            || listed("Makefile Dockerfile", file_name(name))
            || name.contains('*')
    };
    let names_files = match options.separator {
        Some(before) => options.operands.len() > before,
        None => options.operands.len() > 1 || options.operands.iter().any(is_file),
    };
    (names_files && !options.has("-b -B --orphan")) || options.has("--pathspec-from-file")
}

fn note_files(shell: &mut Shell, subcommand: &str, options: &Options<'_>) {
    if subcommand == "grep" {
        return grep(shell, options);
    }
    let only_gets = subcommand == "config"
        && (options.is_given("-l --list --get --get-all --get-regexp")
            || matches!(*options.operands, ["get" | "list", ..]));
    for file in options.values("--output -f --file") {
        let access = if only_gets || subcommand == "commit" {
            Access::Read
        } else {
            Access::Write
        };
        shell.touch(file, access, false);
    }
    for operand in &options.operands {
        let path = operand.trim_start_matches(":/");
        match subcommand {
            "checkout" if !checks_out_files(options) => {}
            "restore" if options.has("-S --staged") && !options.has("-W --worktree") => {}
            "rm" if options.has("--cached") => {}
            "checkout" | "restore" => _ = shell.touch(path, Access::Write, true),
            "mv" if options.operands.last() == Some(operand) => {
                _ = shell.touch(path, Access::Write, false)
            }
            "clean" if options.has("-n --dry-run") => {}
            "rm" | "mv" | "clean" => _ = shell.touch(path, Access::Delete, true),
            _ if listed(READERS, subcommand) && shows_contents(subcommand, options) => {
                read(shell, operand)
            }
            _ if listed(READERS, subcommand) || listed(LISTERS, subcommand) => {}
            _ => may_write(shell, path),
        }
    }
    for range in options.values("-L").filter(|range| range.contains(':')) {
        read(shell, range);
    }
}

fn shows_contents(subcommand: &str, options: &Options<'_>) -> bool {
    match subcommand {
        _ if options.is_given(PATCH_OPTIONS) => true,
        "log" | "whatchanged" => false,
        "cat-file" => !options.has("-e -t -s"),
        // No option keeps `git show REV:PATH` from printing the file.
        "show" if options.operands.iter().any(|it| it.contains(':')) => true,
        _ => !options.is_given(SUMMARY_OPTIONS),
    }
}

/// Reads a path, a pathspec or `REV:PATH`.
fn read(shell: &mut Shell, operand: &str) {
    if listed(EXCLUSIONS, operand) {
        return;
    }
    shell.read(operand, false);
    if let Some((_, path)) = operand.rsplit_once(':') {
        let path = path
            .rsplit(')')
            .next()
            .unwrap_or(path)
            .trim_start_matches('/');
        shell.read(path, false);
        // It is relative to the top of the repository.
        shell.read(&anchored(path), false);
    } else if let Some(hidden) = hidden_match(file_name(operand)) {
        shell.read(hidden, false);
    }
}

/// Hidden files of secrets are as a rule not tracked, so only a search beyond the index opens them.
fn grep(shell: &mut Shell, options: &Options<'_>) {
    let mut filter = Filter::default();
    if !options.has("--no-index --untracked") {
        filter.skip_hidden();
    }
    let patterns = usize::from(!options.has("-e -f"));
    let operands = options
        .operands
        .iter()
        .skip(patterns)
        .filter(|it| !listed(EXCLUSIONS, it));
    let (globs, mut paths): (Vec<&str>, Vec<&str>) = operands.partition(|it| it.starts_with('*'));
    // A word before `--` may be a revision.
    let revisions = if let Some(before) = options.separator {
        before.saturating_sub(patterns)
    } else {
        paths
            .iter()
            .take_while(|it| listed("HEAD* main master origin/*", it))
            .count()
    };
    paths.drain(..revisions.min(paths.len()));
    for path in &paths {
        shell.search(path.rsplit(':').next().unwrap_or(path), &filter);
    }
    if paths.is_empty() || !globs.is_empty() {
        globs.iter().for_each(|glob| filter.include(glob));
        shell.search(".", &filter);
    }
}
