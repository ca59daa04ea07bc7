//! What an app team writes.

#![allow(clippy::duplicated_attributes, reason = "it takes the columns of one type for repeats")]

use std::ops::Range;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::{CustomResource, KubeSchema};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use super::{Check, Duration, Notify, WaveGateStatus};

/// The order of the gate's Applications, and how a change moves through it.
#[derive(CustomResource, KubeSchema, Serialize, Deserialize, Clone, Debug, Default, PartialEq)]
#[kube(
    group = "wavegate.io",
    version = "v1alpha1",
    kind = "WaveGate",
    namespaced,
    status = "WaveGateStatus",
    doc = "A WaveGate orders Argo CD Applications: one starts syncing a change only after everything it depends on is Healthy on Git state at least as new.",
    annotation("helm.sh/resource-policy", "keep"),
    annotation("argocd.argoproj.io/sync-options", "Prune=false,Delete=false"),
    printcolumn(name = "Ready", type_ = "string", json_path = ".status.conditions[?(@.type==\"Ready\")].status"),
    printcolumn(name = "Wave", type_ = "string", json_path = ".status.wave"),
    printcolumn(name = "Healthy", type_ = "string", json_path = ".status.healthyWaves"),
    printcolumn(name = "Blocked by", type_ = "string", json_path = ".status.blockedBy"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[serde(rename_all = "camelCase")]
pub struct WaveGateSpec {
    /// The waves, lowest first. Leave it out to order the members by their argocd.argoproj.io/sync-wave annotations. Either way, a member's annotation wavegate.io/depends-on adds to the order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(min = 1, max = 200))]
    #[x_kube(validation = Rule::new("self.all(a, self.exists_one(b, a.name == b.name))")
        .message("each wave needs a name of its own"))]
    #[x_kube(validation = Rule::new("self.map(wave, has(wave.checks) ? size(wave.checks) : 0).sum() <= 100")
        .message("a gate may have 100 checks at most"))]
    #[x_kube(validation = after_is_earlier(0..140), validation = after_is_earlier(140..200))]
    pub waves: Vec<Wave>,

    /// Globs on the other namespaces whose Application objects the gate may see, if their labels consent. An empty list means none. Left out, it means all, or none under the chart value ownNamespaceOnly.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 1000), inner(length(min = 1, max = 253)))]
    pub application_namespaces: Option<Vec<String>>,

    /// Values for the waves that set none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub defaults: Option<Defaults>,

    /// When resources that left Git are pruned. WithSync, the default, prunes in each Application's sync. AfterAllWaves syncs upward without pruning, and prunes downward once every wave passes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "PruneOrder")]
    pub prune_order: Option<PruneOrder>,

    /// In which order members are deleted. Any, the default, leaves that to Argo CD. Reverse confirms the deletion of a member with the sync option Delete=confirm once all that depends on it and is leaving has gone. That also confirms each resource's own Delete=confirm or Prune=confirm, such as a volume's: to keep that for a person, give the wave approval: Manual.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "DeletionOrder")]
    pub deletion_order: Option<DeletionOrder>,

    /// What follows a failed or timed-out wave. Halt, the default, holds what depends on it. Rollback also returns the changed members that are tied to it to their previous targets, from the top down, and holds them as rollbackHold says.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "OnFailure")]
    pub on_failure: Option<OnFailure>,

    /// How long a rollback holds. UntilChange, the default, ends at any new commit, or with Argo CD's API at one that changes the failed wave or what it depends on. UntilRetry ends only when someone retries, a member's spec changes, or Git matches what runs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "RollbackHold")]
    pub rollback_hold: Option<RollbackHold>,

    /// How many of the gate's WaveRollouts are kept. The default is 10. The newest is always kept, and so is any that has not finished.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0, max = 100))]
    pub history_limit: Option<i64>,

    /// Up to 5 receivers that get a message when something happens to the gate. No rollout waits for one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 5))]
    #[x_kube(validation = Rule::new("self.all(a, self.exists_one(b, a.receiver == b.receiver))")
        .message("notify may name each receiver only once"))]
    pub notify: Vec<Notify>,

    /// Start no sync. Running syncs finish.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub suspend: bool,
}

/// What the API server says of an `after` that names a later or unknown wave.
pub const AFTER_IS_NOT_EARLIER: &str = "a wave's after may name only waves that stand before it in the list";

/// The rule for the waves at these positions. Kubernetes 1.30 gives a loop no index, so the positions are written out.
/// One rule for all 200 waves, each with a full `after`, would pass the API server's limit on the cost of a rule.
fn after_is_earlier(positions: Range<usize>) -> kube::core::Rule {
    let list = |range: Range<usize>| range.map(|position| position.to_string()).collect::<Vec<_>>().join(",");
    let (earlier, own) = (list(0..positions.end - 1), list(positions));
    let rule = format!(
        "[{own}].all(i, i >= size(self) || !has(self[i].after) || \
         sets.contains([{earlier}].map(j, j < i, self[j].name), self[i].after))"
    );
    kube::core::Rule::new(rule).message(AFTER_IS_NOT_EARLIER)
}

