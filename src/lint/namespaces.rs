//! `foreign-namespace`.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::{Report, Rule, Severity, and_more};
use crate::manifests::{Object, Position, Repository};

pub fn check(repository: &Repository, report: &mut Report) {
    let order = |application, position: &Position| {
        let root = repository.root(application).filter(|_| repository.order(*position).object.is_none());
        (position.gate, root.map(|root| root.object))
    };
    // For each order, cluster and namespace: the waves with an Application bound for it.
    let mut homes = HashMap::<_, Vec<usize>>::new();
    for application in &repository.applications {
        for position in &application.positions {
            homes
                .entry((order(application, position), &*application.cluster, &*application.destination))
                .or_default()
                .push(position.wave);
        }
    }
    homes.values_mut().for_each(|waves| waves.sort_unstable());
    let destinations: HashSet<&str> = homes.keys().map(|(_, _, namespace)| *namespace).collect();

    for bundle in &repository.bundles {
        let mut by_namespace = BTreeMap::<_, Vec<&Object>>::new();
        // Argo CD's objects and gates lie in Argo CD's namespace, whoever brings them.
        let is_at_home = |object: &Object| object.is_gate() || object.is_argo_cds();
        for object in repository.synced(bundle).filter(|object| !is_at_home(object)) {
            if let Some(namespace) = object.namespace().filter(|_| object.given_namespace.is_none()) {
                by_namespace.entry(namespace).or_default().push(object);
            }
        }
        for (namespace, objects) in by_namespace.into_iter().filter(|(namespace, _)| destinations.contains(namespace)) {
            let owners = bundle.owners.iter().filter_map(|owner| repository.application(*owner));
            let mut positions = owners.flat_map(|owner| owner.positions.iter().map(move |position| (owner, position)));
            let foreign = positions.find_map(|(owner, position)| {
                let waves = homes.get(&(order(owner, position), &*owner.cluster, namespace))?;
                waves.binary_search(&position.wave).is_err().then(|| (owner, position, waves[0]))
            });
            if let Some((owner, position, home)) = foreign {
                let (object, waves) = (objects[0], &repository.order(*position).waves);
                let message = format!(
                    "{object}{} lies in namespace {namespace} of wave {}, but syncs and counts with Application {} in wave {}",
                    and_more(objects.len()),
                    waves[home].name,
                    owner.key.name,
                    waves[position.wave].name
                );
                let place = object.place_of(&object.node["metadata"]["namespace"]);
                let fix = format!("move it to an Application whose destination is {namespace}");
                report.add((Rule::ForeignNamespace, Severity::Note), object, place, message, fix);
            }
        }
    }
}
