//! What was read from a cluster, as plain data.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::coordination::v1::LeaseSpec;
use kube::api::DynamicObject;
use serde::Serialize;

use super::failure::Failure;
use crate::api::{
    READY, Reason, RolloutStatus, STALLED, Suspension, WaveGateSpec, WaveGateStatus, WavePhase, WaveRollout,
    WaveStatus, is_set, keys,
};
use crate::argocd::Details;
use crate::engine::layout::{Exclusion, Layout, Rules, Sight};
use crate::model::{App, Catalog, Comparison, GateKey, GateOutline, Key, Kind};

/// Allows for a difference between this machine's clock and the controller's.
const LEASE_GRACE: SignedDuration = SignedDuration::from_secs(5);

#[derive(Clone, Debug)]
pub struct Gate {
    pub key: GateKey,
    pub uid: String,
    pub version: Option<String>,
    pub generation: Option<i64>,
    pub annotations: BTreeMap<String, String>,
    /// Gates in other namespaces may wait for its members.
    pub visible: bool,
    pub spec: WaveGateSpec,
    pub status: WaveGateStatus,
    /// Why the spec or the status stands empty.
    pub unreadable: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum GateState {
    Stalled,
    Unknown,
    AwaitingApproval,
    Suspended,
    Progressing,
    Ready,
}

impl Gate {
    pub fn read(mut object: DynamicObject) -> Self {
        let mut part = |name| object.data.get_mut(name).map(serde_json::Value::take).unwrap_or_default();
        let spec = serde_json::from_value::<Option<WaveGateSpec>>(part("spec"));
        let status = serde_json::from_value::<Option<WaveGateStatus>>(part("status"));
        let metadata = object.metadata;
        Self {
            key: GateKey::new(metadata.namespace.unwrap_or_default(), metadata.name.unwrap_or_default()),
            uid: metadata.uid.unwrap_or_default(),
            version: metadata.resource_version,
            generation: metadata.generation,
            visible: is_set(metadata.labels.unwrap_or_default().get(keys::VISIBLE).map(String::as_str)),
            annotations: metadata.annotations.unwrap_or_default(),
            unreadable: spec.as_ref().err().or(status.as_ref().err()).map(ToString::to_string),
            spec: spec.ok().flatten().unwrap_or_default(),
            status: status.ok().flatten().unwrap_or_default(),
        }
    }

    /// Why its status does not describe it, if so.
    pub fn staleness(&self) -> Option<String> {
        match (&self.unreadable, self.status.observed_generation) {
            (Some(error), _) => Some(format!("this version of the command cannot read the gate: {error}")),
            (None, None) => Some("no controller has reported on the gate; does one watch its namespace?".to_owned()),
            (None, seen) if seen != self.generation => {
                Some("the status is stale: the controller has not seen the last change to the gate".to_owned())
            }
            (None, _) => None,
        }
    }

    pub fn state(&self) -> GateState {
        let awaits_approval = |wave: &WaveStatus| wave.phase == WavePhase::AwaitingApproval;
        match self.status.condition(READY) {
            None => GateState::Unknown,
            Some(ready) if ready.status == "True" => GateState::Ready,
            Some(_) if self.status.is(STALLED) => GateState::Stalled,
            Some(_) if self.spec.suspend || self.suspensions().iter().any(|it| it.applications.is_empty()) => {
                GateState::Suspended
            }
            Some(_) if self.status.waves.iter().any(awaits_approval) => GateState::AwaitingApproval,
            Some(_) => GateState::Progressing,
        }
    }

    /// The reason and the message of what keeps it from being Ready.
    pub fn cause(&self) -> Option<(&str, &str)> {
        let condition = self.status.condition(if self.status.is(STALLED) { STALLED } else { READY })?;
        (!self.status.is(READY)).then_some((&condition.reason, &condition.message))
    }

    /// Those of the annotation.
    pub fn suspensions(&self) -> Vec<Suspension> {
        self.annotations.get(keys::SUSPEND).map(|value| Suspension::parse_all(value)).unwrap_or_default()
    }

    pub fn wave(&self, name: &str) -> Option<&WaveStatus> {
        self.status.waves.iter().find(|wave| wave.name == name)
    }

    /// Those that have not finished, oldest first.
    pub fn rollouts(&self) -> impl DoubleEndedIterator<Item = &RolloutStatus> {
        self.status.rollout.iter().chain(&self.status.later_rollouts)
    }

