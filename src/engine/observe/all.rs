//! The observations of one gate.

use std::sync::Arc;

use jiff::Timestamp;

use super::observation::{Context, Observation};
use super::probes::Probes;
use super::renderings::Renderings;
use crate::engine::graph::{AppId, Graph, PerApp};
use crate::engine::layout::Role;
use crate::engine::requests::{Attempt, Suspensions};
use crate::engine::time::{Tick, seconds_after};
use crate::model::{Action, Catalog, Outcome, Verb};

#[derive(Default)]
pub struct Observations {
    pub apps: PerApp<Observation>,
    pub renderings: Renderings,
    pub probes: Probes,
    pub tick: Tick,
    pub attempt: Attempt,
    /// The catalog has all that was written before this tick.
    pub caught_up: Tick,
    /// When Argo CD last took up a request, and when it last answered a refresh of ours.
    pub heeded_at: Timestamp,
    pub answered_at: Timestamp,
    /// When a deletion was last seen to begin.
    pub last_deletion: (Tick, Timestamp),
}

/// What the gate says about how to read its Applications.
pub struct Settings<'a> {
    /// Someone has asked for a retry since the last step.
    pub is_retried: bool,
    pub prunes_last: bool,
    pub suspensions: &'a Suspensions,
    /// The manual syncs that started by then were known before a restart.
    pub reported_until: Option<Timestamp>,
}

pub struct ManualStart {
    pub app: AppId,
    pub at: Timestamp,
}

impl Observations {
    /// Brings every observation up to the catalog. Returns the manual syncs that are news.
    pub fn update(
        &mut self,
        graph: &Graph,
        catalog: &Catalog,
        settings: &Settings<'_>,
        now: Timestamp,
    ) -> Vec<ManualStart> {
        self.tick += 1;
        let mut manual_starts = Vec::new();
        for (app, observation) in self.apps.iter_mut_enumerated() {
            let (place, is_member) = (graph.place(app), graph.is_member(app));
            let (attempt, reported_until) = (self.attempt, settings.reported_until);
            let prunes_last = is_member && settings.prunes_last;
            let context = Context { tick: self.tick, now, attempt, is_member, prunes_last, reported_until };
            let is_news = |found: &&Arc<_>| observation.touched == 0 || !Arc::ptr_eq(found, &observation.app);
            if let Some(snapshot) = catalog.get(&place.key).filter(is_news) {
                let news = observation.observe(snapshot, context);
                self.answered_at = if news.is_answer { now } else { self.answered_at };
                self.heeded_at = if news.is_heeded { now } else { self.heeded_at };
                self.last_deletion = if news.is_deleted { (self.tick, now) } else { self.last_deletion };
                manual_starts.extend(news.manual_start.map(|at| ManualStart { app, at }));
            }
            if is_member && settings.is_retried {
                observation.retry();
            }
            if graph.may_be_tolerated(app) {
                observation.try_again(context);
            }
            observation.is_suspended = is_member && settings.suspensions.of_member(&place.key).is_some();
            // A gate that waits for another's member has to judge it as that one does.
            let may_compare = self.renderings.is_linked && place.wave.is_some() && observation.app.shape.gate.is_some();
            let is_undecided = may_compare && observation.pass_over_same(&self.renderings, now);
            observation.weigh(is_member && place.wave.is_some() && place.held.is_none() && !is_undecided, context);
        }
        manual_starts
    }

    pub fn note_sent(&mut self, app: AppId, action: &Action, now: Timestamp) {
        self.apps[app].note_sent(action, now);
    }

    pub fn note_outcome(&mut self, graph: &Graph, app: AppId, verb: &Verb, outcome: &Outcome, now: Timestamp) {
        self.apps[app].note_outcome(verb, outcome, self.tick, now);
        // An owner may belong to another team, so it is asked once a second at most.
        if matches!((verb, outcome), (Verb::Refresh, Outcome::Done)) && graph.place(app).role == Role::Owner {
            self.apps[app].refreshes.rest_until(seconds_after(now, 1));
        }
    }
}
