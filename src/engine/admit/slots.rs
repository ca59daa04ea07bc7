//! `maxParallel`: how many of a wave's members may be between sync and Healthy.

use std::collections::BTreeSet;

use crate::engine::graph::{AppId, Batches, WaveId};
use crate::engine::record::Record;
use crate::engine::standing::Standing;
use crate::engine::view::View;
use crate::engine::wait::Wait;
use crate::model::{Health, Origin, Purpose};

pub struct Slots {
    /// How many more may start, of those that hold no slot.
    pub free: usize,
    /// And of all. One that an earlier sync left unhealthy goes first, but not all such at once.
    pub may_start: usize,
    /// The batches that a holder waits for. They start on its slot, or neither would ever move.
    pub borrowers: Option<Batches>,
}

/// A member that a sync left unhealthy keeps its slot, in later rollouts too, so a bad release stops spreading.
pub fn holds_slot(view: &View<'_>, record: &Record, app: AppId) -> bool {
    let observation = view.of(app);
    // A heal or a prune brings no release, so its failure earns no place ahead of the others.
    let failure = observation.marks().failure.as_ref();
    let is_unwell = observation.app.health != Health::Healthy
        || failure.is_some_and(|failure| matches!(failure.purpose, Purpose::Sync | Purpose::Rollback));
    // A person's operation may have taken the place of ours before a restart.
    let is_manual = observation.app.operation.as_ref().is_some_and(|it| matches!(it.origin, Origin::Manual { .. }));
    let was_synced = observation.own_operation().is_some()
        || record.task(app).is_some_and(|task| task.is_out())
        || is_manual && observation.app.history.is_some();
    // A parent may be waiting for children that wait for its neighbours.
    !view.graph.place(app).passes_later
        && (observation.is_operating_in_earnest() || observation.sent().is_some() || is_unwell && was_synced)
}

/// None where the wave has no limit.
pub fn slots(view: &View<'_>, record: &Record, standing: &Standing, wave: WaveId) -> Option<Slots> {
    let limit = view.graph.wave(wave).pacing.max_parallel.as_ref()?;
    let members = view.graph.apps_in(wave).filter(|app| view.graph.is_member(*app));
    let holders = members.clone().filter(|app| holds_slot(view, record, *app) && !standing.is_tolerated(*app));
    let is_under_way = |app: &AppId| view.of(*app).sent().is_some() || standing.waits[*app] != Some(Wait::Turn);
    let is_waiting = |app: &AppId| is_waiting(view, standing, *app);
    let lends = holders.clone().any(|app| is_waiting(&app));
    let limit = limit.of(members.count()).unwrap_or(1);
    Some(Slots {
        free: limit.saturating_sub(holders.clone().count()),
        may_start: limit.saturating_sub(holders.filter(is_under_way).filter(|app| !is_waiting(app)).count()),
        borrowers: lends.then(|| borrowers(view, record, standing, wave)),
    })
}

/// A holder that gets no further, and no fix, before something that it depends on has passed.
fn is_waiting(view: &View<'_>, standing: &Standing, app: AppId) -> bool {
    let observation = view.of(app);
    let is_held = view.graph.batch_of(app).is_some_and(|batch| standing.batches[batch].held_by.is_some());
    let is_getting_on = observation.is_operating_in_earnest() && observation.app.health == Health::Healthy;
    is_held && observation.sent().is_none() && !is_getting_on
}

/// What the wave's holders wait for may lie in another wave, and there wait for the slot of a holder that waits in turn.
fn borrowers(view: &View<'_>, record: &Record, standing: &Standing, wave: WaveId) -> Batches {
    let (graph, mut waves) = (view.graph, BTreeSet::from([wave]));
    let is_lending = |app: AppId| is_waiting(view, standing, app) && holds_slot(view, record, app);
    loop {
        let lenders =
            graph.per_batch(|it| waves.contains(&graph.wave_of_batch(it)) && graph.apps_of(it).any(is_lending));
        let (borrowers, before) = (graph.at_or_below(&lenders), waves.len());
        let queued = standing.blocked().filter(|it| borrowers[*it] && graph.pacing(*it).max_parallel.is_some());
        waves.extend(queued.map(|batch| graph.wave_of_batch(batch)));
        if waves.len() == before {
            return borrowers;
        }
    }
}
