//! A database's URL: which hosts to try, and how securely.

use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use tokio::task::JoinHandle;
use tokio::time::timeout;
use tokio_postgres::config::{Host, SslMode, TargetSessionAttrs};
use tokio_postgres::{Client, Config, NoTls};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::error::{bad_url, too_slow};
use super::tls::{self, Check};
use crate::Error;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
const TCP_USER_TIMEOUT: Duration = Duration::from_secs(10);

/// A PostgreSQL database, parsed from a `postgres://` URL. It prints without its password.
#[derive(Clone)]
pub struct Server {
    /// One for each host. The client would try them in turn, but waits for ever on a silent one.
    hosts: Arc<[Config]>,
    tls: Option<MakeRustlsConnect>,
    /// How long each host may take to let us in.
    pub(super) connect_limit: Duration,
}

/// A client, and the task that does its I/O.
type Connected = (Client, JoinHandle<Result<(), tokio_postgres::Error>>);

impl Server {
    /// Connects to the first host that answers in time, or gives the last one's error.
    pub(super) async fn connect(&self) -> Result<Connected, Error> {
        let mut failure = bad_url("names no host");
        for host in self.hosts.iter() {
            match timeout(self.connect_limit, self.connect_to(host)).await {
                Ok(Ok(connected)) => return Ok(connected),
                Ok(Err(error)) => failure = error.into(),
                Err(elapsed) => failure = too_slow(elapsed),
            }
        }
        Err(failure)
    }

    async fn connect_to(&self, host: &Config) -> Result<Connected, tokio_postgres::Error> {
        match self.tls.clone() {
            Some(tls) => (host.connect(tls).await).map(|(client, io)| (client, tokio::spawn(io))),
            None => (host.connect(NoTls).await).map(|(client, io)| (client, tokio::spawn(io))),
        }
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
                _ => {
                    check_parameter(parameter, &others)?;
                    others.push(parameter);
                }
            }
        }
        // Its message could quote part of a password.
        let config: Config = format!("{address}?{}", others.join("&"))
            .parse()
            .map_err(|_| bad_url("has a malformed host or port"))?;
        let tls = check_for(&config, mode, roots.is_some())?
            .map(|check| tls::connector(check, roots.as_deref()))
            .transpose()?;
        Ok(Self {
            hosts: each_host(&config, tls.is_some())?,
            connect_limit: *config.get_connect_timeout().unwrap_or(&CONNECT_TIMEOUT),
            tls,
        })
    }
}

/// Refuses a parameter that the client cannot use. The message has its name, but not its value.
fn check_parameter(parameter: &str, earlier: &[&str]) -> Result<(), Error> {
    if format!("postgres://?{parameter}").parse::<Config>().is_ok() {
        return Ok(());
    }
    // After an unescaped `&` in a password, the "name" is the rest of that password.
    if earlier.iter().any(|it| it.starts_with("password=")) {
        return Err(bad_url(
            "has an unsupported parameter after `password`; write & in a password as %26",
        ));
    }
    let is_in_name = |it: char| it.is_ascii_alphanumeric() || "_-".contains(it);
    let name: String = parameter.chars().take_while(|it| is_in_name(*it)).collect();
    Err(bad_url(format!(
        "has a parameter `{name}` that is unknown or has an invalid value"
    )))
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

/// The URL's settings and our defaults, once for each of its hosts.
fn each_host(url: &Config, tls: bool) -> Result<Arc<[Config]>, Error> {
    let (hosts, addresses, ports) = (url.get_hosts(), url.get_hostaddrs(), url.get_ports());
    if hosts.is_empty() {
        return Err(bad_url("names no host"));
    }
    if ![0, hosts.len()].contains(&addresses.len()) || ![0, 1, hosts.len()].contains(&ports.len()) {
        return Err(bad_url("does not have one port and hostaddr for each host"));
    }
    let configure = |(index, host): (usize, &Host)| {
        let mut config = Config::new();
        match host {
            Host::Tcp(name) => config.host(name),
            #[cfg(unix)]
            Host::Unix(folder) => config.host_path(folder),
        };
        addresses.get(index).map(|ip| config.hostaddr(*ip));
        url.get_user().map(|name| config.user(name));
        url.get_password().map(|secret| config.password(secret));
        url.get_dbname().map(|name| config.dbname(name));
        url.get_options().map(|options| config.options(options));
        config
            .port(*ports.get(index).or(ports.first()).unwrap_or(&5432))
            .application_name(url.get_application_name().unwrap_or("crux-jev"))
            .ssl_mode(if tls {
                SslMode::Require
            } else {
                SslMode::Disable
            })
            .ssl_negotiation(url.get_ssl_negotiation())
            .channel_binding(url.get_channel_binding())
            // Of several hosts, only the primary will do.
            .target_session_attrs(match hosts {
                [_] => url.get_target_session_attrs(),
                _ => TargetSessionAttrs::ReadWrite,
            })
            .tcp_user_timeout(*url.get_tcp_user_timeout().unwrap_or(&TCP_USER_TIMEOUT))
            .keepalives(url.get_keepalives())
            .keepalives_idle(Duration::from_secs(5))
            .keepalives_interval(Duration::from_secs(2))
            .keepalives_retries(3);
        config
    };
    Ok(hosts.iter().enumerate().map(configure).collect())
}

impl fmt::Display for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let first = self.hosts.first().ok_or(fmt::Error)?;
        f.write_str("postgres://")?;
        match first.get_hosts().first() {
            Some(Host::Tcp(name)) => f.write_str(name)?,
            #[cfg(unix)]
            Some(Host::Unix(folder)) => write!(f, "{}", folder.display())?,
            None => {}
        }
        let port = first.get_ports().first().unwrap_or(&5432);
        write!(f, ":{port}/{}", first.get_dbname().unwrap_or_default())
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
    fn a_parameter_that_cannot_be_used_is_named_without_its_value() {
        for name in ["sslpassword", "sslcert", "connect_timeout", "pasword"] {
            let url = format!("postgres://u:hunter@localhost/d?user=u&{name}=hunter");
            let error = url.parse::<Server>().unwrap_err().to_string();
            assert!(error.contains(&format!("`{name}`")), "{error}");
            assert!(!error.contains("hunter"), "{error}");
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
            ("postgres://localhost/d?password:hunter", false),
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
