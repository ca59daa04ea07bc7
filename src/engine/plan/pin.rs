//! Pinning, down the edges: an Application's target is recorded only once it is known to be at least as new as every
//! change that is pinned above it (rule 1).

use super::gather::is_patient;
use crate::engine::evidence::{Inquiry, Newcomers, RequiredFreshness, Unproven, is_undelivered, listing};
use crate::engine::graph::{AppId, Flow, Node, PerApp, PerWave, WaveId};
use crate::engine::observe::{Need, Observation};
use crate::engine::record::{Pin, Round, Stage, Task};
use crate::engine::time::Tick;
use crate::engine::view::View;
use crate::engine::wait::{OwnerWait, Wait};
use crate::model::{ChildState, OperationState};

type Tasks = PerApp<Option<Box<Task>>>;

/// Under a stream of commits, how many later targets of an observed Application are known again when it syncs one.
const LATER_TARGETS: usize = 32;

/// What the changes pinned above demand of a node.
#[derive(Clone, Copy, Default)]
struct Demand {
    freshness: RequiredFreshness,
    /// When the last of them was pinned.
    recorded: Tick,
    /// An answer that is due above may demand more, and the node would have to be asked twice.
    is_incomplete: bool,
}

impl Flow for Demand {
    fn join(self, other: Self) -> Self {
        Self {
            freshness: self.freshness.join(other.freshness),
            recorded: self.recorded.max(other.recorded),
            is_incomplete: self.is_incomplete || other.is_incomplete,
        }
    }
}

/// Returns whether there was anything to pin.
pub fn pin(inquiry: &mut Inquiry<'_>, round: &mut Round, tasks: &Tasks) -> bool {
    let view = inquiry.view;
    if review(view, round, tasks) && round.stage == Stage::Releasing {
        return false;
    }
    let news_below = news_below(view, round, tasks);
    let top = Demand { freshness: round.leftovers, ..Demand::default() };
    let mut by_wave: PerWave<Demand> = view.graph.waves().map(|_| Demand::default()).collect();
    view.graph.flow_down(top, |node, demand| {
        let Node::App(app) = node else { return demand };
        let is_incomplete = confirm(inquiry, round, app, demand, news_below[app]);
        let change =
            round.pin(app).and_then(|pin| Some((RequiredFreshness::of(&pin.target, pin.change?), pin.recorded)));
        let (freshness, recorded) = change.unwrap_or_default();
        let demand = demand.join(Demand { freshness, recorded, is_incomplete });
        view.graph.wave_of(app).into_iter().for_each(|wave| by_wave[wave] = by_wave[wave].join(demand));
        demand
    });
    for (wave, demand) in by_wave.iter_enumerated().filter(|(_, demand)| !demand.is_incomplete) {
        rule_out_newcomers(inquiry, round, wave, demand.freshness);
    }
    if by_wave.iter().any(|demand| demand.is_incomplete) {
        round.stage = Stage::Pinning;
    } else if round.stage == Stage::Pinning {
        (round.stage, round.moved_at) = (Stage::Releasing, view.now);
    }
    true
}

/// Brings the pins up to the observations, and drops those that no longer hold. Returns whether all are complete.
fn review(view: &View<'_>, round: &mut Round, tasks: &Tasks) -> bool {
    let mut is_complete = true;
    view.graph.flow_down(false, |node, has_pending_above| {
        let Node::App(app) = node else { return has_pending_above };
        let (observation, pinning) = (view.of(app), &mut round.apps[app]);
        let is_released = tasks[app].as_ref().is_some_and(|task| task.is_out());
        pinning.pin.take_if(|pin| is_outdated(view, app, pin, !has_pending_above && !is_released));
        pinning.pin.iter_mut().for_each(|pin| follow(pin, observation, view.graph.is_member(app)));
        pinning.to_prune.take_if(|_| !observation.is_busy() && observation.app.is_sound() && !observation.needs_prune);

        let is_confirmed = pinning.unconfirmed.is_none() && pinning.pin.as_ref().is_some_and(|pin| pin.confirmed > 0);
        let pending = round.pending(app);
        is_complete &= is_confirmed && pending.is_none_or(|pin| pin.newcomers.is_none());
        has_pending_above || pending.is_some()
    });
    is_complete
}

/// `may_join` says that it has no part in the rollout yet, and would pass no task by taking one.
fn is_outdated(view: &View<'_>, app: AppId, pin: &Pin, may_join: bool) -> bool {
    let observation = view.of(app);
    if pin.recorded < observation.bypassed {
        // Syncing the pin now could take the member backward, and having reached it says nothing any more.
        return true;
    }
    let Some(present) = observation.app.target() else { return false };
    let has_moved = pin.target.digest != present.digest;
    if pin.is_reached && !has_moved && observation.need == Need::Sync {
        // It reached the pin by way of a later target, and Git has gone back since.
        return true;
    }
    if pin.change.is_some() {
        // An operation always lands at the live destination, so the pinned target is no longer to be had.
        return has_moved && !pin.is_reached && pin.target.placement != present.placement;
    }
    if observation.need != Need::Sync {
        return has_moved && !pin.is_reached && view.graph.is_member(app);
    }
    // A member with nothing left to do waits for the next round, unless its new spec belongs to this one: a member
    // delivered it, or an owner that is still at the commit which it had then (rule 4).
    let root = view.graph.ancestry(app).last().map(|(_, root)| view.of(root));
    let is_same_commit = pin.spec != observation.app.spec && root.is_some_and(|root| root.seen <= pin.recorded);
    !has_moved || !pin.is_reached || view.graph.has_member_ancestor(app) || is_same_commit && may_join
}

