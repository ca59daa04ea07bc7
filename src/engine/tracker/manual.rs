//! Syncs that go past the gate are reported, and not undone until the next change.

use super::{Context, Tracker};
use crate::api::EventReason;
use crate::engine::Engine;
use crate::engine::layout::Role;
use crate::model::{App, Operation, Origin};

impl Tracker {
    pub fn manual_sync(&self) -> Option<&Operation> {
        self.app.operation.as_deref().filter(|it| matches!(it.origin, Origin::Manual { .. }) && !it.dry_run)
    }

    pub(super) fn observe_manual_sync(&mut self, old: &App, context: Context) {
        let app = self.app.clone();
        let Some(operation) = app.operation.as_deref().filter(|it| context.is_member && !it.dry_run) else { return };
        let has_begun = old
            .operation
            .as_deref()
            .is_none_or(|before| before.origin != operation.origin || !before.is_active() && before != operation);
        if operation.stamp().is_none() && (has_begun || operation.is_active()) {
            // Syncing the pin now could take the member backward, and having reached it says nothing any more.
            self.pin = None;
        }

        let Some(target) = app.target() else { return };
        let is_elsewhere = operation.content.is_some_and(|content| content != target.content);
        let holds = if self.manual_sync().is_none() || !is_elsewhere {
            false
        } else if !self.is_new() {
            // A rollback means to leave the head, also one that Argo CD only notices while it rolls back.
            has_begun || operation.skips_hooks && self.is_busy() || self.hold == Some(target.digest)
        } else if self.announced.is_some() && self.announced == operation.started_at {
            self.hold == Some(target.digest)
        } else {
            // Nobody saw it begin, so the target may be a change that came after it.
            operation.skips_hooks || app.history.as_ref().is_some_and(|history| history.has_present)
        };
        self.hold = holds.then_some(target.digest);
    }
}

impl Engine<'_> {
    /// A member's last sync, if a person started it in the gate's lifetime.
    pub(in crate::engine) fn manual_sync_of(&self, slot: usize) -> Option<&Operation> {
        let created = self.facts.gate.creation_timestamp.as_ref().map(|time| time.0);
        let tracker = &self.trackers[slot];
        let is_ours_to_tell = |operation: &&Operation| operation.started_at >= created || tracker.hold.is_some();
        tracker.manual_sync().filter(|_| self.layout.slots[slot].role == Role::Member).filter(is_ours_to_tell)
    }

    pub(super) fn announce_manual_sync(&mut self, slot: usize) {
        let Some(Operation { origin: Origin::Manual { user, forced }, started_at, .. }) = self.manual_sync_of(slot)
        else {
            return;
        };
        if started_at.is_none() || *started_at == self.trackers[slot].announced {
            return;
        }
        let key = &self.layout.slots[slot].key;
        let who = if user.is_empty() { "someone" } else { user };
        let (event, message) = match forced {
            Some(reason) => (EventReason::Forced, format!("{who} forced Application {key} past the gate: {reason}")),
            None => (EventReason::ManualSync, format!("{who} synced Application {key} by hand, past the gate")),
        };
        self.trackers[slot].announced = *started_at;
        self.note(event, self.layout.slots[slot].wave, message).application = Some(key.clone());
    }
}
