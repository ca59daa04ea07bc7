//! A parent outside the gate that delivers one commit's specs over several seconds.

use super::*;

/// Whether its parent has given it the spec of the first commit.
fn has_spec(world: &World, index: usize) -> bool {
    world.stored[index].as_ref().unwrap().spec == 1
}

/// A line of three, whose parent is in no wave.
fn under_a_parent() -> Scenario {
    let mut scenario = Scenario::of(&[0, 0, 1, 2], json!({}), &[json!({}), json!({}), json!({})]);
    scenario.objects.iter_mut().for_each(|child| child.owner = Some(0));
    scenario.objects[0] = Object::owner(Role::Parent { lua: false });
    scenario.select_by_label();
    scenario
}

#[test]
fn specs_that_a_parents_sync_of_a_reverted_commit_delivers_are_not_taken_for_the_newest() {
    let scenario = under_a_parent();
    for seed in 0..100 {
        let mut world = World::new(scenario.clone(), fastrand::Rng::with_seed(seed), true);
        world.odds.slowness = 30;
        world.pause_parents(30 * SECOND);
        world.push_with(&[], |files, seq| files[1..].iter_mut().for_each(|file| file.spec = seq));
        world.run_for(22 * SECOND);
        revert(&mut world);
        world.push_with(&[1, 2, 3], |files, _| files[1].ready_after = Some(seed % 10 * SECOND));
        world.run_for(120 * SECOND);
        assert!(world.is_at_head(), "{}", world.story());
    }
}

/// It has given the first of three members a new SHA, and rests.
fn delivering(broken: usize, rest: u64) -> World {
    let mut scenario =
        Scenario::of(&[0, 0, 1, 2], json!({"onFailure": "Rollback", "defaults": {"timeout": "20s"}}), &[]);
    scenario.objects.iter_mut().for_each(|object| (object.owner, object.is_pinned) = (Some(0), true));
    scenario.objects[0] = Object::owner(Role::Parent { lua: true });
    let mut world = World::calm(scenario);
    world.push_with(&[1, 2, 3], |files, seq| {
        files[1..].iter_mut().for_each(|file| file.spec = seq);
        files[broken].ready_after = None;
    });
    world.wait_for(5 * SECOND, |world| has_spec(world, 1));
    assert!(!has_spec(&world, 2));
    world.pause_parents(rest);
    world
}

#[test]
fn the_specs_of_one_commit_are_returned_together() {
    let mut world = delivering(2, 15 * SECOND);
    world.run_for(10 * SECOND);
    assert_eq!(world.versions(), [1, 0, 0]);
    world.run_for(60 * SECOND);
    assert_eq!((world.ready().0, world.versions()), ("RolledBack", vec![0, 0, 0]), "{}", world.story());
}

#[test]
fn the_rest_of_the_failed_commit_does_not_end_the_hold_and_the_next_commit_does() {
    let mut world = delivering(1, 60 * SECOND);
    world.run_for(120 * SECOND);
    assert_eq!((world.ready().0, world.started(Purpose::Sync)), ("RolledBack", vec!["app1"]), "{}", world.story());
    world.push_with(&[1], |files, seq| files[1].spec = seq);
    world.run_for(30 * SECOND);
    assert!(world.is_at_head(), "{}", world.story());
}

#[test]
fn a_fix_in_a_spec_alone_ends_the_hold() {
    let mut scenario = Scenario::of(&[0, 0], json!({"onFailure": "Rollback", "defaults": {"timeout": "20s"}}), &[]);
    (scenario.objects[0], scenario.objects[1].owner) = (Object { repo: 1, ..Object::owner(Role::Set) }, Some(0));
    let mut world = World::calm(scenario);
    world.push_with(&[1], |files, _| files[1].ready_after = None);
    world.run_for(40 * SECOND);
    assert_eq!(world.ready().0, "RolledBack");
    world.commit(1, |files, seq| files[1].spec = seq);
    world.notify(0);
    world.run_for(10 * SECOND);
    assert_eq!(world.started(Purpose::Sync), ["app1", "app1"]);
}

