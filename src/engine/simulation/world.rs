//! The cluster, the controller and the judge together, and the loop that moves their clock.

use std::ops::{Deref, DerefMut};

use fastrand::Rng;

use super::clock::{Millis, SECOND};
use super::cluster::Cluster;
use super::controller::{Controller, Crash};
use super::edges::{Set, has};
use super::git::Seq;
use super::judge::Judge;
use super::scenario::Scenario;
use super::story::say;
use super::{argo, owners, server};
use crate::api::{EventReason, READY, WaveGateStatus, WavePhase, keys};
use crate::engine::Note;
use crate::model::{Purpose, Verb};

pub struct World {
    pub cluster: Cluster,
    pub judge: Judge,
    /// None while it is down.
    controller: Option<Controller>,
    restarts_at: Option<Millis>,
    /// When Argo CD next has work for each object.
    due: Vec<Millis>,
}

impl Deref for World {
    type Target = Cluster;

    fn deref(&self) -> &Cluster {
        &self.cluster
    }
}

impl DerefMut for World {
    fn deref_mut(&mut self) -> &mut Cluster {
        &mut self.cluster
    }
}

impl World {
    pub fn new(scenario: Scenario, rng: Rng, keeps_story: bool) -> Self {
        let mut cluster = Cluster::new(scenario, rng, keeps_story);
        for index in 0..cluster.stored.len() {
            if cluster.stored[index].is_some() {
                argo::compare_at_once(&mut cluster, index);
            }
        }
        Self { judge: Judge::new(&cluster), controller: None, restarts_at: Some(cluster.now), due: Vec::new(), cluster }
    }

    /// A world in which nothing goes wrong by chance, once the gate has first looked at it.
    pub fn calm(scenario: Scenario) -> Self {
        let mut world = Self::new(scenario, Rng::with_seed(1), true);
        world.run_for(SECOND);
        world
    }

    #[track_caller]
    pub fn run_for(&mut self, duration: Millis) {
        self.run_until(self.now + duration, |_| false);
        assert_eq!(self.judge.violation, None, "\n{}", self.story());
    }

    #[track_caller]
    pub fn wait_for(&mut self, longest: Millis, is_done: impl Fn(&Self) -> bool) {
        assert!(self.run_until(self.now + longest, is_done), "{:?}\n{}", self.judge.violation, self.story());
    }

    /// Returns whether `is_done` came true before the time was up.
    pub fn run_until(&mut self, end: Millis, is_done: impl Fn(&Self) -> bool) -> bool {
        self.judge.look_at_git(&self.cluster);
        while self.judge.violation.is_none() && !is_done(self) {
            self.due.clear();
            self.due.extend((0..self.cluster.stored.len()).map(|index| argo::next_at(&self.cluster, index)));
            let controller = self.controller.as_ref().and_then(|controller| controller.next_at(&self.cluster));
            let late_write = self.late_write.as_ref().map(|late| late.lands_at);
            let others = [controller, self.restarts_at, late_write].into_iter().flatten();
            let next = self.due.iter().copied().chain(others).min().unwrap_or(Millis::MAX);
            self.cluster.now = next.min(end).max(self.now);
            self.judge.check_time(&self.cluster);
            if next > end {
                return false;
            }
            self.tick();
        }
        self.judge.violation.is_none()
    }

    fn tick(&mut self) {
        let Self { cluster, judge, due, .. } = self;
        let now = cluster.now;
        for index in (0..due.len()).filter(|index| due[*index] <= now) {
            judge.look_at(cluster, index);
            argo::run(cluster, index);
            for (index, news) in std::mem::take(&mut cluster.news) {
                judge.note(cluster, index, news);
            }
            judge.look_at(cluster, index);
        }
        server::land_late_write(cluster, judge);
        if self.restarts_at.take_if(|at| *at <= now).is_some() {
            cluster.watches.are_open = true;
            cluster.relist();
            self.controller = Some(Controller::new(cluster));
        }
        if let Some(Err(Crash)) = self.controller.as_mut().map(|controller| controller.run(cluster, judge)) {
            let downtime = self.rng.u64(..20 * SECOND);
            self.kill_controller(downtime);
        }
    }

    pub fn kill_controller(&mut self, downtime: Millis) {
        say!(self, "the controller dies for {downtime} ms");
        (self.controller, self.restarts_at) = (None, Some(self.now + downtime));
        self.cluster.hindered_until = self.now + downtime;
        self.watches.are_open = false;
        self.watches.lose_events();
        self.judge.note_crash();
    }

