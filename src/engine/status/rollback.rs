//! How far a rollback has come, and what it left.

use crate::api::{EventReason, Reason, RolloutPhase, TaskState};
use crate::engine::graph::AppId;
use crate::engine::note::Note;
use crate::engine::observe::Progress;
use crate::engine::record::Rollout;
use crate::engine::standing::{Explainer, Finding, command};
use crate::engine::view::View;
use crate::engine::wait::Wait;
use crate::model::{Health, Key, Purpose};

const NAMED: usize = 3;

pub fn describe_rollback(explainer: Explainer<'_>) -> Option<Finding> {
    let record = explainer.record;
    // Of several, one that needs a person comes first.
    let rank = |it: &&Rollout| {
        [RolloutPhase::RollbackFailed, RolloutPhase::RollingBack].iter().position(|phase| *phase == record.phase(it))
    };
    describe_rollback_of(explainer, record.rolled_back().min_by_key(|it| rank(it).unwrap_or(usize::MAX))?)
}

/// The note for a rollback that has returned all that it can.
pub fn note_rolled_back(explainer: Explainer<'_>, rollout: &Rollout) -> Option<Note> {
    let rollback = rollout.rollback()?;
    let failed = rollback.application.as_deref().and_then(|application| application.split_once('/'));
    let note = Note {
        application: failed.map(|(namespace, name)| Key::application(namespace, name)),
        rollout: Some(rollout.number),
        cause: rollback.reason.as_deref().and_then(|reason| reason.parse().ok()),
        ..Note::new(EventReason::RolledBack, describe_rollback_of(explainer, rollout)?.message)
    };
    Some(note.in_wave(&rollback.wave.as_str().into()).at(&explainer.record.revisions(rollout)))
}

fn describe_rollback_of(explainer: Explainer<'_>, rollout: &Rollout) -> Option<Finding> {
    let Explainer { view, record, standing, .. } = explainer;
    let cause = &rollout.rollback()?.cause;
    // A failure comes first, and then a refusal.
    let rank = |app: &AppId| {
        let has_failed = record.task(*app).is_some_and(|task| task.state == TaskState::ReturnFailed);
        (!has_failed, explainer.waits[*app] != Some(Wait::WriteRefused))
    };
    let is_its = |app: &AppId| record.task(*app).is_some_and(|task| task.rollout == rollout.number);
    let next = standing.to_return.iter().copied().filter(is_its).min_by_key(rank);
    let detail = next.map(|app| format!(": Application {} {}", view.app(app).key, describe_return(explainer, app)));
    let (detail, left) = (detail.unwrap_or_default(), describe_left(explainer, rollout));
    let then = if view.rules.holds_until_retry { "and then" } else { "or" };
    let way_on = format!("push a fix, {then} run: {}", command(view, "retry"));
    Some(match record.phase(rollout) {
        RolloutPhase::RolledBack => {
            let (until, cost) = describe_hold(view);
            Finding::general(
                Reason::RolledBack,
                format!("rolled back, and held {until}{left}; {way_on}. The failure: {cause}{cost}"),
            )
        }
        RolloutPhase::RollbackFailed => Finding::general(
            Reason::RollbackFailed,
            format!("the rollback failed{detail}{left}; {way_on}. The first failure: {cause}"),
        ),
        _ => Finding::general(Reason::RollingBack, format!("rolling back{detail}{left}. The failure: {cause}")),
    })
}

/// Until when it holds, and what one should know about that.
fn describe_hold(view: &View<'_>) -> (String, &'static str) {
    if view.rules.holds_until_retry {
        return ("until a retry, a change of a spec, or Git matches what runs".to_owned(), "");
    } else if !view.has_argocd_api() {
        let cost = ". Any commit deploys the failed release again, unless you set rollbackHold: UntilRetry or link Argo CD's API";
        return ("until Git changes".to_owned(), cost);
    }
    match view.observed.renderings.trouble(view.now) {
        Some((app, why)) => {
            (format!("while Argo CD's API cannot tell whether a commit changes Application {app} ({why})"), "")
        }
        None => ("until Git changes the failed wave or what it depends on".to_owned(), ""),
    }
}

fn describe_return(Explainer { view, record, waits, .. }: Explainer<'_>, app: AppId) -> String {
    let observation = view.of(app);
    let own = observation.own_operation().map(|own| (own.stamp.purpose, own.progress));
    let what = match (waits[app], own) {
        _ if record.task(app).is_some_and(|task| task.state == TaskState::ReturnFailed) => {
            let message = observation.marks().failure.as_ref().map_or("", |failure| &failure.message);
            return format!("could not be returned: {message}");
        }
        (Some(Wait::WriteRefused), _) => {
            let refusal = observation.refusal(view.now).map_or("", |refusal| refusal);
            return format!("waits, as the API server refuses WaveGate's write: {refusal}");
        }
        (_, Some((Purpose::Rollback, Progress::Succeeded))) => {
            "is back at its previous target, and has yet to turn Healthy"
        }
        (_, Some((Purpose::Rollback, Progress::Running))) => "is being returned",
        (Some(Wait::Suspended), _) => "is suspended",
        (Some(Wait::Window(_)), _) => "waits for its sync window to open",
        (_, Some((_, Progress::Running))) => "has a sync that is being terminated",
        _ if observation.app.active_operation().is_some() => "waits for someone else's operation to end",
        _ => "is being returned",
    };
    what.to_owned()
}

/// Names what was not returned, and why.
fn describe_left(Explainer { view, record, standing, .. }: Explainer<'_>, rollout: &Rollout) -> String {
    let Some(rollback) = rollout.rollback() else { return String::new() };
    let is_unwell = |app: AppId| {
        let is_in_failed_wave =
            view.graph.wave_of(app).is_some_and(|wave| *view.graph.wave(wave).name == rollback.wave);
        let is_held = view.graph.batch_of(app).is_some_and(|batch| standing.batches[batch].is_held);
        is_in_failed_wave && is_held && view.app(app).health != Health::Healthy
    };
    let task_of = |app: AppId| record.live_task(app).filter(|task| task.rollout == rollout.number);
    let left = view.graph.apps().filter_map(|app| match task_of(app).map(|task| (task.state, task)) {
        Some((TaskState::SyncedByHand, _)) => Some((app, "was synced by hand, and is left as it is")),
        Some((TaskState::NotReturned, task)) => Some((app, task.way_back(view, app).err()?.describe())),
        None | Some((TaskState::Waiting, _)) if is_unwell(app) && record.task_out(app).is_none() => {
            Some((app, "is not Healthy, but was not changed by this rollout"))
        }
        _ => None,
    });
    let kept =
        rollback.kept.iter().map(|name| format!("; Application {name} stays, as another branch has built on it"));
    let mut left = left.map(|(app, why)| format!("; Application {} {why}", view.app(app).key)).chain(kept);
    let named = left.by_ref().take(NAMED);
    let named: String = named.collect();
    match left.count() {
        0 => named,
        more => format!("{named}; {more} more are not returned: see `{}`", command(view, "history")),
    }
}
