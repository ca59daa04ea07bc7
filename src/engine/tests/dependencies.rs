//! Order, clocks and refreshes along `depends-on`.

use super::gates::{Around, app, first_step};
use super::*;
use crate::api::{READY, STALLED};
use crate::model::App;

const DIAMOND: [(usize, usize); 4] = [(1, 0), (2, 0), (3, 1), (3, 2)];

#[test]
fn a_diamond_goes_in_order_whichever_hears_first() {
    for first in 0..4 {
        let mut world = graph(4, &DIAMOND, json!({}), json!({}));
        world.commit(0, |files, seq| files.iter_mut().for_each(|file| file.version = seq));
        world.notify(first);
        world.run_for(10 * SECOND);
        let started = world.started(Purpose::Sync);
        assert!(world.is_at_head() && (started[0], started[3]) == ("app0", "app3"), "{}", world.story());
        assert_eq!(world.count(EventReason::RolloutStarted), 1, "{}", world.story());
    }
}

#[test]
fn a_change_refreshes_what_is_tied_to_it_and_nothing_else() {
    let mut world = graph(6, &[(3, 0), (3, 1), (4, 3), (5, 0)], json!({}), json!({}));
    world.commit(0, |files, seq| files[3].version = seq);
    world.notify(3);
    world.run_for(10 * SECOND);
    let mut refreshed = world.refreshed();
    refreshed.sort_unstable();
    assert_eq!((refreshed, world.is_at_head()), (vec!["app0", "app1", "app4"], true));
}

#[test]
fn a_sync_waits_for_no_refresh_of_its_wave_mates_or_of_a_wave_above() {
    for (spec, is_whole) in [(json!({}), false), (json!({"onFailure": "Rollback"}), true)] {
        let mut world = with(&[0, 0, 1], spec, &[]);
        world.commit(0, |files, seq| files[0].version = seq);
        world.notify(0);
        world.wait_for(5 * SECOND, |world| !world.done.is_empty());
        assert_eq!((world.started(Purpose::Sync).is_empty(), world.refreshed()), (is_whole, vec!["app1", "app2"]));
    }
}

#[test]
fn soak_and_timeout_count_for_one_application() {
    let pacing = json!({"soak": "20s", "timeout": "15s"});
    let mut world = graph(4, &[(1, 0), (2, 1)], json!({}), pacing);
    world.push_with(&[0, 1, 2, 3], |files, _| files.iter_mut().for_each(|file| file.ready_after = Some(10 * SECOND)));
    world.run_for(28 * SECOND);
    assert_eq!((world.versions(), world.ready().0), (vec![1, 0, 0, 1], "Soaking"));
    world.run_for(5 * SECOND);
    world.restart();
    assert_eq!(world.versions(), [1, 1, 0, 1]);
    world.run_for(70 * SECOND);
    assert!(world.is_at_head() && world.count(EventReason::Stalled) == 0, "{}", world.story());
}

#[test]
fn an_applications_own_timeout_outlasts_a_restart() {
    let mut world = graph(2, &[(1, 0)], json!({}), json!({"timeout": "30s"}));
    world.push_with(&[0, 1], |files, _| files[0].ready_after = None);
    world.run_for(20 * SECOND);
    world.restart();
    world.run_for(12 * SECOND);
    assert_eq!(world.ready().0, "TimedOut");
}

#[test]
fn a_broken_member_lends_its_slot_to_what_it_depends_on_and_to_nothing_else() {
    let mut world = graph(3, &[(1, 0)], json!({}), json!({"maxParallel": 1}));
    world.push_with(&[1], |files, _| files[1].ready_after = None);
    world.run_for(30 * SECOND);
    world.push_with(&[0, 2], |_, _| {});
    world.run_for(30 * SECOND);
    assert_eq!(world.versions(), [2, 1, 0], "{}", world.story());
}

