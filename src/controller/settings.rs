//! What the controller is told at its start.

use std::net::SocketAddr;

pub struct Settings {
    pub http_addr: SocketAddr,
    pub argocd_namespace: String,
    /// Empty for all.
    pub watch_namespaces: Vec<String>,
    /// What a gate without `applicationNamespaces` sees.
    pub own_namespace_only: bool,
    pub fence_name: String,
    pub lease_name: String,
    pub identity: String,
    pub tracking_label: String,
}

impl Settings {
    /// The namespace of each watch. None stands for the whole cluster.
    pub(super) fn scopes(&self) -> Vec<Option<String>> {
        match self.watch_namespaces.is_empty() {
            true => vec![None],
            false => self.watch_namespaces.iter().cloned().map(Some).collect(),
        }
    }
}
