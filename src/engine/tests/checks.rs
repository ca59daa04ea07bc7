//! Checks, where exact times matter.

use super::*;
use crate::api::CheckPhase;
use crate::engine::simulation::{ByHand, operate, skip};
use crate::model::Answer;

pub fn sampled(wave: &str, mut fields: Value) -> Value {
    (fields["source"], fields["query"]) = (json!("main"), json!(format!("{wave}/errors")));
    (fields["max"], fields["interval"]) = (json!(0), json!("5s"));
    json!([{"name": "errors", "prometheus": fields}])
}

pub fn smoke(wave: &str) -> Value {
    json!([{"name": "smoke", "job": {"cronJob": format!("{wave}/smoke")}}])
}

#[test]
fn a_failure_limit_lets_so_many_samples_be_out_of_bounds() {
    let checks = sampled("w0", json!({"failureLimit": 2}));
    let mut world = with(&[0, 1], json!({}), &[json!({"soak": "60s", "checks": checks})]);
    world.push_with(&[0, 1], |files, _| files[0].has_errors = true);
    world.run_for(9 * SECOND);
    assert_eq!(world.ready().0, "Checking", "{}", world.story());
    world.run_for(5 * SECOND);
    assert!(world.ready().1.contains("out of bounds 3 of 3 times"), "{}", world.story());
    world.run_for(600 * SECOND);
    assert_eq!((world.ready().0, world.versions()), ("CheckFailed", vec![1, 0]));
}

#[test]
fn time_without_an_answer_does_not_count_as_time_within_bounds() {
    let mut world = with(&[0, 1], json!({}), &[json!({"soak": "60s", "checks": sampled("w0", json!({}))})]);
    world.answer = Some(Answer::Unknown("it cannot be reached".into()));
    world.push(&[0, 1]);
    world.run_for(300 * SECOND);
    assert_eq!(world.ready().0, "CheckUnanswered");
    world.answer = None;
    world.run_for(50 * SECOND);
    assert_eq!(world.versions(), [1, 0]);
    world.run_for(20 * SECOND);
    assert_eq!(world.versions(), [1, 1]);
}

#[test]
fn a_source_that_stays_down_times_the_wave_out_and_has_it_rolled_back() {
    let wave = json!({"timeout": "60s", "checks": sampled("w0", json!({}))});
    let mut world = with(&[0, 1], json!({"onFailure": "Rollback"}), &[wave]);
    world.answer = Some(Answer::Unknown("it cannot be reached".into()));
    world.push(&[0, 1]);
    world.run_for(55 * SECOND);
    assert_eq!(world.versions(), [1, 0]);
    world.run_for(20 * SECOND);
    assert_eq!((world.ready().0, world.versions()), ("RolledBack", vec![0, 0]), "{}", world.story());
}

#[test]
fn max_failures_tolerates_a_member_and_never_a_check() {
    let mut world = with(&[0, 0, 1], json!({}), &[json!({"maxFailures": 1, "checks": smoke("w0")})]);
    world.push_with(&[0, 1, 2], |files, _| files[1].has_errors = true);
    world.run_for(120 * SECOND);
    assert_eq!((world.ready().0, world.versions()), ("CheckFailed", vec![1, 1, 0]), "{}", world.story());

    world.cut_off(0, 300 * SECOND, false);
    world.push(&[0, 1, 2]);
    world.run_for(120 * SECOND);
    assert_eq!((world.versions(), world.jobs.len()), (vec![1, 2, 2], 2), "{}", world.story());
    world.run_for(600 * SECOND);
    assert_eq!((world.versions(), world.jobs.len()), (vec![2, 2, 2], 3), "it is checked when it catches up");
}

#[test]
fn a_stream_of_commits_does_not_keep_the_checks_from_ending() {
    let mut world = with(&[0, 1], json!({}), &[json!({"checks": sampled("w0", json!({"delay": "30s"}))})]);
    for _ in 0..15 {
        world.push(&[0, 1]);
        world.run_for(10 * SECOND);
    }
    assert!(world.versions()[1] > 0, "{}", world.story());
}

