use super::gates::{Around, app, first_step};
use super::*;
use crate::api::keys;

/// Its upper wave can be pinned only after a refresh.
fn awaiting_approval() -> World {
    let mut scenario =
        Scenario::of(&[0, 1, 1], json!({}), &[json!({}), json!({"approval": "Manual", "timeout": "20s"})]);
    scenario.objects[0].repo = 1;
    let mut world = World::calm(scenario);
    world.push_with(&[1], |files, _| files[1].ready_after = None);
    world.run_for(10 * SECOND);
    world
}

#[test]
fn an_approval_that_comes_while_nothing_is_pinned_counts_once_the_wave_is() {
    let pauses: [fn(&mut World); 2] =
        [|world| world.kill_controller(5 * SECOND), |world| world.annotate(keys::SUSPEND, "true")];
    for pause in pauses {
        let mut world = awaiting_approval();
        pause(&mut world);
        world.approve();
        world.run_for(3 * SECOND);
        world.annotate(keys::SUSPEND, "false");
        world.run_for(10 * SECOND);
        assert_eq!((world.versions(), world.count(EventReason::RequestRejected)), (vec![0, 1, 0], 0));
        assert!(world.events(EventReason::Approved)[0].message.ends_with("(revision 1)"), "{}", world.story());
    }
}

#[test]
fn a_wave_that_has_timed_out_asks_for_the_approval_of_its_fix() {
    let mut world = awaiting_approval();
    world.approve();
    world.run_for(30 * SECOND);
    assert_eq!(world.ready().0, "TimedOut");
    world.push(&[1]);
    world.run_for(10 * SECOND);
    assert_eq!((world.ready().0, world.phases()[1]), ("AwaitingApproval", WavePhase::AwaitingApproval));
}

/// A token that someone has copied must stay good through an upgrade.
#[test]
fn the_token_of_given_targets_never_changes() {
    let spec = json!({"waves": [{"name": "w", "applications": ["a"], "approval": "Manual"}]});
    let status = first_step("g", spec, &[app("a", Some("g"), true)], &Around::default()).status;
    assert_eq!(status.waves[0].approval.as_ref().unwrap().token, "f4583cd37125a83b");
}

#[test]
fn a_clock_that_ran_out_before_a_change_came_does_not_count_against_it() {
    let mut world = with(&[0, 1], json!({}), &[json!({"approval": "Manual", "timeout": "20s"})]);
    world.dip(0, 600 * SECOND);
    world.push(&[1]);
    world.run_for(30 * SECOND);
    assert_eq!(world.ready().0, "TimedOut");
    world.push(&[0]);
    world.run_for(10 * SECOND);
    assert_eq!(world.ready().0, "AwaitingApproval", "{}", world.story());
}

#[test]
fn a_prune_alone_awaits_approval_and_does_not_time_out() {
    let wave = json!({"approval": "Manual", "timeout": "20s"});
    let mut world = with(&[0], json!({"pruneOrder": "AfterAllWaves"}), &[wave]);
    world.push_with(&[], |files, seq| files[0].removed_extra = Some(seq));
    world.run_for(60 * SECOND);
    assert_eq!((world.ready().0, world.started(Purpose::Prune).len()), ("AwaitingApproval", 0), "{}", world.story());
    world.approve();
    world.wait_for(10 * SECOND, |world| world.is_at_head());
}

#[test]
fn a_wave_below_an_approval_is_released_and_passes_anew_with_each_change() {
    let mut world = with(&[0, 0, 1], json!({}), &[json!({}), json!({"approval": "Manual"})]);
    for changed in [&[0, 1, 2][..], &[0]] {
        world.push(changed);
        world.run_for(10 * SECOND);
    }
    let messages = |reason| world.events(reason).iter().map(|note| note.message.clone()).collect::<Vec<_>>();
    let released = messages(EventReason::WaveReleased);
    assert!(released[0].contains("2 Applications") && released[1].contains("1 Application "), "{released:?}");
    assert_eq!(messages(EventReason::WaveHealthy).len(), 2, "{}", world.story());
}

#[test]
fn an_approval_that_comes_while_its_wave_awaits_a_refresh_counts_once_that_is_answered() {
    let mut scenario = Scenario::of(&[0, 1], json!({}), &[json!({"approval": "Manual"})]);
    scenario.objects[1].repo = 1;
    let mut world = World::calm(scenario);
    world.commit(1, |files, seq| files[1].version = seq);
    world.push(&[0]);
    world.run_for(10 * SECOND);
    world.kill_controller(5 * SECOND);
    world.approve();
    world.run_for(20 * SECOND);
    assert_eq!((world.versions(), world.count(EventReason::RequestRejected)), (vec![2, 1], 0), "{}", world.story());
}

#[test]
fn an_approval_names_the_revisions_of_all_that_its_token_covers() {
    let mut world = awaiting_approval();
    world.approve();
    world.run_for(5 * SECOND);
    world.push(&[2]);
    world.run_for(15 * SECOND);
    world.approve();
    world.run_for(SECOND);
    assert!(world.events(EventReason::Approved)[1].message.ends_with("(revision 1, 2)"), "{}", world.story());
}

#[test]
fn a_sync_that_was_running_when_its_wave_came_to_need_approval_is_shown_as_running() {
    let mut world = hooked(Scenario::of(&[0], json!({}), &[]));
    migrate(&mut world, 0, 60 * SECOND);
    edit_gate(&mut world, |spec| spec.waves[0].approval = Some(crate::api::Approval::Manual));
    world.run_for(5 * SECOND);
    assert_eq!(world.ready().0, "Syncing", "{}", world.story());
}

#[test]
fn a_sync_that_cannot_end_is_not_cut_short_for_a_fix_that_awaits_approval() {
    let mut world = hooked(Scenario::of(&[0], json!({}), &[json!({"approval": "Manual"})]));
    world.push_with(&[0], |files, _| files[0].ready_after = None);
    world.run_for(3 * SECOND);
    world.approve();
    world.run_for(20 * SECOND);
    world.push(&[0]);
    world.run_for(30 * SECOND);
    assert_eq!((world.ready().0, world.terminated().len()), ("AwaitingApproval", 0), "{}", world.story());
}
