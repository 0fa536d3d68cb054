//! The dashboard's two cookies.

use axum::http::header::{COOKIE, SET_COOKIE};
use axum::http::{HeaderMap, HeaderName};
use axum::response::AppendHeaders;

use super::Site;

pub(super) struct Cookie {
    name: &'static str,
    same_site: &'static str,
}

pub(super) const SESSION: Cookie = Cookie {
    name: "crux_jev_session",
    same_site: "Strict",
};

/// A sign-in that has gone to the provider. It must come along when that other site links back.
pub(super) const SIGN_IN: Cookie = Cookie {
    name: "crux_jev_sign_in",
    same_site: "Lax",
};

pub(super) type SetCookie = AppendHeaders<[(HeaderName, String); 1]>;

impl Cookie {
    pub(super) fn get(&self, site: &Site, headers: &HeaderMap) -> Option<String> {
        let prefix = format!("{}=", self.full_name(site));
        // As bytes, since other programs on localhost set cookies that need not be ASCII.
        let value = (headers.get_all(COOKIE).into_iter())
            .flat_map(|line| line.as_bytes().split(|byte| *byte == b';'))
            .find_map(|pair| pair.trim_ascii().strip_prefix(prefix.as_bytes()))?;
        Some(String::from_utf8_lossy(value).into())
    }

    pub(super) fn set(&self, site: &Site, value: &str, seconds: i64) -> SetCookie {
        let (name, same_site) = (self.full_name(site), self.same_site);
        let secure = if site.is_https() { "; Secure" } else { "" };
        let attributes =
            format!("Path=/; Max-Age={seconds}; HttpOnly; SameSite={same_site}{secure}");
        AppendHeaders([(SET_COOKIE, format!("{name}={value}; {attributes}"))])
    }

    /// The prefix keeps a neighbouring host from setting the cookie. Browsers allow it only under https.
    fn full_name(&self, site: &Site) -> String {
        let prefix = if site.is_https() { "__Host-" } else { "" };
        format!("{prefix}{}", self.name)
    }
}