#[test]
fn an_observed_child_that_a_parents_sync_of_a_reverted_commit_takes_back_passes_no_longer() {
    let mut scenario = under_a_parent();
    scenario.objects[1].is_member = false;
    let mut world = World::calm(scenario);
    world.pause_parents(20 * SECOND);
    world.push_with(&[], |files, seq| files[1].spec = seq);
    world.run_for(2 * SECOND);
    revert(&mut world);
    world.push_with(&[2, 3], |files, _| files[2].ready_after = Some(30 * SECOND));
    world.run_for(5 * SECOND);
    world.push(&[]);
    let is_back = |world: &World| has_spec(world, 1);
    world.wait_for(25 * SECOND, is_back);
    world.pause_parents(30 * SECOND);
    world.run_for(25 * SECOND);
    assert_eq!(world.versions(), [0, 3, 0], "{}", world.story());
    world.run_for(30 * SECOND);
    assert!(world.is_at_head(), "{}", world.story());
}

#[test]
fn a_member_parent_that_brings_the_fix_is_not_returned_for_what_it_fixes() {
    let mut scenario = Scenario::of(&[0, 1, 1, 1], json!({"onFailure": "Rollback"}), &[]).with_edges(&[(3, 2)]);
    scenario.is_installed = false;
    scenario.objects[0] = Object { role: Role::Parent { lua: false }, ..Object::member(0) };
    scenario.objects[1] = Object { owner: Some(0), is_pinned: true, ..Object::member(1) };
    let mut world = World::new(scenario, fastrand::Rng::with_seed(0), true);
    world.cut_off(1, 60 * SECOND, true);
    world.push_with(&[], |files, seq| files[1].spec = seq);
    world.run_for(90 * SECOND);
    assert_eq!(world.ready().0, "SyncFailed", "{}", world.story());
    world.pause_parents(40 * SECOND);
    world.push_with(&[1], |files, seq| files[1].spec = seq);
    world.run_for(70 * SECOND);
    assert!(world.is_at_head() && world.started(Purpose::Rollback).is_empty(), "{}", world.story());
}

#[test]
fn a_spec_that_arrives_after_its_members_sync_is_returned_with_the_rest_of_its_commit() {
    let mut scenario =
        Scenario::of(&[0, 0, 0, 1], json!({"onFailure": "Rollback", "defaults": {"timeout": "30s"}}), &[]);
    scenario.objects.iter_mut().for_each(|child| child.owner = Some(0));
    scenario.objects[0] = Object::owner(Role::Parent { lua: true });
    let mut world = World::calm(scenario);
    world.pause_parents(14 * SECOND);
    world.push_with(&[1], |files, seq| {
        files[1..].iter_mut().for_each(|file| file.spec = seq);
        (files[1].ready_after, files[3].ready_after) = (Some(8 * SECOND), None);
    });
    world.run_for(300 * SECOND);
    let specs: Vec<_> = world.workloads[1..].iter().map(|it| it.content.unwrap().spec).collect();
    assert_eq!((world.ready().0, world.versions(), specs), ("RolledBack", vec![0; 3], vec![0; 3]), "{}", world.story());
}

#[test]
fn a_parents_failed_sync_is_tried_again_only_for_a_childs_change_where_it_renders_the_same() {
    let mut scenario = Scenario::of(&[0, 1], json!({}), &[json!({"maxFailures": 1})]);
    scenario.objects[0] = Object { role: Role::Parent { lua: false }, ..Object::member(0) };
    scenario.objects[1].owner = Some(0);
    let mut world = World::calm(scenario);
    (world.has_api, world.odds.failed_sync) = (true, 100);
    world.push_with(&[], |files, seq| files[1].spec = seq);
    world.run_for(60 * SECOND);
    world.odds.failed_sync = 0;
    world.push(&[]);
    world.run_for(20 * SECOND);
    assert_eq!(world.started(Purpose::Sync), ["parent0"], "{}", world.story());
    world.push(&[1]);
    world.run_for(60 * SECOND);
    assert!(world.is_at_head(), "{}", world.story());
}

