//! A gate's rollouts, put together from their parts. Text and machine output both show this.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Serialize;

use crate::api::InterventionKind::{Deleted, Forced, ManualSync, Skipped};
use crate::api::{
    APPLICATION_PREFIX, CheckStatus, Intervention, RecordPhase, RolloutRecord, TaskRecord, TaskState, WaveRollout,
};
use crate::model::{GateKey, is_commit};

#[derive(Default)]
pub struct Filter {
    pub rollout: Option<String>,
    pub application: Option<String>,
    pub revision: Option<String>,
}

#[derive(Serialize)]
pub struct Report {
    pub gate: String,
    /// Newest first.
    pub rollouts: Vec<Rollout>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Rollout {
    pub number: i64,
    pub token: String,
    pub phase: RecordPhase,
    pub started_at: Timestamp,
    pub finished_at: Option<Timestamp>,
    /// All that its tasks have had, oldest first.
    pub revisions: Vec<String>,
    #[serde(skip)]
    pub summary: String,
    pub applications: i64,
    /// Why it was rolled back.
    pub failure: Option<String>,
    /// Dependencies that its rollback did not return, since another branch has built on them.
    pub kept: Vec<String>,
    pub waves: Vec<Wave>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub checks: Vec<Check>,
    pub interventions: Vec<Intervention>,
    pub tasks: Vec<Task>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Wave {
    pub name: String,
    pub released_at: Timestamp,
    pub healthy_at: Option<Timestamp>,
    /// With its soak over.
    pub passed_at: Option<Timestamp>,
    pub approved_by: Option<String>,
}

/// A verdict. Its wave may have had nothing to release.
#[derive(Serialize)]
pub struct Check {
    pub wave: String,
    #[serde(flatten)]
    pub status: CheckStatus,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Task {
    pub application: String,
    pub wave: Option<String>,
    pub state: TaskState,
    pub revision: String,
    pub started_at: Option<Timestamp>,
    pub finished_at: Option<Timestamp>,
    pub message: Option<String>,
    /// The rollout is done with it, and no rollback returns it.
    pub settled: bool,
    /// It has run out of time, and counts under maxFailures.
    pub late: bool,
}

impl Report {
    pub fn of(gate: &GateKey, objects: Vec<WaveRollout>, filter: &Filter) -> Result<Self, String> {
        let mut parts: BTreeMap<i64, (Option<RolloutRecord>, Vec<TaskRecord>)> = BTreeMap::new();
        for mut object in objects {
            let (whole, tasks) = parts.entry(object.spec.number).or_default();
            *whole = whole.take().or(object.spec.rollout);
            tasks.append(&mut object.spec.tasks);
        }
        let newest = parts.values().rev().find_map(|(whole, _)| whole.as_ref());
        let unfinished = newest.map(|whole| whole.unfinished.clone()).unwrap_or_default();
        let whole =
            parts.into_iter().rev().filter_map(|(number, (whole, tasks))| Some(Rollout::of(number, whole?, tasks)));
        let mut rollouts: Vec<Rollout> = whole.collect();
        // A crash can keep a rollout's end from being written once the next has begun. The newest knows which go on.
        for rollout in rollouts
            .iter_mut()
            .skip(1)
            .filter(|it| matches!(it.phase, RecordPhase::Releasing | RecordPhase::RollingBack))
            .filter(|it| !unfinished.contains(&it.number))
        {
            rollout.phase = RecordPhase::Replaced;
        }

        if let Some(wanted) = &filter.rollout {
            let kept = rollouts.last().zip(rollouts.first()).map(|(oldest, newest)| (oldest.number, newest.number));
            rollouts.retain(|rollout| rollout.token == *wanted || rollout.number.to_string() == *wanted);
            if rollouts.is_empty() {
                let kept = kept.map_or("none".to_owned(), |(oldest, newest)| format!("{oldest} to {newest}"));
                return Err(format!("the gate {gate} has no rollout {wanted:?} on record; it has {kept}"));
            }
        }
        rollouts.retain(|rollout| filter.revision.as_ref().is_none_or(|wanted| rollout.had(wanted)));
        if let Some(wanted) = &filter.application {
            rollouts.iter_mut().for_each(|rollout| rollout.narrow_to(wanted));
            rollouts.retain(|rollout| {
                !rollout.tasks.is_empty() || rollout.interventions.iter().any(|it| names(it, wanted))
            });
        }
        Ok(Self { gate: gate.to_string(), rollouts })
    }
}

fn is_called(application: &str, wanted: &str) -> bool {
    application == wanted || application.split_once('/').is_some_and(|(_, name)| name == wanted)
}

fn names(intervention: &Intervention, wanted: &str) -> bool {
    let application = intervention.subject.as_deref().and_then(|subject| match intervention.action {
        Forced | ManualSync | Deleted => Some(subject),
        Skipped => subject.strip_prefix(APPLICATION_PREFIX),
        _ => None,
    });
    application.is_some_and(|it| is_called(it, wanted))
}

impl Rollout {
    fn of(number: i64, whole: RolloutRecord, tasks: Vec<TaskRecord>) -> Self {
        let checks = whole.waves.iter().flat_map(|wave| wave.checks.iter().map(move |status| (wave, status)));
        let checks = checks.map(|(wave, status)| Check { wave: wave.name.clone(), status: status.clone() }).collect();
        let waves = whole.waves.into_iter().filter_map(|wave| {
            let [released_at, healthy_at, passed_at] =
                [wave.released_at, wave.healthy_at, wave.passed_at].map(|at| Some(at?.0));
            Some(Wave {
                name: wave.name,
                released_at: released_at?,
                healthy_at,
                passed_at,
                approved_by: wave.approved_by,
            })
        });
        let tasks = tasks.into_iter().filter(|task| task.state != TaskState::Unchanged).map(|task| Task {
            application: task.application,
            wave: task.wave,
            state: task.state,
            revision: task.revision,
            started_at: task.started_at.map(|at| at.0),
            finished_at: task.finished_at.map(|at| at.0),
            message: task.message,
            settled: task.settled,
            late: task.late,
        });
        let (waves, mut tasks): (Vec<Wave>, Vec<Task>) = (waves.collect(), tasks.collect());
        // In the order in which the waves went out, and then those whose turn never came.
        let order: BTreeMap<&String, usize> = waves.iter().map(|wave| &wave.name).zip(0..).collect();
        let position = |task: &Task| task.wave.as_ref().and_then(|wave| order.get(wave)).copied().unwrap_or(usize::MAX);
        tasks.sort_by(|a, b| (position(a), &a.wave, &a.application).cmp(&(position(b), &b.wave, &b.application)));
        let (failure, kept) = whole.rollback.map(|rollback| (rollback.cause, rollback.kept)).unzip();
        Self {
            number,
            token: whole.token,
            phase: whole.phase,
            started_at: whole.started_at.0,
            finished_at: whole.finished_at.map(|at| at.0),
            revisions: whole.revisions,
            summary: whole.summary,
            applications: whole.applications,
            failure,
            kept: kept.unwrap_or_default(),
            waves,
            checks,
            interventions: whole.interventions,
            tasks,
        }
    }

    fn had(&self, wanted: &str) -> bool {
        let of_tasks = self.tasks.iter().flat_map(|task| task.revision.split(','));
        let is_it = |revision: &str| {
            revision == wanted || is_commit(revision) && revision.starts_with(&wanted.to_ascii_lowercase())
        };
        self.revisions.iter().map(String::as_str).chain(of_tasks).any(is_it)
    }

    fn narrow_to(&mut self, application: &str) {
        self.tasks.retain(|task| is_called(&task.application, application));
        let is_own_wave = |name: &String| self.tasks.iter().any(|task| task.wave.as_ref() == Some(name));
        self.waves.retain(|wave| is_own_wave(&wave.name));
        self.checks.retain(|check| is_own_wave(&check.wave));
        self.interventions.retain(|it| names(it, application) || it.subject.as_ref().is_none_or(is_own_wave));
    }
}
