//! The one struct behind every format of `status`.

use std::collections::HashMap;

use jiff::Timestamp;
use serde::Serialize;

use super::next::next_steps;
use crate::api::{
    ApprovalStatus, Blocker, CheckStatus, ENFORCED, ManualSync, NamespaceStatus, Problem, READY, RolloutStatus,
    Suspension, WavePhase, WaveStatus,
};
use crate::cli::cluster::advice::{Advice, Shell, advice};
use crate::cli::cluster::output::count;
use crate::cli::cluster::snapshot::{Gate, GateState, Leader, NO_LEADER, Snapshot, application_key, sync_status};
use crate::cli::cluster::verdicts::Verdicts;
use crate::engine::layout::Role;
use crate::model::{App, GateKey, Health, Key};

/// Which gates to show. What is absent matches all.
#[derive(Default)]
pub struct Selection {
    pub namespace: Option<String>,
    pub name: Option<String>,
}

impl Selection {
    fn has_namespace(&self, namespace: &str) -> bool {
        self.namespace.as_ref().is_none_or(|wanted| wanted == namespace)
    }

    fn has_name(&self, gate: &GateKey) -> bool {
        self.name.as_ref().is_none_or(|wanted| **wanted == *gate.name)
    }
}

#[derive(Serialize, PartialEq)]
pub struct Report {
    pub controller: Leader,
    pub warnings: Vec<String>,
    /// Worst first.
    pub gates: Vec<GateReport>,
    pub orphans: Vec<Orphan>,
    pub next: Vec<Advice>,
}

#[derive(Serialize, PartialEq)]
#[serde(rename_all = "camelCase")]
pub struct GateReport {
    pub namespace: String,
    pub name: String,
    pub state: GateState,
    /// When it last turned Ready, or stopped being so.
    pub since: Option<Timestamp>,
    pub stale: bool,
    pub reason: Option<String>,
    pub message: Option<String>,
    pub blocked_by: Option<String>,
    /// Why the order is not guaranteed.
    pub not_enforced: Option<String>,
    pub rollout: Option<RolloutStatus>,
    /// The others that have not finished, oldest first.
    pub later_rollouts: Vec<RolloutStatus>,
    /// Members that their waves pass without. The waves have the full counts.
    pub tolerated: Vec<Blocker>,
    /// Members that are being deleted in order.
    pub deletions: Vec<Blocker>,
    pub suspensions: Vec<Suspension>,
    pub problems: Vec<Problem>,
    pub manual_syncs: Vec<ManualSync>,
    pub waves: Vec<WaveReport>,
    pub next: Vec<Advice>,
}

#[derive(Serialize, PartialEq)]
#[serde(rename_all = "camelCase")]
pub struct WaveReport {
    pub name: String,
    pub phase: WavePhase,
    pub passing: usize,
    pub total: usize,
    /// How many members it passes without.
    pub tolerated: usize,
    /// The waves that it comes after directly.
    pub after: Option<Vec<String>>,
    pub reason: Option<String>,
    pub message: Option<String>,
    pub soaks_until: Option<Timestamp>,
    pub times_out_at: Option<Timestamp>,
    pub approval: Option<ApprovalStatus>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub checks: Vec<CheckStatus>,
    pub namespaces: Vec<NamespaceStatus>,
    pub more_namespaces: usize,
    /// Worst first.
    pub applications: Vec<ApplicationReport>,
}

#[derive(Serialize, PartialEq)]
#[serde(rename_all = "camelCase")]
pub struct ApplicationReport {
    /// As namespace/name.
    pub application: String,
    /// Its destination.
    pub namespace: String,
    /// The gate waits for it, and does not sync it.
    pub observed: bool,
    /// Unknown where the gate's status had no room to say.
    pub passes: Option<bool>,
    /// It does not pass, and its wave does without it.
    pub tolerated: bool,
    /// The Application at the root of what it waits for.
    pub waits_for: Option<String>,
    pub sync: Option<&'static str>,
    pub health: Option<String>,
    /// What it has to reach, or else what Argo CD last compared it with.
    pub revision: Option<String>,
    pub reason: Option<String>,
    pub message: Option<String>,
    pub since: Option<Timestamp>,
}

#[derive(Serialize, PartialEq)]
pub struct Orphan {
    pub application: String,
    pub gate: String,
}

