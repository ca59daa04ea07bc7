//! Children that a parent lists and has yet to create. Its status gives only their names and sync-waves, so their waves
//! are not known: one may belong below a change, or take over from a leftover.

use std::collections::{BTreeMap, BTreeSet};

use super::freshness::RequiredFreshness;
use super::inquiry::{Inquiry, Unproven, listing};
use crate::engine::graph::{AppId, WaveId};
use crate::engine::view::View;
use crate::engine::wait::OwnerWait;
use crate::model::{Child, ChildState, Kind, SyncWave};

/// One parent's newcomers, as seen from one wave. The numbers are sync-waves in that parent.
struct Uncreated {
    first: i64,
    /// The gate's own rules put one of them in a lower wave.
    is_placed_lower: bool,
    /// Of its existing children: the last that is in a lower wave, and the first that is not.
    last_lower: Option<i64>,
    first_upper: Option<i64>,
}

impl Uncreated {
    /// With the health check for children, the parent may be waiting for the child at this number, which must then not
    /// wait for the parent. But the numbers count only while nothing shows that the gate has another order.
    fn come_after(&self, number: i64) -> bool {
        self.first > number && !self.is_placed_lower && self.last_lower <= Some(number)
    }
}

/// Where an existing child lies, as seen from one wave. That wave's own are upper.
#[derive(PartialEq)]
enum Side {
    Lower,
    Upper,
    Beside,
}

/// What may yet put an Application below the changes of one wave.
pub struct Newcomers {
    by_parent: BTreeMap<AppId, Uncreated>,
    lower_owners: Vec<AppId>,
    /// Why one of those is not known to have heard of the change that was last asked about.
    verdict: Option<(RequiredFreshness, Result<(), Unproven>)>,
    /// Those that have a newcomer which may come first.
    creating: Vec<AppId>,
}

impl Newcomers {
    pub fn below(view: &View<'_>, wave: WaveId) -> Self {
        let graph = view.graph;
        let own = graph.per_batch(|batch| batch == graph.batch_of_wave(wave));
        // Also those that its members' dependencies come after.
        let (below, above) = (graph.at_or_below(&own), graph.at_or_above(&own));
        let waves_below: Vec<bool> = graph.waves().map(|it| it != wave && below[graph.batch_of_wave(it)]).collect();
        // The commit may bring back one that is leaving.
        let wave_of = |app: AppId| graph.place(app).wave.or_else(|| graph.leaver(app)?.wave);
        let is_in_lower_wave = |app: AppId| wave_of(app).is_some_and(|wave| waves_below[wave]);
        let owners = graph.apps().filter(|app| is_in_lower_wave(*app)).flat_map(|app| graph.ancestry(app));
        let lower_owners: BTreeSet<AppId> = owners.map(|(_, it)| it).filter(|it| graph.leaver(*it).is_none()).collect();
        let side_of = |app: AppId| match wave_of(app) {
            _ if is_in_lower_wave(app) || lower_owners.contains(&app) => Side::Lower,
            Some(its) if !above[graph.batch_of_wave(its.into())] => Side::Beside,
            _ => Side::Upper,
        };
        let by_parent = uncreated_by_parent(view, &waves_below, side_of);
        let may_come_first = |new: &Uncreated| !new.first_upper.is_some_and(|upper| new.come_after(upper));
        let creating =
            lower_owners.iter().copied().filter(|it| by_parent.get(it).is_some_and(may_come_first)).collect();
        Self { by_parent, lower_owners: lower_owners.into_iter().collect(), verdict: None, creating }
    }

    /// Before a change goes out, its own owners and those of the lower waves must have heard of it, and have nothing
    /// left to create that could come first. A newcomer counts as lower, unless its parent puts it after the change.
    pub fn rule_out(
        &mut self,
        inquiry: &mut Inquiry<'_>,
        app: AppId,
        required: RequiredFreshness,
    ) -> Result<(), Unproven> {
        self.verdict.take_if(|(before, _)| *before != required);
        let confirm_all = || {
            let verdicts = self.lower_owners.iter().map(|owner| inquiry.confirm_owner(*owner, required));
            (required, verdicts.fold(Ok(()), Result::and))
        };
        let lower_owners = self.verdict.get_or_insert_with(confirm_all).1;
        inquiry.owner_of(app)?.map_or(Ok(()), |owner| inquiry.confirm_owner(owner, required))?;
        lower_owners?;
        let view = inquiry.view;
        let creates_before = |(child, owner): &(AppId, AppId)| {
            let number = || number_in(view, *owner, *child, app);
            self.by_parent.get(owner).is_some_and(|new| !number().is_some_and(|number| new.come_after(number)))
        };
        let own = view.graph.ancestry(app).find(creates_before).map(|(_, owner)| owner);
        let is_stranger = |owner: &AppId| *owner != app && view.graph.ancestry(app).all(|(_, above)| above != *owner);
        let owner = own.or_else(|| self.creating.iter().copied().find(is_stranger));
        owner.map_or(Ok(()), |owner| Err(Unproven::of_owner(owner, OwnerWait::Creation, false)))
    }
}

