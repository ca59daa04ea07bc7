//! The one way to an action: one per object at a time, bounded in number, and never against a suspension or a window.

use crate::engine::graph::AppId;
use crate::engine::record::Record;
use crate::engine::view::View;
use crate::engine::wait::Wait;
use crate::model::{Action, Digest, OperationState, Purpose, Stamp, Text, Verb, Work};

pub struct Writes<'a> {
    pub view: &'a View<'a>,
    pub record: &'a Record,
    pub actions: Vec<(AppId, Action)>,
    pub needs_catch_up: bool,
    is_taken: Vec<bool>,
}

impl<'a> Writes<'a> {
    pub fn new(view: &'a View<'a>, record: &'a Record) -> Self {
        Self { view, record, actions: Vec::new(), needs_catch_up: false, is_taken: Vec::new() }
    }

    /// Returns whether it goes out in this step.
    pub fn write(&mut self, app: AppId, verb: impl FnOnce(&Self) -> Verb, cause: &'static str) -> bool {
        let (view, count) = (self.view, self.view.observed.apps.len());
        let is_free = view.of(app).writable_from().is_some_and(|time| view.has_come(time));
        self.is_taken.resize(count, false);
        if !is_free || self.is_taken[usize::from(app)] || view.suspensions.whole.is_some() {
            return false;
        }
        // A step passes over the whole gate, so a larger gate does more in each.
        if self.actions.len() >= (count / 16).max(64) {
            view.wake_at(view.now);
            return false;
        }
        self.is_taken[usize::from(app)] = true;
        let wave = view.graph.wave_of(app).map(|wave| view.graph.wave(wave).name.clone());
        self.actions.push((app, Action { app: view.of(app).app.clone(), wave, verb: verb(self), cause }));
        true
    }

    /// Starts an operation, with `target` in its stamp. Returns what the member then waits for, or None if only for the
    /// next step.
    pub fn operate(&mut self, app: AppId, work: Work, target: Digest, cause: &'static str) -> Option<Wait> {
        let (view, observation) = (self.view, self.view.of(app));
        if observation.is_suspended {
            return Some(Wait::Suspended);
        } else if let Some(closed) = view.closed_window(app) {
            return Some(Wait::Window(closed));
        } else if observation.is_operating() {
            return Some(Wait::Operating);
        }
        let prune = match work {
            Work::Prune => observation.app.policy.prune,
            // The leftovers are those of the change that is pending.
            Work::Restore(_) => false,
            _ => observation.app.policy.prune && !view.rules.prune_last,
        };
        let verb = |writes: &Self| Verb::Operate {
            stamp: writes.stamp(app, &work, target),
            work,
            prune,
            reason: Text::default(),
        };
        let is_sent = self.write(app, verb, cause);
        self.refusal(app).or(is_sent.then_some(Wait::Operating))
    }

    /// Only an operation that Argo CD has taken up has a state to terminate.
    pub fn terminate(&mut self, app: AppId, cause: &'static str) -> Option<Wait> {
        let observation = self.view.of(app);
        let state = observation.app.active_operation().map(|operation| operation.state);
        let can_end = state.is_some_and(|state| !matches!(state, OperationState::Queued | OperationState::Terminating));
        if can_end && !observation.is_suspended {
            self.write(app, |_| Verb::Terminate, cause);
        }
        self.refusal(app)
    }

    pub fn refusal(&self, app: AppId) -> Option<Wait> {
        self.view.of(app).refusal(self.view.now).map(|_| Wait::WriteRefused)
    }

    /// A sync that an earlier leader, or an earlier gate of this name, has just started may not be in the catalog yet.
    pub fn knows_all_syncs(&mut self) -> bool {
        self.needs_catch_up |= self.view.observed.caught_up == 0;
        self.view.observed.caught_up > 0
    }

    /// Enough to rebuild the task where there is no record.
    fn stamp(&self, app: AppId, work: &Work, target: Digest) -> Stamp {
        let (record, token) = (self.record, self.record.rollout_of(app).map(|rollout| rollout.token));
        let out = record.task_out(app);
        let (purpose, rollout, previous) = match work {
            Work::Sync(_) => (Purpose::Sync, token, record.task(app).and_then(|task| task.baseline)),
            Work::Heal | Work::Restore(_) => (Purpose::Heal, out.and(token), out.and_then(|task| task.baseline)),
            Work::Prune => (Purpose::Prune, token, None),
            Work::Rollback(id) => (Purpose::Rollback, token, Some(*id)),
        };
        let leftovers = record.pins.as_ref().and_then(|pins| pins.apps[app].to_prune);
        Stamp {
            purpose,
            target,
            attempt: self.view.attempt.digest,
            rollout,
            previous,
            leftovers: leftovers.filter(|_| purpose == Purpose::Prune),
            follows_rollback: self.view.of(app).marks().is_rolled_back,
        }
    }
}
