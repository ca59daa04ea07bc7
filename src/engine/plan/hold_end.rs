//! What ends a rollback's hold, besides a retry.

use std::cell::LazyCell;

use super::hold::{compares_renderings, held_by, returned_specs, revisions_of, specs, subjects, tied_to};
use super::sameness::observed_deployments;
use crate::api::{RollbackStatus, RolloutPhase, TaskState};
use crate::engine::graph::{AppId, Batches};
use crate::engine::observe::{Likeness, Need};
use crate::engine::record::{Record, Rollout};
use crate::engine::view::View;
use crate::model::{Digest, Revision};

/// A hold, and the Applications that it looks at.
struct Hold<'a> {
    view: &'a View<'a>,
    record: &'a Record,
    number: i64,
    taken: &'a RollbackStatus,
    direct: Vec<AppId>,
    delivered: Vec<AppId>,
}

/// The numbers of the rollouts whose holds end now. One first returns what another rollback, which goes on, has to wait for.
pub fn ended(view: &View<'_>, record: &Record) -> Vec<i64> {
    let (ended, others): (Vec<&Rollout>, Vec<_>) = record.rolled_back().partition(|it| has_ended(view, record, it));
    let is_returning = |rollout: &&Rollout| record.phase(rollout) == RolloutPhase::RollingBack;
    let awaited = LazyCell::new(|| held_by(view, record, others.iter().copied().filter(is_returning)));
    let is_awaited = |rollout: &&Rollout| {
        let mut out = record.tasks_of(rollout.number).filter(|(app, _)| record.task_out(*app).is_some());
        is_returning(rollout) && out.any(|(app, _)| view.graph.is_in(app, &awaited))
    };
    ended.iter().filter(|it| !is_awaited(it)).map(|rollout| rollout.number).collect()
}

fn has_ended(view: &View<'_>, record: &Record, rollout: &Rollout) -> bool {
    let Some(taken) = rollout.rollback() else { return false };
    let (direct, delivered) = subjects(view, &tied_to(view, record, rollout.number, &taken.wave), &taken.parents);
    let hold = Hold { view, record, number: rollout.number, taken, direct, delivered };
    match hold.has_git_changed() {
        false => compares_renderings(view) && hold.has_untried_fix(),
        true if view.rules.holds_until_retry => hold.has_spec_changed() || hold.matches_git(),
        true if view.has_argocd_api() => hold.has_spec_changed() || hold.has_new_delivery() || hold.may_be_fixed(),
        true => true,
    }
}

fn lists(list: &[String], digest: Digest) -> bool {
    list.binary_search(&digest.to_string()).is_ok()
}

