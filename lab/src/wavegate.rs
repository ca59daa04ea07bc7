//! WaveGate in the lab: its chart, its controllers and its command line.

use std::io::{self, Write};
use std::net::TcpStream;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use std::{env, fs};

use serde_json::{Value, json};

use super::api::ApiError;
use super::{
    APPLICATION, CONFIG_MAP, GATE, Json, LEASE, Lab, POLICY, POLICY_BINDING, Process, Run, Sandbox, application,
    member_of,
};

/// The namespace of the release, its ServiceAccount and its Lease.
pub const SYSTEM: &str = "wavegate-system";

/// A path in the checkout.
pub fn checkout(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("the lab lies in the checkout").join(path)
}

/// The names that the lab runs the binary under. Cargo builds no binary for an example, so an example that uses
/// the lab is linked in its place, and must answer to these with `wavegate::main()`.
pub const PROGRAM_NAMES: [&str; 2] = ["wavegate", "kubectl-wavegate"];

/// The binary that was built with the program that uses the lab.
fn binary() -> PathBuf {
    if let Some(named_by_cargo) = env::var_os("CARGO_BIN_EXE_wavegate") {
        return named_by_cargo.into();
    }
    let this_program = env::current_exe().expect("find this program");
    match this_program.parent() {
        // A test or a benchmark that was started without Cargo.
        Some(folder) if folder.ends_with("deps") => folder.with_file_name("wavegate"),
        _ => this_program,
    }
}

/// Puts the binary on the sandbox's `PATH`, and has the API server record what the controller asks of it.
pub(super) fn prepare(sandbox: &Sandbox) {
    let binary = binary();
    PROGRAM_NAMES.iter().for_each(|name| sandbox.link(name, &binary));
    let policy = json!({
        "apiVersion": "audit.k8s.io/v1",
        "kind": "Policy",
        "omitStages": ["RequestReceived"],
        "rules": [{"level": "Metadata", "users": [format!("system:serviceaccount:{SYSTEM}:wavegate")]}],
    });
    sandbox.write("audit-policy.json", &policy.to_string());
}

/// A request by the chart's ServiceAccount, as the API server recorded it.
#[derive(Clone, Debug, PartialEq)]
pub struct Request {
    pub verb: String,
    /// The plural, such as `applications`.
    pub resource: String,
    pub namespace: String,
    pub name: String,
    pub code: u64,
}

impl Request {
    pub fn is_write(&self) -> bool {
        !["get", "list", "watch"].contains(&self.verb.as_str())
    }
}

/// A running `wavegate run`. It derefs to its [`Process`].
pub struct Controller {
    process: Process,
    pub address: String,
}

impl Deref for Controller {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.process
    }
}

fn json_lines(log: &str) -> Vec<Value> {
    log.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
}

impl Controller {
    pub fn log_lines(&self) -> Vec<Value> {
        json_lines(&self.log())
    }

    /// The status and body of a GET.
    #[track_caller]
    pub fn get(&self, path: &str) -> (u16, String) {
        http_get(&self.address, path).expect("GET from the controller")
    }
}

/// The status and body of a GET from a server of the lab.
pub fn http_get(address: &str, path: &str) -> io::Result<(u16, String)> {
    let mut stream = TcpStream::connect(address)?;
    stream.set_read_timeout(Some(Duration::from_secs(30)))?;
    stream.write_all(format!("GET {path} HTTP/1.0\r\nHost: {address}\r\n\r\n").as_bytes())?;
    let answer = io::read_to_string(stream)?;
    let parsed = answer
        .split_once("\r\n\r\n")
        .and_then(|(head, body)| Some((head.split(' ').nth(1)?.parse().ok()?, body.into())));
    parsed.ok_or_else(|| io::Error::other(format!("not an HTTP answer: {answer:?}")))
}

impl Lab {
    /// The `wavegate` binary, as the administrator.
    pub fn wavegate(&self, arguments: &[&str]) -> Run {
        self.command("wavegate").args(arguments)
    }

    /// Installs or upgrades the release with these values over the chart's, and waits until its policies apply.
    pub fn install_chart(&self, values: &Value) {
        self.install_chart_from(&checkout("charts/wavegate"), values);
    }

    /// As `install_chart`, with another version of the chart.
    pub fn install_chart_from(&self, chart: &Path, values: &Value) {
        self.require_alone();
        self.helm(&["upgrade", "--install", "wavegate", "--namespace", SYSTEM, "--create-namespace"])
            .args(&["--reset-values", "--force-conflicts", "--history-max=2", "--values=-"])
            .arg(chart)
            .stdin(values)
            .ok();
        self.wait("the CRD of WaveGate", || self.find(&GATE.all()).is_some());
        self.wait_for_admission();
    }

