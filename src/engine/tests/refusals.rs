//! The API server refuses an operation, as an admission policy or missing rights make it do.

use super::*;

#[track_caller]
fn assert_is_named_and_tried_again(mut world: World, purpose: Purpose) {
    world.run_for(20 * SECOND);
    assert!(world.ready().1.contains("a policy forbids it"), "{:?}", world.ready());
    world.refuses = None;
    world.run_for(70 * SECOND);
    assert_eq!(world.started(purpose), ["app0"]);
}

fn refusing(spec: Value) -> World {
    let mut world = with(&[0, 1], spec, &[]);
    world.refuses = Some(0);
    world
}

fn refusing_a_prune() -> World {
    let mut world = refusing(json!({"pruneOrder": "AfterAllWaves"}));
    world.push_with(&[], |files, seq| files[0].removed_extra = Some(seq));
    world
}

#[test]
fn a_refused_sync_is_named_and_tried_again() {
    let mut world = refusing(json!({}));
    world.push(&[0]);
    assert_is_named_and_tried_again(world, Purpose::Sync);
}

#[test]
fn a_refused_heal_is_named_and_tried_again() {
    let mut world = refusing(json!({}));
    world.drift(0);
    assert_is_named_and_tried_again(world, Purpose::Heal);
}

#[test]
fn a_refused_prune_is_named_and_tried_again() {
    assert_is_named_and_tried_again(refusing_a_prune(), Purpose::Prune);
}

#[test]
fn a_refused_rollback_is_named_and_tried_again() {
    let mut world = with(&[0], json!({"onFailure": "Rollback", "defaults": {"timeout": "10s"}}), &[]);
    world.push_with(&[0], |files, _| files[0].ready_after = None);
    world.run_for(5 * SECOND);
    world.refuses = Some(0);
    assert_is_named_and_tried_again(world, Purpose::Rollback);
}

#[test]
fn a_refused_prune_holds_no_later_change() {
    let mut world = refusing_a_prune();
    world.run_for(20 * SECOND);
    world.push(&[1]);
    world.run_for(10 * SECOND);
    assert_eq!(world.started(Purpose::Sync), ["app1"]);
}

#[test]
fn a_refused_refresh_is_named_and_tried_again() {
    let mut world = refusing(json!({}));
    world.refuses_refreshes = true;
    world.stop_polls();
    commit(&mut world, &[1]);
    world.notify(1);
    world.run_for(20 * SECOND);
    assert!(world.ready().1.contains("a policy forbids it"), "{:?}", world.ready());
    world.refuses = None;
    world.wait_for(70 * SECOND, |world| world.is_at_head());
}
