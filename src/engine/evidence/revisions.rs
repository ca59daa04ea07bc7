//! Which revision of each ref is likeliest to be the newest. It is a guess, so order never rests on it.

use std::collections::BTreeMap;

use crate::engine::observe::Need;
use crate::engine::time::Tick;
use crate::engine::view::View;
use crate::model::{App, Digest};

/// For each ref: how lately a revision was heard of, and that revision, or None where two are equally likely.
pub struct NewestRevisions<'a>(BTreeMap<Digest, ((Tick, bool), Option<&'a str>)>);

impl<'a> NewestRevisions<'a> {
    pub fn of(view: &View<'a>) -> Self {
        let mut newest = BTreeMap::new();
        let witnesses = view.graph.apps().filter(|app| view.graph.matters(*app) || view.graph.is_member(*app));
        for observation in witnesses.map(|app| view.of(app)) {
            let has_change = observation.need == Need::Sync || observation.needs_prune;
            let rank = (observation.seen.max(observation.refreshes.fresh), has_change);
            for revision in observation.app.target().iter().flat_map(|target| &target.revisions) {
                let ours = (rank, Some(&*revision.value));
                let best = newest.entry(revision.head).or_insert(ours);
                if rank > best.0 {
                    *best = ours;
                } else if rank == best.0 && *best != ours {
                    best.1 = None;
                }
            }
        }
        Self(newest)
    }

    pub fn may_be_ahead_of(&self, app: &App) -> bool {
        let mut revisions = app.target().into_iter().flat_map(|target| &target.revisions);
        revisions.any(|shown| self.0.get(&shown.head).is_some_and(|(_, newest)| *newest != Some(&*shown.value)))
    }
}