impl Report {
    pub fn of(snapshot: &Snapshot, selection: &Selection, shell: &Shell, now: Timestamp) -> Self {
        let chosen = |gate: &&Gate| selection.has_namespace(&gate.key.namespace) && selection.has_name(&gate.key);
        let chosen: Vec<&Gate> = snapshot.gates.values().filter(chosen).collect();
        let lacks_leader = snapshot.lacks_leader(now);
        let mut gates: Vec<_> =
            chosen.iter().map(|gate| GateReport::of(&Verdicts::of(gate, snapshot, now), shell, lacks_leader)).collect();
        gates.sort_by_key(|gate| gate.state);

        let mut orphans: Vec<(&Key, &GateKey)> = (snapshot.catalog.all().filter(|app| snapshot.is_orphan(app)))
            .filter_map(|app| Some((&app.key, app.shape.gate.as_ref()?)))
            .filter(|(_, gate)| selection.has_name(gate))
            .filter(|(app, gate)| selection.has_namespace(&app.namespace) || selection.has_namespace(&gate.namespace))
            .collect();
        orphans.sort();

        let mut warnings: Vec<String> = lacks_leader.then(|| NO_LEADER.to_owned()).into_iter().collect();
        warnings.extend(chosen.iter().filter_map(|gate| Some(format!("{}: {}", gate.key, gate.staleness()?))));
        for (gate, warning) in chosen.iter().flat_map(|gate| gate.status.warnings.iter().map(move |it| (gate, it))) {
            let subject = warning.application.as_ref().map(|name| format!("Application {name}: ")).unwrap_or_default();
            warnings.push(format!("{}: {subject}{}", gate.key, warning.message));
        }
        warnings.extend(snapshot.gaps());

        let mut next: Vec<Advice> = lacks_leader.then(|| shell.find_controller()).into_iter().collect();
        next.extend(orphans.first().map(|(app, _)| shell.why(app)));
        if gates.is_empty() && !snapshot.gates.is_empty() {
            let elsewhere = format!("see the {} in other namespaces", count(snapshot.gates.len(), "gate"));
            next.push(advice(shell.ours(&["status", "-A"]), elsewhere));
        }
        let orphan = |(app, gate): (&Key, &GateKey)| Orphan { application: app.to_string(), gate: gate.to_string() };
        Self {
            controller: snapshot.leader(now),
            warnings,
            gates,
            orphans: orphans.into_iter().map(orphan).collect(),
            next,
        }
    }
}

impl GateReport {
    fn of(verdicts: &Verdicts<'_>, shell: &Shell, lacks_leader: bool) -> Self {
        let (gate, status) = (verdicts.gate, &verdicts.gate.status);
        let positions: HashMap<&str, usize> = verdicts.layout.waves.iter().map(|wave| &*wave.name).zip(0..).collect();
        let wave = |wave: &WaveStatus| WaveReport::of(wave, positions.get(&*wave.name).copied(), verdicts);
        let not_enforced = status.condition(ENFORCED).filter(|condition| condition.status != "True");
        let in_spec =
            gate.spec.suspend.then(|| Suspension { reason: Some("spec.suspend".into()), ..Default::default() });
        Self {
            namespace: gate.key.namespace.to_string(),
            name: gate.key.name.to_string(),
            state: gate.state(),
            since: status.condition(READY).map(|ready| ready.last_transition_time.0),
            stale: lacks_leader || gate.staleness().is_some(),
            reason: gate.cause().map(|(reason, _)| reason.to_owned()),
            message: gate.cause().map(|(_, message)| message.to_owned()),
            blocked_by: status.blocked_by.clone(),
            not_enforced: not_enforced.map(|condition| format!("{}: {}", condition.reason, condition.message)),
            rollout: status.rollout.clone(),
            later_rollouts: status.later_rollouts.clone(),
            tolerated: status.tolerated.clone(),
            deletions: status.deletions.clone(),
            suspensions: in_spec.into_iter().chain(gate.suspensions()).collect(),
            problems: status.problems.clone(),
            manual_syncs: status.manual_syncs.clone(),
            waves: status.waves.iter().map(wave).collect(),
            next: if lacks_leader { Vec::new() } else { next_steps(verdicts, shell) },
        }
    }

    pub fn tolerated_count(&self) -> usize {
        self.waves.iter().map(|wave| wave.tolerated).fold(0, usize::saturating_add)
    }

    pub fn healthy_waves(&self) -> usize {
        self.waves.iter().filter(|wave| wave.phase == WavePhase::Healthy).count()
    }
}