#[test]
fn a_fix_in_a_skipped_wave_reaches_the_check_above_that_it_failed() {
    let mut world = with(&[0, 1], json!({}), &[json!({"checks": smoke("w0")}), json!({"checks": smoke("w1")})]);
    world.push_with(&[0, 1], |files, _| files[0].has_errors = true);
    world.run_for(30 * SECOND);
    skip(&mut world);
    world.run_for(30 * SECOND);
    assert_eq!((world.ready().0, world.versions()), ("CheckFailed", vec![1, 1]), "{}", world.story());
    world.push(&[0]);
    world.run_for(60 * SECOND);
    assert_eq!((world.ready().0, world.versions()), ("AllWavesHealthy", vec![2, 1]), "{}", world.story());
}

#[test]
fn a_fix_that_a_person_syncs_in_part_has_a_failed_check_run_again() {
    let mut world = with(&[0, 1], json!({}), &[json!({"checks": smoke("w0")})]);
    world.push_with(&[0, 1], |files, _| files[0].has_errors = true);
    world.run_for(30 * SECOND);
    world.kill_controller(10 * SECOND);
    world.push(&[0]);
    world.run_for(2 * SECOND);
    operate(&mut world, 0, ByHand::SelectiveSync);
    world.run_for(60 * SECOND);
    assert_eq!((world.ready().0, world.versions()), ("AllWavesHealthy", vec![2, 1]), "{}", world.story());
}

#[test]
fn a_failed_check_runs_again_once_an_application_that_it_was_about_has_gone() {
    let mut world = with(&[0, 1, 1], json!({}), &[json!({}), json!({"after": [], "checks": smoke("w1")})]);
    world.push_with(&[2], |files, _| files[2].has_errors = true);
    world.run_for(30 * SECOND);
    world.push(&[0]);
    world.run_for(30 * SECOND);
    world.restart();
    assert_eq!((world.ready().0, world.jobs.len()), ("CheckFailed", 1), "{}", world.story());
    world.delete(&[2]);
    world.run_for(30 * SECOND);
    assert_eq!((world.ready().0, world.jobs.len()), ("AllWavesHealthy", 2), "{}", world.story());
}

#[test]
fn a_retry_runs_a_failed_check_whose_rollout_has_ended() {
    let mut world = with(&[0, 1, 1], json!({}), &[json!({}), json!({"after": [], "checks": smoke("w1")})]);
    world.push_with(&[2], |files, _| files[2].has_errors = true);
    world.run_for(30 * SECOND);
    world.push(&[0]);
    world.run_for(30 * SECOND);
    world.delete(&[2]);
    world.wait_for(5 * SECOND, |world| world.jobs.len() == 2);
    world.jobs[1].succeeds = false;
    world.run_for(30 * SECOND);
    assert_eq!((world.ready().0, &world.status().rollout), ("CheckFailed", &None), "{}", world.story());
    world.annotate(crate::api::keys::RETRY, "1");
    world.run_for(30 * SECOND);
    assert_eq!((world.ready().0, world.jobs.len()), ("AllWavesHealthy", 3), "{}", world.story());
}

#[test]
fn a_change_that_a_rollback_left_is_checked_before_anything_builds_on_it() {
    let (spec, wave) = (json!({"onFailure": "Rollback"}), json!({"checks": smoke("w0")}));
    let mut scenario = Scenario::of(&[0, 0, 1], spec, &[wave]).with_edges(&[(2, 0)]);
    scenario.objects[1].has_hook = true;
    let mut world = World::calm(scenario);
    world.push_with(&[0, 1, 2], |files, _| (files[0].has_errors, files[1].hook_fails) = (true, true));
    world.run_for(60 * SECOND);
    assert_eq!((world.ready().0, world.versions()), ("RolledBack", vec![1, 0, 0]), "{}", world.story());
    world.push_with(&[], |files, _| (files[1].version, files[1].hook_fails) = (0, false));
    world.run_for(60 * SECOND);
    assert_eq!((world.jobs.len(), world.versions()[2]), (1, 0), "{}", world.story());
}

