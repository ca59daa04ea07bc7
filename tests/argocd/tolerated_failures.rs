//! `maxFailures`.

use serde_json::{Value, json};

use crate::lab::{self, APPLICATION, Json, Lab, Pods, RemoteCluster, Scene, app};
use crate::scene_extras::{hook, names, our_operations, retries, was_given};
use crate::steering::*;

/// Waits until the gate does without this member and no other. Returns the gate.
#[track_caller]
fn wait_tolerated(lab: &Lab, scene: &Scene, member: &str) -> Value {
    wait_gate(
        lab,
        scene,
        &format!("{member} to be tolerated"),
        |gate| matches!(gate.items("/status/tolerated"), [only] if only["application"] == format!("argocd/{member}")),
    )
}

/// Their syncs get one quick retry, where Argo CD would go on for minutes.
fn move_to_remote_cluster<'a>(lab: &'a Lab, scene: &mut Scene, members: &[&str]) -> RemoteCluster<'a> {
    let cluster = lab.remote_cluster(members);
    for name in members {
        let spec = &mut scene.member(name).application["spec"];
        spec["destination"]["server"] = cluster.server.as_str().into();
        spec["syncPolicy"]["retry"] = retries(1);
    }
    cluster
}

#[track_caller]
fn wait_retries_used_up(lab: &Lab, member: &str, commit: &str) {
    lab.wait_object(&app(member), "its sync to use up its retries", |app| {
        let state = &app["status"]["operationState"];
        ["Failed", "Error"].contains(&state.text("/phase"))
            && state["retryCount"] == 1
            && state.text("/operation/sync/revision") == commit
    });
}

#[test]
fn a_cluster_that_is_cut_off_stops_no_other_and_catches_up_in_order_by_itself() {
    let lab = lab::shared();
    let mut scene = lab.graph_scene(
        "gate",
        &[("schema", &[]), ("store-near", &[]), ("store-far", &[]), ("edge", &[]), ("till-far", &["store-far"])],
    );
    let [schema, near, far, edge, till] = names(&scene);
    scene.gate["spec"]["waves"] = json!([
        {"name": "schema", "namespaces": [schema]},
        {"name": "stores", "namespaces": [near, far], "maxFailures": 1},
        {"name": "edge", "namespaces": [edge]},
        {"name": "tills", "namespaces": [till]},
    ]);
    for (upper, lower) in [(&near, &schema), (&far, &schema), (&edge, &near)] {
        scene.judge.depends(upper, &[lower]);
    }
    let mut cluster = move_to_remote_cluster(&lab, &mut scene, &[&far, &till]);
    let scene = scene.installed();

    cluster.set_reachable(false);
    scene.commit_only(2, &[&schema, &near, &far, &edge]);
    scene.notify_all();
    wait_ready(&lab, &scene, &edge, 2);
    wait_tolerated(&lab, &scene, &far);
    assert_eq!(scene.wait_condition("Ready", "True", &far).condition("Ready")["reason"], "FailuresTolerated");

    let commit = scene.commit(3);
    scene.notify_all();
    wait_ready(&lab, &scene, &edge, 3);
    wait_retries_used_up(&lab, &far, &commit);
    assert_eq!(images(&lab, &scene), ["app:v3", "app:v3", "app:v1", "app:v3", "app:v1"]);

    // From here on the test only watches.
    cluster.set_reachable(true);
    scene.judge.wait(3);
    wait_gate(&lab, &scene, "nothing to be tolerated", |gate| gate.condition("Ready")["reason"] == "AllWavesHealthy");
    scene.judge.assert_in_order();
}

#[test]
fn a_cluster_that_two_waves_did_without_catches_up_in_the_order_of_the_waves() {
    let lab = lab::shared();
    let mut scene = lab.named_scene("gate", &[("db", &["db"]), ("api", &["api"])]);
    let [db, api] = names(&scene);
    (0..2).for_each(|wave| scene.gate["spec"]["waves"][wave]["maxFailures"] = 1.into());
    let mut cluster = move_to_remote_cluster(&lab, &mut scene, &[&db, &api]);
    let scene = scene.installed();

    cluster.set_reachable(false);
    let commit = scene.commit(2);
    scene.notify_all();
    wait_retries_used_up(&lab, &db, &commit);
    wait_gate(&lab, &scene, "both to be tolerated", |gate| gate.items("/status/tolerated").len() == 2);
    lab.pods(&db, Pods::Held);
    cluster.set_reachable(true);
    wait_given(&lab, &scene, &db, 2);
    // Long enough for an attempt of the API's own to fall due.
    lab.stays(10, "the API waits for the database", || !was_given(&scene, &api, 2));
    lab.pods(&db, Pods::Normal);
    scene.wait(2);
    scene.judge.assert_in_order();
}

#[test]
fn a_fault_in_git_is_tolerated_with_no_repeat_and_no_late_prune_and_a_second_holds_the_wave() {
    let lab = lab::shared();
    let mut scene = lab.named_scene("gate", &[("stores", &["first", "second", "sound"]), ("edge", &["edge"])]);
    let [first, second, sound, edge] = names(&scene);
    scene.gate["spec"]["pruneOrder"] = "AfterAllWaves".into();
    scene.gate["spec"]["waves"][0]["maxFailures"] = 1.into();
    without_retries(&mut scene);
    let old = Extra::write(&lab, &scene, &sound, "old");
    let scene = scene.installed();
    let set_hook = |member: &str, name| _ = scene.repo.write(&format!("{member}/hook.json"), &hook("PreSync", name));

    let applications = lab.record(&APPLICATION.within("argocd"));
    scene.judge.remove(&first);
    set_hook(&first, "broken");
    old.remove(&scene);
    scene.commit(2);
    scene.notify_all();
    wait_ready(&lab, &scene, &edge, 2);
    assert_eq!(wait_tolerated(&lab, &scene, &first).wave("stores")["tolerated"], 1);
    // A cluster that was out of reach would be tried again after ten seconds.
    lab.stays(12, "the leftover is not pruned", || old.is_live());
    assert_eq!(our_operations(&applications, &first).len(), 1, "the failed sync is not repeated");

    set_hook(&second, "broken");
    scene.commit(3);
    scene.notify_all();
    wait_stalled(&lab, &scene, "SyncFailed");
    wait_ready(&lab, &scene, &sound, 3);
    scene.assert_held(3, &[&edge]);
    assert!(old.is_live());

    [&first, &second].iter().for_each(|member| set_hook(member, "mended"));
    scene.commit(4);
    scene.notify_all();
    lab.wait("the leftover to be pruned", || !old.is_live());
    assert_eq!(images(&lab, &scene), ["app:v4"; 4]);
    scene.wait(4);
    scene.judge.assert_in_order();
}
