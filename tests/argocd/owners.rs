//! Changes that reach the Applications through their parent or ApplicationSet, the upper ones first.

use serde_json::{Value, json};

use crate::lab::{self, APPLICATION_SET, Json, Lab, Owner, Pods, Scene, app, application, member_of};
use crate::scene_extras::{argocd_is_at_least, in_sync_wave, names, pause_parent_at, wait_reason};

/// Commits a version, and writes the specs of these members with that commit as their revision, for the next commit.
fn bump(scene: &mut Scene, version: u32, pinned: &[&str]) {
    let revision = scene.commit(version);
    for member in scene.members.iter_mut().filter(|member| pinned.contains(&member.name.as_str())) {
        member.application["spec"]["source"]["targetRevision"] = revision.as_str().into();
    }
    scene.write_applications();
}

/// Rolls out version 1 under a parent, with these members pinned to a commit.
fn install_pinned(lab: &Lab, scene: &mut Scene, pinned: &[&str]) {
    scene.owner = Owner::Parent;
    bump(scene, 1, pinned);
    scene.install();
    scene.wait(1);
    lab.wait_object(&app(&scene.owner_name()), "the parent's sync to end", |parent| parent["operation"].is_null());
}

fn pinned_revision(application: &Value) -> &str {
    application.text("/spec/source/targetRevision")
}

/// One commit bumps all three specs, and the parent stops between the upper two and the lowest.
fn upper_specs_land_first(lab: &Lab, scene: &mut Scene, version: u32) {
    let [low, middle, top] = names(scene);
    for (member, sync_wave) in scene.members.iter_mut().zip([2, 0, 0]) {
        member.application = in_sync_wave(member.application.take(), sync_wave);
    }
    bump(scene, version, &[&low, &middle, &top]);
    let pause = pause_parent_at(lab, scene, 1);
    scene.repo.commit();
    lab.notify(&scene.owner_name());

    let revision = pinned_revision(&scene.members[0].application);
    for upper in [&middle, &top] {
        lab.wait_object(&app(upper), "the upper spec to land", |app| pinned_revision(app) == revision);
    }
    scene.assert_held(version, &[&middle, &top]);
    assert_ne!(pinned_revision(&lab.get(&app(&low))), revision, "the lowest spec has yet to land");
    wait_reason(lab, scene, "AwaitingOwner", &[&low, &format!("the parent argocd/{}", scene.owner_name())]);
    let chain = lab.wavegate(&["why", &top, "-n", "argocd"]).ok();
    assert!(chain.contains(&format!("└─ Application argocd/{}", scene.owner_name())), "{chain}");

    lab.pods(&pause, Pods::Normal);
    scene.wait(version);
    scene.judge.assert_in_order();
}

#[test]
fn upper_specs_that_a_parent_delivers_first_wait_for_the_lower_ones() {
    let lab = lab::shared();
    let mut scene = lab.scene(3, 1);
    let [low, middle, top] = names(&scene);
    install_pinned(&lab, &mut scene, &[&low, &middle]);

    // The top wave follows the branch, so it can hear of a commit that the parent has not heard of.
    bump(&mut scene, 2, &[&low, &middle]);
    scene.repo.commit();
    lab.notify(&top);
    scene.wait(2);
    scene.judge.assert_in_order();

    upper_specs_land_first(&lab, &mut scene, 3);
}

#[test]
fn a_spec_that_the_parent_replaces_before_the_lower_wave_has_had_it_goes_no_higher() {
    let lab = lab::shared();
    let mut scene = lab.scene(2, 1);
    let [low, top] = names(&scene);
    scene.members[0].application = in_sync_wave(scene.members[0].application.take(), 2);
    install_pinned(&lab, &mut scene, &[&low, &top]);

    bump(&mut scene, 2, &[&low, &top]);
    let pause = pause_parent_at(&lab, &scene, 1);
    scene.repo.commit();
    lab.notify(&scene.owner_name());
    wait_reason(&lab, &scene, "AwaitingOwner", &[&low, "deliver"]);

    bump(&mut scene, 3, &[&low, &top]);
    scene.repo.commit();
    lab.refresh(&scene.owner_name());
    lab.pods(&pause, Pods::Normal);
    scene.wait(3);
    let had_it = scene.judge.changed_to(2);
    assert!(had_it.contains(&low) || had_it.is_empty(), "v2 went past the lower wave, to {had_it:?}");
    scene.judge.assert_in_order();
}

