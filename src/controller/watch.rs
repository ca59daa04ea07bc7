//! Running a watch for ever, and knowing when it is stale.
//!
//! kube's watcher resumes a silent watch without telling anyone, and gives a list no deadline and no bound on its size.
//! So its events and errors are produced here. The API server is asked to end each watch after [`TERM`]. One that does
//! not end, or cannot be resumed, is stale, and [`Event::Init`] says so at once.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::io;
use std::pin::pin;
use std::time::Duration;

use futures::{AsyncReadExt, StreamExt};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ListMeta;
use kube::api::{ApiResource, DynamicObject, ListParams, WatchEvent, WatchParams};
use kube::core::{DynamicResourceScope, Request};
use kube::runtime::watcher::Error::{InitialListFailed, NoResourceVersion, WatchError, WatchFailed, WatchStartFailed};
use kube::runtime::watcher::{self, Event};
use kube::{Api, Client, Resource, ResourceExt};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use tokio::time::{Instant, sleep, timeout, timeout_at};
use tracing::warn;

const PAGE: u32 = 100;
/// A larger page is asked for again in smaller ones, so that large objects cannot exhaust the memory.
const LARGEST_PAGE: u64 = 16 << 20;
const PAGE_DEADLINE: Duration = Duration::from_secs(30);
const TERM: Duration = Duration::from_secs(20);
/// How long a watch may be silent once its term is over.
const GRACE: Duration = Duration::from_secs(5);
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
    match error {
        InitialListFailed(kube::Error::Api(status))
        | WatchStartFailed(kube::Error::Api(status))
        | WatchFailed(kube::Error::Api(status))
        | WatchError(status) => Some(status.code),
        _ => None,
    }
}

/// Hands each event or failure to `handle`, until that returns false. With `name`, it watches that one object.
///
/// From an [`Event::Init`] to the next [`Event::InitDone`], what was handed over before may be out of date.
pub async fn follow<K>(api: Api<K>, name: Option<&str>, handle: impl FnMut(watcher::Result<Event<K>>) -> bool)
where
    K: Resource + Clone + DeserializeOwned + Debug + Send + 'static,
{
    let selector = name.map(|name| format!("metadata.name={name}"));
    let mut follower = Follower { api, selector, handle, pause: FIRST_PAUSE, last_complaint: String::new() };
    while let Err(Halt::Failed(error)) = follower.list_and_watch().await {
        let (code, complaint) = (code_of(&error), root_cause(&error));
        if follower.tell(Err(error)).and_then(|()| follower.tell(Ok(Event::Init))).is_err() {
            return;
        }
        sleep(follower.back_off(code, complaint)).await;
    }
}

enum Halt {
    /// Only a new list can tell what the objects are.
    Failed(watcher::Error),
    Unwanted,
}

impl From<watcher::Error> for Halt {
    fn from(error: watcher::Error) -> Self {
        Self::Failed(error)
    }
}

fn silence() -> kube::Error {
    kube::Error::ReadEvents(io::Error::new(io::ErrorKind::TimedOut, "the API server has gone quiet"))
}

#[derive(Deserialize)]
struct Page<'a> {
    metadata: ListMeta,
    /// Each is parsed only when its turn comes.
    #[serde(borrow, default)]
    items: Option<Vec<&'a RawValue>>,
}

struct Follower<K, H> {
    api: Api<K>,
    selector: Option<String>,
    handle: H,
    pause: Duration,
    last_complaint: String,
}

