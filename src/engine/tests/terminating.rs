//! Which running operations are cut short, and when.

use super::*;
use crate::engine::simulation::{ByHand, operate};

fn migrating() -> World {
    let mut world = hooked(Scenario::of(&[0, 1], json!({}), &[json!({}), json!({"timeout": "90s"})]));
    migrate(&mut world, 1, 600 * SECOND);
    world
}

#[test]
fn a_migration_gives_way_to_no_newer_target_of_its_own_before_its_timeout() {
    let mut world = migrating();
    world.push(&[1]);
    world.run_for(80 * SECOND);
    assert_eq!((world.terminated().len(), world.count(EventReason::RolloutReplaced)), (0, 0));
    world.wait_for(20 * SECOND, |world| world.is_at_head());
}

#[test]
fn a_migration_lets_a_change_below_it_go_out_and_runs_on_until_its_timeout() {
    let mut world = migrating();
    world.push_with(&[0, 1], |files, _| files[0].ready_after = Some(20 * SECOND));
    world.wait_for(12 * SECOND, |world| world.versions()[0] == 2);
    world.run_for(70 * SECOND);
    assert!(world.terminated().is_empty(), "{}", world.story());
    world.wait_for(12 * SECOND, |world| world.terminated() == ["app1"]);
}

#[test]
fn a_sync_that_is_being_retried_makes_way_for_a_newer_target() {
    let mut world = plain(&[0]);
    world.odds.failed_sync = 100;
    world.push(&[0]);
    world.wait_for(5 * SECOND, |world| world.sync_of(0).is_some_and(|sync| sync.state == OperationState::Retrying));
    world.prolong(0, 600 * SECOND);
    world.odds.failed_sync = 0;
    world.push(&[0]);
    world.wait_for(15 * SECOND, |world| world.is_at_head());
}

fn never_ending(spec: Value) -> World {
    let mut world = hooked(Scenario::of(&[0], spec, &[json!({"timeout": "20s"})]));
    world.push_with(&[0], |files, _| files[0].ready_after = None);
    world.run_for(5 * SECOND);
    world
}

#[test]
fn a_rollback_ends_the_sync_that_failed_unless_its_member_is_suspended() {
    let mut world = never_ending(json!({"onFailure": "Rollback"}));
    world.refuses = Some(0);
    world.run_for(20 * SECOND);
    suspend(&mut world, "app0");
    world.refuses = None;
    world.run_for(90 * SECOND);
    assert_eq!((world.ready().0, world.terminated().len()), ("RollingBack", 0), "{}", world.story());
    assert_eq!(super::record::task_states(&world), [crate::api::TaskState::Syncing]);
    world.annotate(crate::api::keys::SUSPEND, "false");
    world.wait_for(10 * SECOND, |world| world.terminated() == ["app0"] && world.versions() == [0]);
}

#[test]
fn a_deletion_ends_our_sync_and_never_a_persons() {
    for is_ours in [true, false] {
        let mut world = hooked(Scenario::of(&[0], json!({"deletionOrder": "Reverse"}), &[]));
        world.workloads[0].lingers = 20 * SECOND;
        if is_ours {
            world.push_with(&[0], |files, _| files[0].ready_after = None);
        } else {
            world.dip(0, 60 * SECOND);
            operate(&mut world, 0, ByHand::Sync);
        }
        world.run_for(5 * SECOND);
        world.delete(&[0]);
        world.run_for(15 * SECOND);
        assert_eq!(world.terminated().len(), usize::from(is_ours), "{}", world.story());
    }
}

#[test]
fn a_slow_sync_of_a_healthy_member_runs_on_although_a_newer_target_is_pinned() {
    let mut world = plain(&[0, 1]);
    world.push(&[1]);
    world.wait_for(5 * SECOND, |world| world.sync_of(1).is_some_and(|sync| sync.state == OperationState::Running));
    world.prolong(1, 90 * SECOND);
    world.push(&[0, 1]);
    world.wait_for(100 * SECOND, |world| world.is_at_head());
    assert!(world.terminated().is_empty(), "{}", world.story());
}

#[test]
fn a_suspended_members_sync_is_not_ended_for_its_fix() {
    let mut world = never_ending(json!({}));
    suspend(&mut world, "app0");
    world.push(&[0]);
    world.run_for(60 * SECOND);
    assert!(world.terminated().is_empty(), "{}", world.story());
}
