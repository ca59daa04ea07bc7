//! Leader election, in the middle of rollouts.

use std::time::{Duration, Instant};

use crate::lab::{self, Controller, Json, LEASE, Lab, Pods, SYSTEM, Scene};
use crate::scene_extras::{names, wait_given, wait_shown};

fn holder(lab: &Lab) -> String {
    lab.get(&LEASE.at(SYSTEM, "wavegate")).text("/spec/holderIdentity").into()
}

fn leads(controller: &Controller) -> bool {
    controller.get("/metrics").1.lines().any(|line| line == "wavegate_leader 1")
}

/// Starts a rollout, and keeps it at its lowest wave until that one's pods are let go.
fn begin_rollout(lab: &Lab, scene: &Scene, version: u32) {
    let low = scene.wave(0)[0];
    lab.pods(low, Pods::Held);
    scene.commit(version);
    scene.notify_top();
    wait_given(lab, scene, low, version);
}

#[test]
fn a_standby_takes_over_a_rollout_within_2_seconds_of_a_clean_stop_and_20_of_a_kill() {
    let lab = lab::exclusive();
    let scene = lab.scene(2, 1).installed();
    let [low, top] = names(&scene);
    let terminate: fn(&Controller) = |leader| leader.signal(rustix::process::Signal::TERM);
    let kill: fn(&Controller) = |leader| leader.kill();

    for (version, identity, stop, limit) in [(2, "second", terminate, 2), (4, "third", kill, 20)] {
        let leader = lab.controller();
        let standby = lab.start_controller(identity);
        begin_rollout(&lab, &scene, version);
        assert_eq!([leads(&leader), leads(&standby)], [true, false]);
        // The pins die with the leader, and its successor finds a newer commit at the top alone.
        scene.commit(version + 1);
        lab.refresh(&top);

        let stopped = Instant::now();
        stop(&leader);
        lab.pods(&low, Pods::Normal);
        lab.wait("the standby to take the Lease", || holder(&lab) == identity);
        assert!(stopped.elapsed() < Duration::from_secs(limit), "{identity} took {:?}", stopped.elapsed());
        wait_given(&lab, &scene, &top, version + 1);
        scene.judge.assert_in_order();
        scene.wait(version + 1);
    }
}

#[test]
fn a_leader_that_was_frozen_past_its_lease_starts_no_sync_when_it_wakes() {
    let lab = lab::exclusive();
    let scene = lab.scene(2, 1).installed();
    let [low, top] = names(&scene);
    let (frozen, standby) = (lab.controller(), lab.start_controller("standby"));
    begin_rollout(&lab, &scene, 2);
    frozen.freeze();
    lab.wait("the standby to take the Lease", || holder(&lab) == "standby");

    // With the new leader frozen in turn, the top wave's sync is due and only the old one could start it.
    standby.freeze();
    lab.pods(&low, Pods::Normal);
    lab.wait("the lower wave to be ready", || scene.judge.is_ready(&low, 2));
    wait_shown(&lab, &low, "Synced", "Healthy");
    let writes = || {
        let requests = lab.controller_requests().into_iter();
        requests.filter(|request| request.is_write() && request.resource != "leases").count()
    };
    let before = writes();
    frozen.thaw();
    lab.wait("it to notice", || frozen.log().contains("lost the Lease"));
    scene.assert_held(2, &[&top]);
    assert_eq!(writes(), before, "it wrote nothing at all");
    assert!(!leads(&frozen) && holder(&lab) == "standby");

    standby.thaw();
    scene.wait(2);
    scene.judge.assert_in_order();
}
