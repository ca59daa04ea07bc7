//! WaveRollouts as a record.

use std::collections::BTreeMap;
use std::mem::take;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;

use super::rebuild;
use super::stored::Store;
use crate::api::{
    InterventionKind, RecordPhase, RolloutRecord, TaskRecord, TaskState, WaveGate, WaveRecord, WaveRollout,
};
use crate::engine::observe::{Failure, Marks, Sent};
use crate::engine::record::{Course, Record, Rollout, Soak, Task, Timeout, WaveProgress};
use crate::model::{App, Digest, Key, Purpose, Stamp};

pub struct Restored {
    /// With no tasks or waves yet: those are recalled once the gate has been laid out.
    pub record: Record,
    pub recalled: Recalled,
    pub store: Store,
}

/// What was stored of single Applications and waves, by name.
#[derive(Default)]
pub struct Recalled {
    /// Each with its part, or 0 where it was rebuilt.
    tasks: BTreeMap<String, (u16, TaskRecord)>,
    waves: BTreeMap<String, WaveRecord>,
    /// The manual syncs that started by then are known.
    pub reported_until: Option<Timestamp>,
    pub is_rebuilt: bool,
}

fn time(stored: Option<&MicroTime>) -> Option<Timestamp> {
    stored.map(|time| time.0)
}

fn digest(text: &str) -> Digest {
    text.parse().unwrap_or_default()
}

/// `newest` has the objects of the gate's newest rollout, if there is one.
pub fn restore(gate: &WaveGate, mut newest: Vec<WaveRollout>) -> Restored {
    let status = gate.status.clone().unwrap_or_default();
    let number = newest.iter().map(|object| object.spec.number).max().unwrap_or(0);
    // A release that keeps no record has run since, as after `helm rollback`.
    let is_outdated = status.rollouts.is_none() && !status.conditions.is_empty();
    let stored = newest.iter_mut().find_map(|object| object.spec.rollout.take()).filter(|_| !is_outdated);
    let is_rebuilt = stored.is_none();
    let mut whole = stored.unwrap_or_else(|| rebuild::rollout(&status));

    let mut recalled = Recalled { is_rebuilt, ..Recalled::default() };
    let is_manual =
        |action: InterventionKind| matches!(action, InterventionKind::Forced | InterventionKind::ManualSync);
    recalled.reported_until = whole.interventions.iter().filter(|it| is_manual(it.action)).map(|it| it.at.0).max();
    recalled.waves = take(&mut whole.clocks).into_iter().map(|wave| (wave.name.clone(), wave)).collect();
    let (handled, parts) = (take(&mut whole.handled), whole.parts.clamp(1, u16::MAX.into()));
    let mut rollout = rollout_of(whole);

    let store = if is_rebuilt {
        recalled.tasks = rebuild::marks(&status).into_iter().map(|(name, task)| (name, (0, task))).collect();
        let number = number.max(status.rollouts.unwrap_or(0).clamp(0, i32::MAX.into()));
        Store::new(number + i64::from(rollout.is_some()), rollout.as_ref().map(|_| None))
    } else {
        let version_of =
            |part: i64| newest.iter().find(|it| it.spec.part == part)?.metadata.resource_version.as_ref()?.parse().ok();
        let store = Store::new(number, (1..=parts).map(version_of));
        for object in newest.into_iter().filter(|object| (1..=parts).contains(&object.spec.part)) {
            let part = object.spec.part as u16;
            recalled.tasks.extend(object.spec.tasks.into_iter().map(|task| (task.application.clone(), (part, task))));
        }
        rollout.iter_mut().for_each(|rollout| rollout.make_room(parts as u16, recalled.tasks.len()));
        store
    };
    Restored { record: Record { rollout: rollout.map(Box::new), handled, ..Record::default() }, recalled, store }
}

fn rollout_of(stored: RolloutRecord) -> Option<Rollout> {
    Some(Rollout {
        course: match stored.rollback {
            Some(rollback) => Course::Back(Box::new(rollback)),
            None if stored.phase == RecordPhase::Pruning => Course::Pruning,
            None => Course::Forward,
        },
        end: stored.finished_at.map(|at| (at.0, stored.phase)),
        skipped: stored.skipped.into_iter().collect(),
        revisions: stored.revisions.into_iter().map(Into::into).collect(),
        interventions: stored.interventions,
        ..Rollout::new(stored.token.parse().ok()?, stored.started_at.0)
    })
}

