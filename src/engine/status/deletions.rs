//! The members that are being deleted in order.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use crate::api::{ApprovalStatus, ApprovalTarget, Blocker};
use crate::engine::graph::{AppId, WaveId};
use crate::engine::standing::{DeletionWait, Explainer, Finding, Standing, explain_deletion};
use crate::model::clip;

const SHOWN: usize = 50;

/// What a person can do something about comes first, and then what the others wait for.
fn rank(wait: DeletionWait) -> u8 {
    match wait {
        _ if wait.stalls() => 0,
        DeletionWait::Approval | DeletionWait::WriteRefused | DeletionWait::Suspended => 1,
        DeletionWait::Dependent(_) => 3,
        _ => 2,
    }
}

pub fn foremost(standing: &Standing) -> Option<(AppId, DeletionWait)> {
    standing.deletions.iter().copied().min_by_key(|(_, wait)| rank(*wait))
}

pub fn describe_deletion(explainer: Explainer<'_>) -> Option<Finding> {
    let (app, wait) = foremost(explainer.standing)?;
    let key = &explainer.view.app(app).key;
    Some(Finding {
        reason: wait.reason(),
        message: format!("Application {key}: {}", explain_deletion(explainer, app, wait)),
        wave: explainer.view.graph.leaver(app)?.wave.map(WaveId::from),
        application: Some(key.clone()),
    })
}

pub fn list(explainer: Explainer<'_>) -> Vec<Blocker> {
    let (view, mut all) = (explainer.view, explainer.standing.deletions.clone());
    all.sort_by_key(|(_, wait)| rank(*wait));
    let entry = |(id, wait): (AppId, DeletionWait)| Blocker {
        application: view.app(id).key.to_string(),
        namespace: clip(view.app(id).shape.destination.namespace_or_scope(), 253),
        reason: wait.reason().to_string(),
        message: explain_deletion(explainer, id, wait),
        waits_for: wait.awaited().map(|other| view.app(other).key.to_string()),
        revision: None,
        since: view.app(id).deletion.as_ref().map(|deletion| Time(deletion.at)),
    };
    all.into_iter().take(SHOWN).map(entry).collect()
}

pub fn approval(Explainer { view, standing, .. }: Explainer<'_>, wave: WaveId) -> Option<ApprovalStatus> {
    let token = standing.awaited_approvals[wave].filter(|_| standing.deletions_to_approve.contains(&wave))?;
    let is_in_wave = |app: &AppId| view.graph.leaver(*app).is_some_and(|leaver| leaver.wave == Some(wave.into()));
    let mut all = standing.deletions.iter().map(|(app, _)| *app).filter(is_in_wave);
    let target = |app| ApprovalTarget {
        application: view.app(app).key.to_string(),
        revision: ApprovalTarget::DELETED.to_owned(),
    };
    let targets = all.by_ref().take(SHOWN).map(target).collect();
    let more_targets = Some(all.count() as i64).filter(|more| *more > 0);
    Some(ApprovalStatus { token: token.to_string(), targets, more_targets, approved_by: None })
}
