//! What a rollback does to the branches beside the one that failed.

use super::branches::{fork, join, recorded};
use super::*;
use crate::api::{RecordPhase, keys};

fn rolling_back() -> Value {
    json!({"onFailure": "Rollback", "defaults": {"timeout": "60s"}})
}

pub fn kept(world: &World) -> &[String] {
    &world.status().rollout.as_ref().unwrap().rollback.as_ref().unwrap().kept
}

#[test]
fn a_rollback_leaves_the_other_branch_and_what_that_has_built_on() {
    let mut world = fork(rolling_back());
    world.push_with(&[0, 1, 2, 3], |files, _| files[1].ready_after = None);
    world.run_for(90 * SECOND);
    assert_eq!((world.ready().0, world.versions()), ("RolledBack", vec![1, 0, 1, 0]), "{}", world.story());
    assert!(world.ready().1.contains("argocd/app0 stays, as another branch has built on it"), "{:?}", world.ready());
    assert_eq!(kept(&world), ["argocd/app0"]);
}

#[test]
fn a_rollback_returns_a_dependency_unless_a_later_rollout_has_built_on_it() {
    for (later, versions) in [(&[][..], [0, 0, 0, 0]), (&[2], [1, 0, 2, 0])] {
        let mut world = fork(rolling_back());
        world.push_with(&[0, 1], |files, _| files[1].ready_after = None);
        world.run_for(20 * SECOND);
        world.push(later);
        world.run_for(20 * SECOND);
        world.restart();
        world.run_for(90 * SECOND);
        assert_eq!((world.ready().0, world.versions()), ("RolledBack", versions.to_vec()), "{}", world.story());
    }
}

#[test]
fn a_crash_between_the_writes_of_two_rollouts_does_not_lose_what_the_later_has_built_on() {
    // The newest rollout is the finished one, or a later one, and then a restart does not read the finished one.
    for has_third in [false, true] {
        let mut world = graph(5, &[(1, 0), (2, 0), (2, 3)], rolling_back(), json!({}));
        world.push_with(&[0, 1, 3, 4], |files, _| files[1].ready_after = None);
        world.run_for(20 * SECOND);
        world.push_with(&[2, 3], |files, _| files[2].ready_after = Some(8 * SECOND));
        world.run_for(4 * SECOND);
        if has_third {
            world.push_with(&[4], |files, _| files[4].ready_after = Some(50 * SECOND));
            world.run_for(2 * SECOND);
        }
        assert_eq!(recorded(&world).len(), 2 + usize::from(has_third));
        world.audience.crash_after = Some(RecordPhase::Succeeded);
        world.run_for(120 * SECOND);
        assert_eq!((world.audience.crash_after, &world.versions()[..3]), (None, &[1, 0, 2][..]), "{}", world.story());
    }
}

#[test]
fn a_rollback_holds_only_its_branch_and_only_that_ones_commits_end_the_hold() {
    let mut scenario = Scenario::of(&[0, 0, 0, 0], rolling_back(), &[]).with_edges(&[(1, 0), (3, 2)]);
    scenario.objects[2..].iter_mut().for_each(|object| object.repo = 1);
    let mut world = World::calm(scenario);
    world.push_with(&[0, 1], |files, _| files[1].ready_after = None);
    world.run_for(90 * SECOND);
    world.commit(1, |files, seq| (files[2].version, files[3].version) = (seq, seq));
    world.notify(3);
    world.run_for(10 * SECOND);
    world.restart();
    assert_eq!((world.ready().0, world.versions()), ("RolledBack", vec![0, 0, 2, 2]), "{}", world.story());
    world.push(&[1]);
    world.run_for(10 * SECOND);
    assert!(world.is_at_head(), "{}", world.story());
}

#[test]
fn what_is_returned_becomes_a_rollout_of_its_own_while_the_other_branch_goes_on() {
    let waves = [json!({"timeout": "20s"}), json!({"after": [], "approval": "Manual"})];
    let mut world = with(&[0, 1], json!({"onFailure": "Rollback"}), &waves);
    world.push_with(&[0, 1], |files, _| files[0].ready_after = None);
    world.run_for(40 * SECOND);
    assert_eq!(recorded(&world), [(1, RecordPhase::Releasing), (2, RecordPhase::RolledBack)]);
    assert!(world.status().later_rollouts[0].rollback.is_some());
    world.restart();
    world.approve();
    world.run_for(5 * SECOND);
    assert_eq!(world.versions(), [0, 1]);
    assert_eq!(recorded(&world), [(1, RecordPhase::Succeeded), (2, RecordPhase::RolledBack)]);
}

