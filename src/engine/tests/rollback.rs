use super::*;
use crate::engine::simulation::{ByHand, operate};

fn failing_at_the_top() -> World {
    let mut world = with(&[0, 1, 2], json!({"onFailure": "Rollback", "defaults": {"timeout": "30s"}}), &[]);
    world.push_with(&[0, 2], |files, _| files[2].ready_after = None);
    world
}

#[test]
fn a_rollback_returns_what_changed_from_the_top_down_and_holds_until_git_changes() {
    let mut world = failing_at_the_top();
    world.run_for(60 * SECOND);
    world.restart();
    world.run_for(600 * SECOND);
    assert_eq!((world.ready().0, world.versions()), ("RolledBack", vec![0, 0, 0]));
    assert_eq!(world.started(Purpose::Rollback), ["app2", "app0"]);
    world.push(&[2]);
    world.run_for(20 * SECOND);
    assert!(world.is_at_head());
}

#[test]
fn a_fix_that_fails_too_is_rolled_back_to_before_the_first_change() {
    let mut world = failing_at_the_top();
    world.run_for(25 * SECOND);
    world.push_with(&[2], |files, _| files[2].ready_after = None);
    world.run_for(120 * SECOND);
    assert_eq!((world.ready().0, world.versions()), ("RolledBack", vec![0, 0, 0]));
}

#[test]
fn a_fix_that_only_another_member_has_heard_of_is_not_lost_in_the_hold() {
    let mut world = failing_at_the_top();
    world.run_for(10 * SECOND);
    world.commit(0, |files, seq| (files[2].version, files[2].ready_after) = (seq, Some(500)));
    world.notify(1);
    world.run_for(40 * SECOND);
    assert!(world.is_at_head(), "{}", world.story());
}

#[test]
fn the_member_that_failed_gets_the_fix_before_one_that_is_still_starting_after_its_rollback() {
    let spec = json!({"onFailure": "Rollback", "defaults": {"timeout": "60s", "maxParallel": 1}});
    let mut scenario = Scenario::of(&[0, 0], spec, &[]);
    scenario.objects[1].has_hook = true;
    let mut world = World::calm(scenario);
    world.push_with(&[0], |files, _| files[0].ready_after = Some(25 * SECOND));
    world.run_for(40 * SECOND);
    world.push_with(&[0, 1], |files, _| (files[0].ready_after, files[1].ready_after) = (Some(0), None));
    world.wait_for(90 * SECOND, |world| !world.started(Purpose::Rollback).is_empty());
    world.kill_controller(5 * SECOND);
    world.push(&[0, 1]);
    world.run_for(30 * SECOND);
    assert_eq!(world.started(Purpose::Sync)[3..], ["app1", "app0"], "{}", world.story());
    assert!(world.is_at_head());
}

/// `app0`'s heal has failed, and `app1`'s first sync has used up the timeout. Neither leaves anything to roll back.
fn timed_out_with_nothing_to_return(on_failure: &str) -> World {
    let mut scenario = Scenario::of(&[0, 0, 0], json!({"onFailure": on_failure, "defaults": {"timeout": "30s"}}), &[]);
    scenario.objects[0].repo = 1;
    scenario.objects[2] = Object::owner(Role::Parent { lua: false });
    scenario.objects[1] = Object { owner: Some(2), is_late: true, ..Object::member(0) };
    let mut world = World::calm(scenario);
    world.odds.failed_sync = 100;
    world.drift(0);
    world.run_for(20 * SECOND);
    world.odds.failed_sync = 0;
    world.commit(0, |files, seq| (files[1].exists, files[1].spec) = (true, seq));
    world.notify(2);
    world.run_for(600 * SECOND);
    world
}

#[test]
fn a_fix_for_a_wave_that_has_timed_out_gets_a_timeout_of_its_own() {
    for (on_failure, restarts) in [("Halt", false), ("Rollback", false), ("Rollback", true)] {
        let mut world = timed_out_with_nothing_to_return(on_failure);
        if restarts {
            world.kill_controller(5 * SECOND);
        }
        world.commit(1, |files, seq| (files[0].version, files[0].ready_after) = (seq, Some(20 * SECOND)));
        world.notify(0);
        world.run_for(15 * SECOND);
        assert_eq!(world.phases(), [WavePhase::Syncing], "{}", world.story());
        world.run_for(15 * SECOND);
        assert!(world.is_at_head() && world.started(Purpose::Rollback).is_empty(), "{}", world.story());
    }
}

