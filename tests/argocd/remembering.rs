//! A rollout knows what it has changed, whatever happens to the Applications or to Git meanwhile.

use serde_json::json;

use crate::lab::{self, Json, Lab, Owner, Scene, app, deployment};
use crate::scene_extras::{by_hand, in_sync_wave, wait_shown};
use crate::steering::*;

/// Has a person dry-run a sync of a member that the gate has synced and that does not turn Healthy.
fn dry_run(lab: &Lab, member: &str) {
    wait_shown(lab, member, "Synced", "Progressing");
    lab.patch(&app(member), &by_hand(json!({"dryRun": true})));
    lab.notify(member);
    lab.wait_object(&app(member), "the dry run to end", |app| {
        let state = &app["status"]["operationState"];
        app["operation"].is_null() && state["operation"]["sync"]["dryRun"] == true && state["phase"] == "Succeeded"
    });
}

#[track_caller]
fn assert_all_returned(lab: &Lab, scene: &Scene) {
    wait_stalled(lab, scene, "RolledBack");
    assert_eq!(images(lab, scene), vec!["app:v1"; scene.members.len()]);
    scene.judge.assert_in_order();
}

#[test]
fn a_broken_member_keeps_its_slot_through_a_dry_run() {
    let lab = lab::shared();
    let mut scene = lab.scene(1, 2);
    scene.gate["spec"]["waves"][0]["maxParallel"] = 1.into();
    let scene = scene.installed();
    scene.commit_broken(2, &scene.names());
    scene.notify_all();
    let first = lab.wait_some("the release to reach a member", || scene.judge.changed_to(2).pop());

    dry_run(&lab, &first);
    lab.stays(4, "the release reaches no second member", || scene.judge.changed_to(2) == [first.as_str()]);

    set_wave(&lab, &scene, 0, "timeout", "1s");
    wait_stalled(&lab, &scene, "TimedOut");
    assert_eq!(scene.judge.changed_to(2), [first]);
}

#[test]
fn a_member_is_rolled_back_although_someone_has_dry_run_a_sync_of_it() {
    let lab = lab::shared();
    let (mut scene, [_, top]) = ladder(&lab, "gate");
    scene.gate["spec"]["onFailure"] = "Rollback".into();
    let scene = scene.installed();
    scene.commit_broken(2, &[&top]);
    scene.notify_all();
    wait_given(&lab, &scene, &top, 2);

    dry_run(&lab, &top);
    set_wave(&lab, &scene, 1, "timeout", "1s");
    assert_all_returned(&lab, &scene);
}

#[test]
fn a_rollback_returns_the_wave_that_synced_before_an_unrelated_commit() {
    let lab = lab::shared();
    let (mut scene, [_, top]) = ladder(&lab, "gate");
    scene.gate["spec"]["onFailure"] = "Rollback".into();
    let scene = scene.installed();
    set_wave(&lab, &scene, 1, "approval", "Manual");
    let release = scene.commit_broken(2, &[&top]);
    scene.notify_all();
    wait_token(&lab, &scene, "w1", &release);

    let unrelated = scene.repo.write("README.md", &"Nothing deploys this.".into()).commit();
    scene.names().iter().for_each(|name| drop(lab.refresh(name)));
    approve(&lab, &scene, "w1", &wait_token(&lab, &scene, "w1", &unrelated));
    wait_given(&lab, &scene, &top, 2);
    set_wave(&lab, &scene, 1, "timeout", "1s");
    assert_all_returned(&lab, &scene);
}

#[test]
fn a_rollback_returns_every_member_that_one_commit_of_a_parent_moved_over_several_seconds() {
    let lab = lab::shared();
    let (mut scene, [_, middle, top]) = ladder(&lab, "gate");
    scene.gate["spec"]["onFailure"] = "Rollback".into();
    scene.owner = Owner::Parent;
    let pin_all = |scene: &mut Scene, commit: String| {
        for member in &mut scene.members {
            member.application["spec"]["source"]["targetRevision"] = commit.as_str().into();
        }
        scene.write_applications();
    };
    let first = scene.commit(1);
    pin_all(&mut scene, first);
    let mut scene = scene.installed();

    let second = scene.commit_broken(2, &[&middle]);
    pin_all(&mut scene, second);
    // The lab's Argo CD does not pause between sync-waves, so this keeps the lowest spec ahead of the others.
    let mut slow = in_sync_wave(deployment("slow", "slow", 5.0), 0);
    slow["metadata"]["namespace"] = lab.namespace("slow").into();
    scene.repo.write("apps/slow.json", &slow).commit();
    lab.notify(&scene.owner_name());

    wait_given(&lab, &scene, &middle, 2);
    lab.wait_object(&app(&scene.owner_name()), "the parent to deliver every spec", |parent| {
        parent["operation"].is_null() && parent.text("/status/sync/status") == "Synced"
    });
    set_wave(&lab, &scene, 1, "timeout", "1s");
    assert_all_returned(&lab, &scene);
    assert!(!scene.judge.changed_to(2).contains(&top));
}

fn assert_names_the_history_limit(limit: u32) {
    let lab = lab::shared();
    let (mut scene, [only]) = ladder(&lab, "gate");
    scene.gate["spec"]["onFailure"] = "Rollback".into();
    scene.members[0].application["spec"]["revisionHistoryLimit"] = limit.into();
    scene.install();
    let before = scene.wait(1);

    scene.commit_broken(2, &[&only]);
    scene.notify_all();
    wait_given(&lab, &scene, &only, 2);
    wait_shown(&lab, &only, "Synced", "Progressing");
    set_wave(&lab, &scene, 0, "timeout", "1s");
    let failed = scene.wait_condition("Stalled", "True", "");
    let message = failed.condition("Stalled").text("/message");
    assert_says(message, &["revisionHistoryLimit"]);
    assert!(!message.contains("first install"), "{message}");
    assert_eq!(images(&lab, &scene), ["broken:v2"]);

    assert_eq!(before.condition("Stalled")["status"], "False");
    let warning = before.items("/status/warnings").iter().find(|warning| warning["reason"] == "NoWayBack");
    let warning = warning.unwrap_or_else(|| panic!("no warning before the rollout: {}", before["status"]));
    assert_eq!(warning["application"], format!("argocd/{only}"));
    assert_says(warning.text("/message"), &["revisionHistoryLimit"]);
}

#[test]
fn a_history_limit_of_1_is_named_as_the_obstacle_to_a_rollback_before_and_after_the_failure() {
    assert_names_the_history_limit(1);
}

#[test]
fn a_history_limit_of_0_is_named_as_the_obstacle_to_a_rollback_before_and_after_the_failure() {
    assert_names_the_history_limit(0);
}