    pub fn restart(&mut self) {
        self.kill_controller(SECOND);
        self.run_for(2 * SECOND);
    }

    pub fn set_requirement(&mut self, is_met: bool) {
        say!(self, "the required condition is {is_met}");
        self.requirement_is_met = is_met;
        self.controller.iter_mut().for_each(|controller| controller.wake(self.cluster.now));
    }

    pub fn annotate(&mut self, key: &str, value: &str) {
        say!(self, "{key}={value}");
        self.cluster.gate.annotate(&self.cluster.scenario, key, value);
        if key == keys::RETRY {
            self.judge.note_retry(&self.cluster);
        }
    }

    /// Approves what status shows, which may be out of date.
    pub fn approve(&mut self) {
        self.approve_but_for(0);
    }

    /// Leaves out the waves of these objects.
    pub fn approve_but_for(&mut self, left_out: Set) {
        let gate = &self.cluster.gate;
        let is_wanted =
            |wave: &usize| (0..gate.waves.len()).all(|it| !has(left_out, it) || gate.waves[it] != Some(*wave));
        let awaited = gate.status().iter().flat_map(|status| &status.waves).find_map(|wave| {
            let approval = wave.approval.as_ref().filter(|approval| approval.approved_by.is_none())?;
            Some((&wave.name, gate.wave_named(&wave.name).filter(is_wanted)?, approval))
        });
        let Some((name, wave, approval)) = awaited else { return };
        self.judge.note_approval(&self.cluster, wave, approval);
        let value = format!("{name}@{} by approver-{}", approval.token, self.now);
        self.annotate(keys::APPROVE, &value);
    }

    /// As with kubectl, after they have left Git.
    pub fn delete(&mut self, indices: &[usize]) {
        self.commit(0, |files, _| indices.iter().for_each(|index| files[*index].exists = false));
        indices.iter().for_each(|index| owners::delete(self, *index));
    }

    pub fn recreate_gate(&mut self) {
        say!(self, "the gate is deleted and made anew");
        self.gate.recreate();
        self.judge.note_new_gate(&mut self.cluster);
    }

    pub fn status(&self) -> &WaveGateStatus {
        self.gate.status().expect("the gate has a status")
    }

    /// Ready's reason and message.
    pub fn ready(&self) -> (&str, &str) {
        self.status().condition(READY).map(|ready| (&*ready.reason, &*ready.message)).unwrap()
    }

    pub fn phases(&self) -> Vec<WavePhase> {
        self.status().waves.iter().map(|wave| wave.phase).collect()
    }

    /// The version of each workload's manifest that is live.
    pub fn versions(&self) -> Vec<Seq> {
        let version = |index: usize| self.workloads[index].content.map_or(usize::MAX, |content| content.version);
        self.scenario.workloads().map(version).collect()
    }

    pub fn count(&self, reason: EventReason) -> usize {
        self.events(reason).len()
    }

    pub fn events(&self, reason: EventReason) -> Vec<&Note> {
        self.audience.notes.iter().filter(|note| note.event == Some(reason)).collect()
    }

    /// The Applications on which we started operations of this purpose, in order.
    pub fn started(&self, purpose: Purpose) -> Vec<&str> {
        self.written(|verb| matches!(verb, Verb::Operate { stamp, .. } if stamp.purpose == purpose))
    }

    pub fn refreshed(&self) -> Vec<&str> {
        self.written(|verb| matches!(verb, Verb::Refresh))
    }

    pub fn terminated(&self) -> Vec<&str> {
        self.written(|verb| matches!(verb, Verb::Terminate))
    }

    pub fn written(&self, is_it: impl Fn(&Verb) -> bool) -> Vec<&str> {
        self.done.iter().filter(|action| is_it(&action.verb)).map(|action| &*action.app.key.name).collect()
    }

    pub fn story(&self) -> String {
        self.last_of_story(60)
    }

    pub fn last_of_story(&self, lines: usize) -> String {
        let ready = self.gate.status().and_then(|status| status.condition(READY)).map(|ready| &ready.message);
        let lines = &self.cluster.story.lines[self.cluster.story.lines.len().saturating_sub(lines)..];
        format!("{}\n{}\nReady: {ready:?}", self.scenario.describe(), lines.join("\n"))
    }
}
