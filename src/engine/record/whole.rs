//! The record of one gate: its rollouts, and for each Application its task in the newest one that changes it.

use std::collections::BTreeSet;

use super::clocks::Clocks;
use super::pins::{Pin, Pins};
use super::rollout::{Course, Rollout};
use super::round::{Round, Stage};
use super::task::Task;
use crate::api::{Handled, RecordPhase, RolloutPhase, TaskState};
use crate::engine::graph::{AppId, BatchId, PerApp, PerBatch};
use crate::model::{Digest, Text, short_revisions};

#[derive(Default)]
pub struct Record {
    /// Oldest first: the unfinished, the others until they are stored, and the newest in any case, for the failures and
    /// holds that its tasks remember.
    pub rollouts: Vec<Rollout>,
    /// The number of the newest rollout. 0 before the first.
    pub newest: i64,
    /// Some while anything goes forward.
    pub pins: Option<Box<Pins>>,
    pub tasks: PerApp<Option<Box<Task>>>,
    pub clocks: PerBatch<Clocks>,
    /// The members that have run out of time and count under `maxFailures`.
    pub late: BTreeSet<AppId>,
    /// Digests of the members whose deletion is approved. The annotation says so again after a restart.
    pub approved_deletions: BTreeSet<Digest>,
    pub handled: Handled,
}

impl Record {
    pub fn position(&self, number: i64) -> Option<usize> {
        self.rollouts.binary_search_by_key(&number, |rollout| rollout.number).ok()
    }

    pub fn rollout(&self, number: i64) -> Option<&Rollout> {
        self.rollouts.get(self.position(number)?)
    }

    pub fn rollout_mut(&mut self, number: i64) -> Option<&mut Rollout> {
        self.position(number).map(|position| &mut self.rollouts[position])
    }

    /// The unfinished rollouts, oldest first.
    pub fn open(&self) -> impl DoubleEndedIterator<Item = &Rollout> + Clone {
        self.rollouts.iter().filter(|rollout| rollout.end.is_none())
    }

    /// It has finished, and a later one remembers what still counts.
    pub fn is_history(&self, rollout: &Rollout) -> bool {
        rollout.end.is_some() && rollout.number < self.newest
    }

    pub fn rolled_back(&self) -> impl Iterator<Item = &Rollout> + Clone {
        self.open().filter(|rollout| rollout.rollback().is_some())
    }

    /// The unfinished rollout that has its task.
    pub fn rollout_of(&self, app: AppId) -> Option<&Rollout> {
        self.rollout(self.task(app)?.rollout).filter(|rollout| rollout.end.is_none())
    }

    pub fn task(&self, app: AppId) -> Option<&Task> {
        self.tasks[app].as_deref()
    }

    pub fn live_task(&self, app: AppId) -> Option<&Task> {
        self.task(app).filter(|task| task.is_live())
    }

    /// The task, if it has changed the Application and a rollback could still undo that.
    pub fn task_out(&self, app: AppId) -> Option<&Task> {
        self.task(app).filter(|task| task.is_out() && !task.is_settled)
    }

    pub fn all_tasks(&self) -> impl Iterator<Item = (AppId, &Task)> + Clone {
        self.tasks.iter_enumerated().filter_map(|(app, task)| Some((app, task.as_deref()?)))
    }

    pub fn tasks_of(&self, rollout: i64) -> impl Iterator<Item = (AppId, &Task)> + Clone {
        self.all_tasks().filter(move |(_, task)| task.rollout == rollout)
    }

    pub fn round(&self, batch: BatchId) -> Option<&Round> {
        self.pins.as_ref().map(|pins| &pins.rounds[batch])
    }

    pub fn is_releasing(&self, batch: BatchId) -> bool {
        self.round(batch).is_some_and(|round| round.stage == Stage::Releasing)
    }

    pub fn pending(&self, app: AppId) -> Option<&Pin> {
        self.pins.as_ref()?.pending(app)
    }

    pub fn work(&self, app: AppId) -> Option<&Pin> {
        self.pins.as_ref()?.work(app)
    }

    /// Of an unfinished rollout.
    pub fn phase(&self, rollout: &Rollout) -> RolloutPhase {
        let has = |state: fn(&Task) -> bool| self.tasks_of(rollout.number).any(|(_, task)| state(task));
        let is_pinned = || self.pins.as_ref().is_some_and(|pins| !pins.rounds.iter().any(Round::is_pinning));
        match rollout.course {
            Course::Forward if is_pinned() || rollout.number < self.newest => RolloutPhase::Releasing,
            Course::Forward => RolloutPhase::Gathering,
            Course::Pruning => RolloutPhase::Pruning,
            Course::Back(_) if has(|task| task.state == TaskState::ReturnFailed) => RolloutPhase::RollbackFailed,
            Course::Back(_) if has(|task| task.is_live() && task.is_out() && task.state != TaskState::NotReturned) => {
                RolloutPhase::RollingBack
            }
            Course::Back(_) => RolloutPhase::RolledBack,
        }
    }

    /// As its WaveRollout gives it.
    pub fn recorded_phase(&self, rollout: &Rollout) -> RecordPhase {
        match (rollout.end, &rollout.course) {
            (Some((_, phase)), _) => phase,
            (None, Course::Forward) => RecordPhase::Releasing,
            (None, Course::Pruning) => RecordPhase::Pruning,
            (None, Course::Back(_)) => match self.phase(rollout) {
                RolloutPhase::RolledBack => RecordPhase::RolledBack,
                RolloutPhase::RollbackFailed => RecordPhase::RollbackFailed,
                _ => RecordPhase::RollingBack,
            },
        }
    }

    /// The revisions of these Applications' tasks in unfinished rollouts, in short.
    pub fn revisions_of(&self, apps: impl Iterator<Item = AppId>) -> String {
        summary(apps.filter(|app| self.rollout_of(*app).is_some()).filter_map(|app| self.task(app)))
    }

    /// Each of its tasks, also those that later rollouts have taken over.
    pub fn history_of<'a>(&'a self, rollout: &'a Rollout) -> impl Iterator<Item = &'a Task> {
        self.tasks_of(rollout.number).map(|(_, task)| task).chain(rollout.former.iter().map(|former| &former.task))
    }

    pub fn revisions(&self, rollout: &Rollout) -> String {
        summary(self.history_of(rollout))
    }
}

fn summary<'a>(tasks: impl Iterator<Item = &'a Task>) -> String {
    const SHOWN: usize = 3;
    let mut distinct: Vec<&Text> = Vec::new();
    for task in tasks.filter(|task| !task.is_bystander()) {
        if distinct.len() <= SHOWN && !task.revision.is_empty() && !distinct.contains(&&task.revision) {
            distinct.push(&task.revision);
        }
    }
    let more = if distinct.len() > SHOWN { " and more" } else { "" };
    let shown: Vec<String> = distinct.iter().take(SHOWN).map(|it| short_revisions(it)).collect();
    shown.join(", ") + more
}
