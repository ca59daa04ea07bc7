//! The docs' links lead somewhere, and their manifests are sound.

use std::collections::BTreeSet;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use regex::Regex;
use serde_json::Value;

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn pages() -> Vec<(PathBuf, String)> {
    let docs = fs::read_dir(root().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let docs = docs.filter(|path| path.extension().is_none_or(|extension| extension != "png"));
    let readmes = ["README.md", "benches/README.md"].map(|path| root().join(path));
    docs.chain(readmes).map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

fn captures(pattern: &str, text: &str) -> Vec<String> {
    Regex::new(pattern).unwrap().captures_iter(text).map(|found| found[1].to_owned()).collect()
}

fn prose(page: &str) -> String {
    page.split("```").step_by(2).collect()
}

fn anchors(page: &str) -> BTreeSet<String> {
    let is_kept = |sign: &char| sign.is_alphanumeric() || matches!(sign, '-' | '_');
    let headings = captures(r"(?m)^#+ (.+)$", &prose(page));
    headings.iter().map(|heading| heading.to_lowercase().replace(' ', "-").chars().filter(is_kept).collect()).collect()
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let mut broken = Vec::new();
    for (path, page) in pages() {
        for link in captures(r"\]\(([^)]+)\)", &prose(&page)).iter().filter(|link| !link.starts_with("https://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            if !target.exists() || !anchor.is_empty() && !anchors(&fs::read_to_string(target).unwrap()).contains(anchor)
            {
                broken.push(format!("{}: {link}", path.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn the_readme_lists_every_page() {
    let readme = fs::read_to_string(root().join("README.md")).unwrap();
    for (path, _) in pages().iter().filter(|(path, _)| !path.ends_with("README.md")) {
        let link = format!("(docs/{})", path.file_name().unwrap().display());
        assert!(readme.contains(&link), "{link}");
    }
}

/// `lint` holds a gate against the CRD itself. A page shows a gate without its Applications, so names may match nothing.
#[test]
fn every_manifest_parses_and_every_gate_is_one_that_the_crd_admits() {
    let mut gates = 0;
    for (path, page) in pages() {
        for block in captures(r"(?s)```yaml\n(.*?)```", &page) {
            let documents: Vec<Value> =
                serde_saphyr::from_multiple(&block).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
            if !documents.iter().any(|document| document.get("apiVersion").is_some()) {
                continue;
            }
            gates += documents.iter().filter(|document| document["kind"] == "WaveGate").count();
            let mut lint = Command::new(env!("CARGO_BIN_EXE_wavegate"));
            lint.args(["lint", "-", "--disable", "gate-name", "--disable", "gate-label"]);
            let mut lint = lint.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
            lint.stdin.take().unwrap().write_all(block.as_bytes()).unwrap();
            let output = lint.wait_with_output().unwrap();
            assert!(output.status.success(), "{}: {}", path.display(), String::from_utf8_lossy(&output.stdout));
        }
    }
    assert!(gates >= 3, "{gates}");
}
