//! Keeps the pins up to date with what the Applications show.

use std::cell::LazyCell;

use jiff::Timestamp;

use crate::engine::evidence::{is_undelivered, parents_with_spec};
use crate::engine::graph::{AppId, PerApp};
use crate::engine::observe::{Need, Observation};
use crate::engine::record::{Pin, Pins, Round, Stage, Task};
use crate::engine::time::{PATIENCE, Tick, after};
use crate::engine::view::View;
use crate::model::{Health, Kind, OperationState, Purpose};

pub type Tasks = PerApp<Option<Box<Task>>>;

/// Under a stream of commits, how many later targets of an observed Application are known again when it syncs one.
const LATER_TARGETS: usize = 32;

pub fn has_live_task(tasks: &Tasks, app: AppId) -> bool {
    tasks[app].as_ref().is_some_and(|task| task.is_live())
}

pub fn is_released(tasks: &Tasks, app: AppId) -> bool {
    tasks[app].as_ref().is_some_and(|task| task.is_out() && !task.is_settled)
}

/// Whether it has a change that its round has not pinned.
pub fn has_newer_change(view: &View<'_>, pins: &Pins, app: AppId) -> bool {
    view.of(app).need == Need::Sync && has_moved_from_pin(view, pins, app)
}

/// An observed Application is unhealthy, and is getting a later change than its pin. That may be a fix or a revert.
pub fn is_being_mended(view: &View<'_>, pins: &Pins, app: AppId) -> bool {
    let (observation, is_observed) = (view.of(app), !view.graph.is_member(app));
    let Some(pin) = pins.pin(app).filter(|_| is_observed && observation.app.health != Health::Healthy) else {
        return false;
    };
    let deployed = observation.app.history.as_ref().map(|history| history.newest_content);
    let has_later = deployed.is_some_and(|it| it != pin.target.content && pin.later.contains(&it));
    let is_behind = observation.applied() != observation.app.target().map(|target| target.digest);
    has_moved_from_pin(view, pins, app) && (is_behind || has_later)
}

pub fn has_moved_from_pin(view: &View<'_>, pins: &Pins, app: AppId) -> bool {
    pins.pin(app).zip(view.app(app).target()).is_some_and(|(pin, present)| pin.target.digest != present.digest)
}

/// It has another spec than the pinned one, or a parent has come to show that it will. Its revisions may tell nothing of
/// that. A pin that is unconfirmed waits for such a spec already.
pub fn has_newer_spec(view: &View<'_>, app: AppId, pin: &Pin) -> bool {
    pin.spec != view.app(app).spec || pin.confirmed > 0 && parents_with_spec(view, app).next().is_some()
}

/// Drops the pins that no longer hold. Returns whether all are complete.
pub fn review(view: &View<'_>, pins: &mut Pins, tasks: &Tasks) -> bool {
    let (graph, mut is_complete) = (view.graph, true);
    // What is tied to no task has not gathered, so its first change needs a round of its own.
    let has_task = |batch| graph.apps_of(batch).any(|app| has_live_task(tasks, app));
    let has_gathered = LazyCell::new(|| graph.tied_to(&graph.per_batch(has_task)));
    view.graph.flow_down(false, |batch, has_pending_above| {
        let (Round { stage, began_at, .. }, mut has_pending) = (pins.rounds[batch], has_pending_above);
        is_complete &= !pins.rounds[batch].is_pinning();
        for app in view.graph.apps_of(batch).filter(|_| stage != Stage::Held) {
            let (observation, pinning) = (view.of(app), &mut pins.apps[app]);
            let may_join = || !has_pending_above && !is_released(tasks, app) && has_gathered[batch];
            let lacks_spec = |pin: &Pin| !is_released(tasks, app) && lacks_its_spec(view, app, pin, began_at);
            pinning.pin.take_if(|pin| {
                is_outdated(view, app, pin, may_join)
                    || has_pending_above && was_misled(view, app, pin)
                    || pin.spec != observation.app.spec && observation.app.target().is_some() && lacks_spec(pin)
            });
            // Until that spec has come and been compared the pin stands, in doubt.
            pinning.pin.iter_mut().filter(|pin| lacks_spec(pin)).for_each(|pin| pin.confirmed = 0);
            pinning.pin.iter_mut().for_each(|pin| follow(pin, observation, view.graph.is_member(app)));
            // Behind an error, the leftovers may have come back and been removed again, with another successor.
            let may_be_others = observation.seen == observation.mended && observation.mended > pins.leftovers.recorded;
            pinning.to_prune.take_if(|_| may_be_others || has_nothing_to_prune(observation));

            let is_confirmed = pinning.pin.as_ref().is_some_and(|pin| pin.confirmed > 0);
            is_complete &= is_confirmed && pinning.unconfirmed.is_none() && !pinning.defers;
            let pending = pins.pending(app);
            is_complete &=
                pending.is_none_or(|pin| pin.newcomers.is_none() && pin.ahead_of.is_none() && !pin.is_behind);
            has_pending |= pending.is_some();
        }
        has_pending
    });
    is_complete
}

