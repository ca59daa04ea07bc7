//! The lab: a real Kubernetes control plane and a real Argo CD on loopback, with WaveGate's chart and controller.
//! Only the kubelet is a stand-in.
//!
//! ```no_run
//! use wavegate_lab as lab;
//!
//! let lab = lab::shared();
//! let scene = lab.scene(3, 2).installed();      // 3 waves of 2, rolled out at version 1
//! scene.commit(2);
//! scene.notify_top();                           // Git is never polled: the test says who hears of a commit
//! scene.wait(2);
//! scene.judge.assert_in_order();
//! ```
//!
//! Every call blocks, and panics when it fails. A wait that runs out shows the test's gates, its Applications and the
//! controller's log. The logs of a failed run are kept. Objects are `serde_json::Value`s, read through [`Json`].
//!
//! | to | use | in |
//! |---|---|---|
//! | get a lab | [`shared`] (four tests at once), [`exclusive`] (may stop things and change the chart), [`Lab::launch`] (your own, without some parts) | `sharing.rs` |
//! | name things | `lab.name("db")` is `t7-db`; `lab.namespace("db")` also creates it. Gates and Applications so named, and all that `apply` made, go when the test ends | |
//! | set the usual scene | `lab.scene(waves, width)` or `named_scene`; change `scene.gate`, `.members[i].application`, `.owner`; then `install`, `commit`, `commit_broken`, `commit_only`, `notify_all`, `notify_top`, `wait`, `wait_blocked`, `assert_held` | `scene.rs` |
//! | set a scene with dependencies | `lab.graph_scene("gate", &[("db", &[]), ("api", &["db"])])`; `scene.depends(..)` changes an edge | `scene.rs` |
//! | judge order | `scene.judge` or `lab.judge(..)`: `depends` (an edge that only the judge knows), `assert_in_order`, `changed_to`, `is_ready`, `steps` (with times) | `judge.rs` |
//! | address objects | `app(name)`, `GATE.at(namespace, name)`, `JOB.within(namespace)`, `Kind("v1", "Secret").all()` | `objects.rs` |
//! | build objects | [`application`], [`member_of`], [`gate`], [`deployment`], [`job`], [`project`], [`schemaless_crd`], `KIND.object(..)` | `objects.rs` |
//! | call the API | `get`, `find`, `list`, `apply`, `patch`, `annotate`, `delete`, `events`, `record`; `lab.api().call(..)` for the error, `lab.api().watch(..)` | `api.rs` |
//! | wait | `wait`, `wait_within`, `wait_some`, `wait_object`, `wait_condition`, `wait_event`, `stays`, `fail` | `wait.rs` |
//! | steer pods | `lab.pods(namespace, Pods::Held)`, `Unready`, `Normal`; an image `broken:v2` never turns ready, and fails a Job | `kubelet.rs` |
//! | serve sources | `lab.repo()`: `write`, `remove`, `commit`, `branch`, `source`, `set_reachable`; `lab.chart_repo()`: `publish`, `source` | `repos.rs` |
//! | have a second cluster | `lab.remote_cluster(namespaces)`: `server`, `set_reachable` | `remote.rs` |
//! | talk to Argo CD | `notify`, `refresh` (and wait for the answer), `configure_argocd` | `webhook.rs`, `cluster.rs` |
//! | have Argo CD's API | `lab.argocd_server()`: `link`, `cli`, `rotate_token`, `renderings` | `argocd_server.rs` |
//! | have a Prometheus | `lab.prometheus(exporter)`: `url`, `queried_at` | `prometheus.rs` |
//! | run programs | `lab.kubectl(&[..])`, `helm`, `wavegate`, `command`; then `.stdin(..)`, `.kubeconfig(..)`; then `.ok()`, `.fails()`, `.output()` or `.spawn(lab.log("name"))` | `process.rs` |
//! | use the dashboard | `lab.dashboard(lab.wavegate(&["dashboard"]))`: `url`, `at`, `request`; `lab.browser()`: `open`, `wait_text`, `click`, `press`, `script`, `screenshot` | `dashboard.rs`, `browser.rs` |
//! | have fewer rights | `lab.user(name, namespace, rules)`, `lab.service_account(..)` give kubeconfigs | `cluster.rs` |
//! | handle controllers | `lab.controller()`, `start_controller(identity)`, `spawn_controller(lab.controller_command(..))`; on each `kill`, `terminate`, `freeze`, `thaw`, `log_lines`, `get("/metrics")`, `pid` | `wavegate.rs` |
//! | see what the controller asked of the API server | `lab.controller_requests()`, from the audit log | `wavegate.rs` |
//! | change the chart | `install_chart(&values)`, `wait_for_admission`, `fence_refusal` | `wavegate.rs` |
//! | break the cluster | `stop`, `start`, `restart`, `pid`, `port` of a [`Component`] | `components.rs` |
//! | use a tool with no lab | `Run::new(tool("actionlint", "1.7.7").join("actionlint"))`, `Run::new(helm())`, `checkout("charts")` | `tools.rs` |
//!
//! `WAVEGATE_LAB_ARGOCD` and `WAVEGATE_LAB_KUBERNETES` choose other versions. `WAVEGATE_LAB_ARGOCD_CRDS` names a
//! folder with Argo CD's own CRDs, to use in place of three schemaless ones. One lab runs on a machine at a time.

