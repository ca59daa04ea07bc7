//! The record of one rollout: what the controller must remember across a restart, and afterwards the gate's history.

#![allow(clippy::duplicated_attributes, reason = "it takes the columns of one type for repeats")]

use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{CheckStatus, Trial};

use super::notify::Notification;
use super::status::{Handled, RollbackStatus};
use sha2::{Digest, Sha256};

/// One rollout of a gate, or a further part of a large one. Only the controller writes it.
#[derive(CustomResource, JsonSchema, Serialize, Deserialize, Clone, Debug, Default, PartialEq)]
#[kube(
    group = "wavegate.io",
    version = "v1alpha1",
    kind = "WaveRollout",
    namespaced,
    doc = "A WaveRollout records one rollout of a WaveGate: what it changed, when, who took part, and how it ended.",
    annotation("helm.sh/resource-policy", "keep"),
    annotation("argocd.argoproj.io/sync-options", "Prune=false,Delete=false"),
    printcolumn(name = "Gate", type_ = "string", json_path = ".spec.gate"),
    printcolumn(name = "Rollout", type_ = "integer", json_path = ".spec.number"),
    printcolumn(name = "Part", type_ = "integer", json_path = ".spec.part", priority = 1),
    printcolumn(name = "Phase", type_ = "string", json_path = ".spec.rollout.phase"),
    printcolumn(name = "Revision", type_ = "string", json_path = ".spec.rollout.summary"),
    printcolumn(name = "Applications", type_ = "integer", json_path = ".spec.rollout.applications"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[serde(rename_all = "camelCase")]
pub struct WaveRolloutSpec {
    /// The gate's name.
    pub gate: String,
    /// Counts the gate's rollouts, from 1.
    pub number: i64,
    /// Counts the objects of this rollout, from 1.
    pub part: i64,
    /// The rollout as a whole. Only part 1 has it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rollout: Option<RolloutRecord>,
    /// The Applications that the rollout changes, and those of which something else has to be remembered.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tasks: Vec<TaskRecord>,
}

impl WaveRollout {
    /// The gate's uid is in it, so that a gate which is made anew never meets the records of the one before.
    pub fn name_for(gate: &str, gate_uid: &str, number: i64, part: i64) -> String {
        let gate = gate[..gate.floor_char_boundary(200)].trim_end_matches(['.', '-']);
        let uid: String = Sha256::digest(gate_uid).iter().take(3).map(|byte| format!("{byte:02x}")).collect();
        match part {
            1 => format!("{gate}-{uid}-{number}"),
            _ => format!("{gate}-{uid}-{number}.{part}"),
        }
    }

    pub fn belongs_to(&self, gate_uid: &str) -> bool {
        self.metadata.owner_references.iter().flatten().any(|owner| owner.uid == gate_uid)
    }
}

#[derive(JsonSchema, Serialize, Deserialize, Clone, Debug, PartialEq)]
#[serde(rename_all = "camelCase")]
pub struct RolloutRecord {
    /// The token that the gate's status shows for it.
    pub token: String,
    /// Releasing, Pruning, RollingBack, RolledBack, RollbackFailed, Succeeded, or Replaced by a retry.
    pub phase: RecordPhase,
    /// When it began.
    pub started_at: MicroTime,
    /// When it ended. A rollback ends when its hold does.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub finished_at: Option<MicroTime>,
    /// The newest 20 revisions that its tasks have had as targets, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub revisions: Vec<String>,
    /// Its tasks' present revisions, in short.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub summary: String,
    /// How many Applications it changes.
    pub applications: i64,
    /// How many objects hold it.
    pub parts: i64,
    /// The waves and Applications that it may skip.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub skipped: Vec<String>,
    /// Why it was rolled back, and the Git state that is held.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rollback: Option<RollbackStatus>,
    /// When its waves were released and when they passed, up to 200.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub waves: Vec<WaveTimes>,
    /// The clocks and approvals of the gate's waves, up to 200. Only the gate's newest rollout has them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub clocks: Vec<WaveRecord>,
    /// The numbers of the gate's older rollouts that have not finished. Only the newest has them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unfinished: Vec<i64>,
    /// The last 50 things that people did, until the next rollout began.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub interventions: Vec<Intervention>,
    /// The last request of each kind that the controller acted on.
    #[serde(default, skip_serializing_if = "Handled::is_empty")]
    pub handled: Handled,
    /// The messages that the gate's status did not have yet when this was written, so that no crash loses them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notifications: Vec<Notification>,
}

#[derive(JsonSchema, Serialize, Deserialize, Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum RecordPhase {
    Releasing,
    Pruning,
    RollingBack,
    RolledBack,
    RollbackFailed,
    Succeeded,
    Replaced,
}

/// One wave's way through a rollout.
#[derive(JsonSchema, Serialize, Deserialize, Clone, Debug, Default, PartialEq)]
#[serde(rename_all = "camelCase")]
pub struct WaveTimes {
    /// The wave's name.
    pub name: String,
    /// When its first sync at the last targets started.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub released_at: Option<MicroTime>,
    /// When it first turned Healthy after that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub healthy_at: Option<MicroTime>,
    /// When it had also soaked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub passed_at: Option<MicroTime>,
    /// The last verdict of each of its checks.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub checks: Vec<CheckStatus>,
    /// Who approved it last.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approved_by: Option<String>,
}

