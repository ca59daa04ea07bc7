//! What a rollout does to one Application.

use jiff::Timestamp;

use crate::api::TaskState;
use crate::model::{App, Digest, Target, Text};

#[derive(Clone)]
pub struct Task {
    /// The WaveRollout that holds it, counted from 1. It never moves, so that no crash can lose it between two.
    pub part: u16,
    pub uid: Digest,
    pub state: TaskState,
    /// Its newest target, and since when it has had that.
    pub target: Digest,
    pub revision: Text,
    pub since: Timestamp,
    /// The history entry from before the rollout's first sync of it. Newer targets leave this alone.
    pub baseline: Option<i64>,
    /// The target of the rollout's last sync that reached it.
    pub released: Option<Digest>,
    /// The sources and revisions of the last sync that was started, and the newest history entry that is accounted
    /// for. A later entry with other content is someone else's.
    pub content: Option<Digest>,
    pub last_history: Option<i64>,
    pub started_at: Option<Timestamp>,
    pub finished_at: Option<Timestamp>,
}

/// Why a rollback has nothing to return an Application to.
#[derive(Clone, Copy, PartialEq)]
pub enum NoWayBack {
    FirstInstall,
    HistoryLimit,
    Deleting,
}

impl NoWayBack {
    pub fn describe(self) -> &'static str {
        match self {
            Self::FirstInstall => "is a first install, and has nothing to return to",
            Self::HistoryLimit => "has nothing to return to, as its revisionHistoryLimit has dropped that entry",
            Self::Deleting => "is being deleted",
        }
    }
}

impl Task {
    pub fn new(app: &App, part: u16, now: Timestamp) -> Self {
        let newest = app.history.as_ref().map(|history| history.newest_id);
        Self {
            part,
            uid: app.uid,
            state: TaskState::Unchanged,
            target: Digest::default(),
            revision: Text::default(),
            since: now,
            baseline: newest,
            released: None,
            content: None,
            last_history: newest,
            started_at: None,
            finished_at: None,
        }
    }

    /// Returns whether that is a new target.
    pub fn aim_at(&mut self, target: &Target, now: Timestamp) -> bool {
        let is_new = self.target != target.digest;
        if is_new {
            (self.target, self.since) = (target.digest, now);
            self.revision = match &target.revisions[..] {
                [only] => only.value.clone(),
                _ => target.revision_list().into(),
            };
        }
        is_new
    }

    /// The rollout has changed it, or may have, and has not returned it.
    pub fn is_out(&self) -> bool {
        (self.released.is_some() || self.state == TaskState::Starting) && self.state != TaskState::Returned
    }

    /// It is only there to remember a failure or a hold.
    pub fn is_bystander(&self) -> bool {
        self.state == TaskState::Unchanged
    }

    pub fn way_back(&self, app: &App) -> Result<i64, NoWayBack> {
        let is_kept = |id: &i64| app.history.as_ref().is_some_and(|history| history.oldest_id <= *id);
        match self.baseline {
            _ if app.deleting => Err(NoWayBack::Deleting),
            Some(id) if is_kept(&id) => Ok(id),
            // With a limit of 0 there never is an entry.
            None if app.history.is_some() || !app.keeps_no_way_back => Err(NoWayBack::FirstInstall),
            _ => Err(NoWayBack::HistoryLimit),
        }
    }
}
