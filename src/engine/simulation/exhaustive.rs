//! Every history of a small world: three Applications in three waves, and two commits.
//!
//! A history is a sequence of choices: which of the pending events comes next, or which fault. After each, Argo CD and
//! the controller do all that they can at once. The engine cannot be copied, so each history runs from the start.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};

use fastrand::Rng;
use parking_lot::Mutex;
use serde_json::json;

use super::clock::{Millis, SECOND};
use super::cluster::Odds;
use super::people::{self, ByHand};
use super::scenario::Scenario;
use super::search::{on_every_core, tag_of, violation_of};
use super::story::say;
use super::world::World;
use super::{commits, ending};
use crate::api::keys;

const APPLICATIONS: usize = 3;
/// Long enough for all that needs no event, and too short for any of the engine's clocks.
const MOMENT: Millis = 2 * SECOND;
/// A workload turns ready only by an event.
const UNTIL_CHOSEN: Millis = 1_000_000 * SECOND;

/// What the two commits are.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Plot {
    TwoReleases,
    /// The first breaks the middle wave, under `onFailure: Rollback`.
    BrokenThenFixed,
    /// The middle wave soaks.
    ReleaseThenRevert,
}

#[derive(Clone, Copy, Debug)]
enum Event {
    Commit {
        heard_by: usize,
    },
    TurnsReady(usize),
    /// Enough time passes for a soak or a timeout.
    Wait,
    Fault(Fault),
}

/// Those that last do so until the next event has had its effects.
#[derive(Clone, Copy, Debug)]
enum Fault {
    ControllerIsDown,
    CrashAfterWriting,
    WatchesStall,
    WritesFail,
    StatusWritesFail,
    GateIsRecreated,
    Retry,
    DryRun(usize),
    Dip(usize),
}

struct Progress {
    commits: usize,
    has_waited: bool,
    faults_left: usize,
}

/// The choices of one history, each with how many there were to choose from.
#[derive(Default)]
struct Path {
    choices: Vec<(usize, usize)>,
    taken: usize,
}

impl Path {
    fn choose(&mut self, count: usize) -> usize {
        if self.taken == self.choices.len() {
            self.choices.push((0, count));
        }
        self.taken += 1;
        // A world that was not the same on each replay would be explored only in part.
        assert_eq!(self.choices[self.taken - 1].1, count, "a replay met other events");
        self.choices[self.taken - 1].0
    }

    /// Moves on to the next history, depth first. Returns whether there is one.
    fn advance(&mut self) -> bool {
        self.taken = 0;
        while self.choices.pop_if(|(choice, count)| *choice + 1 == *count).is_some() {}
        self.choices.last_mut().map(|(choice, _)| *choice += 1).is_some()
    }
}

/// Returns how many histories there were, and for each tag that was violated, how often, and one story.
pub fn explore(faults: usize) -> (usize, Vec<String>) {
    let plots = [Plot::TwoReleases, Plot::BrokenThenFixed, Plot::ReleaseThenRevert];
    let starts: Vec<_> = plots.into_iter().flat_map(|plot| (0..APPLICATIONS).map(move |first| (plot, first))).collect();
    let (next, count) = (AtomicUsize::new(0), AtomicUsize::new(0));
    let found: Mutex<BTreeMap<String, (usize, String)>> = Mutex::default();
    on_every_core(|| {
        while let Some((plot, first)) = starts.get(next.fetch_add(1, Ordering::Relaxed)) {
            let mut path = Path::default();
            loop {
                count.fetch_add(1, Ordering::Relaxed);
                let mut run = |lines| violation_of(lines, |keeps| history(*plot, *first, faults, &mut path, keeps));
                if let Some(violation) = run(0) {
                    let story = || (0, run(80).unwrap_or_default());
                    found.lock().entry(tag_of(&violation)).or_insert_with(story).0 += 1;
                }
                if !path.advance() {
                    break;
                }
            }
        }
    });
    let failures = found.into_inner().into_values().map(|(count, story)| format!("{count} histories like {story}"));
    (count.into_inner(), failures.collect())
}

