//! Deleting from the top down. A deletion cannot be undone, so each doubt holds it.

use jiff::SignedDuration;

use super::deletion_approval;
use super::successors::Successors;
use crate::engine::evidence::Inquiry;
use crate::engine::graph::{AppId, PerBatch};
use crate::engine::layout::Leaver;
use crate::engine::record::Record;
use crate::engine::standing::{DeletionWait, Standing};
use crate::engine::time::{PATIENCE, after};
use crate::engine::view::View;
use crate::model::Kind;

/// Deletions arrive one by one, and an upper one may be the last.
const QUIET: SignedDuration = SignedDuration::from_secs(5);
/// Each parent costs some passes over the graph.
const MOST_PARENTS: usize = 32;

/// Puts each member that is being deleted into the standing, with what it waits for.
pub fn plan(inquiry: &mut Inquiry<'_>, record: &Record, standing: &mut Standing) {
    let view = inquiry.view;
    ask_about_options(inquiry);
    let deleting = view.graph.leavers().filter(|(app, _)| view.graph.is_member(*app) && view.app(*app).is_deleting());
    if deleting.clone().any(|(app, _)| view.app(app).awaits_confirmation()) {
        let (successors, mut dependents) = (Successors::new(inquiry, record, standing), Dependents::new(view));
        let wait = |(app, leaver)| (app, wait_of(view, record, &successors, &mut dependents, app, leaver));
        standing.deletions = deleting.map(wait).collect();
        deletion_approval::ask(view, standing);
    } else {
        standing.deletions = deleting.map(|(app, _)| (app, DeletionWait::UnderWay)).collect();
    }
}

/// Argo CD holds a deletion by what its status says, and a new sync option alone does not make it compare.
fn ask_about_options(inquiry: &mut Inquiry<'_>) {
    let view = inquiry.view;
    for app in view.graph.members().filter(|_| view.rules.deletes_in_order) {
        let (observation, removal) = (view.of(app), view.app(app).removal);
        if removal.asks_confirmation
            && removal.is_unheeded
            && observation.refreshes.answered < observation.asked_to_hold
        {
            inquiry.since = observation.asked_to_hold;
            inquiry.ask(app, "to have its Delete=confirm take effect");
        }
    }
}

fn wait_of(
    view: &View<'_>,
    record: &Record,
    successors: &Successors,
    dependents: &mut Dependents<'_>,
    app: AppId,
    leaver: &Leaver,
) -> DeletionWait {
    let (observation, deleted_at) = (view.of(app), view.observed.last_deletion.1);
    if !observation.app.awaits_confirmation() {
        DeletionWait::UnderWay
    } else if !view.has_come(after(deleted_at, QUIET)) {
        DeletionWait::Quiet
    } else if let Some(user) = leaver.user {
        DeletionWait::InUse(user.into())
    } else if leaver.is_wanted && successors.have_owners_answered {
        DeletionWait::Wanted
    } else if let Some(other) = dependents.unordered_with(app, leaver) {
        DeletionWait::Unplaced(other)
    } else if observation.is_suspended || view.suspensions.whole.is_some() {
        DeletionWait::Suspended
    } else if deletion_approval::is_needed(view, record, app, leaver) {
        DeletionWait::Approval
    } else if let Some(upper) = dependents.of(app) {
        parent_that_goes_upward(view, app, upper).map_or(DeletionWait::Dependent(upper), DeletionWait::Deadlock)
    } else if let Some(wait) = successors.wait_of(view, app) {
        let parent = parent_stuck_in_prune(view, app).filter(|_| view.has_come(after(deleted_at, QUIET + PATIENCE)));
        parent.map_or(wait, DeletionWait::Deadlock)
    } else if observation.refusal(view.now).is_some() {
        DeletionWait::WriteRefused
    } else {
        DeletionWait::Nothing
    }
}

