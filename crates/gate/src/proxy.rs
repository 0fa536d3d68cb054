//! Which proxy, if any, a request goes through.

use std::net::IpAddr;

use ureq::Proxy;
use ureq::http::Uri;

/// The environment's proxy, unless `url` is this machine: a proxy would then be shown secrets that
/// were never meant to leave it, and would reach its own loopback instead.
pub fn for_url(url: &str) -> Option<Proxy> {
    let uri = url.parse::<Uri>().ok()?;
    let host = uri.host()?;
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    let is_loopback = host.eq_ignore_ascii_case("localhost")
        || address.is_ok_and(|ip| ip.to_canonical().is_loopback());
    Proxy::try_from_env().filter(|_| !is_loopback)
}