/// Notes when the pin is reached. Any target that it shows now was seen after the pin, and so is no older.
fn follow(pin: &mut Pin, observation: &Observation, is_member: bool) {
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

/// For each Application, the news below it from before this round that may have withdrawn or mended its own change: a
/// newer target of one that the rollout has synced, or the end of an error (rule 3).
fn news_below(view: &View<'_>, round: &Round, tasks: &Tasks) -> PerApp<RequiredFreshness> {
    let mut all = view.graph.per_app(|_| RequiredFreshness::default());
    view.graph.flow_up(|node, below: RequiredFreshness| {
        let Node::App(app) = node else { return below };
        all[app] = below;
        let observation = view.of(app);
        let is_released = tasks[app].as_ref().is_some_and(|task| task.is_out());
        let news = observation.mended.max(if is_released { observation.seen } else { 0 }).min(round.began);
        let target = observation.app.target().filter(|_| news > 0);
        target.map_or(below, |target| below.join(RequiredFreshness::of(target, news)))
    });
    all
}

/// Pins one Application if it can. Returns whether those below should wait for it.
fn confirm(inquiry: &mut Inquiry<'_>, round: &mut Round, app: AppId, demand: Demand, news: RequiredFreshness) -> bool {
    let view = inquiry.view;
    let is_pinned = round.pin(app).is_some();
    let (unproven, may_pin_anyway) = if round.pin(app).is_some_and(|pin| pin.confirmed >= demand.recorded.max(1)) {
        round.apps[app].unconfirmed = None;
        return false;
    } else if demand.is_incomplete {
        (Some(Unproven { wait: Wait::Confirming, is_brief: false }), false)
    } else if let Some(parent) = awaited_member_parent(view, round, app) {
        (Some(Unproven::of_owner(parent, OwnerWait::Delivery, false)), false)
    } else {
        let own_look = match view.of(app).need {
            Need::Sync => inquiry.confirm_comparison(app, news, "a newer change goes out below it"),
            _ => Ok(()),
        };
        let against_above = match demand.freshness.is_empty() {
            true => spec_on_its_way(view, app),
            false => inquiry.confirm(app, demand.freshness),
        };
        (against_above.and(own_look).err(), own_look.is_ok())
    };
    round.apps[app].unconfirmed = unproven.map(|unproven| unproven.wait);
    match unproven {
        None => record(view, round, app, view.observed.tick),
        Some(_) if is_pinned => {}
        Some(Unproven { is_brief: true, .. }) if is_patient(view, round) => return true,
        // It holds those above it, but its own change can go out.
        Some(_) if may_pin_anyway => record(view, round, app, 0),
        Some(_) => {}
    }
    false
}

/// A parent that this rollout has yet to sync, and that will then bring this one a new spec. After a rollback it is
/// awaited until it has, since the spec that it put back may be older than the one that is deployed.
fn awaited_member_parent(view: &View<'_>, round: &Round, app: AppId) -> Option<AppId> {
    let will_sync = |owner: AppId| {
        let observation = view.of(owner);
        let is_due = round.pin(owner).map_or(observation.need == Need::Sync, |_| round.pending(owner).is_some());
        observation.marks().is_rolled_back || is_due && !observation.is_operating_in_earnest()
    };
    let mut ancestry = view.graph.ancestry(app);
    ancestry.find(|(child, owner)| will_sync(*owner) && is_undelivered(view, *child, *owner)).map(|(_, owner)| owner)
}

/// Order does not need it, but syncing the new revision with the old spec would be of no use to anyone.
fn spec_on_its_way(view: &View<'_>, app: AppId) -> Result<(), Unproven> {
    let is_coming = |(child, owner): &(AppId, AppId)| {
        listing(view, *child, *owner).is_some_and(|child| child.state == ChildState::Unapplied)
    };
    let coming = (view.of(app).need == Need::Sync).then(|| view.graph.ancestry(app).find(is_coming)).flatten();
    coming.map_or(Ok(()), |(_, owner)| Err(Unproven::of_owner(owner, OwnerWait::Delivery, true)))
}

fn record(view: &View<'_>, round: &mut Round, app: AppId, confirmed: Tick) {
    let observation = view.of(app);
    let Some(target) = observation.app.target() else { return };
    if let Some(pin) = round.apps[app].pin.as_mut().filter(|pin| pin.target.digest == target.digest) {
        pin.confirmed = confirmed;
        return;
    }
    let mut pin = Pin {
        target: target.clone(),
        spec: observation.app.spec,
        // No sooner than the round began, so that one refresh of each Application serves all of its changes.
        change: (observation.need == Need::Sync).then(|| observation.seen.max(round.began)),
        recorded: view.observed.tick,
        confirmed,
        newcomers: Some(Wait::Confirming),
        is_approved: false,
        is_reached: false,
        has_drifted: false,
        later: Vec::new(),
    };
    follow(&mut pin, observation, view.graph.is_member(app));
    round.apps[app].pin = Some(Box::new(pin));
    if confirmed > 0 {
        round.progress_at = view.now;
    }
}

fn rule_out_newcomers(inquiry: &mut Inquiry<'_>, round: &mut Round, wave: WaveId, required: RequiredFreshness) {
    let view = inquiry.view;
    // Derived waves come and go with the members, so there may be one below the lowest.
    let has_room_below = view.graph.has_wave_below(wave) || view.rules.is_derived();
    let mut newcomers = None;
    for app in view.graph.apps_in(wave) {
        if round.pending(app).is_some_and(|pin| pin.newcomers.is_some()) {
            let unproven = has_room_below.then(|| {
                newcomers.get_or_insert_with(|| Newcomers::below(inquiry, wave, required)).rule_out(inquiry, app).err()
            });
            round.apps[app].pin.iter_mut().for_each(|pin| pin.newcomers = unproven.flatten().map(|it| it.wait));
        }
    }
}
