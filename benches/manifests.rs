//! Times `plan`, `lint` and `init` on 10,000 documents, from the start of the process to its end.

use std::fs;
use std::path::Path;
use std::process::{Command, ExitCode};
use std::time::{Duration, Instant};

const DOCUMENTS: usize = 10_000;
const LIMIT: Duration = Duration::from_secs(2);
const RUNS: usize = 5;

fn application(name: &str, wave: usize) -> String {
    format!(
        r#"---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: {name}
  namespace: argocd
  annotations:
    argocd.argoproj.io/sync-wave: "{wave}"
spec:
  project: default
  source:
    repoURL: https://git.example.com/shop.git
    targetRevision: main
    path: services/{name}
  destination:
    server: https://kubernetes.default.svc
    namespace: {name}
  syncPolicy:
    automated: {{prune: true, selfHeal: true}}
"#
    )
}

/// A Job has a wave and no hook, so that there are findings to print.
fn workload(index: usize) -> String {
    let (version, kind) = if index == 0 { ("batch/v1", "Job") } else { ("apps/v1", "Deployment") };
    format!(
        r#"---
apiVersion: {version}
kind: {kind}
metadata:
  name: part-{index}
  labels: &labels {{app: part-{index}}}
  annotations:
    argocd.argoproj.io/sync-wave: "{index}"
spec:
  selector:
    matchLabels: *labels
  template:
    metadata:
      labels: *labels
    spec:
      containers:
        - name: main
          image: registry.example.com/part:1.4.0
          env:
            - {{name: DATABASE_URL, value: "postgres://db:5432/shop"}}
          envFrom:
            - configMapRef: {{name: settings}}
          resources:
            requests: {{cpu: 100m, memory: 128Mi}}
"#
    )
}

fn write(root: &Path, name: &str, text: &str) {
    let path = root.join(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

fn time(command: &str, input: &Path) -> Duration {
    let start = Instant::now();
    let output = Command::new(env!("CARGO_BIN_EXE_wavegate")).arg(command).arg(input).output().unwrap();
    let elapsed = start.elapsed();
    let shown = String::from_utf8(output.stdout).unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{}", String::from_utf8_lossy(&output.stderr));
    assert!(shown.contains(if command == "lint" { "Checked 10000 objects" } else { "app-999" }));
    elapsed
}

fn main() -> ExitCode {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path();
    for index in 0..DOCUMENTS / 10 {
        let name = format!("app-{index}");
        write(root, &format!("tree/apps/{name}.yaml"), &application(&name, index % 10));
        (0..9).for_each(|part| write(root, &format!("tree/services/{name}/{part}.yaml"), &workload(part)));
    }
    let stream: String = (0..DOCUMENTS).map(|index| application(&format!("app-{index}"), index % 20)).collect();
    write(root, "stream.yaml", &stream);

    let mut is_fast = true;
    println!("median of {RUNS} runs, limit {LIMIT:?}");
    for (input, what) in [
        ("tree", "1,000 Applications with 9 workloads each, a file each"),
        ("stream.yaml", "10,000 Applications in one file"),
    ] {
        for command in ["plan", "lint", "init"] {
            let mut times = [(); RUNS].map(|()| time(command, &root.join(input)));
            times.sort();
            println!("{command}  {:.2} s  {what}", times[RUNS / 2].as_secs_f64());
            is_fast &= times[RUNS / 2] < LIMIT;
        }
    }
    if is_fast { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
