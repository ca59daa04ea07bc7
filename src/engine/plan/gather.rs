//! Gathering lets what is tied to a change and follows the same ref hear of the commit, so that one commit makes one
//! rollout. Order does not rest on it, so it waits only so long, and only where the rollout has to be whole.

use jiff::SignedDuration;

use super::review::{Tasks, has_live_task, has_newer_change};
use crate::engine::evidence::{Inquiry, NewestRevisions, RequiredFreshness, is_being_compared};
use crate::engine::graph::{AppId, BatchId, Flow};
use crate::engine::observe::Need;
use crate::engine::record::{Leftovers, Pins, Round, Stage};
use crate::engine::time::{PATIENCE, after};
use crate::engine::view::View;

/// Answers in other branches may never stop coming.
const LONGEST_PATIENCE: SignedDuration = SignedDuration::from_mins(2);

/// Whether answers have been coming in lately enough to wait for more.
pub fn is_patient(view: &View<'_>, pins: &Pins, batch: BatchId) -> bool {
    let began_at = pins.rounds[batch].began_at;
    let progress_at = began_at.max(pins.progress_at).max(view.observed.answered_at);
    !view.has_come(after(progress_at, PATIENCE).min(after(began_at, LONGEST_PATIENCE)))
}

pub fn gather(inquiry: &mut Inquiry<'_>, pins: &mut Pins, tasks: &Tasks) {
    let (view, graph) = (inquiry.view, inquiry.view.graph);
    resume(view, pins);
    if !pins.rounds.iter().any(|round| round.gathers) {
        return;
    }
    let (newest, mut known) = (NewestRevisions::of(view), graph.per_app(|_| None));
    let must_be_whole = view.rules.roll_back || view.rules.prune_last;
    if must_be_whole && !pins.rounds.iter().all(|round| round.gathers) {
        widen(inquiry, &newest, pins, tasks);
    }
    let expects = graph.per_batch(|batch| {
        let round = pins.rounds[batch];
        let is_patient = round.gathers && is_patient(view, pins, batch);
        let mut expects = false;
        for app in graph.apps_of(batch).filter(|_| round.gathers) {
            let family = [app].into_iter().chain(graph.ancestry(app).map(|(_, owner)| owner));
            let answers = family.map(|it| *known[it].get_or_insert_with(|| ask(inquiry, &newest, &round, it)));
            pins.apps[app].is_expected = answers.fold(false, Flow::join) && is_patient;
            expects |= pins.apps[app].is_expected;
        }
        expects
    });

    // A rollback and a late prune have to know all that the commit changes. An approval, and the queue for
    // slots, only have to know what it changes in their own wave.
    let whole = must_be_whole.then(|| graph.tied_to(&expects));
    for batch in graph.batches() {
        let is_paced = graph.pacing(batch).needs_approval || graph.pacing(batch).max_parallel.is_some();
        let waits = whole.as_ref().map_or(expects[batch] && is_paced, |whole| whole[batch]);
        let round = &mut pins.rounds[batch];
        round.gathers &= waits && round.stage == Stage::Gathering || expects[batch];
        if round.stage == Stage::Gathering && !waits {
            (round.stage, pins.progress_at) = (Stage::Pinning, view.now);
            find_leftovers(view, pins, batch);
        }
    }
}

/// Confirming an Application, or its new spec, can turn up a commit of another repository, of which the rest has to hear too.
fn resume(view: &View<'_>, pins: &mut Pins) {
    let is_found = |app: AppId| {
        let lacks_pin = || pins.pin(app).is_none_or(|pin| pin.spec != view.app(app).spec);
        view.of(app).due == view.observed.tick && (lacks_pin() || pins.apps[app].unconfirmed.is_some())
    };
    let has_found = |batch: BatchId| {
        matches!(pins.rounds[batch].stage, Stage::Pinning | Stage::Releasing) && view.graph.apps_of(batch).any(is_found)
    };
    if view.graph.batches().any(has_found) {
        let tied = view.graph.tied_to(&view.graph.per_batch(has_found));
        pins.rounds
            .iter_mut()
            .zip(tied)
            .for_each(|(round, is_tied)| round.gathers |= is_tied && round.stage != Stage::Held);
    }
}

/// A round begins with what is tied to its first change. A further change that it finds brings in the branches above
/// that one, where they are at rest.
fn widen(inquiry: &mut Inquiry<'_>, newest: &NewestRevisions<'_>, pins: &mut Pins, tasks: &Tasks) {
    let (view, graph) = (inquiry.view, inquiry.view.graph);
    let has_work = |app: AppId| pins.work(app).is_some() || has_live_task(tasks, app);
    let busy = graph.at_or_below(&graph.per_batch(|batch| graph.apps_of(batch).any(has_work)));
    graph.flow_up(|batch, mut changed: Option<BatchId>| {
        let is_aside = !pins.rounds[batch].gathers && !busy[batch] && pins.rounds[batch].stage != Stage::Held;
        if let Some(round) = changed.filter(|_| is_aside).map(|changed| pins.rounds[changed]) {
            let has_news = |app: AppId| has_newer_change(view, pins, app) || ask(inquiry, newest, &round, app);
            if graph.apps_of(batch).any(has_news) {
                pins.begin(graph, batch, round);
            }
        }
        let has_change = graph.apps_of(batch).any(|app| view.of(app).need == Need::Sync);
        if has_change && pins.rounds[batch].stage == Stage::Gathering && is_patient(view, pins, batch) {
            changed = Some(batch);
        }
        changed
    });
}

/// Returns whether news of it is worth waiting for.
fn ask(inquiry: &mut Inquiry<'_>, newest: &NewestRevisions<'_>, round: &Round, app: AppId) -> bool {
    let observation = inquiry.view.of(app);
    if observation.uncompared_since.is_some() {
        return is_being_compared(inquiry.view, app);
    }
    inquiry.since = round.began;
    observation.refreshes.answered < round.began
        && newest.may_be_ahead_of(&observation.app)
        && inquiry.ask(app, "another Application of its repository shows another revision")
}

fn find_leftovers(view: &View<'_>, pins: &mut Pins, batch: BatchId) {
    let tick = view.observed.tick;
    for app in view.graph.apps_of(batch).filter(|app| view.of(*app).needs_prune) {
        let Some(compared) = view.app(app).compared() else { continue };
        pins.apps[app].to_prune = compared.diff.leftovers;
        pins.leftovers = Leftovers {
            freshness: pins.leftovers.freshness.join(RequiredFreshness::of(&compared.target, tick)),
            since: pins.leftovers.since.or(Some(tick)),
            recorded: tick,
            began: pins.leftovers.began.max(pins.rounds[batch].began),
        };
    }
}
