//! Whether an Application passes, or why not. All of it is read from one snapshot, in the present.

use super::Engine;
use super::cause::Cause;
use super::layout::{Role, Slot};
use super::rollout::Stage;
use super::tracker::{Context, Tracker};
use crate::model::{Comparison, Health, OperationState};

/// Under a stream of commits, how many later targets of an observed Application are known again when it syncs one.
const LATER_TARGETS: usize = 32;

impl Engine<'_> {
    pub(super) fn assess(&mut self) {
        let (attempt, is_rolling_back) = (self.memory.attempt(), self.stage() == Some(Stage::Held));
        for slot in self.layout.waves.iter().flat_map(|wave| &wave.slots).copied() {
            let context = self.context(slot, attempt);
            let tracker = &mut self.trackers[slot];
            follow_pin(tracker, context);
            tracker.cause = own_cause(tracker, &self.layout.slots[slot], context).or(tracker.unconfirmed);
            tracker.blocked_since = tracker.cause.map(|_| tracker.blocked_since.unwrap_or(context.now));
            let awaits_write = tracker.cause == Some(Cause::Confirming)
                || tracker.cause == Some(Cause::Drifted) && tracker.app.policy.self_heal;
            if tracker.cause.is_none() && tracker.doomed.is_none() && !is_rolling_back {
                tracker.pen.refusal = None;
            } else if tracker.pen.refusal.is_some() && awaits_write {
                tracker.cause = Some(Cause::WriteRefused);
            }
        }
    }
}

/// Notes when the pin is reached. Any target that it shows now was seen after the pin, and so is no older.
fn follow_pin(tracker: &mut Tracker, context: Context) {
    let is_calm = !tracker.is_busy() && tracker.failure.is_none();
    let (Some(pin), Some(compared)) = (&mut tracker.pin, tracker.app.compared()) else { return };
    let present = &compared.target;
    if !context.is_member && pin.later.len() < LATER_TARGETS && !pin.later.contains(&present.content) {
        pin.later.push(present.content);
    }
    if !is_calm {
        return;
    }
    let last_full_sync =
        tracker.app.operation.as_ref().filter(|operation| {
            operation.state == OperationState::Succeeded && !operation.partial && !operation.dry_run
        });
    let synced_later = last_full_sync.and_then(|it| it.content).is_some_and(|it| pin.later.contains(&it));
    pin.reached |= synced_later || [Some(pin.target.digest), Some(present.digest)].contains(&tracker.applied);
    if tracker.applied == Some(present.digest) {
        pin.drifted = compared.diff.changed.is_some() && !tracker.app.ignore_drift;
    }
}

fn own_cause(tracker: &Tracker, slot: &Slot, context: Context) -> Option<Cause> {
    let app = &tracker.app;
    let compared = match &app.comparison {
        Comparison::Unreadable(_) => return Some(Cause::Unreadable),
        _ if app.deleting => return Some(Cause::Deleting),
        _ if tracker.is_operating() => return Some(Cause::Operating),
        Comparison::Failed(_) => return Some(Cause::Error),
        Comparison::Pending | Comparison::Generated => return Some(Cause::NotCompared),
        Comparison::Done(compared) => compared,
    };
    let present = compared.target.digest;
    let wanted = tracker.pin.as_ref().filter(|pin| pin.is_pending()).map_or(present, |pin| pin.target.digest);
    if tracker.has_failed_at(wanted, context.attempt) || !context.is_member && tracker.failure.is_some() {
        return Some(Cause::Failed);
    }
    if tracker.is_busy() {
        return Some(Cause::Unsettled);
    }
    if tracker.hold == Some(present) {
        return Some(Cause::ManualHold);
    }
    if tracker.would_empty() {
        return Some(Cause::WouldEmpty);
    }

    if tracker.failure.is_none() && tracker.applied == Some(present) {
        if compared.diff.changed.is_some() && !app.ignore_drift {
            return Some(Cause::Drifted);
        }
    } else {
        let has_newer_only =
            tracker.pin.as_ref().is_some_and(|pin| pin.reached && !pin.drifted && pin.target.digest != present);
        if tracker.failure.is_some() || !has_newer_only {
            return Some(match slot.held {
                _ if slot.role != Role::Member => Cause::OutOfSync,
                Some(mistake) => Cause::Held(mistake),
                None if tracker.suspended => Cause::Suspended,
                None => Cause::Turn,
            });
        }
    }
    (app.health != Health::Healthy).then_some(Cause::Unhealthy)
}