fn size(number: i64) -> usize {
    usize::try_from(number).unwrap_or_default()
}

impl WaveReport {
    /// `position` is its place in the layout, unless the status is of an earlier spec.
    fn of(wave: &WaveStatus, position: Option<usize>, verdicts: &Verdicts<'_>) -> Self {
        let (layout, snapshot) = (&verdicts.layout, verdicts.snapshot);
        let (passing, total) = (size(wave.passing), size(wave.applications));
        let planned = position.map(|position| &layout.waves[position]);
        let entries = planned.into_iter().flat_map(|planned| &planned.entries).map(|entry| &layout.entries[*entry]);
        let mut roles: HashMap<Key, Role> = entries.map(|entry| (entry.key.clone(), entry.role)).collect();

        let mut applications = Vec::new();
        let is_own = |blocker: &&Blocker| roles.contains_key(&application_key(&blocker.application));
        let tolerated: Vec<&Blocker> = verdicts.gate.status.tolerated.iter().filter(is_own).collect();
        for (index, blocker) in wave.blockers.iter().chain(tolerated).enumerate() {
            let key = application_key(&blocker.application);
            let app = snapshot.catalog.get(&key).map(|app| &**app);
            let report = ApplicationReport::blocking(blocker, app, roles.remove(&key));
            applications.push(ApplicationReport { tolerated: index >= wave.blockers.len(), ..report });
        }
        let passes = match passing {
            _ if passing.saturating_add(applications.len()) >= total => Some(true),
            0 => Some(false),
            _ => None,
        };
        let mut others: Vec<(&App, Role)> =
            roles.into_iter().filter_map(|(key, role)| Some((&**snapshot.catalog.get(&key)?, role))).collect();
        others.sort_by_key(|(app, _)| (app.health == Health::Healthy, sync_status(app) == "Synced", app.key.clone()));
        applications.extend(others.into_iter().map(|(app, role)| ApplicationReport::unlisted(app, role, passes)));

        let pacing = planned.map(|planned| planned.pacing.clone()).unwrap_or_default();
        let soak = wave.healthy_since.as_ref().filter(|_| wave.phase == WavePhase::Soaking).zip(pacing.soak);
        let is_timed = wave.phase == WavePhase::Syncing && wave.paused_at.is_none();
        let timeout = wave.released_at.as_ref().filter(|_| is_timed).zip(pacing.timeout);
        Self {
            name: wave.name.clone(),
            phase: wave.phase,
            passing,
            total,
            tolerated: wave.tolerated.map_or(0, size),
            after: planned.map(|it| it.after.iter().map(|lower| layout.waves[*lower].name.to_string()).collect()),
            reason: wave.reason.clone(),
            message: wave.message.clone(),
            soaks_until: soak.and_then(|(since, soak)| since.0.checked_add(soak).ok()),
            times_out_at: timeout.and_then(|(since, timeout)| since.0.checked_add(timeout).ok()),
            approval: wave.approval.clone(),
            checks: wave.checks.clone(),
            namespaces: wave.namespaces.clone(),
            more_namespaces: wave.more_namespaces.map_or(0, size),
            applications,
        }
    }
}

impl ApplicationReport {
    fn blocking(blocker: &Blocker, app: Option<&App>, role: Option<Role>) -> Self {
        Self {
            application: blocker.application.clone(),
            namespace: blocker.namespace.clone(),
            observed: role == Some(Role::Observed),
            passes: Some(false),
            tolerated: false,
            waits_for: blocker.waits_for.clone(),
            sync: app.map(sync_status),
            health: app.map(|app| format!("{:?}", app.health)),
            revision: blocker.revision.clone().or_else(|| Some(app?.target()?.revision_list())),
            reason: Some(blocker.reason.clone()),
            message: Some(blocker.message.clone()),
            since: blocker.since.as_ref().map(|time| time.0),
        }
    }

    fn unlisted(app: &App, role: Role, passes: Option<bool>) -> Self {
        Self {
            application: app.key.to_string(),
            namespace: app.shape.destination.namespace_or_scope().to_owned(),
            observed: role == Role::Observed,
            passes,
            tolerated: false,
            waits_for: None,
            sync: Some(sync_status(app)),
            health: Some(format!("{:?}", app.health)),
            revision: app.target().map(|target| target.revision_list()),
            reason: None,
            message: None,
            since: None,
        }
    }
}
