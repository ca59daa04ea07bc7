//! Why an Application does not pass, or its task cannot start. Every wait is a value that carries its cause.

use super::graph::AppId;
use super::windows::Closed;
use crate::api::Reason;
use crate::model::{App, Health, OperationState};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Wait {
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
    /// It has drifted, and so has this dependency, which is healed first.
    Repair(AppId),
    Unhealthy,
    /// An observed Application has a change.
    OutOfSync,
    /// A member has a change, and nothing more particular than its turn keeps it back.
    Turn,
    /// This dependency has a newer change, which lets the older tasks of another branch go first.
    Deferred(AppId),
    /// This member of a lower wave has the same cluster, and has yet to catch up since that was out of reach.
    CatchingUp(AppId),
    /// A member's leftovers are next to be pruned.
    Prune,
    Held(Reason),
    Suspended,
    Approval,
    Window(Closed),
    Slot,
    WriteRefused,
    /// A refresh has yet to show that it is as new as it has to be.
    Confirming,
    Owner(AppId, OwnerWait),
    /// The ApplicationSet of this one cannot be found.
    LostSet(AppId),
}

/// What is awaited of an owner.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum OwnerWait {
    Refresh,
    Repair,
    Delivery,
    Creation,
    Successor,
}

impl OwnerWait {
    pub fn of_unconfirmed(owner: &App) -> Self {
        if owner.has_error() { Self::Repair } else { Self::Refresh }
    }
}

impl Wait {
    pub fn reason(self, app: &App) -> Reason {
        match self {
            Self::Unreadable => Reason::Unreadable,
            Self::Deleting => Reason::Deleting,
            Self::Error => Reason::ComparisonError,
            Self::Failed => Reason::SyncFailed,
            Self::Operating => match app.active_operation().map(|operation| operation.state) {
                Some(OperationState::Retrying) => Reason::Retrying,
                Some(OperationState::AwaitingPruneConfirmation) => Reason::AwaitingPruneConfirmation,
                _ => Reason::Syncing,
            },
            Self::Unsettled => Reason::Syncing,
            Self::NotCompared => Reason::NotCompared,
            Self::ManualHold => Reason::ManualSync,
            Self::WouldEmpty => Reason::WouldEmpty,
            Self::Drifted | Self::Repair(_) => Reason::Drifted,
            Self::Unhealthy => match app.health {
                Health::Degraded => Reason::Degraded,
                Health::Suspended => Reason::HealthSuspended,
                Health::Missing => Reason::Missing,
                Health::Unknown => Reason::HealthUnknown,
                Health::Progressing | Health::Healthy => Reason::Progressing,
            },
            Self::OutOfSync => Reason::OutOfSync,
            Self::Turn | Self::Deferred(_) | Self::CatchingUp(_) => Reason::AwaitingTurn,
            Self::Prune => Reason::Pruning,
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

    /// A wait for people, the calendar or another branch, which no timeout counts.
    pub fn is_idle(self) -> bool {
        matches!(self, Self::Approval | Self::Window(_) | Self::Suspended | Self::Deferred(_))
    }

    /// A parent's sync and health may be waiting for its descendants, so those must not wait for them.
    pub fn spares_descendants(self) -> bool {
        matches!(self, Self::Operating | Self::Unsettled | Self::Failed | Self::Drifted | Self::Unhealthy)
    }
}
