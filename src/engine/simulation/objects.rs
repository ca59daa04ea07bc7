//! The model's Applications and ApplicationSets, and what they deploy.

use std::collections::VecDeque;

use super::clock::{Millis, SECOND};
use super::git::{Content, Seq, Source};
use crate::model::{ChildState, Health, OperationState, Origin, Purpose};

#[derive(Clone, Debug, PartialEq)]
pub struct Status {
    pub source: Source,
    pub has_error: bool,
    /// That error is a cluster out of reach.
    pub is_cut_off: bool,
    /// How many resources differ.
    pub differing: usize,
    pub has_leftover: bool,
    pub health: Health,
    pub health_since: Millis,
    pub children: Vec<(usize, ChildState)>,
    pub compared_at: Millis,
}

/// An operation. A person's selective sync has the purpose `Heal`, since it does the same.
#[derive(Clone, Debug)]
pub struct Sync {
    pub origin: Origin,
    pub purpose: Purpose,
    pub source: Source,
    pub prunes: bool,
    pub is_dry_run: bool,
    pub state: OperationState,
    pub has_applied: bool,
    /// Its last try found the cluster out of reach.
    pub is_cut_off: bool,
    pub started_at: Option<Millis>,
    pub finished_at: Option<Millis>,
    pub next_at: Option<Millis>,
}

impl Sync {
    pub fn new(origin: Origin, purpose: Purpose, source: Source, prunes: bool) -> Self {
        Self {
            origin,
            purpose,
            source,
            prunes,
            is_dry_run: false,
            state: OperationState::Queued,
            has_applied: false,
            is_cut_off: false,
            started_at: None,
            finished_at: None,
            next_at: None,
        }
    }

    pub fn is_ours(&self) -> bool {
        matches!(self.origin, Origin::Ours(_))
    }

    pub fn is_manual(&self) -> bool {
        matches!(self.origin, Origin::Manual { .. })
    }
}

/// An entry of `status.history`.
#[derive(Clone, Copy)]
pub struct Deployment {
    pub id: i64,
    pub source: Source,
    pub at: Millis,
}

/// An Application or ApplicationSet in the API server.
#[derive(Clone, Default)]
pub struct Stored {
    pub uid: u64,
    pub version: u64,
    pub spec: Seq,
    pub refresh_asked: bool,
    /// It is being deleted, and will be gone then.
    pub gone_at: Option<Millis>,
    pub deleted_at: Millis,
    /// It has the resource that another Application lists first when it has a change.
    pub shares_a_resource: bool,
    pub status: Option<Status>,
    pub sync: Option<Sync>,
    pub history: VecDeque<Deployment>,
}

impl Stored {
    pub fn is_syncing(&self) -> bool {
        self.sync.as_ref().is_some_and(|sync| sync.finished_at.is_none())
    }

    pub fn health(&self) -> Health {
        self.status.as_ref().map_or(Health::Unknown, |status| status.health)
    }

    /// Its status, if that is about its spec and has no error.
    pub fn sound_status(&self) -> Option<&Status> {
        self.status.as_ref().filter(|status| status.source.spec == self.spec && !status.has_error)
    }

    pub fn add_to_history(&mut self, source: Source, at: Millis, limit: usize) {
        let id = self.history.back().map_or(0, |last| last.id + 1);
        self.history.push_back(Deployment { id, source, at });
        self.history.drain(..self.history.len().saturating_sub(limit));
    }
}

/// Being ready for `up` and unready for `down`, by turns.
#[derive(Clone, Copy, Debug)]
pub struct Flapping {
    pub from: Millis,
    pub until: Millis,
    pub up: Millis,
    pub down: Millis,
}

impl Flapping {
    pub fn for_ever(from: Millis) -> Self {
        Self { from, until: Millis::MAX, up: 12 * SECOND, down: 3 * SECOND }
    }

    fn is_down(&self, now: Millis) -> bool {
        (self.from..self.until).contains(&now) && (now - self.from) % (self.up + self.down) >= self.up
    }

    fn next_turn(&self, now: Millis) -> Millis {
        let into = now.saturating_sub(self.from) % (self.up + self.down);
        let round = now.max(self.from) - into;
        (round + self.up + if into < self.up { 0 } else { self.down }).min(self.until)
    }
}

/// What an Application has deployed.
#[derive(Clone, Debug, Default)]
pub struct Workload {
    pub content: Option<Content>,
    pub ready_at: Option<Millis>,
    pub dip: Option<(Millis, Millis)>,
    pub flapping: Option<Flapping>,
    /// Its cluster is out of reach until then. Argo CD may go on comparing with what it has cached.
    pub cut_off_until: Millis,
    pub is_cached: bool,
    pub has_drifted: bool,
    /// While it is not ready, that is a pause.
    pub pauses: bool,
    pub has_extra: bool,
    /// How long its resources take to go.
    pub lingers: Millis,
    /// The hook of a sync of ours has yet to succeed.
    pub is_unfinished: bool,
}

impl Workload {
    pub fn is_ready(&self, now: Millis) -> bool {
        self.ready_at.is_some_and(|at| at <= now)
            && self.dip.is_none_or(|(_, end)| end <= now)
            && !self.flapping.is_some_and(|flapping| flapping.is_down(now))
    }

    /// When its readiness may next change by itself.
    pub fn next_turn(&self, now: Millis) -> Option<Millis> {
        let turns = [self.ready_at, self.dip.map(|(_, end)| end), self.flapping.map(|it| it.next_turn(now))];
        turns.into_iter().flatten().filter(|at| *at > now).min()
    }
}

/// A check's Job. One that was deleted stays here, to be counted.
pub struct Job {
    pub name: String,
    pub revisions: String,
    pub made_at: Millis,
    pub ends_at: Millis,
    pub succeeds: bool,
    pub is_deleted: bool,
}

/// How far a comparison looks for the revision.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Depth {
    /// The one in its status, after a change of the live state.
    Recent,
    Cached,
    Fresh,
}

/// What Argo CD's controller keeps in memory for one object.
#[derive(Clone, Default)]
pub struct Comparer {
    pub queued: Option<(Depth, Millis)>,
    /// What it has read, whether a refresh was asked for then, and when it will write.
    pub running: Option<(Status, bool, Millis)>,
    pub next_poll: Millis,
    /// The health that was last reported to it.
    pub was_ready: bool,
    pub has_lied: bool,
    /// Its cache has buried the last write, so it does nothing before the next write, poll or change of health.
    pub is_blind: bool,
}