fn has_nothing_to_prune(observation: &Observation) -> bool {
    let Some(compared) = observation.app.compared().filter(|_| observation.app.is_sound()) else { return false };
    let own = observation.own_operation().map(|own| own.stamp);
    let own = observation.sent().map(|sent| sent.stamp).or(own);
    if own.is_some_and(|stamp| stamp.purpose == Purpose::Prune) {
        // What is pruned may linger, and the prune is not over until that has gone.
        return !observation.is_busy() && !observation.needs_prune && observation.app.health == Health::Healthy;
    }
    compared.diff.leftovers.is_none() || !observation.is_busy() && !observation.needs_prune
}

/// `may_join` says that it has no part in the rollout yet, and would pass no task by taking one.
fn is_outdated(view: &View<'_>, app: AppId, pin: &Pin, may_join: impl FnOnce() -> bool) -> bool {
    let observation = view.of(app);
    if pin.recorded < observation.bypassed {
        // Syncing the pin now could take the member backward, and having reached it says nothing any more.
        return true;
    }
    let is_in_doubt = || view.graph.ancestry(app).any(|(child, owner)| is_undelivered(view, child, owner));
    if pin.recorded < observation.respecified && !view.graph.is_member(app) && is_in_doubt() {
        // It syncs by itself, and its new spec may come from a parent's sync of an older commit.
        return true;
    }
    let Some(present) = observation.app.target() else { return false };
    let has_moved = pin.target.digest != present.digest;
    if pin.is_reached && !has_moved && observation.need == Need::Sync {
        // It reached the pin by way of a later target, and Git has gone back since.
        return true;
    }
    if pin.is_change {
        // An operation always lands at the live destination, so the pinned target is no longer to be had.
        return has_moved && !pin.is_reached && pin.target.placement != present.placement;
    }
    if observation.need != Need::Sync {
        return has_moved && !pin.is_reached && view.graph.is_member(app);
    }
    // A member with nothing left to do waits for the next round, unless its new spec belongs to this one: a member
    // delivered it, or an owner that is still at the commit which it had then (rule 4).
    let joins = late_deliverer(view, app, pin, pin.recorded).is_some() && may_join();
    !has_moved || !pin.is_reached || view.graph.has_member_ancestor(app) || joins
}

/// Its parents have given it another spec with no new commit. So the pinned one came from a sync of an older commit, which
/// their status had yet to show.
fn was_misled(view: &View<'_>, app: AppId, pin: &Pin) -> bool {
    let is_unmoved =
        |owner: AppId| view.app(owner).key.kind == Kind::Application && view.of(owner).seen <= pin.recorded;
    let mut owners = view.graph.ancestry(app).map(|(_, owner)| owner).peekable();
    pin.spec != view.app(app).spec && owners.peek().is_some() && owners.all(is_unmoved)
}

/// It was pinned before its owner had looked at Git, which has turned up another spec for it. Only a young round takes
/// that, so that a stream of specs cannot starve it.
fn lacks_its_spec(view: &View<'_>, app: AppId, pin: &Pin, began_at: Timestamp) -> bool {
    let awaits_owners =
        pin.is_change && !pin.is_reached && pin.newcomers.is_some() && view.graph.ancestry(app).next().is_some();
    awaits_owners && has_newer_spec(view, app, pin) && view.now < after(began_at, PATIENCE)
}

/// Its root owner, if that has given it another spec since the pin and is still at the commit which it had at that tick.
pub fn late_deliverer(view: &View<'_>, app: AppId, pin: &Pin, tick: Tick) -> Option<AppId> {
    let root = view.graph.ancestry(app).last().map(|(_, root)| root);
    root.filter(|root| pin.spec != view.app(app).spec && view.of(*root).seen <= tick)
}

/// Notes when the pin is reached. Any target that it shows now was seen after the pin, and so is no older.
pub fn follow(pin: &mut Pin, observation: &Observation, is_member: bool) {
    let Some(compared) = observation.app.compared() else { return };
    let present = &compared.target;
    if !is_member && pin.later.len() < LATER_TARGETS && !pin.later.contains(&present.content) {
        pin.later.push(present.content);
    }
    if observation.is_busy() || observation.marks().failure.is_some() {
        return;
    }
    let last = observation.app.operation.as_deref();
    let last_full_sync = last.filter(|it| it.state == OperationState::Succeeded && !it.partial && !it.dry_run);
    let has_synced_later = last_full_sync.and_then(|it| it.content).is_some_and(|it| pin.later.contains(&it));
    let applied = observation.applied();
    pin.is_reached |= has_synced_later || [Some(pin.target.digest), Some(present.digest)].contains(&applied);
    if applied == Some(present.digest) {
        pin.has_drifted = compared.diff.changed.is_some() && !observation.app.ignore_drift;
    }
}
