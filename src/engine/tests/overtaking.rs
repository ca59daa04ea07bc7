//! A task that waits does not get a commit which a later one has replaced below it.

use super::*;

/// Two waves have a change that only the upper one has heard of, and the controller is down for another second.
fn heard_above_during_an_outage() -> World {
    let mut world = plain(&[0, 1]);
    world.stop_polls();
    world.kill_controller(2 * SECOND);
    commit(&mut world, &[0, 1]);
    world.notify(1);
    world.run_for(SECOND);
    world
}

#[test]
fn a_change_that_an_operation_hid_when_the_round_began_overtakes_what_waits_above_it() {
    let mut world = heard_above_during_an_outage();
    commit(&mut world, &[0, 1]);
    world.notify(0);
    by_hand(&mut world, 0, Purpose::Heal, 0);
    world.prolong(0, 3 * SECOND);
    world.run_for(30 * SECOND);
    assert_eq!(revisions_synced(&world, "app1"), ["2"], "{}", world.story());
}

#[test]
fn an_older_commit_that_one_member_shows_late_does_not_hide_the_newer_one_of_its_neighbour() {
    let mut world = with(&[0, 0, 1], json!({}), &[json!({"maxParallel": 2})]);
    world.stop_polls();
    commit(&mut world, &[0, 1, 2]);
    world.notify(0);
    world.comparers[0].queued.as_mut().unwrap().1 += 2 * SECOND;
    world.notify(2);
    slow_comparison(&mut world, 1, 4 * SECOND);
    commit(&mut world, &[0, 2]);
    world.run_for(30 * SECOND);
    assert_eq!(revisions_synced(&world, "app2"), ["2"], "{}", world.story());
}

#[test]
fn an_overtaken_task_waits_for_its_next_look_while_one_above_it_is_still_being_pinned() {
    let edges = [(2, 1), (3, 2), (4, 3), (5, 1)];
    let mut world = World::calm(owned(Scenario::of(&[0; 6], json!({}), &[]).with_edges(&edges)));
    world.stop_polls();
    world.push_with(&[2, 3, 4, 5], |files, _| {
        (files[2].ready_after, files[4].renders, files[5].ready_after) = (Some(16 * SECOND), false, None);
    });
    world.run_for(12 * SECOND);
    world.pause_parents(30 * SECOND);
    world.commit(0, |files, seq| {
        [1, 3, 5].into_iter().for_each(|index| files[index].version = seq);
        (files[4].spec, files[4].renders) = (seq, true);
    });
    [0, 4, 5].into_iter().for_each(|index| world.notify(index));
    world.run_for(60 * SECOND);
    assert_eq!(revisions_synced(&world, "app3"), ["2"], "{}", world.story());
}

#[test]
fn a_sync_that_has_started_runs_on_at_its_commit_when_a_newer_one_goes_out_below() {
    let mut world = hooked(Scenario::of(&[0, 0, 0], json!({}), &[]).with_edges(&[(1, 0), (2, 0)]));
    migrate(&mut world, 1, 100 * SECOND);
    world.run_for(15 * SECOND);
    world.push(&[0, 2]);
    world.run_for(15 * SECOND);
    assert_eq!((world.versions(), world.terminated().len()), (vec![2, 1, 2], 0), "{}", world.story());
}

#[test]
fn a_commit_that_is_reverted_before_a_dependency_has_had_it_goes_no_higher() {
    let cases = [(json!({"approval": "Manual"}), &[1, 2][..], 30), (json!({"maxParallel": 1}), &[0, 1, 2], 3)];
    for (wave, changed, pause) in cases {
        let mut world = with(&[0, 0, 1], json!({}), &[wave]);
        world.stop_polls();
        world.push_with(changed, |files, _| files[0].ready_after = Some(5 * SECOND));
        world.run_for(pause * SECOND);
        world.commit(0, |files, _| files.iter_mut().for_each(|file| file.version = 0));
        world.notify(1);
        world.run_for(20 * SECOND);
        assert_eq!((revisions_synced(&world, "app2").len(), world.versions()), (0, vec![0; 3]), "{}", world.story());
    }
}

