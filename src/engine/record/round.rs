//! One look at Git by a batch. Those that are tied to a change take it together.

use jiff::Timestamp;

use crate::engine::time::Tick;
use crate::engine::view::View;

#[derive(Clone, Copy)]
pub struct Round {
    pub stage: Stage,
    /// Batches that began together are in one round.
    pub began: Tick,
    pub began_at: Timestamp,
    /// Some of its Applications may yet hear of the commit.
    pub gathers: bool,
    /// When its pins were last complete.
    pub pinned: Tick,
    /// When that was, its turn first came, one of its syncs last started, or it passed.
    pub moved_at: Timestamp,
    pub has_had_turn: bool,
    /// How many rounds before it were overtaken before they could start anything. None once it has got further.
    pub false_starts: Option<u8>,
    /// News below it has overtaken a task. It starts nothing, and is repeated once all below it is pinned.
    pub is_overtaken: bool,
    /// When it went on although its pins are older than some below them.
    pub mixed_at: Option<Timestamp>,
    /// It looks for a fix before a rollback, and has started no sync yet.
    pub is_last_look: bool,
    /// Since when a newer change waits for the next round.
    pub newer_since: Option<Tick>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Stage {
    Gathering,
    /// It, or a batch above it, awaits the answers that let it be pinned.
    Pinning,
    Releasing,
    /// By a rollback. It has no pins.
    Held,
}

impl Round {
    pub fn new(view: &View<'_>) -> Self {
        Self {
            stage: Stage::Gathering,
            began: view.observed.tick,
            began_at: view.now,
            gathers: true,
            pinned: 0,
            moved_at: view.now,
            has_had_turn: false,
            false_starts: Some(0),
            is_overtaken: false,
            mixed_at: None,
            is_last_look: false,
            newer_since: None,
        }
    }

    pub fn is_pinning(&self) -> bool {
        matches!(self.stage, Stage::Gathering | Stage::Pinning)
    }

    /// Pins that are new get one step in which to start, before anything can replace them.
    pub fn is_new(&self, tick: Tick) -> bool {
        self.is_pinning() || self.pinned == tick
    }
}
