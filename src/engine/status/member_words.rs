//! A member's situation in words for its team, with the command that helps.

use super::disclosure::Team;
use super::operations::describe_failure;
use super::situation::{Hold, Root, Situation};
use crate::api::Reason;
use crate::engine::graph::{AppId, WaveId};
use crate::engine::standing::{Explainer, approve_command, command};
use crate::model::{App, Key, short_revisions};

/// The API server's limit on an Event's message, in bytes.
const LONGEST: usize = 1024;

pub fn why_command(key: &Key) -> String {
    format!("kubectl wavegate why -n {} {}", key.namespace, key.name)
}

/// `id` is None where the gate is held as a whole, and so has no Applications.
pub fn describe_situation(explainer: Explainer<'_>, member: &App, id: Option<AppId>, situation: Situation) -> String {
    let (view, team) = (explainer.view, Team { view: explainer.view, member });
    let (what, help) = match situation {
        Situation::Held(hold) => {
            let subject = if member.is_deleting() { "its deletion" } else { "it" };
            let (why, help) = describe_hold(team, hold);
            (format!("holds {subject}: {why}"), help)
        }
        Situation::LeftBehind(None) => ("goes on without it, as someone let this rollout skip it".to_owned(), None),
        Situation::LeftBehind(Some(reason)) => {
            (format!("goes on without it, as maxFailures allows: it does not pass ({reason})"), None)
        }
        Situation::RolledBack { has_failed } => {
            let revision = id.and_then(|id| explainer.record.task(id)).map(|task| short_revisions(&task.revision));
            let failure = id.and_then(|id| explainer.record.rollout_of(id)).map(|it| describe_failure(team, it));
            let verb = if has_failed { "could not roll back" } else { "rolls back" };
            let what = format!("{verb} its revision {}{}", revision.unwrap_or_default(), failure.unwrap_or_default());
            (what, Some(way_past_rollback(team)))
        }
        Situation::Free | Situation::Other => {
            return describe_release(explainer, member, id.filter(|_| situation == Situation::Other));
        }
    };
    let help = help.unwrap_or_else(|| format!("See: {}", why_command(&member.key)));
    let text = format!("WaveGate {} {what}", view.rules.gate);
    // The command is kept whole.
    let room = LONGEST.saturating_sub(help.len() + 2);
    format!("{}. {help}", &text[..text.floor_char_boundary(room)])
}

/// `started` is the member, if WaveGate has started an operation on it since it was held.
fn describe_release(explainer: Explainer<'_>, member: &App, started: Option<AppId>) -> String {
    let gate = &explainer.view.rules.gate;
    match started.and_then(|id| explainer.record.task(id)) {
        _ if member.is_deleting() => format!("WaveGate {gate} has released it, to be deleted"),
        Some(task) => format!(
            "WaveGate {gate} has released it, to sync revision {} for rollout {}",
            short_revisions(&task.revision),
            task.rollout
        ),
        None => format!("WaveGate {gate} holds it no longer, as it has no change left to sync"),
    }
}

fn way_past_rollback(team: Team<'_>) -> String {
    let then = if team.view.rules.holds_until_retry { "and then" } else { "or" };
    format!("Push a fix, {then} run: {}", command(team.view, "retry"))
}

fn way_to_approve(team: Team<'_>, wave: WaveId) -> Option<String> {
    team.sees_gate().then(|| format!("To approve, run: {}", approve_command(team.view, wave)))
}

fn describe_hold(team: Team<'_>, hold: Hold) -> (String, Option<String>) {
    let Team { view, member } = team;
    let name_of = |other: AppId| team.application(view.app(other), None);
    match hold {
        Hold::Below(root) => describe_root(team, root),
        Hold::After(other) => (format!("it waits for {}, which has to go first", name_of(other)), None),
        Hold::Owner(owner) => (format!("it waits for an owner, {}, to deliver the newest specs", name_of(owner)), None),
        Hold::Rollback => ("a rollout that it is tied to was rolled back".to_owned(), Some(way_past_rollback(team))),
        Hold::Suspended => {
            let (subject, description, resume) = match &view.suspensions.whole {
                Some(description) => ("the gate", Some(description), command(view, "resume")),
                None => (
                    "it",
                    view.suspensions.of_member(&member.key),
                    format!("{} --app {}", command(view, "resume"), member.key),
                ),
            };
            let description = description.filter(|_| team.sees_gate()).map_or("", String::as_str);
            (
                format!("{subject} is suspended{description}"),
                (!view.rules.suspend).then(|| format!("To go on, run: {resume}")),
            )
        }
        Hold::Approval(wave) => {
            (format!("{} awaits approval", team.wave(&view.graph.wave(wave).name)), way_to_approve(team, wave))
        }
        Hold::Prune => ("its leftovers are pruned once every wave passes".to_owned(), None),
        Hold::Deletion(Reason::InUse, Some(user)) => (format!("{} names it in depends-on", name_of(user)), None),
        Hold::Deletion(_, Some(other)) => (format!("it waits for {}", name_of(other)), None),
        Hold::Deletion(reason, None) => (format!("its turn has not come ({reason})"), None),
        Hold::Plain(Reason::ManualSync) => (
            "it was synced by hand to another target, which stands until Git changes".to_owned(),
            Some(format!("To undo that, run: {}", command(view, "retry"))),
        ),
        Hold::Plain(reason) => (describe_plain(reason), None),
    }
}

fn describe_root(team: Team<'_>, Root { wave, reason, app }: Root) -> (String, Option<String>) {
    let (view, waits) = (team.view, format!("it waits for {}", team.wave(&team.view.graph.wave(wave).name)));
    match (reason.filter(|_| team.sees_gate()), app) {
        (Some(Reason::AwaitingApproval), _) => (format!("{waits}, which awaits approval"), way_to_approve(team, wave)),
        (_, Some(app)) => (
            format!("{waits}, where {} does not pass", team.application(view.app(app), reason.map(Reason::as_str))),
            None,
        ),
        (Some(reason), None) => (format!("{waits}, which has yet to pass ({reason})"), None),
        (None, None) => (format!("{waits}, which has yet to pass"), None),
    }
}

fn describe_plain(reason: Reason) -> String {
    let words = match reason {
        Reason::WindowClosed => "it waits for a sync window of its project to open",
        Reason::AwaitingSlot => "it waits for a slot under maxParallel",
        Reason::Confirming => "it waits for Argo CD to show that what it depends on has seen the newest commit",
        Reason::AwaitingOwner => "it waits for an ApplicationSet that cannot be found",
        Reason::WouldEmpty => "Git has no resources left for it, and it lacks prune with allowEmpty",
        Reason::WriteRefused => "the API server refuses WaveGate's write",
        Reason::NoApplication => "its depends-on names an Application that the gate does not see",
        _ => return format!("it or its gate has a mistake that an edit has to mend ({reason})"),
    };
    words.to_owned()
}
