//! The model's time.

use jiff::Timestamp;

pub type Millis = u64;
pub const SECOND: Millis = 1000;

/// The model begins an hour after an even minute, so that what was installed before it is old.
pub const START: Millis = 3600 * SECOND;

const EPOCH: i64 = 1_800_000_000_000;

pub fn time(at: Millis) -> Timestamp {
    Timestamp::from_millisecond(EPOCH + at as i64).unwrap()
}

pub fn millis(time: Timestamp) -> Millis {
    (time.as_millisecond() - EPOCH).max(0) as Millis
}
