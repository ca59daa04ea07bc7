//! `maxFailures`.

use super::*;
use crate::engine::simulation::{ByHand, operate};

/// Three members below one.
fn tolerant(spec: Value, mut wave: Value) -> Scenario {
    wave["maxFailures"] = json!(1);
    Scenario::of(&[0, 0, 0, 1], spec, &[wave])
}

#[test]
fn a_cluster_that_is_cut_off_holds_nothing_and_catches_up_by_itself() {
    for is_cached in [true, false] {
        let mut world = World::calm(tolerant(json!({}), json!({"maxParallel": 1})));
        world.cut_off(0, 1200 * SECOND, is_cached);
        for commit in 1..4 {
            world.push(&[0, 1, 2, 3]);
            world.run_for(20 * SECOND);
            assert_eq!(world.versions(), [0, commit, commit, commit], "{}", world.story());
        }
        world.restart();
        world.run_for(1000 * SECOND);
        let (reason, message) = world.ready();
        assert!(reason == "FailuresTolerated" && message.ends_with("argocd/app0"), "{}", world.story());
        assert_eq!((world.status().tolerated.len(), world.status().waves[0].tolerated), (1, Some(1)));
        assert!(world.started(Purpose::Sync).len() < 30, "tries back off");
        world.run_for(330 * SECOND);
        assert_eq!((world.ready().0, world.versions()), ("AllWavesHealthy", vec![3; 4]), "{}", world.story());
    }
}

#[test]
fn a_cluster_that_two_waves_did_without_catches_up_in_their_order() {
    for (is_cached, length) in
        [true, false].into_iter().flat_map(|it| (20..60).step_by(3).map(move |length| (it, length)))
    {
        let mut scenario =
            Scenario::of(&[0, 0, 1, 1], json!({}), &[json!({"maxFailures": 1}), json!({"maxFailures": 1})]);
        (scenario.objects[0].cluster, scenario.objects[2].cluster) = (Some("far"), Some("far"));
        let mut world = World::calm(scenario);
        [0, 2].into_iter().for_each(|index| world.cut_off(index, length * SECOND, is_cached));
        world.push_with(&[0, 1, 2, 3], |files, _| files[0].ready_after = Some(20 * SECOND));
        world.run_for(15 * SECOND);
        assert_eq!((world.ready().0, world.versions()), ("FailuresTolerated", vec![0, 1, 0, 1]), "{}", world.story());
        world.wait_for(400 * SECOND, |world| world.versions()[2] == 1);
        assert!(world.runs_head(0), "{}", world.story());
    }
}

#[test]
fn a_sync_that_failed_for_a_fault_in_git_is_tolerated_and_not_repeated() {
    let mut scenario = tolerant(json!({"onFailure": "Rollback"}), json!({}));
    scenario.objects[0].has_hook = true;
    let mut world = World::calm(scenario);
    world.push_with(&[0, 1, 3], |files, _| files[0].hook_fails = true);
    world.run_for(3600 * SECOND);
    assert_eq!((world.ready().0, world.started(Purpose::Sync).len()), ("FailuresTolerated", 3), "{}", world.story());
    assert_eq!((world.started(Purpose::Rollback).len(), world.count(EventReason::Stalled)), (0, 0));
}

#[test]
fn a_second_failure_holds_the_wave() {
    let mut world = World::calm(tolerant(json!({}), json!({})));
    world.cut_off(0, 600 * SECOND, false);
    world.push_with(&[0, 1, 2, 3], |files, _| files[1].renders = false);
    world.run_for(300 * SECOND);
    assert_eq!((world.ready().0, world.versions()), ("ComparisonError", vec![0, 0, 1, 0]));
}

