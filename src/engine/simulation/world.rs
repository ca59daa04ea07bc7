//! The whole model, and its clock.

use std::collections::VecDeque;

use fastrand::Rng;
use jiff::Timestamp;

use super::argo::{Comparer, Depth};
use super::driver::Driver;
use super::git::{File, Git, Seq};
use super::judge::Judge;
use super::objects::{Source, Stored, Workload};
use super::scenario::{Role, Scenario};
use crate::api::{READY, WaveGateStatus};

pub type Millis = u64;
pub const SECOND: Millis = 1000;

/// The model begins an hour after an even minute, so that what was installed before it is old.
pub const START: Millis = 3600 * SECOND;

pub fn time(at: Millis) -> Timestamp {
    Timestamp::from_millisecond(1_800_000_000_000 + at as i64).unwrap()
}

/// How often, out of a hundred, things go wrong.
#[derive(Clone, Copy, Default)]
pub struct Odds {
    pub failed_write: u8,
    pub failed_sync: u8,
    pub slowness: u8,
    pub crash: u8,
    pub overlooked: u8,
}

pub struct World {
    pub scenario: Scenario,
    pub rng: Rng,
    pub odds: Odds,
    pub now: Millis,
    pub git: Git,
    /// The repo server's cache of each repository's head.
    pub cached_heads: [Seq; 2],
    /// None for an object that does not exist.
    pub stored: Vec<Option<Stored>>,
    pub last_version: u64,
    pub comparers: Vec<Comparer>,
    pub workloads: Vec<Workload>,
    /// No parent's sync applies a child before this.
    pub parents_pause_until: Millis,
    pub driver: Driver,
    pub judge: Judge,
    /// Something has happened after which Argo CD, too, would wait for the next commit.
    pub needs_new_commit: bool,
    pub log: VecDeque<String>,
    pub log_length: usize,
}

impl World {
    pub fn new(scenario: Scenario, rng: Rng) -> Self {
        let count = scenario.objects.len();
        let mut world = Self {
            rng,
            odds: Odds::default(),
            now: START,
            git: Git::new(&scenario),
            cached_heads: [0; 2],
            stored: vec![None; count],
            last_version: 0,
            comparers: vec![Comparer::default(); count],
            workloads: vec![Workload::default(); count],
            parents_pause_until: 0,
            driver: Driver::new(&scenario),
            judge: Judge::new(count),
            needs_new_commit: false,
            log: VecDeque::new(),
            log_length: 60,
            scenario,
        };
        for index in (0..count).filter(|index| world.git.file(0, *index).exists).collect::<Vec<_>>() {
            world.stored[index] = Some(Stored::default());
            if world.scenario.is_installed {
                world.workloads[index] =
                    Workload { state: Some((0, 0)), ready_at: Some(0), has_extra: true, ..Workload::default() };
                world.write(index, |stored| stored.history.push((Source { spec: 0, revision: 0 }, 0)));
            }
        }
        for index in (0..count).filter(|index| world.stored[*index].is_some()).collect::<Vec<_>>() {
            world.compare_at_once(index);
        }
        world.start_controller();
        world
    }

    /// A world in which nothing goes wrong by chance, once the gate has first looked at it.
    pub fn calm(scenario: Scenario) -> Self {
        let mut world = Self::new(scenario, Rng::with_seed(1));
        world.run_for(SECOND);
        world
    }

    pub fn say(&mut self, what: String) {
        if self.judge.violation.is_some() {
            return;
        }
        if self.log.len() >= self.log_length {
            self.log.pop_front();
        }
        self.log.push_back(format!("{:8.3} {what}", (self.now - START) as f64 / 1000.0));
    }

    pub fn chance(&mut self, percent: u8) -> bool {
        self.rng.u8(..100) < percent
    }

    /// When something that usually takes a moment will be done.
    pub fn soon(&mut self) -> Millis {
        let longest = if self.chance(self.odds.slowness) { 3 * SECOND } else { 150 };
        self.now + self.rng.u64(1..=longest)
    }

    /// Changes an object in the API server.
    pub fn write(&mut self, index: usize, change: impl FnOnce(&mut Stored)) {
        self.last_version += 1;
        self.comparers[index].is_blind = false;
        let stored = self.stored[index].get_or_insert_default();
        change(stored);
        stored.version = self.last_version;
        let (snapshot, arrival) = (stored.snapshot(&self.scenario, index), self.soon());
        self.driver.send(snapshot, arrival);
    }

