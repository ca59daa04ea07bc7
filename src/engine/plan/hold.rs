//! After a rollback, the failed state of Git is held: nothing that is tied to it is synced until the hold ends.

use std::collections::BTreeSet;

use crate::api::RollbackStatus;
use crate::engine::evidence::{is_being_compared, is_spec_to_come};
use crate::engine::graph::{AppId, Batches};
use crate::engine::layout::is_claimed_by;
use crate::engine::record::{Record, Rollout, Task};
use crate::engine::view::View;
use crate::model::{Digest, Kind, Revision};

/// More distinct revisions or parents than this would crowd the status.
const MOST_LISTED: usize = 200;

pub fn revisions_of<'a>(view: &View<'a>, app: AppId) -> impl Iterator<Item = &'a Revision> + use<'a> {
    view.app(app).target().into_iter().flat_map(|target| &target.revisions)
}

/// Marks the batches in which a rollback has such tasks, and the wave that failed if that is one batch.
fn batches_of(
    view: &View<'_>,
    record: &Record,
    (number, wave): (i64, &str),
    is_such: fn(&Task) -> bool,
    batches: &mut Batches,
) {
    let graph = view.graph;
    let failed = graph.waves().filter(|it| *graph.wave(*it).name == *wave && !graph.wave(*it).is_split);
    let own = record.tasks_of(number).filter(|(_, task)| is_such(task)).filter_map(|(app, _)| graph.batch_of(app));
    own.chain(failed.map(|wave| graph.batch_of_wave(wave))).for_each(|batch| batches[batch] = true);
}

pub fn tied_to(view: &View<'_>, record: &Record, number: i64, wave: &str) -> Batches {
    let mut seeds = view.graph.per_batch(|_| false);
    batches_of(view, record, (number, wave), Task::is_live, &mut seeds);
    view.graph.tied_to(&seeds)
}

/// What these rollbacks hold: their own batches, all above them, and what lies below and serves no other branch.
pub fn held_by<'a>(view: &View<'_>, record: &Record, rollouts: impl Iterator<Item = &'a Rollout>) -> Batches {
    let (graph, mut seeds) = (view.graph, view.graph.per_batch(|_| false));
    // A task that only waited for the failure ties nothing else that it depends on to that.
    let mut started = seeds.clone();
    for (rollout, hold) in rollouts.filter_map(|rollout| Some((rollout, rollout.rollback()?))) {
        let of = (rollout.number, &*hold.wave);
        batches_of(view, record, of, Task::is_live, &mut seeds);
        batches_of(view, record, of, |task| task.is_live() && task.out_since.is_some(), &mut started);
    }
    // Nor does one that is returned only because it lies above another.
    graph.flow_up(|batch, has_started_below: bool| {
        started[batch] &= !has_started_below;
        has_started_below || started[batch]
    });
    let (above, below) = (graph.at_or_above(&seeds), graph.at_or_below(&started));
    let shared =
        graph.at_or_below(&graph.per_batch(|it| !above[it] && !below[it] && graph.apps_of(it).next().is_some()));
    graph.per_batch(|batch| above[batch] || below[batch] && !shared[batch])
}

/// The parents that are in the middle of giving new specs to such of the gate's Applications, or to owners.
pub fn delivering_parents(view: &View<'_>, is_such: impl Fn(AppId) -> bool) -> BTreeSet<AppId> {
    let is_delivering = |(child, parent): &(AppId, AppId)| {
        is_spec_to_come(view, *child, *parent) && view.of(*parent).is_operating() || is_being_compared(view, *child)
    };
    let placed = view.graph.apps().filter(|app| view.graph.wave_of(*app).is_some() && is_such(*app));
    let links = placed.flat_map(|app| view.graph.ancestry(app));
    let links = links.filter(|(_, owner)| view.app(*owner).key.kind == Kind::Application);
    links.filter(is_delivering).map(|(_, parent)| parent).collect()
}

fn name_digest(view: &View<'_>, app: AppId) -> String {
    Digest::of([view.app(app).key.to_string()]).to_string()
}

/// A hold looks at the members that are tied to it, and at those in no wave.
pub fn is_covered(view: &View<'_>, tied: &Batches, app: AppId) -> bool {
    view.graph.is_member(app) && view.graph.batch_of(app).is_none_or(|batch| tied[batch])
}

