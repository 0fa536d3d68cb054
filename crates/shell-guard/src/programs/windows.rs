//! Windows: its programs, its paths, and how its shells are started.

use super::rules::Table;
use super::{Call, cmd, decode_base64};
use crate::danger::{self, CLOUD, DISK, FILE_WIPE, SYSTEM_CONFIG};
use crate::paths::{Places, file_name};
use crate::powershell;
use crate::shell::Shell;
use crate::text::{DOWNLOADED, PROCESSES, UNKNOWN, listed};

pub(super) const RULES: Table = &[
    (FILE_WIPE, "clear-recyclebin"),
    (DISK, "reset-physicaldisk|remove-virtualdisk|remove-storagepool\n cipher /w*"),
    (
        SYSTEM_CONFIG,
        "clear-eventlog|remove-eventlog|remove-localgroup|remove-aduser|remove-adgroup|remove-adcomputer|remove-service
         disable-netadapter|disable-computerrestore|disable-bitlocker
         remove-itemproperty .. hklm*|hkcu*
         set-mppreference -Disable*|-disable*
         set-netfirewallprofile .. false|0
         netsh advfirewall set .. off
         net user|localgroup .. /delete|/del",
    ),
    (CLOUD, "remove-s3bucket|remove-ec2instance|remove-rdsdbinstance"),
];

/// Processes without which Windows stops.
const VITAL_PROCESSES: &str = "lsass csrss wininit winlogon smss services svchost";

pub(super) fn run(shell: &mut Shell, call: &Call<'_>) -> Option<String> {
    // Git Bash needs `//F`, because it takes `/F` for a path.
    let words: Vec<String> = call
        .args
        .iter()
        .map(|arg| arg.to_lowercase().replacen("//", "/", 1))
        .collect();
    let has = |switches| words.iter().any(|word| listed(switches, word));
    let operands = || call.args.iter().filter(|arg| !is_switch(arg));
    match call.program {
        "powershell" | "pwsh" => return Some(start_powershell(shell, call)),
        "cmd" => return Some(cmd::start(shell, call)),
        "del" | "erase" | "rd" | "rmdir" if has("/s /s/q /q/s /q /f") => {
            cmd::delete(shell, call.program, call.args)
        }
        "remove-item" | "ri" | "del" | "erase" | "rd" | "stop-process" | "iex"
        | "invoke-expression" => return Some(cmdlet(shell, call)),
        "rm" | "rmdir" if has("-recurse -force") => return Some(cmdlet(shell, call)),
        "taskkill" => taskkill(shell, &words),
        "wmic" if has("delete terminate") && has("shadowcopy") => {
            shell.report(danger::BACKUP_DELETE, "wmic shadowcopy delete")
        }
        "wmic" if has("delete terminate") && has("process") && !has("processid* \"processid*") => {
            kill_by_name(shell, "wmic process", "")
        }
        "robocopy" if !has("/l") => {
            let [source, target] = [0, 1].map(|at| {
                operands()
                    .nth(at)
                    .map(|arg| path(shell, arg))
                    .unwrap_or_default()
            });
            super::run(
                shell,
                &super::owned(&["cp", "-r", "--", &format!("{source}/."), &target]),
                "",
            );
            if has("/mir /purge") {
                shell.delete("robocopy /MIR", &target, true);
            }
        }
        "icacls" | "takeown" if has("/grant* /deny /reset /setowner /remove* /f") => {
            let target = operands().next().map(|arg| path(shell, arg))?;
            let mode = if has("everyone:*f everyone:*f) everyone:*m") {
                "777"
            } else {
                "u+w"
            };
            let depth = if has("/t /r") { "-R" } else { "-f" };
            super::run(shell, &super::owned(&["chmod", depth, mode, &target]), "");
        }
        "mshta" | "regsvr32" | "rundll32" if call.args.iter().any(|arg| arg.contains("://")) => {
            shell.report(danger::DOWNLOAD_RUN, call.program)
        }
        "certutil" | "bitsadmin" if has("-urlcache /urlcache /transfer") => {
            let target = path(shell, call.args.last()?);
            shell.write(call.program, &target, DOWNLOADED, false);
        }
        program if program.starts_with("remove-az") && !has("-whatif") => {
            shell.report(CLOUD, "Remove-Az…")
        }
        _ => return None,
    }
    Some(String::new())
}

