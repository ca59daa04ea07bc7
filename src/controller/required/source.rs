//! What one watch covers, and what is kept of each object in it.

use kube::api::{DynamicObject, ObjectMeta};
use serde::Deserialize;

use crate::api::{is_set, keys};
use crate::model::{Digest, RequiredCondition, RequiredKey, RequiredObject};

/// The objects of one kind. None stands for any.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Source {
    pub api_version: String,
    pub kind: String,
    pub namespaced: bool,
    pub namespace: Option<String>,
    pub name: Option<String>,
}

/// An object's namespace, which is empty if its kind has none, and its name.
pub type Address = (String, String);

impl Source {
    /// Those that have the object, widest first.
    pub fn around(key: &RequiredKey, namespaced: bool) -> Vec<Self> {
        let (api_version, kind) = (key.api_version.clone(), key.kind.clone());
        let cluster = Self { api_version, kind, namespaced, namespace: None, name: None };
        let namespace = Self { namespace: namespaced.then(|| key.namespace.clone()), ..cluster.clone() };
        let object = Self { name: Some(key.name.clone()), ..namespace.clone() };
        let mut sources = vec![cluster, namespace, object];
        sources.dedup();
        sources
    }

    pub fn covers(&self, key: &RequiredKey) -> bool {
        (&self.kind, &self.api_version) == (&key.kind, &key.api_version)
            && self.namespace.as_ref().is_none_or(|namespace| *namespace == key.namespace)
            && self.name.as_ref().is_none_or(|name| *name == key.name)
    }

    pub fn contains(&self, other: &Self) -> bool {
        (&self.kind, &self.api_version) == (&other.kind, &other.api_version)
            && (self.namespace.is_none() || self.namespace == other.namespace)
            && (self.name.is_none() || self.name == other.name)
    }

    pub fn address(&self, key: &RequiredKey) -> Address {
        (if self.namespaced { key.namespace.clone() } else { String::new() }, key.name.clone())
    }

    pub fn read(&self, object: DynamicObject) -> (Address, RequiredObject) {
        let ObjectMeta { namespace, name, labels, generation, resource_version, .. } = object.metadata;
        let has = |label: &str| is_set(labels.as_ref().and_then(|all| all.get(label)).map(String::as_str));
        let status = &object.data["status"];
        let conditions = status["conditions"].as_array().into_iter().flatten();
        let kept = RequiredObject {
            namespaced: self.namespaced,
            visible: has(keys::VISIBLE),
            is_open_to_checks: has(keys::CHECK),
            version: u64::from_be_bytes(Digest::of(resource_version).bytes()),
            generation,
            observed_generation: status["observedGeneration"].as_i64(),
            conditions: conditions.filter_map(|condition| RequiredCondition::deserialize(condition).ok()).collect(),
        };
        ((namespace.unwrap_or_default(), name.unwrap_or_default()), kept)
    }
}
