use super::record::task_states;
use super::*;
use crate::api::{TaskState, keys};
use crate::model::SyncOn;

fn linked(members: &[usize], spec: Value, waves: &[Value]) -> World {
    let mut world = with(members, spec, waves);
    world.has_api = true;
    world
}

/// Commits that change nothing, two seconds apart.
fn be_busy(world: &mut World, commits: usize) {
    for _ in 0..commits {
        world.push(&[]);
        world.run_for(2 * SECOND);
    }
}

/// The middle wave of three has failed at commit 1.
fn rolled_back(has_api: bool, hold: &str) -> World {
    let spec = json!({"onFailure": "Rollback", "rollbackHold": hold, "defaults": {"timeout": "20s"}});
    let mut world = with(&[0, 1, 2], spec, &[]);
    world.has_api = has_api;
    world.push_with(&[1], |files, _| files[1].ready_after = None);
    world.run_for(40 * SECOND);
    assert_eq!((world.ready().0, world.api_calls), ("RolledBack", 0));
    world
}

#[test]
fn a_hold_outlasts_commits_that_cannot_be_the_fix_and_a_restart() {
    let mut world = rolled_back(true, "UntilChange");
    be_busy(&mut world, 10);
    world.restart();
    world.push(&[2]);
    be_busy(&mut world, 10);
    assert_eq!((world.ready().0, world.started(Purpose::Sync)), ("RolledBack", vec!["app1"]));
    world.push(&[1]);
    be_busy(&mut world, 10);
    assert!(world.is_at_head(), "{}", world.story());
}

#[test]
fn a_change_in_a_dependency_alone_ends_a_hold() {
    let mut world = rolled_back(true, "UntilChange");
    world.push(&[0]);
    world.run_for(10 * SECOND);
    assert_eq!(world.versions(), [2, 1, 0]);
}

#[test]
fn a_fix_that_came_just_before_the_rollback_is_not_held() {
    let mut world = linked(&[0, 1], json!({"onFailure": "Rollback", "defaults": {"timeout": "8s"}}), &[]);
    world.push_with(&[0], |files, _| files[0].ready_after = None);
    world.run_for(7 * SECOND);
    world.push(&[0]);
    world.run_for(60 * SECOND);
    assert!(world.is_at_head(), "{}", world.story());
}

#[test]
fn with_no_answer_a_hold_stays_and_says_why() {
    let mut world = rolled_back(true, "UntilChange");
    world.is_api_down = true;
    world.push(&[1]);
    world.run_for(300 * SECOND);
    assert!(
        world.ready().1.contains("cannot tell whether a commit changes Application argocd/app1 (it cannot be reached)")
    );
    assert_eq!((&*world.status().warnings[0].reason, world.versions()), ("RenderingUnknown", vec![0, 0, 0]));
    assert!(world.api_calls < 25, "{}", world.api_calls);
    world.is_api_down = false;
    world.run_for(20 * SECOND);
    assert!(world.is_at_head() && world.status().warnings.is_empty(), "{}", world.story());
}

#[test]
fn answers_that_come_slower_than_commits_do_not_hide_a_fix() {
    let mut world = rolled_back(true, "UntilChange");
    world.api_delay = 5 * SECOND;
    be_busy(&mut world, 10);
    world.push(&[1]);
    be_busy(&mut world, 10);
    assert!(world.is_at_head(), "{}", world.story());
}

#[test]
fn without_the_api_any_commit_ends_a_hold_and_status_says_so() {
    let mut world = rolled_back(false, "UntilChange");
    assert!(world.ready().1.contains("Any commit deploys the failed release again"));
    be_busy(&mut world, 2);
    assert_eq!(world.versions(), [0, 1, 0]);
}

#[test]
fn until_retry_ends_at_a_retry_or_when_git_matches_what_runs() {
    let mut world = rolled_back(false, "UntilRetry");
    be_busy(&mut world, 5);
    world.push(&[1]);
    world.restart();
    world.run_for(60 * SECOND);
    assert_eq!((world.ready().0, world.versions()), ("RolledBack", vec![0, 0, 0]));
    world.annotate(keys::RETRY, "1");
    world.run_for(10 * SECOND);
    assert!(world.is_at_head(), "{}", world.story());

    let mut world = rolled_back(false, "UntilRetry");
    revert(&mut world);
    world.notify(1);
    world.run_for(10 * SECOND);
    assert_eq!((world.ready().0, world.started(Purpose::Sync)), ("AllWavesHealthy", vec!["app1"]));
}

fn token(world: &World) -> String {
    world.status().waves[1].approval.as_ref().unwrap().token.clone()
}

