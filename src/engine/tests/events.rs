//! What the gate's own Events and its history say.

use super::*;
use crate::api::{InterventionKind, Reason, keys};
use crate::engine::Note;
use crate::engine::simulation::{ByHand, operate};

/// The wave and the Application that each names.
fn subjects(world: &World, reason: EventReason) -> Vec<(&str, &str)> {
    fn of(note: &Note) -> (&str, &str) {
        (note.wave.as_deref().unwrap_or_default(), note.application.as_ref().map_or("", |key| &key.name))
    }
    world.events(reason).into_iter().map(of).collect()
}

fn messages(world: &World, reason: EventReason) -> Vec<&str> {
    world.events(reason).into_iter().map(|note| &*note.message).collect()
}

#[test]
fn a_rollout_tells_what_began_it_what_each_wave_syncs_and_how_long_that_took() {
    let mut world = with(&[0, 0, 0, 1], json!({"onFailure": "Rollback"}), &[]);
    world.commit(0, |files, seq| {
        [0, 1, 3].into_iter().for_each(|it| (files[it].version, files[it].ready_after) = (seq, Some(5 * SECOND)));
    });
    world.notify(3);
    world.run_for(20 * SECOND);
    assert_eq!(subjects(&world, EventReason::RolloutStarted), [("", "app3")]);
    assert_eq!(
        messages(&world, EventReason::WaveReleased),
        [
            r#"wave "w0" is released, to sync 2 Applications (revision 1)"#,
            r#"wave "w1" is released, to sync 1 Application (revision 1)"#
        ]
    );
    let took = |reason| world.events(reason).iter().map(|note| note.took.unwrap().as_secs() / 5).collect::<Vec<_>>();
    assert_eq!((took(EventReason::WaveHealthy), took(EventReason::RolloutFinished)), (vec![1, 1], vec![2]));
}

#[test]
fn a_wave_is_released_anew_for_a_fix_and_not_for_a_member_that_hears_late() {
    let mut world = plain(&[0, 0]);
    world.push_with(&[0, 1], |files, _| files[0].ready_after = None);
    world.comparers[1].queued.as_mut().unwrap().1 += 3 * SECOND;
    world.run_for(20 * SECOND);
    assert_eq!((world.versions(), world.count(EventReason::WaveReleased)), (vec![1, 1], 1));
    world.push(&[0]);
    world.run_for(20 * SECOND);
    assert_eq!(world.count(EventReason::WaveReleased), 2);
}

#[test]
fn a_wave_is_healthy_once_although_a_tolerated_member_is_not() {
    for edges in [&[][..], &[(2, 1)]] {
        let mut world = hooked(Scenario::of(&[0; 3], json!({}), &[json!({"maxFailures": 1})]).with_edges(edges));
        world.push_with(&[0, 1, 2], |files, _| files[0].hook_fails = true);
        world.run_for(30 * SECOND);
        assert_eq!(world.count(EventReason::WaveHealthy), 1, "{}", world.story());
    }
}

#[test]
fn a_wave_is_pruned_once_and_each_prune_names_its_leftovers() {
    let mut world = with(&[0, 0], json!({"pruneOrder": "AfterAllWaves"}), &[]);
    world.push_with(&[], |files, seq| files.iter_mut().for_each(|file| file.removed_extra = Some(seq)));
    world.run_for(10 * SECOND);
    assert_eq!(subjects(&world, EventReason::WavePruned), [("w0", "")]);
    assert_eq!(world.written(|it| matches!(it, Verb::Operate { stamp, .. } if stamp.leftovers.is_some())).len(), 2);
}

#[test]
fn a_rollback_and_a_manual_sync_name_what_they_are_about() {
    let mut world = with(&[0, 1], json!({"onFailure": "Rollback", "defaults": {"timeout": "10s"}}), &[]);
    world.push_with(&[1], |files, _| files[1].ready_after = None);
    world.run_for(20 * SECOND);
    operate(&mut world, 0, ByHand::Sync);
    world.run_for(5 * SECOND);
    let rollback = world.events(EventReason::RollbackStarted)[0];
    assert_eq!((rollback.rollout, rollback.cause), (Some(1), Some(Reason::TimedOut)));
    assert_eq!(subjects(&world, EventReason::ManualSync), [("w0", "app0")]);

    world.annotate(keys::RETRY, "1");
    world.run_for(5 * SECOND);
    assert_eq!(world.gate.current_rollouts()[0].spec.rollout.as_ref().unwrap().revisions, ["1"]);
}

#[test]
fn a_request_for_something_that_the_gate_lacks_says_what_is_wrong() {
    for (name, why) in [("w9", "the gate has no such wave"), ("app:argocd/app0", "in any other, skip the wave")] {
        let mut world = plain(&[0]);
        world.annotate(keys::SKIP, &format!("{name}@0 by on-call"));
        world.run_for(SECOND);
        assert!(messages(&world, EventReason::RequestRejected)[0].ends_with(why), "{}", world.story());
    }
}

#[test]
fn deletions_within_an_hour_are_one_entry_of_the_history_and_each_is_told_once() {
    let mut world = with(&[0, 1, 2, 3], json!({"deletionOrder": "Reverse"}), &[]);
    world.stop_polls();
    world.push(&[0]);
    world.run_for(10 * SECOND);
    for (index, pause) in [(3, 600), (2, 4000), (1, 60)] {
        world.refuses = Some(index);
        world.delete(&[index]);
        world.run_for(10 * SECOND);
        world.refuses = None;
        world.run_for(pause * SECOND);
    }
    assert_eq!(subjects(&world, EventReason::DeletionConfirmed), [("w3", "app3"), ("w2", "app2"), ("w1", "app1")]);
    let rollouts = world.gate.rollouts.values().filter_map(|object| object.spec.rollout.as_ref());
    let deleted =
        rollouts.map(|it| it.interventions.iter().filter(|it| it.action == InterventionKind::Deleted).count());
    assert_eq!(deleted.collect::<Vec<_>>(), [0, 2, 1]);
}

#[test]
fn a_wave_is_healthy_once_although_its_first_member_is_done_before_the_second_hears() {
    let mut world = plain(&[0, 0]);
    world.push(&[0, 1]);
    delay_comparison(&mut world, 1, 3 * SECOND);
    world.run_for(20 * SECOND);
    assert_eq!((world.versions(), world.count(EventReason::WaveHealthy)), (vec![1, 1], 1), "{}", world.story());
}

#[test]
fn a_wave_is_released_anew_for_a_later_commit_to_another_member() {
    let mut world = plain(&[0, 0]);
    world.push_with(&[1], |files, _| files[1].ready_after = None);
    world.run_for(20 * SECOND);
    world.push(&[0]);
    world.run_for(5 * SECOND);
    assert_eq!(world.count(EventReason::WaveReleased), 2, "{}", world.story());
}

#[test]
fn a_wave_is_not_released_anew_for_each_try_of_a_cluster_that_is_out_of_reach() {
    let mut world = with(&[0, 0], json!({}), &[json!({"maxFailures": 1})]);
    world.cut_off(0, 100 * SECOND, true);
    hear_at_once(&mut world);
    world.push(&[0, 1]);
    world.run_for(60 * SECOND);
    assert!(world.started(Purpose::Sync).len() > 2 && world.count(EventReason::WaveReleased) == 1, "{}", world.story());
}
