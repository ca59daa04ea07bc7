//! Running a watch for ever.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::pin::pin;
use std::time::Duration;

use futures::StreamExt;
use kube::api::{ApiResource, DynamicObject};
use kube::core::DynamicResourceScope;
use kube::runtime::watcher::{self, Event};
use kube::{Api, Client, Resource, ResourceExt};
use serde::de::DeserializeOwned;
use tracing::warn;

/// A page is held in memory twice while it is read.
const PAGE: u32 = 100;
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(3);

pub fn api_in<K>(client: &Client, scope: Option<&str>, resource: &ApiResource) -> Api<K>
where
    K: Resource<DynamicType = ApiResource, Scope = DynamicResourceScope>,
{
    match scope {
        Some(namespace) => Api::namespaced_with(client.clone(), namespace, resource),
        None => Api::all_with(client.clone(), resource),
    }
}

pub fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error).to_string()
}

/// The HTTP status of a watch's failure, if it has one.
pub fn code_of(error: &watcher::Error) -> Option<u16> {
    use watcher::Error::{InitialListFailed, WatchError, WatchFailed, WatchStartFailed};
    match error {
        InitialListFailed(kube::Error::Api(status))
        | WatchStartFailed(kube::Error::Api(status))
        | WatchFailed(kube::Error::Api(status))
        | WatchError(status) => Some(status.code),
        _ => None,
    }
}

/// Hands each event or failure to `handle`, until that returns false. With `name`, it watches that one object.
pub async fn follow<K>(api: Api<K>, name: Option<&str>, mut handle: impl FnMut(watcher::Result<Event<K>>) -> bool)
where
    K: Resource + Clone + DeserializeOwned + Debug + Send + 'static,
{
    let mut config = watcher::Config::default().page_size(PAGE);
    config.field_selector = name.map(|name| format!("metadata.name={name}"));
    let resource = api.resource_url().to_owned();
    let mut events = pin!(watcher::watcher(api, config));
    let (mut pause, mut last_complaint) = (FIRST_PAUSE, String::new());
    while let Some(event) = events.next().await {
        let wait = match &event {
            Err(error) => {
                let complaint = root_cause(error);
                // An expired watch is routine, and a lasting failure is said once.
                if code_of(error) != Some(410) && complaint != last_complaint {
                    warn!(resource, cause = complaint, "a watch failed, and is tried again");
                    last_complaint = complaint;
                }
                pause = (pause * 2).min(LONGEST_PAUSE);
                Some(if code_of(error) == Some(429) { pause.max(Duration::from_secs(1)) } else { pause })
            }
            Ok(Event::Init | Event::InitApply(_)) => None,
            Ok(_) => {
                (pause, last_complaint) = (FIRST_PAUSE, String::new());
                None
            }
        };
        if !handle(event) {
            return;
        }
        match wait {
            Some(wait) => tokio::time::sleep(wait).await,
            // A backlog of events is always ready, and would keep the one thread from everything else.
            None => tokio::task::consume_budget().await,
        }
    }
}

/// Keeps what `read` makes of each object, by name, and shows `handle` the whole whenever it may have changed.
pub async fn mirror<T>(
    api: Api<DynamicObject>,
    name: Option<&str>,
    read: impl Fn(&DynamicObject) -> T,
    mut handle: impl FnMut(Result<&BTreeMap<String, T>, &watcher::Error>) -> bool,
) {
    let mut objects = BTreeMap::new();
    follow(api, name, |event| {
        match event {
            Err(error) => return handle(Err(&error)),
            Ok(Event::Init) => objects.clear(),
            Ok(Event::InitApply(object)) => _ = objects.insert(object.name_any(), read(&object)),
            Ok(Event::InitDone) => return handle(Ok(&objects)),
            Ok(Event::Apply(object)) => {
                objects.insert(object.name_any(), read(&object));
                return handle(Ok(&objects));
            }
            Ok(Event::Delete(object)) => {
                objects.remove(&object.name_any());
                return handle(Ok(&objects));
            }
        }
        true
    })
    .await;
}
