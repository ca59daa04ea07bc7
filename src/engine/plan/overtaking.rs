//! Whenever a newer change goes out below unstarted tasks, they look at Git again, so that neither a broken nor a
//! withdrawn commit goes higher (rule 3).

use std::collections::{BTreeMap, BTreeSet};

use super::review::{has_moved_from_pin, has_newer_spec};
use crate::engine::evidence::{Inquiry, RequiredFreshness};
use crate::engine::graph::{AppId, BatchId, Batches, Flow};
use crate::engine::observe::Need;
use crate::engine::record::{Pin, Pins, Record, Round, Stage};
use crate::engine::time::{PATIENCE, Tick, after};
use crate::engine::view::View;
use crate::model::{Digest, Revision, Target};

/// A round that news from below overtakes before it can start anything is repeated this often. Without a bound, commits
/// that come faster than refreshes would stop everything.
const FALSE_STARTS: u8 = 2;
/// Each ref that is pinned at several commits costs a pass over the graph.
const MOST_REFS: usize = 16;

/// Repeats the rounds that have been overtaken.
pub fn repeat_overtaken(view: &View<'_>, record: &mut Record) {
    let Some(pins) = record.pins.as_deref() else { return };
    // Until all below a task is pinned, more news may come.
    let is_early = view.graph.flow_up(|batch, is_early| is_early || pins.rounds[batch].is_pinning());
    let mut overtaken = overtaken(view, record, pins);

    let Some(pins) = record.pins.as_deref_mut() else { return };
    for (batch, round) in pins.rounds.iter_mut_enumerated() {
        let is_overtaken = round.is_overtaken || overtaken[batch];
        (round.is_overtaken, overtaken[batch]) = (is_overtaken && is_early[batch], is_overtaken && !is_early[batch]);
    }
    let rounds = || pins.rounds.iter_enumerated().filter(|(batch, _)| overtaken[*batch]).map(|(_, round)| round);
    let false_starts = rounds().map(|round| round.false_starts.map_or(0, |count| count + 1)).max();
    let is_last_look = rounds().any(|round| round.is_last_look);
    let scope = false_starts.map(|_| in_rounds_of(view, pins, &overtaken));
    view.graph.batches().filter(|batch| !is_early[*batch]).for_each(|batch| pins.rounds[batch].false_starts = None);

    let Some(scope) = scope else { return };
    if false_starts > Some(FALSE_STARTS) {
        for (batch, round) in pins.rounds.iter_mut_enumerated().filter(|(batch, _)| scope[*batch]) {
            (round.began, round.mixed_at) = (view.observed.tick, overtaken[batch].then_some(view.now));
        }
    } else {
        pins.begin_all(view.graph, &scope, Round { false_starts, is_last_look, ..Round::new(view) });
        view.wake_at(view.now);
    }
}

/// A round that went on with mixed pins looks once more, when the members that it has synced show no newer commit.
pub fn mend_mixed_pins(view: &View<'_>, record: &mut Record) {
    let Some(pins) = record.pins.as_deref().filter(|pins| pins.rounds.iter().any(|it| it.mixed_at.is_some())) else {
        return;
    };
    let has_news = |app: AppId| record.task_out(app).is_some() && has_moved_from_pin(view, pins, app);
    let is_busy = view.graph.flow_up(|batch, is_busy| is_busy || view.graph.apps_of(batch).any(has_news));
    let due = view.graph.per_batch(|batch| {
        let waits = || view.graph.apps_of(batch).any(|app| unstarted(view, record, pins, app).is_some());
        pins.rounds[batch].mixed_at.is_some_and(|at| !is_busy[batch] && waits() && view.has_come(after(at, PATIENCE)))
    });
    let scope = in_rounds_of(view, pins, &due);
    record.pins.iter_mut().for_each(|pins| pins.begin_all(view.graph, &scope, Round::new(view)));
}

/// What is tied to these batches and began with one of them. The rest may be serving another branch.
fn in_rounds_of(view: &View<'_>, pins: &Pins, seeds: &Batches) -> Batches {
    let began: BTreeSet<Tick> = view.graph.batches().filter(|it| seeds[*it]).map(|it| pins.rounds[it].began).collect();
    let tied = view.graph.tied_to(seeds);
    view.graph
        .per_batch(|it| tied[it] && began.contains(&pins.rounds[it].began) && pins.rounds[it].stage != Stage::Held)
}

