//! Changes in hooks, which Argo CD's diff cannot see.

use crate::lab::{self, JOB, Json, Pods, app};
use crate::scene_extras::{hook, wait_reason};
use crate::steering::*;

#[test]
fn a_wave_of_one_hook_is_named_until_it_syncs_on_revision_and_then_runs_in_its_turn() {
    let lab = lab::shared();
    let (mut scene, [low, top]) = ladder(&lab, "gate");
    scene.repo.write("migration/job.json", &hook("Sync", "migrate-1"));
    scene.member(&low).application["spec"]["source"] = scene.repo.source("migration");
    scene.judge.remove(&low);
    let scene = scene.installed();
    let warning = |gate: &serde_json::Value| gate["status"]["warnings"][0].clone();
    let gate = wait_gate(&lab, &scene, "a warning", |gate| warning(gate)["reason"] == "SyncOn");
    assert_says(warning(&gate).text("/application"), &[&low]);

    lab.annotate(&app(&low), "wavegate.io/sync-on", "Revision");
    wait_gate(&lab, &scene, "no warning", |gate| warning(gate).is_null());
    lab.pods(&low, Pods::Held);
    scene.repo.write("migration/job.json", &hook("Sync", "migrate-2"));
    scene.commit(2);
    scene.notify_top();
    lab.wait("the migration to start", || lab.find(&JOB.at(&low, "migrate-2")).is_some());
    scene.assert_held(2, &[&top]);
    lab.pods(&low, Pods::Normal);
    scene.wait(2);
}

#[test]
fn a_hook_that_never_ends_is_said_to_keep_a_fix_out_and_the_command_lets_that_through() {
    let lab = lab::shared();
    let (scene, [low, _]) = ladder(&lab, "gate");
    let scene = scene.installed();
    let mut stuck = lab::job("stuck", "stuck", 3600.0);
    stuck["metadata"]["annotations"]["argocd.argoproj.io/hook"] = "PreSync".into();
    scene.repo.write(&format!("{low}/hook.json"), &stuck);
    scene.commit(2);
    scene.notify_all();
    lab.wait("the hook to start", || lab.find(&JOB.at(&low, "stuck")).is_some());
    scene.repo.remove(&format!("{low}/hook.json"));
    let fix = scene.commit(3);
    scene.notify_all();

    let gate = wait_reason(&lab, &scene, "Syncing", &[&format!("a newer target, {}, waits", &fix[..7])]);
    let (_, command) = gate.condition("Ready").text("/message").split_once("run: ").unwrap();
    lab.command("sh").args(&["-c", command]).ok();
    scene.wait(3);
}
