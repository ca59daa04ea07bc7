//! Why an Application does not pass. Waiting is a value, and carries its cause.

use super::tracker::Tracker;
use super::windows::Closed;
use crate::api::Reason;
use crate::model::{Health, OperationState};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cause {
    Unreadable,
    Deleting,
    Error,
    Failed,
    Operating,
    Unsettled,
    NotCompared,
    ManualHold,
    WouldEmpty,
    Drifted,
    Unhealthy,
    /// An observed Application has a change.
    OutOfSync,
    /// A member has a change, and nothing more particular than its turn keeps it back.
    Turn,
    Held(Reason),
    Suspended,
    Approval,
    Window(Closed),
    Slot,
    WriteRefused,
    /// A refresh has yet to show that it is as new as the changes above it.
    Confirming,
    /// The slot of an owner, and what is awaited of it.
    Owner(usize, OwnerWait),
    /// The slot of the object whose ApplicationSet cannot be found.
    LostSet(usize),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum OwnerWait {
    Refresh,
    Repair,
    Delivery,
    Creation,
    Successor,
}

impl OwnerWait {
    pub fn of_unconfirmed(owner: &Tracker) -> Self {
        if owner.app.has_error() { Self::Repair } else { Self::Refresh }
    }
}

impl Cause {
    pub fn reason(self, tracker: &Tracker) -> Reason {
        match self {
            Self::Unreadable => Reason::Unreadable,
            Self::Deleting => Reason::Deleting,
            Self::Error => Reason::ComparisonError,
            Self::Failed => Reason::SyncFailed,
            Self::Operating => match tracker.app.active_operation().map(|operation| operation.state) {
                Some(OperationState::Retrying) => Reason::Retrying,
                Some(OperationState::AwaitingPruneConfirmation) => Reason::AwaitingPruneConfirmation,
                _ => Reason::Syncing,
            },
            Self::Unsettled => Reason::Syncing,
            Self::NotCompared => Reason::NotCompared,
            Self::ManualHold => Reason::ManualSync,
            Self::WouldEmpty => Reason::WouldEmpty,
            Self::Drifted => Reason::Drifted,
            Self::Unhealthy => match tracker.app.health {
                Health::Degraded => Reason::Degraded,
                Health::Suspended => Reason::HealthSuspended,
                Health::Missing => Reason::Missing,
                Health::Unknown => Reason::HealthUnknown,
                Health::Progressing | Health::Healthy => Reason::Progressing,
            },
            Self::OutOfSync => Reason::OutOfSync,
            Self::Turn => Reason::AwaitingTurn,
            Self::Held(reason) => reason,
            Self::Suspended => Reason::Suspended,
            Self::Approval => Reason::AwaitingApproval,
            Self::Window(_) => Reason::WindowClosed,
            Self::Slot => Reason::AwaitingSlot,
            Self::WriteRefused => Reason::WriteRefused,
            Self::Confirming => Reason::Confirming,
            Self::Owner(..) | Self::LostSet(_) => Reason::AwaitingOwner,
        }
    }

    /// A wait for people or the calendar, which no timeout counts.
    pub fn is_idle(self) -> bool {
        matches!(self, Self::Approval | Self::Window(_) | Self::Suspended)
    }

    /// A parent's sync and health may be waiting for its descendants, so those must not wait for them.
    pub fn spares_descendants(self) -> bool {
        matches!(self, Self::Operating | Self::Unsettled | Self::Failed | Self::Drifted | Self::Unhealthy)
    }
}
