//! One gate from step to step, and a step as its stages in order.

use std::collections::{BTreeSet, HashMap};
use std::mem::take;

use jiff::Timestamp;
use kube::ResourceExt;

use super::facts::Facts;
use super::graph::{AppId, Graph, PerApp};
use super::layout::{Layout, Rules};
use super::note::Note;
use super::observe::{Marks, Observation, Observations, Settings};
use super::record::{Pinning, Record, Task, WaveProgress};
use super::requests::{Attempt, Suspensions, take_new};
use super::requires::required_keys;
use super::standing::Explainer;
use super::store::{Recalled, Store};
use super::view::View;
use super::{admit, plan, rules};
use crate::api::{WaveGate, keys};
use crate::model::{Action, App, Catalog, GateKey, Key, Outcome, RequiredKey, TermId, Text, Verb};

pub struct State {
    generation: Option<i64>,
    rules: Rules,
    graph: Graph,
    is_graph_stale: bool,
    /// Shown in place of the graph while the gate is held as a whole. Nothing else moves meanwhile.
    held: Option<Box<Graph>>,
    observed: Observations,
    record: Record,
    /// Until the first step has taken it up.
    recalled: Option<Box<Recalled>>,
    /// The last step's actions, until their outcomes are known.
    sent: Vec<(AppId, Verb)>,
}

/// What a step decided, for as long as it can still be put into words.
pub struct Decided<'a> {
    pub explainer: Explainer<'a>,
    pub actions: &'a [(AppId, Action)],
    pub needs_catch_up: bool,
    pub notes: Vec<Note>,
}

impl State {
    pub fn new(gate: &WaveGate, record: Record, recalled: Recalled) -> Self {
        Self {
            generation: gate.metadata.generation,
            rules: Rules::of(GateKey::new(gate.namespace().unwrap_or_default(), gate.name_any()), &gate.spec),
            graph: Graph::default(),
            is_graph_stale: true,
            held: None,
            observed: Observations::default(),
            record,
            recalled: Some(Box::new(recalled)),
            sent: Vec::new(),
        }
    }

    /// Takes in the spec, if it is of a new generation.
    pub fn compile(&mut self, gate: &WaveGate) {
        if self.generation != gate.metadata.generation {
            self.generation = gate.metadata.generation;
            self.rules = Rules::of(self.rules.gate.clone(), &gate.spec);
            self.is_graph_stale = true;
        }
    }

    /// Says that an Application which concerns the gate has appeared, gone, or changed its shape.
    pub fn reshape(&mut self) {
        self.is_graph_stale = true;
    }

    /// An object of which one of these is true concerns the gate.
    pub fn watched(&self) -> &[TermId] {
        &self.held.as_deref().unwrap_or(&self.graph).layout.watched
    }

    /// So does one of which one of these is true, if [`Self::could_hold`] agrees.
    pub fn sought(&self) -> impl Iterator<Item = TermId> + use<> {
        self.rules.terms().into_iter()
    }

    pub fn could_hold(&self, app: &App) -> bool {
        self.rules.could_hold(app)
    }

    /// The objects to watch for the gate's `requires`.
    pub fn required(&self) -> BTreeSet<RequiredKey> {
        required_keys(&self.rules)
    }

    /// Stage 1: brings the graph up to date, and moves what is known of each Application and wave to its new place.
    /// Returns whether it was stale.
    pub fn lay_out(&mut self, catalog: &Catalog) -> bool {
        if !take(&mut self.is_graph_stale) {
            return false;
        }
        let layout = Layout::of(&self.rules, catalog);
        if layout.is_held {
            (self.held, self.record.round) = (Some(Box::new(Graph::of(layout))), None);
            return true;
        }
        self.held = None;
        if self.graph.waves().count() > 0
            && layout.entries == self.graph.layout.entries
            && layout.waves == self.graph.layout.waves
        {
            self.graph.layout = layout;
            return true;
        }
        let before = std::mem::replace(&mut self.graph, Graph::of(layout));
        self.move_apps(&before, catalog);

        let names = before.waves().map(|wave| before.wave(wave).name.clone());
        let mut waves: HashMap<Text, _> = names.zip(take(&mut self.record.waves)).collect();
        let names = self.graph.waves().map(|wave| &self.graph.wave(wave).name);
        let progress = names.map(|name| waves.remove(name).or_else(|| Some(self.recalled.as_mut()?.wave(name))));
        self.record.waves = progress.map(Option::unwrap_or_default).collect();
        true
    }

