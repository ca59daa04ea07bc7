//! `gate-check`.

use std::collections::HashMap;

use super::{Report, Rule, Severity};
use crate::api::{JobCheck, is_set, keys};
use crate::manifests::{Object, Repository};
use crate::model::Expression;

/// By name, each with the namespace that it goes to, where that is known.
type CronJobs<'a> = HashMap<&'a str, Vec<(Option<&'a str>, &'a Object)>>;

fn cron_jobs(repository: &Repository) -> CronJobs<'_> {
    let mut all = CronJobs::new();
    for object in repository.manifests.objects.iter().filter(|it| it.is("batch", "CronJob") && !it.is_patch) {
        let namespace = object.given_namespace.as_deref().or(object.namespace());
        all.entry(object.name()).or_default().push((namespace, object));
    }
    all
}

pub fn check(repository: &Repository, report: &mut Report) {
    // A chart of workloads leaves the picture of Applications complete, and may still bring a CronJob.
    let (cron_jobs, is_complete) = (cron_jobs(repository), repository.manifests.gaps.is_empty());
    for gate in &repository.gates {
        let Some(object) = gate.object.map(|object| repository.object(object)) else { continue };
        for (wave, written) in gate.spec.waves.iter().zip(object.node["spec"]["waves"].items()) {
            for (required, node) in wave.requires.iter().zip(written["requires"].items()) {
                if let Some(Err(why)) = required.expression.as_deref().map(Expression::compile) {
                    let (place, message) = (object.place_of(&node["expression"]), format!("wave {}: {why}", wave.name));
                    report.add((Rule::GateCheck, Severity::Error), object, place, message, "correct it".to_owned());
                }
            }
            for (check, node) in wave.checks.iter().zip(written["checks"].items()) {
                let fault =
                    check.job.as_ref().and_then(|job| fault_of(job, &gate.key.namespace, &cron_jobs, is_complete));
                if let Some((severity, fault, fix)) = fault {
                    let message = format!("check {} of wave {}: {fault}", check.name, wave.name);
                    report.add((Rule::GateCheck, severity), object, object.place_of(node), message, fix);
                }
            }
        }
    }
}

/// Of several CronJobs that may be meant, the soundest counts.
fn fault_of(job: &JobCheck, home: &str, all: &CronJobs<'_>, is_complete: bool) -> Option<(Severity, String, String)> {
    let (name, namespace) = (&job.cron_job, job.namespace.as_deref().unwrap_or(home));
    let needed = if namespace == home { &[keys::CHECK][..] } else { &[keys::CHECK, keys::VISIBLE] };
    let lacking = |cron_job: &Object| needed.iter().find(|label| !is_set(cron_job.labels()[**label].as_str()));
    let named = all.get(name.as_str()).into_iter().flatten().filter(|(its, _)| its.is_none_or(|its| its == namespace));
    let Some((_, cron_job)) = named.min_by_key(|(_, cron_job)| lacking(cron_job).is_some()) else {
        let (fault, fix) = (format!("no CronJob {namespace}/{name} is in the input"), "add it, or correct the name");
        return is_complete.then(|| (Severity::Warning, fault, fix.to_owned()));
    };
    match lacking(cron_job) {
        Some(label) => Some((
            Severity::Error,
            format!("CronJob {name} does not consent"),
            format!("give it the label {label}: \"true\""),
        )),
        None if cron_job.node["spec"]["suspend"].is_true() => None,
        None => {
            Some((Severity::Note, format!("CronJob {name} also runs on its schedule"), "set suspend: true".to_owned()))
        }
    }
}
