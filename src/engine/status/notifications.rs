//! A step's note as a message for receivers: with the rollout, the commits and the command to paste.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;

use super::member_words::why_command;
use crate::api::{EventReason, Notification, Notify, Reason};
use crate::engine::graph::WaveId;
use crate::engine::note::Note;
use crate::engine::record::Task;
use crate::engine::standing::{Explainer, approve_command, command};
use crate::model::{Digest, clip, clip_middle};

const REVISIONS_SHOWN: usize = 5;
const LONGEST_MESSAGE: usize = 800;

pub fn is_for(notify: &Notify, notification: &Notification) -> bool {
    let Ok(reason) = notification.reason.parse() else { return false };
    // The end of a rollback also stalls the gate, and one message about that is enough.
    let is_echo = reason == EventReason::Stalled && notification.cause.as_deref() == Some(Reason::RolledBack.as_str());
    notify.lists(reason) && !(is_echo && notify.lists(EventReason::RolledBack))
}

/// Each line of a message is the gate's own, and none of a cluster's text can pose as one.
fn one_line(text: &str) -> String {
    text.replace(char::is_control, " ")
}

/// None for a note that is only for the log.
pub fn notification(explainer: Explainer<'_>, note: &Note, number: i64) -> Option<Notification> {
    let (Explainer { view, standing, .. }, reason) = (explainer, note.event?);
    let wave = view.graph.waves().find(|wave| Some(&view.graph.wave(*wave).name) == note.wave.as_ref());
    let tasks = tasks_of(explainer, note, wave);
    let rollout = note.rollout.or(tasks.iter().map(|task| task.rollout).max());
    let token =
        wave.filter(|_| reason == EventReason::ApprovalNeeded).and_then(|wave| standing.awaited_approvals[wave]);
    let command = match (wave.zip(token), &note.application, note.rollout) {
        // With the token, the command approves what the message is about and nothing newer.
        (Some((wave, token)), ..) => approve_command(view, wave).replacen(" -n ", &format!(" --token {token} -n "), 1),
        (.., Some(number)) => format!("{} {number}", command(view, "history")),
        (_, Some(key), _) if reason == EventReason::Stalled => why_command(key),
        _ => command(view, "status"),
    };
    let uid = view.facts.gate.uid.as_deref().unwrap_or_default();
    Some(Notification {
        id: Digest::of([uid.as_bytes(), &number.to_be_bytes(), &view.now.as_nanosecond().to_be_bytes()]).to_string(),
        number,
        time: MicroTime(view.now),
        reason: reason.to_string(),
        message: one_line(&clip_middle(&note.message, LONGEST_MESSAGE)),
        command,
        cause: note.cause.map(|cause| cause.to_string()),
        rollout,
        revisions: revisions_of(&tasks),
        wave: note.wave.as_deref().map(|wave| clip(wave, 128)),
        application: note.application.as_ref().map(ToString::to_string),
        token: token.map(|token| token.to_string()),
    })
}

/// Those of its rollout, or else of its wave, or else of all that is under way.
fn tasks_of<'a>(Explainer { view, record, .. }: Explainer<'a>, note: &Note, wave: Option<WaveId>) -> Vec<&'a Task> {
    if let Some(rollout) = note.rollout.and_then(|number| record.rollout(number)) {
        return record.history_of(rollout).filter(|task| !task.is_bystander()).collect();
    }
    let is_in = |app, wave| view.graph.wave_of(app) == wave;
    let open = record.all_tasks().filter(|(app, task)| !task.is_bystander() && record.rollout_of(*app).is_some());
    let of_wave: Vec<_> =
        open.clone().filter(|(app, task)| is_in(*app, wave) && task.is_live()).map(|it| it.1).collect();
    if of_wave.is_empty() { open.map(|(_, task)| task).collect() } else { of_wave }
}

fn revisions_of(tasks: &[&Task]) -> Vec<String> {
    let mut distinct: Vec<&str> = Vec::new();
    for revision in tasks.iter().flat_map(|task| task.revision.split(',')) {
        if distinct.len() < REVISIONS_SHOWN && !revision.is_empty() && !distinct.contains(&revision) {
            distinct.push(revision);
        }
    }
    distinct.into_iter().map(|revision| one_line(&clip(revision, 80))).collect()
}