pub fn uncreated<'a>(view: &'a View<'_>, owner: AppId) -> impl Iterator<Item = &'a Child> + Clone {
    let owner = view.app(owner);
    // One that has just been deleted comes back, and its owner has yet to notice. Its namespace is watched for certain.
    let is_due = move |child: &Child| {
        child.state == ChildState::Unapplied
            || child.state == ChildState::Applied && child.key.namespace == owner.key.namespace
    };
    owner.shape.children.iter().filter(move |child| is_due(child) && view.facts.catalog.get(&child.key).is_none())
}

fn uncreated_by_parent(
    view: &View<'_>,
    waves_below: &[bool],
    side_of: impl Fn(AppId) -> Side,
) -> BTreeMap<AppId, Uncreated> {
    let of_owner = |owner: AppId| {
        let mut children = uncreated(view, owner);
        let first = children.clone().map(|child| child.sync_wave).min()?;
        let is_placed_lower = children.any(|child| view.rules.foresee(child).is_some_and(|its| waves_below[its]));
        Some((owner, Uncreated { first, is_placed_lower, last_lower: None, first_upper: None }))
    };
    let mut all: BTreeMap<AppId, Uncreated> = view.graph.apps().filter_map(of_owner).collect();
    let links = view.graph.apps().filter_map(|app| view.graph.ancestry(app).next());
    let links = links.filter(|(_, owner)| all.contains_key(owner)).map(|it| (side_of(it.0), it));
    let (lower, others): (Vec<_>, Vec<_>) = links.partition(|(side, _)| *side == Side::Lower);
    for (side, (child, owner)) in lower.into_iter().chain(others) {
        let Some(new) = all.get_mut(&owner) else { continue };
        let Some(listed) = listing(view, child, owner).filter(|_| view.graph.matters(child)) else { continue };
        // One in another branch may have any number, so an early one shows no disagreement.
        let is_early = side == Side::Beside && Some(listed.sync_wave) < new.last_lower;
        if side == Side::Lower {
            new.last_lower = new.last_lower.max(Some(listed.sync_wave));
        } else if !is_unnumbered_set(view, child) && !is_early {
            new.first_upper = Some(new.first_upper.map_or(listed.sync_wave, |first| first.min(listed.sync_wave)));
        }
    }
    all
}

/// A parent does not wait for the health of an ApplicationSet's children, so a set with no sync-wave orders nothing.
fn is_unnumbered_set(view: &View<'_>, app: AppId) -> bool {
    view.app(app).key.kind == Kind::ApplicationSet && view.app(app).shape.sync_wave == SyncWave::Absent
}

/// Where a parent puts an Application that is, or descends from, this child.
fn number_in(view: &View<'_>, parent: AppId, child: AppId, app: AppId) -> Option<i64> {
    let listed = listing(view, child, parent)?.sync_wave;
    if !is_unnumbered_set(view, child) {
        return Some(listed);
    }
    let (generated, _) = view.graph.ancestry(app).find(|(_, owner)| *owner == child)?;
    Some(listed.max(view.app(generated).shape.sync_wave.number()?))
}

/// Any newcomer may be a leftover's successor. Since every wave passes, every owner has heard of the leftovers.
pub fn awaited_successor(inquiry: &mut Inquiry<'_>) -> Option<Unproven> {
    let view = inquiry.view;
    let is_parent = |app: &AppId| view.graph.place(*app).serves.is_some();
    let mut news = 0;
    for parent in view.graph.apps().filter(is_parent).filter(|parent| view.graph.leaver(*parent).is_none()) {
        if !view.app(parent).is_sound() {
            return Some(Unproven::of_owner(parent, OwnerWait::of_unconfirmed(view.app(parent)), false));
        } else if uncreated(view, parent).next().is_some() {
            return Some(Unproven::of_owner(parent, OwnerWait::Successor, false));
        }
        news = inquiry.news_on_other_watch(parent).max(news);
    }
    inquiry.catch_up(news).err()
}
