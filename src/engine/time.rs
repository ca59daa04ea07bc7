//! Arithmetic on times that cannot overflow, and the alarm that makes the engine independent of polling.

use jiff::{SignedDuration, Timestamp};

/// Counts the engine's looks at the world. Revisions have no order of their own, so "later" always means a higher tick.
pub type Tick = u64;

/// How long the engine waits for something that it can do without, and the least that it gives a wave to turn Healthy.
pub const PATIENCE: SignedDuration = SignedDuration::from_secs(10);

pub fn after(time: Timestamp, wait: SignedDuration) -> Timestamp {
    time.checked_add(wait).unwrap_or(Timestamp::MAX)
}

pub fn seconds_after(time: Timestamp, seconds: i64) -> Timestamp {
    after(time, SignedDuration::from_secs(seconds))
}

/// Argo CD's times and Kubernetes' have no fractions.
pub fn whole_second(time: Timestamp) -> Timestamp {
    Timestamp::from_second(time.as_second()).unwrap_or(time)
}

/// `first`, multiplied by `factor` for each earlier try, up to `longest`.
pub fn backoff(first: SignedDuration, factor: i32, earlier_tries: u32, longest: SignedDuration) -> SignedDuration {
    first.saturating_mul(factor.saturating_pow(earlier_tries)).min(longest)
}

pub struct Alarm {
    pub now: Timestamp,
    pub wake_at: Option<Timestamp>,
}

impl Alarm {
    pub fn new(now: Timestamp) -> Self {
        Self { now, wake_at: None }
    }

    pub fn set(&mut self, time: Timestamp) {
        self.wake_at = Some(self.wake_at.map_or(time, |earlier| earlier.min(time)));
    }

    /// Whether the time has come. If it has not, there will be a step when it does.
    pub fn has_come(&mut self, time: Timestamp) -> bool {
        if time > self.now {
            self.set(time);
        }
        time <= self.now
    }
}
