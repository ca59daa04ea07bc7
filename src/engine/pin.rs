//! Pinning, from the top down: each wave's targets are recorded only once it is known to be at least as new as every
//! change that is pinned above it.

use std::sync::Arc;

use super::cause::Cause;
use super::layout::Role;
use super::owners::Verdicts;
use super::rollout::Stage;
use super::safeguard::Safeguard;
use super::tracker::{Need, Tracker};
use super::{Engine, Tick};
use crate::model::{Digest, Target};

pub struct Pin {
    pub target: Arc<Target>,
    /// Some if the rollout has to sync it: when its target was first seen.
    pub change: Option<Tick>,
    recorded: Tick,
    /// It is at least as new as the changes that had been pinned above it by this tick.
    confirmed: Tick,
    /// What may still put a new Application below this change. None once nothing can.
    pub uncleared: Option<Cause>,
    pub approved: bool,
    /// It has had this target, or a later one.
    pub reached: bool,
    /// It has drifted since.
    pub drifted: bool,
    /// The contents of later targets, any of which someone else's sync may bring.
    pub later: Vec<Digest>,
}

impl Pin {
    /// What lies above and below it has changed.
    pub fn doubt(&mut self) {
        (self.confirmed, self.uncleared) = (0, Some(Cause::Confirming));
    }

    pub fn is_pending(&self) -> bool {
        self.change.is_some() && !self.reached
    }
}

/// What the changes pinned so far demand of the waves below them.
#[derive(Clone, Copy, Default)]
pub struct Bar {
    /// When the newest was seen, and its lineage.
    newest: Option<(Tick, Digest)>,
    /// When the newest of any other lineage was seen.
    other: Tick,
    recorded: Tick,
}

impl Bar {
    pub fn raise(&mut self, seen: Tick, lineage: Digest, recorded: Tick) {
        self.recorded = self.recorded.max(recorded);
        match &mut self.newest {
            Some((newest, its_lineage)) if *its_lineage == lineage => *newest = seen.max(*newest),
            Some((newest, _)) if *newest >= seen => self.other = self.other.max(seen),
            _ => self.other = self.newest.replace((seen, lineage)).map_or(0, |(before, _)| before),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.newest.is_none()
    }

    /// A change of the same lineage is no newer than it. Of any other, only a refresh asked for since can tell.
    pub fn is_met_by(&self, tracker: &Tracker) -> bool {
        let demanded = match self.newest {
            Some((_, lineage)) if tracker.app.target().is_some_and(|target| target.lineage == lineage) => self.other,
            newest => newest.map_or(0, |(seen, _)| seen),
        };
        tracker.app.is_sound() && tracker.refreshes.fresh >= demanded
    }
}

/// Why something could not be confirmed.
#[derive(Clone, Copy)]
pub struct Doubt {
    pub cause: Cause,
    /// It should clear up in a moment.
    pub is_brief: bool,
}

impl Engine<'_> {
    pub(super) fn pin(&mut self) {
        let Some(rollout) = self.rollout.as_ref().filter(|it| matches!(it.stage, Stage::Pinning | Stage::Releasing))
        else {
            return;
        };
        let mut bar = rollout.doomed;
        // What a wave is about to answer may raise the bar, and the waves below it would have to be asked twice.
        let mut awaits_upper = false;
        for (index, wave) in self.layout.waves.iter().enumerate().rev() {
            let mut verdicts = Verdicts::default();
            let mut awaits_this = false;
            for slot in wave.slots.iter().copied() {
                self.drop_outdated_pin(slot);
                let tracker = &mut self.trackers[slot];
                if tracker.pin.as_ref().is_some_and(|pin| pin.confirmed >= bar.recorded) {
                    tracker.unconfirmed = None;
                } else if awaits_upper {
                    tracker.unconfirmed = Some(Cause::Confirming);
                } else {
                    awaits_this |= self.confirm(slot, &bar, &mut verdicts);
                }
            }
            awaits_upper |= awaits_this;
            for pin in wave.slots.iter().filter_map(|slot| self.trackers[*slot].pin.as_ref()) {
                pin.change.into_iter().for_each(|seen| bar.raise(seen, pin.target.lineage, pin.recorded));
            }
            if !awaits_upper {
                self.clear_changes(index, &bar);
            }
        }
        let stage = if awaits_upper { Stage::Pinning } else { Stage::Releasing };
        self.rollout.iter_mut().for_each(|rollout| rollout.stage = stage);
    }

