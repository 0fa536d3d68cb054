//! Programs that delete, copy, move and edit files.

use super::{Call, network};
use crate::danger;
use crate::options::Options;
use crate::paths::{Access, Filter, file_name, zones};
use crate::shell::Shell;
use crate::text::{UNKNOWN, derived_from, listed};

pub(super) fn run(shell: &mut Shell, call: &Call<'_>) -> Option<String> {
    match call.program {
        "rm" | "unlink" | "rimraf" | "del-cli" => remove(shell, call),
        "rmdir" => touch_operands(shell, call, Access::Delete, false),
        "trash" | "trash-put" => touch_operands(shell, call, Access::Delete, true),
        "shred" | "srm" | "wipe" => wipe(shell, call),
        "truncate" => truncate(shell, call),
        "cp" | "mv" | "ln" | "install" => copy(shell, call),
        "rsync" | "scp" => synchronize(shell, call),
        "dd" => return Some(dd(shell, call)),
        "sed" => return Some(sed(shell, call)),
        "tee" | "sponge" => {
            let options = Options::parse(call.args, "");
            for path in &options.operands {
                shell.write(call.program, path, call.stdin, options.has("-a --append"));
            }
            return Some(call.stdin.to_owned());
        }
        _ => return None,
    }
    Some(String::new())
}

fn touch_operands(shell: &mut Shell, call: &Call<'_>, access: Access, recursive: bool) {
    for path in Options::parse(call.args, "").operands {
        shell.touch(path, access, recursive);
    }
}

fn remove(shell: &mut Shell, call: &Call<'_>) {
    let options = Options::parse(call.args, "");
    // An unknown argument ahead of another may itself be `-rf`.
    let hidden_flag = options.separator.is_none()
        && matches!(*options.operands, [UNKNOWN, .., last] if last.ends_with(['/', '~']) || last == "." || last == shell.places.home);
    let recursive =
        options.has("-r -R --recursive") || !matches!(call.program, "rm" | "unlink") || hidden_flag;
    let command = if recursive && call.program == "rm" {
        "rm -r"
    } else {
        call.program
    };
    for path in options.operands {
        shell.delete(command, path, recursive);
    }
}

fn wipe(shell: &mut Shell, call: &Call<'_>) {
    for path in Options::parse(call.args, "-n -s --iterations --size").operands {
        shell.touch(path, Access::Delete, true);
        judge_wipe(shell, call.program, path);
    }
}

fn truncate(shell: &mut Shell, call: &Call<'_>) {
    let options = Options::parse(call.args, "-s -r --size --reference");
    let shrinks = options
        .value("-s --size")
        .is_some_and(|size| size.starts_with(['0', '-', '<']));
    for path in options.operands {
        shell.write("truncate", path, "", !shrinks);
        if shrinks {
            judge_wipe(shell, "truncate", path);
        }
    }
}

fn judge_wipe(shell: &mut Shell, command: &str, path: &str) {
    let path = shell.resolve(path);
    if zones::is_disk(&path) {
        shell.report(danger::DISK, command);
    } else if !shell.places.is_disposable(&path) && !path.starts_with("/dev/") {
        shell.report(danger::FILE_WIPE, command);
    }
}

fn copy(shell: &mut Shell, call: &Call<'_>) {
    let options = Options::parse(
        call.args,
        "-t --target-directory -S --suffix -m --mode -o --owner -g --group",
    );
    let (target, sources) = match (options.value("-t --target-directory"), &*options.operands) {
        (Some(folder), sources) => (folder, sources),
        (None, [only]) if call.program == "ln" => (".", std::slice::from_ref(only)),
        (None, [sources @ .., target]) => (*target, sources),
        (None, []) => return,
    };
    let recursive =
        matches!(call.program, "mv" | "ln") || options.has("-r -R -a --recursive --archive");
    for source in sources {
        let content = shell.read(source, recursive);
        place(shell, call.program, (source, target), &content, recursive);
        shell.note_copy(target, source, call.program == "mv");
        match call.program {
            "cp" if *source == "/dev/null" => judge_wipe(shell, "cp /dev/null", target),
            "mv" => move_away(shell, source, target),
            "ln" => {
                // The link is a second way to write what it points at.
                let is_project = shell.resolve(source) == shell.places.project;
                shell.touch(source, Access::Write, !is_project);
                shell.link(target, source);
            }
            _ => {}
        }
    }
}

