//! Follows causes from wave to wave and from gate to gate. The controller has judged each Application; this joins
//! its verdicts.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::Serialize;

use crate::api::{Blocker, Reason, RolloutPhase, WavePhase, WaveStatus};
use crate::argocd::Symptom;
use crate::cli::cluster::advice::{Advice, Shell};
use crate::cli::cluster::snapshot::{
    self, Gate, GateState, NO_LEADER, Snapshot, application_key, comparison_error, sync_status,
};
use crate::engine::layout::{Layout, Role};
use crate::model::{App, Health, Key, Kind};

#[derive(Serialize)]
pub struct Explanation {
    pub application: String,
    /// It does not pass, or its next change would be held.
    pub held: bool,
    pub warnings: Vec<String>,
    /// From the Application to the root cause.
    pub chain: Vec<Link>,
    pub next: Vec<Advice>,
}

/// An Application, an ApplicationSet, a wave or a gate, and why it does not pass.
#[derive(Serialize, Default)]
#[serde(rename_all = "camelCase")]
pub struct Link {
    pub gate: Option<String>,
    pub wave: Option<String>,
    pub namespace: Option<String>,
    pub application: Option<String>,
    pub application_set: Option<String>,
    pub sync: Option<&'static str>,
    pub health: Option<String>,
    pub revision: Option<String>,
    pub reason: Option<String>,
    pub message: String,
    pub since: Option<Timestamp>,
    /// Argo CD's own message.
    pub argocd: Option<String>,
    pub resources: Vec<Symptom>,
}

struct Tracer<'a> {
    snapshot: &'a Snapshot,
    shell: &'a Shell,
    visited: BTreeSet<Key>,
    result: Explanation,
}

impl Explanation {
    pub fn of(app: &App, snapshot: &Snapshot, shell: &Shell, now: Timestamp) -> Self {
        let (warnings, chain, next) = Default::default();
        let result = Self { application: app.key.to_string(), held: true, warnings, chain, next };
        let mut tracer = Tracer { snapshot, shell, visited: BTreeSet::new(), result };
        let mut next = Some(app);
        while let Some(app) = next {
            if !tracer.visited.insert(app.key.clone()) {
                let message = "this is where the chain began to repeat: these wait for each other".to_owned();
                tracer.result.chain.push(Link { reason: Some(Reason::Cycle.to_string()), message, ..about(app) });
                break;
            }
            next = tracer.explain(app);
        }

        let mut result = tracer.result;
        if app.shape.gate.is_some() && snapshot.lacks_leader(now) {
            result.held = true;
            result.warnings.insert(0, NO_LEADER.to_owned());
            result.next = vec![shell.find_controller()];
        }
        let has_change = app.compared().is_some_and(|compared| compared.diff.changed.is_some());
        if result.held && app.shape.gate.is_some() && has_change && app.active_operation().is_none() {
            result.next.push(shell.force(&app.key));
        }
        result.warnings.extend(snapshot.gaps());
        result
    }
}

fn about(app: &App) -> Link {
    match app.key.kind {
        Kind::ApplicationSet => Link { application_set: Some(app.key.to_string()), ..Link::default() },
        Kind::Application => Link {
            namespace: Some(app.shape.destination.namespace_or_scope().to_owned()),
            application: Some(app.key.to_string()),
            sync: Some(sync_status(app)),
            health: Some(format!("{:?}", app.health)),
            revision: app.target().map(|target| target.revision_list()),
            ..Link::default()
        },
    }
}

fn has_passed(gate: &Gate, wave: &WaveStatus) -> bool {
    wave.phase == WavePhase::Healthy || gate.status.rollout.iter().any(|rollout| rollout.skipped.contains(&wave.name))
}

