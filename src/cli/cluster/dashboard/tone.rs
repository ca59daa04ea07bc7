//! The five states that the pages tell apart. Each has a sign and a name besides its colour.

use serde::Deserialize;

use crate::api::{CheckPhase, Reason, RecordPhase, TaskState, WavePhase};
use crate::cli::cluster::snapshot::{self, GateState};

/// Worst first.
#[derive(Deserialize, Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[serde(rename_all = "lowercase")]
pub enum Tone {
    Broken,
    /// By a person, or for one.
    Held,
    Moving,
    Waiting,
    Healthy,
}

impl Tone {
    pub const ALL: [Self; 5] = [Self::Broken, Self::Held, Self::Moving, Self::Waiting, Self::Healthy];

    /// Also its class in the style sheet, and its value in an address.
    pub fn name(self) -> &'static str {
        match self {
            Self::Broken => "broken",
            Self::Held => "held",
            Self::Moving => "moving",
            Self::Waiting => "waiting",
            Self::Healthy => "healthy",
        }
    }

    pub fn sign(self) -> &'static str {
        match self {
            Self::Broken => "✕",
            Self::Held => "◆",
            Self::Moving => "►",
            Self::Waiting => "○",
            Self::Healthy => "✓",
        }
    }

    pub fn of_gate(state: GateState) -> Self {
        match state {
            GateState::Stalled => Self::Broken,
            GateState::Unknown | GateState::AwaitingApproval | GateState::Suspended => Self::Held,
            GateState::Progressing => Self::Moving,
            GateState::Ready => Self::Healthy,
        }
    }

    pub fn of_wave(phase: WavePhase) -> Self {
        match phase {
            WavePhase::Failed => Self::Broken,
            WavePhase::AwaitingApproval => Self::Held,
            WavePhase::Syncing | WavePhase::Soaking => Self::Moving,
            WavePhase::Waiting => Self::Waiting,
            WavePhase::Healthy => Self::Healthy,
        }
    }

    pub fn of_reason(word: &str) -> Self {
        use Reason::*;
        match snapshot::reason(word) {
            Some(Retrying | Progressing | Syncing | Soaking | Checking | Pruning | RollingBack | Deleting) => {
                Self::Moving
            }
            Some(AwaitingApproval | AwaitingPruneConfirmation | Suspended | HealthSuspended) => Self::Held,
            Some(ManualSync | WindowClosed | CheckUnanswered) => Self::Held,
            Some(reason) if reason <= Degraded || reason == NoApplication => Self::Broken,
            _ => Self::Waiting,
        }
    }

    /// A gate stalls and a wave fails only once that is for good, and a Degraded Application needs a look before then.
    pub fn or_broken(self, reason: Option<&str>) -> Self {
        if self != Self::Healthy && reason.map(Self::of_reason) == Some(Self::Broken) { Self::Broken } else { self }
    }

    pub fn of_rollout(phase: RecordPhase) -> Self {
        match phase {
            RecordPhase::RollingBack | RecordPhase::RolledBack | RecordPhase::RollbackFailed => Self::Broken,
            RecordPhase::Replaced => Self::Held,
            RecordPhase::Releasing | RecordPhase::Pruning => Self::Moving,
            RecordPhase::Succeeded => Self::Healthy,
        }
    }

    pub fn of_check(phase: CheckPhase) -> Self {
        match phase {
            CheckPhase::Failed | CheckPhase::Invalid => Self::Broken,
            CheckPhase::Unanswered | CheckPhase::Skipped => Self::Held,
            CheckPhase::Running => Self::Moving,
            CheckPhase::Waiting => Self::Waiting,
            CheckPhase::Passed => Self::Healthy,
        }
    }

    pub fn of_task(state: TaskState) -> Self {
        match state {
            TaskState::Failed | TaskState::NotReturned | TaskState::ReturnFailed => Self::Broken,
            TaskState::SyncedByHand | TaskState::Returned => Self::Held,
            TaskState::Starting | TaskState::Syncing | TaskState::Returning => Self::Moving,
            TaskState::Waiting => Self::Waiting,
            TaskState::Synced | TaskState::Pruned | TaskState::Unchanged => Self::Healthy,
        }
    }
}