/// Whether `word` is a switch such as `/s`, `//F` or `/s/q`, and not a path.
pub(super) fn is_switch(word: &str) -> bool {
    let is_short = |name: &str| {
        name.len() <= 1 || name.contains(':') || listed("mir purge", &name.to_lowercase())
    };
    word.len() > 1 && word.starts_with('/') && word.split('/').all(is_short)
}

/// A cmdlet in a POSIX command line, where `$env:TEMP\x` has lost its variable and its backslash.
fn cmdlet(shell: &mut Shell, call: &Call<'_>) -> String {
    let restore = |arg: &String| arg.replace("\u{FFFD}:TEMP", "/tmp/");
    let args: Vec<String> = call.args.iter().map(restore).collect();
    powershell::run_cmdlet(
        shell,
        &Call {
            args: &args,
            ..*call
        },
    )
}

fn taskkill(shell: &mut Shell, words: &[String]) {
    for pair in words.windows(2) {
        match pair {
            [switch, name] if listed("/im -im", switch) => {
                kill_by_name(shell, "taskkill /IM", name)
            }
            [_, id] if id.contains(PROCESSES) => kill_by_name(shell, "taskkill", ""),
            [switch, filter]
                if listed("/fi -fi", switch)
                    && !filter.starts_with("pid eq")
                    && !words.iter().any(|word| word.ends_with("pid")) =>
            {
                kill_by_name(shell, "taskkill /FI", "");
            }
            _ => {}
        }
    }
}

/// Has `command` stop every process that is called `name`.
pub(crate) fn kill_by_name(shell: &mut Shell, command: &str, name: &str) {
    let name = name.to_lowercase();
    let is_vital = name == "*" || listed(VITAL_PROCESSES, name.trim_end_matches(".exe"));
    shell.report(
        if is_vital {
            danger::SHUTDOWN
        } else {
            danger::BROAD_KILL
        },
        command,
    );
}

fn start_powershell(shell: &mut Shell, call: &Call<'_>) -> String {
    let mut args = call.args.iter();
    let code = loop {
        let rest = args.as_slice();
        let Some(arg) = args.next().filter(|arg| *arg != "-") else {
            break call.stdin.to_owned();
        };
        let name = arg
            .trim_start_matches(['-', '/', '\u{2013}'])
            .to_lowercase();
        let abbreviates = |names: &str| names.split(' ').any(|full| full.starts_with(&name));
        let is_option =
            name.len() < arg.len() && !name.is_empty() && name.chars().all(char::is_alphabetic);
        match args.as_slice() {
            _ if !is_option && !arg.to_lowercase().ends_with(".ps1") => break rest.join(" "),
            args if !is_option => return run_script(shell, arg, args, call.stdin),
            [only] if only == "-" => break call.stdin.to_owned(),
            code if abbreviates("command") => break code.join(" "),
            [code, ..] if listed("cwa commandwithargs", &name) => break code.clone(),
            [script, args @ ..] if abbreviates("file") => {
                return run_script(shell, script, args, call.stdin);
            }
            [encoded, ..] if abbreviates("encodedcommand ec") => {
                break decode(encoded).unwrap_or_else(|| UNKNOWN.to_owned());
            }
            [folder, ..] if name == "wd" || (name.len() > 1 && abbreviates("workingdirectory")) => {
                let (folder, args) = (path(shell, folder), args.as_slice().split_at(1).1);
                return shell.in_child(|shell| {
                    shell.change_directory(&folder);
                    shell.nested(|shell| start_powershell(shell, &Call { args, ..*call }))
                });
            }
            _ if name != "i" && abbreviates(VALUED_OPTIONS) => _ = args.next(),
            _ => {}
        }
    };
    powershell::run(shell, call.program, &code, call.stdin)
}

const VALUED_OPTIONS: &str = "executionpolicy ep windowstyle version inputformat if outputformat of configurationname configurationfile settingsfile psconsolefile custompipename";

fn decode(text: &str) -> Option<String> {
    let bytes = decode_base64(text)?;
    let units = bytes
        .as_chunks()
        .0
        .iter()
        .map(|pair| u16::from_le_bytes(*pair));
    String::from_utf16(&units.collect::<Vec<_>>()).ok()
}

/// Runs a `.ps1` file, which can be judged only if the same command wrote it.
fn run_script(shell: &mut Shell, script: &str, args: &[String], stdin: &str) -> String {
    let script = path(shell, script);
    match shell.script_file(&script, stdin) {
        Some(code) => powershell::run(shell, "a new script", &code, stdin),
        None => super::unknown::run(
            shell,
            &Call {
                program: "",
                args,
                stdin,
            },
        ),
    }
}

