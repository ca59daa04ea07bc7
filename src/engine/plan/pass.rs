//! Whether an Application passes, or why not. All of it is read from one snapshot, in the present.

use crate::engine::evidence::parents_with_spec;
use crate::engine::graph::AppId;
use crate::engine::record::{Pin, Pins, Round};
use crate::engine::time::{PATIENCE, after};
use crate::engine::view::View;
use crate::engine::wait::{OwnerWait, Wait};
use crate::model::{Comparison, Health};

pub fn wait_of(view: &View<'_>, pins: Option<&Pins>, app: AppId) -> Option<Wait> {
    let pinning = pins.map(|pins| &pins.apps[app]);
    own_wait(view, app, pinning.and_then(|it| it.pin.as_deref())).or(pinning.and_then(|it| it.unconfirmed))
}

fn own_wait(view: &View<'_>, id: AppId, pin: Option<&Pin>) -> Option<Wait> {
    let (observation, app, is_member) = (view.of(id), view.app(id), view.graph.is_member(id));
    let compared = match &app.comparison {
        Comparison::Unreadable(_) => return Some(Wait::Unreadable),
        _ if app.is_deleting() => return Some(Wait::Deleting),
        _ if view.graph.place(id).lacks_dependency() => return view.graph.place(id).held.map(Wait::Held),
        _ if observation.is_operating() => return Some(Wait::Operating),
        Comparison::Failed(_) => return Some(Wait::Error),
        Comparison::Pending | Comparison::Generated => return Some(Wait::NotCompared),
        Comparison::Done(compared) => compared,
    };
    let (present, has_failure) = (compared.target.digest, observation.marks().failure.is_some());
    let wanted = pin.filter(|pin| pin.is_change && !pin.is_reached).map_or(present, |pin| pin.target.digest);
    if observation.has_failed_at(wanted, view.attempt) || has_failure && !is_member {
        return Some(Wait::Failed);
    }
    if observation.is_busy() {
        return Some(Wait::Unsettled);
    }
    if observation.marks().hold == Some(present) {
        return Some(Wait::ManualHold);
    }
    if observation.would_empty() {
        return Some(Wait::WouldEmpty);
    }

    let is_at_present = observation.applied() == Some(present);
    // A newer change does not keep it from passing for the older ones above it (rule 2).
    let has_only_newer = pin.is_some_and(|pin| pin.is_reached && !pin.has_drifted && pin.target.digest != present);
    if has_failure || !is_at_present && !has_only_newer {
        return Some(match view.graph.place(id).held {
            _ if !is_member => Wait::OutOfSync,
            Some(mistake) => Wait::Held(mistake),
            None if observation.is_suspended => Wait::Suspended,
            None => Wait::Turn,
        });
    }
    if is_at_present && compared.diff.changed.is_some() && !app.ignore_drift {
        return Some(Wait::Drifted);
    }
    let is_excused = app.health == Health::Progressing && view.graph.owns_a_deletion(id);
    (app.health != Health::Healthy && !is_excused).then_some(Wait::Unhealthy)
}

/// What keeps a pinned change back although it is its batch's turn.
pub fn obstacle_to_change(view: &View<'_>, app: AppId, pin: &Pin, round: &Round, needs_approval: bool) -> Option<Wait> {
    let observation = view.of(app);
    let is_running = observation.app.active_operation().and_then(|operation| operation.stamp());
    let is_on_its_way = observation.awaits_operation() || is_running.is_some_and(|it| it.target == pin.target.digest);
    let approval = (needs_approval && !pin.is_approved).then_some(Wait::Approval);
    let next_look = (round.is_overtaken || pin.is_behind).then_some(Wait::Confirming);
    let before_start = pin.ahead_of.map(Wait::Deferred).or(pin.newcomers).or(next_look).or(approval);
    let before_start = before_start.or_else(|| late_spec(view, app, pin, round));
    // A window that closes also stops a sync midway.
    before_start.filter(|_| !is_on_its_way).or_else(|| view.closed_window(app).map(Wait::Window))
}

/// A parent that checks its children's health delivers an upper one's fix only once the lower ones are Healthy, just as
/// its turn comes. So one that was pinned without its spec waits for that once more.
fn late_spec(view: &View<'_>, app: AppId, pin: &Pin, round: &Round) -> Option<Wait> {
    view.graph.batch_of(app).filter(|batch| pin.confirmed == 0 && view.graph.has_needs(*batch))?;
    let delivering = parents_with_spec(view, app).find(|parent| view.of(*parent).is_operating());
    let delivery = delivering.map(|parent| Wait::Owner(parent, OwnerWait::Delivery));
    let wait = delivery.or((pin.spec != view.app(app).spec).then_some(Wait::Confirming));
    wait.filter(|_| !view.has_come(after(round.moved_at, PATIENCE)))
}