mod api;
mod argocd_server;
mod browser;
mod chromium;
mod cluster;
mod components;
mod dashboard;
mod judge;
mod kubelet;
mod objects;
mod process;
mod prometheus;
mod remote;
mod repos;
mod sandbox;
mod scene;
mod sharing;
mod tools;
mod wait;
mod wavegate;
mod webhook;

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use parking_lot::Mutex;
use serde_json::json;

pub use self::api::{Api, ApiError, Change, Recording, Watching};
pub use self::argocd_server::ArgoCdServer;
pub use self::browser::{Browser, ENTER, ESCAPE, TAB};
pub use self::cluster::project;
pub use self::components::Component;
pub use self::dashboard::{Answer, Dashboard};
pub use self::judge::{Judge, Step, What};
pub use self::kubelet::Pods;
pub use self::objects::*;
pub use self::process::{Output, Process, Run};
pub use self::prometheus::Prometheus;
pub use self::remote::RemoteCluster;
pub use self::repos::{ChartRepo, Repo};
pub use self::sandbox::{Sandbox, free_port};
pub use self::scene::{DEPENDS_ON, Member, Owner, Scene};
pub use self::sharing::{exclusive, shared};
pub use self::tools::{argocd_version, helm, kubernetes_version, tool};
pub use self::wait::{PATIENCE, poll};
pub use self::wavegate::{Controller, PROGRAM_NAMES, Request, SYSTEM, checkout, http_get};
pub use self::webhook::REFRESH;

/// What a lab starts with. The default is everything.
#[derive(Default)]
pub struct Options {
    pub without: Vec<Component>,
    /// Leaves out the chart, and with it the controller.
    pub without_chart: bool,
    pub without_controller: bool,
}

/// What all the tests of one lab share. The sandbox comes last, so that it is dropped last.
struct World {
    options: Options,
    ports: [u16; Component::ALL.len()],
    token: String,
    serial: AtomicU32,
    spoiled: AtomicBool,
    kubelet: OnceLock<kubelet::Kubelet>,
    controllers: Mutex<Vec<Arc<Controller>>>,
    components: Mutex<BTreeMap<Component, Process>>,
    api: Api,
    sandbox: Sandbox,
}

/// One user's view of a lab.
pub struct Lab {
    world: Arc<World>,
    prefix: String,
    created: Mutex<BTreeSet<String>>,
    notified: Mutex<BTreeMap<String, Instant>>,
    turn: Option<sharing::Turn>,
}

