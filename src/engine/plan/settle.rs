//! When a rollout is done with a change: once it and every change above it pass, or one such has built on it. From then
//! on no rollback returns it, and its next change has a new baseline.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::hold::{delivering_parents, revisions_of};
use super::interventions::end_skips;
use super::review::{has_newer_change, late_deliverer};
use super::trials;
use crate::engine::evidence::is_being_compared;
use crate::engine::graph::{AppId, BatchId, Batches, Flow};
use crate::engine::record::{Pins, Record, Round, Task};
use crate::engine::standing::Standing;
use crate::engine::view::View;
use crate::model::{Health, Kind, Purpose, Revision};

/// The specs that one commit of a parent delivers over several seconds are one rollout (rule 4).
pub fn awaited_parent(view: &View<'_>, record: &Record, pins: &Pins, standing: &Standing) -> Option<AppId> {
    // A parent may first hear of the commit when a lower batch has it confirmed.
    let recorded = view.graph.apps().filter_map(|app| Some(pins.pin(app)?.recorded));
    let pinned = recorded.chain(pins.rounds.iter().map(|round| round.pinned)).max().unwrap_or_default();
    let mut delivering = delivering_parents(view, |_| true);
    // A parent's own task keeps its descendants' open.
    delivering.retain(|parent| record.live_task(*parent).is_none());
    for app in view.graph.members().filter(|app| has_newer_change(view, pins, *app)) {
        // Any other newer change ends the wait, or a stream of commits would keep the rollout open for good.
        let pin = pins.pin(app).filter(|_| !is_skipped(view, standing, app))?;
        let parent = late_deliverer(view, app, pin, pinned);
        delivering.insert(parent.filter(|it| view.app(*it).key.kind == Kind::Application)?);
    }
    delivering.first()?;
    let root_of = |app: AppId| view.graph.ancestry(app).last().map(|(_, root)| root);
    let roots: Vec<AppId> =
        view.graph.members().filter(|app| record.task_out(*app).is_some()).filter_map(root_of).collect();
    delivering.into_iter().find(|parent| roots.contains(&root_of(*parent).unwrap_or(*parent)))
}

/// The batches with a latecomer, and those above them. That is a member with no part in a rollout yet, which has come to
/// show a change at a commit that an unfinished one has brought to others. They stay open until a round takes it in (rule 4).
pub fn above_latecomers(view: &View<'_>, record: &Record, pins: &Pins, standing: &Standing) -> Option<Batches> {
    let is_out = |it: &Revision| record.open().any(|rollout| rollout.revisions.contains(&it.value));
    let is_latecomer = |app: AppId| {
        let is_new = |it: &&Revision| pins.pin(app).is_some_and(|pin| !pin.target.revisions.contains(it));
        has_newer_change(view, pins, app)
            && !is_skipped(view, standing, app)
            && record.rollout_of(app).and(record.task(app)).is_none_or(Task::is_bystander)
            && revisions_of(view, app).filter(is_new).any(is_out)
    };
    let seeds = view.graph.per_batch(|batch| view.graph.apps_of(batch).any(is_latecomer));
    seeds.contains(&true).then(|| view.graph.at_or_above(&seeds))
}

fn is_skipped(view: &View<'_>, standing: &Standing, app: AppId) -> bool {
    view.graph.batch_of(app).is_some_and(|batch| standing.batches[batch].is_skipped)
}

