//! Releasing, from the bottom up: a wave's members sync at their pins once every lower wave passes.

use jiff::SignedDuration;

use super::cause::Cause;
use super::layout::Role;
use super::pin::Doubt;
use super::requests::is_retried;
use super::safeguard::Safeguard;
use super::time::{PATIENCE, after, backoff};
use super::tracker::{Need, Tracker};
use super::{Engine, Tick};
use crate::api::EventReason;
use crate::model::{Health, OperationState, Purpose, Work};

/// Drift that comes back later than this after a heal is new drift, and is healed at once.
const CALM: SignedDuration = SignedDuration::from_mins(10);
const FIRST_TICK: Tick = 1;

impl Engine<'_> {
    pub(super) fn release(&mut self) {
        self.frontier = None;
        let last_changed = self.last_changed_wave();
        for wave in 0..self.layout.waves.len() {
            let is_open = self.frontier.is_none() && !self.is_skipped(wave);
            if is_open && self.layout.waves[wave].fault.is_none() {
                self.start_syncs(wave);
                self.heal(wave);
            }
            if !self.judge(wave, is_open, last_changed.is_some_and(|last| wave <= last)) && is_open {
                self.frontier = Some(wave);
            }
        }
    }

    /// How many more of the wave's members may start a sync: of those that hold no slot, and of all. One that an earlier
    /// sync left unhealthy goes first, but not all such at once.
    pub(super) fn free_slots(&self, wave: usize) -> (usize, usize) {
        let wave = &self.layout.waves[wave];
        let Some(limit) = &wave.pacing.max_parallel else { return (usize::MAX, usize::MAX) };
        let members = wave.slots.iter().filter(|slot| self.layout.slots[**slot].role == Role::Member);
        let holders = members.clone().filter(|slot| self.holds_slot(**slot)).map(|slot| &self.trackers[*slot]);
        let is_under_way =
            |tracker: &&Tracker| tracker.is_busy() || tracker.pen.tried_operation || tracker.cause != Some(Cause::Turn);
        let limit = limit.of(members.count()).unwrap_or(1);
        (limit.saturating_sub(holders.clone().count()), limit.saturating_sub(holders.filter(is_under_way).count()))
    }

    /// A member that our sync left unhealthy keeps its slot, in later rollouts too, so a bad release stops spreading.
    fn holds_slot(&self, slot: usize) -> bool {
        let tracker = &self.trackers[slot];
        // A heal or a prune brings no release, so its failure earns no place ahead of the others.
        let is_upkeep = tracker.stamp().is_some_and(|stamp| matches!(stamp.purpose, Purpose::Heal | Purpose::Prune));
        let is_unwell = tracker.app.health != Health::Healthy || tracker.failure.is_some() && !is_upkeep;
        // A parent may be waiting for children that wait for its neighbours.
        !self.layout.slots[slot].passes_later
            && (tracker.is_busy() || tracker.pen.tried_operation || is_unwell && tracker.stamp().is_some())
    }

    /// A sync that an earlier leader or gate of this name has just started may not be in the catalog yet.
    fn confirm_slots(&mut self, wave: usize) -> Result<(), Doubt> {
        match self.layout.waves[wave].pacing.max_parallel {
            Some(_) => self.catch_up(FIRST_TICK),
            None => Ok(()),
        }
    }

    /// Those with a change to take. One that is still starting after a rollback comes after the one that failed.
    fn queue(&self, wave: usize) -> Vec<usize> {
        let has_change = |slot: &usize| {
            let tracker = &self.trackers[*slot];
            tracker.pin.as_ref().is_some_and(|pin| pin.is_pending() && !tracker.suspended)
        };
        let was_returned = |slot: usize| self.trackers[slot].stamp().is_some_and(|it| it.purpose == Purpose::Rollback);
        let mut queue: Vec<usize> = self.layout.waves[wave].slots.iter().copied().filter(has_change).collect();
        queue.sort_by_key(|slot| was_returned(*slot) && self.holds_slot(*slot));
        queue
    }

    fn start_syncs(&mut self, wave: usize) {
        let (mut free, mut may_start) = self.free_slots(wave);
        let needs_approval = self.layout.waves[wave].pacing.needs_approval;
        for slot in self.queue(wave) {
            let tracker = &self.trackers[slot];
            let Some(pin) = &tracker.pin else { continue };
            let (cause, obstacle) = (tracker.cause, pin.uncleared);
            let obstacle = obstacle.or((needs_approval && !pin.approved).then_some(Cause::Approval));
            if !matches!(cause, Some(Cause::Turn | Cause::Operating)) {
                continue;
            }
            let is_on_its_way = cause == Some(Cause::Operating)
                && (tracker.pen.awaits_operation() || tracker.stamp().is_some_and(|it| it.target == pin.target.digest));
            let closed = self.windows.closed_for(&tracker.app, &mut self.alarm).map(Cause::Window);
            let holds_slot = self.holds_slot(slot);
            if let Some(obstacle) = obstacle.filter(|_| !is_on_its_way).or(closed) {
                self.trackers[slot].cause = Some(obstacle);
            } else if cause == Some(Cause::Operating) {
                if self.is_in_the_way(slot) {
                    self.terminate(slot, "a newer target takes its place");
                }
            } else if tracker.pen.tried_operation {
                self.sync(slot, wave);
            } else if let Err(doubt) = self.confirm_slots(wave) {
                self.trackers[slot].cause = Some(doubt.cause);
            } else if may_start > 0 && (holds_slot || free > 0) {
                (free, may_start) = (free - usize::from(!holds_slot), may_start - 1);
                self.sync(slot, wave);
            } else {
                self.trackers[slot].cause = Some(Cause::Slot);
            }
        }
    }

    fn sync(&mut self, slot: usize, wave: usize) {
        let tracker = &self.trackers[slot];
        let pinned = tracker.pin.as_ref().map(|pin| &pin.target);
        let Some(target) = if Safeguard::Pinning.is_removed() { tracker.app.target() } else { pinned }.cloned() else {
            return;
        };
        let digest = target.digest;
        let is_sent = self.operate(slot, Work::Sync(target), digest, "every lower wave passes");
        let tracker = &mut self.trackers[slot];
        if tracker.pen.refusal.is_some() {
            tracker.cause = Some(Cause::WriteRefused);
        } else if is_sent {
            tracker.cause = Some(Cause::Operating);
            self.mark_released(wave);
        }
    }

    fn mark_released(&mut self, wave: usize) {
        let now = self.facts.now;
        if let Some(rollout) = self.rollout {
            (rollout.moved_at, rollout.progress_at, rollout.has_looked_for_fix) = (now, Some(now), false);
            rollout.restarts += u32::from(rollout.stuck_at.take_if(|stuck| *stuck == wave).is_some());
        }
        // A sync that starts after the timeout is a fix, which would otherwise be rolled back at once.
        let (state, limit) = (&mut self.waves[wave], self.layout.waves[wave].pacing.timeout);
        state.repinned |= self.rules.roll_back && state.timeout.is_up(limit, &mut self.alarm);
        if state.release(now) {
            let is_pending = |slot: &&usize| self.trackers[**slot].pin.as_ref().is_some_and(|pin| pin.is_pending());
            let count = self.layout.waves[wave].slots.iter().filter(is_pending).count();
            let plural = if count == 1 { "" } else { "s" };
            let message = format!("wave {:?} is released, to sync {count} Application{plural}", self.waves[wave].name);
            self.note(EventReason::WaveReleased, Some(wave), message);
        }
    }

    /// Whether our running sync is for an older target and is not going to end by itself soon. A running hook, such as
    /// a migration, is cut short only once its wave has timed out.
    fn is_in_the_way(&mut self, slot: usize) -> bool {
        let Tracker { app, pin: Some(pin), overdue, .. } = &self.trackers[slot] else { return false };
        let Some((operation, stamp)) = app.active_operation().and_then(|it| Some((it, it.stamp()?))) else {
            return false;
        };
        let is_outdated = stamp.target != pin.target.digest || is_retried(stamp.attempt, self.memory.attempt());
        let is_stuck = match operation.state {
            _ if *overdue => true,
            OperationState::Retrying | OperationState::AwaitingPruneConfirmation => true,
            OperationState::Running if app.health != Health::Healthy || self.layout.slots[slot].passes_later => {
                operation.started_at.is_some_and(|start| is_outdated && self.alarm.has_come(after(start, PATIENCE)))
            }
            _ => false,
        };
        is_outdated && is_stuck && stamp.purpose != Purpose::Rollback
    }

    fn heal(&mut self, wave: usize) {
        let now = self.facts.now;
        for slot in self.layout.waves[wave].slots.iter().copied() {
            let tracker = &self.trackers[slot];
            let wants_heal = tracker.need == Need::Heal && tracker.app.policy.self_heal;
            let Some(target) = tracker.applied.filter(|_| wants_heal) else { continue };
            let earlier = tracker.healed.filter(|(at, _)| now < after(*at, CALM));
            let due = earlier.map(|(at, before)| {
                after(at, backoff(SignedDuration::from_secs(2), 3, before, SignedDuration::from_mins(5)))
            });
            if due.is_none_or(|due| self.alarm.has_come(due))
                && self.windows.closed_for(&tracker.app, &mut self.alarm).is_none()
                && self.operate(slot, Work::Heal, target, "it has drifted, and asks for selfHeal")
            {
                self.trackers[slot].healed = Some((now, earlier.map_or(0, |(_, before)| before.saturating_add(1))));
            }
        }
    }
}
