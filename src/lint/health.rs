//! `health-check`.

use std::collections::{BTreeMap, HashMap, HashSet};

use regex::Regex;

use super::crds::{Kind, Providers, kind_of};
use super::{Report, Rule, Severity, and_more, knowledge};
use crate::manifests::{Application, Object, Phase, Repository};

pub fn check<'a>(repository: &'a Repository, providers: &Providers<'a>, report: &mut Report) {
    let configured = configured_checks(repository);
    let (required, last_waves) = (required_objects(repository), last_waves(repository));
    let (mut is_unchecked, mut unchecked) = (HashMap::new(), BTreeMap::<Kind, Vec<usize>>::new());
    for bundle in &repository.bundles {
        let last = repository.synced(bundle).map(|object| object.step).max();
        let mut owners = bundle.owners.iter().filter_map(|owner| repository.application(*owner));
        let is_awaited = owners.any(|owner| repository.is_awaited(owner) && !is_last(repository, &last_waves, owner));
        for (index, object) in bundle.objects.iter().map(|index| (*index, repository.object(*index))) {
            let (group, kind) = kind_of(object);
            let is_before_others = object.step.phase != Phase::Never && (is_awaited || Some(object.step) < last);
            let is_candidate = is_before_others && knowledge::is_custom(group) && !object.is_application();
            if !is_candidate || required.contains(&(kind, object.name())) || report.ignores(Rule::HealthCheck, object) {
                continue;
            }
            let lacks_check = || {
                knowledge::needs_health_check(group, kind)
                    && !providers.lacks_status((group, kind))
                    && !covers(&configured, (group, kind))
            };
            if *is_unchecked.entry((group, kind)).or_insert_with(lacks_check) {
                unchecked.entry((group, kind)).or_default().push(index);
            }
        }
    }
    for mut objects in unchecked.into_values() {
        objects.sort_unstable();
        objects.dedup();
        report_unchecked(repository.object(objects[0]), objects.len(), report);
    }
}

/// By root: the name of the last wave that the annotations give under it.
fn last_waves(repository: &Repository) -> HashMap<Option<usize>, &str> {
    let root = |application: &usize| repository.root(&repository.applications[*application]).map(|root| root.object);
    let waves = repository.implied.waves.iter();
    waves.flat_map(|wave| wave.applications.iter().map(|application| (root(application), &*wave.name))).collect()
}

/// Outside a gate, what follows under another root, or only as the children of its own wave, does not come after it.
fn is_last(repository: &Repository, last_waves: &HashMap<Option<usize>, &str>, application: &Application) -> bool {
    let [position] = application.positions[..] else { return false };
    let (gate, root) = (repository.order(position), repository.root(application).map(|root| root.object));
    let wave = &gate.layout.waves[position.wave];
    let rest = last_waves.get(&root).and_then(|last| last.strip_prefix(&*wave.name));
    gate.object.is_none() && !wave.is_split && rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// Whether the input gives Argo CD a health check for this kind.
pub fn is_configured(repository: &Repository, kind: Kind) -> bool {
    covers(&configured_checks(repository), kind)
}

fn covers(checks: &HashSet<Kind>, (group, kind): Kind) -> bool {
    checks.iter().any(|(groups, kinds)| knowledge::matches(groups, group) && knowledge::matches(kinds, kind))
}

fn report_unchecked(object: &Object, count: usize, report: &mut Report) {
    let ((group, kind), more) = (kind_of(object), and_more(count));
    let message = format!("no health check is known for {kind}.{group}, so later waves do not wait for {object}{more}");
    let fix =
        format!("add resource.customizations.health.{group}_{kind} to argocd-cm, or list it under a wave's requires");
    report.add((Rule::HealthCheck, Severity::Warning), object, object.place(), message, fix);
}

/// The text is searched, because `argocd-cm` is as often a Helm value or a patch as a ConfigMap.
fn configured_checks(repository: &Repository) -> HashSet<Kind<'_>> {
    let keys = r#"resource\.customizations\.health\.([a-z0-9.*-]+)_([A-Za-z0-9*]+)|([a-z0-9.*-]+)/([A-Za-z0-9*]+)["']?:\s+health\.lua"#;
    let keys = Regex::new(keys).expect("the pattern is valid");
    let objects = || repository.manifests.objects.iter();
    let rendered = objects().filter(|it| it.name() == "argocd-cm").flat_map(|it| it.node["data"].entries());
    let texts = repository.manifests.files.iter().map(|file| &*file.text).chain(rendered.map(|(key, _)| key));
    let found = texts.filter(|text| text.contains("resource.customizations")).flat_map(|text| keys.captures_iter(text));
    let in_settings = found.map(|captures| captures.extract().1).map(|[group, kind]| (group, kind));
    // The operator's own resource has a field for them.
    let listed =
        objects().filter(|it| it.kind == "ArgoCD").flat_map(|it| it.node["spec"]["resourceHealthChecks"].items());
    in_settings.chain(listed.map(|check| (check["group"].text(), check["kind"].text()))).collect()
}

/// The kinds and names that a gate waits for by condition.
fn required_objects(repository: &Repository) -> HashSet<(&str, &str)> {
    let waves = repository.gates.iter().flat_map(|gate| &gate.spec.waves);
    waves.flat_map(|wave| &wave.requires).map(|required| (&*required.kind, &*required.name)).collect()
}
