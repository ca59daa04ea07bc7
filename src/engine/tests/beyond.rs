use WavePhase::{AwaitingApproval, Failed, Healthy, Soaking, Waiting};

use super::*;
use crate::api::{TaskState, keys};

#[test]
fn a_dip_restarts_the_soak_and_a_restart_does_not() {
    let mut world = with(&[0, 1], json!({}), &[json!({"soak": "60s"})]);
    world.push(&[0, 1]);
    world.run_for(30 * SECOND);
    assert_eq!(world.phases(), [Soaking, Waiting]);
    world.dip(0, 2 * SECOND);
    world.run_for(30 * SECOND);
    world.restart();
    world.run_for(29 * SECOND);
    assert_eq!(world.versions(), [1, 0]);
    world.run_for(3 * SECOND);
    assert_eq!(world.versions(), [1, 1]);
}

#[test]
fn a_dip_that_nobody_saw_restarts_the_soak() {
    let mut world = with(&[0, 1], json!({}), &[json!({"soak": "60s"})]);
    world.push(&[0, 1]);
    world.run_for(30 * SECOND);
    world.kill_controller(20 * SECOND);
    world.dip(0, 5 * SECOND);
    world.run_for(60 * SECOND);
    assert_eq!(world.versions(), [1, 0]);
}

#[test]
fn a_new_gate_takes_as_soaked_only_what_has_been_healthy_for_the_whole_soak() {
    for ready_after in [0, 40 * SECOND] {
        for offset in (0..SECOND).step_by(250) {
            let mut world = with(&[0, 1], json!({}), &[json!({"soak": "60s"})]);
            world.run_for(offset);
            world.push_with(&[0, 1], |files, _| files[0].ready_after = Some(ready_after));
            world.wait_for(5 * SECOND, |world| world.versions() == [1, 0]);
            world.kill_controller(ready_after + 60 * SECOND - 200);
            world.recreate_gate();
            world.run_for(ready_after + 60 * SECOND - 100);
            assert_eq!(world.started(Purpose::Sync), ["app0"], "{}", world.story());
            world.run_for(65 * SECOND);
            assert!(world.is_at_head());
        }
    }
}

#[test]
fn a_wave_that_did_not_change_does_not_soak() {
    let mut world = with(&[0, 1], json!({}), &[json!({"soak": "10m"})]);
    world.push(&[1]);
    world.run_for(3 * SECOND);
    assert!(world.is_at_head());
}

#[test]
fn a_bad_release_stops_spreading_even_when_other_commits_follow() {
    let mut world = with(&[0; 6], json!({"defaults": {"timeout": "30s"}}), &[json!({"maxParallel": "34%"})]);
    world.push_with(&[0, 1, 2, 3, 4, 5], |files, _| files.iter_mut().for_each(|file| file.ready_after = None));
    for _ in 0..4 {
        world.run_for(60 * SECOND);
        world.push(&[]);
    }
    assert_eq!(world.versions(), [1, 1, 0, 0, 0, 0]);
    world.push(&[0, 1, 2, 3, 4, 5]);
    world.run_for(30 * SECOND);
    assert!(world.is_at_head());
}

#[test]
fn a_member_whose_heal_failed_has_no_slot_to_take_a_bad_release_with() {
    let mut world = with(&[0, 0], json!({}), &[json!({"maxParallel": 1})]);
    world.push_with(&[1], |files, _| files[1].ready_after = None);
    world.run_for(20 * SECOND);
    world.odds.failed_sync = 100;
    world.drift(0);
    world.run_for(20 * SECOND);
    world.odds.failed_sync = 0;
    assert_eq!(world.started(Purpose::Heal), ["app0"]);
    world.push_with(&[0, 1], |files, _| files.iter_mut().for_each(|file| file.ready_after = None));
    world.run_for(120 * SECOND);
    assert_eq!(world.versions(), [0, 2], "{}", world.story());
    world.push(&[0, 1]);
    world.run_for(60 * SECOND);
    assert!(world.is_at_head(), "{}", world.story());
}

#[test]
fn a_timeout_counts_neither_an_approval_nor_a_suspension_and_the_wave_recovers() {
    let mut world = with(&[0, 1], json!({}), &[json!({"timeout": "30s", "approval": "Manual"})]);
    world.push_with(&[0, 1], |files, _| files[0].ready_after = Some(200 * SECOND));
    world.run_for(100 * SECOND);
    assert_eq!(world.phases(), [AwaitingApproval, Waiting]);
    world.approve();
    world.run_for(20 * SECOND);
    world.annotate(keys::SUSPEND, "true");
    world.run_for(100 * SECOND);
    world.annotate(keys::SUSPEND, "false");
    world.run_for(8 * SECOND);
    assert_eq!(world.ready().0, "Progressing");
    world.run_for(4 * SECOND);
    assert_eq!((world.phases(), world.ready().0), (vec![Failed, Waiting], "TimedOut"));
    world.run_for(80 * SECOND);
    assert_eq!(world.phases(), [Healthy, Healthy]);
}