/// The batches whose tasks are done.
pub fn done(
    view: &View<'_>,
    record: &Record,
    pins: &Pins,
    standing: &Standing,
    late: Option<&Batches>,
) -> Vec<BatchId> {
    let (graph, prunes, mut done) = (view.graph, pins.has_leftovers(), Vec::new());
    let passes = |id: BatchId| {
        let batch = &standing.batches[id];
        !batch.is_held && batch.held_by.is_none() && (batch.passes() || batch.is_skipped)
    };
    let may_grow = |id: BatchId| pins.rounds[id].gathers || late.is_some_and(|late| late[id]);
    let is_through = |id: BatchId| passes(id) && !pins.rounds[id].is_new(view.observed.tick) && !may_grow(id);
    let open_parents: BTreeSet<AppId> =
        graph.batches().filter(|id| !is_through(*id)).flat_map(|id| graph.parents_of(id)).collect();
    // Down flow whether something above is still open, and when the last sync started that is done.
    graph.flow_down((false, None), |id, (is_open_above, built_at): (bool, Option<Timestamp>)| {
        let (batch, round) = (&standing.batches[id], &pins.rounds[id]);
        let apps = graph.apps_of(id).filter(|app| !standing.is_tolerated(*app));
        let live = apps.clone().filter_map(|app| record.live_task(app));
        let is_built_on = || live.clone().any(|task| task.out_since.is_some() && task.out_since <= built_at);
        let is_last = !is_open_above && is_through(id) && !apps.clone().any(|app| open_parents.contains(&app));
        if is_last || built_at.is_some() && passes(id) && batch.passes() && is_built_on() {
            done.extend(
                (batch.has_work || batch.is_skipped && batch.is_awaited || live.clone().next().is_some()).then_some(id),
            );
            return (is_open_above, live.map(|task| task.started_at).fold(built_at, Flow::join));
        }
        let has_new_spec = apps.clone().any(|app| graph.is_member(app) && is_being_compared(view, app));
        let may_bring_work = may_grow(id) || round.is_pinning() || has_new_spec || prunes;
        let awaits_parent = batch.is_awaited && graph.parents_of(id).next().is_some();
        (is_open_above || !batch.is_held && (batch.has_work || may_bring_work || awaits_parent), built_at)
    });
    done
}

pub fn settle(view: &View<'_>, record: &mut Record, standing: &Standing, done: &[BatchId]) {
    for batch in done.iter().copied() {
        let Some(pins) = record.pins.as_deref_mut() else { return };
        trials::waive(&mut record.clocks[batch]);
        let apps = view.graph.apps_of(batch).filter(|app| !standing.is_tolerated(*app));
        // What a skip left undone is the next rollout's.
        if apps.clone().any(|app| pins.pending(app).is_some()) {
            pins.begin(view.graph, batch, Round::new(view));
            view.wake_at(view.now);
        }
        for app in apps {
            pins.apps[app].pin.iter_mut().for_each(|pin| pin.is_change = false);
            record.tasks[app].iter_mut().for_each(|task| task.is_settled = !task.is_bystander());
        }
        if view.graph.apps_of(batch).all(|app| pins.work(app).is_none()) {
            record.clocks[batch] = record.clocks[batch].for_next_rollout();
        }
    }
    end_skips(view, record, done.iter().copied());
}

/// For a leader's first step. A crash between two writes may have stored that a task has settled, but not that those
/// which it built on have. One that is unwell is left to a rollback, since it may have been skipped or tolerated.
pub fn settle_built_on(view: &View<'_>, record: &mut Record) {
    let place = |task: &Task| (task.rollout, task.part);
    view.graph.flow_down(None, |batch, last_above: Option<(Timestamp, Option<(i64, u16)>)>| {
        for app in view.graph.apps_of(batch) {
            let observation = view.of(app);
            let is_well = observation.app.health == Health::Healthy && observation.marks().failure.is_none();
            // One write has both if they lie together, and then the upper one has settled by leaving its wave.
            let is_built_on = record.task_out(app).zip(last_above).is_some_and(|(task, (built_at, its_place))| {
                task.started_at.is_some_and(|at| at <= built_at) && its_place != Some(place(task))
            });
            let goes_forward = record.rollout_of(app).is_some_and(|rollout| rollout.rollback().is_none());
            if is_well && goes_forward && is_built_on {
                record.tasks[app].iter_mut().for_each(|task| task.is_settled = true);
            }
        }
        let last = |app: AppId| Some((settled_sync(view, record, app)?, record.task(app).map(place)));
        view.graph.apps_of(batch).map(last).fold(last_above, Flow::join)
    });
}

/// When its last sync started, if no rollback can return that. A finished rollout may not have been read.
fn settled_sync(view: &View<'_>, record: &Record, app: AppId) -> Option<Timestamp> {
    let recorded = record.task(app).filter(|task| task.is_out()).and_then(|task| task.started_at);
    let shown = view.app(app).operation.as_ref().filter(|it| it.stamp().is_some_and(|it| it.purpose == Purpose::Sync));
    recorded.or_else(|| shown?.started_at).filter(|_| view.graph.is_member(app) && record.task_out(app).is_none())
}
