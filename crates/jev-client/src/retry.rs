//! When a call is sent again.
//!
//! Jev cannot tell a repeat from a new call, so a second attempt risks a second charge. We take it
//! after 408, 429, 503 or 529, with which the server turns a call away at the door. Any other
//! failure, silence included, leaves the charge in doubt and is final.

use std::time::{Duration, SystemTime};

/// The most times that one call is sent.
pub const MAX_ATTEMPTS: u32 = 3;
/// A server that asks for a longer wait gets no retry.
pub const MAX_WAIT: Duration = Duration::from_secs(60);

const NOT_PROCESSED: [u16; 4] = [408, 429, 503, 529];
const FIRST_BACKOFF: Duration = Duration::from_millis(500);

/// What the server said about one attempt.
#[derive(Debug, Clone, Copy, Default)]
pub struct Refused<'a> {
    /// The HTTP status.
    pub status: u16,
    /// The `retry-after-ms` header.
    pub retry_after_ms: Option<&'a str>,
    /// The `Retry-After` header: whole seconds or an HTTP date.
    pub retry_after: Option<&'a str>,
}

/// How long to wait after attempt number `attempt` (from 1), or `None` to give up.
pub fn wait(refused: &Refused<'_>, attempt: u32, now: SystemTime) -> Option<Duration> {
    if !NOT_PROCESSED.contains(&refused.status) || attempt >= MAX_ATTEMPTS {
        return None;
    }
    let wait = refused
        .retry_after_ms
        .and_then(milliseconds)
        .or_else(|| seconds_or_date(refused.retry_after?.trim(), now))
        .unwrap_or(FIRST_BACKOFF * (1 << attempt.saturating_sub(1)));
    (wait <= MAX_WAIT).then_some(wait)
}

fn milliseconds(header: &str) -> Option<Duration> {
    let millis: f64 = header.trim().parse().ok()?;
    (millis.is_finite() && millis >= 0.0)
        .then(|| Duration::try_from_secs_f64(millis.abs() / 1000.0).unwrap_or(Duration::MAX))
}

fn seconds_or_date(header: &str, now: SystemTime) -> Option<Duration> {
    if !header.is_empty() && header.bytes().all(|byte| byte.is_ascii_digit()) {
        return Some(header.parse().map_or(Duration::MAX, Duration::from_secs));
    }
    let date = httpdate::parse_http_date(header).ok()?;
    Some(date.duration_since(now).unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Sun, 06 Nov 1994 08:49:37 GMT, the example of RFC 9110.
    fn now() -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_secs(784_111_777)
    }

    fn after(status: u16, attempt: u32) -> Option<u128> {
        let refused = Refused {
            status,
            ..Refused::default()
        };
        wait(&refused, attempt, now()).map(|wait| wait.as_millis())
    }

    fn asked(retry_after_ms: Option<&str>, retry_after: Option<&str>) -> Option<u128> {
        let refused = Refused {
            status: 429,
            retry_after_ms,
            retry_after,
        };
        wait(&refused, 1, now()).map(|wait| wait.as_millis())
    }

    #[test]
    fn only_statuses_that_mean_not_processed_are_retried() {
        let retried: Vec<_> = (100..600)
            .filter(|&status| after(status, 1).is_some())
            .collect();
        assert_eq!(retried, [408, 429, 503, 529]);
    }

    #[test]
    fn backs_off_half_a_second_then_one_and_stops_at_three_attempts() {
        assert_eq!(
            [1, 2, 3].map(|attempt| after(503, attempt)),
            [Some(500), Some(1000), None]
        );
    }

    #[test]
    fn milliseconds_win_when_finite_and_not_negative() {
        for (header, expected) in [("250", 250), ("0", 0), ("-0", 0), (" 1500.5 ", 1500)] {
            assert_eq!(asked(Some(header), Some("7")), Some(expected), "{header}");
        }
        for ignored in ["-1", "NaN", "inf", "soon", ""] {
            assert_eq!(asked(Some(ignored), Some("7")), Some(7000), "{ignored}");
        }
    }

    #[test]
    fn retry_after_is_whole_seconds_or_an_http_date() {
        for (header, expected) in [
            ("2", 2000),
            ("0", 0),
            ("Sun, 06 Nov 1994 08:49:47 GMT", 10_000),
            ("Sunday, 06-Nov-94 08:49:47 GMT", 10_000),
            ("Sun Nov  6 08:49:47 1994", 10_000),
            ("Sat, 05 Nov 1994 08:49:47 GMT", 0),
        ] {
            assert_eq!(asked(None, Some(header)), Some(expected), "{header}");
        }
        for ignored in ["1.5", "-5", "+5", "٣", "soon", ""] {
            assert_eq!(asked(None, Some(ignored)), Some(500), "{ignored}");
        }
    }

    #[test]
    fn a_wait_of_more_than_a_minute_gets_no_retry() {
        assert_eq!(asked(None, Some("60")), Some(60_000));
        assert_eq!(asked(None, Some("61")), None);
        assert_eq!(asked(None, Some(&"9".repeat(40))), None);
        assert_eq!(asked(None, Some("Sun, 06 Nov 1994 08:50:38 GMT")), None);
        assert_eq!(asked(Some("60001"), Some("1")), None);
        assert_eq!(asked(Some("1e300"), None), None);
    }
}