/// A wave holds the Applications that it names, the members of the gates that it names, and those that match all it gives of namespaces, clusters, selector and syncWave.
#[derive(KubeSchema, Serialize, Deserialize, Clone, Debug, Default, PartialEq)]
#[x_kube(validation = Rule::new(concat!(
    "has(self.applications) && size(self.applications) > 0 || has(self.namespaces) && size(self.namespaces) > 0 || ",
    "has(self.clusters) && size(self.clusters) > 0 || has(self.selector) || has(self.syncWave) || ",
    "has(self.gates) && size(self.gates) > 0 || has(self.checks) && size(self.checks) > 0"
)).message("a wave must give at least one of applications, gates, namespaces, clusters, selector, syncWave and checks"))]
#[serde(rename_all = "camelCase")]
pub struct Wave {
    /// The wave's name, unique in the gate: up to 63 letters, digits and the signs . _ / -
    #[schemars(length(min = 1, max = 63), regex(pattern = r"^[A-Za-z0-9._/-]+$"))]
    pub name: String,

    /// Up to 50 earlier waves that it comes after. Left out, that is the wave before it. An empty list means none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 50), inner(length(min = 1, max = 63)))]
    pub after: Option<Vec<String>>,

    /// Other gates, each as name or namespace/name. The wave waits for all of their members, and syncs none. A gate in another namespace needs the label wavegate.io/visible: "true".
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 50), inner(length(min = 1, max = 127)))]
    pub gates: Vec<String>,

    /// Applications, each as name or namespace/name. A bare name means the gate's members of that name, or else the Application in the gate's namespace. A name beats a match in another wave.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 1000), inner(length(min = 1, max = 317)))]
    pub applications: Vec<String>,

    /// Globs on the namespace of the Application's destination. "(cluster-scoped)" matches a destination without one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 1000), inner(length(min = 1, max = 253)))]
    pub namespaces: Vec<String>,

    /// Globs on the name or the server of the Application's destination, as written there.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 1000), inner(length(min = 1, max = 253)))]
    pub clusters: Vec<String>,

    /// A selector on the Application's labels.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub selector: Option<LabelSelector>,

    /// The number in the Application's argocd.argoproj.io/sync-wave annotation. An Application without one has 0.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sync_wave: Option<i64>,

    /// Let the waves above go on while this wave is empty, or a name, gate or literal namespace that it lists has no Application.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub optional: bool,

    /// Objects in the controller's cluster that must have a condition, or meet an expression, before the wave passes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 20))]
    pub requires: Vec<Requirement>,

    /// Up to 10 things to prove once the wave is Healthy, whenever a rollout has changed it or anything below it. A check that fails, fails the wave. A wave may have nothing but checks.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 10))]
    #[x_kube(merge_strategy = ListMerge::Map(vec!["name".to_owned()]))]
    pub checks: Vec<Check>,

    /// Manual makes the wave's changes wait for an approval, which covers exactly the targets shown in status. The default is Automatic.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Approval")]
    pub approval: Option<Approval>,

    /// How long the wave must stay Healthy after a change before the next one starts, such as 90s or 1h30m. A dip restarts the clock, unless tolerateDips covers it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub soak: Option<Duration>,

    /// A spell of Progressing that is shorter than this, as an autoscaler causes, pauses the soak. Any other dip restarts it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tolerate_dips: Option<Duration>,

    /// The wave fails if it is not Healthy this long after its release, and recovers if it turns Healthy later. Closed sync windows, approvals, suspensions and the health Suspended do not count. 0s means never.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timeout: Option<Duration>,

    /// How many of the wave's members may be between sync and Healthy at once: a count, or a percentage such as 25%, rounded down to no less than one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_parallel: Option<MaxParallel>,

    /// How many of the wave's members may fail, be out of reach or run out of time while the wave still passes: a count, or a percentage such as 5%, rounded down. The default is none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_failures: Option<MaxFailures>,
}

#[derive(JsonSchema, Serialize, Deserialize, Clone, Debug, Default, PartialEq)]
#[serde(rename_all = "camelCase")]
pub struct Defaults {
    /// The soak of waves that set none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub soak: Option<Duration>,

    /// The tolerateDips of waves that set none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tolerate_dips: Option<Duration>,

    /// The timeout of waves that set none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timeout: Option<Duration>,

    /// The maxParallel of waves that set none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_parallel: Option<MaxParallel>,
}

/// An object, and the condition that it must have or the expression that it must meet.
#[derive(KubeSchema, Serialize, Deserialize, Clone, Debug, Default, PartialEq)]
#[x_kube(validation = Rule::new("has(self.condition) != has(self.expression)")
    .message("a requirement must give exactly one of condition and expression"))]
