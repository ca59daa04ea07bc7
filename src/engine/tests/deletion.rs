use super::*;
use crate::model::SyncWave;

fn reverse(members: &[usize], waves: &[Value]) -> World {
    with(members, json!({"deletionOrder": "Reverse", "pruneOrder": "AfterAllWaves"}), waves)
}

pub fn reasons(world: &World) -> Vec<&str> {
    world.status().deletions.iter().map(|deletion| &*deletion.reason).collect()
}

pub fn confirmed(world: &World) -> Vec<&str> {
    world.written(|verb| matches!(verb, Verb::ConfirmDeletion))
}

#[test]
fn a_wave_that_was_emptied_while_the_controller_was_down_holds_no_deletion_below_it() {
    let mut world = reverse(&[0, 1, 2], &[]);
    world.workloads[2].lingers = 10 * SECOND;
    world.delete(&[1, 2]);
    world.run_for(8 * SECOND);
    assert_eq!(confirmed(&world), ["app2"]);
    world.kill_controller(20 * SECOND);
    world.run_for(40 * SECOND);
    assert_eq!(confirmed(&world), ["app2", "app1"]);
}

#[test]
fn nothing_goes_while_a_wave_is_unhealthy_and_the_member_that_leaves_holds_no_change() {
    let mut world = reverse(&[0, 0, 1], &[]);
    world.push_with(&[0, 2], |files, _| files[0].ready_after = None);
    world.run_for(5 * SECOND);
    world.dip(1, 100 * SECOND);
    world.delete(&[0]);
    world.run_for(90 * SECOND);
    assert!(confirmed(&world).is_empty() && world.status().deletions[0].message.contains("has yet to pass"));
    world.run_for(30 * SECOND);
    assert_eq!((confirmed(&world), world.versions()[2]), (vec!["app0"], 1));
    assert_eq!(world.status().rollouts, Some(1), "the deletion is part of the rollout that it came in");
}

#[test]
fn an_approval_outlasts_a_restart_and_covers_no_later_deletion() {
    let mut world = reverse(&[0, 0, 0, 1], &[json!({"approval": "Manual"})]);
    world.workloads[3].lingers = 30 * SECOND;
    world.delete(&[0, 3]);
    world.run_for(10 * SECOND);
    world.approve();
    world.run_for(2 * SECOND);
    world.restart();
    world.run_for(60 * SECOND);
    assert_eq!(confirmed(&world), ["app3", "app0"]);
    world.delete(&[1]);
    world.run_for(60 * SECOND);
    assert_eq!((confirmed(&world).len(), world.count(EventReason::ApprovalNeeded)), (2, 2));
}

#[test]
fn a_timeout_that_ran_for_a_deleted_member_does_not_count_against_the_next_rollout() {
    let mut world = with(&[0, 0, 1], json!({"defaults": {"timeout": "30s"}}), &[]);
    world.push_with(&[1], |files, _| files[1].ready_after = None);
    world.run_for(25 * SECOND);
    world.dip(0, 25 * SECOND);
    world.run_for(SECOND);
    world.delete(&[1]);
    world.push(&[2]);
    world.run_for(60 * SECOND);
    assert_eq!(world.count(EventReason::Stalled), 0, "{}", world.story());
    assert_eq!(world.versions()[2], 3);
}

#[test]
fn a_suspension_holds_a_deletion() {
    for value in ["true", r#"{"applications":["app0"]}"#] {
        let mut world = with(&[0], json!({"deletionOrder": "Reverse"}), &[]);
        world.annotate(crate::api::keys::SUSPEND, value);
        world.delete(&[0]);
        world.run_for(30 * SECOND);
        assert_eq!(reasons(&world), ["Suspended"]);
    }
}

#[test]
fn a_new_delete_confirm_that_argo_cd_has_yet_to_heed_gets_one_refresh() {
    let mut world = reverse(&[0, 0], &[]);
    world.snapshots.blank_mut(1).removal.is_unheeded = true;
    world.restart();
    world.run_for(60 * SECOND);
    assert_eq!(world.refreshed(), ["app1"]);
}

#[test]
fn a_member_in_no_wave_goes_alone_and_never_with_another() {
    for (deleted, gone) in [(&[1][..], &["app1"][..]), (&[0, 1], &[])] {
        let mut world = with(&[0, 0, 0], json!({"deletionOrder": "Reverse"}), &[]);
        world.snapshots.blank_mut(1).shape.sync_wave = SyncWave::Number(7);
        world.restart();
        world.delete(deleted);
        world.run_for(30 * SECOND);
        assert_eq!(confirmed(&world), gone);
        assert!(reasons(&world).iter().all(|reason| *reason == "NoWave"), "{}", world.story());
    }
}

#[test]
fn a_parent_goes_after_what_is_above_it_but_not_after_its_own_children() {
    let mut scenario = Scenario::of(&[0, 1, 2], json!({"deletionOrder": "Reverse"}), &[]);
    (scenario.objects[0].role, scenario.objects[1].owner) = (Role::Parent { lua: false }, Some(0));
    let mut world = World::calm(scenario);
    world.workloads[2].lingers = 20 * SECOND;
    world.delete(&[0, 2]);
    world.run_for(20 * SECOND);
    assert_eq!(confirmed(&world), ["app2"]);
    world.wait_for(20 * SECOND, |world| confirmed(world) == ["app2", "parent0"]);
}

