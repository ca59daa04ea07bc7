//! Waits that nobody has to end by hand, and those that say who has to.

use serde_json::json;

use crate::lab::{self, Json, Owner, Pods, app, deployment};
use crate::scene_extras::{annotated, wait_reason, wait_shown};
use crate::steering::*;

#[test]
fn ignore_drift_excuses_a_finished_job_that_was_removed() {
    let lab = lab::shared();
    let (mut scene, [low, top]) = ladder(&lab, "gate");
    let jobs = lab.repo();
    jobs.write("job/job.json", &lab::job("once", "once", 0.0)).commit();
    scene.judge.remove(&low);
    scene.members[0].application["spec"]["source"] = jobs.source("job");
    scene.members[0].application["spec"]["syncPolicy"] = json!({"automated": {}});
    let scene = scene.installed();

    lab.kubectl(&["delete", "job", "once", "-n", &low]).ok();
    wait_shown(&lab, &low, "OutOfSync", "Missing");
    scene.commit(2);
    scene.assert_held(2, &[&top]);
    lab.annotate(&app(&low), "wavegate.io/ignore-drift", "true");
    scene.wait(2);
}

#[test]
fn a_paused_release_outlasts_its_timeout() {
    let lab = lab::shared();
    let (mut scene, [low, top]) = ladder(&lab, "gate");
    scene.gate["spec"]["onFailure"] = "Rollback".into();
    let scene = scene.installed();
    set_wave(&lab, &scene, 0, "timeout", "10s");
    let mut paused = deployment("app", "app:v2", 0.0);
    paused["spec"]["paused"] = true.into();
    scene.write(&top, "app:v2");
    scene.repo.write(&format!("{low}/app.json"), &paused).commit();
    scene.notify_all();
    wait_reason(&lab, &scene, "HealthSuspended", &[&low]);
    lab.stays(11, "the release stays, and goes no higher", || images(&lab, &scene) == ["app:v2", "app:v1"]);
}
