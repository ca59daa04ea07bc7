//! What a rollback takes in, what it holds afterwards, and what ends that.

use super::record::task_states;
use super::*;
use crate::api::{RolloutPhase, TaskState};
use crate::engine::simulation::{ByHand, operate};

fn rolling_back(hold: &str) -> Value {
    json!({"onFailure": "Rollback", "rollbackHold": hold, "defaults": {"timeout": "60s"}})
}

#[test]
fn a_dependency_is_held_with_the_failure_unless_it_serves_another_branch() {
    for (edges, version) in [(&[(1, 0)][..], 0), (&[(1, 0), (2, 0)], 2)] {
        let mut world = graph(3, edges, rolling_back("UntilRetry"), json!({}));
        world.push_with(&[1], |files, _| files[1].ready_after = None);
        world.run_for(70 * SECOND);
        world.push(&[0]);
        world.run_for(20 * SECOND);
        assert_eq!((world.ready().0, world.versions()), ("RolledBack", vec![version, 0, 0]), "{}", world.story());
    }
}

/// `app1` and `app2` depend on `app0`.
fn fork() -> World {
    hooked(Scenario::of(&[0; 3], rolling_back("UntilRetry"), &[]).with_edges(&[(1, 0), (2, 0)]))
}

#[test]
fn a_dependency_stays_under_a_change_that_is_still_going_out() {
    let mut world = fork();
    world.push_with(&[0, 1, 2], |files, _| (files[1].hook_fails, files[2].ready_after) = (true, Some(40 * SECOND)));
    world.run_for(70 * SECOND);
    assert_eq!((world.started(Purpose::Rollback), world.versions()), (vec!["app1"], vec![1, 0, 1]));
}

#[test]
fn a_change_that_has_yet_to_start_is_held_with_the_dependency_that_goes_back() {
    let mut world = fork();
    suspend(&mut world, "app2");
    world.push_with(&[0, 1, 2], |files, _| files[1].hook_fails = true);
    world.run_for(30 * SECOND);
    world.annotate(crate::api::keys::SUSPEND, "false");
    world.run_for(30 * SECOND);
    assert_eq!((world.versions(), world.gate.rollouts.len()), (vec![0, 0, 0], 1), "{}", world.story());
}

#[test]
fn a_member_that_never_answers_does_not_put_off_the_rollback() {
    let mut world = with(&[0, 1], rolling_back("UntilChange"), &[]);
    world.stop_polls();
    world.push_with(&[0], |files, _| files[0].ready_after = None);
    world.comparers[1].queued.as_mut().unwrap().1 += 3600 * SECOND;
    world.wait_for(100 * SECOND, |world| world.started(Purpose::Rollback) == ["app0"]);
}

#[test]
fn a_new_spec_ends_any_hold_although_no_revision_renders_differently() {
    for hold in ["UntilChange", "UntilRetry"] {
        let mut scenario = owned(Scenario::of(&[0, 0], rolling_back(hold), &[]));
        scenario.objects[0].repo = 1;
        let mut world = World::calm(scenario);
        world.has_api = true;
        world.push_with(&[1], |files, _| files[1].ready_after = None);
        world.run_for(70 * SECOND);
        world.commit(1, |files, seq| files[1].spec = seq);
        world.notify(0);
        world.wait_for(10 * SECOND, |world| world.started(Purpose::Sync).len() == 2);
    }
}

/// The timeout runs out while the parent is delivering a spec to this child. Then comes a commit that changes nothing.
fn time_out_while_delivering(world: &mut World, child: usize) {
    world.run_for(55 * SECOND);
    world.pause_parents(30 * SECOND);
    world.push_with(&[], |files, seq| files[child].spec = seq);
    world.run_for(60 * SECOND);
    world.push(&[]);
    world.run_for(10 * SECOND);
}

#[test]
fn a_returned_childs_new_spec_ends_a_hold_that_began_while_its_parent_was_delivering() {
    let mut world = World::calm(owned(Scenario::of(&[0, 0, 1], rolling_back("UntilChange"), &[])));
    world.has_api = true;
    world.push_with(&[1], |files, _| files[1].ready_after = None);
    time_out_while_delivering(&mut world, 2);
    assert_eq!((world.ready().0, world.started(Purpose::Sync).len()), ("RolledBack", 1), "{}", world.story());
    world.push_with(&[], |files, seq| files[1].spec = seq);
    world.wait_for(10 * SECOND, |world| world.started(Purpose::Sync).len() == 2);
}

