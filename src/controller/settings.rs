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
    pub argocd_link: Option<Link>,
    pub sources: Vec<Source>,
    pub receivers: Vec<Receiver>,
}

/// A webhook that gates may notify.
#[derive(Clone)]
pub struct Receiver {
    pub name: String,
    pub format: Format,
    pub url_file: PathBuf,
    pub headers_file: Option<PathBuf>,
    /// None for the system's CAs.
    pub ca_file: Option<PathBuf>,
    /// Of the gates that may.
    pub namespaces: globset::GlobSet,
}

#[derive(Clone, Copy)]
pub enum Format {
    Slack,
    Cloudevents,
}

/// A Prometheus that checks may query.
pub struct Source {
    pub name: String,
    pub link: Link,
    /// Of the gates that may.
    pub namespaces: globset::GlobSet,
}

/// How to reach a server.
#[derive(Clone)]
pub struct Link {
    pub server: http::Uri,
    pub token_file: Option<PathBuf>,
    pub headers_file: Option<PathBuf>,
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