#[test]
fn one_that_runs_out_of_time_gives_up_its_slot_and_stays_tolerated_through_a_restart() {
    let mut world = World::calm(tolerant(json!({}), json!({"maxParallel": 1, "timeout": "30s"})));
    world.push_with(&[0, 1, 2, 3], |files, _| files[0].ready_after = None);
    world.run_for(28 * SECOND);
    assert_eq!(world.versions(), [1, 0, 0, 0]);
    world.run_for(10 * SECOND);
    world.restart();
    assert_eq!((world.ready().0, world.versions()), ("FailuresTolerated", vec![1; 4]), "{}", world.story());
    world.push_with(&[1, 2, 3], |files, _| files[1].ready_after = None);
    world.run_for(60 * SECOND);
    assert_eq!((world.ready().0, world.versions()), ("TimedOut", vec![1, 2, 1, 1]), "{}", world.story());
}

#[test]
fn a_tolerated_failure_still_holds_what_names_it() {
    let mut scenario = Scenario::of(&[0, 0, 1, 1], json!({}), &[json!({"maxFailures": 1})]).with_edges(&[(2, 0)]);
    scenario.objects[0].has_hook = true;
    let mut world = World::calm(scenario);
    world.push_with(&[0, 1, 2, 3], |files, _| files[0].hook_fails = true);
    world.run_for(60 * SECOND);
    assert_eq!((world.ready().0, world.versions()), ("SyncFailed", vec![1, 1, 0, 1]), "{}", world.story());
}

#[test]
fn what_waits_for_a_failure_in_its_own_wave_counts_too() {
    for (limit, top) in [(1, 0), (2, 1)] {
        let scenario = Scenario::of(&[0, 0, 0, 1], json!({}), &[json!({"maxFailures": limit})]).with_edges(&[(1, 0)]);
        let mut world = World::calm(scenario);
        world.cut_off(0, 600 * SECOND, false);
        world.push(&[0, 1, 2, 3]);
        world.run_for(30 * SECOND);
        assert_eq!(world.versions(), [0, 0, 1, top], "{}", world.story());
    }
}

#[test]
fn nothing_is_pruned_late_while_a_failure_is_tolerated() {
    let mut world = World::calm(tolerant(json!({"pruneOrder": "AfterAllWaves"}), json!({})));
    world.cut_off(0, 100 * SECOND, false);
    world.push_with(&[0, 1, 3], |files, seq| files[3].removed_extra = Some(seq));
    world.run_for(90 * SECOND);
    assert_eq!((world.ready().0, world.workloads[3].has_extra), ("FailuresTolerated", true), "{}", world.story());
    world.run_for(200 * SECOND);
    assert!(world.is_at_head(), "{}", world.story());
}

#[test]
fn a_rollback_does_not_wait_for_a_cluster_that_is_out_of_reach() {
    let spec = json!({"onFailure": "Rollback", "defaults": {"timeout": "30s"}});
    let mut world = World::calm(tolerant(spec, json!({})));
    world.cut_off(0, 600 * SECOND, true);
    world.push_with(&[0, 1, 3], |files, _| files[3].ready_after = None);
    world.run_for(90 * SECOND);
    assert_eq!((world.ready().0, world.versions()), ("RolledBack", vec![0; 4]), "{}", world.story());
    assert!(world.ready().1.contains("argocd/app0 cannot be reached"), "{:?}", world.ready());
}

#[test]
fn a_tolerated_member_takes_its_fix_although_its_wave_was_skipped() {
    let mut world = with(&[0, 0], json!({}), &[json!({"maxFailures": 1, "timeout": "10s"})]);
    world.push_with(&[0], |files, _| files[0].ready_after = None);
    world.run_for(30 * SECOND);
    let token = world.status().rollout.as_ref().unwrap().token.clone();
    world.annotate(crate::api::keys::SKIP, &format!("w0@{token} by on-call"));
    world.run_for(30 * SECOND);
    world.push(&[0, 1]);
    world.run_for(30 * SECOND);
    assert!(world.is_at_head(), "{}", world.story());
}

#[test]
fn two_lanes_that_run_out_of_time_together_are_one_too_many() {
    let mut world = graph(3, &[(0, 2), (1, 2)], json!({}), json!({"maxFailures": 1, "timeout": "20s"}));
    world.push_with(&[0, 1, 2], |files, _| files[..2].iter_mut().for_each(|file| file.ready_after = None));
    world.run_for(25 * SECOND);
    assert_eq!(world.ready().0, "TimedOut", "{}", world.story());
}

