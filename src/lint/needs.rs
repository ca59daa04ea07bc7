//! What the manifests prove that one Application needs of another.

use std::collections::{BTreeMap, HashMap};

use super::crds::{Evidence, Providers};
use super::references;
use crate::manifests::{Application, Object, Repository};

pub struct Need<'a> {
    pub user: &'a Application,
    pub provider: &'a Application,
    /// Such as `the CRD of Certificate web`.
    pub reason: String,
}

/// A cluster, a kind, a namespace and a name.
type Name<'a> = (&'a str, &'a str, &'a str, &'a str);

/// One for each pair. What several Applications bring proves no need of any one.
pub fn needs(repository: &Repository) -> Vec<Need<'_>> {
    let (providers, mut made) = (Providers::of(repository), HashMap::<Name, Vec<&Application>>::new());
    let with_bundle = || repository.applications.iter().filter_map(|it| Some((it, &repository.bundles[it.bundle?])));
    for (application, bundle) in with_bundle() {
        for name in repository.synced(bundle).filter_map(|object| makes(application, object)) {
            let makers = made.entry(name).or_default();
            makers.extend(makers.last().is_none_or(|last| last.object != application.object).then_some(application));
        }
    }
    let mut needs = BTreeMap::new();
    for (user, bundle) in with_bundle() {
        let mut add = |found: &[&'_ Application], reason: &dyn Fn() -> String| {
            let [provider] = found else { return };
            if let Some(provider) = repository.find(&provider.key).filter(|it| it.object != user.object) {
                needs.entry((&user.key, &provider.key)).or_insert_with(|| Need { user, provider, reason: reason() });
            }
        };
        for (kind, resources) in providers.needed(repository, bundle) {
            let found = providers.of_kind(user, kind).into_iter().filter(|(_, evidence)| *evidence >= Evidence::Chart);
            let mut found: Vec<&Application> = found.map(|(provider, _)| provider).collect();
            found.dedup_by_key(|provider| provider.object);
            add(&found, &|| format!("the CRD of {}", resources[0]));
        }
        let creates_namespace = repository.object(user.object).policy_option("CreateNamespace=true").is_some();
        for object in repository.synced(bundle).filter(|object| !references::pod(object).is_null()) {
            let namespace = namespace(user, object);
            let secrets = references::required(object).into_iter().filter(|(kind, _)| *kind == "Secret");
            let home = (!creates_namespace || namespace != &*user.destination).then_some(("Namespace", "", namespace));
            for (kind, namespace, name) in secrets.map(|(kind, name)| (kind, namespace, name)).chain(home) {
                let makers = made.get(&(&*user.cluster, kind, namespace, name)).map_or(&[][..], Vec::as_slice);
                add(makers, &|| format!("the {kind} {name} of {object}"));
            }
        }
    }
    needs.into_values().collect()
}

fn namespace<'a>(application: &'a Application, object: &'a Object) -> &'a str {
    object.given_namespace.as_deref().or(object.namespace()).unwrap_or(&application.destination)
}

/// The Namespace or Secret that an object is, or that its operator makes of it.
fn makes<'a>(application: &'a Application, object: &'a Object) -> Option<Name<'a>> {
    let spec = &object.node["spec"];
    let secret = match (&*object.group, &*object.kind) {
        ("", "Namespace") => return Some((&application.cluster, "Namespace", "", object.name())),
        ("", "Secret") | ("bitnami.com", "SealedSecret") => object.name(),
        ("external-secrets.io", "ExternalSecret") => spec["target"]["name"].as_str().unwrap_or(object.name()),
        ("cert-manager.io", "Certificate") => spec["secretName"].as_str()?,
        _ => return None,
    };
    Some((&application.cluster, "Secret", namespace(application, object), secret))
}
