//! Releasing: a wave's members sync at their pins once all that it depends on passes.

use jiff::{SignedDuration, Timestamp};

use super::slots::{Slots, holds_slot, slots};
use super::writes::Writes;
use crate::engine::graph::{AppId, BatchId, PerApp, WaveId};
use crate::engine::record::{Pin, Record};
use crate::engine::standing::Standing;
use crate::engine::time::{PATIENCE, after, seconds_after};
use crate::engine::view::View;
use crate::engine::wait::Wait;
use crate::model::{Health, OperationState, Purpose, Work};

/// How long a rollback whose hold has ended may run before the fix takes its place.
const LONGEST_RETURN: SignedDuration = SignedDuration::from_secs(30);

pub fn release(writes: &mut Writes<'_>, standing: &Standing, wave: WaveId, waits: &mut PerApp<Option<Wait>>) {
    let (view, record) = (writes.view, writes.record);
    let open = view.graph.batches_in(wave).filter(|batch| record.pins.is_some() && standing.batches[*batch].is_open());
    let apps = open.flat_map(|batch| view.graph.apps_of(batch).map(move |app| (app, batch)));
    let mut queue: Vec<(AppId, BatchId, &Pin)> =
        apps.filter_map(|(app, batch)| Some((app, batch, record.pending(app)?))).collect();
    let mut slots = (!queue.is_empty()).then(|| slots(view, record, standing, wave)).flatten();
    if slots.is_some() {
        // Of those that hold a slot, one that is Healthy or only starting after a rollback comes after one that is broken.
        let was_returned =
            |app: AppId| view.of(app).own_operation().is_some_and(|it| it.stamp.purpose == Purpose::Rollback);
        // Those of a split wave take newer targets one by one, so the one that has waited longest goes first.
        let age = |app: AppId| {
            record.task(app).filter(|_| view.graph.wave(wave).is_split).map(|it| (it.started_at, it.rollout))
        };
        let rank = |app: AppId| (was_returned(app), view.app(app).health == Health::Healthy);
        queue.sort_by_key(|(app, ..)| {
            (holds_slot(view, record, *app).then(|| rank(*app)).unwrap_or_default(), age(*app))
        });
    }
    for (app, batch, pin) in queue {
        let wait = match standing.waits[app] {
            Some(Wait::Turn) if awaits_company(view, record, app, batch) => None,
            Some(Wait::Turn) => {
                let slot = if standing.is_tolerated(app) { Ok(()) } else { take_slot(writes, &mut slots, app) };
                let cause = "all that it depends on passes";
                slot.err().or_else(|| writes.operate(app, Work::Sync(pin.target.clone()), pin.target.digest, cause))
            }
            Some(Wait::Operating) if is_in_the_way(view, app, pin, batch, standing) => {
                writes.terminate(app, "a newer target takes its place")
            }
            _ => None,
        };
        waits[app] = wait.or(waits[app]);
    }
}

/// Each start costs a write of the record. So while a released wave still hears of a commit, those that join start
/// together, once a second.
fn awaits_company(view: &View<'_>, record: &Record, app: AppId, batch: BatchId) -> bool {
    let joins = |at: &Timestamp| record.task(app).is_some_and(|task| task.since > *at && task.released.is_none());
    let released_at =
        record.clocks[batch].released_at.filter(|_| record.round(batch).is_some_and(|round| round.gathers));
    released_at.filter(joins).is_some_and(|at| !view.has_come(seconds_after(at, 1)))
}

fn take_slot(writes: &mut Writes<'_>, slots: &mut Option<Slots>, app: AppId) -> Result<(), Wait> {
    // One whose sync may have arrived has its slot already.
    let Some(slots) = slots.as_mut().filter(|_| writes.view.of(app).sent().is_none()) else { return Ok(()) };
    if !writes.knows_all_syncs() {
        return Err(Wait::Confirming);
    }
    let borrows = slots.borrowers.as_ref().is_some_and(|borrowers| writes.view.graph.is_in(app, borrowers));
    let needed = usize::from(!borrows && !holds_slot(writes.view, writes.record, app));
    (slots.free, slots.may_start) =
        slots.free.checked_sub(needed).zip(slots.may_start.checked_sub(1)).ok_or(Wait::Slot)?;
    Ok(())
}

/// Whether our running sync is for an older target and is not going to end by itself soon. A running hook, such as a
/// migration, is cut short only once it has used up its timeout.
fn is_in_the_way(view: &View<'_>, id: AppId, pin: &Pin, batch: BatchId, standing: &Standing) -> bool {
    let app = view.app(id);
    let Some((operation, stamp)) = app.active_operation().and_then(|it| Some((it, it.stamp()?))) else { return false };
    let is_outdated = stamp.target != pin.target.digest || view.attempt.supersedes(stamp.attempt);
    if !is_outdated {
        return false;
    }
    let has_run_for = |time| operation.started_at.is_some_and(|start| view.has_come(after(start, time)));
    let may_wait_for_ever = app.health != Health::Healthy || view.graph.place(id).passes_later;
    match operation.state {
        _ if stamp.purpose == Purpose::Rollback => has_run_for(LONGEST_RETURN),
        OperationState::Retrying | OperationState::AwaitingPruneConfirmation => true,
        OperationState::Running if may_wait_for_ever && has_run_for(PATIENCE) => true,
        _ => standing.batches[batch].is_overdue || view.graph.pacing(batch).timeout.is_some_and(has_run_for),
    }
}