fn history(plot: Plot, first_to_hear: usize, faults: usize, path: &mut Path, keeps_story: bool) -> World {
    let (spec, middle) = match plot {
        Plot::TwoReleases => (json!({}), json!({})),
        Plot::BrokenThenFixed => (json!({"onFailure": "Rollback"}), json!({"timeout": "60s"})),
        Plot::ReleaseThenRevert => (json!({}), json!({"soak": "60s"})),
    };
    let mut world = World::new(Scenario::of(&[0, 1, 2], spec, &[json!({}), middle]), Rng::with_seed(1), keeps_story);
    // Who hears of a commit is a choice, so no poll comes before the end.
    world.comparers.iter_mut().for_each(|comparer| comparer.next_poll = Millis::MAX);
    world.run_until(world.now, |_| false);
    let mut progress = Progress { commits: 0, has_waited: plot == Plot::TwoReleases, faults_left: faults };
    path.taken = 0;
    happen(&mut world, plot, &mut progress, Event::Commit { heard_by: first_to_hear });
    while world.judge.violation.is_none() {
        let events = pending(&world, &progress);
        if events.is_empty() {
            finish(&mut world);
            break;
        }
        happen(&mut world, plot, &mut progress, events[path.choose(events.len())]);
    }
    world
}

fn pending(world: &World, progress: &Progress) -> Vec<Event> {
    let is_starting = |index: &usize| world.workloads[*index].ready_at > Some(world.now);
    let mut events: Vec<Event> = (0..APPLICATIONS).filter(is_starting).map(Event::TurnsReady).collect();
    if progress.commits < 2 {
        events.extend([0, APPLICATIONS - 1].map(|heard_by| Event::Commit { heard_by }));
        events.extend((!progress.has_waited).then_some(Event::Wait));
    }
    if progress.faults_left > 0 && !events.is_empty() {
        use Fault::*;
        let of_gate = [ControllerIsDown, CrashAfterWriting, WatchesStall, WritesFail, StatusWritesFail];
        events.extend(of_gate.into_iter().chain([GateIsRecreated, Retry, DryRun(1), Dip(0)]).map(Event::Fault));
    }
    events
}

fn happen(world: &mut World, plot: Plot, progress: &mut Progress, event: Event) {
    say!(world, "next: {event:?}");
    let now = world.now;
    match event {
        Event::Commit { heard_by } => {
            progress.commits += 1;
            commit(world, plot, progress.commits == 1);
            world.notify(heard_by);
        }
        Event::TurnsReady(index) => world.workloads[index].ready_at = Some(now),
        Event::Wait => {
            progress.has_waited = true;
            world.run_until(now + 70 * SECOND, |_| false);
        }
        Event::Fault(fault) => {
            progress.faults_left -= 1;
            return inject(world, fault);
        }
    }
    world.run_until(world.now + MOMENT, |_| false);
    world.odds = Odds::default();
    let end = world.hindered_until.max(world.watches.stalled_until).max(world.now);
    world.run_until(end + MOMENT, |_| false);
}

fn commit(world: &mut World, plot: Plot, is_first: bool) {
    if plot == Plot::ReleaseThenRevert && !is_first {
        return world.cluster.git.go_back(&world.cluster.scenario, 0, 0, false);
    }
    world.commit(0, |files, seq| {
        files.iter_mut().for_each(|file| (file.version, file.ready_after) = (seq, Some(UNTIL_CHOSEN)));
        files[1].ready_after.take_if(|_| plot == Plot::BrokenThenFixed && is_first);
    });
}

fn inject(world: &mut World, fault: Fault) {
    let now = world.now;
    match fault {
        Fault::ControllerIsDown => world.kill_controller(MOMENT),
        Fault::CrashAfterWriting => world.odds.crash = 100,
        Fault::WatchesStall => world.watches.stalled_until = now + MOMENT,
        // Each failed write is tried again at once, so some have to get through.
        Fault::WritesFail => world.odds.failed_write = 80,
        Fault::StatusWritesFail => world.odds.failed_status = 100,
        Fault::GateIsRecreated => world.recreate_gate(),
        Fault::Retry => world.annotate(keys::RETRY, &now.to_string()),
        Fault::DryRun(index) => people::operate(world, index, ByHand::DryRun),
        Fault::Dip(index) => world.dip(index, MOMENT),
    }
}

/// Polls come back, and whatever is deployed from now on turns ready by itself.
fn finish(world: &mut World) {
    let now = world.now;
    world.comparers.iter_mut().for_each(|comparer| comparer.next_poll = now);
    for _ in 0..100 {
        if world.run_until(world.now + MOMENT, |world| world.is_at_head()) {
            return;
        }
        let now = world.now;
        world.workloads.iter_mut().for_each(|workload| workload.ready_at = workload.ready_at.map(|at| at.min(now)));
    }
    commits::mend(world, true, None);
    ending::finish(world);
}
