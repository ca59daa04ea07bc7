//! What the controller reports.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, MicroTime, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{CheckStatus, NotificationsStatus};

pub const READY: &str = "Ready";
pub const RECONCILING: &str = "Reconciling";
pub const STALLED: &str = "Stalled";
pub const ENFORCED: &str = "Enforced";

/// The state of the gate. Lists are capped, worst first, so that it stays under 64 KiB.
#[derive(JsonSchema, Serialize, Deserialize, Clone, Debug, Default, PartialEq)]
#[serde(rename_all = "camelCase")]
pub struct WaveGateStatus {
    /// The generation of the spec that this status describes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// Ready, Reconciling, Stalled and Enforced.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    /// The lowest wave that has not passed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub wave: Option<String>,
    /// Healthy waves out of all, such as 2/3.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub healthy_waves: Option<String>,
    /// What blocks, in short. Ready's message has it in full.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub blocked_by: Option<String>,
    /// The gate gives no applicationNamespaces, and the controller takes that to mean none.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub own_namespace_only: bool,
    /// The waves, lowest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub waves: Vec<WaveStatus>,
    /// Mistakes in the gate or its members, which only an edit mends.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub problems: Vec<Problem>,
    /// What holds nothing up, but will not work as the spec asks.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<Problem>,
    /// The number of the gate's newest WaveRollout, or 0.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rollouts: Option<i64>,
    /// The oldest rollout that has not finished.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rollout: Option<RolloutStatus>,
    /// The others that have not finished, in other branches, oldest first. Their rollbacks leave out the digests.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub later_rollouts: Vec<RolloutStatus>,
    /// The members that their waves pass without, under maxFailures.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tolerated: Vec<Blocker>,
    /// Under deletionOrder: Reverse, the members that are being deleted, each with what it waits for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub deletions: Vec<Blocker>,
    /// Members whose last sync went past the gate.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub manual_syncs: Vec<ManualSync>,
    /// Applications with a failed sync of WaveGate's since their last full, successful one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub failed_syncs: Vec<FailedSync>,
    /// What the receivers in spec.notify have yet to get, and whether they fail.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub notifications: Option<NotificationsStatus>,
    /// The last request of each kind that the controller acted on.
    #[serde(default, skip_serializing_if = "Handled::is_empty")]
    pub handled: Handled,
}

impl WaveGateStatus {
    pub fn condition(&self, kind: &str) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.type_ == kind)
    }

    pub fn is(&self, kind: &str) -> bool {
        self.condition(kind).is_some_and(|condition| condition.status == "True")
    }
}

/// The state of one wave.
#[derive(JsonSchema, Serialize, Deserialize, Clone, Debug, Default, PartialEq)]
#[serde(rename_all = "camelCase")]
pub struct WaveStatus {
    /// The wave's name.
    pub name: String,
    /// Waiting, AwaitingApproval, Syncing, Soaking, Healthy or Failed.
    pub phase: WavePhase,
    /// How many Applications the wave holds.
    pub applications: i64,
    /// How many of them pass.
    pub passing: i64,
    /// How many of the others it does without, under maxFailures.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tolerated: Option<i64>,
    /// Why the wave has not passed, in one word.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// Why the wave has not passed, where the cause is not one Application's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// The wave's destination namespaces, unhealthy first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub namespaces: Vec<NamespaceStatus>,
    /// How many namespaces that list leaves out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub more_namespaces: Option<i64>,
    /// The Applications that do not pass, worst first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub blockers: Vec<Blocker>,
    /// The changes that need, or have, an approval.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approval: Option<ApprovalStatus>,
    /// When the timeout's clock started, moved forward by the time that did not count.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub released_at: Option<MicroTime>,
    /// Since when the timeout's clock stands still.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub paused_at: Option<MicroTime>,
    /// When the present soak began.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub healthy_since: Option<MicroTime>,
    /// The time of the newest sync that has soaked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub soaked_through: Option<MicroTime>,
    /// Its checks, as of the last change that they were run for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub checks: Vec<CheckStatus>,
}

#[derive(JsonSchema, Serialize, Deserialize, Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum WavePhase {
    #[default]
    Waiting,
    AwaitingApproval,
    Syncing,
    Soaking,
    Healthy,
    Failed,
}

/// One destination namespace of a wave.
#[derive(JsonSchema, Serialize, Deserialize, Clone, Debug, Default, PartialEq)]
pub struct NamespaceStatus {
    /// The namespace's name, or (cluster-scoped).
    pub name: String,
    /// The destination's name or server, as the Applications write it.
    pub cluster: String,
    /// Whether every Application of the wave that is bound for it passes.
    pub healthy: bool,
    /// How many Applications of the wave are bound for it.
    pub applications: i64,
    /// How many of them pass.
    pub passing: i64,
}

/// An Application that does not pass.
#[derive(JsonSchema, Serialize, Deserialize, Clone, Debug, Default, PartialEq)]
#[serde(rename_all = "camelCase")]
pub struct Blocker {
    /// The Application, as namespace/name.
    pub application: String,
    /// Its destination namespace.
    pub namespace: String,
    /// The cause, in one word.
    pub reason: String,
    /// The cause, and what to do about it.
    pub message: String,
    /// The Application at the root of what its change waits for, as namespace/name, where it is held through wavegate.io/depends-on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub waits_for: Option<String>,
    /// The revisions that it has to reach, joined by commas.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revision: Option<String>,
    /// Since when it has not passed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub since: Option<Time>,
}

