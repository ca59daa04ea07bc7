//! Children that a parent lists and has yet to create. Its status gives only their names and sync-waves, so their waves
//! are not known: one may belong below a change, or take over from a leftover.

use std::collections::BTreeMap;

use super::Engine;
use super::cause::OwnerWait;
use super::owners::{Verdicts, waiting};
use super::pin::{Bar, Doubt};
use super::safeguard::Safeguard;
use crate::model::{Child, ChildState, Kind, SyncWave};

/// One parent's, as seen from one wave. The numbers are sync-waves in that parent.
struct Newcomers {
    first: i64,
    /// The gate's own rules put one of them in a lower wave.
    is_placed_lower: bool,
    /// Of its existing children: the last that is in a lower wave, and the first that is not.
    last_lower: Option<i64>,
    first_upper: Option<i64>,
}

impl Newcomers {
    /// With the health check for children, the parent may be waiting for the child at this number, which must then not
    /// wait for the parent. But the numbers count only while nothing shows that the gate has another order.
    fn come_after(&self, number: i64) -> bool {
        self.first > number && !self.is_placed_lower && self.last_lower <= Some(number)
    }
}

impl Engine<'_> {
    /// Before a wave's changes go out, their own owners and those of the lower waves must have heard of them, and have
    /// nothing left to create that could come first.
    pub(super) fn clear_changes(&mut self, wave: usize, bar: &Bar) {
        let is_uncleared = |slot: &usize| {
            self.trackers[*slot].pin.as_ref().is_some_and(|pin| pin.is_pending() && pin.uncleared.is_some())
        };
        let changes: Vec<usize> = self.layout.waves[wave].slots.iter().copied().filter(is_uncleared).collect();
        if changes.is_empty() {
            return;
        }
        let has_nothing_below = wave == 0 && !self.rules.is_derived() || Safeguard::OwnerBarrier.is_removed();
        let newcomers = self.newcomers(wave);
        let mut verdicts = Verdicts::default();
        let mut lower_doubt = None;
        let mut creating = Vec::new();
        for (owner, slot) in self.layout.slots.iter().enumerate().filter(|_| !has_nothing_below) {
            if slot.serves.is_some_and(|lowest| lowest < wave) {
                lower_doubt = lower_doubt.or(self.confirm_owner(owner, bar, &mut verdicts).err());
                let may_come_first = |new: &&Newcomers| !new.first_upper.is_some_and(|upper| new.come_after(upper));
                creating.extend(newcomers.get(&owner).filter(may_come_first).map(|_| owner));
            }
        }
        for slot in changes {
            let doubt = match has_nothing_below {
                true => None,
                false => (self.confirm_own_owners(slot, bar, &mut verdicts).err().or(lower_doubt))
                    .or_else(|| self.awaited_creation(slot, &creating, &newcomers)),
            };
            self.trackers[slot].pin.iter_mut().for_each(|pin| pin.uncleared = doubt.map(|doubt| doubt.cause));
        }
    }

    fn uncreated(&self, owner: usize) -> impl Iterator<Item = &Child> + Clone {
        let children = self.trackers[owner].app.shape.children.iter();
        children.filter(|child| child.state == ChildState::Unapplied && self.facts.catalog.get(&child.key).is_none())
    }

    /// By the slot of each parent that has any.
    fn newcomers(&self, wave: usize) -> BTreeMap<usize, Newcomers> {
        let of_owner = |owner: usize| {
            let mut uncreated = self.uncreated(owner);
            let first = uncreated.clone().map(|child| child.sync_wave).min()?;
            let is_placed_lower = uncreated.any(|child| self.rules.foresee(child).is_some_and(|its| its < wave));
            Some((owner, Newcomers { first, is_placed_lower, last_lower: None, first_upper: None }))
        };
        let mut all: BTreeMap<usize, Newcomers> = (0..self.trackers.len()).filter_map(of_owner).collect();
        for (child, slot) in self.layout.slots.iter().enumerate() {
            if let Some(owner) = slot.owner.proven()
                && let Some(new) = all.get_mut(&owner)
                && let Some(number) = self.listing(child, owner).map(|listed| listed.sync_wave)
                && let Some(lowest) = slot.wave.into_iter().chain(slot.serves).min()
            {
                match lowest < wave {
                    true => new.last_lower = new.last_lower.max(Some(number)),
                    false if self.is_unnumbered_set(child) => {}
                    false => new.first_upper = Some(new.first_upper.map_or(number, |first| first.min(number))),
                }
            }
        }
        all
    }

    /// A newcomer counts as lower, unless its parent puts it after this slot. `creating` are the owners of lower waves
    /// of which that is not known.
    fn awaited_creation(&self, slot: usize, creating: &[usize], all: &BTreeMap<usize, Newcomers>) -> Option<Doubt> {
        let creates_before = |(child, owner): &(usize, usize)| {
            let number = || self.number_in(*owner, *child, slot);
            all.get(owner).is_some_and(|new| !number().is_some_and(|number| new.come_after(number)))
        };
        let own = self.lineage(slot).find(creates_before).map(|(_, owner)| owner);
        let is_stranger = |owner: &usize| *owner != slot && self.lineage(slot).all(|(_, ancestor)| ancestor != *owner);
        let owner = own.or_else(|| creating.iter().copied().find(is_stranger))?;
        Some(waiting(owner, OwnerWait::Creation, false))
    }

    /// Such a set is only a way to write children, and no parent waits for their health.
    fn is_unnumbered_set(&self, slot: usize) -> bool {
        let app = &self.trackers[slot].app;
        app.key.kind == Kind::ApplicationSet && app.shape.sync_wave == SyncWave::Absent
    }

    /// Where a parent puts a slot that is, or descends from, this child.
    fn number_in(&self, parent: usize, child: usize, slot: usize) -> Option<i64> {
        let listed = self.listing(child, parent)?.sync_wave;
        if !self.is_unnumbered_set(child) {
            return Some(listed);
        }
        let (generated, _) = self.lineage(slot).find(|(_, owner)| *owner == child)?;
        Some(listed.max(self.trackers[generated].app.shape.sync_wave.number()?))
    }

    /// Any newcomer may be a leftover's successor. Since every wave passes, every owner has heard of the leftovers.
    pub(super) fn awaited_successor(&mut self) -> Option<Doubt> {
        let mut news = 0;
        for (owner, slot) in self.layout.slots.iter().enumerate().filter(|_| !Safeguard::OwnerBarrier.is_removed()) {
            let tracker = &self.trackers[owner];
            if slot.serves.is_none() || slot.key.kind != Kind::Application {
                continue;
            } else if !tracker.app.is_sound() {
                return Some(waiting(owner, OwnerWait::of_unconfirmed(tracker), false));
            } else if self.uncreated(owner).next().is_some() {
                return Some(waiting(owner, OwnerWait::Successor, false));
            } else if self.delivers_out_of_band(owner) {
                news = tracker.touched.max(news);
            }
        }
        self.catch_up(news).err()
    }
}
