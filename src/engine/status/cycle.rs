//! Gates that wait for each other's Applications.

use std::collections::{BTreeSet, VecDeque};

use crate::engine::facts::Waits;
use crate::engine::graph::AppId;
use crate::engine::layout::Role;
use crate::engine::standing::Explainer;
use crate::engine::view::View;
use crate::engine::wait::Wait;
use crate::model::{GateKey, Key};

pub fn waits_for_other_gates(Explainer { view, standing, waits, .. }: Explainer<'_>) -> Option<Waits> {
    let needs_its_gate = |app: &AppId, role: Role| {
        view.graph.place(*app).role == role && matches!(waits[*app], Some(Wait::OutOfSync | Wait::Turn | Wait::Drifted))
    };
    let blockers = standing.blocked().flat_map(|wave| &standing.waves[wave].blockers).copied();
    let observed = blockers.filter(|app| needs_its_gate(app, Role::Observed)).map(|app| view.app(app));
    let on: Vec<(Key, GateKey)> = observed.filter_map(|app| Some((app.key.clone(), app.shape.gate.clone()?))).collect();
    let above = view.graph.waves().filter(|wave| standing.waves[*wave].held_by.is_some());
    let held = above.flat_map(|wave| view.graph.apps_in(wave)).filter(|app| needs_its_gate(app, Role::Member));
    (!on.is_empty()).then(|| Waits { on, holds: held.map(|app| view.app(app).key.clone()).collect() })
}

/// Names only what this gate may see: its own members, what it observes, and the gate in that one's label.
pub fn describe_cycle(view: &View<'_>, own: &Waits) -> Option<String> {
    let this = &view.rules.gate;
    let mut visited = BTreeSet::new();
    let mut queue: VecDeque<_> = own.on.iter().map(|first| (first, first, 0)).collect();
    while let Some((first, (awaited, gate), others)) = queue.pop_front() {
        if gate == this && own.holds.contains(awaited) {
            let through = match others - 1 {
                0 => String::new(),
                1 => ", through one more gate,".to_owned(),
                more => format!(", through {more} more gates,"),
            };
            return Some(format!(
                "gates wait for each other in a cycle: {this} waits for Application {}, which gate {} holds while it \
                     waits{through} for Application {awaited}, which {this} holds; reorder the waves of one of them",
                first.0, first.1
            ));
        }
        let holder = view.facts.waits.get(gate).filter(|waits| gate != this && waits.holds.contains(awaited));
        if let Some(waits) = holder.filter(|_| visited.insert(gate)) {
            queue.extend(waits.on.iter().map(|next| (first, next, others + 1)));
        }
    }
    None
}
