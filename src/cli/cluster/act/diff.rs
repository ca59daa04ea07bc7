//! What an approval changes. The `argocd` command shows it, as only that knows every way in which a person logs in.

use std::io::ErrorKind;
use std::process::Stdio;
use std::time::Duration;

use serde_json::Value;
use tokio::process::Command;

use crate::api::ApprovalTarget;
use crate::cli::cluster::client::Cluster;
use crate::cli::cluster::failure::Result;
use crate::cli::cluster::output::{count, say};
use crate::cli::cluster::snapshot::application_key;
use crate::model::{Digest, clip};

const MOST_APPLICATIONS: usize = 20;
const MOST_LINES: usize = 2000;
const LONGEST_CALL: Duration = Duration::from_secs(30);

enum NoDiff {
    NoLogin,
    Failed(String),
}

pub async fn show_diffs(cluster: &Cluster, targets: &[ApprovalTarget]) -> Result<()> {
    for target in targets.iter().take(MOST_APPLICATIONS).filter(|target| target.revision != ApprovalTarget::DELETED) {
        let name = &target.application;
        let uid = cluster.application(&application_key(name)).await.ok().map(|(app, _)| app.uid);
        match diff(target, uid).await {
            Err(NoDiff::NoLogin) => return Ok(()),
            // Each of the others would most likely fail alike, and as slowly.
            Err(NoDiff::Failed(why)) => return say(format!("No diff is shown from {name} on: {why}")),
            Ok(diff) if diff.trim().is_empty() => say(format!("{name} differs in nothing that Argo CD shows."))?,
            Ok(diff) => {
                say(format!("{name}, from what runs (<) to what is approved (>), without hooks and Secrets:"))?;
                let mut lines = diff.trim_start().lines();
                lines.by_ref().take(MOST_LINES).try_for_each(say)?;
                say_rest(lines.count(), "more line")?;
            }
        }
    }
    say_rest(targets.len().saturating_sub(MOST_APPLICATIONS), "more Application")
}

fn say_rest(rest: usize, noun: &str) -> Result<()> {
    if rest == 0 { Ok(()) } else { say(format!("and {}, which `argocd app diff` shows", count(rest, noun))) }
}

async fn diff(target: &ApprovalTarget, uid: Option<Digest>) -> std::result::Result<String, NoDiff> {
    let theirs = argocd("get", &["--output=json".to_owned()], &target.application).await?;
    let theirs: Value = serde_json::from_str(&theirs).unwrap_or_default();
    if uid.is_none() || theirs["metadata"]["uid"].as_str().map(|uid| Digest::of([uid])) != uid {
        return Err(NoDiff::Failed("argocd is logged in to another Argo CD than this cluster's".to_owned()));
    }
    let mut options = vec!["--exit-code=false".to_owned()];
    if theirs["spec"]["sources"].as_array().is_some_and(|sources| !sources.is_empty()) {
        for (revision, position) in target.revision.split(',').zip(1_u32..) {
            options.extend([format!("--revisions={revision}"), format!("--source-positions={position}")]);
        }
    } else {
        options.push(format!("--revision={}", target.revision));
    }
    argocd("diff", &options, &target.application).await
}

async fn argocd(verb: &str, options: &[String], application: &str) -> std::result::Result<String, NoDiff> {
    let mut command = Command::new("argocd");
    command.args(["app", verb]).args(options).args(["--", application]).stdin(Stdio::null()).kill_on_drop(true);
    let output = match tokio::time::timeout(LONGEST_CALL, command.output()).await {
        Ok(Ok(output)) => output,
        Ok(Err(error)) if error.kind() == ErrorKind::NotFound => return Err(NoDiff::NoLogin),
        Ok(Err(error)) => return Err(NoDiff::Failed(format!("argocd cannot be run: {error}"))),
        Err(_) => return Err(NoDiff::Failed(format!("argocd did not answer within {LONGEST_CALL:?}"))),
    };
    match String::from_utf8_lossy(&output.stderr) {
        _ if output.status.success() => Ok(String::from_utf8_lossy(&output.stdout).into_owned()),
        said if said.contains("server address unspecified") => Err(NoDiff::NoLogin),
        said => Err(NoDiff::Failed(format!("argocd says: {}", clip(said.trim(), 300)))),
    }
}
