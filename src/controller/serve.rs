//! Starting the tasks, and stopping them cleanly.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use futures::channel::mpsc;
use futures::{StreamExt, stream};
use kube::runtime::{Controller, controller, reflector};
use kube::{Client, Config};
use parking_lot::Mutex;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::JoinSet;
use tracing::info;

use super::api::{ApiError, Writer};
use super::argocd_api::{self, ArgoCdApi};
use super::context::Context;
use super::events::Events;
use super::fairness::Fairness;
use super::head::{Head, key_of};
use super::index::Index;
use super::leadership::Leadership;
use super::lease::Elector;
use super::metrics::Metrics;
use super::probes::{Evaluator, Sources};
use super::receivers::Receivers;
use super::settings::Settings;
use super::{events, gates, http, member_events, orphans, preflight, reconcile, snapshots, surroundings};
use crate::model::{Catalog, Kind};

/// A standby should take over within two seconds of a clean stop, so writes under way get only part of that.
const DRAIN: Duration = Duration::from_millis(500);

/// A new leader wakes every gate, and each turn holds a status in memory while it waits to write.
const GATES_AT_ONCE: u16 = 64;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("no cluster is configured; set KUBECONFIG, or run in a pod: {0}")]
    NoConfig(#[from] kube::config::InferConfigError),
    #[error("the kubeconfig cannot be used: {0}")]
    Client(#[source] Box<kube::Error>),
    #[error("Argo CD's API cannot be used: {0}")]
    ArgoCdApi(#[from] argocd_api::Error),
    #[error("cannot listen on {0}; choose another --http-addr: {1}")]
    Listen(SocketAddr, #[source] std::io::Error),
    #[error("cannot start: {0}")]
    Start(#[from] std::io::Error),
    #[error("{0}")]
    Preflight(String),
    #[error("a task of the controller ended unexpectedly")]
    TaskEnded,
}

/// Runs until SIGTERM or SIGINT. One thread is enough, and keeps the memory small.
pub fn run(settings: Settings) -> Result<(), Error> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(serve(settings))
}

async fn serve(settings: Settings) -> Result<(), Error> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let mut stop = std::pin::pin!(async {
        tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} }
    });

    let argocd_api = settings.argocd_link.as_ref().map(ArgoCdApi::new).transpose()?;
    let sources = Sources::new(&settings.sources).map_err(Error::Preflight)?;
    let mut config = Config::infer().await?;
    // Its retries could land a write long after the Lease has gone.
    config.default_retry = false;
    let client = Client::try_from(config).map_err(|error| Error::Client(error.into()))?;
    tokio::select! {
        checked = preflight::check(&client, &settings) => checked.map_err(Error::Preflight)?,
        () = &mut stop => return Ok(()),
    }
    let listener = TcpListener::bind(settings.http_addr).await.map_err(|it| Error::Listen(settings.http_addr, it))?;
    info!(addr = listener.local_addr()?.to_string(), version = env!("CARGO_PKG_VERSION"), "listening");

    let (context, mut tasks) = start(settings, client, argocd_api, sources, listener);
    let mut elector = Elector::new(&context);
    tokio::select! {
        () = &mut stop => {}
        () = elector.campaign() => {}
        _ = tasks.join_next() => return Err(Error::TaskEnded),
    }

    context.index.lock().stop();
    let _ = tokio::time::timeout(DRAIN, async {
        while context.index.lock().longest_reconcile().is_some() || !context.events.is_idle() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    })
    .await;
    tasks.shutdown().await;
    elector.resign().await;
    info!("stopped");
    Ok(())
}

fn start(
    settings: Settings,
    client: Client,
    argocd_api: Option<ArgoCdApi>,
    sources: Sources,
    listener: TcpListener,
) -> (Arc<Context>, JoinSet<()>) {
    snapshots::set_tracking_label(&settings.tracking_label);
    let (wake, woken) = mpsc::unbounded();
    let (events, queued_events) = Events::new(&settings.identity);
    let (member_events, queued_member_events) = tokio::sync::mpsc::channel(member_events::QUEUE);
    let leadership = Arc::new(Leadership::default());
    let mut catalog = Catalog::new(&settings.argocd_namespace);
    catalog.own_namespace_only = settings.own_namespace_only;
    let context = Arc::new(Context {
        index: Mutex::new(Index::new(catalog, wake)),
        writer: Writer::new(client.clone(), leadership.clone()),
        fairness: Fairness::default(),
        metrics: Metrics::default(),
        receivers: Receivers::new(&settings.receivers),
        member_events,
        settings,
        client,
        argocd_api,
        sources,
        evaluator: Evaluator::default(),
        leadership,
        events,
    });

    let mut tasks = JoinSet::new();
    let (store, store_writer) = reflector::store();
    let store_writer = gates::open_store(store_writer);
    for scope in context.settings.scopes() {
        tasks.spawn(gates::follow(context.clone(), scope.clone(), store_writer.clone()));
        tasks.spawn(snapshots::follow(context.clone(), Kind::Application, scope.clone()));
        tasks.spawn(snapshots::follow(context.clone(), Kind::ApplicationSet, scope));
    }
    tasks.spawn(surroundings::follow_projects(context.clone()));
    tasks.spawn(surroundings::follow_settings(context.clone()));
    tasks.spawn(surroundings::follow_fence(context.clone()));
    tasks.spawn(orphans::report(context.clone()));
    tasks.spawn(member_events::publish(context.clone(), queued_member_events));
    let shared = context.clone();
    tasks.spawn(async move { events::publish(&shared.events, &shared.writer, queued_events).await });
    tasks.spawn(http::serve(context.clone(), listener));

    // Every trigger comes through the index, which alone knows which gates an Application concerns.
    let config = controller::Config::default().concurrency(GATES_AT_ONCE);
    let controller = Controller::for_stream(stream::pending(), store).with_config(config).reconcile_on(woken);
    tasks.spawn(controller.run(reconcile_fairly, reconcile::retry, context.clone()).for_each(|_| async {}));
    (context, tasks)
}

async fn reconcile_fairly(gate: Arc<Head>, context: Arc<Context>) -> Result<controller::Action, ApiError> {
    let key = key_of(&*gate);
    let (has_rivals, is_first) = {
        let mut index = context.index.lock();
        (index.has_several_namespaces(), index.run_of(&key).is_none())
    };
    let turn = reconcile::reconcile(gate, context.clone());
    if !has_rivals {
        return turn.await;
    }
    let taken = context.fairness.take(&key.namespace, is_first, turn).await;
    taken.unwrap_or_else(|wait| Ok(controller::Action::requeue(wait)))
}
