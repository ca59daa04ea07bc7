//! Returning what a failed rollout changed, from the top down, and holding until Git changes.

use std::collections::{BTreeSet, HashMap};

use jiff::SignedDuration;

use super::Engine;
use super::cause::Cause;
use super::layout::Role;
use super::progress::has_moved_from_pin;
use super::rollout::Stage;
use super::time::after;
use super::tracker::Tracker;
use crate::api::{EventReason, Reason, RollbackStatus, RolloutPhase};
use crate::model::{Digest, Health, OperationState, Purpose, Revision, Stamp, Work, clip};

/// More distinct revisions than this would crowd the status.
const REVISIONS_LISTED: usize = 200;
/// How long a wave without a timeout gets to turn Healthy again. It may need the waves below it returned to do so.
const RECOVERY: SignedDuration = SignedDuration::from_mins(2);

pub struct Rollback {
    pub record: RollbackStatus,
    pub phase: RolloutPhase,
    /// The slot that it waits for, or that failed, and what is the matter with it.
    pub detail: Option<(usize, String)>,
}

impl Rollback {
    pub fn restore(record: RollbackStatus, phase: RolloutPhase) -> Self {
        // A failure is found again in the operations, with its message.
        let phase = if phase == RolloutPhase::RolledBack { phase } else { RolloutPhase::RollingBack };
        Self { record, phase, detail: None }
    }
}

enum Return {
    Done,
    Waiting(&'static str),
    Refused(String),
    Failed(String),
}

fn revisions_of(tracker: &Tracker) -> impl Iterator<Item = &Revision> {
    tracker.app.target().into_iter().flat_map(|target| &target.revisions)
}

impl Engine<'_> {
    fn members(&self) -> impl Iterator<Item = &Tracker> + Clone {
        let slots = self.layout.slots.iter().zip(self.trackers.iter());
        slots.filter(|(slot, _)| slot.role == Role::Member).map(|(_, tracker)| tracker)
    }

