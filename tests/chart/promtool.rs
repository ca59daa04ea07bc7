//! Prometheus's own rule tester.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use crate::lab::Run;

const HINT: &str = "these tests need `promtool` on PATH, or apt to fetch it: it comes with Prometheus";

/// Runs `promtool test rules` on these rule groups and test cases, with one sample a minute.
#[track_caller]
pub fn test_rules(rules: &Value, tests: &Value) {
    let folder = tempfile::tempdir().expect("create a temporary folder");
    let suite = json!({"rule_files": ["rules.json"], "evaluation_interval": "1m", "tests": tests});
    fs::write(folder.path().join("rules.json"), rules.to_string()).expect("write the rules");
    fs::write(folder.path().join("tests.json"), suite.to_string()).expect("write the tests");
    let promtool = || Run::new(program()).dir(folder.path());
    promtool().args(&["check", "rules", "rules.json"]).ok();
    promtool().args(&["test", "rules", "tests.json"]).ok();
}

fn runs(program: &str) -> bool {
    Command::new(program).arg("--version").output().is_ok()
}

/// conda-forge's Prometheus lacks promtool, so it comes from the system's packages, unpacked without root.
fn program() -> PathBuf {
    if runs("promtool") {
        return "promtool".into();
    }
    let cache = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let lock = File::create(cache.join("promtool.lock")).expect("create a lock");
    lock.lock().expect("take the lock");
    let program = cache.join("promtool");
    if !program.exists() {
        assert!(runs("apt-get"), "{HINT}");
        let folder = tempfile::tempdir_in(cache).expect("create a temporary folder");
        let script = r#"
            mkdir -p lists/partial cache/archives/partial
            apt() { apt-get --quiet -o "Dir::State::Lists=$PWD/lists" -o "Dir::Cache=$PWD/cache" "$@"; }
            apt update || true
            # Before Debian 13 it was part of the server's package.
            apt download promtool || apt download prometheus
            dpkg-deb --extract ./*.deb .
        "#;
        let fetched = Run::new("sh").args(&["-ec", script]).dir(folder.path()).within(600).output();
        assert!(fetched.status.success(), "{HINT}\n{}", fetched.stderr);
        fs::rename(folder.path().join("usr/bin/promtool"), &program).expect(HINT);
    }
    program
}
