//! Requests to the API server, each with a deadline, and each failure as a line that says what to do.

use std::error::Error;
use std::time::Duration;

use k8s_openapi::api::authentication::v1::SelfSubjectReview;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::{ApiResource, DynamicObject, ListParams, Patch, PatchParams, PostParams};
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Api, Client, Config};
use serde_json::Value;

use super::advice::Shell;
use super::failure::{Exit, Failure, Refusal, Result};
use super::options::{Connection, Named};
use super::output;
use super::snapshot::{Gate, no_such};
use crate::api::{WaveGate, WaveRollout, keys};
use crate::argocd;
use crate::model::{Action, App, GateKey, Key, Kind, Verb, clip};

const PAGE: u32 = 250;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Resource {
    Gates,
    Rollouts,
    Argo(Kind),
    /// Only the controller's.
    Leases,
}

pub const APPLICATIONS: Resource = Resource::Argo(Kind::Application);

impl Resource {
    fn api(self) -> ApiResource {
        match self {
            Self::Gates => ApiResource::erase::<WaveGate>(&()),
            Self::Rollouts => ApiResource::erase::<WaveRollout>(&()),
            Self::Argo(kind) => argocd::resource(kind),
            Self::Leases => ApiResource::erase::<Lease>(&()),
        }
    }

    pub fn selector(self) -> Option<String> {
        (self == Self::Leases).then(|| "app.kubernetes.io/name=wavegate".to_owned())
    }
}

pub struct Cluster {
    client: Client,
    pub server: String,
    /// The one that was asked for, or the context's.
    pub namespace: String,
    pub options: Connection,
    pub shell: Shell,
}

/// A parser's message goes on to quote the file, which holds credentials.
fn first_line(error: &dyn Error) -> String {
    error.to_string().lines().next().unwrap_or_default().to_owned()
}

async fn configure(options: &Connection) -> std::result::Result<Config, kube::config::KubeconfigError> {
    let choice = KubeConfigOptions { context: options.context.clone(), ..KubeConfigOptions::default() };
    match &options.kubeconfig {
        Some(path) => Config::from_custom_kubeconfig(Kubeconfig::read_from(path)?, &choice).await,
        None => Config::from_kubeconfig(&choice).await.or_else(|error| {
            // A pipeline in a pod has no kubeconfig. One that names a cluster must never get the pod's instead.
            let is_unnamed = options.context.is_none() && std::env::var_os("KUBECONFIG").is_none();
            is_unnamed.then(Config::incluster).and_then(|config| config.ok()).ok_or(error)
        }),
    }
}

impl Cluster {
    pub async fn connect(options: Connection) -> Result<Self> {
        let no_cluster = |error: &dyn Error| {
            let cause = first_line(error);
            Failure::new(format!("no cluster to talk to: {cause}; choose one with --kubeconfig or --context"))
        };
        let mut config = configure(&options).await.map_err(|error| no_cluster(&error))?;
        if options.user.is_some() {
            config.auth_info.impersonate = options.user.clone();
            config.auth_info.impersonate_groups = Some(options.groups.clone());
        }
        Ok(Self {
            server: config.cluster_url.to_string().trim_end_matches('/').to_owned(),
            namespace: options.namespace.clone().unwrap_or_else(|| config.default_namespace.clone()),
            client: Client::try_from(config).map_err(|error| no_cluster(&error))?,
            shell: Shell::of(&options),
            options,
        })
    }

    fn namespace_of(&self, named: &Named) -> Result<String> {
        match (&named.namespace, &self.options.namespace) {
            (Some(own), Some(flag)) if own != flag => {
                Err(Failure::new(format!("{own}/{} contradicts --namespace {flag}; give only one", named.name)))
            }
            (own, _) => Ok(own.as_ref().unwrap_or(&self.namespace).clone()),
        }
    }

    pub fn gate_key(&self, named: &Named) -> Result<GateKey> {
        Ok(GateKey::new(self.namespace_of(named)?, named.name.as_str()))
    }

    pub fn application_key(&self, named: &Named) -> Result<Key> {
        Ok(Key::application(self.namespace_of(named)?, &named.name))
    }

    pub fn api(&self, resource: Resource, namespace: Option<&str>) -> Api<DynamicObject> {
        match namespace {
            Some(namespace) => Api::namespaced_with(self.client.clone(), namespace, &resource.api()),
            None => Api::all_with(self.client.clone(), &resource.api()),
        }
    }

