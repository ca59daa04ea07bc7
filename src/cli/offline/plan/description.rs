//! One description of the order, behind every output format.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::api::Approval;
use crate::cli::offline::count;
use crate::engine::layout::{Missing, Role};
use crate::manifests::{Application, Gate, Repository};

#[derive(Serialize)]
pub struct Plan {
    pub gates: Vec<GatePlan>,
    /// Applications that belong to no gate of the input, and that none observes.
    pub ungated: Vec<Aside>,
}

#[derive(Serialize)]
pub struct GatePlan {
    pub name: String,
    pub namespace: String,
    /// The input has no gate, and this is the order that one would give.
    pub implied: bool,
    pub waves: Vec<WavePlan>,
    /// Members that a mistake keeps from syncing.
    pub held: Vec<Aside>,
}

#[derive(Serialize)]
pub struct WavePlan {
    pub name: String,
    pub applications: Vec<String>,
    /// Those of `applications` that it waits for and does not sync.
    pub observed: Vec<String>,
    pub namespaces: Vec<Namespace>,
    pub settings: Vec<String>,
    /// Why it would never pass.
    pub problems: Vec<String>,
}

#[derive(Serialize)]
pub struct Namespace {
    pub name: String,
    pub cluster: String,
    pub applications: Vec<String>,
}

#[derive(Serialize)]
pub struct Aside {
    pub application: String,
    pub reason: String,
}

/// Names Applications by their bare name, and with their namespace only where that name is shared.
struct Planner<'a> {
    repository: &'a Repository,
    uses: BTreeMap<&'a str, usize>,
}

impl Plan {
    pub fn of(repository: &Repository) -> Self {
        let mut planner = Planner { repository, uses: BTreeMap::new() };
        for application in &repository.applications {
            *planner.uses.entry(&application.key.name).or_default() += 1;
        }
        if repository.gates.is_empty() {
            let implied = (!repository.applications.is_empty()).then(|| planner.gate(&repository.implied));
            return Self { gates: implied.into_iter().collect(), ungated: Vec::new() };
        }
        let is_ungated = |application: &&Application| match application.label {
            Some(_) => application.gate.is_none(),
            None => !repository.is_gated(application),
        };
        let ungated = repository.applications.iter().filter(is_ungated).map(|application| Aside {
            application: planner.name(application),
            reason: match &application.label {
                Some(gate) => format!("its label names the gate {gate}, which is not in the input"),
                None => "it has no gate label, so Argo CD syncs it as before".to_owned(),
            },
        });
        Self { gates: repository.gates.iter().map(|gate| planner.gate(gate)).collect(), ungated: ungated.collect() }
    }
}

impl Planner<'_> {
    fn name(&self, application: &Application) -> String {
        if self.uses[&*application.key.name] > 1 {
            application.key.to_string()
        } else {
            application.key.name.to_string()
        }
    }

    fn gate(&self, gate: &Gate) -> GatePlan {
        let mut held: Vec<Aside> = (gate.layout.problems.iter())
            .filter_map(|problem| {
                let application = self.name(self.repository.find(problem.application.as_ref()?)?);
                Some(Aside { application, reason: problem.message.clone() })
            })
            .collect();
        if !gate.is_readable {
            let members = self.repository.applications.iter().filter(|member| member.label.as_ref() == Some(&gate.key));
            let reason = "the gate's spec cannot be read";
            held.extend(members.map(|member| Aside { application: self.name(member), reason: reason.to_owned() }));
        }
        GatePlan {
            name: gate.key.name.to_string(),
            namespace: gate.key.namespace.to_string(),
            implied: gate.object.is_none(),
            waves: (0..gate.waves.len()).map(|wave| self.wave(gate, wave)).collect(),
            held,
        }
    }

    fn wave(&self, gate: &Gate, index: usize) -> WavePlan {
        let layout = &gate.layout.waves[index];
        let applications = || gate.waves[index].applications.iter().map(|held| &self.repository.applications[*held]);
        let mut namespaces = BTreeMap::<_, Vec<_>>::new();
        for application in applications() {
            namespaces
                .entry((&*application.destination, &*application.cluster))
                .or_default()
                .push(self.name(application));
        }
        let namespace = |((name, cluster), applications): ((&str, &str), _)| Namespace {
            name: name.to_owned(),
            cluster: cluster.to_owned(),
            applications,
        };
        let observed = layout
            .entries
            .iter()
            .map(|entry| &gate.layout.entries[*entry])
            .filter(|entry| entry.role == Role::Observed);
        let missing = layout.missing.iter().map(|missing| match missing {
            Missing::Name(name) => format!("it names {name}, and sees no such Application"),
            Missing::Namespace(name) => format!("it lists the namespace {name}, and sees no Application bound for it"),
            Missing::Gate(gate) => format!("it names the gate {gate}, and sees no member of it"),
            Missing::Anything => "it matches no Application".to_owned(),
        });
        WavePlan {
            name: layout.name.to_string(),
            applications: applications().map(|application| self.name(application)).collect(),
            observed: observed.filter_map(|entry| Some(self.name(self.repository.find(&entry.key)?))).collect(),
            namespaces: namespaces.into_iter().map(namespace).collect(),
            settings: settings(gate, index),
            problems: layout.fault.iter().cloned().chain(missing).collect(),
        }
    }
}

fn settings(gate: &Gate, index: usize) -> Vec<String> {
    let (wave, pacing) = (gate.spec.waves.get(index), &gate.layout.waves[index].pacing);
    let limit = pacing.max_parallel.as_ref().and_then(|limit| limit.of(gate.waves[index].applications.len()).ok());
    let settings = [
        wave.filter(|wave| wave.optional).map(|_| "optional".to_owned()),
        wave.filter(|wave| wave.approval == Some(Approval::Manual)).map(|_| "manual approval".to_owned()),
        limit.map(|limit| format!("{limit} at a time")),
        pacing.soak.map(|soak| format!("soak {soak:#}")),
        pacing.timeout.map(|timeout| format!("timeout {timeout:#}")),
        (!pacing.requires.is_empty()).then(|| format!("requires {}", count(pacing.requires.len(), "object"))),
    ];
    settings.into_iter().flatten().collect()
}
