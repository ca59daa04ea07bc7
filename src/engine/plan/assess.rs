//! Whether each wave passes, up the edges, and its clocks.

use jiff::Timestamp;

use super::pass::{obstacle_to_change, wait_of};
use crate::api::{EventReason, TaskState};
use crate::engine::graph::{AppId, Node, PerApp, PerWave, WaveId};
use crate::engine::note::Note;
use crate::engine::observe::Need;
use crate::engine::record::{Record, Round, Stage, Timeout};
use crate::engine::requires::unmet;
use crate::engine::standing::{Obstacle, Standing, WaveStanding};
use crate::engine::time::{after, seconds_after};
use crate::engine::view::View;
use crate::engine::wait::Wait;
use crate::model::{Digest, Health};

/// How often in a row a soak gives way to a newer change.
const SOAK_RESTARTS: u8 = 3;

type Waits = PerApp<Option<Wait>>;

/// Whether it has a change that the round has not pinned.
pub fn has_newer_change(view: &View<'_>, round: &Round, app: AppId) -> bool {
    view.of(app).need == Need::Sync && has_moved_from_pin(view, round, app)
}

pub fn has_moved_from_pin(view: &View<'_>, round: &Round, app: AppId) -> bool {
    round.pin(app).zip(view.app(app).target()).is_some_and(|(pin, present)| pin.target.digest != present.digest)
}

pub fn assess(
    view: &View<'_>,
    record: &mut Record,
    approvals: &PerWave<Option<Digest>>,
    notes: &mut Vec<Note>,
) -> Standing {
    let graph = view.graph;
    let mut waits = graph.per_app(|app| graph.wave_of(app).and_then(|_| wait_of(view, record.round.as_deref(), app)));
    let mut waves: PerWave<WaveStanding> =
        graph.waves().map(|wave| health_of(view, record, &waits, wave, approvals[wave])).collect();
    graph.flow_up(|node, held_by: Option<WaveId>| {
        let Node::Wave(id) = node else { return held_by };
        let wave = &mut waves[id];
        wave.held_by = held_by;
        held_by.or((!wave.passes() && !wave.is_skipped).then_some(id))
    });
    if record.round.is_some() {
        mark_awaited(view, record, &mut waves);
    }
    for (id, wave) in waves.iter_mut_enumerated() {
        if let Some(round) = record.round.as_deref().filter(|_| wave.is_open()) {
            find_obstacles(view, round, id, &mut waits);
        }
        let all = || wave.blockers.iter().filter_map(|app| waits[*app]);
        let has_only_idle = all().any(Wait::is_idle) && all().all(|wait| wait.is_idle() || wait == Wait::Turn);
        wave.is_idle = has_only_idle || wave.obstacle == Some(Obstacle::Approval);
        wave.has_failed_sync = all().any(|wait| wait == Wait::Failed);
        run_timeout(view, record, &waits, id, wave);
        notes.extend(note_passing(view, record, id, wave));
    }
    Standing { waits, waves, to_prune: Vec::new(), to_return: Vec::new(), awaited_parent: None }
}

fn health_of(
    view: &View<'_>,
    record: &mut Record,
    waits: &Waits,
    id: WaveId,
    approval: Option<Digest>,
) -> WaveStanding {
    let (graph, layout) = (view.graph, view.graph.wave(id));
    let blocks = |node: &Node| match *node {
        Node::App(app) if graph.place(app).passes_later => {
            let is_unconfirmed = record.round.as_ref().is_some_and(|round| round.apps[app].unconfirmed.is_some());
            is_unconfirmed || waits[app].is_some_and(|wait| !wait.spares_descendants())
        }
        _ => node.app().is_some_and(|app| waits[app].is_some()),
    };
    let blockers: Vec<AppId> = graph.parts_of(id).filter(blocks).filter_map(Node::app).collect();
    let requirement = || layout.pacing.requires.iter().find_map(|it| unmet(it, &view.rules.gate, view.facts.required));
    let obstacle = (layout.fault.as_ref().map(|_| Obstacle::Malformed))
        .or_else(|| layout.missing.first().map(|_| Obstacle::Missing))
        .or_else(|| requirement().map(Obstacle::Requirement))
        .or_else(|| approval.filter(|_| blockers.is_empty()).map(|_| Obstacle::Approval));
    let is_skipped = record.is_skipped(&layout.name);
    let mut wave = WaveStanding { blockers, obstacle, is_skipped, awaited_approval: approval, ..Default::default() };

    let progress = &mut record.waves[id];
    if wave.passes() && progress.is_out() && record.round.is_some() {
        progress.healthy_at.get_or_insert(view.now);
    }
    let Some(length) = layout.pacing.soak else { return wave };
    // Not knowing for a moment is no dip, and neither is a heal.
    let has_dipped = wave.blockers.iter().map(|app| view.of(*app)).any(|observation| {
        observation.app.health != Health::Healthy || observation.marks().failure.is_some() || observation.app.deleting
    });
    if let Some(until) = progress.soak.run(length, wave.passes(), has_dipped, last_change(view, id), view.now) {
        view.wake_at(until);
        // One that has dipped may never end, so it gives way again.
        let is_unbroken = progress.healthy_at.is_some_and(|at| until <= seconds_after(after(at, length), 2));
        wave.obstacle =
            Some(Obstacle::Soak { until, runs_out: progress.soak_restarts >= SOAK_RESTARTS && is_unbroken });
    }
    wave
}

