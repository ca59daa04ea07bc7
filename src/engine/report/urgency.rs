//! How soon a changed status has to be stored.

use serde::Serialize;

use crate::api::{RolloutPhase, WaveGateStatus};
use crate::model::Digest;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Urgency {
    /// Only people read what changed.
    AtLeisure,
    /// A pipeline may be waiting for it, or a restart would get a clock or a hold wrong without it.
    Now,
    /// It explains the operations that the step starts.
    BeforeActing,
}

/// Enough of a status to tell how another differs from it, so that no gate has to keep a copy.
#[derive(Clone, Copy)]
pub struct Gist {
    whole: Digest,
    grounds: Digest,
    milestones: Digest,
}

impl Urgency {
    /// None if nothing changed.
    pub fn of(stored: Option<Gist>, new: Gist) -> Option<Self> {
        let Some(stored) = stored else { return Some(Self::BeforeActing) };
        if stored.whole == new.whole {
            None
        } else if stored.grounds != new.grounds {
            Some(Self::BeforeActing)
        } else if stored.milestones != new.milestones {
            Some(Self::Now)
        } else {
            Some(Self::AtLeisure)
        }
    }
}

impl Gist {
    pub fn of(status: &WaveGateStatus) -> Self {
        Self { whole: digest(status), grounds: digest(grounds(status)), milestones: digest(milestones(status)) }
    }
}

fn digest(value: impl Serialize) -> Digest {
    Digest::of(serde_json::to_vec(&value))
}

fn grounds(status: &WaveGateStatus) -> impl Serialize + use<'_> {
    let rollout = status.rollout.as_ref();
    (&status.handled, rollout.map(|it| (&it.token, &it.skipped, &it.rollback, it.phase == RolloutPhase::Pruning)))
}

fn milestones(status: &WaveGateStatus) -> impl Serialize + use<'_> {
    let conditions: Vec<_> = status.conditions.iter().map(|condition| &condition.status).collect();
    let waves = status.waves.iter().map(|it| (&it.healthy_since, it.approval.as_ref().map(|approval| &approval.token)));
    (status.observed_generation, conditions, waves.collect::<Vec<_>>(), &status.manual_syncs)
}
