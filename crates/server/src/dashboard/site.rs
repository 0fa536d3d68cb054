//! The names under which the dashboard answers.

use std::net::IpAddr;
use std::str::FromStr;

use axum::http::Uri;
use axum::http::uri::Authority;
use diagnostic::Error;
use engine::passkeys::RelyingParty;

use crate::oidc::Provider;

/// Where browsers reach the dashboard: `https://` and a host name, or `http://localhost`, with a
/// port if need be. Passkeys belong to its host.
#[derive(Debug, Clone)]
pub struct PublicUrl(RelyingParty);

impl FromStr for PublicUrl {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let refuse = |why| Error::invalid("invalid_public_url", why);
        let shape =
            || refuse("write only a scheme, host and port, such as https://gate.example.com");
        let uri: Uri = text.to_ascii_lowercase().parse().map_err(|_| shape())?;
        let (scheme, host) = uri.scheme_str().zip(uri.host()).ok_or_else(shape)?;
        let port = uri
            .port_u16()
            .map(|port| format!(":{port}"))
            .unwrap_or_default();
        let written = text.strip_suffix('/').unwrap_or(text);
        if host.is_empty() || !written.eq_ignore_ascii_case(&format!("{scheme}://{host}{port}")) {
            return Err(shape());
        }
        if ip_address(host).is_some() {
            return Err(refuse("passkeys need a host name, not an IP address"));
        }
        let port = match (scheme, host, port.as_str()) {
            ("https", _, ":443") | ("http", "localhost", ":80") => "",
            ("https", _, port) | ("http", "localhost", port) => port,
            _ => {
                return Err(refuse(
                    "anywhere but localhost, sign-in and passkeys need https",
                ));
            }
        };
        Ok(Self(RelyingParty {
            id: host.into(),
            origin: format!("{scheme}://{host}{port}"),
        }))
    }
}

pub(crate) struct Site {
    /// Fixed at start. Were it taken from a request, a page on another local port could pass for ours.
    pub(crate) party: RelyingParty,
    is_public: bool,
    /// The OpenID Connect provider that operators can sign in through.
    pub(super) provider: Option<Provider>,
}

impl Site {
    pub(crate) fn new(
        public_url: Option<PublicUrl>,
        port: u16,
        provider: Option<Provider>,
    ) -> Self {
        let local = || RelyingParty {
            id: "localhost".into(),
            origin: match port {
                80 => "http://localhost".into(),
                _ => format!("http://localhost:{port}"),
            },
        };
        Self {
            is_public: public_url.is_some(),
            provider,
            party: public_url.map_or_else(local, |url| url.0),
        }
    }

    pub(super) fn is_https(&self) -> bool {
        self.party.origin.starts_with("https:")
    }

    /// The origin of a request with this `Host`, if that is one of our names. Any other may be a
    /// stranger's name that was pointed at this machine.
    pub(super) fn origin_of(&self, host: &str) -> Option<String> {
        if self.is_public {
            let scheme = if self.is_https() { "https" } else { "http" };
            let PublicUrl(asked) = format!("{scheme}://{host}").parse().ok()?;
            return Some(asked.origin).filter(|origin| *origin == self.party.origin);
        }
        let authority: Authority = host.to_ascii_lowercase().parse().ok()?;
        let name = authority.host();
        let is_loopback =
            name == "localhost" || ip_address(name).is_some_and(|ip| ip.is_loopback());
        (is_loopback && !host.contains('@')).then(|| format!("http://{authority}"))
    }
}

fn ip_address(host: &str) -> Option<IpAddr> {
    host.trim_matches(['[', ']']).parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_public_url_is_spelt_as_a_browser_spells_its_origin() {
        for (written, origin) in [
            ("HTTPS://Gate.Example:443/", "https://gate.example"),
            ("https://gate.example:8443", "https://gate.example:8443"),
            ("http://localhost:9000", "http://localhost:9000"),
        ] {
            assert_eq!(written.parse::<PublicUrl>().unwrap().0.origin, origin);
        }
        let refused = "gate.example http://gate.example ftp://localhost https://192.0.2.1 https://[::1] \
            https://gate.example/path https://gate.example?q https://gate.example#f \
            https://user@gate.example https://gate.example:99999 https://:443";
        for written in refused.split(' ') {
            assert!(written.parse::<PublicUrl>().is_err(), "{written}");
        }
    }
}
