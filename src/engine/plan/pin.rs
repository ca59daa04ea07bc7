//! Pinning, down the edges: an Application's target is recorded only once it is known to be at least as new as every
//! change that is pinned above it (rule 1).

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::gather::is_patient;
use super::hold::revisions_of;
use super::overtaking::{ask_those_behind, mendings, refs_at_several_commits};
use super::review::{Tasks, follow, has_newer_change, is_released, review};
use crate::engine::evidence::{Inquiry, Newcomers, RequiredFreshness, Unproven, parents_with_spec};
use crate::engine::graph::{AppId, BatchId, Flow, PerBatch, WaveId};
use crate::engine::observe::Need;
use crate::engine::record::{Leftovers, Pin, Pins, Stage};
use crate::engine::time::{PATIENCE, Tick, after};
use crate::engine::view::View;
use crate::engine::wait::{OwnerWait, Wait};
use crate::model::Revision;

/// What the changes pinned above demand of a batch.
#[derive(Clone, Copy, Default)]
struct Demand {
    freshness: RequiredFreshness,
    /// When the last of them was pinned, and when the last of their rounds began.
    recorded: Tick,
    began: Tick,
    /// The last round in which an answer is due above. It may demand more, and the batch would have to be asked twice.
    incomplete: Option<Tick>,
}

impl Flow for Demand {
    fn join(self, other: Self) -> Self {
        Self {
            freshness: self.freshness.join(other.freshness),
            recorded: self.recorded.max(other.recorded),
            began: self.began.max(other.began),
            incomplete: self.incomplete.max(other.incomplete),
        }
    }
}

/// Returns whether there was anything to pin. It may run once in a tick, since ticks order the pins.
pub fn pin(inquiry: &mut Inquiry<'_>, pins: &mut Pins, tasks: &Tasks) -> bool {
    let view = inquiry.view;
    if review(view, pins, tasks) {
        return false;
    }
    let news = news_below(view, pins, tasks);
    let Leftovers { freshness, recorded, began, .. } = pins.leftovers;
    let demands = view.graph.flow_down(Demand { freshness, recorded, began, incomplete: None }, |batch, demand| {
        match pins.rounds[batch].stage {
            Stage::Held => demand,
            _ => pin_batch(inquiry, pins, batch, demand, news[batch]),
        }
    });
    let mut newcomers = BTreeMap::new();
    for batch in view.graph.batches() {
        if pins.rounds[batch].stage == Stage::Releasing {
            rule_out_newcomers(inquiry, pins, batch, demands[batch].freshness, &mut newcomers);
        }
    }
    hold_those_ahead(view, pins);
    ask_those_behind(inquiry, pins);
    true
}

fn pin_batch(
    inquiry: &mut Inquiry<'_>,
    pins: &mut Pins,
    batch: BatchId,
    demand: Demand,
    news: RequiredFreshness,
) -> Demand {
    let (view, began, mut passed_on) = (inquiry.view, pins.rounds[batch].began, demand);
    inquiry.since = began;
    for app in view.graph.apps_of(batch) {
        let incomplete = confirm(inquiry, pins, (app, batch), demand, news).then_some(began);
        let change = pins.pin(app).filter(|pin| pin.is_change).map(|pin| {
            // No sooner than the round began, so that one refresh of each Application serves all of its changes.
            let freshness = RequiredFreshness::of(&pin.target, pin.seen.max(began));
            Demand { freshness, recorded: pin.recorded, began, incomplete }
        });
        passed_on = passed_on.join(change.unwrap_or(Demand { incomplete, ..Demand::default() }));
    }
    let round = &mut pins.rounds[batch];
    match (round.stage, passed_on.incomplete == Some(began)) {
        (Stage::Releasing, true) => round.stage = Stage::Pinning,
        (Stage::Pinning, false) => {
            (round.stage, round.pinned, round.moved_at) = (Stage::Releasing, view.observed.tick, view.now);
            view.wake_at(view.now);
        }
        _ => {}
    }
    passed_on
}

