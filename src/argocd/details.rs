//! What only the command line needs of an Application, and snapshots therefore leave out.

use serde::{Deserialize, Serialize};

use super::wire::{one_or_many, or_default};
use crate::model::{GateKey, clip};

const MOST: usize = 5;

/// Annotation on any object: its sync options, separated by commas.
/// The sync option under which an object loses every field that Git does not have.
pub const REPLACE: &str = "Replace=true";

#[derive(Clone, Debug, Default)]
pub struct Details {
    /// Worst first. Argo CD 3 records no resource's health unless it runs with `--persist-resource-health`.
    pub symptoms: Vec<Symptom>,
    /// The revisions of each sync in its history, by source.
    pub deployed: Vec<Vec<String>>,
    /// The gates among its resources, if it syncs under [`REPLACE`].
    pub replaced_gates: Vec<GateKey>,
}

/// A resource that is unwell, or that a sync failed on or waits for.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Symptom {
    pub kind: String,
    pub namespace: String,
    pub name: String,
    pub state: String,
    pub message: String,
}

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
struct Resource {
    kind: String,
    namespace: String,
    name: String,
    status: String,
    message: String,
    hook_phase: String,
    health: Option<Health>,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct Health {
    status: String,
    message: String,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct Application {
    spec: Spec,
    status: Status,
}

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    #[serde(deserialize_with = "or_default")]
    sync_policy: SyncPolicy,
}

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
struct SyncPolicy {
    #[serde(deserialize_with = "or_default")]
    sync_options: Vec<String>,
}

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    resources: Vec<Resource>,
    operation_state: OperationState,
    history: Vec<HistoryEntry>,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct HistoryEntry {
    revision: String,
    revisions: Vec<String>,
}

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
struct OperationState {
    phase: String,
    sync_result: SyncResult,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct SyncResult {
    resources: Vec<Resource>,
}

/// An Application that cannot be parsed has none, and its snapshot says why.
pub fn read_details(json: &str) -> Details {
    let Application { spec, status } = serde_json::from_str(json).unwrap_or_default();
    let revisions = |entry: &HistoryEntry| one_or_many(Some(&entry.revision), &entry.revisions).to_vec();
    let replaces = spec.sync_policy.sync_options.iter().any(|option| option == REPLACE);
    let gates = status.resources.iter().filter(|resource| replaces && resource.kind == "WaveGate");
    Details {
        symptoms: symptoms(&status),
        deployed: status.history.iter().map(revisions).collect(),
        replaced_gates: gates.map(|gate| GateKey::new(&*gate.namespace, &*gate.name)).collect(),
    }
}

fn symptoms(Status { resources, operation_state, .. }: &Status) -> Vec<Symptom> {
    let symptom = |resource: &Resource, state: &str, message: &str| Symptom {
        kind: resource.kind.clone(),
        namespace: resource.namespace.clone(),
        name: resource.name.clone(),
        state: state.to_owned(),
        message: clip(message, 400),
    };
    let of_sync = operation_state.sync_result.resources.iter().filter_map(|resource| {
        let state = match (&*operation_state.phase, &*resource.status, &*resource.hook_phase) {
            ("Succeeded", ..) => return None,
            (_, "SyncFailed", _) => "SyncFailed",
            (_, _, phase @ ("Failed" | "Error")) | ("Running", _, phase @ "Running") => phase,
            _ => return None,
        };
        Some(symptom(resource, state, &resource.message))
    });
    let of_health = resources.iter().filter_map(|resource| {
        let health = resource.health.as_ref().filter(|health| !matches!(&*health.status, "Healthy" | ""))?;
        Some(symptom(resource, &health.status, &health.message))
    });
    let mut symptoms: Vec<Symptom> = of_sync.chain(of_health).collect();
    symptoms.sort_by_key(|symptom| !matches!(&*symptom.state, "SyncFailed" | "Failed" | "Error" | "Degraded"));
    symptoms.truncate(MOST);
    symptoms
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn failures_come_first_and_a_finished_sync_has_none() {
        let read = |phase: &str| {
            let status = json!({
                "resources": [
                    {"kind": "Service", "name": "fine", "health": {"status": "Healthy"}},
                    {"kind": "ConfigMap", "name": "unchecked"},
                    {"kind": "Deployment", "name": "slow", "health": {"status": "Progressing"}},
                ],
                "operationState": {"phase": phase, "syncResult": {"resources": [
                    {"kind": "Deployment", "name": "applied", "status": "Synced", "hookPhase": "Running"},
                    {"kind": "Job", "name": "migrate", "hookPhase": "Failed"},
                ]}},
            });
            let symptoms = super::read_details(&json!({"status": status}).to_string()).symptoms;
            symptoms.into_iter().map(|symptom| symptom.name).collect::<Vec<_>>()
        };
        assert_eq!(read("Running"), ["migrate", "applied", "slow"]);
        assert_eq!(read("Failed"), ["migrate", "slow"]);
        assert_eq!(read("Succeeded"), ["slow"]);
    }
}
