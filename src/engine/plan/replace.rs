//! When a batch takes newer targets (rules 2 and 3). Its tasks and the older ones above it go first while they are
//! moving, so that a stream of commits cannot starve them. What is not moving must let a fix through.

use std::cmp::Reverse;

use jiff::{SignedDuration, Timestamp};

use super::overtaking::unstarted;
use super::review::{has_newer_change, is_being_mended};
use super::sameness::Sameness;
use crate::engine::graph::{AppId, BatchId, Batches, Flow, PerBatch};
use crate::engine::record::{Pins, Record};
use crate::engine::standing::{BatchStanding, Standing};
use crate::engine::time::{PATIENCE, Tick, after, backoff};
use crate::engine::view::View;
use crate::engine::wait::Wait;
use crate::model::{Health, OperationState};

const LONGEST_PATIENCE: SignedDuration = SignedDuration::from_hours(1);
const SHARE_OF_WAITING: i32 = 20;

pub struct Replacement {
    /// The batches that begin a new round.
    pub scope: Batches,
    /// One of them that held the others up, with the words for why it gives way.
    pub cause: Option<(BatchId, &'static str)>,
}

/// What a batch and those that hold it are doing.
#[derive(Clone, Copy, Default)]
struct Motion {
    is_moving: bool,
    /// It still has time to finish, but other branches wait for that no longer.
    is_slow: bool,
    gives_way: Option<(BatchId, &'static str)>,
}

impl Flow for Motion {
    fn join(self, other: Self) -> Self {
        Self {
            is_moving: self.is_moving || other.is_moving,
            is_slow: self.is_slow || other.is_slow,
            gives_way: self.gives_way.or(other.gives_way),
        }
    }
}

impl Motion {
    fn goes_first(self) -> bool {
        self.is_moving && self.gives_way.is_none()
    }