    pub fn commit(&mut self, repo: usize, change: impl FnOnce(&mut [File], Seq)) {
        self.git.commit(repo, change);
        let seq = self.git.latest();
        let changed =
            (0..self.stored.len()).filter(|index| self.git.file(seq, *index) != self.git.file(seq - 1, *index));
        let changes: String =
            changed.map(|it| format!("\n           {} {:?}", self.scenario.name(it), self.git.file(seq, it))).collect();
        self.say(format!("commit {seq} to repository {repo}{changes}"));
    }

    /// Gives these a new, sound version, and tells everything of the commit.
    pub fn push(&mut self, changed: &[usize]) {
        self.push_with(changed, |_, _| {});
    }

    pub fn push_with(&mut self, changed: &[usize], flaw: impl FnOnce(&mut [File], Seq)) {
        self.commit(0, |files, seq| {
            for index in changed {
                files[*index] =
                    File { version: seq, ready_after: Some(500), renders: true, hook_fails: false, ..files[*index] };
            }
            flaw(files, seq);
        });
        (0..self.stored.len()).for_each(|index| self.notify(index));
    }

    pub fn dip(&mut self, index: usize, length: Millis) {
        self.say(format!("{} dips for {length} ms", self.scenario.name(index)));
        self.workloads[index].dip = Some((self.now, self.now + length));
        self.queue_comparison(index, Depth::Recent);
    }

    /// As for a hook, or for the two seconds that Argo CD rests between sync-waves.
    pub fn pause_parents(&mut self, length: Millis) {
        self.say(format!("the parents' syncs pause for {length} ms"));
        self.parents_pause_until = self.now + length;
    }

    pub fn drift(&mut self, index: usize) {
        self.say(format!("{} drifts", self.scenario.name(index)));
        self.workloads[index].has_drifted = true;
        self.queue_comparison(index, Depth::Recent);
    }

    pub fn run_for(&mut self, duration: Millis) {
        self.run_until(self.now + duration, |_| false);
        assert_eq!(self.judge.violation, None, "\n{}", self.story());
    }

    /// Returns whether `is_done` came true before the time was up.
    pub fn run_until(&mut self, end: Millis, is_done: impl Fn(&Self) -> bool) -> bool {
        while self.judge.violation.is_none() && !is_done(self) {
            let timers = (0..self.stored.len()).filter_map(|index| self.next_for(index));
            let next = timers.chain(self.driver.next_at()).min().filter(|next| *next <= end);
            self.now = next.unwrap_or(end).max(self.now);
            self.watch_workloads();
            if next.is_none() {
                return false;
            }
            (0..self.stored.len()).for_each(|index| self.run_argo(index));
            self.run_controller();
        }
        self.judge.violation.is_none()
    }

    pub fn status(&self) -> &WaveGateStatus {
        self.driver.gate.status.as_ref().expect("the gate has a status")
    }

    /// Ready's reason and message.
    pub fn ready(&self) -> (&str, &str) {
        self.status().condition(READY).map(|ready| (&*ready.reason, &*ready.message)).unwrap()
    }

    /// The version of each workload's manifest that is live.
    pub fn versions(&self) -> Vec<Seq> {
        self.scenario.workloads().map(|index| self.workloads[index].state.map_or(usize::MAX, |state| state.0)).collect()
    }

    pub fn is_at_head(&self) -> bool {
        let latest = self.git.latest();
        let is_there = |index: usize| {
            let (file, workload) = (self.git.file(latest, index), &self.workloads[index]);
            !file.exists
                || workload.state == Some((file.version, self.git.spec_at(&self.scenario, latest, index)))
                    && workload.is_ready(self.now)
                    && !(workload.is_unfinished || workload.has_drifted)
                    && workload.has_extra == file.removed_extra.is_none()
        };
        self.driver.gate.status.as_ref().is_some_and(|status| status.is(READY))
            && self.scenario.workloads().all(is_there)
    }

    pub fn is_workload(&self, index: usize) -> bool {
        self.scenario.objects[index].role == Role::Workload
    }

    pub fn story(&self) -> String {
        let ready = self.driver.gate.status.as_ref().and_then(|status| status.condition(READY));
        let lines: Vec<&str> = self.log.iter().map(String::as_str).collect();
        format!("{}\n{}\nReady: {:?}", self.scenario.describe(), lines.join("\n"), ready.map(|ready| &ready.message))
    }
}
