//! When a rollout ends, and when a newer change may take its place. A rollout runs to its end, so that a stream of
//! commits cannot starve the top wave, but one that is stuck must let a fix through.

use jiff::SignedDuration;

use super::Engine;
use super::cause::Cause;
use super::rollout::Stage;
use super::time::{PATIENCE, after, backoff};
use super::tracker::{Need, Tracker};
use crate::api::{EventReason, Reason, WavePhase};
use crate::model::Health;

const LONGEST_PATIENCE: SignedDuration = SignedDuration::from_hours(1);

pub fn has_moved_from_pin(tracker: &Tracker) -> bool {
    tracker.pin.as_ref().zip(tracker.app.target()).is_some_and(|(pin, present)| pin.target.digest != present.digest)
}

fn has_newer_change(tracker: &Tracker) -> bool {
    tracker.need == Need::Sync && has_moved_from_pin(tracker)
}

impl Engine<'_> {
    /// The highest wave that has to pass before the rollout is over.
    pub(super) fn last_changed_wave(&self) -> Option<usize> {
        let token = self.rollout.as_ref()?.token;
        if self.trackers.iter().any(|tracker| tracker.doomed.is_some()) {
            return self.waves.len().checked_sub(1);
        }
        let is_changed = |slot: &usize| {
            let tracker = &self.trackers[*slot];
            tracker.pin.as_ref().map_or(tracker.need == Need::Sync, |pin| pin.change.is_some())
                || tracker.pen.awaits_operation()
                || tracker.stamp().is_some_and(|stamp| stamp.rollout == Some(token))
        };
        self.layout.waves.iter().rposition(|wave| wave.slots.iter().chain(&wave.parents).any(is_changed))
    }

    /// Returns whether it changed the rollout or its pins, so that all has to be judged again.
    pub(super) fn advance_rollout(&mut self) -> bool {
        if self.stage() != Some(Stage::Releasing) {
            return false;
        }
        if self.begin_rollback() {
            return true;
        }
        let last_changed = self.last_changed_wave();
        match self.frontier.filter(|frontier| last_changed.is_some_and(|last| *frontier <= last)) {
            Some(frontier) => self.let_newer_change_through(frontier),
            None if self.prune() => self.frontier.is_some_and(|pruning| self.let_newer_change_through(pruning)),
            None => {
                let took = self.rollout.as_ref().map(|rollout| self.facts.now.duration_since(rollout.started_at));
                self.note(EventReason::RolloutFinished, None, "the rollout has finished".to_owned()).took = took;
                self.end_rollout();
                true
            }
        }
    }

    fn let_newer_change_through(&mut self, frontier: usize) -> bool {
        let Some(rollout) = self.rollout else { return false };
        if rollout.highest_reached < Some(frontier) {
            (rollout.highest_reached, rollout.moved_at) = (Some(frontier), self.facts.now);
        }
        let (moved_at, patience) = (rollout.moved_at, backoff(PATIENCE, 2, rollout.restarts, LONGEST_PATIENCE));

        let has_newer = |wave: &usize| {
            !self.is_skipped(*wave)
                && self.layout.waves[*wave].slots.iter().any(|slot| has_newer_change(&self.trackers[*slot]))
        };
        let newer: Vec<usize> = (0..self.waves.len()).filter(has_newer).collect();
        let (Some(lowest), Some(highest)) = (newer.first().copied(), newer.last().copied()) else { return false };
        let parent_has_newer =
            || self.layout.waves[frontier].parents.iter().any(|slot| has_newer_change(&self.trackers[*slot]));

        let state = &self.waves[frontier];
        if state.phase == WavePhase::Failed || state.is_idle {
            let why = if state.is_idle { "was waiting" } else { "had failed" };
            self.note_replacement(frontier, why);
            self.mark_overdue();
            self.start_afresh();
        } else if (highest >= frontier || parent_has_newer())
            && self.is_stuck(frontier, patience)
            && self.alarm.has_come(after(moved_at, patience))
        {
            self.note_replacement(frontier, "was stuck");
            self.replace(Some(frontier));
        } else if lowest < frontier && self.alarm.has_come(after(moved_at, PATIENCE)) {
            self.repin_below(frontier);
        } else {
            return false;
        }
        true
    }

    /// A soak, and a sync that runs while all is Healthy, are the rollout at work.
    fn is_stuck(&mut self, wave: usize, patience: SignedDuration) -> bool {
        let state = &self.waves[wave];
        let stuck_since = state.blockers.iter().filter_map(|slot| {
            let tracker = &self.trackers[*slot];
            let cause = tracker.cause?;
            let is_well = tracker.app.health == Health::Healthy && !self.layout.slots[*slot].passes_later;
            let is_at_work = cause == Cause::Slot || cause.reason(tracker) == Reason::Syncing && is_well;
            tracker.blocked_since.filter(|_| !is_at_work)
        });
        state.obstacle.as_ref().is_some_and(|(reason, _)| *reason != Reason::Soaking)
            || stuck_since.min().is_some_and(|since| self.alarm.has_come(after(since, patience)))
    }

    /// The waves above one that could not be rendered are pinned at the commit that broke it. They take its fix instead.
    pub(super) fn replace_if_repaired(&mut self) {
        let is_repaired =
            |tracker: &Tracker| tracker.was_unpinnable && tracker.app.is_sound() && !tracker.would_empty();
        let repaired = self.trackers.iter().position(is_repaired);
        if let Some(wave) = repaired.and_then(|slot| self.layout.slots[slot].wave) {
            self.note_replacement(wave, "could not be compared");
            self.replace(None);
        }
    }

    fn note_replacement(&mut self, wave: usize, why: &str) {
        let message = format!("a newer change replaces the one with which wave {:?} {why}", self.waves[wave].name);
        self.note(EventReason::RolloutReplaced, Some(wave), message);
    }

    /// It stays one rollout, so that a rollback undoes the broken change together with its failed fix.
    pub(super) fn replace(&mut self, stuck_at: Option<usize>) {
        self.gather_anew();
        self.waves.iter_mut().for_each(|wave| wave.repinned = true);
        self.rollout.iter_mut().for_each(|rollout| rollout.stuck_at = stuck_at);
    }

    /// Newer lower waves keep the promise, so the pins and clocks above them stand.
    fn repin_below(&mut self, frontier: usize) {
        for wave in (0..frontier).filter(|wave| !self.is_skipped(*wave)).collect::<Vec<_>>() {
            for slot in &self.layout.waves[wave].slots {
                if has_newer_change(&self.trackers[*slot]) {
                    self.trackers[*slot].pin = None;
                    self.waves[wave].repinned = true;
                }
            }
        }
        self.mark_progress();
        self.rollout.iter_mut().for_each(|rollout| rollout.moved_at = self.facts.now);
    }

    /// The syncs that still run in a wave that has timed out need not be waited for.
    pub(super) fn mark_overdue(&mut self) {
        for (wave, state) in self.layout.waves.iter().zip(self.waves.iter()) {
            for slot in wave.slots.iter().filter(|_| state.timed_out) {
                let tracker = &mut self.trackers[*slot];
                tracker.overdue = tracker.app.active_operation().is_some_and(|operation| operation.stamp().is_some());
            }
        }
    }
}