#[test]
fn a_commit_that_is_reverted_before_an_observed_dependency_has_passed_on_it_goes_no_higher() {
    for (is_synced, has_api) in [(false, false), (true, false), (true, true)] {
        let mut scenario = Scenario::of(&[0, 1], json!({}), &[]);
        scenario.objects[0].is_member = !is_synced;
        let mut world = World::calm(scenario);
        world.has_api = has_api;
        disown(&mut world, 0);
        world.stop_polls();
        world.push_with(&[0, 1], |files, _| files[0].ready_after = None);
        world.run_for(30 * SECOND);
        revert(&mut world);
        world.notify(0);
        world.run_for(20 * SECOND);
        assert_eq!((world.started(Purpose::Sync).len(), world.versions()), (0, vec![0, 0]), "{}", world.story());
    }
}

#[test]
fn a_commit_whose_revert_deletes_a_new_dependency_goes_no_higher() {
    let mut scenario = owned(Scenario::of(&[0, 0, 0, 1], json!({}), &[]));
    scenario.objects[2].is_late = true;
    let mut world = World::calm(scenario);
    world.stop_polls();
    world.push_with(&[2, 3], |files, _| (files[2].exists, files[2].ready_after) = (true, None));
    world.run_for(30 * SECOND);
    revert(&mut world);
    world.notify(0);
    world.run_for(20 * SECOND);
    assert_eq!(world.started(Purpose::Sync), ["app2"], "{}", world.story());
}

#[test]
fn a_commit_that_broke_a_dependencys_parent_goes_no_higher_once_it_is_reverted() {
    let mut scenario = Scenario::of(&[0, 0, 1], json!({}), &[]);
    scenario.objects[0] = Object::owner(Role::Parent { lua: false });
    (scenario.objects[1].owner, scenario.objects[1].repo) = (Some(0), 1);
    let mut world = World::calm(scenario);
    world.stop_polls();
    world.push_with(&[2], |files, _| files[0].renders = false);
    world.run_for(30 * SECOND);
    revert(&mut world);
    world.notify(0);
    world.run_for(20 * SECOND);
    assert!(world.is_at_head() && world.started(Purpose::Sync).is_empty(), "{}", world.story());
}

/// A parent or a set, and two waves of one child whose spec names a commit.
fn pinned_by(role: Role) -> Scenario {
    let mut scenario = owned(Scenario::of(&[0, 0, 1], json!({}), &[]));
    scenario.objects[1..].iter_mut().for_each(|child| child.is_pinned = true);
    scenario.objects[0] = Object::owner(role);
    scenario
}

/// Moves the children to a new commit, of which only the first owner is told.
fn bump(world: &mut World, children: &[usize], ready_after: Option<u64>) {
    world.commit(0, |files, seq| {
        for child in children {
            (files[*child].spec, files[*child].version, files[*child].ready_after) = (seq, seq, ready_after);
        }
    });
    world.notify(0);
}

#[test]
fn a_spec_that_its_owner_replaces_while_the_wave_below_is_being_confirmed_goes_no_higher() {
    for role in [Role::Parent { lua: false }, Role::Set] {
        let mut world = World::calm(pinned_by(role));
        world.stop_polls();
        bump(&mut world, &[2], Some(500));
        world.wait_for(10 * SECOND, |world| world.refreshed().contains(&"app1"));
        slow_comparison(&mut world, 1, 3 * SECOND);
        bump(&mut world, &[1, 2], Some(500));
        world.run_for(30 * SECOND);
        assert_eq!(revisions_synced(&world, "app2"), ["2"], "{}", world.story());
    }
}

#[test]
fn a_spec_goes_no_higher_if_another_parent_is_found_to_have_its_fix() {
    let mut scenario = pinned_by(Role::Parent { lua: false });
    scenario.objects.push(Object::owner(Role::Parent { lua: false }));
    (scenario.objects[2].owner, scenario.objects[3].repo) = (Some(3), 1);
    let mut world = World::calm(scenario);
    world.stop_polls();
    world.commit(1, |files, seq| files[2].spec = seq);
    world.notify(3);
    bump(&mut world, &[1], None);
    world.run_for(30 * SECOND);
    let asked = world.refreshed().len();
    world.commit(1, |files, seq| files[2].spec = seq);
    bump(&mut world, &[1], Some(5 * SECOND));
    world.wait_for(10 * SECOND, |world| world.refreshed()[asked..].contains(&"parent3"));
    slow_comparison(&mut world, 3, 2 * SECOND);
    world.wait_for(10 * SECOND, |world| world.versions()[0] == 4);
    world.pause_parents(8 * SECOND);
    world.run_for(40 * SECOND);
    let synced = (revisions_synced(&world, "app2").len(), world.workloads[2].content.unwrap().spec);
    assert_eq!(synced, (1, 3), "{}", world.story());
}

