//! What the controller would see of the input. Files have no status, so who owns whom is supplied from their paths.

use std::collections::{BTreeMap, HashMap};

use serde_json::json;

use super::{Contents, Gap, GapKind, Hides, Manifests, Node, Object};
use crate::argocd::{DEFAULT_TRACKING_LABEL, read_application, read_set};
use crate::model::{App, Child, ChildState, Claim, Key, Kind};

const USUAL_NAMESPACE: &str = "argocd";

/// Names Applications, sets and gates, whose manifests often leave the namespace to whatever applies them.
pub struct Names<'a> {
    objects: &'a [Object],
    /// By object: the object of the Application that syncs it.
    parents: HashMap<usize, usize>,
    pub default_namespace: String,
}

impl<'a> Names<'a> {
    pub fn new(manifests: &'a Manifests, contents: &Contents, namespace: Option<&str>) -> Self {
        let objects = &manifests.objects;
        let mut best = HashMap::new();
        for bundle in &contents.bundles {
            let Some(&owner) = bundle.owners.first() else { continue };
            for &child in bundle.objects.iter().filter(|child| objects[**child].is_ordering()) {
                // Of two parents, one that is not the child itself, and then the more specific.
                let claim = (owner == child, bundle.objects.len(), owner);
                best.entry(child).and_modify(|known| *known = claim.min(*known)).or_insert(claim);
            }
        }
        let parents = best.into_iter().map(|(child, (_, _, owner))| (child, owner)).collect();
        let mut names = Self { objects, parents, default_namespace: String::new() };

        let mut counts = BTreeMap::<&str, usize>::new();
        for index in (0..objects.len()).filter(|index| objects[*index].is_ordering()) {
            names.given_namespace(index).into_iter().for_each(|given| *counts.entry(given).or_default() += 1);
        }
        let commonest = counts.into_iter().max_by_key(|(name, count)| (*count, *name == USUAL_NAMESPACE));
        names.default_namespace = namespace.or(commonest.map(|(name, _)| name)).unwrap_or(USUAL_NAMESPACE).to_owned();
        names
    }

