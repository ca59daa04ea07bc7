//! Objects that a wave requires to have a condition.

use std::collections::{BTreeSet, HashMap};

use super::layout::Rules;
use crate::api::{Requirement, keys};
use crate::model::{GateKey, Required, RequiredKey, RequiredObject, clip};

fn key_of(requirement: &Requirement, gate: &GateKey) -> RequiredKey {
    RequiredKey {
        api_version: requirement.api_version.clone(),
        kind: requirement.kind.clone(),
        namespace: requirement.namespace.clone().unwrap_or_else(|| gate.namespace.to_string()),
        name: requirement.name.clone(),
    }
}

pub fn required_keys(rules: &Rules) -> BTreeSet<RequiredKey> {
    let requirements = rules.waves.iter().flat_map(|wave| &wave.pacing.requires);
    requirements.map(|requirement| key_of(requirement, &rules.gate)).collect()
}

/// Why the requirement is not met. It repeats nothing of the object but the status of the one condition.
pub fn unmet(requirement: &Requirement, gate: &GateKey, known: &HashMap<RequiredKey, Required>) -> Option<String> {
    let key = key_of(requirement, gate);
    let Requirement { api_version, kind, name, condition, .. } = requirement;
    let is_foreign = |namespaced: bool| namespaced && key.namespace != *gate.namespace;
    // One answer for both, so that a gate cannot probe another team's namespace.
    let hidden =
        || format!("it does not exist in namespace {:?}, or lacks the label {}=true", key.namespace, keys::VISIBLE);
    let why = match known.get(&key) {
        None => "it has not been read yet".to_owned(),
        Some(Required::NoSuchKind) => format!("the cluster has no such kind in {api_version} yet"),
        Some(Required::Forbidden(resource)) => {
            format!("WaveGate may not list and watch {resource}; grant that with the chart value rbac.requires")
        }
        Some(Required::Unreachable) => "it cannot be read at the moment".to_owned(),
        Some(Required::Absent { namespaced }) if is_foreign(*namespaced) => hidden(),
        Some(Required::Absent { .. }) => "it does not exist".to_owned(),
        Some(Required::Present(object)) if is_foreign(object.namespaced) && !object.visible => hidden(),
        Some(Required::Present(object)) => lacking(object, condition)?.to_owned(),
    };
    Some(format!("it requires {kind} {name:?} to have the condition {:?}, but {why}", clip(condition, 100)))
}

fn lacking(object: &RequiredObject, wanted: &str) -> Option<&'static str> {
    let Some(condition) = object.conditions.iter().find(|condition| condition.kind.eq_ignore_ascii_case(wanted)) else {
        return Some("it has no such condition");
    };
    let observed = condition.observed_generation.or(object.observed_generation);
    match condition.status.as_str() {
        "True" if observed.zip(object.generation).is_some_and(|(observed, present)| observed < present) => {
            Some("that condition is about an older spec")
        }
        "True" => None,
        "False" => Some("that condition is False"),
        _ => Some("that condition is Unknown"),
    }
}