    fn drop_outdated_pin(&mut self, slot: usize) {
        let follows_member = self.layout.slots[slot].owner.slot().is_some() && self.has_member_ancestor(slot);
        let tracker = &mut self.trackers[slot];
        let (Some(pin), Some(present)) = (&tracker.pin, tracker.app.target()) else { return };
        let has_moved = pin.target.digest != present.digest;
        let is_outdated = if pin.change.is_some() {
            // An operation always lands at the live destination, so the pinned target is no longer to be had.
            has_moved && !pin.reached && pin.target.placement != present.placement
        } else if tracker.need == Need::Sync {
            // The waves below were not confirmed against it. One that has nothing left to do waits for the next
            // rollout, unless this very rollout delivered its spec.
            !has_moved || !pin.reached || follows_member
        } else {
            has_moved && !pin.reached && self.layout.slots[slot].role == Role::Member
        };
        if is_outdated {
            tracker.pin = None;
            if let Some(wave) = self.layout.slots[slot].wave.map(|wave| &mut self.waves[wave]) {
                wave.repinned |= wave.timed_out;
            }
        }
    }

    /// Pins one Application if it can. Returns whether the waves below should wait for it.
    fn confirm(&mut self, slot: usize, bar: &Bar, verdicts: &mut Verdicts) -> bool {
        if let Some(cause) = self.awaited_member_parent(slot) {
            self.trackers[slot].unconfirmed = Some(cause);
            return false;
        }
        let doubt = self.doubt(slot, bar, verdicts).err();
        let tracker = &mut self.trackers[slot];
        tracker.unconfirmed = doubt.map(|doubt| doubt.cause);
        tracker.was_unpinnable |= !bar.is_empty() && (tracker.app.has_error() || tracker.would_empty());
        match doubt {
            None => self.record_pin(slot, self.memory.tick),
            Some(_) if tracker.pin.is_some() => {}
            Some(Doubt { is_brief: true, .. }) if self.is_patient() => return true,
            // It holds the waves above it, but its own change can go out.
            Some(_) => self.record_pin(slot, 0),
        }
        false
    }

    fn doubt(&mut self, slot: usize, bar: &Bar, verdicts: &mut Verdicts) -> Result<(), Doubt> {
        if bar.is_empty() {
            return self.spec_on_its_way(slot).map_or(Ok(()), Err);
        }
        self.confirm_owners(slot, bar, verdicts)?;
        if bar.is_met_by(&self.trackers[slot]) || Safeguard::RefreshBarrier.is_removed() {
            return Ok(());
        }
        let is_brief = self.refresh(slot, "to know that it is as new as a change above it");
        Err(Doubt { cause: Cause::Confirming, is_brief })
    }

    fn record_pin(&mut self, slot: usize, confirmed: Tick) {
        let floor = self.rollout.as_ref().map_or(0, |rollout| rollout.floor);
        let tracker = &mut self.trackers[slot];
        let Some(target) = tracker.app.target() else { return };
        if let Some(pin) = tracker.pin.as_mut().filter(|pin| pin.target.digest == target.digest) {
            pin.confirmed = confirmed;
            return;
        }
        tracker.pin = Some(Box::new(Pin {
            target: target.clone(),
            change: (tracker.need == Need::Sync).then(|| tracker.seen.max(floor)),
            recorded: self.memory.tick,
            confirmed,
            uncleared: Some(Cause::Confirming),
            approved: false,
            reached: false,
            drifted: false,
            later: Vec::new(),
        }));
        if confirmed > 0 {
            self.mark_progress();
        }
    }
}
