//! When Argo CD is asked to look at Git, and when it is left alone.

use super::*;
use crate::api::keys;

fn reminded(world: &World) -> usize {
    world.written(|verb| matches!(verb, Verb::Remind)).len()
}

#[test]
fn under_max_failures_only_a_cluster_that_is_out_of_reach_is_asked_about() {
    let mut world = with(&[0, 0, 0], json!({}), &[json!({"maxFailures": 2})]);
    world.push_with(&[], |files, _| files[1].renders = false);
    world.cut_off(2, 600 * SECOND, false);
    world.run_for(60 * SECOND);
    let mut refreshed = world.refreshed();
    refreshed.dedup();
    assert_eq!(refreshed, ["app2"]);
}

#[test]
fn an_error_is_looked_at_again_once_its_dependencies_pass() {
    let mut world = plain(&[0, 1]);
    world.stop_polls();
    world.dip(0, 30 * SECOND);
    world.push_with(&[], |files, _| files[1].renders = false);
    world.run_for(31 * SECOND);
    assert!(world.refreshed().is_empty(), "{}", world.story());
    world.run_for(2 * SECOND);
    assert_eq!(world.refreshed(), ["app1"]);
}

#[test]
fn a_suspended_gate_asks_for_nothing() {
    let mut world = plain(&[0, 1]);
    world.annotate(keys::SUSPEND, "true");
    world.push_with(&[], |files, _| files[1].renders = false);
    world.run_for(60 * SECOND);
    assert!(world.done.is_empty(), "{}", world.story());
}

#[test]
fn a_webhook_that_is_overlooked_while_nothing_waits_for_it_gets_no_reminder() {
    let mut world = plain(&[0]);
    world.notify(0);
    world.comparers[0].is_blind = true;
    world.run_for(25 * SECOND);
    assert_eq!(reminded(&world), 0);
}

#[test]
fn each_of_up_to_sixteen_overlooked_requests_gets_five_reminders_and_more_get_none() {
    for (count, reminders) in [(16, 5 * 16), (17, 0)] {
        let mut world = plain(&vec![0; count]);
        world.stop_polls();
        world.odds.overlooked = 100;
        hear_at_once(&mut world);
        world.push(&Vec::from_iter(0..count));
        world.run_for(600 * SECOND);
        assert_eq!(reminded(&world), reminders, "{}", world.story());
    }
}

/// `app1` reads another repository than `app0`, so only a refresh shows that the two are equally new.
fn in_two_repositories() -> World {
    let mut scenario = Scenario::of(&[0, 1], json!({}), &[]);
    scenario.objects[1].repo = 1;
    let mut world = World::calm(scenario);
    world.stop_polls();
    world
}

#[test]
fn a_wave_that_cannot_be_confirmed_holds_those_above_and_not_its_own_change() {
    let mut world = in_two_repositories();
    world.annotate(keys::SUSPEND, "true");
    world.push(&[0]);
    world.run_for(2 * SECOND);
    world.commit(1, |files, seq| files[1].version = seq);
    world.notify(1);
    world.run_for(2 * SECOND);
    world.odds.lost_comparison = 100;
    world.annotate(keys::SUSPEND, "false");
    world.run_for(150 * SECOND);
    assert_eq!((world.started(Purpose::Sync), world.versions()[1]), (vec!["app0"], 0), "{}", world.story());
}

#[test]
fn a_change_that_waited_for_an_error_in_another_repository_looks_at_git_again() {
    let mut world = in_two_repositories();
    world.push_with(&[], |files, _| files[0].renders = false);
    world.commit(1, |files, seq| files[1].version = seq);
    world.notify(1);
    world.run_for(30 * SECOND);
    world.commit(1, |files, _| files[1].version = 0);
    world.commit(0, |files, _| files[0].renders = true);
    world.notify(0);
    world.run_for(30 * SECOND);
    assert!(world.is_at_head() && world.started(Purpose::Sync).is_empty(), "{}", world.story());
}

#[test]
fn commits_that_come_with_every_refresh_do_not_keep_a_rollout_from_starting() {
    let mut scenario = Scenario::of(&[0, 1, 1], json!({}), &[]);
    scenario.objects[2].repo = 1;
    let mut world = World::calm(scenario);
    world.stop_polls();
    world.annotate(keys::SUSPEND, "true");
    world.commit(1, |files, seq| files[2].version = seq);
    world.push(&[0, 1]);
    world.run_for(2 * SECOND);
    world.annotate(keys::SUSPEND, "false");
    let asked = |world: &World| times_refreshed(world, "app0");
    while world.started(Purpose::Sync).is_empty() && asked(&world) < 10 {
        let before = asked(&world);
        world.wait_for(5 * SECOND, |world| asked(world) > before || !world.started(Purpose::Sync).is_empty());
        if asked(&world) > before {
            world.commit(0, |files, seq| {
                (files[0].version, files[0].ready_after, files[1].version) = (seq, Some(30 * SECOND), seq);
            });
        }
    }
    assert!((5..=6).contains(&asked(&world)), "three looks, of up to two refreshes each\n{}", world.story());
    world.run_for(60 * SECOND);
    let syncs_of_top = world.started(Purpose::Sync).iter().filter(|name| **name == "app1").count();
    assert!(world.is_at_head() && syncs_of_top == 1, "{}", world.story());
}