#[test]
fn a_parents_heal_that_waits_for_a_childs_health_gives_way_to_the_fix() {
    let mut scenario = Scenario::of(&[0, 1, 2], json!({}), &[]);
    scenario.objects[0] = Object { role: Role::Parent { lua: true }, ..Object::member(0) };
    scenario.objects[1..].iter_mut().for_each(|child| child.owner = Some(0));
    let mut world = World::calm(scenario);
    suspend(&mut world, "app1");
    world.remove(1);
    world.remove(2);
    world.notify(0);
    world.run_for(20 * SECOND);
    assert_eq!(world.started(Purpose::Heal), ["parent0"], "{}", world.story());
    world.push_with(&[], |files, seq| files[1].spec = seq);
    world.run_for(30 * SECOND);
    assert_eq!(world.started(Purpose::Sync), ["parent0"], "{}", world.story());
}

#[test]
fn a_spec_that_a_parent_puts_right_with_no_new_commit_goes_out_before_what_is_above() {
    let mut world = World::calm(under_a_parent());
    world.push_with(&[1, 2], |files, seq| (files[1].spec, files[1].ready_after) = (seq, Some(5 * SECOND)));
    // The parent's status shows the commit as delivered, as it does just after its sync of an older one has undone that.
    world.comparers[0].queued = None;
    world.write(0, |stored| (stored.status.as_mut().unwrap().source.revision, stored.refresh_asked) = (1, false));
    world.run_for(3 * SECOND);
    world.write(1, |stored| stored.spec = 1);
    world.notify(1);
    world.run_for(30 * SECOND);
    assert_eq!(world.started(Purpose::Sync), ["app1", "app1", "app2"], "{}", world.story());
}

#[test]
fn the_specs_of_one_commit_are_returned_together_although_another_lands_while_they_are_delivered() {
    let spec = json!({"onFailure": "Rollback", "defaults": {"timeout": "60s"}});
    let mut scenario = owned(Scenario::of(&[0, 0, 1, 1, 2], spec, &[]));
    scenario.objects[1..].iter_mut().for_each(|child| child.is_pinned = true);
    scenario.objects[3] = Object::member(1);
    let mut world = World::calm(scenario);
    world.pause_parents(14 * SECOND);
    world.push_with(&[1, 2, 3, 4], |files, seq| {
        (files[1].spec, files[2].spec, files[4].spec, files[4].ready_after) = (seq, seq, seq, None);
    });
    world.run_for(8 * SECOND);
    world.push(&[3]);
    world.run_for(120 * SECOND);
    assert_eq!((world.ready().0, world.versions()), ("RolledBack", vec![0; 4]), "{}", world.story());
}

#[test]
fn a_child_that_hears_of_a_commit_before_its_set_is_synced_once_with_the_spec_of_that_commit() {
    let mut scenario = owned(Scenario::of(&[0, 0, 1], json!({}), &[]));
    scenario.objects[0] = Object::owner(Role::Set);
    let mut world = World::calm(scenario);
    world.stop_polls();
    world.commit(0, |files, seq| (files[2].version, files[2].spec) = (seq, seq));
    world.notify(2);
    world.wait_for(20 * SECOND, |world| world.is_at_head());
    assert_eq!(world.started(Purpose::Sync), ["app2"], "{}", world.story());
}

