//! The controller's part, and the only file that knows the engine. Nothing in it outlives a crash.

use std::collections::HashMap;

use super::clock::{Millis, SECOND, millis, time};
use super::cluster::Cluster;
use super::features::Feature;
use super::gate::cut_to_size;
use super::judge::Judge;
use super::server;
use super::story::say;
use super::watches::Event;
use crate::api::WaveGateStatus;
use crate::engine::{Facts, Gist, State, Step, Urgency};
use crate::model::{Action, Catalog, Fence, Outcome, Required, RequiredCondition, RequiredObject};

/// The process has died, at a point of its own choosing.
pub struct Crash;

/// One life of the process, for one gate. It reads the gate without lag, and Applications through the watches.
pub struct Controller {
    state: State,
    catalog: Catalog,
    gate_uid: u64,
    gate_version: u64,
    wake_at: Option<Millis>,
    /// The status last written, before it was cut to size.
    written: Option<(WaveGateStatus, Gist)>,
    saved_at: Millis,
}

impl Controller {
    pub fn new(cluster: &Cluster) -> Self {
        Self {
            state: State::new(&cluster.gate.object),
            catalog: Catalog::new("argocd"),
            gate_uid: cluster.gate.uid,
            gate_version: cluster.gate.version,
            wake_at: Some(cluster.now),
            written: cluster.gate.status().map(|status| (status.clone(), Gist::of(status))),
            saved_at: 0,
        }
    }

    pub fn next_at(&self, cluster: &Cluster) -> Option<Millis> {
        let has_news = self.gate_version != cluster.gate.version;
        [has_news.then_some(cluster.now), self.wake_at, cluster.watches.next_at()].into_iter().flatten().min()
    }

    pub fn wake(&mut self, at: Millis) {
        self.wake_at = Some(self.wake_at.map_or(at, |earlier| earlier.min(at)));
    }

    pub fn run(&mut self, cluster: &mut Cluster, judge: &mut Judge) -> Result<(), Crash> {
        let now = cluster.now;
        if self.gate_uid != cluster.gate.uid {
            (self.state, self.gate_uid, self.written) = (State::new(&cluster.gate.object), cluster.gate.uid, None);
        }
        if std::mem::replace(&mut self.gate_version, cluster.gate.version) != cluster.gate.version {
            self.wake(now);
        }
        if cluster.watches.stalled_until <= now {
            self.receive(cluster, now);
        }
        if self.wake_at.take_if(|at| *at <= now).is_none() {
            return Ok(());
        }
        let step = self.step(cluster);
        judge.count_step(now);
        for note in step.notes.iter().filter(|_| cluster.story.is_kept).collect::<Vec<_>>() {
            say!(cluster, "    {}", note.message);
            cluster.events.extend(note.event.map(|reason| (reason, note.message.clone())));
        }
        self.carry_out(cluster, judge, &step)
    }

    fn receive(&mut self, cluster: &mut Cluster, until: Millis) {
        while let Some(event) = cluster.watches.take(until) {
            let is_reshaped = match event {
                Event::Gone(key) => self.catalog.remove(&key).is_some(),
                Event::Changed(app) => {
                    let is_alike = self.catalog.get(&app.key).is_some_and(|old| old.has_shape_of(&app));
                    self.catalog.insert(*app);
                    !is_alike
                }
            };
            if is_reshaped {
                self.state.reshape();
            }
            self.wake(cluster.now);
        }
    }

    fn step(&mut self, cluster: &Cluster) -> Step {
        let object = || {
            let status = if cluster.requirement_is_met { "True" } else { "False" }.to_owned();
            let conditions = vec![RequiredCondition { kind: "Ready".to_owned(), status, observed_generation: None }];
            Required::Present(RequiredObject { conditions, ..RequiredObject::default() })
        };
        self.state.compile(&cluster.gate.object);
        let required = &self.state.required().into_iter().map(|key| (key, object())).collect();
        self.state.step(&Facts {
            gate: &cluster.gate.object.metadata,
            catalog: &self.catalog,
            projects: &cluster.projects,
            required,
            fence: &Fence::Present,
            waits: &HashMap::new(),
            one_watch: true,
            now: time(cluster.now),
        })
    }

    fn carry_out(&mut self, cluster: &mut Cluster, judge: &mut Judge, step: &Step) -> Result<(), Crash> {
        let now = cluster.now;
        // Most steps change nothing, and digests would take much of a history's time.
        let unchanged = self.written.as_ref().filter(|(status, _)| *status == step.status);
        let gist = unchanged.map_or_else(|| Gist::of(&step.status), |(_, gist)| *gist);
        let mut urgency = Urgency::of(self.written.as_ref().map(|(_, gist)| *gist), gist);
        if step.actions.iter().any(Action::operates)
            && urgency.take_if(|urgency| *urgency == Urgency::BeforeActing).is_some()
            && !self.save(cluster, judge, step, gist)
        {
            self.state.record(vec![Outcome::Unknown; step.actions.len()], time(now));
            return Ok(());
        }
        let outcomes: Vec<Outcome> =
            step.actions.iter().map(|action| server::perform(cluster, judge, action)).collect();
        if !step.actions.is_empty() && cluster.chance(cluster.odds.crash) {
            return Err(Crash);
        }
        if outcomes.iter().any(|outcome| *outcome != Outcome::Done) {
            self.wake(now + 1);
        }
        self.state.record(outcomes, time(now));
        if step.catch_up.is_some() {
            self.catch_up(cluster);
        }
        match urgency {
            Some(Urgency::AtLeisure) if now < self.saved_at + SECOND => self.wake(self.saved_at + SECOND),
            Some(_) => _ = self.save(cluster, judge, step, gist),
            None => {}
        }
        if let Some(wake_at) = step.wake_at {
            self.wake(millis(wake_at).max(now + 1));
        }
        Ok(())
    }

    fn catch_up(&mut self, cluster: &mut Cluster) {
        if cluster.watches.stalled_until > cluster.now {
            return self.wake(cluster.now + SECOND);
        }
        self.receive(cluster, Millis::MAX);
        self.state.record_catch_up();
        self.wake(cluster.now + 1);
    }

    /// Returns whether the status is known to be stored.
    fn save(&mut self, cluster: &mut Cluster, judge: &mut Judge, step: &Step, gist: Gist) -> bool {
        let is_cut = cluster.scenario.features.has(Feature::CutStatus);
        let status = if is_cut { cut_to_size(step.status.clone()) } else { step.status.clone() };
        let is_saved = server::write_status(cluster, judge, status, None) == Outcome::Done;
        (self.written, self.saved_at) = (is_saved.then(|| (step.status.clone(), gist)), cluster.now);
        self.gate_version = cluster.gate.version;
        if !is_saved {
            self.wake(cluster.now + SECOND);
        }
        is_saved
    }
}
