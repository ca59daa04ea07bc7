//! What is known of one Application, beyond its present snapshot.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use super::basis::Basis;
use super::damage::{Damage, Sight};
use super::manual::{self, Beginning};
use super::operations::{Failure, Marks, Operations, OwnOperation, newest_history};
use super::refreshes::Refreshes;
use super::renderings::{Likeness, Renderings};
use super::writes::{PendingWrite, Sent};
use crate::engine::requests::Attempt;
use crate::engine::time::{PATIENCE, Tick, after, backoff, seconds_after};
use crate::model::{
    Action, App, Compared, Comparison, Digest, Health, Kind, Operation, OperationState, Outcome, Purpose, Text, Verb,
    tells_of_lost_cluster,
};

/// Drift that comes back later than this after a heal is new drift.
const CALM: SignedDuration = SignedDuration::from_mins(10);

pub struct Observation {
    pub app: Arc<App>,
    /// The last target that it showed, and when that was first seen.
    target: Option<Digest>,
    pub seen: Tick,
    /// When that target was first known to need a sync, which an operation or an error can hide for a while.
    pub due: Tick,
    /// When there was last news of what it delivers, as an owner. 0 until it has been looked at.
    pub touched: Tick,
    /// When it last got another spec.
    pub respecified: Tick,
    /// When Git last mended it with no sync: it got a target after having none, or lost a change that it never had.
    pub mended: Tick,
    /// When someone else was last seen syncing it, or may have.
    pub bypassed: Tick,
    /// Until when it was last syncing another target than the one that its status was about.
    pub synced_elsewhere: Tick,
    /// When it was first seen with `Delete=confirm`.
    pub asked_to_hold: Tick,
    /// Since when Argo CD has yet to compare its spec.
    pub uncompared_since: Option<Box<Timestamp>>,
    /// Since when it has been in error or not Healthy, with no news.
    pub unwell_since: Option<Box<Timestamp>>,
    pub refreshes: Refreshes,
    pub damage: Damage,
    basis: Option<Box<Basis>>,
    operations: Operations,
    write: Option<Box<PendingWrite>>,
    is_broken: bool,
    pub need: Need,
    pub needs_prune: bool,
    pub is_suspended: bool,
}

/// What a member's present target asks of the gate.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Need {
    Nothing,
    Sync,
    Heal,
}

/// What an observation needs to know of its gate.
#[derive(Clone, Copy)]
pub struct Context {
    pub tick: Tick,
    pub now: Timestamp,
    pub attempt: Attempt,
    pub is_member: bool,
    /// Leftovers are pruned after all waves, and not by the sync.
    pub prunes_last: bool,
    /// The manual syncs that started by then were known before a restart.
    pub reported_until: Option<Timestamp>,
}

/// What a snapshot brought that concerns the whole gate.
#[derive(Default)]
pub struct News {
    pub is_answer: bool,
    pub is_heeded: bool,
    pub is_deleted: bool,
    pub manual_start: Option<Timestamp>,
}

impl Observation {
    /// `marks` and `sent` are from before a restart.
    pub fn new(app: Arc<App>, marks: Marks, sent: Option<Sent>) -> Self {
        let mut operations = Operations::default();
        operations.marks = marks;
        let mut observation = Self {
            app,
            target: None,
            seen: 0,
            due: 0,
            touched: 0,
            respecified: 0,
            mended: 0,
            bypassed: 0,
            synced_elsewhere: 0,
            asked_to_hold: 0,
            uncompared_since: None,
            unwell_since: None,
            refreshes: Refreshes::default(),
            damage: Damage::default(),
            basis: None,
            operations,
            write: None,
            is_broken: false,
            need: Need::Nothing,
            needs_prune: false,
            is_suspended: false,
        };
        sent.into_iter().for_each(|sent| observation.write.get_or_insert_default().operation = Some(sent));
        observation
    }

