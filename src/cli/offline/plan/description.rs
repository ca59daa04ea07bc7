//! One description of the order, behind every output format.

use std::collections::{BTreeMap, HashSet};

use serde::Serialize;

use crate::api::Approval;
use crate::api::DeletionOrder;
use crate::argocd::DELETE_CONFIRM;
use crate::cli::offline::count;
use crate::engine::layout::{Missing, Problem, Role};
use crate::manifests::{Application, Cycle, Gap, Gate, Reach, Repository};
use crate::model::clip;

#[derive(Serialize)]
pub struct Plan {
    pub gates: Vec<GatePlan>,
    /// Applications that belong to no gate of the input, and that none observes.
    pub ungated: Vec<Aside>,
    /// The paths along which gates wait for each other.
    pub cycles: Vec<String>,
    /// No Application or gate of the input can be missing or wrong.
    pub complete: bool,
    /// Why some can.
    pub omissions: Vec<Omission>,
}

#[derive(Serialize)]
pub struct Omission {
    pub file: String,
    pub line: usize,
    pub reason: String,
}

#[derive(Serialize)]
pub struct GatePlan {
    pub name: String,
    pub namespace: String,
    /// The input has no gate, and this is the order that one would give.
    pub implied: bool,
    /// The roots whose children an implied order has. Argo CD compares numbers under one root only.
    pub roots: Vec<Root>,
    pub waves: Vec<WavePlan>,
    /// Members that a mistake keeps from syncing.
    pub held: Vec<Aside>,
    /// What holds nothing up, and is likely a mistake.
    pub warnings: Vec<Aside>,
    /// The members that have `depends-on` edges, each after those that it names.
    pub dependencies: Vec<Dependent>,
    /// Each glob once, however many members give it.
    pub globs: Vec<Glob>,
    /// Under `deletionOrder: Reverse`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deletion: Option<DeletionPlan>,
}

