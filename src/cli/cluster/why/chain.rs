//! Follows causes along the edges of a gate, and from gate to gate. The controller has judged each Application; this joins
//! its verdicts.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use jiff::Timestamp;
use serde::Serialize;

use super::holdups::{Holdup, Holdups};
use super::link::{Link, about};
use crate::api::{Blocker, Reason, WavePhase, WaveStatus};
use crate::cli::cluster::advice::{Advice, Shell};
use crate::cli::cluster::snapshot::{self, Gate, GateState, NO_LEADER, Snapshot, application_key, comparison_error};
use crate::cli::cluster::verdicts::Verdicts;
use crate::engine::layout::{Layout, Role};
use crate::model::{App, GateKey, Key, Kind, clip};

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

struct Tracer<'a> {
    snapshot: &'a Snapshot,
    shell: &'a Shell,
    now: Timestamp,
    visited: BTreeSet<Key>,
    /// A chain may have many links in one gate.
    gates: BTreeMap<&'a GateKey, Rc<(Verdicts<'a>, Holdups)>>,
    result: Explanation,
}

impl Explanation {
    pub fn of(app: &App, snapshot: &Snapshot, shell: &Shell, now: Timestamp) -> Self {
        let (warnings, chain, next) = Default::default();
        let result = Self { application: app.key.to_string(), held: true, warnings, chain, next };
        let mut tracer = Tracer { snapshot, shell, now, visited: BTreeSet::new(), gates: BTreeMap::new(), result };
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
        let known = Rc::clone(self.gates.entry(&gate.key).or_insert_with(|| {
            let verdicts = Verdicts::of(gate, self.snapshot, self.now);
            let holdups = Holdups::of(&verdicts);
            Rc::new((verdicts, holdups))
        }));
        let (verdicts, holdups) = &*known;
        let (layout, entry) = (&verdicts.layout, verdicts.position(&app.key));
        let place = entry.and_then(|entry| layout.entries[entry].wave);
        let wave = place.map(|index| &*layout.waves[index].name);
        let mut link = Link { gate: Some(gate.key.to_string()), wave: wave.map(str::to_owned), ..about(app) };

        if let Some(deletion) = gate.status.deletions.iter().find(|it| application_key(&it.application) == app.key) {
            return self.deletion(verdicts, deletion, link);
        }
        if entry.is_some_and(|entry| layout.leaving.is_out(entry)) {
            let message = "it is leaving with its owner or its next prune, and is no longer synced".to_owned();
            self.end(Link { message, ..link }, app);
            return None;
        }
        if let Some((reason, message)) = entry.and_then(|entry| verdicts.mistake(entry)) {
            (link.reason, link.message) = (Some(reason.to_string()), message.clone());
            self.result.next = self.shell.against(*reason, (gate, layout), wave, Some(app));
            self.result.chain.push(link);
            return None;
        }
        match entry.zip(place.and_then(|wave| verdicts.wave(wave))) {
            Some((entry, own)) => self.placed(verdicts, holdups.of_entry(entry, verdicts), (entry, own), link),
            None => {
                link.message = "the gate's status does not have its wave yet".to_owned();
                self.end(link, app);
                None
            }
        }
    }

