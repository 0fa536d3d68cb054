//! The checks that `doctor` makes of installed hooks. They run nothing and contact nobody, since
//! a project's settings may be a stranger's.

use std::collections::BTreeSet;
use std::path::Path;

use clap::Parser;
use engine::doctor::Check;
use engine::gate::Gate;
use engine::{Env, Error};
use hosts::hook::{Handler, Host, Moment};

use super::install::gaps;
use super::settings_file::SettingsFile;

#[derive(Parser)]
struct Installed {
    #[command(flatten)]
    args: super::Args,
}

/// One check for each settings file, the user's or this project's, that has something to report.
pub(crate) fn checks(env: &Env) -> Vec<Check> {
    let mut checks = Vec::new();
    for host in Host::ALL {
        let mut seen = None;
        for project in [false, true] {
            let Ok(path) = SettingsFile::locate(host, project, env) else {
                continue;
            };
            if seen.replace(path.clone()).as_ref() == Some(&path) {
                continue;
            }
            let scope = if project { " --project" } else { "" };
            let reinstall = format!("run `crux-jev hook install {}{scope}`", host.name());
            let finding = SettingsFile::read(host, path)
                .ok()
                .and_then(|file| examine(&file, env, &reinstall).transpose());
            checks.extend(
                finding.map(|finding| {
                    finding.unwrap_or_else(|error| Check::of(name(host), Err(error)))
                }),
            );
        }
    }
    if checks.is_empty() {
        checks.push(Check::skip("hooks", "none: see `crux-jev hook install`"));
    }
    checks
}

fn name(host: Host) -> &'static str {
    match host {
        Host::Claude => "hook_claude",
        Host::Codex => "hook_codex",
        Host::Cursor => "hook_cursor",
        Host::Gemini => "hook_gemini",
    }
}

/// `None` if the file has no hook of ours, and no guard that cannot start.
fn examine(file: &SettingsFile, env: &Env, reinstall: &str) -> Result<Option<Check>, Error> {
    let path = file.path.display();
    let broken = |cause: String| {
        Error::invalid("hook_broken", cause)
            .at(&path)
            .with_fix(reinstall)
    };
    let mentions_us = file
        .text
        .as_ref()
        .is_some_and(|text| text.contains("crux-jev"));
    let settings = match file.parse() {
        Err(_) if !mentions_us => return Ok(None),
        parsed => parsed?,
    };
    let mut handlers = settings.handlers();
    handlers.retain(|handler| handler.is_ours || handler.moment == Moment::Before);
    if let Some(program) = handlers
        .iter()
        .find_map(|it| missing_program(it, file, env))
    {
        return Err(broken(format!(
            "the hook's program {program} is missing or cannot be run"
        ))
        .with_fix(format!("restore or remove it, or {reinstall}")));
    }
    handlers.retain(|handler| handler.is_ours);
    if handlers.is_empty() {
        return Ok(None);
    }
    if let Some(setting) = settings.disabled_by() {
        return Err(broken(format!("`{setting}` turns every hook off")).with_fix("remove it"));
    }
    if !handlers
        .iter()
        .any(|it| it.moment == Moment::Before && it.sees_all_tools)
    {
        return Err(broken(
            "crux-jev is not always asked before a tool runs".into(),
        ));
    }
    let mut open = BTreeSet::new();
    for handler in &handlers {
        let event = file.host.event(handler.moment);
        if !handler.fails_closed {
            return Err(broken(format!("the {event} hook does not fail closed")));
        }
        let installed = Installed::try_parse_from(handler.words.iter().skip(1))
            .map_err(|_| broken(format!("the {event} hook has arguments that are not valid")))?;
        let program = env.expand(Path::new(handler.words.first().map_or("", String::as_str)));
        let mut files = vec![file.path.as_path()];
        files.extend(Some(program.as_path()).filter(|program| program.is_absolute()));
        let gaps = check_gate(file.host, &installed.args, env, &files);
        open.extend(gaps.map_err(|error| error.at(&path))?);
    }
    let detail = match file.host {
        Host::Codex => format!("{path} fails closed, once you have trusted it in /hooks"),
        _ => format!("{path} fails closed"),
    };
    if open.is_empty() {
        return Ok(Some(Check::of(name(file.host), Ok(detail))));
    }
    let open = Vec::from_iter(open).join(", ");
    Ok(Some(Check::warn(
        name(file.host),
        format!("{detail}, but the policy lets the agent {open}"),
        gaps::FIX,
    )))
}

/// Checks that the hook's gate would open, and gives what its policy leaves unguarded.
/// A server's policy is not known here.
fn check_gate(
    host: Host,
    args: &super::Args,
    env: &Env,
    installed: &[&Path],
) -> Result<Vec<String>, Error> {
    let options = args.gate.options();
    let env = options.apply(env);
    match env.text("CRUX_JEV_URL") {
        Some(_) => Gate::open(&env, &options).map(|_| Vec::new()),
        None => {
            let (policy, agent) = (Gate::local_policy(&env)?, args.gate.agent.as_deref());
            gaps::find(&policy, &env, host, agent, installed)
        }
    }
}

/// The handler's program, if it is surely absent. Of another's hook only a plain path is sure.
fn missing_program<'a>(handler: &'a Handler, file: &SettingsFile, env: &Env) -> Option<&'a str> {
    let program = handler.words.first()?;
    let is_found = if program.contains(['/', '\\']) {
        let path = env.expand(Path::new(program));
        let is_computed = !handler.is_ours && program.contains(['$', '=', '`', '(', '*']);
        is_computed || is_program(&path) || is_program(&file.folder().join(path))
    } else {
        let search = env.text("PATH").unwrap_or_default();
        let name = Path::new(program).with_extension(std::env::consts::EXE_EXTENSION);
        let mut folders = std::env::split_paths(&search);
        !handler.is_ours || folders.any(|folder| is_program(&folder.join(&name)))
    };
    (!is_found).then_some(program)
}

fn is_program(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| {
        #[cfg(unix)]
        if std::os::unix::fs::MetadataExt::mode(&file) & 0o111 == 0 {
            return false;
        }
        file.is_file()
    })
}
