//! Argo CD's API server and its notifications controller, which only some tests need.

use std::net::TcpStream;
use std::path::PathBuf;
use std::sync::Arc;

use serde_json::{Value, json};

use super::{CONFIG_MAP, Component, Controller, Kind, Lab, Process, Run, free_port};

/// It serves TLS under the lab's certificate, and stops when this is dropped.
pub struct ArgoCdServer<'a> {
    lab: &'a Lab,
    process: Process,
    pub address: String,
    /// The folder with the administrator's login, for `ARGOCD_CONFIG_DIR`.
    pub login: PathBuf,
    /// It holds a token that may only get Applications.
    pub token_file: PathBuf,
}

impl Lab {
    /// Needs the lab alone.
    pub fn argocd_server(&self) -> ArgoCdServer<'_> {
        self.configure_argocd(json!({"accounts.wavegate": "apiKey"}));
        let fields = json!({
            "metadata": {"labels": {"app.kubernetes.io/part-of": "argocd"}},
            "data": {"policy.csv": "p, wavegate, applications, get, */*, allow"},
        });
        self.install(&CONFIG_MAP.object("argocd", "argocd-rbac-cm", fields));
        if self.find(&Kind("v1", "Secret").at("argocd", "argocd-server-tls")).is_none() {
            self.kubectl(&["create", "secret", "tls", "argocd-server-tls", "--cert=lab.crt", "--key=lab.key"]).ok();
        }

        let port = free_port();
        let command = self.argocd("argocd-server").args(&[
            "--address=127.0.0.1",
            &format!("--port={port}"),
            "--metrics-address=127.0.0.1",
            &format!("--metrics-port={}", free_port()),
            &format!("--redis=127.0.0.1:{}", self.port(Component::Redis)),
            &format!("--repo-server=127.0.0.1:{}", self.port(Component::RepoServer)),
            "--repo-server-plaintext",
            "--application-namespaces=*",
        ]);
        let (name, address) = (self.unique("argocd-server"), format!("127.0.0.1:{port}"));
        let (login, token_file) = (self.dir().join(&name), self.dir().join(format!("{name}.token")));
        let server = ArgoCdServer { lab: self, process: command.spawn(self.log(&name)), address, login, token_file };
        server.log_in();
        server.rotate_token();
        server
    }

    /// Argo CD's notifications controller, with these settings, for the members of one gate. It stops when dropped.
    /// Like the application controller, it has no setting for the address of its metrics.
    pub fn argocd_notifications(&self, gate: &str, settings: Value) -> Process {
        let name = self.unique("notifications");
        self.apply(&CONFIG_MAP.object("argocd", &name, json!({"data": settings})));
        let command = self.argocd("argocd-notifications").args(&[
            &format!("--config-map-name={name}"),
            &format!("--app-label-selector=wavegate.io/gate={gate}"),
            &format!("--metrics-port={}", free_port()),
            &format!("--argocd-repo-server=127.0.0.1:{}", self.port(Component::RepoServer)),
            "--argocd-repo-server-plaintext",
        ]);
        command.spawn(self.log(&name))
    }

    /// Puts a controller that is linked to this API in place of the lab's.
    pub fn link_controller(&self, url: &str, token_file: &std::path::Path) -> Arc<Controller> {
        let token_file = format!("--argocd-token-file={}", token_file.display());
        self.stop_controllers();
        self.start_controller_with("main", &["--argocd-server", url, "--argocd-ca-file=lab.crt", &token_file])
    }
}

impl ArgoCdServer<'_> {
    fn log_in(&self) {
        self.lab.wait("argocd-server to let the administrator in", || {
            assert!(self.process.ended().is_none(), "argocd-server ended:\n{}", self.process.log());
            let password =
                ["get", "secret", "argocd-initial-admin-secret", "-o=go-template={{.data.password | base64decode}}"];
            TcpStream::connect(&self.address).is_ok() && {
                let password = self.lab.kubectl(&password).output().stdout;
                let login =
                    ["login", &self.address, "--insecure", "--username=admin", &format!("--password={password}")];
                self.cli(&login).output().status.success()
            }
        });
    }

    /// `argocd`, as the administrator.
    pub fn cli(&self, arguments: &[&str]) -> Run {
        self.lab.command("argocd").env("ARGOCD_CONFIG_DIR", &self.login).args(arguments)
    }

    /// What the UI would get from this path, for someone who may only get Applications.
    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        let token = std::fs::read_to_string(&self.token_file).expect("read the token");
        let (server, token) = (format!("--server=https://{}", self.address), format!("--token={}", token.trim()));
        serde_json::from_str(&self.lab.kubectl(&["get", "--raw", path, &server, &token]).ok()).expect("JSON")
    }

    /// Writes a new token to `token_file`.
    pub fn rotate_token(&self) {
        let token = self.cli(&["account", "generate-token", "--account=wavegate"]).ok();
        std::fs::write(&self.token_file, token).expect("write the token");
    }

    /// Starts a controller that is linked to it, in place of the one that runs.
    pub fn link(&self) -> Arc<Controller> {
        self.lab.link_controller(&format!("https://{}", self.address), &self.token_file)
    }

    /// How often it has been asked for manifests.
    pub fn renderings(&self) -> usize {
        self.process.log().lines().filter(|line| line.contains("GetManifests") && line.contains("finished")).count()
    }
}
