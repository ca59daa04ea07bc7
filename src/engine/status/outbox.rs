//! A gate's messages, from the step that finds them until a receiver has them.
//!
//! They are kept in status, and none is sent before it is stored there, so a new leader repeats it under the same id.
//! The record is written before the status, and a new leader would not find a second time what the record already
//! has. So until status has a message, each write of the record carries it too.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::lists::ENTRIES_SHOWN;
use super::notifications::{is_for, notification};
use super::queue::Queue;
use crate::api::{
    EventReason, Notification, NotificationsStatus, Notify, ReceiverStatus, WaveGate, WaveGateStatus, WaveRollout,
};
use crate::engine::note::Note;
use crate::engine::standing::Explainer;
use crate::model::{Delivery, Receipt, ReceiverTally};

/// What the messages that wait may take of a status, in bytes.
const ROOM: usize = 16 * 1024;

#[derive(Default)]
pub struct Outbox {
    queues: Vec<Queue>,
    /// The numbers of the newest message, and of the newest that the API server is known to have.
    newest: i64,
    stored: i64,
    /// A digest of the status that was built last, and the newest message in it.
    built: (u64, i64),
}

impl Outbox {
    pub fn new(gate: &WaveGate, rollouts: &[WaveRollout]) -> Self {
        let stored = gate.status.as_ref().and_then(|status| status.notifications.clone()).unwrap_or_default();
        let queues = stored.receivers.into_iter().map(Queue::new).collect();
        let mut outbox = Self { queues, newest: stored.newest, stored: stored.newest, built: (0, stored.newest) };
        outbox.follow(&gate.spec.notify);
        let carried = rollouts.iter().filter_map(|it| it.spec.rollout.as_ref()).flat_map(|it| &it.notifications);
        let missed: BTreeMap<i64, &Notification> = carried.map(|it| (it.number, it)).collect();
        for (number, notification) in missed.into_iter().filter(|(number, _)| *number > stored.newest) {
            outbox.add(&gate.spec.notify, notification);
            outbox.newest = number;
        }
        outbox
    }

    /// Keeps one queue for each receiver of the spec.
    fn follow(&mut self, notify: &[Notify]) {
        self.queues.retain(|queue| notify.iter().any(|it| it.receiver == queue.status.name));
        for Notify { receiver, .. } in notify {
            if !self.queues.iter().any(|queue| queue.status.name == *receiver) {
                self.queues.push(Queue::new(ReceiverStatus { name: receiver.clone(), ..ReceiverStatus::default() }));
            }
        }
    }

    /// Returns whether any receiver wants one of them.
    pub fn take(&mut self, explainer: Explainer<'_>, notes: &[Note]) -> bool {
        let (notify, before) = (&explainer.view.rules.notify, self.newest);
        self.follow(notify);
        for queue in &mut self.queues {
            queue.is_open = (explainer.view.facts.is_receiver_open)(&queue.status.name);
        }
        for note in notes.iter().filter(|note| note.event.is_some_and(|it| notify.iter().any(|one| one.lists(it)))) {
            let number = self.newest.saturating_add(1);
            if notification(explainer, note, number).is_some_and(|notification| self.add(notify, &notification)) {
                self.newest = number;
            }
        }
        self.newest != before
    }

    /// A receiver that is down takes no room from the others.
    fn add(&mut self, notify: &[Notify], notification: &Notification) -> bool {
        let wants =
            |queue: &&mut Queue| notify.iter().any(|it| it.receiver == queue.status.name && is_for(it, notification));
        let mut is_wanted = false;
        for queue in self.queues.iter_mut().filter(wants) {
            queue.status.pending.push(notification.clone());
            is_wanted = true;
        }
        while self.queues.iter().map(Queue::size).sum::<usize>() > ROOM {
            let crowded = self.queues.iter_mut().filter(|queue| queue.status.pending.len() > 1);
            let Some(largest) = crowded.max_by_key(|queue| queue.size()) else { break };
            largest.make_room();
        }
        is_wanted
    }

    /// Adds the messages that status lacks, but for those that a new leader would find by comparing with that status.
    pub fn carry_in(&self, object: &mut WaveRollout) {
        use EventReason::{ApprovalNeeded, RolledBack, Stalled};
        let Some(rollout) = object.spec.rollout.as_mut() else { return };
        let is_found_again = |it: &Notification| matches!(it.reason.parse(), Ok(ApprovalNeeded | RolledBack | Stalled));
        let pending = self.queues.iter().flat_map(|queue| &queue.status.pending);
        let unstored: BTreeMap<i64, &Notification> =
            pending.filter(|it| it.number > self.stored && !is_found_again(it)).map(|it| (it.number, it)).collect();
        rollout.notifications = unstored.into_values().cloned().collect();
    }

    pub fn report(&self, namespace: &str, status: &mut WaveGateStatus) {
        if self.queues.is_empty() {
            return;
        }
        status.warnings.splice(..0, self.queues.iter().filter_map(|queue| queue.warning(namespace)));
        status.warnings.truncate(ENTRIES_SHOWN);
        let receivers = self.queues.iter().map(|queue| queue.status.clone()).collect();
        status.notifications = Some(NotificationsStatus { newest: self.newest, receivers });
    }

    pub fn note_built(&mut self, status: u64) {
        self.built = (status, self.newest);
    }

    /// `stored_status` is a digest of the status in the API server, if that is known.
    pub fn take_deliveries(&mut self, stored_status: Option<u64>, now: Timestamp) -> Vec<Delivery> {
        if stored_status == Some(self.built.0) {
            self.stored = self.built.1;
        }
        let due = self.queues.iter_mut().filter(|queue| queue.due_at(self.stored).is_some_and(|at| at <= now));
        due.filter_map(Queue::send).collect()
    }

    pub fn next_try(&self) -> Option<Timestamp> {
        self.queues.iter().filter_map(|queue| queue.due_at(self.stored)).min()
    }

    /// Takes a receipt, at any time. The next step acts on it.
    pub fn note_receipt(&mut self, delivery: &Delivery, receipt: Receipt, now: Timestamp) {
        if let Some(queue) = self.queues.iter_mut().find(|queue| queue.status.name == delivery.receiver) {
            queue.note_receipt(&delivery.notification.id, receipt, now);
        }
    }

    pub fn tallies(&self) -> Vec<ReceiverTally> {
        self.queues.iter().map(Queue::tally).collect()
    }
}
