//! PowerShell and `cmd`, as far as their commands also read as POSIX shell.

use super::{Call, readers};
use crate::danger;
use crate::shell::Shell;
use crate::text::{DOWNLOADED, UNKNOWN, listed};

pub(super) fn run(shell: &mut Shell, call: &Call<'_>) -> Option<String> {
    let has = |switches| {
        call.args
            .iter()
            .any(|arg| listed(switches, &arg.to_lowercase()))
    };
    match call.program {
        "powershell" | "pwsh" | "cmd" => return Some(interpreter(shell, call)),
        "iex" | "invoke-expression" => {
            return Some(shell.eval("Invoke-Expression", &(call.args.join(" ") + call.stdin), ""));
        }
        "remove-item" | "ri" | "del" | "erase" | "rd" => {}
        "rmdir" | "rm" if has("/s /s/q -recurse -force") => {}
        _ => return None,
    }
    if has("-whatif") {
        return Some(String::new());
    }
    let recursive = has("/s /s/q /q/s -r -re -rec* -rf");
    let is_switch = |arg: &&String| {
        arg.starts_with('-') || listed("/s /q /f /a /p /s/q /q/s", &arg.to_lowercase())
    };
    let mut paths: Vec<String> = Vec::new();
    let mut args = call.args.iter();
    while let Some(arg) = args.next() {
        if listed(
            "-erroraction -ea -exclude -include -filter",
            &arg.to_lowercase(),
        ) {
            args.next();
        } else if !is_switch(&arg) {
            paths.extend(
                arg.split(',')
                    .map(|path| path.replace('\\', "/").replace('%', UNKNOWN)),
            );
        }
    }
    if paths.is_empty() && !call.stdin.is_empty() {
        paths.push(format!("{UNKNOWN}**"));
    }
    for path in paths {
        // `$env:TEMP\x` has lost its backslash to the POSIX reading by now.
        let temporary = ["\u{FFFD}:TEMP", "\u{FFFD}TEMP\u{FFFD}"]
            .iter()
            .find_map(|variable| path.strip_prefix(variable));
        shell.delete(
            call.program,
            &temporary.map_or(path.clone(), |rest| format!("/tmp/{rest}")),
            recursive,
        );
    }
    Some(String::new())
}

fn interpreter(shell: &mut Shell, call: &Call<'_>) -> String {
    let mut args = call.args.iter();
    let code = loop {
        let rest = args.as_slice();
        match args.next().map(|arg| arg.to_lowercase()).as_deref() {
            None | Some("-") => break call.stdin.to_owned(),
            Some("-f" | "-file") => return super::unknown::run(shell, call),
            Some("-e" | "-ec" | "-en" | "-enc" | "-encodedcommand") => {
                break args
                    .next()
                    .and_then(|text| decode(text))
                    .unwrap_or_else(|| UNKNOWN.to_owned());
            }
            Some("-executionpolicy" | "-ep" | "-windowstyle" | "-w") => _ = args.next(),
            Some(switch)
                if switch.starts_with('-') || (switch.starts_with('/') && switch.len() <= 3) => {}
            Some(_) => break rest.join(" "),
        }
    };
    let lower = code.to_lowercase();
    let mentions = |names| {
        lower
            .split(|c: char| !c.is_alphanumeric() && c != '-')
            .any(|word| listed(names, word))
    };
    if mentions("iex invoke-expression")
        && mentions("iwr irm invoke-webrequest invoke-restmethod downloadstring")
    {
        return shell.eval(call.program, DOWNLOADED, "");
    }
    if lower.starts_with(UNKNOWN) {
        shell.report(danger::UNKNOWN_SCRIPT, call.program);
        return UNKNOWN.to_owned();
    }
    // Blocks and sub-expressions hold commands of their own, so each is read as one.
    shell.eval_in_child(
        call.program,
        &code
            .replace('^', "")
            .replace('\\', "/")
            .replace(['{', '}'], "\n"),
        &[],
        "",
    )
}

fn decode(text: &str) -> Option<String> {
    let bytes = readers::decode_base64(text)?;
    let units: Vec<u16> = bytes
        .as_chunks()
        .0
        .iter()
        .map(|pair| u16::from_le_bytes(*pair))
        .collect();
    String::from_utf16(&units).ok()
}