#[test]
fn a_branch_that_fails_after_many_commits_goes_back_by_one() {
    let waves = [json!({}), json!({"approval": "Manual"}), json!({"after": ["w0"]})];
    let mut world = with(&[0, 1, 2], rolling_back(), &waves);
    for changed in [&[0, 1, 2][..], &[0, 2], &[0, 2]] {
        world.push(changed);
        world.run_for(10 * SECOND);
    }
    world.push_with(&[0, 2], |files, _| files[2].ready_after = None);
    world.run_for(90 * SECOND);
    assert_eq!(world.versions(), [3, 0, 3], "{}", world.story());
}

#[test]
fn a_rollback_does_not_hold_a_branch_that_only_joins_the_failed_one() {
    let mut world = join(rolling_back());
    suspend(&mut world, "app1");
    world.push_with(&[0, 1, 2], |files, _| files[0].ready_after = None);
    world.run_for(90 * SECOND);
    assert_eq!(world.started(Purpose::Rollback), ["app0"], "{}", world.story());
    world.annotate(keys::SUSPEND, "false");
    world.run_for(15 * SECOND);
    assert_eq!(world.versions(), [0, 1, 0], "{}", world.story());
}

#[test]
fn a_rollback_names_what_stays_below_each_change_that_it_returns() {
    let mut world = graph(4, &[(1, 0), (2, 1), (3, 1)], rolling_back(), json!({}));
    world.push_with(&[1, 2, 3], |files, _| files[2].ready_after = None);
    world.run_for(5 * SECOND);
    world.push_with(&[1, 2], |files, _| files[0].renders = false);
    world.run_for(300 * SECOND);
    assert_eq!((world.ready().0, world.versions()), ("RolledBack", vec![0, 1, 0, 1]), "{}", world.story());
    assert!(world.ready().1.contains("argocd/app1 stays"), "{:?}", world.ready());
}

#[test]
fn a_rollback_does_not_hold_a_branch_under_a_join_that_it_returns() {
    let mut world = graph(3, &[(2, 0), (2, 1)], json!({"onFailure": "Rollback"}), json!({"timeout": "20s"}));
    world.push_with(&[2], |files, _| files[2].ready_after = Some(15 * SECOND));
    world.run_for(2 * SECOND);
    suspend(&mut world, "app1");
    world.push_with(&[0, 1], |files, _| files[0].ready_after = None);
    world.run_for(60 * SECOND);
    world.annotate(crate::api::keys::SUSPEND, "false");
    world.run_for(20 * SECOND);
    assert_eq!((world.ready().0, world.versions()), ("RolledBack", vec![0, 2, 0]), "{}", world.story());
}

#[test]
fn a_retry_takes_over_no_task_that_has_settled() {
    let mut world = fork(rolling_back());
    world.push_with(&[0, 1, 2], |files, _| files[1].ready_after = None);
    world.run_for(20 * SECOND);
    world.annotate(keys::RETRY, "1");
    world.run_for(5 * SECOND);
    let tasks = world.gate.current_rollouts().into_iter().flat_map(|object| object.spec.tasks);
    assert_eq!(tasks.map(|task| task.application).collect::<Vec<_>>(), ["argocd/app1"]);
}

#[test]
fn a_change_that_started_before_its_dependencys_has_not_built_on_that() {
    let mut world = fork(rolling_back());
    world.push_with(&[2], |files, _| files[2].ready_after = Some(30 * SECOND));
    world.run_for(15 * SECOND);
    world.push_with(&[0, 1], |files, _| files[1].ready_after = None);
    world.run_for(120 * SECOND);
    assert_eq!((world.ready().0, world.versions()), ("RolledBack", vec![0, 0, 1, 0]), "{}", world.story());
}

#[test]
fn a_change_that_is_found_in_a_dependency_brings_its_other_branches_into_the_rollout() {
    let mut world = fork(rolling_back());
    world.stop_polls();
    world.commit(0, |files, seq| files[..3].iter_mut().for_each(|file| file.version = seq));
    world.notify(1);
    world.run_for(10 * SECOND);
    assert_eq!((world.versions(), recorded(&world).len()), (vec![1, 1, 1, 0], 1), "{}", world.story());
}

