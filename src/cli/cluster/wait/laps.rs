//! Under a stream of commits a gate is never at rest, so a wait also ends once the gate has gone on to a later one.

use std::collections::BTreeSet;

use super::part::Need;
use super::progress::{Arrivals, unsettled};
use super::refreshes::Refreshes;
use super::view::View;
use crate::api::Reason::{CheckUnanswered, NoApplication, RequirementUnmet, Suspended, WindowClosed};
use crate::api::{STALLED, WavePhase};
use crate::model::App;

#[derive(Default)]
pub struct Laps {
    arrivals: Arrivals,
    /// The tokens of rollouts that have brought every Application far enough, and have nothing against them.
    last: BTreeSet<String>,
}

impl Laps {
    pub fn see(&mut self, view: &View<'_>, refreshes: &Refreshes) {
        let is_rolled_back = match view.part.is_whole {
            true => view.gate.rollouts().any(|rollout| rollout.rollback.is_some()),
            false => view.awaited.iter().any(|(entry, _)| view.verdicts.is_rolled_back(*entry)),
        };
        if is_rolled_back {
            *self = Self::default();
            return;
        }
        let is_current =
            |entry: usize| refreshes.is_fresh(&view.layout.entries[entry].key) && view.undelivered[entry].is_none();
        for (index, entry) in view.layout.entries.iter().enumerate() {
            if let Some(app) = view.verdicts.app(index).filter(|_| view.part.needs[index] > Need::Nothing) {
                let has_to_pass = view.part.needs[index] > Need::Delivery;
                self.arrivals.see(app, has_to_pass, view.owners(entry).chain([index]).all(is_current));
            }
        }
    }

    /// Nothing is known of the time in which the cluster could not be read.
    pub fn lose_sight(&mut self) {
        self.last.clear();
    }

    fn have_all_arrived(&self, view: &View<'_>) -> bool {
        view.entries.iter().all(|(entry, _)| self.arrivals.has(&entry.key))
    }

    /// Whether all of a part has been well on the refreshed state, and some of it has since had a later change.
    pub fn is_overtaken(&self, view: &View<'_>) -> bool {
        let has_later_change = |(entry, app): &(usize, &App)| {
            unsettled(app).is_some() && self.arrivals.has_moved_on(app) && !view.verdicts.is_tolerated(*entry)
        };
        self.have_all_arrived(view) && view.awaited.iter().any(has_later_change)
    }

    /// For the whole gate. A rollout gives way to the next only at its end, unless it has failed, or waits for people
    /// or the calendar.
    pub fn has_run_to_its_end(&mut self, view: &View<'_>) -> bool {
        let (gate, status) = (view.gate, &view.gate.status);
        let is_held_up = status.waves.iter().any(|wave| {
            let reason = wave.reason.as_deref().and_then(|reason| reason.parse().ok());
            matches!(wave.phase, WavePhase::Failed | WavePhase::AwaitingApproval)
                || matches!(reason, Some(RequirementUnmet | CheckUnanswered | NoApplication | WindowClosed | Suspended))
        });
        let has_skip = gate.rollouts().any(|rollout| !rollout.skipped.is_empty());
        let is_sound = self.have_all_arrived(view) && !is_held_up && !has_skip && !status.is(STALLED);
        let present = gate.rollouts().filter(|_| is_sound).map(|rollout| rollout.token.clone()).collect();
        let previous = std::mem::replace(&mut self.last, present);
        // A rollout stays open for as long as a tolerated member has yet to catch up.
        let have_ended = previous.is_disjoint(&self.last) || gate.tolerated() > 0;
        !previous.is_empty() && !self.last.is_subset(&previous) && have_ended
    }
}
