//! Whether each batch passes, up the edges.

use super::checks;
use super::clocks::{Passings, run_soak, run_timeout};
use super::interventions::is_skipped;
use super::pass::{obstacle_to_change, wait_of};
use super::requirements::obstacle_of;
use super::tolerance::{Tolerance, tolerance};
use crate::api::TaskState;
use crate::engine::graph::{AppId, BatchId, Batches, Flow, PerWave, WaveId};
use crate::engine::layout::Holds;
use crate::engine::note::Note;
use crate::engine::observe::Need;
use crate::engine::record::{Pins, Record, Stage};
use crate::engine::standing::{BatchStanding, Obstacle, Standing};
use crate::engine::view::View;
use crate::engine::wait::Wait;
use crate::model::Digest;

/// What holds a batch. A tolerated failure holds only what names it, so it stops at its own wave's batch.
#[derive(Clone, Copy, Default)]
struct Hold {
    firm: Option<BatchId>,
    tolerated: Option<(WaveId, BatchId)>,
}

impl Flow for Hold {
    fn join(self, other: Self) -> Self {
        let of_another_wave = self.tolerated.zip(other.tolerated).filter(|(one, other)| one.0 != other.0);
        let firm = self.firm.or(other.firm).or(of_another_wave.map(|(one, other)| one.min(other).1));
        Self { firm, tolerated: self.tolerated.or(other.tolerated) }
    }
}

/// `held` has the batches that a rollback holds, if there is one.
pub fn assess(
    view: &View<'_>,
    record: &mut Record,
    awaited_approvals: PerWave<Option<Digest>>,
    held: Option<&Batches>,
    notes: &mut Vec<Note>,
) -> Standing {
    let graph = view.graph;
    let mut waits = graph.per_app(|app| graph.wave_of(app).and_then(|_| wait_of(view, record.pins.as_deref(), app)));
    let Tolerance { missing, tolerated, mut room } = tolerance(view, record, &mut waits);
    let (batches, to_prune, to_return, deletions, deletions_to_approve) = Default::default();
    let mut standing = Standing {
        waits,
        batches,
        awaited_approvals,
        missing,
        tolerated,
        to_prune,
        to_return,
        awaited_parent: None,
        deletions,
        deletions_to_approve,
    };
    let mut passings = Passings::default();
    standing.batches = graph.per_batch(|id| {
        let mut batch = health_of(view, record, &standing, id);
        batch.is_held = held.is_some_and(|held| held[id]);
        batch.has_work = !batch.is_held && graph.apps_of(id).any(|app| has_work(view, record, &standing, app));
        passings.note_health(view, record, id, &batch);
        run_soak(view, record, &standing, id, &mut batch);
        batch
    });
    checks::run(view, record, &mut standing, notes);
    hold_those_above(view, &mut standing);

    let prunes = record.pins.as_ref().is_some_and(|pins| pins.has_leftovers());
    graph.flow_down(prunes, |id, is_needed| {
        let has_working_parent =
            graph.parents_of(id).filter_map(|it| graph.batch_of(it)).any(|it| standing.batches[it].has_work);
        let batch = &mut standing.batches[id];
        batch.is_awaited = !batch.is_held && (is_needed || batch.has_work || has_working_parent);
        is_needed || batch.is_awaited
    });
    for id in graph.batches() {
        find_obstacles(view, record, id, &mut standing);
        run_timeout(view, record, id, &mut standing, &mut room);
        passings.note_passing(view, record, id, &standing.batches[id]);
    }
    passings.announce(view, record, &standing, notes);
    standing
}

