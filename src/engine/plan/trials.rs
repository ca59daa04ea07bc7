//! When a wave's checks are owed. A trial is their run on one set of targets, and whatever changes those begins another.

use std::collections::BTreeSet;

use jiff::Timestamp;

use crate::api::{CheckPhase, Trial};
use crate::engine::graph::{AppId, BatchId, Batches, Flow, PerBatch};
use crate::engine::layout::Holds;
use crate::engine::record::{Clocks, Record, Timeout};
use crate::engine::standing::Standing;
use crate::engine::time::seconds_after;
use crate::engine::view::View;
use crate::engine::wait::Wait;
use crate::model::{App, Digest, Origin};

/// What the Applications in a batch and below it show.
#[derive(Clone, Copy, Default)]
pub struct Beneath {
    pub deployed_at: Option<Timestamp>,
    /// The newest rollout that has changed one of them, and could undo that.
    pub rollout: Option<i64>,
    /// One that its wave could do without, and that has not failed, has yet to turn Healthy for the first time since its sync.
    is_starting: bool,
}

impl Flow for Beneath {
    fn join(self, other: Self) -> Self {
        Self {
            deployed_at: self.deployed_at.join(other.deployed_at),
            rollout: self.rollout.join(other.rollout),
            is_starting: self.is_starting || other.is_starting,
        }
    }
}

/// The own batch of each wave that has checks.
pub fn checked<'a>(view: &View<'a>) -> impl Iterator<Item = BatchId> + use<'a> {
    let graph = view.graph;
    graph.waves().filter(|wave| !graph.wave(*wave).pacing.checks.is_empty()).map(|wave| graph.batch_of_wave(wave))
}

/// A person's selective or failed sync enters no history.
fn deployed_at(app: &App) -> Option<Timestamp> {
    let by_hand = app.operation.as_ref().filter(|it| matches!(it.origin, Origin::Manual { .. }) && !it.dry_run);
    app.history.as_ref().and_then(|history| history.newest_at).max(by_hand.and_then(|it| it.finished_at))
}

fn beneath(view: &View<'_>, record: &Record, standing: &Standing) -> PerBatch<Beneath> {
    let is_starting = |app: AppId| {
        let settled_at = deployed_at(view.app(app)).map(|at| seconds_after(at, 1));
        let is_back = standing.missing.binary_search(&app).is_err();
        is_back && standing.waits[app] == Some(Wait::Unhealthy) && view.app(app).health_since <= settled_at
    };
    view.graph.flow_up(|batch, below: Beneath| {
        let own = view.graph.apps_of(batch).map(|app| {
            // A parent's sync ends only with its last descendants, long after it has delivered.
            let passes_here = !view.graph.place(app).passes_later;
            // What ends a trial has to keep the next from beginning, or each step would begin another.
            let holds_trials = passes_here && !standing.batches[batch].is_skipped;
            Beneath {
                deployed_at: deployed_at(view.app(app)).filter(|_| passes_here),
                rollout: record.task_out(app).map(|task| task.rollout),
                is_starting: view.graph.may_be_tolerated(app) && holds_trials && is_starting(app),
            }
        });
        own.fold(below, Flow::join)
    })
}

/// The token follows from the cause, so a leader that makes this step again finds the same Jobs.
fn renew(view: &View<'_>, batch: BatchId, clocks: &mut Clocks, cause: &str) {
    let before = clocks.trial.take().unwrap_or_default();
    let (uid, wave) = (view.facts.gate.uid.as_deref(), view.graph.name_of(batch));
    let token = Digest::of([uid.unwrap_or_default(), &wave.unwrap_or_default(), &before.token, cause]);
    let was_running = before.began_at.is_some() && !before.over;
    if was_running {
        clocks.timeout = Timeout::default();
    }
    let restarts = before.restarts.saturating_add(was_running.into());
    clocks.trial = Some(Box::new(Trial { token: token.to_string(), restarts, ..Trial::default() }));
}

/// Syncs are about to start in these batches. A trial that has not begun is about no targets yet.
pub fn owe(view: &View<'_>, record: &mut Record, synced: &BTreeSet<BatchId>) {
    if synced.is_empty() || checked(view).next().is_none() {
        return;
    }
    let changed = view.graph.at_or_above(&view.graph.per_batch(|batch| synced.contains(&batch)));
    for batch in checked(view).filter(|batch| changed[*batch]) {
        let clocks = &mut record.clocks[batch];
        if clocks.trial.as_ref().is_none_or(|trial| trial.over || trial.began_at.is_some()) {
            let timeout = clocks.timeout;
            renew(view, batch, clocks, &view.now.to_string());
            if clocks.released_at == Some(view.now) {
                clocks.timeout = timeout;
            }
        }
    }
}

