//! Whatever breaks in the middle of a rollout, nothing runs out of order and the rollout ends.

use std::time::Duration;
use std::{env, thread};

use serde_json::json;

use crate::faulty_proxy::{FaultyProxy, Traffic};
use crate::lab::{self, APPLICATION, Component, Json, Lab, Owner, Pods, Scene, app};
use crate::scene_extras::{hook, names, our_operations, retries, wait_given, wait_reason, wait_shown};

/// Set `WAVEGATE_LAB_SEED` to try other moments and faults.
fn seed() -> u64 {
    let seed = env::var("WAVEGATE_LAB_SEED").map_or(1, |seed| seed.parse().expect("WAVEGATE_LAB_SEED is a number"));
    println!("WAVEGATE_LAB_SEED={seed}");
    seed
}

fn installed_under_a_parent(lab: &Lab) -> Scene<'_> {
    let mut scene = lab.scene(3, 1);
    scene.owner = Owner::Parent;
    scene.installed()
}

/// The lowest wave gets the version through its spec, so that the rollout needs the parent too.
fn commit_and_tell_the_top(scene: &mut Scene, version: u32) {
    scene.members[0].application["spec"]["source"]["targetRevision"] = scene.commit(version).into();
    scene.write_applications();
    scene.repo.commit();
    scene.notify_top();
}

#[track_caller]
fn assert_ends_in_order(lab: &Lab, scene: &Scene, version: u32) {
    wait_given(lab, scene, scene.wave(2)[0], version);
    scene.judge.assert_in_order();
    scene.wait(version);
}

#[test]
fn rollouts_end_in_order_when_the_controller_is_killed_at_seeded_moments() {
    let lab = lab::exclusive();
    let mut random = fastrand::Rng::with_seed(seed());
    let mut scene = installed_under_a_parent(&lab);
    let applications = lab.record(&APPLICATION.within("argocd"));
    for version in 2..=4 {
        commit_and_tell_the_top(&mut scene, version);
        // The first kill falls among the refreshes, the others among the syncs.
        for longest in [300, 1500, 1500, 1500] {
            thread::sleep(Duration::from_millis(random.u64(..longest)));
            lab.controller().kill();
            lab.start_controller("main");
        }
        assert_ends_in_order(&lab, &scene, version);
    }
    let syncs = names(&scene).map(|name| our_operations(&applications, &name).len());
    assert_eq!(syncs, [3; 3], "no successor repeats a sync");
}

#[test]
fn a_failed_sync_still_holds_after_a_restart_and_in_a_recreated_gate() {
    let lab = lab::exclusive();
    let mut scene = lab.scene(2, 1);
    scene.members[0].application["spec"]["syncPolicy"]["retry"] = retries(0);
    let scene = scene.installed();
    let [low, top] = names(&scene);
    let applications = lab.record(&APPLICATION.within("argocd"));

    // The hook fails while no controller is there to see it.
    lab.pods(&low, Pods::Held);
    scene.repo.write(&format!("{low}/hook.json"), &hook("PostSync", "broken"));
    scene.commit(2);
    scene.notify_top();
    wait_given(&lab, &scene, &low, 2);
    lab.controller().kill();
    lab.pods(&low, Pods::Normal);
    assert_eq!(wait_shown(&lab, &low, "Synced", "Healthy").text("/status/operationState/phase"), "Failed");
    lab.start_controller("main");
    scene.assert_held(2, &[&top]);
    wait_reason(&lab, &scene, "SyncFailed", &[&low]);

    lab.delete(&scene.gate_path());
    lab.apply(&scene.gate);
    scene.assert_held(2, &[&top]);
    wait_reason(&lab, &scene, "SyncFailed", &[&low]);
    assert_eq!(our_operations(&applications, &low).len(), 1);
}

