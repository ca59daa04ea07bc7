//! When a rollout takes newer targets (rules 2 and 3). It runs to its end, so that a stream of commits cannot starve
//! the top wave, but one that is not moving must let a fix through.

use std::collections::BTreeMap;

use jiff::SignedDuration;

use super::assess::{has_moved_from_pin, has_newer_change};
use crate::engine::evidence::RequiredFreshness;
use crate::engine::graph::{AppId, Flow, Node, PerWave, WaveId};
use crate::engine::record::{Pin, Record, Round};
use crate::engine::standing::{Obstacle, Standing, WaveStanding};
use crate::engine::time::{PATIENCE, Tick, after, backoff};
use crate::engine::view::View;
use crate::engine::wait::Wait;
use crate::model::{Digest, Health, OperationState, Revision};

const LONGEST_PATIENCE: SignedDuration = SignedDuration::from_hours(1);

/// A wave that holds the rollout up and gives way to a newer change, with the words for why.
pub fn giving_way(view: &View<'_>, record: &Record, standing: &Standing) -> Option<(WaveId, &'static str)> {
    let round = record.round.as_deref()?;
    let is_newer = |app: AppId| {
        has_newer_change(view, round, app) && view.graph.wave_of(app).is_some_and(|it| !standing.waves[it].is_skipped)
    };
    view.graph.members().find(|app| is_newer(*app))?;
    let mut has_newer_below: PerWave<bool> = view.graph.waves().map(|_| false).collect();
    view.graph.flow_up(|node, below| {
        let Node::Wave(wave) = node else { return below };
        has_newer_below[wave] = below;
        below || view.graph.apps_in(wave).any(is_newer)
    });

    standing.blocked().filter(|wave| standing.waves[*wave].is_awaited).find_map(|id| {
        let wave = &standing.waves[id];
        // It doubles with each restart, so that a slow wave still finishes.
        let patience = backoff(PATIENCE, 2, record.waves[id].restarts.into(), LONGEST_PATIENCE);
        let why = match wave.obstacle {
            _ if wave.has_failed() => "had failed",
            _ if wave.is_idle => "was waiting",
            Some(Obstacle::Soak { runs_out: true, .. }) => return None,
            Some(Obstacle::Soak { .. }) => "was soaking",
            _ if !has_newer_below[id] && is_at_work(view, standing, wave) => return None,
            _ if view.has_come(after(round.moved_at, patience)) => "was stuck",
            _ => return None,
        };
        Some((id, why))
    })
}

/// Our syncs run while all is Healthy, as during a migration, and the rest of the wave queues behind them.
fn is_at_work(view: &View<'_>, standing: &Standing, wave: &WaveStanding) -> bool {
    let is_running = |app: &AppId| {
        let operation = view.app(*app).active_operation().filter(|operation| operation.stamp().is_some());
        let is_running =
            operation.is_some_and(|it| matches!(it.state, OperationState::Running | OperationState::AwaitingHook));
        is_running && !view.graph.place(*app).passes_later
    };
    let is_well = |app: &AppId| {
        view.app(*app).health == Health::Healthy && (is_running(app) || standing.waits[*app] == Some(Wait::Turn))
    };
    wave.obstacle.is_none() && wave.blockers.iter().all(is_well) && wave.blockers.iter().any(is_running)
}

/// Whether some task that has yet to start is older than news below it that came during this round: a later commit
/// of its own ref, a newer target for a member that the rollout has synced already, or the end of an error. Its own
/// commit may be the one that was withdrawn or mended.
pub fn is_overtaken(view: &View<'_>, record: &Record, round: &Round) -> bool {
    let mut is_overtaken = false;
    // For each ref, the last commit that a change below was pinned at, and when that was seen.
    let mut commits: BTreeMap<Digest, (Tick, &str)> = BTreeMap::new();
    view.graph.flow_up(|node, below: RequiredFreshness| match node {
        Node::App(app) => {
            if let Some((pin, looked)) = unstarted(view, record, round, app) {
                let is_behind = |own: &Revision| {
                    commits.get(&own.head).is_some_and(|(seen, commit)| *commit != &*own.value && looked < *seen)
                };
                is_overtaken |= looked < below.since(Some(&pin.target)) || pin.target.revisions.iter().any(is_behind);
            }
            below.join(news_of(view, record, round, app))
        }
        Node::Wave(wave) => {
            for pin in view.graph.apps_in(wave).filter_map(|app| round.pending(app)) {
                let seen = pin.change.unwrap_or_default();
                for revision in pin.target.revisions.iter().filter(|_| seen > round.began) {
                    let known = commits.entry(revision.head).or_default();
                    *known = (*known).max((seen, &revision.value));
                }
            }
            below
        }
        Node::Parent(_) => below,
    });
    is_overtaken
}

/// Whether the commits that overtook a round have stopped, as far as the members that it has synced can tell.
pub fn may_mend_mixed_pins(view: &View<'_>, record: &Record) -> bool {
    let Some((round, mixed_at)) = record.round.as_deref().and_then(|it| Some((it, it.mixed_at?))) else { return false };
    let has_news = |app: AppId| record.task_out(app).is_some() && has_moved_from_pin(view, round, app);
    !view.graph.members().any(has_news) && view.has_come(after(mixed_at, PATIENCE))
}

/// Its pin if that has yet to start, and the last tick since which Git is known to have held that target.
fn unstarted<'a>(view: &View<'_>, record: &Record, round: &'a Round, app: AppId) -> Option<(&'a Pin, Tick)> {
    let (observation, pin) = (view.of(app), round.pending(app)?);
    let is_retried = observation.own_operation().is_some_and(|own| view.attempt.supersedes(own.stamp.attempt));
    let is_released = record.task(app).is_some_and(|task| task.released == Some(pin.target.digest));
    let is_started = observation.sent().is_some() || is_released && !is_retried;
    let is_present = observation.app.target().is_some_and(|present| present.digest == pin.target.digest);
    (!is_started).then_some((pin, if is_present { observation.refreshes.fresh } else { 0 }))
}

fn news_of(view: &View<'_>, record: &Record, round: &Round, app: AppId) -> RequiredFreshness {
    let (observation, released) = (view.of(app), record.task(app).and_then(|task| task.released));
    let repinned = round.pending(app).filter(|pin| released.is_some_and(|released| released != pin.target.digest));
    let retargeted = repinned.and_then(|pin| Some((&pin.target, pin.change?)));
    let mended = observation.app.target().map(|target| (target, observation.mended));
    let news = retargeted.into_iter().chain(mended).filter(|(_, seen)| *seen > round.began);
    news.fold(RequiredFreshness::default(), |all, (target, seen)| all.join(RequiredFreshness::of(target, seen)))
}
