//! `approval: Manual`.

use serde_json::json;

use crate::lab::{self, Json, Lab, Pods, Scene};
use crate::steering::*;

#[track_caller]
fn assert_rejected(lab: &Lab, scene: &Scene, value: &str, why: &str) {
    request(lab, scene, "approve", value);
    let event = lab.wait_event(&scene.gate_path(), "RequestRejected", &format!("{value:?}"));
    assert_says(event.text("/message"), &[why]);
}

#[test]
fn an_approval_covers_exactly_the_targets_shown_and_is_not_used_twice() {
    let lab = lab::shared();
    let (mut scene, [_, top]) = ladder(&lab, "gate");
    scene.gate["spec"]["waves"][1]["approval"] = "Manual".into();
    scene.install();
    let first = scene.repo.head();
    let token = wait_token(&lab, &scene, "w1", &first);
    let shown = json!([{"application": format!("argocd/{top}"), "revision": first}]);
    assert_eq!(lab.get(&scene.gate_path()).wave("w1")["approval"]["targets"], shown);
    lab.wait_event(&scene.gate_path(), "ApprovalNeeded", &token);

    // A commit lands a moment before the approval.
    let second = scene.commit(2);
    approve(&lab, &scene, "w1", &token);
    wait_given(&lab, &scene, &top, 1);
    lab.wait_event(&scene.gate_path(), "Approved", "release-manager");
    scene.notify_all();
    let stale = wait_token(&lab, &scene, "w1", &second);
    assert_eq!(images(&lab, &scene), ["app:v2", "app:v1"]);

    // This time the gate has heard of it.
    let third = scene.commit(3);
    scene.notify_all();
    let fresh = wait_token(&lab, &scene, "w1", &third);
    assert_rejected(&lab, &scene, &format!("w1@{stale} by release-manager"), "stale targets");
    assert_rejected(&lab, &scene, &format!("w0@{fresh}"), "no change that awaits approval");
    assert_rejected(&lab, &scene, &format!("w9@{fresh}"), "no such wave");
    assert_rejected(&lab, &scene, "yes", "WAVE@TOKEN");
    assert_eq!(images(&lab, &scene), ["app:v3", "app:v1"]);
    approve(&lab, &scene, "w1", &fresh);
    scene.wait(3);

    // The branch returns to the very commit that was approved before.
    scene.repo.git(&["reset", "--hard", &first]).ok();
    scene.notify_all();
    wait_token(&lab, &scene, "w1", &first);
    assert_rejected(&lab, &scene, &format!("w1@{token} by release-manager"), "stale targets");
    set_wave(&lab, &scene, 1, "timeout", "2s");
    lab.stays(3, "the wave waits, and its timeout does not run", || {
        images(&lab, &scene) == ["app:v1", "app:v3"]
            && lab.get(&scene.gate_path()).condition("Stalled")["status"] == "False"
    });
    assert!(!scene.judge.changed_to(2).contains(&top));
    scene.judge.assert_in_order();
}

/// Stops with one of a wave's two approved members synced. What it returns goes on after a restart.
pub fn an_approval_holds_once(lab: &Lab) -> impl FnOnce() {
    let mut scene = lab.named_scene("approval", &[("w0", &["approval-a", "approval-b"])]);
    scene.gate["spec"]["waves"][0]["approval"] = "Manual".into();
    scene.gate["spec"]["waves"][0]["maxParallel"] = 1.into();
    scene.names().iter().for_each(|name| lab.pods(name, Pods::Held));
    // With the gate last, its first token covers both.
    scene.create();
    scene.names().iter().for_each(|name| drop(lab.refresh(name)));
    lab.apply(&scene.gate);
    approve(lab, &scene, "w0", &wait_token(lab, &scene, "w0", &scene.repo.head()));
    wait_gate(lab, &scene, "one member's sync", |gate| gate.wave("w0")["reason"] == "Progressing");
    move || {
        assert_eq!(scene.judge.changed_to(1).len(), 1);
        scene.names().iter().for_each(|name| lab.pods(name, Pods::Normal));
        scene.wait(1);
        let second = scene.commit(2);
        scene.notify_all();
        wait_token(lab, &scene, "w0", &second);
        assert_eq!(images(lab, &scene), ["app:v1"; 2]);
        let events = lab.events(&scene.gate_path());
        assert!(events.iter().all(|event| event["reason"] != "RequestRejected"), "it was read again: {events:?}");
    }
}
