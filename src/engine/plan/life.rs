//! The beginning and the end of a rollout, and of its rounds.

use crate::api::{EventReason, RecordPhase, TaskState};
use crate::engine::graph::AppId;
use crate::engine::note::Note;
use crate::engine::observe::Need;
use crate::engine::record::{Course, Record, Rollout, Round, Task};
use crate::engine::view::View;
use crate::model::{Digest, short_revisions};

/// The first member that has something to sync or prune.
pub fn first_change(view: &View<'_>) -> Option<AppId> {
    view.graph.apps().find(|app| view.of(*app).need == Need::Sync || view.of(*app).needs_prune)
}

/// Has the rollout take up the present state of Git in place of what it had pinned.
pub fn begin_round<'a>(view: &View<'_>, record: &'a mut Record) -> &'a mut Round {
    record.round.insert(Box::new(Round::new(view.graph, view.observed.tick, view.now)))
}

/// Returns the record of the rollout before. No approval, skip, clock or hold carries over from that. But where it was
/// cut short, what it left out is now this one's, with the baselines: a rollback has to undo both.
pub fn begin(view: &View<'_>, record: &mut Record) -> Record {
    let inherits = record.open().is_some_and(|rollout| !matches!(rollout.course, Course::Pruning));
    let phase = match record.recorded_phase() {
        phase @ (RecordPhase::RolledBack | RecordPhase::RollbackFailed) => phase,
        _ => RecordPhase::Replaced,
    };
    end(view, record, phase);

    let uid = view.facts.gate.uid.as_deref().unwrap_or_default();
    let before = record.rollout.as_ref().map(|rollout| rollout.token).unwrap_or_default();
    let token = Digest::of([uid.as_bytes(), &view.now.as_nanosecond().to_be_bytes(), &before.bytes()]);
    let mut rollout = Rollout::new(token, view.now);
    let tasks = view.graph.per_app(|app| {
        let task = record.task(app).filter(|task| inherits && task.is_out())?;
        let released = task.released.or(Some(task.target));
        Some(Box::new(Task { part: rollout.take_place(), state: TaskState::Synced, released, ..task.clone() }))
    });
    let waves = record.waves.iter().map(|wave| wave.for_next_rollout()).collect();
    let next = Record { rollout: Some(Box::new(rollout)), round: None, tasks, waves, handled: record.handled.clone() };
    let predecessor = std::mem::replace(record, next);
    begin_round(view, record);
    predecessor
}

pub fn end(view: &View<'_>, record: &mut Record, phase: RecordPhase) {
    record.round = None;
    record.rollout.iter_mut().for_each(|rollout| _ = rollout.end.get_or_insert((view.now, phase)));
}

pub fn note_beginning(view: &View<'_>, first: AppId) -> Note {
    let app = view.app(first);
    let revisions = app.target().map(|target| short_revisions(&target.revision_list())).unwrap_or_default();
    let message = format!("a rollout began, as Application {} has a change", app.key);
    Note { application: Some(app.key.clone()), ..Note::new(EventReason::RolloutStarted, message).at(&revisions) }
}

pub fn finish(view: &View<'_>, record: &mut Record) -> Note {
    let took = record.open().map(|rollout| view.now.duration_since(rollout.started_at));
    end(view, record, RecordPhase::Succeeded);
    Note { took, ..Note::new(EventReason::RolloutFinished, "the rollout has finished").at(&record.revisions()) }
}
