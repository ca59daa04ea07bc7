//! `job-in-wave`, `hook-delete-policy` and `workload-in-hook`.

use super::{Report, Rule, Severity, knowledge};
use crate::manifests::{HELM_HOOK, HOOK, Node, Object, Phase, Repository, SYNC_WAVE};

const DELETE_POLICY: &str = "argocd.argoproj.io/hook-delete-policy";
const DELETE_POLICIES: [&str; 3] = ["HookSucceeded", "HookFailed", "BeforeHookCreation"];

pub fn check(repository: &Repository, report: &mut Report) {
    for bundle in &repository.bundles {
        let has_waves = repository.synced(bundle).any(|object| object.step.wave != 0 && !object.is_application());
        for object in repository.objects(bundle) {
            match object.hook() {
                Some(hook) => check_hook(object, hook, report),
                None if bundle.is_inexact => {}
                None => check_job(object, has_waves, report),
            }
        }
    }
}

fn check_job(object: &Object, has_waves: bool, report: &mut Report) {
    let is_in_wave = has_waves || object.annotations().get(SYNC_WAVE).is_some();
    let is_recreated = object.sync_option("Replace=true").is_some() && object.sync_option("Force=true").is_some();
    if object.is("batch", "Job") && is_in_wave && !is_recreated {
        let message = format!(
            "{object} is a plain resource of {}: it runs once, and a change to its template fails the sync",
            object.step
        );
        let fix = format!("make it a hook with {HOOK}: Sync, which keeps its wave, or PreSync or PostSync");
        report.add((Rule::JobInWave, Severity::Warning), object, object.wave_place(), message, fix);
    }
}

fn check_hook(object: &Object, hook: &Node, report: &mut Report) {
    let annotations = object.annotations();
    let is_helms = annotations.get(HOOK).is_none() && annotations.get(HELM_HOOK).is_some();
    if hook.text().trim() == "Skip" || (is_helms && object.step.phase == Phase::Never) {
        return;
    }
    let place = object.place_of(hook);
    if knowledge::is_long_lived(object) {
        let message = format!("{object} is a hook: each sync deletes and recreates it, and its health is not watched");
        let fix = format!("remove the hook annotation, and order it with {SYNC_WAVE}");
        report.add((Rule::WorkloadInHook, Severity::Warning), object, place, message, fix);
    }
    let has_policy = annotations[DELETE_POLICY].text().split(',').any(|name| DELETE_POLICIES.contains(&name.trim()))
        || annotations.get("helm.sh/hook-delete-policy").is_some();
    if object.is("batch", "Job") && !has_policy && object.node["spec"]["ttlSecondsAfterFinished"].is_null() {
        let message =
            format!("the hook {object} has no delete policy that Argo CD knows, and stays until the next sync");
        let fix = format!("add {DELETE_POLICY}: BeforeHookCreation,HookSucceeded");
        report.add((Rule::HookDeletePolicy, Severity::Note), object, place, message, fix);
    }
}
