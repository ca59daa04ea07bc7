use super::*;

#[test]
fn a_commit_every_second_does_not_starve_the_top_wave() {
    let mut world = plain(&[0, 0, 1, 1, 2, 2]);
    for _ in 0..40 {
        world.push(&[0, 1, 2, 3, 4, 5]);
        world.run_for(SECOND);
    }
    assert!(world.started(Purpose::Sync).iter().filter(|name| **name == "app5").count() >= 3);
}

#[test]
fn a_slow_wave_finishes_under_a_stream_of_commits() {
    let mut world = plain(&[0, 1]);
    for _ in 0..60 {
        world.push_with(&[0, 1], |files, _| files[0].ready_after = Some(60 * SECOND));
        world.run_for(3 * SECOND);
    }
    assert_ne!(world.versions()[1], 0);
}

#[test]
fn a_fix_is_taken_at_once_however_many_other_commits_came_first() {
    let mut world = plain(&[0, 1]);
    world.push_with(&[0, 1], |files, _| files[0].ready_after = None);
    for _ in 0..20 {
        world.run_for(30 * SECOND);
        world.push(&[1]);
    }
    world.push(&[0]);
    world.run_for(15 * SECOND);
    assert!(world.is_at_head(), "{}", world.story());
    assert_eq!(world.started(Purpose::Sync), ["app0", "app0", "app1"]);
}

#[test]
fn a_sync_that_waits_for_a_broken_workload_is_terminated_for_its_fix() {
    let mut scenario = Scenario::of(&[0, 1], json!({}), &[]);
    scenario.objects[0].has_hook = true;
    let mut world = World::calm(scenario);
    world.push_with(&[0, 1], |files, _| files[0].ready_after = None);
    world.run_for(60 * SECOND);
    world.push(&[0]);
    world.run_for(20 * SECOND);
    assert!(world.is_at_head(), "{}", world.story());
}

#[test]
fn a_stall_in_an_upper_wave_holds_nothing_below_it() {
    let mut world = plain(&[0, 1]);
    world.push_with(&[1], |files, _| files[1].ready_after = None);
    for commit in 2..8 {
        world.run_for(5 * SECOND);
        world.push(&[0]);
        world.run_for(12 * SECOND);
        assert_eq!(world.versions(), [commit, 1]);
    }
}

#[test]
fn a_lower_wave_that_turns_unhealthy_stops_what_has_not_started() {
    let mut world = plain(&[0, 1, 2]);
    world.push_with(&[1, 2], |files, _| files[1].ready_after = Some(5 * SECOND));
    world.run_for(2 * SECOND);
    world.dip(0, 20 * SECOND);
    world.run_for(19 * SECOND);
    assert_eq!((world.versions(), world.status().wave.as_deref()), (vec![0, 1, 0], Some("w0")));
    world.run_for(5 * SECOND);
    assert!(world.is_at_head());
    assert_eq!(world.count(EventReason::Stalled), 0);
}

#[test]
fn a_refresh_or_a_sync_that_argo_cd_overlooks_does_not_wait_for_its_next_poll() {
    for all_hear in [false, true] {
        let mut world = plain(&[0, 1]);
        world.odds.overlooked = 100;
        world.commit(0, |files, seq| files.iter_mut().for_each(|file| file.version = seq));
        (usize::from(!all_hear)..2).for_each(|index| world.notify(index));
        world.run_for(2 * SECOND);
        assert_eq!(world.versions(), [0, 0]);
        world.odds.overlooked = 0;
        world.run_for(6 * SECOND);
        assert!(world.is_at_head(), "{}", world.story());
    }
}

#[test]
fn reminders_end_and_status_says_where_to_look() {
    let mut world = plain(&[0]);
    world.odds.overlooked = 100;
    world.push(&[0]);
    world.run_for(25 * SECOND);
    assert!(world.ready().1.contains("see whether its application controller runs"), "{}", world.story());
    world.run_for(3600 * SECOND);
    assert!(world.done.iter().filter(|action| matches!(action.verb, Verb::Remind)).count() <= 5);
}

#[test]
fn members_that_join_a_wave_one_by_one_do_not_lengthen_its_patience() {
    let mut world = plain(&[0, 0, 0, 1]);
    for index in 0..3 {
        world.push_with(&[index, 3], |files, _| files[index].ready_after = None);
        world.run_for(12 * SECOND);
    }
    world.push(&[0, 1, 2]);
    world.wait_for(3 * SECOND, |world| world.versions()[..3] == [4; 3]);
}

#[test]
fn a_large_wave_starts_over_several_steps_that_wait_for_nobody() {
    let mut world = plain(&[0; 71]);
    hear_at_once(&mut world);
    world.push(&Vec::from_iter(0..71));
    delay_comparison(&mut world, 70, 5 * SECOND);
    world.wait_for(2 * SECOND, |world| !world.started(Purpose::Sync).is_empty());
    assert_eq!(world.started(Purpose::Sync).len(), 64);
    world.run_for(10);
    assert_eq!(world.started(Purpose::Sync).len(), 70);
}

/// The middle wave has been restarted twice, which gives it 40 s to finish its third release.
fn with_more_patience(wave: Value, changed: &[usize]) -> World {
    let mut world = hooked(Scenario::of(&[0, 1, 2], json!({}), &[json!({}), wave]));
    for pause in [12, 22, 2] {
        world.push_with(changed, |files, _| files[1].ready_after = None);
        world.run_for(pause * SECOND);
    }
    assert_eq!(world.versions()[1], 3, "{}", world.story());
    world
}

#[test]
fn a_slow_wave_keeps_a_change_below_it_back_only_for_a_task_that_waits_above_it() {
    for (changed, wave, version) in
        [(&[1, 2][..], json!({}), 0), (&[1], json!({}), 4), (&[1], json!({"maxFailures": 1}), 4)]
    {
        let mut world = with_more_patience(wave, changed);
        world.push(&[0]);
        world.run_for(25 * SECOND);
        assert_eq!(world.versions()[0], version, "{}", world.story());
    }
}

#[test]
fn a_migration_gives_way_to_a_change_below_it_although_a_task_waits_above_it() {
    let mut world = hooked(Scenario::of(&[0, 1, 2], json!({}), &[]));
    commit(&mut world, &[2]);
    migrate(&mut world, 1, 600 * SECOND);
    world.push(&[0]);
    world.wait_for(12 * SECOND, |world| world.versions()[0] == 3);
}

#[test]
fn the_next_change_of_a_member_that_a_person_has_rolled_back_waits_out_no_patience() {
    let mut world = plain(&[0, 1]);
    world.push(&[0]);
    world.run_for(5 * SECOND);
    commit(&mut world, &[1]);
    world.notify(0);
    world.run_for(SECOND);
    by_hand(&mut world, 0, Purpose::Rollback, 0);
    world.run_for(5 * SECOND);
    world.notify(1);
    world.run_for(3 * SECOND);
    world.push(&[0]);
    world.wait_for(3 * SECOND, |world| world.versions()[0] == 3);
}