/// The parent's sync has deleted `app1` and waits for that. Its sync-waves for `app1` and `app2` are as given.
fn pruning(numbers: [i64; 2], change: impl FnOnce(&mut Scenario), has_second: bool) -> World {
    let mut scenario = owned(Scenario::of(&[0, 0, 1], json!({"deletionOrder": "Reverse"}), &[]));
    scenario.select_by_label();
    change(&mut scenario);
    let mut world = World::calm(scenario);
    (1..3).for_each(|it| world.snapshots.blank_mut(it).shape.sync_wave = SyncWave::Number(numbers[it - 1]));
    world.restart();
    world.push_with(&[], |files, _| (files[1].exists, files[2].exists) = (false, has_second));
    world.wait_for(SECOND, |world| world.sync_of(0).is_some());
    world.prolong(0, 600 * SECOND);
    world.delete(&[1]);
    world.run_for(12 * SECOND);
    world
}

#[test]
fn a_parent_that_prunes_a_dependency_before_its_dependent_is_named_as_a_deadlock() {
    for (numbers, reason) in [([2, 1], "DeletionDeadlock"), ([1, 1], "DeletionHeld"), ([1, 2], "DeletionHeld")] {
        let world = pruning(numbers, |_| {}, false);
        assert_eq!(reasons(&world), [reason], "{}", world.story());
    }
}

#[test]
fn a_parent_that_creates_the_successor_only_after_its_prune_is_named_as_a_deadlock() {
    for (numbers, reason) in [([1, 2], "DeletionDeadlock"), ([1, 1], "DeletionHeld"), ([2, 1], "DeletionHeld")] {
        let mut world = pruning(numbers, |scenario| scenario.objects[2].is_late = true, true);
        assert_eq!(reasons(&world), ["DeletionHeld"], "{}", world.story());
        world.run_for(10 * SECOND);
        assert_eq!(reasons(&world), [reason], "{}", world.story());
    }
}

#[test]
fn a_parent_is_healed_for_its_drift_and_not_for_a_child_whose_deletion_is_held() {
    let mut scenario = owned(Scenario::of(&[0, 1, 1], json!({"deletionOrder": "Reverse"}), &[])).with_edges(&[(2, 1)]);
    scenario.objects[0] = Object { role: Role::Parent { lua: false }, ..Object::member(0) };
    let mut world = World::calm(scenario);
    world.push_with(&[], |files, _| files[1].exists = false);
    world.run_for(120 * SECOND);
    assert_eq!((reasons(&world), world.started(Purpose::Heal).len()), (vec!["InUse"], 0), "{}", world.story());
    world.write(2, |stored| stored.spec = 1);
    world.notify(0);
    world.wait_for(5 * SECOND, |world| world.started(Purpose::Heal) == ["parent0"]);
}

#[test]
fn each_of_several_deletions_has_its_event() {
    let mut world = reverse(&[0, 1, 1, 2], &[]);
    world.delete(&[1, 2, 3]);
    world.run_for(30 * SECOND);
    assert_eq!((confirmed(&world).len(), world.count(EventReason::DeletionConfirmed)), (3, 3), "{}", world.story());
}

#[test]
fn the_approval_of_one_waves_deletions_does_not_cover_anothers() {
    let approval = json!({"approval": "Manual"});
    let mut world = with(&[0, 0, 1, 1], json!({"deletionOrder": "Reverse"}), &[approval.clone(), approval]);
    world.delete(&[0, 2]);
    world.run_for(10 * SECOND);
    world.approve_but_for(1);
    world.run_for(30 * SECOND);
    assert_eq!((confirmed(&world), reasons(&world)), (vec!["app2"], vec!["AwaitingApproval"]), "{}", world.story());
}

#[test]
fn a_wave_that_is_emptied_of_one_member_and_loses_the_other_by_accident_holds_a_deletion() {
    let mut world = reverse(&[0, 0, 1, 1], &[]);
    world.delete(&[0]);
    world.run_for(20 * SECOND);
    world.remove(1);
    world.run_for(5 * SECOND);
    world.delete(&[2]);
    world.run_for(60 * SECOND);
    assert_eq!((confirmed(&world), reasons(&world)), (vec!["app0"], vec!["DeletionHeld"]), "{}", world.story());
}

#[test]
fn a_restart_settles_nothing_below_a_member_that_left_its_wave_and_came_back() {
    let spec = json!({"deletionOrder": "Reverse", "onFailure": "Rollback", "defaults": {"timeout": "60s"}});
    let mut scenario = owned(Scenario::of(&[0, 0, 1, 1, 2], spec, &[]));
    scenario.objects[3].is_temporary = true;
    let mut world = World::calm(scenario);
    world.push_with(&[1, 2, 3, 4], |files, _| files[4].ready_after = None);
    world.run_for(10 * SECOND);
    for exists in [false, true] {
        world.commit(0, |files, _| files[3].exists = exists);
        world.notify(0);
        world.run_for(2 * SECOND);
    }
    world.restart();
    world.run_for(200 * SECOND);
    assert_eq!(world.started(Purpose::Rollback), ["app4", "app2", "app1"], "{}", world.story());
    assert!(!world.ready().1.contains("built on"), "{}", world.story());
}

#[test]
fn a_parent_passes_although_a_child_whose_deletion_is_held_keeps_it_progressing() {
    let waves = [json!({}), json!({"approval": "Manual"})];
    let mut scenario = owned(Scenario::of(&[0, 1, 1], json!({"deletionOrder": "Reverse"}), &waves));
    scenario.objects[0] = Object { role: Role::Parent { lua: true }, ..Object::member(0) };
    let mut world = World::calm(scenario);
    world.dip(2, 600 * SECOND);
    world.run_for(SECOND);
    world.push_with(&[], |files, _| files[2].exists = false);
    world.wait_for(15 * SECOND, |world| world.count(EventReason::RolloutFinished) == 1);
}
