//! The `traceparent` of W3C Trace Context, which ties a Decision to the caller's trace.

use super::Behavior;

impl Behavior {
    /// The trace that the action is part of. As the standard asks, a malformed value is ignored.
    pub fn traceparent(&self) -> Option<&str> {
        well_formed(self.member("traceparent")?)
    }

    /// The same action, as part of the trace in a `traceparent` header. Its own trace comes first.
    #[must_use]
    pub fn with_traceparent(self, header: Option<&str>) -> Self {
        let header = header.and_then(well_formed);
        header
            .filter(|_| self.traceparent().is_none())
            .and_then(|header| self.with("traceparent", header.into()).ok())
            .unwrap_or(self)
    }
}

/// The version, trace id, parent id and flags. What a later version adds after them is dropped.
fn well_formed(text: &str) -> Option<&str> {
    let (known, rest) = text.trim().split_at_checked(55)?;
    let [version, trace, parent, flags] = known.split('-').collect::<Vec<_>>()[..] else {
        return None;
    };
    let is_hex = |part: &str, digits| {
        part.len() == digits
            && part
                .bytes()
                .all(|it| matches!(it, b'0'..=b'9' | b'a'..=b'f'))
    };
    let is_id = |part: &str, digits| is_hex(part, digits) && part.bytes().any(|it| it != b'0');
    let ends = rest.is_empty() || version != "00" && rest.starts_with('-');
    let is_version = is_hex(version, 2) && version != "ff";
    (is_version && is_id(trace, 32) && is_id(parent, 16) && is_hex(flags, 2) && ends)
        .then_some(known)
}

#[cfg(test)]
mod tests {
    use super::well_formed;

    #[test]
    fn only_a_well_formed_traceparent_is_kept() {
        let valid = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01";
        assert_eq!(well_formed(valid), Some(valid));
        let later = valid.replacen("00", "cc", 1);
        assert_eq!(well_formed(&format!("{later}-more")), Some(&*later));
        for malformed in [
            valid.to_uppercase(),
            valid.replacen("00", "ff", 1),
            valid.replace("00f067aa0ba902b7", &"0".repeat(16)),
            valid.replace('a', "é"),
            format!("{valid}-more"),
            "jo@example.com".into(),
        ] {
            assert_eq!(well_formed(&malformed), None, "{malformed}");
        }
    }
}
