//! Suspend, retry, skip and approve with plain kubectl, on a gate that Argo CD manages with self-heal on.

use serde_json::json;

use crate::lab::{self, JOB, Json, Lab, Scene};
use crate::steering::*;

/// As `Scene::install`, with the gate in a repository of its own.
fn install_from_git(lab: &Lab, scene: &Scene) {
    let (repo, mut gate) = (lab.repo(), scene.gate.clone());
    gate["spec"]["defaults"] = json!({"timeout": "1h"});
    gate["metadata"]["annotations"] = json!({"example.com/team": "platform"});
    repo.write("gates/gate.json", &gate).commit();
    lab.apply(&lab::application(&lab.name("gates"), repo.source("gates"), "argocd"));
    lab.wait("Argo CD to create the gate", || lab.find(&scene.gate_path()).is_some());
    scene.create();
}

/// Edits the live gate, and waits until Argo CD has put it back.
fn provoke_self_heal(lab: &Lab, scene: &Scene) {
    lab.patch(&scene.gate_path(), &json!({"spec": {"defaults": {"timeout": "2h"}}}));
    lab.notify(&lab.name("gates"));
    wait_gate(lab, scene, "self-heal", |gate| gate.text("/spec/defaults/timeout") == "1h");
}

#[test]
fn suspending_stops_the_gate_or_named_members_and_turning_off_auto_sync_does_not() {
    let lab = lab::shared();
    let mut scene = lab.named_scene("gate", &[("w0", &["manual", "frozen"]), ("w1", &["top"])]);
    let [manual, frozen, top] = ["manual", "frozen", "top"].map(|name| lab.name(name));
    scene.members[0].application["spec"]["syncPolicy"] = json!({});
    install_from_git(&lab, &scene);
    scene.wait(1);

    request(&lab, &scene, "suspend", r#"{"by": "on-call", "reason": "an incident"}"#);
    lab.wait_event(&scene.gate_path(), "Suspended", "by on-call: an incident");
    provoke_self_heal(&lab, &scene);
    scene.commit(2);
    scene.assert_held(2, &scene.names());
    assert_eq!(scene.wait_blocked("by on-call: an incident").condition("Ready")["reason"], "Suspended");

    let one_member = json!({"by": "db-team", "reason": "a backup", "applications": [frozen]});
    request(&lab, &scene, "suspend", &one_member.to_string());
    lab.wait("the member without auto-sync to be synced", || scene.judge.is_ready(&manual, 2));
    scene.wait_blocked(&format!("{frozen}: it has a change, but is suspended by db-team: a backup"));
    scene.assert_held(2, &[&frozen, &top]);

    let in_the_spec = json!({"metadata": {"annotations": {"wavegate.io/suspend": null}}, "spec": {"suspend": true}});
    lab.patch(&scene.gate_path(), &in_the_spec);
    scene.wait_blocked("spec.suspend");
    scene.assert_held(2, &[&frozen, &top]);

    lab.patch(&scene.gate_path(), &json!({"spec": {"suspend": null}}));
    scene.wait(2);
    lab.wait_event(&scene.gate_path(), "Resumed", "");
    scene.judge.assert_in_order();
}

#[test]
fn retry_skip_and_approve_each_count_for_one_rollout_and_leave_an_event() {
    let lab = lab::shared();
    let (mut scene, [low, top]) = ladder(&lab, "gate");
    scene.gate["spec"]["waves"][1]["approval"] = "Manual".into();
    without_retries(&mut scene);
    write_hook(&scene, &low, "PreSync", "broken");
    let hooks = lab.record(&JOB.within(&low));
    // Returns the token of the rollout that failed.
    let wait_failure = |tries: usize, earlier: &str| {
        lab.wait("the hook to run", || created(&hooks) >= tries);
        let gate = wait_gate(&lab, &scene, "a new rollout to fail", |gate| {
            gate.condition("Stalled")["reason"] == "SyncFailed"
                && !["", earlier].contains(&gate.text("/status/rollout/token"))
        });
        gate.text("/status/rollout/token").to_owned()
    };
    install_from_git(&lab, &scene);
    let first = wait_failure(1, "");

    request(&lab, &scene, "retry", "first by on-call");
    lab.wait_event(&scene.gate_path(), "Retried", "on-call");
    let rollout = wait_failure(2, &first);
    request(&lab, &scene, "skip", &format!("w0@{rollout} by on-call"));
    lab.wait_event(&scene.gate_path(), "Skipped", "on-call");
    approve(&lab, &scene, "w1", &wait_token(&lab, &scene, "w1", &scene.repo.head()));
    lab.wait_event(&scene.gate_path(), "Approved", "release-manager");
    lab.wait("the top wave to pass the one that failed", || scene.judge.is_ready(&top, 1));
    provoke_self_heal(&lab, &scene);
    assert_eq!(created(&hooks), 2, "a retry is one more try");

    // All three annotations are still there when the next commit fails in the same way.
    scene.commit(2);
    scene.notify_all();
    wait_failure(3, &rollout);
    request(&lab, &scene, "skip", &format!("w0@{rollout} by someone-late"));
    lab.wait_event(&scene.gate_path(), "RequestRejected", "another rollout");
    scene.assert_held(2, &[&top]);
    let gate = lab.get(&scene.gate_path());
    assert_eq!(gate.wave("w1")["phase"], "Waiting", "the skip does not carry over");
    assert_eq!(gate.text("/metadata/annotations/wavegate.io~1retry"), "first by on-call");
    assert_eq!(created(&hooks), 3);
    let events = lab.events(&scene.gate_path());
    for reason in ["Retried", "Skipped", "Approved"] {
        assert_eq!(events.iter().filter(|event| event["reason"] == reason).count(), 1, "{reason}");
    }
    assert_eq!(lab.refresh(&lab.name("gates")).text("/status/sync/status"), "Synced", "annotations are no drift");
}