#[test]
fn an_approval_survives_a_restart_in_the_middle_of_its_wave_and_is_not_used_twice() {
    let mut world = with(&[0, 0, 0], json!({}), &[json!({"approval": "Manual", "maxParallel": 1})]);
    world.push_with(&[0, 1, 2], |files, _| files.iter_mut().for_each(|file| file.ready_after = Some(5 * SECOND)));
    world.run_for(3 * SECOND);
    world.approve();
    world.run_for(7 * SECOND);
    world.restart();
    world.run_for(20 * SECOND);
    assert_eq!(world.versions(), [1, 1, 1]);
    world.push(&[0]);
    world.restart();
    world.run_for(60 * SECOND);
    assert_eq!((world.phases(), world.count(EventReason::Approved)), (vec![AwaitingApproval], 1));
}

#[test]
fn requests_for_stale_targets_or_other_waves_do_nothing() {
    let mut world = with(&[0, 1], json!({}), &[json!({}), json!({"approval": "Manual"})]);
    world.push(&[1]);
    world.run_for(3 * SECOND);
    let token = world.status().waves[1].approval.clone().unwrap().token;
    world.push(&[1]);
    world.run_for(3 * SECOND);
    let bad = [format!("w1@{token}"), format!("w0@{token}"), format!("w9@{token}"), "\u{1b}[2J".repeat(500)];
    for (key, value) in [keys::APPROVE, keys::SKIP].iter().flat_map(|key| bad.iter().map(move |value| (key, value))) {
        world.annotate(key, value);
        world.run_for(SECOND);
    }
    assert_eq!((world.versions(), world.count(EventReason::RequestRejected)), (vec![0, 0], 8));
}

#[test]
fn a_gate_that_is_made_anew_counts_the_syncs_that_its_watch_has_yet_to_show() {
    let mut world = with(&[0, 0], json!({}), &[json!({"maxParallel": 1})]);
    suspend(&mut world, "app0");
    world.push_with(&[0, 1], |files, _| files[1].ready_after = Some(20 * SECOND));
    world.wait_for(9 * SECOND, |world| world.started(Purpose::Sync).len() == 1);
    world.watches.stalled_until = world.now + 5 * SECOND;
    world.recreate_gate();
    world.run_for(15 * SECOND);
    assert_eq!(world.versions(), [0, 1]);
    world.run_for(15 * SECOND);
    assert!(world.is_at_head());
    assert!(!super::record::task_states(&world).contains(&TaskState::SyncedByHand), "{}", world.story());
}

#[test]
fn leftovers_go_from_the_top_down_and_never_while_an_upper_wave_is_unhealthy() {
    let mut world = with(&[0, 1, 2], json!({"pruneOrder": "AfterAllWaves"}), &[]);
    world.push_with(&[2], |files, seq| {
        (files[0].removed_extra, files[1].removed_extra, files[2].ready_after) = (Some(seq), Some(seq), None);
    });
    world.run_for(600 * SECOND);
    assert_eq!(world.started(Purpose::Prune).len(), 0);
    world.push(&[2]);
    world.run_for(30 * SECOND);
    assert_eq!(world.started(Purpose::Prune), ["app1", "app0"]);
    assert_eq!(world.started(Purpose::Sync), ["app2", "app2"]);
}

#[test]
fn a_gate_that_is_made_anew_does_not_try_a_failed_target_again() {
    let mut scenario = Scenario::of(&[0], json!({}), &[]);
    scenario.objects[0].has_hook = true;
    let mut world = World::calm(scenario);
    world.push_with(&[0], |files, _| files[0].hook_fails = true);
    world.run_for(20 * SECOND);
    world.annotate(keys::RETRY, "once");
    world.run_for(20 * SECOND);
    world.recreate_gate();
    world.run_for(60 * SECOND);
    assert_eq!((world.ready().0, world.started(Purpose::Sync).len()), ("SyncFailed", 2));
}

#[test]
fn a_leftover_that_a_persons_rollback_has_brought_back_stays_until_the_next_change() {
    let mut world = with(&[0], json!({"pruneOrder": "AfterAllWaves"}), &[]);
    world.push_with(&[], |files, seq| files[0].removed_extra = Some(seq));
    world.wait_for(10 * SECOND, |world| world.is_at_head());
    by_hand(&mut world, 0, Purpose::Rollback, 0);
    world.run_for(300 * SECOND);
    assert_eq!((world.workloads[0].has_extra, world.started(Purpose::Prune).len()), (true, 1), "{}", world.story());
    world.push(&[0]);
    world.wait_for(10 * SECOND, |world| !world.workloads[0].has_extra);
}
