//! `onFailure: Rollback`.

use serde_json::{Value, json};

use crate::lab::{
    self, APPLICATION, CONFIG_MAP, DEPLOYMENT, JOB, Json, Lab, Pods, Scene, app, application, deployment, member_of,
};
use crate::scene_extras::{pause_parent_at, was_given};
use crate::steering::*;

fn rolling_back<'a, const N: usize>(lab: &'a Lab, name: &str) -> (Scene<'a>, [String; N]) {
    let (mut scene, members) = ladder(lab, name);
    scene.gate["spec"]["onFailure"] = "Rollback".into();
    without_retries(&mut scene);
    (scene, members)
}

/// Requires that no Deployment changes, although every member is told of Git's head.
#[track_caller]
fn assert_nothing_changes(lab: &Lab, scene: &Scene) {
    let changes = || scene.judge.seen().iter().filter(|step| step.is_change()).count();
    let before = scene.judge.steps().iter().filter(|step| step.is_change()).count();
    scene.names().iter().for_each(|name| drop(lab.refresh(name)));
    lab.stays(2, "no Deployment changes", || changes() == before);
}

#[test]
fn a_timed_out_rollout_returns_from_the_top_down_without_hooks_and_holds_until_git_changes() {
    let lab = lab::shared();
    let (scene, [low, middle, broken, top]) = rolling_back(&lab, "gate");
    write_hook(&scene, &low, "PreSync", "migrate");
    let old = Extra::write(&lab, &scene, &low, "old");
    let hooks = lab.record(&JOB.within(&low));
    let scene = scene.installed();

    old.remove(&scene);
    let new = Extra::write(&lab, &scene, &low, "new");
    scene.commit_broken(2, &[&broken]);
    scene.notify_all();
    wait_given(&lab, &scene, &broken, 2);
    assert_eq!([old.is_live(), new.is_live()], [false, true]);
    lab.pods(&middle, Pods::Held);
    set_wave(&lab, &scene, 2, "timeout", "1s");

    let returned = || {
        let changes = scene.judge.seen().into_iter().filter(|step| step.is_change());
        let since = changes.skip_while(|step| step.version == 1).filter(|step| step.version == 1);
        since.map(|step| step.namespace).collect::<Vec<_>>()
    };
    lab.wait("two waves to be returned", || returned().len() >= 2);
    lab.stays(2, "the lowest wave waits for the one above to be Healthy", || returned() == [&*broken, &middle]);
    lab.pods(&middle, Pods::Normal);
    assert_says(&wait_stalled(&lab, &scene, "RolledBack"), &["held until Git changes", &broken, "timeout"]);
    lab.wait_event(&scene.gate_path(), "RollbackStarted", &broken);
    assert_eq!(images(&lab, &scene), ["app:v1"; 4]);
    assert_eq!([old.is_live(), new.is_live()], [true, false]);

    lab.wait_object(&app(&low), "Argo CD to try its own sync and be refused", |app| {
        app.condition("SyncError").text("/message").contains("kubectl wavegate force")
    });
    set_wave(&lab, &scene, 2, "timeout", Value::Null);
    assert_nothing_changes(&lab, &scene);
    assert_eq!(returned(), [&*broken, &middle, &low]);
    assert_eq!(created(&hooks), 2, "one migration for each commit");

    scene.commit(3);
    scene.notify_top();
    scene.wait(3);
    assert_eq!(created(&hooks), 3);
    assert!(!scene.judge.changed_to(2).contains(&top));
    scene.judge.assert_in_order();
}

#[test]
fn under_after_all_waves_a_failed_sync_is_rolled_back_with_nothing_pruned_but_not_once_pruning_has_begun() {
    let lab = lab::shared();
    let (mut scene, [low, top]) = rolling_back(&lab, "gate");
    scene.gate["spec"]["pruneOrder"] = "AfterAllWaves".into();
    let old = Extra::write(&lab, &scene, &low, "old");
    let scene = scene.installed();
    old.set_lingering(true);

    old.remove(&scene);
    let new = Extra::write(&lab, &scene, &low, "new");
    write_hook(&scene, &top, "PostSync", "broken");
    scene.commit(2);
    scene.notify_all();
    assert_says(&wait_stalled(&lab, &scene, "RolledBack"), &[&top, "its sync failed"]);
    assert_eq!(scene.judge.changed_to(2), scene.names());
    assert_eq!(images(&lab, &scene), ["app:v1"; 2]);
    assert_eq!([old.is_live(), new.is_live()], [true, true]);

    write_hook(&scene, &top, "PostSync", "mended");
    scene.commit(3);
    scene.notify_all();
    lab.wait("the fix to roll out and prune", || !old.is_live());
    set_wave(&lab, &scene, 0, "timeout", "1s");
    assert_says(&wait_stalled(&lab, &scene, "TimedOut"), &["not rolled back, as pruning has begun"]);
    assert_eq!(images(&lab, &scene), ["app:v3"; 2]);
    old.set_lingering(false);
    scene.wait(3);
}

