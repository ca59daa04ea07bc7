//! A commit adds an Application, and its parent is slow to create it.

use super::*;

const PARENT: Role = Role::Parent { lua: false };

/// `parent0` owns the unnumbered `branch`, which owns `app3` in the top wave. `app2` is lowest, and `app4` is new.
fn beside_an_unnumbered(branch: Role, app2_is_sibling: bool) -> Scenario {
    let mut scenario = Scenario::of(&[0, 0, 1, 2, 1], json!({}), &[json!({"optional": true})]);
    scenario.objects[0] = Object::owner(PARENT);
    scenario.objects[1] = Object { owner: Some(0), ..Object::owner(branch) };
    scenario.objects[2].owner = app2_is_sibling.then_some(0);
    scenario.objects[3].owner = Some(1);
    scenario.objects[4] = Object { owner: Some(0), is_late: true, ..Object::member(1) };
    scenario
}

fn add(world: &mut World, newcomer: usize, changed: &[usize]) {
    world.pause_parents(60 * SECOND);
    world.push_with(changed, |files, seq| (files[newcomer].exists, files[newcomer].spec) = (true, seq));
    world.run_for(50 * SECOND);
}

#[track_caller]
fn assert_comes_first(scenario: Scenario) {
    let mut world = World::calm(scenario);
    add(&mut world, 4, &[3]);
    assert!(world.ready().1.contains("parent0 has yet to create an Application"), "{:?}", world.ready());
    world.run_for(30 * SECOND);
    assert_eq!(world.started(Purpose::Sync), ["app4", "app3"]);
}

#[test]
fn a_later_number_does_not_count_where_a_sibling_shows_that_the_gate_has_another_order() {
    let mut scenario = beside_an_unnumbered(PARENT, true);
    scenario.select_by_label();
    assert_comes_first(scenario);
}

#[test]
fn a_later_number_does_not_count_where_a_lower_wave_asks_for_it() {
    assert_comes_first(beside_an_unnumbered(PARENT, false));
}

#[test]
fn a_later_number_does_not_count_where_a_lower_wave_names_the_newcomer() {
    let mut scenario = beside_an_unnumbered(PARENT, false);
    scenario.select_by_label();
    (scenario.spec.waves[1].applications, scenario.spec.waves[1].optional) = (vec!["app4".to_owned()], true);
    assert_comes_first(scenario);
}

#[test]
fn the_member_of_an_unnumbered_set_goes_by_its_own_number() {
    let mut scenario = beside_an_unnumbered(Role::Set, false);
    scenario.spec.waves.clear();
    assert_comes_first(scenario);
}

#[test]
fn an_unnumbered_set_does_not_put_the_newcomer_after_a_member_of_another_family() {
    let mut scenario = Scenario::of(&[0, 0, 0, 2, 1, 2], json!({}), &[]);
    scenario.spec.waves.clear();
    scenario.objects[0] = Object::owner(PARENT);
    scenario.objects[1] = Object { owner: Some(0), ..Object::owner(Role::Set) };
    (scenario.objects[2].owner, scenario.objects[5].owner) = (Some(0), Some(1));
    scenario.objects[4] = Object { owner: Some(0), is_late: true, ..Object::member(1) };
    assert_comes_first(scenario);
}

/// A parent with a child in each of two waves, which will get `app3` in a third.
fn under_one_parent(spec: Value) -> World {
    let mut scenario = Scenario::of(&[0, 0, 1, 2], spec, &[json!({}), json!({}), json!({"optional": true})]);
    scenario.objects[0] = Object::owner(PARENT);
    scenario.objects[1..].iter_mut().for_each(|child| child.owner = Some(0));
    scenario.objects[3].is_late = true;
    scenario.select_by_label();
    World::calm(scenario)
}

#[test]
fn a_newcomer_that_the_parent_puts_later_holds_no_sync() {
    let mut world = under_one_parent(json!({}));
    add(&mut world, 3, &[1, 2]);
    assert_eq!(world.started(Purpose::Sync), ["app1", "app2"]);
}

fn moving_to_a_newcomer() -> World {
    let mut world = under_one_parent(json!({"pruneOrder": "AfterAllWaves"}));
    world.pause_parents(120 * SECOND);
    world
        .push_with(&[], |files, seq| (files[1].removed_extra, files[3].exists, files[3].spec) = (Some(seq), true, seq));
    world.run_for(30 * SECOND);
    world
}

#[test]
fn a_leftover_waits_for_a_newcomer_that_may_be_its_successor() {
    let mut world = moving_to_a_newcomer();
    assert_eq!(world.ready().0, "AwaitingOwner");
    assert!(world.ready().1.contains("may take over from its leftovers"), "{:?}", world.ready());
    world.run_for(120 * SECOND);
    assert_eq!((world.started(Purpose::Sync), world.started(Purpose::Prune)), (vec!["app3"], vec!["app1"]));
}

#[test]
fn a_leftover_goes_on_waiting_when_an_error_hides_the_newcomer() {
    let mut world = moving_to_a_newcomer();
    world.commit(0, |files, _| files[0].renders = false);
    world.notify(0);
    world.run_for(30 * SECOND);
    assert_eq!((world.ready().0, world.started(Purpose::Prune)), ("AwaitingOwner", vec![]));
}

#[test]
fn a_leftover_that_waits_for_a_newcomer_holds_no_later_change() {
    let mut world = moving_to_a_newcomer();
    world.push(&[1, 2]);
    world.run_for(10 * SECOND);
    assert_eq!((world.started(Purpose::Sync), world.started(Purpose::Prune)), (vec!["app1", "app2"], vec![]));
}

#[test]
fn a_newcomer_comes_first_in_a_wave_that_only_a_dependency_comes_after() {
    let waves = [json!({}), json!({}), json!({"after": []})];
    let mut scenario = Scenario::of(&[0, 0, 1, 2, 0], json!({}), &waves).with_edges(&[(3, 2)]);
    (scenario.objects[0], scenario.objects[1].owner) = (Object::owner(PARENT), Some(0));
    scenario.objects[4] = Object { owner: Some(0), is_late: true, ..Object::member(0) };
    scenario.select_by_label();
    assert_comes_first(scenario);
}

#[test]
fn an_early_number_in_another_branch_does_not_hold_a_member_for_a_newcomer_that_comes_after_its_wave() {
    let waves = [json!({}), json!({"after": []}), json!({}), json!({"optional": true})];
    let mut scenario = owned(Scenario::of(&[0, 0, 1, 2, 2, 3], json!({}), &waves));
    (scenario.objects[4].owner, scenario.objects[5].is_late) = (None, true);
    let mut world = World::calm(scenario);
    add(&mut world, 5, &[4]);
    assert_eq!(world.started(Purpose::Sync), ["app4"], "{}", world.story());
}

#[test]
fn in_a_gate_with_edges_a_member_waits_for_a_slow_parent_that_may_add_to_the_wave_below() {
    let mut scenario = Scenario::of(&[0, 0, 0, 1, 0], json!({}), &[]).with_edges(&[(2, 1)]);
    (scenario.objects[0], scenario.objects[3].owner) = (Object::owner(PARENT), Some(0));
    scenario.objects[4] = Object { owner: Some(0), is_late: true, ..Object::member(0) };
    let mut world = World::calm(scenario);
    world.stop_polls();
    world.push_with(&[3], |files, _| files[4].exists = true);
    slow_comparison(&mut world, 0, 60 * SECOND);
    world.run_for(90 * SECOND);
    assert_eq!(world.started(Purpose::Sync), ["app4", "app3"], "{}", world.story());
}
