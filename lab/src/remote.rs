//! A second destination for Argo CD that can be cut off: the lab's own API server, behind a TCP relay on loopback.

use std::net::{Ipv4Addr, SocketAddr};

use serde_json::json;
use tokio::io::copy_bidirectional;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::task::JoinSet;

use super::{Component, Kind, Lab};

/// Dropping it cuts it off.
pub struct RemoteCluster<'a> {
    lab: &'a Lab,
    /// For an Application's `destination.server`.
    pub server: String,
    /// Never listens. It keeps the port while connections are refused.
    reservation: TcpSocket,
    relay: JoinSet<()>,
}

fn bind(address: SocketAddr) -> TcpSocket {
    let socket = TcpSocket::new_v4().expect("open a socket");
    socket.set_reuseaddr(true).and_then(|()| socket.bind(address)).expect("bind to loopback");
    socket
}

async fn relay(listener: TcpListener, port: u16) {
    // Dropped with this task, which closes them all.
    let mut connections = JoinSet::new();
    while let Ok((mut client, _)) = listener.accept().await {
        connections.spawn(async move {
            let mut server = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await?;
            client.set_nodelay(true).and_then(|()| server.set_nodelay(true))?;
            copy_bidirectional(&mut client, &mut server).await
        });
    }
}

impl RemoteCluster<'_> {
    /// While it is not reachable, open connections are closed and new ones refused.
    pub fn set_reachable(&mut self, reachable: bool) {
        let runtime = &self.lab.api().runtime;
        runtime.block_on(self.relay.shutdown());
        if reachable {
            let _inside = runtime.enter();
            let address = self.reservation.local_addr().expect("a bound socket has an address");
            let listener = bind(address).listen(128).expect("listen on loopback");
            self.relay.spawn(relay(listener, self.lab.port(Component::ApiServer)));
        }
    }
}

impl Lab {
    /// Registers a cluster with Argo CD until the test ends. It has only these namespaces, which keeps its cache cheap.
    pub fn remote_cluster(&self, namespaces: &[&str]) -> RemoteCluster<'_> {
        let reservation = bind((Ipv4Addr::LOCALHOST, 0).into());
        let server = format!("https://{}", reservation.local_addr().expect("a bound socket has an address"));
        let mut cluster = RemoteCluster { lab: self, server, reservation, relay: JoinSet::new() };
        cluster.set_reachable(true);

        let name = self.unique("cluster");
        let certificate = self.command("openssl").args(&["base64", "-A", "-in", "lab.crt"]).ok();
        let config = json!({"bearerToken": self.world.token, "tlsClientConfig": {"caData": certificate.trim()}});
        let secret = json!({
            "metadata": {"labels": {"argocd.argoproj.io/secret-type": "cluster"}},
            "stringData": {
                "name": name, "server": cluster.server, "namespaces": namespaces.join(","), "config": config.to_string(),
            },
        });
        self.apply(&Kind("v1", "Secret").object("argocd", &name, secret));
        cluster
    }
}
