//! What the engine remembers of one Application, beyond its present snapshot.

mod manual;
mod operations;
mod recalled;
mod refreshes;

use std::sync::Arc;

use jiff::Timestamp;

use self::operations::Ending;
pub use self::operations::Failure;
pub use self::recalled::Recalled;
use self::refreshes::Refreshes;
use super::cause::Cause;
use super::layout::Role;
use super::pin::Pin;
use super::reminders::Unheeded;
use super::requests::is_retried;
use super::writes::Pen;
use super::{Engine, Tick};
use crate::model::{App, Compared, Comparison, Digest, Key, Operation, Purpose, Stamp};

pub struct Tracker {
    pub app: Arc<App>,
    /// The last target that it showed, and when that was first seen.
    target: Option<Digest>,
    pub seen: Tick,
    /// When there was last news of what it delivers, as an owner.
    pub touched: Tick,
    /// Since when Argo CD has yet to compare its spec.
    pub uncompared_since: Option<Timestamp>,
    pub refreshes: Refreshes,
    pub pen: Pen,
    pub unheeded: Option<Unheeded>,

    /// The target that its live state was last known to have. Differing from that one is drift, not a change.
    pub applied: Option<Digest>,
    ending: Option<Ending>,
    pub failure: Option<Box<Failure>>,
    /// The target that is left unsynced so as not to undo a manual sync.
    pub hold: Option<Digest>,
    /// The start of the last manual sync that was announced.
    announced: Option<Timestamp>,
    /// When it was last healed, and how often before that in a row.
    pub healed: Option<(Timestamp, u32)>,
    /// The leftovers that were last pruned, and those that this rollout will prune.
    pub pruned: Option<Digest>,
    pub doomed: Option<Digest>,
    /// Our running operation has had its time, and may be terminated for a newer one.
    pub overdue: bool,
    terminated: bool,
    /// We rolled it back, and it has neither had a full, successful sync since nor come to match Git.
    pub was_returned: bool,

    pub pin: Option<Box<Pin>>,
    /// It had an error when a rollout needed its pin.
    pub was_unpinnable: bool,
    /// Why it is not known to be as new as the changes pinned above it.
    pub unconfirmed: Option<Cause>,

    pub need: Need,
    pub needs_prune: bool,
    pub suspended: bool,
    /// Why it does not pass.
    pub cause: Option<Cause>,
    pub blocked_since: Option<Timestamp>,
}

/// What a member's present target asks of the gate.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Need {
    Nothing,
    Sync,
    Heal,
}

/// What the tracker needs to know of its gate.
#[derive(Clone, Copy)]
pub struct Context {
    pub tick: Tick,
    pub now: Timestamp,
    pub attempt: Digest,
    pub is_member: bool,
    /// Leftovers are pruned after all waves, and not by the sync.
    pub prunes_last: bool,
}

impl Tracker {
    pub fn new(key: &Key, recalled: Recalled) -> Self {
        Self {
            app: Arc::new(App::new(key.clone())),
            target: None,
            seen: 0,
            touched: 0,
            uncompared_since: None,
            refreshes: Refreshes::default(),
            pen: Pen::default(),
            unheeded: None,
            applied: None,
            ending: None,
            failure: recalled.failure.map(Box::new),
            hold: recalled.hold,
            announced: recalled.manual_sync_at,
            healed: None,
            pruned: None,
            doomed: None,
            overdue: false,
            terminated: false,
            was_returned: false,
            pin: None,
            was_unpinnable: false,
            unconfirmed: None,
            need: Need::Nothing,
            needs_prune: false,
            suspended: false,
            cause: None,
            blocked_since: recalled.blocked_since,
        }
    }

    fn is_new(&self) -> bool {
        self.touched == 0
    }

    /// Takes in a newer snapshot. Returns whether it soundly answers a refresh of ours.
    fn observe(&mut self, app: &Arc<App>, context: Context) -> bool {
        if !self.is_new() && self.app.uid != app.uid {
            *self = Self::new(&app.key, Recalled::default());
        }
        let old = std::mem::replace(&mut self.app, app.clone());
        self.pen.observe(&old, app);
        let is_answer = self.refreshes.observe(&old, app, context.now);
        self.observe_manual_sync(&old, context);
        self.observe_operation(&old);

        let target = app.target().map(|target| target.digest);
        if target.is_some() && target != self.target {
            self.adopt_history();
            (self.target, self.seen, self.healed) = (target, context.tick, None);
        }
        if self.is_new() || is_answer || old.shape.children != app.shape.children || self.seen == context.tick {
            self.touched = context.tick;
        }
        let is_uncompared = app.comparison == Comparison::Pending;
        self.uncompared_since = is_uncompared.then(|| self.uncompared_since.unwrap_or(context.now));

        self.settle();
        if let Some(compared) = app.compared().filter(|_| !self.is_busy()) {
            if self.failure.is_none() && !self.differs(compared, context) && !self.would_empty() {
                (self.applied, self.hold, self.was_returned) = (target, None, false);
            }
            if compared.diff.leftovers.is_none() {
                (self.pruned, self.doomed) = (None, None);
            }
        }
        is_answer
    }

