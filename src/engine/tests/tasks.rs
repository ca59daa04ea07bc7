//! What the record says of each Application, which is what `history` shows.

use TaskState::{Failed, NotReturned, Pruned, Returned, Synced, SyncedByHand, Unchanged, Waiting};

use super::record::{phases_on_record, task_states};
use super::*;
use crate::api::{InterventionKind, RecordPhase, TaskState, keys};
use crate::engine::simulation::{ByHand, operate};

fn rolling_back() -> Value {
    json!({"onFailure": "Rollback", "defaults": {"timeout": "20s"}})
}

/// The lower wave takes 15 s to turn Healthy.
fn under_way(spec: Value) -> World {
    let mut world = with(&[0, 1, 2], spec, &[]);
    world.push_with(&[0, 1, 2], |files, _| files[0].ready_after = Some(15 * SECOND));
    world.run_for(3 * SECOND);
    world
}

fn skip(world: &mut World, wave: &str) {
    let token = world.status().rollout.as_ref().unwrap().token.clone();
    world.judge.note_skip(wave);
    world.annotate(keys::SKIP, &format!("{wave}@{token} by on-call"));
}

#[test]
fn a_failed_sync_is_on_record_until_its_fix_is() {
    let mut scenario = Scenario::of(&[0, 1], json!({}), &[]);
    scenario.objects[0].has_hook = true;
    let mut world = World::calm(scenario);
    world.push_with(&[0, 1], |files, _| files[0].hook_fails = true);
    world.run_for(300 * SECOND);
    assert_eq!(task_states(&world), [Failed, Waiting]);
    world.push(&[0]);
    world.run_for(8 * SECOND);
    assert_eq!((task_states(&world), phases_on_record(&world)), (vec![Synced, Synced], vec![RecordPhase::Succeeded]));
    let tasks = &world.gate.current_rollouts()[0].spec.tasks;
    assert!(tasks.iter().all(|task| task.started_at.is_some() && task.started_at <= task.finished_at));
    assert!(tasks[0].finished_at <= tasks[1].started_at);
}

#[test]
fn a_member_that_only_lost_a_resource_is_pruned_and_its_neighbour_has_no_task() {
    let mut world = with(&[0, 0], json!({"pruneOrder": "AfterAllWaves"}), &[]);
    world.push_with(&[], |files, seq| files[0].removed_extra = Some(seq));
    world.run_for(8 * SECOND);
    assert_eq!((task_states(&world), world.count(EventReason::WavePruned)), (vec![Pruned], 1));
}

#[test]
fn a_change_that_is_withdrawn_before_its_turn_leaves_its_member_unchanged() {
    let mut world = under_way(json!({}));
    world.push_with(&[], |files, _| files[1].version = 0);
    world.run_for(20 * SECOND);
    assert_eq!((task_states(&world), world.versions()), (vec![Synced, Unchanged, Synced], vec![1, 0, 1]));
}

#[test]
fn what_a_person_has_synced_is_on_record_and_is_not_returned() {
    let mut world = with(&[0, 1, 2], rolling_back(), &[]);
    world.push_with(&[0, 1, 2], |files, _| {
        (files[0].ready_after, files[2].ready_after) = (Some(10 * SECOND), None);
    });
    world.run_for(3 * SECOND);
    by_hand(&mut world, 1, Purpose::Sync, 1);
    world.run_for(60 * SECOND);
    assert_eq!((task_states(&world), world.versions()), (vec![Returned, SyncedByHand, Returned], vec![0, 1, 0]));
    assert!(world.ready().1.contains("argocd/app1 was synced by hand"), "{:?}", world.ready());
    assert_eq!(super::branch_rollbacks::kept(&world), [""; 0]);
    let deeds = world.gate.current_rollouts().remove(0).spec.rollout.unwrap().interventions;
    let deeds: Vec<_> = deeds.iter().map(|it| (it.action, it.by.as_deref(), it.subject.as_deref())).collect();
    assert_eq!(deeds, [(InterventionKind::ManualSync, Some("on-call"), Some("argocd/app1"))]);
}

