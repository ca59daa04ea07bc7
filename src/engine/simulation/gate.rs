//! The gate in the API server, and what its spec asks for, read without the engine's help.

use std::collections::BTreeMap;

use super::clock::Millis;
use super::edges::{Edges, Set, has, set_of};
use super::scenario::Scenario;
use crate::api::{
    Approval, Check, DeletionOrder, Duration, MaxParallel, OnFailure, PruneOrder, Wave, WaveGate, WaveGateStatus,
    WaveRollout, keys,
};

/// A wave's fields, with the defaults filled in.
#[derive(Clone)]
pub struct Pacing {
    pub soak: Option<Millis>,
    pub timeout: Option<Millis>,
    pub max_parallel: Option<MaxParallel>,
    pub max_failures: usize,
    pub needs_approval: bool,
    pub has_requirement: bool,
    pub checks: Vec<Check>,
}

pub struct Gate {
    pub object: WaveGate,
    /// The resourceVersion, which every write raises.
    pub version: u64,
    /// Raised each time that the gate is made anew.
    pub uid: u64,
    /// Each object's wave, counted from the lowest.
    pub waves: Vec<Option<usize>>,
    pub pacing: Vec<Pacing>,
    pub edges: Edges,
    pub suspended: Vec<bool>,
    /// Its WaveRollouts, by number and part.
    pub rollouts: BTreeMap<(i64, i64), WaveRollout>,
}

impl Gate {
    pub fn new(scenario: &Scenario) -> Self {
        let mut object = WaveGate::new("gate", scenario.spec.clone());
        (object.metadata.namespace, object.metadata.uid) = (Some("argocd".to_owned()), Some("0".to_owned()));
        let waves: Vec<_> = scenario.objects.iter().map(|object| object.wave).collect();
        let (suspended, rollouts) = (vec![false; waves.len()], BTreeMap::new());
        let edges = Edges { named: scenario.objects.iter().map(|object| object.needs).collect(), ..Edges::default() };
        let mut gate = Self { object, version: 0, uid: 0, suspended, waves, pacing: vec![], edges, rollouts };
        gate.note_edit(scenario);
        gate
    }

    fn raise_version(&mut self) {
        self.version += 1;
    }

    /// To be called after a change of the spec, or of what an annotation names.
    pub fn note_edit(&mut self, scenario: &Scenario) {
        self.edges = Edges::new(scenario, &self.object.spec, &self.waves, self.edges.named.clone());
        *self.object.metadata.generation.get_or_insert(0) += 1;
        self.raise_version();
        let (spec, derived) = (&self.object.spec, Wave::default());
        let defaults = spec.defaults.clone().unwrap_or_default();
        let length = |own: &Option<Duration>, default: &Option<Duration>| {
            own.as_ref().or(default.as_ref()).map(|it| it.parse().unwrap().as_millis() as Millis)
        };
        let pacing = |wave: &Wave| Pacing {
            soak: length(&wave.soak, &defaults.soak),
            timeout: length(&wave.timeout, &defaults.timeout),
            max_parallel: wave.max_parallel.clone().or(defaults.max_parallel.clone()),
            max_failures: wave.max_failures.as_ref().map_or(0, |limit| limit.of(0).unwrap()),
            needs_approval: wave.approval == Some(Approval::Manual),
            has_requirement: !wave.requires.is_empty(),
            checks: wave.checks.clone(),
        };
        let count = self.waves.iter().flatten().map(|wave| wave + 1).max().unwrap_or(0).max(spec.waves.len());
        self.pacing = (0..count).map(|wave| pacing(spec.waves.get(wave).unwrap_or(&derived))).collect();
    }

    pub fn annotate(&mut self, scenario: &Scenario, key: &str, value: &str) {
        self.object.metadata.annotations.get_or_insert_default().insert(key.to_owned(), value.to_owned());
        self.raise_version();
        if key == keys::SUSPEND {
            let is_named = |index| value.len() > 5 && value.contains(&format!("{}\"", scenario.name(index)));
            self.suspended = (0..self.waves.len()).map(|index| value == "true" || is_named(index)).collect();
        }
    }

