//! The record of each rollout, and `history`.

use serde_json::{Value, json};

use crate::lab::{self, Json, Kind, Lab, Scene};
use crate::steering::*;

const ROLLOUT: Kind = Kind("wavegate.io/v1alpha1", "WaveRollout");

fn records(lab: &Lab, scene: &Scene) -> Vec<Value> {
    lab.list(&format!("{}?labelSelector=wavegate.io/gate={}", ROLLOUT.within("argocd"), scene.gate.name()))
}

fn history(lab: &Lab, scene: &Scene, more: &[&str]) -> Value {
    serde_json::from_str(&lab.wavegate(&["history", scene.gate.name(), "-ojson"]).args(more).ok()).unwrap()
}

fn column(list: &[Value], field: &str) -> Value {
    list.iter().map(|item| item[field].clone()).collect()
}

#[test]
fn it_tells_what_went_out_who_approved_what_failed_and_what_was_returned() {
    let lab = lab::shared();
    let (mut scene, [low, top]) = ladder(&lab, "gate");
    scene.gate["spec"]["onFailure"] = "Rollback".into();
    without_retries(&mut scene);
    let scene = scene.installed();
    let (gate, first) = (scene.gate.name(), scene.repo.head());

    set_wave(&lab, &scene, 1, "approval", "Manual");
    write_hook(&scene, &top, "PostSync", "broken");
    let second = scene.commit(2);
    scene.notify_all();
    approve(&lab, &scene, "w1", &wait_token(&lab, &scene, "w1", &second));
    wait_stalled(&lab, &scene, "RolledBack");
    assert_eq!(images(&lab, &scene), ["app:v1"; 2]);
    for reason in ["RolloutStarted", "WaveReleased", "WaveHealthy", "ApprovalNeeded", "Approved", "RollbackStarted"] {
        lab.wait_event(&scene.gate_path(), reason, &second[..7]);
    }

    let all = history(&lab, &scene, &[]);
    assert_eq!(column(all.items("/rollouts"), "phase"), json!(["RolledBack", "Succeeded"]), "{all}");
    assert_eq!(column(all.items("/rollouts"), "revisions"), json!([[second], [first]]));
    assert_eq!(column(all.items("/rollouts/0/tasks"), "state"), json!(["Returned", "Returned"]));
    assert_eq!(column(all.items("/rollouts/0/interventions"), "by"), json!(["release-manager"]));
    assert_says(all.text("/rollouts/0/failure"), &[&top, "its sync failed"]);
    assert!(all.items("/rollouts/1/waves").iter().all(|wave| wave.text("/passedAt") > wave.text("/releasedAt")));
    assert_eq!(column(all.items("/rollouts/1/waves"), "name"), json!(["w0", "w1"]));

    let by_revision = history(&lab, &scene, &["--revision", &first[..8], "--app", &low]);
    assert_eq!(column(by_revision.items("/rollouts"), "number"), json!([1]));
    assert_eq!(column(by_revision.items("/rollouts/0/tasks"), "application"), json!([format!("argocd/{low}")]));
    let text = lab.wavegate(&["history", gate, "2"]).ok();
    assert_says(&text, &["RolledBack", "release-manager approved w1", &second[..7], "Returned"]);
    assert_says(&lab.wavegate(&["history", gate, "9"]).fails(), &["no rollout \"9\"", "1 to 2"]);
    let table = lab.kubectl(&["get", "waverollouts", "--selector", &format!("wavegate.io/gate={gate}")]).ok();
    assert_says(&table, &["PHASE", "RolledBack", &second[..7]]);
}

#[test]
fn the_newest_records_are_kept_and_go_with_their_gate() {
    let lab = lab::shared();
    let mut scene = lab.scene(1, 1);
    scene.gate["spec"]["historyLimit"] = 2.into();
    let scene = scene.installed();
    let numbers = || records(&lab, &scene).iter().filter_map(|it| it["spec"]["number"].as_i64()).collect::<Vec<_>>();
    for version in 2..=4 {
        scene.commit(version);
        scene.notify_all();
        scene.wait(version);
    }
    lab.wait("the two newest to be left", || numbers() == [3, 4]);
    lab.patch(&scene.gate_path(), &json!({"spec": {"historyLimit": 0}}));
    lab.wait("the newest alone to be left", || numbers() == [4]);

    let owner = &records(&lab, &scene)[0]["metadata"]["ownerReferences"][0];
    assert_eq!(owner["uid"], lab.get(&scene.gate_path())["metadata"]["uid"]);
    // Someone deletes it, which costs the history and nothing else.
    lab.delete(&ROLLOUT.at("argocd", records(&lab, &scene)[0].name()));
    scene.commit(5);
    scene.notify_all();
    scene.wait(5);
    // Old records are trimmed after status is written.
    lab.wait("the next record alone to be left", || numbers() == [5]);
}
