//! A cluster as plain data, for tests: the gate `shop`, whose waves `data`, `api` and `edge` are ordered by namespace.

use std::collections::HashSet;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::advice::Shell;
use super::snapshot::{Gate, Snapshot};
use crate::api::{self, Blocker, NamespaceStatus, Reason, WavePhase, WaveStatus};
use crate::model::*;

pub const V1: &str = "1a2b3c4d5e6f70819a2b3c4d5e6f70819a2b3c4d";
pub const V2: &str = "2b3c4d5e6f70819a2b3c4d5e6f70819a2b3c4d5e";
pub const V3: &str = "3c4d5e6f70819a2b3c4d5e6f70819a2b3c4d5e6f";

/// This many seconds after the moment at which every test starts.
pub fn time(seconds: i64) -> Timestamp {
    "2030-01-01T12:00:00Z".parse::<Timestamp>().unwrap() + SignedDuration::from_secs(seconds)
}

pub fn from_json<T: serde::de::DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).unwrap()
}

pub fn shell() -> Shell {
    Shell { program: "kubectl wavegate", flags: Vec::new() }
}

pub fn key(name: &str) -> Key {
    Key::application("argocd", name)
}

pub fn unstyled(text: &str) -> String {
    let is_style = |code: &str| code.split_once('m').is_some_and(|(it, _)| it[1..].bytes().all(|b| b.is_ascii_digit()));
    assert!(text.split('\u{1b}').skip(1).all(is_style), "a control code got through: {text:?}");
    anstream::adapter::strip_str(text).to_string()
}

/// Has Argo CD compare it with a revision.
pub fn compare(app: &mut App, revision: &str, differs: bool) {
    let revisions = [Revision { head: Digest::of(["main"]), value: revision.into() }];
    let target =
        Arc::new(Target::new(Digest::default(), app.spec, Digest::of([revision]), revisions.into(), "{}".into()));
    let diff = Diff { changed: differs.then(|| "Deployment app".into()), ..Diff::default() };
    app.comparison = Comparison::Done(Compared { target, at: None, diff });
}

/// Gives it a sync in its history, at its present target.
pub fn deploy(app: &mut App, at: Timestamp) {
    let newest_content = app.target().unwrap().content;
    let history = History {
        oldest_id: 0,
        newest_id: 0,
        newest_content,
        newest_at: Some(at),
        newest_revisions: None,
        has_present: true,
    };
    app.history = Some(history);
}

/// Synced and Healthy, and bound for the namespace of its own name.
pub fn member(name: &str, revision: &str) -> App {
    let mut app = App::new(key(name));
    app.shape.gate = Some(GateKey::new("argocd", "shop"));
    let server = "https://kubernetes.default.svc".into();
    app.shape.destination = Destination { server, namespace: name.into(), ..Destination::default() };
    (app.health, app.policy.prune, app.project) = (Health::Healthy, true, "default".into());
    compare(&mut app, revision, false);
    app
}

pub fn blocker(name: &str, reason: Reason, message: &str) -> Blocker {
    from_json(json!({
        "application": key(name).to_string(), "namespace": name, "reason": reason.as_str(), "message": message,
        "revision": V2, "since": time(-95),
    }))
}

pub fn waiting(name: &str, root: &str) -> Blocker {
    let message = format!("its change waits for {}", key(root));
    Blocker { waits_for: Some(key(root).to_string()), ..blocker(name, Reason::AwaitingTurn, &message) }
}

pub fn condition(gate: &mut Gate, kind: &str, status: bool, reason: Reason, message: &str) {
    let conditions = &mut gate.status.conditions;
    conditions.retain(|condition| condition.type_ != kind);
    conditions.push(from_json(json!({
        "type": kind, "status": if status { "True" } else { "False" }, "reason": reason.as_str(), "message": message,
        "lastTransitionTime": time(-95),
    })));
}

pub struct Shop(pub Snapshot);

impl Shop {
    pub fn at_rest() -> Self {
        Self::with(&["db-eu", "db-us", "api", "edge"].map(String::from))
    }

    pub fn with(members: &[String]) -> Self {
        let mut shop = Self(Snapshot::new("argocd"));
        members.iter().for_each(|name| drop(shop.0.catalog.insert(member(name, V1))));
        let lease = json!({"holderIdentity": "wavegate-0", "leaseDurationSeconds": 600, "renewTime": time(-1)});
        shop.0.leases.insert(Default::default(), from_json(lease));
        let wave = |name, glob| json!({"name": name, "namespaces": [glob]});
        let waves = [wave("data", "db*"), wave("api", "api*"), wave("edge", "edge*")];
        shop.add_gate("shop", json!({"waves": waves, "defaults": {"timeout": "15m", "soak": "2m"}}));
        shop
    }

    /// A gate with `spec: {}`, and these members with their `depends-on`.
    pub fn graph<Name: AsRef<str>>(members: &[(Name, Name)]) -> Self {
        let mut shop = Self::with(&[]);
        for (name, depends_on) in members {
            let mut app = member(name.as_ref(), V1);
            app.shape.depends_on = Some(depends_on.as_ref().into());
            shop.0.catalog.insert(app);
        }
        shop.add_gate("shop", json!({}));
        shop
    }

    /// Two branches on one `db`. The second commit is out in `db`, `api` and `web`, has failed in `cache`, and so waits
    /// in `worker` and `report`.
    pub fn with_a_broken_branch() -> Self {
        let edges =
            [("db", ""), ("api", "db"), ("web", "api"), ("cache", "db"), ("worker", "cache"), ("report", "worker")];
        let mut shop = Self::graph(&edges);
        ["db", "api", "web", "cache"].into_iter().for_each(|name| shop.change(name, |app| compare(app, V2, false)));
        ["worker", "report"].into_iter().for_each(|name| shop.change(name, |app| compare(app, V2, true)));
        shop.change("cache", |app| app.health = Health::Degraded);
        let failed = blocker("cache", Reason::SyncFailed, "its sync failed");
        shop.report("shop", &[failed, waiting("worker", "cache"), waiting("report", "cache")]);
        shop
    }

