//! `prune-order`.

use super::{Report, Rule, Severity, and_more};
use crate::api::PruneOrder;
use crate::manifests::{Application, Node, Object, Phase, Repository, SYNC_WAVE, Value, awaited};

const NOTE: (Rule, Severity) = (Rule::PruneOrder, Severity::Note);

/// The field that turns an Application's pruning on.
fn pruning(application: &Object) -> Option<&Node> {
    let automated = &application.node["spec"]["syncPolicy"]["automated"];
    automated.get("prune").filter(|prune| prune.is_true())
}

pub fn check(repository: &Repository, report: &mut Report) {
    let prunes_last = |gate: usize| repository.gates[gate].spec.prune_order == Some(PruneOrder::AfterAllWaves);
    for (index, gate) in repository.gates.iter().enumerate().filter(|(index, _)| !prunes_last(*index)) {
        let Some(object) = gate.object.map(|object| repository.object(object)) else { continue };
        let is_awaited = awaited(&gate.layout, false);
        let placed = gate.waves.iter().flat_map(|wave| wave.applications.iter().zip(&wave.entries));
        let lower = placed.filter(|(_, entry)| is_awaited[gate.layout.entries[**entry].batch as usize]);
        let members = lower.map(|(member, _)| &repository.applications[*member]);
        let early: Vec<_> = members
            .filter(|member| member.gate == Some(index) && pruning(repository.object(member.object)).is_some())
            .collect();
        if let Some(first) = early.first() {
            let message = format!(
                "Application {}{} prunes in its own wave, so what moves to a later wave is gone before it is replaced",
                first.key.name,
                and_more(early.len())
            );
            report.add(NOTE, object, object.place(), message, "set the gate's spec.pruneOrder to AfterAllWaves");
        }
    }

    let has_waves: Vec<bool> = (repository.bundles.iter())
        .map(|bundle| repository.synced(bundle).any(|object| object.step.phase == Phase::Sync && object.step.wave != 0))
        .collect();
    let prunes_early = |application: &&Application| {
        let object = repository.object(application.object);
        let is_off = matches!(object.node["spec"]["syncPolicy"]["automated"]["enabled"].value, Value::Bool(false));
        let is_ordered = application.bundle.is_some_and(|bundle| has_waves[bundle])
            || (application.gate.is_none() && object.annotations().get(SYNC_WAVE).is_some());
        is_ordered
            && (!is_off || application.gate.is_some())
            && object.policy_option("PruneLast=true").is_none()
            && !application.gate.is_some_and(prunes_last)
    };
    let objects =
        repository.applications.iter().filter(prunes_early).map(|application| repository.object(application.object));
    let objects = objects.filter(|object| !report.ignores(Rule::PruneOrder, object));
    let early: Vec<_> = objects.filter_map(|object| Some((object, pruning(object)?))).collect();
    if let Some((object, prune)) = early.first() {
        let message =
            format!("{object}{} may prune a resource before its replacement is Healthy", and_more(early.len()));
        let fix = "add PruneLast=true to its syncOptions, or join a gate with pruneOrder: AfterAllWaves";
        report.add(NOTE, object, object.place_of(prune), message, fix);
    }
}
