//! Gathering lets everything that follows the same ref hear of a commit, so that one commit makes one rollout.
//! Order does not rest on it, so it waits only so long.

use crate::engine::evidence::{Inquiry, NewestRevisions, RequiredFreshness};
use crate::engine::graph::Flow;
use crate::engine::record::{Round, Stage};
use crate::engine::time::{PATIENCE, after};
use crate::engine::view::View;

/// Whether answers have been coming in lately enough to wait for more.
pub fn is_patient(view: &View<'_>, round: &Round) -> bool {
    !view.has_come(after(round.progress_at.max(view.observed.answered_at), PATIENCE))
}

pub fn gather(inquiry: &mut Inquiry<'_>, round: &mut Round) {
    let view = inquiry.view;
    let newest = NewestRevisions::of(view);
    let mut expects_news = false;
    for app in view.graph.apps().filter(|app| view.graph.matters(*app)) {
        let observation = view.of(app);
        if let Some(since) = observation.uncompared_since.as_deref() {
            expects_news |= !view.has_come(after(*since, PATIENCE));
        } else if observation.refreshes.answered < round.began && newest.may_be_ahead_of(&observation.app) {
            expects_news |= inquiry.ask(app, "another Application of its repository shows another revision");
        }
    }
    if expects_news && is_patient(view, round) {
        return;
    }
    (round.stage, round.progress_at) = (Stage::Pinning, view.now);
    for app in view.graph.apps().filter(|app| view.of(*app).needs_prune) {
        let Some(compared) = view.app(app).compared() else { continue };
        round.apps[app].to_prune = compared.diff.leftovers;
        round.leftovers = round.leftovers.join(RequiredFreshness::of(&compared.target, view.observed.tick));
    }
}