fn health_of(view: &View<'_>, record: &Record, standing: &Standing, id: BatchId) -> BatchStanding {
    let (graph, waits) = (view.graph, &standing.waits);
    let (layout, holds) = (graph.wave(graph.wave_of_batch(id)), graph.holds(id));
    let blocks = |app: &AppId| match waits[*app] {
        Some(wait) if graph.place(*app).passes_later && wait.spares_descendants() => {
            record.pins.as_ref().is_some_and(|pins| pins.apps[*app].unconfirmed.is_some())
        }
        wait => wait.is_some() && (layout.is_split || !standing.is_tolerated(*app)),
    };
    let parents = graph.parents_of(id).filter(|parent| waits[*parent].is_some());
    let blockers: Vec<AppId> = graph.apps_of(id).filter(blocks).chain(parents).collect();

    // All are looked at, so that each expression keeps its answer.
    let requirement = || layout.pacing.requires.iter().filter_map(|it| obstacle_of(view, it)).reduce(|first, _| first);
    let of_wave = || layout.missing.first().map(|_| Obstacle::Missing).or_else(requirement);
    let is_unapproved =
        |app: AppId| record.pending(app).is_none() && record.work(app).is_some_and(|pin| !pin.is_approved);
    let awaits_approval =
        || layout.pacing.needs_approval && blockers.is_empty() && graph.apps_of(id).any(is_unapproved);
    let obstacle = (layout.fault.as_ref().filter(|_| holds != Holds::Nothing).map(|_| Obstacle::Malformed))
        .or_else(|| (holds == Holds::Wave).then(of_wave).flatten())
        .or_else(|| awaits_approval().then_some(Obstacle::Approval));
    let is_tolerated =
        matches!(holds, Holds::App(_)) && blockers.first().is_some_and(|app| standing.is_tolerated(*app));
    BatchStanding { blockers, obstacle, is_tolerated, is_skipped: is_skipped(view, record, id), ..Default::default() }
}

fn has_work(view: &View<'_>, record: &Record, standing: &Standing, app: AppId) -> bool {
    let has_change = |pins: &Pins| pins.pin(app).map_or(view.of(app).need == Need::Sync, |pin| pin.is_change);
    let has_task = record.live_task(app).is_some_and(|task| task.is_out() || task.state == TaskState::Waiting);
    (has_task || record.pins.as_deref().is_some_and(has_change)) && !standing.is_tolerated(app)
}

fn hold_those_above(view: &View<'_>, standing: &mut Standing) {
    view.graph.flow_up(|id, below: Hold| {
        let (wave, holds) = (view.graph.wave_of_batch(id), view.graph.holds(id));
        let mut hold = match below.tolerated {
            Some((its, root)) if its != wave && holds != Holds::Nothing => {
                Hold { firm: below.firm.or(Some(root)), tolerated: None }
            }
            _ if holds == Holds::Wave => Hold { tolerated: None, ..below },
            _ => below,
        };
        let batch = &mut standing.batches[id];
        // The members of a split wave soak while its checks run, and a failure does not wait for that.
        let held_by = hold.firm.or(hold.tolerated.map(|(_, root)| root));
        let held_by = held_by.filter(|_| !(batch.is_under_trial && batch.has_failed_check()));
        batch.held_by = held_by;
        if batch.passes() || batch.is_skipped {
            return hold;
        } else if batch.is_tolerated {
            hold.tolerated.get_or_insert((wave, id));
        } else {
            hold.firm = held_by.or(Some(id));
            held_by.into_iter().for_each(|root| standing.batches[root].holds_others = true);
        }
        hold
    });
}

fn find_obstacles(view: &View<'_>, record: &mut Record, id: BatchId, standing: &mut Standing) {
    let (batch, waits) = (&mut standing.batches[id], &mut standing.waits);
    if let Some(pins) = record.pins.as_deref_mut().filter(|_| batch.is_open()) {
        let round = &mut pins.rounds[id];
        if round.stage == Stage::Releasing && !std::mem::replace(&mut round.has_had_turn, true) {
            round.moved_at = view.now;
        }
        let needs_approval = view.graph.pacing(id).needs_approval;
        for app in view.graph.apps_of(id) {
            let is_next = matches!(waits[app], Some(Wait::Turn | Wait::Operating));
            if let Some(pin) = pins.pending(app).filter(|_| is_next) {
                waits[app] = obstacle_to_change(view, app, pin, &pins.rounds[id], needs_approval).or(waits[app]);
            }
        }
    }
    let all = || batch.blockers.iter().filter_map(|app| waits[*app]);
    let has_only_idle = all().any(Wait::is_idle) && all().all(|wait| wait.is_idle() || wait == Wait::Turn);
    batch.is_idle = has_only_idle || batch.obstacle == Some(Obstacle::Approval);
    batch.has_failed_sync = all().any(|wait| wait == Wait::Failed);
}
