//! What the record takes from the operations that were admitted. It is stored before they are sent.

use std::collections::BTreeSet;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;

use super::departures::note_confirmed;
use super::trials;
use crate::api::{EventReason, TaskState};
use crate::engine::graph::{AppId, BatchId, WaveId};
use crate::engine::note::Note;
use crate::engine::record::{Clocks, Course, Record, Timeout};
use crate::engine::time::after;
use crate::engine::view::View;
use crate::model::{Action, Verb, Work};

pub fn note_started(view: &View<'_>, record: &mut Record, actions: &[(AppId, Action)], notes: &mut Vec<Note>) {
    let (mut last_pruned, mut released, mut rounds) = (None, BTreeSet::new(), BTreeSet::new());
    let mut synced = BTreeSet::new();
    for (app, action) in actions {
        if matches!(action.verb, Verb::ConfirmDeletion) {
            notes.extend(note_confirmed(view, record, *app));
        }
        let (Verb::Operate { work, .. }, Some(batch)) = (&action.verb, view.graph.batch_of(*app)) else { continue };
        let Some(task) = record.tasks[*app].as_deref_mut() else { continue };
        let (wave, number) = (view.graph.wave_of_batch(batch), task.rollout);
        match work {
            Work::Heal | Work::Restore(_) => {}
            Work::Rollback(_) => {
                (task.state, task.released) = (TaskState::Returning, task.released.or(Some(task.target)));
                (task.started_at, task.finished_at) = (Some(view.now), None);
            }
            Work::Prune => {
                task.started_at.get_or_insert(view.now);
                record.rollout_mut(number).into_iter().for_each(|rollout| rollout.course = Course::Pruning);
                let is_first = last_pruned.replace(wave) != Some(wave) && view.of(*app).refusal(view.now).is_none();
                notes.extend(is_first.then(|| note_pruning(view, record, wave)));
            }
            Work::Sync(target) => {
                let (is_repeated, since) = (task.released.is_some(), task.since);
                (task.state, task.content) = (TaskState::Starting, Some(target.content));
                (task.started_at, task.finished_at) = (Some(view.now), None);
                task.out_since = task.out_since.filter(|_| is_repeated).or(Some(view.now));
                record.late.remove(app);
                synced.insert(batch);
                let Some(round) = record.pins.as_mut().map(|pins| &mut pins.rounds[batch]) else { continue };
                round.moved_at = view.now;
                rounds.insert(round.began);
                // One that only heard of the commit late joins the release that is under way.
                let clocks = &record.clocks[batch];
                let joins = clocks.is_out() && !is_repeated && Some(round.began_at) <= clocks.released_at;
                if clocks.released_at.is_none_or(|released_at| since > released_at) {
                    released.insert(batch);
                    release(view, record, batch, is_repeated, joins);
                    notes.extend((!joins).then(|| note_release(view, record, wave, number)).flatten());
                }
            }
        }
    }
    let all = record.pins.iter_mut().filter(|_| !rounds.is_empty()).flat_map(|pins| &mut pins.rounds);
    all.filter(|round| round.is_last_look && rounds.contains(&round.began))
        .for_each(|round| round.is_last_look = false);
    trials::owe(view, record, &synced);
    if !released.is_empty() {
        renew_timeouts_above(view, record, &released);
    }
}

fn note_pruning(view: &View<'_>, record: &Record, wave: WaveId) -> Note {
    let name = &view.graph.wave(wave).name;
    let message = format!("every wave passes, so the leftovers of wave {name:?} are pruned");
    Note::new(EventReason::WavePruned, message).in_wave(name).at(&record.revisions_of(view.graph.apps_in(wave)))
}

/// The batch's first sync at its present targets. Those get a full timeout.
fn release(view: &View<'_>, record: &mut Record, batch: BatchId, is_repeated: bool, joins: bool) {
    let before = &record.clocks[batch];
    let was_soaking = before.is_out() && before.healthy_at.is_some();
    record.clocks[batch] = Clocks {
        released_at: Some(view.now),
        healthy_at: None,
        passed_at: None,
        timeout: Timeout { started_at: Some(view.now), paused_at: None },
        restarts: before.restarts.saturating_add(u8::from(before.is_out() && !was_soaking && is_repeated)),
        soak_restarts: before.soak_restarts.saturating_add(u8::from(was_soaking && !joins)),
        ..before.clone()
    };
    view.graph.pacing(batch).timeout.into_iter().for_each(|limit| view.wake_at(after(view.now, limit)));
}

/// A split wave is released once, with the first of its batches.
fn note_release(view: &View<'_>, record: &mut Record, wave: WaveId, number: i64) -> Option<Note> {
    let layout = view.graph.wave(wave);
    let times = record.rollout_mut(number)?.times_of(&layout.name);
    if layout.is_split && times.released_at.is_some() && times.passed_at.is_none() {
        return None;
    }
    (times.released_at, times.healthy_at, times.passed_at) = (Some(MicroTime(view.now)), None, None);
    let is_its =
        |app: &AppId| record.pending(*app).is_some() && record.task(*app).is_some_and(|it| it.rollout == number);
    let pending = view.graph.apps_in(wave).filter(is_its);
    let (count, revisions) = (pending.clone().count(), record.revisions_of(pending));
    let plural = if count == 1 { "" } else { "s" };
    let message = format!("wave {:?} is released, to sync {count} Application{plural}", layout.name);
    Some(Note::new(EventReason::WaveReleased, message).in_wave(&layout.name).at(&revisions))
}

/// A batch that has run out of time gets a full timeout again, since its fix may lie below it.
fn renew_timeouts_above(view: &View<'_>, record: &mut Record, released: &BTreeSet<BatchId>) {
    view.graph.flow_up(|batch, is_above| {
        let timeout = &mut record.clocks[batch].timeout;
        if is_above && timeout.is_up(view.graph.pacing(batch).timeout, |at| at <= view.now) {
            *timeout = Timeout::default();
        }
        is_above || released.contains(&batch)
    });
}
