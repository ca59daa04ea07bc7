//! An Application whose label names no gate is held for good, and no gate's status can say so.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use kube::Resource;
use kube::api::{DynamicObject, GetParams};
use tracing::warn;

use super::Context;
use super::api::ApiError;
use super::apply::requests_for;
use crate::api::{EventReason, keys};
use crate::argocd;
use crate::model::{GateKey, Key};

/// A gate and its members often arrive in one commit, in any order.
const GRACE: Duration = Duration::from_secs(2);

pub async fn report(context: Arc<Context>) {
    let changed = context.index.lock().orphans_changed.clone();
    loop {
        changed.notified().await;
        let before: HashSet<Key> = find(&context).into_iter().map(|(key, _)| key).collect();
        tokio::time::sleep(GRACE).await;
        if context.leadership.term().is_none() || !context.index.lock().is_complete() {
            continue;
        }
        let lasting: Vec<_> = find(&context).into_iter().filter(|(key, _)| before.contains(key)).collect();
        let known =
            std::mem::replace(&mut context.index.lock().orphans, lasting.iter().map(|it| it.0.clone()).collect());
        for (key, gate) in lasting.iter().filter(|(key, _)| !known.contains(key)) {
            if announce(&context, key, gate).await.is_err() {
                context.metrics.errors.inc();
            }
        }
    }
}

fn find(context: &Context) -> Vec<(Key, GateKey)> {
    let index = context.index.lock();
    let labelled = index.catalog.all().filter_map(|app| Some((&app.key, app.shape.gate.as_ref()?)));
    labelled
        .filter(|(_, gate)| !index.gates.contains_key(gate))
        .map(|(key, gate)| (key.clone(), gate.clone()))
        .collect()
}

/// Snapshots do not keep the uid, by which `kubectl describe` finds an object's Events.
async fn announce(context: &Context, key: &Key, gate: &GateKey) -> Result<(), ApiError> {
    let cause = format!(
        "its label names the WaveGate {gate}, which does not exist, so it is held and nothing will sync it; \
         create that gate, or remove the label {}",
        keys::GATE
    );
    warn!(gate = gate.to_string(), application = key.to_string(), cause, "Orphaned");
    let request = requests_for(key.kind, Some(&key.namespace)).get_metadata(&key.name, &GetParams::default())?;
    let object: DynamicObject = serde_json::from_slice(&context.writer.send(request).await?)?;
    context.events.queue(object.object_ref(&argocd::resource(key.kind)), EventReason::Orphaned, &cause);
    Ok(())
}
