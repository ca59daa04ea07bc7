//! The Kubernetes API, blocking, with objects as JSON.

use std::fmt;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::http::Request;
use futures::{AsyncBufReadExt, StreamExt};
use kube::config::{KubeConfigOptions, Kubeconfig};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::runtime::Runtime;
use tokio::task::AbortHandle;

use super::objects::path_of;
use super::{Json, Kind, Lab};

/// A refusal by the API server, or with code 0 a failure to reach it.
#[derive(Debug)]
pub struct ApiError {
    pub code: u16,
    pub message: String,
}

impl fmt::Display for ApiError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} {}", self.code, self.message)
    }
}

fn unreached(error: impl fmt::Display) -> ApiError {
    ApiError { code: 0, message: error.to_string() }
}

#[derive(Clone)]
pub struct Api {
    pub client: kube::Client,
    pub runtime: Arc<Runtime>,
}

impl Api {
    pub fn connect(kubeconfig: &Path) -> Self {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build();
        let runtime = Arc::new(runtime.expect("start a runtime"));
        let client = runtime.block_on(async {
            let file = Kubeconfig::read_from(kubeconfig).expect("read the kubeconfig");
            let config = kube::Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await;
            let mut config = config.expect("load the kubeconfig");
            config.proxy_url = None;
            kube::Client::try_from(config).expect("build a client")
        });
        Self { client, runtime }
    }

    /// Any HTTP method. `PATCH` is a merge patch, and `APPLY` a forced server-side apply.
    pub fn call(&self, method: &str, path: &str, body: &Value) -> Result<Value, ApiError> {
        self.runtime.block_on(call(&self.client, method, path, body))
    }

    /// Lists, then watches across restarts of the API server. `receive` must not call the API.
    pub fn watch(&self, path: &str, mut receive: Box<dyn FnMut(Change) + Send>) -> Watching {
        let (client, path) = (self.client.clone(), path.to_owned());
        let list = super::poll(super::PATIENCE, || self.call("GET", &path, &Value::Null).ok());
        let mut version = replay(list.unwrap_or_else(|| panic!("cannot list {path}")), &mut receive);
        let task = self.runtime.spawn(async move {
            loop {
                if follow(&client, &path, &mut version, &mut receive).await == Some(410)
                    && let Ok(list) = call(&client, "GET", &path, &Value::Null).await
                {
                    version = replay(list, &mut receive);
                }
                tokio::time::sleep(Duration::from_millis(200)).await;
            }
        });
        Watching(task.abort_handle())
    }
}

fn with_query(path: &str, query: &str) -> String {
    format!("{path}{}{query}", if path.contains('?') { '&' } else { '?' })
}

async fn call(client: &kube::Client, method: &str, path: &str, body: &Value) -> Result<Value, ApiError> {
    let (method, path, content) = match method {
        "APPLY" => (
            "PATCH",
            with_query(path, "fieldManager=lab&force=true&fieldValidation=Strict"),
            "application/apply-patch+yaml",
        ),
        "PATCH" => (method, path.into(), "application/merge-patch+json"),
        _ => (method, path.into(), "application/json"),
    };
    let body = if body.is_null() { Vec::new() } else { body.to_string().into_bytes() };
    let request = Request::builder().method(method).uri(path).header("content-type", content).body(body);
    let answer = tokio::time::timeout(Duration::from_secs(60), client.request_text(request.map_err(unreached)?));
    match answer.await.map_err(unreached)? {
        Ok(text) => Ok(serde_json::from_str(&text).unwrap_or(Value::String(text))),
        Err(kube::Error::Api(status)) => Err(ApiError { code: status.code, message: status.message }),
        Err(error) => Err(unreached(error)),
    }
}

fn take_items(list: &mut Value) -> Vec<Value> {
    match list["items"].take() {
        Value::Array(items) => items,
        _ => Vec::new(),
    }
}

/// Hands over a list in the order of its writes, and returns its resourceVersion.
fn replay(mut list: Value, receive: &mut (dyn FnMut(Change) + Send)) -> String {
    let mut items = take_items(&mut list);
    items.sort_by_key(Json::resource_version);
    for object in items {
        receive(Change { at: Instant::now(), kind: "LISTED".into(), object });
    }
    list.text("/metadata/resourceVersion").into()
}

