//! Reads as much of a cluster as the user may, and keeps that up to date.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use futures::stream::{self, LocalBoxStream, SelectAll};
use futures::{FutureExt, StreamExt, TryFutureExt};
use kube::ResourceExt;
use kube::api::{DynamicObject, WatchEvent, WatchParams};
use tokio::time::{sleep, timeout};

use super::client::{APPLICATIONS, Cluster, Resource};
use super::failure::{Refusal, Result};
use super::options;
use super::snapshot::{Gate, Scope, Snapshot};
use crate::argocd;
use crate::model::{GateKey, Key, Kind};

/// Where the install guide puts the controller. It is tried when Leases cannot be listed in every namespace.
const USUAL_HOME: &str = "wavegate-system";
/// Ages and verdicts move with the clock alone.
const TICK: Duration = Duration::from_millis(500);
/// Lets a burst of changes arrive as one.
const BURST: Duration = Duration::from_millis(50);
/// Between two readings, when a watch has ended or is not allowed.
const PAUSE: Duration = Duration::from_secs(1);
const WATCH_SECONDS: u32 = 280;

/// `None` says that the watch has ended.
type Change = Option<(Resource, WatchEvent<DynamicObject>)>;

pub struct Mirror<'a> {
    cluster: &'a Cluster,
    /// A kind without which the command is pointless, and where. With no namespace, any one will do.
    needed: (Resource, Option<String>),
    pub snapshot: Snapshot,
    /// Counts the times that the snapshot has changed.
    pub changes: u64,
    has_rollouts: bool,
    /// They start only once they are polled.
    watches: SelectAll<LocalBoxStream<'static, Change>>,
}

impl<'a> Mirror<'a> {
    pub async fn load(cluster: &'a Cluster, resource: Resource, namespace: Option<&str>) -> Result<Self> {
        let snapshot = Snapshot::new(&cluster.options.argocd_namespace);
        let (needed, watches) = ((resource, namespace.map(str::to_owned)), SelectAll::new());
        let mut mirror = Self { cluster, needed, snapshot, changes: 0, has_rollouts: false, watches };
        let mut namespaces: BTreeSet<String> = namespace
            .into_iter()
            .chain([&*cluster.namespace, &cluster.options.argocd_namespace])
            .map(str::to_owned)
            .collect();

        mirror.snapshot.gate_scope = mirror.read(Resource::Gates, &namespaces).await?;
        namespaces.extend(mirror.snapshot.gates.values().flat_map(mentioned_namespaces));
        mirror.snapshot.application_scope = mirror.read(APPLICATIONS, &namespaces).await?;
        mirror.snapshot.set_scope = mirror.read(Resource::Argo(Kind::ApplicationSet), &namespaces).await?;
        mirror.snapshot.lease_scope = mirror.read(Resource::Leases, &[USUAL_HOME.to_owned()].into()).await?;
        mirror.snapshot.relate_gates();
        Ok(mirror)
    }

    /// Also follows the gates' WaveRollouts.
    pub async fn with_rollouts(mut self) -> Result<Self> {
        let namespaces = self.snapshot.gates.keys().map(|gate| gate.namespace.to_string());
        let namespaces = namespaces.chain([self.cluster.namespace.clone()]).collect();
        self.snapshot.rollout_scope = self.read(Resource::Rollouts, &namespaces).await?;
        Ok(Self { has_rollouts: true, ..self })
    }

    /// Reads everything anew. After a failure, so does the next [`Self::advance`].
    pub async fn reload(&mut self) -> Result<()> {
        self.watches.clear();
        let fresh = Self::load(self.cluster, self.needed.0, self.needed.1.as_deref()).await?;
        let fresh = if self.has_rollouts { fresh.with_rollouts().await? } else { fresh };
        *self = Self { changes: self.changes + 1, ..fresh };
        Ok(())
    }

    /// Everywhere, or else in those of `namespaces` where that is allowed.
    async fn read(&mut self, resource: Resource, namespaces: &BTreeSet<String>) -> Result<Scope> {
        let refusal = match self.list(resource, None).await {
            Ok(()) => return Ok(Scope::Everywhere),
            Err(failure) if failure.kind == Refusal::Forbidden => failure,
            // Argo CD can be installed without ApplicationSets, and a gate before Argo CD.
            Err(failure) if failure.kind == Refusal::NoSuchKind && !self.is_essential(resource) => {
                return Ok(Scope::Everywhere);
            }
            Err(failure) => return Err(failure),
        };
        let mut allowed = BTreeSet::new();
        for namespace in namespaces {
            let is_needed = self.needed.0 == resource && self.needed.1.as_ref() == Some(namespace);
            match self.list(resource, Some(namespace)).await {
                Ok(()) => drop(allowed.insert(namespace.clone())),
                Err(failure) if failure.kind == Refusal::Forbidden && !is_needed => {}
                Err(failure) if failure.kind == Refusal::NoSuchKind && !self.is_essential(resource) => {}
                Err(failure) => return Err(failure),
            }
        }
        if allowed.is_empty() && self.needed.0 == resource { Err(refusal) } else { Ok(Scope::Only(allowed)) }
    }

