//! Says at the start what is missing, in place of watches that fail for ever.

use std::time::Duration;

use kube::api::{ApiResource, DynamicObject, ListParams};
use kube::{Api, Client};

use super::settings::Settings;
use super::watch::{api_in, root_cause};
use crate::api::{WaveGate, WaveRollout};
use crate::argocd;
use crate::model::Kind;

const DEADLINE: Duration = Duration::from_secs(30);

pub async fn check(client: &Client, settings: &Settings) -> Result<(), String> {
    let install_chart = "install WaveGate's chart: helm install wavegate charts/wavegate";
    let install_argocd = "install Argo CD first";
    for scope in settings.scopes() {
        for ours in [ApiResource::erase::<WaveGate>(&()), ApiResource::erase::<WaveRollout>(&())] {
            can_list(client, &ours, scope.as_deref(), install_chart).await?;
        }
        for kind in [Kind::Application, Kind::ApplicationSet] {
            can_list(client, &argocd::resource(kind), scope.as_deref(), install_argocd).await?;
        }
    }
    can_list(client, &argocd::project_resource(), Some(&settings.argocd_namespace), install_argocd).await
}

async fn can_list(client: &Client, resource: &ApiResource, scope: Option<&str>, remedy: &str) -> Result<(), String> {
    let api: Api<DynamicObject> = api_in(client, scope, resource);
    let name = format!("{}.{}", resource.plural, resource.group);
    let listed = tokio::time::timeout(DEADLINE, api.list_metadata(&ListParams::default().limit(1))).await;
    match listed.map_err(|_| "the cluster does not answer".to_owned())? {
        Ok(_) => Ok(()),
        Err(kube::Error::Api(status)) => match status.code {
            404 => Err(format!("the CRD {name} is missing; {remedy}")),
            401 => Err("the cluster does not accept this kubeconfig's credentials".to_owned()),
            403 => Err(format!(
                "this account may not list {name} in {}; run as the chart's ServiceAccount, with the chart's \
                 --watch-namespace and --argocd-namespace",
                scope.map_or("all namespaces".to_owned(), |namespace| format!("namespace {namespace}"))
            )),
            // The server is there, and the watches will try again.
            _ => Ok(()),
        },
        Err(error) => Err(format!("cannot reach the cluster: {}", root_cause(&error))),
    }
}
