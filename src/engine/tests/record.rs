//! What is written to WaveRollouts, and what a restart makes of it.

use super::*;
use crate::api::{RecordPhase, TaskState};

fn numbers(world: &World) -> Vec<i64> {
    world.gate.rollouts.keys().map(|(number, _)| *number).collect()
}

pub fn phases_on_record(world: &World) -> Vec<RecordPhase> {
    world.gate.rollouts.values().filter_map(|object| Some(object.spec.rollout.as_ref()?.phase)).collect()
}

/// Of the newest rollout, by name.
pub fn task_states(world: &World) -> Vec<TaskState> {
    let mut tasks: Vec<_> = world.gate.current_rollouts().into_iter().flat_map(|object| object.spec.tasks).collect();
    tasks.sort_by(|a, b| a.application.cmp(&b.application));
    tasks.iter().map(|task| task.state).collect()
}

#[test]
fn nothing_is_synced_that_cannot_be_recorded_and_status_says_so() {
    let mut world = plain(&[0, 1]);
    world.refuses_records = true;
    world.push(&[0, 1]);
    world.run_for(20 * SECOND);
    assert_eq!(world.versions(), [0, 0]);
    assert!(world.ready().1.contains("its rollout cannot be recorded: a quota forbids it"), "{:?}", world.ready());
    world.refuses_records = false;
    world.run_for(70 * SECOND);
    assert!(world.is_at_head(), "{}", world.story());
    assert_eq!(phases_on_record(&world), [RecordPhase::Succeeded]);
}

#[test]
fn only_the_newest_rollouts_are_kept_and_always_the_last() {
    for (limit, kept) in [(3, &[3, 4, 5][..]), (0, &[5])] {
        let mut world = with(&[0], json!({"historyLimit": limit}), &[]);
        for _ in 0..5 {
            world.push(&[0]);
            world.run_for(5 * SECOND);
            world.restart();
        }
        assert_eq!(numbers(&world), kept);
    }
}

#[test]
fn a_rollout_in_several_parts_is_returned_whole_after_a_restart() {
    let members: Vec<usize> = (0..110).map(|index| index / 109).collect();
    let mut world = with(&members, json!({"onFailure": "Rollback"}), &[json!({}), json!({"timeout": "20s"})]);
    world.push_with(&Vec::from_iter(0..110), |files, _| files[109].ready_after = None);
    world.run_for(10 * SECOND);
    assert_eq!((world.versions(), numbers(&world)), (vec![1; 110], vec![1, 1]));
    world.restart();
    world.run_for(30 * SECOND);
    assert_eq!((world.versions(), task_states(&world)), (vec![0; 110], vec![TaskState::Returned; 110]));
}

#[test]
fn a_task_is_not_written_each_time_that_it_changes() {
    let mut world = plain(&[0; 60]);
    world.push_with(&Vec::from_iter(0..60), |files, _| {
        files.iter_mut().zip(0..).for_each(|(file, index)| file.ready_after = Some(index * 300));
    });
    world.run_for(30 * SECOND);
    assert_eq!(task_states(&world), [TaskState::Synced; 60]);
    assert!(world.record_writes <= 4, "{}", world.record_writes);
}

#[test]
fn a_large_rollout_is_not_written_for_each_member_that_hears_of_it() {
    let members: Vec<usize> = (0..120).map(|index| index.min(1)).collect();
    let mut world = plain(&members);
    world.push_with(&Vec::from_iter(0..120), |files, _| files[0].ready_after = Some(20 * SECOND));
    for (index, delay) in (104..120).zip(1..) {
        world.comparers[index].queued.as_mut().unwrap().1 += delay * SECOND / 2;
    }
    world.run_for(2 * SECOND);
    let before = world.record_writes;
    world.run_for(6 * SECOND);
    assert_eq!(world.record_writes, before);
    world.run_for(10 * SECOND);
    assert_eq!(task_states(&world).len(), 120);
}

#[test]
fn a_hold_outlasts_the_loss_of_the_status_or_of_the_record() {
    for loses_status in [true, false] {
        let mut world = with(&[0, 1], json!({"onFailure": "Rollback", "defaults": {"timeout": "10s"}}), &[]);
        world.push_with(&[0, 1], |files, _| files[1].ready_after = None);
        world.run_for(30 * SECOND);
        world.kill_controller(SECOND);
        if loses_status {
            world.gate.set_status(None)
        } else {
            world.gate.rollouts.clear()
        }
        world.run_for(60 * SECOND);
        assert_eq!((world.ready().0, world.started(Purpose::Sync)), ("RolledBack", vec!["app0", "app1"]));
        assert_eq!(phases_on_record(&world), [RecordPhase::RolledBack]);
    }
}