/// The parent's rollback has put back `app1`'s old spec.
fn with_a_returned_parent() -> World {
    let mut scenario = Scenario::of(&[0, 1], json!({"onFailure": "Rollback"}), &[json!({}), json!({"timeout": "30s"})]);
    scenario.objects[0] = Object { role: Role::Parent { lua: true }, ..Object::member(0) };
    scenario.objects[1].owner = Some(0);
    let mut world = World::calm(scenario);
    world.push_with(&[1], |files, seq| (files[1].spec, files[1].ready_after) = (seq, None));
    world.run_for(120 * SECOND);
    assert_eq!(world.ready().0, "RolledBack");
    world
}

#[test]
fn a_spec_that_a_parents_rollback_put_back_is_not_synced_while_the_parent_delivers_the_fix() {
    let interruptions: [fn(&mut World); 3] = [|_| {}, World::restart, World::recreate_gate];
    for interrupt in interruptions {
        let mut world = with_a_returned_parent();
        world.pause_parents(28 * SECOND);
        world.push(&[1]);
        world.run_for(3 * SECOND);
        assert_eq!(world.started(Purpose::Sync), ["parent0", "app1", "parent0"]);
        interrupt(&mut world);
        world.run_for(20 * SECOND);
        assert_eq!(world.started(Purpose::Sync), ["parent0", "app1", "parent0"], "{}", world.story());
        world.run_for(20 * SECOND);
        assert!(world.is_at_head(), "{}", world.story());
    }
}

#[test]
fn a_spec_that_was_put_back_is_not_synced_when_the_parents_fix_fails_while_the_controller_is_down() {
    let mut world = with_a_returned_parent();
    world.odds.failed_sync = 100;
    world.push(&[1]);
    world.run_for(3 * SECOND);
    world.kill_controller(20 * SECOND);
    world.run_for(15 * SECOND);
    world.odds.failed_sync = 0;
    world.run_for(120 * SECOND);
    assert_eq!(world.started(Purpose::Sync), ["parent0", "app1", "parent0"], "{}", world.story());
    assert_eq!(world.ready().0, "RolledBack");
    world.push(&[1]);
    world.run_for(30 * SECOND);
    assert!(world.is_at_head(), "{}", world.story());
}

#[test]
fn only_the_first_successful_sync_after_a_rollback_says_that_it_follows_one() {
    let mut world = failing_at_the_top();
    world.run_for(60 * SECOND);
    for _ in 0..2 {
        world.restart();
        world.push(&[0, 2]);
        world.run_for(20 * SECOND);
    }
    let of_app0 = world.done.iter().filter(|action| &*action.app.key.name == "app0");
    let syncs = of_app0.filter_map(|action| match &action.verb {
        Verb::Operate { stamp, .. } if stamp.purpose == Purpose::Sync => Some(stamp.follows_rollback),
        _ => None,
    });
    assert_eq!(syncs.collect::<Vec<_>>(), [false, true, false], "{}", world.story());
}

/// The parent gives up on `app1`'s health after 90 s, so `app3` never gets its spec, and holds `app4`.
fn with_a_failed_parent() -> World {
    let mut scenario = Scenario::of(&[0, 1, 1, 2, 3], json!({"onFailure": "Rollback"}), &[]);
    scenario.objects[0] = Object { role: Role::Parent { lua: true }, ..Object::member(0) };
    scenario.objects[1..].iter_mut().for_each(|child| child.owner = Some(0));
    let mut world = World::calm(scenario);
    world.dip(1, 20 * SECOND);
    world.run_for(2 * SECOND);
    world.push_with(&[1, 4], |files, seq| {
        (files[1].spec, files[3].spec, files[1].ready_after) = (seq, seq, Some(120 * SECOND));
    });
    world.run_for(110 * SECOND);
    assert_eq!(world.phases()[3], WavePhase::Failed, "{}", world.story());
    world
}

#[test]
fn a_parents_failed_sync_is_rolled_back_once_a_wave_waits_for_what_it_did_not_deliver() {
    let mut world = with_a_failed_parent();
    world.run_for(300 * SECOND);
    let (reason, message) = world.ready();
    assert_eq!(reason, "RolledBack", "{}", world.story());
    assert!(world.started(Purpose::Rollback).ends_with(&["app1", "parent0"]), "{}", world.story());
    assert!(message.contains("argocd/parent0: its sync failed"), "{message}");
}

#[test]
fn a_fix_that_one_child_has_been_pinned_at_is_not_lost_in_the_hold() {
    let mut world = with_a_failed_parent();
    world.commit(0, |files, seq| (files[1].version, files[1].ready_after, files[2].version) = (seq, Some(500), seq));
    world.notify(2);
    world.run_for(60 * SECOND);
    assert!(world.is_at_head() && world.started(Purpose::Rollback).is_empty(), "{}", world.story());
}

