//! Objects that a wave requires.

use std::collections::{BTreeSet, HashMap};

use super::layout::Rules;
use crate::api::{Requirement, keys};
use crate::model::{GateKey, Required, RequiredKey, RequiredObject, clip};

pub fn key_of(requirement: &Requirement, gate: &GateKey) -> RequiredKey {
    RequiredKey {
        api_version: requirement.api_version.clone(),
        kind: requirement.kind.clone(),
        namespace: requirement.namespace.clone().unwrap_or_else(|| gate.namespace.to_string()),
        name: requirement.name.clone(),
        is_read_whole: requirement.expression.is_some(),
    }
}

pub fn required_keys(rules: &Rules) -> BTreeSet<RequiredKey> {
    let requirements = rules.waves.iter().flat_map(|wave| &wave.pacing.requires);
    requirements.map(|requirement| key_of(requirement, &rules.gate)).collect()
}

/// The object, or why there is none. `label` gives the consent that is needed, by whether the kind has namespaces.
pub fn find<'a>(
    key: &RequiredKey,
    known: &'a HashMap<RequiredKey, Required>,
    label: impl Fn(bool) -> Option<&'static str>,
) -> Result<&'a RequiredObject, String> {
    // One answer for both, so that a gate cannot probe another team's namespace.
    let hidden = |namespaced: bool| {
        let place = if namespaced { format!(" in namespace {:?}", key.namespace) } else { String::new() };
        label(namespaced).map(|label| format!("it does not exist{place}, or lacks the label {label}=true"))
    };
    let consents = |object: &RequiredObject| if key.is_read_whole { object.is_open_to_checks } else { object.visible };
    Err(match known.get(key) {
        None => "it has not been read yet".to_owned(),
        Some(Required::NoSuchKind) => format!("the cluster has no such kind in {} yet", key.api_version),
        Some(Required::Forbidden(resource)) => {
            format!("WaveGate may not list and watch {resource}; grant that with the chart value rbac.requires")
        }
        Some(Required::Unreachable) => "it cannot be read at the moment".to_owned(),
        Some(Required::Absent { namespaced }) => hidden(*namespaced).unwrap_or_else(|| "it does not exist".to_owned()),
        Some(Required::Present(object)) => {
            return hidden(object.namespaced).filter(|_| !consents(object)).map_or(Ok(object), Err);
        }
    })
}

/// Why the object lacks its condition. It repeats nothing of the object but the status of that one.
pub fn unmet(requirement: &Requirement, gate: &GateKey, known: &HashMap<RequiredKey, Required>) -> Option<String> {
    let key = key_of(requirement, gate);
    let Requirement { kind, name, condition, .. } = requirement;
    let why =
        match find(&key, known, |namespaced| (namespaced && key.namespace != *gate.namespace).then_some(keys::VISIBLE))
        {
            Ok(object) => lacking(object, condition)?.to_owned(),
            Err(why) => why,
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
