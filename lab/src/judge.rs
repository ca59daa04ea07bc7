//! Judges order from one watch of the Deployments, and from nothing that WaveGate says.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use serde_json::Value;

use super::api::{Change, Watching};
use super::{DEPLOYMENT, Json, Lab};

/// Something that happened to a Deployment.
#[derive(Clone, Debug)]
pub struct Step {
    pub at: Instant,
    pub namespace: String,
    pub name: String,
    pub wave: usize,
    pub version: u32,
    pub what: What,
}

#[derive(Clone, Debug, PartialEq)]
pub enum What {
    /// It was created or given this version. `ahead_of` has the namespaces below it that were not ready for that.
    Changed {
        ahead_of: Vec<String>,
    },
    Ready,
    Unready,
    Deleted,
}

impl Step {
    pub fn is_change(&self) -> bool {
        matches!(self.what, What::Changed { .. })
    }

    pub fn is_out_of_order(&self) -> bool {
        matches!(&self.what, What::Changed { ahead_of } if !ahead_of.is_empty())
    }
}

#[derive(Clone, Copy)]
struct Workload {
    version: u32,
    ready: bool,
    resource_version: u64,
}

impl Workload {
    fn of(deployment: &Value) -> Self {
        let number = |pointer: &str| deployment.pointer(pointer).and_then(Value::as_u64).unwrap_or_default();
        let tag = deployment.text("/spec/template/spec/containers/0/image").rsplit_once(":v");
        let counts = ["/status/replicas", "/status/updatedReplicas", "/status/availableReplicas"];
        Self {
            version: tag.and_then(|(_, version)| version.parse().ok()).unwrap_or_default(),
            ready: number("/status/observedGeneration") >= number("/metadata/generation")
                && counts.iter().all(|count| number(count) == number("/spec/replicas")),
            resource_version: deployment.resource_version(),
        }
    }
}

#[derive(Default)]
struct Record {
    waves: BTreeMap<String, usize>,
    dependencies: BTreeMap<String, Vec<String>>,
    untouched: BTreeSet<(String, u32)>,
    workloads: BTreeMap<String, BTreeMap<String, Workload>>,
    steps: Vec<Step>,
}

impl Record {
    /// Whether a namespace is ready with all that `version` asks of it.
    fn has(&self, namespace: &str, version: u32) -> bool {
        let needed = (1..=version).rev().find(|&version| !self.untouched.contains(&(namespace.into(), version)));
        needed.is_none_or(|needed| {
            self.workloads.get(namespace).is_some_and(|all| {
                !all.is_empty() && all.values().all(|workload| workload.ready && workload.version >= needed)
            })
        })
    }

    /// What a namespace comes after, directly or through others.
    fn below<'a>(&'a self, namespace: &'a str) -> BTreeSet<&'a str> {
        let (mut below, mut unvisited) = (BTreeSet::new(), vec![namespace]);
        while let Some(upper) = unvisited.pop() {
            let in_lower_waves = self.waves.keys().filter(|other| self.waves.get(*other) < self.waves.get(upper));
            let direct = in_lower_waves.chain(self.dependencies.get(upper).into_iter().flatten());
            unvisited.extend(direct.map(String::as_str).filter(|lower| below.insert(*lower)));
        }
        below
    }

    fn see(&mut self, change: &Change) {
        let (namespace, name) = (change.object.namespace(), change.object.name());
        let Some(&wave) = self.waves.get(namespace) else { return };
        let now = Workload::of(&change.object);
        let workloads = self.workloads.entry(namespace.into()).or_default();
        let mut happened = Vec::new();
        if change.kind == "DELETED" {
            workloads.remove(name);
            happened.push(What::Deleted);
        } else {
            let before = workloads.insert(name.into(), now).filter(|before| before.version == now.version);
            if before.is_none() {
                let behind = self.below(namespace).into_iter().filter(|lower| !self.has(lower, now.version));
                happened.push(What::Changed { ahead_of: behind.map(String::from).collect() });
            }
            if now.ready != before.is_some_and(|before| before.ready) {
                happened.push(if now.ready { What::Ready } else { What::Unready });
            }
        }
        for what in happened {
            let (namespace, name) = (namespace.into(), name.into());
            self.steps.push(Step { at: change.at, namespace, name, wave, version: now.version, what });
        }
    }
}

