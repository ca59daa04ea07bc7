//! Branches that share a dependency and nothing else.

use super::*;
use crate::api::{RecordPhase, keys};

/// `app1` and `app2` depend on `app0`, and `app3` on `app1`.
pub fn fork(spec: Value) -> World {
    graph(4, &[(1, 0), (2, 0), (3, 1)], spec, json!({}))
}

pub fn recorded(world: &World) -> Vec<(i64, RecordPhase)> {
    world.gate.rollouts.values().filter_map(|it| Some((it.spec.number, it.spec.rollout.as_ref()?.phase))).collect()
}

/// `app2` depends on `app0` and on `app1`.
pub fn join(spec: Value) -> World {
    graph(3, &[(2, 0), (2, 1)], spec, json!({}))
}

#[test]
fn beside_a_broken_branch_the_other_and_their_dependency_take_every_commit() {
    let mut world = fork(json!({"historyLimit": 2}));
    world.push_with(&[0, 1, 2, 3], |files, _| files[1].ready_after = None);
    for commit in 1..6 {
        world.run_for(15 * SECOND);
        assert_eq!(world.versions(), [commit, 1, commit, 0], "{}", world.story());
        world.push(&[0, 2]);
    }
    world.run_for(15 * SECOND);
    let succeeded = RecordPhase::Succeeded;
    assert_eq!(recorded(&world), [(1, RecordPhase::Releasing), (5, succeeded), (6, succeeded)]);
    assert_eq!(world.status().waves[0].blockers[1].waits_for.as_deref(), Some("argocd/app1"));

    let token = world.status().rollout.clone().unwrap().token;
    world.restart();
    assert_eq!(world.status().rollout.clone().unwrap().token, token);
    world.push(&[1]);
    world.run_for(15 * SECOND);
    assert!(world.is_at_head() && world.status().rollout.is_none(), "{}", world.story());
    assert_eq!(recorded(&world), [(5, succeeded), (6, succeeded)]);
}

#[test]
fn a_branch_that_each_commit_breaks_anew_delays_the_other_by_seconds() {
    let mut world = fork(json!({}));
    for commit in 1..15 {
        world.push_with(&[0, 1, 2, 3], |files, _| files[1].ready_after = None);
        world.wait_for(15 * SECOND, |world| world.versions()[2] == commit);
    }
}

#[test]
fn a_slow_branch_finishes_although_every_commit_changes_the_dependency_that_it_shares() {
    let mut world = fork(json!({}));
    for _ in 0..150 {
        world.push_with(&[0, 1, 2, 3], |files, _| files[1].ready_after = Some(25 * SECOND));
        world.run_for(5 * SECOND);
    }
    assert!(world.versions()[3] > 0, "{:?}", world.versions());
}

#[test]
fn a_branch_that_awaits_approval_keeps_its_token_while_another_repository_rolls_out() {
    let waves = [json!({}), json!({"approval": "Manual"}), json!({"after": ["w0"]})];
    let mut scenario = Scenario::of(&[0, 1, 2], json!({}), &waves);
    scenario.objects[2].repo = 1;
    let mut world = World::calm(scenario);
    world.push(&[0, 1]);
    world.run_for(5 * SECOND);
    let token = |world: &World| world.status().waves[1].approval.clone().unwrap().token;
    let first = token(&world);
    for commit in 2..5 {
        world.commit(1, |files, seq| files[2].version = seq);
        world.notify(2);
        world.run_for(5 * SECOND);
        assert_eq!((world.versions(), token(&world)), (vec![1, 0, commit], first.clone()), "{}", world.story());
    }
    world.approve();
    world.run_for(5 * SECOND);
    assert!(world.is_at_head(), "{}", world.story());
}

#[test]
fn a_slow_branch_does_not_hold_a_change_in_the_other() {
    let mut world = fork(json!({}));
    world.push_with(&[1, 3], |files, _| files[1].ready_after = Some(8 * SECOND));
    world.run_for(SECOND);
    world.push(&[2]);
    world.run_for(3 * SECOND);
    assert_eq!(world.versions(), [0, 1, 2, 0]);
}

