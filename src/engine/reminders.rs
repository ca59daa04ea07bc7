//! Argo CD can overlook a request. It copies the reply to each of its own writes into its cache, and a slow reply then
//! buries what was written just after it, until the Application next changes. So a request that lies unheeded while
//! nothing else is taken up gets such a change.

use jiff::{SignedDuration, Timestamp};

use super::Engine;
use super::time::{after, backoff};
use crate::model::{Kind, OperationState};

const FIRST_WAIT: SignedDuration = SignedDuration::from_secs(3);
const MOST_REMINDERS: u32 = 5;
/// When more requests than this wait, Argo CD is behind or away, and reminders would only add to its work.
const MOST_OVERLOOKED: usize = 16;

#[derive(Clone, Copy)]
pub struct Unheeded {
    since: Timestamp,
    reminders: u32,
}

impl Unheeded {
    pub fn was_reminded(self) -> bool {
        self.reminders > 0
    }
}

impl Engine<'_> {
    pub(super) fn remind(&mut self) {
        let now = self.facts.now;
        let mut waiting = Vec::new();
        for slot in 0..self.trackers.len() {
            if self.awaits_argocd(slot) {
                let fresh = Unheeded { since: now, reminders: 0 };
                waiting.push((slot, *self.trackers[slot].unheeded.get_or_insert(fresh)));
            } else if self.trackers[slot].unheeded.take().is_some() {
                self.memory.heeded_at = now;
            }
        }
        if waiting.len() > MOST_OVERLOOKED {
            return;
        }
        for (slot, Unheeded { since, reminders }) in waiting {
            let due = after(since.max(self.memory.heeded_at), backoff(FIRST_WAIT, 2, reminders, SignedDuration::MAX));
            if reminders < MOST_REMINDERS && self.alarm.has_come(due) && self.send_reminder(slot) {
                self.trackers[slot].unheeded = Some(Unheeded { since: now, reminders: reminders + 1 });
            }
        }
    }

    fn awaits_argocd(&self, slot: usize) -> bool {
        let (tracker, place) = (&self.trackers[slot], &self.layout.slots[slot]);
        let operation = tracker.app.active_operation();
        let is_queued = operation.is_some_and(|it| it.state == OperationState::Queued && it.stamp().is_some());
        let awaits_refresh = tracker.app.refresh_pending && (self.rollout.is_some() || tracker.is_busy());
        (is_queued || awaits_refresh) && place.key.kind == Kind::Application && place.wave.or(place.serves).is_some()
    }
}
