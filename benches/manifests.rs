//! Times `plan`, `lint` and `init` on 10,000 documents, from the start of the process to its end. Also checks that
//! aliases cost no time, and that no file within the limit on size takes 1 GiB.

use std::fs;
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};
use std::time::{Duration, Instant};

const DOCUMENTS: usize = 10_000;
const LIMIT: Duration = Duration::from_secs(2);
const RUNS: usize = 5;
const LARGE_FILE: usize = 62 << 20;
const MEMORY_LIMIT_MIB: usize = 1024;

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

/// The seconds that `plan` takes, and the most memory that it is seen to hold, in MiB.
fn watch(input: &Path) -> (f64, usize) {
    let (start, mut peak) = (Instant::now(), 0);
    let mut command = Command::new(env!("CARGO_BIN_EXE_wavegate"));
    let mut child = command.arg("plan").arg(input).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    while child.try_wait().unwrap().is_none() {
        let status = fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap_or_default();
        let kib =
            status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.trim_end_matches("kB").trim().parse().ok());
        peak = peak.max(kib.unwrap_or(0) / 1024);
        std::thread::sleep(Duration::from_millis(2));
    }
    assert!(child.wait().unwrap().code().is_some_and(|code| code <= 2));
    (start.elapsed().as_secs_f64(), peak)
}

/// Each of 100 files defines the same name, beside aliases that stand for a million values.
fn aliases_are_cheap(root: &Path) -> bool {
    let levels = (1..6).map(|level| format!("  a{level}: &a{level} [{}]\n", format!("*a{}, ", level - 1).repeat(10)));
    let aliases = format!("x:\n  a0: &a0 [{}]\n{}", "x, ".repeat(10), levels.collect::<String>());
    (0..100).for_each(|wave| write(root, &format!("aliases/{wave}.yaml"), &(application("same", wave) + &aliases)));
    let (seconds, _) = watch(&root.join("aliases"));
    println!("plan  {seconds:.2} s  100 files that repeat a name, with aliases");
    seconds < 0.5
}

fn large_files_fit(root: &Path) -> bool {
    let shapes: [(&str, &dyn Fn(usize) -> String); 5] = [
        ("Applications", &|index| application(&format!("app-{index}"), index % 20) + "# ".repeat(130).as_str() + "\n"),
        ("workloads", &workload),
        ("one-letter items", &|_| "- x\n".to_owned()),
        ("small mappings", &|_| "- a: x\n".to_owned()),
        ("one line in flow style", &|index| if index == 0 { "[" } else { "x," }.to_owned()),
    ];
    let peaks = shapes.map(|(what, piece)| {
        let mut text = String::new();
        let mut pieces = (0..).map(piece);
        while text.len() < LARGE_FILE {
            text.extend(pieces.next());
        }
        write(root, "large.yaml", &text);
        let (seconds, peak) = watch(&root.join("large.yaml"));
        println!("plan  {seconds:.2} s  {peak} MiB  62 MiB of {what}");
        peak
    });
    peaks.iter().all(|peak| *peak < MEMORY_LIMIT_MIB)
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
    if is_fast & aliases_are_cheap(root) & large_files_fit(root) { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
