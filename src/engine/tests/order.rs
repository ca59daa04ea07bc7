use super::*;
use crate::api::{TaskState, keys};
use crate::engine::simulation::{ByHand, operate};

#[test]
fn at_rest_nothing_is_written_even_across_a_restart() {
    let mut world = plain(&[0, 0, 1, 2]);
    world.push(&[0, 1, 2, 3]);
    world.run_for(30 * SECOND);
    assert!(world.is_at_head());
    let writes = (world.done.len(), world.status_writes);
    world.restart();
    world.run_for(3600 * SECOND);
    assert_eq!((world.done.len(), world.status_writes), writes);
}

#[test]
fn after_a_webhook_no_member_is_refreshed() {
    let mut world = plain(&[0, 0, 1, 1, 2, 2]);
    world.push(&[0, 1, 2, 3, 4, 5]);
    world.run_for(20 * SECOND);
    assert!(world.is_at_head());
    assert_eq!(world.refreshed(), [""; 0]);
    assert_eq!((world.count(EventReason::WaveReleased), world.count(EventReason::WaveHealthy)), (3, 3));
}

#[test]
fn those_that_have_not_heard_of_a_commit_are_refreshed_once() {
    let mut world = plain(&[0, 1, 2]);
    world.commit(0, |files, seq| files.iter_mut().for_each(|file| file.version = seq));
    world.notify(2);
    world.run_for(20 * SECOND);
    assert_eq!(world.refreshed(), ["app0", "app1"]);
    assert_eq!(world.started(Purpose::Sync), ["app0", "app1", "app2"]);
    assert_eq!(world.count(EventReason::RolloutStarted), 1);
}

#[test]
fn a_refresh_whose_status_was_never_written_proves_nothing() {
    let mut world = plain(&[0, 1]);
    world.commit(0, |files, seq| files.iter_mut().for_each(|file| file.version = seq));
    world.notify(1);
    world.wait_for(SECOND, |world| !world.refreshed().is_empty());
    world.odds.lost_comparison = 100;
    world.run_for(20 * SECOND);
    assert_eq!(world.versions(), [0, 0]);
    world.odds.lost_comparison = 0;
    world.run_for(10 * SECOND);
    assert_eq!(world.started(Purpose::Sync), ["app0", "app1"]);
}

#[test]
fn a_change_to_the_lowest_wave_refreshes_nothing_in_other_repositories() {
    let mut scenario = Scenario::of(&[0, 1], json!({}), &[]);
    scenario.objects[1].repo = 1;
    let mut world = World::calm(scenario);
    world.commit(0, |files, seq| files[0].version = seq);
    world.notify(0);
    world.run_for(10 * SECOND);
    assert_eq!((world.versions(), world.refreshed()), (vec![1, 0], vec![]));
}

#[test]
fn a_failed_hook_blocks_until_a_new_target_is_synced_although_nothing_differs() {
    let mut scenario = Scenario::of(&[0, 1], json!({}), &[]);
    scenario.objects[0].has_hook = true;
    let mut world = World::calm(scenario);
    world.push_with(&[0, 1], |files, _| files[0].hook_fails = true);
    world.run_for(20 * SECOND);
    world.restart();
    world.run_for(600 * SECOND);
    assert_eq!((world.ready().0, world.started(Purpose::Sync)), ("SyncFailed", vec!["app0"]));

    world.push_with(&[], |files, _| files[0].hook_fails = false);
    world.run_for(20 * SECOND);
    assert_eq!(world.started(Purpose::Sync), ["app0", "app0", "app1"]);
}

#[test]
fn a_failure_is_remembered_past_a_partial_sync_and_a_restart() {
    let mut scenario = Scenario::of(&[0, 1], json!({}), &[]);
    scenario.objects[0].has_hook = true;
    let mut world = World::calm(scenario);
    world.push_with(&[0, 1], |files, _| files[0].hook_fails = true);
    world.run_for(20 * SECOND);
    by_hand(&mut world, 0, Purpose::Heal, 1);
    world.run_for(20 * SECOND);
    world.restart();
    world.run_for(60 * SECOND);
    assert_eq!((world.ready().0, world.versions()), ("SyncFailed", vec![1, 0]));
}

#[test]
fn the_commit_that_cannot_be_rendered_reaches_no_higher_wave() {
    let mut world = plain(&[0, 1]);
    world.push_with(&[0, 1], |files, _| files[0].renders = false);
    world.run_for(300 * SECOND);
    assert_eq!((world.ready().0, world.versions()), ("ComparisonError", vec![0, 0]));
    assert!(world.refreshed().len() < 10, "refreshes back off");

    world.commit(0, |files, seq| files.iter_mut().for_each(|file| (file.version, file.renders) = (seq, true)));
    world.notify(0);
    world.run_for(15 * SECOND);
    assert_eq!((world.versions(), world.started(Purpose::Sync)), (vec![2, 2], vec!["app0", "app1"]));
}

#[test]
fn a_manual_rollback_stands_through_a_restart_until_the_next_change() {
    let mut world = plain(&[0, 1]);
    world.push(&[0, 1]);
    world.run_for(20 * SECOND);
    by_hand(&mut world, 0, Purpose::Rollback, 0);
    world.run_for(60 * SECOND);
    world.restart();
    world.run_for(600 * SECOND);
    assert_eq!((world.ready().0, world.versions()), ("ManualSync", vec![0, 1]));
    assert_eq!(world.count(EventReason::ManualSync), 1);

    world.push(&[0]);
    world.run_for(20 * SECOND);
    assert!(world.is_at_head());
}

