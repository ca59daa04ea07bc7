//! The time that steps are told.

use jiff::Timestamp;

/// Times in status are compared with stored ones, which keep microseconds at most.
pub fn now() -> Timestamp {
    let now = Timestamp::now();
    Timestamp::from_millisecond(now.as_millisecond()).unwrap_or(now)
}