    async fn send<T>(&self, resource: Option<Resource>, request: impl Future<Output = kube::Result<T>>) -> Result<T> {
        let limit = self.options.request_timeout;
        let (kind, message) = match tokio::time::timeout(limit, request).await {
            Ok(Ok(answer)) => return Ok(answer),
            Ok(Err(error)) => explain(&error, resource, &self.server),
            Err(_) => {
                let advice = "check the network, or raise --request-timeout";
                (Refusal::Other, format!("the cluster at {} did not answer in {limit:?}; {advice}", self.server))
            }
        };
        Err(Failure { exit: Exit::Error, kind, message })
    }

    /// Hands over one page after another, and returns the resourceVersion from which to watch.
    pub async fn list(
        &self,
        resource: Resource,
        namespace: Option<&str>,
        receive: impl FnMut(DynamicObject),
    ) -> Result<String> {
        self.list_pages(resource, namespace, resource.selector(), receive).await
    }

    /// Those in the gate's namespace that are labelled with its name.
    pub async fn list_labelled(
        &self,
        resource: Resource,
        gate: &GateKey,
        receive: impl FnMut(DynamicObject),
    ) -> Result<()> {
        let selector = Some(format!("{}={}", keys::GATE, gate.name));
        self.list_pages(resource, Some(&gate.namespace), selector, receive).await.map(drop)
    }

    async fn list_pages(
        &self,
        resource: Resource,
        namespace: Option<&str>,
        label_selector: Option<String>,
        mut receive: impl FnMut(DynamicObject),
    ) -> Result<String> {
        let api = self.api(resource, namespace);
        let mut page = ListParams { label_selector, ..ListParams::default() }.limit(PAGE);
        loop {
            let list = self.send(Some(resource), api.list(&page)).await?;
            list.items.into_iter().for_each(&mut receive);
            page.continue_token = list.metadata.continue_.filter(|token| !token.is_empty());
            if page.continue_token.is_none() {
                return Ok(list.metadata.resource_version.unwrap_or_default());
            }
        }
    }

    async fn get(&self, resource: Resource, namespace: &str, name: &str) -> Result<DynamicObject> {
        let mut failure = match self.send(Some(resource), self.api(resource, Some(namespace)).get(name)).await {
            Err(failure) if failure.kind == Refusal::NoSuchObject => failure,
            result => return result,
        };
        let mut known = Vec::new();
        let mut note = |object: DynamicObject| known.extend(object.metadata.namespace.zip(object.metadata.name));
        // The list only improves the message.
        if self.list(resource, None, &mut note).await.is_err() {
            self.list(resource, Some(namespace), &mut note).await.ok();
        }
        let what = if resource == Resource::Gates { "gate" } else { "Application" };
        failure.message = no_such(what, namespace, name, known.iter().map(|(a, b)| (a.as_str(), b.as_str()))).message;
        Err(failure)
    }

    pub async fn gate(&self, key: &GateKey) -> Result<Gate> {
        self.get(Resource::Gates, &key.namespace, &key.name).await.map(Gate::read)
    }

    pub async fn gate_uid(&self, key: &GateKey) -> Result<String> {
        Ok(self.get(Resource::Gates, &key.namespace, &key.name).await?.metadata.uid.unwrap_or_default())
    }

    /// The snapshot, and the JSON that it was read from.
    pub async fn application(&self, key: &Key) -> Result<(App, String)> {
        let object = self.get(APPLICATIONS, &key.namespace, &key.name).await?;
        self.read(Kind::Application, &object)
    }

    pub fn read(&self, kind: Kind, object: &DynamicObject) -> Result<(App, String)> {
        let read = if kind == Kind::Application { argocd::read_application } else { argocd::read_set };
        let parsed =
            serde_json::to_string(object).and_then(|json| Ok((read(&json, &self.options.tracking_label)?, json)));
        parsed.map_err(|error| Failure::new(format!("an {kind:?} cannot be read: {error}")))
    }

    async fn patch(
        &self,
        resource: Resource,
        at: (&str, &str),
        patch: &Patch<Value>,
        dry_run: bool,
    ) -> Result<DynamicObject> {
        let parameters = PatchParams { dry_run, field_manager: Some("kubectl-wavegate".into()), ..Default::default() };
        self.send(Some(resource), self.api(resource, Some(at.0)).patch(at.1, &parameters, patch)).await
    }

    pub async fn patch_gate(&self, key: &GateKey, patch: &Value, dry_run: bool) -> Result<()> {
        self.patch(Resource::Gates, (&key.namespace, &key.name), &Patch::Merge(patch.clone()), dry_run).await.map(drop)
    }