    pub(super) fn observe(&mut self, app: &Arc<App>, context: Context) -> News {
        if self.app.uid != app.uid {
            *self = Self::new(app.clone(), Marks::default(), None);
        }
        if self.is_syncing_elsewhere() {
            self.synced_elsewhere = context.tick;
        }
        let (applied, is_operating) = (self.applied(), self.is_operating_in_earnest());
        let before = std::mem::replace(&mut self.app, app.clone());
        let old = Some(&*before).filter(|_| self.touched > 0);
        let is_newer = old.is_none_or(|old| old.version != app.version);
        let sent = self.write.as_mut().filter(|_| is_newer).and_then(|write| write.outdate());
        let is_answer = self.refreshes.observe(&before, app, context.now);
        let manual_start = context.is_member.then(|| self.observe_manual_sync(old, context)).flatten();
        self.operations.observe(old, app, sent, context.now);

        if before.spec != app.spec {
            self.respecified = context.tick;
        }
        let target = app.target().map(|target| target.digest);
        let had_change = self.target.is_some() && self.applied() != self.target;
        if target.is_some() && target != self.target {
            self.adopt_first_target();
            (self.target, self.seen) = (target, context.tick);
            self.write.iter_mut().for_each(|write| write.healed = None);
        }
        if old.is_none_or(|old| old.shape.children != app.shape.children) || is_answer || self.seen == context.tick {
            self.touched = context.tick;
        }
        self.observe_comparison(context);
        // A parent shows that it has lost a change even while it is still syncing that.
        let has_lost_specs = || before.shape.unapplied().next().is_some() && app.shape.unapplied().next().is_none();
        if had_change && self.seen == context.tick && (self.applied() == target || has_lost_specs()) {
            self.mended = context.tick;
        }
        let is_news = before.health != app.health || self.seen == context.tick || before.operation != app.operation;
        let since = self.unwell_since.take().filter(|_| !is_news && before.has_error() == app.has_error());
        let is_unwell = app.has_error() || app.health != Health::Healthy && app.key.kind == Kind::Application;
        self.unwell_since = is_unwell.then(|| since.unwrap_or_else(|| Box::new(context.now)));
        if context.is_member && app.policy.self_heal {
            let present = Sight { app, applied: self.applied(), is_operating: self.is_operating_in_earnest() };
            self.damage.observe(old.map(|app| Sight { app, applied, is_operating }), present, context.now);
        }
        if app.removal.asks_confirmation && old.is_none_or(|old| !old.removal.asks_confirmation) {
            self.asked_to_hold = context.tick;
        }
        let is_deleted = app.is_deleting() && old.is_none_or(|old| !old.is_deleting());
        News { is_deleted, is_answer, is_heeded: self.observe_heed(context.now), manual_start }
    }

    fn observe_manual_sync(&mut self, old: Option<&App>, context: Context) -> Option<Timestamp> {
        let operation = self.app.operation.as_deref()?;
        let has_begun = old.is_none_or(|old| manual::has_begun(old, operation));
        // A dry run may have taken the place of a selective sync, which leaves no other trace.
        if operation.stamp().is_none() && (has_begun || operation.is_active() && !operation.dry_run) {
            self.bypassed = context.tick;
        }
        if operation.dry_run {
            return None;
        }
        let start = manual::unreported_start(old, &self.app, context.reported_until);
        let beginning = match old {
            None if start.is_some() || operation.is_active() => Beginning::Unseen,
            Some(_) if has_begun => Beginning::JustSeen,
            _ => Beginning::Earlier { is_busy: old.is_some() && self.is_busy() },
        };
        self.operations.marks.hold = manual::hold(&self.app, self.operations.marks.hold, &beginning);
        start
    }

    /// On first sight, the last deployment tells drift from a change, as it does for Argo CD.
    fn adopt_first_target(&mut self) {
        let (Some(target), Some(history)) = (self.app.target(), &self.app.history) else { return };
        let is_untouched = self.own_operation().is_none() && self.app.active_operation().is_none();
        if self.target.is_none() && is_untouched && history.newest_content == target.content {
            self.operations.applied = Some(target.digest);
        }
    }