/// `app1` and `app2` are children of `parent0`, and `app3` names `app1`, so that the gate has an edge.
fn with_a_parent() -> World {
    let mut scenario = Scenario::of(&[0, 0, 0, 0], json!({}), &[]).with_edges(&[(3, 1)]);
    scenario.objects[0] = Object { repo: 1, ..Object::owner(Role::Parent { lua: false }) };
    scenario.objects[1..3].iter_mut().for_each(|child| child.owner = Some(0));
    World::calm(scenario)
}

#[test]
fn a_member_with_nothing_below_it_waits_for_its_owner_for_ten_seconds_at_most() {
    let mut world = with_a_parent();
    world.commit(1, |files, seq| files[2].spec = seq);
    world.pause_parents(60 * SECOND);
    world.commit(0, |files, seq| files[2].version = seq);
    world.notify(2);
    world.run_for(9 * SECOND);
    assert_eq!((world.versions(), world.refreshed()), (vec![0, 0, 0], vec!["parent0"]));
    world.run_for(3 * SECOND);
    assert_eq!(world.versions(), [0, 2, 0]);
}

#[test]
fn it_does_not_wait_for_an_owner_that_is_in_error() {
    let mut world = with_a_parent();
    world.commit(1, |files, _| files[0].renders = false);
    world.commit(0, |files, seq| files[2].version = seq);
    world.notify(2);
    world.run_for(3 * SECOND);
    assert_eq!(world.versions(), [0, 2, 0]);
}

fn naming(name: &str, annotation: &str) -> App {
    let mut app = app(name, Some("g"), true);
    app.shape.depends_on = Some(annotation.into());
    app
}

#[test]
fn a_mistake_in_an_annotation_holds_only_what_depends_on_it() {
    for (annotation, reason, words, is_stalled) in [
        ("top", "Cycle", "argocd/faulty → argocd/top → argocd/faulty", "True"),
        ("faulty", "Cycle", "faulty → faulty", "True"),
        ("a[", "InvalidDependency", r#"the glob "a[""#, "True"),
        ("fre", "NoApplication", "the nearest name is free", "False"),
    ] {
        let mut faulty = app("faulty", Some("g"), false);
        faulty.shape.depends_on = Some(annotation.into());
        let step =
            first_step("g", json!({}), &[faulty, naming("top", "faulty"), naming("free", "")], &Around::default());
        let synced: Vec<&str> = step.actions.iter().filter(|it| it.operates()).map(|it| &*it.app.key.name).collect();
        let (ready, stalled) = (step.status.condition(READY).unwrap(), step.status.condition(STALLED).unwrap());
        assert_eq!((synced, &*ready.reason, &*stalled.status), (vec!["free"], reason, is_stalled), "{annotation}");
        assert!(step.status.problems.iter().any(|it| it.message.contains(words)), "{:?}", step.status.problems);
    }
}

#[test]
fn the_status_of_ten_thousand_that_wait_for_each_other_is_small() {
    let apps: Vec<App> = (0..10_000).map(|index| naming(&format!("a{index}"), &format!("a{}", index + 1))).collect();
    let status = first_step("g", json!({}), &apps, &Around::default()).status;
    assert!(serde_json::to_vec(&status).unwrap().len() < 16 * 1024);
    assert_eq!(status.blocked_by.as_deref(), Some("a9999: NoApplication"));
}

#[test]
fn a_wave_that_loses_its_last_edge_soaks_on_from_the_member_that_has_most_left() {
    for (later, slowness) in [(0, 20), (5, 30)] {
        let waves = [json!({"soak": "15s", "tolerateDips": "20s"})];
        let mut world = World::calm(Scenario::of(&[0, 0, 1, 1], json!({}), &waves).with_edges(&[(3, 0)]));
        world.push_with(&[1, 2], |files, _| files[1].ready_after = Some(slowness * SECOND));
        world.run_for(later * SECOND);
        world.push(&[0]);
        world.run_for((slowness - later - 7) * SECOND);
        world.delete(&[3]);
        world.run_for(20 * SECOND);
        assert_eq!(world.versions()[2], 0, "{}", world.story());
        world.wait_for(10 * SECOND, |world| world.versions()[2] == 1);
    }
}
