//! The proxy and TLS settings that every HTTP client in crux-jev shares.
//!
//! ```
//! let url = http_agent::base_url(" http://localhost:9620/ ").unwrap();
//! assert_eq!(url, "http://localhost:9620");
//! let agent = http_agent::config(url)?.build().new_agent();
//! assert!(agent.config().proxy().is_none());
//! # Ok::<(), http_agent::Error>(())
//! ```

mod proxy;

use std::net::IpAddr;

use ureq::config::ConfigBuilder;
use ureq::http::Uri;
use ureq::tls::{Certificate, TlsConfig};
use ureq::typestate::AgentScope;
use ureq::{Agent, ProxyProtocol};

/// Why the environment's network settings cannot be used. No variant holds a proxy's password.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The variable of this name holds no usable proxy.
    #[error("{0} is not the URL of an http, https, socks4, socks4a, socks5 or socks5h proxy")]
    BadProxy(&'static str),
    /// No server's certificate could be checked.
    #[error("no root certificates were found in SSL_CERT_FILE, SSL_CERT_DIR or the system's store")]
    NoRoots,
}

impl Error {
    /// A stable name for the cause.
    pub fn code(&self) -> &'static str {
        match self {
            Self::BadProxy(_) => "bad_proxy",
            Self::NoRoots => "no_root_certificates",
        }
    }
}

impl From<Error> for diagnostic::Error {
    fn from(error: Error) -> Self {
        Self::invalid(error.code(), &error).with_fix(match error {
            Error::BadProxy(_) => "write it as http://HOST:PORT, or add the server to NO_PROXY",
            Error::NoRoots => {
                "install the system's CA certificates, or set SSL_CERT_FILE to a PEM file with no byte order mark"
            }
        })
    }
}

/// The settings for an agent that talks to `url`.
///
/// It uses the proxy that curl would use, but none for loopback: a proxy would see secrets that were
/// never meant to leave this machine. It trusts `SSL_CERT_FILE` and `SSL_CERT_DIR`, else the system's
/// roots. It follows no redirect, which could carry a key to another host. An error status is a
/// reply like any other.
///
/// # Errors
/// The proxy for `url` is malformed, or TLS is needed and there are no roots.
pub fn config(url: &str) -> Result<ConfigBuilder<AgentScope>, Error> {
    let uri: Uri = url.parse().unwrap_or_default();
    let proxy = proxy_for(url)?;
    let needs_tls = uri.scheme_str() == Some("https")
        || (proxy.as_ref()).is_some_and(|proxy| proxy.protocol() == ProxyProtocol::Https);
    let config = Agent::config_builder()
        .proxy(proxy)
        .max_redirects(0)
        .http_status_as_error(false);
    // Reading the roots takes milliseconds, which a hook would pay at every start.
    Ok(match needs_tls {
        true => config.tls_config(tls()?),
        false => config,
    })
}

/// The proxy that [`config`] chooses, for a client of another library.
///
/// # Errors
/// It is malformed.
pub fn proxy_for(url: &str) -> Result<Option<ureq::Proxy>, Error> {
    match is_loopback(url) {
        true => Ok(None),
        false => proxy::choose(&url.parse().unwrap_or_default(), |name| {
            std::env::var(name).ok()
        }),
    }
}

/// The TLS settings that [`config`] chooses, for a client of another library.
///
/// # Errors
/// `url` is `https`, and there are no roots.
pub fn rustls_for(url: &str) -> Result<rustls::ClientConfig, Error> {
    let mut store = rustls::RootCertStore::empty();
    if url.parse::<Uri>().unwrap_or_default().scheme_str() == Some("https") {
        store.add_parsable_certificates(roots()?);
    }
    let versions = rustls::ClientConfig::builder_with_provider(provider().into())
        .with_safe_default_protocol_versions();
    let builder = versions.map_err(|_| Error::NoRoots)?;
    Ok(builder.with_root_certificates(store).with_no_client_auth())
}

/// `url` without spaces or a final slash, if it is `http(s)://host[:port][/path]`.
pub fn base_url(url: &str) -> Option<&str> {
    let url = url.trim().trim_end_matches('/');
    let uri: Uri = url.parse().ok()?;
    let is_plain = !url.contains(['?', '#']) && !uri.authority()?.as_str().contains('@');
    let is_web = matches!(uri.scheme_str()?, "http" | "https") && !host(&uri).is_empty();
    (is_plain && is_web).then_some(url)
}

/// Whether `url` names this machine.
pub fn is_loopback(url: &str) -> bool {
    let uri = url.parse().unwrap_or_default();
    host(&uri).eq_ignore_ascii_case("localhost")
        || (host(&uri).parse()).is_ok_and(|ip: IpAddr| ip.to_canonical().is_loopback())
}

fn host(uri: &Uri) -> &str {
    uri.host().unwrap_or_default().trim_matches(['[', ']'])
}

fn tls() -> Result<TlsConfig, Error> {
    let roots = roots()?;
    let roots = roots.iter().map(|it| Certificate::from_der(it).to_owned());
    Ok(TlsConfig::builder()
        .root_certs(roots.into())
        .unversioned_rustls_crypto_provider(provider().into())
        .build())
}

fn roots() -> Result<Vec<rustls::pki_types::CertificateDer<'static>>, Error> {
    let roots = rustls_native_certs::load_native_certs().certs;
    (!roots.is_empty()).then_some(roots).ok_or(Error::NoRoots)
}

#[expect(deprecated, reason = "ring has no post-quantum key exchange")]
fn provider() -> rustls::crypto::CryptoProvider {
    rustls::crypto::ring::default_provider()
}