/// The other tests have this version's default way of tracking.
#[test]
fn a_parent_that_awaits_its_childrens_health_does_not_deadlock_under_the_other_tracking_method() {
    let lab = lab::exclusive();
    let by_label = argocd_is_at_least(3, 0);
    lab.configure_argocd(json!({
        "application.resourceTrackingMethod": if by_label { "label" } else { "annotation" },
        "resource.customizations.health.argoproj.io_Application":
            r#"return {status = ((obj.status or {}).health or {}).status or "Progressing"}"#,
    }));
    let mut scene = lab.scene(3, 1);
    let [low, middle, top] = names(&scene);
    let applications = lab.record(&lab::APPLICATION.within("argocd"));
    install_pinned(&lab, &mut scene, &[&low, &middle, &top]);

    let first = |name: &str, health: &str| {
        let is_it = |app: &Value| app.name() == name && app.text("/status/health/status") == health;
        applications.changes().iter().position(|change| is_it(&change.object)).expect("it was seen so")
    };
    assert!(first(&low, "Healthy") < first(&middle, ""), "the parent created a child only after a Healthy one");
    let child = lab.get(&app(&low));
    assert_eq!(child["metadata"]["labels"]["app.kubernetes.io/instance"].is_string(), by_label, "{child}");
    assert_eq!(child["metadata"]["annotations"]["argocd.argoproj.io/tracking-id"].is_string(), !by_label, "{child}");

    bump(&mut scene, 2, &[&low, &middle, &top]);
    scene.repo.commit();
    lab.notify(&scene.owner_name());
    scene.wait(2);
    lab.wait_object(&app(&scene.owner_name()), "the parent's sync to end", |parent| parent["operation"].is_null());

    upper_specs_land_first(&lab, &mut scene, 3);
}

#[test]
fn of_one_application_set_per_wave_only_the_top_one_needs_to_hear_of_the_commit() {
    let lab = lab::shared();
    let scene = lab.scene(3, 1);
    let bump_all = |version| {
        let revision = scene.commit(version);
        for name in scene.names() {
            scene.repo.write(&format!("sets/{name}.json"), &json!({"revision": revision}));
        }
        scene.repo.commit();
    };
    bump_all(1);
    lab.apply(&scene.gate);
    for member in &scene.members {
        // Argo CD caches a branch's head by URL. Under another spelling, the lower sets cannot overhear the top one.
        let url = if member.wave == 2 { scene.repo.url.clone() } else { format!("{}/.git", scene.repo.url) };
        let files = json!([{"path": format!("sets/{}.json", member.name)}]);
        let mut template = json!({"metadata": member.application["metadata"], "spec": member.application["spec"]});
        template["spec"]["source"]["targetRevision"] = "{{revision}}".into();
        let generator = json!({"git": {"repoURL": url, "revision": "main", "files": files}});
        let spec = json!({"generators": [generator], "template": template});
        lab.apply(&APPLICATION_SET.object("argocd", &member.name, json!({"spec": spec})));
    }
    scene.wait(1);

    for version in [2, 3] {
        bump_all(version);
        let top_set = APPLICATION_SET.at("argocd", scene.wave(2)[0]);
        lab.annotate(&top_set, "argocd.argoproj.io/application-set-refresh", "true");
        lab.wait("the top wave to be ready", || scene.judge.is_ready(scene.wave(2)[0], version));
        scene.judge.assert_in_order();
        scene.wait(version);
    }
}

