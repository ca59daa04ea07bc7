//! The messages of one gate for one receiver. They go out one at a time and in order.

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use crate::api::{DEFAULT_REASONS, Notification, Problem, ReceiverReason, ReceiverStatus};
use crate::engine::time::{after, backoff, whole_second};
use crate::model::{Delivery, Receipt, ReceiverTally};

/// Fewer failures in a row are nothing to report.
const FAILING: u32 = 3;
/// A message that is refused so often in a row is given up, since it would keep all later ones back.
const MOST_REFUSALS: u32 = 5;
const FIRST_PAUSE: SignedDuration = SignedDuration::from_secs(1);
const LONGEST_PAUSE: SignedDuration = SignedDuration::from_mins(5);

#[derive(Default)]
pub struct Queue {
    pub status: ReceiverStatus,
    /// The chart names it, and lets the gate's namespace use it. Messages wait for that too.
    pub is_open: bool,
    /// The id of the message that is on its way.
    in_flight: Option<String>,
    next_try: Option<Timestamp>,
    failures_in_a_row: u32,
    refusals_in_a_row: u32,
    delivered: u64,
    failed: u64,
    dropped: u64,
}

impl Queue {
    pub fn new(status: ReceiverStatus) -> Self {
        Self { failures_in_a_row: if status.failure.is_some() { FAILING } else { 0 }, status, ..Self::default() }
    }

    /// What it takes in status, in bytes.
    pub fn size(&self) -> usize {
        serde_json::to_vec(&self.status.pending).map_or(0, |json| json.len())
    }

    /// Gives up the oldest message that only tells of progress, or else the oldest.
    pub fn make_room(&mut self) {
        let is_progress = |it: &Notification| !it.reason.parse().is_ok_and(|reason| DEFAULT_REASONS.contains(&reason));
        self.give_up(self.status.pending.iter().position(is_progress).unwrap_or(0));
    }

    fn give_up(&mut self, position: usize) {
        if position < self.status.pending.len() {
            self.status.pending.remove(position);
            self.status.dropped = Some(self.status.dropped.unwrap_or(0).saturating_add(1));
            self.dropped += 1;
        }
    }

    /// When its first message may go out, if that is one of those up to the number `stored`.
    pub fn due_at(&self, stored: i64) -> Option<Timestamp> {
        let is_ready = self.is_open && self.in_flight.is_none() && self.status.pending.first()?.number <= stored;
        is_ready.then(|| self.next_try.unwrap_or(Timestamp::MIN))
    }

    pub fn send(&mut self) -> Option<Delivery> {
        let notification = self.status.pending.first()?.clone();
        self.in_flight = Some(notification.id.clone());
        Some(Delivery { receiver: self.status.name.clone(), notification })
    }

    pub fn note_receipt(&mut self, id: &str, receipt: Receipt, now: Timestamp) {
        if self.in_flight.take_if(|sent| sent == id).is_none() {
            return;
        }
        let position = self.status.pending.iter().position(|pending| pending.id == id);
        self.refusals_in_a_row = if matches!(receipt, Receipt::Refused(_)) { self.refusals_in_a_row + 1 } else { 0 };
        match receipt {
            Receipt::Accepted => {
                position.into_iter().for_each(|position| _ = self.status.pending.remove(position));
                self.status.pending.shrink_to_fit();
                (self.status.failure, self.status.failing_since, self.next_try) = (None, None, None);
                (self.failures_in_a_row, self.delivered) = (0, self.delivered + 1);
            }
            Receipt::Failed(why, not_before) => self.note_failure(&why, not_before, now),
            Receipt::Refused(why) => self.note_failure(&why, None, now),
        }
        if self.refusals_in_a_row >= MOST_REFUSALS {
            position.into_iter().for_each(|position| self.give_up(position));
            (self.refusals_in_a_row, self.next_try) = (0, None);
        }
    }

    fn note_failure(&mut self, why: &str, not_before: Option<Timestamp>, now: Timestamp) {
        let pause = backoff(FIRST_PAUSE, 2, self.failures_in_a_row, LONGEST_PAUSE);
        self.next_try = not_before.max(Some(after(now, pause)));
        (self.failures_in_a_row, self.failed) = (self.failures_in_a_row.saturating_add(1), self.failed + 1);
        if self.failures_in_a_row >= FAILING {
            self.status.failure = Some(why.to_owned());
            self.status.failing_since.get_or_insert(Time(whole_second(now)));
        }
    }

    pub fn warning(&self, namespace: &str) -> Option<Problem> {
        let name = &self.status.name;
        let (reason, message) = match &self.status.failure {
            // One answer for both, so that a gate learns nothing of a receiver that is closed to it.
            _ if !self.is_open => (
                ReceiverReason::UnknownReceiver,
                format!(
                    "no receiver {name:?} is open to namespace {namespace:?}; correct its name, or have the platform \
                     team add it to the chart value receivers"
                ),
            ),
            Some(why) => (ReceiverReason::ReceiverFailing, format!("the receiver {name:?} keeps failing: {why}")),
            None => return None,
        };
        Some(Problem { application: None, reason: reason.to_string(), message })
    }

    pub fn tally(&self) -> ReceiverTally {
        ReceiverTally {
            receiver: self.status.name.clone(),
            is_failing: !self.is_open || self.status.failure.is_some(),
            pending: self.status.pending.len(),
            delivered: self.delivered,
            failed: self.failed,
            dropped: self.dropped,
        }
    }
}