    /// Of a wave's name, or of an Application as a skip writes it.
    pub fn skips(&self, subject: &str) -> bool {
        self.rollouts().any(|rollout| rollout.skipped.iter().any(|skipped| skipped == subject))
    }

    /// How many members its waves pass without. The status may list fewer.
    pub fn tolerated(&self) -> usize {
        let counts = self.status.waves.iter().filter_map(|wave| usize::try_from(wave.tolerated?).ok());
        counts.fold(0, usize::saturating_add).max(self.status.tolerated.len())
    }

    pub fn layout(&self, catalog: &Catalog) -> Layout {
        Layout::of(&self.rules(), catalog)
    }

    /// Why it does not take an Application that has its label.
    pub fn exclusion(&self, app: &App, catalog: &Catalog) -> Option<Exclusion> {
        (app.key.namespace != self.key.namespace).then(|| Sight::new(&self.rules(), catalog).exclusion(app))?
    }

    fn rules(&self) -> Rules {
        Rules::of(self.key.clone(), &self.effective_spec())
    }

    /// As the controller has it, whose flag only the status shows.
    fn effective_spec(&self) -> Cow<'_, WaveGateSpec> {
        let mut spec = Cow::Borrowed(&self.spec);
        if self.status.own_namespace_only {
            spec.to_mut().application_namespaces.get_or_insert_default();
        }
        spec
    }

    fn outline(&self) -> GateOutline {
        GateOutline {
            visible: self.visible,
            application_namespaces: self.effective_spec().application_namespaces.clone(),
        }
    }

    /// The Applications that have its label, and that it does not take.
    fn orphans(&self, catalog: &Catalog) -> Vec<Key> {
        let foreign = || catalog.members_of(&self.key).filter(|app| app.key.namespace != self.key.namespace);
        let Some(rules) = foreign().next().map(|_| self.rules()) else { return Vec::new() };
        let sight = Sight::new(&rules, catalog);
        foreign().filter(|app| sight.exclusion(app).is_some()).map(|app| app.key.clone()).collect()
    }
}

/// A newer controller may give a reason that this version does not know.
pub fn reason(word: &str) -> Option<Reason> {
    word.parse().ok()
}

/// Reads `namespace/name`, as status writes it.
pub fn application_key(written: &str) -> Key {
    let (namespace, name) = written.split_once('/').unwrap_or(("", written));
    Key::application(namespace, name)
}

/// Argo CD's word for how the live state compares.
pub fn sync_status(app: &App) -> &'static str {
    match &app.comparison {
        Comparison::Done(compared) if compared.diff.changed.is_none() && compared.diff.leftovers.is_none() => "Synced",
        Comparison::Done(_) => "OutOfSync",
        _ => "Unknown",
    }
}

pub fn comparison_error(app: &App) -> Option<&str> {
    match &app.comparison {
        Comparison::Failed(message) | Comparison::Unreadable(message) => Some(message),
        _ => None,
    }
}

/// Where the user may list one kind.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Scope {
    #[default]
    Everywhere,
    Only(BTreeSet<String>),
}

impl Scope {
    pub fn covers(&self, namespace: &str) -> bool {
        match self {
            Self::Everywhere => true,
            Self::Only(namespaces) => namespaces.contains(namespace),
        }
    }

    pub fn gap(&self, kind: &str) -> Option<String> {
        match self {
            Self::Everywhere => None,
            Self::Only(namespaces) if namespaces.is_empty() => Some(format!("you may not list {kind}")),
            Self::Only(namespaces) => {
                let namespaces = namespaces.iter().map(String::as_str).collect::<Vec<_>>().join(", ");
                Some(format!("you may not list {kind} in every namespace, so only those in {namespaces} were read"))
            }
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "state", rename_all_fields = "camelCase")]
pub enum Leader {
    Present {
        identity: String,
    },
    Absent {
        last_renewed: Option<Timestamp>,
    },
    /// The user may not read the Lease.
    Unknown,
}

pub const NO_LEADER: &str = "no controller holds the Lease, so statuses are stale and every member is held";

#[derive(Clone)]
pub struct Snapshot {
    pub gates: BTreeMap<GateKey, Gate>,
    pub catalog: Catalog,
    pub details: HashMap<Key, Details>,
    pub leases: BTreeMap<(String, String), LeaseSpec>,
    /// Read only for the dashboard, and by namespace and name like the Leases.
    pub rollouts: BTreeMap<(String, String), Arc<WaveRollout>>,
    pub rollout_scope: Scope,
    pub gate_scope: Scope,
    pub application_scope: Scope,
    pub set_scope: Scope,
    pub lease_scope: Scope,
}

impl Snapshot {
    pub fn new(argocd_namespace: &str) -> Self {
        let (gates, details, leases, rollouts) = Default::default();
        let [rollout_scope, gate_scope, application_scope, set_scope, lease_scope] = Default::default();
        let catalog = Catalog::new(argocd_namespace);
        Self {
            gates,
            catalog,
            details,
            leases,
            rollouts,
            rollout_scope,
            gate_scope,
            application_scope,
            set_scope,
            lease_scope,
        }
    }