#[test]
fn an_error_with_nothing_below_it_is_left_to_argo_cds_polls() {
    let mut world = plain(&[0, 1]);
    world.push_with(&[], |files, _| files[0].renders = false);
    world.run_for(60 * SECOND);
    assert!(world.refreshed().is_empty(), "{}", world.story());
}

#[test]
fn an_error_that_git_has_mended_does_not_have_a_good_release_rolled_back() {
    let mut world = with(&[0, 0], json!({"onFailure": "Rollback", "defaults": {"timeout": "60s"}}), &[]);
    world.stop_polls();
    world.push_with(&[], |files, _| files[1].renders = false);
    world.run_for(900 * SECOND);
    world.commit(0, |files, seq| (files[0].version, files[1].renders) = (seq, true));
    world.notify(0);
    world.run_for(70 * SECOND);
    assert!(world.is_at_head(), "{}", world.story());
}

#[test]
fn an_error_that_an_earlier_rollout_gave_up_asking_about_is_looked_at_again_for_a_later_one() {
    let mut scenario = Scenario::of(&[0, 0], json!({}), &[]);
    scenario.objects[1].repo = 1;
    let mut world = World::calm(scenario);
    world.stop_polls();
    world.commit(1, |files, _| files[1].renders = false);
    world.notify(1);
    commit(&mut world, &[0]);
    world.notify(0);
    world.run_for(1500 * SECOND);
    world.commit(1, |files, _| files[1].renders = true);
    commit(&mut world, &[0]);
    world.notify(0);
    world.wait_for(20 * SECOND, |world| world.is_at_head());
}

#[test]
fn a_member_that_is_being_deleted_is_not_asked_for_the_result_of_its_sync() {
    let mut world = plain(&[0]);
    world.push(&[0]);
    world.wait_for(SECOND, |world| world.sync_of(0).is_some());
    world.prolong(0, SECOND);
    begin_deletion(&mut world, 0, 60 * SECOND);
    world.push(&[0]);
    world.run_for(30 * SECOND);
    assert!(world.refreshed().is_empty(), "{}", world.story());
}

#[test]
fn the_overlooked_webhook_of_a_fix_gets_a_reminder_while_a_rollback_holds() {
    let mut world = with(&[0], json!({"onFailure": "Rollback", "defaults": {"timeout": "10s"}}), &[]);
    world.stop_polls();
    world.push_with(&[0], |files, _| files[0].ready_after = None);
    world.run_for(30 * SECOND);
    world.push(&[0]);
    world.comparers[0].is_blind = true;
    world.wait_for(10 * SECOND, |world| world.is_at_head());
}

#[test]
fn a_slow_application_set_gets_no_reminder() {
    let mut scenario = owned(Scenario::of(&[0, 0, 1], json!({}), &[]));
    scenario.objects[0] = Object::owner(Role::Set);
    let mut world = World::calm(scenario);
    world.push(&[2]);
    delay_comparison(&mut world, 0, 30 * SECOND);
    world.run_for(25 * SECOND);
    assert_eq!(reminded(&world), 0, "{}", world.story());
}

#[test]
fn only_a_rollout_that_has_to_be_whole_asks_the_other_branches_of_a_change_that_it_finds() {
    for (on_failure, asked) in [("Halt", 0), ("Rollback", 1)] {
        let mut world = graph(3, &[(1, 0), (2, 0)], json!({"onFailure": on_failure}), json!({"maxParallel": 3}));
        world.stop_polls();
        commit(&mut world, &[0, 1]);
        world.notify(1);
        world.run_for(10 * SECOND);
        assert_eq!((world.versions(), times_refreshed(&world, "app2")), (vec![1, 1, 0], asked), "{}", world.story());
    }
}

#[test]
fn answers_that_prove_nothing_keep_a_rollout_gathering_for_two_minutes_at_most() {
    let mut world = with(&[0, 1], json!({"onFailure": "Rollback"}), &[]);
    world.stop_polls();
    commit(&mut world, &[0]);
    world.notify(0);
    world.wait_for(SECOND, |world| !world.refreshed().is_empty());
    world.odds.lost_comparison = 100;
    world.wait_for(125 * SECOND, |world| world.started(Purpose::Sync) == ["app0"]);
}

#[test]
fn a_commit_that_gathering_turns_up_goes_to_the_first_member_too_and_nobody_is_asked_twice() {
    let mut world = with(&[0, 1, 2], json!({"onFailure": "Rollback"}), &[]);
    world.stop_polls();
    commit(&mut world, &[0]);
    world.notify(0);
    delay_comparison(&mut world, 2, 4 * SECOND);
    world.run_for(3 * SECOND);
    commit(&mut world, &[0]);
    world.run_for(10 * SECOND);
    let result = (revisions_synced(&world, "app0"), times_refreshed(&world, "app1"));
    assert_eq!(result, (vec!["2".to_owned()], 1), "{}", world.story());
}