#[test]
fn a_fix_that_a_parent_is_delivering_when_the_time_runs_out_is_not_lost_in_the_hold() {
    for has_api in [false, true] {
        let spec = json!({"onFailure": "Rollback", "defaults": {"timeout": "30s"}});
        let mut scenario = owned(Scenario::of(&[0, 0], spec, &[]));
        scenario.objects[1].is_pinned = true;
        let mut world = World::calm(scenario);
        world.has_api = has_api;
        world.push_with(&[1], |files, seq| (files[1].spec, files[1].ready_after) = (seq, None));
        world.run_for(28 * SECOND);
        world.pause_parents(6 * SECOND);
        world.push_with(&[1], |files, seq| files[1].spec = seq);
        world.wait_for(30 * SECOND, |world| world.is_at_head());
    }
}

#[test]
fn a_spec_that_a_set_delivers_late_joins_the_rollout_of_its_commit() {
    let mut scenario = Scenario::of(&[0, 0, 1], json!({}), &[]);
    (scenario.objects[0], scenario.objects[2].owner) = (Object::owner(Role::Set), Some(0));
    let mut world = World::calm(scenario);
    world.stop_polls();
    world
        .commit(0, |files, seq| (files[1].version, files[1].ready_after, files[2].spec) = (seq, Some(8 * SECOND), seq));
    world.notify(1);
    world.run_for(3 * SECOND);
    world.notify(0);
    world.wait_for(20 * SECOND, |world| world.is_at_head());
    assert_eq!(world.count(EventReason::RolloutStarted), 1, "{}", world.story());
}

#[test]
fn a_late_spec_joins_the_rollout_that_took_another_of_its_commit_after_the_parent_had_moved_on() {
    let mut scenario = under_a_parent();
    (scenario.objects[3].repo, scenario.spec.on_failure) = (1, Some(crate::api::OnFailure::Rollback));
    for seed in 0..10 {
        let mut world = World::new(scenario.clone(), fastrand::Rng::with_seed(seed), true);
        world.run_for(SECOND);
        world.stop_polls();
        world.pause_parents(16 * SECOND + seed * 300);
        world.push_with(&[], |files, seq| files[1..].iter_mut().for_each(|file| file.spec = seq));
        for index in [2, 1] {
            world.run_for(2 * SECOND);
            world.commit(0, |files, seq| (files[index].version, files[index].ready_after) = (seq, Some(3 * SECOND)));
            world.notify(index);
        }
        world.wait_for(60 * SECOND, |world| world.is_at_head());
        assert_eq!(world.count(EventReason::RolloutStarted), 1, "{}", world.story());
    }
}

#[test]
fn a_spec_that_comes_late_joins_a_rollout_in_which_its_parent_has_no_other_child() {
    let mut scenario = Scenario::of(&[0, 0, 1], json!({}), &[]);
    scenario.objects[0] = Object::owner(Role::Parent { lua: false });
    (scenario.objects[2].owner, scenario.objects[2].repo) = (Some(0), 1);
    let mut world = World::calm(scenario);
    world.pause_parents(3 * SECOND);
    world.push_with(&[1], |files, seq| (files[1].ready_after, files[2].spec) = (Some(7 * SECOND), seq));
    world.wait_for(20 * SECOND, |world| world.is_at_head());
    assert_eq!(world.count(EventReason::RolloutStarted), 1, "{}", world.story());
}

#[test]
fn a_childs_later_version_or_spec_lets_the_task_above_it_go_first() {
    for is_spec in [false, true] {
        let mut scenario = under_a_parent();
        scenario.objects[0].repo = 1;
        let mut world = World::calm(scenario);
        world.push_with(&[1, 2], |files, _| files[1].ready_after = Some(7 * SECOND));
        world.run_for(4 * SECOND);
        match is_spec {
            true => world.commit(1, |files, seq| files[1].spec = seq),
            false => commit(&mut world, &[1]),
        }
        world.notify(usize::from(!is_spec));
        world.run_for(30 * SECOND);
        assert_eq!(world.started(Purpose::Sync), ["app1", "app2", "app1"], "{}", world.story());
        assert_eq!(world.count(EventReason::RolloutStarted), 2, "{}", world.story());
    }
}

