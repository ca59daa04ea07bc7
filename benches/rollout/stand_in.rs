//! A stand-in for Argo CD's application controller and its webhook. It answers a refresh, or finishes an operation,
//! with one write, and notes what its watch shows.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result, bail};
use axum::http::Request;
use futures::{AsyncBufReadExt, StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::Semaphore;
use tokio::task::JoinSet;

use crate::clock;
use crate::fleet::{Fleet, Member};
use crate::lab::{Json, Lab, REFRESH};
use crate::status::Model;
use crate::timeline::{Mark, Timeline, Trace};

/// Argo CD takes any value for a normal refresh. This one tells the webhook's from a contender's.
pub const BY_WEBHOOK: &str = "webhook";

/// Argo CD's defaults.
const STATUS_PROCESSORS: usize = 20;
const OPERATION_PROCESSORS: usize = 10;
/// For creating Applications, and for the webhook.
const WRITERS: usize = 8;

/// The little of a watch event that is parsed.
#[derive(Deserialize)]
struct Event {
    #[serde(rename = "type")]
    kind: String,
    object: Seen,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct Seen {
    metadata: Metadata,
    operation: Option<Value>,
    status: Status,
}

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    name: String,
    resource_version: String,
    annotations: HashMap<String, String>,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct Status {
    sync: Comparison,
    health: Health,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct Health {
    status: String,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct Comparison {
    status: String,
    revision: String,
}

impl Seen {
    fn version(&self) -> u64 {
        self.metadata.resource_version.parse().unwrap_or_default()
    }

    fn refresh(&self) -> Option<&str> {
        self.metadata.annotations.get(REFRESH).map(String::as_str)
    }

    fn has_work(&self) -> bool {
        self.operation.is_some() || self.refresh().is_some()
    }
}

struct App {
    model: Model,
    seen: Seen,
    /// The version of our last write. What is seen of earlier ones has been dealt with.
    written: u64,
    is_queued: bool,
    /// It answers nothing until a sync has started.
    is_silent: bool,
    trace: Trace,
}

impl App {
    fn see(&mut self, seen: Seen, at: f64) {
        let (trace, before, mark) = (&mut self.trace, &self.seen, Mark { at, version: seen.version() });
        let shows_head = seen.status.sync.revision == self.model.revision(self.model.head);
        if seen.refresh().is_some_and(|value| value != BY_WEBHOOK) && seen.refresh() != before.refresh() {
            trace.refreshes += 1;
            trace.needless_refreshes += usize::from(shows_head || before.refresh().is_some());
        }
        if seen.operation.is_some() && before.operation.is_none() {
            trace.operations += 1;
            trace.started.get_or_insert(mark);
        }
        if shows_head {
            trace.heard.get_or_insert(mark);
        }
        if shows_head && seen.status.sync.status == "Synced" && seen.status.health.status == "Healthy" {
            trace.healthy.get_or_insert(mark);
        }
        self.seen = seen;
    }

    fn is_due(&self) -> bool {
        !self.is_silent && self.seen.has_work() && self.seen.version() >= self.written
    }

    fn answer(&mut self) -> Value {
        let mut patch = json!({});
        if self.seen.refresh().is_some() {
            patch["metadata"]["annotations"][REFRESH] = Value::Null;
            patch["status"] = self.model.refresh();
        }
        if let Some(operation) = &self.seen.operation {
            patch["operation"] = Value::Null;
            patch["status"] = self.model.sync(operation);
        }
        patch
    }
}

struct Shared {
    client: kube::Client,
    fleet: Fleet,
    apps: Vec<Mutex<App>>,
    comparers: Semaphore,
    operators: Semaphore,
    has_silent_apps: AtomicBool,
}

impl Shared {
    /// Returns the new resourceVersion. Only metadata is asked back.
    async fn write(&self, method: &str, path: String, body: &Value) -> Result<u64> {
        let request = Request::builder()
            .method(method)
            .uri(&path)
            .header("content-type", if method == "PATCH" { "application/merge-patch+json" } else { "application/json" })
            .header("accept", "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1")
            .body(serde_json::to_vec(body)?)?;
        let answer: Seen = self.client.request(request).await.with_context(|| format!("{method} {path}"))?;
        Ok(answer.version())
    }

    async fn patch(&self, index: usize, patch: &Value) -> Result<u64> {
        let path = format!("{}/{}", self.fleet.collection(), self.apps[index].lock().model.member.name);
        self.write("PATCH", path, patch).await
    }

    /// Serves one Application until it has nothing left to ask.
    async fn serve(self: Arc<Self>, index: usize) -> Result<()> {
        let app = &self.apps[index];
        loop {
            let processors = if app.lock().seen.operation.is_some() { &self.operators } else { &self.comparers };
            let _processor = processors.acquire().await?;
            let patch = app.lock().answer();
            let written = self.patch(index, &patch).await?;
            let mut app = app.lock();
            app.written = written;
            app.is_queued = app.is_due();
            if !app.is_queued {
                return Ok(());
            }
        }
    }

    async fn watch(self: Arc<Self>, mut version: u64) -> Result<()> {
        let names = self.apps.iter().map(|app| app.lock().model.member.name.clone());
        let places: HashMap<String, usize> = names.zip(0..).collect();
        let mut serving = JoinSet::new();
        // The server ends a watch that falls behind.
        loop {
            let (collection, fleet) = (self.fleet.collection(), self.fleet.name);
            let path = format!("{collection}?watch=1&labelSelector=lab/fleet={fleet}&resourceVersion={version}");
            let stream = self.client.request_stream(Request::get(path).body(Vec::new())?).await?;
            let mut lines = std::pin::pin!(stream.lines());
            loop {
                let line = tokio::select! {
                    Some(served) = serving.join_next() => { served??; continue }
                    line = lines.next() => line,
                };
                let (Some(Ok(line)), at) = (line, clock::now()) else { break };
                let event = serde_json::from_str::<Event>(&line).ok().filter(|event| event.kind == "MODIFIED");
                let Some(Event { object, .. }) = event else { bail!("the watch showed {line:.300}") };
                version = object.version();
                let index = places[&object.metadata.name];
                let ends_silence = object.operation.is_some() && self.has_silent_apps.swap(false, Ordering::Relaxed);
                self.apps[index].lock().see(object, at);
                let woken = (0..self.apps.len()).take_while(|_| ends_silence);
                for index in std::iter::once(index).chain(woken) {
                    let mut app = self.apps[index].lock();
                    app.is_silent &= !ends_silence;
                    if app.is_due() && !std::mem::replace(&mut app.is_queued, true) {
                        serving.spawn(Arc::clone(&self).serve(index));
                    }
                }
            }
        }
    }
}

pub struct StandIn<'a> {
    lab: &'a Lab,
    shared: Arc<Shared>,
    tasks: JoinSet<Result<()>>,
    /// Ends with the last of the webhook's writes.
    webhook: JoinSet<Result<()>>,
    committed_at: f64,
}

impl<'a> StandIn<'a> {
    /// Creates the fleet, Synced and Healthy.
    pub fn create(lab: &'a Lab, fleet: Fleet) -> Self {
        Self::new(lab, fleet).populated()
    }

    /// Creates the fleet with a commit that all have heard of and none has synced.
    pub fn create_out_of_sync(lab: &'a Lab, fleet: Fleet) -> Self {
        let mut stand_in = Self::new(lab, fleet);
        stand_in.commit(|_| true);
        stand_in.shared.apps.iter().for_each(|app| drop(app.lock().model.refresh()));
        stand_in.populated()
    }

    fn new(lab: &'a Lab, fleet: Fleet) -> Self {
        let app = |member: Member| {
            let (trace, model) = (Trace::new(&member, false), Model::new(member));
            Mutex::new(App { model, seen: Seen::default(), written: 0, is_queued: false, is_silent: false, trace })
        };
        let shared = Shared {
            client: lab.api().client.clone(),
            fleet,
            apps: fleet.members().into_iter().chain(fleet.parent()).map(app).collect(),
            comparers: Semaphore::new(STATUS_PROCESSORS),
            operators: Semaphore::new(OPERATION_PROCESSORS),
            has_silent_apps: AtomicBool::new(false),
        };
        Self { lab, shared: Arc::new(shared), tasks: JoinSet::new(), webhook: JoinSet::new(), committed_at: 0.0 }
    }

    fn populated(mut self) -> Self {
        let (shared, runtime) = (&self.shared, &self.lab.api().runtime);
        let fleet = shared.fleet;
        clock::say(format!("creating {} Applications for {}", fleet.size(), fleet.contender));
        let owner = fleet.create_owners(self.lab);
        let create = |app: &Mutex<App>| {
            let model = app.lock().model.clone();
            let mut application = fleet.application(&model.member, &owner);
            application["status"] = model.whole();
            async move { shared.write("POST", fleet.collection(), &application).await }
        };
        let created = stream::iter(&shared.apps).map(create).buffer_unordered(WRITERS);
        let versions: Vec<u64> = runtime.block_on(created.try_collect()).expect("create the Applications");
        let newest = versions.into_iter().max().unwrap_or(owner.resource_version());
        self.tasks.spawn_on(Arc::clone(shared).watch(newest), runtime.handle());
        self
    }

    pub fn fleet(&self) -> Fleet {
        self.shared.fleet
    }

    /// Commits a change of these members to their repositories, and starts a new timeline. Nobody is told.
    pub fn commit(&mut self, changes: impl Fn(&Member) -> bool) {
        for group in self.shared.apps.chunks(self.fleet().group_size + usize::from(self.fleet().has_parent)) {
            let moves = group.iter().any(|app| changes(&app.lock().model.member));
            for app in group {
                let App { model, trace, .. } = &mut *app.lock();
                *trace = Trace::new(&model.member, changes(&model.member));
                model.head += u32::from(moves);
                if trace.is_changed {
                    model.changed = model.head;
                }
            }
        }
        self.committed_at = clock::now();
    }

    /// Has these members, and no others, stay Progressing after their next sync.
    pub fn set_broken(&mut self, is_broken: impl Fn(&Member) -> bool) {
        for app in &self.shared.apps {
            let model = &mut app.lock().model;
            model.is_broken = is_broken(&model.member);
        }
    }

    /// Has these members answer no refresh until the next sync has started.
    pub fn silence(&mut self, is_silent: impl Fn(&Member) -> bool) {
        for app in &self.shared.apps {
            let app = &mut *app.lock();
            app.is_silent = is_silent(&app.model.member);
        }
        self.shared.has_silent_apps.store(true, Ordering::Relaxed);
    }

    /// Has the webhook tell these members, lowest wave first: in any other order RollingSync lets upper waves through.
    pub fn notify(&mut self, hears: impl Fn(&Member) -> bool) {
        let shared = Arc::clone(&self.shared);
        let told: Vec<_> = (0..shared.apps.len()).filter(|&it| hears(&shared.apps[it].lock().model.member)).collect();
        let webhook = async move {
            let patch = json!({"metadata": {"annotations": {REFRESH: BY_WEBHOOK}}});
            let writes = stream::iter(told).map(|index| shared.patch(index, &patch)).buffer_unordered(WRITERS);
            writes.try_for_each(|_| async { Ok(()) }).await
        };
        self.webhook.spawn_on(webhook, self.lab.api().runtime.handle());
    }

    /// Whether the commit is deployed, and nothing waits for an answer.
    pub fn is_done(&mut self) -> bool {
        while let Some(ended) = self.tasks.try_join_next().or_else(|| self.webhook.try_join_next()) {
            ended.expect("a task of the stand-in panicked").expect("the stand-in failed");
        }
        let is_done = |app: &App| !app.seen.has_work() && (!app.trace.is_changed || app.trace.healthy.is_some());
        self.webhook.is_empty() && self.shared.apps.iter().rev().all(|app| is_done(&app.lock()))
    }

    pub fn timeline(&self) -> Timeline {
        let traces = self.shared.apps.iter().map(|app| app.lock().trace.clone()).collect();
        Timeline { committed_at: self.committed_at, traces }
    }
}
