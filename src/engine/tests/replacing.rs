//! When a rollout takes a newer change, and what that does to its clocks.

use super::*;
use crate::api::keys;

fn soaking() -> World {
    let mut world = with(&[0, 1], json!({}), &[json!({"soak": "60s"})]);
    world.push(&[0, 1]);
    world.run_for(20 * SECOND);
    world
}

#[test]
fn a_fix_restarts_the_soak_and_the_next_wave_gets_only_the_fix() {
    let mut world = soaking();
    world.push(&[0, 1]);
    world.run_for(58 * SECOND);
    assert_eq!(world.versions(), [2, 0]);
    world.run_for(8 * SECOND);
    assert_eq!((world.versions(), world.started(Purpose::Sync)), (vec![2, 2], vec!["app0", "app0", "app1"]));
}

#[test]
fn a_commit_that_changes_no_member_leaves_the_soak_alone() {
    let mut world = soaking();
    world.push(&[]);
    world.run_for(45 * SECOND);
    assert_eq!(world.versions(), [1, 1]);
}

fn restarted_three_times() -> World {
    let mut world = soaking();
    for commit in 2..=5 {
        world.push(&[0, 1]);
        world.run_for(20 * SECOND);
        assert_eq!(world.versions(), [commit.min(4), 0]);
    }
    world
}

#[test]
fn a_soak_gives_way_three_times_in_a_row_and_then_runs_out() {
    let mut world = restarted_three_times();
    assert!(world.ready().1.contains("retry"), "{:?}", world.ready());
    world.run_for(30 * SECOND);
    assert_eq!(world.versions(), [5, 4]);
}

#[test]
fn a_retry_takes_the_change_that_waits_for_a_soak() {
    let mut world = restarted_three_times();
    world.annotate(keys::RETRY, "1");
    world.run_for(5 * SECOND);
    assert_eq!(world.versions(), [5, 0]);
}

#[test]
fn a_soak_that_dips_gives_way_however_often_it_has() {
    let mut world = restarted_three_times();
    world.dip(0, 3 * SECOND);
    world.run_for(8 * SECOND);
    assert_eq!(world.versions(), [5, 0]);
}

#[test]
fn a_commit_that_came_while_the_waves_were_pinned_reaches_the_top_once_commits_stop() {
    for commits in 2..10 {
        let mut scenario = Scenario::of(&[0, 1, 1], json!({}), &[]);
        // A change in another repository has the lowest refreshed in every round.
        scenario.objects[2].repo = 1;
        let mut world = World::calm(scenario);
        world.commit(1, |files, seq| files[2].version = seq);
        world.notify(2);
        for _ in 0..commits {
            let asked = |world: &World| times_refreshed(world, "app0");
            let before = asked(&world);
            if world.run_until(world.now + 3 * SECOND, |world| asked(world) > before) {
                world.commit(0, |files, seq| {
                    (files[0].version, files[0].ready_after, files[1].version) = (seq, Some(30 * SECOND), seq);
                });
            }
        }
        world.run_for(120 * SECOND);
        let syncs_of_top = world.started(Purpose::Sync).iter().filter(|name| **name == "app1").count();
        assert!(world.is_at_head() && syncs_of_top == 1, "{}", world.story());
    }
}

#[test]
fn a_revert_that_only_the_lowest_wave_hears_of_during_a_soak_reaches_the_top() {
    let mut world = with(&[0, 1, 2], json!({}), &[json!({}), json!({"soak": "20s"})]);
    world.push(&[0, 1, 2]);
    world.run_for(10 * SECOND);
    world.commit(0, |files, _| files.iter_mut().for_each(|file| file.version = 0));
    world.notify(0);
    world.run_for(60 * SECOND);
    assert_eq!(world.started(Purpose::Sync), ["app0", "app1", "app0", "app1"]);
}

#[test]
fn a_wave_that_timed_out_gets_a_full_timeout_after_a_fix_below_it() {
    let mut world = with(&[0, 1], json!({}), &[json!({}), json!({"timeout": "20s"})]);
    world.push_with(&[1], |files, _| files[1].ready_after = None);
    world.run_for(30 * SECOND);
    assert_eq!(world.phases()[1], WavePhase::Failed);
    world.push(&[0]);
    world.run_for(5 * SECOND);
    assert_eq!(world.versions(), [2, 1]);
    assert_ne!(world.phases()[1], WavePhase::Failed);
}

