//! `wavegate.io/depends-on`: the order that it gives, however the annotation and the commit arrive.

use serde_json::{Value, json};

use crate::lab::{self, APPLICATION_SET, DEPENDS_ON, Json, Owner, Pods, Scene, app, application};
use crate::scene_extras::{annotated, names};
use crate::steering::*;

/// An ApplicationSet that makes `application` once for each of `values`, with the value in place of `{{.name}}`.
fn set_of(name: &str, application: &Value, values: &[&str]) -> Value {
    let elements: Vec<_> = values.iter().map(|value| json!({"name": value})).collect();
    let spec = json!({
        "goTemplate": true,
        "generators": [{"list": {"elements": elements}}],
        "template": {"metadata": application["metadata"], "spec": application["spec"]},
    });
    APPLICATION_SET.object("argocd", name, json!({"spec": spec}))
}

#[test]
fn a_diamond_across_repositories_and_owners_rolls_out_in_order_whoever_hears_first() {
    let lab = lab::shared();
    let mut scene = lab
        .graph_scene("gate", &[("base", &[]), ("left", &["base"]), ("right", &["base"]), ("top", &["left", "right"])]);
    let ([base, left, right, top], parent, other) = (names(&scene), scene.owner_name(), lab.repo());
    for name in [&left, &top] {
        scene.member(name).application["spec"]["source"] = other.source(name);
    }
    // The base is pinned to a commit, so its change arrives only through its parent.
    let commit = |scene: &mut Scene, version: u32| {
        let revision = scene.commit(version);
        scene.member(&base).application["spec"]["source"]["targetRevision"] = revision.into();
        scene.repo.write("apps/base.json", &scene.members[0].application).commit();
        for name in [&left, &top] {
            other.write(&format!("{name}/app.json"), &lab::deployment("app", &format!("app:v{version}"), 1.0));
        }
        other.commit();
    };
    commit(&mut scene, 1);
    lab.apply(&scene.gate);
    for name in [&top, &right] {
        lab.apply(&scene.member(name).application);
    }
    lab.apply(&set_of(&left, &scene.member(&left).application, &["only"]));
    lab.apply(&application(&parent, scene.repo.source("apps"), "argocd"));
    scene.wait(1);

    for (version, (hears, changes)) in (2..).zip([(&top, &top), (&left, &left), (&right, &right), (&parent, &base)]) {
        commit(&mut scene, version);
        lab.notify(hears);
        wait_given(&lab, &scene, changes, version);
        scene.judge.assert_in_order();
        scene.notify_all();
        scene.wait(version);
    }
    scene.judge.assert_in_order();
}

#[test]
fn two_application_sets_give_each_cluster_a_lane_though_the_dependent_set_comes_first() {
    let lab = lab::shared();
    let scene =
        lab.graph_scene("gate", &[("db-eu", &[]), ("db-us", &[]), ("api-eu", &["db-eu"]), ("api-us", &["db-us"])]);
    let [db_eu, db_us, api_eu, api_us] = names(&scene);
    let [databases, apis] = [("db", 0), ("api", 2)].map(|(name, member)| {
        let template = scene.members[member].application.to_string().replace("-eu", "-{{.name}}");
        set_of(&lab.name(name), &serde_json::from_str(&template).unwrap(), &["eu", "us"])
    });
    assert_eq!(apis["spec"]["template"]["metadata"]["annotations"][DEPENDS_ON], lab.name("db-{{.name}}"));

    scene.commit(1);
    lab.apply(&scene.gate);
    lab.apply(&apis);
    for name in [&api_eu, &api_us] {
        lab.wait_object(&app(name), "the set to create it", |_| true);
    }
    scene.assert_held(1, &[&api_eu, &api_us]);
    scene.wait_blocked("no such Application");

    lab.pods(&db_us, Pods::Held);
    lab.apply(&databases);
    wait_ready(&lab, &scene, &api_eu, 1);
    wait_given(&lab, &scene, &db_us, 1);
    lab.pods(&db_us, Pods::Normal);
    scene.wait(1);

    scene.commit_broken(2, &[&db_eu]);
    scene.notify(&[&api_eu, &api_us]);
    wait_ready(&lab, &scene, &api_us, 2);
    wait_given(&lab, &scene, &db_eu, 2);
    scene.assert_held(2, &[&api_eu]);
    scene.judge.assert_in_order();
}

#[test]
fn an_edge_and_a_new_dependency_each_order_the_commit_that_adds_them() {
    let lab = lab::shared();
    // Only a gate that has an edge asks the owner of a member with nothing below it.
    let mut scene = lab.graph_scene("gate", &[("db", &[]), ("api", &[]), ("web", &["api"])]);
    let [db, api, _] = names(&scene);
    scene.owner = Owner::Parent;
    let mut scene = scene.installed();

    scene.depends(&api, &[&db]);
    scene.write_applications();
    scene.commit_only(2, &[&db, &api]);
    lab.notify(&api);
    scene.wait(2);

    let queue = scene.add("queue", 0);
    scene.member(&queue).ready_after = 1.0;
    scene.depends(&api, &[&db, &queue]);
    scene.write_applications();
    scene.commit_only(3, &[&queue, &api]);
    lab.notify(&api);
    wait_ready(&lab, &scene, &api, 3);
    scene.judge.assert_in_order();
    scene.wait(3);
}

#[test]
fn a_cycle_and_a_missing_name_hold_only_what_depends_on_them() {
    let lab = lab::shared();
    let mut scene = lab.graph_scene(
        "gate",
        &[
            ("postgres", &[]),
            ("api", &["postgres"]),
            ("hen", &["egg"]),
            ("egg", &["postgres"]),
            ("farm", &["hen"]),
            ("billing", &["postgres"]),
            ("reports", &["billing"]),
        ],
    );
    let [postgres, api, hen, egg, farm, billing, reports] = names(&scene);
    // The judge keeps the edges that were meant.
    for (name, written) in [(&egg, format!(" {postgres} ,\n{hen},\n")), (&billing, lab.name("postgers"))] {
        let member = scene.member(name);
        member.application = annotated(member.application.take(), DEPENDS_ON, written);
    }
    scene.install();
    wait_ready(&lab, &scene, &api, 1);
    scene.assert_held(1, &[&hen, &egg, &farm, &billing, &reports]);

    assert_says(&wait_stalled(&lab, &scene, "Cycle"), &[&format!("argocd/{hen} → argocd/{egg}")]);
    let gate = lab.get(&scene.gate_path());
    let problems = gate.items("/status/problems");
    let missing = problems.iter().find(|it| it["reason"] == "NoApplication").expect("the name is reported");
    assert_eq!(missing["application"], format!("argocd/{billing}"));
    assert_says(missing.text("/message"), &[&format!("the nearest name is {postgres}")]);

    lab.annotate(&app(&billing), DEPENDS_ON, &postgres);
    wait_ready(&lab, &scene, &reports, 1);
    assert_eq!(scene.judge.changed_to(1), [&*api, &billing, &postgres, &reports]);
    lab.annotate(&app(&egg), DEPENDS_ON, &postgres);
    scene.wait(1);
    scene.judge.assert_in_order();
}