/// The clocks of a wave, or of one Application that has its own.
#[derive(JsonSchema, Serialize, Deserialize, Clone, Debug, Default, PartialEq)]
#[serde(rename_all = "camelCase")]
pub struct WaveRecord {
    /// The wave's name. An Application's clocks have none.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub name: String,
    /// When its first sync at the present targets started.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub released_at: Option<MicroTime>,
    /// When it first turned Healthy after that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub healthy_at: Option<MicroTime>,
    /// When it had also soaked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub passed_at: Option<MicroTime>,
    /// When the timeout's clock started, moved forward by the time that did not count.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timed_since: Option<MicroTime>,
    /// Since when the timeout's clock stands still.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub paused_at: Option<MicroTime>,
    /// When the present soak began.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub healthy_since: Option<MicroTime>,
    /// The time of the newest sync that has soaked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub soaked_through: Option<MicroTime>,
    /// How often a newer change restarted it before it was Healthy.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub restarts: i32,
    /// How often in a row its soak has given way to a newer change.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub soak_restarts: i32,
    /// The token that was approved.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approved_token: Option<String>,
    /// Who approved it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approved_by: Option<String>,
    /// How many earlier approvals were for other targets.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub earlier_approvals: i32,
    /// The gate's generation when the wave was complete and members began to leave it. While that lasts, what it lacks was deleted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub emptied_in: Option<i64>,
    /// The wave's checks on its present targets.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trial: Option<Box<Trial>>,
}

fn is_zero(count: &i32) -> bool {
    *count == 0
}

/// Something that a person did, or a deletion that the gate confirmed.
#[derive(JsonSchema, Serialize, Deserialize, Clone, Debug, PartialEq)]
pub struct Intervention {
    /// Approved, Skipped, Retried, Forced, ManualSync or Deleted.
    pub action: InterventionKind,
    /// When.
    pub at: MicroTime,
    /// Who, if that is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub by: Option<String>,
    /// The wave, or the Application as namespace/name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subject: Option<String>,
    /// The revisions that were approved, or the reason that was given.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
}

#[derive(JsonSchema, Serialize, Deserialize, Clone, Copy, Debug, PartialEq, Eq)]
pub enum InterventionKind {
    Approved,
    Skipped,
    Retried,
    Forced,
    ManualSync,
    Deleted,
}

/// What a rollout does to one Application. No sync takes a source or a revision from here.
#[derive(JsonSchema, Serialize, Deserialize, Clone, Debug, Default, PartialEq)]
#[serde(rename_all = "camelCase")]
pub struct TaskRecord {
    /// The Application, as namespace/name.
    pub application: String,
    /// A digest of its uid.
    pub uid: String,
    /// Its wave. Absent if it has left the gate.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub wave: Option<String>,
    /// Unchanged, Waiting, Starting, Syncing, Synced, Failed, SyncedByHand, Pruned, Returning, Returned, NotReturned or ReturnFailed.
    pub state: TaskState,
    /// The revisions of its target, joined by commas.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub revision: String,
    /// A digest of its target.
    pub target: String,
    /// Since when it has had that target.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub since: Option<MicroTime>,
    /// When its first sync started, if that is not its last operation.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub out_since: Option<MicroTime>,
    /// When its last operation started.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub started_at: Option<MicroTime>,
    /// When its last operation ended.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub finished_at: Option<MicroTime>,
    /// The id of the entry in the Application's history that a rollback returns it to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub baseline: Option<i64>,
    /// The id of the Application's newest history entry when WaveGate last looked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_history: Option<i64>,
    /// A digest of the target of the rollout's last sync that reached the Application.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub released: Option<String>,
    /// A digest of the sources and revisions of the last sync that the rollout started.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub content: Option<String>,
    /// Why it failed, or was not returned.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// A failed operation of WaveGate's, with no full, successful sync since.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure: Option<FailureRecord>,
    /// A digest of the target that is left unsynced, so as not to undo a manual sync.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub holds: Option<String>,
    /// It was rolled back, and has not been brought back to Git since.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub rolled_back: bool,
    /// The rollout is done with it, and no rollback returns it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub settled: bool,
    /// It has run out of time, and counts under maxFailures.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub late: bool,
    /// Its own clocks, where its wave has dependencies.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub clocks: Option<Box<WaveRecord>>,
}

#[derive(JsonSchema, Serialize, Deserialize, Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum TaskState {
    #[default]
    Unchanged,
    Waiting,
    Starting,
    Syncing,
    Synced,
    Failed,
    SyncedByHand,
    Pruned,
    Returning,
    Returned,
    NotReturned,
    ReturnFailed,
}

#[derive(JsonSchema, Serialize, Deserialize, Clone, Debug, Default, PartialEq)]
#[serde(rename_all = "camelCase")]
pub struct FailureRecord {
    /// What failed: sync, heal, prune or rollback.
    pub purpose: String,
    /// A digest of the target, which is not tried again until someone asks.
    pub target: String,
    /// A digest of the retry request under which it was tried.
    pub attempt: String,
    /// The id of the Application's newest history entry at the time.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub after_history: Option<i64>,
}
