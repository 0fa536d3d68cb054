//! The globs of `allow`: values that need no origin.

use percent_encoding::percent_decode_str;

use super::links::{self, strip};
use super::words::{is_address, split_host};
use crate::policy::{Flaw, Pattern};
use crate::text::{is_invisible, label};

/// A glob whose wildcards cannot reach across the parts of an address or a URL. `*@example.com`
/// must not let in `evil@evil.example,jo@example.com`, nor `evil.example/@example.com`.
#[derive(Debug)]
pub(super) struct Allowed {
    needs_https: bool,
    /// For an address or a host, in lower case.
    start: Option<Pattern>,
    /// For what follows the first `/`, `?` or `#`.
    path: Option<Pattern>,
}

impl Allowed {
    pub(super) fn parse(glob: &str) -> Result<Self, Flaw> {
        let rest = without_scheme(glob);
        let (start, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let is_destination = rest != glob || start.contains(['@', '.']);
        if start.ends_with('*') && (is_destination || start == "*") {
            return Err(Flaw::new(
                format!("`{}` would let in any domain", label(glob)),
                "end the domain with its name, as in \"*@example.com\" or \"https://example.com/*\"",
            ));
        }
        let pattern = |it: &str| (!it.is_empty()).then(|| Pattern::parse(it)).transpose();
        Ok(Self {
            needs_https: strip(glob, "https://").is_some(),
            start: pattern(&start.to_ascii_lowercase())?,
            path: pattern(if path == "/" { "" } else { path })?,
        })
    }

    /// Whether one of `globs` lets in `value`, and every URL that is nested in it.
    pub(super) fn any_covers(globs: &[Self], value: &str) -> bool {
        let covers = |value: &str| globs.iter().any(|glob| glob.covers(value));
        let mut outer = value.to_owned();
        // Each round takes one level of redirects, so a few are plenty.
        for _ in 0..4 {
            if !covers(&outer) {
                return false;
            }
            match &links::disguised(split_host(without_scheme(&outer)).1)[..] {
                [] => return true,
                [inner] => outer.clone_from(inner),
                _ => return false,
            }
        }
        false
    }

    fn covers(&self, value: &str) -> bool {
        let rest = without_scheme(value);
        let (start, path) = split_host(rest);
        let glob = self.start.as_ref().map_or("", Pattern::source);
        let is_spelt_out = |mark: char| start.matches(mark).count() <= glob.matches(mark).count();
        let is_safe = |it: char| it.is_alphanumeric() || "._+-'".contains(it) || is_spelt_out(it);
        let matches = |pattern: &Option<Pattern>, text: &str| {
            pattern
                .as_ref()
                .map_or(text.is_empty(), |it| it.matches(text))
        };
        let decoded = percent_decode_str(path).decode_utf8_lossy();
        let is_odd = |it: char| it.is_whitespace() || is_invisible(it) || "\\@".contains(it);
        start.len() <= 320
            && matches(&self.start, &start.to_ascii_lowercase())
            && start.chars().all(is_safe)
            && glob.contains('@') == is_address(value)
            && !(self.needs_https && strip(value, "http://").is_some())
            && (matches(&self.path, path) || matches!(path, "" | "/") && self.covers_root())
            && !path.contains(is_odd)
            && !decoded.split(['/', '\\']).any(|step| step == "..")
    }

    fn covers_root(&self) -> bool {
        self.path.as_ref().is_none_or(|path| path.matches("/"))
    }
}

fn without_scheme(text: &str) -> &str {
    let rest = strip(text, "https://").or_else(|| strip(text, "http://"));
    rest.unwrap_or(text)
}
