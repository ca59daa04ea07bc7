//! What rollback, `soak`, `timeout`, `skip`, `maxParallel` and `AfterAllWaves` mean on a graph. `independence.rs` has
//! `approval`.

use serde_json::json;

use crate::lab::{self, Json, Pods, What};
use crate::scene_extras::names;
use crate::steering::*;

#[test]
fn a_rollback_leaves_the_other_branch_alone_and_keeps_a_dependency_that_a_later_rollout_built_on() {
    let lab = lab::shared();
    let mut scene =
        lab.graph_scene("gate", &[("db", &[]), ("web", &["db"]), ("cache", &[]), ("worker", &["db", "cache"])]);
    let [db, web, cache, worker] = names(&scene);
    scene.gate["spec"]["onFailure"] = "Rollback".into();
    without_retries(&mut scene);
    let scene = scene.installed();

    write_hook(&scene, &worker, "PostSync", "broken");
    scene.commit_only(2, &[&web, &cache, &worker]);
    scene.notify_all();
    assert_says(&wait_stalled(&lab, &scene, "RolledBack"), &[&worker]);
    wait_given(&lab, &scene, &web, 2);
    assert_eq!(images(&lab, &scene), ["app:v1", "app:v2", "app:v1", "app:v1"]);
    let changes = scene.judge.steps().into_iter().filter(|step| step.is_change()).skip(scene.members.len());
    let returned: Vec<_> = changes.filter(|step| step.version == 1).map(|step| step.namespace).collect();
    assert_eq!(returned, [&*worker, &cache]);

    // The hook runs, and fails, only once the worker's pod is let go.
    lab.pods(&worker, Pods::Held);
    scene.commit_only(3, &[&db, &cache, &worker]);
    scene.notify_all();
    wait_given(&lab, &scene, &worker, 3);
    scene.commit_only(4, &[&web]);
    lab.notify(&web);
    wait_ready(&lab, &scene, &web, 4);
    lab.pods(&worker, Pods::Normal);
    wait_stalled(&lab, &scene, "RolledBack");
    assert_eq!(images(&lab, &scene), ["app:v3", "app:v4", "app:v1", "app:v1"]);
    scene.wait_blocked(&format!("argocd/{db}"));
    scene.judge.assert_in_order();
}

#[test]
fn along_an_edge_soak_timeout_and_skip_count_for_the_one_application() {
    let lab = lab::shared();
    let mut scene = lab.graph_scene(
        "gate",
        &[
            ("db-a", &[]),
            ("db-b", &[]),
            ("db-c", &[]),
            ("api-a", &["db-a"]),
            ("api-b", &["db-b"]),
            ("api-c", &["db-c"]),
        ],
    );
    let [db_a, db_b, db_c, api_a, api_b, api_c] = names(&scene);
    scene.gate["spec"]["waves"] = json!([
        {"name": "db", "namespaces": [db_a, db_b, db_c], "soak": "3s"},
        {"name": "api", "namespaces": [api_a, api_b, api_c], "after": []},
    ]);
    [&db_b, &db_c].iter().for_each(|name| lab.pods(name, Pods::Held));
    scene.install();

    wait_ready(&lab, &scene, &api_a, 1);
    let steps = scene.judge.steps();
    let ready = steps.iter().find(|step| step.namespace == db_a && step.what == What::Ready).expect("it turned ready");
    let next = steps.iter().find(|step| step.namespace == api_a).expect("it changed");
    let soaked = next.at.saturating_duration_since(ready.at);
    assert!(soaked.as_secs() >= 3, "{api_a} went on after only {soaked:?}");

    set_wave(&lab, &scene, 0, "timeout", "1s");
    wait_stalled(&lab, &scene, "TimedOut");
    let gate = wait_gate(&lab, &scene, "only the two that are not ready to block their wave", |gate| {
        let mut blockers: Vec<_> = gate.wave("db").items("/blockers").iter().map(|it| it.text("/namespace")).collect();
        blockers.sort_unstable();
        blockers == [&db_b, &db_c]
    });
    scene.judge.assert_in_order();

    let token = gate.text("/status/rollout/token");
    request(&lab, &scene, "skip", &format!("app:argocd/{db_b}@{token} by release-manager"));
    wait_ready(&lab, &scene, &api_b, 1);
    scene.assert_held(1, &[&api_c]);
    [&db_b, &db_c].iter().for_each(|name| lab.pods(name, Pods::Normal));
    scene.wait(1);
    let early: Vec<_> = scene.judge.out_of_order().into_iter().map(|step| step.namespace).collect();
    assert_eq!(early, [api_b]);
}

#[test]
fn max_parallel_counts_across_branches_and_a_late_prune_waits_for_every_branch() {
    let lab = lab::shared();
    // By name the API comes first, and must not sit on the slot that its database needs.
    let mut scene = lab.graph_scene("gate", &[("api", &["db"]), ("db", &[]), ("web", &[])]);
    let [_, db, web] = names(&scene);
    scene.gate["spec"] = json!({"defaults": {"maxParallel": 1}, "pruneOrder": "AfterAllWaves"});
    let old = Extra::write(&lab, &scene, &db, "old");
    scene.create();
    scene.names().iter().for_each(|name| drop(lab.refresh(name)));
    lab.apply(&scene.gate);
    scene.wait(1);
    scene.judge.assert_in_order();
    assert_eq!(most_in_flight(&scene, 0, 1), 1);

    // No edge leads to the successor, and it is not told of the commit.
    old.remove(&scene);
    lab.pods(&web, Pods::Held);
    scene.commit_only(2, &[&web]);
    lab.notify(&db);
    lab.wait("the successor to start", || !old.is_live() || scene.judge.changed_to(2) == [&*web]);
    lab.stays(2, "the leftover outlasts the other branch's change", || old.is_live());
    lab.pods(&web, Pods::Normal);
    lab.wait("the leftover to be pruned", || !old.is_live());
    scene.wait(2);
}