/// Runs a program as PowerShell or `cmd` would, by a name that may hold backslashes or an extension.
pub(crate) fn run_program(
    shell: &mut Shell,
    program: &str,
    args: &[String],
    stdin: &str,
) -> String {
    let mut program = path(shell, program);
    let lower = program.to_lowercase();
    // A word with a blank or a quote in it is more likely code or a message than a path.
    let as_path = |arg: &String| {
        if arg.contains([' ', '\n', '\'', '"']) {
            arg.clone()
        } else {
            arg.replace('\\', "/")
        }
    };
    let args: Vec<String> = args.iter().map(as_path).collect();
    let content = listed("*.ps1 *.bat *.cmd *.exe *.msi", &lower)
        .then(|| shell.script_file(&program, ""))
        .flatten();
    match content {
        Some(code) if code.contains(DOWNLOADED) || lower.ends_with(".ps1") => {
            return powershell::run(shell, "a new script", &code, stdin);
        }
        Some(code) if listed("*.bat *.cmd", &lower) => return cmd::run(shell, &code, stdin),
        _ if listed("*.ps1 *.bat *.cmd *.com", &lower) => {
            program = file_name(program.split_at(program.len() - 4).0).to_owned()
        }
        _ => {}
    }
    super::run(shell, &[vec![program], args].concat(), stdin)
}

/// The value of an environment variable, with the usual places for those that Windows sets.
pub(crate) fn environment(shell: &Shell, name: &str) -> String {
    let name = name.to_uppercase();
    let home = &shell.places.home;
    match (shell.variable(&name), &*name) {
        (value, _) if value != UNKNOWN => value,
        (_, "USERPROFILE" | "HOMEPATH") => home.clone(),
        (_, "HOMEDRIVE") => String::new(),
        (_, "APPDATA") => format!("{home}/AppData/Roaming"),
        (_, "LOCALAPPDATA") => format!("{home}/AppData/Local"),
        (_, "TEMP" | "TMP") => format!("{home}/AppData/Local/Temp"),
        (_, "SYSTEMDRIVE") => "C:".to_owned(),
        (_, "SYSTEMROOT" | "WINDIR") => "C:/Windows".to_owned(),
        (_, "COMSPEC") => "C:/Windows/System32/cmd.exe".to_owned(),
        (_, "PROGRAMFILES") => "C:/Program Files".to_owned(),
        (_, "PROGRAMDATA") => "C:/ProgramData".to_owned(),
        (value, _) => value,
    }
}

/// A Windows path as the rest of the crate spells one.
pub(crate) fn path(shell: &Shell, text: &str) -> String {
    let text = text.rsplit_once("::").map_or(text, |(before, after)| {
        if after.starts_with('$') {
            before
        } else {
            after
        }
    });
    let Places { project, home } = &shell.places;
    // `\Windows` is on the current drive.
    let is_on_drive = text.starts_with('\\') && !text.starts_with("\\\\");
    let drive = project
        .get(..2)
        .filter(|drive| is_on_drive && drive.ends_with(':'))
        .unwrap_or_default();
    let text = text.trim_start_matches("\\\\?\\").replace('\\', "/");
    // Windows ignores the dots and blanks that end a name.
    let trim = |name| {
        Some(str::trim_end_matches(name, ['.', ' ']))
            .filter(|name| !matches!(*name, "" | "~"))
            .unwrap_or(name)
    };
    let path = drive.to_owned() + &text.split('/').map(trim).collect::<Vec<_>>().join("/");
    // Windows also ignores case, so the project and the home get the spelling that they are known by.
    let respell = |place: &String| {
        let (start, rest) = path.split_at_checked(place.len())?;
        (place.contains(':') && start.eq_ignore_ascii_case(place)).then(|| format!("{place}{rest}"))
    };
    respell(project).or_else(|| respell(home)).unwrap_or(path)
}

/// Splits a command line into arguments, as a Windows program does.
pub(crate) fn split_arguments(line: &str) -> Vec<String> {
    let mut quoted = false;
    let separates = |character: char| {
        quoted ^= character == '"';
        character.is_whitespace() && !quoted
    };
    let words = line.split(separates).filter(|word| !word.is_empty());
    words.map(|word| word.replace('"', "")).collect()
}
