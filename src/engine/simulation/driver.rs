//! The controller's part: two watches that lag, writes that can fail, and status as the only thing that survives.

use std::collections::{HashMap, VecDeque};

use super::argo::Depth;
use super::objects::{Source, key};
use super::scenario::Scenario;
use super::world::{Millis, SECOND, World, time};
use crate::api::{EventReason, WaveGate};
use crate::engine::{Facts, Gist, State, Step, Urgency};
use crate::model::*;

pub struct Driver {
    pub gate: WaveGate,
    /// None while the controller is down.
    state: Option<State>,
    catalog: Catalog,
    pub projects: Projects,
    pub requirement_is_met: bool,
    /// The API server refuses our operations on this object.
    pub refuses: Option<usize>,
    /// One for each kind, with the time at which each event arrives.
    watches: [VecDeque<(Millis, App)>; 2],
    /// The watches deliver nothing before this.
    pub stalled_until: Millis,
    wake_at: Option<Millis>,
    pub restarts_at: Option<Millis>,
    /// Of the gate's status.
    written: Option<Gist>,
    saved_at: Millis,
    pub events: Vec<(EventReason, String)>,
    /// Every action that took effect.
    pub done: Vec<Action>,
    pub status_writes: usize,
}

impl Driver {
    pub fn new(scenario: &Scenario) -> Self {
        let mut gate = WaveGate::new("gate", scenario.spec.clone());
        (gate.metadata.namespace, gate.metadata.generation) = (Some("argocd".to_owned()), Some(1));
        let (schedule, duration) = ("*/2 * * * *".to_owned(), "20s".to_owned());
        let window = Window { schedule, duration, applications: vec!["*".to_owned()], ..Window::default() };
        let project =
            Project { windows: scenario.has_window.then_some(window).into_iter().collect(), ..Project::default() };
        Self {
            gate,
            state: None,
            catalog: Catalog::new("argocd"),
            projects: Projects { by_name: [("default".to_owned(), project)].into(), global: Vec::new() },
            requirement_is_met: true,
            refuses: None,
            watches: Default::default(),
            stalled_until: 0,
            wake_at: None,
            restarts_at: None,
            written: None,
            saved_at: 0,
            events: Vec::new(),
            done: Vec::new(),
            status_writes: 0,
        }
    }

    pub fn send(&mut self, app: App, arrival: Millis) {
        if self.state.is_some() {
            self.watches[app.key.kind as usize].push_back((arrival, app));
        }
    }

    pub fn next_at(&self) -> Option<Millis> {
        let arrivals = self.watches.iter().filter_map(|watch| Some(watch.front()?.0.max(self.stalled_until)));
        arrivals.chain(self.wake_at).chain(self.restarts_at).min()
    }

    pub fn wake(&mut self, at: Millis) {
        self.wake_at = Some(self.wake_at.map_or(at, |earlier| earlier.min(at)));
    }

    fn receive(&mut self, until: Millis, now: Millis) {
        for kind in 0..2 {
            while let Some((_, app)) = self.watches[kind].pop_front_if(|(arrival, _)| *arrival <= until) {
                if !self.catalog.get(&app.key).is_some_and(|old| old.has_shape_of(&app)) {
                    self.state.iter_mut().for_each(State::reshape);
                }
                self.catalog.insert(app);
                self.wake(now);
            }
        }
    }
}

impl World {
    pub fn start_controller(&mut self) {
        (self.driver.state, self.driver.restarts_at) = (Some(State::new(&self.driver.gate)), None);
        self.relist();
    }

    pub fn kill_controller(&mut self, downtime: Millis) {
        self.say(format!("the controller dies for {downtime} ms"));
        (self.driver.state, self.driver.restarts_at) = (None, Some(self.now + downtime));
        self.driver.watches = Default::default();
    }

    /// The events that were on their way are lost.
    pub fn relist(&mut self) {
        (self.driver.watches, self.driver.stalled_until) =
            (Default::default(), self.driver.stalled_until.min(self.now));
        for (index, stored) in self.stored.iter().enumerate() {
            stored.iter().for_each(|stored| self.driver.send(stored.snapshot(&self.scenario, index), 0));
        }
        self.driver.receive(self.now, self.now);
    }

    pub fn annotate(&mut self, key: &str, value: &str) {
        self.say(format!("{key}={value}"));
        self.driver.gate.metadata.annotations.get_or_insert_default().insert(key.to_owned(), value.to_owned());
        self.driver.wake(self.now);
    }

    pub fn recreate_gate(&mut self) {
        self.say("the gate is deleted and made anew".to_owned());
        let gate = &mut self.driver.gate;
        (gate.status, gate.metadata.annotations, gate.metadata.uid) = (None, None, Some(self.now.to_string()));
        self.driver.written = None;
        self.judge.forget_gate(self.now);
        if self.driver.state.is_some() {
            self.driver.state = Some(State::new(&self.driver.gate));
            self.driver.wake(self.now);
        }
    }

