//! Our writes to one object: one at a time, and with backoff after a failure.

use jiff::{SignedDuration, Timestamp};

use crate::engine::time::{after, backoff, seconds_after};
use crate::model::{Outcome, Stamp, Text};

/// An operation that we sent, and that no snapshot has shown yet.
#[derive(Clone, Copy)]
pub struct Sent {
    pub stamp: Stamp,
    pub at: Timestamp,
    /// The newest history entry at that time.
    pub after_history: Option<i64>,
}

#[derive(Default)]
pub struct PendingWrite {
    /// Something was written onto the version that the snapshot still shows.
    pub is_written: bool,
    /// Sent for that version.
    pub operation: Option<Sent>,
    /// A reply was lost, so the operation may arrive whatever later replies say.
    is_in_doubt: bool,
    failures: u32,
    pub not_before: Option<Timestamp>,
    refusal: Option<Text>,
    /// Since when Argo CD has not taken up a request, and how often it was reminded.
    pub unheeded: Option<(Timestamp, u32)>,
    /// When it was last healed, and how often before that in a row.
    pub healed: Option<(Timestamp, u32)>,
}

impl PendingWrite {
    /// The object has a new version, so nothing that was sent for the old one can still arrive.
    pub fn outdate(&mut self) -> Option<Sent> {
        (self.is_written, self.is_in_doubt) = (false, false);
        if self.refusal.is_none() {
            (self.not_before, self.failures) = (None, 0);
        }
        self.operation.take()
    }

    pub fn conclude(&mut self, outcome: &Outcome, now: Timestamp) {
        let (first, longest) = match outcome {
            Outcome::Done => return (self.failures, self.not_before, self.refusal) = (0, None, None),
            Outcome::Stale | Outcome::Unknown => (SignedDuration::from_millis(250), SignedDuration::from_secs(5)),
            Outcome::Refused(_) => (SignedDuration::from_secs(2), SignedDuration::from_mins(1)),
        };
        self.is_in_doubt |= *outcome == Outcome::Unknown && self.operation.is_some();
        self.operation.take_if(|_| !self.is_in_doubt);
        self.is_written = false;
        self.not_before = Some(after(now, backoff(first, 2, self.failures, longest)));
        self.failures = self.failures.saturating_add(1);
        self.refusal = match outcome {
            Outcome::Refused(message) => Some(message.clone()),
            _ => None,
        };
    }

    /// One that nobody has tried to get past for a while is out of date.
    pub fn refusal(&self, now: Timestamp) -> Option<&Text> {
        self.refusal.as_ref().filter(|_| self.not_before.is_some_and(|time| now < seconds_after(time, 10)))
    }

    pub fn is_idle(&self) -> bool {
        !self.is_written
            && self.operation.is_none()
            && self.not_before.is_none()
            && self.unheeded.is_none()
            && self.healed.is_none()
    }
}