/// What has not passed runs again.
pub fn retry(view: &View<'_>, record: &mut Record, scope: &Batches) {
    let cause = record.handled.retry.clone().unwrap_or_default();
    for batch in checked(view).filter(|batch| scope[*batch]) {
        let clocks = &mut record.clocks[batch];
        if clocks.trial.as_ref().is_some_and(|trial| !trial.over) {
            renew(view, batch, clocks, &cause);
        }
    }
}

/// The rollout is done with a batch whose checks were skipped.
pub fn waive(clocks: &mut Clocks) {
    for trial in clocks.trial.iter_mut().filter(|trial| !trial.over) {
        let open = trial.checks.iter_mut().filter(|check| !check.status.phase.is_verdict());
        open.for_each(|check| check.status.phase = CheckPhase::Skipped);
        trial.over = true;
    }
}

/// Follows what was deployed by anyone. None if the gate has no checks.
pub fn follow(view: &View<'_>, record: &mut Record, standing: &Standing) -> Option<PerBatch<Beneath>> {
    for wave in view.graph.waves().filter(|wave| view.graph.wave(*wave).pacing.checks.is_empty()) {
        record.clocks[view.graph.batch_of_wave(wave)].trial.take_if(|_| view.graph.wave(wave).fault.is_none());
    }
    checked(view).next()?;
    let beneath = beneath(view, record, standing);
    // Since when a change has needed each batch to pass.
    let needed_since = view.graph.flow_down(None, |batch, above: Option<std::cmp::Reverse<Timestamp>>| {
        let rollouts = view.graph.apps_of(batch).filter_map(|app| record.rollout(record.live_task(app)?.rollout));
        let own = rollouts.filter(|_| standing.batches[batch].has_work);
        own.map(|rollout| Some(std::cmp::Reverse(rollout.started_at))).fold(above, Flow::join)
    });
    for batch in checked(view) {
        debug_assert!(view.graph.holds(batch) == Holds::Wave);
        let (Beneath { deployed_at, rollout, is_starting }, clocks) = (beneath[batch], &mut record.clocks[batch]);
        // A rollback may leave some of the changes, so the trial stays owed until the hold ends.
        if standing.batches[batch].is_held {
            continue;
        }
        let second = |time: Timestamp| time.as_second();
        let is_outdated = match (clocks.trial.as_deref(), needed_since[batch]) {
            (Some(trial), _) if !trial.over => {
                trial.began_at.is_some() && (is_starting || deployed_at > trial.deployed_at)
            }
            // A split wave's members lie below its own batch, so one that catches up shows only as a change beneath it.
            (Some(trial), since) if trial.began_at.is_some() => {
                (since.is_some() || rollout.is_some()) && deployed_at > trial.deployed_at
            }
            (_, None) => false,
            (Some(_), Some(since)) | (None, Some(since)) => {
                rollout.is_some() && clocks.trial.is_none() || deployed_at.map(second) >= Some(second(since.0))
            }
        };
        if is_outdated {
            renew(view, batch, clocks, &format!("{deployed_at:?}"));
        }
        follow_applications(view, batch, clocks);
    }
    Some(beneath)
}

/// What made a check fail may have been deleted or moved since, and then no sync below the wave will mend it.
fn follow_applications(view: &View<'_>, batch: BatchId, clocks: &mut Clocks) {
    let Some(trial) = clocks.trial.as_deref().filter(|trial| !trial.over && has_failed(trial)) else { return };
    let present = applications(view, batch);
    if trial.applications.as_ref().is_some_and(|before| *before != present) {
        renew(view, batch, clocks, &present);
    }
}

/// A digest of the names of those in the batch and below it. One whose deletion is held still runs.
pub fn applications(view: &View<'_>, batch: BatchId) -> String {
    let (graph, below) = (view.graph, view.graph.at_or_below(&view.graph.per_batch(|it| it == batch)));
    let is_beneath = |app: &AppId| graph.batch_of(*app).or(graph.batch_of_leaver(*app)).is_some_and(|it| below[it]);
    Digest::sum(graph.apps().filter(is_beneath).map(|app| Digest::of([graph.place(app).key.to_string()]))).to_string()
}

pub fn has_failed(trial: &Trial) -> bool {
    trial.checks.iter().any(|check| check.status.phase == CheckPhase::Failed)
}