    pub fn gate(&self, key: &GateKey) -> Result<&Gate, Failure> {
        let known = self.gates.keys().map(|key| (&*key.namespace, &*key.name));
        self.gates.get(key).ok_or_else(|| no_such("gate", &key.namespace, &key.name, known))
    }

    pub fn application(&self, key: &Key) -> Result<&App, Failure> {
        let applications = self.catalog.all().filter(|app| app.key.kind == Kind::Application);
        let known = applications.map(|app| (&*app.key.namespace, &*app.key.name));
        self.catalog.get(key).map(|app| &**app).ok_or_else(|| no_such("Application", &key.namespace, &key.name, known))
    }

    /// Tells the catalog of the gates, and of the orphans: Applications whose label names a gate that is known not to
    /// exist, or that does not take them. It is due after any change.
    pub fn relate_gates(&mut self) {
        let is_absent = |gate: &GateKey| !self.gates.contains_key(gate) && self.gate_scope.covers(&gate.namespace);
        let gateless = self.catalog.all().filter(|app| app.shape.gate.iter().any(is_absent)).map(|app| app.key.clone());
        let orphans: HashSet<Key> =
            self.gates.values().flat_map(|gate| gate.orphans(&self.catalog)).chain(gateless).collect();
        self.catalog.orphans = orphans;
        self.catalog.gates = self.gates.values().map(|gate| (gate.key.clone(), gate.outline())).collect();
    }

    pub fn is_orphan(&self, app: &App) -> bool {
        self.catalog.orphans.contains(&app.key)
    }

    pub fn leader(&self, now: Timestamp) -> Leader {
        let renewed = |lease: &LeaseSpec| lease.renew_time.as_ref().map(|time| time.0);
        let holder = |lease: &LeaseSpec| {
            let lasts = SignedDuration::from_secs(lease.lease_duration_seconds?.into()) + LEASE_GRACE;
            let is_live = now.duration_since(renewed(lease)?) <= lasts;
            lease.holder_identity.clone().filter(|identity| is_live && !identity.is_empty())
        };
        match self.leases.values().find_map(holder) {
            Some(identity) => Leader::Present { identity },
            None if self.leases.is_empty() && self.lease_scope != Scope::Everywhere => Leader::Unknown,
            None => Leader::Absent { last_renewed: self.leases.values().filter_map(renewed).max() },
        }
    }

    pub fn lacks_leader(&self, now: Timestamp) -> bool {
        matches!(self.leader(now), Leader::Absent { .. })
    }

    /// What the user's rights left out.
    pub fn gaps(&self) -> Vec<String> {
        [self.gate_scope.gap("gates"), self.application_scope.gap("Applications")].into_iter().flatten().collect()
    }
}

/// `known` has the namespace and the name of each that does exist.
pub fn no_such<'a>(
    what: &str,
    namespace: &str,
    name: &str,
    known: impl Iterator<Item = (&'a str, &'a str)>,
) -> Failure {
    let likeness = |(its_namespace, its_name): (&'a str, &'a str)| {
        (strsim::damerau_levenshtein(name, its_name), its_namespace != namespace, its_namespace, its_name)
    };
    let advice = match known.map(likeness).min() {
        Some((0, _, elsewhere, _)) => format!("there is one in {elsewhere}: add -n {elsewhere}"),
        Some((1..=2, false, _, similar)) => format!("did you mean {similar}?"),
        Some((1..=2, true, elsewhere, similar)) => format!("did you mean {similar} -n {elsewhere}?"),
        _ if what == "gate" => "list them with `kubectl get wavegates -A`".to_owned(),
        _ => "list them with `kubectl get applications.argoproj.io -A`".to_owned(),
    };
    Failure::new(format!("there is no {what} {name} in the namespace {namespace}; {advice}"))
}