/// What is leaving above each batch.
struct Dependents<'a> {
    view: &'a View<'a>,
    above: PerBatch<Option<AppId>>,
    /// Two members that are leaving, those in no wave first.
    unplaced_first: Vec<(bool, AppId)>,
    parents: usize,
}

impl<'a> Dependents<'a> {
    fn new(view: &'a View<'a>) -> Self {
        let graph = view.graph;
        let mut own = graph.per_batch(|_| None);
        graph.leavers().for_each(|(app, _)| graph.batch_of_leaver(app).into_iter().for_each(|it| own[it] = Some(app)));
        let mut above = graph.per_batch(|_| None);
        graph.flow_down(None, |batch, upper: Option<AppId>| {
            above[batch] = upper;
            upper.or(own[batch])
        });
        let members = graph.leavers().filter(|(app, _)| graph.is_member(*app));
        let mut unplaced_first: Vec<_> = members.map(|(app, leaver)| (leaver.wave.is_some(), app)).collect();
        unplaced_first.sort_unstable();
        unplaced_first.truncate(2);
        Self { view, above, unplaced_first, parents: 0 }
    }

    /// Nothing tells whether a member in no wave comes before another or after it, nor whether it needs an approval.
    fn unordered_with(&self, app: AppId, leaver: &Leaver) -> Option<AppId> {
        let other = self
            .unplaced_first
            .iter()
            .find(|(is_placed, other)| *other != app && !(*is_placed && leaver.wave.is_some()));
        let graph = self.view.graph;
        let may_need_approval = || graph.waves().any(|wave| graph.wave(wave).pacing.needs_approval);
        other.map(|(_, other)| *other).or((leaver.wave.is_none() && may_need_approval()).then_some(app))
    }

    /// Only a parent's cascade deletes its descendants, so it waits neither for them nor for what waits for them.
    fn of(&mut self, app: AppId) -> Option<AppId> {
        let graph = self.view.graph;
        let batch = graph.batch_of_leaver(app)?;
        let upper = self.above[batch]?;
        self.parents += usize::from(graph.place(app).serves.is_some());
        if graph.place(app).serves.is_none() || self.parents > MOST_PARENTS {
            return Some(upper);
        }
        let placed = || graph.leavers().filter_map(|(other, _)| Some((other, graph.batch_of_leaver(other)?)));
        let mut own = graph.per_batch(|it| it == batch);
        let above = graph.at_or_above(&own);
        placed().filter(|(other, _)| graph.ancestry(*other).any(|it| it.1 == app)).for_each(|(_, it)| own[it] = true);
        let spared = graph.at_or_below(&own);
        placed().find(|(_, it)| above[*it] && !spared[*it]).map(|(other, _)| other)
    }
}

/// A parent deletes and prunes its children by sync-wave, highest first, and waits for each.
fn parent_that_goes_upward(view: &View<'_>, app: AppId, upper: AppId) -> Option<AppId> {
    let number = |app: AppId| view.app(app).shape.sync_wave.number();
    view.graph.ancestry(app).find_map(|(first, parent)| {
        let (next, _) = view.graph.ancestry(upper).find(|(_, owner)| *owner == parent)?;
        let is_at_it = view.app(parent).is_deleting() || view.of(parent).is_operating();
        let is_stuck = view.app(first).is_deleting() && !view.app(next).is_deleting() && number(first) > number(next);
        (is_at_it && is_stuck && view.app(parent).key.kind == Kind::Application).then_some(parent)
    })
}

/// Its sync waits for the prune, and applies no child of a later sync-wave meanwhile.
fn parent_stuck_in_prune(view: &View<'_>, app: AppId) -> Option<AppId> {
    let (_, parent) = view.graph.ancestry(app).next().filter(|(_, parent)| view.of(*parent).is_operating())?;
    let mut unapplied = view.app(parent).shape.unapplied();
    unapplied.any(|child| Some(child.sync_wave) > view.app(app).shape.sync_wave.number()).then_some(parent)
}
