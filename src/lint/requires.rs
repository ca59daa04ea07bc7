//! `gate-requires`.

use super::{Report, Rule, Severity};
use crate::api::{READY, Requirement, keys};
use crate::manifests::Repository;

fn is_a_gates_ready(required: &Requirement) -> bool {
    required.kind == "WaveGate" && required.api_version.starts_with(keys::PREFIX) && required.condition == READY
}

pub fn check(repository: &Repository, report: &mut Report) {
    for gate in &repository.gates {
        let Some(object) = gate.object.map(|object| repository.object(object)) else { continue };
        for (index, wave) in gate.spec.waves.iter().enumerate() {
            for (position, required) in wave.requires.iter().enumerate().filter(|(_, it)| is_a_gates_ready(it)) {
                let namespace = required.namespace.as_deref().unwrap_or(&gate.key.namespace);
                let in_full = format!("{namespace}/{}", required.name);
                let written = if *namespace == *gate.key.namespace { &required.name } else { &in_full };
                let is_below = gate.layout.waves_below(index);
                let up_to_here = gate.spec.waves.iter().enumerate().filter(|(at, _)| *at == index || is_below[*at]);
                if up_to_here.flat_map(|(_, wave)| &wave.gates).any(|named| named == written || *named == in_full) {
                    continue;
                }
                let message = format!(
                    "wave {} requires the gate {written} to be Ready, which lets a change through while that gate has \
                     not heard of the commit",
                    wave.name
                );
                let node =
                    object.node["spec"]["waves"].items().get(index).and_then(|it| it["requires"].items().get(position));
                let place = node.map_or(object.place(), |node| object.place_of(node));
                let fix = format!("write gates: [{written}] on a wave below those that must wait for it");
                report.add((Rule::GateRequires, Severity::Warning), object, place, message, fix);
            }
        }
    }
}
