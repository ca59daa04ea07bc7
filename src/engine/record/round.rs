//! One look at Git by a rollout, and the targets that it pinned. It is kept in memory only: a new leader looks anew.

use std::sync::Arc;

use jiff::Timestamp;

use crate::engine::evidence::RequiredFreshness;
use crate::engine::graph::{AppId, Graph, PerApp};
use crate::engine::time::Tick;
use crate::engine::wait::Wait;
use crate::model::{Digest, Target};

pub struct Round {
    pub stage: Stage,
    pub began: Tick,
    pub apps: PerApp<Pinning>,
    /// The leftovers to prune count as a change above every wave.
    pub leftovers: RequiredFreshness,
    /// When gathering or pinning last got anywhere.
    pub progress_at: Timestamp,
    /// When the pins were complete, a sync last started, or a wave last passed.
    pub moved_at: Timestamp,
    /// How many rounds before it ended before they could start anything.
    pub false_starts: u8,
    /// When it went on although some pins are older than those below them.
    pub mixed_at: Option<Timestamp>,
    /// It looks for a fix before a rollback, and has started no sync yet.
    pub is_last_look: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Stage {
    Gathering,
    /// Some Application awaits the answers that let it be pinned.
    Pinning,
    Releasing,
}

#[derive(Default)]
pub struct Pinning {
    pub pin: Option<Box<Pin>>,
    /// Why it is not known to be as new as it has to be.
    pub unconfirmed: Option<Wait>,
    /// The leftovers that this round prunes. Any that turn up later wait for the next.
    pub to_prune: Option<Digest>,
}

/// The state of Git that an Application has to reach in this round.
pub struct Pin {
    pub target: Arc<Target>,
    pub spec: Digest,
    /// Some if the rollout has to sync it: when its target was first seen.
    pub change: Option<Tick>,
    pub recorded: Tick,
    /// It is at least as new as the changes that had been pinned above it by this tick.
    pub confirmed: Tick,
    /// What may still put a new Application below this change. None once nothing can.
    pub newcomers: Option<Wait>,
    pub is_approved: bool,
    /// It has had this target, or a later one.
    pub is_reached: bool,
    pub has_drifted: bool,
    /// The contents of later targets, any of which someone else's sync may bring.
    pub later: Vec<Digest>,
}

impl Round {
    pub fn new(graph: &Graph, began: Tick, now: Timestamp) -> Self {
        Self {
            stage: Stage::Gathering,
            began,
            apps: graph.per_app(|_| Pinning::default()),
            leftovers: RequiredFreshness::default(),
            progress_at: now,
            moved_at: now,
            false_starts: 0,
            mixed_at: None,
            is_last_look: false,
        }
    }

    pub fn pin(&self, app: AppId) -> Option<&Pin> {
        self.apps[app].pin.as_deref()
    }

    /// Its pin, if the rollout has yet to bring it there.
    pub fn pending(&self, app: AppId) -> Option<&Pin> {
        self.pin(app).filter(|pin| pin.change.is_some() && !pin.is_reached)
    }

    /// Its pin, if the rollout has yet to sync or prune it.
    pub fn work(&self, app: AppId) -> Option<&Pin> {
        self.pending(app).or(self.apps[app].to_prune.and(self.pin(app)))
    }

    /// What lies above and below each pin has changed.
    pub fn doubt_all(&mut self) {
        for pin in self.apps.iter_mut().filter_map(|app| app.pin.as_mut()) {
            (pin.confirmed, pin.newcomers) = (0, Some(Wait::Confirming));
        }
    }
}
