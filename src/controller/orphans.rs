//! An Application whose label names no gate that takes it is held for good, and no gate's status can say so.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use tracing::warn;

use super::api::ApiError;
use super::context::Context;
use super::index::Index;
use super::member_events::refer_to;
use crate::api::{EventReason, keys};
use crate::engine::layout::Exclusion;
use crate::model::{App, GateKey, Key};

/// A gate and its members often arrive in one commit, in any order.
const GRACE: Duration = Duration::from_secs(2);

struct Orphan {
    key: Key,
    gate: GateKey,
    /// None if the gate does not exist.
    exclusion: Option<Exclusion>,
}

pub async fn report(context: Arc<Context>) {
    let changed = context.index.lock().orphans_changed.clone();
    loop {
        changed.notified().await;
        let before: HashSet<Key> = find(&context).into_iter().map(|orphan| orphan.key).collect();
        tokio::time::sleep(GRACE).await;
        if context.leadership.term().is_none() || !context.index.lock().is_complete() {
            continue;
        }
        let lasting: Vec<_> = find(&context).into_iter().filter(|orphan| before.contains(&orphan.key)).collect();
        let known = context.index.lock().set_orphans(lasting.iter().map(|it| it.key.clone()).collect());
        for orphan in lasting.iter().filter(|orphan| !known.contains(&orphan.key)) {
            if announce(&context, orphan).await.is_err() {
                context.metrics.errors.inc();
            }
        }
    }
}

fn find(context: &Context) -> Vec<Orphan> {
    let index = context.index.lock();
    let orphan = |app: &Arc<App>| {
        let gate = app.shape.gate.as_ref()?;
        let exclusion = if index.gates.contains_key(gate) { Some(exclusion(&index, gate, app)?) } else { None };
        Some(Orphan { key: app.key.clone(), gate: gate.clone(), exclusion })
    };
    index.catalog.all().filter_map(orphan).collect()
}

fn exclusion(index: &Index, gate: &GateKey, app: &App) -> Option<Exclusion> {
    let entry = index.gates.get(gate).filter(|_| app.key.namespace != gate.namespace)?;
    if entry.scope.as_ref().is_some_and(|scope| !scope.covers(gate, app, index.catalog.own_namespace_only)) {
        return Some(Exclusion::Unlisted);
    }
    let is_left_out = !entry.run.as_ref()?.protocol.state.could_hold(app);
    is_left_out.then_some(if app.shape.never_accepted { Exclusion::NeverAccepted } else { Exclusion::NoWave })
}

async fn announce(context: &Context, Orphan { key, gate, exclusion }: &Orphan) -> Result<(), ApiError> {
    let cause = match exclusion {
        Some(exclusion) => format!("its label names the WaveGate {gate}, but {}", exclusion.message()),
        None => format!(
            "its label names the WaveGate {gate}, which does not exist, so it is held and nothing will sync it; \
             create that gate, or remove the label {}",
            keys::GATE
        ),
    };
    warn!(gate = gate.to_string(), application = key.to_string(), cause, "Orphaned");
    context.events.queue(refer_to(context, key).await?, EventReason::Orphaned, &cause);
    Ok(())
}
