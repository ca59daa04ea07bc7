//! Scripted histories on the simulation's model, for what depends on exact times or is too rare to meet by chance.

mod approvals;
mod beyond;
mod branch_rollbacks;
mod branches;
mod checks;
mod deletion;
mod dependencies;
mod events;
mod gates;
mod holds;
mod member_events;
mod newcomers;
mod notifying;
mod observed;
mod order;
mod overtaking;
mod parents;
mod progress;
mod pruning;
mod record;
mod refreshes;
mod refusals;
mod repair;
mod replacing;
mod rollback;
mod sameness;
mod slots;
mod status;
mod successors;
mod tasks;
mod terminating;
mod tolerance;
mod verdicts;
mod waits;
mod windows;

use serde_json::{Value, json};

use super::simulation::{Object, Role, SECOND, Scenario, Source, World};
use crate::api::{EventReason, WavePhase};
use crate::model::{OperationState, Origin, Purpose, Verb, Work};

/// Installed members, by their waves.
fn plain(members: &[usize]) -> World {
    World::calm(Scenario::of(members, json!({}), &[]))
}

/// Installed members of one wave. Each edge is a member and one that it names.
fn graph(count: usize, edges: &[(usize, usize)], spec: Value, wave: Value) -> World {
    World::calm(Scenario::of(&vec![0; count], spec, &[wave]).with_edges(edges))
}

fn with(members: &[usize], spec: Value, waves: &[Value]) -> World {
    World::calm(Scenario::of(members, spec, waves))
}

/// The first object becomes a parent in no wave, and the others its children.
fn owned(mut scenario: Scenario) -> Scenario {
    scenario.objects.iter_mut().for_each(|child| child.owner = Some(0));
    scenario.objects[0] = Object::owner(Role::Parent { lua: false });
    scenario
}

/// Every sync ends with a hook, and so waits for health.
fn hooked(mut scenario: Scenario) -> World {
    scenario.objects.iter_mut().for_each(|object| object.has_hook = true);
    World::calm(scenario)
}

/// Pushes a change whose hook then runs for this long, while the workload is Healthy.
fn migrate(world: &mut World, index: usize, length: u64) {
    world.push(&[index]);
    world.wait_for(5 * SECOND, |world| world.sync_of(index).is_some_and(|it| it.state == OperationState::AwaitingHook));
    world.prolong(index, length);
}

fn suspend(world: &mut World, name: &str) {
    world.annotate(crate::api::keys::SUSPEND, &format!(r#"{{"applications":["{name}"]}}"#));
}

fn by_hand(world: &mut World, index: usize, purpose: Purpose, revision: usize) {
    let origin = Origin::Manual { user: "on-call".into(), forced: None };
    world.set_operation(index, origin, purpose, Source { spec: 0, revision }, false);
    world.judge.note_manual(&mut world.cluster, index);
}

/// Has the comparison that is about to begin read Git, and write its result only this much later.
fn slow_comparison(world: &mut World, index: usize, delay: u64) {
    world.wait_for(2 * SECOND, |world| world.comparers[index].running.is_some());
    world.comparers[index].running.as_mut().unwrap().2 += delay;
}

/// Its next comparison begins this much later.
fn delay_comparison(world: &mut World, index: usize, delay: u64) {
    world.wait_for(2 * SECOND, |world| world.comparers[index].queued.is_some());
    world.comparers[index].queued.as_mut().unwrap().1 += delay;
}

/// The controller hears of all that happens in the next second in one step.
fn hear_at_once(world: &mut World) {
    world.watches.stalled_until = world.now + SECOND;
}

/// Takes it out of the gate. Like the member of another, it still syncs only when it is told to.
fn disown(world: &mut World, index: usize) {
    world.snapshots.blank_mut(index).shape.gate = None;
    world.restart();
}

/// It is being deleted, and lingers for this long.
fn begin_deletion(world: &mut World, index: usize, lingers: u64) {
    let gone_at = world.now + lingers;
    world.write(index, |stored| stored.gone_at = Some(gone_at));
}

fn edit_gate(world: &mut World, edit: impl FnOnce(&mut crate::api::WaveGateSpec)) {
    let cluster = &mut world.cluster;
    edit(&mut cluster.gate.object.spec);
    cluster.gate.note_edit(&cluster.scenario);
    world.judge.note_edit(&world.cluster);
}

fn times_refreshed(world: &World, name: &str) -> usize {
    world.refreshed().iter().filter(|it| **it == name).count()
}

/// Gives these a new version, of which nobody is told.
fn commit(world: &mut World, changed: &[usize]) {
    world.commit(0, |files, seq| changed.iter().for_each(|index| files[*index].version = seq));
}

/// Gives the first repository what it held at first, of which nobody is told.
fn revert(world: &mut World) {
    let cluster = &mut world.cluster;
    cluster.git.go_back(&cluster.scenario, 0, 0, false);
}

/// The revisions at which we synced it, in order.
fn revisions_synced(world: &World, name: &str) -> Vec<String> {
    let own = world.done.iter().filter(|action| *action.app.key.name == *name);
    own.filter_map(|action| match &action.verb {
        Verb::Operate { work: Work::Sync(target), .. } => Some(target.revision_list()),
        _ => None,
    })
    .collect()
}
