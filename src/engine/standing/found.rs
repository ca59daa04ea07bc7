//! Where each Application and batch stands in one step.

use jiff::Timestamp;

use super::check_hold::CheckHold;
use super::deletion_wait::DeletionWait;
use crate::api::Reason;
use crate::engine::graph::{AppId, BatchId, PerApp, PerBatch, PerWave, WaveId};
use crate::engine::wait::Wait;
use crate::model::Digest;

pub struct Standing {
    /// Why each Application does not pass.
    pub waits: PerApp<Option<Wait>>,
    pub batches: PerBatch<BatchStanding>,
    /// For each wave, the token of the changes that wait for an approval.
    pub awaited_approvals: PerWave<Option<Digest>>,
    /// The members that count under `maxFailures`, and those of them that their waves do without. Both are sorted.
    pub missing: Vec<AppId>,
    pub tolerated: Vec<AppId>,
    /// The members that are next to be pruned, or to be returned.
    pub to_prune: Vec<AppId>,
    pub to_return: Vec<AppId>,
    /// A parent that has more specs of the rollout's commit to deliver.
    pub awaited_parent: Option<AppId>,
    /// The members that are being deleted in order, and the waves whose awaited approval is for those.
    pub deletions: Vec<(AppId, DeletionWait)>,
    pub deletions_to_approve: Vec<WaveId>,
}

#[derive(Default)]
pub struct BatchStanding {
    /// A batch that it depends on, whose turn it is, and that does not pass.
    pub held_by: Option<BatchId>,
    pub is_skipped: bool,
    /// A rollback holds it.
    pub is_held: bool,
    /// It has a change that has not settled.
    pub has_work: bool,
    /// Such a change, or a prune, cannot settle before it passes.
    pub is_awaited: bool,
    /// The Applications that keep it from passing, and what else does.
    pub blockers: Vec<AppId>,
    pub obstacle: Option<Obstacle>,
    /// It is one member of a split wave, which does without it.
    pub is_tolerated: bool,
    /// It is tolerated, and yet holds something that names it.
    pub holds_others: bool,
    /// It waits only for people, the calendar or another branch.
    pub is_idle: bool,
    /// Its timeout has run out, though a fix may be on its way.
    pub is_overdue: bool,
    /// It has run out of time with no fix on its way.
    pub has_timed_out: bool,
    pub has_failed_sync: bool,
    /// Its soak has not ended after its own length and the timeout.
    pub is_soak_overdue: bool,
    /// Its wave's checks are running, or have failed, and all below the wave passes.
    pub is_under_trial: bool,
}

/// What keeps a batch from passing, other than one of its Applications.
#[derive(Clone, PartialEq)]
pub enum Obstacle {
    Malformed,
    Missing,
    Requirement(String),
    /// Of leftovers alone.
    Approval,
    Check(Box<CheckHold>),
    Soak {
        until: Timestamp,
        /// It has given way so often that a newer change has to wait for its end.
        runs_out: bool,
    },
}

impl BatchStanding {
    /// It is its turn: all that it depends on passes.
    pub fn is_open(&self) -> bool {
        self.held_by.is_none() && !self.is_skipped
    }

    /// But for its soak, and for samples that have yet to be taken.
    pub fn is_healthy(&self) -> bool {
        let only_samples = self.check().is_some_and(|hold| hold.is_under_way() && !hold.awaits_job);
        self.blockers.is_empty() && (only_samples || matches!(self.obstacle, None | Some(Obstacle::Soak { .. })))
    }

    pub fn check(&self) -> Option<&CheckHold> {
        if let Some(Obstacle::Check(hold)) = &self.obstacle { Some(hold) } else { None }
    }

    pub fn has_failed_check(&self) -> bool {
        self.check().is_some_and(|hold| hold.reason() == Reason::CheckFailed)
    }

    /// It is Healthy, and is being watched by its soak or its checks. Says whether a newer change has to wait for that.
    pub fn watch(&self) -> Option<bool> {
        match &self.obstacle {
            Some(Obstacle::Soak { runs_out, .. }) => Some(*runs_out),
            _ => self.check().filter(|hold| hold.is_under_way()).map(|hold| hold.runs_out),
        }
    }

    pub fn passes(&self) -> bool {
        self.blockers.is_empty() && self.obstacle.is_none()
    }

    /// It is its turn, and it does not pass.
    pub fn is_blocked(&self) -> bool {
        self.is_open() && !self.passes() && !self.is_tolerated
    }

    pub fn has_failed(&self) -> bool {
        (self.has_timed_out || self.has_failed_sync || self.has_failed_check()) && !self.is_tolerated
    }
}

impl Standing {
    /// Each comes after those that it depends on.
    pub fn blocked(&self) -> impl Iterator<Item = BatchId> + Clone {
        self.batches.iter_enumerated().filter(|(_, batch)| batch.is_blocked()).map(|(id, _)| id)
    }

    pub fn is_tolerated(&self, app: AppId) -> bool {
        self.tolerated.binary_search(&app).is_ok()
    }
}
