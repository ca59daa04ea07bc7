//! Make before break. A leftover's successor may be in a wave that has not heard of the commit, so the leftover counts
//! as a change above every wave: each is confirmed against it, and has to pass, before it is pruned.

use crate::engine::evidence::{Inquiry, awaited_successor};
use crate::engine::graph::{AppId, Node};
use crate::engine::observe::Need;
use crate::engine::record::Record;
use crate::engine::wait::Wait;

/// The members whose leftovers go next, given that every wave passes, each with what it waits for. With none, the
/// rollout is over, and the next one takes any that are left.
pub fn due(inquiry: &mut Inquiry<'_>, record: &Record) -> Vec<(AppId, Wait)> {
    let view = inquiry.view;
    // A wave that was skipped has not shown that the successor serves.
    let has_skipped = record.open().is_some_and(|rollout| !rollout.skipped.is_empty());
    let round = record.round.as_deref().filter(|round| round.apps.iter().any(|app| app.to_prune.is_some()));
    let Some(round) = round.filter(|_| !has_skipped) else { return Vec::new() };

    let mut next = Vec::new();
    view.graph.flow_down(false, |node, has_leftovers_above| {
        let Node::App(app) = node else { return has_leftovers_above };
        next.extend(Some(app).filter(|_| view.of(app).needs_prune && !has_leftovers_above));
        has_leftovers_above || view.of(app).needs_prune
    });
    let is_as_pinned = |app: &AppId| {
        round.work(*app).is_some()
            && view.app(*app).compared().is_some_and(|it| it.diff.leftovers == round.apps[*app].to_prune)
    };
    if !next.iter().all(is_as_pinned) {
        return Vec::new();
    }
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
    next.into_iter().rev().map(|app| (app, wait_of(app).unwrap_or(Wait::Prune))).collect()
}
