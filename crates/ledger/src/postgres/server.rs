//! A database's URL, and what it means for the connection's security.

use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use postgres::config::{Host, SslMode, TargetSessionAttrs};
use postgres::{Client, Config, NoTls};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::tls::{self, Check};
use crate::Error;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);

/// A PostgreSQL database, parsed from a `postgres://` URL. It prints without its password.
#[derive(Clone)]
pub struct Server {
    config: Arc<Config>,
    tls: Option<MakeRustlsConnect>,
}

impl Server {
    pub(super) fn connect(&self) -> Result<Client, Error> {
        Ok(match &self.tls {
            Some(tls) => self.config.connect(tls.clone()),
            None => self.config.connect(NoTls),
        }?)
    }

    /// How long it may take to try every host.
    pub(super) fn connect_limit(&self) -> Duration {
        let each = self.config.get_connect_timeout();
        let hosts = u32::try_from(self.config.get_hosts().len()).unwrap_or(1);
        each.unwrap_or(&CONNECT_TIMEOUT).saturating_mul(hosts)
    }
}

impl FromStr for Server {
    type Err = Error;

    fn from_str(url: &str) -> Result<Self, Error> {
        check_shape(url)?;
        // The client knows neither `sslrootcert` nor the modes that verify.
        let (address, query) = url.split_once('?').unwrap_or((url, ""));
        let (mut mode, mut roots, mut others) = (None, None, Vec::new());
        for parameter in query.split('&').filter(|parameter| !parameter.is_empty()) {
            match parameter.split_once('=') {
                Some(("sslmode", value)) => mode = Some(value),
                Some(("sslrootcert", value)) => {
                    roots = Some(percent_decode_str(value).decode_utf8_lossy());
                }
                _ => others.push(parameter),
            }
        }
        // Its message could quote part of a password.
        let mut config: Config = format!("{address}?{}", others.join("&"))
            .parse()
            .map_err(|_| bad_url("has a malformed host or port, or an unsupported parameter"))?;
        if config.get_hosts().is_empty() {
            return Err(bad_url("names no host"));
        }

        let tls = check_for(&config, mode, roots.is_some())?
            .map(|check| tls::connector(check, roots.as_deref()))
            .transpose()?;
        config.ssl_mode(match tls {
            Some(_) => SslMode::Require,
            None => SslMode::Disable,
        });
        set_defaults(&mut config);
        Ok(Self {
            config: Arc::new(config),
            tls,
        })
    }
}

/// Refuses a URL whose password would be read as a host or user name, and so be printed or sent.
fn check_shape(url: &str) -> Result<(), Error> {
    let Some(("postgres" | "postgresql", rest)) = url.split_once("://") else {
        return Err(bad_url("does not start with postgres://"));
    };
    if url.contains(char::is_control) {
        return Err(bad_url("is not one line of text"));
    }
    match rest.rsplit_once('@') {
        Some((user, _)) if user.contains(['@', '/', '?']) => Err(bad_url(
            "has an @, / or ? in a name or password, which must be written %40, %2F or %3F",
        )),
        _ => Ok(()),
    }
}

/// What to check of the server's certificate; `None` for no TLS. There is no mode that encrypts
/// without checking, and none that tries TLS and then does without.
fn check_for(config: &Config, mode: Option<&str>, has_roots: bool) -> Result<Option<Check>, Error> {
    let only_sockets = config.get_hostaddrs().is_empty()
        && !(config.get_hosts().iter()).any(|host| matches!(host, Host::Tcp(_)));
    let check = match mode {
        Some("disable") => None,
        None | Some("allow" | "prefer") if is_local(config) && !has_roots => None,
        None | Some("allow" | "prefer" | "require" | "verify-full") => Some(Check::IssuerAndName),
        Some("verify-ca") => Some(Check::Issuer),
        Some(_) => {
            return Err(bad_url(
                "has an sslmode other than disable, allow, prefer, require, verify-ca or verify-full",
            ));
        }
    };
    // PostgreSQL has no TLS on a socket.
    Ok(check.filter(|_| !only_sockets))
}

