//! An Application's operation as a snapshot, and the stamp in its `info`.

use serde_json::{Value, json};

use super::intern::intern;
use super::sources::{Sources, content};
use super::wire::{self, one_or_many};
use crate::model::{Digest, Operation, OperationState, Origin, Purpose, Stamp, clip, clip_middle};

pub const USERNAME: &str = "wavegate";

/// The name under which Argo CD's own docs have people say why they sync.
const WORDS: &str = "Reason";
const PURPOSE: &str = "wavegate";
const TARGET: &str = "wavegate.target";
const ATTEMPT: &str = "wavegate.attempt";
const ROLLOUT: &str = "wavegate.rollout";
const PREVIOUS: &str = "wavegate.previous";
const LEFTOVERS: &str = "wavegate.leftovers";
const FOLLOWS: &str = "wavegate.follows";
const REASON: &str = "wavegate.reason";
/// The purpose that the fence lets through even with `fence.manualSync: Deny`.
const OVERRIDE: &str = "override";

pub fn stamp_info(stamp: &Stamp, reason: &str) -> Value {
    let entries = [
        (WORDS, Some(reason.to_owned())),
        (PURPOSE, Some(stamp.purpose.as_str().to_owned())),
        (TARGET, Some(stamp.target.to_string())),
        (ATTEMPT, Some(stamp.attempt.to_string())),
        (ROLLOUT, stamp.rollout.map(|id| id.to_string())),
        (PREVIOUS, stamp.previous.map(|id| id.to_string())),
        (LEFTOVERS, stamp.leftovers.map(|digest| digest.to_string())),
        (FOLLOWS, stamp.follows_rollback.then(|| Purpose::Rollback.as_str().to_owned())),
    ];
    entries.into_iter().filter_map(|(name, value)| Some(json!({"name": name, "value": value?}))).collect()
}

pub fn override_info(reason: &str) -> Value {
    json!([{"name": PURPOSE, "value": OVERRIDE}, {"name": REASON, "value": reason}])
}

fn origin(request: &wire::Operation<'_>) -> Origin {
    let info = |name: &str| request.info.iter().find(|entry| *entry.name == *name).map(|entry| &*entry.value);
    let digest = |name: &str| info(name)?.parse::<Digest>().ok();
    let stamp = || {
        Some(Stamp {
            purpose: Purpose::ALL.into_iter().find(|purpose| info(PURPOSE) == Some(purpose.as_str()))?,
            target: digest(TARGET)?,
            attempt: digest(ATTEMPT)?,
            rollout: digest(ROLLOUT),
            previous: info(PREVIOUS).and_then(|id| id.parse().ok()),
            leftovers: digest(LEFTOVERS),
            follows_rollback: info(FOLLOWS) == Some(Purpose::Rollback.as_str()),
        })
    };
    if request.initiated_by.automated {
        return stamp().map_or(Origin::Automated, Origin::Ours);
    }
    Origin::Manual {
        user: clip(&request.initiated_by.username, 120).into(),
        forced: (info(PURPOSE) == Some(OVERRIDE)).then(|| clip(info(REASON).unwrap_or_default(), 200).into()),
    }
}

fn state(progress: &wire::OperationState<'_>, is_set: bool) -> OperationState {
    let says = |words: &str| progress.message.contains(words);
    match &*progress.phase {
        "Succeeded" => OperationState::Succeeded,
        // Also when someone removed the operation midway: Argo CD will never finish it.
        _ if !is_set => OperationState::Failed,
        "Terminating" => OperationState::Terminating,
        _ if says("pruning confirmation") => OperationState::AwaitingPruneConfirmation,
        _ if says("waiting for completion of hook") => OperationState::AwaitingHook,
        _ if progress.retry_count > 0 => OperationState::Retrying,
        _ => OperationState::Running,
    }
}

pub fn read(application: &wire::Application<'_>, spec_sources: Digest) -> serde_json::Result<Option<Operation>> {
    let is_set = application.operation.is_some();
    // An operation that is set beside a finished state is a new one.
    let progress = (application.status.operation_state.as_ref())
        .filter(|state| !is_set || matches!(&*state.phase, "Running" | "Terminating"));
    let Some(request) = application.operation.as_ref().or(progress.map(|state| &state.operation)) else {
        return Ok(None);
    };

    let sync = &request.sync;
    let origin = origin(request);
    let result = progress.and_then(|state| state.sync_result.as_ref());
    let (sources, revisions) = match result.filter(|it| !it.revision.is_empty() || !it.revisions.is_empty()) {
        Some(it) => (Sources::recorded(it.source, &it.sources)?, one_or_many(Some(&it.revision), &it.revisions)),
        None => (Sources::recorded(sync.source, &sync.sources)?, one_or_many(Some(&sync.revision), &sync.revisions)),
    };
    let content = if !sync.manifests.is_empty() {
        Some(Digest::of(["local manifests"]))
    } else if revisions.iter().any(|revision| revision.is_empty()) {
        None
    } else {
        Some(content(if sources.values.is_empty() { spec_sources } else { sources.digest }, revisions))
    };

    let state = progress.map_or(OperationState::Queued, |progress| state(progress, is_set));
    let message = progress.filter(|_| state != OperationState::Succeeded).map_or("", |progress| &progress.message);
    // Argo CD's own message only says that some task failed.
    let failed = result
        .filter(|_| state == OperationState::Failed)
        .and_then(|it| it.resources.iter().find(|it| *it.status == *"SyncFailed"));
    let cause = failed.map(|resource| &*resource.message).filter(|cause| !message.contains(cause));
    let message =
        cause.map_or_else(|| message.to_owned(), |cause| format!("{}: {}", clip(message, 90), clip_middle(cause, 200)));
    Ok(Some(Operation {
        origin,
        state,
        content,
        partial: !sync.resources.is_empty(),
        prunes: sync.prune,
        skips_hooks: sync.sync_strategy.apply.is_some(),
        dry_run: sync.dry_run,
        message: intern(&clip(&message, 300)),
        started_at: progress.and_then(|progress| progress.started_at.time()),
        finished_at: progress.filter(|_| !is_set).and_then(|progress| progress.finished_at.time()),
    }))
}
