//! Where each Application and wave stands in one step.

use jiff::Timestamp;

use crate::engine::graph::{AppId, PerApp, PerWave, WaveId};
use crate::engine::wait::Wait;
use crate::model::Digest;

pub struct Standing {
    /// Why each Application does not pass.
    pub waits: PerApp<Option<Wait>>,
    pub waves: PerWave<WaveStanding>,
    /// The members that are next to be pruned, or to be returned.
    pub to_prune: Vec<AppId>,
    pub to_return: Vec<AppId>,
    /// A parent that has more specs of the rollout's commit to deliver.
    pub awaited_parent: Option<AppId>,
}

#[derive(Default)]
pub struct WaveStanding {
    /// The lowest wave that it depends on and that does not pass.
    pub held_by: Option<WaveId>,
    pub is_skipped: bool,
    /// The rollout cannot end before it passes.
    pub is_awaited: bool,
    /// The Applications that keep it from passing, and what else does.
    pub blockers: Vec<AppId>,
    pub obstacle: Option<Obstacle>,
    /// The token of the changes that wait for an approval.
    pub awaited_approval: Option<Digest>,
    /// It waits only for people or the calendar.
    pub is_idle: bool,
    /// Its timeout has run out, though a fix may be on its way.
    pub is_overdue: bool,
    /// It has run out of time with no fix on its way.
    pub has_timed_out: bool,
    pub has_failed_sync: bool,
}

/// What keeps a wave from passing, other than one of its Applications.
#[derive(Clone, PartialEq)]
pub enum Obstacle {
    Malformed,
    Missing,
    Requirement(String),
    /// Of leftovers alone.
    Approval,
    Soak {
        until: Timestamp,
        /// It has given way so often that a newer change has to wait for its end.
        runs_out: bool,
    },
}

impl WaveStanding {
    /// It is its turn: all that it depends on passes.
    pub fn is_open(&self) -> bool {
        self.held_by.is_none() && !self.is_skipped
    }

    /// But for its soak.
    pub fn is_healthy(&self) -> bool {
        self.blockers.is_empty() && matches!(self.obstacle, None | Some(Obstacle::Soak { .. }))
    }

    pub fn passes(&self) -> bool {
        self.blockers.is_empty() && self.obstacle.is_none()
    }

    pub fn has_failed(&self) -> bool {
        self.has_timed_out || self.has_failed_sync
    }
}

impl Standing {
    /// The waves whose turn it is and that do not pass, lowest first.
    pub fn blocked(&self) -> impl Iterator<Item = WaveId> + Clone {
        self.waves.iter_enumerated().filter(|(_, wave)| wave.is_open() && !wave.passes()).map(|(id, _)| id)
    }
}
