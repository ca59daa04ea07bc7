//! Whether anything may yet take the place of a member that is being deleted, or turn out to be leaving above it.

use std::collections::{BTreeMap, BTreeSet};

use super::tolerance::has_failure;
use crate::engine::evidence::{Inquiry, RequiredFreshness, Unproven, uncreated};
use crate::engine::graph::{AppId, BatchId};
use crate::engine::layout::Holds;
use crate::engine::record::Record;
use crate::engine::standing::{DeletionWait, Obstacle, Standing};
use crate::engine::view::View;
use crate::engine::wait::{OwnerWait, Wait};
use crate::model::{Destination, Digest};

pub struct Successors {
    /// Every owner that remains has looked at Git since the last deletion began.
    pub have_owners_answered: bool,
    /// What holds every deletion.
    general: Option<DeletionWait>,
    /// Who remains, and lists each resource without having it.
    claims: BTreeMap<Digest, Vec<AppId>>,
    /// One that is so new that it lists nothing yet.
    unknown: Option<AppId>,
}

impl Successors {
    pub fn new(inquiry: &mut Inquiry<'_>, record: &Record, standing: &Standing) -> Self {
        let view = inquiry.view;
        inquiry.since = view.observed.last_deletion.0;
        let required = RequiredFreshness::after(inquiry.since);
        let owner = unproven_owner(inquiry, required);
        let general = owner.or_else(|| owner_with_newcomer(view)).or_else(|| unproven_remainder(inquiry, required));

        let mut claims: BTreeMap<Digest, Vec<AppId>> = BTreeMap::new();
        for app in remaining(view) {
            let differing = view.app(app).compared().into_iter().flat_map(|compared| &compared.diff.differing);
            differing.for_each(|resource| claims.entry(*resource).or_default().push(app));
        }
        Self {
            have_owners_answered: owner.is_none(),
            general: general.or_else(|| batch_that_fails(view, record, standing).map(DeletionWait::Batch)),
            claims,
            unknown: remaining(view).find(|app| view.app(*app).history.is_none() && !view.app(*app).is_sound()),
        }
    }

    pub fn wait_of(&self, view: &View<'_>, app: AppId) -> Option<DeletionWait> {
        let resources = view.app(app).deletion.iter().flat_map(|deletion| &deletion.resources);
        let mut claimants = resources.filter_map(|resource| self.claims.get(resource)).flatten().copied();
        let claimant = claimants.find(|other| may_share_cluster(view, app, *other));
        self.general.or(claimant.or(self.unknown).map(DeletionWait::Shared))
    }
}

/// The members and the observed Applications that stay.
fn remaining<'a>(view: &'a View<'_>) -> impl Iterator<Item = AppId> + 'a {
    let counts = |app: &AppId| view.graph.is_member(*app) || view.graph.wave_of(*app).is_some();
    view.graph.apps().filter(counts).filter(|app| view.graph.leaver(*app).is_none())
}

/// One cluster can go by its name in one Application, and by its address in another.
fn may_share_cluster(view: &View<'_>, one: AppId, other: AppId) -> bool {
    let [one, other]: [&Destination; 2] = [one, other].map(|app| &view.app(app).shape.destination);
    one.name.is_empty() != other.name.is_empty() || one.cluster() == other.cluster()
}

/// One that is leaving takes all of its children along, whatever Git holds.
fn remaining_owners(view: &View<'_>) -> BTreeSet<AppId> {
    let owners = view.graph.apps().filter_map(|app| Some(view.graph.ancestry(app).next()?.1));
    owners.filter(|owner| view.graph.leaver(*owner).is_none()).collect()
}

/// Asks about all, and returns the first.
fn first_unproven(all: impl Iterator<Item = (AppId, Result<(), Unproven>)>) -> Option<DeletionWait> {
    all.fold(None, |first, (app, verdict)| first.or(verdict.err().map(|it| DeletionWait::Unproven(app, it.wait))))
}

fn unproven_owner(inquiry: &mut Inquiry<'_>, required: RequiredFreshness) -> Option<DeletionWait> {
    let view = inquiry.view;
    let owners = remaining_owners(view).into_iter().map(|owner| (owner, inquiry.confirm_owner(owner, required)));
    first_unproven(owners).or_else(|| first_unproven(remaining(view).map(|app| (app, inquiry.owner_of(app).map(drop)))))
}

fn owner_with_newcomer(view: &View<'_>) -> Option<DeletionWait> {
    let is_creating = |owner: &AppId| uncreated(view, *owner).next().is_some();
    let owner = remaining_owners(view).into_iter().find(is_creating)?;
    Some(DeletionWait::Unproven(owner, Wait::Owner(owner, OwnerWait::Successor)))
}

/// Any of them may take over a resource in the same commit. Only `AfterAllWaves` waits for one that cannot answer.
fn unproven_remainder(inquiry: &mut Inquiry<'_>, required: RequiredFreshness) -> Option<DeletionWait> {
    let view = inquiry.view;
    let verdict = |app: AppId| match view.rules.prune_last {
        true => inquiry.confirm(app, required),
        false => {
            let has_answered = view.of(app).refreshes.answered >= inquiry.since && view.app(app).has_error();
            let verdict = if has_answered {
                Ok(())
            } else {
                inquiry.confirm_comparison(app, required, "to see what it takes over")
            };
            verdict.or_else(|unproven| if unproven.is_brief { Err(unproven) } else { Ok(()) })
        }
    };
    first_unproven(remaining(view).zip(remaining(view).map(verdict)))
}

/// Make before break: like any leftover, it waits until every wave has shown that the successor serves.
fn batch_that_fails(view: &View<'_>, record: &Record, standing: &Standing) -> Option<BatchId> {
    remaining(view).next().filter(|_| view.rules.prune_last)?;
    let has_tolerated = has_failure(view, record);
    view.graph.batches().find(|id| {
        let (batch, wave) = (&standing.batches[*id], view.graph.wave_of_batch(*id));
        // The sync of a parent waits for the deletion that it began.
        let waits_for_us = |app: &AppId| {
            view.graph.owns_a_deletion(*app) && matches!(standing.waits[*app], Some(Wait::Operating | Wait::Unsettled))
        };
        let emptied_in = record.clocks[*id].emptied_in.filter(|_| view.graph.holds(*id) == Holds::Wave);
        let is_emptied = emptied_in.is_some() && emptied_in == view.facts.gate.generation;
        let is_excused = match batch.obstacle {
            None => true,
            Some(Obstacle::Missing) => is_emptied,
            Some(Obstacle::Malformed) => false,
            Some(_) => is_emptied && view.graph.wave(wave).entries.is_empty(),
        };
        let has_gap = has_tolerated && view.graph.apps_of(*id).any(|app| standing.is_tolerated(app));
        // It may pass for an older commit, which is enough only for the changes above it.
        let is_behind = view
            .graph
            .apps_of(*id)
            .filter(|app| !waits_for_us(app))
            .any(|app| view.of(app).applied() != view.app(app).target().map(|it| it.digest));
        batch.is_held || is_behind || has_gap || !is_excused || !batch.blockers.iter().all(waits_for_us)
    })
}