#[test]
fn a_crash_loses_no_task_that_a_rollback_takes_from_another_rollout() {
    let spec = json!({"onFailure": "Rollback", "defaults": {"timeout": "60s"}});
    let mut world = graph(5, &[(2, 0), (2, 1), (4, 3)], spec, json!({}));
    for (index, ready_after) in [(0, Some(30 * SECOND)), (1, Some(25 * SECOND)), (2, None), (3, Some(0))] {
        world.push_with(&[index], |files, _| files[index].ready_after = ready_after);
        world.run_for(3 * SECOND);
    }
    world.wait_for(60 * SECOND, |world| world.versions()[2] == 3);
    world.run_for(59 * SECOND);
    assert_eq!(numbers(&world), [1, 2, 3], "{}", world.story());
    world.odds.crash = 100;
    world.wait_for(2 * SECOND, |world| !world.watches.are_open);
    world.odds.crash = 0;
    world.run_for(120 * SECOND);
    assert_eq!(world.versions(), [0, 0, 0, 4, 0], "{}", world.story());
    assert_eq!(phases_on_record(&world).last(), Some(&RecordPhase::RolledBack));
}

#[test]
fn a_rollback_stays_in_its_rollout_although_another_branch_has_had_a_later_one() {
    let mut world =
        graph(4, &[(1, 0), (3, 2)], json!({"onFailure": "Rollback", "defaults": {"timeout": "30s"}}), json!({}));
    world.push_with(&[0, 1], |files, _| files[1].ready_after = None);
    world.run_for(5 * SECOND);
    world.push(&[2]);
    world.run_for(60 * SECOND);
    assert_eq!(phases_on_record(&world), [RecordPhase::RolledBack, RecordPhase::Succeeded], "{}", world.story());
}

#[test]
fn a_retry_records_the_revisions_of_what_it_inherits() {
    let mut world = plain(&[0, 1]);
    world.push_with(&[0, 1], |files, _| files[1].ready_after = None);
    world.run_for(10 * SECOND);
    world.annotate(crate::api::keys::RETRY, "again");
    world.run_for(5 * SECOND);
    assert_eq!(world.gate.rollouts[&(2, 1)].spec.rollout.as_ref().unwrap().revisions, ["1"]);
}

#[test]
fn a_rollback_that_takes_tasks_from_an_older_rollout_puts_them_into_the_very_newest() {
    use RecordPhase::{RolledBack, Succeeded};
    for phases in [&[Succeeded, RolledBack][..], &[Succeeded, Succeeded, Succeeded, RolledBack]] {
        let spec = json!({"onFailure": "Rollback", "defaults": {"timeout": "60s"}});
        let mut world = graph(5, &[(2, 0), (2, 1), (4, 3)], spec, json!({}));
        world.push_with(&[0], |files, _| files[0].ready_after = Some(30 * SECOND));
        world.run_for(3 * SECOND);
        world.push_with(&[1, 2], |files, _| files[2].ready_after = None);
        world.wait_for(40 * SECOND, |world| world.versions()[2] == 2);
        if phases.len() > 2 {
            world.push(&[3]);
        }
        world.run_for(90 * SECOND);
        assert_eq!((&world.versions()[..3], &phases_on_record(&world)[..]), (&[0; 3][..], phases), "{}", world.story());
    }
}

#[test]
fn a_restart_does_not_settle_a_tolerated_member_whose_task_lies_in_another_part() {
    let members: Vec<usize> = (0..110).map(|index| index / 109).collect();
    let mut world = with(&members, json!({"onFailure": "Rollback"}), &[json!({"maxFailures": 1, "timeout": "20s"})]);
    world.push_with(&Vec::from_iter(0..110), |files, _| files[99].ready_after = None);
    world.run_for(40 * SECOND);
    world.restart();
    world.run_for(15 * SECOND);
    assert_eq!((world.versions()[109], phases_on_record(&world)), (1, vec![RecordPhase::Releasing]));
}
