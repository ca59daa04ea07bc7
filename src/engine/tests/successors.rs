//! What a deletion waits for among those that remain.

use super::deletion::{confirmed, reasons};
use super::*;
use crate::model::Destination;

fn reverse() -> Value {
    json!({"deletionOrder": "Reverse"})
}

fn make_before_break() -> Value {
    json!({"deletionOrder": "Reverse", "pruneOrder": "AfterAllWaves"})
}

#[test]
fn a_resource_stays_until_a_successor_that_may_share_its_cluster_has_taken_it_over() {
    let named = |name: &str| Destination { name: name.into(), ..Destination::default() };
    let by_address = Destination { server: "https://127.0.0.1".into(), ..Destination::default() };
    for (destination, is_held) in [(named("cluster0"), true), (by_address, true), (named("other"), false)] {
        let mut world = with(&[0, 1], reverse(), &[json!({}), json!({"after": [], "approval": "Manual"})]);
        world.snapshots.blank_mut(1).shape.destination = destination;
        world.restart();
        world.stop_polls();
        world.stored[0].as_mut().unwrap().shares_a_resource = true;
        // Only the deletion makes the successor hear of the commit.
        world.commit(0, |files, seq| files[1].version = seq);
        world.delete(&[0]);
        world.run_for(30 * SECOND);
        assert_eq!(confirmed(&world).is_empty(), is_held, "{}", world.story());
        world.approve();
        world.wait_for(10 * SECOND, |world| confirmed(world) == ["app0"]);
    }
}

#[test]
fn only_after_all_waves_waits_for_a_remaining_member_that_is_in_error() {
    for (spec, is_held) in [(reverse(), false), (make_before_break(), true)] {
        let mut world = with(&[0, 0], spec, &[]);
        world.push_with(&[], |files, _| files[1].renders = false);
        world.run_for(5 * SECOND);
        world.delete(&[0]);
        world.run_for(8 * SECOND);
        assert_eq!(confirmed(&world).is_empty(), is_held, "{}", world.story());
    }
}

#[test]
fn an_observed_application_is_asked_what_it_takes_over() {
    let mut scenario = Scenario::of(&[0, 0], reverse(), &[]);
    scenario.objects[1].is_member = false;
    let mut world = World::calm(scenario);
    world.delete(&[0]);
    world.run_for(10 * SECOND);
    assert_eq!((world.refreshed(), confirmed(&world)), (vec!["app1"], vec!["app0"]));
}

#[test]
fn a_deletion_waits_for_a_child_that_another_owner_has_not_heard_of() {
    let mut scenario = owned(Scenario::of(&[0, 0, 0, 0], reverse(), &[]));
    (scenario.objects[1].owner, scenario.objects[3].is_late) = (None, true);
    let mut world = World::calm(scenario);
    world.stop_polls();
    world.pause_parents(40 * SECOND);
    world.commit(0, |files, _| files[3].exists = true);
    world.delete(&[1]);
    world.run_for(35 * SECOND);
    assert_eq!(reasons(&world), ["DeletionHeld"], "{}", world.story());
    world.wait_for(20 * SECOND, |world| confirmed(world) == ["app1"]);
}

#[test]
fn after_all_waves_deletes_nothing_while_a_failure_is_tolerated() {
    let mut world = with(&[0, 0, 1], make_before_break(), &[json!({"maxFailures": 1, "timeout": "10s"})]);
    world.push_with(&[0], |files, _| files[0].ready_after = None);
    world.run_for(20 * SECOND);
    world.delete(&[2]);
    world.run_for(60 * SECOND);
    assert_eq!(reasons(&world), ["DeletionHeld"], "{}", world.story());
}

#[test]
fn after_all_waves_deletes_nothing_while_a_wave_soaks_lacks_its_members_or_is_rolled_back() {
    let mut soaking = with(&[0, 1], make_before_break(), &[json!({"soak": "600s"})]);
    soaking.push(&[0]);

    let mut lacking = with(&[0, 2, 2], make_before_break(), &[]);
    lacking.run_for(SECOND);

    let mut spec = make_before_break();
    (spec["onFailure"], spec["rollbackHold"]) = (json!("Rollback"), json!("UntilRetry"));
    let mut held = with(&[0, 1], spec, &[json!({"timeout": "10s"})]);
    held.push_with(&[0], |files, _| files[0].ready_after = None);

    for mut world in [soaking, lacking, held] {
        world.run_for(20 * SECOND);
        world.delete(&[1]);
        world.run_for(60 * SECOND);
        assert_eq!(reasons(&world), ["DeletionHeld"], "{}", world.story());
    }
}

#[test]
fn one_that_remains_in_error_is_asked_once_what_it_takes_over() {
    let mut world = with(&[0, 0], reverse(), &[]);
    world.stop_polls();
    world.push_with(&[], |files, _| files[1].renders = false);
    world.run_for(10 * SECOND);
    world.delete(&[0]);
    world.run_for(20 * SECOND);
    assert_eq!((world.refreshed(), confirmed(&world)), (vec!["app1"], vec!["app0"]), "{}", world.story());
}

#[test]
fn a_wave_that_was_emptied_holds_later_deletions_only_once_the_gate_has_been_edited() {
    for is_edited in [false, true] {
        let mut world = with(&[0, 0, 1], make_before_break(), &[]);
        world.delete(&[2]);
        world.run_for(20 * SECOND);
        if is_edited {
            edit_gate(&mut world, |spec| spec.history_limit = Some(3));
        }
        world.delete(&[1]);
        world.run_for(20 * SECOND);
        assert_eq!(confirmed(&world).contains(&"app1"), !is_edited, "{}", world.story());
    }
}

#[test]
fn a_deletion_waits_for_the_checks_of_what_remains_in_its_own_wave() {
    let checks = super::checks::sampled("w0", json!({"delay": "60s"}));
    let mut world = with(&[0, 0], make_before_break(), &[json!({"checks": checks})]);
    world.delete(&[1]);
    world.push(&[0]);
    world.run_for(55 * SECOND);
    assert_eq!(reasons(&world), ["DeletionHeld"], "{}", world.story());
    world.wait_for(15 * SECOND, |world| confirmed(world) == ["app1"]);
}

#[test]
fn a_deletion_names_the_wave_whose_failure_is_tolerated() {
    let mut world = with(&[0, 1, 1, 2], make_before_break(), &[json!({}), json!({"maxFailures": 1, "timeout": "10s"})]);
    world.push_with(&[1], |files, _| files[1].ready_after = None);
    world.run_for(20 * SECOND);
    world.delete(&[3]);
    world.run_for(20 * SECOND);
    assert!(world.status().deletions[0].message.contains(r#""w1""#), "{:?}", world.status().deletions);
}

#[test]
fn a_deletion_waits_for_a_successor_that_passes_only_for_an_older_commit() {
    let mut world = with(&[0, 0, 1, 1], make_before_break(), &[]);
    world.push_with(&[2], |files, seq| (files[2].ready_after, files[3].removed_extra) = (Some(8 * SECOND), Some(seq)));
    world.run_for(SECOND);
    world.delete(&[1]);
    world.push(&[0]);
    world.wait_for(30 * SECOND, |world| confirmed(world) == ["app1"]);
    assert!(world.runs_head(0), "{}", world.story());
}