#[test]
fn a_member_that_failed_without_a_change_is_named_as_left() {
    let mut world = with(&[0, 0, 1], json!({"onFailure": "Rollback", "defaults": {"timeout": "10s"}}), &[]);
    world.dip(1, 600 * SECOND);
    world.dip(2, 600 * SECOND);
    world.push(&[0]);
    world.run_for(20 * SECOND);
    let left = "Git changes; Application argocd/app1 is not Healthy, but was not changed by this rollout; push";
    assert!(world.ready().1.contains(left), "{:?}", world.ready());
}

#[test]
fn a_rollback_that_fails_goes_no_lower_and_never_loops() {
    let mut world = failing_at_the_top();
    world.run_for(10 * SECOND);
    world.odds.failed_sync = 100;
    world.run_for(60 * SECOND);
    world.restart();
    world.run_for(3600 * SECOND);
    assert_eq!((world.ready().0, world.started(Purpose::Rollback)), ("RollbackFailed", vec!["app2"]));
}

#[test]
fn returning_a_parent_returns_its_childrens_specs_and_that_does_not_end_the_hold() {
    let mut scenario = Scenario::of(&[0, 1, 2], json!({"onFailure": "Rollback", "defaults": {"timeout": "30s"}}), &[]);
    scenario.objects[0] = Object { role: Role::Parent { lua: false }, ..Object::member(0) };
    scenario.objects[1..].iter_mut().for_each(|child| (child.owner, child.repo) = (Some(0), 1));
    let mut world = World::calm(scenario);
    world.commit(1, |files, seq| (files[2].version, files[2].ready_after) = (seq, None));
    world.push_with(&[], |files, seq| files[1..].iter_mut().for_each(|file| file.spec = seq));
    world.run_for(600 * SECOND);
    assert_eq!((world.ready().0, world.started(Purpose::Rollback)), ("RolledBack", vec!["app2", "app1", "parent0"]));

    world.commit(1, |files, seq| (files[2].version, files[2].ready_after) = (seq, Some(500)));
    world.notify(2);
    world.run_for(30 * SECOND);
    assert!(world.is_at_head(), "{}", world.story());
}

#[test]
fn a_persons_selective_sync_is_not_taken_for_ours_after_a_restart() {
    let mut world = with(&[0, 1], json!({"onFailure": "Rollback", "defaults": {"timeout": "30s"}}), &[]);
    world.push_with(&[0, 1], |files, _| files[0].ready_after = None);
    world.run_for(5 * SECOND);
    world.kill_controller(10 * SECOND);
    operate(&mut world, 1, ByHand::SelectiveSync);
    world.run_for(90 * SECOND);
    assert_eq!((world.ready().0, world.started(Purpose::Rollback)), ("RolledBack", vec!["app0"]), "{}", world.story());
    assert_eq!(super::record::task_states(&world)[1], crate::api::TaskState::Unchanged);
}

#[test]
fn a_spec_that_a_parents_rollback_is_still_putting_back_is_not_synced() {
    let mut scenario = Scenario::of(&[0, 1, 2], json!({"onFailure": "Rollback", "defaults": {"timeout": "30s"}}), &[]);
    scenario.objects[0] = Object { role: Role::Parent { lua: true }, ..Object::member(0) };
    scenario.objects[1..].iter_mut().for_each(|child| child.owner = Some(0));
    let mut world = World::calm(scenario);
    world.push_with(&[1, 2], |files, seq| (files[1].spec, files[2].spec, files[2].ready_after) = (seq, seq, None));
    let is_put_back = |world: &World| world.stored[1].as_ref().unwrap().spec == 0;
    world.wait_for(90 * SECOND, |it| it.started(Purpose::Rollback).len() == 3 && is_put_back(it));
    world.pause_parents(25 * SECOND);
    world.push(&[1, 2]);
    world.run_for(20 * SECOND);
    assert_eq!(world.started(Purpose::Sync), ["parent0", "app1", "app2"], "{}", world.story());
    world.run_for(60 * SECOND);
    assert!(world.is_at_head(), "{}", world.story());
}

#[test]
fn a_child_that_a_parents_rollback_creates_anew_does_not_end_the_hold() {
    let mut scenario = Scenario::of(&[0, 1, 1], json!({"onFailure": "Rollback", "defaults": {"timeout": "30s"}}), &[]);
    scenario.objects[0] = Object { role: Role::Parent { lua: false }, ..Object::member(0) };
    scenario.objects[1..].iter_mut().for_each(|child| child.owner = Some(0));
    scenario.objects[2].is_temporary = true;
    let mut world = World::calm(scenario);
    world.push_with(&[1], |files, _| (files[1].ready_after, files[2].exists) = (None, false));
    world.run_for(120 * SECOND);
    assert!(world.stored[2].is_some(), "{}", world.story());
    assert_eq!((world.ready().0, world.started(Purpose::Sync)), ("RolledBack", vec!["parent0", "app1"]));
}