#[test]
fn what_a_branch_has_built_on_settles_although_another_has_only_just_heard_of_the_commit() {
    let spec = json!({"onFailure": "Rollback", "defaults": {"timeout": "20s"}});
    let mut world = with(&[0, 1, 2, 2], spec, &[json!({}), json!({"after": ["w0"]}), json!({"after": ["w0"]})]);
    world.push_with(&[0, 1, 2, 3], |files, _| (files[1].ready_after, files[3].ready_after) = (Some(5 * SECOND), None));
    slow_comparison(&mut world, 2, 13 * SECOND);
    world.run_for(70 * SECOND);
    assert_eq!((world.ready().0, world.versions()), ("RolledBack", vec![1, 1, 0, 0]), "{}", world.story());
}

#[test]
fn a_branch_gets_the_fix_that_ends_its_hold_while_another_awaits_approval() {
    let waves = [json!({}), json!({"after": [], "approval": "Manual"})];
    let mut world = with(&[0, 1], json!({"onFailure": "Rollback", "defaults": {"timeout": "30s"}}), &waves);
    world.push_with(&[0, 1], |files, _| files[0].ready_after = None);
    world.run_for(40 * SECOND);
    assert_eq!(world.started(Purpose::Rollback), ["app0"]);
    world.push(&[0]);
    world.run_for(10 * SECOND);
    assert_eq!(world.versions(), [2, 0], "{}", world.story());
}

#[test]
fn a_change_in_one_branch_has_no_other_look_at_git() {
    for spec in [json!({}), rolling_back()] {
        let mut world = fork(spec);
        world.stop_polls();
        commit(&mut world, &[1]);
        world.notify(1);
        world.run_for(10 * SECOND);
        assert_eq!((world.versions(), world.refreshed()), (vec![0, 1, 0, 0], vec!["app0", "app3"]));
    }
}

#[test]
fn a_dependency_that_hears_of_the_commit_a_moment_after_what_needs_it_starts_at_once() {
    for seed in 0..10 {
        let mut world = World::calm(Scenario::of(&[0, 0, 1], rolling_back(), &[]).with_edges(&[(2, 0)]));
        world.rng.seed(seed);
        world.push_with(&[0, 1, 2], |files, _| files[1].ready_after = Some(5 * SECOND));
        world.wait_for(3 * SECOND, |world| world.versions()[..2] == [1, 1]);
    }
}

#[test]
fn another_branchs_rollout_neither_asks_nor_records_anything_of_what_a_rollback_holds() {
    let mut spec = rolling_back();
    spec["rollbackHold"] = json!("UntilRetry");
    let mut world = graph(4, &[(1, 0), (3, 2)], spec, json!({}));
    world.stop_polls();
    world.push_with(&[1], |files, _| files[1].ready_after = None);
    world.run_for(90 * SECOND);
    let asked = times_refreshed(&world, "app1");
    commit(&mut world, &[2]);
    world.notify(2);
    world.run_for(10 * SECOND);
    assert_eq!((world.versions()[2], times_refreshed(&world, "app1")), (2, asked), "{}", world.story());
    world.push_with(&[2], |files, _| files[2].ready_after = Some(3 * SECOND));
    world.run_for(10 * SECOND);
    assert_eq!(world.gate.rollouts[&(1, 1)].spec.rollout.as_ref().unwrap().revisions, ["1"]);
}

#[test]
fn the_look_before_a_rollback_takes_in_a_dependency_that_stays_and_no_unrelated_branch() {
    let waves = [
        json!({}),
        json!({"timeout": "15s"}),
        json!({"after": ["w0"]}),
        json!({"after": ["w1"]}),
        json!({"after": []}),
    ];
    let mut world = with(&[0, 1, 2, 3, 4], json!({"onFailure": "Rollback"}), &waves);
    world.stop_polls();
    world.push_with(&[0, 1, 2], |files, _| (files[1].ready_after, files[2].ready_after) = (None, None));
    world.run_for(5 * SECOND);
    commit(&mut world, &[0]);
    world.notify(3);
    world.wait_for(14 * SECOND, |world| world.versions()[0] == 2);
    assert_eq!(times_refreshed(&world, "app4"), 0, "{}", world.story());
}

#[test]
fn many_failures_with_nothing_to_return_do_not_hide_one_that_can_be_rolled_back() {
    let edges: Vec<_> = (0..17).map(|lower| (18, lower)).collect();
    let mut world = graph(19, &edges, rolling_back(), json!({}));
    (0..17).for_each(|index| world.dip(index, 600 * SECOND));
    world.run_for(SECOND);
    world.push(&[18]);
    world.run_for(20 * SECOND);
    world.push_with(&[17], |files, _| files[17].ready_after = None);
    world.wait_for(70 * SECOND, |world| world.started(Purpose::Rollback) == ["app17"]);
}
