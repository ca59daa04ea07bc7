use super::gates::{Around, app, first_step};
use super::*;
use crate::api::STALLED;
use crate::engine::simulation::{ByHand, operate};

fn rolling_back(members: &[usize]) -> World {
    with(members, json!({"onFailure": "Rollback", "defaults": {"timeout": "30s"}}), &[])
}

#[test]
fn a_pause_does_not_count_toward_the_timeout() {
    let mut world = rolling_back(&[0, 1]);
    world.workloads[0].pauses = true;
    world.push_with(&[0, 1], |files, _| files[0].ready_after = Some(300 * SECOND));
    world.run_for(200 * SECOND);
    assert_eq!((world.ready().0, world.versions()), ("HealthSuspended", vec![1, 0]));
    world.restart();
    world.run_for(110 * SECOND);
    assert!(world.is_at_head(), "{}", world.story());
}

#[test]
fn a_pause_does_not_excuse_a_broken_wave_mate() {
    let mut world = rolling_back(&[0, 0]);
    world.workloads[0].pauses = true;
    world.push_with(&[0, 1], |files, _| files.iter_mut().for_each(|file| file.ready_after = None));
    world.run_for(60 * SECOND);
    assert_eq!((world.ready().0, world.versions()), ("RolledBack", vec![0, 0]));
}

/// The lower wave has just begun to soak for a minute.
fn soaking(mut wave: Value) -> World {
    wave["soak"] = "60s".into();
    let mut world = with(&[0, 1], json!({"onFailure": "Rollback"}), &[wave]);
    world.push(&[0, 1]);
    world.run_for(5 * SECOND);
    world
}

/// Unready for so many seconds in every 20.
fn flap(world: &mut World, down: u64, times: usize) {
    for _ in 0..times {
        world.dip(0, down * SECOND);
        world.run_for(20 * SECOND);
    }
}

#[test]
fn a_tolerated_dip_pauses_the_soak() {
    let mut world = soaking(json!({"tolerateDips": "12s"}));
    flap(&mut world, 10, 5);
    assert_eq!(world.versions(), [1, 0], "only the time that it was Healthy counts");
    flap(&mut world, 10, 2);
    assert_eq!(world.versions(), [1, 1]);
}

#[test]
fn a_longer_dip_one_of_another_kind_and_one_that_nobody_saw_begin_restart_the_soak() {
    let mut world = soaking(json!({"tolerateDips": "8s"}));
    flap(&mut world, 10, 20);
    assert_eq!(world.versions(), [1, 0]);

    world.workloads[0].pauses = true;
    flap(&mut world, 2, 20);
    assert_eq!(world.versions(), [1, 0]);

    world.workloads[0].pauses = false;
    for _ in 0..20 {
        world.kill_controller(2 * SECOND);
        flap(&mut world, 4, 1);
    }
    assert_eq!(world.versions(), [1, 0]);
}

#[test]
fn a_soak_that_dips_keep_from_ending_is_stalled_until_it_does() {
    let mut world = soaking(json!({"timeout": "30s"}));
    flap(&mut world, 3, 4);
    assert!(!world.status().is(STALLED));
    flap(&mut world, 3, 4);
    let stalled = world.status().condition(STALLED).unwrap();
    assert!(stalled.reason == "SoakOverdue" && stalled.message.contains("set tolerateDips"), "{stalled:?}");
    assert_eq!((world.count(EventReason::Stalled), world.versions()), (1, vec![1, 0]));
    world.run_for(60 * SECOND);
    assert!(world.is_at_head() && !world.status().is(STALLED), "{}", world.story());
}

#[test]
fn what_blocks_with_no_news_is_refreshed_less_and_less_often_and_then_not_at_all() {
    let mut world = plain(&[0, 1]);
    world.push_with(&[0, 1], |files, _| files[0].ready_after = None);
    world.run_for(15 * SECOND);
    let before = world.refreshed().len();
    world.run_for(1500 * SECOND);
    let asked = world.refreshed().split_off(before).len();
    assert!((3..=7).contains(&asked), "{asked}");
    world.run_for(3600 * SECOND);
    assert_eq!(world.refreshed().len(), before + asked);
}

#[test]
fn rollback_without_a_timeout_is_a_warning() {
    let reasons = |world: &World| world.status().warnings.iter().map(|it| it.reason.clone()).collect::<Vec<_>>();
    assert_eq!(reasons(&with(&[0], json!({"onFailure": "Rollback"}), &[])), ["NoTimeout"]);
    assert!(reasons(&rolling_back(&[0])).is_empty() && reasons(&plain(&[0])).is_empty());
}

