//! A real Prometheus, which scrapes one exporter of the test's own.

use std::fs;
use std::path::PathBuf;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{Json, Lab, Process, free_port, tool};

/// It serves TLS under the lab's certificate, `lab.crt`, and stops when this is dropped.
pub struct Prometheus {
    pub url: String,
    query_log: PathBuf,
    _process: Process,
}

impl Lab {
    /// `exporter` gives the metrics of each scrape, of which there are four a second. It may block.
    pub fn prometheus(&self, exporter: impl Fn() -> String + Clone + Send + Sync + 'static) -> Prometheus {
        let scrape = move || async move { tokio::task::spawn_blocking(exporter).await.unwrap_or_default() };
        let target = self.serve(axum::Router::new().route("/metrics", axum::routing::get(scrape)));
        let (name, address) = (self.unique("prometheus"), format!("127.0.0.1:{}", free_port()));
        let query_log = self.dir().join(format!("{name}.queries"));
        let config = json!({
            "global": {"scrape_interval": "250ms", "query_log_file": query_log},
            "scrape_configs": [{"job_name": "test", "static_configs": [{"targets": [target.to_string()]}]}],
        });
        let web = json!({"tls_server_config": {"cert_file": "lab.crt", "key_file": "lab.key"}});
        self.world.sandbox.write(&format!("{name}.json"), &config.to_string());
        self.world.sandbox.write(&format!("{name}-web.json"), &web.to_string());
        let command = self.command(tool("prometheus", "2.34.0").join("prometheus")).args(&[
            &format!("--config.file={name}.json"),
            &format!("--web.config.file={name}-web.json"),
            &format!("--web.listen-address={address}"),
            &format!("--storage.tsdb.path={name}-data"),
        ]);
        let process = command.spawn(self.log(&name));
        self.wait("Prometheus to be ready", || {
            assert!(process.ended().is_none(), "Prometheus ended:\n{}", process.log());
            process.log().contains("ready to receive web requests")
        });
        Prometheus { url: format!("https://{address}"), query_log, _process: process }
    }
}

impl Prometheus {
    /// When it evaluated each query that has this text in it, by its own log.
    pub fn queried_at(&self, text: &str) -> Vec<Timestamp> {
        let log = fs::read_to_string(&self.query_log).expect("read the query log");
        let entries = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        let matching = entries.filter(|entry| entry.text("/params/query").contains(text));
        matching.map(|entry| entry.text("/params/start").parse().expect("a query has a time")).collect()
    }
}
