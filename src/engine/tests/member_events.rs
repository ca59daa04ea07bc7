//! What a member's team is told in Argo CD: its Events, and the reason in its operations.

use std::collections::{BTreeSet, HashMap};

use jiff::{SignedDuration, Timestamp};

use super::gates::app;
use super::*;
use crate::api::{WaveGate, keys};
use crate::engine::{Facts, Protocol, Reply};
use crate::model::{App, Catalog, Fence, Health, Key, MemberEvent, Projects};

/// Each as its reason and its message, without the gate's name.
fn told(world: &World, name: &str) -> Vec<String> {
    let gate = format!("WaveGate argocd/{} ", world.gate.object.metadata.name.as_ref().unwrap());
    let events = world.audience.events.iter().map(|(_, event)| event).filter(|event| *event.key.name == *name);
    events.map(|event| format!("{}: {}", event.reason, event.message.strip_prefix(&gate).unwrap())).collect()
}

#[track_caller]
fn assert_told(world: &World, name: &str, beginnings: &[&str]) {
    let told = told(world, name);
    let fits = told.len() == beginnings.len() && told.iter().zip(beginnings).all(|(one, start)| one.starts_with(start));
    assert!(fits, "{told:#?}\n{}", world.story());
}

fn reasons_of_operations(world: &World) -> Vec<&str> {
    let reasons = world.done.iter().filter_map(|action| match &action.verb {
        Verb::Operate { reason, .. } => reason.splitn(3, ' ').nth(2),
        _ => None,
    });
    reasons.collect()
}

const BEHIND_W0: &str =
    r#"Held: holds it: it waits for wave "w0", where Application argocd/app0 (Progressing) does not pass"#;
const RELEASED: &str = "Released: has released it, to sync revision ";

/// The lower member takes this long to turn Healthy.
fn slow(mut world: World, seconds: u64) -> World {
    world.push_with(&[0, 1], |files, _| files[0].ready_after = Some(seconds * SECOND));
    world
}

#[test]
fn a_short_wait_is_no_news() {
    let mut world = slow(plain(&[0, 1]), 7);
    world.run_for(60 * SECOND);
    assert!(world.is_at_head() && world.audience.events.is_empty());
}