#[test]
fn a_member_of_a_split_wave_that_catches_up_is_checked_once_it_has() {
    let wave = json!({"maxFailures": 1, "checks": sampled("w0", json!({}))});
    let mut scenario = Scenario::of(&[0, 0], json!({}), &[wave]).with_edges(&[(1, 0)]);
    scenario.objects[1].has_hook = true;
    let mut world = World::calm(scenario);
    world.cut_off(1, 60 * SECOND, true);
    world.push_with(&[0, 1], |files, _| (files[1].has_errors, files[1].ready_after) = (true, Some(5 * SECOND)));
    world.run_for(300 * SECOND);
    assert_eq!((world.ready().0, world.versions()), ("CheckFailed", vec![1, 1]), "{}", world.story());
}

#[test]
fn a_failed_check_runs_again_if_an_application_went_just_after_it_began() {
    for seed in 0..10 {
        let mut world = with(&[0, 0, 0], json!({}), &[json!({"checks": smoke("w0")})]);
        world.rng.seed(seed);
        world.push_with(&[0, 2], |files, _| files[2].has_errors = true);
        world.run_for(30 * SECOND);
        world.delete(&[1]);
        world.wait_for(5 * SECOND, |world| world.jobs.len() == 2);
        world.delete(&[2]);
        let now = world.now;
        world.stored[2].as_mut().unwrap().gone_at = Some(now);
        world.run_for(60 * SECOND);
        assert_eq!(world.ready().0, "AllWavesHealthy", "{}", world.story());
    }
}

#[test]
fn samples_go_on_for_as_long_as_a_dip_has_prolonged_the_soak() {
    for edges in [&[][..], &[(1, 0)]] {
        let mut world = graph(2, edges, json!({}), json!({"soak": "30s", "checks": sampled("w0", json!({}))}));
        world.push(&[1]);
        world.run_for(25 * SECOND);
        world.dip(1, 2 * SECOND);
        world.run_for(28 * SECOND);
        assert_eq!(world.count(EventReason::CheckPassed), 0, "{}", world.story());
        world.wait_for(10 * SECOND, |world| world.is_at_head());
    }
}

#[test]
fn a_change_below_a_checked_wave_is_returned_if_the_check_fails() {
    let mut world = with(&[0, 1], json!({"onFailure": "Rollback"}), &[json!({}), json!({"checks": smoke("w1")})]);
    world.push_with(&[0], |files, _| files[0].has_errors = true);
    world.run_for(30 * SECOND);
    assert_eq!((world.ready().0, world.versions()), ("RolledBack", vec![0, 0]), "{}", world.story());
}

/// The lower wave's Job has just been made, and takes ten minutes.
fn with_a_long_job(spec: Value, mut wave: Value) -> World {
    wave["checks"] = smoke("w0");
    let mut world = with(&[0, 1], spec, &[wave]);
    world.push_with(&[0, 1], |files, _| files[1].ready_after = None);
    world.wait_for(5 * SECOND, |world| world.jobs.len() == 1);
    world.jobs[0].ends_at += 600 * SECOND;
    world.run_for(3 * SECOND);
    world
}

#[test]
fn a_skip_stops_the_job() {
    let mut world = with_a_long_job(json!({}), json!({}));
    assert_eq!((world.phases()[0], world.jobs[0].is_deleted), (WavePhase::Soaking, false));
    skip(&mut world);
    world.run_for(3 * SECOND);
    assert_eq!((world.versions(), world.jobs[0].is_deleted), (vec![1, 1], true));
}