fn is_local(config: &Config) -> bool {
    let is_local_host = |host: &Host| match host {
        Host::Tcp(name) => {
            name == "localhost" || name.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
        }
        #[cfg(unix)]
        Host::Unix(_) => true,
    };
    match config.get_hostaddrs() {
        [] => config.get_hosts().iter().all(is_local_host),
        addresses => addresses.iter().all(IpAddr::is_loopback),
    }
}

fn set_defaults(config: &mut Config) {
    if config.get_application_name().is_none() {
        config.application_name("crux-jev");
    }
    if config.get_connect_timeout().is_none() {
        config.connect_timeout(CONNECT_TIMEOUT);
    }
    if config.get_tcp_user_timeout().is_none() {
        config.tcp_user_timeout(Duration::from_secs(10));
    }
    // Of several hosts, only the primary will do.
    if config.get_hosts().len() > 1 {
        config.target_session_attrs(TargetSessionAttrs::ReadWrite);
    }
    config
        .keepalives_idle(Duration::from_secs(5))
        .keepalives_interval(Duration::from_secs(2))
        .keepalives_retries(3)
        .notice_callback(drop);
}

pub(super) fn bad_url(problem: &'static str) -> Error {
    Error::Invalid {
        field: "the URL",
        problem,
    }
}

impl fmt::Display for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("postgres://")?;
        match self.config.get_hosts().first() {
            Some(Host::Tcp(name)) => f.write_str(name)?,
            #[cfg(unix)]
            Some(Host::Unix(folder)) => write!(f, "{}", folder.display())?,
            None => {}
        }
        let port = self.config.get_ports().first().unwrap_or(&5432);
        write!(
            f,
            ":{port}/{}",
            self.config.get_dbname().unwrap_or_default()
        )
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_this_machine_or_an_explicit_disable_goes_without_tls() {
        let full = Some(Check::IssuerAndName);
        for (address, mode, expected) in [
            ("db.example/d", None, full),
            ("db.example/d", Some("allow"), full),
            ("db.example/d", Some("prefer"), full),
            ("db.example/d", Some("require"), full),
            ("db.example/d", Some("verify-ca"), Some(Check::Issuer)),
            ("db.example/d", Some("disable"), None),
            ("localhost,db.example/d", None, full),
            ("localhost/d?host=db.example", None, full),
            ("localhost/d?hostaddr=192.0.2.1", None, full),
            ("127.0.0.1.example/d", None, full),
            ("localhost/d", Some("require"), full),
            ("localhost/d", Some("prefer"), None),
            ("[::1]/d", None, None),
            #[cfg(unix)]
            ("/d?host=/run/postgresql", Some("require"), None),
        ] {
            let config = format!("postgres://{address}").parse().unwrap();
            let check = check_for(&config, mode, false).unwrap();
            assert_eq!(check, expected, "{address} {mode:?}");
        }
    }

    #[test]
    fn no_spelling_of_a_url_prints_its_password() {
        for (url, parses) in [
            ("postgres://u:hunter@localhost:6/d", true),
            ("postgres://localhost/d?password=hunter", true),
            ("postgres://u:x@hunter@localhost/d", false),
            ("postgres://u:1/hunter@localhost/d", false),
            ("postgres://localhost/d?password=hunter@x", false),
            ("postgres://localhost/d?password=x&hunter=2", false),
            ("postgres://u:hunter/d", false),
            ("postgres://localhost/d?sslmode=hunter", false),
            ("host=localhost password=hunter", false),
        ] {
            let server = url.parse::<Server>();
            assert_eq!(server.is_ok(), parses, "{url}");
            assert!(!format!("{server:?}").contains("hunter"), "{url}");
        }
    }
}
