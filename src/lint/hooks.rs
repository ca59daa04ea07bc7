//! `job-in-wave`, `hook-delete-policy` and `workload-in-hook`.

use std::collections::BTreeMap;

use super::{Report, Rule, Severity, and_more, knowledge};
use crate::manifests::{HELM_HOOK, HOOK, Node, Object, Phase, Place, Repository, SYNC_WAVE};

const DELETE_POLICY: &str = "argocd.argoproj.io/hook-delete-policy";
const DELETE_POLICIES: [&str; 3] = ["HookSucceeded", "HookFailed", "BeforeHookCreation"];

pub fn check(repository: &Repository, report: &mut Report) {
    // Copies of a Job for several clusters or environments have one cause.
    let mut jobs = BTreeMap::<&str, BTreeMap<Place, &Object>>::new();
    for bundle in &repository.bundles {
        let has_waves = repository.synced(bundle).any(|object| object.step.wave != 0 && !object.is_application());
        for object in repository.objects(bundle) {
            if let Some(hook) = object.hook() {
                check_hook(object, hook, report);
            } else if !bundle.is_inexact
                && is_job_in_wave(object, has_waves)
                && !report.ignores(Rule::JobInWave, object)
            {
                jobs.entry(object.name()).or_default().insert(object.place(), object);
            }
        }
    }
    for copies in jobs.values() {
        copies.values().take(1).for_each(|first| report_job(first, copies.len(), report));
    }
}

fn is_job_in_wave(object: &Object, has_waves: bool) -> bool {
    let is_in_wave = has_waves || object.annotations().get(SYNC_WAVE).is_some();
    let is_recreated = object.sync_option("Replace=true").is_some() && object.sync_option("Force=true").is_some();
    object.is("batch", "Job") && is_in_wave && !is_recreated
}

fn report_job(job: &Object, copies: usize, report: &mut Report) {
    let message = format!(
        "{job}{} is a plain resource of {}: it runs once, and a change to its template fails the sync",
        and_more(copies),
        job.step
    );
    let fix = format!("make it a hook with {HOOK}: Sync, which keeps its wave, or PreSync or PostSync");
    report.add((Rule::JobInWave, Severity::Warning), job, job.wave_place(), message, fix);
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