#[test]
fn an_observed_application_that_runs_out_of_time_is_not_tolerated() {
    let mut scenario = tolerant(json!({}), json!({"timeout": "20s"}));
    scenario.objects[0].is_member = false;
    let mut world = World::calm(scenario);
    world.push_with(&[0, 3], |files, _| files[0].ready_after = None);
    world.run_for(30 * SECOND);
    assert_eq!((world.ready().0, world.versions()[3]), ("TimedOut", 0));
}

#[test]
fn a_member_that_was_late_and_has_recovered_gets_a_timeout_of_its_own_when_it_dips() {
    let mut world = World::calm(tolerant(json!({}), json!({"timeout": "20s"})));
    world.push_with(&[0], |files, _| files[0].ready_after = Some(30 * SECOND));
    world.run_for(40 * SECOND);
    world.dip(0, 15 * SECOND);
    world.push(&[3]);
    world.run_for(10 * SECOND);
    assert_eq!(world.versions()[3], 0, "{}", world.story());
}

#[test]
fn nothing_is_pruned_late_while_a_failed_hook_is_tolerated() {
    let mut world = hooked(tolerant(json!({"pruneOrder": "AfterAllWaves"}), json!({})));
    world.push_with(&[0], |files, seq| (files[0].hook_fails, files[3].removed_extra) = (true, Some(seq)));
    world.run_for(60 * SECOND);
    assert_eq!((world.ready().0, world.workloads[3].has_extra), ("FailuresTolerated", true), "{}", world.story());
}

#[test]
fn a_tolerated_failure_holds_the_waves_above_what_names_it() {
    let mut world = hooked(Scenario::of(&[0, 0, 1, 2], json!({}), &[json!({"maxFailures": 1})]).with_edges(&[(2, 0)]));
    world.push_with(&[0, 3], |files, _| files[0].hook_fails = true);
    world.run_for(60 * SECOND);
    assert_eq!(world.versions(), [1, 0, 0, 0], "{}", world.story());
}

#[test]
fn a_tolerated_members_health_does_not_restart_the_soak_of_the_others() {
    let mut world = hooked(tolerant(json!({}), json!({"soak": "30s"})));
    world.push_with(&[0, 1, 3], |files, _| files[0].hook_fails = true);
    world.run_for(20 * SECOND);
    world.dip(0, 2 * SECOND);
    world.wait_for(20 * SECOND, |world| world.versions()[3] == 1);
}

#[test]
fn a_member_that_catches_up_does_not_get_a_commit_that_has_been_replaced_below_it() {
    let mut world = graph(3, &[(1, 0), (2, 0)], json!({}), json!({"maxFailures": 1}));
    world.stop_polls();
    world.cut_off(1, 12 * SECOND, true);
    world.push(&[1]);
    world.run_for(14 * SECOND);
    world.commit(0, |files, seq| files.iter_mut().for_each(|file| file.version = seq));
    world.notify(2);
    world.wait_for(30 * SECOND, |world| world.versions()[1] != 0);
    assert_eq!(world.versions()[..2], [2, 2], "{}", world.story());
}

#[test]
fn a_tolerated_member_whose_change_cannot_be_pinned_keeps_one_rollout_open() {
    let spec = json!({"onFailure": "Rollback", "defaults": {"timeout": "60s"}});
    let requires = json!([{"apiVersion": "v1", "kind": "Node", "name": "n", "condition": "Ready"}]);
    let waves = [json!({"maxFailures": 1}), json!({"maxFailures": 1, "requires": requires})];
    let mut scenario = owned(Scenario::of(&[0, 1, 2], spec, &waves));
    (scenario.objects[0].wave, scenario.objects[0].is_member) = (Some(0), true);
    let mut world = World::calm(scenario);
    world.set_requirement(false);
    world.push_with(&[], |files, seq| files[1].spec = seq);
    world.wait_for(200 * SECOND, |world| world.ready().0 == "RolledBack");
    // The parent has put back an old spec, and now cannot deliver another.
    world.push_with(&[1], |files, _| files[0].renders = false);
    world.run_for(300 * SECOND);
    assert_eq!((world.count(EventReason::RolloutFinished), world.status().rollouts), (0, Some(2)), "{}", world.story());
}

