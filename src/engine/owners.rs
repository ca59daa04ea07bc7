//! The owner barrier. One commit may change many specs, and the upper ones may land first, so an Application is only
//! as new as what its parents and ApplicationSets have delivered.

use std::collections::HashMap;

use super::cause::{Cause, OwnerWait};
use super::layout::{Owner, Role};
use super::pin::{Bar, Doubt};
use super::safeguard::Safeguard;
use super::tracker::Need;
use super::{Engine, Tick};
use crate::model::{Child, ChildState, Kind};

/// Whether each owner meets one bar. If so, the tick of the last news that the catalog may not have caught up with.
#[derive(Default)]
pub struct Verdicts(HashMap<usize, Result<Tick, Doubt>>);

pub fn waiting(owner: usize, wait: OwnerWait, is_brief: bool) -> Doubt {
    Doubt { cause: Cause::Owner(owner, wait), is_brief }
}

impl Engine<'_> {
    /// Each `(child, owner)` from this slot up to its root.
    pub(super) fn lineage(&self, slot: usize) -> impl Iterator<Item = (usize, usize)> + use<'_> {
        let link = |child: usize| Some((child, self.layout.slots[child].owner.proven()?));
        std::iter::successors(link(slot), move |(_, owner)| link(*owner))
    }

    pub(super) fn listing(&self, child: usize, owner: usize) -> Option<&Child> {
        self.trackers[owner].app.shape.child(&self.layout.slots[child].key)
    }

    fn is_undelivered(&self, child: usize, owner: usize) -> bool {
        let is_applied = |child: &Child| matches!(child.state, ChildState::Applied | ChildState::Leftover);
        self.layout.slots[owner].key.kind == Kind::Application
            && (self.trackers[owner].may_be_going_back() || !self.listing(child, owner).is_some_and(is_applied))
    }

    pub(super) fn has_member_ancestor(&self, slot: usize) -> bool {
        self.lineage(slot).any(|(_, owner)| self.layout.slots[owner].role == Role::Member)
    }

    /// A parent that this rollout has yet to sync, and that will then bring this one a new spec. After a rollback it is
    /// awaited until it has, since the spec that it put back may be older than the one that is deployed.
    pub(super) fn awaited_member_parent(&self, slot: usize) -> Option<Cause> {
        let will_sync = |owner: usize| {
            let tracker = &self.trackers[owner];
            let is_due = tracker.pin.as_ref().map_or(tracker.need == Need::Sync, |pin| pin.is_pending());
            tracker.was_returned || is_due && !tracker.is_operating()
        };
        let (_, parent) =
            self.lineage(slot).find(|(child, owner)| will_sync(*owner) && self.is_undelivered(*child, *owner))?;
        Some(Cause::Owner(parent, OwnerWait::Delivery))
    }

    /// Order does not need it, but syncing the new revision with the old spec would be of no use to anyone.
    pub(super) fn spec_on_its_way(&self, slot: usize) -> Option<Doubt> {
        let is_coming = |(child, owner): &(usize, usize)| {
            self.listing(*child, *owner).is_some_and(|child| child.state == ChildState::Unapplied)
        };
        let (_, owner) = self.lineage(slot).find(is_coming).filter(|_| self.trackers[slot].need == Need::Sync)?;
        Some(waiting(owner, OwnerWait::Delivery, true))
    }

    /// Whether the snapshot of this slot has a spec that is as new as the bar.
    pub(super) fn confirm_owners(&mut self, slot: usize, bar: &Bar, verdicts: &mut Verdicts) -> Result<(), Doubt> {
        if Safeguard::OwnerBarrier.is_removed() {
            return Ok(());
        }
        let news = self.delivery(slot, bar, verdicts)?;
        self.catch_up(news)
    }

    fn delivery(&mut self, slot: usize, bar: &Bar, verdicts: &mut Verdicts) -> Result<Tick, Doubt> {
        let Some(owner) = self.proven_owner(slot)? else { return Ok(0) };
        let news = self.verdict(owner, bar, verdicts)?;
        match self.is_undelivered(slot, owner) {
            true => Err(waiting(owner, OwnerWait::Delivery, true)),
            false => Ok(news),
        }
    }

    fn proven_owner(&self, slot: usize) -> Result<Option<usize>, Doubt> {
        match self.layout.slots[slot].owner {
            Owner::None => Ok(None),
            Owner::Proven(owner) => Ok(Some(owner)),
            Owner::Unproven(owner) => Err(waiting(owner, OwnerWait::Repair, false)),
            Owner::Lost(_) => Err(Doubt { cause: Cause::LostSet(slot), is_brief: false }),
        }
    }

    /// From the root down: an owner is asked only once its own spec has been delivered.
    fn verdict(&mut self, owner: usize, bar: &Bar, verdicts: &mut Verdicts) -> Result<Tick, Doubt> {
        if let Some(known) = verdicts.0.get(&owner) {
            return *known;
        }
        let verdict = self.delivery(owner, bar, verdicts).and_then(|news_above| {
            let tracker = &self.trackers[owner];
            if bar.is_met_by(tracker) {
                return Ok(if self.delivers_out_of_band(owner) { news_above.max(tracker.touched) } else { news_above });
            }
            let wait = OwnerWait::of_unconfirmed(tracker);
            Err(waiting(owner, wait, self.refresh(owner, "to know that it has delivered the newest specs")))
        });
        verdicts.0.insert(owner, verdict);
        verdict
    }

    /// Whether its children reach us through another watch than it does, and so perhaps after it.
    pub(super) fn delivers_out_of_band(&self, owner: usize) -> bool {
        let app = &self.trackers[owner].app;
        let is_elsewhere = |child: &Child| {
            child.key.kind != app.key.kind || !self.facts.one_watch && child.key.namespace != app.key.namespace
        };
        app.key.kind == Kind::ApplicationSet || app.shape.children.iter().any(is_elsewhere)
    }

    pub(super) fn catch_up(&mut self, news: Tick) -> Result<(), Doubt> {
        if self.memory.caught_up >= news {
            return Ok(());
        }
        self.writes.catches_up = true;
        Err(Doubt { cause: Cause::Confirming, is_brief: true })
    }

    /// Whether the catalog has all that this owner writes for a state of Git as new as the bar.
    pub(super) fn confirm_owner(&mut self, owner: usize, bar: &Bar, verdicts: &mut Verdicts) -> Result<(), Doubt> {
        let news = self.verdict(owner, bar, verdicts)?;
        self.catch_up(news)
    }

    pub(super) fn confirm_own_owners(&mut self, slot: usize, bar: &Bar, verdicts: &mut Verdicts) -> Result<(), Doubt> {
        self.proven_owner(slot)?.map_or(Ok(()), |owner| self.confirm_owner(owner, bar, verdicts))
    }
}