impl Hold<'_> {
    /// A member that only now hears of the commit that failed shows a revision that is listed, and so ends nothing.
    fn has_git_changed(&self) -> bool {
        let Self { view, taken, .. } = *self;
        let has_list = !taken.revisions.is_empty();
        let delivered = self.delivered.iter().flat_map(|app| revisions_of(view, *app));
        let direct = self.direct.iter().flat_map(|app| revisions_of(view, *app));
        let mut shown = direct.chain(delivered.filter(|it| lists(&taken.heads, it.head)));
        specs(view, &self.direct, !has_list).is_some_and(|specs| specs.to_string() != taken.specs)
            || has_list && shown.any(|revision| !lists(&taken.revisions, revision.digest()))
    }

    fn has_spec_changed(&self) -> bool {
        let before = self.taken.specs_alone.as_ref().unwrap_or(&self.taken.specs);
        specs(self.view, &self.direct, false).is_some_and(|specs| specs.to_string() != *before)
    }

    fn has_new_delivery(&self) -> bool {
        let present = || returned_specs(self.view, self.record, self.number, &self.delivered);
        self.taken.delivered_specs.as_ref().is_some_and(|before| Some(before) != present().as_ref())
    }

    /// All that was returned, or has yet to be, runs what Git holds.
    fn matches_git(&self) -> bool {
        let mut out = self.record.tasks_of(self.number).filter(|(_, task)| task.is_live() && task.out_since.is_some());
        out.all(|(app, task)| {
            let observation = self.view.of(app);
            let is_applied = observation.app.target().is_some_and(|it| observation.applied() == Some(it.digest));
            match task.state {
                TaskState::Returned | TaskState::ReturnFailed => is_applied && !observation.is_busy(),
                TaskState::NotReturned | TaskState::SyncedByHand => true,
                _ => false,
            }
        })
    }

    fn failed(&self) -> Batches {
        let graph = self.view.graph;
        let failed = graph.waves().find(|wave| *graph.wave(*wave).name == self.taken.wave);
        graph.per_batch(|batch| failed.is_none_or(|wave| graph.wave_of_batch(batch) == wave))
    }

    /// Where a new change ends the hold: in the wave that failed, and in all that it depends on. One above it could only
    /// go out after the failed release had gone out again. One that is held beside it must not wait for ever (rule 2).
    fn counted(&self) -> Batches {
        let (graph, failed) = (self.view.graph, self.failed());
        let (above, below) = (graph.at_or_above(&failed), graph.at_or_below(&failed));
        let held = held_by(self.view, self.record, self.record.rollout(self.number).into_iter());
        graph.per_batch(|batch| below[batch] || held[batch] && !above[batch])
    }

    /// The members that the rollout has synced.
    fn tried(&self) -> impl Iterator<Item = AppId> {
        self.record.tasks_of(self.number).filter(|(_, task)| task.out_since.is_some()).map(|(app, _)| app)
    }

    fn may_be_fixed(&self) -> bool {
        let (view, graph, failed) = (self.view, self.view.graph, self.failed());
        // What failed was no release of ours, such as a manifest that did not render, so nothing would be deployed again.
        let below = graph.at_or_below(&failed);
        if !self.tried().any(|app| graph.is_in(app, &below)) {
            return true;
        }

        let last_start = self.record.tasks_of(self.number).filter_map(|(_, task)| task.started_at).max();
        let (deployments, counted) = (observed_deployments(view), self.counted());
        let is_deployed_to = graph.batches().any(|batch| failed[batch] && deployments[batch] > last_start);
        let direct = self.direct.iter().map(|app| (*app, false));
        let mut members = direct.chain(self.delivered.iter().map(|app| (*app, true)));
        is_deployed_to
            || members.any(|(app, is_delivered)| graph.is_in(app, &counted) && self.has_change(app, is_delivered))
    }

    /// A member was synced at an older commit than the hold lists for the others, and renders differently at theirs.
    fn has_untried_fix(&self) -> bool {
        let (graph, counted) = (self.view.graph, self.counted());
        let mut tried = self.tried().filter(|app| self.record.live_task(*app).is_some() && graph.is_in(*app, &counted));
        let could_go_out = |app: AppId| !graph.has_member_ancestor(app) && self.view.of(app).marks().hold.is_none();
        tried.any(|app| could_go_out(app) && self.has_change(app, false))
    }

    /// With no answer it has none, so the hold stays.
    fn has_change(&self, app: AppId, is_delivered: bool) -> bool {
        let view = self.view;
        // A spec that the return of its parent has put back may follow another ref than the one that failed.
        let may_be_put_back = is_delivered && view.graph.has_member_ancestor(app);
        let counts =
            |it: &Revision| !may_be_put_back || self.taken.heads.is_empty() || lists(&self.taken.heads, it.head);
        let Some(task) = self.record.live_task(app) else {
            return view.of(app).need == Need::Sync && revisions_of(view, app).any(counts);
        };
        let mut tried = task.revision.split(',');
        let earlier = revisions_of(view, app).map(|it| tried.next().filter(|_| counts(it)).unwrap_or(&it.value));
        view.likeness(app, &earlier.collect::<Vec<_>>().join(",").into()) == Likeness::Different
    }
}
