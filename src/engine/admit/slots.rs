//! `maxParallel`: how many of a wave's members may be between sync and Healthy.

use std::collections::BTreeSet;

use crate::engine::graph::{AppId, Batches, WaveId};
use crate::engine::record::Record;
use crate::engine::standing::Standing;
use crate::engine::view::View;
use crate::engine::wait::Wait;
use crate::model::{Health, Origin, Purpose};

/// Who goes ahead of whom. A member waits only for the holders that rank with it or before it.
#[derive(Clone, Copy)]
enum Rank {
    /// As a holder, it is under way. A member that a running sync waits for starts on that one's slot, or neither would move.
    First,
    /// As a holder, its sync runs while it waits. A member that a sync left unhealthy gets its fix, but not all such at once.
    /// So does one that a holder at rest waits for.
    Second,
    /// As a holder, it is unhealthy. A member whose sync failed and left it Healthy may bring the release along.
    Third,
    Last,
}

pub struct Slots {
    limit: usize,
    /// How many holders a member of each rank waits for.
    taken: [usize; 4],
    /// The batches that a holder waits for while its sync runs, and those that any holder waits for.
    borrowers: Option<[Batches; 2]>,
}

impl Slots {
    /// How many more may start, of those that hold no slot.
    pub fn free(&self) -> usize {
        self.limit.saturating_sub(self.taken[Rank::Last as usize])
    }

    /// Returns whether it may start.
    pub fn take(&mut self, view: &View<'_>, record: &Record, app: AppId) -> bool {
        let is_holder = holds_slot(view, record, app);
        let [of_running, of_any] =
            self.borrowers.as_ref().map_or([false; 2], |all| all.each_ref().map(|it| view.graph.is_in(app, it)));
        let rank = match view.app(app).health {
            _ if of_running => Rank::First,
            _ if of_any => Rank::Second,
            _ if !is_holder => Rank::Last,
            Health::Healthy => Rank::Third,
            _ => Rank::Second,
        };
        let has_room = self.taken[rank as usize] < self.limit;
        let counted_from = if is_holder { rank_at_rest(view, app) as usize } else { self.taken.len() };
        self.taken[..counted_from].iter_mut().for_each(|taken| *taken += usize::from(has_room));
        has_room
    }
}

/// Of a holder that waits for its next sync.
fn rank_at_rest(view: &View<'_>, app: AppId) -> Rank {
    if view.app(app).health == Health::Healthy { Rank::Last } else { Rank::Third }
}

/// What was sent for it may have arrived, and has its slot. A heal is sent without one.
pub fn may_have_started(view: &View<'_>, app: AppId) -> bool {
    view.of(app).sent().is_some_and(|sent| sent.stamp.purpose != Purpose::Heal)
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
        && (observation.is_operating_in_earnest() || may_have_started(view, app) || is_unwell && was_synced)
}

/// None where the wave has no limit.
pub fn slots(view: &View<'_>, record: &Record, standing: &Standing, wave: WaveId) -> Option<Slots> {
    let limit = view.graph.wave(wave).pacing.max_parallel.as_ref()?;
    let members = view.graph.apps_in(wave).filter(|app| view.graph.is_member(*app));
    let is_skipped = |app: AppId| view.graph.batch_of(app).is_some_and(|batch| standing.batches[batch].is_skipped);
    let holders = members
        .clone()
        .filter(|app| holds_slot(view, record, *app) && !standing.is_tolerated(*app) && !is_skipped(*app));
    let (mut taken, mut lends) = ([0; 4], false);
    for app in holders {
        let is_under_way = may_have_started(view, app) || standing.waits[app] != Some(Wait::Turn);
        let is_waiting = is_waiting(view, standing, app);
        let rank = match is_waiting {
            false if is_under_way => Rank::First,
            true if view.of(app).is_operating_in_earnest() => Rank::Second,
            _ => rank_at_rest(view, app),
        };
        taken[rank as usize..].iter_mut().for_each(|taken| *taken += 1);
        lends |= is_waiting;
    }
    let limit = limit.of(members.count()).unwrap_or(1);
    let borrowers = |counts: &dyn Fn(AppId) -> bool| borrowers(view, record, standing, wave, counts);
    let is_running = |app: AppId| view.graph.wave_of(app) != Some(wave) || view.of(app).is_operating_in_earnest();
    Some(Slots { limit, taken, borrowers: lends.then(|| [borrowers(&is_running), borrowers(&|_| true)]) })
}

/// A holder that gets no further, and no fix, before something that it depends on has passed.
fn is_waiting(view: &View<'_>, standing: &Standing, app: AppId) -> bool {
    let observation = view.of(app);
    let is_held = view.graph.batch_of(app).is_some_and(|batch| standing.batches[batch].held_by.is_some());
    let is_getting_on = observation.is_operating_in_earnest() && observation.app.health == Health::Healthy;
    is_held && !may_have_started(view, app) && !is_getting_on
}

/// What the wave's holders wait for may lie in another wave, and there wait for the slot of a holder that waits in turn.
fn borrowers(
    view: &View<'_>,
    record: &Record,
    standing: &Standing,
    wave: WaveId,
    counts: &dyn Fn(AppId) -> bool,
) -> Batches {
    let (graph, mut waves) = (view.graph, BTreeSet::from([wave]));
    let is_lending = |app: AppId| counts(app) && is_waiting(view, standing, app) && holds_slot(view, record, app);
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
