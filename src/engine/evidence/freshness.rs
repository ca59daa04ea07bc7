//! How new something has to be.

use crate::engine::graph::Flow;
use crate::engine::observe::Observation;
use crate::engine::time::Tick;
use crate::model::{Digest, Revision, Target};

/// At least as new as some changes. Targets that follow the same refs at the same revisions are equally new. Of any
/// other, only a refresh that was asked for after the change was seen can tell.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct RequiredFreshness {
    /// When the newest change was seen, or 0, and its [`Target::lineage`].
    newest: Tick,
    revisions: Digest,
    /// When the newest at any other revisions was seen.
    other: Tick,
}

impl RequiredFreshness {
    pub fn of(target: &Target, seen: Tick) -> Self {
        Self { newest: seen, revisions: target.lineage, other: 0 }
    }

    /// For the news of one ref alone.
    pub fn of_commit(commit: &Revision, seen: Tick) -> Self {
        Self { newest: seen, revisions: commit.digest(), other: 0 }
    }

    /// For news that has no revisions, so that only a refresh can tell.
    pub fn after(tick: Tick) -> Self {
        Self { newest: tick, revisions: Digest::default(), other: tick }
    }

    /// A refresh from this tick on is enough for it.
    pub fn until(self, tick: Tick) -> Self {
        Self { newest: self.newest.min(tick), other: self.other.min(tick), ..self }
    }

    pub fn is_empty(&self) -> bool {
        self.newest == 0
    }

    /// The tick from which a refresh counts, for one that shows this target.
    pub fn since(&self, target: Option<&Target>) -> Tick {
        target.map_or(self.newest, |target| self.since_at(target.lineage))
    }

    /// The same, by the digest of its revisions.
    pub fn since_at(&self, revisions: Digest) -> Tick {
        if revisions == self.revisions { self.other } else { self.newest }
    }

    pub fn is_met_by(&self, observation: &Observation) -> bool {
        let app = &observation.app;
        app.is_sound() && observation.refreshes.fresh >= self.since(app.target().map(|target| &**target))
    }
}

impl Flow for RequiredFreshness {
    fn join(self, other: Self) -> Self {
        let (newer, older) = if self.newest >= other.newest { (self, other) } else { (other, self) };
        let at_other_revisions = if older.revisions == newer.revisions { older.other } else { older.newest };
        Self { other: newer.other.max(at_other_revisions), ..newer }
    }
}
