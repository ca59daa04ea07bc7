//! When a batch takes newer targets (rules 2 and 3). Its tasks and the older ones above it go first while they are
//! moving, so that a stream of commits cannot starve them. What is not moving must let a fix through.

use std::cmp::Reverse;

use jiff::{SignedDuration, Timestamp};

use super::overtaking::unstarted;
use super::review::has_newer_change;
use crate::engine::graph::{AppId, BatchId, Batches, Flow, PerBatch};
use crate::engine::record::{Pins, Record};
use crate::engine::standing::{BatchStanding, Obstacle, Standing};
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
    gives_way: Option<(BatchId, &'static str)>,
}

impl Flow for Motion {
    fn join(self, other: Self) -> Self {
        Self { is_moving: self.is_moving || other.is_moving, gives_way: self.gives_way.or(other.gives_way) }
    }
}

impl Motion {
    fn goes_first(self) -> bool {
        self.is_moving && self.gives_way.is_none()
    }
}

/// Notes since when each batch has a newer change. Returns whether any has.
pub fn note_newer_changes(view: &View<'_>, pins: &mut Pins, standing: &Standing) -> bool {
    for batch in view.graph.batches() {
        // One that is skipped takes no newer change, unless a later round above it needs that.
        let counts = |app: &AppId| !standing.batches[batch].is_skipped || pins.apps[*app].defers;
        let has_newer = view.graph.apps_of(batch).filter(counts).any(|app| has_newer_change(view, pins, app));
        let since = &mut pins.rounds[batch].newer_since;
        *since = has_newer.then(|| since.unwrap_or(view.observed.tick));
    }
    pins.rounds.iter().any(|round| round.newer_since.is_some())
}

pub fn replacement(view: &View<'_>, record: &Record, standing: &Standing) -> Option<Replacement> {
    let pins = record.pins.as_deref()?;
    let motions = motions(view, record, pins, standing);
    let free = free(view, record, pins, standing, &motions);
    let seeds = view.graph.per_batch(|batch| free[batch] && pins.rounds[batch].newer_since.is_some());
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
    let forks = view.graph.forks();
    // Up flow also whether there is a newer change below, and whether another branch depends on it too.
    let motions = view.graph.flow_up(|id, (below, (has_newer_below, is_shared)): (Motion, (bool, bool))| {
        let batch = &standing.batches[id];
        let motion = if pins.rounds[id].is_new(view.observed.tick) {
            Motion { is_moving: true, gives_way: None }
        } else if batch.held_by.is_some() {
            below
        } else if batch.is_blocked() && batch.is_awaited {
            let moved_at = moved_at[id].filter(|_| has_newer_below || !is_at_work(view, standing, batch));
            let stuck_at = moved_at.map(|at| after(at, patience(view, record, id, at, is_shared)));
            let gives_way = why_give_way(view, batch, stuck_at).map(|why| (id, why));
            Motion { is_moving: gives_way.is_none(), gives_way }
        } else {
            Motion::default()
        };
        let has_newer = has_newer_below || pins.rounds[id].newer_since.is_some();
        (motion, (has_newer, is_shared || has_newer && forks[id]))
    });
    motions.into_iter().map(|(motion, _)| motion).collect()
}

/// It doubles with each restart, so that a slow batch still finishes. A Degraded one is not slow. But until then a
/// broken batch looks the same, so another branch waits for it only a small share of the time that it has had.
fn patience(view: &View<'_>, record: &Record, batch: BatchId, moved_at: Timestamp, is_shared: bool) -> SignedDuration {
    let apps = || view.graph.apps_of(batch);
    let is_degraded = apps().any(|app| view.app(app).health == Health::Degraded);
    let doubled =
        backoff(PATIENCE, 2, if is_degraded { 0 } else { record.clocks[batch].restarts.into() }, LONGEST_PATIENCE);
    let began_at = apps().filter(|_| is_shared).filter_map(|app| Some(record.rollout_of(app)?.started_at)).min();
    began_at.map_or(doubled, |at| (moved_at.duration_since(at) / SHARE_OF_WAITING).clamp(PATIENCE, doubled))
}

/// `stuck_at` is None while it is moving for certain.
fn why_give_way(view: &View<'_>, batch: &BatchStanding, stuck_at: Option<Timestamp>) -> Option<&'static str> {
    match batch.obstacle {
        _ if batch.has_failed() => Some("had failed"),
        _ if batch.is_idle => Some("was waiting"),
        Some(Obstacle::Soak { runs_out, .. }) => (!runs_out).then_some("was soaking"),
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
    let prunes_next = motions.iter().copied().fold(Motion::default(), Flow::join).goes_first();
    let top = (false, pins.leftovers.since.filter(|_| prunes_next).map(Reverse));
    let mut free = view.graph.per_batch(|_| false);
    view.graph.flow_down(top, |id, above @ (is_claimed, waiting_since): (bool, Option<Reverse<Tick>>)| {
        let (round, goes_first) = (&pins.rounds[id], motions[id].goes_first());
        free[id] = !goes_first && !is_claimed && waiting_since.is_none_or(|since| round.began <= since.0);
        if !goes_first {
            return above;
        }
        // A sync that has started needs nothing more from below, so it claims that only for a moment.
        let claims = round.is_new(view.observed.tick)
            || view
                .graph
                .apps_of(id)
                .any(|app| !standing.is_tolerated(app) && unstarted(view, record, pins, app).is_some())
            || standing.batches[id].is_open() && !view.has_come(after(round.moved_at, PATIENCE));
        above.join((claims, round.newer_since.filter(|_| !standing.batches[id].is_open()).map(Reverse)))
    });
    free
}