#[test]
fn a_broken_spec_goes_no_higher_while_a_parent_that_checks_health_delivers_its_fix_wave_by_wave() {
    let mut world = World::calm(pinned_by(Role::Parent { lua: true }));
    world.stop_polls();
    bump(&mut world, &[1, 2], None);
    world.run_for(30 * SECOND);
    bump(&mut world, &[1, 2], Some(500));
    world.run_for(60 * SECOND);
    assert_eq!(revisions_synced(&world, "app2"), ["2"], "{}", world.story());
}

#[test]
fn a_commit_goes_no_higher_if_the_wave_below_only_ever_hears_of_its_revert() {
    let mut world = heard_above_during_an_outage();
    revert(&mut world);
    world.run_for(30 * SECOND);
    assert!(world.is_at_head() && world.started(Purpose::Sync).is_empty(), "{}", world.story());
}

#[test]
fn a_spec_that_a_parent_delivers_after_it_has_shown_the_revert_is_not_synced() {
    let mut world = World::calm(owned(Scenario::of(&[0, 0, 1], json!({}), &[])));
    world.stop_polls();
    world.pause_parents(3 * SECOND);
    world.commit(0, |files, seq| files[2].spec = seq);
    world.notify(0);
    world.run_for(SECOND);
    revert(&mut world);
    (0..3).for_each(|index| world.notify(index));
    world.wait_for(3 * SECOND, |world| world.stored[2].as_ref().unwrap().spec == 1);
    slow_comparison(&mut world, 0, 2 * SECOND);
    world.run_for(30 * SECOND);
    assert!(world.is_at_head() && world.started(Purpose::Sync).is_empty(), "{}", world.story());
}

#[test]
fn a_commit_goes_no_higher_if_the_wave_below_is_confirmed_late_and_at_its_revert() {
    let mut world = plain(&[0, 1]);
    world.stop_polls();
    commit(&mut world, &[0, 1]);
    world.notify(1);
    delay_comparison(&mut world, 0, 15 * SECOND);
    world.run_for(12 * SECOND);
    revert(&mut world);
    world.run_for(30 * SECOND);
    assert!(world.is_at_head() && world.started(Purpose::Sync).is_empty(), "{}", world.story());
}

#[test]
fn a_spec_is_not_taken_for_the_newest_while_its_set_has_yet_to_act_on_a_late_template() {
    let mut scenario = owned(Scenario::of(&[0, 0, 0, 1], json!({}), &[]));
    scenario.objects[1] = Object { owner: Some(0), ..Object::owner(Role::Set) };
    scenario.objects[2..].iter_mut().for_each(|child| (child.owner, child.is_pinned) = (Some(1), true));
    let mut world = World::calm(scenario);
    world.stop_polls();
    world.pause_parents(14 * SECOND);
    bump(&mut world, &[2, 3], Some(500));
    world.commit(0, |files, seq| (files[1].spec, files[2].spec) = (seq, seq));
    world.notify(1);
    world.wait_for(20 * SECOND, |world| world.stored[1].as_ref().unwrap().spec == 2);
    world.comparers[1].queued.as_mut().unwrap().1 += 500;
    world.run_for(40 * SECOND);
    assert_eq!(revisions_synced(&world, "app3"), ["2"], "{}", world.story());
}

/// Commits a new version of these each time that `app0` is refreshed, until it is synced.
fn overtake_each_look(world: &mut World, changed: &[usize]) {
    let before = world.started(Purpose::Sync).len();
    let is_over = |world: &World| world.started(Purpose::Sync).len() > before || !world.terminated().is_empty();
    while !is_over(world) {
        let asked = times_refreshed(world, "app0");
        assert!(asked < 20, "it looks for ever\n{}", world.story());
        world.wait_for(5 * SECOND, |world| times_refreshed(world, "app0") > asked || is_over(world));
        if times_refreshed(world, "app0") > asked {
            commit(world, changed);
        }
    }
}

