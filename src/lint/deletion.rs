//! `gate-deletion`.

use std::collections::BTreeMap;

use super::{Report, Rule, Severity, and_more};
use crate::api::{Approval, DeletionOrder, PruneOrder};
use crate::argocd::{DELETE_CONFIRM, RESOURCES_FINALIZER};
use crate::engine::layout::Entry;
use crate::manifests::{Application, Gate, Object, Repository, SYNC_WAVE};

const WARNING: (Rule, Severity) = (Rule::GateDeletion, Severity::Warning);

type Member<'a> = (&'a Application, &'a Entry);

pub fn check(repository: &Repository, report: &mut Report) {
    for gate in &repository.gates {
        if gate.spec.deletion_order == Some(DeletionOrder::Reverse) {
            let mut families: BTreeMap<usize, Vec<Member<'_>>> = BTreeMap::new();
            for member in repository.placed_members(gate) {
                check_member(repository, gate, member, report);
                member.0.parent.into_iter().for_each(|parent| families.entry(parent).or_default().push(member));
            }
            for (parent, children) in families {
                check_numbers(repository, gate, &children, report);
                check_parent(repository, gate, &repository.applications[parent], &children, report);
            }
        } else if gate.spec.prune_order == Some(PruneOrder::AfterAllWaves) {
            check_unheld(repository, gate, report);
        }
    }
}

fn is_held(application: &Object) -> bool {
    application.policy_option(DELETE_CONFIRM).is_some()
}

fn check_unheld(repository: &Repository, gate: &Gate, report: &mut Report) {
    let cascades = |it: &Object| {
        it.node["metadata"]["finalizers"].items().iter().any(|it| it.text().starts_with(RESOURCES_FINALIZER))
    };
    // An ApplicationSet adds the finalizer itself.
    let keeps = |set: usize| repository.object(set).node["spec"]["syncPolicy"]["preserveResourcesOnDeletion"].is_true();
    let members = repository.placed_members(gate).map(|(member, _)| repository.object(member.object));
    let unheld: Vec<_> =
        members.filter(|it| !is_held(it) && (cascades(it) || it.set.is_some_and(|set| !keeps(set)))).collect();
    let Some((first, object)) = unheld.first().zip(gate.object.map(|object| repository.object(object))) else { return };
    let message = format!(
        "nothing holds the deletion of {first}{}, so it goes before its successor serves",
        and_more(unheld.len())
    );
    let fix =
        format!("set the gate's spec.deletionOrder to Reverse, and give its members the sync option {DELETE_CONFIRM}");
    report.add(WARNING, object, object.place_of(&object.node["spec"]["pruneOrder"]), message, fix);
}

fn check_member(repository: &Repository, gate: &Gate, (member, entry): Member<'_>, report: &mut Report) {
    let object = repository.object(member.object);
    if !is_held(object) {
        let message = format!("the gate {} deletes in order, and nothing holds the deletion of {object}", gate.key);
        return report.add(
            WARNING,
            object,
            object.place(),
            message,
            format!("add {DELETE_CONFIRM} to its syncOptions"),
        );
    }
    let wave = entry.wave.and_then(|wave| gate.spec.waves.get(wave));
    let bundle = member.bundle.filter(|_| wave.is_none_or(|wave| wave.approval != Some(Approval::Manual)));
    for resource in bundle.into_iter().flat_map(|bundle| repository.objects(&repository.bundles[bundle])) {
        if let Some(option) = resource.sync_option(DELETE_CONFIRM).or(resource.sync_option("Prune=confirm")) {
            let message =
                format!("{resource} asks for a person's confirmation, which the gate gives when {object} is deleted");
            let fix = "give that Application's wave approval: Manual, or the resource Delete=false";
            report.add(WARNING, resource, resource.place_of(option), message, fix);
        }
    }
}

/// A parent deletes its children by sync-wave, highest first, and waits for each.
fn check_numbers(repository: &Repository, gate: &Gate, children: &[Member<'_>], report: &mut Report) {
    let number = |member: &Application| repository.object(member.object).step.wave;
    if children.iter().all(|(child, _)| number(child) == number(children[0].0)) {
        return;
    }
    // For each batch, the child with the lowest number in it, and above it.
    let batches = &gate.layout.batches;
    let (mut own, mut above) = (vec![None; batches.len()], vec![None; batches.len()]);
    let lowest = |one: Option<(i64, usize)>, other| one.into_iter().chain(other).min();
    for (child, entry) in children {
        own[entry.batch as usize] = lowest(own[entry.batch as usize], Some((number(child), child.object)));
    }
    for (index, batch) in batches.iter().enumerate().rev() {
        let passed_on = lowest(own[index], above[index]);
        batch.needs.iter().for_each(|need| above[*need as usize] = lowest(above[*need as usize], passed_on));
    }
    for (child, entry) in children {
        let object = repository.object(child.object);
        let upper = above[entry.batch as usize].filter(|(upper, _)| *upper < number(child) && is_held(object));
        if let Some((_, upper)) = upper {
            let upper = repository.object(upper);
            let message = format!(
                "its parent deletes {object} before {upper}, and the gate after it: each would wait for the other"
            );
            report.add(
                WARNING,
                object,
                object.wave_place(),
                message,
                format!("give them a {SYNC_WAVE} in the gate's order"),
            );
        }
    }
}

fn check_parent(
    repository: &Repository,
    gate: &Gate,
    parent: &Application,
    children: &[Member<'_>],
    report: &mut Report,
) {
    let held = children.iter().map(|(child, _)| repository.object(child.object)).filter(|child| is_held(child));
    let (Some(first), Some(bundle)) = (held.min_by_key(|child| child.step.wave), parent.bundle) else { return };
    let (object, bundle) = (repository.object(parent.object), &repository.bundles[bundle]);

    let prunes_apart =
        parent.label.as_ref() == Some(&gate.key) && gate.spec.prune_order == Some(PruneOrder::AfterAllWaves);
    let prune = object.node["spec"]["syncPolicy"]["automated"].get("prune").filter(|prune| prune.is_true());
    let has_later = repository.synced(bundle).any(|other| other.step.wave > first.step.wave);
    if let Some(prune) =
        prune.filter(|_| has_later && !prunes_apart && object.policy_option("PruneLast=true").is_none())
    {
        let message =
            format!("{object} would wait for the held deletion of {first}, and apply no later sync-wave meanwhile");
        report.add(WARNING, object, object.place_of(prune), message, "add PruneLast=true to its syncOptions");
    }
    let own = gate.object.filter(|it| bundle.objects.contains(it)).map(|it| repository.object(it));
    if let Some(own) = own.filter(|own| own.step.wave >= first.step.wave) {
        let message =
            format!("{object} would delete {own} no later than {first}, whose deletion nothing could then confirm");
        report.add(
            WARNING,
            own,
            own.wave_place(),
            message,
            format!("give the gate a lower {SYNC_WAVE} than its members have"),
        );
    }
}
