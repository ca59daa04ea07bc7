//! One scale for the times of watches and of the audit log: seconds since the benchmark began.

use std::fmt::Display;
use std::sync::LazyLock;
use std::time::Instant;

use jiff::Timestamp;

static BEGINNING: LazyLock<(Instant, Timestamp)> = LazyLock::new(|| (Instant::now(), Timestamp::now()));

pub fn now() -> f64 {
    BEGINNING.0.elapsed().as_secs_f64()
}

pub fn of_instant(instant: Instant) -> f64 {
    instant.duration_since(BEGINNING.0).as_secs_f64()
}

pub fn of_timestamp(timestamp: Timestamp) -> f64 {
    timestamp.duration_since(BEGINNING.1).as_secs_f64()
}

pub fn earliest(times: impl Iterator<Item = f64>) -> Option<f64> {
    times.min_by(f64::total_cmp)
}

pub fn latest(times: impl Iterator<Item = f64>) -> Option<f64> {
    times.max_by(f64::total_cmp)
}

/// Reports progress, apart from the results.
pub fn say(message: impl Display) {
    eprintln!("{:6.1} s  {message}", now());
}
