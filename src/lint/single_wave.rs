//! `single-wave`. Within a wave Argo CD applies namespaces, config and CRDs first, so needing those is no finding.

use std::collections::HashMap;

use super::crds::Providers;
use super::{Report, Rule, Severity, knowledge, references};
use crate::manifests::{Application, Bundle, Object, Phase, Repository, SYNC_WAVE, Step};

const NOTE: (Rule, Severity) = (Rule::SingleWave, Severity::Note);

pub fn check<'a>(repository: &'a Repository, providers: &Providers<'a>, report: &mut Report) {
    let is_flat = |bundle: &&Bundle| {
        !bundle.is_inexact
            && repository.synced(bundle).all(|object| object.step == Step { phase: Phase::Sync, wave: 0 })
    };
    for bundle in repository.bundles.iter().filter(is_flat) {
        if let Some((object, needed)) = dependency(repository, bundle) {
            let message = format!("{object} depends on {needed}, but everything here is in wave 0 and starts at once");
            report.add(NOTE, object, object.place(), message, format!("give {object} {SYNC_WAVE}: \"1\""));
        }
    }
    for family in repository.families() {
        let is_flat = |child: &&Application| {
            repository.object(child.object).step.wave == 0 && !repository.is_gated(child) && repository.is_exact(child)
        };
        if let Some((user, provider)) =
            family.iter().all(is_flat).then(|| operator_and_user(repository, providers, &family)).flatten()
        {
            let object = repository.object(provider.object);
            let message =
                format!("Application {} may depend on {object}, but all its siblings are in wave 0", user.key.name);
            report.add(NOTE, object, object.place(), message, format!("give {object} {SYNC_WAVE}: \"-1\""));
        }
    }
}

/// An object of the bundle, and another that it needs to be running.
fn dependency<'a>(repository: &'a Repository, bundle: &'a Bundle) -> Option<(&'a Object, &'a Object)> {
    let objects = || repository.synced(bundle);
    let workloads = || objects().filter(|object| knowledge::is_long_lived(object));
    let services: HashMap<_, _> = (objects().filter(|object| object.is("", "Service")))
        .map(|service| ((service.namespace(), service.name()), service))
        .collect();
    let selects = |service: &Object, workload: &Object| {
        let labels = &workload.node["spec"]["template"]["metadata"]["labels"];
        service.node["spec"]["selector"].entries().all(|(key, value)| labels[key].text() == value.text())
    };
    workloads().find_map(|workload| {
        let mut called = references::hosts(workload).filter_map(|host| services.get(&(workload.namespace(), host)));
        Some((workload, *called.find(|service| !selects(service, workload))?))
    })
}

/// Where the user's manifests are in the input, `crd-order` tells whether it needs the operator.
fn operator_and_user<'a>(
    repository: &Repository,
    providers: &Providers,
    family: &[&'a Application],
) -> Option<(&'a Application, &'a Application)> {
    let operator = family.iter().find(|child| providers.is_known_operator(child))?;
    let is_unseen = |child: &&&Application| repository.is_unseen(child) && child.cluster == operator.cluster;
    Some((*family.iter().filter(is_unseen).find(|child| !providers.is_known_operator(child))?, *operator))
}
