//! Releasing: a wave's members sync at their pins once all that it depends on passes.

use jiff::{SignedDuration, Timestamp};

use super::slots::{Slots, holds_slot, may_have_started, slots};
use super::writes::Writes;
use crate::engine::graph::{AppId, BatchId, PerApp, WaveId};
use crate::engine::record::{Pin, Record};
use crate::engine::standing::Standing;
use crate::engine::time::{PATIENCE, after};
use crate::engine::view::View;
use crate::engine::wait::Wait;
use crate::model::{Health, OperationState, Purpose, Work};

/// How long a rollback whose hold has ended may run before the fix takes its place.
const LONGEST_RETURN: SignedDuration = SignedDuration::from_secs(30);
/// For each member of a wave, how much longer those that hear of its commit late wait for each other.
const COMPANY_FOR_EACH: SignedDuration = SignedDuration::from_millis(20);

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
            (if holds_slot(view, record, *app) { rank(*app) } else { (false, false) }, age(*app))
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
/// together: once a second, or less often in a large wave.
fn awaits_company(view: &View<'_>, record: &Record, app: AppId, batch: BatchId) -> bool {
    let joins = |at: &Timestamp| record.task(app).is_some_and(|task| task.since > *at && task.released.is_none());
    let released_at =
        record.clocks[batch].released_at.filter(|_| record.round(batch).is_some_and(|round| round.gathers));
    let members = view.graph.wave(view.graph.wave_of_batch(batch)).entries.len();
    let pause = COMPANY_FOR_EACH.saturating_mul(members as i32).clamp(SignedDuration::from_secs(1), PATIENCE);
    released_at.filter(joins).is_some_and(|at| !view.has_come(after(at, pause)))
}

fn take_slot(writes: &mut Writes<'_>, slots: &mut Option<Slots>, app: AppId) -> Result<(), Wait> {
    let Some(slots) = slots.as_mut().filter(|_| !may_have_started(writes.view, app)) else { return Ok(()) };
    if !writes.knows_all_syncs() {
        return Err(Wait::Confirming);
    }
    slots.take(writes.view, writes.record, app).then_some(()).ok_or(Wait::Slot)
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