#[test]
fn a_check_that_a_rollout_ended_without_is_shown_as_skipped_and_is_not_owed() {
    let mut world = with(&[0], json!({}), &[json!({"checks": sampled("w0", json!({"delay": "60s"}))})]);
    world.push(&[0]);
    world.run_for(5 * SECOND);
    assert!(world.ready().1.contains("its first sample is due at"), "{:?}", world.ready());
    skip(&mut world);
    world.run_for(5 * SECOND);
    let check = &world.status().waves[0].checks[0];
    assert_eq!((world.ready().0, &*check.name, check.phase), ("AllWavesHealthy", "errors", CheckPhase::Skipped));
}

#[test]
fn a_job_counts_toward_the_timeout_and_the_rollback_stops_it() {
    let mut world = with_a_long_job(json!({"onFailure": "Rollback"}), json!({"timeout": "30s"}));
    world.run_for(40 * SECOND);
    assert_eq!((world.ready().0, world.jobs[0].is_deleted), ("RolledBack", true), "{}", world.story());
}

#[test]
fn samples_that_are_within_bounds_do_not_count_toward_the_timeout() {
    let wave = json!({"timeout": "20s", "checks": sampled("w0", json!({"delay": "60s"}))});
    let mut world = with(&[0], json!({}), &[wave]);
    world.push(&[0]);
    world.wait_for(70 * SECOND, |world| world.versions() == [1] && world.is_at_head());
    assert_eq!(world.count(EventReason::Stalled), 0);
}

#[test]
fn a_fix_or_a_persons_sync_begins_the_checks_anew_and_a_dry_run_does_not() {
    for (kind, jobs) in [(None, 2), (Some(ByHand::Sync), 2), (Some(ByHand::DryRun), 1)] {
        let mut world = with_a_long_job(json!({}), json!({}));
        match kind {
            Some(kind) => operate(&mut world, 0, kind),
            None => world.push(&[0]),
        }
        world.run_for(8 * SECOND);
        assert_eq!((world.jobs.len(), world.jobs[0].is_deleted), (jobs, jobs == 2), "{}", world.story());
    }
}

#[test]
fn a_job_is_told_the_revisions_at_and_below_its_wave_and_stays_once_it_has_passed() {
    let mut scenario = Scenario::of(&[0, 1], json!({}), &[json!({"checks": smoke("w0")})]);
    scenario.objects[1].repo = 1;
    let mut world = World::calm(scenario);
    world.commit(1, |files, seq| files[1].version = seq);
    world.push(&[0]);
    world.run_for(30 * SECOND);
    assert_eq!((&*world.jobs[0].revisions, world.jobs[0].is_deleted), ("2", false));
    let record = world.gate.rollouts.values().find_map(|object| object.spec.rollout.as_ref()).unwrap();
    assert_eq!((record.waves[0].checks[0].phase, world.count(EventReason::CheckPassed)), (CheckPhase::Passed, 1));
}

#[test]
fn a_failed_check_gives_way_in_status_to_the_fix_that_awaits_approval() {
    let mut world = with(&[0], json!({}), &[json!({"approval": "Manual", "checks": smoke("w0")})]);
    world.push_with(&[0], |files, _| files[0].has_errors = true);
    world.run_for(3 * SECOND);
    world.approve();
    world.run_for(30 * SECOND);
    world.dip(0, 60 * SECOND);
    world.run_for(3 * SECOND);
    assert_eq!((world.ready().0, world.count(EventReason::CheckFailed)), ("CheckFailed", 1), "{}", world.story());
    world.push(&[0]);
    world.run_for(5 * SECOND);
    assert_eq!(world.ready().0, "AwaitingApproval", "{}", world.story());
}

#[test]
fn a_stream_of_commits_below_a_wave_does_not_keep_its_checks_from_ending() {
    let mut world = with(&[0, 1], json!({}), &[json!({}), json!({"checks": sampled("w1", json!({"delay": "30s"}))})]);
    for _ in 0..15 {
        world.push(&[0]);
        world.run_for(10 * SECOND);
    }
    assert!(world.count(EventReason::CheckPassed) > 0, "{}", world.story());
}

