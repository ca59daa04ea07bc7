//! What a wave has to prove once it is Healthy, and what is known of that.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use kube::KubeSchema;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Duration;

/// One thing to prove: a Prometheus query or a Job.
#[derive(KubeSchema, Serialize, Deserialize, Clone, Debug, Default, PartialEq)]
#[x_kube(validation = Rule::new("has(self.prometheus) != has(self.job)")
    .message("a check must give exactly one of prometheus and job"))]
pub struct Check {
    /// The check's name, unique in the wave: up to 40 small letters, digits and hyphens.
    #[schemars(length(min = 1, max = 40), regex(pattern = r"^[a-z0-9]([a-z0-9-]*[a-z0-9])?$"))]
    pub name: String,

    /// A query whose value must stay within bounds through the wave's soak.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub prometheus: Option<PrometheusCheck>,

    /// A Job that must succeed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub job: Option<JobCheck>,
}

#[derive(KubeSchema, Serialize, Deserialize, Clone, Debug, Default, PartialEq)]
#[x_kube(validation = Rule::new("has(self.min) || has(self.max)")
    .message("a prometheus check must give min, max or both"))]
#[serde(rename_all = "camelCase")]
pub struct PrometheusCheck {
    /// The name of a Prometheus that the platform team has opened to the gate's namespace.
    #[schemars(length(min = 1, max = 40), regex(pattern = r"^[a-z0-9]([a-z0-9-]*[a-z0-9])?$"))]
    pub source: String,

    /// PromQL that gives a scalar or an instant vector. Every series must be within the bounds.
    #[schemars(length(min = 1, max = 4096))]
    pub query: String,

    /// The lowest value that is within bounds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub min: Option<f64>,

    /// The highest value that is within bounds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max: Option<f64>,

    /// How long after the wave turned Healthy the first sample is taken. Make it as long as the query's window, so that it leaves the release before behind. The default is 0s.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub delay: Option<Duration>,

    /// The time between samples, at least 5s. The default is 30s.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub interval: Option<Duration>,

    /// How many samples may be out of bounds. One more fails the wave. The default is 0.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0, max = 1000))]
    pub failure_limit: Option<i64>,
}

#[derive(JsonSchema, Serialize, Deserialize, Clone, Debug, Default, PartialEq)]
#[serde(rename_all = "camelCase")]
pub struct JobCheck {
    /// The CronJob whose template makes the Job. It needs the label wavegate.io/check: "true".
    #[schemars(length(max = 52), regex(pattern = r"^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$"))]
    pub cron_job: String,

    /// Its namespace. The default is the gate's. In any other it also needs the label wavegate.io/visible: "true".
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63), regex(pattern = r"^[a-z0-9]([a-z0-9-]*[a-z0-9])?$"))]
    pub namespace: Option<String>,
}

/// Where one check stands.
#[derive(JsonSchema, Serialize, Deserialize, Clone, Debug, Default, PartialEq, Hash)]
pub struct CheckStatus {
    /// The check's name.
    pub name: String,
    /// Waiting, Running, Unanswered, Invalid, Passed, Failed or Skipped.
    pub phase: CheckPhase,
    /// The query with its last value and its limit, or the Job and how it ended, or why there is no answer.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// Its Job, as namespace/name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub job: Option<String>,
    /// When it passed or failed.
    #[serde(default, rename = "decidedAt", skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<MicroTime>")]
    pub decided_at: Option<Timestamp>,
}

#[derive(JsonSchema, Serialize, Deserialize, Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum CheckPhase {
    #[default]
    Waiting,
    Running,
    Unanswered,
    Invalid,
    Passed,
    Failed,
    Skipped,
}

impl CheckPhase {
    pub fn is_verdict(self) -> bool {
        matches!(self, Self::Passed | Self::Failed | Self::Skipped)
    }
}

/// A wave's checks on one set of targets.
#[derive(JsonSchema, Serialize, Deserialize, Clone, Debug, Default, PartialEq, Hash)]
#[serde(default, rename_all = "camelCase")]
pub struct Trial {
    /// It changes with the targets, and with each retry. The Jobs are named after it.
    pub token: String,
    /// When the wave was first Healthy on those targets.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<MicroTime>")]
    pub began_at: Option<Timestamp>,
    /// When, as of that time, one of the wave's Applications or of those below had last been synced.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<MicroTime>")]
    pub deployed_at: Option<Timestamp>,
    /// A digest of the names of those Applications. A check that failed runs again when it changes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub applications: Option<String>,
    /// How often a newer change has restarted the checks.
    pub restarts: i32,
    /// Every check has passed, or the wave was skipped.
    pub over: bool,
    /// The progress of each check.
    pub checks: Vec<CheckProgress>,
}

#[derive(JsonSchema, Serialize, Deserialize, Clone, Debug, Default, PartialEq, Hash)]
#[serde(default, rename_all = "camelCase")]
pub struct CheckProgress {
    /// Where it stands.
    pub status: CheckStatus,
    /// A digest of the check's spec. An edit starts it anew.
    pub spec: String,
    /// How many samples had a value.
    pub samples: i64,
    /// How many of them were out of bounds.
    pub failures: i64,
    /// The last sample was within bounds.
    pub within_bounds: bool,
    /// When it was last asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<MicroTime>")]
    pub asked_at: Option<Timestamp>,
}
