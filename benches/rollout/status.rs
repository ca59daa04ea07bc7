//! An Application's status as Argo CD would write it, with 20 resources and 10 history entries.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::fleet::Member;

const HISTORY: u32 = 10;
const RESOURCES: usize = 20;
const KINDS: [(&str, &str); 5] =
    [("apps", "Deployment"), ("", "Service"), ("", "ConfigMap"), ("", "ServiceAccount"), ("batch", "CronJob")];

/// What Git, Argo CD and the cluster hold of one Application. Commits are numbered.
#[derive(Clone)]
pub struct Model {
    pub member: Member,
    pub head: u32,
    /// The last commit that changed its manifests.
    pub changed: u32,
    /// The commit that it was last compared with.
    pub shown: u32,
    /// What it syncs from now on never turns Healthy.
    pub is_broken: bool,
    deployed: Vec<(u32, Timestamp)>,
}

/// Argo CD's times have whole seconds, and RollingSync repeats a sync that did not start in a later second than its
/// request. Rounding up spares it that.
fn next_second() -> Timestamp {
    Timestamp::from_second(Timestamp::now().as_second() + 1).expect("a time near the present")
}

impl Model {
    pub fn new(member: Member) -> Self {
        let ago = |commit: u32| next_second() - SignedDuration::from_hours((HISTORY + 1 - commit).into());
        let deployed = (1..=HISTORY).map(|commit| (commit, ago(commit))).collect();
        Self { member, head: HISTORY, changed: HISTORY, shown: HISTORY, is_broken: false, deployed }
    }

    pub fn revision(&self, commit: u32) -> String {
        format!("{commit:08x}{:032x}", self.member.group)
    }

    fn live(&self) -> (u32, Timestamp) {
        self.deployed[self.deployed.len() - 1]
    }

    pub fn whole(&self) -> Value {
        let Member { source, .. } = &self.member;
        let mut status = self.after(&json!({"initiatedBy": {"automated": true}, "sync": {"prune": true}}));
        status["sync"]["comparedTo"] = json!({"source": source, "destination": self.member.destination()});
        status["health"] = json!({"status": "Healthy", "lastTransitionTime": self.live().1});
        status["summary"] = json!({"images": ["registry.example.com/shop/service:1.4.2"]});
        status["controllerNamespace"] = "argocd".into();
        status["resourceHealthSource"] = "appTree".into();
        status["sourceType"] = "Directory".into();
        status
    }

    /// Looks at Git. Returns a merge patch of the status.
    pub fn refresh(&mut self) -> Value {
        self.shown = self.head;
        self.comparison()
    }

    /// Runs an operation to its end. Returns a merge patch of the status.
    pub fn sync(&mut self, operation: &Value) -> Value {
        let pinned = operation["sync"]["revision"].as_str();
        let commit = pinned.map_or(self.head, |it| u32::from_str_radix(&it[..8], 16).expect("one of our revisions"));
        self.deployed.push((commit, next_second()));
        self.shown = self.shown.max(commit);
        let mut status = self.after(operation);
        status["health"]["status"] = if self.is_broken { "Progressing" } else { "Healthy" }.into();
        status
    }

    fn resources(&self, more: impl Fn(usize, &mut Value)) -> Value {
        let child = |(namespace, name): &(&str, String)| {
            json!({
                "group": "argoproj.io", "version": "v1alpha1", "kind": "Application", "namespace": namespace,
                "name": name, "status": "Synced",
            })
        };
        let resource = |index: usize| {
            let ((group, kind), namespace) = (KINDS[index % KINDS.len()], &self.member.name);
            let name = format!("component-{}", index / KINDS.len());
            let mut resource =
                json!({"version": "v1", "kind": kind, "namespace": namespace, "name": name, "status": "Synced"});
            if !group.is_empty() {
                resource["group"] = group.into();
            }
            more(index, &mut resource);
            resource
        };
        (0..RESOURCES).map(resource).chain(self.member.children.iter().map(child)).collect()
    }

    fn comparison(&self) -> Value {
        let verdict = if (self.live().0 + 1..=self.shown).contains(&self.changed) { "OutOfSync" } else { "Synced" };
        let mut status = json!({
            "reconciledAt": next_second(),
            "sync": {"status": verdict, "revision": self.revision(self.shown)},
        });
        status["resources"] = self.resources(|index, resource| {
            if index == 0 {
                resource["status"] = verdict.into();
            }
        });
        status
    }

    fn after(&self, operation: &Value) -> Value {
        let ((commit, at), source) = (self.live(), &self.member.source);
        let entry = |(id, &(commit, at)): (usize, &(u32, Timestamp))| {
            json!({
                "id": id, "revision": self.revision(commit), "source": source, "deployStartedAt": at, "deployedAt": at,
                "initiatedBy": {"automated": true},
            })
        };
        let mut status = self.comparison();
        status["history"] =
            self.deployed.iter().enumerate().skip(self.deployed.len() - HISTORY as usize).map(entry).collect();
        status["operationState"] = json!({
            "operation": operation, "phase": "Succeeded", "message": "successfully synced (all tasks run)",
            "startedAt": at, "finishedAt": at, "syncResult": {"revision": self.revision(commit), "source": source},
        });
        status["operationState"]["syncResult"]["resources"] = self.resources(|index, resource| {
            let kind = KINDS[index % KINDS.len()].1.to_lowercase();
            resource["message"] = format!("{kind}/component-{} configured", index / KINDS.len()).into();
            resource["hookPhase"] = "Running".into();
            resource["syncPhase"] = "Sync".into();
        });
        status
    }
}
