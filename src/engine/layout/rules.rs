//! A gate's spec, compiled once.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::budget::{self, Size};
use super::criteria::Criteria;
use super::effort::Effort;
use super::parts::Pacing;
use super::scope::Scope;
use crate::api::{DeletionOrder, Notify, OnFailure, PruneOrder, RollbackHold, Wave, WaveGateSpec};
use crate::model::{App, Child, GateKey, Key, Kind, Term, TermId, clip};

pub struct Rules {
    pub gate: GateKey,
    /// Empty where the order comes from sync-wave annotations.
    pub waves: Vec<WaveRule>,
    /// For the waves that are derived.
    pub defaults: Result<Arc<Pacing>, String>,
    pub prune_last: bool,
    pub deletes_in_order: bool,
    pub roll_back: bool,
    pub holds_until_retry: bool,
    pub suspend: bool,
    pub history_limit: i64,
    pub notify: Box<[Notify]>,
    /// What holds the whole gate. Its waves then keep only their names.
    pub fault: Option<Box<str>>,
    pub(super) scope: Scope,
    /// A wave and a place in its `names`, sorted by that name and then by wave.
    named: Box<[(u32, u32)]>,
}

#[derive(Default)]
pub struct WaveRule {
    pub name: String,
    pub after: Box<[usize]>,
    pub names: Vec<String>,
    pub gates: Box<[GateKey]>,
    pub optional: bool,
    pub pacing: Arc<Pacing>,
    /// What is malformed in it.
    pub fault: Option<String>,
    pub criteria: Option<Criteria>,
}

impl Rules {
    pub fn of(gate: GateKey, spec: &WaveGateSpec) -> Self {
        let scope = Size::of(spec).fault().map_or_else(|| Scope::of(spec.application_namespaces.as_deref()), Err);
        let compile = |(index, wave): (usize, &Wave)| match scope {
            Ok(_) => WaveRule::of(&gate, spec, index),
            Err(_) => WaveRule { name: wave.name.clone(), ..WaveRule::default() },
        };
        let waves: Vec<WaveRule> = spec.waves.iter().enumerate().map(compile).collect();
        let places = waves
            .iter()
            .zip(0..)
            .flat_map(|(rule, wave)| rule.names.iter().zip(0..).map(move |(name, at)| (name, wave, at)));
        let mut places: Vec<(&String, u32, u32)> = places.collect();
        places.sort_unstable();
        Self {
            gate,
            named: places.into_iter().map(|(_, wave, at)| (wave, at)).collect(),
            waves,
            defaults: Pacing::of(&Wave::default(), spec),
            prune_last: spec.prune_order == Some(PruneOrder::AfterAllWaves),
            deletes_in_order: spec.deletion_order == Some(DeletionOrder::Reverse),
            roll_back: spec.on_failure == Some(OnFailure::Rollback),
            holds_until_retry: spec.rollback_hold == Some(RollbackHold::UntilRetry),
            suspend: spec.suspend,
            history_limit: spec.history_limit.unwrap_or(10),
            notify: spec.notify.as_slice().into(),
            fault: scope.as_ref().err().map(|fault| clip(fault, 300).into()),
            scope: scope.unwrap_or_default(),
        }
    }

    pub fn is_derived(&self) -> bool {
        self.waves.is_empty()
    }

    fn name_at(&self, (wave, at): (u32, u32)) -> &str {
        &self.waves[wave as usize].names[at as usize]
    }

    /// The waves that list this very text, lowest first.
    pub(super) fn waves_listing(&self, written: &str) -> impl Iterator<Item = usize> {
        let first = self.named.partition_point(|place| self.name_at(*place) < written);
        let places = self.named[first..].iter().take_while(move |place| self.name_at(**place) == written);
        places.map(|(wave, _)| *wave as usize)
    }

    /// The waves that name it, lowest first.
    pub fn naming(&self, app: &App) -> Vec<usize> {
        if self.named.is_empty() {
            return Vec::new();
        }
        let goes_by_bare_name = app.key.namespace == self.gate.namespace || app.is_member_of(&self.gate);
        let bare = self.waves_listing(&app.key.name).filter(|_| goes_by_bare_name);
        let waves: BTreeSet<usize> = self.waves_listing(&app.key.to_string()).chain(bare).collect();
        waves.into_iter().collect()
    }