/// The covered members and the listed parents, in two groups: those that show what Git holds, and those whose specs one of them
/// delivers. Returning a parent returns its children's specs too, which is no news from Git. Neither is the rest of a
/// commit that a parent had begun to deliver.
pub fn subjects(view: &View<'_>, tied: &Batches, parents: &[String]) -> (Vec<AppId>, Vec<AppId>) {
    let is_listed = |app: AppId| !parents.is_empty() && parents.contains(&name_digest(view, app));
    let is_subject = view
        .graph
        .per_app(|app| is_covered(view, tied, app) || view.graph.place(app).serves.is_some() && is_listed(app));
    let subjects = view.graph.apps().filter(|app| is_subject[*app]);
    let owners: Vec<AppId> = subjects.clone().filter(|app| view.graph.place(*app).serves.is_some()).collect();
    // A child that a parent's return creates anew has no owner until that parent's status lists it.
    let is_unlisted_child = |app: AppId| {
        let (child, namespace) = (view.app(app), &view.facts.catalog.argocd_namespace);
        let has_claim = child.shape.claim.annotation.is_some() || child.shape.claim.label.is_some();
        let mut parents = owners.iter().copied().filter(|owner| *owner != app);
        has_claim
            && view.graph.ancestry(app).next().is_none()
            && parents.any(|it| is_claimed_by(view.app(it), child, namespace))
    };
    let is_delivered =
        |app: AppId| view.graph.ancestry(app).any(|(_, owner)| is_subject[owner]) || is_unlisted_child(app);
    subjects.partition(|app| !is_delivered(*app))
}

/// None while that cannot be told.
pub fn specs(view: &View<'_>, apps: &[AppId], with_revisions: bool) -> Option<Digest> {
    let state_of = |app: &AppId| {
        let app = view.app(*app);
        let state = if with_revisions { app.target()?.digest } else { app.spec };
        Some(Digest::of([app.key.to_string().as_bytes(), &state.bytes()]))
    };
    apps.iter().map(state_of).collect::<Option<Vec<_>>>().map(Digest::sum)
}

/// Of the delivered members that this rollback returns. A parent outside the gate is not returned, so their specs
/// change only with Git.
pub fn returned_specs(view: &View<'_>, record: &Record, number: i64, delivered: &[AppId]) -> Option<String> {
    let is_returned = |app: &AppId| record.task(*app).is_some_and(|it| it.rollout == number && it.out_since.is_some());
    let apps: Vec<AppId> =
        delivered.iter().copied().filter(is_returned).filter(|app| !view.graph.has_member_ancestor(*app)).collect();
    specs(view, &apps, false).filter(|_| !apps.is_empty()).map(|digest| digest.to_string())
}

/// Such a hold covers only the revisions that were tried, since a later one ends it only if it may be the fix.
pub fn compares_renderings(view: &View<'_>) -> bool {
    view.has_argocd_api() && !view.rules.holds_until_retry
}

pub fn take(view: &View<'_>, record: &Record, number: i64, wave: String, cause: String) -> RollbackStatus {
    let tied = tied_to(view, record, number, &wave);
    let parents = delivering_parents(view, |app| view.graph.is_in(app, &tied));
    let outside = parents.into_iter().filter(|parent| !view.graph.is_member(*parent));
    let parents: Vec<String> = outside.take(MOST_LISTED).map(|it| name_digest(view, it)).collect();
    let (direct, delivered) = subjects(view, &tied, &parents);
    let tried =
        |app: AppId| record.pins.as_deref()?.pin(app).filter(|_| compares_renderings(view)).map(|it| &it.target);
    let targets = || direct.iter().chain(&delivered).filter_map(|app| tried(*app).or(view.app(*app).target()));
    let shown = || targets().flat_map(|target| &target.revisions);
    let revisions: BTreeSet<String> = shown().map(|revision| revision.digest().to_string()).collect();
    let lists = revisions.len() <= MOST_LISTED;
    let heads: BTreeSet<String> = shown().filter(|_| lists).map(|revision| revision.head.to_string()).collect();
    RollbackStatus {
        wave,
        cause,
        reason: None,
        application: None,
        kept: Vec::new(),
        specs: specs(view, &direct, !lists).unwrap_or_default().to_string(),
        specs_alone: (!lists).then(|| specs(view, &direct, false).unwrap_or_default().to_string()),
        delivered_specs: returned_specs(view, record, number, &delivered),
        revisions: revisions.into_iter().filter(|_| lists).collect(),
        heads: heads.into_iter().collect(),
        parents,
    }
}