#[test]
fn a_childs_failed_sync_is_rolled_back_although_its_parent_is_a_member_or_never_delivers() {
    for is_member in [true, false] {
        let mut scenario = owned(Scenario::of(&[0, 1], json!({"onFailure": "Rollback"}), &[json!({"optional": true})]));
        (scenario.objects[0].is_member, scenario.objects[0].wave) = (is_member, is_member.then_some(0));
        let mut world = hooked(scenario);
        world.push_with(&[1], |files, _| (files[1].hook_fails, files[1].ready_after) = (true, Some(5 * SECOND)));
        world.run_for(3 * SECOND);
        if !is_member {
            world.pause_parents(600 * SECOND);
            world.push_with(&[], |files, seq| files[1].spec = seq);
        }
        world.wait_for(60 * SECOND, |world| world.started(Purpose::Rollback) == ["app1"]);
    }
}

/// A parent that is a member, two waves above it, and a branch beside those. That branch is done first, and so settles the
/// parent's task while the parent is still delivering.
fn beside_a_quick_branch() -> Scenario {
    let spec = json!({"onFailure": "Rollback", "defaults": {"timeout": "20s"}});
    let mut scenario = Scenario::of(&[0, 1, 2, 3], spec, &[json!({}), json!({}), json!({}), json!({"after": ["w0"]})]);
    (scenario.objects[0].role, scenario.objects[2].owner) = (Role::Parent { lua: true }, Some(0));
    scenario
}

#[test]
fn a_dependency_does_not_settle_while_argo_cd_compares_a_new_spec_above_it() {
    let mut world = World::calm(beside_a_quick_branch());
    world.pause_parents(6 * SECOND);
    world.push_with(&[1, 2, 3], |files, seq| (files[2].spec, files[2].ready_after) = (seq, None));
    world.wait_for(10 * SECOND, |world| has_spec(world, 2));
    slow_comparison(&mut world, 2, 2 * SECOND);
    world.run_for(60 * SECOND);
    assert_eq!((world.ready().0, world.versions()), ("RolledBack", vec![0, 0, 1]), "{}", world.story());
}

#[test]
fn the_specs_of_one_commit_are_returned_together_although_their_parents_task_has_settled() {
    let mut scenario = beside_a_quick_branch();
    scenario.objects[1..3].iter_mut().for_each(|child| (child.owner, child.is_pinned) = (Some(0), true));
    let mut world = World::calm(scenario);
    world.push_with(&[1, 2, 3], |files, seq| (files[1].spec, files[2].spec, files[2].ready_after) = (seq, seq, None));
    world.wait_for(5 * SECOND, |world| has_spec(world, 1));
    world.pause_parents(15 * SECOND);
    world.run_for(10 * SECOND);
    assert_eq!(world.versions(), [1, 0, 1], "{}", world.story());
    world.run_for(60 * SECOND);
    assert_eq!((world.ready().0, world.versions()), ("RolledBack", vec![0, 0, 1]), "{}", world.story());
}

#[test]
fn a_parents_comparison_that_began_before_a_reverted_spec_arrived_does_not_vouch_for_it() {
    let mut scenario = owned(Scenario::of(&[0, 0, 1, 2], json!({}), &[json!({}), json!({"after": []})]));
    scenario.objects[0].role = Role::Parent { lua: true };
    let mut world = World::calm(scenario);
    world.stop_polls();
    world.pause_parents(5 * SECOND);
    world.push_with(&[], |files, seq| (files[1].spec, files[2].spec) = (seq, seq));
    world.run_for(2 * SECOND);
    world.commit(0, |files, seq| (files[1].spec, files[2].spec, files[3].version) = (0, 0, seq));
    world.notify(0);
    world.wait_for(5 * SECOND, |world| has_spec(world, 1));
    world.pause_parents(SECOND);
    slow_comparison(&mut world, 0, 3 * SECOND);
    let first = world.comparers[0].running.as_ref().unwrap().2;
    world.wait_for(5 * SECOND, |world| has_spec(world, 2) && world.now >= first);
    slow_comparison(&mut world, 0, 5 * SECOND);
    world.wait_for(60 * SECOND, |world| world.is_at_head());
}

