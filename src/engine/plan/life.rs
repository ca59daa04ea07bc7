//! The beginning and the end of a rollout, and the tasks that move from one to another.

use std::collections::BTreeSet;

use super::tolerance::has_failure;
use super::trials;
use crate::api::{EventReason, RecordPhase, TaskState};
use crate::engine::graph::{AppId, Batches};
use crate::engine::note::Note;
use crate::engine::observe::Need;
use crate::engine::record::{Course, FormerTask, Record, Rollout, Task, Timeout};
use crate::engine::view::View;
use crate::model::{Digest, short_revisions};

/// Past this many unfinished rollouts, a change joins the newest if it can.
const MOST_OPEN: usize = 32;

/// The members that have something to sync or prune, and may.
pub fn changes<'a>(
    view: &'a View<'_>,
    record: &Record,
    held: Option<&'a Batches>,
) -> impl Iterator<Item = AppId> + use<'a> {
    let may_prune = view.rules.prune_last && held.is_none() && !has_failure(view, record);
    let has_change = move |app: &AppId| view.of(*app).need == Need::Sync || may_prune && view.of(*app).needs_prune;
    view.graph.apps().filter(has_change).filter(move |app| !held.is_some_and(|held| view.graph.is_in(*app, held)))
}

/// Returns its number.
pub fn begin(view: &View<'_>, record: &mut Record) -> i64 {
    let uid = view.facts.gate.uid.as_deref().unwrap_or_default();
    let before = record.rollouts.last().map(|rollout| rollout.token).unwrap_or_default();
    let token = Digest::of([uid.as_bytes(), &view.now.as_nanosecond().to_be_bytes(), &before.bytes()]);
    record.newest += 1;
    record.rollouts.reserve_exact(1);
    record.rollouts.push(Rollout::new(record.newest, token, view.now));
    record.newest
}

pub fn begin_for(view: &View<'_>, record: &mut Record, first: AppId, notes: &mut Vec<Note>) -> i64 {
    let app = view.app(first);
    let revisions = app.target().map(|target| short_revisions(&target.revision_list())).unwrap_or_default();
    let message = format!("a rollout began, as Application {} has a change", app.key);
    notes.push(Note {
        application: Some(app.key.clone()),
        ..Note::new(EventReason::RolloutStarted, message).at(&revisions)
    });
    begin(view, record)
}

/// The rollout that these new changes belong to: one of the same round or the same commit, or one that is still empty.
/// An Application's tasks lie in ever later rollouts, so that its last is the one that counts.
pub fn rollout_for(view: &View<'_>, record: &Record, apps: &[AppId]) -> Option<i64> {
    let earlier = apps.iter().filter_map(|app| record.task(*app));
    let first = earlier.map(|task| task.rollout + i64::from(!task.is_bystander())).max().unwrap_or(0);
    let round_of = |app: AppId| Some(record.round(view.graph.batch_of(app)?)?.began);
    let rounds: BTreeSet<_> = apps.iter().filter_map(|app| round_of(*app)).collect();
    let fits = |rollout: &&Rollout| {
        let mut revisions = apps.iter().filter_map(|app| record.work(*app)).flat_map(|pin| &pin.target.revisions);
        let mut live = record.tasks_of(rollout.number).filter(|(_, task)| task.is_live());
        record.history_of(rollout).all(|task| task.is_bystander())
            || live.any(|(app, _)| round_of(app).is_some_and(|round| rounds.contains(&round)))
            || revisions.any(|revision| rollout.revisions.contains(&revision.value))
            || record.open().count() >= MOST_OPEN
    };
    let forward = record.open().rev().filter(|it| it.number >= first && matches!(it.course, Course::Forward));
    forward.into_iter().find(fits).map(|rollout| rollout.number)
}

/// Leaves the Application with no task, and its last one to the history of that one's rollout.
pub fn retire(view: &View<'_>, record: &mut Record, app: AppId) {
    let Some(mut task) = record.tasks[app].take().filter(|task| !task.is_bystander()) else { return };
    task.is_settled = true;
    let wave = view.graph.wave_of(app).map(|wave| view.graph.wave(wave).name.clone());
    let (key, message) = (view.app(app).key.clone(), task.message(view, app));
    if let Some(rollout) = record.rollout_mut(task.rollout) {
        rollout.former.push(FormerTask { key, wave, message, task: *task });
    }
}