#[test]
fn what_argo_cd_deploys_to_an_observed_application_is_checked_before_a_change_builds_on_it() {
    let mut scenario = Scenario::of(&[0, 1], json!({}), &[json!({"checks": smoke("w0")})]);
    scenario.objects[0].is_member = false;
    let mut world = World::calm(scenario);
    world.push_with(&[0, 1], |files, _| files[0].has_errors = true);
    world.run_for(30 * SECOND);
    assert_eq!((world.ready().0, world.versions()), ("CheckFailed", vec![1, 0]), "{}", world.story());
}

#[test]
fn a_verdict_does_not_serve_a_sync_that_ends_in_the_same_second_as_the_one_before() {
    for offset in (0..SECOND).step_by(100) {
        let mut world = with(&[0, 0, 1], json!({}), &[json!({"checks": smoke("w0")})]);
        world.run_for(offset);
        world.push_with(&[0, 2], |files, _| files[0].ready_after = Some(0));
        world.wait_for(5 * SECOND, |world| world.ready().0 == "Checking");
        world.push_with(&[1], |files, _| (files[1].ready_after, files[1].has_errors) = (Some(0), true));
        by_hand(&mut world, 1, Purpose::Sync, 2);
        world.run_for(60 * SECOND);
        assert_eq!((world.ready().0, world.versions()), ("CheckFailed", vec![1, 2, 0]), "{}", world.story());
    }
}

#[test]
fn no_check_runs_while_a_wave_two_below_it_soaks() {
    let mut world = with(&[0, 1, 2], json!({}), &[json!({"soak": "60s"}), json!({}), json!({"checks": smoke("w2")})]);
    world.push(&[0]);
    world.run_for(55 * SECOND);
    assert_eq!(world.jobs.len(), 0, "{}", world.story());
    assert_eq!(world.phases(), [WavePhase::Soaking, WavePhase::Healthy, WavePhase::Waiting]);
    world.run_for(40 * SECOND);
    assert_eq!((world.jobs.len(), &*world.jobs[0].revisions), (1, "1"), "{}", world.story());
}

#[test]
fn a_job_is_not_told_of_revisions_that_went_to_another_branch() {
    let waves = [json!({"checks": smoke("w0")}), json!({"after": []})];
    let mut world = with(&[0, 1], json!({}), &waves);
    world.push_with(&[1], |files, _| files[1].ready_after = None);
    world.run_for(5 * SECOND);
    world.commit(0, |files, seq| files[0].version = seq);
    world.notify(0);
    world.wait_for(10 * SECOND, |world| !world.jobs.is_empty());
    assert_eq!(world.jobs[0].revisions, "2");
}

#[test]
fn a_wave_that_the_rollout_leaves_alone_is_checked_only_once_a_person_has_synced_it() {
    let waves = [json!({"checks": smoke("w0")}), json!({"approval": "Manual"})];
    let mut world = with(&[0, 1], json!({}), &waves);
    world.push(&[1]);
    world.run_for(30 * SECOND);
    assert_eq!(world.jobs.len(), 0, "{}", world.story());
    operate(&mut world, 0, ByHand::Sync);
    world.run_for(30 * SECOND);
    assert_eq!(world.jobs.len(), 1, "{}", world.story());
}

#[test]
fn the_checks_of_a_split_wave_do_not_wait_for_a_member_that_it_does_without() {
    let wave = json!({"maxFailures": 1, "checks": smoke("w0")});
    let mut world = World::calm(Scenario::of(&[0, 0, 1], json!({}), &[wave]).with_edges(&[(1, 0)]));
    world.cut_off(1, 600 * SECOND, false);
    world.push(&[0, 1, 2]);
    world.wait_for(60 * SECOND, |world| world.versions() == [1, 0, 1]);
}

#[test]
fn what_a_rollback_has_put_back_is_not_checked() {
    let mut world = with(&[0], json!({"onFailure": "Rollback"}), &[json!({"timeout": "20s", "checks": smoke("w0")})]);
    world.push_with(&[0], |files, _| files[0].ready_after = None);
    world.run_for(90 * SECOND);
    assert_eq!((world.ready().0, world.jobs.len()), ("RolledBack", 0), "{}", world.story());
}