/// The parent has the upper member in sync-wave 1, and the lower ones in `lower_number`.
fn upper_change_waits_for_a_new_lower_application(lower_number: i64) {
    let lab = lab::shared();
    let mut scene = lab.scene(2, 1);
    // With a glob, the gate itself gives no hint that an Application is missing.
    scene.gate["spec"]["waves"][0]["namespaces"] = json!([lab.name("w0-*")]);
    let [_, top] = names(&scene);
    scene.members[0].application = in_sync_wave(scene.members[0].application.take(), lower_number);
    install_pinned(&lab, &mut scene, &[]);

    let added = scene.add("w0-new", 0);
    scene.members[2].application = in_sync_wave(scene.members[2].application.take(), lower_number);
    scene.write_applications();
    let pause = pause_parent_at(&lab, &scene, -1);
    scene.commit_only(2, &[&added, &top]);
    lab.notify(&top);
    scene.assert_held(2, &[&top]);
    wait_reason(&lab, &scene, "AwaitingOwner", &[&scene.owner_name(), "has yet to create an Application"]);
    assert!(lab.find(&app(&added)).is_none());

    lab.pods(&pause, Pods::Normal);
    scene.wait(2);
    scene.judge.assert_in_order();
}

#[test]
fn an_upper_change_waits_for_the_lower_application_that_its_commit_adds() {
    upper_change_waits_for_a_new_lower_application(0);
}

#[test]
fn it_waits_for_the_new_application_too_where_the_parent_numbers_lower_waves_later() {
    upper_change_waits_for_a_new_lower_application(2);
}

/// Each Application with its parent and its sync-wave. Sorted by that number alone, the leaves would run otherwise.
const TREE: [(&str, &str, i64); 9] = [
    ("root", "root", 0),
    ("infra", "root", 10),
    ("platform", "root", 20),
    ("cache", "platform", 40),
    ("services", "platform", 50),
    ("team", "services", 0),
    ("db", "team", -1),
    ("api", "team", 1),
    ("edge", "root", 30),
];
const LEAVES: [&str; 5] = ["infra", "cache", "db", "api", "edge"];

/// Commits a version with the whole tree, in which every leaf but `edge` is pinned. Returns the root.
fn commit_tree(lab: &Lab, scene: &Scene, version: u32, parents_are_members: bool) -> Value {
    let revision = scene.commit(version);
    let [root, ..] = TREE.map(|(short, parent, sync_wave)| {
        let (name, is_leaf) = (lab.name(short), LEAVES.contains(&short));
        let mut node = application(&name, scene.repo.source(&name), if is_leaf { &name } else { "argocd" });
        if is_leaf && short != "edge" {
            node["spec"]["source"]["targetRevision"] = revision.as_str().into();
        }
        if is_leaf || parents_are_members {
            node = member_of(scene.gate.name(), node);
        }
        let node = in_sync_wave(node, sync_wave);
        scene.repo.write(&format!("{}/{name}.json", lab.name(parent)), &node);
        node
    });
    scene.repo.commit();
    root
}

fn nested_parents_keep_the_order(parents_are_members: bool, waves: &[&str]) {
    let lab = lab::shared();
    let mut scene = lab.scene(0, 0);
    scene.gate["spec"] = json!({});
    for (wave, leaf) in LEAVES.iter().enumerate() {
        scene.add(leaf, wave);
    }
    lab.apply(&commit_tree(&lab, &scene, 1, parents_are_members));
    if !parents_are_members {
        // A gate cannot know that an Application which is no member is about to create members.
        lab.wait("every leaf to exist", || scene.names().iter().all(|leaf| lab.find(&app(leaf)).is_some()));
    }
    lab.apply(&scene.gate);
    scene.wait(1);
    scene.judge.assert_in_order();

    commit_tree(&lab, &scene, 2, parents_are_members);
    scene.notify_top();
    lab.wait("the top wave to be ready", || scene.judge.is_ready(&lab.name("edge"), 2));
    scene.judge.assert_in_order();
    let gate = scene.wait(2);
    assert_eq!(gate.items("/status/waves").iter().map(|wave| wave.text("/name")).collect::<Vec<_>>(), waves);
}

#[test]
fn parents_nested_four_deep_under_a_self_managing_root_number_their_waves_anew() {
    nested_parents_keep_the_order(false, &["10", "20/40", "20/50/0/-1", "20/50/0/1", "30"]);
}

#[test]
fn nested_parents_that_are_members_sync_before_their_descendants() {
    let waves = ["root", "10", "20", "20/40", "20/50", "20/50/0", "20/50/0/-1", "20/50/0/1", "30"];
    nested_parents_keep_the_order(true, &waves);
}