#[test]
fn a_shared_dependency_lets_the_moving_branch_go_first_and_what_needs_its_change_waits() {
    let mut world = fork(json!({}));
    world.push_with(&[1, 3], |files, _| files[1].ready_after = Some(8 * SECOND));
    world.run_for(SECOND);
    world.push(&[0, 2]);
    world.run_for(4 * SECOND);
    assert_eq!(world.versions(), [0, 1, 0, 0]);
    let blockers = &world.status().waves[0].blockers;
    assert!(blockers.iter().any(|it| it.message.contains("a newer one of Application argocd/app0")), "{blockers:?}");
    world.run_for(20 * SECOND);
    assert_eq!(world.started(Purpose::Sync), ["app1", "app3", "app0", "app2"], "{}", world.story());
}

#[test]
fn under_a_stream_of_commits_no_branch_starves() {
    // `app2` depends on two that take different times, and so are never at rest together.
    let mut world = graph(4, &[(2, 0), (2, 1), (3, 2)], json!({}), json!({}));
    for _ in 0..120 {
        world.push_with(&[0, 1, 2, 3], |files, _| {
            (files[0].ready_after, files[1].ready_after) = (Some(3100), Some(4700))
        });
        world.run_for(SECOND);
    }
    assert!(world.versions().iter().all(|version| *version > 90), "{:?}", world.versions());
}

#[test]
fn skipping_one_application_frees_what_names_it_for_that_rollout_only() {
    let mut world = fork(json!({}));
    world.push_with(&[1, 3], |files, _| files[1].ready_after = None);
    world.run_for(5 * SECOND);
    let token = world.status().rollout.clone().unwrap().token;
    world.judge.note_skip("app:argocd/app1");
    world.annotate(keys::SKIP, &format!("app:argocd/app1@{token} by on-call"));
    world.run_for(5 * SECOND);
    assert_eq!(world.versions(), [0, 1, 0, 1]);
    world.push(&[3]);
    world.run_for(60 * SECOND);
    assert_eq!(world.versions(), [0, 1, 0, 1]);
}

#[test]
fn a_leftover_waits_for_every_branch() {
    let mut world = fork(json!({"pruneOrder": "AfterAllWaves"}));
    world.push_with(&[1, 2], |files, seq| (files[1].ready_after, files[2].removed_extra) = (None, Some(seq)));
    world.run_for(60 * SECOND);
    world.push(&[2]);
    world.run_for(15 * SECOND);
    assert_eq!((world.versions(), world.workloads[2].has_extra), (vec![0, 1, 2, 0], true));
    world.push(&[1]);
    world.run_for(15 * SECOND);
    assert!(world.is_at_head(), "{}", world.story());
}

#[test]
fn a_branch_that_each_commit_breaks_anew_delays_one_that_joins_it_by_seconds() {
    let mut world = join(json!({}));
    for commit in 1..15 {
        world.push_with(&[0, 1, 2], |files, _| files[0].ready_after = None);
        world.wait_for(15 * SECOND, |world| world.versions()[1] == commit);
        world.run_for(SECOND);
    }
}

#[test]
fn a_skipped_application_gives_up_its_slot() {
    let mut world = graph(3, &[(2, 0), (2, 1)], json!({}), json!({"maxParallel": 1}));
    world.push_with(&[0, 1, 2], |files, _| (files[0].ready_after, files[1].ready_after) = (None, None));
    world.run_for(30 * SECOND);
    let [holder] = world.started(Purpose::Sync)[..] else { panic!("{}", world.story()) };
    let (name, token) = (format!("app:argocd/{holder}"), world.status().rollout.clone().unwrap().token);
    world.judge.note_skip(&name);
    world.annotate(keys::SKIP, &format!("{name}@{token}"));
    world.run_for(5 * SECOND);
    assert_eq!(world.versions(), [1, 1, 0], "{}", world.story());
}

#[test]
fn a_branch_that_has_long_been_broken_gets_no_new_patience_from_a_change_in_its_dependency() {
    for (renders, has_hook) in [(true, false), (false, false), (true, true)] {
        let mut scenario = Scenario::of(&[0; 4], json!({}), &[]).with_edges(&[(1, 0), (2, 0), (3, 1)]);
        (scenario.objects[1].repo, scenario.objects[1].has_hook) = (1, has_hook);
        let mut world = World::calm(scenario);
        for _ in 0..5 {
            world.commit(1, |files, seq| (files[1].version, files[1].ready_after) = (seq, None));
            world.notify(1);
            world.run_for(200 * SECOND);
        }
        world.commit(1, |files, _| files[1].renders = renders);
        world.notify(1);
        world.run_for(1800 * SECOND);
        for commit in 7..10 {
            world.push(&[0, 2, 3]);
            world.run_for(15 * SECOND);
            assert_eq!(world.versions()[2], commit, "{}", world.story());
        }
    }
}