/// Gives a task to a later rollout, which cannot know by the stamp that a sync was its own.
pub fn hand_over(record: &mut Record, app: AppId, mut task: Box<Task>, number: i64) {
    if task.is_out() {
        task.released = task.released.or(Some(task.target));
    }
    if let Some(rollout) = record.rollout_mut(number) {
        (task.rollout, task.part) = (number, rollout.take_place());
        task.revision.split(',').filter(|it| !it.is_empty()).for_each(|it| rollout.note_revision(&it.into()));
    }
    record.tasks[app] = Some(task);
}

/// Ends these rollouts, and begins one in their place. No approval, skip, clock or hold carries over. But what they
/// left out is now the new one's, with the baselines: a rollback has to undo both.
pub fn replace(view: &View<'_>, record: &mut Record, numbers: &[i64], scope: &Batches) {
    let out =
        record.all_tasks().filter(|(_, task)| numbers.contains(&task.rollout) && task.is_out() && !task.is_settled);
    let inherited: Vec<_> = out.map(|(app, task)| (app, Box::new(task.clone()))).collect();
    for number in numbers.iter().copied() {
        let phase = record.rollout(number).map(|rollout| record.recorded_phase(rollout));
        let is_back = |phase: &RecordPhase| matches!(phase, RecordPhase::RolledBack | RecordPhase::RollbackFailed);
        end(view, record, number, phase.filter(is_back).unwrap_or(RecordPhase::Replaced));
    }
    let number = begin(view, record);
    for (app, task) in inherited {
        retire(view, record, app);
        hand_over(record, app, task, number);
        record.tasks[app].iter_mut().for_each(|task| task.state = TaskState::Synced);
    }
    trials::retry(view, record, scope);
    for batch in view.graph.batches().filter(|batch| scope[*batch]) {
        record.clocks[batch] = record.clocks[batch].for_next_rollout();
    }
}

pub fn end(view: &View<'_>, record: &mut Record, number: i64, phase: RecordPhase) {
    let tasks = record.tasks.iter_mut().flatten().filter(|task| task.rollout == number);
    tasks.for_each(|task| task.is_settled = true);
    record.rollout_mut(number).into_iter().for_each(|rollout| rollout.end = Some((view.now, phase)));
}

/// Ends the rollouts that have nothing left to do. While `is_busy` with changes that have no task yet, the newest stays,
/// if it has had no task so far or no other goes on.
pub fn finish(view: &View<'_>, record: &mut Record, is_busy: bool, notes: &mut Vec<Note>) -> bool {
    let at_work = record.all_tasks().filter(|(app, task)| task.is_live() || record.work(*app).is_some());
    let at_work: BTreeSet<i64> = at_work.map(|(_, task)| task.rollout).collect();
    let is_kept = |rollout: &Rollout| {
        let is_last = || !record.open().any(|other| other.rollback().is_none() && at_work.contains(&other.number));
        let is_empty = || record.history_of(rollout).all(|task| task.is_bystander());
        is_busy && rollout.number == record.newest && (is_last() || is_empty())
    };
    let done = record.open().filter(|it| it.rollback().is_none() && !at_work.contains(&it.number) && !is_kept(it));
    let done: Vec<i64> = done
        .map(|rollout| {
            let note =
                Note::new(EventReason::RolloutFinished, "the rollout has finished").at(&record.revisions(rollout));
            notes.push(Note {
                took: Some(view.now.duration_since(rollout.started_at)),
                rollout: Some(rollout.number),
                ..note
            });
            rollout.number
        })
        .collect();
    let tasks = done.iter().flat_map(|number| record.tasks_of(*number));
    for batch in tasks.filter_map(|(app, _)| view.graph.batch_of(app)).collect::<BTreeSet<_>>() {
        // A clock that ran out on a prune that has been given up must not count against the next rollout.
        if view.graph.apps_of(batch).all(|app| record.live_task(app).is_none()) {
            record.clocks[batch].timeout = Timeout::default();
        }
    }
    done.iter().for_each(|number| end(view, record, *number, RecordPhase::Succeeded));
    let oldest = record.open().next().map(|rollout| rollout.started_at);
    if oldest.is_some() && !done.is_empty() {
        // Nor must one that ran for Applications which have gone since.
        let timeouts = record.clocks.iter_mut().map(|clocks| &mut clocks.timeout);
        timeouts.filter(|it| it.started_at < oldest).for_each(|timeout| *timeout = Timeout::default());
    }
    !done.is_empty()
}