    fn given_namespace(&self, index: usize) -> Option<&'a str> {
        let index = self.objects[index].set.unwrap_or(index);
        let object = &self.objects[index];
        let inherited = || {
            let parent = &self.objects[*self.parents.get(&index)?];
            parent.node["spec"]["destination"]["namespace"].as_str().filter(|namespace| !namespace.is_empty())
        };
        object.given_namespace.as_deref().or(object.namespace()).or_else(inherited)
    }

    pub fn namespace(&self, index: usize) -> &str {
        self.given_namespace(index).unwrap_or(&self.default_namespace)
    }

    pub fn parents(self) -> HashMap<usize, usize> {
        self.parents
    }

    fn key(&self, index: usize) -> Key {
        let object = &self.objects[index];
        let kind = if object.is_application() { Kind::Application } else { Kind::ApplicationSet };
        Key::new(kind, self.namespace(index), object.name())
    }

    /// One of the objects for each name. Others that differ from it are reported.
    pub fn distinct<K: Ord>(
        &self,
        is_wanted: impl Fn(&Object) -> bool,
        key: impl Fn(usize) -> K,
        gaps: &mut Vec<Gap>,
    ) -> BTreeMap<K, usize> {
        let mut wanted: Vec<usize> = (0..self.objects.len()).collect();
        wanted.retain(|index| !self.objects[*index].is_patch && is_wanted(&self.objects[*index]));
        // What a parent syncs replaces what was applied by hand.
        let is_synced = |index: usize| self.parents.contains_key(&self.objects[index].set.unwrap_or(index));
        wanted.sort_by_key(|index| (!self.parents.contains_key(index), !is_synced(*index)));
        let (mut kept, mut digests) = (BTreeMap::new(), HashMap::new());
        let mut digest =
            |index: usize| *digests.entry(index).or_insert_with(|| self.objects[index].node.measure().digest);
        for index in wanted {
            let first = *kept.entry(key(index)).or_insert(index);
            let (object, other) = (&self.objects[index], &self.objects[first]);
            let is_expected = first == index || (object.set.is_some() && other.set.is_none());
            if !is_expected && digest(index) != digest(first) {
                let is_replaced = is_synced(first) && !is_synced(index);
                let hides = if is_replaced { Hides::Nothing } else { Hides::Anything };
                let message =
                    format!("{object} is defined more than once, and this definition has no part in the order");
                gaps.push(Gap::new(GapKind::Duplicate, object.place(), message).hiding(hides).caused_by(is_replaced));
            }
        }
        kept
    }

    /// A snapshot of each Application and set, with its object, sorted by key.
    pub fn snapshots(&self, gaps: &mut Vec<Gap>) -> Vec<(usize, App)> {
        let is_wanted =
            |object: &Object| (object.is_application() || object.is_application_set()) && !object.name().is_empty();
        let kept = self.distinct(is_wanted, |index| self.key(index), gaps);
        let mut apps: BTreeMap<&Key, App> =
            kept.iter().map(|(key, index)| (key, snapshot(key, &self.objects[*index]))).collect();

        let mut children = BTreeMap::<Key, Vec<Child>>::new();
        for (key, index) in &kept {
            let object = &self.objects[*index];
            let Some(owner) = object.set.or(self.parents.get(index).copied()).map(|owner| self.key(owner)) else {
                continue;
            };
            let (Some(uid), Some(app)) = (apps.get(&owner).map(|owner| owner.uid), apps.get_mut(key)) else { continue };
            app.shape.claim = match owner.kind {
                Kind::ApplicationSet => Claim { set: Some(((*owner.name).into(), uid)), ..Claim::default() },
                Kind::Application => {
                    Claim { annotation: Some(format!("{}_{}", owner.namespace, owner.name).into()), ..Claim::default() }
                }
            };
            let child = Child { key: key.clone(), state: ChildState::Applied, sync_wave: object.step.wave };
            children.entry(owner).or_default().push(child);
        }
        for (owner, children) in children {
            if let Some(owner) = apps.get_mut(&owner) {
                owner.shape.children = children.into();
            }
        }
        kept.values().copied().zip(apps.into_values()).collect()
    }
}

/// Keeps the status and the owners, which `kubectl get` prints.
fn snapshot(key: &Key, object: &Object) -> App {
    let (metadata, spec, status) = (&object.node["metadata"], &object.node["spec"], &object.node["status"]);
    let steps = spec["strategy"]["rollingSync"].is_map().then(|| json!({}));
    let strategy = json!({"type": spec["strategy"]["type"].text(), "rollingSync": steps});
    let json = json!({
        "metadata": {
            "name": key.name,
            "namespace": key.namespace,
            "uid": metadata["uid"].text(),
            "ownerReferences": metadata["ownerReferences"].items().iter().map(scalars).collect::<Vec<_>>(),
            "labels": strings(object.labels()),
            "annotations": strings(object.annotations()),
        },
        "spec": {"destination": strings(&spec["destination"]), "strategy": strategy},
        "status": {"resources": status["resources"].items().iter().map(scalars).collect::<Vec<_>>()},
    });
    let read = if key.kind == Kind::Application { read_application } else { read_set };
    let mut app = read(&json.to_string(), DEFAULT_TRACKING_LABEL).unwrap_or_else(|_| App::new(key.clone()));
    app.shape.children_incomplete = false;
    app
}

/// A forgotten pair of quotes is for `lint` to report, and should not cost the Application its place.
fn strings(map: &Node) -> BTreeMap<&str, String> {
    let text = |value: &Node| match value.scalar() {
        Some(text) => text.into_owned(),
        None if value.is_null() => String::new(),
        None => format!("({})", value.sort()),
    };
    map.entries().map(|(key, value)| (key, text(value))).collect()
}

/// Without its lists and mappings, which aliases can make huge.
fn scalars(map: &Node) -> BTreeMap<&str, &Node> {
    map.entries().filter(|(_, value)| value.scalar().is_some()).collect()
}
