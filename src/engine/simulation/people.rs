//! What people do to the gate and to its members.

use super::features::{Feature, Features};
use super::generate;
use super::objects::Sync;
use super::story::say;
use super::world::World;
use crate::api::{APPLICATION_PREFIX, OnFailure, WaveGateStatus, keys};
use crate::model::{Origin, Purpose};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ByHand {
    Sync,
    SelectiveSync,
    DryRun,
    Rollback,
}

/// To what Argo CD's UI shows. It refuses while another operation runs.
pub fn operate(world: &mut World, index: usize, kind: ByHand) {
    let cluster = &mut world.cluster;
    let Some(stored) = cluster.stored[index].as_ref().filter(|it| !it.is_syncing() && it.gone_at.is_none()) else {
        return;
    };
    let present = stored.sound_status().map(|status| status.source);
    let (purpose, source) = match kind {
        ByHand::Sync | ByHand::DryRun => (Purpose::Sync, present),
        ByHand::SelectiveSync => (Purpose::Heal, present),
        ByHand::Rollback => (Purpose::Rollback, cluster.rng.choice(&stored.history).map(|entry| entry.source)),
    };
    let Some(source) = source else { return };
    say!(cluster, "a person starts a {kind:?} of {} at {source:?}", cluster.name(index));
    let origin = Origin::Manual { user: "on-call".into(), forced: None };
    cluster.start(index, Sync { is_dry_run: kind == ByHand::DryRun, ..Sync::new(origin, purpose, source, false) });
    // What a person did is not undone until the next change.
    cluster.needs_new_commit |= kind != ByHand::DryRun;
    world.judge.note_manual(cluster, index);
}

/// The wave that status shows as the one that blocks, or its worst Application.
pub fn skip(world: &mut World) {
    let shown = world.gate.status().and_then(|status| status.wave.clone().zip(status.rollout.as_ref()));
    let Some((wave, rollout)) = shown else { return };
    let (token, blockers) = (rollout.token.clone(), world.status().waves.iter().filter(|it| it.name == wave));
    let blocker =
        blockers.flat_map(|it| &it.blockers).next().map(|it| format!("{APPLICATION_PREFIX}{}", it.application));
    let is_split = world.gate.wave_named(&wave).is_some_and(|wave| world.gate.edges.is_split.get(wave) == Some(&true));
    let wave = blocker.filter(|_| is_split && world.rng.bool()).unwrap_or(wave);
    let value = format!("{wave}@{token} by on-call-{}", world.now);
    world.judge.note_skip(&wave);
    world.annotate(keys::SKIP, &value);
}

pub fn suspend(world: &mut World, index: usize) {
    let named = format!(r#"{{"applications":["{}"]}}"#, world.name(index));
    world.annotate(keys::SUSPEND, &named);
}

pub fn overwrite_status(world: &mut World, status: Option<WaveGateStatus>) {
    if world.gate.status() != status.as_ref() {
        say!(world, "someone {} the status", if status.is_some() { "puts back an old copy of" } else { "empties" });
        world.gate.set_status(status);
        world.judge.note_overwritten_status(&mut world.cluster);
    }
}

pub fn edit_pacing(world: &mut World) {
    let cluster = &mut world.cluster;
    let all = [Feature::Soak, Feature::MaxParallel, Feature::Approval, Feature::Requires, Feature::Timeout];
    let (rng, spec) = (&mut cluster.rng, &mut cluster.gate.object.spec);
    let features: Features = all.into_iter().filter(|_| rng.bool()).collect();
    match rng.usize(..spec.waves.len() + 2) {
        0 => spec.on_failure = (spec.on_failure != Some(OnFailure::Rollback)).then_some(OnFailure::Rollback),
        1 => spec.defaults = Some(generate::defaults(rng, features, spec.waves.is_empty())),
        wave => spec.waves[wave - 2] = generate::paced(rng, features, spec.waves[wave - 2].clone()),
    }
    // A rollback's hold outlasts the field that asked for it.
    cluster.needs_new_commit |= cluster.scenario.features.has(Feature::Rollback) || cluster.gate.rolls_back();
    finish_edit(world);
}

/// Swaps two waves, or names a member in another.
pub fn edit_order(world: &mut World, member: usize) {
    let cluster = &mut world.cluster;
    // Where an owner's numbers disagree with the gate, a new child is not seen coming, and a health check can deadlock.
    let objects = &cluster.scenario.objects;
    let needs_numbers = objects.iter().any(|it| it.comes_or_goes()) || cluster.scenario.has_health_check();
    // A member parent stays below its children, and what nothing holds stays lowest.
    let is_fixed = cluster.scenario.has_member_parent() || objects.iter().any(|it| it.wave.is_some() && !it.is_member);
    let is_line = cluster.gate.is_line();
    let (gate, lowest) = (&mut cluster.gate, usize::from(is_fixed));
    let (waves, from) = (&mut gate.object.spec.waves, gate.waves[member].unwrap());
    if needs_numbers || !is_line || waves.is_empty() || from < lowest {
        return;
    }
    let to = cluster.rng.usize(lowest..waves.len());
    if gate.waves.iter().filter(|wave| **wave == Some(from)).count() > 1 && cluster.rng.bool() {
        let name = cluster.scenario.name(member);
        waves[from].applications.retain(|named| *named != name);
        waves[to].applications.push(name);
        gate.waves[member] = Some(to);
    } else {
        waves.swap(from, to);
        for wave in gate.waves.iter_mut().flatten().filter(|wave| **wave == from || **wave == to) {
            *wave = from + to - *wave;
        }
    }
    finish_edit(world);
}

/// Adds or removes an edge, at a moment when the controller hears of that at once.
pub fn edit_edge(world: &mut World, member: usize) {
    let cluster = &mut world.cluster;
    let (objects, waves) = (&cluster.scenario.objects, &cluster.gate.waves);
    let is_lower = |it: &usize| *it < member && waves[*it] <= waves[member] && !objects[*it].comes_or_goes();
    let lower = cluster.rng.choice(cluster.scenario.workloads().filter(is_lower).collect::<Vec<_>>());
    let Some(lower) =
        lower.filter(|_| cluster.stored[member].is_some() && cluster.watches.stalled_until <= cluster.now)
    else {
        return;
    };
    cluster.gate.edges.named[member] ^= 1 << lower;
    say!(cluster, "{} now names {:b}", cluster.name(member), cluster.gate.edges.named[member]);
    cluster.snapshots.set_needs(member, cluster.gate.edges.named[member]);
    cluster.write(member, |_| {});
    cluster.relist();
    cluster.needs_new_commit |= cluster.gate.rolls_back();
    finish_edit(world);
}

fn finish_edit(world: &mut World) {
    say!(world, "the gate becomes {}", serde_json::to_string(&world.gate.object.spec).unwrap());
    world.cluster.gate.note_edit(&world.cluster.scenario);
    world.judge.note_edit(&world.cluster);
}
