//! When a late prune begins, and when it is over.

use super::*;

fn after_all_waves(members: &[usize]) -> Scenario {
    Scenario::of(members, json!({"pruneOrder": "AfterAllWaves"}), &[])
}

#[test]
fn a_change_and_the_prune_of_what_it_leaves_are_one_rollout() {
    let mut world = World::calm(after_all_waves(&[0]));
    world.push_with(&[0], |files, seq| files[0].removed_extra = Some(seq));
    world.run_for(10 * SECOND);
    assert_eq!((world.is_at_head(), world.count(EventReason::RolloutStarted)), (true, 1), "{}", world.story());
}

#[test]
fn a_rollout_lasts_until_its_prune_has_ended_and_what_was_pruned_has_gone() {
    for lingers in [false, true] {
        let mut world = World::calm(after_all_waves(&[0]));
        world.push_with(&[], |files, seq| files[0].removed_extra = Some(seq));
        world.wait_for(5 * SECOND, |world| !world.started(Purpose::Prune).is_empty());
        if lingers {
            world.dip(0, 20 * SECOND)
        } else {
            world.prolong(0, 20 * SECOND)
        }
        world.run_for(15 * SECOND);
        assert_eq!(world.count(EventReason::RolloutFinished), 0, "{}", world.story());
        world.wait_for(10 * SECOND, |world| world.count(EventReason::RolloutFinished) == 1);
    }
}

#[test]
fn leftovers_that_a_later_commit_has_added_to_wait_for_that_commit() {
    let mut scenario = after_all_waves(&[0, 1, 1, 1, 2]);
    scenario.objects[0].role = Role::Parent { lua: false };
    scenario.objects[1..4].iter_mut().for_each(|child| child.owner = Some(0));
    let mut world = World::calm(scenario);
    world.stop_polls();
    world.push_with(&[4], |files, _| (files[1].exists, files[4].ready_after) = (false, Some(8 * SECOND)));
    world.run_for(4 * SECOND);
    world.commit(0, |files, seq| (files[2].exists, files[4].version) = (false, seq));
    world.notify(0);
    world.wait_for(30 * SECOND, |world| !world.started(Purpose::Prune).is_empty());
    assert_eq!(world.versions()[3], 2, "{}", world.story());
}

#[test]
fn nothing_is_pruned_while_a_parent_is_still_delivering_specs_to_the_rollout() {
    let mut world = World::calm(owned(after_all_waves(&[0, 0, 1])));
    world.push_with(&[1], |files, seq| (files[1].ready_after, files[2].removed_extra) = (Some(5 * SECOND), Some(seq)));
    world.run_for(3 * SECOND);
    world.pause_parents(20 * SECOND);
    world.commit(0, |files, seq| files[2].spec = seq);
    world.notify(0);
    world.run_for(15 * SECOND);
    assert!(world.started(Purpose::Prune).is_empty(), "{}", world.story());
    world.wait_for(20 * SECOND, |world| world.is_at_head());
}
