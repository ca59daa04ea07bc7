use super::*;

fn awaiting_approval() -> World {
    let mut world = with(&[0, 1], json!({}), &[json!({}), json!({"approval": "Manual"})]);
    world.push(&[0, 1]);
    world.run_for(20 * SECOND);
    world
}

fn token(world: &World) -> String {
    world.status().waves[1].approval.as_ref().unwrap().token.clone()
}

#[test]
fn drift_above_an_unhealthy_wave_is_healed_with_backoff() {
    let mut world = plain(&[0, 1]);
    world.push_with(&[0], |files, _| files[0].ready_after = None);
    world.run_for(2 * SECOND);
    for _ in 0..300 {
        world.drift(1);
        world.run_for(SECOND);
    }
    // At once, and then after 2, 6, 18, 54 and 162 seconds.
    assert_eq!(world.started(Purpose::Heal), ["app1"; 6]);
}

#[test]
fn damage_is_mended_without_the_change_that_awaits_approval_also_after_a_restart() {
    for restarts in [false, true] {
        let mut world = plain(&[0, 1]);
        world.push(&[1]);
        world.run_for(10 * SECOND);
        world.push_with(&[0, 1], |files, _| files[0].ready_after = None);
        world.run_for(10 * SECOND);
        if restarts {
            world.restart();
        }
        world.drift(1);
        world.run_for(10 * SECOND);
        assert_eq!((world.workloads[1].has_drifted, world.versions()), (false, vec![2, 1]), "{}", world.story());
    }

    let mut world = awaiting_approval();
    let before = token(&world);
    world.drift(1);
    world.run_for(20 * SECOND);
    assert_eq!((world.started(Purpose::Heal), world.versions()), (vec!["app1"], vec![1, 0]));
    assert_eq!((token(&world), world.count(EventReason::ApprovalNeeded)), (before, 1));
    world.approve();
    world.run_for(10 * SECOND);
    assert!(world.is_at_head(), "{}", world.story());
}

#[test]
fn a_pending_change_alone_is_never_healed() {
    let mut world = awaiting_approval();
    for _ in 0..5 {
        world.push(&[1]);
        world.run_for(60 * SECOND);
    }
    assert_eq!(world.started(Purpose::Heal), [""; 0]);
}

#[test]
fn a_heal_keeps_what_a_person_deployed_and_its_hold() {
    let mut world = plain(&[0]);
    world.push(&[0]);
    world.run_for(10 * SECOND);
    by_hand(&mut world, 0, Purpose::Rollback, 0);
    world.run_for(30 * SECOND);
    world.drift(0);
    world.run_for(30 * SECOND);
    world.restart();
    world.run_for(60 * SECOND);
    assert_eq!(
        (world.started(Purpose::Heal), world.versions(), world.ready().0),
        (vec!["app0"], vec![0], "ManualSync")
    );
}

#[test]
fn a_heal_keeps_a_rollback_and_its_hold() {
    let mut world = with(&[0], json!({"onFailure": "Rollback", "defaults": {"timeout": "30s"}}), &[]);
    world.push_with(&[0], |files, _| files[0].ready_after = None);
    world.run_for(60 * SECOND);
    world.drift(0);
    world.run_for(30 * SECOND);
    world.restart();
    world.run_for(60 * SECOND);
    assert_eq!(
        (world.started(Purpose::Heal), world.versions(), world.ready().0),
        (vec!["app0"], vec![0], "RolledBack")
    );
    assert_eq!(world.started(Purpose::Rollback), ["app0"]);
}