#[test]
fn a_sync_by_hand_past_the_pin_is_never_taken_back() {
    let mut world = plain(&[0, 1]);
    world.push_with(&[0, 1], |files, _| files[0].ready_after = Some(8 * SECOND));
    world.run_for(2 * SECOND);
    world.push(&[1]);
    world.run_for(SECOND);
    by_hand(&mut world, 1, Purpose::Sync, 2);
    world.run_for(60 * SECOND);
    assert_eq!((world.versions(), world.started(Purpose::Sync)), (vec![1, 2], vec!["app0"]));
}

#[test]
fn a_suspended_member_holds_the_waves_above_it_and_not_its_neighbour() {
    let mut world = plain(&[0, 0, 1]);
    world.annotate(keys::SUSPEND, r#"{"by":"on-call","reason":"incident","applications":["argocd/app0"]}"#);
    world.push(&[0, 1, 2]);
    world.run_for(60 * SECOND);
    assert_eq!(world.versions(), [0, 1, 0]);
    assert!(world.ready().1.ends_with("is suspended by on-call: incident"), "{:?}", world.ready());
    world.annotate(keys::SUSPEND, "false");
    world.run_for(10 * SECOND);
    assert!(world.is_at_head());
}

#[test]
fn a_parent_with_the_health_check_does_not_deadlock_as_a_member() {
    let mut scenario = Scenario::of(&[0, 1, 2], json!({}), &[]);
    scenario.objects[0] = Object { role: Role::Parent { lua: true }, ..Object::member(0) };
    scenario.objects[1..].iter_mut().for_each(|child| child.owner = Some(0));
    scenario.is_installed = false;
    let mut world = World::calm(scenario);
    world.run_for(20 * SECOND);
    world.push_with(&[], |files, seq| files[1..].iter_mut().for_each(|file| file.spec = seq));
    world.run_for(30 * SECOND);
    assert!(world.is_at_head(), "{}", world.story());
}

#[test]
fn an_observed_application_passes_by_a_full_sync_of_any_commit_since_the_change() {
    for (purpose, revision, passes) in [(Purpose::Sync, 2, true), (Purpose::Heal, 2, false), (Purpose::Sync, 0, false)]
    {
        let mut world = plain(&[0, 1]);
        disown(&mut world, 0);
        for changed in [&[0, 1][..], &[0], &[0]] {
            world.push(changed);
            world.run_for(2 * SECOND);
        }
        world.set_operation(0, Origin::Automated, purpose, Source { spec: 0, revision }, false);
        world.run_for(8 * SECOND);
        assert_eq!(world.versions()[1] == 1, passes, "{}", world.story());
    }
}

#[test]
fn a_hook_that_fails_and_is_hidden_by_a_dry_run_while_the_controller_is_down_lets_nothing_through() {
    let mut world = hooked(Scenario::of(&[0, 1], json!({"onFailure": "Rollback"}), &[]));
    world.push_with(&[0, 1], |files, _| (files[0].hook_fails, files[0].ready_after) = (true, Some(15 * SECOND)));
    world.run_for(10 * SECOND);
    world.kill_controller(15 * SECOND);
    world.run_for(10 * SECOND);
    operate(&mut world, 0, ByHand::DryRun);
    world.wait_for(10 * SECOND, |world| super::record::task_states(world)[0] == TaskState::Failed);
    assert_eq!(world.started(Purpose::Sync), ["app0"], "the hidden sync is on record before it is repeated");
    world.run_for(60 * SECOND);
    assert_eq!((world.ready().0, world.versions()), ("RolledBack", vec![0, 0]), "{}", world.story());
}

#[test]
fn a_new_child_can_come_below_the_lowest_derived_wave() {
    let mut scenario = owned(Scenario::of(&[0, 0, 1], json!({}), &[]));
    (scenario.spec.waves, scenario.objects[1].is_late) = (Vec::new(), true);
    let mut world = World::calm(scenario);
    world.pause_parents(30 * SECOND);
    world.push_with(&[2], |files, _| files[1].exists = true);
    world.run_for(45 * SECOND);
    assert_eq!(world.started(Purpose::Sync), ["app1", "app2"], "{}", world.story());
}

#[test]
fn nothing_is_pruned_late_in_a_rollout_that_skipped_a_wave() {
    let mut world = with(&[0, 1], json!({"pruneOrder": "AfterAllWaves"}), &[]);
    world.push_with(&[1], |files, seq| (files[0].removed_extra, files[1].ready_after) = (Some(seq), None));
    world.run_for(10 * SECOND);
    crate::engine::simulation::skip(&mut world);
    world.run_for(60 * SECOND);
    assert!(world.started(Purpose::Prune).is_empty(), "{}", world.story());
}

#[test]
fn the_lowest_derived_wave_waits_for_its_application_set_to_hear_of_the_commit() {
    let mut scenario = owned(Scenario::of(&[0, 0, 1], json!({}), &[]));
    scenario.objects[0].role = Role::Set;
    (scenario.spec.waves, scenario.objects[1].is_late) = (Vec::new(), true);
    let mut world = World::calm(scenario);
    world.stop_polls();
    world.commit(0, |files, seq| (files[1].exists, files[2].version) = (true, seq));
    world.notify(2);
    world.run_for(15 * SECOND);
    assert_eq!(world.started(Purpose::Sync), ["app1", "app2"], "{}", world.story());
}