    /// On first sight, the last deployment tells drift from a change, as it does for Argo CD.
    fn adopt_history(&mut self) {
        let (Some(target), Some(history)) = (self.app.target(), &self.app.history) else { return };
        let is_first_target = self.target.is_none() && self.stamp().is_none() && self.app.active_operation().is_none();
        if is_first_target && history.newest_content == target.content {
            self.applied = Some(target.digest);
        }
    }

    /// The stamp of the operation that is set, or of the last one, if that is WaveGate's.
    pub fn stamp(&self) -> Option<&Stamp> {
        self.app.operation.as_ref()?.stamp()
    }

    pub fn is_operating(&self) -> bool {
        self.pen.awaits_operation() || self.app.active_operation().is_some()
    }

    /// Its status says nothing yet about the result of its last operation.
    pub fn is_busy(&self) -> bool {
        self.is_operating() || self.unsettled_since().is_some()
    }

    /// A rollback may yet undo what its status shows as applied.
    pub fn may_be_going_back(&self) -> bool {
        let goes_back = |operation: &Operation| operation.skips_hooks && !operation.partial;
        self.pen.tried_operation || self.is_busy() && self.app.operation.as_deref().is_some_and(goes_back)
    }

    /// Whether a sync would do anything.
    pub fn differs(&self, compared: &Compared, context: Context) -> bool {
        compared.diff.changed.is_some() || self.has_prunable(compared) && !context.prunes_last
    }

    fn has_prunable(&self, compared: &Compared) -> bool {
        compared.diff.leftovers.is_some() && self.app.policy.prune
    }

    pub fn would_empty(&self) -> bool {
        let policy = &self.app.policy;
        self.app.compared().is_some_and(|it| it.diff.only_leftovers) && !(policy.prune && policy.allow_empty)
    }

    fn weigh(&mut self, may_sync: bool, context: Context) {
        (self.need, self.needs_prune) = (Need::Nothing, false);
        let Some(compared) = self.app.compared().filter(|_| may_sync && !self.app.deleting) else { return };
        let target = compared.target.digest;
        if self.hold == Some(target) || self.would_empty() {
            return;
        }
        let differs = self.differs(compared, context);
        let prunable = context.prunes_last && self.has_prunable(compared) && self.pruned != compared.diff.leftovers;
        self.needs_prune = prunable && !self.is_busy();
        self.need = if self.is_busy() {
            let is_superseded =
                |stamp: &Stamp| stamp.target != target || self.overdue && is_retried(stamp.attempt, context.attempt);
            let is_outdated = self.stamp().is_some_and(|stamp| stamp.purpose == Purpose::Sync && is_superseded(stamp));
            let is_known = !self.pen.awaits_operation() && (differs || self.is_operating());
            if is_outdated && is_known { Need::Sync } else { Need::Nothing }
        } else if self.has_failed_at(target, context.attempt) {
            Need::Nothing
        } else if self.failure.is_some() || differs && self.applied != Some(target) {
            // A failed hook leaves nothing that differs, and neither does its fix.
            Need::Sync
        } else if differs {
            Need::Heal
        } else {
            Need::Nothing
        };
    }
}

impl Engine<'_> {
    pub(super) fn context(&self, slot: usize, attempt: Digest) -> Context {
        let is_member = self.layout.slots[slot].role == Role::Member;
        let prunes_last = is_member && self.rules.prune_last;
        Context { tick: self.memory.tick, now: self.facts.now, attempt, is_member, prunes_last }
    }

    /// Brings every tracker up to the catalog.
    pub(super) fn observe(&mut self) {
        let attempt = self.memory.attempt();
        for (index, slot) in self.layout.slots.iter().enumerate() {
            let context = self.context(index, attempt);
            let tracker = &mut self.trackers[index];
            if let Some(app) = self.facts.catalog.get(&slot.key).filter(|app| !Arc::ptr_eq(app, &tracker.app)) {
                if tracker.observe(app, context) {
                    self.mark_progress();
                }
                self.announce_manual_sync(index);
            }
            let tracker = &mut self.trackers[index];
            tracker.suspended = context.is_member && self.suspensions.of_member(&slot.key).is_some();
            let may_sync = context.is_member && slot.wave.is_some() && slot.held.is_none() && !tracker.suspended;
            tracker.weigh(may_sync, context);
            self.writes.count_refresh(tracker, self.facts.now);
        }
    }
}
