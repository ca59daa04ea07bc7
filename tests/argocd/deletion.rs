//! `deletionOrder: Reverse`: Applications go from the top down, however they leave.

use serde_json::json;

use crate::lab::{self, APPLICATION_SET, Json, Kind, Lab, Owner, Scene, app, application};
use crate::scene_extras::{in_sync_wave, names};
use crate::steering::*;
use crate::teardown::*;

/// All three have one sync-wave, so that no owner orders them.
fn three(lab: &Lab, owner: Owner) -> (Scene<'_>, [String; 3]) {
    let (mut scene, names) = ladder(lab, "gate");
    in_reverse(&mut scene);
    scene.members.iter_mut().for_each(|member| member.application = in_sync_wave(member.application.take(), 0));
    scene.owner = owner;
    (scene, names)
}

#[test]
fn by_kubectl_with_the_lowest_first_and_every_command_tells_of_it() {
    let lab = lab::shared();
    let (scene, names) = three(&lab, Owner::Nobody);
    let (scene, teardown, [low, middle, top]) = (scene.installed(), Teardown::watch(&lab), &names);
    scene.wait_condition("Enforced", "True", "");
    teardown.assert_top_down(&names, || {
        delete(&lab, &[low]);
        teardown.assert_untouched(2, &[low]);
        delete(&lab, &[middle, top]);
        teardown.wait_touched(top);
        wait_gate(&lab, &scene, "the top to be under way", |gate| {
            gate["status"]["deletions"][0]["reason"] == "Deleting"
        });
        assert_says(&lab.wavegate(&["why", low]).output().stdout, &["has to go first", top, "Argo CD is deleting it"]);
        assert_says(
            &lab.wavegate(&["status", scene.gate.name()]).output().stdout,
            &["Deleting:", "its deletion is held"],
        );
    });
    crate::scene_extras::wait_reason(&lab, &scene, "NoApplication", &["take it out of the gate if it was deleted"]);
    let history = lab.wavegate(&["history", scene.gate.name(), "--app", middle]).ok();
    assert_says(&history, &[&format!("argocd/{middle} be deleted")]);
}

#[test]
fn by_a_parents_prune() {
    let lab = lab::shared();
    let (scene, names) = three(&lab, Owner::Parent);
    let scene = scene.installed();
    let_parent_prune(&lab, &scene);
    Teardown::watch(&lab).assert_top_down(&names, || {
        remove_from_git(&scene, &scene.names());
        lab.notify(&scene.owner_name());
    });
}

#[test]
fn by_a_parents_own_deletion() {
    let lab = lab::shared();
    let (scene, names) = three(&lab, Owner::Parent);
    let scene = scene.installed();
    lab.patch(&app(&scene.owner_name()), &cascading(json!({})));
    Teardown::watch(&lab).assert_top_down(&names, || delete(&lab, &[&scene.owner_name()]));
}

#[test]
fn by_a_generator_that_drops_them() {
    let lab = lab::shared();
    let (scene, names) = three(&lab, Owner::ApplicationSet);
    let scene = scene.installed();
    let none = json!({"spec": {"generators": [{"list": {"elements": []}}]}});
    Teardown::watch(&lab)
        .assert_top_down(&names, || _ = lab.patch(&APPLICATION_SET.at("argocd", &scene.owner_name()), &none));
}

#[test]
fn by_a_deleted_application_set_in_the_background_or_the_foreground() {
    let lab = lab::shared();
    let scenes = ["background", "foreground"].map(|cascade| {
        let (mut scene, names) = ladder::<3>(&lab, cascade);
        in_reverse(&mut scene);
        scene.owner = Owner::ApplicationSet;
        scene.install();
        (scene, names, cascade)
    });
    for (scene, names, cascade) in &scenes {
        scene.wait(1);
        let delete = ["delete", "--wait=false", "applicationset", &scene.owner_name(), &format!("--cascade={cascade}")];
        Teardown::watch(&lab).assert_top_down(names, || _ = lab.kubectl(&delete).ok());
    }
}

#[test]
fn on_a_graph_unrelated_branches_go_side_by_side() {
    let lab = lab::shared();
    let mut scene = lab.graph_scene("gate", &[("db", &[]), ("api", &["db"]), ("cache", &[]), ("web", &["cache"])]);
    in_reverse(&mut scene);
    let (scene, teardown) = (scene.installed(), Teardown::watch(&lab));
    let [db, api, cache, web] = names(&scene);
    teardown.set_lingering(&api, true);
    delete(&lab, &scene.names());
    teardown.assert_go_in_order(&[&web, &cache]);
    teardown.assert_untouched(1, &[&db]);
    teardown.set_lingering(&api, false);
    teardown.assert_go_in_order(&[&api, &db]);
}

