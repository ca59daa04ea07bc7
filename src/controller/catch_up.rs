//! An ApplicationSet's answer reaches us through one watch and the Applications that it wrote through another. This
//! waits until that other has shown all that the API server holds now.

use std::collections::HashMap;
use std::time::Duration;

use kube::api::{GetParams, ListParams};
use serde::Deserialize;

use super::api::ApiError;
use super::apply::requests_for;
use super::context::Context;
use super::index::Feed;
use crate::api::keys;
use crate::model::{GateKey, Key, Kind};

const PAGE: u32 = 250;
const DEADLINE: Duration = Duration::from_secs(60);
const LAG: Duration = Duration::from_secs(5);

#[derive(Deserialize)]
struct Object {
    metadata: Metadata,
    #[serde(default)]
    items: Option<Vec<Object>>,
}

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    resource_version: String,
    r#continue: String,
}

impl Object {
    fn version(&self) -> u64 {
        self.metadata.resource_version.parse().unwrap_or_default()
    }
}

pub async fn catch_up(context: &Context, gate: &GateKey, others: &[Key]) -> Result<(), ApiError> {
    let too_slow = |what: &str| ApiError::NoReply(format!("{what} took too long"));
    let newest = tokio::time::timeout(DEADLINE, newest_versions(context, gate, others)).await;
    let newest = newest.map_err(|_| too_slow("listing the members"))??;
    let advanced = context.index.lock().advanced.clone();
    let reached = async {
        loop {
            let next = advanced.notified();
            if newest.iter().all(|(feed, version)| context.index.lock().has_reached(feed, *version)) {
                return;
            }
            next.await;
        }
    };
    tokio::time::timeout(LAG, reached).await.map_err(|_| too_slow("the watch of Applications"))
}

async fn newest_versions(context: &Context, gate: &GateKey, others: &[Key]) -> Result<HashMap<Feed, u64>, ApiError> {
    let mut newest: HashMap<Feed, u64> = HashMap::new();
    let mut note = |kind: Kind, scope: Option<String>, object: &Object| {
        let known = newest.entry(Feed::Objects(kind, scope)).or_default();
        *known = object.version().max(*known);
    };
    for scope in context.settings.scopes() {
        let mut params = ListParams::default().labels(&format!("{}={}", keys::GATE, gate.name)).limit(PAGE);
        // A name that is too long for a label has no members, and the server would refuse the selector.
        while gate.name.len() <= 63 {
            let request = requests_for(Kind::Application, scope.as_deref()).list_metadata(&params)?;
            let page: Object = serde_json::from_slice(&context.writer.send(request).await?)?;
            page.items.iter().flatten().for_each(|member| note(Kind::Application, scope.clone(), member));
            if page.metadata.r#continue.is_empty() {
                break;
            }
            params.continue_token = Some(page.metadata.r#continue);
        }
    }
    for key in others {
        let request = requests_for(key.kind, Some(&key.namespace)).get_metadata(&key.name, &GetParams::default())?;
        let scope = (!context.settings.watch_namespaces.is_empty()).then(|| key.namespace.to_string());
        match context.writer.send(request).await {
            Err(ApiError::Status { code: 404, .. }) => {}
            reply => note(key.kind, scope, &serde_json::from_slice(&reply?)?),
        }
    }
    Ok(newest)
}
