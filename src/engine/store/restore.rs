//! WaveRollouts as a record.

use std::collections::BTreeMap;
use std::mem::take;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;

use super::rebuild;
use super::stored::Store;
use crate::api::{
    APPLICATION_PREFIX, Intervention, InterventionKind, RecordPhase, RolloutRecord, TaskRecord, TaskState, WaveGate,
    WaveRecord, WaveRollout,
};
use crate::engine::observe::{Failure, Marks, Sent};
use crate::engine::record::{Clocks, Course, FormerTask, Record, Rollout, Soak, Task, Timeout};
use crate::model::{App, Digest, Key, Purpose, Stamp};

pub struct Restored {
    /// With no tasks or clocks yet: those are recalled once the gate has been laid out.
    pub record: Record,
    pub recalled: Recalled,
    pub store: Store,
}

/// What was stored of single Applications and batches, by name.
#[derive(Default)]
pub struct Recalled {
    /// Each with its rollout and part, or None where it was rebuilt.
    tasks: BTreeMap<String, (Option<(i64, u16)>, TaskRecord)>,
    clocks: BTreeMap<String, WaveRecord>,
    /// The manual syncs that started by then are known.
    pub reported_until: Option<Timestamp>,
    pub is_rebuilt: bool,
    /// The gate's spec is still the one under which it was stored.
    is_of_present_spec: bool,
}

/// What was stored of one Application.
#[derive(Default)]
pub struct RecalledApp {
    pub task: Option<Task>,
    pub marks: Marks,
    /// An operation that may have been sent for it.
    pub sent: Option<Sent>,
    pub is_late: bool,
}

fn time(stored: Option<&MicroTime>) -> Option<Timestamp> {
    stored.map(|time| time.0)
}

fn digest(text: &str) -> Digest {
    text.parse().unwrap_or_default()
}

/// `objects` has those of the gate's newest rollout, and of the ones that it lists as unfinished.
pub fn restore(gate: &WaveGate, mut objects: Vec<WaveRollout>) -> Restored {
    let status = gate.status.clone().unwrap_or_default();
    objects.sort_by_key(|object| (object.spec.number, object.spec.part));
    let newest = objects.last().map_or(0, |object| object.spec.number);
    // A release that keeps no record has run since, as after `helm rollback`.
    let is_outdated = status.rollouts.is_none() && !status.conditions.is_empty();
    let is_rebuilt = is_outdated || !objects.iter().any(|it| it.spec.number == newest && it.spec.rollout.is_some());
    let (record, store) = (Record { newest, ..Record::default() }, Store::default());
    let is_of_present_spec = status.observed_generation == gate.metadata.generation;
    let recalled = Recalled { is_rebuilt, is_of_present_spec, ..Recalled::default() };
    let mut restored = Restored { record, recalled, store };
    if is_rebuilt {
        let number = newest.max(status.rollouts.unwrap_or(0).clamp(0, i32::MAX.into()));
        restored.add_rollout(number + 1, rebuild::rollout(&status));
        restored.record.newest = number + restored.record.rollouts.len() as i64;
        restored.recalled.tasks =
            rebuild::marks(&status).into_iter().map(|(name, task)| (name, (None, task))).collect();
    } else {
        objects.chunk_by_mut(|one, other| one.spec.number == other.spec.number).for_each(|it| restored.add_objects(it));
    }
    restored
}

impl Restored {
    /// A later one's clocks and requests take the place of an earlier one's.
    fn add_rollout(&mut self, number: i64, mut whole: RolloutRecord) {
        let is_manual =
            |it: &&Intervention| matches!(it.action, InterventionKind::Forced | InterventionKind::ManualSync);
        let reported_until = whole.interventions.iter().filter(is_manual).map(|it| it.at.0).max();
        self.recalled.reported_until = self.recalled.reported_until.max(reported_until);
        self.recalled.clocks = take(&mut whole.clocks).into_iter().map(|wave| (wave.name.clone(), wave)).collect();
        self.record.handled = take(&mut whole.handled);
        self.record.rollouts.extend(rollout_of(number, whole));
    }