/// When the wave was last deployed to, and when Argo CD last saw its health change.
fn last_change(view: &View<'_>, wave: WaveId) -> (Option<Timestamp>, Option<Timestamp>) {
    let own = view.graph.apps_in(wave).filter(|app| !view.graph.place(*app).passes_later);
    own.map(|app| view.app(app)).fold((None, None), |(changed_at, healthy_at), app| {
        let deployed_at = app.history.as_ref().and_then(|history| history.newest_at);
        let last = app.operation.as_ref().filter(|operation| !operation.partial);
        // Without a history, a dry run is all that is left of the sync before it.
        let synced_at = deployed_at.or(last.and_then(|operation| operation.finished_at));
        (changed_at.max(synced_at), healthy_at.max(app.health_since))
    })
}

/// A rollout waits for the waves that it changes and for all that those depend on, and before a prune for all.
fn mark_awaited(view: &View<'_>, record: &Record, waves: &mut PerWave<WaveStanding>) {
    let Some(round) = record.round.as_deref() else { return };
    let is_changed = |app: AppId| {
        round.pin(app).map_or(view.of(app).need == Need::Sync, |pin| pin.change.is_some())
            || record.task(app).is_some_and(|task| task.is_out() || task.state == TaskState::Waiting)
    };
    let prunes = round.apps.iter().any(|app| app.to_prune.is_some());
    view.graph.flow_down(prunes, |node, is_needed| {
        let Node::Wave(wave) = node else { return is_needed };
        waves[wave].is_awaited = is_needed || view.graph.parts_of(wave).filter_map(Node::app).any(is_changed);
        waves[wave].is_awaited
    });
}

fn find_obstacles(view: &View<'_>, round: &Round, wave: WaveId, waits: &mut Waits) {
    let needs_approval = view.graph.wave(wave).pacing.needs_approval;
    for app in view.graph.apps_in(wave) {
        let is_next = matches!(waits[app], Some(Wait::Turn | Wait::Operating));
        if let Some(pin) = round.pending(app).filter(|_| is_next) {
            waits[app] = obstacle_to_change(view, app, pin, needs_approval).or(waits[app]);
        }
    }
}

/// A timeout ends when its wave turns Healthy, so a later dip gets a full one (rule 5).
fn run_timeout(view: &View<'_>, record: &mut Record, waits: &Waits, id: WaveId, wave: &mut WaveStanding) {
    let is_releasing = record.stage() == Some(Stage::Releasing);
    let has_fix = wave.blockers.iter().any(|app| has_fix_on_its_way(view, record, waits, *app));
    let timeout = &mut record.waves[id].timeout;
    if wave.is_healthy() || record.round.is_none() {
        *timeout = Timeout::default();
    } else if is_releasing && wave.is_open() && wave.is_awaited && !wave.is_idle {
        timeout.run(view.now);
    } else {
        timeout.pause(view.now);
    }
    wave.is_overdue = wave.is_awaited && timeout.is_up(view.graph.wave(id).pacing.timeout, |at| view.has_come(at));
    wave.has_timed_out = wave.is_overdue && !has_fix;
}

/// The rollout has synced it, and is about to sync it at a newer target.
pub fn has_fix_on_its_way(view: &View<'_>, record: &Record, waits: &Waits, app: AppId) -> bool {
    let pending = record.round.as_ref().and_then(|round| round.pending(app));
    let released = record.task(app).and_then(|task| task.released);
    let is_free = view.of(app).is_busy() || waits[app].is_some_and(|wait| wait == Wait::Turn || wait.is_idle());
    is_free && pending.zip(released).is_some_and(|(fix, released)| fix.target.digest != released)
}

fn note_passing(view: &View<'_>, record: &mut Record, id: WaveId, wave: &WaveStanding) -> Option<Note> {
    let (round, progress) = (record.round.as_deref_mut()?, &mut record.waves[id]);
    let released_at = progress.released_at.filter(|_| progress.is_out() && wave.passes())?;
    (progress.passed_at, round.moved_at) = (Some(view.now), view.now);
    // While commits keep coming the counts stand, or each wave's restarts would multiply those of the waves below.
    if !view.graph.members().any(|app| has_newer_change(view, round, app)) {
        (progress.restarts, progress.soak_restarts) = (0, 0);
    }
    let name = &view.graph.wave(id).name;
    let note = Note::new(EventReason::WaveHealthy, format!("wave {name:?} is Healthy")).in_wave(name);
    let revisions = record.revisions_of(view.graph.apps_in(id));
    Some(Note { took: Some(view.now.duration_since(released_at)), ..note.at(&revisions) })
}