    /// Goes on with a dependent that has to go first.
    fn deletion(&mut self, verdicts: &Verdicts<'a>, deletion: &Blocker, link: Link) -> Option<&'a App> {
        let (reason, since) = (Some(deletion.reason.clone()), deletion.since.as_ref().map(|time| time.0));
        self.result.chain.push(Link { reason, message: deletion.message.clone(), since, ..link });
        let find = |name: &String| self.snapshot.catalog.get(&application_key(name)).map(|app| &**app);
        let next =
            deletion.waits_for.as_ref().filter(|_| deletion.reason == Reason::DeletionHeld.as_str()).and_then(find);
        if next.is_none() {
            let leaver = verdicts.position(&application_key(&deletion.application));
            let wave = leaver.and_then(|entry| verdicts.layout.leaving.leavers.get(&entry)?.wave);
            let wave = wave.map(|wave| &*verdicts.layout.waves[wave].name);
            self.advise(&deletion.reason, verdicts, wave, find(&deletion.application));
        }
        next
    }

    /// A member that has a wave, and no mistake in it.
    fn placed(
        &mut self,
        verdicts: &Verdicts<'a>,
        holdup: Option<Holdup>,
        (entry, own): (usize, &'a WaveStatus),
        mut link: Link,
    ) -> Option<&'a App> {
        let (layout, blocker) = (&verdicts.layout, verdicts.blocker(entry));
        if let Some(blocker) = blocker.as_ref().filter(|it| snapshot::reason(&it.reason) != Some(Reason::AwaitingTurn))
        {
            return self.blocker(verdicts, own, blocker);
        }
        link.since = blocker.as_ref().and_then(|it| Some(it.since.as_ref()?.0));
        link.reason = blocker.as_ref().map(|it| it.reason.clone());
        let subject = if blocker.is_none() { "it passes, but its next change would wait" } else { "it waits" };
        let is_first = self.result.chain.is_empty();
        let mut say = |message: String| self.result.chain.push(Link { message, ..std::mem::take(&mut link) });
        let is_split = verdicts.is_split(entry);
        match (holdup, blocker) {
            _ if verdicts.gate.state() == GateState::Suspended
                || layout.is_line() && verdicts.is_rolled_back(entry) =>
            {
                say(format!("{subject} for the whole gate"));
                self.gate(verdicts)
            }
            _ if verdicts.is_rolled_back(entry) => {
                say(format!("{subject} for a rollback to end"));
                self.rollback(verdicts)
            }
            (Some(Holdup::Dependency(next)), _) => {
                say(format!("{subject} for {}, which it depends on", layout.entries[next].key));
                self.entry(verdicts, next)
            }
            (Some(Holdup::Wave(lower, through)), _) => {
                say(format!("{subject} for the wave {}", layout.waves[lower].name));
                match through {
                    Some(next) => self.entry(verdicts, next),
                    None => self.wave(verdicts, verdicts.wave(lower)?),
                }
            }
            (None, None) if is_first => {
                say("it passes, and nothing holds it".to_owned());
                self.result.held = false;
                None
            }
            (None, None) => {
                say("it looks well, but the gate does not count it as passed yet, as during a soak".to_owned());
                None
            }
            (None, Some(blocker)) if verdicts.listed(entry).is_some() => self.blocker(verdicts, own, &blocker),
            // Its wave-mates are nothing to it, but the wave's approval is.
            (None, Some(_)) if is_split && own.phase == WavePhase::AwaitingApproval => {
                say("it waits for its wave's approval".to_owned());
                self.whole_wave(verdicts, own, Some(Reason::AwaitingApproval.as_str()))
            }
            (None, Some(blocker)) if is_split => self.blocker(verdicts, own, &blocker),
            (None, Some(_)) => {
                say("the gate's status lists only the worst of its wave, which follows".to_owned());
                self.wave(verdicts, own)
            }
        }
    }

    /// Goes on with a member, and takes the gate's word for what it only observes.
    fn entry(&mut self, verdicts: &Verdicts<'a>, index: usize) -> Option<&'a App> {
        let entry = &verdicts.layout.entries[index];
        match entry.wave.and_then(|wave| verdicts.wave(wave)).zip(verdicts.blocker(index)) {
            Some((wave, blocker)) if entry.role != Role::Member => self.blocker(verdicts, wave, &blocker),
            _ => verdicts.app(index),
        }
    }

    fn gate(&mut self, verdicts: &Verdicts<'_>) -> Option<&'a App> {
        let (reason, message) = verdicts.gate.cause().unwrap_or_default();
        self.end_in_gate(verdicts, reason, message.to_owned())
    }

    /// The gate's conditions may be about another branch.
    fn rollback(&mut self, verdicts: &Verdicts<'_>) -> Option<&'a App> {
        let mut rolled_back = verdicts.gate.rollouts().filter_map(|it| Some((it.phase, &it.rollback.as_ref()?.cause)));
        let (phase, first) = rolled_back.next()?;
        let causes = rolled_back.fold(first.clone(), |causes, (_, cause)| format!("{causes}; or {cause}"));
        self.end_in_gate(verdicts, &format!("{phase:?}"), format!("its branch was rolled back: {causes}"))
    }

    fn end_in_gate(&mut self, verdicts: &Verdicts<'_>, reason: &str, message: String) -> Option<&'a App> {
        self.advise(reason, verdicts, None, None);
        let (gate, reason) = (Some(verdicts.gate.key.to_string()), Some(reason.to_owned()));
        self.result.chain.push(Link { gate, reason, message, ..Link::default() });
        None
    }

    fn wave(&mut self, verdicts: &Verdicts<'a>, wave: &WaveStatus) -> Option<&'a App> {
        let is_telling = |it: &&Blocker| wave.message.is_none() || wave.reason.as_ref() == Some(&it.reason);
        match wave.blockers.first().filter(is_telling) {
            Some(blocker) => self.blocker(verdicts, wave, blocker),
            None => self.whole_wave(verdicts, wave, wave.reason.as_deref()),
        }
    }

    fn whole_wave(&mut self, verdicts: &Verdicts<'_>, wave: &WaveStatus, reason: Option<&str>) -> Option<&'a App> {
        self.advise(reason.unwrap_or_default(), verdicts, Some(&wave.name), None);
        self.result.chain.push(Link {
            gate: Some(verdicts.gate.key.to_string()),
            wave: Some(wave.name.clone()),
            reason: reason.map(str::to_owned),
            message: wave.message.clone().unwrap_or_else(|| format!("the wave's phase is {:?}", wave.phase)),
            ..Link::default()
        });
        None
    }

    fn blocker(&mut self, verdicts: &Verdicts<'a>, wave: &WaveStatus, blocker: &Blocker) -> Option<&'a App> {
        let (gate, layout) = (verdicts.gate, &verdicts.layout);
        let key = application_key(&blocker.application);
        let app = self.snapshot.catalog.get(&key).map(|app| &**app);
        let known = app.map(about).unwrap_or_default();
        let entry = verdicts.position(&key);
        let timed_out =
            entry.filter(|entry| verdicts.has_timed_out(*entry, blocker)).map(|_| Reason::TimedOut.as_str());
        let remark = entry.map_or("", |entry| verdicts.remark(entry, blocker));
        let link = Link {
            gate: Some(gate.key.to_string()),
            wave: Some(wave.name.clone()),
            namespace: Some(blocker.namespace.clone()),
            application: Some(blocker.application.clone()),
            revision: blocker.revision.clone().or(known.revision.clone()),
            newer_revision: known
                .revision
                .clone()
                .filter(|newest| blocker.revision.as_ref().is_some_and(|pinned| *pinned != clip(newest, 400))),
            reason: Some(blocker.reason.clone()),
            message: blocker.message.clone() + remark,
            since: blocker.since.as_ref().map(|time| time.0),
            ..known
        };

        let in_other_gate = app.filter(|app| app.shape.gate.as_ref().is_some_and(|its| *its != gate.key));
        let next = match snapshot::reason(&blocker.reason) {
            Some(Reason::AwaitingOwner | Reason::AwaitingTurn) => {
                let root = blocker.waits_for.as_deref().filter(|root| *root != blocker.application);
                let root = root.and_then(|root| self.snapshot.catalog.get(&application_key(root)));
                self.named_owner(layout, blocker).or(root.map(|root| &**root))
            }
            Some(Reason::Confirming | Reason::WriteRefused) => None,
            _ => in_other_gate,
        };
        match (next, app) {
            (None, Some(app)) => self.end(link, app),
            _ => self.result.chain.push(link),
        }
        if next.is_none() {
            self.advise(timed_out.unwrap_or(&blocker.reason), verdicts, Some(&wave.name), app);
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

    fn advise(&mut self, reason: &str, verdicts: &Verdicts<'_>, wave: Option<&str>, app: Option<&App>) {
        let gate = (verdicts.gate, &verdicts.layout);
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
