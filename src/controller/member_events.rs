//! Events on members. All gates share one short queue that drains at a fixed pace, and a step makes no more than fit.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::ObjectReference;
use kube::Resource;
use kube::api::{DynamicObject, GetParams};
use tokio::sync::mpsc;
use tracing::warn;

use super::api::ApiError;
use super::apply::requests_for;
use super::context::Context;
use crate::argocd;
use crate::model::{Digest, Key, MemberEvent};

pub const QUEUE: usize = 100;
const PAUSE: Duration = Duration::from_millis(100);

pub async fn publish(context: Arc<Context>, mut queued: mpsc::Receiver<MemberEvent>) {
    while let Some(MemberEvent { key, uid, reason, message }) = queued.recv().await {
        let mut found = refer_to(&context, &key).await;
        if found.as_ref().is_err_and(ApiError::may_pass) {
            tokio::time::sleep(Duration::from_secs(1)).await;
            found = refer_to(&context, &key).await;
        }
        match found {
            Ok(object) if Digest::of(&object.uid) == uid => context.events.queue(object, reason, &message),
            // It has been deleted since, or the next leader tells of it.
            Ok(_) | Err(ApiError::NotLeader | ApiError::Status { code: 404, .. }) => {}
            Err(error) => {
                warn!(
                    application = key.to_string(),
                    reason = reason.as_str(),
                    cause = error.to_string(),
                    "an Event was not recorded"
                );
            }
        }
        tokio::time::sleep(PAUSE).await;
    }
}

/// Snapshots keep only a digest of the uid, by which Argo CD and `kubectl describe` find an object's Events.
pub async fn refer_to(context: &Context, key: &Key) -> Result<ObjectReference, ApiError> {
    let request = requests_for(key.kind, Some(&key.namespace)).get_metadata(&key.name, &GetParams::default())?;
    let object: DynamicObject = serde_json::from_slice(&context.writer.send(request).await?)?;
    Ok(object.object_ref(&argocd::resource(key.kind)))
}