#[test]
fn an_approval_is_not_good_for_a_target_that_comes_back() {
    let mut world = with(&[0, 1], json!({}), &[json!({}), json!({"approval": "Manual"})]);
    world.push_with(&[0, 1], |files, _| files[0].ready_after = None);
    world.run_for(5 * SECOND);
    let token = |world: &World| world.status().waves[1].approval.clone().unwrap();
    let first = token(&world).token;
    world.approve();
    world.run_for(2 * SECOND);
    world.push(&[1]);
    world.run_for(15 * SECOND);
    assert_eq!(token(&world).approved_by, None);
    let cluster = &mut world.cluster;
    cluster.git.go_back(&cluster.scenario, 0, 1, true);
    world.notify(1);
    world.run_for(30 * SECOND);
    assert!(token(&world).approved_by.is_none() && token(&world).token != first, "{}", world.story());
}

#[test]
fn a_change_that_is_withdrawn_and_comes_back_with_the_same_commit_goes_out() {
    let mut world = plain(&[0, 1]);
    world.push_with(&[0, 1], |files, _| files[0].ready_after = Some(8 * SECOND));
    for state in [0, 1] {
        world.run_for(2 * SECOND);
        let cluster = &mut world.cluster;
        cluster.git.go_back(&cluster.scenario, 0, state, true);
        world.notify(1);
    }
    world.run_for(10 * SECOND);
    assert_eq!(world.versions(), [1, 1], "{}", world.story());
}

#[test]
fn dips_after_a_wave_has_passed_do_not_add_up_to_its_timeout() {
    let mut world = with(&[0, 1], json!({"onFailure": "Rollback"}), &[json!({"timeout": "20s"})]);
    world.push_with(&[0, 1], |files, _| files[1].ready_after = None);
    for _ in 0..5 {
        world.run_for(20 * SECOND);
        world.dip(0, 12 * SECOND);
    }
    world.run_for(15 * SECOND);
    assert_eq!((world.versions(), world.count(EventReason::Stalled)), (vec![1, 1], 0));
    world.dip(0, 25 * SECOND);
    world.run_for(30 * SECOND);
    assert_eq!(world.versions(), [0, 0]);
}

#[test]
fn a_member_that_shows_an_older_commit_late_looks_again_before_it_starts() {
    let mut world = plain(&[0, 1]);
    suspend(&mut world, "app0");
    let commit = |world: &mut World| {
        world.commit(0, |files, seq| files.iter_mut().for_each(|file| file.version = seq));
        world.notify(0);
    };
    commit(&mut world);
    slow_comparison(&mut world, 1, 3 * SECOND);
    commit(&mut world);
    world.run_for(5 * SECOND);
    world.annotate(crate::api::keys::SUSPEND, "false");
    world.run_for(20 * SECOND);
    let result = (world.started(Purpose::Sync), world.versions());
    assert_eq!(result, (vec!["app0", "app1"], vec![2, 2]), "{}", world.story());
}

#[test]
fn a_member_that_leaves_its_refresh_unanswered_does_not_get_a_commit_older_than_what_runs_below_it() {
    let mut world = graph(3, &[(1, 0), (2, 0)], json!({}), json!({}));
    world.annotate(keys::SUSPEND, "true");
    world.push(&[0, 1, 2]);
    world.run_for(2 * SECOND);
    world.notify(2);
    slow_comparison(&mut world, 2, 100 * SECOND);
    world.push(&[0, 1, 2]);
    world.run_for(2 * SECOND);
    world.annotate(keys::SUSPEND, "false");
    for _ in 0..8 {
        world.run_for(20 * SECOND);
        world.push(&[1]);
    }
    let syncs = world.started(Purpose::Sync).iter().filter(|name| **name == "app2").count();
    assert_eq!((world.versions()[2], syncs), (2, 1), "{}", world.story());
}