impl<'a> Tracer<'a> {
    /// Adds links from this Application on, and returns the one with which the chain continues.
    fn explain(&mut self, app: &'a App) -> Option<&'a App> {
        let Some(key) = &app.shape.gate else {
            self.ungated(app);
            return None;
        };
        let gate = self.snapshot.gates.get(key);
        let exclusion = gate.and_then(|gate| gate.exclusion(app, &self.snapshot.catalog));
        if let Some(gate) = gate.filter(|_| exclusion.is_none()) {
            return self.member(app, gate);
        }
        let mut link = Link { gate: Some(key.to_string()), ..about(app) };
        if let Some(exclusion) = exclusion {
            (link.reason, link.message) = (Some("Orphaned".to_owned()), exclusion.message());
            self.result.next.push(self.shell.unlabel(&app.key));
        } else if self.snapshot.is_orphan(app) {
            link.reason = Some("Orphaned".to_owned());
            link.message = format!("there is no gate {key}, so nothing will sync it; create that, or mend the label");
            let namesake = self.snapshot.gates.keys().find(|other| other.name == key.name);
            if let Some(other) = namesake {
                link.message += &format!(". For {other}, add the label wavegate.io/gate-namespace={}", other.namespace);
            }
            self.result.next.push(self.shell.unlabel(&app.key));
        } else {
            link.message = format!("you may not read its gate {key}; ask someone who may");
        }
        self.end(link, app);
        None
    }

    fn ungated(&mut self, app: &App) {
        let mut message = "it has no gate's label, so WaveGate neither holds nor syncs it".to_owned();
        if self.result.chain.is_empty() {
            self.result.held = false;
            let observes = |gate: &&Gate| {
                let layout = gate.layout(&self.snapshot.catalog);
                layout.entries.iter().any(|entry| entry.key == app.key && entry.role == Role::Observed)
            };
            for gate in self.snapshot.gates.values().filter(observes) {
                message += &format!("; the gate {} observes it", gate.key);
            }
        } else if app.has_error() {
            message = "it has an error, so it cannot deliver its children's specs".to_owned();
            self.result.next.extend((app.key.kind == Kind::Application).then(|| self.shell.inspect(app)));
        } else if app.key.kind == Kind::ApplicationSet {
            message = "it has yet to generate its Applications from Git's newest state".to_owned();
        } else {
            message = "it has yet to apply its children, and no gate syncs it: Argo CD or a person has to".to_owned();
            self.result.next.push(self.shell.inspect(app));
        }
        self.end(Link { message, ..about(app) }, app);
    }

    fn member(&mut self, app: &'a App, gate: &'a Gate) -> Option<&'a App> {
        let warning = gate.staleness().map(|staleness| format!("{}: {staleness}", gate.key));
        self.result.warnings.extend(warning.filter(|warning| !self.result.warnings.contains(warning)));
        let layout = gate.layout(&self.snapshot.catalog);
        let place = layout.entries.iter().find(|entry| entry.key == app.key).and_then(|entry| entry.wave);
        let wave = place.map(|index| &*layout.waves[index].name);
        let mut link = Link { gate: Some(gate.key.to_string()), wave: wave.map(str::to_owned), ..about(app) };

        if let Some(problem) = layout.problems.iter().find(|it| it.application.as_ref() == Some(&app.key)) {
            (link.reason, link.message) = (Some(problem.reason.to_string()), problem.message.clone());
            self.result.next = self.shell.against(problem.reason, gate, wave, Some(app));
            self.result.chain.push(link);
            return None;
        }
        let Some(position) = gate.status.waves.iter().position(|it| Some(&*it.name) == wave) else {
            link.message = "the gate's status does not have its wave yet".to_owned();
            self.end(link, app);
            return None;
        };
        let own = &gate.status.waves[position];
        let lower = gate.status.waves[..position].iter().find(|wave| !has_passed(gate, wave));

        let blocker = gate.blocker(&app.key);
        let waits = blocker.is_none_or(|it| snapshot::reason(&it.reason) == Some(Reason::AwaitingTurn));
        if let Some(blocker) = blocker.filter(|_| !waits) {
            return self.blocker(gate, &layout, own, blocker);
        }

        // Status lists only the worst of a large wave, so one that it leaves out is judged by its looks.
        let looks_done = sync_status(app) == "Synced" && app.health == Health::Healthy;
        let is_list_whole = own.passing.saturating_add(own.blockers.len() as i64) >= own.applications;
        let passes = blocker.is_none() && (is_list_whole || looks_done);
        link.since = blocker.and_then(|it| Some(it.since.as_ref()?.0));
        link.reason = blocker.map(|it| it.reason.clone());
        let is_rolled_back = gate.status.rollout.as_ref().is_some_and(|rollout| {
            matches!(rollout.phase, RolloutPhase::RollingBack | RolloutPhase::RolledBack | RolloutPhase::RollbackFailed)
        });
        let is_gate_stopped = is_rolled_back || gate.state() == GateState::Suspended;
        let subject = if passes { "it passes, but its next change would wait" } else { "it waits" };
        match lower {
            _ if is_gate_stopped => {
                self.result.chain.push(Link { message: format!("{subject} for the whole gate"), ..link });
                self.gate(gate);
                None
            }
            Some(lower) => {
                self.result.chain.push(Link { message: format!("{subject} for the wave {}", lower.name), ..link });
                self.wave(gate, &layout, lower)
            }
            None if passes => {
                self.result.held &= !self.result.chain.is_empty();
                self.result.chain.push(Link { message: "it passes, and nothing holds it".to_owned(), ..link });
                None
            }
            None if let Some(blocker) = blocker => self.blocker(gate, &layout, own, blocker),
            None => {
                link.message = "the gate's status lists only the worst of its wave, which follows".to_owned();
                self.end(link, app);
                self.wave(gate, &layout, own)
            }
        }
    }

