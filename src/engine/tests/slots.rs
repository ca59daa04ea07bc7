//! Who gets a slot under `maxParallel` when several members hold one.

use super::*;
use crate::engine::simulation::{ByHand, operate};

#[test]
fn a_fix_waits_for_a_running_sync_that_it_is_not_a_dependency_of() {
    let mut scenario = Scenario::of(&[0, 0, 0], json!({}), &[json!({"maxParallel": 1})]).with_edges(&[(2, 0)]);
    (scenario.objects[1].repo, scenario.objects[2].has_hook) = (1, true);
    let mut world = World::calm(scenario);
    world.commit(1, |files, seq| files[1].version = seq);
    world.notify(1);
    world.run_for(5 * SECOND);
    world.push_with(&[2], |files, _| files[2].ready_after = Some(60 * SECOND));
    world.run_for(5 * SECOND);
    world.dip(0, 40 * SECOND);
    world.dip(1, 40 * SECOND);
    world.commit(1, |files, seq| files[1].version = seq);
    world.notify(1);
    world.run_for(30 * SECOND);
    assert_eq!(world.started(Purpose::Sync), ["app1", "app2"], "{}", world.story());
    world.run_for(60 * SECOND);
    assert!(world.is_at_head(), "{}", world.story());
}

#[test]
fn a_member_whose_sync_failed_harmlessly_waits_for_one_that_is_broken() {
    let mut world = graph(3, &[(2, 0)], json!({}), json!({"maxParallel": 1}));
    world.push(&[2]);
    world.run_for(5 * SECOND);
    world.odds.failed_sync = 100;
    world.push(&[1]);
    world.run_for(20 * SECOND);
    world.odds.failed_sync = 0;
    world.dip(0, 40 * SECOND);
    world.dip(2, 40 * SECOND);
    world.run_for(2 * SECOND);
    world.push(&[1]);
    world.run_for(30 * SECOND);
    assert_eq!(world.versions(), [0, 0, 1], "{}", world.story());
    world.run_for(30 * SECOND);
    assert!(world.is_at_head(), "{}", world.story());
}

#[test]
fn a_heal_that_may_not_have_arrived_gives_its_member_no_slot() {
    for seed in 0..10 {
        let mut world = with(&[0, 0], json!({}), &[json!({"maxParallel": 1})]);
        world.rng.seed(seed);
        world.push_with(&[0, 1], |files, _| files[0].ready_after = None);
        world.run_for(5 * SECOND);
        world.odds.failed_write = 100;
        world.drift(1);
        world.run_for(30 * SECOND);
        world.odds.failed_write = 0;
        world.run_for(30 * SECOND);
        assert_eq!(world.versions(), [1, 0], "{}", world.story());
    }
}

#[test]
fn what_a_broken_member_depends_on_waits_for_a_running_sync_in_another_lane() {
    let mut scenario = Scenario::of(&[0; 4], json!({}), &[json!({"maxParallel": 1})]).with_edges(&[(1, 0), (3, 2)]);
    (scenario.objects[0].repo, scenario.objects[1].repo, scenario.objects[3].has_hook) = (1, 1, true);
    let mut world = World::calm(scenario);
    world.commit(1, |files, seq| files[1].version = seq);
    world.notify(1);
    world.run_for(5 * SECOND);
    world.push_with(&[3], |files, _| files[3].ready_after = Some(60 * SECOND));
    world.run_for(5 * SECOND);
    world.dip(1, 40 * SECOND);
    world.dip(2, 40 * SECOND);
    world.commit(1, |files, seq| files[0].version = seq);
    world.notify(0);
    world.run_for(30 * SECOND);
    assert_eq!(world.started(Purpose::Sync), ["app1", "app3"], "{}", world.story());
    world.run_for(60 * SECOND);
    assert!(world.is_at_head(), "{}", world.story());
}

#[test]
fn late_prunes_keep_to_the_limit() {
    let mut world = with(&[0; 5], json!({"pruneOrder": "AfterAllWaves"}), &[json!({"maxParallel": 2})]);
    world.push_with(&[], |files, seq| files.iter_mut().for_each(|file| file.removed_extra = Some(seq)));
    world.wait_for(5 * SECOND, |world| !world.started(Purpose::Prune).is_empty());
    assert_eq!(world.started(Purpose::Prune).len(), 2);
    world.wait_for(20 * SECOND, |world| world.is_at_head());
}

fn one_at_a_time() -> World {
    hooked(Scenario::of(&[0, 0], json!({}), &[json!({"maxParallel": 1})]).with_edges(&[(1, 0)]))
}

#[test]
fn a_sync_that_cannot_end_lends_its_slot_to_its_dependency() {
    let mut world = one_at_a_time();
    world.push_with(&[1], |files, _| files[1].ready_after = None);
    world.run_for(20 * SECOND);
    world.push(&[0]);
    world.run_for(20 * SECOND);
    assert_eq!(world.versions(), [2, 1], "{}", world.story());
}

#[test]
fn a_migration_lends_its_slot_to_nothing() {
    let mut world = one_at_a_time();
    migrate(&mut world, 1, 60 * SECOND);
    world.push(&[0]);
    world.run_for(55 * SECOND);
    assert_eq!(world.versions(), [0, 1], "{}", world.story());
    world.wait_for(20 * SECOND, |world| world.is_at_head());
}

#[test]
fn a_member_that_no_sync_made_unhealthy_holds_no_slot() {
    let mut world = with(&[0, 0], json!({}), &[json!({"maxParallel": 1})]);
    world.dip(0, 60 * SECOND);
    world.push(&[1]);
    world.wait_for(5 * SECOND, |world| world.versions() == [0, 1]);
}

