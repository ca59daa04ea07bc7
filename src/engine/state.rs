//! One gate from step to step, and a step as its stages in order.

use std::collections::BTreeSet;
use std::mem::take;

use jiff::Timestamp;
use kube::ResourceExt;

use super::facts::Facts;
use super::graph::{AppId, Graph};
use super::layout::{Layout, Method, Rules};
use super::note::Note;
use super::observe::{Observations, Settings};
use super::record::{Clocks, Record};
use super::relocate::relocate;
use super::requests::{Attempt, Suspensions, take_new};
use super::requires::required_keys;
use super::standing::Explainer;
use super::store::{Recalled, Store};
use super::view::View;
use super::{admit, plan, rules};
use crate::api::{WaveGate, keys};
use crate::model::{
    Action, Answer, App, Catalog, Digest, GateKey, Outcome, RenderAnswer, RenderQuestion, RequiredKey, TermId, Verb,
};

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

    /// How many Applications and owners a step passes over.
    pub fn size(&self) -> usize {
        self.graph.layout.entries.len()
    }

    /// The objects to watch for the gate's `requires`.
    pub fn required(&self) -> BTreeSet<RequiredKey> {
        required_keys(&self.rules)
    }

    /// Stage 1: brings the graph up to date, and moves what is known of each Application and batch to its new place.
    /// Returns whether it was stale.
    pub fn lay_out(&mut self, catalog: &Catalog) -> bool {
        if !take(&mut self.is_graph_stale) {
            return false;
        }
        let layout = Layout::of(&self.rules, catalog);
        if layout.is_held {
            (self.held, self.record.pins) = (Some(Box::new(Graph { layout })), None);
            return true;
        }
        self.held = None;
        let before = std::mem::replace(&mut self.graph, Graph { layout });
        let (old, new) = (&before.layout, &self.graph.layout);
        if old.waves.is_empty() || (&old.entries, &old.waves, &old.batches) != (&new.entries, &new.waves, &new.batches)
        {
            let recalled = self.recalled.as_deref_mut();
            relocate(&self.rules, &before, &self.graph, catalog, &mut self.observed, &mut self.record, recalled);
        }
        true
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
            let (clocks, nothing) = (graph.per_batch(|_| Clocks::default()), Observations::default());
            let mut record = Record {
                clocks,
                newest: self.record.newest,
                handled: self.record.handled.clone(),
                ..Record::default()
            };
            let view = View::new(facts, &self.rules, graph, &nothing, &suspensions);
            let standing =
                plan::assess(&view, &mut record, graph.waves().map(|_| None).collect(), None, &mut Vec::new());
            let explainer = Explainer { view: &view, record: &record, standing: &standing, waits: &standing.waits };
            return report(store, Decided { explainer, actions: &[], needs_catch_up: false, notes: Vec::new() });
        }
        let recalled = self.recalled.take();
        let Self { rules, graph, observed, record, .. } = self;
        if recalled.as_ref().is_some_and(|recalled| !recalled.is_rebuilt) {
            store.assume_stored(&View::new(facts, rules, graph, observed, &suspensions), record);
        }

        store.forget(record);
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
        observed.renderings.is_linked = facts.has_argocd_api;
        let manual_starts = observed.update(graph, facts.catalog, &settings, facts.now);

        let view = View::new(facts, rules, graph, observed, &suspensions);
        let mut planned = plan::plan(&view, record, &plan::Requests { retry, manual_starts });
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

    /// Takes an answer of Argo CD's API, at any time. The next step acts on it.
    pub fn note_rendering(&mut self, question: &RenderQuestion, answer: RenderAnswer, now: Timestamp) {
        self.observed.renderings.note_answer(question, answer, now);
    }

    /// Takes the answer to a probe, at any time. The next step acts on it.
    pub fn note_answer(&mut self, key: Digest, answer: Answer, now: Timestamp) {
        self.observed.probes.note_answer(key, answer, now);
    }

    /// Where the gate's checks make Jobs.
    pub fn job_namespaces(&self) -> impl Iterator<Item = &str> {
        self.rules.waves.iter().flat_map(|wave| &wave.pacing.checks).filter_map(|check| match &check.method {
            Method::Job(job) => Some(job.namespace.as_deref().unwrap_or(&self.rules.gate.namespace)),
            Method::Sampling(_) => None,
        })
    }

    /// The catalog has taken in all that was written before the last step.
    pub fn note_catch_up(&mut self) {
        self.observed.caught_up = self.observed.tick;
    }
}