/// The batches with a task that has yet to start and is older than news below it that came during its round: a later
/// commit of its own ref, a change that was pinned after its own spec had been replaced, a newer target for a member
/// that has been synced already, or the end of an error or of an unsynced change.
fn overtaken(view: &View<'_>, record: &Record, pins: &Pins) -> Batches {
    let graph = view.graph;
    let waiting = |batch: BatchId| {
        graph.apps_of(batch).filter_map(move |app| {
            unstarted(view, record, pins, app).map(|(pin, looked)| (app, pin, looked.max(pins.rounds[batch].began)))
        })
    };
    let mut overtaken = graph.per_batch(|_| false);
    graph.flow_up(|batch, below: RequiredFreshness| {
        overtaken[batch] =
            !below.is_empty() && waiting(batch).any(|(_, pin, looked)| looked < below.since(Some(&pin.target)));
        graph.apps_of(batch).fold(below, |all, app| all.join(news_of(view, record, pins, app)))
    });
    graph.flow_up(|batch, has_new_pin_below: bool| {
        let is_replaced = |(app, pin, _): (AppId, &Pin, Tick)| has_newer_spec(view, app, pin);
        overtaken[batch] |= has_new_pin_below && waiting(batch).any(is_replaced);
        let mut pending = graph.apps_of(batch).filter_map(|app| pins.pending(app));
        has_new_pin_below || pending.any(|pin| pin.recorded == view.observed.tick)
    });
    let pinned = graph.apps().filter_map(|app| pins.pending(app)).flat_map(|pin| &pin.target.revisions);
    for head in refs_at_several_commits(pinned) {
        graph.flow_up(|batch, below @ (changes, last): (RequiredFreshness, Option<(Tick, &str)>)| {
            let is_older = |(app, pin, looked): (AppId, &Pin, Tick)| {
                let Some(own) = commit_of(&pin.target, head) else { return false };
                let shown =
                    view.app(app).target().and_then(|it| commit_of(it, head)).filter(|it| it.value != own.value);
                looked < changes.since_at(own.digest())
                    || shown.zip(last).is_some_and(|(it, last)| *it.value == *last.1)
            };
            overtaken[batch] |= last.is_some() && waiting(batch).any(is_older);
            let pending = graph.apps_of(batch).filter_map(|app| pins.pending(app));
            let commits = pending.filter_map(|pin| Some((pin, commit_of(&pin.target, head)?)));
            commits
                .map(|(pin, commit)| (RequiredFreshness::of_commit(commit, pin.due), Some((pin.seen, &*commit.value))))
                .fold(below, Flow::join)
        });
    }
    overtaken
}

/// A dependency that has skipped a commit and its revert shows no change, only a later commit. A task that is behind it
/// only has to answer a refresh, which costs a busy repository far less than another round.
pub fn ask_those_behind(inquiry: &mut Inquiry<'_>, pins: &mut Pins) {
    let (view, graph) = (inquiry.view, inquiry.view.graph);
    pins.apps.iter_mut().filter_map(|app| app.pin.as_mut()).for_each(|pin| pin.is_behind = false);
    let pinned = graph.apps().filter_map(|app| pins.pin(app)).flat_map(|pin| &pin.target.revisions);
    for head in refs_at_several_commits(pinned) {
        graph.flow_up(|batch, below: RequiredFreshness| {
            graph.apps_of(batch).fold(below, |all, app| {
                let (observation, Some(pin)) = (view.of(app), pins.apps[app].pin.as_mut()) else { return all };
                let waiting = observation.app.target().filter(|_| pin.is_change && observation.need == Need::Sync);
                inquiry.since = waiting.and_then(|it| commit_of(it, head)).map_or(0, |it| below.since_at(it.digest()));
                pin.is_behind |= observation.seen.max(observation.refreshes.answered) < inquiry.since
                    && inquiry.ask(app, "a dependency is at a later commit");
                commit_of(&pin.target, head).map_or(all, |it| all.join(RequiredFreshness::of_commit(it, pin.seen)))
            })
        });
    }
}

fn commit_of(target: &Target, head: Digest) -> Option<&Revision> {
    target.revisions.iter().find(|revision| revision.head == head)
}

pub fn refs_at_several_commits<'a>(revisions: impl Iterator<Item = &'a Revision>) -> BTreeSet<Digest> {
    let (mut first, mut several) = (BTreeMap::new(), BTreeSet::new());
    for Revision { head, value } in revisions {
        if *first.entry(head).or_insert(value) != value && several.len() < MOST_REFS {
            several.insert(*head);
        }
    }
    several
}

/// Its pin if that has yet to start, and the last tick since which Git is known to have held that target.
pub fn unstarted<'a>(view: &View<'_>, record: &Record, pins: &'a Pins, app: AppId) -> Option<(&'a Pin, Tick)> {
    let (observation, pin) = (view.of(app), pins.pending(app)?);
    let is_released = record.live_task(app).is_some_and(|task| task.released == Some(pin.target.digest));
    let is_started = observation.awaits_operation() || is_released && !will_be_sent_again(view, app, pin);
    let is_present = observation.app.target().is_some_and(|present| present.digest == pin.target.digest);
    (!is_started).then_some((pin, if is_present { observation.refreshes.fresh } else { 0 }))
}

fn will_be_sent_again(view: &View<'_>, app: AppId, pin: &Pin) -> bool {
    let observation = view.of(app);
    let is_retried = observation.own_operation().is_some_and(|own| view.attempt.supersedes(own.stamp.attempt));
    let is_lost = !observation.is_busy() && !observation.has_failed_at(pin.target.digest, view.attempt);
    let catches_up =
        view.graph.may_be_tolerated(app) && observation.has_failed_to_reach() && !observation.is_operating();
    is_retried || is_lost || catches_up
}

fn news_of(view: &View<'_>, record: &Record, pins: &Pins, app: AppId) -> RequiredFreshness {
    let released = record.live_task(app).and_then(|task| task.released);
    let repinned = pins.pending(app).filter(|pin| released.is_some_and(|released| released != pin.target.digest));
    repinned.map(|pin| RequiredFreshness::of(&pin.target, pin.seen)).unwrap_or_default().join(mendings(view, app))
}

/// The targets with which Git has mended it or its owners.
pub fn mendings(view: &View<'_>, app: AppId) -> RequiredFreshness {
    let family = [app].into_iter().chain(view.graph.ancestry(app).map(|(_, owner)| owner));
    let mended = family.map(|it| view.of(it)).filter(|it| it.mended > 0);
    mended
        .filter_map(|it| Some(RequiredFreshness::of(it.app.target()?, it.mended)))
        .fold(Default::default(), Flow::join)
}