#[test]
fn a_sync_by_hand_of_what_the_rollout_had_synced_is_still_returned_and_of_anything_else_is_not() {
    for (revision, left) in [(1, 0), (2, 2)] {
        let mut world = with(&[0, 1], rolling_back(), &[]);
        world.push_with(&[0, 1], |files, _| files[1].ready_after = None);
        world.run_for(5 * SECOND);
        if revision == 2 {
            world.commit(0, |files, seq| files[0].version = seq);
        }
        by_hand(&mut world, 0, Purpose::Sync, revision);
        world.run_for(90 * SECOND);
        assert_eq!(world.versions(), [left, 0], "{}", world.story());
    }
}

#[test]
fn a_retry_begins_a_rollout_that_returns_what_the_last_one_left_out() {
    let mut world = with(&[0, 1], rolling_back(), &[]);
    world.push_with(&[0, 1], |files, _| files[1].ready_after = None);
    world.run_for(10 * SECOND);
    world.annotate(keys::RETRY, "1");
    world.run_for(2 * SECOND);
    world.restart();
    world.run_for(30 * SECOND);
    assert_eq!((task_states(&world), world.versions()), (vec![Returned, Returned], vec![0, 0]));
    world.push(&[1]);
    world.run_for(10 * SECOND);
    assert_eq!(phases_on_record(&world), [RecordPhase::Replaced, RecordPhase::RolledBack, RecordPhase::Succeeded]);
}

#[test]
fn a_rollout_that_has_finished_is_no_part_of_the_next_ones_rollback() {
    let mut world = with(&[0, 1], rolling_back(), &[]);
    world.push(&[0, 1]);
    world.run_for(10 * SECOND);
    world.push_with(&[1], |files, _| files[1].ready_after = None);
    world.run_for(40 * SECOND);
    assert_eq!((task_states(&world), world.versions()), (vec![Returned], vec![1, 1]));
}

#[test]
fn with_nothing_to_return_to_the_cause_is_named() {
    for (is_installed, history_limit, cause) in [(false, 10, "first install"), (true, 1, "revisionHistoryLimit")] {
        let scenario = Scenario { is_installed, history_limit, ..Scenario::of(&[0], rolling_back(), &[]) };
        let mut world = World::new(scenario, fastrand::Rng::with_seed(1), true);
        world.dip(0, 600 * SECOND);
        if is_installed {
            world.push(&[0]);
        }
        world.run_for(60 * SECOND);
        assert!(world.ready().0 == "TimedOut" && world.ready().1.contains(cause), "{}", world.story());
    }
}

#[test]
fn a_first_install_stays_while_the_rest_is_returned() {
    let mut scenario = Scenario::of(&[0, 1, 1], rolling_back(), &[]);
    scenario.objects[1..].iter_mut().for_each(|object| object.owner = Some(0));
    (scenario.objects[0], scenario.objects[2].is_late) = (Object::owner(Role::Parent { lua: false }), true);
    scenario.spec.waves.remove(0);
    let mut world = World::calm(scenario);
    world.push_with(&[1, 2], |files, _| (files[2].exists, files[2].ready_after) = (true, None));
    world.run_for(60 * SECOND);
    assert_eq!(
        (world.ready().0, task_states(&world)),
        ("RolledBack", vec![Returned, NotReturned]),
        "{}",
        world.story()
    );
}

#[test]
fn a_skip_lets_the_waves_above_go_on_and_names_who_asked() {
    let mut world = under_way(json!({}));
    skip(&mut world, "w0");
    world.run_for(5 * SECOND);
    assert_eq!(world.versions(), [1, 1, 1]);
    let skips = world.events(EventReason::Skipped);
    assert!(matches!(skips[..], [note] if note.message.starts_with("on-call let")), "{skips:?}");
}

