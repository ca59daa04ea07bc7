//! One Application takes the place of another, whose deletion waits for that.

use serde_json::{Value, json};

use crate::lab::{self, APPLICATION_SET, DEPLOYMENT, Json, Lab, Owner, Repo, app};
use crate::migration::{Migration, copy, read};
use crate::steering::*;
use crate::teardown::*;

fn commit(lab: &Lab, repo: &Repo, state: &str) {
    ["apps", "services", "edge"].iter().for_each(|folder| copy(lab, repo, &format!("replacement/{state}"), folder));
    repo.commit();
}

fn manifest(lab: &Lab, repo: &Repo, file: &str) -> Value {
    let mut application: Value = serde_saphyr::from_str(&read(lab, &format!("replacement/{file}"))).unwrap();
    application["spec"]["source"]["repoURL"] = repo.url.as_str().into();
    application
}

fn assert_replaces(lab: &Lab, repo: &Repo, migration: &Migration, tell: impl FnOnce()) {
    lab.wait_condition(&migration.gate, "Ready", "True", "");
    migration.assert_moves_with_no_gap(PAST_THE_QUIET, || {
        commit(lab, repo, "after");
        tell();
    });
}

#[test]
fn through_a_parent_no_deletion_leaves_a_gap_behind_the_route() {
    let lab = lab::shared();
    let (repo, migration) = (lab.repo(), Migration::begin(&lab, "replacement"));
    commit(&lab, &repo, "before");
    lab.apply(&manifest(&lab, &repo, "root.yaml"));
    assert_replaces(&lab, &repo, &migration, || lab.notify(&lab.name("store")));
}

#[test]
fn through_an_application_set_no_deletion_leaves_a_gap_behind_the_route() {
    let lab = lab::shared();
    let (repo, migration) = (lab.repo(), Migration::begin(&lab, "replacement"));
    commit(&lab, &repo, "before");
    let text =
        manifest(&lab, &repo, "before/apps/shop.yaml").to_string().replace(&lab.name("shop"), "{{path.basename}}");
    let shop: Value = serde_json::from_str(&text).unwrap();
    let spec = json!({
        "generators": [{"git": {"repoURL": repo.url, "revision": "main", "directories": [{"path": "services/*"}]}}],
        "template": {"metadata": shop["metadata"], "spec": shop["spec"]},
    });
    let set = lab.apply(&APPLICATION_SET.object("argocd", &lab.name("services"), json!({"spec": spec})));
    lab.apply(&manifest(&lab, &repo, "before/apps/edge.yaml"));
    assert_replaces(&lab, &repo, &migration, || {
        _ = lab.annotate(&set, "argocd.argoproj.io/application-set-refresh", "true")
    });
}

#[test]
fn after_a_rename_no_deletion_touches_the_objects() {
    let lab = lab::shared();
    let (mut scene, [low, top]) = ladder(&lab, "gate");
    in_reverse(&mut scene);
    scene.owner = Owner::Parent;
    let (scene, teardown) = (scene.installed(), Teardown::watch(&lab));
    let_parent_prune(&lab, &scene);
    // The new one cannot take the objects over while the wave below is not ready.
    lab.pods(&low, lab::Pods::Held);
    let mut renamed = scene.members[1].application.clone();
    renamed["metadata"]["name"] = format!("{top}-renamed").into();
    scene.repo.write(&format!("apps/{top}.json"), &renamed);
    scene.write(&low, "app:v2");
    scene.repo.commit();
    lab.notify(&scene.owner_name());
    wait_gate(&lab, &scene, "the deletion to wait for its heir", |gate| {
        gate["status"]["deletions"][0].text("/message").contains("-renamed lists one of its resources")
    });
    let uid = lab.get(&DEPLOYMENT.at(&top, "app"))["metadata"]["uid"].take();

    lab.pods(&low, lab::Pods::Normal);
    lab.wait("the old Application to go", || lab.find(&app(&top)).is_none());
    scene.wait_condition("Ready", "True", "");
    teardown.assert_untouched(1, &[&top]);
    assert_eq!(lab.get(&DEPLOYMENT.at(&top, "app"))["metadata"]["uid"], uid);
}