    fn add_objects(&mut self, objects: &mut [WaveRollout]) {
        let Some((number, whole)) = objects.iter_mut().find_map(|it| Some((it.spec.number, it.spec.rollout.take()?)))
        else {
            return;
        };
        let parts = 1..=whole.parts.clamp(1, u16::MAX.into());
        self.add_rollout(number, whole);
        let version_of = |part: i64| {
            objects.iter().find(|it| it.spec.part == part)?.metadata.resource_version.as_ref()?.parse().ok()
        };
        self.store.note_read(number, parts.clone().map(version_of));
        let mut count = 0;
        for object in objects.iter_mut().filter(|object| parts.contains(&object.spec.part)) {
            for task in take(&mut object.spec.tasks) {
                let place = Some((number, object.spec.part as u16));
                let earlier = self.recalled.tasks.insert(task.application.clone(), (place, task));
                earlier.into_iter().for_each(|(place, task)| {
                    keep_as_former(&mut self.record, place, TaskRecord { settled: true, ..task })
                });
                count += 1;
            }
        }
        self.record.rollout_mut(number).into_iter().for_each(|rollout| rollout.make_room(*parts.end() as u16, count));
    }
}

fn keep_as_former(record: &mut Record, place: Option<(i64, u16)>, stored: TaskRecord) {
    let Some(((number, part), (namespace, name))) = place.zip(stored.application.split_once('/')) else { return };
    let Some(rollout) = record.rollout_mut(number) else { return };
    let (key, task) = (Key::application(namespace, name), task_of(&stored, part, rollout));
    rollout.former.push(FormerTask {
        key,
        wave: stored.wave.map(Into::into),
        message: stored.message.map(Into::into),
        task,
    });
}

fn rollout_of(number: i64, stored: RolloutRecord) -> Option<Rollout> {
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
        waves: stored.waves,
        ..Rollout::new(number, stored.token.parse().ok()?, stored.started_at.0)
    })
}

impl Recalled {
    /// An Application's own are there once it has been recalled.
    pub fn clocks(&mut self, name: &str) -> Clocks {
        let stored = self.clocks.remove(name).unwrap_or_default();
        let approval = stored.approved_token.as_deref().map(digest).zip(stored.approved_by);
        Clocks {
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
                watch: None,
            },
            restarts: stored.restarts.try_into().unwrap_or_default(),
            soak_restarts: stored.soak_restarts.try_into().unwrap_or_default(),
            approval: approval.map(Box::new),
            emptied_in: stored.emptied_in,
            trial: stored.trial,
            earlier_approvals: stored.earlier_approvals.try_into().unwrap_or_default(),
        }
    }

    /// `writes_starts` says that its syncs are recorded before they start.
    pub fn app(&mut self, app: &App, record: &mut Record, is_member: bool, writes_starts: bool) -> RecalledApp {
        let stored = (!self.tasks.is_empty()).then(|| self.tasks.remove(&app.key.to_string())).flatten();
        let (place, mut stored) =
            stored.filter(|(place, it)| place.is_none() || digest(&it.uid) == app.uid).unwrap_or_default();
        self.clocks.extend(stored.clocks.take().map(|clocks| (format!("{APPLICATION_PREFIX}{}", app.key), *clocks)));
        let mut task = match place {
            Some((number, part)) => record.rollout(number).map(|rollout| task_of(&stored, part, rollout)),
            None => record.rollouts.iter_mut().filter(|it| is_member && it.end.is_none()).find_map(|rollout| {
                let rebuilt = rebuild::task(app, rollout.token)?;
                Some(Task { uid: app.uid, ..task_of(&rebuilt, rollout.take_place(), rollout) })
            }),
        };
        let is_unstarted = |task: &Task| task.state == TaskState::Waiting && writes_starts && self.is_of_present_spec;
        let open = task.as_mut().filter(|task| !task.is_settled && !is_unstarted(task));
        let sent = open.and_then(|task| unfinished_operation(app, record.rollout(task.rollout)?.token, task));
        RecalledApp { task, marks: marks_of(&stored), sent, is_late: stored.late }
    }

    /// Gives the rollouts the tasks of Applications that the gate no longer has.
    pub fn keep_the_rest(&mut self, record: &mut Record) {
        take(&mut self.tasks).into_values().for_each(|(place, task)| keep_as_former(record, place, task));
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
        rollout: rollout.number,
        part,
        is_settled: stored.settled || rollout.end.is_some(),
        uid: digest(&stored.uid),
        state: stored.state,
        target: digest(&stored.target),
        revision: stored.revision.as_str().into(),
        since: time(stored.since.as_ref()).unwrap_or(rollout.started_at),
        baseline: stored.baseline,
        released: stored.released.as_deref().map(digest),
        content: stored.content.as_deref().map(digest),
        last_history: stored.last_history,
        out_since: time(stored.out_since.as_ref().or(stored.started_at.as_ref())),
        started_at: time(stored.started_at.as_ref()),
        finished_at: time(stored.finished_at.as_ref()),
    }
}

/// The operation that the record shows under way, or may lag behind. Someone's dry run may have hidden its end.
fn unfinished_operation(app: &App, rollout: Digest, task: &mut Task) -> Option<Sent> {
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
