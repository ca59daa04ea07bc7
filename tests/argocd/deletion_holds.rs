//! What holds a deletion, and says so.

use serde_json::json;

use crate::lab::{self, DEPENDS_ON, DEPLOYMENT, Json, Owner, app};
use crate::scene_extras::{in_sync_wave, names};
use crate::steering::*;
use crate::teardown::*;

#[test]
fn a_dependency_in_use_stays_until_the_edge_goes() {
    let lab = lab::shared();
    let mut scene = lab.graph_scene("gate", &[("db", &[]), ("api", &["db"])]);
    in_reverse(&mut scene);
    let (scene, teardown) = (scene.installed(), Teardown::watch(&lab));
    let [db, api] = names(&scene);
    delete(&lab, &[&db]);
    assert_says(&wait_stalled(&lab, &scene, "InUse"), &[&api, "depends-on"]);
    teardown.assert_untouched(1, &[&db]);
    lab.annotate(&app(&api), DEPENDS_ON, "");
    teardown.assert_go_in_order(&[&db]);
    scene.wait_condition("Ready", "True", "");
}

#[test]
fn a_suspension_and_an_approval_cover_it_and_a_revert_leaves_it_to_a_person() {
    let lab = lab::shared();
    let (mut scene, [low, middle, top]) = ladder(&lab, "gate");
    in_reverse(&mut scene);
    scene.owner = Owner::Parent;
    scene.gate["spec"]["waves"][2]["optional"] = true.into();
    let (scene, teardown) = (scene.installed(), Teardown::watch(&lab));
    let_parent_prune(&lab, &scene);
    set_wave(&lab, &scene, 2, "approval", "Manual");
    request(&lab, &scene, "suspend", "wait");
    remove_from_git(&scene, &[&middle, &top]);
    lab.notify(&scene.owner_name());
    wait_gate(&lab, &scene, "the suspension to hold it", |gate| {
        gate["status"]["deletions"][0]["reason"] == "Suspended"
    });
    request(&lab, &scene, "suspend", "false");
    wait_phase(&lab, &scene, "w2", "AwaitingApproval");
    teardown.assert_untouched(1, &[&low, &middle, &top]);

    let uid = lab.get(&DEPLOYMENT.at(&middle, "app"))["metadata"]["uid"].take();
    scene.repo.write(&format!("apps/{middle}.json"), &scene.members[1].application);
    scene.write(&middle, "app:v1");
    scene.repo.commit();
    lab.notify(&scene.owner_name());
    let message = wait_stalled(&lab, &scene, "StillWanted");
    assert_says(
        &lab.wavegate(&["approve", scene.gate.name(), "w2", "--yes"]).ok(),
        &["delete these Applications", &top],
    );
    teardown.assert_go_in_order(&[&top]);
    teardown.assert_untouched(1, &[&middle]);

    let keep = message.split_once("run: ").unwrap().1.split_once("; to delete").unwrap().0;
    lab.command("sh").args(&["-c", keep]).ok();
    lab.wait("it to be created anew", || {
        lab.find(&app(&middle)).is_some_and(|it| it["metadata"]["deletionTimestamp"].is_null())
    });
    scene.wait_condition("Ready", "True", "");
    assert_eq!(lab.get(&DEPLOYMENT.at(&middle, "app"))["metadata"]["uid"], uid);
}

#[test]
fn a_parent_that_deletes_upward_is_stalled_with_the_fix() {
    let lab = lab::shared();
    let (mut scene, [low, top]) = ladder(&lab, "gate");
    in_reverse(&mut scene);
    scene.owner = Owner::Parent;
    scene.members[0].application = in_sync_wave(scene.members[0].application.take(), 5);
    let (scene, teardown) = (scene.installed(), Teardown::watch(&lab));
    lab.patch(&app(&scene.owner_name()), &cascading(json!({})));
    delete(&lab, &[&scene.owner_name()]);
    assert_says(
        &wait_stalled(&lab, &scene, "DeletionDeadlock"),
        &[&scene.owner_name(), "sync-waves in the gate's order"],
    );
    teardown.assert_untouched(0, &[&low, &top]);
    delete(&lab, &[&top]);
    teardown.assert_go_in_order(&[&top, &low]);
}

#[test]
fn it_takes_both_the_gate_and_the_member_to_opt_in() {
    let lab = lab::shared();
    let (mut scene, [low, top]) = ladder(&lab, "gate");
    scene.members[1].application = held(scene.members[1].application.take());
    let (scene, teardown) = (scene.installed(), Teardown::watch(&lab));
    delete(&lab, &[&top]);
    teardown.assert_untouched(PAST_THE_QUIET, &[&top]);

    lab.patch(&scene.gate_path(), &json!({"spec": {"deletionOrder": "Reverse"}}));
    scene.wait_condition("Enforced", "False", &format!("{low}: add the sync option Delete=confirm"));
    lab.patch(&app(&low), &held(json!({})));
    scene.wait_condition("Enforced", "True", "");
    teardown.assert_go_in_order(&[&top]);
}
