//! Scripted histories on the simulation's model, for what depends on exact times or is too rare to meet by chance.

mod beyond;
mod branches;
mod checks;
mod deletion;
mod dependencies;
mod gates;
mod member_events;
mod newcomers;
mod notifying;
mod order;
mod parents;
mod progress;
mod record;
mod refusals;
mod repair;
mod replacing;
mod rollback;
mod sameness;
mod slots;
mod status;
mod tasks;
mod tolerance;
mod waits;
mod windows;

use serde_json::{Value, json};

use super::simulation::{Object, Role, SECOND, Scenario, World};
use crate::api::{EventReason, WavePhase};
use crate::model::{Purpose, Verb};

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
