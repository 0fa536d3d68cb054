//! The time, and the two ways in which records spell it.

use jiff::Timestamp;

/// The machine's time.
#[expect(
    clippy::disallowed_methods,
    reason = "the one place that reads the machine's time"
)]
pub fn now() -> Timestamp {
    Timestamp::now()
}

/// `time` at the precision that records keep.
pub fn to_millisecond(time: Timestamp) -> Timestamp {
    Timestamp::from_millisecond(time.as_millisecond()).unwrap_or(time)
}

/// Such as `2026-09-22T20:42:51.764Z`.
pub fn milliseconds(time: Timestamp) -> String {
    format!("{time:.3}")
}

/// Such as `2026-09-22T20:42:51Z`.
pub fn seconds(time: Timestamp) -> String {
    format!("{time:.0}")
}
