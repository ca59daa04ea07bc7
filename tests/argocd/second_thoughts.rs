//! Fixes, reverts and dips that come while a rollout soaks or waits.
//!
//! As in `pacing.rs`, a clock is set to an hour while the test has to act, and shortened afterwards.

use std::time::{Duration, Instant};

use crate::lab::{self, DEPLOYMENT, Json, Lab, Pods, Scene, app, poll};
use crate::steering::*;

/// Installs version 1, and brings version 2 to an hour's soak in this wave.
fn soaking<'a, const N: usize>(lab: &'a Lab, wave: usize) -> (Scene<'a>, [String; N]) {
    let (mut scene, members) = ladder(lab, "gate");
    scene.gate["spec"]["waves"][wave]["soak"] = "1s".into();
    let scene = scene.installed();
    set_wave(lab, &scene, wave, "soak", "1h");
    scene.commit(2);
    scene.notify_all();
    lab.wait("the wave to be ready", || scene.judge.is_ready(&members[wave], 2));
    wait_phase(lab, &scene, &format!("w{wave}"), "Soaking");
    (scene, members)
}

fn has_got(scene: &Scene, member: &str, version: u32) -> bool {
    scene.judge.seen().iter().any(|step| step.namespace == member && step.version == version)
}

#[track_caller]
fn assert_never_got(lab: &Lab, scene: &Scene, member: &str, version: u32) {
    if scene.judge.changed_to(version).iter().any(|changed| changed == member) {
        lab.fail(&format!("{member} was given v{version}, which Git had withdrawn"));
    }
}

#[test]
fn a_fix_restarts_the_canarys_soak_and_the_next_wave_gets_only_the_fix() {
    let lab = lab::shared();
    let (scene, [canary, top]) = soaking(&lab, 0);
    scene.commit(3);
    lab.refresh(&canary);
    // A gate that lets the old soak run out is judged too, by what it then does to the next wave.
    let was_taken = poll(20, || has_got(&scene, &canary, 3).then_some(())).is_some();

    set_wave(&lab, &scene, 0, "soak", "3s");
    lab.wait("the next wave to change", || scene.judge.is_ready(&top, 2));
    assert_never_got(&lab, &scene, &top, 2);
    assert!(was_taken, "the fix waited for the soak");
    scene.wait(3);
    assert!(handover(&scene, 0, 3) >= Duration::from_secs(3), "the fix did not soak");
    scene.judge.assert_in_order();
}

#[test]
fn a_fix_goes_out_while_the_soaking_release_flaps() {
    let lab = lab::shared();
    let (scene, [canary, top]) = soaking(&lab, 0);
    lab.pods(&canary, Pods::Unready);
    wait_gate(&lab, &scene, "the first dip", |gate| gate.wave("w0")["reason"] == "Progressing");
    lab.pods(&canary, Pods::Normal);
    set_wave(&lab, &scene, 0, "soak", "30s");

    scene.commit(3);
    scene.notify_all();
    // No dip is long enough to look stuck, and no calm long enough to end the soak.
    let began = Instant::now();
    lab.wait_within(45, "the fix to reach the flapping canary", || {
        lab.pods(&canary, if began.elapsed().as_secs() % 8 < 2 { Pods::Unready } else { Pods::Normal });
        has_got(&scene, &canary, 3)
    });

    lab.pods(&canary, Pods::Normal);
    set_wave(&lab, &scene, 0, "soak", "1s");
    scene.wait(3);
    assert_never_got(&lab, &scene, &top, 2);
    scene.judge.assert_in_order();
}

#[test]
fn a_commit_that_is_reverted_during_a_soak_goes_no_higher_though_only_the_lowest_wave_hears() {
    let lab = lab::shared();
    let (scene, [low, _, top]) = soaking(&lab, 1);
    scene.repo.git(&["revert", "--no-edit", "HEAD"]).ok();
    lab.notify(&low);
    lab.wait_object(&DEPLOYMENT.at(&low, "app"), "the lowest wave to take the revert", |deployment| {
        deployment.text("/spec/template/spec/containers/0/image") == "app:v1"
    });

    set_wave(&lab, &scene, 1, "soak", "1s");
    scene.wait_condition("Ready", "True", "");
    assert_never_got(&lab, &scene, &top, 2);

    scene.notify_all();
    lab.wait("every wave to be reverted", || images(&lab, &scene) == ["app:v1"; 3]);
    scene.wait(1);
    assert_never_got(&lab, &scene, &top, 2);
}