#[test]
fn a_failed_check_stops_the_job_of_another() {
    let checks = json!([smoke("w0")[0], sampled("w0", json!({"delay": "5s"}))[0]]);
    let mut world = with(&[0], json!({}), &[json!({"checks": checks})]);
    world.push_with(&[0], |files, _| files[0].has_errors = true);
    world.wait_for(5 * SECOND, |world| world.jobs.len() == 1);
    world.jobs[0].ends_at += 600 * SECOND;
    world.run_for(10 * SECOND);
    assert_eq!((world.ready().0, world.jobs[0].is_deleted), ("CheckFailed", true), "{}", world.story());
}

#[test]
fn a_persons_sync_of_a_wave_at_rest_is_checked_once_a_change_needs_that_wave() {
    let mut world = with(&[0, 1], json!({}), &[json!({"checks": smoke("w0")})]);
    world.push(&[0]);
    world.run_for(30 * SECOND);
    operate(&mut world, 0, ByHand::Sync);
    world.run_for(30 * SECOND);
    assert_eq!(world.jobs.len(), 1, "{}", world.story());
    world.push(&[1]);
    world.run_for(30 * SECOND);
    assert_eq!((world.jobs.len(), world.versions()), (2, vec![1, 2]), "{}", world.story());
}

#[test]
fn a_running_job_goes_on_when_an_application_of_its_wave_is_deleted() {
    let mut world = with(&[0, 0], json!({}), &[json!({"checks": smoke("w0")})]);
    world.push(&[0]);
    world.wait_for(5 * SECOND, |world| world.jobs.len() == 1);
    world.jobs[0].ends_at += 20 * SECOND;
    world.run_for(2 * SECOND);
    world.delete(&[1]);
    world.run_for(40 * SECOND);
    assert_eq!((world.ready().0, world.jobs.len()), ("AllWavesHealthy", 1), "{}", world.story());
}

#[test]
fn checks_give_way_three_times_in_a_row_to_a_change_below_them() {
    let mut world = with(&[0, 1], json!({}), &[json!({}), json!({"checks": sampled("w1", json!({"delay": "60s"}))})]);
    for commit in 1..=5 {
        world.push(&[0]);
        world.run_for(15 * SECOND);
        assert_eq!(world.versions()[0], commit.min(4), "{}", world.story());
    }
}

#[test]
fn checks_that_wait_for_their_wave_cost_no_writes_of_the_record() {
    let mut world = with(&[0], json!({}), &[json!({"checks": smoke("w0")})]);
    world.push_with(&[0], |files, _| files[0].ready_after = None);
    world.run_for(15 * SECOND);
    let before = world.record_writes;
    world.run_for(600 * SECOND);
    assert_eq!(world.record_writes, before);
}

#[test]
fn checks_that_began_without_a_member_begin_anew_when_it_is_back_and_still_starting() {
    let wave = json!({"maxFailures": 1, "checks": sampled("w0", json!({"delay": "20s"}))});
    let mut world = with(&[0, 0, 1], json!({}), &[wave]);
    world.push_with(&[0, 2], |files, _| files[0].ready_after = Some(30 * SECOND));
    world.run_for(3 * SECOND);
    world.cut_off(0, 5 * SECOND, false);
    world.run_for(45 * SECOND);
    assert_eq!(world.count(EventReason::CheckPassed), 0, "{}", world.story());
    world.wait_for(15 * SECOND, |world| world.is_at_head());
}

#[test]
fn a_skipped_member_that_is_still_starting_does_not_begin_the_checks_above_it_anew() {
    let mut world = with(&[0, 1], json!({}), &[json!({"maxFailures": 1}), json!({"checks": smoke("w1")})]);
    world.push_with(&[0, 1], |files, _| files[0].ready_after = Some(300 * SECOND));
    world.run_for(5 * SECOND);
    skip(&mut world);
    world.run_for(60 * SECOND);
    assert_eq!((world.jobs.len(), world.count(EventReason::CheckPassed)), (1, 1), "{}", world.story());
}