/// For each batch, the news below it that may have withdrawn or mended its own change: a newer target of an Application
/// that a rollout has synced, a change at a commit that not all changes of its ref show, another commit that was heard
/// of after such a change, or the end of an error or of an unsynced change (rule 3). One refresh since the last round
/// began, its own or one below it, serves for all of that.
fn news_below(view: &View<'_>, pins: &Pins, tasks: &Tasks) -> PerBatch<RequiredFreshness> {
    let mut all = view.graph.per_batch(|_| RequiredFreshness::default());
    let changes = |app: AppId| revisions_of(view, app).filter(move |_| view.of(app).need == Need::Sync);
    let disputed = refs_at_several_commits(view.graph.apps().flat_map(changes));
    let mut oldest = BTreeMap::new();
    for (seen, revision) in view.graph.apps().flat_map(|app| changes(app).map(move |it| (view.of(app).seen, it))) {
        let known = oldest.entry(revision.head).or_insert((seen, &revision.value));
        *known = (seen, &revision.value).min(*known);
    }
    let began = view.graph.flow_up(|batch, below: Option<Tick>| below.join(Some(pins.rounds[batch].began)));
    view.graph.flow_up(|batch, below: RequiredFreshness| {
        all[batch] = below.until(began[batch].unwrap_or_default());
        view.graph.apps_of(batch).fold(below, |all, app| {
            let observation = view.of(app);
            let is_later = |it: &Revision| {
                oldest.get(&it.head).is_some_and(|(seen, commit)| *seen < observation.seen && **commit != it.value)
            };
            let counts = is_released(tasks, app)
                || !disputed.is_empty() && changes(app).any(|it| disputed.contains(&it.head))
                || revisions_of(view, app).any(is_later);
            let own = observation.app.target().filter(|_| counts).map(|it| RequiredFreshness::of(it, observation.seen));
            all.join(own.unwrap_or_default()).join(mendings(view, app))
        })
    });
    all
}

/// Pins one Application if it can. Returns whether those below should wait for it.
fn confirm(
    inquiry: &mut Inquiry<'_>,
    pins: &mut Pins,
    (app, batch): (AppId, BatchId),
    demand: Demand,
    news: RequiredFreshness,
) -> bool {
    let (view, round) = (inquiry.view, pins.rounds[batch]);
    let (is_pinned, has_change) = (pins.pin(app).is_some(), view.of(app).need == Need::Sync);
    let is_expected = pins.apps[app].is_expected && !is_pinned && (has_change || demand.freshness.is_empty());
    (pins.apps[app].unconfirmed, pins.apps[app].defers) = (None, false);
    let (unproven, may_pin_anyway) = if pins.pin(app).is_some_and(|pin| pin.confirmed >= demand.recorded.max(1)) {
        return false;
    } else if round.stage == Stage::Gathering || is_expected {
        pins.apps[app].unconfirmed = (!demand.freshness.is_empty()).then_some(Wait::Confirming);
        return has_change;
    } else if demand.incomplete == Some(round.began) {
        (Some(Unproven { wait: Wait::Confirming, is_brief: false }), false)
    } else if let Some(parent) = awaited_member_parent(inquiry, pins, app) {
        (Some(Unproven::of_owner(parent, OwnerWait::Delivery, false)), false)
    } else if demand.began > round.began && has_newer_change(view, pins, app) {
        // It was left out of that later round, as older tasks above it go first (rule 2).
        pins.apps[app].defers = true;
        return false;
    } else {
        let own_look = match has_change {
            true => inquiry.confirm_comparison(app, news, "a newer change goes out below it"),
            false => Ok(()),
        };
        let against_above = match demand.freshness.is_empty() {
            true if has_change => inquiry.rule_out_older_spec(app).and(spec_on_its_way(view, app, round.is_last_look)),
            true => spec_on_its_way(view, app, round.is_last_look),
            false => inquiry.confirm(app, demand.freshness),
        };
        (against_above.and(own_look).err(), own_look.is_ok())
    };
    pins.apps[app].unconfirmed = unproven.map(|unproven| unproven.wait);
    match unproven {
        None => record(view, pins, app, view.observed.tick),
        Some(_) if is_pinned => {}
        Some(Unproven { is_brief: true, .. }) if is_patient(view, pins, batch) => return true,
        // It holds those above it, but its own change can go out.
        Some(_) if may_pin_anyway => record(view, pins, app, 0),
        Some(_) => {}
    }
    false
}

/// A parent that this rollout has yet to sync, and that will then bring this one a new spec. After a rollback it is
/// awaited until it has, since the spec that it put back may be older than the one that is deployed.
fn awaited_member_parent(inquiry: &mut Inquiry<'_>, pins: &Pins, app: AppId) -> Option<AppId> {
    let view = inquiry.view;
    let will_sync = |owner: AppId| {
        let observation = view.of(owner);
        let is_due = pins.pin(owner).map_or(observation.need == Need::Sync, |_| pins.pending(owner).is_some());
        observation.marks().is_rolled_back || is_due && !observation.is_operating_in_earnest()
    };
    let mut ancestry = view.graph.ancestry(app);
    ancestry.find(|(child, owner)| will_sync(*owner) && inquiry.awaits_delivery(*child, *owner)).map(|(_, owner)| owner)
}

