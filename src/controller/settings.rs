//! What the controller is told at its start.

use std::net::SocketAddr;
use std::path::PathBuf;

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
    pub argocd_link: Option<ArgoCdLink>,
}

/// How to reach Argo CD's API.
pub struct ArgoCdLink {
    pub server: http::Uri,
    pub token_file: PathBuf,
    /// None for the system's CAs.
    pub ca_file: Option<PathBuf>,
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