    fn observe_comparison(&mut self, context: Context) {
        if self.app.comparison != Comparison::Pending {
            self.uncompared_since = None;
            let was_broken = std::mem::replace(&mut self.is_broken, false);
            self.is_broken = self.app.has_error() || self.would_empty();
            if was_broken && !self.is_broken {
                self.mended = context.tick;
            }
        } else if self.uncompared_since.is_none() {
            self.uncompared_since = Some(Box::new(context.now));
        }

        self.operations.settle(&self.app, self.refreshes.fresh_at());
        let Some(compared) = self.app.compared().filter(|_| !self.is_busy()) else { return };
        // A person's rollback may have brought back nothing but what a late prune had taken.
        let keeps_leftovers = self.marks().hold == Some(compared.target.digest) && self.has_prunable(compared);
        if self.marks().failure.is_none() && !self.differs(compared, context) && !self.would_empty() && !keeps_leftovers
        {
            (self.operations.applied, self.operations.marks) = (Some(compared.target.digest), Marks::default());
        }
        if compared.diff.leftovers.is_none() {
            self.operations.pruned = None;
        }
    }

    /// Returns whether Argo CD has taken up a request that was waiting.
    fn observe_heed(&mut self, now: Timestamp) -> bool {
        if self.is_queued() || self.app.refresh_pending {
            self.write.get_or_insert_default().unheeded.get_or_insert((now, 0));
            return false;
        }
        let is_heeded = self.write.as_mut().and_then(|write| write.unheeded.take()).is_some();
        self.write.take_if(|write| write.is_idle());
        is_heeded
    }

    /// A target that renders like the applied one is applied too. Returns whether that is about to be known.
    pub(super) fn pass_over_same(&mut self, renderings: &Renderings, now: Timestamp) -> bool {
        let Some(present) = self.app.target().filter(|_| !self.is_busy()).map(|it| it.digest) else { return false };
        let applied = self.applied();
        let basis = self.basis.take().filter(|basis| basis.is_for(applied));
        if applied == Some(present) {
            let is_needed =
                self.app.syncs_on_revision() || self.app.compared().is_some_and(|it| it.diff.changed.is_some());
            self.basis = basis.filter(|_| is_needed).or_else(|| Basis::of_present(&self.app).map(Box::new));
            return false;
        }
        self.basis = basis.or_else(|| Basis::of_history(&self.app).filter(|it| it.is_for(applied)).map(Box::new));
        let basis = self.basis.as_ref().filter(|_| self.marks().is_empty());
        let likeness = basis.map(|basis| basis.compare(&self.app, renderings, now));
        if likeness == Some(Likeness::Same) {
            (self.operations.applied, self.basis) = (Some(present), Basis::of_present(&self.app).map(Box::new));
        }
        likeness == Some(Likeness::Awaited)
    }

    pub(super) fn weigh(&mut self, may_sync: bool, context: Context) {
        (self.need, self.needs_prune) = (Need::Nothing, false);
        let Some(compared) = self.app.compared().filter(|_| may_sync && !self.app.is_deleting()) else { return };
        let target = compared.target.digest;
        if self.marks().hold == Some(target) || self.would_empty() {
            return;
        }
        let differs = self.differs(compared, context);
        let is_prunable = self.has_prunable(compared) && self.operations.pruned != compared.diff.leftovers;
        self.needs_prune = context.prunes_last && is_prunable && !self.is_operating_in_earnest() && !self.is_suspended;
        let is_due = self.marks().failure.is_some() || differs && self.applied() != Some(target);
        self.need = if self.is_operating_in_earnest() {
            let stamp = self.app.operation.as_deref().and_then(Operation::stamp);
            let is_outdated = stamp.is_some_and(|stamp| match stamp.purpose {
                Purpose::Sync => {
                    stamp.target != target || self.is_operating() && context.attempt.supersedes(stamp.attempt)
                }
                // Its hold may have ended, and it may be waiting for the very fix that comes after it.
                Purpose::Rollback => self.is_operating(),
                // A parent's may be waiting for children that wait for its newer specs.
                Purpose::Heal => stamp.target != target && self.is_operating() && !self.app.shape.children.is_empty(),
                Purpose::Prune => false,
            });
            let is_known = !self.awaits_operation() && (differs || self.is_operating());
            if is_outdated && is_known { Need::Sync } else { Need::Nothing }
        } else if self.has_failed_at(target, context.attempt) {
            Need::Nothing
        } else if is_due {
            // A failed hook leaves nothing that differs, and neither does its fix.
            Need::Sync
        } else if differs {
            Need::Heal
        } else {
            Need::Nothing
        };
        if self.need == Need::Sync && self.due < self.seen {
            self.due = context.tick;
        }
    }

