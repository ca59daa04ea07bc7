//! Messages for receivers.

use std::collections::BTreeSet;

use super::*;
use crate::api::{Notification, RecordPhase, keys};
use crate::engine::simulation::UNKNOWN_RECEIVER;
use crate::model::Receipt;

fn notifying(mut spec: Value, waves: &[Value]) -> World {
    spec["notify"] = spec.get("notify").cloned().unwrap_or(json!([{"receiver": "chat"}]));
    with(&[0, 1], spec, waves)
}

/// Every try, accepted or not.
fn sent<'a>(world: &'a World, receiver: &str) -> Vec<&'a Notification> {
    let tries = world.audience.tries.iter().filter(|(_, delivery)| delivery.receiver == receiver);
    tries.map(|(_, delivery)| &delivery.notification).collect()
}

fn reasons<'a>(world: &'a World, receiver: &str) -> Vec<&'a str> {
    sent(world, receiver).into_iter().map(|it| it.reason.as_str()).collect()
}

fn warnings(world: &World) -> Vec<&str> {
    world.status().warnings.iter().map(|warning| warning.reason.as_str()).collect()
}

fn down() -> Option<Receipt> {
    Some(Receipt::Failed("it answered 500".into(), None))
}

fn roll_out(world: &mut World, times: usize) {
    for _ in 0..times {
        world.push(&[0, 1]);
        world.run_for(5 * SECOND);
        assert!(world.is_at_head(), "{}", world.story());
    }
}

#[test]
fn an_approval_and_the_end_are_told_once_with_their_commit_and_command() {
    let mut world = notifying(json!({}), &[json!({}), json!({"approval": "Manual"})]);
    world.push(&[0, 1]);
    world.run_for(20 * SECOND);
    world.restart();
    let approval = world.status().waves[1].approval.clone().unwrap();
    world.approve();
    world.run_for(20 * SECOND);
    world.restart();

    assert_eq!(reasons(&world, "chat"), ["ApprovalNeeded", "RolloutFinished"]);
    let (asked, finished, gate) =
        (sent(&world, "chat")[0], sent(&world, "chat")[1], world.gate.object.metadata.name.as_ref().unwrap());
    assert_eq!(asked.command, format!("kubectl wavegate approve --token {} -n argocd {gate} w1", approval.token));
    assert_eq!((asked.wave.as_deref(), asked.token.as_ref()), (Some("w1"), Some(&approval.token)));
    assert_eq!(finished.command, format!("kubectl wavegate history -n argocd {gate} 1"));
    for message in [asked, finished] {
        assert_eq!((message.rollout, &message.revisions), (Some(1), &vec![approval.targets[0].revision.clone()]));
    }
    assert_eq!(world.status().notifications.as_ref().unwrap().receivers[0].pending, []);
}

fn failing(notify: Value) -> World {
    let mut world = notifying(json!({"onFailure": "Rollback", "defaults": {"timeout": "30s"}, "notify": notify}), &[]);
    world.push_with(&[0, 1], |files, _| files[1].ready_after = None);
    world
}

#[test]
fn a_rollback_is_told_as_it_begins_and_once_as_it_ends() {
    let mut world = failing(json!([{"receiver": "chat"}, {"receiver": "pager", "reasons": ["Stalled"]}]));
    world.run_for(90 * SECOND);
    world.restart();
    world.run_for(90 * SECOND);
    assert_eq!(reasons(&world, "chat"), ["Stalled", "RolledBack"], "{}", world.story());
    assert_eq!(reasons(&world, "pager"), ["Stalled", "Stalled"]);
    let last = sent(&world, "chat")[1];
    let facts = [&last.wave, &last.cause, &last.application].map(|fact| fact.as_deref().unwrap());
    assert_eq!((facts, last.revisions.len()), (["w1", "TimedOut", "argocd/app1"], 1));
}

#[test]
fn a_crash_between_the_record_and_the_status_loses_no_message_and_doubles_none() {
    let mut world = notifying(json!({}), &[]);
    world.audience.crash_after = Some(RecordPhase::Succeeded);
    world.push(&[0, 1]);
    world.run_for(30 * SECOND);
    world.restart();
    assert_eq!((world.audience.crash_after, reasons(&world, "chat")), (None, vec!["RolloutFinished"]));

    for phase in [RecordPhase::RollingBack, RecordPhase::RolledBack] {
        let mut world = failing(json!([{"receiver": "chat", "reasons": ["RollbackStarted", "RolledBack"]}]));
        world.audience.crash_after = Some(phase);
        world.run_for(180 * SECOND);
        assert_eq!(
            (world.audience.crash_after, reasons(&world, "chat")),
            (None, vec!["RollbackStarted", "RolledBack"])
        );
    }
}