#[test]
fn one_commit_removes_both_and_only_the_lower_ones_owner_hears_of_it() {
    let lab = lab::shared();
    let (mut scene, names) = ladder::<2>(&lab, "gate");
    in_reverse(&mut scene);
    lab.apply(&scene.gate);
    for member in &scene.members {
        scene.repo.write(&format!("owner-{}/app.json", member.name), &member.application);
        scene.repo.write(&format!("owner-{}/.gitkeep", member.name), &"".into());
    }
    scene.commit(1);
    for name in &names {
        let mut owner = application(&format!("{name}-owner"), scene.repo.source(&format!("owner-{name}")), "argocd");
        owner["spec"]["syncPolicy"]["automated"]["allowEmpty"] = true.into();
        lab.apply(&owner);
    }
    scene.wait(1);

    let ([low, top], teardown) = (&names, Teardown::watch(&lab));
    names.iter().for_each(|name| _ = scene.repo.remove(&format!("owner-{name}/app.json")));
    scene.repo.commit();
    lab.notify(&format!("{low}-owner"));
    teardown.assert_go_in_order(&[top, low]);
}

#[test]
fn an_operator_outlives_the_resources_whose_finalizer_it_removes() {
    let lab = lab::shared();
    let (mut scene, [operator, user]) = ladder(&lab, "gate");
    in_reverse(&mut scene);
    let widgets = Kind("deletion.example.com/v1", "Widget");
    lab.install(&lab::schemaless_crd(widgets, "Namespaced"));
    lab.wait("the CRD", || lab.find(&widgets.all()).is_some());
    let finalizer = json!({"metadata": {"finalizers": ["example.com/operator"]}});
    scene.repo.write(&format!("{user}/widget.json"), &widgets.object("", "one", finalizer));
    let (scene, teardown) = (scene.installed(), Teardown::watch(&lab));

    delete(&lab, &scene.names());
    let widget = widgets.at(&user, "one");
    lab.wait_object(&widget, "its deletion", |it| !it["metadata"]["deletionTimestamp"].is_null());
    // The test stands in for the operator, which is slow, and works only while its Deployment is there.
    teardown.assert_untouched(2, &[&operator]);
    lab.patch(&widget, &json!({"metadata": {"finalizers": null}}));
    teardown.assert_go_in_order(&[&user, &operator]);
}

#[test]
fn a_whole_environment_goes_with_its_gate_and_its_parent_which_is_a_member() {
    let lab = lab::shared();
    let (mut scene, names) = three(&lab, Owner::Nobody);
    let root = scene.owner_name();
    scene.gate["spec"]["pruneOrder"] = "AfterAllWaves".into();
    scene.gate["spec"]["waves"].as_array_mut().unwrap().insert(0, json!({"name": "root", "applications": [root]}));
    scene.gate = in_sync_wave(scene.gate.take(), -1);
    scene.repo.write("apps/gate.json", &scene.gate);
    scene.write_applications();
    scene.commit(1);
    lab.apply(&scene.gate);
    lab.apply(&held(lab::member_of(scene.gate.name(), application(&root, scene.repo.source("apps"), "argocd"))));
    scene.wait(1);

    let delete = ["delete", "--wait=false", "application", &root, "--cascade=foreground"];
    Teardown::watch(&lab).assert_top_down(&names, || _ = lab.kubectl(&delete).ok());
    lab.wait("the gate and the parent to go", || lab.find(&scene.gate_path()).or(lab.find(&app(&root))).is_none());
}

#[test]
fn a_dead_controller_deletes_nothing_force_confirms_one_and_a_new_one_goes_on() {
    let lab = lab::exclusive();
    let (mut scene, [low, middle, top, extra]) = ladder(&lab, "gate");
    in_reverse(&mut scene);
    let (scene, teardown) = (scene.installed(), Teardown::watch(&lab));
    lab.stop_controllers();
    delete(&lab, &scene.names());
    teardown.assert_untouched(3, &scene.names());
    let rules = json!([{"apiGroups": ["argoproj.io"], "resources": ["applications"], "verbs": ["get", "patch"]}]);
    let force = lab.wavegate(&["force", "-n", "argocd", &extra, "--reason", "it is in the way"]);
    force.kubeconfig(&lab.user("sre", "argocd", rules)).ok();
    teardown.assert_go_in_order(&[&extra]);

    teardown.set_lingering(&top, true);
    lab.start_controller("main");
    teardown.wait_touched(&top);
    lab.stop_controllers();
    teardown.set_lingering(&top, false);
    teardown.assert_untouched(2, &[&low, &middle]);
    lab.start_controller("main");
    teardown.assert_go_in_order(&[&top, &middle, &low]);
}
