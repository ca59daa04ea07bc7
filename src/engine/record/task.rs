//! What a rollout does to one Application.

use jiff::Timestamp;

use crate::api::TaskState;
use crate::engine::graph::AppId;
use crate::engine::view::View;
use crate::model::{App, Digest, Target, Text};

#[derive(Clone)]
pub struct Task {
    /// The number of its rollout, and the WaveRollout of that which holds it, counted from 1. Within a rollout it never
    /// moves, so that no crash can lose it between two.
    pub rollout: i64,
    pub part: u16,
    pub uid: Digest,
    pub state: TaskState,
    /// Its rollout is done with it.
    pub is_settled: bool,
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
    /// When its first sync started, and its last operation.
    pub out_since: Option<Timestamp>,
    pub started_at: Option<Timestamp>,
    pub finished_at: Option<Timestamp>,
}

/// Why a rollback has nothing to return an Application to.
#[derive(Clone, Copy, PartialEq)]
pub enum NoWayBack {
    FirstInstall,
    HistoryLimit,
    Deleting,
    OutOfReach,
}

impl NoWayBack {
    pub fn describe(self) -> &'static str {
        match self {
            Self::FirstInstall => "is a first install, and has nothing to return to",
            Self::HistoryLimit => "has nothing to return to, as its revisionHistoryLimit has dropped that entry",
            Self::Deleting => "is being deleted",
            Self::OutOfReach => "cannot be reached",
        }
    }
}

impl Task {
    pub fn new(app: &App, rollout: i64, part: u16, now: Timestamp) -> Self {
        let newest = app.history.as_ref().map(|history| history.newest_id);
        Self {
            rollout,
            part,
            uid: app.uid,
            state: TaskState::Unchanged,
            is_settled: false,
            target: Digest::default(),
            revision: Text::default(),
            since: now,
            baseline: newest,
            released: None,
            content: None,
            last_history: newest,
            out_since: None,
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

    pub fn is_live(&self) -> bool {
        !self.is_settled && !self.is_bystander()
    }

    /// Why it failed, or was not returned.
    pub fn message(&self, view: &View<'_>, app: AppId) -> Option<Text> {
        let stranded = || self.way_back(view, app).err().filter(|_| self.state == TaskState::NotReturned);
        let failure = view.of(app).marks().failure.as_ref().map(|failure| failure.message.clone());
        failure.or_else(|| Some(format!("it {}", stranded()?.describe()).into()))
    }

    pub fn way_back(&self, view: &View<'_>, id: AppId) -> Result<i64, NoWayBack> {
        let app = view.app(id);
        let is_kept = |id: &i64| app.history.as_ref().is_some_and(|history| history.oldest_id <= *id);
        match self.baseline {
            _ if app.is_deleting() => Err(NoWayBack::Deleting),
            // A return that cannot end would keep all the others from theirs.
            _ if view.graph.may_be_tolerated(id) && view.of(id).is_out_of_reach() => Err(NoWayBack::OutOfReach),
            Some(id) if is_kept(&id) => Ok(id),
            // With a limit of 0 there never is an entry.
            None if app.history.is_some() || !app.keeps_no_way_back => Err(NoWayBack::FirstInstall),
            _ => Err(NoWayBack::HistoryLimit),
        }
    }
}
