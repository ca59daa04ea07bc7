//! Watches the objects that waves require, each by its name.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIResource;
use kube::api::{ApiResource, DynamicObject};
use kube::runtime::watcher;
use kube::{Client, ResourceExt};
use serde::Deserialize;
use tokio::task::JoinSet;

use super::Context;
use super::watch::{api_in, code_of, mirror};
use crate::api::{is_set, keys};
use crate::model::{GateKey, Required, RequiredCondition, RequiredKey, RequiredObject};

/// Discovery has no watch, so a kind that does not exist yet is looked for again.
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
const DISCOVERY_DEADLINE: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Requirements {
    pub states: HashMap<RequiredKey, Required>,
    /// Dropping a `JoinSet` ends its task.
    watches: HashMap<RequiredKey, (JoinSet<()>, BTreeSet<GateKey>)>,
}

impl Requirements {
    pub fn subscribe(&mut self, gate: &GateKey, wanted: &BTreeSet<RequiredKey>, context: &Arc<Context>) {
        for key in wanted {
            let (_, gates) = self.watches.entry(key.clone()).or_insert_with(|| {
                let mut task = JoinSet::new();
                task.spawn(follow(context.clone(), key.clone()));
                (task, BTreeSet::new())
            });
            gates.insert(gate.clone());
        }
    }

    pub fn unsubscribe<'a>(&mut self, gate: &GateKey, unwanted: impl IntoIterator<Item = &'a RequiredKey>) {
        for key in unwanted {
            let Some((_, gates)) = self.watches.get_mut(key) else { continue };
            gates.remove(gate);
            if gates.is_empty() {
                self.watches.remove(key);
                self.states.remove(key);
            }
        }
    }
}

fn publish(context: &Context, key: &RequiredKey, state: Required) {
    let mut index = context.index.lock();
    let Some(gates) = index.requirements.watches.get(key).map(|(_, gates)| gates.clone()) else { return };
    if index.requirements.states.insert(key.clone(), state.clone()) != Some(state) {
        gates.iter().for_each(|gate| index.wake(gate));
    }
}

async fn follow(context: Arc<Context>, key: RequiredKey) {
    let mut pause = Duration::from_millis(250);
    loop {
        let discovered = tokio::time::timeout(DISCOVERY_DEADLINE, discover(&context.client, &key)).await;
        match discovered.unwrap_or(Err(Required::Unreachable)) {
            Ok(found) => follow_object(&context, &key, &found).await,
            Err(state) => publish(&context, &key, state),
        }
        pause = (pause * 2).min(LONGEST_PAUSE);
        tokio::time::sleep(pause).await;
    }
}

async fn discover(client: &Client, key: &RequiredKey) -> Result<APIResource, Required> {
    let listed = match key.api_version.contains('/') {
        true => client.list_api_group_resources(&key.api_version).await,
        false => client.list_core_api_resources(&key.api_version).await,
    };
    let resources = listed.map_err(|error| match error {
        kube::Error::Api(status) if status.code == 404 => Required::NoSuchKind,
        _ => Required::Unreachable,
    })?;
    let is_wanted = |resource: &APIResource| resource.kind == key.kind && !resource.name.contains('/');
    resources.resources.into_iter().find(is_wanted).ok_or(Required::NoSuchKind)
}

/// Returns when the object can no longer be watched.
async fn follow_object(context: &Context, key: &RequiredKey, found: &APIResource) {
    let (group, version) = key.api_version.split_once('/').unwrap_or(("", &key.api_version));
    let resource = ApiResource {
        group: group.to_owned(),
        version: version.to_owned(),
        api_version: key.api_version.clone(),
        kind: key.kind.clone(),
        plural: found.name.clone(),
    };
    let namespaced = found.namespaced;
    let api = api_in(&context.client, namespaced.then_some(&key.namespace), &resource);
    mirror(
        api,
        Some(&key.name),
        |object| read(object, namespaced),
        |objects| {
            let state = match objects {
                Ok(objects) => {
                    objects.values().next().cloned().map_or(Required::Absent { namespaced }, Required::Present)
                }
                Err(error) => match code_of(error) {
                    Some(403) => {
                        Required::Forbidden(format!("{}.{group}", found.name).trim_end_matches('.').to_owned())
                    }
                    Some(404) => Required::NoSuchKind,
                    _ if matches!(error, watcher::Error::InitialListFailed(_)) => Required::Unreachable,
                    _ => return true,
                },
            };
            publish(context, key, state);
            objects.is_ok()
        },
    )
    .await;
}

fn read(object: &DynamicObject, namespaced: bool) -> RequiredObject {
    let status = &object.data["status"];
    let conditions = status["conditions"].as_array().into_iter().flatten();
    RequiredObject {
        namespaced,
        visible: is_set(object.labels().get(keys::VISIBLE).map(String::as_str)),
        generation: object.metadata.generation,
        observed_generation: status["observedGeneration"].as_i64(),
        conditions: conditions.filter_map(|condition| RequiredCondition::deserialize(condition).ok()).collect(),
    }
}
