//! Revisions have no order of their own, and Argo CD never sees a commit that another overtook at once. Only Git can
//! tell that from one that was not pushed, and a pipeline usually runs in a checkout.

use std::process::{Command, Stdio};

fn git(arguments: &[&str]) -> bool {
    let mut command = Command::new("git");
    command.args(arguments).env("GIT_TERMINAL_PROMPT", "0");
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    command.status().is_ok_and(|status| status.success())
}

fn is_known(commit: &str) -> bool {
    git(&["cat-file", "-e", &format!("{commit}^{{commit}}")])
}

/// One of `candidates` that has `wanted` in its history. All are hexadecimal, so none can pass for an option.
pub fn descendant(wanted: &str, candidates: Vec<String>) -> Option<String> {
    if !is_known(wanted) {
        return None;
    }
    // This adds objects to the checkout, and moves no ref.
    let fetch = |commit: &str| {
        git(&["fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head", "origin", commit])
    };
    let contains = |commit: &str| git(&["merge-base", "--is-ancestor", wanted, commit]);
    candidates.into_iter().find(|commit| (is_known(commit) || fetch(commit)) && contains(commit))
}