#[test]
fn those_that_queue_behind_a_paused_canary_do_not_time_out() {
    let mut world = with(&[0, 0], json!({}), &[json!({"maxParallel": 1, "timeout": "30s"})]);
    world.workloads[0].pauses = true;
    world.push_with(&[0, 1], |files, _| files[0].ready_after = Some(100 * SECOND));
    world.run_for(110 * SECOND);
    assert!(world.is_at_head() && world.count(EventReason::Stalled) == 0, "{}", world.story());
}

#[test]
fn a_heal_and_a_dry_run_leave_the_soak_alone() {
    let mut world = soaking(json!({}));
    world.run_for(20 * SECOND);
    world.drift(0);
    world.run_for(10 * SECOND);
    operate(&mut world, 0, ByHand::DryRun);
    world.wait_for(30 * SECOND, |world| world.versions() == [1, 1]);
}

#[test]
fn without_a_history_a_sync_soaks_all_the_same() {
    let mut world =
        World::calm(Scenario { history_limit: 0, ..Scenario::of(&[0, 1], json!({}), &[json!({"soak": "30s"})]) });
    world.run_for(60 * SECOND);
    world.push(&[0, 1]);
    world.run_for(25 * SECOND);
    assert_eq!(world.versions(), [1, 0]);
}

#[test]
fn an_observed_application_with_a_change_is_left_to_argo_cd() {
    let spec = json!({"waves": [{"name": "w", "applications": ["a"]}]});
    let step = first_step("g", spec, &[app("a", None, true)], &Around::default());
    assert_eq!((&*step.status.waves[0].blockers[0].reason, step.actions.len()), ("OutOfSync", 0));
}

#[test]
fn a_wave_with_a_mistake_holds_those_above_it() {
    let waves =
        json!([{"name": "lower", "applications": ["a"], "soak": "soon"}, {"name": "upper", "applications": ["b"]}]);
    let apps = [app("a", Some("g"), false), app("b", Some("g"), true)];
    let step = first_step("g", json!({"waves": waves}), &apps, &Around::default());
    assert!(step.status.is(STALLED) && step.actions.is_empty(), "{:?}", step.status);
}

#[test]
fn a_suspended_member_does_not_stop_the_clock_of_a_broken_one_beside_it() {
    let mut world = with(&[0, 0], json!({}), &[json!({"timeout": "20s"})]);
    suspend(&mut world, "app0");
    world.push_with(&[0, 1], |files, _| files[1].ready_after = None);
    world.run_for(30 * SECOND);
    assert_eq!(world.phases(), [WavePhase::Failed], "{}", world.story());
}

#[test]
fn a_sync_that_no_step_saw_running_restarts_a_soak_that_began_in_the_same_second() {
    for offset in (0..SECOND).step_by(100) {
        let mut world = with(&[0, 1], json!({}), &[json!({"soak": "15s", "approval": "Manual"})]);
        world.stop_polls();
        world.push_with(&[0, 1], |files, _| files[0].ready_after = Some(2 * SECOND + offset));
        world.run_for(3 * SECOND);
        world.approve();
        world.wait_for(5 * SECOND, |world| world.versions()[0] == 1 && world.workloads[0].is_ready(world.now));
        world.push_with(&[0], |files, _| files[0].ready_after = Some(3 * SECOND));
        world.wait_for(5 * SECOND, |world| world.phases()[0] == WavePhase::AwaitingApproval);
        world.approve();
        world.watches.stalled_until = world.now + 400;
        // Argo CD's next comparison comes when all is Healthy again.
        world.wait_for(SECOND, |world| world.versions()[0] == 2);
        world.comparers[0].queued.as_mut().unwrap().1 += 4 * SECOND;
        world.run_for(17 * SECOND);
        assert_eq!(world.versions(), [2, 0], "{}", world.story());
        world.wait_for(5 * SECOND, |world| world.is_at_head());
    }
}

#[test]
fn the_deletion_of_a_member_restarts_the_soak_of_its_wave() {
    let mut world = with(&[0, 0, 1], json!({}), &[json!({"soak": "30s", "tolerateDips": "12s"})]);
    world.push(&[0, 2]);
    world.run_for(20 * SECOND);
    world.delete(&[1]);
    begin_deletion(&mut world, 1, 2 * SECOND);
    world.run_for(28 * SECOND);
    assert_eq!(world.versions()[2], 0, "{}", world.story());
    world.wait_for(10 * SECOND, |world| world.versions()[2] == 1);
}