impl<K, H> Follower<K, H>
where
    K: Resource + Clone + DeserializeOwned + Debug + Send + 'static,
    H: FnMut(watcher::Result<Event<K>>) -> bool,
{
    fn tell(&mut self, event: watcher::Result<Event<K>>) -> Result<(), Halt> {
        if (self.handle)(event) { Ok(()) } else { Err(Halt::Unwanted) }
    }

    /// Logs a failure, and returns how long to wait.
    fn back_off(&mut self, code: Option<u16>, complaint: String) -> Duration {
        // An expired watch is routine, and a lasting failure is said once.
        if code != Some(410) && complaint != self.last_complaint {
            warn!(resource = self.api.resource_url(), cause = complaint, "a watch failed, and is tried again");
            self.last_complaint = complaint;
        }
        self.pause = (self.pause * 2).min(LONGEST_PAUSE);
        if code == Some(429) { self.pause.max(Duration::from_secs(1)) } else { self.pause }
    }

    async fn list_and_watch(&mut self) -> Result<(), Halt> {
        let mut version = self.list().await?;
        loop {
            let began = Instant::now();
            self.watch(&mut version).await?;
            (self.pause, self.last_complaint) = (FIRST_PAUSE, String::new());
            // Something between here and the API server may end every watch at once.
            sleep((FIRST_PAUSE * 2).saturating_sub(began.elapsed())).await;
        }
    }

    /// Returns the version from which to watch.
    async fn list(&mut self) -> Result<String, Halt> {
        self.tell(Ok(Event::Init))?;
        let mut params = ListParams { field_selector: self.selector.clone(), ..ListParams::default().limit(PAGE) };
        let malformed = |error| InitialListFailed(kube::Error::SerdeError(error));
        loop {
            let body = timeout(PAGE_DEADLINE, read_page(&self.api, &mut params)).await;
            let body = body.unwrap_or_else(|_| Err(silence())).map_err(InitialListFailed)?;
            let page: Page<'_> = serde_json::from_slice(&body).map_err(malformed)?;
            for item in page.items.into_iter().flatten() {
                self.tell(Ok(Event::InitApply(serde_json::from_str(item.get()).map_err(malformed)?)))?;
                tokio::task::consume_budget().await;
            }
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                let version = page.metadata.resource_version.filter(|it| !it.is_empty()).ok_or(NoResourceVersion)?;
                return self.tell(Ok(Event::InitDone)).map(|()| version);
            }
        }
    }

    /// Returns once the watch has ended in a way that lets the next one resume from `version`.
    async fn watch(&mut self, version: &mut String) -> Result<(), Halt> {
        let params = WatchParams::default().timeout(TERM.as_secs() as u32);
        let params = WatchParams { field_selector: self.selector.clone(), ..params };
        let (api, from, end) = (self.api.clone(), version.clone(), Instant::now() + TERM);
        let started = timeout_at(end + GRACE, api.watch(&params, &from)).await;
        let mut events = pin!(started.unwrap_or_else(|_| Err(silence())).map_err(WatchStartFailed)?);
        loop {
            let next = timeout_at(end.max(Instant::now()) + GRACE, events.next()).await;
            let event = match next.map_err(|_| WatchFailed(silence()))? {
                // A broken connection loses nothing, if the next one is made at once.
                None | Some(Err(kube::Error::ReadEvents(_))) => return Ok(()),
                Some(event) => event.map_err(WatchFailed)?,
            };
            let (seen, event) = match event {
                WatchEvent::Added(it) | WatchEvent::Modified(it) => (it.resource_version(), Some(Event::Apply(it))),
                WatchEvent::Deleted(it) => (it.resource_version(), Some(Event::Delete(it))),
                WatchEvent::Bookmark(bookmark) => (Some(bookmark.metadata.resource_version), None),
                WatchEvent::Error(status) => return Err(WatchError(status.boxed()).into()),
            };
            *version = seen.filter(|it| !it.is_empty()).ok_or(NoResourceVersion)?;
            self.pause = FIRST_PAUSE;
            event.map_or(Ok(()), |event| self.tell(Ok(event)))?;
            // A backlog of events is always ready, and would keep the one thread from everything else.
            tokio::task::consume_budget().await;
        }
    }
}

/// Lowers the limit in `params` until the page is small enough.
async fn read_page<K: Resource + Clone>(api: &Api<K>, params: &mut ListParams) -> kube::Result<Vec<u8>> {
    loop {
        let request = Request::new(api.resource_url()).list(params).map_err(kube::Error::BuildRequest)?;
        let reply = pin!(api.clone().into_client().request_stream(request).await?);
        // A server that knows no pages sends all, whatever the limit.
        let largest = if params.limit == Some(1) { u64::MAX } else { LARGEST_PAGE };
        let mut body = Vec::new();
        reply.take(largest).read_to_end(&mut body).await.map_err(kube::Error::ReadEvents)?;
        if (body.len() as u64) < largest {
            return Ok(body);
        }
        params.limit = params.limit.map(|limit| limit.div_ceil(4));
    }
}

/// Keeps what `read` makes of each object, by name, and shows `handle` the whole whenever it may have changed. After a
/// failure, what it last showed is stale.
pub async fn mirror<T>(
    api: Api<DynamicObject>,
    name: Option<&str>,
    read: impl Fn(&DynamicObject) -> T,
    mut handle: impl FnMut(Result<&BTreeMap<String, T>, &watcher::Error>),
) {
    let mut objects = BTreeMap::new();
    follow(api, name, |event| {
        match event {
            Err(error) => handle(Err(&error)),
            Ok(Event::Init) => objects.clear(),
            Ok(Event::InitApply(object)) => _ = objects.insert(object.name_any(), read(&object)),
            Ok(Event::InitDone) => handle(Ok(&objects)),
            Ok(Event::Apply(object)) => {
                objects.insert(object.name_any(), read(&object));
                handle(Ok(&objects));
            }
            Ok(Event::Delete(object)) => {
                objects.remove(&object.name_any());
                handle(Ok(&objects));
            }
        }
        true
    })
    .await;
}
