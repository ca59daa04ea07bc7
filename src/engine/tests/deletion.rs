use super::*;

fn reverse(members: &[usize], waves: &[Value]) -> World {
    with(members, json!({"deletionOrder": "Reverse", "pruneOrder": "AfterAllWaves"}), waves)
}

fn confirmed(world: &World) -> Vec<&str> {
    let confirmations = world.done.iter().filter(|action| matches!(action.verb, Verb::ConfirmDeletion));
    confirmations.map(|action| &*action.app.key.name).collect()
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