    /// The stamp of a member that this rollout changed.
    fn own_stamp<'t>(&self, tracker: &'t Tracker) -> Option<&'t Stamp> {
        let token = self.rollout.as_ref()?.token;
        tracker.stamp().filter(|stamp| stamp.rollout == Some(token))
    }

    /// The history entry to return it to.
    fn way_back(&self, tracker: &Tracker) -> Option<i64> {
        let stamp = self.own_stamp(tracker)?;
        let is_remembered = |id: &i64| tracker.app.history.as_ref().is_some_and(|history| history.oldest_id <= *id);
        stamp.previous.filter(|id| stamp.purpose == Purpose::Rollback || is_remembered(id))
    }

    /// The frontier, if this rollout has failed there. A parent fails in its last descendant's wave, which the frontier
    /// never reaches if it waits for what that parent did not deliver.
    fn failed_wave(&self) -> Option<usize> {
        let token = self.rollout.as_ref()?.token;
        let has_failed = |slot: &usize| {
            let tracker = &self.trackers[*slot];
            tracker.cause == Some(Cause::Failed) && tracker.failure.as_ref().is_some_and(|it| it.rollout == Some(token))
        };
        let frontier = &self.waves[self.frontier?];
        if frontier.timed_out || frontier.blockers.iter().any(has_failed) {
            return self.frontier;
        }
        let parent = frontier.blockers.iter().find_map(|slot| match self.trackers[*slot].cause {
            Some(Cause::Owner(owner, _)) if has_failed(&owner) => Some(owner),
            _ => None,
        })?;
        self.waves.iter().position(|wave| wave.blockers.contains(&parent))
    }

    /// Whether some member has seen a commit that the rollout has not tried on all. One that was pinned anew has not
    /// moved from its pin, but shows another revision than the others of its ref.
    fn has_untried_commit(&self) -> bool {
        let mut first_shown = HashMap::new();
        self.members().any(has_moved_from_pin)
            || self
                .members()
                .flat_map(revisions_of)
                .any(|it| *first_shown.entry(it.head).or_insert(&it.value) != &it.value)
    }

    pub(super) fn begin_rollback(&mut self) -> bool {
        let Some(wave) = self.failed_wave().filter(|_| self.rules.roll_back && self.why_no_rollback().is_none()) else {
            return false;
        };
        // The hold covers every commit that a member has seen by now. One of those may be the fix, so it gets its try.
        let has_looked = self.rollout.as_ref().is_some_and(|rollout| rollout.has_looked_for_fix);
        if !has_looked && self.has_untried_commit() {
            self.mark_overdue();
            self.replace(None);
            self.rollout.iter_mut().for_each(|rollout| rollout.has_looked_for_fix = true);
            return true;
        }
        let has_fix = |slot: &usize| {
            let tracker = &self.trackers[*slot];
            let pending = tracker.pin.as_ref().filter(|pin| pin.is_pending()).map(|pin| pin.target.digest);
            let is_on_its_way = tracker.is_busy() || tracker.cause.is_some_and(|it| it == Cause::Turn || it.is_idle());
            is_on_its_way && pending.zip(self.own_stamp(tracker)).is_some_and(|(fix, stamp)| fix != stamp.target)
        };
        if self.waves[wave].blockers.iter().any(has_fix) {
            return false;
        }

        let cause = clip(&self.describe_wave(wave).message, 600);
        let shown = || self.members().flat_map(revisions_of);
        let revisions: BTreeSet<String> = shown().map(|revision| revision.digest().to_string()).collect();
        let lists = revisions.len() <= REVISIONS_LISTED;
        let heads: BTreeSet<String> = shown().filter(|_| lists).map(|revision| revision.head.to_string()).collect();
        let record = RollbackStatus {
            wave: self.waves[wave].name.to_string(),
            specs: self.specs(!lists).unwrap_or_default().to_string(),
            revisions: revisions.into_iter().filter(|_| lists).collect(),
            heads: heads.into_iter().collect(),
            cause,
        };
        self.note(
            EventReason::RollbackStarted,
            Some(wave),
            format!("rolling back from the top down: {}", record.cause),
        );
        self.drop_pins();
        if let Some(rollout) = self.rollout {
            rollout.stage = Stage::Held;
            rollout.rollback = Some(Rollback { record, phase: RolloutPhase::RollingBack, detail: None });
        }
        true
    }

    /// Why `onFailure: Rollback` can do nothing for the present rollout.
    pub(super) fn why_no_rollback(&self) -> Option<&'static str> {
        if self.rollout.as_ref()?.has_pruned {
            Some("it is not rolled back, as pruning has begun")
        } else if self.members().any(|tracker| self.way_back(tracker).is_some()) {
            None
        } else if self.members().any(|tracker| self.own_stamp(tracker).is_some()) {
            Some("this is a first install, so a rollback has nothing to return to")
        } else {
            Some("this rollout has changed nothing that a rollback could return")
        }
    }

    /// The members whose specs a member delivers, or the others. Returning a parent returns its children's specs too,
    /// which is no news from Git.
    fn members_under_member(&self, is_under: bool) -> impl Iterator<Item = &Tracker> {
        let is_wanted = move |slot: &usize| {
            self.layout.slots[*slot].role == Role::Member && self.has_member_ancestor(*slot) == is_under
        };
        (0..self.trackers.len()).filter(is_wanted).map(|slot| &self.trackers[slot])
    }

    /// None while that cannot be told.
    fn specs(&self, with_revisions: bool) -> Option<Digest> {
        let state_of = |tracker: &Tracker| {
            let state = if with_revisions { tracker.app.target()?.digest } else { tracker.app.spec };
            Some(Digest::of([tracker.app.key.to_string().as_bytes(), &state.bytes()]))
        };
        self.members_under_member(false).map(state_of).collect::<Option<Vec<_>>>().map(Digest::sum)
    }

    /// A member that only now hears of the commit that failed shows a revision that is listed, and so ends nothing.
    fn git_has_changed(&self, record: &RollbackStatus) -> bool {
        let lists = !record.revisions.is_empty();
        let has = |list: &[String], digest: Digest| list.binary_search(&digest.to_string()).is_ok();
        let delivered = self.members_under_member(true).flat_map(revisions_of).filter(|it| has(&record.heads, it.head));
        let mut shown = self.members_under_member(false).flat_map(revisions_of).chain(delivered);
        self.specs(!lists).is_some_and(|specs| specs.to_string() != record.specs)
            || lists && shown.any(|revision| !has(&record.revisions, revision.digest()))
    }

    pub(super) fn roll_back(&mut self) {
        let Some(rollback) = self.rollout.as_ref().and_then(|rollout| rollout.rollback.as_ref()) else { return };
        if self.git_has_changed(&rollback.record) {
            self.note(EventReason::RolloutReplaced, None, "Git has changed, which ends the rollback's hold".to_owned());
            return self.start_afresh();
        }
        if rollback.phase == RolloutPhase::RolledBack {
            return;
        }
        let (phase, detail) = (0..self.waves.len())
            .rev()
            .find_map(|wave| self.return_wave(wave))
            .map_or((RolloutPhase::RolledBack, None), |(phase, detail)| (phase, Some(detail)));
        if let Some(rollback) = self.rollout.as_mut().and_then(|rollout| rollout.rollback.as_mut()) {
            (rollback.phase, rollback.detail) = (phase, detail);
        }
    }

    /// None once the wave is back.
    fn return_wave(&mut self, wave: usize) -> Option<(RolloutPhase, (usize, String))> {
        let mut unfinished = None;
        for slot in self.layout.waves[wave].slots.iter().copied() {
            match self.return_member(slot, wave) {
                Return::Done => {}
                Return::Waiting(what) => {
                    _ = unfinished.get_or_insert((RolloutPhase::RollingBack, (slot, what.to_owned())))
                }
                Return::Refused(what) => {
                    unfinished.take_if(|(phase, _)| *phase == RolloutPhase::RollingBack);
                    unfinished.get_or_insert((RolloutPhase::RollingBack, (slot, what)));
                }
                Return::Failed(message) => unfinished = Some((RolloutPhase::RollbackFailed, (slot, message))),
            }
        }
        unfinished
    }

    fn return_member(&mut self, slot: usize, wave: usize) -> Return {
        let tracker = &self.trackers[slot];
        if tracker.pen.awaits_operation() {
            return Return::Waiting("is being returned");
        }
        let (Some(id), Some(operation)) = (self.way_back(tracker), &tracker.app.operation) else { return Return::Done };
        if operation.stamp().is_some_and(|stamp| stamp.purpose == Purpose::Rollback) {
            let limit = self.layout.waves[wave].pacing.timeout.unwrap_or(RECOVERY);
            return match operation.state {
                OperationState::Failed => Return::Failed(format!("could not be returned: {}", operation.message)),
                _ if operation.is_active() => Return::Waiting("is being returned"),
                _ if !tracker.is_busy() && tracker.app.health == Health::Healthy => Return::Done,
                _ if operation.finished_at.is_none_or(|end| self.alarm.has_come(after(end, limit))) => Return::Done,
                _ => Return::Waiting("is back at its previous target, and has yet to turn Healthy"),
            };
        }
        if tracker.app.deleting {
            Return::Done
        } else if tracker.suspended {
            Return::Waiting("is suspended")
        } else if self.windows.closed_for(&tracker.app, &mut self.alarm).is_some() {
            Return::Waiting("waits for its sync window to open")
        } else if operation.is_active() {
            self.terminate(slot, "its rollout is rolled back");
            self.unless_refused(slot, "has a sync that is being terminated")
        } else {
            self.operate(slot, Work::Rollback(id), Digest::default(), "its rollout has failed");
            self.unless_refused(slot, "is being returned")
        }
    }

    fn unless_refused(&self, slot: usize, what: &'static str) -> Return {
        match &self.trackers[slot].pen.refusal {
            Some(refusal) => Return::Refused(format!("waits, as the API server refuses WaveGate's write: {refusal}")),
            None => Return::Waiting(what),
        }
    }

    pub(super) fn describe_rollback(&self) -> Option<(Reason, String)> {
        let Rollback { record, phase, detail } = self.rollout.as_ref()?.rollback.as_ref()?;
        let detail = detail.as_ref().and_then(|(slot, what)| Some((&self.layout.slots.get(*slot)?.key, what)));
        let detail = detail.map(|(key, what)| format!(": Application {key} {what}")).unwrap_or_default();
        let is_stranded = |tracker: &&Tracker| self.own_stamp(tracker).is_some() && self.way_back(tracker).is_none();
        let stranded = self.members().find(is_stranded).map(|tracker| {
            format!("; Application {} is a first install, and has nothing to return to", tracker.app.key)
        });
        let (stranded, cause) = (stranded.unwrap_or_default(), &record.cause);
        let way_on = format!("push a fix, or run: {}", self.command("retry"));
        Some(match phase {
            RolloutPhase::RolledBack => (
                Reason::RolledBack,
                format!("rolled back, and held until Git changes{stranded}; {way_on}. The failure: {cause}"),
            ),
            RolloutPhase::RollbackFailed => {
                (Reason::RollbackFailed, format!("the rollback failed{detail}; {way_on}. The first failure: {cause}"))
            }
            _ => (Reason::RollingBack, format!("rolling back{detail}{stranded}. The failure: {cause}")),
        })
    }
}