/// Order does not need it, but syncing the new revision with the old spec would be of no use to anyone. And before a
/// rollback, that spec may be the fix.
pub fn spec_on_its_way(view: &View<'_>, app: AppId, is_last_look: bool) -> Result<(), Unproven> {
    if is_last_look && view.of(app).uncompared_since.is_some() {
        return Err(Unproven { wait: Wait::Confirming, is_brief: true });
    }
    let is_wanted = is_last_look || view.of(app).need == Need::Sync;
    let coming = is_wanted.then(|| parents_with_spec(view, app).next()).flatten();
    coming.map_or(Ok(()), |parent| Err(Unproven::of_owner(parent, OwnerWait::Delivery, true)))
}

fn record(view: &View<'_>, pins: &mut Pins, app: AppId, confirmed: Tick) {
    let observation = view.of(app);
    let Some(target) = observation.app.target() else { return };
    if let Some(pin) = pins.apps[app].pin.as_mut().filter(|pin| pin.target.digest == target.digest) {
        pin.confirmed = confirmed;
        return;
    }
    let mut pin = Pin {
        target: target.clone(),
        spec: observation.app.spec,
        seen: observation.seen,
        due: observation.due,
        is_change: observation.need == Need::Sync,
        recorded: view.observed.tick,
        recorded_at: view.now,
        confirmed,
        newcomers: Some(Wait::Confirming),
        ahead_of: None,
        is_behind: false,
        is_approved: false,
        is_reached: false,
        has_drifted: false,
        later: Vec::new(),
    };
    follow(&mut pin, observation, view.graph.is_member(app));
    pins.apps[app].pin = Some(Box::new(pin));
    if confirmed > 0 {
        pins.progress_at = view.now;
    }
}

/// One that defers its newer change passes only for the changes that it had been confirmed against.
fn hold_those_ahead(view: &View<'_>, pins: &mut Pins) {
    view.graph.flow_up(|batch, below: Option<Reverse<(Tick, AppId)>>| {
        view.graph.apps_of(batch).fold(below, |oldest, app| {
            let pinning = &mut pins.apps[app];
            let Some(pin) = pinning.pin.as_mut() else { return oldest };
            pin.ahead_of = below.filter(|below| below.0.0 < pin.recorded).map(|below| below.0.1);
            oldest.join(pinning.defers.then_some(Reverse((pin.confirmed, app))))
        })
    });
}

fn rule_out_newcomers(
    inquiry: &mut Inquiry<'_>,
    pins: &mut Pins,
    batch: BatchId,
    required: RequiredFreshness,
    known: &mut BTreeMap<WaveId, Newcomers>,
) {
    let (view, wave) = (inquiry.view, inquiry.view.graph.wave_of_batch(batch));
    let (has_needs, has_edges) = (view.graph.has_needs(batch), !view.graph.layout.dependencies.named.is_empty());
    inquiry.since = pins.rounds[batch].began;
    for app in view.graph.apps_of(batch) {
        let Some(pin) = pins.pending(app).filter(|pin| pin.newcomers.is_some()) else { continue };
        // The commit may add an edge, which comes through the owner. If that is in error or slow, the edges stand.
        let is_worth_waiting = |it: &Unproven| it.is_brief && !view.has_come(after(pin.recorded_at, PATIENCE));
        let edges = has_edges.then(|| inquiry.confirm_spec(app, required).err().filter(is_worth_waiting)).flatten();
        // Derived waves come and go with the members, so there may be one below the lowest. So may a glob's matches.
        let has_room_below = has_needs || view.rules.is_derived() || view.app(app).shape.depends_on.is_some();
        let order = has_room_below.then(|| {
            known.entry(wave).or_insert_with(|| Newcomers::below(view, wave)).rule_out(inquiry, app, required).err()
        });
        let is_firm = |it: &Unproven| has_needs || !has_edges || matches!(it.wait, Wait::Owner(_, OwnerWait::Creation));
        let wait = order.flatten().filter(is_firm).or(edges).map(|unproven| unproven.wait);
        pins.apps[app].pin.iter_mut().for_each(|pin| pin.newcomers = wait);
    }
}