impl Recalled {
    pub fn wave(&mut self, name: &str) -> WaveProgress {
        let stored = self.waves.remove(name).unwrap_or_default();
        let approval = stored.approved_token.as_deref().map(digest).zip(stored.approved_by);
        WaveProgress {
            released_at: time(stored.released_at.as_ref()),
            healthy_at: time(stored.healthy_at.as_ref()),
            passed_at: time(stored.passed_at.as_ref()),
            timeout: Timeout {
                started_at: time(stored.timed_since.as_ref()),
                paused_at: time(stored.paused_at.as_ref()),
            },
            soak: Soak {
                healthy_since: time(stored.healthy_since.as_ref()),
                soaked_through: time(stored.soaked_through.as_ref()),
            },
            restarts: stored.restarts.try_into().unwrap_or_default(),
            soak_restarts: stored.soak_restarts.try_into().unwrap_or_default(),
            approval: approval.map(Box::new),
            earlier_approvals: stored.earlier_approvals.try_into().unwrap_or_default(),
        }
    }

    /// Its task, its marks, and an operation that may have been sent for it.
    pub fn app(
        &mut self,
        app: &App,
        rollout: Option<&mut Rollout>,
        is_member: bool,
    ) -> (Option<Task>, Marks, Option<Sent>) {
        let stored = (!self.tasks.is_empty()).then(|| self.tasks.remove(&app.key.to_string())).flatten();
        let stored = stored.filter(|(part, stored)| *part == 0 || digest(&stored.uid) == app.uid);
        let marks = stored.as_ref().map(|(_, stored)| marks_of(stored)).unwrap_or_default();
        let Some(rollout) = rollout else { return (None, marks, None) };
        let mut task = match stored.filter(|(part, _)| *part > 0) {
            Some((part, stored)) => task_of(&stored, part, rollout),
            None => match rebuild::task(app, rollout.token).filter(|_| is_member && rollout.end.is_none()) {
                Some(rebuilt) => Task { uid: app.uid, ..task_of(&rebuilt, rollout.take_place(), rollout) },
                None => return (None, marks, None),
            },
        };
        let sent = rollout.end.is_none().then(|| unfinished_operation(app, &mut task, rollout.token)).flatten();
        (Some(task), marks, sent)
    }

    /// The tasks of Applications that the gate no longer has.
    pub fn departed(&mut self, rollout: &Rollout) -> Vec<(Key, Task)> {
        let stored = take(&mut self.tasks).into_iter().filter(|(_, (part, _))| *part > 0);
        let departed = stored.filter_map(|(name, (part, stored))| {
            let (namespace, name) = name.split_once('/')?;
            Some((Key::application(namespace, name), task_of(&stored, part, rollout)))
        });
        departed.collect()
    }
}

fn marks_of(stored: &TaskRecord) -> Marks {
    let failure = stored.failure.as_ref().map(|failure| Failure {
        purpose: Purpose::ALL.into_iter().find(|it| it.as_str() == failure.purpose).unwrap_or(Purpose::Sync),
        target: digest(&failure.target),
        attempt: digest(&failure.attempt),
        message: stored.message.as_deref().unwrap_or_default().into(),
        after_history: failure.after_history,
    });
    Marks {
        failure: failure.map(Box::new),
        hold: stored.holds.as_deref().map(digest),
        is_rolled_back: stored.rolled_back,
    }
}

fn task_of(stored: &TaskRecord, part: u16, rollout: &Rollout) -> Task {
    Task {
        part,
        uid: digest(&stored.uid),
        state: stored.state,
        target: digest(&stored.target),
        revision: stored.revision.as_str().into(),
        since: time(stored.since.as_ref()).unwrap_or(rollout.started_at),
        baseline: stored.baseline,
        released: stored.released.as_deref().map(digest),
        content: stored.content.as_deref().map(digest),
        last_history: stored.last_history,
        started_at: time(stored.started_at.as_ref()),
        finished_at: time(stored.finished_at.as_ref()),
    }
}

/// The operation that the record shows under way, or may lag behind. Someone's dry run may have hidden its end.
fn unfinished_operation(app: &App, task: &mut Task, rollout: Digest) -> Option<Sent> {
    let is_hidden = app.operation.as_ref().is_some_and(|it| it.stamp().is_none() && (it.dry_run || it.partial));
    let is_applied = app.compared().is_some_and(|it| it.diff.changed.is_none());
    let (purpose, at) = match task.state {
        TaskState::Starting | TaskState::Syncing => (Purpose::Sync, task.started_at?),
        TaskState::Returning => (Purpose::Rollback, task.started_at?),
        // Where a start is not written ahead, only this shows it. One that still differs is synced anyway.
        TaskState::Waiting if is_hidden && is_applied => {
            task.state = TaskState::Starting;
            (Purpose::Sync, task.since)
        }
        _ => return None,
    };
    let (target, previous, after_history) = (task.target, task.baseline, task.last_history);
    let attempt = Digest::default();
    let stamp =
        Stamp { purpose, target, attempt, rollout: Some(rollout), previous, leftovers: None, follows_rollback: false };
    Some(Sent { stamp, at, after_history })
}
