//! Brings each task up to its pin and to what has become of its operations.

use super::life;
use crate::api::TaskState;
use crate::engine::graph::AppId;
use crate::engine::note::Note;
use crate::engine::observe::{Observation, Progress};
use crate::engine::record::{Pin, Pins, Record, Rollout, Task, Timeout};
use crate::engine::view::View;
use crate::model::{Health, Purpose};

pub fn follow(view: &View<'_>, record: &mut Record, notes: &mut Vec<Note>) {
    // From the top down, so that the tasks of one wave lie together and few WaveRollouts change at a time.
    let apps = || view.graph.batches().rev().flat_map(|batch| view.graph.apps_of(batch));
    let needs_task = |app: &AppId| {
        let is_current = |task: &Task| task.is_live() || !task.is_bystander() && record.pending(*app).is_none();
        record.work(*app).is_some() && !record.rollout_of(*app).and(record.task(*app)).is_some_and(is_current)
    };
    let new: Vec<AppId> = apps().filter(needs_task).collect();
    renew_timeouts(view, record);
    if let Some(first) = new.last() {
        let number =
            life::rollout_for(view, record, &new).unwrap_or_else(|| life::begin_for(view, record, *first, notes));
        new.iter().for_each(|app| add(view, record, *app, number));
    }
    for app in view.graph.apps() {
        if record.task(app).is_some_and(|task| record.rollout(task.rollout).is_none_or(|it| record.is_history(it))) {
            life::retire(view, record, app);
        }
    }
    for app in apps() {
        if record.tasks[app].is_none() && (!view.of(app).marks().is_empty() || record.late.contains(&app)) {
            add(view, record, app, record.newest);
        }
        update(view, record, app);
    }
}

/// A clock that has run for something else must not run out on a change that has not been tried.
fn renew_timeouts(view: &View<'_>, record: &mut Record) {
    for batch in view.graph.batches() {
        let is_untried = |app: AppId| {
            let is_new =
                |pin: &Pin| record.live_task(app).is_none_or(|it| !it.is_out() && it.target != pin.target.digest);
            record.pending(app).is_some_and(is_new)
        };
        let is_through = |app: AppId| record.pending(app).is_none() && view.app(app).health == Health::Healthy;
        let apps = view.graph.apps_of(batch);
        if apps.clone().any(is_untried) && apps.clone().all(|app| record.task_out(app).is_none() || is_through(app)) {
            record.clocks[batch].timeout = Timeout::default();
        }
    }
}

fn add(view: &View<'_>, record: &mut Record, app: AppId, number: i64) {
    if record.task(app).is_none_or(|task| task.rollout != number) {
        life::retire(view, record, app);
        let task = |rollout: &mut Rollout| Box::new(Task::new(view.app(app), number, rollout.take_place(), view.now));
        record.tasks[app] = record.rollout_mut(number).map(task);
    }
}

fn update(view: &View<'_>, record: &mut Record, app: AppId) {
    let Some(position) = record.task(app).and_then(|task| record.position(task.rollout)) else { return };
    let (observation, rollout, pins) = (view.of(app), &mut record.rollouts[position], record.pins.as_deref());
    let work = pins.and_then(|pins| pins.work(app));
    // One that has settled may still wait for its prune.
    let is_open = |task: &&mut Task| rollout.end.is_none() && (!task.is_settled || task.state == TaskState::Waiting);
    let Some(task) = record.tasks[app].as_deref_mut().filter(is_open) else { return };
    if task.uid != observation.app.uid {
        *task = Task::new(&observation.app, task.rollout, task.part, view.now);
    }
    if let Some(pin) = work.filter(|pin| task.aim_at(&pin.target, view.now)) {
        pin.target.revisions.iter().for_each(|revision| rollout.note_revision(&revision.value));
    }
    follow_history(observation, rollout, task);
    if !matches!(task.state, TaskState::Returning | TaskState::Returned | TaskState::ReturnFailed) {
        let state = state_of(view, pins, app, task);
        if state != task.state && matches!(state, TaskState::Synced | TaskState::Failed | TaskState::Pruned) {
            task.finished_at = Some(view.now);
        }
        (task.state, task.is_settled) = (state, task.is_settled && state != TaskState::Unchanged);
    }
}

