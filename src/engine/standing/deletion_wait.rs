//! What keeps a member that is being deleted from going.

use crate::api::Reason;
use crate::engine::graph::{AppId, BatchId};
use crate::engine::wait::Wait;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DeletionWait {
    /// Its turn has come.
    Nothing,
    /// It is confirmed, or was never held.
    UnderWay,
    /// More deletions may be about to arrive.
    Quiet,
    /// This member is leaving too, and one of the two is in no wave. Or it is itself in none.
    Unplaced(AppId),
    InUse(AppId),
    Wanted,
    Suspended,
    Approval,
    /// This one depends on it, and has yet to go.
    Dependent(AppId),
    /// This parent waits for the deletion, and the deletion for the parent.
    Deadlock(AppId),
    /// This one is not known to have heard of the removal, or its owner has a child to create.
    Unproven(AppId, Wait),
    /// This one lists one of its resources, or may.
    Shared(AppId),
    /// Under `AfterAllWaves`, this batch does not pass.
    Batch(BatchId),
    WriteRefused,
}

impl DeletionWait {
    pub fn reason(self) -> Reason {
        match self {
            Self::Nothing | Self::UnderWay => Reason::Deleting,
            Self::Unplaced(_) => Reason::NoWave,
            Self::InUse(_) => Reason::InUse,
            Self::Wanted => Reason::StillWanted,
            Self::Deadlock(_) => Reason::DeletionDeadlock,
            Self::Suspended => Reason::Suspended,
            Self::Approval => Reason::AwaitingApproval,
            Self::WriteRefused => Reason::WriteRefused,
            Self::Quiet | Self::Dependent(_) | Self::Unproven(..) | Self::Shared(_) | Self::Batch(_) => {
                Reason::DeletionHeld
            }
        }
    }

    /// Only an edit or a `force` ends it.
    pub fn stalls(self) -> bool {
        matches!(self, Self::Unplaced(_) | Self::InUse(_) | Self::Wanted | Self::Deadlock(_))
    }

    pub fn awaited(self) -> Option<AppId> {
        match self {
            Self::InUse(app) | Self::Dependent(app) | Self::Shared(app) | Self::Deadlock(app) => Some(app),
            _ => None,
        }
    }
}