    fn holds_others(self) -> bool {
        self.goes_first() && !self.is_slow
    }
}

/// Notes since when each batch has a newer change. Returns whether any has.
pub fn note_newer_changes(view: &View<'_>, pins: &mut Pins, standing: &Standing) -> bool {
    let may_be_fix = view.graph.at_or_below(&view.graph.per_batch(|batch| standing.batches[batch].has_failed_check()));
    for batch in view.graph.batches() {
        // While its skip lets anything go on it takes no newer change, unless a later round or a failed check needs that.
        let is_skipped = standing.batches[batch].is_skipped && standing.batches[batch].is_awaited;
        let counts = |app: &AppId| !is_skipped || may_be_fix[batch] || pins.apps[*app].defers;
        let is_newer = |app: AppId| has_newer_change(view, pins, app) || is_being_mended(view, pins, app);
        let has_newer = view.graph.apps_of(batch).filter(counts).any(is_newer);
        let since = &mut pins.rounds[batch].newer_since;
        *since = has_newer.then(|| since.unwrap_or(view.observed.tick));
    }
    pins.rounds.iter().any(|round| round.newer_since.is_some())
}

pub fn replacement(view: &View<'_>, record: &Record, standing: &Standing) -> Option<Replacement> {
    let pins = record.pins.as_deref()?;
    let motions = motions(view, record, pins, standing);
    let free = free(view, record, pins, standing, &motions);
    let sameness = Sameness::new(view, record, pins);
    let is_real =
        |batch| sameness.as_ref().is_none_or(|it| view.graph.apps_of(batch).any(|app| it.has_newer_change(app)));
    let seeds = view.graph.per_batch(|batch| free[batch] && pins.rounds[batch].newer_since.is_some() && is_real(batch));
    seeds.iter().find(|is_seed| **is_seed)?;
    let scope: Batches = view.graph.tied_to(&seeds).into_iter().zip(free).map(|(tied, free)| tied && free).collect();
    let cause = view.graph.batches().filter(|batch| scope[*batch]).find_map(|batch| motions[batch].gives_way);
    Some(Replacement { scope, cause })
}

/// The batches that may begin a new round.
pub fn free_batches(view: &View<'_>, record: &Record, pins: &Pins, standing: &Standing) -> Batches {
    free(view, record, pins, standing, &motions(view, record, pins, standing))
}

fn motions(view: &View<'_>, record: &Record, pins: &Pins, standing: &Standing) -> PerBatch<Motion> {
    // A dip below a batch that has just moved is no standstill.
    let moved_at = view.graph.flow_down(None, |batch, above| above.join(Some(pins.rounds[batch].moved_at)));
    let has_branches = !view.graph.is_line();
    let motions = view.graph.flow_up(|id, (below, has_newer_below): (Motion, bool)| {
        let batch = &standing.batches[id];
        let motion = if pins.rounds[id].is_new(view.observed.tick) {
            Motion { is_moving: true, ..Motion::default() }
        } else if batch.held_by.is_some() {
            below
        } else if batch.is_blocked() && batch.is_awaited {
            let may_be_stuck = has_newer_below || !is_at_work(view, standing, batch);
            let stuck_at = moved_at[id].filter(|_| may_be_stuck).map(|at| after(at, patience(view, record, id)));
            let gives_way = why_give_way(view, batch, stuck_at).map(|why| (id, why));
            let may_be_slow = has_branches && batch.watch().is_none();
            let is_slow = may_be_slow
                && moved_at[id].is_some_and(|at| {
                    has_had_its_share(
                        view,
                        record,
                        id,
                        unwell_since(view, standing, batch).map_or(at, |since| at.min(since)),
                    )
                });
            Motion { is_moving: gives_way.is_none(), is_slow, gives_way }
        } else {
            Motion::default()
        };
        (motion, has_newer_below || pins.rounds[id].newer_since.is_some())
    });
    motions.into_iter().map(|(motion, _)| motion).collect()
}

/// It doubles with each restart, so that a slow batch still finishes. A Degraded one is not slow.
fn patience(view: &View<'_>, record: &Record, batch: BatchId) -> SignedDuration {
    let is_degraded = view.graph.apps_of(batch).any(|app| view.app(app).health == Health::Degraded);
    backoff(PATIENCE, 2, if is_degraded { 0 } else { record.clocks[batch].restarts.into() }, LONGEST_PATIENCE)
}

/// When the last of its blockers was synced or turned unwell, if only health and errors keep them all from passing. A new
/// round that syncs none of them is no new start for them.
fn unwell_since(view: &View<'_>, standing: &Standing, batch: &BatchStanding) -> Option<Timestamp> {
    let since = |app: &AppId| {
        let synced_at = view.app(*app).operation.as_ref().and_then(|it| it.finished_at.or(it.started_at));
        match standing.waits[*app]? {
            Wait::Unhealthy => view.app(*app).health_since.max(synced_at),
            Wait::Operating if view.app(*app).health != Health::Healthy && !view.of(*app).awaits_operation() => {
                view.app(*app).health_since.max(Some(synced_at?))
            }
            Wait::Error => view.of(*app).unwell_since.as_deref().copied(),
            _ => None,
        }
    };
    batch.blockers.iter().try_fold(None, |last, app| Some(last.max(Some(since(app)?))))?
}

/// A broken batch looks like a slow one, so other branches wait for it only a small share of the time that it has had.
fn has_had_its_share(view: &View<'_>, record: &Record, batch: BatchId, moved_at: Timestamp) -> bool {
    let began_at = view.graph.apps_of(batch).filter_map(|app| Some(record.rollout_of(app)?.started_at)).min();
    let share = began_at.map_or(PATIENCE, |at| (moved_at.duration_since(at) / SHARE_OF_WAITING).max(PATIENCE));
    view.has_come(after(moved_at, share))
}

/// `stuck_at` is None while it is moving for certain.
fn why_give_way(view: &View<'_>, batch: &BatchStanding, stuck_at: Option<Timestamp>) -> Option<&'static str> {
    match batch.watch() {
        _ if batch.has_failed() => Some("had failed"),
        _ if batch.is_idle => Some("was waiting"),
        Some(runs_out) => {
            (!runs_out).then_some(if batch.check().is_some() { "was being checked" } else { "was soaking" })
        }
        _ => view.has_come(stuck_at?).then_some("was stuck"),
    }
}

/// Our syncs run while all is Healthy, as during a migration, and the rest of the batch queues behind them.
fn is_at_work(view: &View<'_>, standing: &Standing, batch: &BatchStanding) -> bool {
    let is_running = |app: &AppId| {
        let operation = view.app(*app).active_operation().filter(|operation| operation.stamp().is_some());
        let is_running =
            operation.is_some_and(|it| matches!(it.state, OperationState::Running | OperationState::AwaitingHook));
        is_running && !view.graph.place(*app).passes_later
    };
    let is_well = |app: &AppId| {
        view.app(*app).health == Health::Healthy && (is_running(app) || standing.waits[*app] == Some(Wait::Turn))
    };
    batch.obstacle.is_none() && batch.blockers.iter().all(is_well) && batch.blockers.iter().any(is_running)
}

/// Two things flow down. One is that a task goes first. The other is since when a change or a prune has waited for all
/// below it to come to rest, which dependencies that move by turns would never do: each may begin one more round.
fn free(view: &View<'_>, record: &Record, pins: &Pins, standing: &Standing, motions: &PerBatch<Motion>) -> Batches {
    let prunes_next = motions.iter().copied().fold(Motion::default(), Flow::join).holds_others();
    let top = (false, pins.leftovers.since.filter(|_| prunes_next).map(Reverse));
    let mut free = view.graph.per_batch(|_| false);
    view.graph.flow_down(top, |id, above @ (is_claimed, waiting_since): (bool, Option<Reverse<Tick>>)| {
        let round = &pins.rounds[id];
        free[id] = !motions[id].goes_first() && !is_claimed && waiting_since.is_none_or(|since| round.began <= since.0);
        if !motions[id].holds_others() {
            return above;
        }
        // A sync that has started needs nothing more from below, so it claims that only for a moment. Checks do.
        let claims = round.is_new(view.observed.tick)
            || view
                .graph
                .apps_of(id)
                .any(|app| !standing.is_tolerated(app) && unstarted(view, record, pins, app).is_some())
            || standing.batches[id].is_open() && standing.batches[id].check().is_some_and(|hold| hold.runs_out)
            || standing.batches[id].is_open() && !view.has_come(after(round.moved_at, PATIENCE));
        above.join((claims, round.newer_since.filter(|_| !standing.batches[id].is_open()).map(Reverse)))
    });
    free
}