    /// Someone asked for a retry, which covers the syncs of others too.
    pub(super) fn retry(&mut self) {
        let foreign = self.foreign_failure().map(|operation| Failure {
            purpose: Purpose::Heal,
            target: Digest::default(),
            attempt: Digest::default(),
            message: operation.message.clone(),
            after_history: newest_history(&self.app),
        });
        let marks = &mut self.operations.marks;
        (marks.hold, marks.failure) = (None, marks.failure.take().or(foreign.map(Box::new)));
    }

    /// Has a sync that could not reach its cluster tried again, when the time has come.
    pub(super) fn try_again(&mut self, context: Context) {
        if self.marks().failure.is_none() || self.mended == context.tick {
            self.operations.tries = 0;
        }
        if self.next_try().is_some_and(|time| time <= context.now) {
            self.operations.tries = self.operations.tries.saturating_add(1);
            self.operations.marks.failure.iter_mut().for_each(|failure| failure.attempt = Digest::default());
        }
    }

    pub fn next_try(&self) -> Option<Timestamp> {
        let failure =
            self.marks().failure.as_ref().filter(|it| it.attempt != Digest::default() && it.is_out_of_reach());
        failure.filter(|_| self.app.is_sound() && !self.is_operating())?;
        let ended_at = self.app.operation.as_ref().and_then(|operation| operation.finished_at);
        let pause = backoff(PATIENCE, 2, self.operations.tries.into(), SignedDuration::from_mins(2));
        Some(after(ended_at.unwrap_or(Timestamp::MIN), pause))
    }

    /// Argo CD cannot compare it, or could not sync it, as its cluster does not answer.
    pub fn is_out_of_reach(&self) -> bool {
        matches!(&self.app.comparison, Comparison::Failed(error) if tells_of_lost_cluster(error))
            || self.has_failed_to_reach()
    }

    /// Our last sync failed because its cluster did not answer.
    pub fn has_failed_to_reach(&self) -> bool {
        self.marks().failure.as_ref().is_some_and(|failure| failure.is_out_of_reach())
    }

    /// The action is about to be sent.
    pub(super) fn note_sent(&mut self, action: &Action, now: Timestamp) {
        let write = self.write.get_or_insert_default();
        write.is_written = true;
        match &action.verb {
            Verb::Refresh | Verb::ConfirmDeletion => {}
            Verb::Remind => write.unheeded = write.unheeded.map(|(_, reminders)| (now, reminders + 1)),
            Verb::Terminate => self.operations.is_terminated = true,
            Verb::Operate { stamp, .. } => {
                write.operation = Some(Sent { stamp: *stamp, at: now, after_history: newest_history(&self.app) });
            }
        }
    }

    pub(super) fn note_outcome(&mut self, verb: &Verb, outcome: &Outcome, tick: Tick, now: Timestamp) {
        let heals_before = self.last_heal(now).map_or(0, |(_, before)| before.saturating_add(1));
        let write = self.write.get_or_insert_default();
        write.conclude(outcome, now);
        match verb {
            _ if *outcome != Outcome::Done => {}
            Verb::Refresh => self.refreshes.requested(&self.app, tick, now),
            Verb::Operate { stamp, .. } if stamp.purpose == Purpose::Heal => write.healed = Some((now, heals_before)),
            _ => {}
        }
    }

    pub fn applied(&self) -> Option<Digest> {
        self.operations.applied
    }

    pub fn marks(&self) -> &Marks {
        &self.operations.marks
    }

    pub fn own_operation(&self) -> Option<OwnOperation> {
        self.operations.own(&self.app)
    }

    pub fn newest_history(&self) -> Option<i64> {
        newest_history(&self.app)
    }

    pub fn manual_sync(&self) -> Option<&Operation> {
        manual::manual_sync(&self.app)
    }

    /// What we sent for the version that it still shows. It may have arrived, whatever the reply said.
    pub fn sent(&self) -> Option<&Sent> {
        self.write.as_ref()?.operation.as_ref()
    }

    /// The API server has an operation of ours that the snapshot does not show yet.
    pub fn awaits_operation(&self) -> bool {
        self.write.as_ref().is_some_and(|write| write.is_written && write.operation.is_some())
    }

