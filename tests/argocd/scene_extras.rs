//! What the tests of owners, health, progress, rules and faults do beyond the usual scene.

use std::time::Instant;

use serde_json::{Value, json};

use crate::lab::{self, CONFIG_MAP, Json, Lab, Pods, Recording, Scene, app, deployment};

pub fn argocd_is_at_least(major: u32, minor: u32) -> bool {
    let numbers: Vec<u32> = lab::argocd_version().split('.').map_while(|part| part.parse().ok()).collect();
    numbers[..2] >= [major, minor][..]
}

/// The members' full names, lowest wave first.
#[track_caller]
pub fn names<const N: usize>(scene: &Scene) -> [String; N] {
    scene.names().into_iter().map(String::from).collect::<Vec<_>>().try_into().expect("as many names as members")
}

/// Waits until the gate is not Ready for this reason, with each of `texts` in its message. Returns the gate.
#[track_caller]
pub fn wait_reason(lab: &Lab, scene: &Scene, reason: &str, texts: &[&str]) -> Value {
    lab.wait_object(&scene.gate_path(), &format!("Ready=False for {reason}, saying {texts:?}"), |gate| {
        let ready = gate.condition("Ready");
        ready["status"] == "False"
            && ready["reason"] == reason
            && texts.iter().all(|text| ready.text("/message").contains(text))
    })
}

/// Waits until a member's Deployment has been given `version` or a later one, ready or not.
#[track_caller]
pub fn wait_given(lab: &Lab, scene: &Scene, name: &str, version: u32) {
    lab.wait(&format!("{name} to be given v{version}"), || was_given(scene, name, version));
}

pub fn was_given(scene: &Scene, name: &str, version: u32) -> bool {
    scene.judge.seen().iter().any(|step| step.namespace == name && step.version >= version)
}

/// Waits until Argo CD shows an Application with this sync status and health, and no operation.
#[track_caller]
pub fn wait_shown(lab: &Lab, name: &str, sync: &str, health: &str) -> Value {
    lab.wait_object(&app(name), &format!("Argo CD to show {sync} and {health}"), |app| {
        app["operation"].is_null()
            && app.text("/status/sync/status") == sync
            && app.text("/status/health/status") == health
    })
}

pub fn annotated(mut object: Value, key: &str, value: impl ToString) -> Value {
    object["metadata"]["annotations"][key] = value.to_string().into();
    object
}

pub fn in_sync_wave(object: Value, wave: i64) -> Value {
    annotated(object, "argocd.argoproj.io/sync-wave", wave)
}

/// A Job that runs as a hook of this phase, and fails if it is called `broken`. Its fix needs another name: Argo CD
/// may take a Job's result from its cache of the one that it has just replaced.
pub fn hook(phase: &str, name: &str) -> Value {
    annotated(lab::job(name, name, 0.0), "argocd.argoproj.io/hook", phase)
}

pub fn config_map(name: &str, value: impl ToString) -> Value {
    CONFIG_MAP.object("", name, json!({"data": {"value": value.to_string()}}))
}

/// Always OutOfSync, since the API server drops the field that its CRD lacks.
pub fn ever_differing() -> Value {
    let object = lab::GATE.object("", "ever-differing", json!({"spec": {"unknown": "dropped"}}));
    annotated(object, "argocd.argoproj.io/sync-options", "Validate=false")
}

/// A `retry` policy that tries again every second.
pub fn retries(limit: i64) -> Value {
    json!({"limit": limit, "backoff": {"duration": "1s", "factor": 1}})
}

/// What Argo CD's API server writes for a person's sync.
pub fn by_hand(sync: Value) -> Value {
    json!({"operation": {"initiatedBy": {"username": "release-manager"}, "sync": sync}, "status": {"operationState": null}})
}

/// When WaveGate started each of its operations on an Application, from a recording of Applications.
pub fn our_operations(recording: &Recording, name: &str) -> Vec<Instant> {
    let mut was_set = false;
    let mut starts = Vec::new();
    for change in recording.changes().iter().filter(|change| change.object.name() == name) {
        let is_set = change.object.text("/operation/initiatedBy/username") == "wavegate";
        starts.extend((is_set && !was_set).then_some(change.at));
        was_set = is_set;
    }
    starts
}

/// Has the parent's next sync stop at this sync-wave, until the pods of the returned namespace are let go.
pub fn pause_parent_at(lab: &Lab, scene: &Scene, sync_wave: i64) -> String {
    let name = lab.unique("pause");
    let namespace = lab.namespace("pause");
    let mut pause = in_sync_wave(deployment(&name, "pause", 0.0), sync_wave);
    pause["metadata"]["namespace"] = namespace.as_str().into();
    scene.repo.write(&format!("apps/{name}.json"), &pause);
    lab.pods(&namespace, Pods::Held);
    namespace
}
