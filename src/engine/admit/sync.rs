//! Releasing: a wave's members sync at their pins once all that it depends on passes.

use super::slots::{Slots, holds_slot, slots};
use super::writes::Writes;
use crate::engine::graph::{AppId, PerApp, WaveId};
use crate::engine::record::{Pin, Round};
use crate::engine::standing::Standing;
use crate::engine::time::{PATIENCE, after};
use crate::engine::view::View;
use crate::engine::wait::Wait;
use crate::model::{Health, OperationState, Purpose, Work};

pub fn release(
    writes: &mut Writes<'_>,
    round: &Round,
    standing: &Standing,
    wave: WaveId,
    waits: &mut PerApp<Option<Wait>>,
) {
    let (view, record) = (writes.view, writes.record);
    let mut queue: Vec<(AppId, &Pin)> =
        view.graph.apps_in(wave).filter_map(|app| Some((app, round.pending(app)?))).collect();
    let mut slots = (!queue.is_empty()).then(|| slots(view, record, standing, wave)).flatten();
    if slots.is_some() {
        // One that is still starting after a rollback comes after the one that failed.
        let was_returned =
            |app: AppId| view.of(app).own_operation().is_some_and(|it| it.stamp.purpose == Purpose::Rollback);
        queue.sort_by_key(|(app, _)| was_returned(*app) && holds_slot(view, record, *app));
    }
    for (app, pin) in queue {
        let wait = match standing.waits[app] {
            Some(Wait::Turn) => take_slot(writes, &mut slots, app).err().or_else(|| {
                writes.operate(app, Work::Sync(pin.target.clone()), pin.target.digest, "every lower wave passes")
            }),
            Some(Wait::Operating) if is_in_the_way(view, app, pin, wave, standing) => {
                writes.terminate(app, "a newer target takes its place")
            }
            _ => None,
        };
        waits[app] = wait.or(waits[app]);
    }
}

fn take_slot(writes: &mut Writes<'_>, slots: &mut Option<Slots>, app: AppId) -> Result<(), Wait> {
    // One whose sync may have arrived has its slot already.
    let Some(slots) = slots.as_mut().filter(|_| writes.view.of(app).sent().is_none()) else { return Ok(()) };
    if !writes.knows_all_syncs() {
        return Err(Wait::Confirming);
    }
    let needed = usize::from(!holds_slot(writes.view, writes.record, app));
    (slots.free, slots.may_start) =
        slots.free.checked_sub(needed).zip(slots.may_start.checked_sub(1)).ok_or(Wait::Slot)?;
    Ok(())
}

/// Whether our running sync is for an older target and is not going to end by itself soon. A running hook, such as a
/// migration, is cut short only once it has used up its wave's timeout.
fn is_in_the_way(view: &View<'_>, id: AppId, pin: &Pin, wave: WaveId, standing: &Standing) -> bool {
    let app = view.app(id);
    let Some((operation, stamp)) = app.active_operation().and_then(|it| Some((it, it.stamp()?))) else { return false };
    let is_outdated = stamp.target != pin.target.digest || view.attempt.supersedes(stamp.attempt);
    if !is_outdated || stamp.purpose == Purpose::Rollback {
        return false;
    }
    let has_run_for = |time| operation.started_at.is_some_and(|start| view.has_come(after(start, time)));
    let may_wait_for_ever = app.health != Health::Healthy || view.graph.place(id).passes_later;
    match operation.state {
        OperationState::Retrying | OperationState::AwaitingPruneConfirmation => true,
        OperationState::Running if may_wait_for_ever && has_run_for(PATIENCE) => true,
        _ => standing.waves[wave].is_overdue || view.graph.wave(wave).pacing.timeout.is_some_and(has_run_for),
    }
}
