//! Where one member stands, as far as its team is told. It takes no words to tell, so each member can be looked at.

use foldhash::HashMap;

use crate::api::{EventReason, Reason, TaskState};
use crate::engine::graph::{AppId, BatchId, WaveId};
use crate::engine::observe::Need;
use crate::engine::standing::{DeletionWait, Explainer, reason_of_batch, worst_of_batch};
use crate::engine::wait::Wait;
use crate::model::App;

#[derive(Clone, Copy, PartialEq, Hash)]
pub enum Situation {
    Held(Hold),
    /// Its wave goes on without it, for this reason of its own. None if someone skipped it.
    LeftBehind(Option<Reason>),
    RolledBack {
        has_failed: bool,
    },
    /// It has nothing to wait for.
    Free,
    /// It is syncing, has failed or cannot be compared, all of which Argo CD shows by itself.
    Other,
}

#[derive(Clone, Copy, PartialEq, Hash)]
pub enum Hold {
    Below(Root),
    /// This dependency goes first.
    After(AppId),
    Owner(AppId),
    Rollback,
    Suspended,
    Approval(WaveId),
    /// Only its leftovers wait.
    Prune,
    Deletion(Reason, Option<AppId>),
    /// A wait that its reason explains.
    Plain(Reason),
}

/// What keeps the batch whose turn it is from passing.
#[derive(Clone, Copy, PartialEq, Hash)]
pub struct Root {
    pub wave: WaveId,
    pub reason: Option<Reason>,
    pub app: Option<AppId>,
}

impl Situation {
    pub fn event(self) -> Option<EventReason> {
        match self {
            Self::Held(_) => Some(EventReason::Held),
            Self::LeftBehind(_) => Some(EventReason::LeftBehind),
            Self::RolledBack { .. } => Some(EventReason::RolledBack),
            Self::Free | Self::Other => None,
        }
    }
}

pub fn differs(member: &App) -> bool {
    member.compared().is_some_and(|compared| compared.diff.changed.is_some())
}

/// Finds the situations of one step. Thousands of members may wait behind one batch, which is looked at once.
pub struct Situations<'a> {
    explainer: Explainer<'a>,
    roots: HashMap<BatchId, Root>,
    deletions: HashMap<AppId, DeletionWait>,
}

impl<'a> Situations<'a> {
    pub fn new(explainer: Explainer<'a>) -> Self {
        Self { explainer, roots: HashMap::default(), deletions: explainer.standing.deletions.iter().copied().collect() }
    }

    pub fn of(&mut self, app: AppId) -> Situation {
        let Explainer { view, record, standing, waits } = self.explainer;
        let (observation, wait) = (view.of(app), waits[app]);
        if observation.app.is_deleting() {
            return self.of_deletion(app);
        }
        let going_back = record.rollout_of(app).filter(|rollout| rollout.rollback().is_some());
        if let Some(state @ (TaskState::Returning | TaskState::Returned | TaskState::ReturnFailed)) =
            going_back.and_then(|_| record.task(app)).map(|task| task.state)
        {
            return Situation::RolledBack { has_failed: state == TaskState::ReturnFailed };
        }
        if standing.is_tolerated(app) {
            return Situation::LeftBehind(Some(wait.map_or(Reason::TimedOut, |wait| wait.reason(&observation.app))));
        }
        // No need is weighed for a member that a mistake holds.
        if let Some(mistake) = view.graph.place(app).held.filter(|_| differs(&observation.app)) {
            return Situation::Held(Hold::Plain(mistake));
        }
        let has_change = observation.need == Need::Sync || record.pending(app).is_some();
        let batch = view.graph.batch_of(app).map(|batch| &standing.batches[batch]);
        let hold = match wait {
            Some(Wait::Turn) if batch.is_some_and(|batch| batch.is_skipped) => return Situation::LeftBehind(None),
            Some(wait @ (Wait::ManualHold | Wait::WouldEmpty | Wait::WriteRefused)) => self.hold(app, wait),
            Some(wait) if has_change => self.hold(app, wait),
            None if has_change => self.hold(app, Wait::Turn),
            None | Some(Wait::Prune) if observation.needs_prune => Some(Hold::Prune),
            _ => None,
        };
        match hold {
            Some(hold) => Situation::Held(hold),
            None if has_change || observation.is_busy() || !observation.app.is_sound() => Situation::Other,
            None if wait == Some(Wait::Failed) => Situation::Other,
            None => Situation::Free,
        }
    }

    fn of_deletion(&self, app: AppId) -> Situation {
        let leaver = self.explainer.view.graph.leaver(app);
        match (self.deletions.get(&app), leaver.and_then(|leaver| leaver.wave)) {
            (None | Some(DeletionWait::Nothing | DeletionWait::UnderWay), _) => Situation::Free,
            (Some(DeletionWait::Approval), Some(wave)) => Situation::Held(Hold::Approval(wave.into())),
            (Some(wait), _) => Situation::Held(Hold::Deletion(wait.reason(), wait.awaited())),
        }
    }

    fn hold(&mut self, app: AppId, wait: Wait) -> Option<Hold> {
        let Explainer { view, record, standing, .. } = self.explainer;
        let batch = view.graph.batch_of(app).map(|batch| &standing.batches[batch]);
        Some(match wait {
            Wait::Suspended => Hold::Suspended,
            Wait::Turn if view.suspensions.whole.is_some() => Hold::Suspended,
            Wait::Turn if batch.is_some_and(|batch| batch.is_held) => Hold::Rollback,
            Wait::Turn => {
                let unconfirmed = record.pins.as_ref().and_then(|pins| pins.apps[app].unconfirmed);
                match (batch.and_then(|batch| batch.held_by), unconfirmed) {
                    (Some(root), _) => Hold::Below(self.root(root)),
                    (None, Some(Wait::Owner(owner, _))) => Hold::Owner(owner),
                    (None, _) => Hold::Plain(Reason::Confirming),
                }
            }
            Wait::Deferred(other) | Wait::CatchingUp(other) => Hold::After(other),
            Wait::Owner(owner, _) => Hold::Owner(owner),
            Wait::Approval => Hold::Approval(view.graph.wave_of(app)?),
            Wait::Window(_) | Wait::Slot | Wait::Confirming | Wait::LostSet(_) => {
                Hold::Plain(wait.reason(view.app(app)))
            }
            Wait::ManualHold | Wait::WouldEmpty | Wait::WriteRefused => Hold::Plain(wait.reason(view.app(app))),
            _ => return None,
        })
    }

    fn root(&mut self, batch: BatchId) -> Root {
        let explainer = self.explainer;
        *self.roots.entry(batch).or_insert_with(|| Root {
            wave: explainer.view.graph.wave_of_batch(batch),
            reason: reason_of_batch(explainer, batch),
            app: worst_of_batch(explainer, batch).and_then(|(_, app)| app),
        })
    }
}
