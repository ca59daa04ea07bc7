//! What the engine remembers of one gate from step to step.

use std::collections::{BTreeSet, HashMap};
use std::mem::take;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::ResourceExt;

use super::layout::{Layout, Rules};
use super::requests::{Suspensions, attempt_of};
use super::requires::required_keys;
use super::rollout::Rollout;
use super::time::Alarm;
use super::tracker::{Recalled, Tracker};
use super::waves::WaveState;
use super::windows::Windows;
use super::writes::{Issued, Writes};
use super::{Engine, Facts, Step, Tick};
use crate::api::{Handled, WaveGate};
use crate::model::{App, Catalog, Digest, GateKey, Key, Outcome, RequiredKey, TermId, Text};

pub struct State {
    generation: Option<i64>,
    rules: Rules,
    layout: Layout,
    layout_is_stale: bool,
    trackers: Vec<Tracker>,
    waves: Vec<WaveState>,
    rollout: Option<Rollout>,
    memory: Memory,
    /// What the stored status says of single Applications, until the first step has read it.
    recalled: HashMap<String, Recalled>,
    issued: Vec<Issued>,
}

/// What belongs to no one Application, wave or rollout.
#[derive(Default)]
pub(super) struct Memory {
    pub tick: Tick,
    /// The catalog has all that was written before this tick.
    pub caught_up: Tick,
    /// When Argo CD last took up a request.
    pub heeded_at: Timestamp,
    pub handled: Handled,
    pub conditions: Vec<Condition>,
    /// The suspensions as last announced. None until a gate with a past has been looked at once.
    pub suspensions: Option<String>,
    /// What blocked when the log last said so.
    pub blocked_by: Option<String>,
}

impl Memory {
    /// Stands for the latest retry request.
    pub fn attempt(&self) -> Digest {
        attempt_of(self.handled.retry.as_deref())
    }
}

impl State {
    /// Takes up where the gate's status left off. Pins are not stored: they are made anew.
    pub fn new(gate: &WaveGate) -> Self {
        let status = gate.status.clone().unwrap_or_default();
        Self {
            generation: gate.metadata.generation,
            rules: Rules::of(GateKey::new(gate.namespace().unwrap_or_default(), gate.name_any()), &gate.spec),
            layout: Layout::default(),
            layout_is_stale: true,
            trackers: Vec::new(),
            waves: status.waves.iter().map(WaveState::restore).collect(),
            rollout: status.rollout.as_ref().and_then(Rollout::restore),
            recalled: Recalled::all(&status),
            memory: Memory {
                handled: status.handled,
                conditions: status.conditions,
                suspensions: gate.status.is_none().then(String::new),
                blocked_by: status.blocked_by,
                ..Memory::default()
            },
            issued: Vec::new(),
        }
    }

    /// Says that an Application which concerns the gate has appeared, gone, or changed its shape.
    pub fn reshape(&mut self) {
        self.layout_is_stale = true;
    }

    /// An object of which one of these is true concerns the gate.
    pub fn watched(&self) -> &[TermId] {
        &self.layout.watched
    }

    /// So does one of which one of these is true, if [`Self::could_hold`] agrees.
    pub fn sought(&self) -> impl Iterator<Item = TermId> + use<> {
        self.rules.terms().into_iter()
    }

    pub fn could_hold(&self, app: &App) -> bool {
        self.rules.could_hold(app)
    }

    /// Takes in the spec, if it is of a new generation.
    pub fn compile(&mut self, gate: &WaveGate) {
        if self.generation != gate.metadata.generation {
            self.generation = gate.metadata.generation;
            self.rules = Rules::of(self.rules.gate.clone(), &gate.spec);
            self.layout_is_stale = true;
        }
    }

    /// The objects to watch for the gate's `requires`.
    pub fn required(&self) -> BTreeSet<RequiredKey> {
        required_keys(&self.rules)
    }

    /// Brings the layout up to date. Returns whether it was stale.
    pub fn lay_out(&mut self, catalog: &Catalog) -> bool {
        if !take(&mut self.layout_is_stale) {
            return false;
        }
        let layout = Layout::of(&self.rules, catalog);
        let is_rearranged = layout.slots != self.layout.slots || layout.waves != self.layout.waves;

        let known = self.layout.slots.iter().zip(take(&mut self.trackers));
        let mut known: HashMap<&Key, _> = known.map(|(slot, tracker)| (&slot.key, (slot.role, tracker))).collect();
        let mut recalled = take(&mut self.recalled);
        let trackers = layout.slots.iter().map(|slot| match known.remove(&slot.key) {
            Some((role, tracker)) if role == slot.role => tracker,
            _ if recalled.is_empty() => Tracker::new(&slot.key, Recalled::default()),
            _ => Tracker::new(&slot.key, recalled.remove(&slot.key.to_string()).unwrap_or_default()),
        });
        self.trackers = trackers.collect();
        if is_rearranged {
            self.trackers.iter_mut().filter_map(|tracker| tracker.pin.as_mut()).for_each(|pin| pin.doubt());
        }

        let mut waves: HashMap<Text, _> = take(&mut self.waves).into_iter().map(|it| (it.name.clone(), it)).collect();
        let wave_named = |name: &Text| waves.remove(name).unwrap_or_else(|| WaveState::new(name.clone()));
        self.waves = layout.waves.iter().map(|wave| &wave.name).map(wave_named).collect();
        self.layout = layout;
        true
    }

    pub fn step(&mut self, facts: &Facts<'_>) -> Step {
        self.lay_out(facts.catalog);
        self.memory.tick += 1;
        let mut engine = Engine {
            facts,
            rules: &self.rules,
            layout: &self.layout,
            writes: Writes::new(self.trackers.len()),
            trackers: &mut self.trackers,
            waves: &mut self.waves,
            rollout: &mut self.rollout,
            memory: &mut self.memory,
            suspensions: Suspensions::of(&self.rules, facts.gate),
            windows: Windows::new(facts.projects, facts.now),
            alarm: Alarm::new(facts.now),
            notes: Vec::new(),
            frontier: None,
        };
        engine.run();
        let waits = engine.waits();
        let status = engine.report(waits.as_ref());
        let catch_up = engine.writes.catches_up.then(|| engine.non_members());
        self.issued = engine.writes.issued;
        let (actions, notes, wake_at) = (engine.writes.actions, engine.notes, engine.alarm.wake_at);
        Step { actions, catch_up, status, notes, waits, wake_at }
    }

    /// Takes the outcome of each of the last step's actions, in their order.
    pub fn record(&mut self, outcomes: Vec<Outcome>, now: Timestamp) {
        for (issued, outcome) in take(&mut self.issued).into_iter().zip(outcomes) {
            issued.conclude(&mut self.trackers, outcome, now);
        }
    }

    /// Says that the last step's [`Step::catch_up`] has been done.
    pub fn record_catch_up(&mut self) {
        self.memory.caught_up = self.memory.tick;
    }
}