    pub fn set_status(&mut self, status: Option<WaveGateStatus>) {
        self.object.status = status;
        self.raise_version();
    }

    pub fn recreate(&mut self) {
        self.uid += 1;
        (self.object.metadata.annotations, self.object.metadata.uid) = (None, Some(self.uid.to_string()));
        self.suspended.fill(false);
        self.rollouts.clear();
        self.set_status(None);
    }

    pub fn status(&self) -> Option<&WaveGateStatus> {
        self.object.status.as_ref()
    }

    /// The newest, and those that it lists as unfinished.
    pub fn current_rollouts(&self) -> Vec<WaveRollout> {
        let newest = self.rollouts.values().rev().find_map(|it| Some((it.spec.number, it.spec.rollout.as_ref()?)));
        let is_current =
            |number: i64| newest.is_some_and(|(its, whole)| its == number || whole.unfinished.contains(&number));
        self.rollouts.values().filter(|object| is_current(object.spec.number)).cloned().collect()
    }

    pub fn pacing_of(&self, object: usize) -> &Pacing {
        &self.pacing[self.waves[object].unwrap_or(0)]
    }

    /// A derived wave is named by its number, or `root`.
    pub fn wave_named(&self, name: &str) -> Option<usize> {
        match &self.object.spec.waves[..] {
            [] => Some(name.parse().unwrap_or(0)),
            waves => waves.iter().position(|wave| wave.name == name),
        }
    }

    pub fn in_wave_of(&self, object: usize) -> Set {
        set_of((0..self.waves.len()).filter(|other| self.waves[*other] == self.waves[object]))
    }

    /// The waves that it comes after, directly or not.
    pub fn waves_before(&self, wave: usize) -> Vec<usize> {
        let waves = &self.object.spec.waves;
        let direct = |lower: &usize| match waves.get(wave).and_then(|wave| wave.after.as_ref()) {
            Some(names) => names.contains(&waves[*lower].name),
            None => lower + 1 == wave,
        };
        (0..wave).filter(direct).flat_map(|lower| self.waves_before(lower).into_iter().chain([lower])).collect()
    }

    /// What a wave's checks are about: its Applications, and all that those or the wave depend on.
    /// `below` gives what each of them depends on.
    pub fn at_or_below(&self, wave: usize, below: impl Fn(usize) -> Set) -> Set {
        let all = (0..self.waves.len()).filter(|it| self.waves[*it] == Some(wave) || has(self.edges.after[wave], *it));
        all.fold(0, |set, it| set | 1 << it | below(it))
    }

    /// Those that share its clocks, or may.
    pub fn batch_of(&self, object: usize) -> Set {
        if self.waves[object].is_some_and(|wave| self.edges.is_split[wave]) {
            set_of([object].into_iter())
        } else {
            self.in_wave_of(object)
        }
    }

    pub fn is_line(&self) -> bool {
        self.edges.named.iter().all(|named| *named == 0)
            && self.object.spec.waves.iter().all(|wave| wave.after.is_none())
    }

    pub fn rolls_back(&self) -> bool {
        self.object.spec.on_failure == Some(OnFailure::Rollback)
    }

    pub fn deletes_in_order(&self) -> bool {
        self.object.spec.deletion_order == Some(DeletionOrder::Reverse)
    }

    pub fn prunes_last(&self) -> bool {
        self.object.spec.prune_order == Some(PruneOrder::AfterAllWaves)
    }
}

/// What is left of the lists in the status of a very large gate.
pub fn cut_to_size(mut status: WaveGateStatus) -> WaveGateStatus {
    for wave in &mut status.waves {
        let kept = usize::from(Some(&wave.name) == status.wave.as_ref());
        wave.namespaces.truncate(kept);
        wave.blockers.truncate(kept);
        if let Some(approval) = wave.approval.as_mut().filter(|approval| approval.targets.len() > kept) {
            *approval.more_targets.get_or_insert(0) += approval.targets.drain(kept..).count() as i64;
        }
    }
    status.problems.truncate(1);
    status.manual_syncs.truncate(1);
    status.failed_syncs.truncate(1);
    status
}
