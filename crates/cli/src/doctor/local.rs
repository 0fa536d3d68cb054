//! Checks that need no network.

use std::path::Path;

use decide::Store;
use decide::settings::JevSettings;
use diagnostic::Error;
use engine::{LoadedPolicy, Rewriter};
use home::{Env, Home, OpenHome, database};

use super::Check;

pub(super) fn home(env: &Env, uses_daemon: bool) -> Check {
    if uses_daemon && !Home::locate(env).is_ok_and(|home| home.is_used()) {
        return Check::skip("home", "not in use: decisions go to the daemon");
    }
    Check::of("home", check_home(env))
}

/// Checks that a Decision could be recorded in the home, and describes it.
pub(crate) fn check_home(env: &Env) -> Result<String, Error> {
    let home = Home::locate(env)?;
    if home.is_used() {
        let opened = OpenHome::from_env(env)?;
        let location = opened.ledger().location();
        // Even an empty write would upgrade it, and shut out the older programs that share it.
        if opened.read(|reader, _| Ok(reader.needs_upgrade()))? {
            return Ok(format!(
                "the ledger in {location} opens, and its next write upgrades it"
            ));
        }
        decide::LedgerStore::new(&opened, "doctor").check_writable()?;
        return Ok(format!("the ledger in {location} opens"));
    }
    database::check_unused(env, &home)?;
    let path = home.path();
    let folder = path.ancestors().find(|it| it.exists()).unwrap_or(path);
    tempfile::tempfile_in(folder).map_err(|error| Error::cannot_write(folder, error))?;
    Ok(format!("{} will be made on first use", path.display()))
}

pub(super) fn key_permissions(env: &Env) -> Check {
    const NAME: &str = "key_permissions";
    let describe = |path: &Path| {
        (
            format!("other users can read {}", path.display()),
            format!("chmod 600 {}", path.display()),
        )
    };
    if let Some(keys) = Home::locate(env)
        .ok()
        .map(|home| home.keys())
        .filter(|keys| is_exposed(keys))
    {
        let (detail, fix) = describe(&keys);
        return Check::of(
            NAME,
            Err(Error::invalid("keys_exposed", detail).with_fix(fix)),
        );
    }
    let usual_key = env
        .user_home()
        .map(|home| home.join(".config/typesafe/api_key"));
    let secrets = [
        env.path("JEV_CREDENTIAL_FILE").or(usual_key),
        env.path("CRUX_TOKEN_FILE"),
    ];
    match secrets
        .iter()
        .flatten()
        .find(|path| is_exposed(path))
        .map(|path| describe(path))
    {
        Some((detail, fix)) => Check::warn(NAME, detail, fix),
        None if cfg!(unix) => Check::of(NAME, Ok("no key file is open to other users".into())),
        None => Check::skip(NAME, "this platform has no file modes"),
    }
}

fn is_exposed(path: &Path) -> bool {
    path.metadata()
        .is_ok_and(|file| home::keys::is_exposed(&file))
}

/// The check, and whether the policy asks Jev.
pub(super) fn policy(env: &Env, named: Option<&Path>) -> (Check, bool) {
    let policy = match LoadedPolicy::find(env, named) {
        Ok(policy) => policy,
        Err(error) => return (Check::of("policy", Err(error)), false),
    };
    let check = match (policy.path(), policy.warnings().first()) {
        (None, _) => Check::skip(
            "policy",
            "none is set, so `govern` blocks everything unless given --policy",
        ),
        (Some(path), Some(warning)) => Check::warn(
            "policy",
            format!("{}: {warning}", path.display()),
            warning.fix(),
        ),
        (Some(path), None) => match policy.check_rewriter(Rewriter::from_env(env).as_ref()) {
            Ok(()) => Check::of("policy", Ok(format!("{} loads", path.display()))),
            Err(warning) => Check::warn("policy", &warning, warning.fix().unwrap_or_default()),
        },
    };
    (check, policy.asks_jev())
}

pub(super) fn jev(env: &Env, needed: bool) -> Check {
    let settings = JevSettings::find(env);
    let unused = |settings: &JevSettings| {
        settings.key.is_none() && settings.base_url == decide::settings::DEFAULT_BASE_URL
    };
    if !needed && settings.as_ref().is_ok_and(unused) {
        return Check::skip(
            "jev",
            "no key: `decide` needs TYPESAFE_API_KEY or --offline-stub; `govern` does not",
        );
    }
    let describe = |settings: JevSettings| {
        let key = settings.key.as_ref().map_or("no key".into(), |key| {
            format!("the key from {}", key.source)
        });
        Ok(format!(
            "{}, with {key}; not called",
            settings.client()?.url()
        ))
    };
    Check::of("jev", settings.and_then(describe))
}
