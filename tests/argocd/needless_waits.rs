//! Waits that nobody has to end by hand, and those that say who has to.

use serde_json::json;

use crate::lab::{self, Json, Owner, Pods, app, deployment};
use crate::scene_extras::{argocd_is_at_least, wait_reason, wait_shown};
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

#[test]
fn a_soak_that_brief_dips_keep_restarting_is_stalled_and_ends_under_tolerate_dips() {
    let lab = lab::shared();
    let (scene, [low, top]) = ladder(&lab, "gate");
    let scene = scene.installed();
    // The judge would take a dip that follows the release of the top for a broken order.
    scene.judge.remove(&top);
    set_wave(&lab, &scene, 0, "soak", "8s");
    scene.commit(2);
    scene.notify_all();
    wait_ready(&lab, &scene, &low, 2);
    wait_phase(&lab, &scene, "w0", "Soaking");
    set_wave(&lab, &scene, 0, "timeout", "5s");
    let dip = || {
        lab.pods(&low, Pods::Unready);
        wait_shown(&lab, &low, "Synced", "Progressing");
        lab.pods(&low, Pods::Normal);
        wait_shown(&lab, &low, "Synced", "Healthy");
    };
    let dip_until = |what: &str, check: &dyn Fn() -> bool| {
        lab.wait(what, || {
            dip();
            lab::poll(1, || check().then_some(())).is_some()
        });
    };

    dip_until("the stall", &|| lab.get(&scene.gate_path()).condition("Stalled")["reason"] == "SoakOverdue");
    assert_eq!(images(&lab, &scene), ["app:v2", "app:v1"]);
    set_wave(&lab, &scene, 0, "tolerateDips", "30s");
    dip_until("the top to go", &|| images(&lab, &scene) == ["app:v2"; 2]);
}

#[test]
fn a_typo_in_the_root_stalls_the_gate_with_its_file_and_line() {
    let lab = lab::shared();
    let (mut scene, [low, _]) = ladder(&lab, "gate");
    scene.owner = Owner::Parent;
    let scene = scene.installed();
    let typo = scene.repo.git(&["rev-parse", "--show-toplevel"]).ok().trim().to_owned() + "/apps/typo.yaml";
    std::fs::write(&typo, "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\n   b: c\n").unwrap();
    scene.commit(2);
    scene.notify_all();
    let message = wait_stalled(&lab, &scene, "AwaitingOwner");
    // Argo CD 2.12 names only the file.
    let place = if argocd_is_at_least(3, 1) { "line 5" } else { "Failed to unmarshal" };
    assert_says(&message, &[&scene.owner_name(), "typo.yaml", place]);
    wait_ready(&lab, &scene, &low, 2);

    std::fs::remove_file(typo).unwrap();
    scene.repo.commit();
    scene.notify_all();
    scene.wait(2);
}

#[test]
fn an_error_that_a_dependency_ends_is_refreshed_away() {
    let lab = lab::shared();
    let (mut scene, [low, top]) = ladder(&lab, "gate");
    let group = format!("{}.example.com", lab.name("fields"));
    let crd = |fields: &[&str]| {
        let fields: serde_json::Map<_, _> =
            fields.iter().map(|it| (it.to_string(), json!({"type": "string"}))).collect();
        let schema = json!({"type": "object", "properties": {"spec": {"type": "object", "properties": fields}}});
        let version = json!({"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}});
        let names = json!({"kind": "Widget", "plural": "widgets"});
        let spec = json!({"group": group, "scope": "Namespaced", "names": names, "versions": [version]});
        lab::CRD.object("", &format!("widgets.{group}"), json!({"spec": spec}))
    };
    let widget = |spec| json!({"apiVersion": format!("{group}/v1"), "kind": "Widget", "metadata": {"name": "one"}, "spec": spec});
    lab.adopt(&lab::path_of(&crd(&[])));
    scene.repo.write(&format!("{low}/crd.json"), &crd(&["old"]));
    scene.repo.write(&format!("{top}/widget.json"), &widget(json!({"old": "a"})));
    let annotations = &mut scene.member(&top).application["metadata"]["annotations"];
    annotations["argocd.argoproj.io/compare-options"] = "ServerSideDiff=true".into();
    let scene = scene.installed();

    scene.repo.write(&format!("{low}/crd.json"), &crd(&["old", "new"]));
    scene.repo.write(&format!("{top}/widget.json"), &widget(json!({"old": "a", "new": "b"})));
    scene.commit(2);
    let conditions = lab.refresh(&top)["status"]["conditions"].to_string();
    assert_says(&conditions, &["ComparisonError"]);
    scene.notify(&[&low]);
    scene.wait(2);
}
