//! What an Application's operations leave behind: a target that is applied, a failure, and a status that lags.

use jiff::Timestamp;

use super::Tracker;
use crate::engine::requests::is_retried;
use crate::engine::time::seconds_after;
use crate::model::{App, Digest, Operation, OperationState, Origin, Purpose, Text};

/// The end of the last operation.
pub(super) struct Ending {
    /// Set by the first step that sees it.
    seen_at: Option<Timestamp>,
    /// Sync and health in its status date from after the operation.
    settled: bool,
}

/// A sync of WaveGate's that failed, with no full, successful one since.
pub struct Failure {
    pub target: Digest,
    pub attempt: Digest,
    /// The rollout whose own sync this was.
    pub rollout: Option<Digest>,
    pub message: Text,
    pub after_history: Option<i64>,
}

impl Tracker {
    pub(super) fn observe_operation(&mut self, old: &App) {
        let app = self.app.clone();
        let newest_history = app.history.as_ref().map(|history| history.newest_id);
        self.failure.take_if(|failure| newest_history > failure.after_history);

        match app.operation.as_deref().filter(|operation| !operation.dry_run) {
            None => self.ending = None,
            Some(operation) if operation.is_active() => {
                self.ending = None;
                self.was_returned |= operation.stamp().is_some_and(|stamp| stamp.follows_rollback);
                if !operation.partial && operation.stamp().is_none_or(|stamp| stamp.purpose != Purpose::Heal) {
                    self.applied = None;
                }
            }
            Some(operation) if old.operation.as_deref() != Some(operation) => {
                self.ending = Some(Ending { seen_at: None, settled: false });
                self.conclude(operation, newest_history);
            }
            Some(_) => {}
        }
        if app.active_operation().is_none() {
            (self.overdue, self.terminated) = (false, false);
        }
    }

    fn conclude(&mut self, operation: &Operation, newest_history: Option<i64>) {
        let succeeded = operation.state == OperationState::Succeeded;
        self.was_returned |= operation.stamp().is_some_and(|stamp| stamp.follows_rollback);
        if succeeded && !operation.partial {
            (self.failure, self.was_returned) = (None, false);
        }
        self.was_returned |= operation.stamp().is_some_and(|stamp| stamp.purpose == Purpose::Rollback);
        let present = self.app.target().filter(|target| operation.content == Some(target.content));
        match &operation.origin {
            Origin::Ours(stamp) if !succeeded => {
                self.applied = None;
                self.failure = Some(Box::new(Failure {
                    target: stamp.target,
                    // A sync that we cut short has not had its try.
                    attempt: if self.terminated { Digest::default() } else { stamp.attempt },
                    rollout: stamp.rollout.filter(|_| stamp.purpose == Purpose::Sync),
                    message: operation.message.clone(),
                    after_history: newest_history,
                }));
            }
            Origin::Ours(stamp) => match stamp.purpose {
                Purpose::Sync | Purpose::Heal => self.applied = Some(stamp.target),
                Purpose::Prune => {
                    (self.pruned, self.doomed) = (stamp.leftovers, None);
                    self.applied.get_or_insert(stamp.target);
                }
                Purpose::Rollback => self.applied = None,
            },
            Origin::Manual { .. } if operation.partial => {}
            _ => self.applied = present.filter(|_| succeeded).map(|target| target.digest),
        }
    }

    /// Until Argo CD compares again, sync and health date from before the operation or from its middle.
    pub(super) fn settle(&mut self) {
        let (Some(ending), Some(operation), Some(compared)) =
            (&mut self.ending, &self.app.operation, self.app.compared())
        else {
            return;
        };
        let is_clean = compared.diff.changed.is_none() && (compared.diff.leftovers.is_none() || !operation.prunes);
        let is_later = |earlier: Option<Timestamp>, later: Option<Timestamp>, seconds: i64| {
            earlier.zip(later).is_some_and(|(earlier, later)| later >= seconds_after(earlier, seconds))
        };
        // Argo CD's times have whole seconds, and its view of the live state lags a moment.
        ending.settled |= is_clean && operation.content == Some(compared.target.content)
            || is_later(operation.finished_at, compared.at, 2)
            || is_later(ending.seen_at, self.refreshes.fresh_at, 1);
    }

    /// Some while the last operation has ended and its status has not settled; inside, when that end was first seen.
    pub(super) fn unsettled_since(&self) -> Option<Option<Timestamp>> {
        self.ending.as_ref().filter(|ending| !ending.settled).map(|ending| ending.seen_at)
    }

    /// When to ask for the refresh that settles it. Argo CD's own comparison nearly always does so first.
    pub fn settling_due(&mut self, now: Timestamp) -> Option<Timestamp> {
        let ending = self.ending.as_mut().filter(|ending| !ending.settled)?;
        let seen_at = *ending.seen_at.get_or_insert(now);
        let is_at_target = self.app.operation.as_ref()?.content == Some(self.app.target()?.content);
        Some(seconds_after(seen_at, if is_at_target && !self.app.ignore_drift { 5 } else { 1 }))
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
    pub fn has_failed_at(&self, target: Digest, attempt: Digest) -> bool {
        match &self.failure {
            Some(failure) => failure.target == target && !is_retried(failure.attempt, attempt),
            None => self.foreign_failure().is_some(),
        }
    }

    /// Someone asked for a retry, which covers the syncs of others too.
    pub fn retry(&mut self) {
        self.hold = None;
        if let Some(operation) = self.foreign_failure().filter(|_| self.failure.is_none()) {
            self.failure = Some(Box::new(Failure {
                target: Digest::default(),
                attempt: Digest::default(),
                rollout: None,
                message: operation.message.clone(),
                after_history: self.app.history.as_ref().map(|history| history.newest_id),
            }));
        }
    }

    pub fn mark_terminated(&mut self) {
        self.terminated = true;
    }
}