#[test]
fn a_deployment_of_an_observed_dependency_ends_a_hold() {
    let mut scenario = Scenario::of(&[0, 1], rolling_back("UntilChange"), &[]);
    scenario.objects[0].is_member = false;
    let mut world = World::calm(scenario);
    world.has_api = true;
    world.push_with(&[1], |files, _| files[1].ready_after = None);
    world.run_for(70 * SECOND);
    world.push(&[]);
    world.run_for(10 * SECOND);
    assert_eq!(world.ready().0, "RolledBack");
    world.push(&[0]);
    world.wait_for(10 * SECOND, |world| world.started(Purpose::Sync).len() == 2);
}

#[test]
fn a_fix_that_the_hold_lists_for_another_member_ends_it_once_the_broken_one_hears_of_it() {
    let mut world = with(&[0, 0], rolling_back("UntilChange"), &[]);
    world.has_api = true;
    world.stop_polls();
    world.push_with(&[0], |files, _| (files[0].ready_after, files[1].renders) = (None, false));
    world.run_for(55 * SECOND);
    world.commit(0, |files, seq| files.iter_mut().for_each(|file| file.mend(seq)));
    world.notify(1);
    world.run_for(60 * SECOND);
    world.notify(0);
    world.wait_for(20 * SECOND, |world| world.is_at_head());
}

fn failing_to_return() -> World {
    let mut world = with(&[0, 1], rolling_back("UntilRetry"), &[]);
    world.push_with(&[0, 1], |files, _| files[1].ready_after = None);
    world.run_for(10 * SECOND);
    world.odds.failed_sync = 100;
    world.run_for(70 * SECOND);
    world.odds.failed_sync = 0;
    world
}

#[test]
fn a_return_that_failed_is_not_tried_again_after_a_dry_run_and_a_restart() {
    let mut world = failing_to_return();
    operate(&mut world, 1, ByHand::DryRun);
    world.run_for(5 * SECOND);
    world.restart();
    world.run_for(60 * SECOND);
    assert_eq!((world.ready().0, world.started(Purpose::Rollback)), ("RollbackFailed", vec!["app1"]));
}

#[test]
fn a_rollback_goes_on_once_a_person_has_synced_what_it_failed_to_return_and_names_that() {
    let mut world = failing_to_return();
    operate(&mut world, 1, ByHand::Sync);
    world.run_for(30 * SECOND);
    world.restart();
    assert_eq!((world.ready().0, world.versions()), ("RolledBack", vec![0, 1]), "{}", world.story());
    assert!(world.ready().1.contains("argocd/app1 was synced by hand"), "{:?}", world.ready());
}

#[test]
fn a_member_that_was_out_of_reach_is_returned_when_its_cluster_is_back() {
    let mut world = with(&[0, 0], rolling_back("UntilRetry"), &[json!({"maxFailures": 1, "timeout": "10s"})]);
    world.push_with(&[0, 1], |files, _| files.iter_mut().for_each(|file| file.ready_after = None));
    world.run_for(3 * SECOND);
    world.cut_off(0, 60 * SECOND, false);
    world.run_for(50 * SECOND);
    assert_eq!(task_states(&world), [TaskState::NotReturned, TaskState::Returned], "{}", world.story());
    world.wait_for(120 * SECOND, |world| world.versions() == [0, 0]);
}

#[test]
fn a_failure_with_nothing_to_return_says_whether_pruning_has_begun() {
    for (prunes, why) in [(true, "as pruning has begun"), (false, "has changed nothing that a rollback could return")] {
        let mut spec = rolling_back("UntilChange");
        spec["pruneOrder"] = json!("AfterAllWaves");
        let mut world = with(&[0, 1], spec, &[]);
        world.push_with(&[], |files, seq| files.iter_mut().for_each(|file| file.removed_extra = Some(seq)));
        world.wait_for(5 * SECOND, |world| !prunes || !world.started(Purpose::Prune).is_empty());
        world.dip(0, 600 * SECOND);
        world.run_for(90 * SECOND);
        assert!(world.ready().1.contains(why), "{}", world.story());
    }
}