    fn move_apps(&mut self, before: &Graph, catalog: &Catalog) {
        let Record { rollout, round, tasks, .. } = &mut self.record;
        let old_ids: HashMap<&Key, AppId> = before.apps().map(|app| (&before.place(app).key, app)).collect();
        let mut old_observations: PerApp<_> = take(&mut self.observed.apps).into_iter().map(Some).collect();
        let mut old_pins = round.as_mut().map(|round| take(&mut round.apps));
        let mut old_tasks = take(tasks);
        let mut departed: HashMap<Key, Task> = rollout.iter_mut().flat_map(|it| take(&mut it.departed)).collect();

        for app in self.graph.apps() {
            let place = self.graph.place(app);
            let old = old_ids.get(&place.key).copied().filter(|old| before.place(*old).role == place.role);
            let (observation, task) = match old.and_then(|old| Some((old_observations[old].take()?, old))) {
                Some((observation, old)) => (observation, old_tasks[old].take()),
                None => {
                    let snapshot =
                        catalog.get(&place.key).cloned().unwrap_or_else(|| App::new(place.key.clone()).into());
                    let is_member = self.graph.is_member(app);
                    let (task, marks, sent) = match &mut self.recalled {
                        Some(recalled) => recalled.app(&snapshot, rollout.as_deref_mut(), is_member),
                        None => (is_member.then(|| departed.remove(&place.key)).flatten(), Marks::default(), None),
                    };
                    (Observation::new(snapshot, marks, sent), task.map(Box::new))
                }
            };
            self.observed.apps.push(observation);
            tasks.push(task);
            if let Some((round, old_pins)) = round.as_mut().zip(old_pins.as_mut()) {
                round.apps.push(
                    old.filter(|_| place.wave.is_some()).map_or_else(Pinning::default, |old| take(&mut old_pins[old])),
                );
            }
        }
        self.observed.apps.shrink_to_fit();
        tasks.shrink_to_fit();
        round.iter_mut().for_each(|round| round.doubt_all());
        if let Some(rollout) = rollout {
            let left = before.apps().filter_map(|old| Some((before.place(old).key.clone(), *old_tasks[old].take()?)));
            let recalled = self.recalled.as_mut().map(|recalled| recalled.departed(rollout)).unwrap_or_default();
            rollout.departed = departed.into_iter().chain(left).chain(recalled).collect();
            rollout.departed.sort_by(|a, b| a.0.cmp(&b.0));
        }
    }

    /// Stages 2 to 5. `report` is stage 6.
    pub fn step<T>(
        &mut self,
        facts: &Facts<'_>,
        store: &mut Store,
        report: impl FnOnce(&mut Store, Decided<'_>) -> T,
    ) -> T {
        self.lay_out(facts.catalog);
        let suspensions = Suspensions::of(&self.rules, facts.gate);
        if let Some(graph) = self.held.as_deref() {
            let (waves, nothing) = (graph.waves().map(|_| WaveProgress::default()).collect(), Observations::default());
            let mut record = Record { waves, handled: self.record.handled.clone(), ..Record::default() };
            let view = View::new(facts, &self.rules, graph, &nothing, &suspensions);
            let standing = plan::assess(&view, &mut record, &graph.waves().map(|_| None).collect(), &mut Vec::new());
            let explainer = Explainer { view: &view, record: &record, standing: &standing, waits: &standing.waits };
            return report(store, Decided { explainer, actions: &[], needs_catch_up: false, notes: Vec::new() });
        }
        let recalled = self.recalled.take();
        let Self { rules, graph, observed, record, .. } = self;
        if recalled.as_ref().is_some_and(|recalled| !recalled.is_rebuilt) {
            store.assume_stored(&View::new(facts, rules, graph, observed, &suspensions), record);
        }

        let retry = take_new(facts.gate, keys::RETRY, &mut record.handled.retry);
        if retry.is_some() || observed.tick == 0 {
            observed.attempt = Attempt::of(&record.handled);
        }
        let settings = Settings {
            is_retried: retry.is_some(),
            prunes_last: rules.prune_last,
            suspensions: &suspensions,
            reported_until: recalled.and_then(|recalled| recalled.reported_until),
        };
        let manual_starts = observed.update(graph, facts.catalog, &settings, facts.now);

        let view = View::new(facts, rules, graph, observed, &suspensions);
        let mut planned = plan::plan(&view, record, &plan::Requests { retry, manual_starts });
        planned.predecessor.iter().for_each(|predecessor| store.begin_next(&view, predecessor));
        let admitted = admit::admit(&view, record, &planned.standing, planned.questions);
        if cfg!(any(test, debug_assertions)) {
            rules::check(&view, record, &planned.standing, &admitted.actions);
        }
        plan::note_started(&view, record, &admitted.actions, &mut planned.notes);

        let explainer = Explainer { view: &view, record, standing: &planned.standing, waits: &admitted.waits };
        let needs_catch_up = planned.needs_catch_up || admitted.needs_catch_up;
        let reported =
            report(store, Decided { explainer, actions: &admitted.actions, needs_catch_up, notes: planned.notes });
        admitted.actions.iter().for_each(|(app, action)| observed.note_sent(*app, action, facts.now));
        self.sent = admitted.actions.into_iter().map(|(app, action)| (app, action.verb)).collect();
        reported
    }

    /// Takes the outcome of each of the last step's actions, in their order.
    pub fn note_outcomes(&mut self, outcomes: &[Outcome], now: Timestamp) {
        for ((app, verb), outcome) in take(&mut self.sent).iter().zip(outcomes) {
            self.observed.note_outcome(&self.graph, *app, verb, outcome, now);
        }
    }

    /// The catalog has taken in all that was written before the last step.
    pub fn note_catch_up(&mut self) {
        self.observed.caught_up = self.observed.tick;
    }
}