#[test]
fn a_leftover_that_comes_back_and_is_removed_again_waits_for_the_later_commit() {
    let mut scenario = Scenario::of(&[0, 1], json!({"pruneOrder": "AfterAllWaves"}), &[]);
    scenario.objects[0].has_hook = true;
    let mut world = World::calm(scenario);
    world.push_with(&[0, 1], |files, seq| {
        (files[0].removed_extra, files[1].ready_after) = (Some(seq), Some(5 * SECOND))
    });
    world.wait_for(5 * SECOND, |world| !world.started(Purpose::Sync).is_empty());
    for is_removed in [false, true] {
        world.commit(0, |files, seq| {
            files[0].removed_extra = is_removed.then_some(seq);
            files[1].version = if is_removed { seq } else { files[1].version };
        });
        world.notify(0);
        world.run_for(400);
    }
    world.wait_for(300 * SECOND, |world| !world.workloads[0].has_extra);
    assert_eq!(world.versions()[1], 3, "{}", world.story());
}

#[test]
fn a_leftover_waits_for_the_later_commit_if_an_error_may_have_hidden_that_it_came_back() {
    let mut world = with(&[0, 1], json!({"pruneOrder": "AfterAllWaves"}), &[]);
    world.stop_polls();
    world.push_with(&[1], |files, seq| (files[0].removed_extra, files[1].ready_after) = (Some(seq), Some(9 * SECOND)));
    world.run_for(3 * SECOND);
    world.cut_off(0, 2 * SECOND, false);
    world.run_for(SECOND);
    world.commit(0, |files, _| files[0].removed_extra = None);
    world.commit(0, |files, seq| (files[0].removed_extra, files[1].version) = (Some(seq), seq));
    world.wait_for(60 * SECOND, |world| !world.workloads[0].has_extra);
    assert_eq!(world.versions(), [0, 3], "{}", world.story());
}

#[test]
fn a_sync_that_the_watch_has_yet_to_show_at_a_second_retry_is_returned() {
    let mut world = with(&[0], rolling_back(), &[]);
    world.push_with(&[0], |files, _| files[0].ready_after = None);
    world.run_for(40 * SECOND);
    world.annotate(keys::RETRY, "1");
    world.wait_for(5 * SECOND, |world| world.started(Purpose::Sync).len() == 2);
    world.watches.stalled_until = world.now + 3 * SECOND;
    world.annotate(keys::RETRY, "2");
    world.run_for(40 * SECOND);
    assert_eq!((task_states(&world), world.versions()), (vec![Returned], vec![0]), "{}", world.story());
}

#[test]
fn a_selective_sync_that_a_dry_run_has_hidden_is_not_undone_by_an_older_pin() {
    let mut world = plain(&[0, 1]);
    world.push_with(&[0, 1], |files, _| files[0].ready_after = Some(8 * SECOND));
    world.run_for(SECOND);
    world.watches.stalled_until = world.now + 4 * SECOND;
    commit(&mut world, &[1]);
    world.notify(1);
    for kind in [ByHand::SelectiveSync, ByHand::DryRun] {
        world.run_for(SECOND);
        operate(&mut world, 1, kind);
    }
    world.push(&[1]);
    world.wait_for(60 * SECOND, |world| world.is_at_head());
    assert!(!revisions_synced(&world, "app1").contains(&"1".to_owned()), "{}", world.story());
}

#[test]
fn a_sync_is_on_record_as_starting_and_with_the_next_write_as_running() {
    let mut world = hooked(Scenario::of(&[0, 1], json!({"onFailure": "Rollback"}), &[]));
    world.push_with(&[0], |files, _| files[0].ready_after = None);
    world.wait_for(5 * SECOND, |world| !world.started(Purpose::Sync).is_empty());
    world.watches.stalled_until = world.now + 12 * SECOND;
    world.run_for(11 * SECOND);
    assert_eq!(task_states(&world), [TaskState::Starting]);
    by_hand(&mut world, 1, Purpose::Sync, 1);
    world.run_for(30 * SECOND);
    assert_eq!(task_states(&world), [TaskState::Syncing]);
}

