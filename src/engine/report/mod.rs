//! The gate's status, derived once from what the step found.

mod conditions;
mod fit;
mod urgency;
mod wording;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

pub use self::conditions::unreadable_gate_status;
pub use self::fit::fit;
pub use self::urgency::{Gist, Urgency};
use super::{Engine, Waits};
use crate::api::{Blocker, FailedSync, ManualSync, NamespaceStatus, Problem, WaveGateStatus, WavePhase, WaveStatus};
use crate::model::{Origin, clip};

const NAMESPACES_SHOWN: usize = 50;
const BLOCKERS_SHOWN: usize = 10;
const ENTRIES_SHOWN: usize = 50;

/// Status is compared with the stored one, whose times have whole seconds.
fn whole_seconds(time: jiff::Timestamp) -> Time {
    Time(jiff::Timestamp::from_second(time.as_second()).unwrap_or(time))
}

impl Engine<'_> {
    pub(super) fn report(&mut self, waits: Option<&Waits>) -> WaveGateStatus {
        let (conditions, blocked_by) = self.conditions(waits);
        let healthy = self.waves.iter().filter(|wave| wave.phase == WavePhase::Healthy).count();
        let problems = self.layout.problems.iter().take(ENTRIES_SHOWN).map(|problem| Problem {
            application: problem.application.as_ref().map(ToString::to_string),
            reason: problem.reason.to_string(),
            message: problem.message.clone(),
        });
        WaveGateStatus {
            observed_generation: self.facts.gate.generation,
            conditions,
            wave: self.frontier.map(|wave| self.waves[wave].name.to_string()),
            healthy_waves: Some(format!("{healthy}/{}", self.waves.len())),
            blocked_by,
            own_namespace_only: self.layout.own_namespace_only,
            waves: (0..self.waves.len()).map(|wave| self.wave_status(wave)).collect(),
            problems: problems.collect(),
            rollout: self.rollout.as_ref().map(|rollout| rollout.status()),
            manual_syncs: self.manual_syncs(),
            failed_syncs: self.failed_syncs(),
            handled: self.memory.handled.clone(),
        }
    }

    /// The wave's worst blockers, worst first.
    fn worst_blockers(&self, wave: usize, count: usize) -> Vec<usize> {
        let ranked = self.waves[wave].blockers.iter().enumerate().filter_map(|(position, slot)| {
            let tracker = &self.trackers[*slot];
            Some((tracker.cause?.reason(tracker), position, *slot))
        });
        let mut ranked: Vec<_> = ranked.collect();
        if ranked.len() > count {
            ranked.select_nth_unstable(count);
            ranked.truncate(count);
        }
        ranked.sort_unstable();
        ranked.into_iter().map(|(_, _, slot)| slot).collect()
    }

    fn wave_status(&self, index: usize) -> WaveStatus {
        let (wave, state) = (&self.layout.waves[index], &self.waves[index]);
        // Of each place: how many Applications it has, and how many of them do not pass.
        let mut counts = vec![(0, 0); wave.places.len()];
        wave.slots.iter().for_each(|slot| counts[self.layout.slots[*slot].place].0 += 1);
        let own_blockers =
            state.blockers.iter().map(|slot| &self.layout.slots[*slot]).filter(|it| it.wave == Some(index));
        own_blockers.for_each(|slot| counts[slot.place].1 += 1);

        let places = || wave.places.iter().zip(&counts);
        let ordered = places().filter(|(_, count)| count.1 > 0).chain(places().filter(|(_, count)| count.1 == 0));
        let namespaces = ordered.take(NAMESPACES_SHOWN).map(|(place, (all, blocked))| NamespaceStatus {
            name: clip(&place.namespace, 253),
            cluster: clip(&place.cluster, 253),
            healthy: *blocked == 0,
            applications: *all,
            passing: all - blocked,
        });

        let blockers: Vec<Blocker> =
            self.worst_blockers(index, BLOCKERS_SHOWN).into_iter().filter_map(|slot| self.blocker(slot)).collect();
        let is_blocked = !blockers.is_empty() || state.obstacle.is_some();
        let mut status = WaveStatus {
            name: state.name.to_string(),
            phase: state.phase,
            applications: wave.slots.len() as i64,
            passing: counts.iter().map(|(all, blocked)| all - blocked).sum(),
            reason: is_blocked.then(|| self.describe_wave(index).reason.to_string()),
            message: state.obstacle.as_ref().map(|(_, message)| message.clone()),
            namespaces: namespaces.collect(),
            more_namespaces: wave.places.len().checked_sub(NAMESPACES_SHOWN).filter(|it| *it > 0).map(|it| it as i64),
            blockers,
            approval: self.approval_status(index),
            ..WaveStatus::default()
        };
        state.timeout.store(&mut status);
        state.soak.store(&mut status);
        status
    }

    fn blocker(&self, slot: usize) -> Option<Blocker> {
        let tracker = &self.trackers[slot];
        let cause = tracker.cause?;
        let target = tracker.pin.as_ref().map(|pin| &pin.target).or(tracker.app.target());
        Some(Blocker {
            application: tracker.app.key.to_string(),
            namespace: clip(tracker.app.shape.destination.namespace_or_scope(), 253),
            reason: cause.reason(tracker).to_string(),
            message: self.explain(slot, cause),
            revision: target.map(|target| clip(&target.revision_list(), 400)),
            since: tracker.blocked_since.map(whole_seconds),
        })
    }

    /// Those that hold a target come first, since only this list remembers that.
    fn manual_syncs(&self) -> Vec<ManualSync> {
        let mut slots: Vec<usize> =
            (0..self.trackers.len()).filter(|slot| self.manual_sync_of(*slot).is_some()).collect();
        slots.sort_by_key(|slot| self.trackers[*slot].hold.is_none());
        let entry = |slot: usize| {
            let (tracker, operation) = (&self.trackers[slot], self.manual_sync_of(slot)?);
            let Origin::Manual { user, forced } = &operation.origin else { return None };
            Some(ManualSync {
                application: tracker.app.key.to_string(),
                by: Some(user.to_string()).filter(|user| !user.is_empty()),
                reason: forced.as_ref().map(ToString::to_string),
                at: operation.started_at.map(whole_seconds),
                holds: tracker.hold.map(|target| target.to_string()),
            })
        };
        slots.into_iter().take(ENTRIES_SHOWN).filter_map(entry).collect()
    }

    fn failed_syncs(&self) -> Vec<FailedSync> {
        let placed = self.layout.slots.iter().zip(self.trackers.iter()).filter(|(slot, _)| slot.wave.is_some());
        let failures = placed.filter_map(|(slot, tracker)| Some((slot, tracker.failure.as_ref()?)));
        let entries = failures.take(ENTRIES_SHOWN).map(|(slot, failure)| FailedSync {
            application: slot.key.to_string(),
            message: failure.message.to_string(),
            target: failure.target.to_string(),
            attempt: failure.attempt.to_string(),
            after_history: failure.after_history,
        });
        entries.collect()
    }
}
