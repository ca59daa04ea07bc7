//! A gate's spec, compiled once.

use std::collections::{BTreeSet, HashMap};

use globset::{Glob, GlobSet, GlobSetBuilder};
use jiff::SignedDuration;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::{Expression, Selector};

use crate::api::{Approval, Duration, MaxParallel, OnFailure, PruneOrder, Requirement, Wave, WaveGateSpec};
use crate::model::{App, Child, GateKey, Key, Kind, Term, TermId, clip};

pub struct Rules {
    pub gate: GateKey,
    /// Empty where the order comes from sync-wave annotations.
    pub waves: Vec<WaveRule>,
    /// For the waves that are derived.
    pub defaults: Result<Pacing, String>,
    pub prune_last: bool,
    pub roll_back: bool,
    pub suspend: bool,
    /// The waves that list each name, as written.
    named: HashMap<String, Vec<usize>>,
}

pub struct WaveRule {
    pub name: String,
    pub names: Vec<String>,
    pub optional: bool,
    pub pacing: Pacing,
    /// What is malformed in it.
    pub fault: Option<String>,
    pub criteria: Option<Criteria>,
}

/// How a change moves through one wave.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Pacing {
    pub soak: Option<SignedDuration>,
    pub timeout: Option<SignedDuration>,
    pub max_parallel: Option<MaxParallel>,
    pub needs_approval: bool,
    pub requires: Vec<Requirement>,
}

pub struct Criteria {
    pub namespaces: Option<Box<Globs>>,
    clusters: Option<Box<Globs>>,
    selector: Box<[Expression]>,
    pub sync_wave: Option<i64>,
}

pub struct Globs {
    pub literals: BTreeSet<String>,
    patterns: GlobSet,
}

impl Rules {
    pub fn of(gate: GateKey, spec: &WaveGateSpec) -> Self {
        let mut named: HashMap<String, Vec<usize>> = HashMap::new();
        for (index, wave) in spec.waves.iter().enumerate() {
            wave.applications.iter().for_each(|name| named.entry(name.clone()).or_default().push(index));
        }
        Self {
            gate,
            waves: spec.waves.iter().map(|wave| WaveRule::of(wave, spec)).collect(),
            defaults: Pacing::of(&Wave::default(), spec),
            prune_last: spec.prune_order == Some(PruneOrder::AfterAllWaves),
            roll_back: spec.on_failure == Some(OnFailure::Rollback),
            suspend: spec.suspend,
            named,
        }
    }

    pub fn is_derived(&self) -> bool {
        self.waves.is_empty()
    }

    /// The waves that name it, lowest first.
    pub fn naming(&self, app: &App) -> Vec<usize> {
        if self.named.is_empty() {
            return Vec::new();
        }
        let goes_by_bare_name = app.key.namespace == self.gate.namespace || app.is_member_of(&self.gate);
        let bare = self.named.get(&*app.key.name).filter(|_| goes_by_bare_name);
        let waves: BTreeSet<usize> =
            self.named.get(&app.key.to_string()).into_iter().chain(bare).flatten().copied().collect();
        waves.into_iter().collect()
    }

    /// The waves that it matches, lowest first. A malformed sync-wave could be any.
    pub fn matching(&self, app: &App) -> impl Iterator<Item = usize> {
        (0..self.waves.len()).filter(|wave| self.waves[*wave].criteria.as_ref().is_some_and(|it| it.admit(app)))
    }

    /// The wave of an Application that a parent has yet to create, where its name or sync-wave tells. Of several that
    /// ask for its number, the highest.
    pub fn foresee(&self, child: &Child) -> Option<usize> {
        if child.key.kind != Kind::Application {
            return None;
        }
        let named = [&*child.key.name, &child.key.to_string()].map(|name| self.named.get(name));
        let asks = |wave: &WaveRule| wave.criteria.as_ref().is_some_and(|it| it.sync_wave == Some(child.sync_wave));
        named.into_iter().flatten().flatten().copied().min().or_else(|| self.waves.iter().rposition(asks))
    }

    /// Whether it could have a place in the gate, other than as an owner.
    pub fn could_hold(&self, app: &App) -> bool {
        app.is_member_of(&self.gate)
            || app.key.kind == Kind::Application
                && app.is_visible_to(&self.gate)
                && (self.matching(app).next().is_some() || !self.naming(app).is_empty())
    }

