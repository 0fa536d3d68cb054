//! Checks a set-up without calling a model or writing anything, and names the fix for each fault.

mod daemon;
mod local;

use std::path::Path;

use decide::settings::DaemonSettings;
use diagnostic::{Error, ErrorKind};
use engine::GateOptions;
use gate::{Gate, RemoteGate};
use home::Env;
use serde::Serialize;

pub(crate) use self::local::check_home;

/// Runs every check. `policy` is a policy file that was named on the command line.
pub(crate) fn examine(env: &Env, policy: Option<&Path>) -> Vec<Check> {
    let daemon = DaemonSettings::find(env);
    let uses_daemon = !matches!(daemon, Ok(None));
    let mut checks = match GateOptions::default().server(env).transpose() {
        // The home and the policy that count are then the server's.
        Some(server) => {
            let mut checks = vec![Check::of("server", server.and_then(answers))];
            checks.extend(policy.map(|named| local::policy(env, Some(named)).0));
            checks.extend([local::key_permissions(env), local::jev(env, uses_daemon)]);
            checks
        }
        None => {
            let (policy, asks_jev) = local::policy(env, policy);
            vec![
                local::home(env, uses_daemon),
                local::key_permissions(env),
                policy,
                local::jev(env, uses_daemon || asks_jev),
            ]
        }
    };
    checks.extend(daemon::checks(env, daemon));
    checks
}

/// Listing no tools records nothing.
fn answers(server: RemoteGate) -> Result<String, Error> {
    server.visible_tools("doctor", &gate::ToolQuery::default())?;
    Ok(format!(
        "{} answers, and takes the token",
        server.url().unwrap_or_default()
    ))
}

/// One finding.
#[derive(Debug, Clone, Serialize)]
pub(crate) struct Check {
    /// What was checked, such as `keyring`.
    pub(crate) name: String,
    /// How it went.
    pub(crate) status: Status,
    /// What was found. It never holds a secret.
    pub(crate) detail: String,
    /// The next step, for a failure or a warning.
    pub(crate) fix: Option<String>,
    /// For a failure, its class.
    #[serde(skip)]
    pub(crate) failure: Option<ErrorKind>,
}

/// How a [`Check`] went. Only `Fail` means not ready.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Status {
    /// It is in order.
    Ok,
    /// It is not in use, or an earlier failure kept it from being checked.
    Skip,
    /// It works, or may, but deserves a look.
    Warn,
    /// It will not work.
    Fail,
}

impl Check {
    /// Passes with a description of what was found, or fails with an error and its fix.
    pub(crate) fn of(name: &str, result: Result<String, Error>) -> Self {
        match result {
            Ok(detail) => Self {
                status: Status::Ok,
                ..Self::skip(name, detail)
            },
            Err(error) => Self {
                status: Status::Fail,
                fix: Some(
                    error
                        .fix()
                        .unwrap_or("correct it, and run `crux-jev doctor` again")
                        .into(),
                ),
                failure: Some(error.kind()),
                ..Self::skip(name, error)
            },
        }
    }

    /// A check that does not apply.
    pub(crate) fn skip(name: &str, why: impl ToString) -> Self {
        Self {
            name: name.into(),
            status: Status::Skip,
            detail: why.to_string(),
            fix: None,
            failure: None,
        }
    }

    /// A finding that does not stop anything from working.
    pub(crate) fn warn(name: &str, detail: impl ToString, fix: impl ToString) -> Self {
        Self {
            status: Status::Warn,
            fix: Some(fix.to_string()),
            ..Self::skip(name, detail)
        }
    }
}