    pub fn is_operating(&self) -> bool {
        self.awaits_operation() || self.app.active_operation().is_some()
    }

    /// Our operation is set, and Argo CD has yet to take it up.
    pub fn is_queued(&self) -> bool {
        self.app.active_operation().is_some_and(|it| it.state == OperationState::Queued && it.stamp().is_some())
    }

    /// Its status says nothing yet about the result of its last operation.
    pub fn is_busy(&self) -> bool {
        self.is_operating() || self.operations.is_unsettled()
    }

    /// Busy with something other than a dry run.
    pub fn is_operating_in_earnest(&self) -> bool {
        self.awaits_operation()
            || self.app.active_operation().is_some_and(|operation| !operation.dry_run)
            || self.operations.is_unsettled()
    }

    /// A rollback may yet undo what its status shows as applied.
    pub fn may_be_going_back(&self) -> bool {
        let goes_back = |operation: &Operation| operation.skips_hooks && !operation.partial;
        self.sent().is_some() || self.is_busy() && self.app.operation.as_deref().is_some_and(goes_back)
    }

    /// Its sync is for another target than the one that its status is about.
    pub fn is_syncing_elsewhere(&self) -> bool {
        let content = self.app.operation.as_ref().filter(|it| self.is_busy() && !it.dry_run).map(|it| it.content);
        content.is_some_and(|content| content != self.app.target().map(|target| target.content))
    }

    /// Whether a sync would do anything.
    fn differs(&self, compared: &Compared, context: Context) -> bool {
        compared.diff.changed.is_some()
            || self.has_prunable(compared) && !context.prunes_last
            || self.app.syncs_on_revision() && self.applied() != Some(compared.target.digest)
    }

    fn has_prunable(&self, compared: &Compared) -> bool {
        compared.diff.leftovers.is_some() && self.app.policy.prune
    }

    pub fn would_empty(&self) -> bool {
        let policy = &self.app.policy;
        self.app.compared().is_some_and(|it| it.diff.only_leftovers) && !(policy.prune && policy.allow_empty)
    }

    /// Someone else's last sync, if it failed at the present target.
    pub fn foreign_failure(&self) -> Option<&Operation> {
        let present = self.app.target()?.content;
        self.app.operation.as_deref().filter(|operation| {
            let is_foreign = operation.stamp().is_none() && !operation.dry_run;
            is_foreign && operation.state == OperationState::Failed && operation.content == Some(present)
        })
    }

    /// Whether a sync of this target has failed, and nobody has asked for another.
    pub fn has_failed_at(&self, target: Digest, attempt: Attempt) -> bool {
        match &self.marks().failure {
            Some(failure) => failure.target == target && !attempt.supersedes(failure.attempt),
            None => self.foreign_failure().is_some(),
        }
    }

    pub fn settling_due(&self) -> Option<Timestamp> {
        self.operations.settling_due(&self.app)
    }

    /// None while a write is under way, and otherwise the end of any backoff.
    pub fn writable_from(&self) -> Option<Timestamp> {
        match &self.write {
            Some(write) if write.is_written => None,
            write => Some(write.as_ref().and_then(|write| write.not_before).unwrap_or(Timestamp::MIN)),
        }
    }

    /// When it may next be asked for a refresh, by one who has waited since that tick.
    pub fn refreshable_from(&self, waiting_since: Tick) -> Timestamp {
        // Argo CD compares a new spec of its own accord.
        let own_accord = self.uncompared_since.as_deref().map(|since| seconds_after(*since, 2));
        self.refreshes.not_before(waiting_since).max(own_accord).unwrap_or(Timestamp::MIN)
    }

    pub fn refusal(&self, now: Timestamp) -> Option<&Text> {
        self.write.as_ref()?.refusal(now)
    }

    /// Since when Argo CD has not taken up a request, and how often it was reminded.
    pub fn unheeded(&self) -> Option<(Timestamp, u32)> {
        self.write.as_ref()?.unheeded
    }

    /// When it was last healed, if that was lately, and how often before that in a row.
    pub fn last_heal(&self, now: Timestamp) -> Option<(Timestamp, u32)> {
        self.write.as_ref()?.healed.filter(|(at, _)| now < after(*at, CALM))
    }
}