#[test]
fn a_sync_whose_reply_was_lost_is_not_sent_again_once_a_newer_commit_has_gone_out_below_it() {
    let lost = |seed: u64| {
        let mut world = graph(3, &[(1, 0), (2, 0)], json!({}), json!({}));
        world.rng.seed(seed);
        world.stop_polls();
        world.push(&[0, 1]);
        world.wait_for(5 * SECOND, |world| world.versions()[0] == 1);
        world.odds.failed_write = 100;
        world.run_for(2 * SECOND);
        world.dip(0, 15 * SECOND);
        world.run_for(300);
        world.odds.failed_write = 0;
        world.started(Purpose::Sync).eq(&["app0"]).then_some(world)
    };
    let worlds: Vec<World> = (0..60).filter_map(lost).collect();
    assert!(worlds.len() > 2);
    for mut world in worlds {
        world.commit(0, |files, seq| files.iter_mut().for_each(|file| file.version = seq));
        world.notify(2);
        world.wait_for(30 * SECOND, |world| world.versions()[1] != 0);
        assert_eq!(world.versions()[..2], [2, 2], "{}", world.story());
    }
}

#[test]
fn a_failed_sync_takes_its_fix_without_waiting_out_its_patience() {
    let mut world = hooked(Scenario::of(&[0], json!({}), &[]));
    world.push_with(&[0], |files, _| (files[0].hook_fails, files[0].ready_after) = (true, Some(0)));
    world.wait_for(5 * SECOND, |world| world.ready().0 == "SyncFailed");
    world.push_with(&[], |files, _| files[0].hook_fails = false);
    world.wait_for(4 * SECOND, |world| world.started(Purpose::Sync).len() == 2);
}

#[test]
fn a_soak_that_has_run_out_gives_way_again_once_the_commits_have_stopped() {
    let mut world = with(&[0, 1], json!({}), &[json!({"soak": "60s"}), json!({"approval": "Manual"})]);
    for _ in 0..4 {
        world.push(&[0, 1]);
        world.run_for(20 * SECOND);
    }
    world.run_for(60 * SECOND);
    for commit in 5..7 {
        world.push(&[0]);
        world.run_for(20 * SECOND);
        assert_eq!(world.versions(), [commit, 0], "{}", world.story());
    }
}

#[test]
fn a_newer_change_does_not_hide_that_a_dependency_has_drifted() {
    let mut world = plain(&[0, 1, 2]);
    world.snapshots.blank_mut(0).policy.self_heal = false;
    world.restart();
    world.push_with(&[1, 2], |files, _| files[1].ready_after = Some(5 * SECOND));
    world.run_for(2 * SECOND);
    world.drift(0);
    world.run_for(SECOND);
    world.push(&[0]);
    world.run_for(30 * SECOND);
    assert_eq!(world.started(Purpose::Sync), ["app1", "app0", "app2"], "{}", world.story());
}

#[test]
fn a_change_that_is_pinned_late_in_its_round_is_no_older_than_what_has_gone_out_below() {
    let mut world = plain(&[0, 1, 1, 1]);
    world.stop_polls();
    // Each restart doubles the wave's patience, so its round outlasts the next two commits.
    for pause in [12, 22, 42, 12] {
        world.commit(0, |files, seq| (files[1].version, files[1].ready_after) = (seq, Some(70 * SECOND)));
        world.notify(1);
        world.run_for(pause * SECOND);
    }
    world.commit(0, |files, seq| files[2].version = seq);
    world.notify(2);
    world.run_for(SECOND);
    world.commit(0, |files, seq| (files[0].version, files[2].version) = (seq, seq));
    world.notify(0);
    world.run_for(3 * SECOND);
    assert_eq!(world.versions(), [6, 4, 0, 0]);
    // With another layout, every pin is confirmed anew.
    world.delete(&[3]);
    world.wait_for(30 * SECOND, |world| world.versions()[2] > 0);
    assert_eq!(world.versions()[2], 6, "{}", world.story());
}

#[test]
fn the_restarts_of_two_soaks_add_up_and_do_not_multiply() {
    let mut world = with(&[0, 1, 2], json!({}), &[json!({"soak": "30s"}), json!({"soak": "30s"})]);
    for _ in 0..23 {
        world.push(&[0, 1, 2]);
        world.run_for(10 * SECOND);
    }
    assert!(world.versions()[2] > 0, "{}", world.story());
}

#[test]
fn changes_below_a_broken_wave_do_not_keep_it_from_timing_out() {
    let mut world = with(&[0, 1], json!({}), &[json!({}), json!({"timeout": "40s"})]);
    world.push_with(&[1], |files, _| files[1].ready_after = None);
    for _ in 0..4 {
        world.run_for(15 * SECOND);
        world.push(&[0]);
    }
    assert_eq!(world.count(EventReason::Stalled), 1, "{}", world.story());
}
