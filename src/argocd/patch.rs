//! Actions as patches. Each carries a resourceVersion, so it applies only to the object that was judged.

use kube::api::Patch;
use serde_json::{Value, json};

use super::metadata::refresh_annotation;
use super::operation::{USERNAME, override_info, stamp_info};
use super::removal::DELETION_APPROVED;
use super::sources::{Sources, present_revisions};
use super::wire::{self, Str};
use super::{history, nulls};
use crate::api::keys;
use crate::model::{Action, App, Kind, Policy, Text, Verb, Work};

#[derive(Debug, thiserror::Error)]
pub enum PatchError {
    #[error("the Application has changed since it was judged")]
    Stale,
    #[error("the Application's status lists nothing to {0}")]
    NothingTo(&'static str),
    #[error("the Application cannot be parsed: {0}")]
    Unreadable(#[from] serde_json::Error),
}

/// Snapshots keep no annotations, lists of resources or history, which only these rarer actions need.
pub fn needs_live_object(action: &Action) -> bool {
    matches!(
        action.verb,
        Verb::Remind | Verb::Operate { work: Work::Heal | Work::Restore(_) | Work::Prune | Work::Rollback(_), .. }
    )
}

/// `live` is the Application's JSON, where [`needs_live_object`] asks for it.
pub fn patch_for(action: &Action, live: Option<&str>) -> Result<Patch<Value>, PatchError> {
    let app = &action.app;
    let version = app.version.to_string();
    let annotation = refresh_annotation(app.key.kind);
    let refresh = |value: &str| {
        Patch::Merge(json!({"metadata": {"resourceVersion": version, "annotations": {annotation: value}}}))
    };
    match &action.verb {
        Verb::Refresh => Ok(refresh(if app.key.kind == Kind::Application { "normal" } else { "true" })),
        Verb::Remind => {
            // Any other value is a normal refresh, and must not take the place of a hard one.
            let live: wire::Application<'_> = serde_json::from_str(live.unwrap_or("{}"))?;
            match live.metadata.annotation(annotation) {
                Some("hard") => Err(PatchError::Stale),
                _ => Ok(refresh(&format!("reminder-{version}"))),
            }
        }
        Verb::ConfirmDeletion => deletion_patch(app, json!({})),
        Verb::Terminate => Ok(Patch::Merge(json!({
            "metadata": {"resourceVersion": version},
            "status": {"operationState": {"phase": "Terminating"}},
        }))),
        Verb::Operate { work, prune, stamp, reason } => {
            let sync = match work {
                Work::Sync(target) => {
                    let revisions: Vec<&str> = target.revisions.iter().map(|revision| &*revision.value).collect();
                    sync_of(serde_json::from_str(&target.sources)?, &revisions)
                }
                _ => {
                    let live: wire::Application<'_> = serde_json::from_str(live.unwrap_or("{}"))?;
                    if *live.metadata.resource_version != *version {
                        return Err(PatchError::Stale);
                    }
                    sync_from_live(work, *prune, &live)?
                }
            };
            let initiator = json!({"automated": true, "username": USERNAME});
            operation_patch(app, sync, *prune, initiator, stamp_info(stamp, reason))
        }
    }
}

/// A person's sync of the Application's present spec, at the head of its refs, which the fence always lets through.
pub fn force_patch(app: &App, prune: bool, user: &str, reason: &str) -> Result<Patch<Value>, PatchError> {
    operation_patch(app, json!({}), prune, json!({"username": user}), override_info(reason))
}

/// A person's confirmation, which says who gave it and why.
pub fn forced_deletion_patch(app: &App, user: &str, reason: &str) -> Result<Patch<Value>, PatchError> {
    deletion_patch(app, json!({keys::FORCED_DELETION: format!("{user}: {reason}")}))
}

/// The deletion's own time needs no clock of ours, and confirms no later prune.
fn deletion_patch(app: &App, mut annotations: Value) -> Result<Patch<Value>, PatchError> {
    annotations[DELETION_APPROVED] = app.deletion.as_ref().ok_or(PatchError::Stale)?.at.to_string().into();
    Ok(Patch::Merge(json!({"metadata": {"resourceVersion": app.version.to_string(), "annotations": annotations}})))
}

/// Without its sources an operation would use the live spec, and read `$ref` value files from the branch's tip.
fn sync_of(mut sources: Value, revisions: &[&str]) -> Value {
    if let Value::Array(sources) = &mut sources {
        sources.iter_mut().for_each(nulls::protect);
        json!({"sources": sources, "revisions": revisions})
    } else {
        nulls::protect(&mut sources);
        json!({"source": sources, "revision": revisions.first()})
    }
}

fn texts<'a>(revisions: &'a [Str<'_>]) -> Vec<&'a str> {
    revisions.iter().map(|revision| &**revision).collect()
}

fn sync_from_live(work: &Work, prune: bool, live: &wire::Application<'_>) -> Result<Value, PatchError> {
    let mut sync = if let Work::Rollback(id) | Work::Restore(id) = work {
        let entry =
            live.status.history.iter().find(|entry| entry.id == *id).ok_or(PatchError::NothingTo("return to"))?;
        sync_of(history::sources(entry, live)?.to_json(), &texts(history::revisions(entry)))
    } else {
        let sources = Sources::of(&live.spec)?;
        sync_of(sources.to_json(), &texts(present_revisions(&live.status.sync, &sources)))
    };
    if matches!(work, Work::Rollback(_)) {
        sync["syncStrategy"] = json!({"apply": {}});
        return Ok(sync);
    }

    let heals = !matches!(work, Work::Prune);
    let resources: Vec<Value> = (live.status.resources.iter())
        .filter(|resource| heals && resource.differs() || prune && resource.is_leftover())
        .map(|it| json!({"group": *it.group, "kind": *it.kind, "namespace": *it.namespace, "name": *it.name}))
        .collect();
    // An empty list means everything. That is right only for a heal of the namespace's metadata.
    match (resources.is_empty(), heals) {
        (true, false) => return Err(PatchError::NothingTo("prune")),
        (true, true) => sync["syncStrategy"] = json!({"apply": {}}),
        (false, _) => sync["resources"] = json!(resources),
    }
    Ok(sync)
}

/// Argo CD merges later state into `operationState`, so the old one has to go in the same write.
fn operation_patch(
    app: &App,
    mut sync: Value,
    prune: bool,
    initiator: Value,
    info: Value,
) -> Result<Patch<Value>, PatchError> {
    let Policy { options, retry, .. } = &app.policy;
    let parse = |json: &Option<Text>| json.as_deref().map(serde_json::from_str::<Value>).transpose();
    sync["prune"] = json!(prune);
    if let Some(options) = parse(options)? {
        sync["syncOptions"] = options;
    }
    let mut retry = parse(retry)?.unwrap_or_else(|| json!({"limit": 5}));
    if let Some(fields) = retry.as_object_mut() {
        // With it a retry would drop the pinned revisions.
        fields.remove("refresh");
    }
    let mut sources = sync["sources"].as_array().into_iter().flatten().chain([&sync["source"]]);
    let has_nulls = sources.any(|source| !nulls::find(source).is_empty());
    let version = app.version.to_string();
    let operation = json!({"initiatedBy": initiator, "info": info, "retry": retry, "sync": sync});
    if !has_nulls {
        return Ok(Patch::Merge(json!({
            "metadata": {"resourceVersion": version},
            "operation": operation,
            "status": {"operationState": null},
        })));
    }
    // Only this kind of patch carries a null, and a `.argocd-source.yaml` may replace the parameters that stand for it.
    Ok(Patch::Json(serde_json::from_value(json!([
        {"op": "replace", "path": "/metadata/resourceVersion", "value": version},
        {"op": "add", "path": "/operation", "value": operation},
        // To remove what is absent would be an error.
        {"op": "add", "path": "/status/operationState", "value": {}},
        {"op": "remove", "path": "/status/operationState"},
    ]))?))
}
