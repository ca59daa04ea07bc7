//! A branch that is stuck holds only what depends on it.

use std::time::Instant;

use serde_json::json;

use crate::lab::{self, Json, Lab, Scene};
use crate::scene_extras::names;
use crate::steering::*;

const DEADLINE: u64 = 20;

/// Tells every member of the last commit, and requires that these are ready at `version` in time.
#[track_caller]
fn assert_taken_in_time(lab: &Lab, scene: &Scene, version: u32, members: [&str; 2]) {
    let began = Instant::now();
    scene.notify_all();
    lab.wait_within(DEADLINE, &format!("{members:?} to be ready at v{version}"), || {
        members.iter().all(|member| scene.judge.is_ready(member, version))
    });
    println!("{members:?} took v{version} in {:.1?}", began.elapsed());
}

fn beside_a_broken_branch(lab: &Lab) {
    let members: [(_, &[_]); 4] = [("db", &[]), ("web", &["db"]), ("cache", &["db"]), ("worker", &["cache"])];
    let scene = lab.graph_scene("broken", &members).installed();
    let [db, web, cache, worker] = names(&scene);

    scene.commit_broken(2, &[&cache]);
    assert_taken_in_time(lab, &scene, 2, [&db, &web]);
    scene.judge.assert_in_order();
    wait_given(lab, &scene, &cache, 2);
    scene.commit_only(3, &[&db, &web]);
    assert_taken_in_time(lab, &scene, 3, [&db, &web]);
    // Each failed fix restarts the broken branch, which must not cost the other more each time.
    for version in 4..=6 {
        scene.commit_broken(version, &[&cache]);
        assert_taken_in_time(lab, &scene, version, [&db, &web]);
    }

    wait_gate(lab, &scene, "the worker to be shown waiting for the cache", |gate| {
        let mut blockers = gate.items("/status/waves/0/blockers").iter();
        blockers
            .any(|it| it["application"] == format!("argocd/{worker}") && it["waitsFor"] == format!("argocd/{cache}"))
    });
    assert_eq!(images(lab, &scene)[3], "app:v1");
    scene.judge.assert_in_order();
}

fn beside_a_branch_that_awaits_approval(lab: &Lab) {
    let mut scene =
        lab.graph_scene("approval", &[("base", &[]), ("ledger", &[]), ("checkout", &["ledger"]), ("search", &[])]);
    let [base, ledger, checkout, search] = names(&scene);
    scene.gate["spec"]["waves"] = json!([
        {"name": "base", "namespaces": [base]},
        {"name": "payments", "namespaces": [ledger, checkout]},
        {"name": "search", "namespaces": [search], "after": ["base"]},
    ]);
    [&ledger, &search].iter().for_each(|name| scene.judge.depends(name, &[&base]));
    let scene = scene.installed();
    set_wave(lab, &scene, 1, "approval", "Manual");

    for version in [2, 3] {
        scene.commit(version);
        assert_taken_in_time(lab, &scene, version, [&base, &search]);
    }
    let token = wait_token(lab, &scene, "payments", &scene.repo.head());
    assert_eq!(images(lab, &scene), ["app:v3", "app:v1", "app:v1", "app:v3"]);
    // One approval covers the wave, and the edge within it still holds.
    approve(lab, &scene, "payments", &token);
    scene.wait(3);
    assert_eq!(scene.judge.changed_to(2), [base, search]);
    scene.judge.assert_in_order();
}

/// The deadlines mean something only in a lab that no other test loads.
#[test]
fn beside_a_broken_or_unapproved_branch_the_other_and_what_they_share_take_each_commit_in_time() {
    let lab = lab::exclusive();
    // The first mostly waits out the gate's patience, which leaves room for the second.
    std::thread::scope(|threads| {
        threads.spawn(|| beside_a_broken_branch(&lab));
        beside_a_branch_that_awaits_approval(&lab);
    });
}
