//! Make before break. A leftover's successor may be in any branch, and may not have heard of the commit. So the leftover
//! counts as a change above every batch: each is confirmed against it, and has to pass, before it is pruned.

use super::tolerance::has_failure;
use crate::engine::evidence::{Inquiry, awaited_successor};
use crate::engine::graph::AppId;
use crate::engine::observe::Need;
use crate::engine::record::{Leftovers, Pins, Record};
use crate::engine::standing::Standing;
use crate::engine::wait::Wait;

/// Puts the members whose leftovers go next into the standing, each with what it waits for. Where none can go although
/// everything passes, it leaves them all to the next rollout, and returns true.
pub fn take_next(inquiry: &mut Inquiry<'_>, record: &mut Record, standing: &mut Standing) -> bool {
    let view = inquiry.view;
    let Some(pins) = record.pins.as_deref().filter(|pins| pins.leftovers.since.is_some()) else { return false };
    let is_held = standing.batches.iter().any(|batch| batch.is_held);
    let is_waiting = standing.blocked().next().is_some() || pins.apps.iter().any(|app| app.defers);
    if pins.is_looking(view.observed.tick) || is_waiting && !is_held && pins.has_leftovers() {
        return false;
    }
    // What was skipped, tolerated or rolled back has not shown that the successor serves.
    let has_gap = is_held || standing.batches.iter().any(|batch| batch.is_skipped) || has_failure(view, record);
    let next = if has_gap || !pins.has_leftovers() { Vec::new() } else { due(inquiry, pins) };
    for (app, wait) in next {
        standing.to_prune.push(app);
        standing.waits[app] = Some(wait);
    }
    let Some(pins) = record.pins.as_deref_mut().filter(|_| standing.to_prune.is_empty()) else { return false };
    pins.leftovers = Leftovers::default();
    pins.apps.iter_mut().for_each(|app| app.to_prune = None);
    true
}

fn due(inquiry: &mut Inquiry<'_>, pins: &Pins) -> Vec<(AppId, Wait)> {
    let view = inquiry.view;
    let mut next = Vec::new();
    view.graph.flow_down(false, |batch, has_leftovers_above| {
        let mut own = view.graph.apps_of(batch).filter(|app| view.of(*app).needs_prune);
        next.extend(own.clone().filter(|_| !has_leftovers_above));
        has_leftovers_above || own.next().is_some()
    });
    let is_as_pinned = |app: &AppId| {
        pins.work(*app).is_some()
            && view.app(*app).compared().is_some_and(|it| it.diff.leftovers == pins.apps[*app].to_prune)
    };
    if !next.iter().all(is_as_pinned) {
        return Vec::new();
    }
    inquiry.since = pins.leftovers.began;
    let unproven = awaited_successor(inquiry);
    let wait_of = |app: AppId| view.closed_window(app).map(Wait::Window).or(unproven.map(|it| it.wait));
    let may_last = |app: &AppId| {
        view.of(*app).refusal(view.now).is_some()
            || unproven.is_some_and(|unproven| !unproven.is_brief)
            || view.closed_window(*app).is_some()
    };
    // The change may be the one that ends the wait.
    if next.iter().all(may_last) && view.graph.members().any(|app| view.of(app).need == Need::Sync) {
        return Vec::new();
    }
    next.sort_by_key(|app| view.graph.wave_of(*app));
    next.into_iter().map(|app| (app, wait_of(app).unwrap_or(Wait::Prune))).collect()
}