    fn is_essential(&self, resource: Resource) -> bool {
        resource == Resource::Gates || resource == self.needed.0
    }

    async fn list(&mut self, resource: Resource, namespace: Option<&str>) -> Result<()> {
        let cluster = self.cluster;
        let version = cluster.list(resource, namespace, |object| self.insert(resource, object)).await?;
        let api = cluster.api(resource, namespace);
        let parameters =
            WatchParams { label_selector: resource.selector(), ..Default::default() }.timeout(WATCH_SECONDS);
        let events = async move { api.watch(&parameters, &version).await }.try_flatten_stream();
        // A connection that died in silence would never end by itself.
        let overdue = async { sleep(Duration::from_secs(u64::from(WATCH_SECONDS) + 10)).await };
        let changes = events.take_until(overdue).map(move |event| Some((resource, event.ok()?)));
        self.watches.push(changes.chain(stream::iter([None])).boxed_local());
        Ok(())
    }

    fn insert(&mut self, resource: Resource, mut object: DynamicObject) {
        match resource {
            Resource::Gates => {
                let gate = Gate::read(object);
                self.snapshot.gates.insert(gate.key.clone(), gate);
            }
            Resource::Argo(kind) => {
                // This fails only where the metadata cannot be read, which the client has already done.
                if let Ok((app, json)) = self.cluster.read(kind, &object) {
                    self.snapshot.details.insert(app.key.clone(), argocd::read_details(&json));
                    self.snapshot.catalog.insert(app);
                }
            }
            Resource::Leases => {
                let spec = object.data.get_mut("spec").and_then(|spec| serde_json::from_value(spec.take()).ok());
                self.snapshot.leases.insert(place(object), spec.unwrap_or_default());
            }
            Resource::Rollouts => {
                let place = (object.namespace().unwrap_or_default(), object.name_any());
                self.snapshot.rollouts.extend(object.try_parse().ok().map(|rollout| (place, Arc::new(rollout))));
            }
        }
    }

    fn remove(&mut self, resource: Resource, object: DynamicObject) {
        let (namespace, name) = place(object);
        match resource {
            Resource::Gates => drop(self.snapshot.gates.remove(&GateKey::new(namespace, name))),
            Resource::Argo(kind) => drop(self.snapshot.catalog.remove(&Key::new(kind, namespace, &name))),
            Resource::Leases => drop(self.snapshot.leases.remove(&(namespace, name))),
            Resource::Rollouts => drop(self.snapshot.rollouts.remove(&(namespace, name))),
        }
    }

    /// Returns when something has changed, or after a moment. After a failure the snapshot is out of date, and the
    /// next call tries again.
    pub async fn advance(&mut self) -> Result<()> {
        let Ok(first) = timeout(TICK, self.watches.next()).await else { return Ok(()) };
        sleep(BURST).await;
        let mut next = Some(first);
        while let Some(change) = next {
            match change.flatten() {
                Some((resource, WatchEvent::Added(object) | WatchEvent::Modified(object))) => {
                    self.insert(resource, object);
                }
                Some((resource, WatchEvent::Deleted(object))) => self.remove(resource, object),
                Some((_, WatchEvent::Bookmark(_))) => {}
                Some((_, WatchEvent::Error(_))) | None => {
                    self.watches.clear();
                    sleep(PAUSE).await;
                    self.reload().await?;
                    break;
                }
            }
            next = self.watches.next().now_or_never();
        }
        self.snapshot.relate_gates();
        self.changes += 1;
        Ok(())
    }
}

fn place(object: DynamicObject) -> (String, String) {
    (object.metadata.namespace.unwrap_or_default(), object.metadata.name.unwrap_or_default())
}

/// The namespaces in which the gate is known to have Application objects.
fn mentioned_namespaces(gate: &Gate) -> impl Iterator<Item = String> {
    let named = gate.spec.waves.iter().flat_map(|wave| wave.applications.iter().chain(&wave.gates));
    let blockers = gate.status.waves.iter().flat_map(|wave| &wave.blockers).chain(&gate.status.tolerated);
    let blocking = blockers.flat_map(|blocker| blocker.waits_for.iter().chain([&blocker.application]));
    named.chain(blocking).filter_map(|written| options::name(written.split_once('/')?.0).ok())
}
