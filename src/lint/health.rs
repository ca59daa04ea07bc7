//! `health-check`.

use std::collections::{HashMap, HashSet};

use regex::Regex;

use super::crds::{Kind, kind_of};
use super::{Report, Rule, Severity, knowledge};
use crate::manifests::{Object, Repository};

pub fn check(repository: &Repository, report: &mut Report) {
    let configured = configured_checks(repository);
    let required = required_objects(repository);
    let mut is_unchecked = HashMap::new();
    for bundle in &repository.bundles {
        let last = repository.synced(bundle).map(|object| object.step).max();
        let mut owners = bundle.owners.iter().filter_map(|owner| repository.application(*owner));
        let is_awaited = owners.any(|owner| repository.is_awaited(owner));
        let mut reported = HashSet::new();
        for object in repository.synced(bundle).filter(|object| is_awaited || Some(object.step) < last) {
            let (group, kind) = kind_of(object);
            if !knowledge::is_custom(group) || object.is_application() || required.contains(&(kind, object.name())) {
                continue;
            }
            let is_unchecked = *is_unchecked.entry((group, kind)).or_insert_with(|| {
                let covers =
                    |(groups, kinds): &Kind| knowledge::matches(groups, group) && knowledge::matches(kinds, kind);
                knowledge::needs_health_check(group, kind) && !configured.iter().any(covers)
            });
            if is_unchecked && reported.insert((group, kind)) {
                report_unchecked(object, report);
            }
        }
    }
}

fn report_unchecked(object: &Object, report: &mut Report) {
    let (group, kind) = kind_of(object);
    let message = format!("no health check is known for {kind}.{group}, so later waves do not wait for {object}");
    let fix =
        format!("add resource.customizations.health.{group}_{kind} to argocd-cm, or list it under a wave's requires");
    report.add((Rule::HealthCheck, Severity::Warning), object, object.place(), message, fix);
}

/// The text is searched, because `argocd-cm` is as often a Helm value or a patch as a ConfigMap.
fn configured_checks(repository: &Repository) -> HashSet<Kind<'_>> {
    let keys = r#"resource\.customizations\.health\.([a-z0-9.*-]+)_([A-Za-z0-9*]+)|([a-z0-9.*-]+)/([A-Za-z0-9*]+)["']?:\s+health\.lua"#;
    let keys = Regex::new(keys).expect("the pattern is valid");
    let texts = repository.manifests.files.iter().map(|file| &file.text);
    let found = texts.filter(|text| text.contains("resource.customizations")).flat_map(|text| keys.captures_iter(text));
    found.map(|captures| captures.extract().1).map(|[group, kind]| (group, kind)).collect()
}

/// The kinds and names that a gate waits for by condition.
fn required_objects(repository: &Repository) -> HashSet<(&str, &str)> {
    let waves = repository.gates.iter().flat_map(|gate| &gate.spec.waves);
    waves.flat_map(|wave| &wave.requires).map(|required| (&*required.kind, &*required.name)).collect()
}
