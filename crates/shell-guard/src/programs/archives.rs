//! Archivers and compressors.

use super::Call;
use crate::options::Options;
use crate::paths::{Access, Filter};
use crate::shell::Shell;
use crate::text::derived_from;

pub(super) fn run(shell: &mut Shell, call: &Call<'_>) -> Option<String> {
    match call.program {
        "tar" | "bsdtar" => Some(tar(shell, call)),
        "zip" => {
            let options = Options::parse(call.args, "-x -P");
            let (archive, members) = options.operands.split_first()?;
            Some(pack(
                shell,
                "zip",
                archive,
                members,
                &Filter::default(),
                options.has("-m --move"),
            ))
        }
        "unzip" => {
            let options = Options::parse(call.args, "-d -x -P");
            let (archive, members) = options.operands.split_first()?;
            if !options.has("-l -t -p -v") {
                unpack(shell, options.value("-d").unwrap_or("."), members);
            }
            Some(derived_from([&*shell.read(archive, false)]))
        }
        "gzip" | "bzip2" | "xz" | "zstd" | "gpg" | "openssl" => {
            let contents: Vec<String> = Options::parse(call.args, "")
                .operands
                .iter()
                .map(|path| shell.read(path, false))
                .collect();
            let output = super::unknown::run(shell, call);
            Some(derived_from(
                contents.iter().chain([&output]).map(String::as_str),
            ))
        }
        _ => None,
    }
}

fn tar(shell: &mut Shell, call: &Call<'_>) -> String {
    let mut args = call.args.to_vec();
    if let Some(first) = args.first_mut().filter(|first| !first.starts_with('-')) {
        // In the old style `f` may stand anywhere in the cluster.
        *first = format!(
            "-{}{}",
            first.replace('f', ""),
            if first.contains('f') { "f" } else { "" }
        );
    }
    let options = Options::parse(
        &args,
        "-f --file -C --directory --exclude -X -T -I --to-command",
    );
    let archive = options.value("-f --file").unwrap_or("-");
    let folder = options.value("-C --directory").unwrap_or(".");
    let actions = options
        .values("--checkpoint-action")
        .filter_map(|action| action.strip_prefix("exec="));
    for code in actions.chain(options.values("--to-command")) {
        shell.eval_in_child("tar", code, &[], &call.opaque_output());
    }
    if options.has("-c -r -u --create --append --update") {
        let members: Vec<String> = options
            .operands
            .iter()
            .map(|member| within(folder, member))
            .collect();
        return pack(
            shell,
            "tar --remove-files",
            archive,
            &members,
            &Filter::without(options.values("--exclude")),
            options.has("--remove-files"),
        );
    }
    if options.has("-x --extract --get") && !options.has("-O --to-stdout") {
        unpack(shell, folder, &options.operands);
    }
    derived_from([&*shell.read(archive, false), call.stdin])
}

fn within(folder: &str, member: &str) -> String {
    if member.starts_with(['/', '~']) {
        member.to_owned()
    } else {
        format!("{folder}/{member}")
    }
}

fn pack(
    shell: &mut Shell,
    command: &str,
    archive: &str,
    members: &[impl AsRef<str>],
    filter: &Filter,
    removes: bool,
) -> String {
    let contents: Vec<String> = members
        .iter()
        .map(|member| shell.search(member.as_ref(), filter))
        .collect();
    let packed = derived_from(contents.iter().map(String::as_str));
    for member in members.iter().filter(|_| removes) {
        shell.delete(command, member.as_ref(), true);
    }
    if archive != "-" {
        shell.write("an archiver", archive, &packed, false);
    }
    packed
}

/// Unpacking into the project is everyday work, so only there is the whole tree not counted.
fn unpack(shell: &mut Shell, folder: &str, members: &[&str]) {
    let is_project = shell.resolve(folder) == shell.places.project;
    shell.touch(folder, Access::Write, members.is_empty() && !is_project);
    for member in members {
        shell.touch(&within(folder, member), Access::Write, true);
    }
}