#[test]
fn with_the_api_a_commit_that_changes_nothing_does_not_put_off_the_rollback() {
    for (has_api, hold, syncs) in [(true, "UntilChange", 1), (true, "UntilRetry", 2), (false, "UntilChange", 2)] {
        let mut world = hooked(Scenario::of(&[0], rolling_back(hold), &[]));
        world.has_api = has_api;
        world.push_with(&[0], |files, _| (files[0].hook_fails, files[0].ready_after) = (true, Some(5 * SECOND)));
        world.run_for(2 * SECOND);
        world.push(&[]);
        world.run_for(30 * SECOND);
        assert_eq!((world.ready().0, world.started(Purpose::Sync).len()), ("RolledBack", syncs), "{}", world.story());
    }
}

#[test]
fn a_revert_ends_a_hold_that_has_left_one_member_to_a_person_and_never_reached_another() {
    let mut world = with(&[0, 1, 2], rolling_back("UntilRetry"), &[]);
    world.push_with(&[0, 1, 2], |files, _| files[1].ready_after = None);
    world.run_for(10 * SECOND);
    by_hand(&mut world, 0, Purpose::Rollback, 0);
    world.run_for(120 * SECOND);
    assert_eq!(world.ready().0, "RolledBack", "{}", world.story());
    revert(&mut world);
    world.push(&[]);
    world.wait_for(10 * SECOND, |world| world.is_at_head());
}

#[test]
fn a_first_install_does_not_keep_what_is_below_it_from_being_returned() {
    let mut scenario = owned(Scenario::of(&[0, 0, 1, 1], rolling_back("UntilChange"), &[]));
    scenario.objects[3].is_late = true;
    let mut world = World::calm(scenario);
    world.push_with(&[1], |files, _| (files[3].exists, files[3].ready_after) = (true, None));
    world.run_for(90 * SECOND);
    assert_eq!((world.ready().0, world.started(Purpose::Rollback)), ("RolledBack", vec!["app1"]), "{}", world.story());
}

#[test]
fn a_dependency_stays_under_a_change_that_an_earlier_rollback_failed_to_return() {
    let mut world = fork();
    world.push_with(&[0, 1, 2], |files, _| {
        (files[1].hook_fails, files[1].ready_after, files[2].ready_after) = (true, Some(5 * SECOND), None);
    });
    world.run_for(5 * SECOND);
    world.odds.failed_sync = 100;
    world.run_for(30 * SECOND);
    world.odds.failed_sync = 0;
    world.run_for(60 * SECOND);
    let mut rollouts = world.status().rollout.iter().chain(&world.status().later_rollouts);
    assert!(rollouts.any(|rollout| rollout.phase == RolloutPhase::RolledBack), "{}", world.story());
    assert_eq!(world.versions(), [1, 1, 0]);
}

#[test]
fn a_fix_that_only_a_leaving_member_has_heard_of_is_tried_before_a_rollback() {
    let mut spec = rolling_back("UntilChange");
    (spec["deletionOrder"], spec["pruneOrder"]) = (json!("Reverse"), json!("AfterAllWaves"));
    let mut world = with(&[0, 0], spec, &[]);
    world.stop_polls();
    world.push_with(&[0], |files, _| files[0].ready_after = None);
    world.run_for(5 * SECOND);
    world.delete(&[1]);
    world.run_for(52 * SECOND);
    world.commit(0, |files, seq| files[0].mend(seq));
    world.notify(1);
    world.run_for(30 * SECOND);
    assert_eq!((world.versions()[0], world.started(Purpose::Rollback)), (3, vec![]), "{}", world.story());
}

