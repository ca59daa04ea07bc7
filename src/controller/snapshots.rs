//! Watches Applications and ApplicationSets, keeping only snapshots: the objects themselves are never built.

use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::{Arc, OnceLock};

use kube::api::{ApiResource, ObjectMeta};
use kube::core::DynamicResourceScope;
use kube::runtime::watcher::Event;
use kube::{Api, Resource};
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::context::Context;
use super::index::Feed;
use super::watch::{self, api_in};
use crate::argocd;
use crate::model::{App, Key, Kind};

/// Deserializing has no other way to be told.
static TRACKING_LABEL: OnceLock<String> = OnceLock::new();

pub fn set_tracking_label(label: &str) {
    TRACKING_LABEL.get_or_init(|| label.to_owned());
}

#[derive(Clone, Debug)]
struct Snapshot<const IS_SET: bool> {
    /// Has only the resourceVersion, from which the watcher resumes.
    meta: ObjectMeta,
    app: App,
}

impl<'de, const IS_SET: bool> Deserialize<'de> for Snapshot<IS_SET> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let json = <&RawValue>::deserialize(input)?.get();
        let label = TRACKING_LABEL.get().map_or(argocd::DEFAULT_TRACKING_LABEL, String::as_str);
        let read = if IS_SET { argocd::read_set } else { argocd::read_application };
        let app = read(json, label).map_err(D::Error::custom)?;
        Ok(Self { meta: ObjectMeta { resource_version: Some(app.version.to_string()), ..ObjectMeta::default() }, app })
    }
}

impl<const IS_SET: bool> Resource for Snapshot<IS_SET> {
    type DynamicType = ApiResource;
    type Scope = DynamicResourceScope;

    fn kind(resource: &ApiResource) -> Cow<'_, str> {
        resource.kind.as_str().into()
    }

    fn group(resource: &ApiResource) -> Cow<'_, str> {
        resource.group.as_str().into()
    }

    fn version(resource: &ApiResource) -> Cow<'_, str> {
        resource.version.as_str().into()
    }

    fn plural(resource: &ApiResource) -> Cow<'_, str> {
        resource.plural.as_str().into()
    }

    fn meta(&self) -> &ObjectMeta {
        &self.meta
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.meta
    }
}

pub fn follow(context: Arc<Context>, kind: Kind, scope: Option<String>) -> impl Future<Output = ()> {
    let feed = Feed::Objects(kind, scope.clone());
    context.index.lock().begin_list(&feed);
    async move {
        match kind {
            Kind::Application => follow_as::<false>(&context, kind, scope.as_deref(), &feed).await,
            Kind::ApplicationSet => follow_as::<true>(&context, kind, scope.as_deref(), &feed).await,
        }
    }
}

/// A list replaces the snapshots in place, so that it needs no second catalog. No gate steps meanwhile.
async fn follow_as<const IS_SET: bool>(context: &Context, kind: Kind, scope: Option<&str>, feed: &Feed) {
    let api: Api<Snapshot<IS_SET>> = api_in(&context.client, scope, &argocd::resource(kind));
    let mut unlisted: HashSet<Key> = HashSet::new();
    watch::follow(api, None, |event| {
        let mut index = context.index.lock();
        match event {
            Err(_) => {}
            Ok(Event::Init) => {
                index.begin_list(feed);
                let is_ours = |key: &Key| key.kind == kind && scope.is_none_or(|scope| *key.namespace == *scope);
                unlisted = index.catalog.all().map(|app| app.key.clone()).filter(is_ours).collect();
            }
            Ok(Event::InitApply(Snapshot { app, .. }) | Event::Apply(Snapshot { app, .. })) => {
                unlisted.remove(&app.key);
                index.advance(feed, app.version);
                index.put(app);
            }
            Ok(Event::Delete(Snapshot { app, .. })) => {
                index.advance(feed, app.version);
                index.remove(&app.key);
            }
            Ok(Event::InitDone) => {
                std::mem::take(&mut unlisted).iter().for_each(|key| index.remove(key));
                index.end_list(feed);
            }
        }
        true
    })
    .await;
}
