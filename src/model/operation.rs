//! A sync, whoever started it.

use jiff::Timestamp;

use super::{Digest, Text};

#[derive(Clone, Debug, PartialEq)]
pub struct Operation {
    pub origin: Origin,
    pub state: OperationState,
    /// As in [`Target::content`](super::Target::content). Unknown while the operation has not resolved a revision.
    pub content: Option<Digest>,
    /// It names its resources, so it runs no hooks and enters no history.
    pub partial: bool,
    pub prunes: bool,
    pub skips_hooks: bool,
    pub dry_run: bool,
    pub message: Text,
    pub started_at: Option<Timestamp>,
    pub finished_at: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Origin {
    Ours(Stamp),
    Automated,
    /// `forced` holds the reason given to `kubectl wavegate force`.
    Manual {
        user: Text,
        forced: Option<Text>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum OperationState {
    /// Set, and not yet taken up by Argo CD.
    Queued,
    Running,
    AwaitingHook,
    AwaitingPruneConfirmation,
    Retrying,
    Terminating,
    Succeeded,
    Failed,
}

/// What WaveGate writes into its operations, to know them again after a restart.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stamp {
    pub purpose: Purpose,
    pub target: Digest,
    /// Changes with each retry request.
    pub attempt: Digest,
    /// The rollout that last changed the Application.
    pub rollout: Option<Digest>,
    /// The history entry from before that rollout.
    pub previous: Option<i64>,
    /// What a prune set out to remove.
    pub leftovers: Option<Digest>,
    /// The Application was rolled back, and had not been brought back to Git since.
    pub follows_rollback: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Purpose {
    Sync,
    Heal,
    Prune,
    Rollback,
}

impl Purpose {
    pub const ALL: [Self; 4] = [Self::Sync, Self::Heal, Self::Prune, Self::Rollback];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Sync => "sync",
            Self::Heal => "heal",
            Self::Prune => "prune",
            Self::Rollback => "rollback",
        }
    }
}

impl Operation {
    pub fn is_active(&self) -> bool {
        !matches!(self.state, OperationState::Succeeded | OperationState::Failed)
    }

    pub fn stamp(&self) -> Option<&Stamp> {
        match &self.origin {
            Origin::Ours(stamp) => Some(stamp),
            _ => None,
        }
    }
}