#[test]
fn a_task_that_went_on_after_its_third_look_looks_once_more_ten_seconds_after_the_commits_stop() {
    for have_stopped in [true, false] {
        let mut scenario = Scenario::of(&[0, 1], json!({}), &[]);
        scenario.objects[1].repo = 1;
        let mut world = hooked(scenario);
        world.stop_polls();
        world.commit(1, |files, seq| files[1].version = seq);
        world.push_with(&[0], |files, _| files[0].hook_fails = true);
        world.wait_for(10 * SECOND, |world| world.ready().0 == "SyncFailed");
        world.push_with(&[0], |files, _| files[0].hook_fails = false);
        overtake_each_look(&mut world, &[0]);
        let (asked, began_at) = (times_refreshed(&world, "app1"), world.now);
        world.wait_for(5 * SECOND, |world| world.sync_of(0).is_some_and(|it| it.state == OperationState::AwaitingHook));
        world.prolong(0, 40 * SECOND);
        if !have_stopped {
            world.push(&[0]);
            world.run_for(SECOND);
        }
        world.commit(1, |files, _| files[1].version = 0);
        world.run_for(began_at + 9 * SECOND - world.now);
        assert_eq!(times_refreshed(&world, "app1"), asked, "{}", world.story());
        world.run_for(20 * SECOND);
        assert_eq!(times_refreshed(&world, "app1") > asked, have_stopped, "{}", world.story());
        world.wait_for(60 * SECOND, |world| world.is_at_head());
        assert!(revisions_synced(&world, "app1").is_empty(), "{}", world.story());
    }
}

#[test]
fn a_task_that_went_on_after_its_third_look_looks_again_once_it_shows_the_commit_that_is_going_out_below() {
    let mut scenario = Scenario::of(&[0, 1, 1], json!({}), &[]);
    scenario.objects[2].repo = 1;
    for seed in 0..20 {
        let mut world = hooked(scenario.clone());
        world.rng.seed(seed);
        world.stop_polls();
        hear_at_once(&mut world);
        world.commit(1, |files, seq| files[2].version = seq);
        world.push(&[0, 1]);
        overtake_each_look(&mut world, &[0, 1]);
        world.wait_for(30 * SECOND, |world| world.is_at_head());
        assert_eq!(revisions_synced(&world, "app1").len(), 1, "{}", world.story());
    }
}

#[test]
fn a_task_that_is_overtaken_has_no_other_branch_of_its_round_look_at_git_again() {
    let approval = json!({"approval": "Manual"});
    let mut scenario =
        Scenario::of(&[0, 1, 2, 3], json!({}), &[approval.clone(), json!({}), json!({"after": []}), approval]);
    scenario.objects[3].repo = 1;
    let mut world = World::calm(scenario);
    world.stop_polls();
    hear_at_once(&mut world);
    world.commit(1, |files, seq| files[3].version = seq);
    world.push(&[0, 1]);
    world.run_for(10 * SECOND);
    let asked = times_refreshed(&world, "app2");
    revert(&mut world);
    world.notify(0);
    world.run_for(10 * SECOND);
    assert_eq!((world.versions(), times_refreshed(&world, "app2")), (vec![0; 4], asked), "{}", world.story());
}

#[test]
fn a_task_that_is_behind_its_dependency_goes_on_as_soon_as_it_has_answered() {
    let mut world = plain(&[0, 1]);
    world.stop_polls();
    commit(&mut world, &[1]);
    world.notify(1);
    delay_comparison(&mut world, 0, 15 * SECOND);
    world.run_for(12 * SECOND);
    commit(&mut world, &[]);
    world.has_api = true;
    world.wait_for(6 * SECOND, |world| world.versions() == [0, 1]);
}

#[test]
fn a_pin_is_dropped_when_its_member_gets_another_destination() {
    for (moves_with_spec, syncs) in [(true, 1), (false, 2)] {
        let mut scenario = owned(Scenario::of(&[0, 0, 1], json!({}), &[]));
        (scenario.objects[0].repo, scenario.objects[2].moves_with_spec) = (1, moves_with_spec);
        let mut world = World::calm(scenario);
        world.push_with(&[1, 2], |files, _| files[1].ready_after = Some(7 * SECOND));
        world.run_for(4 * SECOND);
        world.commit(1, |files, seq| files[2].spec = seq);
        world.notify(0);
        world.wait_for(30 * SECOND, |world| world.is_at_head());
        assert_eq!(revisions_synced(&world, "app2").len(), syncs, "{}", world.story());
    }
}