#[test]
fn a_token_stays_good_until_a_commit_changes_something() {
    let mut world = linked(&[0, 1, 2], json!({}), &[json!({}), json!({"approval": "Manual"})]);
    world.push(&[0, 1, 2]);
    world.run_for(10 * SECOND);
    assert_eq!(world.api_calls, 0);
    let first = token(&world);
    be_busy(&mut world, 20);
    assert_eq!((token(&world), world.count(EventReason::ApprovalNeeded)), (first.clone(), 1));

    world.push(&[0]);
    be_busy(&mut world, 5);
    let second = token(&world);
    assert_ne!(first, second);
    be_busy(&mut world, 5);
    world.approve();
    be_busy(&mut world, 5);
    assert!(world.is_at_head(), "{}", world.story());
}

#[test]
fn with_no_answer_a_token_is_void_as_without_the_api() {
    let mut world = linked(&[0, 1], json!({}), &[json!({}), json!({"approval": "Manual"})]);
    world.push(&[1]);
    world.run_for(10 * SECOND);
    let first = token(&world);
    world.is_api_down = true;
    be_busy(&mut world, 1);
    assert_ne!(token(&world), first);
}

#[test]
fn a_sync_that_failed_is_not_repeated_for_a_commit_that_changes_nothing() {
    let mut world = linked(&[0, 1], json!({}), &[]);
    world.scenario.objects[0].has_hook = true;
    world.push_with(&[0], |files, _| files[0].hook_fails = true);
    world.run_for(600 * SECOND);
    be_busy(&mut world, 20);
    assert_eq!((world.ready().0, world.started(Purpose::Sync)), ("SyncFailed", vec!["app0"]));
    world.push_with(&[], |files, _| files[0].hook_fails = false);
    world.run_for(20 * SECOND);
    assert!(world.is_at_head(), "{}", world.story());
}

#[test]
fn drift_stays_a_heal() {
    let mut world = linked(&[0], json!({}), &[]);
    for _ in 0..30 {
        world.drift(0);
        world.run_for(SECOND);
        be_busy(&mut world, 1);
    }
    assert!(world.started(Purpose::Sync).is_empty() && !world.started(Purpose::Heal).is_empty(), "{}", world.story());
    world.push(&[0]);
    world.run_for(10 * SECOND);
    assert_eq!(world.started(Purpose::Sync), ["app0"]);
}

#[test]
fn sync_on_revision_syncs_at_each_target_or_with_the_api_at_each_that_renders_differently() {
    for (has_api, syncs) in [(false, 4), (true, 1)] {
        let mut world = plain(&[0, 1]);
        world.has_api = has_api;
        world.scenario.objects[0].has_hook = true;
        world.snapshots.blank_mut(0).sync_on = SyncOn::Revision;
        world.restart();
        world.push(&[0]);
        world.run_for(10 * SECOND);
        be_busy(&mut world, 2);
        world.restart();
        be_busy(&mut world, 1);
        world.run_for(10 * SECOND);
        assert_eq!((world.ready().0, world.started(Purpose::Sync).len()), ("AllWavesHealthy", syncs));

        world.push_with(&[1], |files, _| files[0].hook_fails = true);
        world.run_for(600 * SECOND);
        assert_eq!((world.ready().0, world.versions()), ("SyncFailed", vec![1, 0]));
    }
}

#[test]
fn a_fix_in_a_childs_spec_ends_a_hold_that_began_while_its_parent_was_delivering() {
    let spec = json!({"onFailure": "Rollback", "defaults": {"timeout": "20s"}});
    let mut scenario = Scenario::of(&[0, 1], spec, &[]);
    scenario.objects.iter_mut().for_each(|child| (child.owner, child.is_pinned) = (Some(0), true));
    scenario.objects.insert(0, Object::owner(Role::Parent { lua: false }));
    let mut world = World::calm(scenario);
    world.has_api = true;
    world.push_with(&[1], |files, seq| (files[1].spec, files[1].ready_after) = (seq, None));
    world.run_for(15 * SECOND);
    world.pause_parents(30 * SECOND);
    world.push_with(&[2], |files, seq| files[2].spec = seq);
    world.run_for(60 * SECOND);
    be_busy(&mut world, 3);
    assert_eq!((world.ready().0, world.started(Purpose::Sync).len()), ("RolledBack", 1), "{}", world.story());
    world.push_with(&[1], |files, seq| files[1].spec = seq);
    world.run_for(60 * SECOND);
    assert!(world.is_at_head(), "{}", world.story());
}