#[test]
fn every_rollout_that_ends_is_told_under_one_id_whatever_writes_fail_and_however_often_the_controller_dies() {
    for seed in 0..40 {
        let mut world = notifying(json!({"historyLimit": 100}), &[]);
        world.rng.seed(seed);
        (world.odds.crash, world.odds.failed_status, world.odds.failed_write) = (15, 30, 10);
        for _ in 0..5 {
            world.push(&[0, 1]);
            world.run_for(60 * SECOND);
        }
        world.odds = Default::default();
        world.run_for(300 * SECOND);
        let records = world.gate.rollouts.values().filter_map(|it| Some((it.spec.number, it.spec.rollout.as_ref()?)));
        let ended: Vec<i64> = records.filter(|(_, it)| it.phase == RecordPhase::Succeeded).map(|it| it.0).collect();
        let told: BTreeSet<_> = sent(&world, "chat").into_iter().map(|it| (it.rollout.unwrap(), &it.id)).collect();
        assert!(!ended.is_empty());
        assert_eq!(told.into_iter().map(|it| it.0).collect::<Vec<_>>(), ended, "seed {seed}\n{}", world.story());
    }
}

#[test]
fn a_receiver_that_hangs_holds_no_rollout_and_no_other_receiver_and_a_new_leader_repeats_the_id() {
    let mut world = notifying(json!({"notify": [{"receiver": "chat"}, {"receiver": "stuck"}]}), &[]);
    world.audience.answers.insert("stuck", None);
    roll_out(&mut world, 3);
    assert_eq!((sent(&world, "chat").len(), sent(&world, "stuck").len()), (3, 1));
    world.audience.answers.clear();
    world.restart();
    assert_eq!(sent(&world, "stuck")[0], sent(&world, "stuck")[1]);
    assert_eq!(sent(&world, "stuck")[1..], sent(&world, "chat"));
}

#[test]
fn tries_back_off_and_a_receiver_that_keeps_failing_is_a_warning_until_it_answers() {
    let mut world = notifying(json!({}), &[]);
    world.audience.answers.insert("chat", down());
    roll_out(&mut world, 1);
    world.run_for(900 * SECOND);
    let pauses: Vec<_> = world.audience.tries.windows(2).map(|pair| (pair[1].0 - pair[0].0) / SECOND).collect();
    assert_eq!(pauses, [1, 2, 4, 8, 16, 32, 64, 128, 256, 300]);
    let before = world.status().clone();
    world.restart();
    assert_eq!(
        (world.ready().0, warnings(&world), world.status()),
        ("AllWavesHealthy", vec!["ReceiverFailing"], &before)
    );
    world.audience.answers.clear();
    world.run_for(30 * SECOND);
    let receiver = &world.status().notifications.as_ref().unwrap().receivers[0];
    assert_eq!(
        (warnings(&world).len(), receiver.pending.len(), &receiver.failure, receiver.dropped),
        (0, 0, &None, None)
    );
}

#[test]
fn a_message_that_is_refused_five_times_gives_way_to_the_next() {
    let mut world = notifying(json!({}), &[]);
    world.audience.answers.insert("chat", Some(Receipt::Refused("it answered 400".into())));
    roll_out(&mut world, 2);
    world.wait_for(60 * SECOND, |world| sent(world, "chat").len() == 5);
    world.audience.answers.clear();
    world.run_for(2 * SECOND);
    assert_eq!(sent(&world, "chat").iter().map(|it| it.number).collect::<Vec<_>>(), [1, 1, 1, 1, 1, 2]);
    assert_eq!(world.status().notifications.as_ref().unwrap().receivers[0].dropped, Some(1));
}

#[test]
fn a_backlog_keeps_status_small_gives_up_progress_first_and_costs_other_receivers_nothing() {
    let all = json!(["WaveReleased", "WaveHealthy", "RolloutFinished"]);
    let mut world =
        notifying(json!({"notify": [{"receiver": "chat", "reasons": all}, {"receiver": "dead", "reasons": all}]}), &[]);
    world.audience.answers.insert("dead", down());
    roll_out(&mut world, 30);
    let notifications = world.status().notifications.as_ref().unwrap();
    let (chat, dead) = (&notifications.receivers[0], &notifications.receivers[1]);
    assert!(serde_json::to_vec(notifications).unwrap().len() < 17 * 1024);
    assert_eq!((chat.dropped, sent(&world, "chat").len()), (None, 150));
    assert_eq!(dead.pending.iter().filter(|it| it.reason == "RolloutFinished").count(), 30);
    assert_eq!(dead.dropped.unwrap() + dead.pending.len() as i64, 150);
}

#[test]
fn an_unknown_receiver_is_a_warning_at_once_and_is_sent_nothing() {
    let mut world = notifying(json!({"notify": [{"receiver": UNKNOWN_RECEIVER}]}), &[]);
    assert_eq!(warnings(&world), ["UnknownReceiver"]);
    roll_out(&mut world, 1);
    assert_eq!((world.ready().0, world.audience.tries.len()), ("AllWavesHealthy", 0));
}

#[test]
fn a_gate_without_notify_stores_nothing_for_it() {
    let mut world = plain(&[0, 1]);
    roll_out(&mut world, 1);
    let mut records = world.gate.rollouts.values().filter_map(|it| it.spec.rollout.as_ref());
    assert!(world.status().notifications.is_none() && records.all(|it| it.notifications.is_empty()));
}

#[test]
fn what_people_write_stays_on_one_line() {
    let mut world = notifying(json!({"notify": [{"receiver": "chat", "reasons": ["Suspended"]}]}), &[]);
    world.annotate(keys::SUSPEND, "incident\nGate: other\u{1b}[2J");
    world.run_for(2 * SECOND);
    assert_eq!(sent(&world, "chat")[0].message, "the gate is suspended: incident Gate: other [2J");
}