    pub fn run_controller(&mut self) {
        let now = self.now;
        if self.driver.restarts_at.is_some_and(|at| at <= now) {
            self.start_controller();
        }
        if self.driver.stalled_until <= now {
            self.driver.receive(now, now);
        }
        if self.driver.wake_at.take_if(|at| *at <= now).is_none() {
            return;
        }
        let Some(step) = self.step() else { return };
        self.judge_step();
        for note in &step.notes {
            self.say(format!("    {}", note.message));
            self.driver.events.extend(note.event.map(|reason| (reason, note.message.clone())));
        }

        // Most steps change nothing, and digests would take much of a history's time.
        let unchanged = self.driver.written.filter(|_| self.driver.gate.status.as_ref() == Some(&step.status));
        let gist = unchanged.unwrap_or_else(|| Gist::of(&step.status));
        let urgency = Urgency::of(self.driver.written, gist);
        let operates = step.actions.iter().any(Action::operates);
        if operates && urgency == Some(Urgency::BeforeActing) {
            self.save(&step, gist);
        }
        let outcomes: Vec<Outcome> = step.actions.iter().map(|action| self.perform(action)).collect();
        if !step.actions.is_empty() && self.chance(self.odds.crash) {
            let downtime = self.rng.u64(..20 * SECOND);
            return self.kill_controller(downtime);
        }
        if outcomes.iter().any(|outcome| *outcome != Outcome::Done) {
            self.driver.wake(now + 1);
        }
        self.driver.state.as_mut().unwrap().record(outcomes, time(now));
        if step.catch_up.is_some() {
            self.catch_up();
        }
        match urgency {
            Some(Urgency::AtLeisure) if now < self.driver.saved_at + SECOND => {
                self.driver.wake(self.driver.saved_at + SECOND)
            }
            Some(_) => self.save(&step, gist),
            None => {}
        }
        if let Some(wake_at) = step.wake_at {
            self.driver.wake((time(0).duration_until(wake_at).as_millis() as Millis).max(now + 1));
        }
    }

    fn step(&mut self) -> Option<Step> {
        let Driver { gate, state, catalog, projects, requirement_is_met, .. } = &mut self.driver;
        let status = if *requirement_is_met { "True" } else { "False" }.to_owned();
        let conditions = vec![RequiredCondition { kind: "Ready".to_owned(), status, observed_generation: None }];
        let object = Required::Present(RequiredObject { conditions, ..RequiredObject::default() });
        let state = state.as_mut()?;
        state.compile(gate);
        let required = &state.required().into_iter().map(|key| (key, object.clone())).collect();
        let (fence, waits, now) = (&Fence::Present, &HashMap::new(), time(self.now));
        Some(state.step(&Facts {
            gate: &gate.metadata,
            catalog,
            projects,
            required,
            fence,
            waits,
            one_watch: true,
            now,
        }))
    }

    fn catch_up(&mut self) {
        if self.driver.stalled_until > self.now {
            return self.driver.wake(self.now + SECOND);
        }
        self.driver.receive(Millis::MAX, self.now);
        self.driver.state.as_mut().unwrap().record_catch_up();
        self.driver.wake(self.now + 1);
    }

    fn save(&mut self, step: &Step, gist: Gist) {
        self.driver.written = Some(gist);
        self.driver.status_writes += 1;
        (self.driver.gate.status, self.driver.saved_at) = (Some(step.status.clone()), self.now);
        self.judge_status();
    }

    fn perform(&mut self, action: &Action) -> Outcome {
        let index = (0..self.stored.len()).find(|index| key(&self.scenario, *index) == action.app.key).unwrap();
        let fault = self.chance(self.odds.failed_write).then(|| self.rng.u8(..3));
        let stored = self.stored[index].as_ref().unwrap();
        if stored.version != action.app.version || fault == Some(0) {
            return Outcome::Stale;
        } else if fault == Some(1) {
            return Outcome::Unknown;
        } else if self.driver.refuses == Some(index) && action.operates() {
            return Outcome::Refused("a policy forbids it".into());
        }
        let name = self.scenario.name(index);
        match &action.verb {
            Verb::Refresh | Verb::Remind => {
                self.say(format!("  we {} {name}", format!("{:?}", action.verb).to_lowercase()));
                self.write(index, |stored| stored.refresh_asked = true);
                self.queue_comparison(index, Depth::Recent);
            }
            Verb::Terminate => {
                self.say(format!("  we terminate {name}"));
                self.write(index, |stored| stored.sync.as_mut().unwrap().state = OperationState::Terminating);
            }
            Verb::Operate { work, prune, stamp } => {
                let source = match work {
                    Work::Sync(target) => Source::of(target),
                    Work::Heal | Work::Prune => stored.status.as_ref().unwrap().source,
                    Work::Rollback(id) => stored.history[*id as usize].0,
                };
                self.say(format!("  we {} {name} at {source:?}", stamp.purpose.as_str()));
                self.judge_start(index, stamp, source, *prune);
                self.set_operation(index, Origin::Ours(*stamp), stamp.purpose, source, *prune);
            }
        }
        if action.app.key.kind == Kind::Application && self.chance(self.odds.overlooked) {
            self.overlook(index);
        }
        self.driver.done.push(action.clone());
        if fault.is_some() { Outcome::Unknown } else { Outcome::Done }
    }
}