    /// The Applications that the waves name, members in other namespaces aside.
    pub fn named_keys(&self) -> impl Iterator<Item = Key> {
        self.named.keys().map(|written| match written.split_once('/') {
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
    fn of(wave: &Wave, spec: &WaveGateSpec) -> Self {
        let (criteria, pacing) = (Criteria::of(wave), Pacing::of(wave, spec));
        Self {
            name: wave.name.clone(),
            names: wave.applications.clone(),
            optional: wave.optional,
            fault: criteria.as_ref().err().or(pacing.as_ref().err()).map(|fault| clip(fault, 300)),
            criteria: criteria.ok().flatten(),
            pacing: pacing.unwrap_or_default(),
        }
    }
}

impl Pacing {
    fn of(wave: &Wave, spec: &WaveGateSpec) -> Result<Self, String> {
        let defaults = spec.defaults.clone().unwrap_or_default();
        let duration = |own: &Option<Duration>, default: Option<Duration>| {
            let parsed = own.clone().or(default).map(|duration| duration.parse()).transpose()?;
            Ok::<_, String>(parsed.filter(SignedDuration::is_positive))
        };
        let max_parallel = wave.max_parallel.clone().or(defaults.max_parallel);
        max_parallel.as_ref().map(|limit| limit.of(1)).transpose()?;
        Ok(Self {
            soak: duration(&wave.soak, defaults.soak)?,
            timeout: duration(&wave.timeout, defaults.timeout)?,
            max_parallel,
            needs_approval: wave.approval == Some(Approval::Manual),
            requires: wave.requires.clone(),
        })
    }
}

impl Criteria {
    fn of(wave: &Wave) -> Result<Option<Self>, String> {
        let (namespaces, clusters) =
            (Globs::of("namespaces", &wave.namespaces)?, Globs::of("clusters", &wave.clusters)?);
        if namespaces.is_none() && clusters.is_none() && wave.selector.is_none() && wave.sync_wave.is_none() {
            return Ok(None);
        }
        let selector = wave.selector.as_ref().map(expressions).transpose()?.unwrap_or_default();
        Ok(Some(Self { namespaces, clusters, selector, sync_wave: wave.sync_wave }))
    }

    pub fn admit(&self, app: &App) -> bool {
        let (shape, destination) = (&app.shape, &app.shape.destination);
        let names_cluster = |globs: &Globs| {
            [&destination.name, &destination.server].into_iter().any(|it| !it.is_empty() && globs.admit(it))
        };
        self.sync_wave.zip(shape.sync_wave.number()).is_none_or(|(wanted, found)| wanted == found)
            && self.namespaces.as_ref().is_none_or(|globs| globs.admit(destination.namespace_or_scope()))
            && self.clusters.as_deref().is_none_or(names_cluster)
            && self.selector.iter().all(|expression| holds(expression, app))
    }

    fn terms(&self, gate: &GateKey) -> Vec<TermId> {
        if let Some(globs) = self.namespaces.as_ref().filter(|globs| globs.patterns.is_empty()) {
            return globs.literals.iter().map(|namespace| Term::BoundFor(namespace).id()).collect();
        }
        let by_label = self.selector.iter().find_map(|expression| match expression {
            Expression::Equal(key, value) => Some(vec![Term::Label(key, value).id()]),
            Expression::In(key, values) => Some(values.iter().map(|value| Term::Label(key, value).id()).collect()),
            _ => None,
        });
        by_label.unwrap_or_else(|| vec![Term::LivesIn(&gate.namespace).id(), Term::Visible.id()])
    }
}

/// Refuses what Kubernetes refuses in its own selectors, where kube's parser is more lenient.
fn expressions(selector: &LabelSelector) -> Result<Box<[Expression]>, String> {
    for requirement in selector.match_expressions.iter().flatten() {
        let has_values = requirement.values.as_ref().is_some_and(|values| !values.is_empty());
        let fault = match requirement.operator.as_str() {
            "In" | "NotIn" if !has_values => "needs values",
            "Exists" | "DoesNotExist" if has_values => "takes no values",
            "In" | "NotIn" | "Exists" | "DoesNotExist" => continue,
            _ => "is none of In, NotIn, Exists and DoesNotExist",
        };
        let (operator, key) = (clip(&requirement.operator, 100), clip(&requirement.key, 320));
        return Err(format!("the selector is malformed: the operator {operator:?} on {key:?} {fault}"));
    }
    let parsed = Selector::try_from(selector.clone()).map_err(|error| format!("the selector is malformed: {error}"))?;
    Ok(parsed.into_iter().collect())
}

fn holds(expression: &Expression, app: &App) -> bool {
    let label = |key: &str| app.shape.label(key);
    match expression {
        Expression::Equal(key, value) => label(key) == Some(value),
        Expression::NotEqual(key, value) => label(key) != Some(value),
        Expression::In(key, values) => label(key).is_some_and(|found| values.contains(found)),
        Expression::NotIn(key, values) => label(key).is_none_or(|found| !values.contains(found)),
        Expression::Exists(key) => label(key).is_some(),
        Expression::DoesNotExist(key) => label(key).is_none(),
    }
}

impl Globs {
    fn of(field: &str, written: &[String]) -> Result<Option<Box<Self>>, String> {
        if written.is_empty() {
            return Ok(None);
        }
        let malformed = |error: globset::Error| match error.glob() {
            Some(glob) => format!("the glob {glob:?} in {field} is malformed: {}", error.kind()),
            None => format!("the globs in {field} are too complex"),
        };
        let (patterns, literals): (Vec<&String>, Vec<&String>) =
            written.iter().partition(|text| text.contains(['*', '?', '[', ']', '{', '}', '\\']));
        let mut builder = GlobSetBuilder::new();
        for pattern in patterns {
            builder.add(Glob::new(pattern).map_err(malformed)?);
        }
        let patterns = builder.build().map_err(malformed)?;
        Ok(Some(Box::new(Self { literals: literals.into_iter().cloned().collect(), patterns })))
    }

    fn admit(&self, text: &str) -> bool {
        self.literals.contains(text) || !self.patterns.is_empty() && self.patterns.is_match(text)
    }
}
