//! The command's arguments, and starting the server.

use std::io::ErrorKind;
use std::net::Ipv4Addr;
use std::sync::Arc;

use clap::Args;
use tokio::net::TcpListener;
use tokio::sync::watch;

use super::address::{self, Start};
use super::feed::{self, Reading};
use super::guard::Guard;
use super::pages::Site;
use super::server::{self, Server};
use crate::cli::cluster::client::{Cluster, Resource};
use crate::cli::cluster::failure::{Exit, Failure, Result};
use crate::cli::cluster::mirror::Mirror;
use crate::cli::cluster::options::Connection;
use crate::cli::cluster::output::{remark, say};

#[derive(Args)]
pub struct Arguments {
    /// The gate to begin with, or the address of a page in anyone's dashboard [default: all gates]
    #[arg(value_name = "GATE|ADDRESS")]
    gate: Option<Start>,
    /// The port on 127.0.0.1 [default: a free one]
    #[arg(long)]
    port: Option<u16>,
    /// Leave out approve, suspend, resume and retry
    #[arg(long)]
    read_only: bool,
    /// Where people reach Argo CD, for links [default: the url in argocd-cm]
    #[arg(long, value_name = "URL", env = "WAVEGATE_ARGOCD_URL", value_parser = address::web_url)]
    argocd_url: Option<String>,
    #[command(flatten)]
    connection: Connection,
}

async fn listen(port: u16) -> Result<TcpListener> {
    TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await.map_err(|error| {
        let advice = if error.kind() == ErrorKind::AddrInUse { ", or leave it out for a free one" } else { "" };
        Failure::new(format!("cannot listen on 127.0.0.1:{port}: {error}; choose another --port{advice}"))
    })
}

impl Arguments {
    pub async fn run(self) -> Result<Exit> {
        let listener = listen(self.port.unwrap_or_default()).await?;
        let cluster = Arc::new(Cluster::connect(self.connection).await?);
        let namespace = cluster.options.namespace.clone();
        let mirror = Mirror::load(&cluster, Resource::Gates, namespace.as_deref()).await?.with_rollouts().await?;
        let path = match self.gate {
            None => "/".to_owned(),
            Some(Start::Address(path)) => path,
            Some(Start::Gate(named)) => address::gate(&mirror.snapshot.gate(&cluster.gate_key(&named)?)?.key),
        };
        let argocd_url = match self.argocd_url {
            Some(url) => Some(url),
            None => cluster.argocd_url().await.and_then(|url| address::web_url(&url).ok()),
        };

        let guard = Guard::new(listener.local_addr()?.port())?;
        say(guard.url(&path))?;
        let may = if self.read_only { "read" } else { "read and act" };
        remark(format_args!("On this machine, that URL lets anyone {may} with your rights. Ctrl-C stops it."));

        let (shell, read_only) = (cluster.shell.clone(), self.read_only);
        let site = Arc::new(Site { server: cluster.server.clone(), shell, namespace, argocd_url, read_only });
        let (sender, readings) = watch::channel(Reading::of(&mirror.snapshot));
        let routes = server::routes(Server { cluster: Arc::clone(&cluster), site, readings }, guard);
        tokio::select! {
            served = axum::serve(listener, routes).into_future() => served?,
            never = feed::follow(mirror, &cluster, sender) => match never {},
        }
        Ok(Exit::Done)
    }
}
