//! The record of one gate: its newest rollout, with a task for each Application that it changes.

use super::clocks::WaveProgress;
use super::rollout::{Course, Rollout};
use super::round::{Round, Stage};
use super::task::Task;
use crate::api::{Handled, RecordPhase, RolloutPhase, TaskState};
use crate::engine::graph::{AppId, PerApp, PerWave};
use crate::model::{Text, short_revisions};

#[derive(Default)]
pub struct Record {
    /// It stays after its end, until the next begins, for the failures and holds that its tasks remember.
    pub rollout: Option<Box<Rollout>>,
    /// Some while a rollout goes forward.
    pub round: Option<Box<Round>>,
    pub tasks: PerApp<Option<Box<Task>>>,
    pub waves: PerWave<WaveProgress>,
    pub handled: Handled,
}

impl Record {
    /// The rollout under way.
    pub fn open(&self) -> Option<&Rollout> {
        self.rollout.as_deref().filter(|rollout| rollout.end.is_none())
    }

    pub fn task(&self, app: AppId) -> Option<&Task> {
        self.tasks[app].as_deref()
    }

    /// The task, if the rollout under way has changed the Application and has not returned it.
    pub fn task_out(&self, app: AppId) -> Option<&Task> {
        self.task(app).filter(|task| task.is_out() && self.open().is_some())
    }

    pub fn all_tasks(&self) -> impl Iterator<Item = (AppId, &Task)> + Clone {
        self.tasks.iter_enumerated().filter_map(|(app, task)| Some((app, task.as_deref()?)))
    }

    pub fn stage(&self) -> Option<Stage> {
        self.round.as_ref().map(|round| round.stage)
    }

    pub fn is_skipped(&self, wave: &str) -> bool {
        self.open().is_some_and(|rollout| rollout.skipped.contains(wave))
    }

    /// Of the rollout under way.
    pub fn phase(&self) -> Option<RolloutPhase> {
        let has = |state: fn(&Task) -> bool| self.all_tasks().any(|(_, task)| state(task));
        Some(match self.open()?.course {
            Course::Forward if self.stage() == Some(Stage::Releasing) => RolloutPhase::Releasing,
            Course::Forward => RolloutPhase::Gathering,
            Course::Pruning => RolloutPhase::Pruning,
            Course::Back(_) if has(|task| task.state == TaskState::ReturnFailed) => RolloutPhase::RollbackFailed,
            Course::Back(_) if has(|task| task.is_out() && task.state != TaskState::NotReturned) => {
                RolloutPhase::RollingBack
            }
            Course::Back(_) => RolloutPhase::RolledBack,
        })
    }

    /// Of the newest rollout, as its WaveRollout gives it.
    pub fn recorded_phase(&self) -> RecordPhase {
        match self.phase() {
            None => self.rollout.as_ref().and_then(|it| it.end).map_or(RecordPhase::Succeeded, |(_, phase)| phase),
            Some(RolloutPhase::Gathering | RolloutPhase::Releasing) => RecordPhase::Releasing,
            Some(RolloutPhase::Pruning) => RecordPhase::Pruning,
            Some(RolloutPhase::RollingBack) => RecordPhase::RollingBack,
            Some(RolloutPhase::RolledBack) => RecordPhase::RolledBack,
            Some(RolloutPhase::RollbackFailed) => RecordPhase::RollbackFailed,
        }
    }

    /// The revisions of these Applications' tasks, in short.
    pub fn revisions_of(&self, apps: impl Iterator<Item = AppId>) -> String {
        const SHOWN: usize = 3;
        let mut distinct: Vec<&Text> = Vec::new();
        for task in apps.filter_map(|app| self.task(app)).filter(|task| !task.is_bystander()) {
            if distinct.len() <= SHOWN && !task.revision.is_empty() && !distinct.contains(&&task.revision) {
                distinct.push(&task.revision);
            }
        }
        let more = if distinct.len() > SHOWN { " and more" } else { "" };
        let shown: Vec<String> = distinct.iter().take(SHOWN).map(|it| short_revisions(it)).collect();
        shown.join(", ") + more
    }

    pub fn revisions(&self) -> String {
        self.revisions_of(self.tasks.keys())
    }
}
