//! Chooses a proxy from the environment, by curl's rules.

use std::net::IpAddr;

use ipnet::IpNet;
use ureq::http::Uri;
use ureq::{Proxy, ProxyProtocol};

use crate::Error;

/// The proxy for `uri`, given a way to read variables.
pub(crate) fn choose(
    uri: &Uri,
    variable: impl Fn(&str) -> Option<String>,
) -> Result<Option<Proxy>, Error> {
    let first = |names: &[&'static str]| {
        let is_set = |value: &String| !value.is_empty();
        (names.iter()).find_map(|&name| Some((name, variable(name).filter(is_set)?)))
    };
    let exempt = first(&["no_proxy", "NO_PROXY"]);
    if exempt.is_some_and(|(_, list)| is_listed(crate::host(uri), &list)) {
        return Ok(None);
    }
    let setting = match uri.scheme_str() {
        Some("https") => first(&["https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"]),
        // Not `HTTP_PROXY`, which a request's `Proxy` header sets in a CGI program.
        _ => first(&["http_proxy", "all_proxy", "ALL_PROXY"]),
    };
    let proxy = setting.map(|(name, url)| parse(&url).map_err(|_| Error::BadProxy(name)));
    proxy.transpose()
}

fn parse(url: &str) -> Result<Proxy, ureq::Error> {
    let proxy = Proxy::new(url)?;
    match (proxy.protocol(), proxy.uri().authority()) {
        (ProxyProtocol::Http, Some(address)) if address.port().is_none() => {
            Proxy::new(&format!("http://{address}:1080"))
        }
        _ => Ok(proxy),
    }
}

/// Whether `list` is `*`, or holds the host, a domain above it, or a network that it is in.
fn is_listed(host: &str, list: &str) -> bool {
    let mut entries = list.split([',', ' ', '\t']);
    let domain = |name: &str| format!(".{}", name.trim_matches('.').to_ascii_lowercase());
    match host.parse::<IpAddr>() {
        _ if list == "*" => true,
        Ok(ip) => entries.any(|entry| {
            entry.parse() == Ok(ip) || entry.parse().is_ok_and(|net: IpNet| net.contains(&ip))
        }),
        Err(_) => entries.any(|entry| domain(host).ends_with(&domain(entry))),
    }
}

#[cfg(test)]
mod tests {
    use std::io::Read;
    use std::net::TcpListener;
    use std::process::Command;
    use std::sync::mpsc;

    use super::*;

    /// A URL, variables between semicolons, and where the request goes: to proxy A or B, or direct.
    const CASES: [(&str, &str, &str); 26] = [
        ("https://a.test", "", "direct"),
        ("https://a.test", "HTTPS_PROXY=A", "A"),
        ("https://a.test", "https_proxy=A;HTTPS_PROXY=B", "A"),
        ("https://a.test", "https_proxy=;HTTPS_PROXY=B", "B"),
        (
            "https://a.test",
            "HTTPS_PROXY=http://u:p%40@A/;all_proxy=B",
            "A",
        ),
        ("https://a.test", "http_proxy=A", "direct"),
        ("https://a.test", "http_proxy=A;ALL_PROXY=B", "B"),
        ("https://a.test", "ALL_PROXY=socks5h://A", "A"),
        ("http://a.test", "https_proxy=A", "direct"),
        ("http://a.test", "http_proxy=A", "A"),
        ("http://a.test", "HTTP_PROXY=A", "direct"),
        ("http://a.test", "all_proxy=A;ALL_PROXY=B", "A"),
        ("http://a.test", "all_proxy=A;NO_PROXY=*", "direct"),
        ("http://a.test", "all_proxy=A;NO_PROXY=b.test,*", "A"),
        (
            "http://a.test",
            "all_proxy=A;no_proxy=b.test,;NO_PROXY=a.test",
            "A",
        ),
        (
            "http://a.test",
            "all_proxy=A;NO_PROXY=b.test , .A.Test.",
            "direct",
        ),
        (
            "http://x.a.test:81",
            "all_proxy=A;NO_PROXY=a.test",
            "direct",
        ),
        ("http://x.a.test.", "all_proxy=A;NO_PROXY=.a.test", "direct"),
        ("http://x.a.test", "all_proxy=A;NO_PROXY=*.a.test", "A"),
        ("http://xa.test", "all_proxy=A;NO_PROXY=a.test", "A"),
        ("http://a.test:81", "all_proxy=A;NO_PROXY=a.test:81", "A"),
        (
            "http://127.0.2.9",
            "all_proxy=A;NO_PROXY=127.0.2.9",
            "direct",
        ),
        (
            "http://127.0.2.9",
            "all_proxy=A;NO_PROXY=127.0.2.1/28",
            "direct",
        ),
        ("http://127.0.2.9", "all_proxy=A;NO_PROXY=127.0.2.0/29", "A"),
        ("http://127.0.2.9", "all_proxy=A;NO_PROXY=2.9", "A"),
        ("http://[::1]", "all_proxy=A;NO_PROXY=::1", "direct"),
    ];

    fn pairs(variables: &str) -> impl Iterator<Item = (&str, &str)> {
        variables.split(';').filter_map(|it| it.split_once('='))
    }

    fn chosen(url: &str, variables: &str) -> Result<Option<Proxy>, Error> {
        choose(&url.parse().unwrap(), |name| {
            pairs(variables).find_map(|(key, value)| (key == name).then(|| value.into()))
        })
    }

    #[test]
    fn a_request_goes_where_the_variables_say() {
        for (url, variables, expected) in CASES {
            let proxy = chosen(url, variables).unwrap();
            let route = proxy.as_ref().map_or("direct", Proxy::host);
            assert_eq!(route, expected, "{url} {variables}");
        }
        // curl's manual says this too, but curl 7.88 uses the proxy.
        assert_eq!(
            chosen("http://[::1]", "all_proxy=A;NO_PROXY=::/64"),
            Ok(None)
        );
        let bare = chosen("http://a.test", "http_proxy=u:p@A")
            .unwrap()
            .unwrap();
        assert_eq!((bare.port(), bare.password()), (1080, Some("p")));
    }

    #[test]
    fn a_proxy_that_cannot_be_used_is_not_skipped() {
        let refused = chosen("https://a.test", "HTTPS_PROXY=ftp://u:p@A;all_proxy=B");
        assert_eq!(refused, Err(Error::BadProxy("HTTPS_PROXY")));
    }

    #[test]
    #[ignore = "needs curl; `cargo xtask interop network` runs it"]
    fn curl_goes_the_same_way() {
        let (report, reached) = mpsc::channel();
        let [a, b, direct] = ["A", "B", "direct"].map(|name| {
            let listener = TcpListener::bind("127.0.0.1:0").unwrap();
            let (address, report) = (listener.local_addr().unwrap(), report.clone());
            std::thread::spawn(move || {
                for mut client in listener.incoming().flatten() {
                    client.read_exact(&mut [0]).unwrap();
                    report.send(name).unwrap();
                }
            });
            address.to_string()
        });
        for (url, variables, expected) in CASES {
            let real = pairs(variables).map(|(name, value)| match name.to_lowercase().as_str() {
                "no_proxy" => (name, value.into()),
                _ => (name, value.replace('A', &a).replace('B', &b)),
            });
            // With `--connect-to`, curl resolves no name and stays on loopback.
            let mut curl = Command::new("curl");
            curl.args(["--disable", "--connect-to", &format!("::{direct}"), url]);
            curl.env_clear().envs(real).output().unwrap();
            assert_eq!(reached.try_recv(), Ok(expected), "{url} {variables}");
        }
    }
}