#[test]
fn an_old_failure_looks_at_git_before_it_has_a_newer_commit_rolled_back() {
    let spec = json!({"onFailure": "Rollback", "defaults": {"timeout": "60s"}});
    let mut scenario = Scenario::of(&[0, 0, 0], spec, &[]).with_edges(&[(1, 0), (2, 0)]);
    scenario.is_installed = false;
    let mut world = World::new(scenario, fastrand::Rng::with_seed(1), true);
    world.has_api = true;
    world.cut_off(2, 30 * SECOND, true);
    world.run_for(40 * SECOND);
    assert_eq!(world.ready().0, "SyncFailed", "{}", world.story());
    world.commit(0, |files, seq| files.iter_mut().for_each(|file| file.version = seq));
    world.notify(1);
    world.run_for(20 * SECOND);
    assert!(world.is_at_head() && world.started(Purpose::Rollback).is_empty(), "{}", world.story());
}

#[test]
fn a_member_that_was_synced_by_hand_looks_at_git_before_it_has_its_wave_rolled_back() {
    let mut world = linked(&[0, 0], json!({"onFailure": "Rollback", "defaults": {"timeout": "60s"}}), &[]);
    world.push_with(&[0, 1], |files, _| files[0].ready_after = None);
    world.run_for(5 * SECOND);
    for member in [0, 1] {
        by_hand(&mut world, member, Purpose::Rollback, 0);
    }
    world.run_for(20 * SECOND);
    assert_eq!((world.phases(), task_states(&world)), (vec![WavePhase::Waiting], vec![TaskState::SyncedByHand; 2]));
    world.commit(0, |files, seq| files[0].mend(seq));
    world.comparers[0].next_poll = u64::MAX;
    world.notify(1);
    world.run_for(90 * SECOND);
    assert!(world.is_at_head() && world.started(Purpose::Rollback).is_empty(), "{}", world.story());
}

#[test]
fn a_sync_that_failed_is_repeated_once_an_observed_dependency_has_been_deployed() {
    for ready_after in [0, 500] {
        let mut scenario = Scenario::of(&[0, 1], json!({}), &[]);
        scenario.objects[0].is_member = false;
        let mut world = hooked(scenario);
        world.has_api = true;
        world.push_with(&[1], |files, _| files[1].hook_fails = true);
        world.run_for(20 * SECOND);
        be_busy(&mut world, 3);
        assert_eq!(world.started(Purpose::Sync), ["app1"]);
        world.push_with(&[0], |files, _| files[0].ready_after = Some(ready_after));
        world.wait_for(20 * SECOND, |world| world.started(Purpose::Sync).len() == 2);
    }
}

#[test]
fn a_change_that_a_persons_sync_keeps_back_does_not_cut_a_rollback_short() {
    let mut world = with(&[0, 1, 2], json!({"onFailure": "Rollback", "defaults": {"timeout": "30s"}}), &[]);
    world.has_api = true;
    world.push_with(&[0, 1, 2], |files, _| files[2].ready_after = Some(25 * SECOND));
    world.run_for(5 * SECOND);
    world.push(&[0]);
    world.run_for(SECOND);
    by_hand(&mut world, 0, Purpose::Heal, 1);
    world.run_for(55 * SECOND);
    assert_eq!(world.started(Purpose::Rollback), ["app2", "app1", "app0"], "{}", world.story());
    assert_eq!(world.api_calls, 1, "only a change in the wave that failed can end the hold\n{}", world.story());
}

#[test]
fn with_the_api_a_childs_fix_ends_the_hold_although_a_member_delivers_its_spec() {
    let mut scenario = Scenario::of(&[0, 1], json!({"onFailure": "Rollback", "defaults": {"timeout": "30s"}}), &[]);
    (scenario.objects[0].role, scenario.objects[1].owner) = (Role::Parent { lua: false }, Some(0));
    let mut world = World::calm(scenario);
    world.has_api = true;
    world.push_with(&[1], |files, _| files[1].ready_after = None);
    world.run_for(50 * SECOND);
    be_busy(&mut world, 3);
    assert_eq!((world.ready().0, world.started(Purpose::Sync)), ("RolledBack", vec!["app1"]), "{}", world.story());
    world.push(&[1]);
    world.wait_for(20 * SECOND, |world| world.is_at_head());
}

#[test]
fn a_token_stays_good_although_a_member_with_no_change_hears_of_each_commit() {
    let mut world = linked(&[0, 1, 1], json!({}), &[json!({}), json!({"approval": "Manual"})]);
    world.push(&[1]);
    world.run_for(10 * SECOND);
    let first = token(&world);
    be_busy(&mut world, 5);
    assert_eq!(token(&world), first, "{}", world.story());
}