#[test]
fn a_branch_that_hears_of_a_commit_much_later_joins_that_commits_rollout() {
    let mut world = graph(4, &[(1, 0), (3, 2)], json!({}), json!({}));
    world.stop_polls();
    world.commit(0, |files, seq| (files[0].version, files[0].ready_after, files[2].version) = (seq, None, seq));
    world.notify(0);
    world.run_for(30 * SECOND);
    world.notify(2);
    world.run_for(10 * SECOND);
    assert_eq!((world.versions(), recorded(&world).len()), (vec![1, 0, 1, 0], 1), "{}", world.story());
}

#[test]
fn a_commit_that_confirming_a_dependency_turns_up_is_not_brought_to_an_unrelated_branch() {
    let mut scenario = Scenario::of(&[0; 4], json!({}), &[]).with_edges(&[(1, 0), (3, 2)]);
    scenario.objects[1].repo = 1;
    let mut world = World::calm(scenario);
    world.stop_polls();
    commit(&mut world, &[0]);
    world.commit(1, |files, seq| files[1].version = seq);
    world.notify(1);
    world.run_for(10 * SECOND);
    assert_eq!(world.versions(), [1, 2, 0, 0]);
    assert!(!world.refreshed().contains(&"app2"), "{}", world.story());
}

#[test]
fn a_rollout_finishes_beside_a_branch_that_is_in_error() {
    let mut world = graph(4, &[(1, 0), (3, 2)], json!({}), json!({}));
    world.push_with(&[], |files, _| files[2].renders = false);
    world.run_for(SECOND);
    world.push(&[0]);
    world.run_for(15 * SECOND);
    assert_eq!(recorded(&world), [(1, RecordPhase::Succeeded)], "{}", world.story());
}

#[test]
fn a_rollout_stays_open_for_a_branch_that_still_awaits_its_spec_of_the_commit() {
    let mut scenario = Scenario::of(&[0; 4], json!({}), &[]).with_edges(&[(3, 1)]);
    (scenario.objects[0], scenario.objects[2].owner) = (Object::owner(Role::Parent { lua: false }), Some(0));
    let mut world = World::calm(scenario);
    world.pause_parents(6 * SECOND);
    hear_at_once(&mut world);
    world.push_with(&[1, 2], |files, seq| files[2].spec = seq);
    world.run_for(5 * SECOND);
    assert_eq!((world.versions(), recorded(&world)), (vec![1, 0, 0], vec![(1, RecordPhase::Releasing)]));
    world.wait_for(5 * SECOND, |world| world.is_at_head());
}

#[test]
fn the_end_of_another_branchs_rollout_leaves_a_timeout_running() {
    let mut world = graph(4, &[(1, 0), (3, 2)], json!({}), json!({"timeout": "30s"}));
    hear_at_once(&mut world);
    world.push_with(&[0], |files, _| files[0].ready_after = None);
    world.run_for(20 * SECOND);
    world.push(&[2]);
    world.wait_for(12 * SECOND, |world| world.ready().0 == "TimedOut");
}

#[test]
fn a_dependency_at_rest_takes_its_change_while_another_of_the_same_member_is_still_starting() {
    let mut world = join(json!({}));
    world.push_with(&[0], |files, _| files[0].ready_after = Some(8 * SECOND));
    world.run_for(SECOND);
    hear_at_once(&mut world);
    world.push(&[1, 2]);
    world.wait_for(4 * SECOND, |world| world.versions()[1] == 2);
}

#[test]
fn a_member_whose_dependencies_already_move_by_turns_gets_its_change() {
    let mut world = join(json!({}));
    for second in 0..60 {
        world.push_with(&[0, 1, 2][..2 + usize::from(second > 10)], |files, _| {
            (files[0].ready_after, files[1].ready_after) = (Some(3100), Some(4700))
        });
        world.run_for(SECOND);
        assert!(second < 30 || world.versions()[2] > 0, "{}", world.story());
    }
}