    /// Reports the gate as Ready, with these members of its first wave tolerated.
    pub fn tolerate(&mut self, tolerated: &[Blocker]) {
        self.report("shop", &[]);
        let gate = self.gate_mut();
        condition(gate, api::READY, true, Reason::FailuresTolerated, "every wave passes, but not every member");
        gate.status.tolerated = tolerated.iter().take(20).cloned().collect();
        gate.status.waves[0].tolerated = Some(tolerated.len() as i64);
        gate.status.waves[0].passing -= tolerated.len() as i64;
    }

    pub fn add(&mut self, app: App) {
        self.0.catalog.insert(app);
        self.0.relate_gates();
    }

    pub fn change(&mut self, name: &str, change: impl FnOnce(&mut App)) {
        self.change_key(&key(name), change);
    }

    pub fn change_key(&mut self, key: &Key, change: impl FnOnce(&mut App)) {
        let mut app = App::clone(self.0.catalog.get(key).unwrap());
        change(&mut app);
        app.version += 1;
        self.add(app);
    }

    /// A gate that is Ready.
    pub fn add_gate(&mut self, name: &str, spec: Value) {
        let metadata = json!({"namespace": "argocd", "name": name, "generation": 1});
        let gate = Gate::read(from_json(json!({"metadata": metadata, "spec": spec})));
        self.0.gates.insert(gate.key.clone(), gate);
        self.0.relate_gates();
        self.report(name, &[]);
    }

    pub fn gate(&self) -> &Gate {
        &self.0.gates[&GateKey::new("argocd", "shop")]
    }

    pub fn gate_mut(&mut self) -> &mut Gate {
        self.0.gates.get_mut(&GateKey::new("argocd", "shop")).unwrap()
    }

    /// Writes a gate's status as a controller would, with its lists capped.
    pub fn report(&mut self, name: &str, blockers: &[Blocker]) {
        let gate = self.0.gates.get_mut(&GateKey::new("argocd", name)).unwrap();
        let layout = gate.layout(&self.0.catalog);
        gate.status = api::WaveGateStatus { observed_generation: Some(1), ..Default::default() };
        condition(gate, api::READY, true, Reason::AllWavesHealthy, "");
        condition(gate, api::ENFORCED, true, Reason::Fenced, "");
        for wave in &layout.waves {
            let names: HashSet<String> =
                wave.entries.iter().map(|entry| layout.entries[*entry].key.to_string()).collect();
            let holds = |it: &&Blocker| names.contains(&it.application);
            let own: Vec<Blocker> = blockers.iter().filter(holds).cloned().collect();
            let unhealthy: HashSet<&str> = own.iter().map(|it| &*it.namespace).collect();
            let describe = |place: &Text| {
                let healthy = !unhealthy.contains(&**place);
                let (name, passing) = (place.to_string(), healthy.into());
                NamespaceStatus { name, cluster: "in-cluster".into(), healthy, applications: 1, passing }
            };
            let mut namespaces: Vec<_> = wave.places.iter().map(|place| describe(&place.namespace)).collect();
            namespaces.sort_by_key(|namespace| namespace.healthy);
            let mut phase = if own.is_empty() { WavePhase::Healthy } else { WavePhase::Waiting };
            if let Some(Blocker { application, namespace, reason, message, .. }) = own.first()
                && gate.status.wave.is_none()
            {
                let reason: Reason = reason.parse().unwrap();
                let message =
                    format!("wave {:?}, namespace {namespace:?}, Application {application}: {message}", wave.name);
                condition(gate, api::READY, false, reason, &message);
                condition(gate, api::STALLED, reason <= Reason::TimedOut, reason, &message);
                phase = if reason <= Reason::TimedOut { WavePhase::Failed } else { WavePhase::Syncing };
                gate.status.wave = Some(wave.name.to_string());
                gate.status.blocked_by = Some(format!("{application} {reason}"));
                gate.status.rollout = from_json(json!({"token": "a1", "startedAt": time(-95), "phase": "Releasing"}));
            }
            gate.status.waves.push(WaveStatus {
                name: wave.name.to_string(),
                phase,
                applications: wave.entries.len() as i64,
                passing: (wave.entries.len() - own.len()) as i64,
                more_namespaces: namespaces.len().checked_sub(20).map(|more| more as i64),
                namespaces: namespaces.into_iter().take(20).collect(),
                blockers: own.into_iter().take(20).collect(),
                released_at: (phase == WavePhase::Syncing).then(|| from_json(json!(time(-90)))),
                ..WaveStatus::default()
            });
        }
    }

    /// The second commit has reached `db-us`, is stuck in `db-eu`, and waits above them.
    pub fn stuck(reason: Reason, message: &str) -> Self {
        let mut shop = Self::at_rest();
        ["db-eu", "db-us"].into_iter().for_each(|name| shop.change(name, |app| compare(app, V2, false)));
        ["api", "edge"].into_iter().for_each(|name| shop.change(name, |app| compare(app, V2, true)));
        shop.change("db-eu", |app| app.health = Health::Degraded);
        let waiting = |name| blocker(name, Reason::AwaitingTurn, "its change waits for a lower wave");
        shop.report("shop", &[blocker("db-eu", reason, message), waiting("api"), waiting("edge")]);
        shop
    }
}
