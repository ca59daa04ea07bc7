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
