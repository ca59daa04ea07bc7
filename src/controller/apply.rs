//! Actions, as writes to Applications.

use std::time::Duration;

use futures::{StreamExt, stream};
use kube::Resource;
use kube::api::{DynamicObject, GetParams, PatchParams};
use kube::core::Request;
use tokio::time::{Instant, timeout_at};
use tracing::{debug, info, warn};

use super::api::{ApiError, IN_FLIGHT};
use super::context::Context;
use crate::argocd::{self, PatchError};
use crate::model::{Action, GateKey, Kind, Outcome, Verb};

/// Decisions age, so what a step could not send by then is decided anew.
const STEP_DEADLINE: Duration = Duration::from_secs(15);

pub fn requests_for(kind: Kind, namespace: Option<&str>) -> Request {
    Request::new(DynamicObject::url_path(&argocd::resource(kind), namespace))
}

fn as_wavegate() -> PatchParams {
    PatchParams { field_manager: Some("wavegate".to_owned()), ..PatchParams::default() }
}

/// Each action's outcome, in their order, with the time at which it was known.
pub async fn perform_all(context: &Context, gate: &GateKey, actions: &[Action]) -> Vec<(Outcome, Instant)> {
    let deadline = Instant::now() + STEP_DEADLINE;
    let attempt = |index: usize| async move {
        let action = &actions[index];
        let result = match Instant::now() < deadline {
            true => timeout_at(deadline, perform(context, action)).await.ok(),
            false => None,
        };
        (index, result.map_or(Outcome::Unknown, |result| conclude(context, gate, action, result)), Instant::now())
    };
    let mut done: Vec<_> = stream::iter(0..actions.len()).map(attempt).buffer_unordered(IN_FLIGHT / 2).collect().await;
    done.sort_unstable_by_key(|(index, ..)| *index);
    done.into_iter().map(|(_, outcome, at)| (outcome, at)).collect()
}

#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error(transparent)]
    Api(#[from] ApiError),
    #[error(transparent)]
    Patch(#[from] PatchError),
}

async fn perform(context: &Context, action: &Action) -> Result<(), Failure> {
    let key = &action.app.key;
    let requests = requests_for(key.kind, Some(&key.namespace));
    let live = match argocd::needs_live_object(action) {
        true => {
            Some(context.writer.send(requests.get(&key.name, &GetParams::default()).map_err(ApiError::from)?).await?)
        }
        false => None,
    };
    let patch = argocd::patch_for(action, live.as_deref().map(String::from_utf8_lossy).as_deref())?;
    let request = requests.patch_metadata(&key.name, &as_wavegate(), &patch).map_err(ApiError::from)?;
    context.writer.send(request).await?;
    Ok(())
}

fn conclude(context: &Context, gate: &GateKey, action: &Action, result: Result<(), Failure>) -> Outcome {
    let decision = match &action.verb {
        Verb::Refresh => "refresh",
        Verb::Remind => "remind",
        Verb::Operate { stamp, .. } => stamp.purpose.as_str(),
        Verb::Terminate => "terminate",
        Verb::ConfirmDeletion => "confirm deletion",
    };
    let (gate, wave, application) = (gate.to_string(), action.wave.as_deref(), action.app.key.to_string());
    let Err(failure) = result else {
        let revision = action.revision();
        info!(gate, wave, application, revision, cause = action.cause, "{decision}");
        return Outcome::Done;
    };
    let cause = failure.to_string();
    let outcome = match failure {
        Failure::Api(ApiError::Status { code: 404 | 409, .. }) | Failure::Patch(PatchError::Stale) => {
            debug!(gate, wave, application, cause, "{decision} is put off");
            return Outcome::Stale;
        }
        Failure::Api(ApiError::Status { code: 400 | 403 | 413 | 422, .. }) | Failure::Patch(_) => {
            Outcome::Refused(cause.as_str().into())
        }
        Failure::Api(_) => Outcome::Unknown,
    };
    context.metrics.errors.inc();
    warn!(gate, wave, application, cause, "{decision} failed, and is tried again");
    outcome
}