    fn gate(&mut self, gate: &Gate) {
        let (reason, message) = gate.cause().unwrap_or_default();
        self.advise(reason, gate, None, None);
        let (reason, message) = (Some(reason.to_owned()), message.to_owned());
        self.result.chain.push(Link { gate: Some(gate.key.to_string()), reason, message, ..Link::default() });
    }

    fn wave(&mut self, gate: &'a Gate, layout: &Layout, wave: &'a WaveStatus) -> Option<&'a App> {
        let is_telling = |it: &&Blocker| wave.message.is_none() || wave.reason.as_ref() == Some(&it.reason);
        match wave.blockers.first().filter(is_telling) {
            Some(blocker) => self.blocker(gate, layout, wave, blocker),
            None => {
                self.whole_wave(gate, wave);
                None
            }
        }
    }

    fn whole_wave(&mut self, gate: &Gate, wave: &WaveStatus) {
        self.advise(wave.reason.as_deref().unwrap_or_default(), gate, Some(&wave.name), None);
        self.result.chain.push(Link {
            gate: Some(gate.key.to_string()),
            wave: Some(wave.name.clone()),
            reason: wave.reason.clone(),
            message: wave.message.clone().unwrap_or_else(|| format!("the wave's phase is {:?}", wave.phase)),
            ..Link::default()
        });
    }

    fn blocker(&mut self, gate: &Gate, layout: &Layout, wave: &WaveStatus, blocker: &Blocker) -> Option<&'a App> {
        let key = application_key(&blocker.application);
        let app = self.snapshot.catalog.get(&key).map(|app| &**app);
        let known = app.map(about).unwrap_or_default();
        let timed_out = wave.reason.as_deref().filter(|reason| *reason == Reason::TimedOut.as_str());
        let link = Link {
            gate: Some(gate.key.to_string()),
            wave: Some(wave.name.clone()),
            namespace: Some(blocker.namespace.clone()),
            application: Some(blocker.application.clone()),
            revision: blocker.revision.clone().or(known.revision.clone()),
            reason: Some(blocker.reason.clone()),
            message: blocker.message.clone() + timed_out.map_or("", |_| ", and its wave has timed out"),
            since: blocker.since.as_ref().map(|time| time.0),
            ..known
        };

        let in_other_gate = app.filter(|app| app.shape.gate.as_ref().is_some_and(|its| *its != gate.key));
        let next = match snapshot::reason(&blocker.reason) {
            Some(Reason::AwaitingOwner | Reason::AwaitingTurn) => self.named_owner(layout, blocker),
            Some(Reason::Confirming | Reason::WriteRefused) => None,
            _ => in_other_gate,
        };
        match (next, app) {
            (None, Some(app)) => self.end(link, app),
            _ => self.result.chain.push(link),
        }
        if next.is_none() {
            self.advise(timed_out.unwrap_or(&blocker.reason), gate, Some(&wave.name), app);
        }
        next
    }

    /// It need not be the blocker's own: any parent may be about to create an Application that comes first.
    fn named_owner(&self, layout: &Layout, blocker: &Blocker) -> Option<&'a App> {
        let is_named = |key: &Key| {
            let kind = if key.kind == Kind::Application { "parent" } else { "ApplicationSet" };
            blocker.message.starts_with(&format!("the {kind} {key} "))
        };
        let owner = layout.entries.iter().find(|entry| is_named(&entry.key))?;
        self.snapshot.catalog.get(&owner.key).map(|owner| &**owner)
    }

    fn advise(&mut self, reason: &str, gate: &Gate, wave: Option<&str>, app: Option<&App>) {
        let advice = snapshot::reason(reason).map(|reason| self.shell.against(reason, gate, wave, app));
        self.result.next = advice.unwrap_or_default();
    }

    /// Adds a link with all that Argo CD says of its Application.
    fn end(&mut self, mut link: Link, app: &App) {
        let of_sync = app.operation.as_ref().map(|operation| &*operation.message);
        let said = comparison_error(app).or(of_sync).filter(|said| !link.message.contains(said));
        link.argocd = said.map(str::to_owned);
        link.resources = self.snapshot.details.get(&app.key).map(|it| it.symptoms.clone()).unwrap_or_default();
        self.result.chain.push(link);
    }
}
