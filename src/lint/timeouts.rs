//! `gate-timeout`.

use super::{Report, Rule, Severity};
use crate::api::OnFailure;
use crate::manifests::Repository;

pub fn check(repository: &Repository, report: &mut Report) {
    for gate in repository.gates.iter().filter(|gate| gate.spec.on_failure == Some(OnFailure::Rollback)) {
        let (Some(object), spec) = (gate.object.map(|object| repository.object(object)), &gate.spec) else { continue };
        let subject = match spec.waves.iter().find(|wave| wave.timeout.is_none()) {
            _ if spec.defaults.as_ref().is_some_and(|defaults| defaults.timeout.is_some()) => continue,
            Some(wave) => format!("wave {:?} of {object}", wave.name),
            None if spec.waves.is_empty() => object.to_string(),
            None => continue,
        };
        let message = format!(
            "{subject} has no timeout, and only a timeout rolls back on health: a Degraded release stays deployed"
        );
        let place = object.place_of(&object.node["spec"]["onFailure"]);
        report.add((Rule::GateTimeout, Severity::Warning), object, place, message, "set defaults.timeout".to_owned());
    }
}