#[test]
fn a_commit_that_a_late_spec_turns_up_in_another_repository_is_gathered() {
    let mut scenario = Scenario::of(&[0, 0, 0, 0], json!({"onFailure": "Rollback"}), &[]);
    scenario.objects[0] = Object::owner(Role::Parent { lua: false });
    scenario.objects[1].owner = Some(0);
    scenario.objects[1..3].iter_mut().for_each(|object| object.repo = 1);
    let mut world = World::calm(scenario);
    world.stop_polls();
    world.pause_parents(3 * SECOND);
    world.commit(1, |files, seq| (files[1].version, files[2].version) = (seq, seq));
    world
        .commit(0, |files, seq| (files[1].spec, files[3].version, files[3].ready_after) = (seq, seq, Some(7 * SECOND)));
    [0, 3].into_iter().for_each(|index| world.notify(index));
    world.wait_for(30 * SECOND, |world| world.is_at_head());
    assert_eq!(world.count(EventReason::RolloutStarted), 1, "{}", world.story());
}

#[test]
fn a_parent_that_was_rolled_back_delivers_the_fix_although_its_sync_and_a_spec_show_in_one_step() {
    let mut scenario = Scenario::of(&[0, 1, 2], json!({"onFailure": "Rollback", "defaults": {"timeout": "30s"}}), &[]);
    scenario.objects[0].role = Role::Parent { lua: true };
    scenario.objects[1..].iter_mut().for_each(|child| child.owner = Some(0));
    let mut world = World::calm(scenario);
    world.push_with(&[1], |files, seq| (files[1].spec, files[2].spec, files[1].ready_after) = (seq, seq, None));
    world.wait_for(120 * SECOND, |world| world.ready().0 == "RolledBack");
    world.push(&[1]);
    world.wait_for(5 * SECOND, |world| world.sync_of(0).is_some_and(|sync| sync.purpose == Purpose::Sync));
    world.cluster.watches.stalled_until = world.now + 2 * SECOND;
    world.wait_for(SECOND, |world| has_spec(world, 1));
    world.pause_parents(60 * SECOND);
    world.wait_for(15 * SECOND, |world| world.versions()[0] == 2);
}

#[test]
fn a_commit_that_is_reverted_while_a_parent_is_syncing_it_goes_no_higher() {
    let mut scenario = Scenario::of(&[0, 0, 1], json!({}), &[]);
    (scenario.objects[0], scenario.objects[1].owner) = (Object::owner(Role::Parent { lua: false }), Some(0));
    let mut world = World::calm(scenario);
    world.stop_polls();
    world.pause_parents(20 * SECOND);
    world.push_with(&[2], |files, seq| files[1].spec = seq);
    world.run_for(15 * SECOND);
    revert(&mut world);
    world.notify(0);
    world.run_for(60 * SECOND);
    assert_eq!(revisions_synced(&world, "app2"), [""; 0], "{}", world.story());
}

#[test]
fn a_parent_that_is_not_syncing_holds_each_child_for_ten_seconds_and_keeps_no_rollout_open() {
    let mut scenario = under_a_parent();
    scenario.objects[0].is_member = true;
    let mut world = World::calm(scenario);
    disown(&mut world, 0);
    hear_at_once(&mut world);
    world.push_with(&[2], |files, seq| files[2].spec = seq);
    world.wait_for(13 * SECOND, |world| world.versions()[1] == 1);
    world.wait_for(3 * SECOND, |world| world.count(EventReason::RolloutFinished) == 1);
}