#[test]
fn a_task_that_has_settled_stays_on_record_as_it_was_when_a_person_rolls_its_member_back() {
    let mut world = graph(3, &[(1, 0), (2, 0)], json!({}), json!({}));
    world.push_with(&[1, 2], |files, _| files[1].ready_after = None);
    world.run_for(5 * SECOND);
    by_hand(&mut world, 2, Purpose::Rollback, 0);
    world.run_for(5 * SECOND);
    world.annotate(keys::SUSPEND, "true");
    by_hand(&mut world, 0, Purpose::Sync, 1);
    world.run_for(15 * SECOND);
    assert_eq!(task_states(&world), [Synced, Synced], "{}", world.story());
}

#[test]
fn a_fix_that_a_person_syncs_after_a_rollback_is_on_record_as_theirs() {
    let mut world = with(&[0], rolling_back(), &[]);
    world.push_with(&[0], |files, _| files[0].ready_after = None);
    world.run_for(40 * SECOND);
    suspend(&mut world, "app0");
    world.push(&[0]);
    world.run_for(5 * SECOND);
    operate(&mut world, 0, ByHand::Sync);
    world.run_for(15 * SECOND);
    assert_eq!(task_states(&world), [SyncedByHand], "{}", world.story());
}

#[test]
fn a_heal_that_fails_after_a_good_sync_is_named_and_has_nothing_rolled_back() {
    let mut world = with(&[0, 1], json!({"onFailure": "Rollback"}), &[]);
    world.push_with(&[0, 1], |files, _| files[1].ready_after = None);
    world.run_for(5 * SECOND);
    world.push(&[]);
    world.run_for(2 * SECOND);
    world.odds.failed_sync = 100;
    world.drift(0);
    world.run_for(60 * SECOND);
    assert_eq!((world.ready().0, world.count(EventReason::RollbackStarted)), ("SyncFailed", 0), "{}", world.story());
}

#[test]
fn a_failed_sync_waits_again_after_a_retry() {
    let mut world = hooked(Scenario::of(&[0], json!({}), &[]));
    world.push_with(&[0], |files, _| files[0].hook_fails = true);
    world.run_for(20 * SECOND);
    suspend(&mut world, "app0");
    world.annotate(keys::RETRY, "1");
    world.run_for(15 * SECOND);
    assert_eq!(task_states(&world), [Waiting], "{}", world.story());
}

#[test]
fn a_task_waits_until_a_persons_sync_of_its_member_has_ended() {
    let mut world = under_way(json!({}));
    by_hand(&mut world, 1, Purpose::Sync, 1);
    world.prolong(1, 8 * SECOND);
    world.run_for(SECOND);
    by_hand(&mut world, 2, Purpose::Sync, 1);
    world.run_for(5 * SECOND);
    assert_eq!(task_states(&world)[1], Waiting, "{}", world.story());
}

#[test]
fn a_rollout_ends_when_its_only_member_leaves_in_the_middle_of_its_sync() {
    let mut world = hooked(Scenario::of(&[0], json!({"deletionOrder": "Reverse"}), &[]));
    world.push_with(&[0], |files, _| files[0].ready_after = None);
    world.run_for(5 * SECOND);
    world.delete(&[0]);
    world.wait_for(3 * SECOND, |world| world.count(EventReason::RolloutFinished) == 1);
}

#[test]
fn a_rollout_finishes_below_a_wave_that_it_does_not_change_and_that_is_unhealthy() {
    let mut world = plain(&[0, 1]);
    world.dip(1, 600 * SECOND);
    world.push(&[0]);
    world.wait_for(5 * SECOND, |world| world.count(EventReason::RolloutFinished) == 1);
}

#[test]
fn a_change_that_a_skipped_wave_cannot_take_keeps_no_rollout_open() {
    let mut world = with(&[0, 0, 1, 2], json!({}), &[json!({}), json!({}), json!({"after": []})]);
    world.push_with(&[0, 2], |files, _| (files[0].ready_after, files[2].ready_after) = (None, Some(8 * SECOND)));
    world.run_for(3 * SECOND);
    skip(&mut world, "w0");
    world.run_for(2 * SECOND);
    world.push_with(&[1, 3], |files, _| files[3].ready_after = None);
    world.wait_for(15 * SECOND, |world| world.versions()[1] == 2);
}
