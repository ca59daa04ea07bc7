//! What the record takes from the operations that were admitted. It is stored before they are sent.

use crate::api::{EventReason, TaskState};
use crate::engine::graph::{AppId, Node, WaveId};
use crate::engine::note::Note;
use crate::engine::record::{Course, Record, Timeout, WaveProgress};
use crate::engine::time::after;
use crate::engine::view::View;
use crate::model::{Action, Verb, Work};

pub fn note_started(view: &View<'_>, record: &mut Record, actions: &[(AppId, Action)], notes: &mut Vec<Note>) {
    let mut last_pruned = None;
    for (app, action) in actions {
        let (Verb::Operate { work, .. }, Some(wave)) = (&action.verb, view.graph.wave_of(*app)) else { continue };
        let Some(task) = record.tasks[*app].as_deref_mut() else { continue };
        match work {
            Work::Heal => {}
            Work::Rollback(_) => {
                (task.state, task.released) = (TaskState::Returning, task.released.or(Some(task.target)));
                (task.started_at, task.finished_at) = (Some(view.now), None);
            }
            Work::Prune => {
                task.started_at.get_or_insert(view.now);
                record.rollout.iter_mut().for_each(|rollout| rollout.course = Course::Pruning);
                let is_first = last_pruned.replace(wave) != Some(wave) && view.of(*app).refusal(view.now).is_none();
                notes.extend(is_first.then(|| note_pruning(view, record, wave)));
            }
            Work::Sync(target) => {
                let (is_repeated, since) = (task.released.is_some(), task.since);
                (task.state, task.content) = (TaskState::Starting, Some(target.content));
                (task.started_at, task.finished_at) = (Some(view.now), None);
                record.round.iter_mut().for_each(|round| (round.moved_at, round.is_last_look) = (view.now, false));
                if record.waves[wave].released_at.is_none_or(|released_at| since > released_at) {
                    notes.push(release(view, record, wave, is_repeated));
                }
            }
        }
    }
}

fn note_pruning(view: &View<'_>, record: &Record, wave: WaveId) -> Note {
    let name = &view.graph.wave(wave).name;
    let message = format!("every wave passes, so the leftovers of wave {name:?} are pruned");
    Note::new(EventReason::WavePruned, message).in_wave(name).at(&record.revisions_of(view.graph.apps_in(wave)))
}

/// The wave's first sync at its present targets. Those get a full timeout, and so does a wave above that has run out
/// of time, since its fix may lie here.
fn release(view: &View<'_>, record: &mut Record, wave: WaveId, is_repeated: bool) -> Note {
    let (layout, before) = (view.graph.wave(wave), &record.waves[wave]);
    let was_soaking = before.is_out() && before.healthy_at.is_some();
    record.waves[wave] = WaveProgress {
        released_at: Some(view.now),
        healthy_at: None,
        passed_at: None,
        timeout: Timeout { started_at: Some(view.now), paused_at: None },
        restarts: before.restarts.saturating_add(u8::from(before.is_out() && !was_soaking && is_repeated)),
        soak_restarts: before.soak_restarts.saturating_add(u8::from(was_soaking)),
        ..before.clone()
    };
    view.graph.flow_up(|node, is_above| {
        let Node::Wave(other) = node else { return is_above };
        let timeout = &mut record.waves[other].timeout;
        if is_above && timeout.is_up(view.graph.wave(other).pacing.timeout, |at| at <= view.now) {
            *timeout = Timeout::default();
        }
        is_above || other == wave
    });
    layout.pacing.timeout.into_iter().for_each(|limit| view.wake_at(after(view.now, limit)));

    let is_pending = |app: &AppId| record.round.as_ref().is_some_and(|round| round.pending(*app).is_some());
    let pending = view.graph.apps_in(wave).filter(is_pending);
    let (count, revisions) = (pending.clone().count(), record.revisions_of(pending));
    let plural = if count == 1 { "" } else { "s" };
    let message = format!("wave {:?} is released, to sync {count} Application{plural}", layout.name);
    Note::new(EventReason::WaveReleased, message).in_wave(&layout.name).at(&revisions)
}
