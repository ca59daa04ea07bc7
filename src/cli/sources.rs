//! The flags of `wavegate run` that name Prometheus servers.

use std::path::PathBuf;

use clap::Args;
use globset::Glob;
use http::Uri;

use super::named::{misnamed, named, named_file, namespaces_of, of};
use crate::controller::{Link, Source};

#[derive(Args)]
pub struct Sources {
    /// A Prometheus that checks may query under this name; may be repeated, as may the next four
    #[arg(long, value_name = "NAME=URL", value_parser = |text: &str| named(text, parse_server))]
    prometheus: Vec<(String, Uri)>,
    /// A glob on the namespaces whose gates may use that source [default: Argo CD's namespace]
    #[arg(long, value_name = "NAME=GLOB", value_parser = |text: &str| named(text, Glob::new))]
    prometheus_namespace: Vec<(String, Glob)>,
    /// A file with a bearer token for that source; it is read for each query
    #[arg(long, value_name = "NAME=FILE", value_parser = named_file)]
    prometheus_token_file: Vec<(String, PathBuf)>,
    /// A file with a "Name: value" line for each header to send to that source; it is read for each query
    #[arg(long, value_name = "NAME=FILE", value_parser = named_file)]
    prometheus_headers_file: Vec<(String, PathBuf)>,
    /// A file with the PEM certificates that vouch for that source [default: the system's]
    #[arg(long, value_name = "NAME=FILE", value_parser = named_file)]
    prometheus_ca_file: Vec<(String, PathBuf)>,
}

pub fn parse_server(text: &str) -> Result<Uri, &'static str> {
    let is_plain = |uri: &Uri| matches!(uri.scheme_str(), Some("http" | "https")) && uri.query().is_none();
    let uri = text.parse().ok().filter(|uri| is_plain(uri) && !text.contains('@'));
    uri.ok_or("give http:// or https://, a host, and at most a port and a path")
}

impl Sources {
    pub fn gather(&self, argocd_namespace: &str) -> Result<Vec<Source>, String> {
        let files = [&self.prometheus_token_file, &self.prometheus_headers_file, &self.prometheus_ca_file];
        let used = files.into_iter().flatten().map(|it| &it.0).chain(self.prometheus_namespace.iter().map(|it| &it.0));
        if let Some(name) = misnamed(&self.prometheus, used) {
            return Err(format!("give --prometheus {name}=URL exactly once"));
        }
        let source = |(name, server): &(String, Uri)| {
            let [token_file, headers_file, ca_file] = files.map(|all| of(all, name).last().cloned());
            let namespaces = namespaces_of(&self.prometheus_namespace, name, argocd_namespace)?;
            let link = Link { server: server.clone(), token_file, headers_file, ca_file };
            Ok(Source { name: name.clone(), link, namespaces })
        };
        self.prometheus.iter().map(source).collect()
    }
}