#[test]
fn a_commit_that_is_reverted_instead_of_approved_goes_no_higher_though_only_that_wave_hears() {
    let lab = lab::shared();
    let (scene, [low, top]) = ladder(&lab, "gate");
    let scene = scene.installed();
    set_wave(&lab, &scene, 0, "approval", "Manual");
    let release = scene.commit(2);
    scene.notify_all();
    wait_token(&lab, &scene, "w0", &release);

    scene.repo.git(&["revert", "--no-edit", "HEAD"]).ok();
    lab.notify(&low);
    scene.wait_condition("Ready", "True", "");
    assert_never_got(&lab, &scene, &top, 2);
}

#[test]
fn short_dips_of_a_wave_that_has_passed_do_not_add_up_to_its_timeout() {
    let lab = lab::shared();
    let (mut scene, [low, _]) = ladder(&lab, "gate");
    scene.gate["spec"]["onFailure"] = "Rollback".into();
    scene.gate["spec"]["waves"][0]["timeout"] = "1h".into();
    let scene = scene.installed();
    set_wave(&lab, &scene, 1, "approval", "Manual");
    let release = scene.commit(2);
    scene.notify_all();
    wait_token(&lab, &scene, "w1", &release);

    let dip = |seconds| {
        lab.pods(&low, Pods::Unready);
        wait_gate(&lab, &scene, "the dip", |gate| gate.wave("w0")["phase"] != "Healthy");
        lab.stays(seconds, "the release has not failed", || {
            let gate = lab.get(&scene.gate_path());
            gate.wave("w0")["phase"] != "Failed" && gate["status"]["rollout"]["rollback"].is_null()
        });
        lab.pods(&low, Pods::Normal);
        wait_phase(&lab, &scene, "w0", "Healthy");
    };
    (0..3).for_each(|_| dip(7));
    set_wave(&lab, &scene, 0, "timeout", "20s");
    dip(1);

    approve(&lab, &scene, "w1", &wait_token(&lab, &scene, "w1", &release));
    scene.wait(2);
    let changes = scene.judge.steps().into_iter().filter(|step| step.is_change() && step.namespace == low);
    assert_eq!(changes.map(|step| step.version).collect::<Vec<_>>(), [1, 2]);
}

#[test]
fn a_wait_for_the_fix_outlasts_the_timeout_of_the_broken_commit() {
    let lab = lab::shared();
    let (mut scene, [low, top]) = ladder(&lab, "gate");
    scene.gate["spec"]["onFailure"] = "Rollback".into();
    let scene = scene.installed();
    scene.commit_broken(2, &[&top]);
    scene.notify_all();
    wait_given(&lab, &scene, &top, 2);

    lab.pods(&low, Pods::Held);
    let fix = scene.commit(3);
    let waiting = lab.wavegate(&["wait", scene.gate.name(), "--revision", &fix]).spawn(lab.log(&lab.name("wait")));
    for member in [&low, &top] {
        lab.wait_object(&app(member), "the wait to ask for the fix", |app| app.text("/status/sync/revision") == fix);
    }
    set_wave(&lab, &scene, 1, "timeout", "1s");
    wait_given(&lab, &scene, &low, 3);
    // The fix takes longer in the lower wave than `wait` gives a stalled gate to recover.
    let early = poll(10, || waiting.ended());

    set_wave(&lab, &scene, 1, "timeout", "1h");
    lab.pods(&low, Pods::Normal);
    scene.wait(3);
    assert_eq!(early.map(|ended| ended.code()), None, "it did not wait for the fix:\n{}", waiting.log());
    assert!(waiting.wait().success(), "{}", waiting.log());
    scene.judge.assert_in_order();
}