/// Follows one watch to its end, and returns the code of the error that ended it.
async fn follow(
    client: &kube::Client,
    path: &str,
    version: &mut String,
    receive: &mut (dyn FnMut(Change) + Send),
) -> Option<u64> {
    let path = with_query(path, &format!("watch=1&allowWatchBookmarks=true&resourceVersion={version}"));
    let stream = match client.request_stream(Request::get(path).body(Vec::new()).ok()?).await {
        Ok(stream) => stream,
        Err(kube::Error::Api(status)) => return Some(status.code.into()),
        Err(_) => return None,
    };
    let mut lines = std::pin::pin!(stream.lines());
    loop {
        let line = lines.next().await?.ok()?;
        let at = Instant::now();
        let mut event: Value = serde_json::from_str(&line).ok()?;
        let (object, kind) = (event["object"].take(), event.text("/type"));
        if kind == "ERROR" {
            return object["code"].as_u64();
        }
        *version = object.text("/metadata/resourceVersion").into();
        if kind != "BOOKMARK" {
            receive(Change { at, kind: kind.into(), object });
        }
    }
}

#[derive(Clone, Debug)]
pub struct Change {
    pub at: Instant,
    /// `LISTED` (it was there before), `ADDED`, `MODIFIED` or `DELETED`.
    pub kind: String,
    pub object: Value,
}

/// Dropping it ends the watch.
pub struct Watching(AbortHandle);

impl Drop for Watching {
    fn drop(&mut self) {
        self.0.abort();
    }
}

/// Everything that a watch has seen.
pub struct Recording {
    changes: Arc<Mutex<Vec<Change>>>,
    _watching: Watching,
}

impl Recording {
    pub fn changes(&self) -> Vec<Change> {
        self.changes.lock().clone()
    }
}

impl Lab {
    pub fn api(&self) -> &Api {
        &self.world.api
    }

    #[track_caller]
    fn must(&self, method: &str, path: &str, body: &Value) -> Value {
        match self.api().call(method, path, body) {
            Ok(answer) => answer,
            Err(error) => panic!("{method} {path}: {error}"),
        }
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.must("GET", path, &Value::Null)
    }

    /// The object, unless it does not exist.
    #[track_caller]
    pub fn find(&self, path: &str) -> Option<Value> {
        match self.api().call("GET", path, &Value::Null) {
            Ok(object) => Some(object),
            Err(error) if error.code == 404 => None,
            Err(error) => panic!("GET {path}: {error}"),
        }
    }

    #[track_caller]
    pub fn list(&self, path: &str) -> Vec<Value> {
        take_items(&mut self.get(path))
    }

    /// Creates or updates an object, which is deleted when the test ends. Returns its path.
    #[track_caller]
    pub fn apply(&self, object: &Value) -> String {
        let path = path_of(object);
        self.must("APPLY", &path, object);
        self.adopt(&path);
        path
    }

    /// Has an object that something else creates deleted when the test ends, and shown when it fails.
    pub fn adopt(&self, path: &str) {
        self.created.lock().insert(path.into());
    }

    /// A merge patch.
    #[track_caller]
    pub fn patch(&self, path: &str, patch: &Value) -> Value {
        self.must("PATCH", path, patch)
    }

    #[track_caller]
    pub fn annotate(&self, path: &str, key: &str, value: &str) -> Value {
        self.patch(path, &json!({"metadata": {"annotations": {key: value}}}))
    }

    /// Deletes the object if it exists.
    #[track_caller]
    pub fn delete(&self, path: &str) {
        if let Err(error) = self.api().call("DELETE", path, &Value::Null) {
            assert_eq!(error.code, 404, "DELETE {path}: {error}");
        }
    }

    /// The Events about an object.
    #[track_caller]
    pub fn events(&self, path: &str) -> Vec<Value> {
        let object = self.get(path);
        self.list(&format!("/api/v1/events?fieldSelector=involvedObject.uid={}", object.text("/metadata/uid")))
    }

    /// Records every change to a collection from now on.
    pub fn record(&self, path: &str) -> Recording {
        let changes = Arc::new(Mutex::new(Vec::new()));
        let sink = Arc::clone(&changes);
        Recording { changes, _watching: self.api().watch(path, Box::new(move |change| sink.lock().push(change))) }
    }

    /// This test's objects of a kind; none if the kind cannot be listed.
    pub(super) fn own(&self, kind: Kind) -> Vec<Value> {
        let mut objects = take_items(&mut self.api().call("GET", &kind.all(), &Value::Null).unwrap_or_default());
        let created = self.created.lock();
        objects.retain(|object| {
            self.is_alone()
                || [object.name(), object.namespace()].iter().any(|name| name.starts_with(&self.prefix))
                || created.contains(&kind.at(object.namespace(), object.name()))
        });
        objects
    }
}
