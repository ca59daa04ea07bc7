//! The workflows, the Krew manifest and the versions of a release.

use std::fs;

use serde_json::{Value, json};

use crate::lab::{Json, Run, checkout, tool};
use crate::render::read;

fn yaml(text: &str) -> Value {
    serde_saphyr::from_str(text).expect("YAML")
}

#[test]
fn actionlint_and_shellcheck_pass_the_workflows() {
    let shellcheck = tool("shellcheck", "0.11.0").join("shellcheck");
    Run::new(&shellcheck).arg(checkout(".github/krew-manifest.sh")).ok();
    Run::new(tool("actionlint", "1.7.12").join("actionlint"))
        .arg("-shellcheck")
        .arg(shellcheck)
        .args(&[".github/workflows/ci.yaml", ".github/workflows/release.yaml"])
        .dir(&checkout(""))
        .ok();
}

#[test]
fn the_chart_the_image_and_the_workflows_follow_the_crates_versions() {
    let chart = yaml(&read("charts/wavegate/Chart.yaml"));
    assert_eq!([chart.text("/version"), chart.text("/appVersion")], [env!("CARGO_PKG_VERSION"); 2]);

    let rust = env!("CARGO_PKG_RUST_VERSION");
    assert!(read("Dockerfile").contains(&format!("FROM rust:{rust}-")));
    for workflow in ["ci", "release"] {
        assert_eq!(yaml(&read(&format!(".github/workflows/{workflow}.yaml")))["env"]["RUSTUP_TOOLCHAIN"], rust);
    }
}

#[test]
fn the_krew_manifest_lists_each_archive_that_a_release_builds() {
    let dist = tempfile::tempdir().unwrap();
    let script =
        || Run::new(checkout(".github/krew-manifest.sh")).args(&["https://example.com/r", "v1.2.3"]).arg(dist.path());
    assert!(script().fails().contains("no match"), "a release with no archives gets no manifest");

    let workflow = yaml(&read(".github/workflows/release.yaml"));
    let builds = workflow.items("/jobs/plugin/strategy/matrix/include");
    for build in builds {
        fs::write(dist.path().join(format!("wavegate-{}.tar.gz", build.text("/platform"))), "abc").unwrap();
    }
    let manifest = yaml(&script().ok());
    assert_eq!((manifest.name(), manifest.text("/spec/version")), ("wavegate", "v1.2.3"));
    let platforms = manifest.items("/spec/platforms");
    assert_eq!(platforms.len(), builds.len());
    let expected = json!({
        "selector": {"matchLabels": {"os": "linux", "arch": "arm64"}},
        "uri": "https://example.com/r/releases/download/v1.2.3/wavegate-linux-arm64.tar.gz",
        "sha256": "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad",
        "bin": "wavegate",
    });
    assert!(platforms.contains(&expected), "{manifest:#}");
}