    /// Returns the new resourceVersion, or nothing if the object has changed or gone since it was read.
    pub async fn patch_app(&self, key: &Key, patch: &Patch<Value>, dry_run: bool) -> Result<Option<u64>> {
        match self.patch(Resource::Argo(key.kind), (&key.namespace, &key.name), patch, dry_run).await {
            Ok(object) => Ok(object.metadata.resource_version.and_then(|version| version.parse().ok())),
            Err(failure) if matches!(failure.kind, Refusal::Conflict | Refusal::NoSuchObject) => Ok(None),
            Err(failure) => Err(failure),
        }
    }

    /// As [`Self::patch_app`].
    pub async fn ask(&self, verb: Verb, app: &App) -> Result<Option<u64>> {
        let action = Action { app: app.clone().into(), wave: None, verb, cause: "a command" };
        self.patch_app(&app.key, &argocd::patch_for(&action, None)?, false).await
    }

    /// Where people reach Argo CD, if its settings say so and the caller may read them.
    pub async fn argocd_url(&self) -> Option<String> {
        let api: Api<ConfigMap> = Api::namespaced(self.client.clone(), &self.options.argocd_namespace);
        self.send(None, api.get("argocd-cm")).await.ok()?.data?.remove("url")
    }

    /// Whether the API server answers in this time, be it with a refusal.
    pub async fn answers_within(&self, limit: Duration) -> bool {
        matches!(
            tokio::time::timeout(limit, self.client.apiserver_version()).await,
            Ok(Ok(_) | Err(kube::Error::Api(_)))
        )
    }

    /// The caller's name as the API server knows it. A cluster that will not tell must not stop an incident's repair.
    pub async fn user(&self) -> Result<Option<String>> {
        let (api, review) = (Api::all(self.client.clone()), SelfSubjectReview::default());
        match self.send(None, api.create(&PostParams::default(), &review)).await {
            Ok(review) => Ok(review.status.and_then(|status| status.user_info?.username)),
            Err(failure) if failure.kind == Refusal::Other => Err(failure),
            Err(_) => {
                output::warn("the cluster refuses a SelfSubjectReview, so your name is not recorded");
                Ok(None)
            }
        }
    }
}

/// Asks again and again until there is an answer, or the time is up.
pub async fn poll<T>(limit: Duration, mut check: impl AsyncFnMut() -> Result<Option<T>>) -> Result<Option<T>> {
    let began = tokio::time::Instant::now();
    loop {
        let answer = check().await?;
        if answer.is_some() || began.elapsed() >= limit {
            return Ok(answer);
        }
        tokio::time::sleep((began.elapsed() / 8).clamp(Duration::from_millis(50), Duration::from_secs(1))).await;
    }
}

fn explain(error: &kube::Error, resource: Option<Resource>, server: &str) -> (Refusal, String) {
    let status = match error {
        kube::Error::Api(status) => status,
        kube::Error::Auth(error) => {
            return (Refusal::Other, format!("cannot sign in to {server}: {}; log in again", first_line(error)));
        }
        _ => {
            let causes = std::iter::successors(Some(error as &dyn Error), |error| (*error).source());
            let cause = causes.last().map(first_line).unwrap_or_default();
            let advice = "check that it runs, and that the context is the one you mean";
            return (Refusal::Other, format!("cannot reach the cluster at {server}: {cause}; {advice}"));
        }
    };
    let said = clip(&status.message, 600);
    let names_object = status.details.as_ref().is_some_and(|details| !details.name.is_empty());
    match (status.code, resource) {
        (401, _) => (Refusal::Other, format!("the cluster at {server} does not accept your credentials; log in again")),
        (403, _) if said.contains("denied request") => (Refusal::Forbidden, said),
        (403, Some(Resource::Gates | Resource::Rollouts)) => {
            let roles = "the role wavegate-view, wavegate-edit or wavegate-approve";
            (Refusal::Forbidden, format!("{said}; choose another namespace with -n, or ask for {roles}"))
        }
        (403, _) => (Refusal::Forbidden, format!("{said}; ask the cluster's administrator for that right")),
        (404, _) if names_object => (Refusal::NoSuchObject, said),
        (404, _) => {
            let (missing, advice) = match resource {
                Some(Resource::Gates) => ("WaveGate", "install its chart, or choose another cluster with --context"),
                Some(Resource::Rollouts) => ("The CRD of WaveRollouts", "upgrade WaveGate's chart"),
                _ => ("Argo CD", "choose the cluster that holds the Applications with --context"),
            };
            (Refusal::NoSuchKind, format!("{missing} is not installed in the cluster at {server}; {advice}"))
        }
        (409, _) => (Refusal::Conflict, said),
        (code, _) => (Refusal::Other, format!("the cluster at {server} answered {code}: {said}")),
    }
}
