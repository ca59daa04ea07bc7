//! Dependencies that the gate only observes.

use super::*;

/// Argo CD syncs `app0` by itself.
fn above_an_observed_one(upper: Value) -> World {
    let mut scenario = Scenario::of(&[0, 1], json!({}), &[json!({}), upper]);
    scenario.objects[0].is_member = false;
    let mut world = World::calm(scenario);
    world.stop_polls();
    world
}

#[test]
fn a_later_change_of_a_healthy_one_holds_no_task_that_it_has_been_confirmed_for() {
    let mut world = with(&[0, 1], json!({}), &[json!({}), json!({"approval": "Manual"})]);
    disown(&mut world, 0);
    world.stop_polls();
    world.push(&[1]);
    world.run_for(5 * SECOND);
    commit(&mut world, &[0]);
    world.notify(0);
    world.run_for(5 * SECOND);
    world.approve();
    world.wait_for(5 * SECOND, |world| world.versions() == [0, 1]);
}

#[test]
fn a_commit_that_changes_nothing_is_not_taken_for_the_fix_of_an_unhealthy_one() {
    let mut world = above_an_observed_one(json!({}));
    world.dip(0, 600 * SECOND);
    world.run_for(SECOND);
    world.push(&[1]);
    world.run_for(15 * SECOND);
    commit(&mut world, &[]);
    world.notify(0);
    world.run_for(15 * SECOND);
    assert_eq!(world.count(EventReason::RolloutReplaced), 0, "{}", world.story());
}

#[test]
fn a_change_that_leaves_one_unhealthy_has_the_tasks_above_look_again_although_its_sync_showed_nothing() {
    let mut world = above_an_observed_one(json!({"approval": "Manual"}));
    world.push(&[1]);
    world.run_for(15 * SECOND);
    world.commit(0, |files, seq| (files[0].version, files[0].ready_after, files[1].version) = (seq, None, 0));
    world.notify(0);
    world.wait_for(SECOND, |world| world.sync_of(0).is_some());
    world.prolong(0, SECOND);
    world.run_for(500);
    world.watches.stalled_until = world.now + 3 * SECOND;
    world.wait_for(10 * SECOND, |world| world.count(EventReason::RolloutFinished) == 1);
}

#[test]
fn the_sync_of_a_later_commit_counts_for_as_many_commits_as_are_remembered() {
    for (revision, passes) in [(32, true), (33, false)] {
        let mut world = plain(&[0, 1]);
        disown(&mut world, 0);
        world.stop_polls();
        world.push_with(&[0, 1], |files, _| files[0].ready_after = Some(0));
        for _ in 0..35 {
            world.run_for(SECOND);
            commit(&mut world, &[0]);
            world.notify(0);
        }
        world.run_for(SECOND);
        world.set_operation(0, Origin::Automated, Purpose::Sync, Source { spec: 0, revision }, false);
        world.run_for(8 * SECOND);
        assert_eq!(world.versions()[1] == 1, passes, "{}", world.story());
    }
}

/// A line of three children, of which the lowest is observed.
fn with_an_observed_child() -> World {
    let mut scenario = owned(Scenario::of(&[0, 0, 1, 2], json!({}), &[]));
    scenario.objects[1].is_member = false;
    let mut world = World::calm(scenario);
    world.stop_polls();
    world
}

#[test]
fn a_newer_spec_that_a_parent_has_yet_to_give_it_holds_no_older_task() {
    let mut world = with_an_observed_child();
    world.push_with(&[2, 3], |files, _| files[2].ready_after = Some(5 * SECOND));
    world.run_for(3 * SECOND);
    world.pause_parents(60 * SECOND);
    world.commit(0, |files, seq| files[1].spec = seq);
    world.notify(0);
    world.wait_for(5 * SECOND, |world| world.versions()[2] == 1);
}

#[test]
fn one_that_is_taken_back_by_a_parents_older_sync_holds_the_tasks_above_although_it_stays_healthy() {
    let mut world = with_an_observed_child();
    world.pause_parents(20 * SECOND);
    world.push_with(&[], |files, seq| files[1].spec = seq);
    world.run_for(2 * SECOND);
    revert(&mut world);
    world.push_with(&[2, 3], |files, _| (files[1].ready_after, files[2].ready_after) = (Some(0), Some(30 * SECOND)));
    world.run_for(10 * SECOND);
    commit(&mut world, &[]);
    world.notify(0);
    world.wait_for(25 * SECOND, |world| world.stored[1].as_ref().unwrap().spec == 1);
    world.pause_parents(30 * SECOND);
    world.run_for(25 * SECOND);
    assert_eq!(world.versions(), [0, 3, 0], "{}", world.story());
}