impl Lab {
    /// Starts a lab of your own, whose names have no prefix. Dropping it stops it.
    pub fn launch(options: Options) -> Self {
        let (servers, kubectl, helm) = (tools::search_path(), tools::kubectl(), helm());
        let sandbox = Sandbox::new(servers, Some(sandbox::machine_lock()));
        sandbox.link("kubectl", &kubectl);
        sandbox.link("helm", &helm);
        wavegate::prepare(&sandbox);
        say(&format!("starting Kubernetes {} and Argo CD {}", kubernetes_version(), argocd_version()));
        let began = Instant::now();
        let ports = Component::ALL.map(|_| free_port());
        let token = cluster::write_credentials(&sandbox, ports[Component::ApiServer as usize]);
        let world = World {
            options,
            ports,
            token,
            serial: AtomicU32::new(1),
            spoiled: AtomicBool::new(false),
            kubelet: OnceLock::new(),
            controllers: Mutex::default(),
            components: Mutex::default(),
            api: Api::connect(&sandbox.root.join("kubeconfig")),
            sandbox,
        };
        let lab = Self::view(Arc::new(world), String::new());
        lab.start_control_plane();
        lab.install_defaults();
        lab.start_the_rest();
        say(&format!("ready in {:.1?}", began.elapsed()));
        lab
    }

    fn view(world: Arc<World>, prefix: String) -> Self {
        Self { world, prefix, created: Mutex::default(), notified: Mutex::default(), turn: None }
    }

    fn start_control_plane(&self) {
        self.start(Component::Etcd);
        self.start(Component::ApiServer);
        self.world.kubelet.get_or_init(|| kubelet::Kubelet::start(self.api()));
    }

    /// Installs Argo CD's CRDs and settings and the chart, or puts them back.
    fn install_defaults(&self) {
        self.install_argocd_crds();
        self.install_argocd_settings();
        if !self.world.options.without_chart {
            self.install_chart(&json!({}));
            self.wait("the fence to refuse an automated sync", || self.fence_refusal().is_some());
        }
    }

    /// Starts whatever should run and does not.
    fn start_the_rest(&self) {
        let Options { without, without_chart, without_controller } = &self.world.options;
        self.start_together(&Component::ALL.into_iter().filter(|part| !without.contains(part)).collect::<Vec<_>>());
        if !without_chart && !without_controller {
            self.start_controller("main");
        }
    }

    /// A name that no other test uses.
    pub fn name(&self, name: &str) -> String {
        format!("{}{name}", self.prefix)
    }

    /// A name that no other call returns.
    pub fn unique(&self, name: &str) -> String {
        format!("{}{name}-{}", self.prefix, self.world.serial.fetch_add(1, Ordering::Relaxed))
    }

    /// The lab's temporary directory, where its commands run. Its `bin` has `kubectl`, `helm` and `wavegate`.
    pub fn dir(&self) -> &Path {
        &self.world.sandbox.root
    }

    /// Where to keep a log of this name.
    pub fn log(&self, name: &str) -> PathBuf {
        self.world.sandbox.logs.join(format!("{name}.log"))
    }

    /// A program of the lab or on `PATH`, with the administrator's kubeconfig. It cannot outlive the lab.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Run {
        self.world.sandbox.command(program)
    }

    /// Puts Kustomize on the `PATH` of Argo CD and of `command`.
    pub fn add_kustomize(&self) {
        self.world.sandbox.link("kustomize", &tool("kustomize", "5.8.1").join("kustomize"));
    }

    pub fn kubectl(&self, arguments: &[&str]) -> Run {
        self.command("kubectl").args(arguments)
    }

    pub fn helm(&self, arguments: &[&str]) -> Run {
        self.command("helm").args(arguments)
    }
}

/// Reports progress, past the test harness's capture of `eprintln!`.
fn say(message: &str) {
    let _ = writeln!(io::stderr(), "lab: {message}");
}
