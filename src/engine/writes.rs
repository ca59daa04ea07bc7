//! Turning decisions into actions: one per object at a time, bounded in number, and with backoff after a failure.

use jiff::{SignedDuration, Timestamp};

use super::layout::Role;
use super::time::{PATIENCE, after, backoff, seconds_after};
use super::tracker::Tracker;
use super::{Engine, Tick};
use crate::model::{Action, App, Comparison, Digest, Key, OperationState, Outcome, Purpose, Stamp, Text, Verb, Work};

/// Refreshes that may wait in Argo CD's queue for one gate. It works on 20 at a time by default.
const REFRESHES_IN_FLIGHT: usize = 64;

/// The actions of one step.
pub struct Writes {
    pub actions: Vec<Action>,
    pub issued: Vec<Issued>,
    pub catches_up: bool,
    /// A step passes over the whole gate, so a larger gate does more in each.
    limit: usize,
    refreshes_in_flight: usize,
}

pub struct Issued {
    slot: usize,
    tick: Tick,
    kind: Written,
    is_owner: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Written {
    Refresh,
    Reminder,
    Operation,
    Termination,
}

/// Our writes to one object.
#[derive(Default)]
pub struct Pen {
    /// What was written onto the version that the snapshot still shows.
    written: Option<Written>,
    /// An operation was sent for this version, and may have arrived whatever the reply said.
    pub tried_operation: bool,
    failures: u32,
    not_before: Option<Timestamp>,
    pub refusal: Option<Text>,
}

impl Pen {
    pub fn awaits_operation(&self) -> bool {
        self.written == Some(Written::Operation)
    }

    pub fn observe(&mut self, old: &App, app: &App) {
        if app.version != old.version {
            (self.written, self.tried_operation) = (None, false);
            if self.refusal.is_none() {
                self.not_before = None;
            }
        }
    }
}

impl Writes {
    pub fn new(slots: usize) -> Self {
        let limit = (slots / 16).max(64);
        Self { actions: Vec::new(), issued: Vec::new(), catches_up: false, limit, refreshes_in_flight: 0 }
    }

    /// Others' requests count too, so that we do not race a webhook. One that Argo CD ignores stops counting.
    pub fn count_refresh(&mut self, tracker: &Tracker, now: Timestamp) {
        let is_recent = tracker.refreshes.pending_since.is_some_and(|since| now < after(since, PATIENCE));
        self.refreshes_in_flight += usize::from(is_recent);
    }
}

impl Issued {
    pub fn conclude(self, trackers: &mut [Tracker], outcome: Outcome, now: Timestamp) {
        let tracker = &mut trackers[self.slot];
        let pen = &mut tracker.pen;
        let (first, longest) = match &outcome {
            Outcome::Done => {
                (pen.failures, pen.not_before, pen.refusal) = (0, None, None);
                if self.kind == Written::Refresh {
                    if self.is_owner {
                        tracker.refreshes.rest_owner(now);
                    }
                    tracker.refreshes.requested(&tracker.app, self.tick, now);
                }
                return;
            }
            Outcome::Stale | Outcome::Unknown => (SignedDuration::from_millis(250), SignedDuration::from_secs(5)),
            Outcome::Refused(_) => (SignedDuration::from_secs(2), SignedDuration::from_mins(1)),
        };
        pen.written = None;
        pen.not_before = Some(after(now, backoff(first, 2, pen.failures, longest)));
        pen.failures = pen.failures.saturating_add(1);
        pen.refusal = match outcome {
            Outcome::Refused(message) => Some(message),
            _ => None,
        };
    }
}

impl Engine<'_> {
    fn write(&mut self, slot: usize, kind: Written, cause: &'static str, verb: impl FnOnce(&Self) -> Verb) -> bool {
        let pen = &self.trackers[slot].pen;
        let is_free = pen.written.is_none() && pen.not_before.is_none_or(|time| self.alarm.has_come(time));
        if !is_free || self.suspensions.whole.is_some() {
            return false;
        }
        if self.writes.actions.len() >= self.writes.limit {
            self.alarm.set(self.facts.now);
            return false;
        }
        let verb = verb(self);
        let (tracker, place) = (&mut self.trackers[slot], &self.layout.slots[slot]);
        tracker.pen.written = Some(kind);
        let wave = place.wave.map(|wave| self.layout.waves[wave].name.clone());
        self.writes.actions.push(Action { app: tracker.app.clone(), wave, verb, cause });
        self.writes.issued.push(Issued { slot, tick: self.memory.tick, kind, is_owner: place.role == Role::Owner });
        true
    }