#[test]
fn a_change_that_waits_does_not_restart_the_clock_of_an_unhealthy_wave_mate() {
    let mut world = with(&[0, 0], json!({}), &[json!({"timeout": "20s"})]);
    world.dip(0, 600 * SECOND);
    suspend(&mut world, "app1");
    world.push(&[1]);
    world.run_for(25 * SECOND);
    assert_eq!(world.phases(), [WavePhase::Failed], "{}", world.story());
    world.push(&[1]);
    world.run_for(5 * SECOND);
    assert_ne!(world.phases(), [WavePhase::Failed], "a target that has not been tried gets a timeout of its own");
}

fn assert_never_overdue(world: &World) {
    let stalls = world.events(EventReason::Stalled);
    assert!(stalls.iter().all(|note| !note.message.contains("dips in health")), "{}", world.story());
}

#[test]
fn a_soak_is_not_overdue_for_the_time_that_a_fix_awaited_approval() {
    for dips in [false, true] {
        let mut world = soaking(json!({"timeout": "30s", "approval": "Manual"}));
        world.approve();
        world.run_for(10 * SECOND);
        world.push(&[0]);
        flap(&mut world, 3, usize::from(dips));
        world.run_for(300 * SECOND);
        world.approve();
        world.wait_for(70 * SECOND, |world| world.is_at_head());
        assert_never_overdue(&world);
    }
}

#[test]
fn a_soak_is_not_overdue_for_the_time_that_a_requirement_was_unmet() {
    let requires = json!([{"apiVersion": "v1", "kind": "Node", "name": "n", "condition": "Ready"}]);
    let mut world = with(&[0, 1], json!({}), &[json!({"soak": "60s", "timeout": "80s", "requires": requires})]);
    world.push(&[0, 1]);
    world.run_for(55 * SECOND);
    world.set_requirement(false);
    world.run_for(20 * SECOND);
    world.annotate(crate::api::keys::SUSPEND, "true");
    world.run_for(100 * SECOND);
    world.annotate(crate::api::keys::SUSPEND, "false");
    world.run_for(10 * SECOND);
    assert_never_overdue(&world);
}

#[test]
fn a_soak_that_has_ended_is_not_overdue_while_its_wave_dips_during_a_long_check() {
    let checks = super::checks::sampled("w0", json!({"delay": "300s"}));
    let mut world = soaking(json!({"timeout": "30s", "checks": checks}));
    world.run_for(100 * SECOND);
    flap(&mut world, 3, 1);
    assert_never_overdue(&world);
}

#[test]
fn a_heal_restarts_a_soak_only_if_the_member_is_unready_meanwhile() {
    for (is_unready, version) in [(false, 1), (true, 0)] {
        let mut world = soaking(json!({"tolerateDips": "12s"}));
        world.run_for(20 * SECOND);
        world.drift(0);
        if is_unready {
            world.dip(0, 3 * SECOND);
        }
        world.wait_for(SECOND, |world| !world.started(Purpose::Heal).is_empty());
        // A step comes before the watch shows the heal.
        hear_at_once(&mut world);
        world.annotate("example.com/note", "any");
        world.run_for(45 * SECOND);
        assert_eq!(world.versions()[1], version, "{}", world.story());
    }
}

#[test]
fn a_wave_that_timed_out_has_not_failed_while_its_fix_waits_for_the_wave_below() {
    let mut world = with(&[0, 1], json!({}), &[json!({}), json!({"timeout": "20s"})]);
    world.push_with(&[1], |files, _| files[1].ready_after = None);
    world.run_for(30 * SECOND);
    world.dip(0, 60 * SECOND);
    world.run_for(12 * SECOND);
    world.push(&[1]);
    world.run_for(5 * SECOND);
    assert_eq!(world.phases(), [WavePhase::Waiting; 2], "{}", world.story());
}

#[test]
fn a_change_of_a_wave_mate_gives_a_broken_release_no_new_timeout() {
    let mut world = with(&[0, 0], json!({}), &[json!({"timeout": "20s", "maxParallel": 1})]);
    world.push_with(&[0], |files, _| files[0].ready_after = None);
    world.run_for(25 * SECOND);
    world.push(&[1]);
    world.run_for(5 * SECOND);
    assert_eq!(world.phases(), [WavePhase::Failed], "{}", world.story());
}