#[test]
fn rollouts_end_in_order_when_argo_cds_controller_and_the_api_server_restart() {
    let lab = lab::exclusive();
    let mut scene = installed_under_a_parent(&lab);
    let [_, middle, _] = names(&scene);
    for (version, component) in [(2, Component::ApplicationController), (4, Component::ApiServer)] {
        commit_and_tell_the_top(&mut scene, version);
        lab.wait_object(&app(&middle), "the middle wave's sync", |app| {
            app["operation"].is_object() || scene.judge.is_ready(&middle, version)
        });
        commit_and_tell_the_top(&mut scene, version + 1);
        lab.restart(component);
        assert_ends_in_order(&lab, &scene, version + 1);
    }
    assert!(lab.controller().ended().is_none(), "the controller outlasted both");
}

#[test]
fn rollouts_end_in_order_when_watches_expire_and_writes_meet_409_429_500_and_lost_replies() {
    let lab = lab::exclusive();
    let mut scene = installed_under_a_parent(&lab);
    let applications = lab.record(&APPLICATION.within("argocd"));
    let faulty = FaultyProxy::start(&lab, seed());
    lab.controller().kill();
    let controller = faulty.proxy.start_controller(&lab);
    faulty.begin_faults();

    let mut rollouts = 0;
    let traffic = [Traffic::Sync, Traffic::Refresh, Traffic::OtherWrite, Traffic::Read, Traffic::Watch];
    while rollouts < 3 || !traffic.iter().all(|traffic| faulty.has_dealt_every_fault_to(*traffic)) {
        rollouts += 1;
        assert!(rollouts < 10, "the proxy does not see some sort of request");
        commit_and_tell_the_top(&mut scene, rollouts + 1);
        assert_ends_in_order(&lab, &scene, rollouts + 1);
    }
    let syncs = names(&scene).map(|name| our_operations(&applications, &name).len() as u32);
    assert_eq!(syncs, [rollouts; 3], "a lost reply does not make a second sync");
    assert!(controller.ended().is_none());
}

#[test]
fn a_rollout_ends_in_order_when_its_gate_is_edited_deleted_and_recreated() {
    let lab = lab::shared();
    let mut scene = lab.scene(3, 1).installed();
    let [low, middle, top] = names(&scene);
    let begin = |scene: &Scene, version: u32| {
        lab.pods(&low, Pods::Held);
        scene.commit(version);
        scene.notify_top();
        wait_given(&lab, scene, &low, version);
    };

    // The upper two waves change places and names, after one of them has heard of a newer commit.
    begin(&scene, 2);
    scene.commit(3);
    lab.refresh(&middle);
    scene.gate["spec"]["waves"][1] = json!({"name": "second", "applications": [top]});
    scene.gate["spec"]["waves"][2] = json!({"name": "third", "applications": [middle]});
    scene.judge.add(&top, 1);
    scene.judge.add(&middle, 2);
    lab.apply(&scene.gate);
    scene.wait_blocked(&low);
    lab.pods(&low, Pods::Normal);
    wait_given(&lab, &scene, &middle, 3);
    scene.judge.assert_in_order();
    scene.wait(3);

    // Without its gate a member is held. The new gate finds a commit that only the highest wave has heard of.
    begin(&scene, 4);
    lab.delete(&scene.gate_path());
    lab.pods(&low, Pods::Normal);
    lab.wait("the lowest wave to be ready", || scene.judge.is_ready(&low, 4));
    scene.assert_held(4, &[&middle, &top]);
    scene.commit(5);
    lab.refresh(&middle);
    lab.apply(&scene.gate);
    wait_given(&lab, &scene, &middle, 5);
    scene.judge.assert_in_order();
    scene.wait(5);
    let log = lab.controller().log();
    let is_about_a_gone_gate =
        |line: &&str| line.contains("a reconcile failed") && line.contains("wavegates.wavegate.io");
    assert_eq!(log.lines().filter(is_about_a_gone_gate).find(|line| line.contains("(404)")), None);
}
