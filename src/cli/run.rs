//! `wavegate run`: the controller.

use std::hash::{BuildHasher, RandomState};
use std::io::IsTerminal;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, ValueEnum};
use http::Uri;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use super::receivers::Receivers;
use super::sources::{Sources, parse_server};
use crate::argocd::DEFAULT_TRACKING_LABEL;
use crate::controller::{self, Link, Settings};

/// Run the controller, with the ambient kubeconfig
#[derive(Args)]
pub struct Run {
    /// Where to serve /healthz, /readyz and /metrics; port 0 picks a free one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8080")]
    http_addr: SocketAddr,
    /// The namespace of Argo CD's AppProjects and settings
    #[arg(long, value_name = "NAMESPACE", default_value = "argocd")]
    argocd_namespace: String,
    /// The URL of Argo CD's API, to ask whether a commit changes an Application
    #[arg(long, value_name = "URL", requires = "argocd_token_file", value_parser = parse_server)]
    argocd_server: Option<Uri>,
    /// A file with a token that may get Applications; it is read for each call
    #[arg(long, value_name = "FILE", requires = "argocd_server")]
    argocd_token_file: Option<PathBuf>,
    /// A file with the PEM certificates that vouch for that server [default: the system's]
    #[arg(long, value_name = "FILE", requires = "argocd_server")]
    argocd_ca_file: Option<PathBuf>,
    #[command(flatten)]
    sources: Sources,
    #[command(flatten)]
    receivers: Receivers,
    /// Watch gates and Applications in this namespace only; may be repeated [default: all]
    #[arg(long, value_name = "NAMESPACE")]
    watch_namespace: Vec<String>,
    /// Let a gate that gives no applicationNamespaces see only the Applications of its own namespace
    #[arg(long)]
    own_namespace_only: bool,
    /// The name of the fence's ValidatingAdmissionPolicy and of its binding
    #[arg(long, value_name = "NAME", default_value = "wavegate")]
    fence_name: String,
    /// The name of the Lease, in the kubeconfig's namespace
    #[arg(long, value_name = "NAME", default_value = "wavegate")]
    lease_name: String,
    /// This replica's name in the Lease; no two may run under one [default: $HOSTNAME and a random suffix]
    #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    identity: Option<String>,
    /// The label by which Argo CD tracks resources, where it tracks by label
    #[arg(long, value_name = "KEY", default_value = DEFAULT_TRACKING_LABEL)]
    tracking_label: String,
    /// error, warn, info, debug or trace
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    log_level: Level,
    /// How to write the log, on standard error
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    log_format: LogFormat,
}

#[derive(Clone, Copy, ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

impl Run {
    pub fn run(mut self) -> ExitCode {
        start_log(self.log_level, self.log_format, !self.receivers.is_empty());
        self.watch_namespace.sort();
        self.watch_namespace.dedup();
        let named = (self.sources.gather(&self.argocd_namespace), self.receivers.gather(&self.argocd_namespace));
        let (sources, receivers) = match named {
            (Ok(sources), Ok(receivers)) => (sources, receivers),
            (Err(error), _) | (_, Err(error)) => {
                tracing::error!("{error}");
                return ExitCode::from(2);
            }
        };
        let (token_file, ca_file) = (self.argocd_token_file, self.argocd_ca_file);
        let settings = Settings {
            argocd_link: self.argocd_server.map(|server| Link { server, token_file, headers_file: None, ca_file }),
            sources,
            receivers,
            http_addr: self.http_addr,
            argocd_namespace: self.argocd_namespace,
            watch_namespaces: self.watch_namespace,
            own_namespace_only: self.own_namespace_only,
            fence_name: self.fence_name,
            lease_name: self.lease_name,
            identity: self.identity.unwrap_or_else(own_identity),
            tracking_label: self.tracking_label,
        };
        match controller::run(settings) {
            Ok(()) => ExitCode::SUCCESS,
            Err(error) => {
                tracing::error!("{error}");
                ExitCode::FAILURE
            }
        }
    }
}

fn own_identity() -> String {
    let host = std::env::var("HOSTNAME").unwrap_or_else(|_| "wavegate".to_owned());
    format!("{host}-{:08x}", RandomState::new().hash_one(std::process::id()) as u32)
}

fn start_log(level: Level, format: LogFormat, has_secret_urls: bool) {
    // The libraries repeat, at length and on every retry, what the controller says once. They also name each URL.
    let filter = Targets::new().with_target("wavegate", level);
    let filter = if level == Level::TRACE && !has_secret_urls { filter.with_default(Level::DEBUG) } else { filter };
    let lines = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_target(false);
    let lines = match format {
        LogFormat::Text => {
            lines.with_ansi(std::io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none()).boxed()
        }
        LogFormat::Json => lines.json().flatten_event(true).with_current_span(false).with_span_list(false).boxed(),
    };
    tracing_subscriber::registry().with(lines).with(filter).init();
}