    /// Asks Argo CD to look at Git, once any request that is there has been answered: that one may be served from an
    /// earlier read. Returns whether an answer is worth waiting for.
    pub(super) fn refresh(&mut self, slot: usize, cause: &'static str) -> bool {
        let (tracker, now) = (&self.trackers[slot], self.facts.now);
        if tracker.app.deleting || matches!(tracker.app.comparison, Comparison::Unreadable(_)) {
            return false;
        }
        let is_hopeful = !tracker.app.has_error() && tracker.pen.refusal.is_none();
        if let Some(since) = tracker.refreshes.pending_since {
            return !self.alarm.has_come(after(since, PATIENCE));
        }
        // Argo CD compares a new spec of its own accord.
        let own_accord = tracker.uncompared_since.map(|since| seconds_after(since, 2));
        if !tracker.refreshes.not_before.max(own_accord).is_none_or(|time| self.alarm.has_come(time)) {
            return is_hopeful;
        }
        if self.writes.refreshes_in_flight >= REFRESHES_IN_FLIGHT {
            self.alarm.set(seconds_after(now, 1));
            return true;
        }
        let is_sent = self.write(slot, Written::Refresh, cause, |_| Verb::Refresh);
        self.writes.refreshes_in_flight += usize::from(is_sent);
        is_sent || is_hopeful
    }

    pub(super) fn send_reminder(&mut self, slot: usize) -> bool {
        self.write(slot, Written::Reminder, "Argo CD has not taken up a request", |_| Verb::Remind)
    }

    /// Starts an operation. `target` goes into its stamp.
    pub(super) fn operate(&mut self, slot: usize, work: Work, target: Digest, cause: &'static str) -> bool {
        let is_sent = self.write(slot, Written::Operation, cause, |engine| {
            let prunes_now = matches!(work, Work::Prune) || !engine.rules.prune_last;
            let prune = prunes_now && engine.trackers[slot].app.policy.prune;
            Verb::Operate { stamp: engine.stamp_for(slot, &work, target), work, prune }
        });
        self.trackers[slot].pen.tried_operation |= is_sent;
        is_sent
    }

    fn stamp_for(&self, slot: usize, work: &Work, target: Digest) -> Stamp {
        let tracker = &self.trackers[slot];
        let present_rollout = self.rollout.as_ref().map(|rollout| rollout.token);
        // However often one rollout touches a member, a rollback returns it to where it stood before the first time.
        let earlier = tracker.stamp().filter(|stamp| stamp.rollout.is_some() && stamp.rollout == present_rollout);
        let newest_history = tracker.app.history.as_ref().map(|history| history.newest_id);
        let (purpose, rollout, previous) = match work {
            Work::Sync(_) => (Purpose::Sync, present_rollout, earlier.map_or(newest_history, |it| it.previous)),
            Work::Heal => (Purpose::Heal, earlier.and(present_rollout), earlier.and_then(|it| it.previous)),
            Work::Prune => (Purpose::Prune, present_rollout, None),
            Work::Rollback(id) => (Purpose::Rollback, present_rollout, Some(*id)),
        };
        let leftovers = tracker.doomed.filter(|_| purpose == Purpose::Prune);
        let (attempt, follows_rollback) = (self.memory.attempt(), tracker.was_returned);
        Stamp { purpose, target, attempt, rollout, previous, leftovers, follows_rollback }
    }

    /// Only an operation that Argo CD has taken up has a state to terminate.
    pub(super) fn terminate(&mut self, slot: usize, cause: &'static str) {
        let state = self.trackers[slot].app.active_operation().map(|operation| operation.state);
        let can_end = state.is_some_and(|state| !matches!(state, OperationState::Queued | OperationState::Terminating));
        if can_end && self.write(slot, Written::Termination, cause, |_| Verb::Terminate) {
            self.trackers[slot].mark_terminated();
        }
    }

    /// After an operation at another target than the present one, only a refresh shows the present health.
    pub(super) fn refresh_unsettled(&mut self) {
        for slot in self.layout.waves.iter().flat_map(|wave| &wave.slots) {
            if self.trackers[*slot].settling_due(self.facts.now).is_some_and(|due| self.alarm.has_come(due)) {
                self.refresh(*slot, "to see the result of its sync");
            }
        }
    }

    pub(super) fn non_members(&self) -> Vec<Key> {
        let matters = |slot: &&super::layout::Slot| slot.role != Role::Member && slot.owner.proven().is_some();
        self.layout.slots.iter().filter(matters).map(|slot| slot.key.clone()).collect()
    }
}
