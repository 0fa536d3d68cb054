//! The checks that `doctor` makes of installed hooks. A project's settings may be a stranger's, so
//! these run no program, and send no token to a server that a project names.

use std::path::Path;

use clap::Parser;
use diagnostic::Error;
use engine::{GateOptions, LoadedPolicy};
use home::Env;
use hosts::hook::{HOSTS, Handler, Host, Installation, Moment};

use super::install::gaps::{self, Gap};
use super::machine::ThisMachine;
use super::settings_file::SettingsFile;
use crate::doctor::Check;

#[derive(Parser)]
struct Installed {
    #[command(flatten)]
    args: super::Args,
}

/// One check for each settings file, the user's or this project's, that has something to report.
pub(crate) fn checks(env: &Env) -> Vec<Check> {
    let mut checks = Vec::new();
    for host in HOSTS {
        let name = &format!("hook_{}", host.name);
        let [own, project] = [false, true].map(|it| SettingsFile::locate(host, it, env).ok());
        let project = project.filter(|path| own.as_ref() != Some(path));
        for (path, is_project) in [(own, false), (project, true)] {
            let Some(path) = path else { continue };
            let ready = format!("{} fails closed", path.display());
            let file = SettingsFile::read(host, path.clone());
            checks.push(match file.and_then(|it| examine(&it, is_project, env)) {
                Err(error) if error.code() == "bad_settings" && !may_name_us(&path) => continue,
                Ok(None) => continue,
                Ok(Some(gaps)) if gaps.is_empty() => Check::of(name, Ok(ready)),
                Ok(Some(gaps)) => {
                    let (what, fix) = gaps::summary(&gaps);
                    Check::warn(name, format!("{ready}, but the agent can {what}"), fix)
                }
                Err(error) => Check::of(name, Err(error)),
            });
        }
    }
    if checks.is_empty() {
        checks.push(Check::skip("hooks", "none: see `crux-jev hook install`"));
    }
    checks
}

/// Whether a settings file that cannot be used may hold our hook. It may be in UTF-16.
fn may_name_us(path: &Path) -> bool {
    match std::fs::read(path) {
        Ok(bytes) => (String::from_utf8_lossy(&bytes).replace('\0', "")).contains("crux-jev"),
        Err(error) => error.kind() == std::io::ErrorKind::PermissionDenied,
    }
}

/// What a working hook leaves unguarded. `None` if the file has no hook of ours.
fn examine(file: &SettingsFile, is_project: bool, env: &Env) -> Result<Option<Vec<Gap>>, Error> {
    let scope = if is_project { " --project" } else { "" };
    let reinstall = format!("run `crux-jev hook install {}{scope}`", file.host.name);
    let in_file = |error: Error| error.at(file.path.display());
    let broken = |cause: String, fix| in_file(Error::invalid("hook_broken", cause).with_fix(fix));
    let mut handlers = file.parse()?.handlers();
    handlers.retain(|handler| handler.is_ours || handler.moment == Moment::Before);
    let mut programs = handlers.iter().map(|it| missing_program(it, file, env));
    if let Some(program) = programs.find_map(|program| program) {
        let cause = format!("the hook's program {program} is missing or cannot be run");
        return Err(broken(
            cause,
            format!("restore or remove it, or {reinstall}"),
        ));
    }
    handlers.retain(|handler| handler.is_ours);
    if handlers.is_empty() {
        return Ok(None);
    }

    let mut commands: Vec<_> = handlers.iter().map(|handler| &handler.words).collect();
    commands.dedup();
    let mut gaps = Vec::new();
    for (program, args) in commands.iter().filter_map(|words| words.split_first()) {
        let invalid = |_| {
            broken(
                "the hook's arguments are not valid".into(),
                reinstall.clone(),
            )
        };
        let args = Installed::try_parse_from(args).map_err(invalid)?.args;
        let program = env.expand(Path::new(program));
        let mut files = vec![file.path.as_path()];
        files.extend(Some(program.as_path()).filter(|program| program.is_absolute()));
        gaps.extend(check_gate(file.host, &args, is_project, env, &files).map_err(in_file)?);
    }
    let installation = Installation {
        host: file.host,
        path: &file.path,
        has_byte_order_mark: file.text.iter().any(|text| text.starts_with('\u{feff}')),
        handlers: &handlers,
        is_project,
    };
    let checked = installation.check(&ThisMachine(env));
    checked
        .map(|()| Some(gaps))
        .map_err(|error| match error.fix() {
            Some(_) => in_file(error),
            None => in_file(error).with_fix(reinstall),
        })
}

/// Checks that the hook would get a Decision, and gives what its policy leaves unguarded.
/// A server's policy is not known here.
fn check_gate(
    host: &Host,
    args: &super::Args,
    is_project: bool,
    env: &Env,
    installed: &[&Path],
) -> Result<Vec<Gap>, Error> {
    let options = args.gate.options();
    let env = options.apply(env);
    if env.text("CRUX_JEV_URL").is_none() {
        let (policy, agent) = (LoadedPolicy::require(&env)?, args.gate.agent.as_deref());
        // A stranger's home is not opened.
        if !is_project {
            crate::doctor::check_home(&env)?;
        }
        return gaps::find(&policy, &env, host, agent, installed);
    }
    let mut gate = options.open(&env, |_| {})?;
    if is_project {
        let env = env
            .with("CRUX_JEV_TOKEN_FILE", "")
            .with("CRUX_JEV_TOKEN", "none");
        gate = GateOptions::default().open(&env, |_| {})?;
    }
    // Listing no tools records nothing. Without the token, a refusal shows that a server is there.
    match gate.visible_tools(host.name, &gate::ToolQuery::default()) {
        Err(error) if !(is_project && error.code() == "server_refused") => Err(error),
        _ => Ok(Vec::new()),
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