#[test]
fn one_that_has_only_just_been_asked_is_not_late_by_the_clock_that_ran_out_on_others() {
    let mut world = hooked(tolerant(json!({"defaults": {"timeout": "20s"}}), json!({"maxParallel": 2})));
    world.push_with(&[0, 1, 3], |files, _| (files[0].hook_fails, files[1].hook_fails) = (true, true));
    world.run_for(40 * SECOND);
    world.push(&[0, 1, 2, 3]);
    slow_comparison(&mut world, 2, 5 * SECOND);
    assert!(
        !world.run_until(world.now + 4 * SECOND, |world| !world.status().tolerated.is_empty()),
        "{}",
        world.story()
    );
    world.wait_for(60 * SECOND, |world| world.is_at_head());
}

#[test]
fn a_cluster_that_comes_back_during_the_hold_is_returned_then() {
    let mut world = World::calm(tolerant(json!({"onFailure": "Rollback", "defaults": {"timeout": "30s"}}), json!({})));
    world.push_with(&[0, 1, 3], |files, _| files[3].ready_after = None);
    world.run_for(10 * SECOND);
    world.cut_off(0, 60 * SECOND, false);
    world.run_for(50 * SECOND);
    assert_eq!((world.ready().0, world.versions()), ("RolledBack", vec![1, 0, 0, 0]), "{}", world.story());
    world.run_for(200 * SECOND);
    assert_eq!((world.ready().0, world.versions()), ("RolledBack", vec![0; 4]), "{}", world.story());
}

#[test]
fn one_that_ran_out_of_time_with_no_change_stays_tolerated_through_a_restart() {
    let mut world = World::calm(tolerant(json!({}), json!({"timeout": "30s"})));
    world.dip(0, 600 * SECOND);
    world.run_for(SECOND);
    world.push(&[3]);
    world.run_for(40 * SECOND);
    world.restart();
    world.push(&[3]);
    world.run_for(10 * SECOND);
    assert_eq!(world.versions(), [0, 0, 0, 2], "{}", world.story());
}

#[test]
fn one_that_queues_is_not_late_because_a_new_spec_or_a_dry_run_hides_that_at_the_timeout() {
    for is_dry_run in [true, false] {
        let wave = json!({"maxParallel": 1, "maxFailures": 2, "timeout": "20s"});
        let mut world = World::calm(owned(Scenario::of(&[0, 0, 0, 0], json!({}), &[wave])));
        world.push_with(&[1, 2, 3], |files, _| {
            (files[1].ready_after, files[2].ready_after) = (None, Some(10 * SECOND));
        });
        world.run_for(18 * SECOND);
        if is_dry_run {
            operate(&mut world, 3, ByHand::DryRun);
            world.prolong(3, 5 * SECOND);
        } else {
            world.commit(0, |files, seq| files[3].spec = seq);
            world.notify(0);
            world.wait_for(SECOND, |world| world.stored[3].as_ref().unwrap().spec == 2);
            slow_comparison(&mut world, 3, 5 * SECOND);
        }
        world.run_for(4 * SECOND);
        let tolerated: Vec<&str> = world.status().tolerated.iter().map(|it| &*it.application).collect();
        assert_eq!(tolerated, ["argocd/app1"], "{}", world.story());
        world.wait_for(60 * SECOND, |world| world.runs_head(2) && world.runs_head(3));
    }
}

#[test]
fn a_sync_of_a_tolerated_member_leaves_the_timeout_above_it_running() {
    let waves = [json!({"maxFailures": 1}), json!({"timeout": "40s"})];
    let mut world = with(&[0, 0, 1], json!({}), &waves);
    world.cut_off(0, 600 * SECOND, true);
    world.push_with(&[0, 2], |files, _| files[2].ready_after = None);
    world.wait_for(15 * SECOND, |world| world.versions()[2] == 1);
    world.run_for(15 * SECOND);
    world.push(&[0]);
    world.wait_for(30 * SECOND, |world| world.ready().0 == "TimedOut");
}
