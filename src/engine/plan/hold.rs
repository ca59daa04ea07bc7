//! After a rollback, the failed state of Git is held: nothing is synced until Git changes.

use std::collections::BTreeSet;

use crate::api::RollbackStatus;
use crate::engine::evidence::listing;
use crate::engine::graph::AppId;
use crate::engine::time::{PATIENCE, after};
use crate::engine::view::View;
use crate::model::{ChildState, Digest, Kind, Revision};

/// More distinct revisions or parents than this would crowd the status.
const MOST_LISTED: usize = 200;

pub fn revisions_of<'a>(view: &View<'a>, app: AppId) -> impl Iterator<Item = &'a Revision> + use<'a> {
    view.app(app).target().into_iter().flat_map(|target| &target.revisions)
}

/// The parents outside the gate that are in the middle of giving its Applications new specs.
pub fn delivering_parents(view: &View<'_>) -> BTreeSet<AppId> {
    let is_delivering = |(child, parent): &(AppId, AppId)| {
        let is_to_come = listing(view, *child, *parent).is_some_and(|it| it.state == ChildState::Unapplied);
        let uncompared_since = view.of(*child).uncompared_since.as_deref();
        is_to_come && view.of(*parent).is_operating()
            || uncompared_since.is_some_and(|it| !view.has_come(after(*it, PATIENCE)))
    };
    let links =
        view.graph.apps().filter(|app| view.graph.matters(*app)).filter_map(|app| view.graph.ancestry(app).next());
    let is_outside = |parent: AppId| view.app(parent).key.kind == Kind::Application && !view.graph.is_member(parent);
    links.filter(|(_, parent)| is_outside(*parent)).filter(is_delivering).map(|(_, parent)| parent).collect()
}

fn name_digest(view: &View<'_>, app: AppId) -> String {
    Digest::of([view.app(app).key.to_string()]).to_string()
}

/// The members and the listed parents, in two groups: those that show what Git holds, and those whose specs one of them
/// delivers. Returning a parent returns its children's specs too, which is no news from Git. Neither is the rest of a
/// commit that a parent had begun to deliver.
fn subjects(view: &View<'_>, parents: &[String]) -> (Vec<AppId>, Vec<AppId>) {
    let is_listed = |app: AppId| !parents.is_empty() && parents.contains(&name_digest(view, app));
    let is_subject =
        view.graph.per_app(|app| view.graph.is_member(app) || view.graph.place(app).serves.is_some() && is_listed(app));
    let subjects = view.graph.apps().filter(|app| is_subject[*app]);
    subjects.partition(|app| !view.graph.ancestry(*app).any(|(_, owner)| is_subject[owner]))
}

/// None while that cannot be told.
fn specs(view: &View<'_>, apps: &[AppId], with_revisions: bool) -> Option<Digest> {
    let state_of = |app: &AppId| {
        let app = view.app(*app);
        let state = if with_revisions { app.target()?.digest } else { app.spec };
        Some(Digest::of([app.key.to_string().as_bytes(), &state.bytes()]))
    };
    apps.iter().map(state_of).collect::<Option<Vec<_>>>().map(Digest::sum)
}

pub fn take(view: &View<'_>, wave: String, cause: String) -> RollbackStatus {
    let parents: Vec<String> =
        delivering_parents(view).into_iter().take(MOST_LISTED).map(|it| name_digest(view, it)).collect();
    let (direct, delivered) = subjects(view, &parents);
    let shown = || direct.iter().chain(&delivered).flat_map(|app| revisions_of(view, *app));
    let revisions: BTreeSet<String> = shown().map(|revision| revision.digest().to_string()).collect();
    let lists = revisions.len() <= MOST_LISTED;
    let heads: BTreeSet<String> = shown().filter(|_| lists).map(|revision| revision.head.to_string()).collect();
    RollbackStatus {
        wave,
        cause,
        kept: Vec::new(),
        specs: specs(view, &direct, !lists).unwrap_or_default().to_string(),
        revisions: revisions.into_iter().filter(|_| lists).collect(),
        heads: heads.into_iter().collect(),
        parents,
    }
}

/// A member that only now hears of the commit that failed shows a revision that is listed, and so ends nothing.
pub fn has_git_changed(view: &View<'_>, hold: &RollbackStatus) -> bool {
    let lists = !hold.revisions.is_empty();
    let has = |list: &[String], digest: Digest| list.binary_search(&digest.to_string()).is_ok();
    let (direct, delivered) = subjects(view, &hold.parents);
    let of_known_refs =
        delivered.iter().flat_map(|app| revisions_of(view, *app)).filter(|it| has(&hold.heads, it.head));
    let mut shown = direct.iter().flat_map(|app| revisions_of(view, *app)).chain(of_known_refs);
    specs(view, &direct, !lists).is_some_and(|specs| specs.to_string() != hold.specs)
        || lists && shown.any(|revision| !has(&hold.revisions, revision.digest()))
}