#[serde(rename_all = "camelCase")]
pub struct Requirement {
    /// The object's apiVersion, such as v1 or apps/v1.
    #[schemars(length(max = 317), regex(pattern = r"^([a-z0-9]([a-z0-9.-]*[a-z0-9])?/)?[a-z0-9]+$"))]
    pub api_version: String,

    /// The object's kind.
    #[schemars(length(max = 63), regex(pattern = r"^[A-Za-z][A-Za-z0-9]*$"))]
    pub kind: String,

    /// The object's name.
    #[schemars(length(max = 253), regex(pattern = r"^[A-Za-z0-9][A-Za-z0-9._:-]*$"))]
    pub name: String,

    /// The object's namespace, if its kind has one. The default is the gate's. An object in any other needs the label wavegate.io/visible: "true".
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63), regex(pattern = r"^[a-z0-9]([a-z0-9-]*[a-z0-9])?$"))]
    pub namespace: Option<String>,

    /// The type of the condition that must be True, such as Established or Ready.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    #[schemars(length(min = 1, max = 316))]
    pub condition: String,

    /// In place of condition: CEL over the object, as self, that must be true. A Secret, and any object outside the gate's namespace, needs the label wavegate.io/check: "true".
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 1024))]
    pub expression: Option<String>,
}

#[derive(JsonSchema, Serialize, Deserialize, Clone, Copy, Debug, PartialEq)]
pub enum PruneOrder {
    WithSync,
    AfterAllWaves,
}

#[derive(JsonSchema, Serialize, Deserialize, Clone, Copy, Debug, PartialEq)]
pub enum OnFailure {
    Halt,
    Rollback,
}

#[derive(JsonSchema, Serialize, Deserialize, Clone, Copy, Debug, PartialEq)]
pub enum RollbackHold {
    UntilChange,
    UntilRetry,
}

#[derive(JsonSchema, Serialize, Deserialize, Clone, Copy, Debug, PartialEq)]
pub enum DeletionOrder {
    Any,
    Reverse,
}

#[derive(JsonSchema, Serialize, Deserialize, Clone, Copy, Debug, PartialEq)]
pub enum Approval {
    Automatic,
    Manual,
}

/// A count, or that percentage of `members` rounded down. None if it is under `least` or over 100%.
fn share(written: &IntOrString, least: usize, members: usize) -> Option<usize> {
    match written {
        IntOrString::Int(count) => usize::try_from(*count).ok().filter(|count| *count >= least),
        IntOrString::String(text) => {
            let percent: usize = text.strip_suffix('%')?.parse().ok()?;
            (least..=100).contains(&percent).then(|| members * percent / 100)
        }
    }
}

#[derive(Serialize, Deserialize, Clone, Debug, PartialEq)]
#[serde(transparent)]
pub struct MaxParallel(pub IntOrString);

impl MaxParallel {
    /// The limit for a wave of this many members.
    pub fn of(&self, members: usize) -> Result<usize, String> {
        let limit = share(&self.0, 1, members).map(|limit| limit.max(1));
        limit.ok_or_else(|| "maxParallel must be a count from 1, or a percentage from 1% to 100%".to_owned())
    }
}

impl JsonSchema for MaxParallel {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "MaxParallel".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "x-kubernetes-int-or-string": true,
            "minimum": 1,
            "maximum": i32::MAX,
            "pattern": "^(100|[1-9][0-9]?)%$",
        })
    }
}

#[derive(Serialize, Deserialize, Clone, Debug, PartialEq)]
#[serde(transparent)]
pub struct MaxFailures(pub IntOrString);

impl MaxFailures {
    /// The limit for a wave of this many members.
    pub fn of(&self, members: usize) -> Result<usize, String> {
        let fault = || "maxFailures must be a count from 0, or a percentage from 0% to 100%".to_owned();
        share(&self.0, 0, members).ok_or_else(fault)
    }
}

impl JsonSchema for MaxFailures {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "MaxFailures".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "x-kubernetes-int-or-string": true,
            "minimum": 0,
            "maximum": i32::MAX,
            "pattern": "^(100|[1-9]?[0-9])%$",
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_percentage_rounds_down_to_no_less_than_one() {
        let of = |text: &str, members| MaxParallel(IntOrString::String(text.into())).of(members);
        assert_eq!(of("34%", 6), Ok(2));
        assert_eq!(of("1%", 6), Ok(1));
        assert_eq!(of("100%", 6), Ok(6));
        assert!(of("0%", 6).is_err() && of("101%", 6).is_err());
        assert!(MaxParallel(IntOrString::Int(0)).of(6).is_err());
    }

    #[test]
    fn a_share_of_failures_rounds_down_to_none() {
        let of = |text: &str, members| MaxFailures(IntOrString::String(text.into())).of(members);
        assert_eq!([of("5%", 19), of("5%", 20), of("0%", 6), of("100%", 6)], [Ok(0), Ok(1), Ok(0), Ok(6)]);
        assert!(of("101%", 6).is_err() && of("5", 6).is_err() && MaxFailures(IntOrString::Int(-1)).of(6).is_err());
    }
}
