//! Make before break. A leftover's successor may be in a wave that has not heard of the commit, so the leftover counts
//! as a change above the top wave: every wave is confirmed against it, and has to pass, before it is pruned.

use super::Engine;
use super::cause::Cause;
use super::pin::Bar;
use super::tracker::Need;
use crate::api::EventReason;
use crate::model::Work;

impl Engine<'_> {
    /// Settles which leftovers this rollout prunes. Any that turn up later wait for the next.
    pub(super) fn doom_leftovers(&mut self) {
        let Some(rollout) = self.rollout else { return };
        rollout.doomed = Bar::default();
        for tracker in self.trackers.iter_mut() {
            let Some(compared) = tracker.app.compared().filter(|_| tracker.needs_prune) else { continue };
            tracker.doomed = compared.diff.leftovers;
            rollout.doomed.raise(self.memory.tick, compared.target.lineage, self.memory.tick);
        }
    }

    /// Prunes the highest wave that has leftovers, given that all pass. Returns whether the rollout has to go on.
    pub(super) fn prune(&mut self) -> bool {
        let has_doomed = self.trackers.iter().any(|tracker| tracker.doomed.is_some());
        // A wave that was skipped has not shown that the successor serves.
        if !has_doomed || self.rollout.as_ref().is_some_and(|rollout| !rollout.skipped.is_empty()) {
            return false;
        }
        let has_leftovers = |slot: &usize| self.trackers[*slot].needs_prune;
        let Some(wave) = self.layout.waves.iter().rposition(|wave| wave.slots.iter().any(has_leftovers)) else {
            return false;
        };
        let slots: Vec<usize> = self.layout.waves[wave].slots.iter().copied().filter(has_leftovers).collect();
        let is_as_doomed = |slot: &usize| {
            let tracker = &self.trackers[*slot];
            tracker.app.compared().is_some_and(|compared| compared.diff.leftovers == tracker.doomed)
        };
        if !slots.iter().all(is_as_doomed) {
            return false;
        }
        let doubt = self.awaited_successor();
        let is_refused = slots.iter().all(|slot| self.trackers[*slot].pen.refusal.is_some());
        let may_last = is_refused || doubt.is_some_and(|doubt| !doubt.is_brief);
        // The next rollout takes the leftovers along with the change, which may be the one that ends the wait.
        if may_last && self.trackers.iter().any(|tracker| tracker.need == Need::Sync) {
            return false;
        }
        for slot in slots.into_iter().take(self.free_slots(wave).0.max(1)) {
            self.prune_member(slot, wave, doubt.map(|doubt| doubt.cause));
        }
        true
    }

    fn prune_member(&mut self, slot: usize, wave: usize, obstacle: Option<Cause>) {
        let tracker = &self.trackers[slot];
        let Some(target) = tracker.pin.as_ref().map(|pin| pin.target.digest) else { return };
        let refused = tracker.pen.refusal.is_some().then_some(Cause::WriteRefused);
        let closed = self.windows.closed_for(&tracker.app, &mut self.alarm).map(Cause::Window);
        let cause = if let Some(obstacle) = closed.or(obstacle) {
            obstacle
        } else if self.operate(slot, Work::Prune, target, "every wave passes") {
            self.rollout.iter_mut().for_each(|rollout| rollout.has_pruned = true);
            if !std::mem::replace(&mut self.waves[wave].announced_prune, true) {
                let message =
                    format!("every wave passes, so the leftovers of wave {:?} are pruned", self.waves[wave].name);
                self.note(EventReason::WavePruned, Some(wave), message);
            }
            refused.unwrap_or(Cause::Operating)
        } else if let Some(refused) = refused {
            refused
        } else {
            return;
        };
        self.trackers[slot].cause = Some(cause);
        self.waves[wave].blockers.push(slot);
        self.waves[wave].is_idle = cause.is_idle();
        self.frontier = Some(wave);
    }
}