#[test]
fn a_parent_that_waits_for_its_children_does_not_begin_its_own_checks_anew() {
    let mut scenario = Scenario::of(&[0, 1], json!({}), &[json!({"maxFailures": 1, "checks": smoke("w0")})]);
    (scenario.objects[0].role, scenario.objects[1].owner) = (Role::Parent { lua: true }, Some(0));
    let mut world = World::calm(scenario);
    world.push_with(&[0, 1], |files, seq| files[1].spec = seq);
    world.wait_for(5 * SECOND, |world| world.jobs.len() == 1);
    world.dip(1, 30 * SECOND);
    world.wait_for(60 * SECOND, |world| world.is_at_head());
    assert_eq!(world.jobs.len(), 1, "{}", world.story());
}

#[test]
fn a_look_at_git_does_not_begin_anew_the_checks_that_do_without_a_late_member() {
    let wave = json!({"maxFailures": 1, "timeout": "20s", "checks": smoke("w0")});
    let mut world = World::calm(Scenario::of(&[0, 0, 1], json!({}), &[wave]).with_edges(&[(1, 0)]));
    world.push_with(&[0, 2], |files, _| files[0].ready_after = None);
    world.wait_for(30 * SECOND, |world| world.jobs.len() == 1);
    world.jobs[0].ends_at = world.now + 15 * SECOND;
    world.push(&[2]);
    world.wait_for(30 * SECOND, |world| world.versions()[2] == 2);
    assert_eq!(world.jobs.len(), 1, "{}", world.story());
}

#[test]
fn a_split_wave_names_the_member_that_soaks_while_its_checks_run() {
    let mut world = graph(2, &[(1, 0)], json!({}), json!({"soak": "30s", "checks": sampled("w0", json!({}))}));
    world.push(&[1]);
    world.run_for(10 * SECOND);
    assert!(world.ready().1.contains("app1 is Healthy, and soaks until"), "{:?}", world.ready());
}

#[test]
fn a_wave_that_a_rollback_holds_does_not_wait_for_its_checks() {
    let waves = [json!({"timeout": "20s"}), json!({"checks": smoke("w1")})];
    let mut world = with(&[0, 1], json!({"onFailure": "Rollback"}), &waves);
    world.push_with(&[0], |files, _| files[0].ready_after = None);
    world.run_for(40 * SECOND);
    assert_eq!(world.phases(), [WavePhase::Failed, WavePhase::Healthy], "{}", world.story());
}

#[test]
fn a_job_is_shown_as_running_once_it_is_asked_for_and_is_stopped_when_a_sync_starts() {
    let mut world = with(&[0], json!({}), &[json!({"checks": smoke("w0")})]);
    world.push(&[0]);
    world.wait_for(5 * SECOND, |world| world.ready().0 == "Checking");
    assert!(world.ready().1.contains("has not finished"), "{:?}", world.ready());

    let mut world = with_a_long_job(json!({}), json!({}));
    world.push(&[0]);
    world.wait_for(5 * SECOND, |world| world.started(Purpose::Sync).len() == 2);
    world.prolong(0, 20 * SECOND);
    world.run_for(3 * SECOND);
    assert!(world.jobs[0].is_deleted, "{}", world.story());
}

#[test]
fn checks_that_were_skipped_before_they_began_are_not_owed_to_a_later_change_above() {
    let mut world = with(&[0, 1], json!({}), &[json!({"checks": smoke("w0")})]);
    world.push_with(&[0], |files, _| files[0].ready_after = Some(20 * SECOND));
    world.run_for(5 * SECOND);
    skip(&mut world);
    world.run_for(30 * SECOND);
    world.push(&[1]);
    world.run_for(10 * SECOND);
    assert_eq!((world.versions(), world.jobs.len()), (vec![1, 2], 0), "{}", world.story());
}
