//! Gathering lets everything that follows the same ref hear of a commit, so that one commit makes one rollout.
//! Order does not rest on it, so it waits only so long.

use std::collections::HashMap;

use super::rollout::Stage;
use super::time::{PATIENCE, after};
use super::tracker::Need;
use super::{Engine, Tick};
use crate::model::{Digest, Text};

/// The likeliest newest revision of one head, or None where two are equally likely.
struct Newest {
    rank: (Tick, bool),
    revision: Option<Text>,
}

impl Engine<'_> {
    pub(super) fn gather(&mut self) {
        let Some(rollout) = self.rollout.as_ref().filter(|it| it.stage == Stage::Gathering) else { return };
        if self.suspensions.whole.is_some() {
            return;
        }
        let floor = rollout.floor;
        let slots = self.layout.slots.iter().enumerate();
        let slots: Vec<usize> = slots.filter(|(_, it)| it.wave.or(it.serves).is_some()).map(|(slot, _)| slot).collect();
        let newest = self.newest_revisions(&slots);

        let mut expects_news = false;
        for slot in slots {
            let tracker = &self.trackers[slot];
            let is_behind = tracker.app.target().is_some_and(|target| {
                target.revisions.iter().any(|it| newest[&it.head].revision.as_ref() != Some(&it.value))
            });
            if let Some(since) = tracker.uncompared_since {
                expects_news |= !self.alarm.has_come(after(since, PATIENCE));
            } else if is_behind && tracker.refreshes.answered < floor {
                expects_news |= self.refresh(slot, "another Application of its repository shows another revision");
            }
        }
        if !(expects_news && self.is_patient()) {
            self.doom_leftovers();
            self.mark_progress();
            self.rollout.iter_mut().for_each(|rollout| rollout.stage = Stage::Pinning);
        }
    }

    fn newest_revisions(&self, slots: &[usize]) -> HashMap<Digest, Newest> {
        let mut newest: HashMap<Digest, Newest> = HashMap::new();
        for tracker in slots.iter().map(|slot| &self.trackers[*slot]) {
            let rank = (tracker.seen.max(tracker.refreshes.fresh), tracker.need == Need::Sync || tracker.needs_prune);
            for revision in tracker.app.target().iter().flat_map(|target| &target.revisions) {
                let ours = || Newest { rank, revision: Some(revision.value.clone()) };
                let best = newest.entry(revision.head).or_insert_with(ours);
                if rank > best.rank {
                    *best = ours();
                } else if rank == best.rank && best.revision.as_ref() != Some(&revision.value) {
                    best.revision = None;
                }
            }
        }
        newest
    }

    /// Whether answers have been coming in lately enough to wait for more.
    pub(super) fn is_patient(&mut self) -> bool {
        let Some(rollout) = self.rollout else { return false };
        let progress_at = *rollout.progress_at.get_or_insert(self.facts.now);
        !self.alarm.has_come(after(progress_at, PATIENCE))
    }
}