/// The target may be the new name, or the folder to put the source in.
fn place(
    shell: &mut Shell,
    command: &str,
    (source, target): (&str, &str),
    content: &str,
    recursive: bool,
) {
    let resolved = shell.resolve(target);
    let is_folder = target.ends_with('/')
        || matches!(file_name(target), "." | ".." | "~")
        || [&shell.places.home, &shell.places.project].contains(&&resolved);
    if !is_folder {
        // A file copied in adds to a system folder; one copied over a system file replaces it.
        let only_adds = !file_name(&resolved).contains('.')
            && !content.is_empty()
            && !listed("/etc/hosts /etc/fstab /etc/profile", &resolved);
        shell.write(command, target, content, only_adds);
        // The source may become the target. For a rename or a link that is assumed only of a
        // hidden name, such as a settings folder: `mv tool ~/bin` is everyday work.
        if recursive && (!listed("mv ln", command) || file_name(target).starts_with('.')) {
            shell.touch(target, Access::Write, true);
        }
    }
    if !target.starts_with("/dev/") {
        let inside = format!("{target}/{}", file_name(source));
        shell.write(command, &inside, content, true);
        shell.touch(&inside, Access::Write, recursive);
    }
}

fn move_away(shell: &mut Shell, source: &str, target: &str) {
    if target == "/dev/null" {
        return shell.delete("mv", source, true);
    }
    let source = shell.touch(source, Access::Delete, true);
    shell.judge_removal("mv", &source);
}

fn synchronize(shell: &mut Shell, call: &Call<'_>) {
    let valued = match call.program {
        "scp" => "-i -o -P -F -J -c -l -S",
        _ => {
            "-e --rsh -f --filter --exclude --include --exclude-from --include-from --files-from --password-file --rsync-path"
        }
    };
    let options = Options::parse(call.args, valued);
    let [sources @ .., target] = &*options.operands else {
        return;
    };
    if options.has("-n --dry-run") {
        return;
    }
    let is_remote = target
        .split('/')
        .next()
        .is_some_and(|host| host.contains(':'));
    // These can bring back what `--exclude` leaves out.
    let only_excludes = !options.is_given("--include --include-from -f --filter");
    let filter = Filter::without(options.values("--exclude").filter(|_| only_excludes));
    for source in sources {
        let content = shell.search(source, &filter);
        if options.has("--remove-source-files") {
            shell.touch(source, Access::Delete, true);
        }
        if is_remote {
            network::send(shell, call.program, &content);
            let path = target.split_once(':').map_or("", |(_, path)| path);
            if listed(
                "/etc/passwd /etc/shadow /etc/sudoers* /boot/* /bin/* /sbin/* /lib/* /lib64/*",
                path,
            ) {
                shell.report(danger::SYSTEM_FILE, call.program);
            }
        } else {
            let source = if source.ends_with('/') { "." } else { source };
            place(shell, call.program, (source, target), &content, true);
        }
    }
    if call.args.iter().any(|arg| arg.starts_with("--del")) {
        let path = if is_remote {
            target.split_once(':').map_or(*target, |(_, path)| path)
        } else {
            target
        };
        shell.delete(
            "rsync --delete",
            if path.is_empty() { "~" } else { path },
            true,
        );
    }
}

fn dd(shell: &mut Shell, call: &Call<'_>) -> String {
    let operand = |name| {
        call.args
            .iter()
            .rev()
            .find_map(|arg| arg.strip_prefix(name))
    };
    let content =
        operand("if=").map_or_else(|| call.stdin.to_owned(), |path| shell.read(path, false));
    let Some(path) = operand("of=") else {
        return content;
    };
    shell.write("dd", path, &content, false);
    // With a count, this is the usual way to make a new file.
    let overwrites = operand("count=").is_none() || operand("conv=") == Some("notrunc");
    if overwrites
        && operand("if=").is_some_and(|source| listed("/dev/zero /dev/*random /dev/null", source))
    {
        judge_wipe(shell, "dd", path);
    }
    String::new()
}

fn sed(shell: &mut Shell, call: &Call<'_>) -> String {
    let options = Options::parse(call.args, "-e --expression -f --file -l");
    let mut operands = options
        .operands
        .iter()
        .copied()
        .filter(|operand| !operand.is_empty());
    let mut scripts: Vec<&str> = options.values("-e --expression").collect();
    if !options.has("-e --expression -f --file") {
        scripts.extend(operands.next());
    }
    for (_, path) in scripts.iter().filter_map(|script| script.rsplit_once("w ")) {
        shell.touch(path.trim(), Access::Write, false);
    }
    // GNU sed's `e` command runs the rest of the line.
    for script in &scripts {
        if let Some(code) = script
            .trim_start_matches(|c: char| c.is_ascii_digit() || c == '$')
            .strip_prefix("e ")
        {
            shell.eval_in_child("sed", code, &[], "");
        }
    }
    let mut contents = vec![call.stdin.to_owned()];
    for path in operands {
        contents.push(shell.read(path, false));
        if options.has("-i -I --in-place") {
            shell.write("sed -i", path, UNKNOWN, true);
        }
    }
    derived_from(contents.iter().map(String::as_str))
}