/// A change to version `v` is in order if every namespace below it has Deployments, all ready at `v` or later. Below it
/// are the lower waves, what it depends on, and whatever is below those.
pub struct Judge<'a> {
    lab: &'a Lab,
    record: Arc<Mutex<Record>>,
    _watching: Watching,
}

impl Lab {
    /// Starts judging these namespaces, each with the number of its wave.
    pub fn judge(&self, waves: &[(&str, usize)]) -> Judge<'_> {
        let waves = waves.iter().map(|&(namespace, wave)| (namespace.into(), wave)).collect();
        let record = Arc::new(Mutex::new(Record { waves, ..Record::default() }));
        let sink = Arc::clone(&record);
        let watching = self.api().watch(&DEPLOYMENT.all(), Box::new(move |change| sink.lock().see(&change)));
        // What the first list found happened before the judge came.
        record.lock().steps.clear();
        Judge { lab: self, record, _watching: watching }
    }
}

impl Judge<'_> {
    /// Judges one more namespace, which has no Deployment yet, or moves one to another wave.
    pub fn add(&self, namespace: &str, wave: usize) {
        self.record.lock().waves.insert(namespace.into(), wave);
    }

    /// Says which judged namespaces one depends on, in place of those given before.
    pub fn depends(&self, namespace: &str, on: &[&str]) {
        self.record.lock().dependencies.insert(namespace.into(), on.iter().map(ToString::to_string).collect());
    }

    /// Stops judging a namespace.
    pub fn remove(&self, namespace: &str) {
        self.record.lock().waves.remove(namespace);
    }

    /// Says that `version` does not change a namespace, so the version before is all that is asked of it.
    pub fn untouched(&self, namespace: &str, version: u32) {
        self.record.lock().untouched.insert((namespace.into(), version));
    }

    /// Whether a namespace has been seen ready at `version` or later.
    pub fn is_ready(&self, namespace: &str, version: u32) -> bool {
        self.record.lock().has(namespace, version)
    }

    /// Waits until every namespace is ready at `version` or later.
    #[track_caller]
    pub fn wait(&self, version: u32) {
        self.lab.wait(&format!("every Deployment to be ready at v{version}"), || {
            let record = self.record.lock();
            record.waves.keys().all(|namespace| record.has(namespace, version))
        });
    }

    /// What the watch has shown so far. This costs no request.
    pub fn seen(&self) -> Vec<Step> {
        self.record.lock().steps.clone()
    }

    /// Everything up to now: it first lets the watch catch up.
    pub fn steps(&self) -> Vec<Step> {
        let namespaces: Vec<_> = self.record.lock().waves.keys().cloned().collect();
        for namespace in namespaces {
            self.lab.wait("the judge's watch to catch up", || {
                let live = self.lab.list(&DEPLOYMENT.within(&namespace));
                let record = self.record.lock();
                live.iter().all(|deployment| {
                    let seen = record.workloads.get(&namespace).and_then(|all| all.get(deployment.name()));
                    seen.is_some_and(|seen| seen.resource_version >= deployment.resource_version())
                })
            });
        }
        self.seen()
    }

    /// The namespaces that have been given exactly this version, sorted.
    pub fn changed_to(&self, version: u32) -> Vec<String> {
        let changes = self.steps().into_iter().filter(|step| step.is_change() && step.version == version);
        changes.map(|step| step.namespace).collect::<BTreeSet<_>>().into_iter().collect()
    }

    pub fn out_of_order(&self) -> Vec<Step> {
        self.steps().into_iter().filter(Step::is_out_of_order).collect()
    }

    /// Requires that something changed, and nothing out of order.
    #[track_caller]
    pub fn assert_in_order(&self) {
        let steps = self.steps();
        if !steps.iter().any(Step::is_change) {
            self.lab.fail("no Deployment changed, so there is no order to judge");
        }
        if steps.iter().any(Step::is_out_of_order) {
            let mut story = String::from("a Deployment changed out of order:\n");
            for Step { at, namespace, name, version, what, .. } in &steps {
                let _ = writeln!(story, "{:8.2?} {namespace}/{name} v{version} {what:?}", *at - steps[0].at);
            }
            self.lab.fail(&story);
        }
    }
}