    /// Waits until the API server has loaded the admission policies as they are now.
    pub fn wait_for_admission(&self) {
        // It loads all policies together, so once a newer one of ours refuses, the older ones are in force.
        let mark = self.unique("mark") + ".";
        let rule = json!({
            "apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"],
            "resources": ["configmaps"], "resourceNames": ["lab-mark"],
        });
        let policy = json!({"matchConstraints": {"resourceRules": [rule]}, "validations": [{"expression": "false", "message": mark}]});
        let binding = json!({"policyName": "lab-mark", "validationActions": ["Deny"]});
        self.install(&POLICY_BINDING.object("", "lab-mark", json!({"spec": binding})));
        self.install(&POLICY.object("", "lab-mark", json!({"spec": policy})));
        let probe = CONFIG_MAP.object("argocd", "lab-mark", json!({}));
        self.wait("the admission policies to load", || {
            let answer = self.api().call("POST", &(CONFIG_MAP.within("argocd") + "?dryRun=All"), &probe);
            answer.is_err_and(|error| error.message.contains(&mark))
        });
    }

    /// What the fence says to a dry run of an automated sync of a member, if it refuses.
    pub fn fence_refusal(&self) -> Option<ApiError> {
        let source = json!({"repoURL": "git://127.0.0.1/none", "path": "."});
        let mut probe = member_of("probe", application("lab-probe", source, "default"));
        probe["operation"] = json!({"initiatedBy": {"automated": true}, "sync": {}});
        let answer = self.api().call("POST", &(APPLICATION.within("argocd") + "?dryRun=All"), &probe);
        answer.err().filter(|error| error.code == 403)
    }

    /// The controller that was started last.
    #[track_caller]
    pub fn controller(&self) -> Arc<Controller> {
        self.world.controllers.lock().last().cloned().expect("a controller has been started")
    }

    /// `wavegate run` as the chart's ServiceAccount, not yet started. The lab's first controller is called `main`;
    /// a successor of the same name has the Lease at once.
    pub fn controller_command(&self, identity: &str) -> Run {
        self.wavegate(&["run", "--http-addr=127.0.0.1:0", "--log-format=json", "--identity", identity])
            .kubeconfig(&self.service_account(SYSTEM, "wavegate"))
    }

    /// Starts one more controller, and waits until it is ready.
    pub fn start_controller(&self, identity: &str) -> Arc<Controller> {
        self.start_controller_with(identity, &[])
    }

    /// As `start_controller`, with more flags.
    pub fn start_controller_with(&self, identity: &str, flags: &[&str]) -> Arc<Controller> {
        let controller = self.spawn_controller(self.controller_command(identity).args(flags));
        self.wait("the controller to be ready", || {
            assert!(controller.ended().is_none(), "the controller ended:\n{}", controller.log());
            http_get(&controller.address, "/readyz").is_ok_and(|(status, _)| status == 200)
        });
        controller
    }

    /// Starts a changed `controller_command`, and waits only until it listens.
    pub fn spawn_controller(&self, command: Run) -> Arc<Controller> {
        self.require_alone();
        let process = command.spawn(self.log(&self.unique("wavegate")));
        let address = self.wait_some("the controller to listen", || {
            let ended = process.ended();
            let listening = json_lines(&process.log()).into_iter().find(|line| line["message"] == "listening");
            assert!(listening.is_some() || ended.is_none(), "the controller ended:\n{}", process.log());
            listening.map(|line| line.text("/addr").to_owned())
        });
        let controller = Arc::new(Controller { process, address });
        self.world.controllers.lock().push(Arc::clone(&controller));
        controller
    }

    /// Every request of every controller since the lab started, other tests' too. Unlike a watch, this shows the
    /// writes that changed nothing.
    pub fn controller_requests(&self) -> Vec<Request> {
        let request = |entry: &Value| Request {
            verb: entry.text("/verb").into(),
            resource: entry.text("/objectRef/resource").into(),
            namespace: entry.text("/objectRef/namespace").into(),
            name: entry.text("/objectRef/name").into(),
            code: entry["responseStatus"]["code"].as_u64().unwrap_or_default(),
        };
        json_lines(&fs::read_to_string(self.log("audit")).expect("read the audit log")).iter().map(request).collect()
    }

    /// Kills every controller and deletes their Lease.
    pub fn stop_controllers(&self) {
        self.require_alone();
        self.world.controllers.lock().drain(..).for_each(|controller| controller.kill());
        let _ = self.api().call("DELETE", &LEASE.at(SYSTEM, "wavegate"), &Value::Null);
    }
}
