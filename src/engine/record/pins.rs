//! The targets that the Applications have to reach. They are kept in memory only: a new leader looks at Git anew.

use std::sync::Arc;

use jiff::Timestamp;

use super::round::{Round, Stage};
use crate::engine::evidence::RequiredFreshness;
use crate::engine::graph::{AppId, BatchId, Batches, Graph, PerApp, PerBatch};
use crate::engine::time::Tick;
use crate::engine::view::View;
use crate::engine::wait::Wait;
use crate::model::{Digest, Target};

pub struct Pins {
    pub apps: PerApp<Pinning>,
    pub rounds: PerBatch<Round>,
    /// The leftovers to prune count as a change above every batch.
    pub leftovers: Leftovers,
    /// When pinning last got anywhere.
    pub progress_at: Timestamp,
}

#[derive(Clone, Copy, Default)]
pub struct Leftovers {
    pub freshness: RequiredFreshness,
    /// When the first of them was found, when the last was, and when that one's round began.
    pub since: Option<Tick>,
    pub recorded: Tick,
    pub began: Tick,
}

#[derive(Default)]
pub struct Pinning {
    pub pin: Option<Box<Pin>>,
    /// Why it is not known to be as new as it has to be.
    pub unconfirmed: Option<Wait>,
    /// The leftovers that this round prunes. Any that turn up later wait for the next.
    pub to_prune: Option<Digest>,
    /// It or an owner has yet to answer whether there is a commit that it has not heard of.
    pub is_expected: bool,
    /// A later round needs its newer change, but it keeps its pin for the tasks of an earlier one.
    pub defers: bool,
}

/// The state of Git that an Application has to reach in this round.
pub struct Pin {
    pub target: Arc<Target>,
    pub spec: Digest,
    /// When its target was first seen, and when that was first known to be a change.
    pub seen: Tick,
    pub due: Tick,
    /// The rollout has to sync it.
    pub is_change: bool,
    pub recorded: Tick,
    pub recorded_at: Timestamp,
    /// It is at least as new as the changes that had been pinned above it by this tick.
    pub confirmed: Tick,
    /// What may still put a new Application or a new edge below this change. None once nothing can.
    pub newcomers: Option<Wait>,
    /// A dependency that is not as new as this change, and defers its own.
    pub ahead_of: Option<AppId>,
    /// A dependency is pinned at a later commit than it shows, and it has yet to say whether the change still stands.
    pub is_behind: bool,
    pub is_approved: bool,
    /// It has had this target, or a later one.
    pub is_reached: bool,
    pub has_drifted: bool,
    /// The contents of later targets, any of which someone else's sync may bring.
    pub later: Vec<Digest>,
}

impl Pins {
    /// Only the batches in `gathering` look for a commit that they have not heard of.
    pub fn new(view: &View<'_>, gathering: &Batches) -> Self {
        let (graph, round) = (view.graph, Round::new(view));
        let aside = Round { stage: Stage::Pinning, gathers: false, ..round };
        Self {
            apps: graph.per_app(|_| Pinning::default()),
            rounds: graph.per_batch(|batch| if gathering[batch] { round } else { aside }),
            leftovers: Leftovers::default(),
            progress_at: view.now,
        }
    }

    /// Drops the batch's pins. Until it has new ones, nothing passes on the strength of the old.
    pub fn begin(&mut self, graph: &Graph, batch: BatchId, round: Round) {
        self.rounds[batch] = round;
        let unconfirmed = (round.stage != Stage::Held).then_some(Wait::Confirming);
        graph.apps_of(batch).for_each(|app| self.apps[app] = Pinning { unconfirmed, ..Pinning::default() });
    }

    pub fn begin_all(&mut self, graph: &Graph, batches: &Batches, round: Round) {
        for batch in graph.batches().filter(|batch| batches[*batch]) {
            if self.rounds[batch].stage != Stage::Held {
                self.begin(graph, batch, round);
            }
        }
    }

    pub fn pin(&self, app: AppId) -> Option<&Pin> {
        self.apps[app].pin.as_deref()
    }

    /// Its pin, if the rollout has yet to bring it there.
    pub fn pending(&self, app: AppId) -> Option<&Pin> {
        self.pin(app).filter(|pin| pin.is_change && !pin.is_reached)
    }

    /// Its pin, if the rollout has yet to sync or prune it.
    pub fn work(&self, app: AppId) -> Option<&Pin> {
        self.pending(app).or(self.apps[app].to_prune.and(self.pin(app)))
    }

    pub fn has_leftovers(&self) -> bool {
        self.leftovers.since.is_some() && self.apps.iter().any(|app| app.to_prune.is_some())
    }

    /// Some batch has yet to get its pins, or may get more.
    pub fn is_looking(&self, tick: Tick) -> bool {
        self.rounds.iter().any(|round| round.is_new(tick) || round.gathers)
    }

    /// What lies above and below each pin has changed.
    pub fn doubt_all(&mut self) {
        for pin in self.apps.iter_mut().filter_map(|app| app.pin.as_mut()) {
            (pin.confirmed, pin.newcomers, pin.ahead_of) = (0, Some(Wait::Confirming), None);
        }
    }
}
