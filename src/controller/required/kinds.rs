//! The kinds that the cluster serves.

use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIResource;
use kube::Client;
use tokio::time::timeout;

use crate::model::Required;

const DISCOVERY_DEADLINE: Duration = Duration::from_secs(10);

pub async fn list_kinds(client: &Client, api_version: &str) -> Result<Vec<APIResource>, Required> {
    let listed = match api_version.contains('/') {
        true => timeout(DISCOVERY_DEADLINE, client.list_api_group_resources(api_version)).await,
        false => timeout(DISCOVERY_DEADLINE, client.list_core_api_resources(api_version)).await,
    };
    match listed {
        Ok(Ok(list)) => Ok(list.resources),
        Ok(Err(kube::Error::Api(status))) if status.code == 404 => Err(Required::NoSuchKind),
        _ => Err(Required::Unreachable),
    }
}
