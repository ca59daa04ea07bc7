//! Why an operation was started, in words for its `info`, which Argo CD shows.

use super::disclosure::Team;
use crate::engine::graph::AppId;
use crate::engine::record::Rollout;
use crate::engine::standing::Explainer;
use crate::model::{Action, Key, Verb, Work, short_revisions};

/// The action, with its reason if it starts an operation.
pub fn with_reason(explainer: Explainer<'_>, app: AppId, action: &Action) -> Action {
    let mut action = action.clone();
    if let Verb::Operate { work, reason, .. } = &mut action.verb {
        *reason = describe(explainer, app, work).into();
    }
    action
}

fn describe(Explainer { view, record, .. }: Explainer<'_>, app: AppId, work: &Work) -> String {
    let (team, gate, rollout) = (Team { view, member: view.app(app) }, &view.rules.gate, record.rollout_of(app));
    let number = rollout.map_or("a rollout".to_owned(), |rollout| format!("rollout {}", rollout.number));
    let revision = short_revisions(record.task(app).map_or("", |task| &task.revision));
    let wave = view.graph.wave_of(app);
    let place = wave.filter(|_| team.sees_gate()).map(|it| format!(" in {}", team.wave(&view.graph.wave(it).name)));
    let manual = wave.filter(|wave| view.graph.wave(*wave).pacing.needs_approval);
    let approval = manual.and_then(|wave| record.clocks[view.graph.batch_of_wave(wave)].approval.as_deref());
    let (place, approval) =
        (place.unwrap_or_default(), approval.map(|(_, by)| format!(", approved by {by}")).unwrap_or_default());
    match work {
        Work::Sync(target) => {
            format!(
                "WaveGate {gate} syncs revision {}{place} for {number}{approval}",
                short_revisions(&target.revision_list())
            )
        }
        Work::Prune => {
            format!(
                "WaveGate {gate} prunes the leftovers of revision {revision} for {number}, as every wave passes{approval}"
            )
        }
        Work::Heal | Work::Restore(_) => format!("WaveGate {gate} undoes drift, as selfHeal asks"),
        Work::Rollback(_) => {
            let failure = rollout.map(|rollout| describe_failure(team, rollout)).unwrap_or_default();
            format!("WaveGate {gate} rolls back revision {revision} of {number}{failure}")
        }
    }
}

/// What made a rollout go back, as a clause that begins with a comma.
pub fn describe_failure(team: Team<'_>, rollout: &Rollout) -> String {
    let Some(rollback) = rollout.rollback() else { return String::new() };
    let key = rollback.application.as_deref().and_then(|application| application.split_once('/'));
    let failed = key.and_then(|(namespace, name)| team.view.facts.catalog.get(&Key::application(namespace, name)));
    let detail = match (failed, rollback.reason.as_deref()) {
        (Some(failed), reason) => format!(" at {}", team.application(failed, reason)),
        (None, Some(reason)) if key.is_none() && team.sees_gate() => format!(" ({reason})"),
        _ => String::new(),
    };
    format!(", as {} failed{detail}", team.wave(&rollback.wave))
}
