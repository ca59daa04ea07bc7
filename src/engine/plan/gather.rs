//! Gathering lets what is tied to a change and follows the same ref hear of the commit, so that one commit makes one
//! rollout. Order does not rest on it, so it waits only so long, and only where the rollout has to be whole.

use jiff::SignedDuration;

use crate::engine::evidence::{Inquiry, NewestRevisions, RequiredFreshness};
use crate::engine::graph::{AppId, BatchId, Flow};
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

pub fn gather(inquiry: &mut Inquiry<'_>, pins: &mut Pins) {
    let (view, graph) = (inquiry.view, inquiry.view.graph);
    if !pins.rounds.iter().any(|round| round.gathers) {
        return;
    }
    let (newest, mut known) = (NewestRevisions::of(view), graph.per_app(|_| None));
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
    let whole = (view.rules.roll_back || view.rules.prune_last).then(|| graph.tied_to(&expects));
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

/// Returns whether news of it is worth waiting for.
fn ask(inquiry: &mut Inquiry<'_>, newest: &NewestRevisions<'_>, round: &Round, app: AppId) -> bool {
    let observation = inquiry.view.of(app);
    if let Some(since) = observation.uncompared_since.as_deref() {
        return !inquiry.view.has_come(after(*since, PATIENCE));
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
