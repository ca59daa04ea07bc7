//! The servers of a lab: how each starts, and stopping and restarting them.

use std::net::TcpStream;

use serde_json::Value;

use super::sandbox::free_port;
use super::wait::{PATIENCE, poll, tail};
use super::{Lab, Run};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Component {
    Etcd,
    ApiServer,
    ControllerManager,
    Git,
    Redis,
    RepoServer,
    ApplicationController,
    ApplicationSetController,
}

impl Component {
    pub const ALL: [Self; 8] = [
        Self::Etcd,
        Self::ApiServer,
        Self::ControllerManager,
        Self::Git,
        Self::Redis,
        Self::RepoServer,
        Self::ApplicationController,
        Self::ApplicationSetController,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Etcd => "etcd",
            Self::ApiServer => "kube-apiserver",
            Self::ControllerManager => "kube-controller-manager",
            Self::Git => "git-daemon",
            Self::Redis => "redis-server",
            Self::RepoServer => "argocd-repo-server",
            Self::ApplicationController => "argocd-application-controller",
            Self::ApplicationSetController => "argocd-applicationset-controller",
        }
    }
}

impl Lab {
    /// The port that a component serves on, or else has its metrics on.
    pub fn port(&self, component: Component) -> u16 {
        self.world.ports[component as usize]
    }

    #[track_caller]
    pub fn pid(&self, component: Component) -> u32 {
        self.world.components.lock().get(&component).expect("the component runs").pid()
    }

    /// Kills a component.
    pub fn stop(&self, component: Component) {
        self.require_alone();
        self.world.components.lock().remove(&component);
    }

    pub fn restart(&self, component: Component) {
        self.stop(component);
        self.start(component);
    }

    /// Starts a component unless it runs, and waits until it serves.
    pub fn start(&self, component: Component) {
        self.start_together(&[component]);
    }

    pub(super) fn start_together(&self, components: &[Component]) {
        let mut running = self.world.components.lock();
        running.retain(|_, process| process.ended().is_none());
        for &component in components {
            running.entry(component).or_insert_with(|| self.invocation(component).spawn(self.log(component.name())));
        }
        for &component in components {
            let process = &running[&component];
            let serves = poll(PATIENCE, || match process.ended() {
                Some(_) => Some(false),
                None => self.serves(component).then_some(true),
            });
            assert!(serves == Some(true), "{} did not start:\n{}", component.name(), tail(&process.log()));
        }
    }

    fn serves(&self, component: Component) -> bool {
        let listens = || TcpStream::connect(("127.0.0.1", self.port(component))).is_ok();
        match component {
            Component::ControllerManager => true,
            Component::ApiServer => listens() && self.api().call("GET", "/readyz", &Value::Null).is_ok(),
            _ => listens(),
        }
    }

    fn invocation(&self, component: Component) -> Run {
        let address = |component| format!("127.0.0.1:{}", self.port(component));
        let (port, etcd) = (self.port(component), address(Component::Etcd));
        let (redis, repo_server) = (address(Component::Redis), address(Component::RepoServer));
        // Fewer collections trade memory for CPU, which is what a lab is short of.
        let server = || self.command(component.name()).env("GOGC", "400");
        match component {
            Component::Etcd => server().args(&[
                "--data-dir=etcd",
                "--unsafe-no-fsync",
                "--quota-backend-bytes=8000000000",
                &format!("--listen-client-urls=http://{etcd}"),
                &format!("--advertise-client-urls=http://{etcd}"),
                &format!("--listen-peer-urls=http://127.0.0.1:{}", free_port()),
            ]),
            Component::ApiServer => server().args(&[
                &format!("--etcd-servers=http://{etcd}"),
                &format!("--secure-port={port}"),
                "--bind-address=127.0.0.1",
                "--advertise-address=127.0.0.1",
                "--tls-cert-file=lab.crt",
                "--tls-private-key-file=lab.key",
                "--endpoint-reconciler-type=none",
                "--service-cluster-ip-range=127.96.0.0/16",
                "--token-auth-file=tokens.csv",
                "--authorization-mode=RBAC",
                "--service-account-key-file=lab.crt",
                "--service-account-signing-key-file=lab.key",
                "--service-account-issuer=https://127.0.0.1",
                "--disable-admission-plugins=ServiceAccount",
                "--audit-policy-file=audit-policy.json",
                &format!("--audit-log-path={}", self.log("audit").display()),
                // Served from etcd's history, these watches resume after a restart with no event lost.
                "--watch-cache-sizes=deployments.apps#0,pods#0",
            ]),
            Component::ControllerManager => server().args(&[
                "--kubeconfig=kubeconfig",
                "--leader-elect=false",
                "--secure-port=0",
                "--kube-api-qps=500",
                "--kube-api-burst=500",
                "--controllers=deployment,replicaset,statefulset,job,namespace,garbagecollector,clusterrole-aggregation",
            ]),
            Component::Git => server().args(&[
                "--listen=127.0.0.1",
                &format!("--port={port}"),
                "--reuseaddr",
                "--max-connections=0",
                &format!("--base-path={}", self.dir().display()),
            ]),
            Component::Redis => server().args(&["--bind", "127.0.0.1", "--port", &port.to_string(), "--save", ""]),
            Component::RepoServer => self.argocd(component.name()).env("GOGC", "400").args(&[
                "--address=127.0.0.1",
                &format!("--port={port}"),
                "--metrics-address=127.0.0.1",
                &format!("--metrics-port={}", free_port()),
                &format!("--redis={redis}"),
                "--disable-tls",
            ]),
            // It has no setting for the address of its metrics, so that listener is not on loopback alone.
            Component::ApplicationController => self
                .argocd(component.name())
                .env("GOGC", "400")
                .env("ARGOCD_SYNC_WAVE_DELAY", "0")
                .env("ARGOCD_K8S_CLIENT_QPS", "500")
                .env("ARGOCD_ENABLE_K8S_EVENT", "none")
                .args(&[
                    &format!("--redis={redis}"),
                    &format!("--repo-server={repo_server}"),
                    "--repo-server-plaintext",
                    &format!("--metrics-port={port}"),
                    "--application-namespaces=*",
                    "--self-heal-timeout-seconds=1",
                ]),
            // Untuned, since benchmarks compare against it.
            Component::ApplicationSetController => self.argocd(component.name()).args(&[
                &format!("--argocd-repo-server={repo_server}"),
                "--repo-server-plaintext",
                "--enable-progressive-syncs",
                &format!("--metrics-addr=127.0.0.1:{port}"),
                &format!("--probe-addr=127.0.0.1:{}", free_port()),
                &format!("--webhook-addr=127.0.0.1:{}", free_port()),
            ]),
        }
    }

    pub(super) fn argocd(&self, component: &str) -> Run {
        self.command("argocd")
            // The one binary is every component of Argo CD.
            .env("ARGOCD_BINARY_NAME", component)
            .env("ARGOCD_FAKE_IN_CLUSTER", "true")
            .env("ARGOCD_GPG_ENABLED", "false")
            .env("ARGOCD_PLUGINSOCKFILEPATH", self.dir())
            .env("ARGOCD_TLS_DATA_PATH", self.dir())
            .env("HOSTNAME", "argocd-0")
            // Git is never polled, so a test decides who hears of a commit.
            .env("ARGOCD_RECONCILIATION_TIMEOUT", "24h")
    }
}