    /// The waves that it matches, lowest first. A malformed sync-wave could be any.
    pub(super) fn matching(&self, app: &App, effort: &Effort) -> impl Iterator<Item = usize> {
        let admits = |wave: &usize| self.waves[*wave].criteria.as_ref().is_some_and(|it| it.admit(app, effort));
        (0..self.waves.len()).filter(admits)
    }

    /// Whether it comes from a namespace that nobody has vouched for, and Argo CD has never accepted it either.
    pub(super) fn distrusts(&self, app: &App) -> bool {
        app.shape.never_accepted && !self.scope.is_given() && app.key.namespace != self.gate.namespace
    }

    /// The wave of an Application that a parent has yet to create, where its name or sync-wave tells. Of several that
    /// ask for its number, the highest.
    pub fn foresee(&self, child: &Child) -> Option<usize> {
        if child.key.kind != Kind::Application {
            return None;
        }
        let named = [&*child.key.name, &child.key.to_string()].map(|name| self.waves_listing(name).next());
        let asks = |wave: &WaveRule| wave.criteria.as_ref().is_some_and(|it| it.sync_wave == Some(child.sync_wave));
        named.into_iter().flatten().min().or_else(|| self.waves.iter().rposition(asks))
    }

    /// Whether it could have a place in the gate, other than as an owner. In doubt, it could.
    pub fn could_hold(&self, app: &App) -> bool {
        if app.key.kind != Kind::Application || !app.is_visible_to(&self.gate) {
            return false;
        }
        let effort = Effort::of(budget::STEPS_FOR_ONE);
        let is_trusted = app.key.namespace == self.gate.namespace || self.scope.is_given();
        let needs_no_match = app.is_member_of(&self.gate) && (is_trusted || self.is_derived() || self.fault.is_some());
        let fits = || !self.distrusts(app) && (needs_no_match || self.matching(app, &effort).next().is_some());
        self.scope.covers_within(&self.gate, app, false, &effort) && (fits() || !self.naming(app).is_empty())
            || effort.is_spent()
    }

    /// The Applications that the waves name, members in other namespaces aside.
    pub fn named_keys(&self) -> impl Iterator<Item = Key> {
        self.named.iter().map(|place| self.name_at(*place)).map(|written| match written.split_once('/') {
            Some((namespace, name)) => Key::application(namespace, name),
            None => Key::application(self.gate.namespace.clone(), written),
        })
    }

    /// Terms of which one is true of every member and of every Application that a wave matches.
    pub fn terms(&self) -> BTreeSet<TermId> {
        let criteria = self.waves.iter().filter_map(|wave| wave.criteria.as_ref());
        criteria.flat_map(|it| it.terms(&self.gate)).chain([Term::MemberOf(&self.gate).id()]).collect()
    }
}

impl WaveRule {
    fn of(gate: &GateKey, spec: &WaveGateSpec, index: usize) -> Self {
        let wave = &spec.waves[index];
        let (criteria, pacing, after) = (Criteria::of(wave), Pacing::of(wave, spec), after(wave, &spec.waves[..index]));
        let key_of = |written: &String| match written.split_once('/') {
            Some((namespace, name)) => GateKey::new(namespace, name),
            None => GateKey::new(gate.namespace.clone(), written.as_str()),
        };
        let gates: Box<[GateKey]> = wave.gates.iter().map(key_of).collect();
        let names_itself = gates.contains(gate).then(|| format!("its gates names {gate} itself, which is a cycle"));
        let faults = [criteria.as_ref().err(), pacing.as_ref().err(), after.as_ref().err(), names_itself.as_ref()];
        let fault = faults.into_iter().flatten().next().map(|fault| clip(fault, 300));
        Self {
            name: wave.name.clone(),
            names: wave.applications.clone(),
            optional: wave.optional,
            fault,
            after: after.unwrap_or_default(),
            gates,
            criteria: criteria.ok().flatten(),
            pacing: pacing.unwrap_or_default(),
        }
    }
}

fn after(wave: &Wave, earlier: &[Wave]) -> Result<Box<[usize]>, String> {
    let Some(names) = &wave.after else { return Ok(earlier.len().checked_sub(1).into_iter().collect()) };
    let find = |name: &String| {
        let position = earlier.iter().position(|wave| wave.name == *name);
        position.ok_or_else(|| format!("its after names {:?}, which is no earlier wave", clip(name, 100)))
    };
    Ok(names.iter().map(find).collect::<Result<BTreeSet<usize>, _>>()?.into_iter().collect())
}