#[derive(Serialize)]
pub struct Root {
    pub name: String,
    pub applications: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct DeletionPlan {
    /// The members whose deletion is held, each after all that depends on it.
    pub order: Vec<String>,
    pub not_held: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Dependent {
    pub application: String,
    pub depends_on: Vec<String>,
    pub globs: Vec<String>,
}

#[derive(Serialize)]
pub struct Glob {
    pub glob: String,
    pub matches: Vec<String>,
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
    /// What it lacks that may be among the omissions.
    pub unknown: Vec<String>,
    /// The waves that it comes after directly.
    pub after: Vec<String>,
    /// The gates whose members it waits for.
    pub gates: Vec<String>,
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
        let omission = |gap: &Gap| {
            let file = &repository.manifests.files[gap.place.file];
            Omission { file: file.name.clone(), line: file.line(gap.place.at), reason: clip(&gap.message, 1000) }
        };
        let (complete, omissions) = (repository.is_complete(), repository.omissions().map(omission).collect());
        if repository.gates.is_empty() {
            let implied = (!repository.applications.is_empty()).then(|| planner.gate(&repository.implied));
            return Self {
                gates: implied.into_iter().collect(),
                ungated: Vec::new(),
                cycles: Vec::new(),
                complete,
                omissions,
            };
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
        Self {
            gates: repository.gates.iter().map(|gate| planner.gate(gate)).collect(),
            ungated: ungated.collect(),
            cycles: Cycle::all_across(&repository.gates).into_iter().map(|cycle| cycle.path).collect(),
            complete,
            omissions,
        }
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

    fn names(&self, gate: &Gate, entries: &[usize]) -> Vec<String> {
        let applications = entries.iter().filter_map(|entry| self.repository.find(&gate.layout.entries[*entry].key));
        applications.map(|application| self.name(application)).collect()
    }

    fn asides(&self, problems: &[Problem]) -> Vec<Aside> {
        let aside = |problem: &Problem| {
            let application = self.name(self.repository.find(problem.application.as_ref()?)?);
            Some(Aside { application, reason: problem.message.clone() })
        };
        problems.iter().filter_map(aside).collect()
    }

    fn edges(&self, gate: &Gate) -> (Vec<Dependent>, Vec<Glob>) {
        let edges = &gate.layout.dependencies;
        let globs: Vec<Glob> = (edges.globs.iter())
            .map(|(glob, matches)| Glob {
                glob: glob.written_in(&gate.key.namespace),
                matches: self.names(gate, matches),
            })
            .collect();
        let mut members: Vec<_> =
            edges.named.iter().filter(|(_, named)| !named.applications.is_empty() || !named.globs.is_empty()).collect();
        members.sort_by_key(|(member, _)| gate.layout.entries[**member].batch);
        let dependents = members.into_iter().filter_map(|(member, named)| {
            Some(Dependent {
                application: self.names(gate, &[*member]).pop()?,
                depends_on: self.names(gate, &named.applications),
                globs: named.globs.iter().map(|glob| globs[*glob].glob.clone()).collect(),
            })
        });
        (dependents.collect(), globs)
    }

    fn gate(&self, gate: &Gate) -> GatePlan {
        let (mut held, (dependencies, globs)) = (self.asides(&gate.layout.problems), self.edges(gate));
        if !gate.is_readable {
            let members = self.repository.applications.iter().filter(|member| member.label.as_ref() == Some(&gate.key));
            let reason = "the gate's spec cannot be read";
            held.extend(members.map(|member| Aside { application: self.name(member), reason: reason.to_owned() }));
        }
        GatePlan {
            name: gate.key.name.to_string(),
            namespace: gate.key.namespace.to_string(),
            implied: gate.object.is_none(),
            roots: if gate.object.is_none() { self.roots() } else { Vec::new() },
            waves: (0..gate.waves.len()).map(|wave| self.wave(gate, wave)).collect(),
            held,
            warnings: self.asides(&gate.layout.warnings).into_iter().chain(self.left_out(gate)).collect(),
            dependencies,
            globs,
            deletion: (gate.spec.deletion_order == Some(DeletionOrder::Reverse)).then(|| self.deletion(gate)),
        }
    }

    fn roots(&self) -> Vec<Root> {
        let mut roots = BTreeMap::<String, Vec<String>>::new();
        for child in self.repository.applications.iter().filter(|child| child.parent.is_some()) {
            let name = self.name(child);
            self.repository
                .root(child)
                .into_iter()
                .for_each(|it| roots.entry(self.name(it)).or_default().push(name.clone()));
        }
        roots.into_iter().map(|(name, applications)| Root { name, applications }).collect()
    }

    /// The Applications that exist only if somebody applies them by hand, though they lie among a parent's.
    fn left_out(&self, gate: &Gate) -> Vec<Aside> {
        let applications = &self.repository.applications;
        let parents: HashSet<usize> = applications.iter().filter_map(|child| child.parent).collect();
        let placed = gate.waves.iter().flat_map(|wave| &wave.applications).filter(|it| !parents.contains(it));
        let placed = placed.map(|index| &applications[*index]);
        let left_out = placed.filter(|it| self.repository.object(it.object).reach == Reach::LeftOut);
        let reason = "its folder is synced without its file, so no parent creates it";
        left_out.map(|it| Aside { application: self.name(it), reason: reason.to_owned() }).collect()
    }

    fn deletion(&self, gate: &Gate) -> DeletionPlan {
        let mut members: Vec<_> = self.repository.placed_members(gate).collect();
        members.sort_by_key(|(_, entry)| std::cmp::Reverse(entry.batch));
        let is_held =
            |member: &Application| self.repository.object(member.object).policy_option(DELETE_CONFIRM).is_some();
        let names = |held: bool| members.iter().filter(|it| is_held(it.0) == held).map(|it| self.name(it.0)).collect();
        DeletionPlan { order: names(true), not_held: names(false) }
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
        let (unknown, missing): (Vec<_>, Vec<_>) =
            layout.missing.iter().partition(|it| self.repository.may_fill(it).is_some());
        let describe = |missing: &Missing| match missing {
            Missing::Name(name) => format!("it names {name}, and sees no such Application"),
            Missing::Namespace(name) => format!("it lists the namespace {name}, and sees no Application bound for it"),
            Missing::Gate(gate) => format!("it names the gate {gate}, and sees no member of it"),
            Missing::Anything => "it matches no Application".to_owned(),
        };
        WavePlan {
            name: layout.name.to_string(),
            applications: applications().map(|application| self.name(application)).collect(),
            observed: observed.filter_map(|entry| Some(self.name(self.repository.find(&entry.key)?))).collect(),
            namespaces: namespaces.into_iter().map(namespace).collect(),
            settings: settings(gate, index),
            problems: layout.fault.iter().cloned().chain(missing.into_iter().map(describe)).collect(),
            unknown: unknown.into_iter().map(describe).collect(),
            after: layout.after.iter().map(|lower| gate.waves[*lower].name.to_string()).collect(),
            gates: gate.spec.waves.get(index).map(|wave| wave.gates.clone()).unwrap_or_default(),
        }
    }
}

fn settings(gate: &Gate, index: usize) -> Vec<String> {
    let (wave, pacing) = (gate.spec.waves.get(index), &gate.layout.waves[index].pacing);
    let limit = pacing.max_parallel.as_ref().and_then(|limit| limit.of(gate.waves[index].applications.len()).ok());
    let entries = gate.layout.waves[index].entries.iter();
    let members = entries.filter(|entry| gate.layout.entries[**entry].role == Role::Member).count();
    let tolerated = pacing.max_failures.as_ref().and_then(|limit| limit.of(members).ok());
    let settings = [
        wave.filter(|wave| wave.optional).map(|_| "optional".to_owned()),
        wave.filter(|wave| wave.approval == Some(Approval::Manual)).map(|_| "manual approval".to_owned()),
        limit.map(|limit| format!("{limit} at a time")),
        tolerated.map(|limit| format!("tolerates {}", count(limit, "failure"))),
        pacing.soak.map(|soak| format!("soak {soak:#}")),
        pacing.timeout.map(|timeout| format!("timeout {timeout:#}")),
        (!pacing.requires.is_empty()).then(|| format!("requires {}", count(pacing.requires.len(), "object"))),
        (!pacing.checks.is_empty()).then(|| count(pacing.checks.len(), "check")),
    ];
    settings.into_iter().flatten().collect()
}