#[test]
fn the_lowest_wave_waits_ten_seconds_in_all_for_a_parent_that_is_slow_to_deliver() {
    let mut world = World::calm(under_a_parent());
    world.pause_parents(60 * SECOND);
    hear_at_once(&mut world);
    world.push_with(&[1, 2], |files, seq| (files[1].spec, files[2].spec) = (seq, seq));
    world.wait_for(13 * SECOND, |world| world.versions()[0] == 1);
}

#[test]
fn a_later_commit_that_breaks_a_parent_holds_no_task_that_its_child_has_been_confirmed_for() {
    let mut scenario = Scenario::of(&[0, 0, 1], json!({}), &[json!({}), json!({"approval": "Manual"})]);
    (scenario.objects[0], scenario.objects[1].owner) = (Object::owner(Role::Parent { lua: false }), Some(0));
    scenario.objects[2].repo = 1;
    let mut world = World::calm(scenario);
    world.commit(1, |files, seq| files[2].version = seq);
    world.notify(2);
    world.run_for(5 * SECOND);
    world.commit(0, |files, _| files[0].renders = false);
    for index in [0, 1] {
        world.notify(index);
        world.run_for(2 * SECOND);
    }
    world.approve();
    world.wait_for(5 * SECOND, |world| world.versions() == [0, 1]);
}

#[test]
fn a_late_spec_in_a_branch_that_has_no_task_has_the_rest_of_that_branch_hear_of_its_commit() {
    let waves = [json!({}), json!({"after": []}), json!({})];
    let mut scenario = Scenario::of(&[0, 0, 1, 2], json!({"onFailure": "Rollback"}), &waves);
    scenario.objects[0] = Object { repo: 1, ..Object::owner(Role::Parent { lua: false }) };
    (scenario.objects[2].owner, scenario.objects[3].repo) = (Some(0), 1);
    let mut world = World::calm(scenario);
    world.stop_polls();
    world.pause_parents(5 * SECOND);
    world.commit(1, |files, seq| (files[2].spec, files[3].version) = (seq, seq));
    world.notify(0);
    world.run_for(SECOND);
    world.commit(0, |files, seq| (files[1].version, files[1].ready_after) = (seq, None));
    world.notify(1);
    world.wait_for(15 * SECOND, |world| world.versions()[2] == 1);
}

#[test]
fn a_rollout_finishes_although_a_child_that_it_does_not_change_keeps_their_parent_unhealthy() {
    let mut scenario = Scenario::of(&[0, 1, 2], json!({}), &[]);
    scenario.objects[0].role = Role::Parent { lua: true };
    scenario.objects[1..].iter_mut().for_each(|child| child.owner = Some(0));
    let mut world = World::calm(scenario);
    world.dip(2, 600 * SECOND);
    world.push(&[1]);
    world.wait_for(5 * SECOND, |world| world.count(EventReason::RolloutFinished) == 1);
}

#[test]
fn a_childs_failed_sync_is_rolled_back_once_the_parent_has_failed_to_deliver_its_next_spec() {
    let mut scenario = Scenario::of(&[0, 1, 2], json!({"onFailure": "Rollback"}), &[]);
    scenario.objects[0] = Object { role: Role::Parent { lua: false }, repo: 1, ..Object::member(0) };
    scenario.objects[1..].iter_mut().for_each(|child| child.owner = Some(0));
    let mut world = hooked(scenario);
    world.push_with(&[1], |files, _| (files[1].hook_fails, files[1].ready_after) = (true, Some(30 * SECOND)));
    world.run_for(12 * SECOND);
    world.odds.failed_sync = 100;
    world.commit(1, |files, seq| files[1].spec = seq);
    world.notify(0);
    world.wait_for(40 * SECOND, |world| world.count(EventReason::RollbackStarted) == 1);
}