#[derive(JsonSchema, Serialize, Deserialize, Clone, Debug, Default, PartialEq)]
#[serde(rename_all = "camelCase")]
pub struct ApprovalStatus {
    /// Stands for exactly these targets in this rollout. To approve them, annotate the gate with wavegate.io/approve: "WAVE@TOKEN by USER".
    pub token: String,
    /// What an approval lets through.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub targets: Vec<ApprovalTarget>,
    /// How many targets that list leaves out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub more_targets: Option<i64>,
    /// Who approved them. Absent while they wait.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approved_by: Option<String>,
}

/// One member's change.
#[derive(JsonSchema, Serialize, Deserialize, Clone, Debug, Default, PartialEq)]
pub struct ApprovalTarget {
    /// The Application, as namespace/name.
    pub application: String,
    /// The revisions that it will sync, joined by commas. For a deletion it is "(deleted)".
    pub revision: String,
}

impl ApprovalTarget {
    pub const DELETED: &str = "(deleted)";
}

/// A mistake in the gate or in one member.
#[derive(JsonSchema, Serialize, Deserialize, Clone, Debug, Default, PartialEq)]
pub struct Problem {
    /// The member, as namespace/name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub application: Option<String>,
    /// The mistake, in one word.
    pub reason: String,
    /// The mistake, and how to mend it.
    pub message: String,
}

#[derive(JsonSchema, Serialize, Deserialize, Clone, Debug, PartialEq)]
#[serde(rename_all = "camelCase")]
pub struct RolloutStatus {
    /// Stands for this rollout. To skip a wave in it, annotate the gate with wavegate.io/skip: "WAVE@TOKEN by USER". Where the wave has dependencies, "app:NAMESPACE/NAME" in place of WAVE skips one Application.
    pub token: String,
    /// When the rollout began.
    pub started_at: MicroTime,
    /// Gathering, Releasing, Pruning, RollingBack, RolledBack or RollbackFailed.
    pub phase: RolloutPhase,
    /// The waves and Applications that someone let this rollout skip.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub skipped: Vec<String>,
    /// Why the rollout was rolled back, and the Git state that is held.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rollback: Option<RollbackStatus>,
}

#[derive(JsonSchema, Serialize, Deserialize, Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum RolloutPhase {
    Gathering,
    Releasing,
    Pruning,
    RollingBack,
    RolledBack,
    RollbackFailed,
}

#[derive(JsonSchema, Serialize, Deserialize, Clone, Debug, Default, PartialEq, Hash)]
pub struct RollbackStatus {
    /// The wave that failed.
    pub wave: String,
    /// How it failed.
    pub cause: String,
    /// That cause, in one word.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The Application that failed, as namespace/name, if it was one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub application: Option<String>,
    /// Up to 20 dependencies that are not returned, as namespace/name, since another branch has built on them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub kept: Vec<String>,
    /// A digest of the specs of the members that are tied to the failure, but for those that a member delivers. A change to it ends the hold.
    pub specs: String,
    /// That digest without the revisions, where it covers them.
    #[serde(default, rename = "specsAlone", skip_serializing_if = "Option::is_none")]
    pub specs_alone: Option<String>,
    /// A digest of the specs of the returned members whose parent was delivering when the hold began.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub delivered_specs: Option<String>,
    /// Digests of the revisions that the members showed. Any other ends the hold. When they are too many to list, specs covers them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub revisions: Vec<String>,
    /// Digests of the repositories and refs that those revisions came from. A member whose parent is a member ends the hold only with a new revision of one of these.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub heads: Vec<String>,
    /// Digests of the names of the parents that were still delivering the failed commit's specs. Those specs end no hold.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub parents: Vec<String>,
}

/// A sync that a person started.
#[derive(JsonSchema, Serialize, Deserialize, Clone, Debug, Default, PartialEq)]
pub struct ManualSync {
    /// The Application, as namespace/name.
    pub application: String,
    /// Who started it, if Argo CD recorded that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub by: Option<String>,
    /// The reason given to kubectl wavegate force.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// When it started.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub at: Option<Time>,
    /// A digest of the target that is left unsynced, so as not to undo this sync.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub holds: Option<String>,
}

/// A sync that failed.
#[derive(JsonSchema, Serialize, Deserialize, Clone, Debug, Default, PartialEq)]
#[serde(rename_all = "camelCase")]
pub struct FailedSync {
    /// The Application, as namespace/name.
    pub application: String,
    /// Argo CD's message.
    pub message: String,
    /// A digest of the target, which is not tried again until someone asks.
    pub target: String,
    /// A digest of the retry request under which it was tried.
    pub attempt: String,
    /// The id of the Application's newest history entry at the time.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub after_history: Option<i64>,
}

#[derive(JsonSchema, Serialize, Deserialize, Clone, Debug, Default, PartialEq, Hash)]
pub struct Handled {
    /// The value of wavegate.io/approve, cut to 256 characters.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approve: Option<String>,
    /// The value of wavegate.io/skip, cut likewise.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub skip: Option<String>,
    /// The value of wavegate.io/retry, cut likewise.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retry: Option<String>,
}

impl Handled {
    /// What is recorded of a request's value.
    pub fn record_of(value: &str) -> String {
        value.chars().take(256).collect()
    }

    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}