#[test]
fn a_broken_member_keeps_its_slot_through_a_dry_run_and_a_new_gate() {
    let mut world = with(&[0, 0], json!({}), &[json!({"maxParallel": 1})]);
    world.push_with(&[0, 1], |files, _| files[0].ready_after = None);
    world.run_for(5 * SECOND);
    operate(&mut world, 0, ByHand::DryRun);
    world.run_for(5 * SECOND);
    world.recreate_gate();
    world.run_for(30 * SECOND);
    assert_eq!(world.versions(), [1, 0], "{}", world.story());
}

#[test]
fn a_new_gate_gives_out_no_slot_before_its_watches_have_caught_up() {
    let mut world = with(&[0, 0], json!({}), &[json!({"maxParallel": 1})]);
    world.annotate(crate::api::keys::SUSPEND, "true");
    world.push(&[0, 1]);
    world.run_for(2 * SECOND);
    world.watches.stalled_until = world.now + 20 * SECOND;
    world.recreate_gate();
    world.run_for(19 * SECOND);
    assert_eq!(world.versions(), [0, 0]);
    world.wait_for(10 * SECOND, |world| world.is_at_head());
}

#[test]
fn a_member_whose_hook_failed_gets_its_fix_before_the_release_goes_to_another() {
    let mut world = hooked(Scenario::of(&[0, 0], json!({}), &[json!({"maxParallel": 1})]));
    world.push_with(&[1], |files, _| files[1].hook_fails = true);
    world.wait_for(10 * SECOND, |world| world.ready().0 == "SyncFailed");
    world.push(&[0, 1]);
    world.wait_for(30 * SECOND, |world| world.is_at_head());
    assert_eq!(world.started(Purpose::Sync), ["app1", "app1", "app0"], "{}", world.story());
}

#[test]
fn a_queue_behind_a_migration_is_not_taken_for_stuck() {
    let mut world = hooked(Scenario::of(&[0, 0], json!({}), &[json!({"maxParallel": 1})]));
    world.push(&[0, 1]);
    world.wait_for(5 * SECOND, |world| world.sync_of(0).is_some_and(|it| it.state == OperationState::AwaitingHook));
    world.prolong(0, 100 * SECOND);
    world.push(&[0, 1]);
    world.run_for(90 * SECOND);
    assert_eq!(world.count(EventReason::RolloutReplaced), 0, "{}", world.story());
}

#[test]
fn a_sync_whose_reply_was_lost_keeps_its_slot_until_the_watch_tells() {
    for seed in 0..10 {
        let mut world = with(&[0, 0], json!({}), &[json!({"maxParallel": 1, "approval": "Manual"})]);
        world.rng.seed(seed);
        for is_lost in [false, true] {
            world.push_with(&[0, 1], |files, _| files[0].ready_after = Some(u64::from(is_lost) * 30 * SECOND));
            world.run_for(3 * SECOND);
            if is_lost {
                (world.odds.failed_write, world.watches.stalled_until) = (50, world.now + 10 * SECOND);
            }
            world.approve();
            world.run_for(9 * SECOND);
        }
        assert_eq!(world.versions()[1], 1, "{}", world.story());
    }
}

#[test]
fn leftovers_are_pruned_one_member_at_a_time() {
    let mut world = with(&[0, 0], json!({"pruneOrder": "AfterAllWaves"}), &[json!({"maxParallel": 1})]);
    world.push_with(&[], |files, seq| files.iter_mut().for_each(|file| file.removed_extra = Some(seq)));
    world.wait_for(5 * SECOND, |world| !world.started(Purpose::Prune).is_empty());
    world.prolong(0, 20 * SECOND);
    world.run_for(15 * SECOND);
    assert_eq!(world.started(Purpose::Prune), ["app0"], "{}", world.story());
    world.wait_for(15 * SECOND, |world| world.is_at_head());
    assert_eq!(world.count(EventReason::RolloutStarted), 1, "{}", world.story());
}

#[test]
fn a_sync_whose_reply_was_lost_keeps_its_slot_from_a_member_that_comes_before_it() {
    for seed in 0..10 {
        let mut world = with(&[0, 0], json!({}), &[json!({"maxParallel": 1})]);
        world.rng.seed(seed);
        world.push(&[0]);
        world.run_for(5 * SECOND);
        world.annotate(crate::api::keys::SUSPEND, r#"{"applications":["app0","app1"]}"#);
        world.push(&[0, 1]);
        world.run_for(3 * SECOND);
        (world.odds.failed_write, world.watches.stalled_until) = (100, world.now + 10 * SECOND);
        suspend(&mut world, "app0");
        world.run_for(100);
        world.odds.failed_write = 0;
        world.annotate(crate::api::keys::SUSPEND, "false");
        world.run_for(8 * SECOND);
        assert_eq!(world.started(Purpose::Sync).len(), 2, "{}", world.story());
    }
}

#[test]
fn a_broken_member_of_another_wave_lends_no_slot_of_this_one() {
    let waves = [json!({"maxParallel": 1}), json!({"after": [], "maxParallel": 1})];
    let mut world = World::calm(Scenario::of(&[0, 0, 0, 1, 1], json!({}), &waves).with_edges(&[(1, 0), (3, 2)]));
    world.push_with(&[1, 3], |files, _| (files[1].ready_after, files[3].ready_after) = (None, None));
    world.run_for(20 * SECOND);
    [0, 4].into_iter().for_each(|index| world.dip(index, 600 * SECOND));
    world.run_for(2 * SECOND);
    world.push(&[2]);
    world.run_for(60 * SECOND);
    assert_eq!(world.versions(), [0, 1, 0, 1, 0], "{}", world.story());
}
