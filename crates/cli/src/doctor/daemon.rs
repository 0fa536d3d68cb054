//! Checks of a Crux daemon, by reading only.

use crux_client::{Client, Version};
use decide::failure::{self, turn_on};
use decide::pin;
use decide::settings::{DaemonSettings, daemon_keyring};
use diagnostic::Error;
use home::{Env, TENANT};
use receipt::PublicKey;

use super::Check;

/// An entity and a receipt id that nothing is stored under.
const PROBE: &str = "crux-jev-doctor";

pub(super) fn checks(env: &Env, settings: Result<Option<DaemonSettings>, Error>) -> Vec<Check> {
    let Some(settings) = settings.transpose() else {
        return vec![Check::skip(
            "daemon_settings",
            "none: decisions go to the local ledger",
        )];
    };
    let (client, sources) =
        match settings.and_then(|settings| Ok((settings.client()?, describe(&settings)))) {
            Ok(found) => found,
            Err(error) => return vec![Check::of("daemon_settings", Err(error))],
        };
    let mut checks = vec![Check::of("daemon_settings", Ok(sources))];
    let mut key = None;
    match client.version() {
        Err(error) => checks.push(Check::of("daemon", Err(failure::daemon(error)))),
        Ok(version) => {
            let published = pin::published_key(&client);
            key = published.as_ref().ok().cloned();
            checks.extend([
                Check::of(
                    "daemon",
                    Ok(format!("version {:.40} answers", version.version)),
                ),
                stream_receipts(&version),
                context_surface(&client, &version),
                scope("scope_query_read", client.facts(PROBE).map(drop)),
                scope(
                    "scope_receipts_read",
                    client.verification(PROBE, TENANT).map(drop),
                ),
                signing_key(env, published),
            ]);
        }
    }
    checks.push(Check::of("keyring", keyring(env, key.as_ref())));
    checks
}

fn describe(settings: &DaemonSettings) -> String {
    let token = settings.token.as_ref().map_or("no token".into(), |token| {
        format!("the token from {}", token.source)
    });
    format!(
        "{} from {}, with {token}",
        settings.url.value, settings.url.source
    )
}

fn stream_receipts(version: &Version) -> Check {
    const FLAG: &str = "CORECRUXD_STREAM_RECEIPTS";
    match version.stream_receipts {
        Some(enabled) => Check::of("stream_receipts", flag(FLAG, enabled)),
        None => Check::warn(
            "stream_receipts",
            format!("this daemon is too old to say whether {FLAG} is on"),
            format!("if `decide` exits 3, {}", turn_on(FLAG)),
        ),
    }
}

fn context_surface(client: &Client, version: &Version) -> Check {
    let enabled = version
        .context_surface
        .map_or_else(|| client.context(PROBE, None, 1).map(|_| true), Ok);
    Check::of(
        "context_surface",
        enabled
            .map_err(failure::daemon)
            .and_then(|enabled| flag("CORECRUXD_CONTEXT_SURFACE", enabled)),
    )
}

fn flag(name: &str, enabled: bool) -> Result<String, Error> {
    if enabled {
        return Ok(format!("{name} is on"));
    }
    Err(Error::unavailable("flag_off", format!("{name} is off")).with_fix(turn_on(name)))
}

fn scope(name: &'static str, probe: Result<(), crux_client::Error>) -> Check {
    Check::of(
        name,
        probe
            .map(|()| "the token has it".into())
            .map_err(failure::daemon),
    )
}

/// An older daemon tells only an admin its key, which is no fault once a key is pinned.
fn signing_key(env: &Env, published: Result<PublicKey, Error>) -> Check {
    match published {
        Err(error) if error.code() == "missing_scope" && keyring(env, None).is_ok() => Check::warn(
            "signing_key",
            error,
            "`crux-jev verify` on a new receipt shows whether the pinned key is current",
        ),
        published => Check::of(
            "signing_key",
            published.map(|key| format!("the daemon signs with {}", key.key_id())),
        ),
    }
}

fn keyring(env: &Env, published: Option<&PublicKey>) -> Result<String, Error> {
    let path = daemon_keyring(env)?;
    let keyring = pin::read_keyring(&path)?;
    match published {
        Some(key) if keyring.get(&key.key_id()).is_none() => Err(pin::changed(key, &keyring)),
        Some(_) => Ok(format!("{} pins the daemon's key", path.display())),
        None => Ok(format!("{} loads", path.display())),
    }
}