#[test]
fn a_first_install_has_nothing_to_return_to_and_says_so() {
    let lab = lab::shared();
    let (mut scene, [_, top]) = rolling_back(&lab, "gate");
    scene.gate["spec"]["waves"][1]["timeout"] = "1s".into();
    lab.pods(&top, Pods::Held);
    scene.install();
    assert_says(&wait_stalled(&lab, &scene, "TimedOut"), &["first install", "nothing to return to"]);
    wait_given(&lab, &scene, &top, 1);
    lab.pods(&top, Pods::Normal);
    scene.wait(1);
    assert!(scene.judge.steps().iter().all(|step| step.what != lab::What::Deleted));
}

#[test]
fn a_rollback_that_fails_is_stalled_and_never_loops() {
    let lab = lab::shared();
    let (scene, [low, top]) = rolling_back(&lab, "gate");
    let write = |fields| _ = scene.repo.write(&format!("{top}/schema.json"), &CONFIG_MAP.object("", "schema", fields));
    write(json!({"data": {"version": "1"}}));
    scene.install();
    scene.wait(1);

    // The API server refuses to take this back.
    write(json!({"data": {"version": "2"}, "immutable": true}));
    write_hook(&scene, &top, "PostSync", "broken");
    let applications = lab.record(&APPLICATION.within("argocd"));
    let operations = |name: &str| {
        let changes = applications.changes().into_iter().filter(|change| change.object.name() == name);
        let mut is_set: Vec<_> = changes.map(|change| change.object["operation"].is_object()).collect();
        is_set.dedup();
        is_set.into_iter().filter(|is_set| *is_set).count()
    };
    scene.commit(2);
    scene.notify_all();
    assert_says(&wait_stalled(&lab, &scene, "RollbackFailed"), &[&top, "immutable", "push a fix"]);
    assert_nothing_changes(&lab, &scene);
    assert_eq!([operations(&low), operations(&top)], [1, 2], "one sync each, and one rollback that goes no lower");
    wait_stalled(&lab, &scene, "RollbackFailed");

    write_hook(&scene, &top, "PostSync", "mended");
    scene.commit(3);
    scene.notify_all();
    scene.wait(3);
}

/// Stops in a rollback's hold. What it returns goes on after a restart.
pub fn a_rollback_stays_held(lab: &Lab) -> impl FnOnce() {
    let (scene, [_, top]) = rolling_back(lab, "hold");
    let scene = scene.installed();
    write_hook(&scene, &top, "PreSync", "broken");
    scene.commit(2);
    scene.notify_all();
    wait_stalled(lab, &scene, "RolledBack");
    move || {
        assert_nothing_changes(lab, &scene);
        assert_eq!(images(lab, &scene), ["app:v1"; 2]);
        wait_stalled(lab, &scene, "RolledBack");
        write_hook(&scene, &top, "PreSync", "mended");
        scene.commit(3);
        scene.notify_all();
        scene.wait(3);
    }
}

/// Stops while a parent that was rolled back syncs the fix. What it returns goes on after a restart.
pub fn a_spec_that_was_put_back_stays_unsynced(lab: &Lab) -> impl FnOnce() {
    let (mut scene, [child]) = rolling_back(lab, "returned");
    scene.gate["spec"] = json!({"onFailure": "Rollback"});
    scene.write_applications();
    scene.commit(1);
    lab.apply(&scene.gate);
    let parent = scene.owner_name();
    lab.apply(&member_of(scene.gate.name(), application(&parent, scene.repo.source("apps"), "argocd")));
    scene.wait(1);

    // The child moves to another folder, where its hook fails.
    let folder = format!("{child}-moved");
    scene.members[0].application["spec"]["source"]["path"] = folder.as_str().into();
    scene.write_applications();
    let commit_moved = |version: u32, hook: &str| {
        scene.repo.write(&format!("{folder}/app.json"), &deployment("app", &format!("app:v{version}"), 0.0));
        write_hook(&scene, &folder, "PostSync", hook);
        scene.repo.commit();
        lab.notify(&parent);
    };
    commit_moved(2, "broken");
    wait_stalled(lab, &scene, "RolledBack");
    assert_eq!(lab.get(&app(&child))["spec"]["source"]["path"], *child);

    // Only the spec that was put back leads to v9.
    scene.write(&child, "app:v9");
    let pause = pause_parent_at(lab, &scene, -1);
    commit_moved(3, "mended");
    lab.wait("the parent's sync to reach its pause", || {
        !lab.get(&DEPLOYMENT.within(&pause)).items("/items").is_empty()
    });
    move || {
        // The gate waits ten seconds for any spec that is on its way.
        lab.stays(15, "the old folder is not deployed", || !was_given(&scene, &child, 9));
        lab.pods(&pause, Pods::Normal);
        scene.wait(3);
        assert!(!was_given(&scene, &child, 9));
    }
}