#[test]
fn a_member_that_hears_of_the_commit_after_the_others_have_started_is_returned_with_them() {
    let mut world = with(&[0, 1], json!({"onFailure": "Rollback", "defaults": {"timeout": "20s"}}), &[]);
    world.push_with(&[0, 1], |files, _| (files[0].ready_after, files[1].ready_after) = (Some(5 * SECOND), None));
    slow_comparison(&mut world, 1, 13 * SECOND);
    world.run_for(60 * SECOND);
    assert_eq!((world.ready().0, world.versions()), ("RolledBack", vec![0, 0]), "{}", world.story());
}

#[test]
fn a_commit_that_confirming_a_lower_wave_turns_up_is_returned_whole() {
    let mut scenario = Scenario::of(&[0, 1, 2], json!({"onFailure": "Rollback", "defaults": {"timeout": "20s"}}), &[]);
    scenario.objects[1].repo = 1;
    let mut world = World::calm(scenario);
    world.stop_polls();
    world.commit(0, |files, seq| (files[0].version, files[2].version, files[2].ready_after) = (seq, seq, None));
    world.commit(1, |files, seq| files[1].version = seq);
    world.notify(1);
    world.run_for(10 * SECOND);
    world.notify(2);
    world.run_for(60 * SECOND);
    assert_eq!((world.ready().0, world.versions()), ("RolledBack", vec![0; 3]), "{}", world.story());
}

#[test]
fn each_fix_that_only_another_member_has_heard_of_gets_its_look() {
    // It runs out before a member that blocks with no news is refreshed.
    let mut world = with(&[0, 1], json!({"onFailure": "Rollback", "defaults": {"timeout": "15s"}}), &[]);
    world.stop_polls();
    world.push_with(&[1], |files, _| files[1].ready_after = None);
    for ready_after in [None, Some(500)] {
        world.run_for(5 * SECOND);
        world.commit(0, |files, seq| (files[1].version, files[1].ready_after) = (seq, ready_after));
        world.notify(0);
        world.run_for(13 * SECOND);
    }
    assert_eq!((world.versions(), world.started(Purpose::Rollback).len()), (vec![0, 3], 0), "{}", world.story());
}

#[test]
fn a_history_limit_is_named_as_the_cause_before_a_first_install() {
    let mut world = World::calm(Scenario {
        history_limit: 1,
        ..Scenario::of(&[0, 1, 1], json!({"onFailure": "Rollback", "defaults": {"timeout": "30s"}}), &[])
    });
    world.write(0, |stored| stored.history.clear());
    world.push_with(&[0, 1], |files, _| files[1].ready_after = None);
    world.run_for(40 * SECOND);
    assert!(world.ready().1.contains("revisionHistoryLimit"), "{}", world.story());
}

#[test]
fn a_degraded_child_that_fails_its_parents_sync_at_each_retry_does_not_once_a_person_has_mended_it() {
    let waves = [json!({}), json!({"soak": "3m"})];
    let mut scenario = Scenario::of(&[0, 1, 2, 3], json!({"onFailure": "Rollback"}), &waves);
    scenario.objects[0] = Object { role: Role::Parent { lua: true }, ..Object::member(0) };
    scenario.objects[1..].iter_mut().for_each(|child| child.owner = Some(0));
    let mut world = World::calm(scenario);
    suspend(&mut world, "app2");
    world.push_with(&[2], |files, _| files[2].ready_after = None);
    world.run_for(5 * SECOND);
    operate(&mut world, 2, ByHand::Sync);
    world.annotate(crate::api::keys::SUSPEND, "false");
    world.run_for(100 * SECOND);
    world.push_with(&[1, 2], |files, seq| files[3].spec = seq);
    for retry in ["1", "2"] {
        world.run_for(600 * SECOND);
        assert_eq!((world.ready().0, world.versions()), ("RolledBack", vec![0, 1, 0]), "{}", world.story());
        if retry == "2" {
            operate(&mut world, 2, ByHand::Sync);
            world.run_for(5 * SECOND);
        }
        world.annotate(crate::api::keys::RETRY, retry);
    }
    world.wait_for(300 * SECOND, |world| world.is_at_head());
}

#[test]
fn a_fix_whose_sync_never_ends_either_is_rolled_back() {
    let mut world = hooked(Scenario::of(&[0], json!({"onFailure": "Rollback", "defaults": {"timeout": "30s"}}), &[]));
    for _ in 0..2 {
        world.push_with(&[0], |files, _| files[0].ready_after = None);
        world.run_for(20 * SECOND);
    }
    assert_eq!(world.versions(), [2]);
    world.wait_for(30 * SECOND, |world| world.versions() == [0]);
}