#[test]
fn a_heal_waits_a_minute_at_most_for_a_dependency_that_is_being_healed() {
    for (unwell_for, healed_after) in [(20, 20), (600, 60)] {
        let mut world = plain(&[0, 1]);
        world.drift(0);
        world.dip(0, unwell_for * SECOND);
        world.run_for(SECOND);
        world.drift(1);
        world.run_for((healed_after - 3) * SECOND);
        assert_eq!(world.started(Purpose::Heal), ["app0"]);
        let message = &world.status().waves[1].blockers[0].message;
        assert!(message.contains("once Application argocd/app0 has been healed"), "{message}");
        world.run_for(5 * SECOND);
        assert_eq!(world.started(Purpose::Heal), ["app0", "app1"]);
    }
}

#[test]
fn a_suspended_dependency_is_not_healed_and_holds_no_heal() {
    let mut world = plain(&[0, 1]);
    suspend(&mut world, "app0");
    (0..2).for_each(|index| world.drift(index));
    world.run_for(5 * SECOND);
    assert_eq!(world.started(Purpose::Heal), ["app1"]);
    assert!(world.ready().1.contains("put it back once its suspension ends"), "{:?}", world.ready());
}

#[test]
fn drift_stays_without_self_heal() {
    let mut world = plain(&[0]);
    world.snapshots.blank_mut(0).policy.self_heal = false;
    world.restart();
    world.drift(0);
    world.run_for(60 * SECOND);
    assert_eq!((world.ready().0, world.done.len()), ("Drifted", 0));
}

#[test]
fn nothing_is_healed_that_a_rollback_has_yet_to_return() {
    let mut world = with(&[0, 1], json!({"onFailure": "Rollback", "defaults": {"timeout": "10s"}}), &[]);
    world.push_with(&[0, 1], |files, _| files[1].ready_after = None);
    world.run_for(5 * SECOND);
    world.refuses = Some(1);
    world.run_for(15 * SECOND);
    world.drift(0);
    world.run_for(30 * SECOND);
    assert_eq!((world.ready().0, world.started(Purpose::Heal).len()), ("RollingBack", 0));
}

#[test]
fn a_wiped_destination_is_healed_in_order_although_the_upper_member_shows_it_first() {
    let mut world = plain(&[0, 1]);
    world.wipe(1);
    world.run_for(2 * SECOND);
    world.wipe(0);
    world.run_for(10 * SECOND);
    assert_eq!(world.started(Purpose::Heal), ["app0", "app1"]);

    world.run_for(60 * SECOND);
    world.drift(1);
    world.wait_for(SECOND, |world| !world.workloads[1].has_drifted);
}

#[test]
fn a_dependency_that_two_heals_have_not_mended_holds_no_other_heal() {
    for earlier in 0..3 {
        let mut world = plain(&[0, 1]);
        for _ in 0..earlier {
            world.drift(0);
            world.run_for(20 * SECOND);
        }
        hear_at_once(&mut world);
        (0..2).for_each(|index| world.drift(index));
        world.wait_for(2 * SECOND, |world| world.started(Purpose::Heal).len() > earlier);
        assert_eq!(world.started(Purpose::Heal).contains(&"app1"), earlier == 2, "{}", world.story());
    }
}

#[test]
fn a_dependency_whose_heal_is_refused_holds_no_other_heal() {
    let mut world = plain(&[0, 1]);
    world.refuses = Some(0);
    world.drift(0);
    world.run_for(SECOND);
    world.drift(1);
    world.run_for(5 * SECOND);
    assert_eq!(world.started(Purpose::Heal), ["app1"]);
}

#[test]
fn a_heal_beside_a_pending_change_prunes_nothing() {
    let mut world = awaiting_approval();
    world.drift(1);
    world.run_for(5 * SECOND);
    assert_eq!(world.written(|verb| matches!(verb, Verb::Operate { prune: false, .. })), ["app1"]);
}

#[test]
fn what_a_deletion_removes_is_not_put_back() {
    let mut world = plain(&[0]);
    begin_deletion(&mut world, 0, 60 * SECOND);
    world.run_for(SECOND);
    world.wipe(0);
    world.run_for(30 * SECOND);
    assert!(world.done.is_empty(), "{}", world.story());
}
