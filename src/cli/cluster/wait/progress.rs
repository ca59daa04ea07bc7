//! What the Applications themselves show of a rollout. A gate's status may be a second behind them.

use std::collections::{BTreeSet, HashMap};

use crate::cli::cluster::snapshot::{Snapshot, comparison_error};
use crate::engine::layout::{Entry, Role};
use crate::model::{App, Digest, Health, Key, OperationState, Purpose};

/// Whether its last full sync was of its present target.
fn has_synced_target(app: &App) -> bool {
    app.history.as_ref().zip(app.target()).is_some_and(|(history, target)| history.newest_content == target.content)
}

/// Why an owner has yet to give its children in the gate the specs that Git holds.
pub fn undelivered(owner: &App, in_gate: &BTreeSet<&Key>, snapshot: &Snapshot) -> Option<String> {
    if !owner.is_sound() {
        return Some(uncompared(owner));
    }
    // A child that it has yet to create may belong to the gate. One that differs even after a sync always will.
    let is_new = |key: &Key| snapshot.catalog.get(key).is_none() && snapshot.application_scope.covers(&key.namespace);
    let has_tried = has_synced_target(owner) && owner.active_operation().is_none();
    let mut unapplied = owner.shape.unapplied();
    let late = unapplied.find(|child| !has_tried && (in_gate.contains(&child.key) || is_new(&child.key)))?;
    Some(format!("{} has yet to apply its child {}", owner.key, late.key))
}

pub fn uncompared(app: &App) -> String {
    match comparison_error(app) {
        Some(error) => format!("Argo CD cannot compare {}: {error}", app.key),
        None => format!("Argo CD has yet to compare {}", app.key),
    }
}

/// Why an Application of a wave has clearly not arrived at the state of Git that it last read.
pub fn unsettled(app: &App) -> Option<String> {
    let Some(compared) = app.compared() else { return Some(uncompared(app)) };
    let state = if app.active_operation().is_some() {
        "is syncing".to_owned()
    } else if compared.diff.changed.is_some() && !app.ignore_drift {
        "has a change that is not synced yet".to_owned()
    } else if app.health != Health::Healthy {
        format!("is {:?}", app.health)
    } else {
        return None;
    };
    Some(format!("{} {state}", app.key))
}

/// Whether only the controller knows if work is left. Some leftovers are marked to stay, some drift is to be ignored,
/// and a hook leaves nothing that differs, whether it has failed or has yet to run.
pub fn is_unclear(app: &App) -> bool {
    let Some(compared) = app.compared() else { return false };
    let last = app.operation.as_deref();
    let has_pruned = last.is_some_and(|it| it.prunes && it.content == Some(compared.target.content));
    (compared.diff.changed.is_some() || app.syncs_on_revision()) && !has_synced_target(app)
        || compared.diff.leftovers.is_some() && app.policy.prune && !has_pruned
        || last.is_some_and(|it| it.state == OperationState::Failed && !it.dry_run)
}

/// Remembers who has got as far as the refreshed state, since later commits may keep a busy gate from ever resting.
#[derive(Default)]
pub struct Arrivals(HashMap<Key, Arrival>);

#[derive(Default)]
struct Arrival {
    /// Targets that are at least as new as the wait.
    targets: BTreeSet<Digest>,
    /// The newest history entry when it was last seen well at one of them.
    after: Option<Option<i64>>,
}

impl Arrivals {
    /// `is_current` says that it has read Git since the wait began, with the spec that Git then held or a later one.
    pub fn see(&mut self, app: &App, has_to_pass: bool, is_current: bool) {
        let arrival = self.0.entry(app.key.clone()).or_default();
        arrival.targets.extend(app.target().filter(|_| is_current).map(|target| target.digest));
        let newest = app.history.as_ref().map(|history| history.newest_id);
        let succeeded = app.operation.as_deref().filter(|it| it.state == OperationState::Succeeded);
        let was_synced = (succeeded.and_then(|it| it.stamp()))
            .is_some_and(|stamp| stamp.purpose != Purpose::Rollback && arrival.targets.contains(&stamp.target));
        let is_at_rest = is_current && (!has_to_pass || unsettled(app).is_none() && !is_unclear(app));
        if is_at_rest || was_synced && app.health == Health::Healthy {
            arrival.after = Some(newest);
        } else if app.health != Health::Healthy && app.active_operation().is_none() && arrival.after == Some(newest) {
            arrival.after = None;
        }
    }

    /// Whether it has had another target since the first that was as new as the wait.
    pub fn has_moved_on(&self, app: &App) -> bool {
        self.0.get(&app.key).is_some_and(|arrival| arrival.targets.len() > 1)
    }

    pub fn has(&self, key: &Key) -> bool {
        self.0.get(key).is_some_and(|arrival| arrival.after.is_some())
    }
}

/// An owner counts only where both sides say that it is one.
pub fn matters(entry: &Entry) -> bool {
    entry.role != Role::Owner || entry.serves.is_some()
}
