//! One change on its way through the waves.

use std::collections::BTreeSet;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;

use super::pin::Bar;
use super::rollback::Rollback;
use super::tracker::Need;
use super::{Engine, Tick};
use crate::api::{EventReason, RolloutPhase, RolloutStatus};
use crate::model::Digest;

pub struct Rollout {
    pub token: Digest,
    pub started_at: Timestamp,
    pub stage: Stage,
    pub skipped: BTreeSet<String>,
    /// Something has been pruned, which no rollback could bring back in order.
    pub has_pruned: bool,
    pub rollback: Option<Rollback>,
    /// It has gathered again since it failed, and started no sync since.
    pub has_looked_for_fix: bool,

    /// When it last gathered. Every change counts as seen no sooner, so one round of refreshes serves them all.
    pub floor: Tick,
    /// The leftovers to prune, which count as a change above the top wave.
    pub doomed: Bar,
    /// When gathering or pinning last got anywhere. None until the first step after a restart.
    pub progress_at: Option<Timestamp>,
    /// When a sync last started or a wave was first reached.
    pub moved_at: Timestamp,
    pub highest_reached: Option<usize>,
    /// How often in a row a newer change has restarted a wave, and the wave that the last one found stuck.
    pub restarts: u32,
    pub stuck_at: Option<usize>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Stage {
    Gathering,
    /// Some wave awaits the answers that let it be pinned.
    Pinning,
    Releasing,
    /// Rolled back, or rolling back.
    Held,
}

impl Rollout {
    fn new(token: Digest, now: Timestamp) -> Self {
        Self {
            token,
            started_at: now,
            stage: Stage::Gathering,
            skipped: BTreeSet::new(),
            has_pruned: false,
            rollback: None,
            has_looked_for_fix: false,
            floor: 1,
            doomed: Bar::default(),
            progress_at: None,
            moved_at: now,
            highest_reached: None,
            restarts: 0,
            stuck_at: None,
        }
    }

    pub fn restore(status: &RolloutStatus) -> Option<Self> {
        let rollback = status.rollback.clone().map(|record| Rollback::restore(record, status.phase));
        Some(Self {
            stage: if rollback.is_some() { Stage::Held } else { Stage::Gathering },
            skipped: status.skipped.iter().cloned().collect(),
            has_pruned: status.phase == RolloutPhase::Pruning,
            rollback,
            ..Self::new(status.token.parse().ok()?, status.started_at.0)
        })
    }

    pub fn status(&self) -> RolloutStatus {
        RolloutStatus {
            token: self.token.to_string(),
            started_at: MicroTime(self.started_at),
            phase: match &self.rollback {
                Some(rollback) => rollback.phase,
                None if self.has_pruned => RolloutPhase::Pruning,
                None if self.stage == Stage::Releasing => RolloutPhase::Releasing,
                None => RolloutPhase::Gathering,
            },
            skipped: self.skipped.iter().cloned().collect(),
            rollback: self.rollback.as_ref().map(|rollback| rollback.record.clone()),
        }
    }
}

impl Engine<'_> {
    pub(super) fn stage(&self) -> Option<Stage> {
        self.rollout.as_ref().map(|rollout| rollout.stage)
    }

    pub(super) fn is_skipped(&self, wave: usize) -> bool {
        self.rollout.as_ref().is_some_and(|rollout| rollout.skipped.contains(&*self.layout.waves[wave].name))
    }

    pub(super) fn mark_progress(&mut self) {
        self.rollout.iter_mut().for_each(|rollout| rollout.progress_at = Some(self.facts.now));
    }

    pub(super) fn begin_rollout(&mut self) {
        match self.stage() {
            Some(Stage::Held) => {}
            // Whatever was pinned will be old news by the time the gate resumes.
            Some(_) if self.suspensions.whole.is_some() => self.gather_anew(),
            None if self.suspensions.whole.is_some() => {}
            None => {
                let Some(first) = self.trackers.iter().find(|it| it.need == Need::Sync || it.needs_prune) else {
                    return;
                };
                let key = first.app.key.clone();
                self.start_afresh();
                let message = format!("a rollout began, as Application {key} has a change");
                self.note(EventReason::RolloutStarted, None, message).application = Some(key);
            }
            Some(_) => self.replace_if_repaired(),
        }
    }

    /// Starts a rollout that owes nothing to the one before: no approval, skip, clock or rollback carries over.
    pub(super) fn start_afresh(&mut self) {
        let uid = self.facts.gate.uid.as_deref().unwrap_or_default();
        let token = Digest::of([uid, &self.facts.now.to_string(), &self.memory.tick.to_string()]);
        let restarts = self.rollout.as_ref().map_or(0, |replaced| replaced.restarts);
        self.end_rollout();
        *self.rollout = Some(Rollout { restarts, ..Rollout::new(token, self.facts.now) });
        self.gather_anew();
    }

    pub(super) fn end_rollout(&mut self) {
        *self.rollout = None;
        self.drop_pins();
        self.waves.iter_mut().for_each(|wave| wave.forget_rollout());
    }

    /// Lets the rollout take up the present state of Git in place of what it had pinned.
    pub(super) fn gather_anew(&mut self) {
        self.drop_pins();
        self.trackers.iter_mut().for_each(|tracker| tracker.refreshes.forgive());
        let Some(rollout) = self.rollout else { return };
        (rollout.stage, rollout.floor, rollout.doomed) = (Stage::Gathering, self.memory.tick, Bar::default());
        (rollout.progress_at, rollout.moved_at, rollout.highest_reached) = (None, self.facts.now, None);
    }

    pub(super) fn drop_pins(&mut self) {
        for tracker in self.trackers.iter_mut() {
            (tracker.pin, tracker.unconfirmed, tracker.doomed, tracker.was_unpinnable) = (None, None, None, false);
        }
    }
}