#[test]
fn a_member_whose_return_failed_looks_at_git_before_it_gets_the_failed_release_again() {
    let mut scenario = Scenario::of(&[0; 3], rolling_back("UntilChange"), &[]).with_edges(&[(1, 0), (2, 0)]);
    scenario.objects[2].repo = 1;
    let mut world = World::calm(scenario);
    world.stop_polls();
    world.cut_off(1, 30 * SECOND, true);
    world.push(&[0, 1]);
    world.run_for(60 * SECOND);
    assert_eq!(world.ready().0, "RollbackFailed", "{}", world.story());
    world.commit(0, |files, seq| (files[0].version, files[1].version) = (seq, seq));
    world.commit(1, |files, seq| files[2].version = seq);
    world.notify(2);
    world.wait_for(30 * SECOND, |world| world.versions()[1] > 0);
    assert_eq!(world.versions()[1], 2, "{}", world.story());
}

#[test]
fn a_hold_looks_only_at_the_parent_that_was_delivering_at_the_failure() {
    let spec = json!({"onFailure": "Rollback", "defaults": {"timeout": "30s"}});
    let mut scenario = Scenario::of(&[0, 0, 0, 1, 2], spec, &[]);
    scenario.objects[0] = Object { repo: 1, ..Object::owner(Role::Parent { lua: false }) };
    scenario.objects[1] = Object::owner(Role::Parent { lua: false });
    (scenario.objects[2].owner, scenario.objects[4].owner) = (Some(0), Some(1));
    let mut world = World::calm(scenario);
    world.pause_parents(55 * SECOND);
    world.push_with(&[2, 3], |files, seq| (files[3].ready_after, files[4].spec) = (None, seq));
    world.run_for(70 * SECOND);
    world.commit(1, |_, _| {});
    world.notify(0);
    world.run_for(20 * SECOND);
    assert_eq!((world.ready().0, world.versions()), ("RolledBack", vec![0; 3]), "{}", world.story());
}

#[test]
fn a_hold_does_not_end_while_another_rollback_waits_for_what_it_returns() {
    let spec = json!({"onFailure": "Rollback", "defaults": {"timeout": "60s"}});
    let mut world = graph(3, &[(2, 0), (2, 1)], spec, json!({"soak": "30s"}));
    world.has_api = true;
    world.push_with(&[0, 1, 2], |files, _| files[2].hook_fails = true);
    world.run_for(40 * SECOND);
    world.push_with(&[1], |files, _| {
        (files[0].renders, files[1].ready_after, files[2].hook_fails) = (false, None, false)
    });
    world.wait_for(70 * SECOND, |world| world.started(Purpose::Rollback) == ["app2"]);
    world.prolong(2, 5 * SECOND);
    world.run_for(4 * SECOND);
    assert_eq!(world.started(Purpose::Rollback), ["app2"], "{}", world.story());
    world.wait_for(20 * SECOND, |world| world.started(Purpose::Rollback).contains(&"app0"));
}

#[test]
fn a_change_that_has_yet_to_start_is_not_held_for_a_failure_beside_it() {
    let mut world = fork();
    suspend(&mut world, "app2");
    world.push_with(&[1, 2], |files, _| files[1].hook_fails = true);
    world.run_for(30 * SECOND);
    world.annotate(crate::api::keys::SUSPEND, "false");
    world.run_for(30 * SECOND);
    assert_eq!((world.ready().0, world.versions()), ("RolledBack", vec![0, 0, 1]), "{}", world.story());
}

#[test]
fn a_parent_that_was_delivering_to_another_branch_has_no_say_in_the_hold() {
    let spec = json!({"onFailure": "Rollback", "defaults": {"timeout": "30s"}});
    let mut scenario = Scenario::of(&[0, 0, 1], spec, &[json!({}), json!({"after": []})]);
    scenario.objects[0] = Object { repo: 1, ..Object::owner(Role::Parent { lua: false }) };
    scenario.objects[2].owner = Some(0);
    let mut world = World::calm(scenario);
    world.pause_parents(45 * SECOND);
    world.commit(1, |files, seq| files[2].spec = seq);
    world.push_with(&[1], |files, _| files[1].ready_after = None);
    world.run_for(60 * SECOND);
    world.commit(1, |_, _| {});
    world.notify(0);
    world.run_for(10 * SECOND);
    assert_eq!((world.ready().0, world.versions()[0]), ("RolledBack", 0), "{}", world.story());
}