#[test]
fn a_member_is_told_after_ten_seconds_then_of_another_cause_and_of_its_release() {
    let mut world = slow(with(&[0, 1], json!({}), &[json!({}), json!({"approval": "Manual"})]), 30);
    world.run_for(9 * SECOND);
    assert_told(&world, "app1", &[]);
    world.run_for(3 * SECOND);
    assert_eq!(told(&world, "app1"), [format!("{BEHIND_W0}. See: kubectl wavegate why -n argocd app1")]);
    world.run_for(60 * SECOND);
    world.approve();
    world.run_for(60 * SECOND);
    let approval = r#"Held: holds it: wave "w1" awaits approval. To approve, run: kubectl wavegate approve -n argocd"#;
    assert_told(&world, "app1", &[BEHIND_W0, approval, RELEASED]);
    assert_told(&world, "app0", &[]);
    let reasons = reasons_of_operations(&world);
    assert!(
        reasons[0].starts_with("syncs revision ") && reasons[0].ends_with(r#"in wave "w0" for rollout 1"#),
        "{reasons:?}"
    );
    assert!(reasons[1].contains(r#"in wave "w1" for rollout 1, approved by approver-"#), "{reasons:?}");
}

#[test]
fn a_long_hold_is_told_again_before_its_event_expires() {
    let mut world = slow(plain(&[0, 1]), 10_000);
    world.run_for(2 * 3600 * SECOND);
    assert_told(&world, "app1", &[BEHIND_W0; 3]);
}

#[test]
fn a_new_leader_tells_of_a_release_that_its_predecessor_owed() {
    let mut world = slow(plain(&[0, 1]), 25);
    world.run_for(20 * SECOND);
    world.restart();
    world.run_for(30 * SECOND);
    assert_told(&world, "app1", &[BEHIND_W0, RELEASED]);
}

#[test]
fn a_cause_that_flaps_is_told_ever_more_seldom() {
    let mut world = with(&[0, 1], json!({}), &[json!({"soak": "1h"})]);
    world.push(&[0, 1]);
    for _ in 0..200 {
        world.dip(0, 3 * SECOND);
        world.run_for(7 * SECOND);
    }
    assert!((4..=10).contains(&told(&world, "app1").len()), "{:#?}", told(&world, "app1"));
}

#[test]
fn a_rollback_is_told_to_those_that_it_returns_and_those_that_it_holds() {
    let mut world = with(&[0, 1, 2], json!({"onFailure": "Rollback", "defaults": {"timeout": "30s"}}), &[]);
    world.push_with(&[0, 1, 2], |files, _| files[1].ready_after = None);
    world.run_for(120 * SECOND);
    let failure = r#"as wave "w1" failed at Application argocd/app1 (TimedOut)"#;
    for name in ["app0", "app1"] {
        let last = told(&world, name).pop().unwrap();
        assert!(last.starts_with("RolledBack: rolls back its revision") && last.contains(failure), "{last}");
        assert!(last.contains("Push a fix, or run: kubectl wavegate retry -n argocd"), "{last}");
    }
    assert!(
        told(&world, "app2").pop().unwrap().starts_with("Held: holds it: a rollout that it is tied to was rolled back")
    );
    let last = reasons_of_operations(&world).pop().unwrap();
    assert!(last.starts_with("rolls back revision ") && last.ends_with(&format!("of rollout 1, {failure}")), "{last}");

    world.push(&[0, 1, 2]);
    world.run_for(60 * SECOND);
    for name in ["app0", "app1", "app2"] {
        assert!(told(&world, name).pop().unwrap().starts_with(RELEASED), "{:#?}", told(&world, name));
    }
}

#[test]
fn a_member_that_its_wave_does_without_is_told_that_it_is_left_behind() {
    let mut world = with(&[0, 0, 1], json!({}), &[json!({"maxFailures": 1})]);
    world.cut_off(0, 100 * SECOND, true);
    world.push(&[0, 1, 2]);
    world.run_for(18 * SECOND);
    assert_told(&world, "app0", &["LeftBehind: goes on without it, as maxFailures allows"]);
    world.run_for(400 * SECOND);
    assert!(
        world.is_at_head() && told(&world, "app0").pop().unwrap().starts_with(RELEASED),
        "{:#?}",
        told(&world, "app0")
    );
}

#[test]
fn so_is_one_that_was_skipped_while_it_waited() {
    let mut world = slow(plain(&[0, 1]), 100);
    world.run_for(15 * SECOND);
    let token = world.status().rollout.as_ref().unwrap().token.clone();
    world.judge.note_skip("w1");
    world.annotate(keys::SKIP, &format!("w1@{token} by on-call"));
    world.run_for(2 * SECOND);
    assert_told(&world, "app1", &[BEHIND_W0, "LeftBehind: goes on without it, as someone let this rollout skip it"]);
}

#[test]
fn a_suspension_is_told_with_the_command_that_ends_it() {
    for (value, words, flags) in [
        (r#"{"by":"on-call","reason":"incident"}"#, "the gate is suspended by on-call: incident", ""),
        (r#"{"applications":["app0"]}"#, "it is suspended", " --app argocd/app0"),
    ] {
        let mut world = plain(&[0]);
        world.annotate(keys::SUSPEND, value);
        world.push(&[0]);
        world.run_for(15 * SECOND);
        let gate = world.gate.object.metadata.name.as_ref().unwrap();
        let expected =
            format!("Held: holds it: {words}. To go on, run: kubectl wavegate resume -n argocd {gate}{flags}");
        assert_eq!(told(&world, "app0"), [expected]);
    }
}

#[test]
fn a_held_deletion_is_told() {
    let mut world = with(&[0, 1], json!({"deletionOrder": "Reverse"}), &[]);
    world.workloads[1].lingers = 30 * SECOND;
    world.workloads[0].lingers = 5 * SECOND;
    world.delete(&[0, 1]);
    world.run_for(60 * SECOND);
    let held = "Held: holds its deletion: it waits for Application argocd/app1";
    assert_told(&world, "app0", &[held, "Released: has released it, to be deleted"]);
}

/// The Events of a gate `argocd/g` whose Applications stand still, with the second in which each was made.
fn events_within(seconds: i64, spec: Value, apps: Vec<App>, room_for_events: usize) -> Vec<(i64, MemberEvent)> {
    let mut gate = WaveGate::new("g", serde_json::from_value(spec).unwrap());
    gate.metadata.namespace = Some("argocd".to_owned());
    let (mut catalog, mut protocol, mut events) =
        (Catalog::new("argocd"), Protocol::new(&gate, Vec::new()), Vec::new());
    apps.into_iter().for_each(|app| _ = catalog.insert(app));
    for second in (0..=seconds).step_by(5) {
        let now = Timestamp::UNIX_EPOCH + SignedDuration::from_secs(second);
        let turn = protocol.begin(&Facts {
            gate: &gate.metadata,
            catalog: &catalog,
            projects: &Projects::default(),
            required: &HashMap::new(),
            fence: &Fence::Present,
            waits: &HashMap::new(),
            one_watch: true,
            has_argocd_api: false,
            is_receiver_open: &|_| false,
            room_for_events,
            now,
        });
        events.extend(turn.member_events.into_iter().map(|event| (second, event)));
        while protocol.request().is_some() {
            protocol.reply(Reply::Done(1), now);
        }
        protocol.end(now);
    }
    events
}

fn above_a_degraded_one() -> (Value, App) {
    let waves = json!([{"name": "ledgers", "namespaces": ["vault"]}, {"name": "upper", "namespaces": ["web*"]}]);
    (json!({"waves": waves}), App { health: Health::Degraded, ..app("vault", Some("g"), false) })
}

#[test]
fn ten_thousand_held_members_make_25_events_in_ten_seconds_and_none_twice() {
    let (spec, lower) = above_a_degraded_one();
    let apps: Vec<App> = (0..10_000).map(|it| app(&format!("web-{it}"), Some("g"), true)).chain([lower]).collect();
    let events = events_within(35, spec.clone(), apps.clone(), usize::MAX);
    let in_second = |second| events.iter().filter(|(at, _)| *at == second).count();
    assert_eq!([5, 10, 15, 20, 25, 30, 35].map(in_second), [0, 25, 0, 25, 0, 25, 0]);
    assert_eq!(events.iter().map(|(_, event)| &event.key).collect::<BTreeSet<_>>().len(), 75);
    assert_eq!(events_within(15, spec, apps[9900..].to_vec(), 3).len(), 6, "what finds no room is told later");
}

#[test]
fn an_event_names_only_what_the_members_team_may_see() {
    let said = |change: fn(&mut App, &mut App)| {
        let ((spec, mut lower), mut upper) = (above_a_degraded_one(), app("web", Some("g"), true));
        change(&mut lower, &mut upper);
        let (_, event) = events_within(10, spec, vec![lower, upper], 1).pop().unwrap();
        event.message.split_once("it waits for ").unwrap().1.split_once(" does not pass. See").unwrap().0.to_owned()
    };
    assert_eq!(said(|_, _| {}), r#"wave "ledgers", where Application argocd/vault (Degraded)"#);
    assert_eq!(
        said(|lower, _| lower.project = "bank".into()),
        r#"wave "ledgers", where an Application of another team"#
    );
    assert_eq!(
        said(|_, upper| upper.key = Key::application("shop", "web")),
        "a wave of its gate, where an Application of another team"
    );
    let visible = said(|lower, upper| (lower.shape.visible, upper.key) = (true, Key::application("shop", "web")));
    assert_eq!(visible, "a wave of its gate, where Application argocd/vault (Degraded)");
    let named = said(|lower, upper| (lower.project, upper.shape.depends_on) = ("bank".into(), Some("vault".into())));
    assert_eq!(named, r#"wave "ledgers", where Application argocd/vault"#);
    let matched = said(|lower, upper| (lower.project, upper.shape.depends_on) = ("bank".into(), Some("va*".into())));
    assert_eq!(matched, r#"wave "ledgers", where an Application of another team"#);
}

#[test]
fn a_member_that_a_mistake_holds_is_told_so() {
    let no_wave = json!({"waves": [{"name": "only", "namespaces": ["other"], "optional": true}]});
    for (spec, reason) in [(no_wave, "NoWave"), (json!({"applicationNamespaces": ["["]}), "InvalidSpec")] {
        let events = events_within(10, spec, vec![app("web", Some("g"), true), app("idle", Some("g"), false)], 9);
        let [(10, event)] = &events[..] else { panic!("{events:?}") };
        assert!(event.message.contains(&format!("a mistake that an edit has to mend ({reason})")), "{event:?}");
    }
}

#[test]
fn the_command_fits_an_event_whatever_the_length_of_the_names() {
    let ((mut spec, mut lower), name) = (above_a_degraded_one(), format!("web{}", "b".repeat(250)));
    (spec["waves"][0]["name"], lower.key) = ("w".repeat(63).into(), Key::application("argocd", &"a".repeat(253)));
    let (_, event) = events_within(10, spec, vec![lower, app(&name, Some("g"), true)], 1).pop().unwrap();
    assert!(event.message.len() <= 1024 && event.message.ends_with(&format!("why -n argocd {name}")), "{event:?}");
}