/// Works out what the rollout has done to it, and so what a rollback would undo.
fn follow_history(observation: &Observation, rollout: &Rollout, task: &mut Task) {
    let (own, history) = (observation.own_operation(), observation.app.history.as_ref());
    let is_shown = observation.app.operation.as_ref().is_some_and(|operation| operation.stamp().is_some());
    let is_resolved = task.state == TaskState::Starting && observation.sent().is_none();
    if let Some(own) = own.filter(|own| own.stamp.rollout == Some(rollout.token) && (is_shown || is_resolved))
        && matches!(own.stamp.purpose, Purpose::Sync | Purpose::Heal)
    {
        task.released = task.released.filter(|_| own.stamp.purpose == Purpose::Heal).or(Some(own.stamp.target));
    }
    let last = own.filter(|_| observation.sent().is_none());
    let is_returned =
        last.is_some_and(|it| it.stamp.purpose == Purpose::Rollback && it.progress == Progress::Succeeded);
    if is_returned && rollout.rollback().is_none() {
        // The rollout before returned it after all.
        task.released = None;
    }

    if observation.newest_history() > task.last_history && observation.sent().is_none() {
        let content = history.map(|history| history.newest_content);
        let is_ours = is_shown || is_returned && task.state == TaskState::Returning;
        if !is_ours && task.state != TaskState::Returned && (task.released.is_none() || content != task.content) {
            // What a person deployed is not undone, and is what a later sync would be returned to.
            let state = if task.is_bystander() { TaskState::Unchanged } else { TaskState::SyncedByHand };
            (task.released, task.state) = (None, state);
        }
        task.last_history = observation.newest_history();
        task.content = if is_shown && observation.is_operating() { task.content } else { content };
    }
    if task.released.is_none() && observation.sent().is_none() {
        task.baseline = observation.newest_history();
    }
}

fn state_of(view: &View<'_>, pins: Option<&Pins>, app: AppId, task: &Task) -> TaskState {
    let observation = view.of(app);
    let own = observation.own_operation().filter(|own| own.stamp.purpose != Purpose::Heal);
    let failure =
        observation.marks().failure.as_ref().filter(|it| it.purpose == Purpose::Sync && task.released.is_some());
    let pending = pins.and_then(|pins| pins.pending(app));
    let is_syncing = own.is_some_and(|own| own.stamp.purpose == Purpose::Sync && own.progress == Progress::Running);
    let has_pruned = own.is_some_and(|own| own.stamp.purpose == Purpose::Prune && own.progress == Progress::Succeeded);

    if observation.sent().is_some_and(|sent| sent.stamp.purpose == Purpose::Sync) {
        TaskState::Starting
    } else if task.state == TaskState::SyncedByHand && observation.is_busy() {
        TaskState::SyncedByHand
    } else if is_syncing && task.released.is_some() {
        TaskState::Syncing
    } else if failure.is_some_and(|failure| {
        pending.is_none() || observation.has_failed_at(task.target, view.attempt) && failure.target == task.target
    }) {
        TaskState::Failed
    } else if pending.is_some() && (task.released != Some(task.target) || failure.is_some()) {
        TaskState::Waiting
    } else if task.released.is_some() {
        TaskState::Synced
    } else if has_pruned && task.started_at.is_some() {
        TaskState::Pruned
    } else {
        match pins.map(|pins| &pins.apps[app]) {
            Some(pinning) if pinning.to_prune.is_some() => TaskState::Waiting,
            _ if task.state == TaskState::SyncedByHand => TaskState::SyncedByHand,
            // A person's sync has yet to enter the history.
            _ if task.state == TaskState::Waiting && observation.is_busy() => TaskState::Waiting,
            // The commit was withdrawn, or someone else has applied it.
            Some(pinning) if pinning.pin.is_some() => TaskState::Unchanged,
            _ if task.state == TaskState::Unchanged => TaskState::Unchanged,
            _ => TaskState::Waiting,
        }
    }
}