#[test]
fn a_new_spec_ends_the_hold_of_a_member_whose_parent_the_gate_does_not_see() {
    let mut world = with(&[0], rolling_back("UntilRetry"), &[]);
    world.snapshots.blank_mut(0).shape.claim.annotation = Some("elsewhere".into());
    world.restart();
    world.push_with(&[0], |files, _| files[0].ready_after = None);
    world.run_for(70 * SECOND);
    world.commit(1, |files, seq| files[0].spec = seq);
    world.write(0, |stored| stored.spec = 2);
    world.notify(0);
    world.wait_for(10 * SECOND, |world| world.started(Purpose::Sync).len() == 2);
}

/// With the API, the middle one of three children is rolled back while their parent is delivering a spec to the top one.
fn held_while_delivering(is_pinned: bool) -> World {
    let mut scenario = owned(Scenario::of(&[0, 0, 1, 2], rolling_back("UntilChange"), &[]));
    scenario.objects[1].is_pinned = is_pinned;
    let mut world = World::calm(scenario);
    world.has_api = true;
    world.push_with(&[2, 3], |files, _| files[2].ready_after = None);
    time_out_while_delivering(&mut world, 3);
    world
}

#[test]
fn the_late_spec_of_a_child_that_only_waited_does_not_end_the_hold() {
    let world = held_while_delivering(false);
    assert_eq!((world.ready().0, world.started(Purpose::Sync)), ("RolledBack", vec!["app2"]), "{}", world.story());
}

#[test]
fn a_dependency_that_its_parent_moves_to_another_commit_ends_the_hold() {
    let mut world = held_while_delivering(true);
    world.push_with(&[1], |files, seq| files[1].spec = seq);
    world.wait_for(10 * SECOND, |world| world.versions()[0] == 4);
}

#[test]
fn a_hold_of_more_revisions_than_status_lists_ends_as_any_other() {
    for (hold, syncs) in [("UntilRetry", 1), ("UntilChange", 2)] {
        let mut scenario = Scenario::of(&[0], rolling_back(hold), &[]);
        scenario.objects[0].further_sources = 200;
        let mut world = World::calm(scenario);
        world.push_with(&[0], |files, _| files[0].ready_after = None);
        world.run_for(70 * SECOND);
        assert_eq!(world.ready().0, "RolledBack");
        world.push(&[0]);
        world.run_for(10 * SECOND);
        assert_eq!(world.started(Purpose::Sync).len(), syncs, "{}", world.story());
    }
}

#[test]
fn a_rollback_goes_on_once_a_person_has_mended_a_failed_return_that_only_the_record_knows_of() {
    let mut world = failing_to_return();
    operate(&mut world, 1, ByHand::DryRun);
    world.run_for(5 * SECOND);
    world.restart();
    operate(&mut world, 1, ByHand::Sync);
    world.wait_for(30 * SECOND, |world| world.ready().0 == "RolledBack" && world.versions()[0] == 0);
}

#[test]
fn a_return_that_is_running_keeps_its_dependency_waiting_although_its_cluster_is_lost() {
    let mut world = with(
        &[0, 1],
        rolling_back("UntilRetry"),
        &[json!({}), json!({"maxFailures": 1, "checks": super::checks::smoke("w1")})],
    );
    world.push_with(&[0, 1], |files, _| files[1].has_errors = true);
    world.wait_for(30 * SECOND, |world| !world.started(Purpose::Rollback).is_empty());
    world.prolong(1, 30 * SECOND);
    world.cut_off(1, 20 * SECOND, false);
    world.run_for(15 * SECOND);
    assert_eq!(world.started(Purpose::Rollback), ["app1"], "{}", world.story());
}

#[test]
fn a_fix_that_cuts_a_return_short_and_fails_too_goes_back_to_before_the_first_change() {
    let mut world = with(&[0], rolling_back("UntilChange"), &[]);
    world.push_with(&[0], |files, _| files[0].ready_after = None);
    world.wait_for(70 * SECOND, |world| {
        world.sync_of(0).is_some_and(|it| it.purpose == Purpose::Rollback && it.state == OperationState::Running)
    });
    world.prolong(0, 600 * SECOND);
    world.push_with(&[0], |files, _| files[0].ready_after = None);
    world.run_for(300 * SECOND);
    assert_eq!((revisions_synced(&world, "app0").len(), world.versions()), (2, vec![0]), "{}", world.story());
}
