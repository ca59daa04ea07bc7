//! How soon a changed status has to be stored.

use crate::api::{RolloutPhase, WaveGateStatus};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Urgency {
    /// Only people read what changed.
    AtLeisure,
    /// A pipeline may be waiting for it, or a restart would get a clock or a hold wrong without it.
    Now,
    /// It explains the operations that the step starts.
    BeforeActing,
}

impl Urgency {
    /// None if nothing changed.
    pub fn of(stored: Option<&WaveGateStatus>, new: &WaveGateStatus) -> Option<Self> {
        let Some(stored) = stored else { return Some(Self::BeforeActing) };
        if stored == new {
            None
        } else if grounds(stored) != grounds(new) {
            Some(Self::BeforeActing)
        } else if milestones(stored) != milestones(new) {
            Some(Self::Now)
        } else {
            Some(Self::AtLeisure)
        }
    }
}

fn grounds(status: &WaveGateStatus) -> impl PartialEq + use<'_> {
    let rollout = status.rollout.as_ref();
    (&status.handled, rollout.map(|it| (&it.token, &it.skipped, &it.rollback, it.phase == RolloutPhase::Pruning)))
}

fn milestones(status: &WaveGateStatus) -> impl PartialEq + use<'_> {
    let conditions: Vec<_> = status.conditions.iter().map(|condition| &condition.status).collect();
    let waves = status.waves.iter().map(|it| (&it.healthy_since, it.approval.as_ref().map(|approval| &approval.token)));
    (status.observed_generation, conditions, waves.collect::<Vec<_>>(), &status.manual_syncs)
}
