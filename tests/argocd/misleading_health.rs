//! A lower wave that Argo CD may well call Healthy, and that must hold the wave above it all the same.

use serde_json::{Value, json};

use crate::lab::{self, APPLICATION, Json, Lab, Pods, Scene, app, deployment};
use crate::scene_extras::{
    annotated, config_map, ever_differing, hook, in_sync_wave, names, our_operations, retries, wait_given, wait_reason,
    wait_shown,
};

/// Tells only the upper of two members of a commit, and requires that the lower holds it, for this reason.
#[track_caller]
fn assert_holds(lab: &Lab, scene: &Scene, version: u32, reason: &str, words: &str) -> Value {
    let [low, top] = names(scene);
    lab.refresh(&top);
    lab.wait("the lower wave to be named, or the upper to run", || {
        let ready = lab.get(&scene.gate_path()).condition("Ready").clone();
        ready["reason"] == reason || scene.judge.is_ready(&top, version)
    });
    scene.assert_held(version, &[&top]);
    wait_reason(lab, scene, reason, &[&format!(r#"wave "w0", namespace "{low}", Application argocd/{low}: "#), words])
}

#[test]
fn a_wave_that_cannot_be_rendered_holds_and_so_does_the_moment_after_its_fix() {
    let lab = lab::shared();
    let scene = lab.scene(2, 1).installed();
    let [low, top] = names(&scene);
    let malformed = format!("{low}/malformed.yaml");
    scene.repo.write(&malformed, &"apiVersion: v1\nkind: ConfigMap\nmetadata: [".into());
    scene.commit(2);
    assert_holds(&lab, &scene, 2, "ComparisonError", "cannot render");

    // Now the error is gone and the old pods are Healthy, but the wave has yet to be given the fix.
    lab.pods(&low, Pods::Held);
    scene.repo.remove(&malformed);
    scene.commit(3);
    lab.notify(&low);
    wait_given(&lab, &scene, &low, 3);
    scene.assert_held(3, &[&top]);

    lab.pods(&low, Pods::Normal);
    scene.wait(3);
    scene.judge.assert_in_order();
    assert_eq!(scene.judge.changed_to(2), [""; 0], "the commit that could not be rendered went nowhere");
}

#[test]
fn a_wave_whose_repository_is_unreachable_holds_until_it_is_back() {
    let lab = lab::shared();
    let mut scene = lab.scene(2, 1);
    let remote = lab.repo();
    scene.members[0].application["spec"]["source"] = remote.source("app");
    remote.write("app/app.json", &deployment("app", "app:v1", 0.5)).commit();
    let scene = scene.installed();

    remote.write("app/app.json", &deployment("app", "app:v2", 0.5)).commit();
    remote.set_reachable(false);
    scene.commit(2);
    assert_holds(&lab, &scene, 2, "ComparisonError", "repository");

    // Nobody tells Argo CD.
    remote.set_reachable(true);
    scene.wait(2);
    scene.judge.assert_in_order();
}

#[test]
fn a_wave_that_is_half_applied_holds_while_its_sync_runs_retries_or_has_failed() {
    let lab = lab::shared();
    let mut scene = lab.scene(2, 1);
    scene.members[0].application["spec"]["syncPolicy"]["retry"] = retries(-1);
    let scene = scene.installed();
    let [low, _] = names(&scene);
    // Its Deployment comes after a ConfigMap that cannot be applied until the test creates that namespace.
    let commit_half = |version: u32| {
        let mut homeless = in_sync_wave(config_map("second", version), -1);
        homeless["metadata"]["namespace"] = lab.name(&format!("late-{version}")).into();
        scene.repo.write(&format!("{low}/first.json"), &in_sync_wave(config_map("first", version), -2));
        scene.repo.write(&format!("{low}/second.json"), &homeless);
        scene.commit(version);
    };

    lab.pods(&low, Pods::Held);
    scene.repo.write(&format!("{low}/hook.json"), &hook("PreSync", "migrate"));
    commit_half(2);
    assert_holds(&lab, &scene, 2, "Syncing", "its sync is running");
    lab.pods(&low, Pods::Normal);
    assert_holds(&lab, &scene, 2, "Retrying", "Argo CD is retrying it");
    lab.namespace("late-2");
    scene.wait(2);

    lab.patch(&app(&low), &json!({"spec": {"syncPolicy": {"retry": {"limit": 0}}}}));
    scene.repo.remove(&format!("{low}/hook.json"));
    commit_half(3);
    assert_holds(&lab, &scene, 3, "SyncFailed", "push a fix");
    assert_eq!(lab.get(&lab::CONFIG_MAP.at(&low, "first")).text("/data/value"), "3", "half of it was applied");
    lab.namespace("late-3");
    lab.annotate(&scene.gate_path(), "wavegate.io/retry", "once");
    scene.wait(3);
    scene.judge.assert_in_order();
}

#[test]
fn a_failed_post_sync_hook_holds_although_the_wave_is_synced_and_healthy() {
    let lab = lab::shared();
    let mut scene = lab.scene(2, 1);
    scene.members[0].application["spec"]["syncPolicy"]["retry"] = retries(0);
    let scene = scene.installed();
    let [low, top] = names(&scene);
    let applications = lab.record(&APPLICATION.within("argocd"));

    scene.repo.write(&format!("{low}/hook.json"), &hook("PostSync", "broken"));
    scene.commit(2);
    let gate = assert_holds(&lab, &scene, 2, "SyncFailed", "its sync failed");
    assert_eq!(gate.condition("Stalled")["status"], "True");
    wait_shown(&lab, &low, "Synced", "Healthy");

    // A commit that leaves the hook broken is no fix, although nothing differs below.
    scene.commit_only(3, &[&top]);
    lab.notify(&top);
    lab.wait("the hook to get another try, or the upper wave to run", || {
        our_operations(&applications, &low).len() == 2 || scene.judge.is_ready(&top, 3)
    });
    assert_holds(&lab, &scene, 3, "SyncFailed", "its sync failed");

    // Nor does anything differ after the fix, as hooks are not compared.
    scene.repo.write(&format!("{low}/hook.json"), &hook("PostSync", "check")).commit();
    lab.notify(&top);
    scene.wait(3);
    assert_eq!(lab.get(&app(&low)).text("/status/operationState/phase"), "Succeeded");
    assert_eq!(our_operations(&applications, &low).len(), 3, "one sync for each commit");
    assert_eq!(scene.judge.changed_to(2), [low]);
}

#[test]
fn a_wave_that_is_being_deleted_or_is_gone_holds() {
    let lab = lab::shared();
    let scene = lab.scene(2, 1).installed();
    let [low, top] = names(&scene);
    let finalizers = |names: Value| lab.patch(&app(&low), &json!({"metadata": {"finalizers": names}}));
    finalizers(json!(["example.com/hold"]));
    lab.delete(&app(&low));
    scene.commit_only(2, &[&top]);
    assert_holds(&lab, &scene, 2, "Deleting", "it is being deleted");

    finalizers(Value::Null);
    wait_reason(&lab, &scene, "NoApplication", &[&low, "create it"]);
    scene.assert_held(2, &[&top]);
    lab.apply(&scene.members[0].application);
    scene.wait(2);
}

#[test]
fn a_suspended_wave_holds_and_a_brief_degraded_holds_without_failing() {
    let lab = lab::shared();
    let scene = lab.scene(2, 1).installed();
    let [low, top] = names(&scene);
    let commit_with = |version: u32, field: &str, value: Value| {
        let mut lower = deployment("app", &format!("app:v{version}"), 0.0);
        lower["spec"][field] = value;
        scene.write(&top, &format!("app:v{version}"));
        scene.repo.write(&format!("{low}/app.json"), &lower).commit();
    };

    let applications = lab.record(&APPLICATION.within("argocd"));
    lab.pods(&low, Pods::Held);
    commit_with(2, "progressDeadlineSeconds", 1.into());
    let gate = assert_holds(&lab, &scene, 2, "Degraded", "its health is Degraded");
    assert_eq!([&gate.condition("Stalled")["status"], &gate.wave("w0")["phase"]], ["False", "Syncing"]);
    lab.pods(&low, Pods::Normal);
    scene.wait(2);
    assert_eq!(our_operations(&applications, &low).len(), 1, "the same rollout went on");

    commit_with(3, "paused", true.into());
    assert_holds(&lab, &scene, 3, "HealthSuspended", "resume the resource that is paused");
    scene.judge.assert_in_order();
}

#[test]
fn ignore_drift_frees_a_wave_from_an_application_that_is_always_out_of_sync() {
    let lab = lab::shared();
    let mut scene = lab.scene(2, 1);
    scene.members[0].application["spec"]["syncPolicy"] = json!({"automated": {}});
    let scene = scene.installed();
    let [low, top] = names(&scene);
    scene.repo.write(&format!("{low}/differs.json"), &ever_differing());
    scene.commit(2);
    assert_holds(&lab, &scene, 2, "Drifted", "annotate it wavegate.io/ignore-drift=true");

    lab.apply(&annotated(scene.members[0].application.clone(), "wavegate.io/ignore-drift", true));
    scene.wait(2);
    wait_shown(&lab, &low, "OutOfSync", "Healthy");

    // It excuses drift, and not a change that has yet to be synced.
    scene.commit(3);
    scene.notify_top();
    lab.wait("the top wave to be ready", || scene.judge.is_ready(&top, 3));
    scene.judge.assert_in_order();
    scene.wait(3);
}
